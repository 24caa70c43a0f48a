//! Runs the command, and again for as long as the machine is at fault and repair has something to add.

use std::time::SystemTime;

use buildmend_build::{Place, new_id};
use buildmend_driver::{InPlace, may_be_mended};
use buildmend_host::files::Lock;
use buildmend_model::{BuildOptions, Event, Fix, Repair, Result, Stage};
use buildmend_provision::cleaning::UsingDownloads;
use buildmend_provision::{Provisioner, may_be_mounted};
use buildmend_sandbox::{Ending, Mount};
use buildmend_source::needed_by;
use buildmend_source::project_file::ProjectFile;

use crate::build_caches;
use crate::launch::{Launcher, Ran};
use crate::memory::Memory;
use crate::prepared::{self, Prepared};
use crate::project::Project;

/// As the user has typed it.
pub struct Invocation {
    /// Empty for a shell.
    pub command: Vec<String>,
    pub options: BuildOptions,
    pub repair: Option<Repair>,
}

pub struct Ended {
    /// As a shell reports it: 128 and up for a signal.
    pub code: i32,
    pub was_interrupted: bool,
    /// What the user should know of a failure.
    pub notes: Vec<String>,
}

struct Rounds<'a> {
    launcher: Launcher<'a>,
    invocation: &'a Invocation,
    /// Started only when it is needed.
    engine: Option<(InPlace<'a>, Place)>,
    /// Those that were remembered.
    first_fixes: Vec<Fix>,
    /// Those that repair has added since, and those of them that are known to have got the command further.
    added: Vec<Fix>,
    helpful: Vec<Fix>,
    signature: Option<String>,
    notes: Vec<String>,
}

pub fn run(provisioner: &Provisioner, invocation: &Invocation) -> Result<Ended> {
    let (home, here) = (&provisioner.home, buildmend_source::absolute(".".into())?);
    let project = Project::around(&here, home)?;
    let cache = project.cache(home)?;
    let _in_use = (
        UsingDownloads::begin(home)?,
        Lock::share(&cache.with_extension("lock"))?,
    );
    let (memory, file) = (
        Memory::of(&project, home),
        ProjectFile::read(&project.root, "".into())?,
    );
    let request = memory.request(&project, &file, &invocation.options)?;
    let (remembered, untouched_until) = (
        memory.on(&request.base),
        memory.untouched_until.unwrap_or_else(SystemTime::now),
    );
    let mut rounds = Rounds {
        launcher: Launcher {
            provisioner,
            project: &project,
            request: &request,
            cache: &cache,
            here: &here,
            untouched_until,
        },
        invocation,
        engine: None,
        first_fixes: remembered.all(),
        added: Vec::new(),
        helpful: Vec::new(),
        signature: None,
        notes: Vec::new(),
    };
    let prepared = match Prepared::read(&prepared::file_for(
        &cache,
        &project,
        &request,
        &rounds.first_fixes,
    )) {
        Some(prepared) => prepared,
        None => rounds.prepare()?,
    };
    // Only now, so that a base which cannot be had is not remembered.
    let options = &invocation.options;
    if memory.untouched_until.is_none() || options.base.is_some() || !options.toolchain.is_empty() {
        Memory::update(&project, home, |memory| {
            memory.note_choices(options, &request, &file);
            memory.untouched_until.get_or_insert(untouched_until);
        })?;
    }
    let ran = rounds.until_it_is_settled(prepared)?;
    Ok(rounds.end(&ran, &remembered.left_out))
}

impl<'a> Rounds<'a> {
    fn until_it_is_settled(&mut self, mut prepared: Prepared) -> Result<Ran> {
        let (reporter, command) = (
            &self.launcher.provisioner.reporter,
            &self.invocation.command,
        );
        let mut round = 0;
        loop {
            round += 1;
            reporter.proceed()?;
            reporter.send(Event::PhaseStarted {
                round,
                name: &Stage::Build.into(),
            });
            let started = SystemTime::now();
            let ran = self.launcher.attach(&prepared, command)?;
            if !self.mend(&ran)? {
                return Ok(ran);
            }
            prepared = self.prepare()?;
            let Project { root, main, .. } = self.launcher.project;
            for refresh in [
                build_caches::forgetting(root, started),
                build_caches::regenerating(&root.join(&main.0), &ran.finished.text()),
            ]
            .into_iter()
            .flatten()
            {
                self.launcher.run_aside(&prepared, refresh)?;
            }
            if ran.attendance.has_read_input {
                self.notes
                    .push("the command has read its input, so it is for you to run again".into());
                return Ok(ran);
            }
        }
    }

    /// Whether there are new fixes.
    fn mend(&mut self, ran: &Ran) -> Result<bool> {
        let (invocation, project) = (self.invocation, self.launcher.project);
        // What failed in a shell may be long past.
        let is_over = ran.finished.passed()
            || ran.attendance.was_interrupted
            || invocation.command.is_empty();
        let Some(repair) = invocation.repair.as_ref().filter(|_| !is_over) else {
            return Ok(false);
        };
        if !may_be_mended(&ran.finished)? {
            return Ok(false);
        }
        let folder = self
            .launcher
            .here
            .strip_prefix(&project.root)
            .unwrap_or("".into());
        let (engine, _) = self.engine()?;
        let verdict = engine.answer(&ran.finished, folder, repair)?;
        let mut added = engine.fixes().to_vec();
        added.retain(|fix| !self.first_fixes.contains(fix));
        if self.signature.replace(verdict.signature.clone()) != Some(verdict.signature) {
            self.helpful.clone_from(&self.added);
        }
        if !verdict.is_mended {
            added.clone_from(&self.helpful);
            self.notes = verdict.notes;
            if !verdict.needed.is_empty() && ran.has_started {
                let needed = verdict.needed.join(", ");
                self.notes.push(format!("nothing was found for {needed}. Name a package with --add-package, or let `buildmend build` search further"));
            }
        }
        // Before the next round, which may be a language server that runs for days.
        let earlier = std::mem::replace(&mut self.added, added);
        Memory::update(project, &self.launcher.provisioner.home, |memory| {
            let fixes = &mut memory.on_mut(&self.launcher.request.base).of_commands;
            fixes.retain(|fix| !earlier.contains(fix));
            *fixes = Fix::merged(fixes.iter().chain(&self.added));
        })?;
        Ok(verdict.is_mended)
    }

    fn engine(&mut self) -> Result<&mut (InPlace<'a>, Place)> {
        let Launcher {
            provisioner,
            project,
            request,
            cache,
            ..
        } = self.launcher;
        match &mut self.engine {
            Some(engine) => Ok(engine),
            none => {
                let workspaces = cache.join("prepared");
                fs_err::create_dir_all(&workspaces)?;
                let place = Place {
                    project: project.root.clone(),
                    cargo: project.cargo.clone(),
                    workspace: workspaces.join(new_id()),
                };
                let engine =
                    InPlace::start(provisioner, request.clone(), &self.first_fixes, &place)?;
                Ok(none.insert((engine, place)))
            }
        }
    }

    fn prepare(&mut self) -> Result<Prepared> {
        let Launcher {
            provisioner,
            project,
            request,
            cache,
            ..
        } = self.launcher;
        let watched = prepared::watch(project);
        let (engine, place) = self.engine()?;
        let (mut job, is_complete) = engine.job()?;
        for folder in project.cargo.iter().flat_map(|cargo| needed_by(cargo)) {
            if !folder.starts_with(&project.root) && may_be_mounted(&folder) {
                let notice =
                    format!("the command may read {folder} too, which a Cargo manifest names");
                provisioner.reporter.send(Event::Notice(&notice));
                job.mounts.push(Mount::read_only(&folder, &folder));
            }
        }
        let prepared = Prepared::new(job, &place.workspace, watched, provisioner)?;
        self.launcher.prepare_downloads(&prepared)?;
        if is_complete {
            let fixes = Fix::merged(self.first_fixes.iter().chain(&self.added));
            prepared.keep(&prepared::file_for(cache, project, request, &fixes))?;
        }
        Ok(prepared)
    }

    /// `left_out` are the fixes of the project's build that no command gets.
    fn end(mut self, ran: &Ran, left_out: &[Fix]) -> Ended {
        let (code, was_interrupted) = match ran.finished.ending {
            Ending::Exited(code) => (code, ran.attendance.was_interrupted),
            Ending::Stopped(_) => (1, false),
        };
        if !ran.has_started {
            self.notes.push(format!(
                "there is no command {}, and no package was added for it",
                self.invocation.command[0]
            ));
        } else if code != 0 && !was_interrupted {
            self.notes
                .extend(ran.refusals.iter().map(ToString::to_string));
            if !ran.finished.refused_calls.is_empty() {
                let calls = Vec::from_iter(ran.finished.refused_calls.iter().cloned()).join(", ");
                self.notes.push(format!(
                    "without user namespaces, the sandbox had to refuse {calls}"
                ));
            }
            if !left_out.is_empty() {
                let fixes = Vec::from_iter(left_out.iter().map(ToString::to_string)).join("; ");
                self.notes.push(format!(
                    "its last build also had these, which no command of yours gets: {fixes}"
                ));
            }
        }
        Ended {
            code,
            was_interrupted,
            notes: self.notes,
        }
    }
}
