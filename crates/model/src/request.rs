//! What a user asked to have built, with any recipe already folded in.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::{
    Action, AllowedHost, Base, BuildSystem, Error, Fix, Limits, Patch, PhaseName, Result, Secrets,
    SidePatch, Source, Target, Tool, Toolchain, names,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub source: Source,
    #[serde(default)]
    pub base: Base,
    #[serde(default)]
    pub toolchains: Vec<Toolchain>,
    #[serde(default)]
    pub mode: Mode,
    #[serde(default)]
    pub limits: Limits,
    /// The hash that a downloaded source must have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// The folder within the source that holds the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subdirectory: Option<Utf8PathBuf>,
    /// The build system, where it is not left to detection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<BuildSystem>,
    /// A shell command that builds the project, in place of its build system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Which of the project's own files gave the directory, the system, the command or the arguments, and at which line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// The machine to build for, if that is not this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// Arguments for the build tool.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,
    /// Packages, variables and pins that the user gave. Repair never changes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given: Vec<Fix>,
    /// The names of those variables that the project's own `buildmend.toml` gave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub projects_variables: Vec<String>,
    #[serde(default, skip_serializing_if = "Secrets::is_empty")]
    pub secret_env: Secrets,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jobs: Option<usize>,
    /// Compute capabilities without the dot, such as `90`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cuda_archs: Vec<String>,
    /// Whether those are this machine's, since the user named none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_detected_archs: bool,
    /// The features that must be on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub with: Vec<String>,
    /// Whether repair may use workarounds for code of any age.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workarounds: bool,
    /// Whether repair may change the build's copy of the source.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_patch: bool,
    /// Whether the user named no base, so that repair may take an older one.
    #[serde(skip)]
    pub has_default_base: bool,
    /// For each package that the user is installing beside this one, the lowest version that they allow.
    #[serde(skip)]
    pub lowest_versions: BTreeMap<String, String>,
    /// Hosts that the build may download from, whatever the address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_hosts: Vec<AllowedHost>,
    /// The last phase to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
    /// Commands around or in place of a phase, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hooks: BTreeMap<String, Hook>,
    #[serde(default)]
    pub expect: Expectations,
    /// The user's own Python environment, to build against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python: Option<Utf8PathBuf>,
    /// Whether that gives only its interpreter, as under pip. A torch extension still gets its packages, if torch is one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_isolated: bool,
    /// Folders of this machine that the build may read, at their own paths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mounts: Vec<Utf8PathBuf>,
    /// Whether the sandbox gets this machine's GPUs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gpu: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cargo: CargoOptions,
    /// A side's C libraries and Python packages, which are built first and take the place of any others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub libraries: Vec<SidePatch>,
    /// The packages that a side holds at a version.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Fix>,
    /// An experiment's flags for C, C++, CUDA and the linker, by variable. They come after the project's own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub side_flags: BTreeMap<String, String>,
    /// On a worker, the path at which builds see its copy of a toolchain: the submitter's, which its files may name.
    #[serde(skip)]
    pub seen_at: BTreeMap<Utf8PathBuf, Utf8PathBuf>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What an experiment asks of a Cargo project. Other projects pass it over.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CargoOptions {
    /// Whether to drop what ties the project to its author's toolchain and repository.
    pub prepare: bool,
    pub target: Option<String>,
    pub flags: Vec<String>,
    pub patches: Vec<SidePatch>,
}

impl Request {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            base: Base::Host,
            toolchains: Vec::new(),
            mode: Mode::Build,
            limits: Limits::default(),
            sha256: None,
            subdirectory: None,
            system: None,
            command: None,
            instructions: None,
            target: None,
            arguments: Vec::new(),
            given: Vec::new(),
            projects_variables: Vec::new(),
            secret_env: Secrets::default(),
            jobs: None,
            cuda_archs: Vec::new(),
            has_detected_archs: false,
            with: Vec::new(),
            workarounds: false,
            may_patch: false,
            has_default_base: false,
            lowest_versions: BTreeMap::new(),
            allow_hosts: Vec::new(),
            until: None,
            patches: Vec::new(),
            hooks: BTreeMap::new(),
            expect: Expectations::default(),
            python: None,
            is_isolated: false,
            mounts: Vec::new(),
            gpu: false,
            cargo: CargoOptions::default(),
            libraries: Vec::new(),
            held: Vec::new(),
            side_flags: BTreeMap::new(),
            seen_at: BTreeMap::new(),
        }
    }

    /// Adds `toolchains`, in place of any that supply the same compiler.
    pub(crate) fn use_toolchains(&mut self, toolchains: &[Toolchain]) {
        self.toolchains
            .retain(|old| !toolchains.iter().any(|new| old == new || old.rivals(new)));
        self.toolchains.extend_from_slice(toolchains);
    }

    /// Has it built by `command`, in place of a build system that was named before.
    pub fn use_command(&mut self, command: &str) {
        // A file saved on Windows must not hand the shell its carriage returns.
        (self.command, self.system) = (Some(command.replace("\r\n", "\n")), None);
        self.arguments.clear();
    }

    /// Puts `words` after those that the variable `name` has so far.
    pub fn add_flags(&mut self, name: &str, words: &str) {
        let earlier = self.given.iter_mut().rfind(|fix| fix.sets(name));
        match earlier.map(|fix| &mut fix.action) {
            Some(Action::SetVariable(variable)) => {
                variable.value = format!("{} {words}", variable.value)
            }
            _ => self.given.push(Fix::env(name, words)),
        }
    }

    /// Refuses what contradicts itself, or could not have come from the command line or a recipe.
    pub fn check(&self) -> Result<()> {
        let mut pairs = self
            .toolchains
            .iter()
            .flat_map(|one| self.toolchains.iter().map(move |other| (one, other)));
        if let Some((one, other)) = pairs.find(|(one, other)| one.rivals(other)) {
            return Err(Error::input(
                format!("the toolchains {one} and {other} cannot both be used"),
                "keep one of them",
            ));
        }
        if self.python.is_some() && self.pinned(Tool::Python).is_some() {
            return Err(Error::input(
                "--python and a python= toolchain cannot both be used",
                "keep one of them",
            ));
        }
        if self
            .command
            .as_ref()
            .is_some_and(|command| command.trim().is_empty() || command.contains('\0'))
        {
            return Err(Error::input(
                "the command is empty, or is not text",
                "give the shell command that builds it",
            ));
        }
        if self.command.is_some() && (self.system.is_some() || !self.arguments.is_empty()) {
            let message = "a command takes the place of a build system and its arguments";
            return Err(Error::input(
                message,
                "put the arguments in the command, and name no system",
            ));
        }
        if !self.limits.are_in_range() || self.jobs == Some(0) {
            let hint = "limits must be above zero, and --log-size from 1KiB to 1GiB";
            return Err(Error::input("a limit is out of range", hint));
        }
        let is_plain = self.given.iter().chain(&self.held).all(Fix::is_well_formed)
            && self
                .libraries
                .iter()
                .all(|library| names::is_package(&library.name))
            && self.secret_env.names().all(names::is_variable)
            && self.cuda_archs.iter().all(|arch| names::is_cuda_arch(arch))
            && self.with.iter().all(|feature| names::is_package(feature))
            && self.cargo.target.as_deref().is_none_or(names::is_package)
            && self.sha256.as_deref().is_none_or(names::is_sha256);
        if is_plain {
            Ok(())
        } else {
            Err(Error::input(
                "a package, variable, feature, GPU or hash has an odd form",
                "correct it",
            ))
        }
    }

    /// The same with every relative path of this machine read from `folder`.
    pub fn anchored_at(mut self, folder: &Utf8Path) -> Self {
        self.paths_mut()
            .for_each(|path| *path = folder.join(&*path).components().collect());
        self
    }

    /// Every path of this machine that it names.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut Utf8PathBuf> {
        let source = if let Source::Path(path) = &mut self.source {
            Some(path)
        } else {
            None
        };
        let toolchains = self.toolchains.iter_mut().filter_map(Toolchain::path_mut);
        let patches = self
            .cargo
            .patches
            .iter_mut()
            .chain(&mut self.libraries)
            .filter_map(SidePatch::path_mut);
        let others = self
            .python
            .iter_mut()
            .chain(&mut self.mounts)
            .chain(patches);
        source
            .into_iter()
            .chain(self.base.path_mut())
            .chain(toolchains)
            .chain(others)
    }

    /// The paths of this machine that it names, other than its source.
    pub fn local_paths(&self) -> Vec<String> {
        let source = usize::from(matches!(self.source, Source::Path(_)));
        self.clone()
            .paths_mut()
            .skip(source)
            .map(|path| path.to_string())
            .collect()
    }

    pub fn named_cuda_archs(&self) -> &[String] {
        if self.has_detected_archs {
            &[]
        } else {
            &self.cuda_archs
        }
    }

    /// Whether an option that is not `--with` shows that the user wants code for a GPU.
    pub fn implies_cuda(&self) -> bool {
        let asks =
            self.gpu || !self.named_cuda_archs().is_empty() || self.pinned(Tool::Cuda).is_some();
        // A side that compiled no CUDA is inconclusive there, and no failure.
        asks && !self.is_of_an_experiment()
    }

    /// The variables that tell build tools which GPUs to compile for.
    pub fn cuda_variables(&self) -> Vec<Fix> {
        let Some(first) = self.cuda_archs.first() else {
            return Vec::new();
        };
        let for_torch: Vec<String> = self.cuda_archs.iter().map(|arch| dotted(arch)).collect();
        vec![
            Fix::env("CUDAARCHS", &self.cuda_archs.join(";")),
            Fix::env("TORCH_CUDA_ARCH_LIST", &for_torch.join(";")),
            Fix::env(
                "CUDA_COMPUTE_CAP",
                first.trim_end_matches(char::is_alphabetic),
            ),
        ]
    }

    /// Whether `--until` names that phase.
    pub fn ends_with(&self, phase: &PhaseName) -> bool {
        self.until
            .as_ref()
            .is_some_and(|until| *until == phase.to_string())
    }

    /// The recipe's commands around that phase, or in its place.
    pub fn hook_of(&self, phase: &PhaseName) -> Hook {
        self.hooks
            .get(&phase.to_string())
            .cloned()
            .unwrap_or_default()
    }

    pub fn has_a_sides_library(&self) -> bool {
        !self.libraries.is_empty() || !self.held.is_empty()
    }

    /// Whether it is a side of an experiment, or a replay of one.
    pub fn is_of_an_experiment(&self) -> bool {
        self.cargo.prepare
    }

    /// The C compiler that the user pinned, and its version.
    pub fn pinned_compiler(&self) -> Option<(Tool, &str)> {
        [Tool::Gcc, Tool::Clang]
            .into_iter()
            .find_map(|tool| Some((tool, self.pinned(tool)?)))
    }

    /// The version at which the user pinned `tool`.
    pub fn pinned(&self, tool: Tool) -> Option<&str> {
        self.toolchains
            .iter()
            .find_map(|toolchain| match toolchain {
                Toolchain::Pin(pinned, version) if *pinned == tool => Some(version.as_str()),
                _ => None,
            })
    }
}

/// `90a` as PyTorch writes it: `9.0a`.
fn dotted(arch: &str) -> String {
    let digits = arch.trim_end_matches(char::is_alphabetic).len();
    arch.split_at_checked(digits.saturating_sub(1))
        .map_or_else(|| arch.into(), |(major, minor)| format!("{major}.{minor}"))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Build,
    Test,
    Check,
    Clippy,
    Doc,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Test => "test",
            Self::Check => "check",
            Self::Clippy => "clippy",
            Self::Doc => "doc",
        }
    }
}

/// Shell commands that a recipe puts around a phase.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub before: Option<String>,
    pub instead: Option<String>,
    pub after: Option<String>,
}

/// What a recipe says its wheel must be.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Expectations {
    pub name: Option<String>,
    pub version: Option<String>,
    /// The modules that must import; by default, the wheel's top-level ones.
    pub imports: Option<Vec<String>>,
}
