//! `pip check`: loads each compiled module of an environment, sealed, and says what does not fit.

mod misfit;

use std::collections::BTreeSet;

use buildmend_handover::search_path_of;
use buildmend_host::programs;
use buildmend_model::text::one_line;
use buildmend_model::{Error, Event, Result};
use buildmend_provision::{Provisioner, may_be_mounted};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

pub use self::misfit::Misfit;
use self::misfit::{is_taken_for_granted, missing_library, needs_a_gpu};
use crate::environment::{self, Distribution, Layout};
use crate::{Conflict, Target};

#[derive(Debug, Default, Serialize)]
pub struct Inspection {
    pub python: Utf8PathBuf,
    /// How many compiled modules did load.
    pub loaded: usize,
    pub broken: Vec<Broken>,
    /// Those of which nothing can be said here.
    pub skipped: Vec<Skipped>,
    pub conflicts: Vec<Conflict>,
}

#[derive(Debug, Serialize)]
pub struct Broken {
    /// As `NAME==VERSION`.
    pub package: String,
    pub module: String,
    pub misfit: Misfit,
    /// The one that is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    pub message: String,
    /// As Python put it.
    pub error: String,
    /// Empty where it is the package's Python code that fails.
    #[serde(skip)]
    pub(crate) file: Utf8PathBuf,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    /// As `NAME==VERSION`.
    pub package: String,
    pub module: String,
    pub why: String,
}

/// One line of the helper's.
#[derive(Deserialize)]
struct Finding {
    package: String,
    module: String,
    path: Utf8PathBuf,
    kind: String,
    is_portable: bool,
    stage: Stage,
    error: String,
    /// The package that was being checked.
    wanted_by: String,
}

/// How far a load got, or what failed.
#[derive(Deserialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
enum Stage {
    Loaded,
    SharedObject,
    /// The same, for one that its package does not load by itself.
    UnusedModule,
    Package,
    Subpackage,
    Crash,
    OtherPython,
    Unfinished,
}

pub fn check(
    target: &Target,
    provisioner: &Provisioner,
    mounts: &[Utf8PathBuf],
) -> Result<Inspection> {
    let layout = Layout::of(&target.python)?;
    let mut inspection = inspect(provisioner, &layout, &target.python, mounts, &[])?;
    inspection.conflicts = environment::conflicts(&layout, &[], &environment::installed(&layout));
    Ok(inspection)
}

/// Of the packages in `only`, or of all if that is empty.
pub(crate) fn inspect(
    provisioner: &Provisioner,
    layout: &Layout,
    python: &Utf8Path,
    mounts: &[Utf8PathBuf],
    only: &[String],
) -> Result<Inspection> {
    provisioner
        .reporter
        .send(Event::Working("loading compiled modules"));
    let mut sealed = layout.seen_sealed(python, mounts);
    let mut library_path = users_library_path();
    let installed = environment::installed(layout);
    loop {
        sealed.mounts.extend(
            library_path
                .iter()
                .filter(|folder| may_be_mounted(folder))
                .cloned(),
        );
        let output = sealed.sealed(provisioner, |mut environment| {
            for folder in library_path.iter().rev() {
                environment.prepend("LD_LIBRARY_PATH", folder.as_str());
            }
            let mut job =
                environment.job([python.as_str(), "-B", "-c", include_str!("load_modules.py")]);
            job.command.extend_from_slice(only);
            Ok(provisioner
                .sandbox()?
                .run(&job, &provisioner.reporter)?
                .text())
        })?;
        let mut inspection = read(&output, &installed)?;
        // The sandbox may only have hidden a library that the user's own Python finds.
        let mut hidden: Vec<Utf8PathBuf> = inspection
            .broken
            .iter()
            .filter_map(folder_with_its_library)
            .collect();
        hidden.retain(|folder| may_be_mounted(folder) && !library_path.contains(folder));
        if hidden.is_empty() {
            inspection.python = python.into();
            return Ok(inspection);
        }
        library_path.extend(hidden);
    }
}

fn users_library_path() -> Vec<Utf8PathBuf> {
    let all = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let folders = all.split(':').map(Utf8PathBuf::from);
    folders.filter(|folder| folder.is_absolute()).collect()
}

fn folder_with_its_library(broken: &Broken) -> Option<Utf8PathBuf> {
    let library = missing_library(&broken.error)?;
    let mut files: Vec<Utf8PathBuf> = search_path_of(&broken.file)
        .iter()
        .map(|folder| Utf8Path::new(folder).join(library))
        .collect();
    let cache = programs::loaders_cache();
    let cached = programs::libraries_in(&cache).filter(|(name, _)| *name == library);
    files.extend(cached.map(|(_, file)| file.into()));
    let file = files
        .iter()
        .find(|file| file.is_absolute() && file.is_file())?;
    file.parent()?.canonicalize_utf8().ok()
}

fn read(output: &str, installed: &[Distribution]) -> Result<Inspection> {
    if !output.lines().any(|line| line == "@finished") {
        let last = one_line(output.lines().last().unwrap_or_default(), 300);
        return Err(Error::machine(
            format!("the check of the modules did not finish: {last}"),
            "see whether this Python starts, and whether the machine has run out of memory",
        ));
    }
    let version_of = |name: &str| {
        let package = installed.iter().find(|each| each.name == name);
        package.map(|package| package.version.as_str())
    };
    let pin = |name: &str| format!("{name}=={}", version_of(name).unwrap_or_default());
    let (mut inspection, mut seen) = (Inspection::default(), BTreeSet::new());
    let lines = output
        .lines()
        .filter_map(|line| line.strip_prefix("@loaded "));
    let mut findings: Vec<Finding> = lines
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect();
    findings
        .sort_by(|one, other| (&one.package, &one.module).cmp(&(&other.package, &other.module)));
    let loaded = findings.iter().filter(|each| each.stage == Stage::Loaded);
    let working: BTreeSet<String> = loaded.map(|each| each.package.clone()).collect();
    for finding in findings {
        if finding.stage == Stage::Loaded {
            inspection.loaded += 1;
            continue;
        }
        let (package, module) = (pin(&finding.package), finding.module.clone());
        let verdict = match finding.optional_library(installed) {
            Some(library) if working.contains(&finding.package) => {
                Err(format!("it is an optional part, which needs {library}"))
            }
            _ => finding.judge(version_of("torch").is_some()),
        };
        if finding.wanted_by != finding.package {
            let skipped = Skipped {
                package: pin(&finding.wanted_by),
                why: format!("it needs {module}, which does not load"),
                module: finding.wanted_by.clone(),
            };
            if !inspection.skipped.contains(&skipped) {
                inspection.skipped.push(skipped);
            }
        }
        if !seen.insert((package.clone(), module.clone())) {
            continue;
        }
        match verdict {
            Err(why) => inspection.skipped.push(Skipped {
                package,
                module,
                why,
            }),
            Ok(misfit) => inspection.broken.push(Broken {
                package,
                module,
                misfit,
                library: missing_library(&finding.error).map(String::from),
                message: finding.in_words(misfit, version_of),
                error: one_line(&finding.error, 400),
                file: finding.path,
            }),
        }
    }
    Ok(inspection)
}

impl Finding {
    /// The library that it lacks, if its wheel's authors have left that out on purpose, as for a plug-in.
    fn optional_library(&self, installed: &[Distribution]) -> Option<&str> {
        let library = missing_library(&self.error)?;
        if !self.is_portable || self.stage != Stage::UnusedModule || is_taken_for_granted(library) {
            return None;
        }
        let package = installed.iter().find(|each| each.name == self.package)?;
        let was_shipped = package
            .files()
            .ok()?
            .iter()
            .any(|file| file.ends_with(library));
        (!was_shipped).then_some(library)
    }

    /// What does not fit, or else why nothing can be said.
    fn judge(&self, has_torch: bool) -> std::result::Result<Misfit, String> {
        let (error, misfit) = (self.error.as_str(), Misfit::of(&self.error));
        let lacking = error.strip_prefix("ModuleNotFoundError: No module named ");
        let lacking = lacking.map(|name| name.trim_matches('\''));
        match (self.stage, misfit) {
            (Stage::Unfinished, _) => Err(error.into()),
            (Stage::OtherPython, _) => Ok(Misfit::Python),
            _ if needs_a_gpu(error) => Err("it needs a GPU".into()),
            _ if lacking == Some(&self.module) => Ok(Misfit::Other),
            _ if let Some(name) = lacking => Err(format!("it needs the module {name}")),
            (_, Misfit::Torch) if !has_torch => Err("it needs the module torch".into()),
            (_, Misfit::Torch | Misfit::Cuda) => Ok(misfit),
            // Its package may load what it lacks before it opens it.
            _ if self.kind == "library" && !self.path.as_str().is_empty() => {
                Err(one_line(error, 200))
            }
            (Stage::Package | Stage::Crash, _) => Ok(misfit),
            // The loader's own errors start with the file's path.
            (Stage::SharedObject | Stage::UnusedModule, Misfit::Other)
                if error.starts_with("ImportError: /") =>
            {
                Ok(misfit)
            }
            // A part may refuse to load for want of an optional package, or of a display.
            (_, Misfit::Other) => Err(one_line(error, 200)),
            _ => Ok(misfit),
        }
    }

    fn in_words<'v>(&self, misfit: Misfit, version_of: impl Fn(&str) -> Option<&'v str>) -> String {
        let other_than = |name: &str| {
            let yours = version_of(&name.to_lowercase()).unwrap_or("own");
            format!("it was built for another {name} than your {yours}")
        };
        match (misfit, missing_library(&self.error)) {
            _ if self.stage == Stage::OtherPython => {
                format!("{}, which is not this one", self.error)
            }
            (Misfit::Torch, _) => other_than("torch"),
            (Misfit::Numpy, _) => other_than("NumPy"),
            (Misfit::Python, _) => "it was built for another Python".into(),
            (Misfit::Cuda, Some(library)) => {
                format!("it was built for another CUDA, and needs its {library}")
            }
            (Misfit::Cuda, None) => "it was built for another CUDA".into(),
            (Misfit::Library, Some(library)) => {
                format!("it needs {library}, which this machine lacks")
            }
            _ => "it does not load".into(),
        }
    }
}
