//! Puts the project and the command in a prepared sandbox, and runs that on the caller's streams.

use std::time::SystemTime;

use buildmend_downloads::{Downloads, Refusal, Terms};
use buildmend_model::{Error, Reporter, Request, Result, SandboxKind};
use buildmend_provision::Provisioner;
use buildmend_sandbox::{Attendance, Finished, Job, Mount, Sandbox};
use camino::Utf8Path;

use crate::git;
use crate::prepared::Prepared;
use crate::project::Project;

/// It lasts, for a shell's history and an editor's index.
const HOME: &str = "/buildmend/home";
const OF_THE_TERMINAL: [&str; 5] = [
    "TERM",
    "COLORTERM",
    "NO_COLOR",
    "CLICOLOR",
    "CLICOLOR_FORCE",
];
const SHELL: &str = r#"export SHELL=$(command -v bash || echo /bin/sh); exec "$SHELL""#;

pub(crate) struct Launcher<'a> {
    pub(crate) provisioner: &'a Provisioner,
    pub(crate) project: &'a Project,
    pub(crate) request: &'a Request,
    pub(crate) cache: &'a Utf8Path,
    pub(crate) here: &'a Utf8Path,
    pub(crate) untouched_until: SystemTime,
}

pub(crate) struct Ran {
    pub(crate) finished: Finished,
    pub(crate) attendance: Attendance,
    pub(crate) refusals: Vec<Refusal>,
    /// False for a command that is not there.
    pub(crate) has_started: bool,
}

impl Launcher<'_> {
    /// With no `command`, a shell.
    pub(crate) fn attach(&self, prepared: &Prepared, command: &[String]) -> Result<Ran> {
        let sandbox = self.sandbox(prepared)?;
        let (mut job, _git) = self.job(prepared, &sandbox)?;
        job.command = match command {
            [] => ["/bin/sh", "-c", SHELL].map(String::from).into(),
            command => command.into(),
        };
        let mut attendance = Attendance::default();
        if let Some(name) = missing_program(&job) {
            let finished = Finished::at_once(127, &format!("/bin/sh: 1: {name}: not found\n"));
            return Ok(Ran {
                finished,
                attendance,
                refusals: Vec::new(),
                has_started: false,
            });
        }
        for name in OF_THE_TERMINAL {
            if let (Ok(value), false) = (
                std::env::var(name),
                self.request.given.iter().any(|fix| fix.sets(name)),
            ) {
                job.variables.insert(name.into(), value);
            }
        }
        job.add_secrets(&self.request.secret_env);
        let mut attach = |job: &Job| {
            let finished;
            (finished, attendance) = sandbox.attach(job)?;
            Ok(finished)
        };
        // Tests start servers and expect failures of their own, which a proxy would disturb.
        let (finished, refusals) = if only_runs_tests(command) {
            (attach(&job)?, Vec::new())
        } else {
            self.downloads(prepared)?.during(&mut job, &[], attach)?
        };
        Ok(Ran {
            finished,
            attendance,
            refusals,
            has_started: true,
        })
    }

    /// Runs a command of buildmend's own in the project, out of sight.
    pub(crate) fn run_aside(&self, prepared: &Prepared, command: Vec<String>) -> Result<Finished> {
        let sandbox = self.sandbox(prepared)?;
        let (job, _git) = self.job(prepared, &sandbox)?;
        sandbox.run(&Job { command, ..job }, &self.provisioner.reporter.muted())
    }

    /// Makes the proxy's files, before other commands can find `prepared`.
    pub(crate) fn prepare_downloads(&self, prepared: &Prepared) -> Result<()> {
        self.downloads(prepared)?
            .announce(&mut prepared.job.clone())
    }

    fn downloads(&self, prepared: &Prepared) -> Result<Downloads> {
        let secrets = self.request.secret_env.values();
        let terms = Terms {
            allowed: self.request.allow_hosts.clone(),
            source: self.project.root.clone(),
            untouched_until: Some(self.untouched_until),
            recorded: Vec::new(),
            is_a_replay: false,
            secrets: secrets.map(|(_, value)| value.clone()).collect(),
        };
        // The terminal is the command's, and a debugger or a shell goes on after Ctrl-C.
        let unwatched = self.provisioner.watched_by(Reporter::silent());
        Downloads::new(&unwatched, terms, prepared.workspace.join("downloads"))
    }

    fn sandbox(&self, prepared: &Prepared) -> Result<Sandbox> {
        match prepared.sandbox.clone() {
            Some(known) => known.open(),
            None => self.provisioner.sandbox().cloned(),
        }
    }

    fn job(&self, prepared: &Prepared, sandbox: &Sandbox) -> Result<(Job, git::Shown)> {
        let (root, home) = (&self.project.root, self.cache.join("home"));
        let mut job = prepared.job.clone();
        job.folder = self.here.into();
        job.variables.insert("HOME".into(), HOME.into());
        fs_err::create_dir_all(&home)?;
        job.mounts.extend(room_for(root, &job.mounts));
        job.mounts
            .extend([Mount::writable(home, HOME), Mount::writable(root, root)]);
        let shown = git::show(root, self.cache, &mut job)?;
        let own = self.provisioner.home.path().canonicalize_utf8()?;
        // Landlock can keep a part of a tree from being changed, but not from being read.
        let is_landlock = sandbox.kind() == SandboxKind::Landlock;
        if is_landlock && shown.hides_a_credential {
            return Err(Error::input(
                "the project's .git/config holds a credential, which cannot be hidden without user namespaces",
                "move it to a credential helper; on GitHub Actions, check out with `persist-credentials: false`",
            ));
        }
        if root.starts_with(&own) || (is_landlock && own.starts_with(root)) {
            return Err(Error::input(
                format!("the command would see buildmend's own home, {own}"),
                "set BUILDMEND_HOME to a folder apart from the project",
            ));
        }
        if own.starts_with(root) {
            job.mounts.push(Mount::Hidden { at: own });
        }
        Ok((job, shown))
    }
}

/// A base is read-only, so a project at `/usr/src/app` has no place in it unless `/usr/src` is covered.
fn room_for(root: &Utf8Path, mounts: &[Mount]) -> Option<Mount> {
    let deepest = root
        .ancestors()
        .find(|folder| Mount::resolve(mounts, folder).is_some())?;
    (deepest != root).then(|| Mount::Hidden { at: deepest.into() })
}

fn missing_program(job: &Job) -> Option<&str> {
    let name = job.command.first()?;
    let has_it =
        |folder: &str| Mount::resolve(&job.mounts, &job.folder.join(folder).join(name)).is_some();
    let is_there = name.contains('/') || job.variables.get("PATH")?.split(':').any(has_it);
    (!is_there).then_some(name)
}

fn only_runs_tests(command: &[String]) -> bool {
    match Vec::from_iter(command.iter().map(String::as_str)).as_slice() {
        ["ctest" | "pytest", ..] => true,
        ["make" | "meson" | "ninja", rest @ ..] => {
            rest.contains(&"test") || rest.contains(&"check")
        }
        _ => false,
    }
}
