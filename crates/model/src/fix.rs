//! One change to a build's environment.

use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::{BuildSystem, Origin, names, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FixKind {
    Package,
    Env,
    Pin,
    Flag,
    Plan,
    Argument,
}

/// A way to run a build that its own files do not foresee.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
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
    /// Its fix's value names the build system that was used. The request has that already, so no step changes.
    OtherSystem,
}

impl PlanChange {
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
            Self::OtherSystem => "another of its build systems",
        }
    }
}

/// What a fix does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action<'f> {
    Install {
        origin: Origin,
        name: &'f str,
        versions: &'f str,
    },
    /// Holds a dependency to these versions, without adding it.
    Pin {
        origin: Origin,
        name: &'f str,
        versions: &'f str,
    },
    /// Holds every dependency from a registry to the releases before a day.
    PinToDate {
        origin: Origin,
        date: &'f str,
    },
    SetVariable {
        name: &'f str,
        value: &'f str,
    },
    /// Gives `flags` to every compile or link that `variable` stands for, whatever the project's own files set.
    AddFlags {
        variable: &'f str,
        flags: &'f str,
    },
    ChangePlan(PlanChange),
    /// Gives the build tool one of the project's own options, before the user's.
    AddArgument(&'f str),
    LimitJobs(usize),
}

/// An [`Action`] in the form that records, locks and JSON keep it in.
#[derive(Debug, Clone, Eq, Serialize, Deserialize)]
pub struct Fix {
    pub kind: FixKind,
    pub name: String,
    /// A variable's value, or the versions that a package or a pin allows (empty for any).
    pub value: String,
    /// Whether a rebuild passed with it.
    #[serde(default)]
    pub verified: bool,
    /// The registry whose package this names. Variables and the pin on `jobs` have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Whether it makes a tool accept what that refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub workaround: bool,
    /// The error that a workaround was taken for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hides: Option<String>,
}

/// One flag is the same fix, whichever error it was taken for.
impl PartialEq for Fix {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.name, &self.value, self.verified, self.origin)
            == (other.kind, &other.name, &other.value, other.verified, other.origin)
    }
}

impl Fix {
    const JOBS: &str = "jobs";
    const AS_OF: &str = "as-of";
    /// The linker's options go before the project's arguments, since they act on what follows. The others go after.
    pub const FLAG_VARIABLES: [&str; 5] = ["CPPFLAGS", "CFLAGS", "CXXFLAGS", "LDFLAGS", "LIBS"];
    /// The variables that tell build tools how many jobs to run.
    pub const JOB_VARIABLES: [&str; 3] = ["CARGO_BUILD_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS"];

    fn new(kind: FixKind, origin: Option<Origin>, name: &str, value: &str) -> Self {
        Self { kind, name: name.into(), value: value.into(), verified: false, origin, workaround: false, hides: None }
    }

    pub fn package(origin: Origin, name: &str, versions: &str) -> Self {
        Self::new(FixKind::Package, Some(origin), name, versions)
    }

    pub fn pin(origin: Origin, name: &str, versions: &str) -> Self {
        Self::new(FixKind::Pin, Some(origin), name, versions)
    }

    pub fn env(name: &str, value: &str) -> Self {
        Self::new(FixKind::Env, None, name, value)
    }

    /// `ORIGIN:NAME`, with any versions after the name.
    pub fn parse_package(text: &str) -> Result<Self, String> {
        let origins = [("debian", Origin::Debian), ("conda-forge", Origin::CondaForge), ("pypi", Origin::Pypi)];
        let (prefix, spec) = text.trim().split_once(':').unwrap_or_default();
        let origin = origins.into_iter().find(|(name, _)| prefix.trim().eq_ignore_ascii_case(name));
        let (_, origin) = origin.ok_or("write debian:NAME, conda-forge:NAME or pypi:NAME")?;
        let fix = Some(Self::package_from_spec(origin, spec)).filter(Self::is_well_formed);
        fix.ok_or_else(|| format!("`{spec}` is not one name with versions, such as zlib or fmt=11"))
    }

    /// `zlib`, `numpy >= 2` or `fmt=11`.
    pub fn package_from_spec(origin: Origin, spec: &str) -> Self {
        let spec = spec.trim().trim_start_matches("conda-forge::");
        let (name, versions) = spec.split_at(spec.find([' ', '=', '<', '>', '!', '~']).unwrap_or(spec.len()));
        // conda takes a build's name after a space or after `=`.
        let ends_a_version = |word: &str| word.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '*');
        let versions = match versions.trim().rsplit_once(' ') {
            Some((version, build))
                if origin == Origin::CondaForge
                    && ends_a_version(version.trim())
                    && !build.starts_with([',', '<', '>', '=', '!', '~']) =>
            {
                format!("{version}={build}")
            }
            _ => versions.into(),
        };
        Self::package(origin, name, &names::plain_constraint(&versions))
    }

    pub fn flags(variable: &str, flags: &str) -> Self {
        Self::new(FixKind::Flag, None, variable, flags)
    }

    pub fn plan(change: PlanChange) -> Self {
        Self::new(FixKind::Plan, None, change.to_possible_value().unwrap_or_default().get_name(), "")
    }

    pub fn other_system(system: BuildSystem) -> Self {
        Self { value: system.name().into(), ..Self::plan(PlanChange::OtherSystem) }
    }

    /// The same, as a workaround for `error`.
    pub fn hiding(self, error: &str) -> Self {
        Self { workaround: true, hides: Some(text::one_line(error, 300)), ..self }
    }

    pub fn argument(argument: &str) -> Self {
        Self::new(FixKind::Argument, None, argument, "")
    }

    /// All that `fixes` add for each of [`Self::FLAG_VARIABLES`].
    pub fn all_flags(fixes: &[Self]) -> [String; 5] {
        Self::FLAG_VARIABLES.map(|variable| {
            let own = fixes.iter().filter(|fix| fix.kind == FixKind::Flag && fix.name == variable);
            own.map(|fix| fix.value.as_str()).collect::<Vec<_>>().join(" ")
        })
    }

    pub fn jobs(count: usize) -> Self {
        Self::new(FixKind::Pin, None, Self::JOBS, &count.to_string())
    }

    pub fn pin_to_date(origin: Origin, date: &str) -> Self {
        Self::pin(origin, Self::AS_OF, date)
    }

    /// None for a combination that stands for nothing, as a damaged lock may hold.
    pub fn action(&self) -> Option<Action<'_>> {
        let (name, value) = (self.name.as_str(), self.value.as_str());
        Some(match (self.kind, self.origin) {
            (FixKind::Env, None) => Action::SetVariable { name, value },
            (FixKind::Package, Some(origin)) => Action::Install { origin, name, versions: value },
            (FixKind::Pin, Some(origin)) if name == Self::AS_OF => Action::PinToDate { origin, date: value },
            (FixKind::Pin, Some(origin)) => Action::Pin { origin, name, versions: value },
            (FixKind::Pin, None) if name == Self::JOBS => {
                Action::LimitJobs(value.parse().ok().filter(|&count| count > 0)?)
            }
            (FixKind::Flag, None) if Self::FLAG_VARIABLES.contains(&name) => {
                Action::AddFlags { variable: name, flags: value }
            }
            (FixKind::Plan, None) => Action::ChangePlan(PlanChange::from_str(name, false).ok()?),
            (FixKind::Argument, None) => Action::AddArgument(name),
            _ => return None,
        })
    }

    pub fn as_jobs(&self) -> Option<usize> {
        if let Action::LimitJobs(count) = self.action()? { Some(count) } else { None }
    }

    pub fn as_date(&self) -> Option<&str> {
        if let Action::PinToDate { date, .. } = self.action()? { Some(date) } else { None }
    }

    pub fn is(&self, kind: FixKind, origin: Origin) -> bool {
        self.kind == kind && self.origin == Some(origin)
    }

    /// Whether it changes what a lockfile holds.
    pub fn is_of_dependencies(&self) -> bool {
        matches!(self.origin, Some(Origin::Cargo | Origin::Pypi))
    }

    pub fn unverified(&self) -> Self {
        Self { verified: false, ..self.clone() }
    }

    /// Whether both set the same thing, to whatever value. Flags add up, so each is a thing of its own.
    pub fn same_target(&self, other: &Self) -> bool {
        (self.kind, self.origin, &self.name) == (other.kind, other.origin, &other.name)
            && (self.kind != FixKind::Flag || self.value == other.value)
    }

    /// Whether this is a variable that lists folders, so that several fixes to it add up.
    pub fn is_search_path(&self) -> bool {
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
        self.kind == FixKind::Env && SEARCH_PATHS.contains(&self.name.as_str())
    }

    /// Sets this variable among `variables`. A search path gains its folders at the front.
    pub fn apply_to(&self, variables: &mut BTreeMap<String, String>) {
        let earlier =
            variables.get(&self.name).filter(|_| self.is_search_path()).into_iter().flat_map(|value| value.split(':'));
        let kept = earlier.filter(|folder| !self.value.split(':').any(|new| new == *folder));
        let value = std::iter::once(self.value.as_str()).chain(kept).collect::<Vec<_>>().join(":");
        variables.insert(self.name.clone(), value);
    }

    /// One list, in which a later fix replaces an earlier one for the same thing.
    pub fn merged<'f>(fixes: impl IntoIterator<Item = &'f Self>) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for fix in fixes {
            let is_same =
                |known: &&mut Self| known.same_target(fix) && (!fix.is_search_path() || known.value == fix.value);
            match all.iter_mut().find(is_same) {
                Some(_) if fix.kind == FixKind::Package && fix.value.is_empty() => {}
                Some(known) if known == fix && known.workaround => {}
                Some(known) => known.clone_from(fix),
                None => all.push(fix.clone()),
            }
        }
        all
    }

    /// Whether it installs a package of the system, and not one of a language.
    pub fn is_a_system_package(&self) -> bool {
        self.kind == FixKind::Package && !self.is_of_dependencies()
    }

    /// The variables that `fixes` add up to.
    pub fn variables<'f>(fixes: impl IntoIterator<Item = &'f Self>) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::new();
        fixes.into_iter().filter(|fix| fix.kind == FixKind::Env).for_each(|fix| fix.apply_to(&mut variables));
        variables
    }

    /// Whether its name and value have shapes that are safe to hand to a package manager or a shell.
    pub fn is_well_formed(&self) -> bool {
        match self.action() {
            Some(Action::SetVariable { name, value }) => names::is_variable(name) && !value.contains('\0'),
            Some(Action::Install { name, versions, .. } | Action::Pin { name, versions, .. }) => {
                names::is_package(name) && names::is_constraint(versions)
            }
            Some(Action::PinToDate { date, .. }) => names::is_constraint(date),
            Some(Action::AddFlags { flags, .. }) => names::are_flags(flags),
            Some(Action::AddArgument(argument)) => names::is_an_argument(argument),
            Some(Action::ChangePlan(_)) => self.value.is_empty() || names::is_package(&self.value),
            Some(Action::LimitJobs(_)) => true,
            None => false,
        }
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.action() {
            Some(Action::SetVariable { name, value }) => write!(f, "{name}={value}"),
            Some(Action::Install { origin, name, versions: "" }) => write!(f, "{name} ({origin})"),
            Some(Action::Install { origin, name, versions }) => write!(f, "{name} {versions} ({origin})"),
            Some(Action::PinToDate { origin, date }) => write!(f, "{origin} dependencies as of {date}"),
            Some(Action::AddFlags { variable, flags }) => write!(f, "{variable} += {flags}"),
            Some(Action::ChangePlan(PlanChange::OtherSystem)) => {
                write!(f, "{} in place of its first build system", self.value)
            }
            Some(Action::ChangePlan(change)) => f.write_str(change.in_words()),
            Some(Action::AddArgument(argument)) => write!(f, "the argument {argument}"),
            Some(Action::Pin { .. } | Action::LimitJobs(_)) | None => write!(f, "{} held at {}", self.name, self.value),
        }
    }
}
