//! What a fix does.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Base, BuildSystem, Origin, names};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Install(PackageSpec),
    /// Holds a dependency to these versions, without adding it.
    Pin(PackageSpec),
    /// Holds every dependency from a registry to the releases before a day.
    PinToDate {
        origin: Origin,
        date: String,
    },
    SetVariable(Variable),
    /// Gives `flags` to every compile or link that `variable` stands for, whatever the project's own files set.
    AddFlags {
        variable: FlagVariable,
        flags: String,
    },
    ChangePlan(PlanChange),
    /// Runs this script, from the project's own directory, before all else.
    RunFirst(String),
    /// Says that the project was built with another of its build systems. The request has that already.
    UseOtherSystem(BuildSystem),
    /// Says that it was built as this file of its own says, at this line. The request has that already.
    FollowInstructions(String),
    /// Says that the project was built on an older base. The request has that already.
    UseOlderBase(Base),
    /// Changes the build's copy of the source. A build has one at most, with all of its changes.
    Patch(Patch),
    /// Gives the build tool one of the project's own options, before the user's.
    AddArgument(String),
    LimitJobs(usize),
}

impl Action {
    /// The registry whose packages it is about.
    pub fn origin(&self) -> Option<Origin> {
        match self {
            Self::Install(spec) | Self::Pin(spec) => Some(spec.origin),
            Self::PinToDate { origin, .. } => Some(*origin),
            _ => None,
        }
    }

    /// Whether its names and values have shapes that are safe to hand to a package manager or a shell.
    pub fn is_well_formed(&self) -> bool {
        match self {
            Self::Install(spec) | Self::Pin(spec) => {
                let is_a_name = match spec.origin {
                    Origin::Debian => names::is_debian_package(&spec.name),
                    _ => names::is_package(&spec.name),
                };
                is_a_name && names::is_constraint(&spec.versions)
            }
            Self::PinToDate { date, .. } => names::is_constraint(date),
            Self::SetVariable(variable) => {
                names::is_variable(&variable.name) && !variable.value.contains('\0')
            }
            Self::AddFlags { flags, .. } => names::are_flags(flags),
            Self::AddArgument(argument) => names::is_an_argument(argument),
            Self::RunFirst(script) => names::is_package(script),
            Self::LimitJobs(count) => *count > 0,
            Self::Patch(patch) => {
                !patch.name.contains(char::is_control) && !patch.text.contains('\0')
            }
            Self::UseOlderBase(base) => matches!(base, Base::Debian(_)),
            Self::FollowInstructions(origin) => !origin.contains(char::is_control),
            Self::ChangePlan(_) | Self::UseOtherSystem(_) => true,
        }
    }

    /// Whether both set the same thing, to whatever value. Flags add up, so each is a thing of its own.
    pub fn same_target(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Install(one), Self::Install(other)) | (Self::Pin(one), Self::Pin(other)) => {
                one.origin == other.origin && one.name == other.name
            }
            (Self::PinToDate { origin: one, .. }, Self::PinToDate { origin: other, .. }) => {
                one == other
            }
            (Self::SetVariable(one), Self::SetVariable(other)) => one.name == other.name,
            (Self::UseOtherSystem(_), Self::UseOtherSystem(_))
            | (Self::UseOlderBase(_), Self::UseOlderBase(_))
            | (Self::Patch(_), Self::Patch(_))
            | (Self::LimitJobs(_), Self::LimitJobs(_)) => true,
            _ => self == other,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Install(PackageSpec {
                origin,
                name,
                versions,
            }) if versions.is_empty() => {
                write!(f, "{name} ({origin})")
            }
            Self::Install(PackageSpec {
                origin,
                name,
                versions,
            }) => write!(f, "{name} {versions} ({origin})"),
            Self::Pin(PackageSpec { name, versions, .. }) => write!(f, "{name} held at {versions}"),
            Self::PinToDate { origin, date } => write!(f, "{origin} dependencies as of {date}"),
            Self::SetVariable(Variable { name, value }) => write!(f, "{name}={value}"),
            Self::AddFlags { variable, flags } => write!(f, "{} += {flags}", variable.name()),
            Self::ChangePlan(change) => f.write_str(change.in_words()),
            Self::RunFirst(script) => write!(f, "its script {script}, run first"),
            Self::FollowInstructions(origin) => write!(f, "the commands of {origin}"),
            Self::UseOtherSystem(system) => {
                write!(f, "{} in place of its first build system", system.name())
            }
            Self::UseOlderBase(base) => write!(f, "the base {base}"),
            Self::Patch(patch) => write!(f, "a patch to {}", patch.name),
            Self::AddArgument(argument) => write!(f, "the argument {argument}"),
            Self::LimitJobs(count) => write!(f, "jobs held at {count}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    /// A recipe's is named by its file, and repair's by what it changes.
    pub name: String,
    pub text: String,
}

impl Patch {
    /// What one of repair's does, a sentence for each kind of change. They stand before its first file.
    pub fn reasons(&self) -> impl Iterator<Item = &str> {
        let heading = self
            .text
            .lines()
            .take_while(|line| !line.starts_with("---"));
        heading.filter_map(|line| line.strip_prefix("- "))
    }
}

/// A package of a registry, and the versions of it that will do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PackageSpec {
    pub origin: Origin,
    pub name: String,
    /// Empty for any.
    pub versions: String,
}

impl PackageSpec {
    pub fn new(origin: Origin, name: &str, versions: &str) -> Self {
        Self {
            origin,
            name: name.into(),
            versions: versions.into(),
        }
    }

    /// `zlib`, `numpy >= 2` or `fmt=11`.
    pub fn parse(origin: Origin, spec: &str) -> Self {
        let spec = spec.trim().trim_start_matches("conda-forge::");
        let end_of_name = spec
            .find([' ', '=', '<', '>', '!', '~'])
            .unwrap_or(spec.len());
        let (name, versions) = spec.split_at(end_of_name);
        let mut versions = versions.to_owned();
        // conda takes a build's name after a space or after `=`.
        if origin == Origin::CondaForge
            && let Some((version, build)) = versions.trim().rsplit_once(' ')
            && version
                .trim()
                .ends_with(|c: char| c.is_ascii_alphanumeric() || c == '*')
            && !build.starts_with([',', '<', '>', '=', '!', '~'])
        {
            versions = format!("{version}={build}");
        }
        Self::new(origin, name, &names::plain_constraint(&versions))
    }

    /// As one word for a package manager, which writes `equals` before a bare version.
    pub fn written_with(&self, equals: &str) -> String {
        let Self { name, versions, .. } = self;
        if versions.starts_with(|c: char| c.is_ascii_digit()) {
            return format!("{name}{equals}{versions}");
        }
        format!("{name}{versions}")
    }
}

/// One of a build's environment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

impl Variable {
    const SEARCH_PATHS: [&str; 8] = [
        "PATH",
        "CPATH",
        "LIBRARY_PATH",
        "LD_LIBRARY_PATH",
        "PKG_CONFIG_PATH",
        "CMAKE_PREFIX_PATH",
        "ACLOCAL_PATH",
        "PYTHONPATH",
    ];

    pub fn new(name: &str, value: &str) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
        }
    }

    /// Whether it lists folders, so that several values of it add up.
    pub fn is_search_path(&self) -> bool {
        Self::SEARCH_PATHS.contains(&self.name.as_str())
    }

    /// Sets it among `variables`. A search path gains its folders at the front.
    pub fn apply_to(&self, variables: &mut BTreeMap<String, String>) {
        let mut value = self.value.clone();
        if self.is_search_path()
            && let Some(earlier) = variables.get(&self.name)
        {
            for folder in earlier.split(':') {
                if !self.value.split(':').any(|new| new == folder) {
                    value = format!("{value}:{folder}");
                }
            }
        }
        variables.insert(self.name.clone(), value);
    }
}

/// Which commands some flags are for, by make's name for them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum FlagVariable {
    CppFlags,
    CFlags,
    CxxFlags,
    /// These go before the project's arguments, since they act on what follows. The others go after.
    LdFlags,
    Libs,
}

impl FlagVariable {
    pub const ALL: [Self; 5] = [
        Self::CppFlags,
        Self::CFlags,
        Self::CxxFlags,
        Self::LdFlags,
        Self::Libs,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::CppFlags => "CPPFLAGS",
            Self::CFlags => "CFLAGS",
            Self::CxxFlags => "CXXFLAGS",
            Self::LdFlags => "LDFLAGS",
            Self::Libs => "LIBS",
        }
    }
}

/// A way to run a build that its own files do not foresee.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlanChange {
    Autoreconf,
    NewConfigScripts,
    KeepGenerated,
    SerialMake,
    Bash,
    CmakeWithMake,
    RunnableScripts,
    MakeLinux,
    KnownArchitectures,
    TorchCudaLibraries,
    AnyNumpy,
}

impl PlanChange {
    pub const ALL: [Self; 11] = [
        Self::Autoreconf,
        Self::NewConfigScripts,
        Self::KeepGenerated,
        Self::SerialMake,
        Self::Bash,
        Self::CmakeWithMake,
        Self::RunnableScripts,
        Self::MakeLinux,
        Self::KnownArchitectures,
        Self::TorchCudaLibraries,
        Self::AnyNumpy,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Autoreconf => "autoreconf",
            Self::NewConfigScripts => "new-config-scripts",
            Self::KeepGenerated => "keep-generated",
            Self::SerialMake => "serial-make",
            Self::Bash => "bash",
            Self::CmakeWithMake => "cmake-with-make",
            Self::RunnableScripts => "runnable-scripts",
            Self::MakeLinux => "make-linux",
            Self::KnownArchitectures => "known-architectures",
            Self::TorchCudaLibraries => "torch-cuda-libraries",
            Self::AnyNumpy => "any-numpy",
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::Autoreconf => "configure made again, by autoreconf",
            Self::NewConfigScripts => "today's config.guess and config.sub",
            Self::KeepGenerated => "generated files taken as up to date",
            Self::SerialMake => "make with one job",
            Self::Bash => "configure and make's commands run by bash",
            Self::CmakeWithMake => "CMake's Makefiles in place of Ninja",
            Self::RunnableScripts => "scripts given the right to run",
            Self::MakeLinux => "make's target `linux`",
            Self::KnownArchitectures => "its list of GPUs without those that nvcc has dropped",
            Self::TorchCudaLibraries => "links with the CUDA libraries that came with torch",
            Self::AnyNumpy => "built against the NumPy that it runs with",
        }
    }
}
