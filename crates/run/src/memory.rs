//! What the home remembers of a project, from its builds and its commands.

use std::collections::BTreeMap;
use std::time::SystemTime;

use buildmend_host::files::{self, Lock};
use buildmend_model::{
    Base, BuildOptions, BuildRecord, Fix, Origin, Outcome, Reporter, Request, Result, Source,
    Toolchain,
};
use buildmend_provision::{Home, library_variables};
use buildmend_source::make_absolute;
use buildmend_source::project_file::ProjectFile;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::project::Project;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    /// Those that the user last named.
    base: Option<Base>,
    toolchains: Vec<Toolchain>,
    /// What `buildmend.toml` said of them at that time. A later change to it wins.
    of_the_file: (Option<Base>, Vec<Toolchain>),
    /// A file that has changed since may have been written by a command.
    pub(crate) untouched_until: Option<SystemTime>,
    /// By the base.
    fixes: BTreeMap<String, Fixes>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Fixes {
    of_the_build: Vec<Fix>,
    pub(crate) of_commands: Vec<Fix>,
    /// Those of the build that hold only for its own plan or its own code.
    pub(crate) left_out: Vec<Fix>,
}

pub(crate) fn file_of(home: &Home, root: &Utf8Path) -> Utf8PathBuf {
    home.path().join(format!(
        "store/projects/{}.json",
        files::short_hash(root.as_str())
    ))
}

impl Memory {
    pub(crate) fn of(project: &Project, home: &Home) -> Self {
        files::read_json(&file_of(home, &project.root)).unwrap_or_default()
    }

    /// Another command may be changing it too.
    pub(crate) fn update(
        project: &Project,
        home: &Home,
        change: impl FnOnce(&mut Self),
    ) -> Result<()> {
        let _alone = Lock::take(
            &home.folder("store/projects")?.join("lock"),
            &Reporter::silent(),
        )?;
        let mut memory = Self::of(project, home);
        change(&mut memory);
        Ok(files::write_json(&file_of(home, &project.root), &memory)?)
    }

    /// The user's `options`, over what is remembered, over the project's `file`.
    pub(crate) fn request(
        &self,
        project: &Project,
        file: &ProjectFile,
        options: &BuildOptions,
    ) -> Result<Request> {
        let mut options = options.clone();
        if self.of_the_file.0 == file.base {
            options.base = options.base.or(self.base.clone());
        }
        if self.of_the_file.1 == file.toolchains && options.toolchain.is_empty() {
            options.toolchain.clone_from(&self.toolchains);
        }
        let mut request = Request::new(Source::Path(project.root.clone()));
        options.apply_to(&mut request);
        request.subdirectory = Some(project.main.0.clone());
        request
            .given
            .extend(with_their_variables(options.add_package));
        make_absolute(request.paths_mut())?;
        file.apply_to(&mut request)?;
        Ok(request)
    }

    /// Notes the base and the toolchains of `request`, as far as the user has named them in `options`.
    pub(crate) fn note_choices(
        &mut self,
        options: &BuildOptions,
        request: &Request,
        file: &ProjectFile,
    ) {
        if options.base.is_some() {
            (self.base, self.of_the_file.0) = (Some(request.base.clone()), file.base.clone());
        }
        if !options.toolchain.is_empty() {
            (self.toolchains, self.of_the_file.1) =
                (request.toolchains.clone(), file.toolchains.clone());
        }
    }

    /// Forgets the fixes that `file` has now.
    pub(crate) fn hand_over_to(&mut self, file: &ProjectFile) {
        if let Some(base) = &file.base {
            let own = self.on_mut(base);
            own.of_the_build.retain(|fix| !file.fixes.contains(fix));
            own.of_commands.retain(|fix| !file.fixes.contains(fix));
        }
    }

    pub(crate) fn on(&self, base: &Base) -> Fixes {
        self.fixes
            .get(&base.to_string())
            .cloned()
            .unwrap_or_default()
    }

    pub(crate) fn on_mut(&mut self, base: &Base) -> &mut Fixes {
        self.fixes.entry(base.to_string()).or_default()
    }
}

impl Fixes {
    pub(crate) fn all(&self) -> Vec<Fix> {
        Fix::merged(self.of_the_build.iter().chain(&self.of_commands))
    }
}

fn with_their_variables(mut packages: Vec<Fix>) -> Vec<Fix> {
    if packages
        .iter()
        .any(|fix| fix.origin() == Some(Origin::CondaForge))
    {
        packages.splice(0..0, library_variables());
    }
    packages
}

/// Gives the commands in a folder what its build with `options` has needed.
pub fn remember_a_build(home: &Home, options: &BuildOptions, record: &BuildRecord) -> Result<()> {
    let request = &record.request;
    let Source::Path(source) = &request.source else {
        return Ok(());
    };
    let is_of_another_machine =
        request.target.is_some() || record.fixes.iter().any(|fix| fix.as_base().is_some());
    if !source.is_dir() || is_of_another_machine {
        return Ok(());
    }
    let named = source.join(request.subdirectory.as_deref().unwrap_or("".into()));
    let Ok(project) = Project::around(&named.canonicalize_utf8().unwrap_or(named), home) else {
        return Ok(());
    };
    let file = ProjectFile::read(&project.root, "".into()).unwrap_or_default();
    let has_passed = record.outcome == Outcome::Passed;
    let mut fixes = with_their_variables(options.add_package.clone());
    fixes.extend(
        if has_passed {
            &record.fixes
        } else {
            &record.helped
        }
        .iter()
        .map(Fix::unverified),
    );
    let (supplied, left_out) = fixes.into_iter().partition(Fix::only_supplies);
    // Repair may have added a toolchain.
    let mut named = request.clone();
    named.toolchains.retain(|toolchain| {
        record
            .fixes
            .iter()
            .all(|fix| fix.as_toolchain().as_ref() != Some(toolchain))
    });
    Memory::update(&project, home, |memory| {
        memory.note_choices(options, &named, &file);
        memory.untouched_until = Some(SystemTime::now());
        let own = memory.on_mut(&request.base);
        if has_passed {
            (own.of_the_build, own.left_out) = (supplied, left_out);
        } else {
            own.of_the_build = Fix::merged(own.of_the_build.iter().chain(&supplied));
        }
    })
}
