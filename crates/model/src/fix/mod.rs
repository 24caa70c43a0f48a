//! One change to a build's environment.

mod action;
mod stored;

use std::collections::BTreeMap;
use std::fmt;

pub use action::{Action, FlagVariable, PackageSpec, Patch, PlanChange, Variable};

use crate::{Base, BuildSystem, Origin, Tool, Toolchain, text};

const AS_OF: &str = "as-of";

/// An action, and what is known of it.
#[derive(Debug, Clone, Eq)]
pub struct Fix {
    pub action: Action,
    /// Whether a rebuild passed with it.
    pub verified: bool,
    /// Whether it makes a tool accept what that refused.
    pub workaround: bool,
    /// The error that a workaround was taken for.
    pub hides: Option<String>,
}

/// One flag is the same fix, whichever error it was taken for.
impl PartialEq for Fix {
    fn eq(&self, other: &Self) -> bool {
        self.action == other.action && self.verified == other.verified
    }
}

impl From<Action> for Fix {
    fn from(action: Action) -> Self {
        Self {
            action,
            verified: false,
            workaround: false,
            hides: None,
        }
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.action.fmt(f)
    }
}

impl Fix {
    /// The variables that tell build tools how many jobs to run.
    pub const JOB_VARIABLES: [&str; 3] =
        ["CARGO_BUILD_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS"];

    pub fn package(origin: Origin, name: &str, versions: &str) -> Self {
        Action::Install(PackageSpec::new(origin, name, versions)).into()
    }

    /// `zlib`, `numpy >= 2` or `fmt=11`.
    pub fn package_from_spec(origin: Origin, spec: &str) -> Self {
        Action::Install(PackageSpec::parse(origin, spec)).into()
    }

    /// `ORIGIN:NAME`, with any versions after the name.
    pub fn parse_package(text: &str) -> Result<Self, String> {
        let (prefix, spec) = text.trim().split_once(':').unwrap_or_default();
        let origin = match prefix.trim().to_ascii_lowercase().as_str() {
            "debian" => Origin::Debian,
            "conda-forge" => Origin::CondaForge,
            "pypi" => Origin::Pypi,
            _ => return Err("write debian:NAME, conda-forge:NAME or pypi:NAME".into()),
        };
        let fix = Self::package_from_spec(origin, spec);
        if !fix.is_well_formed() {
            return Err(format!(
                "`{spec}` is not one name with versions, such as zlib or fmt=11"
            ));
        }
        Ok(fix)
    }

    /// As in a record, the name `as-of` stands for all of a registry's packages, and then takes a day.
    pub fn pin(origin: Origin, name: &str, versions: &str) -> Self {
        if name == AS_OF {
            return Self::pin_to_date(origin, versions);
        }
        Action::Pin(PackageSpec::new(origin, name, versions)).into()
    }

    pub fn pin_to_date(origin: Origin, date: &str) -> Self {
        Action::PinToDate {
            origin,
            date: date.into(),
        }
        .into()
    }

    pub fn env(name: &str, value: &str) -> Self {
        Action::SetVariable(Variable::new(name, value)).into()
    }

    pub fn flags(variable: FlagVariable, flags: &str) -> Self {
        Action::AddFlags {
            variable,
            flags: flags.into(),
        }
        .into()
    }

    pub fn plan(change: PlanChange) -> Self {
        Action::ChangePlan(change).into()
    }

    pub fn other_system(system: BuildSystem) -> Self {
        Action::UseOtherSystem(system).into()
    }

    pub fn argument(argument: &str) -> Self {
        Action::AddArgument(argument.into()).into()
    }

    pub fn jobs(count: usize) -> Self {
        Action::LimitJobs(count).into()
    }

    /// The same, as a workaround for `error`.
    pub fn hiding(self, error: &str) -> Self {
        Self {
            workaround: true,
            hides: Some(text::one_line(error, 300)),
            ..self
        }
    }

    pub fn unverified(&self) -> Self {
        Self {
            verified: false,
            ..self.clone()
        }
    }
}

/// What it is.
impl Fix {
    /// The package that it installs.
    pub fn as_package(&self) -> Option<&PackageSpec> {
        match &self.action {
            Action::Install(spec) => Some(spec),
            _ => None,
        }
    }

    /// The package that it installs, if that is from `origin`.
    pub fn package_from(&self, origin: Origin) -> Option<&PackageSpec> {
        self.as_package().filter(|spec| spec.origin == origin)
    }

    /// The package that it pins, if that is from `origin`.
    pub fn pin_from(&self, origin: Origin) -> Option<&PackageSpec> {
        match &self.action {
            Action::Pin(spec) if spec.origin == origin => Some(spec),
            _ => None,
        }
    }

    /// The package that it installs or pins.
    pub fn spec(&self) -> Option<&PackageSpec> {
        match &self.action {
            Action::Install(spec) | Action::Pin(spec) => Some(spec),
            _ => None,
        }
    }

    pub fn as_variable(&self) -> Option<&Variable> {
        match &self.action {
            Action::SetVariable(variable) => Some(variable),
            _ => None,
        }
    }

    pub fn as_flags(&self) -> Option<&str> {
        match &self.action {
            Action::AddFlags { flags, .. } => Some(flags),
            _ => None,
        }
    }

    pub fn as_argument(&self) -> Option<&str> {
        match &self.action {
            Action::AddArgument(argument) => Some(argument),
            _ => None,
        }
    }

    pub fn as_patch(&self) -> Option<&Patch> {
        match &self.action {
            Action::Patch(patch) => Some(patch),
            _ => None,
        }
    }

    pub fn as_base(&self) -> Option<&Base> {
        match &self.action {
            Action::UseOlderBase(base) => Some(base),
            _ => None,
        }
    }

    /// The compiler or the Python that it has the whole build use.
    pub fn as_toolchain(&self) -> Option<Toolchain> {
        let pin = self.pin_from(Origin::CondaForge)?;
        let tool = [Tool::Gcc, Tool::Python]
            .into_iter()
            .find(|tool| tool.name() == pin.name)?;
        Some(Toolchain::Pin(tool, pin.versions.clone()))
    }

    /// Whether the build's base or toolchains are laid anew for it.
    pub fn changes_the_setup(&self) -> bool {
        self.as_base().is_some() || self.as_toolchain().is_some()
    }

    /// Whether the request itself takes it on, as its plan, toolchain or base.
    pub fn goes_into_the_request(&self) -> bool {
        let is_a_plan = matches!(
            self.action,
            Action::UseOtherSystem(_) | Action::FollowInstructions(_)
        );
        is_a_plan || self.changes_the_setup()
    }

    pub fn as_jobs(&self) -> Option<usize> {
        match self.action {
            Action::LimitJobs(count) => Some(count),
            _ => None,
        }
    }

    pub fn as_date(&self) -> Option<&str> {
        match &self.action {
            Action::PinToDate { date, .. } => Some(date),
            _ => None,
        }
    }

    pub fn origin(&self) -> Option<Origin> {
        self.action.origin()
    }

    /// Whether it installs or pins a package of that name.
    pub fn names_package(&self, name: &str) -> bool {
        self.spec().is_some_and(|spec| spec.name == name)
    }

    pub fn sets(&self, name: &str) -> bool {
        self.as_variable()
            .is_some_and(|variable| variable.name == name)
    }

    /// Whether it holds something at a version, a day or a count.
    pub fn is_a_pin(&self) -> bool {
        matches!(
            self.action,
            Action::Pin(_)
                | Action::PinToDate { .. }
                | Action::LimitJobs(_)
                | Action::UseOlderBase(_)
        )
    }

    pub fn adds_flags(&self) -> bool {
        self.as_flags().is_some()
    }

    pub fn changes_the_plan(&self) -> bool {
        matches!(
            self.action,
            Action::ChangePlan(_)
                | Action::RunFirst(_)
                | Action::UseOtherSystem(_)
                | Action::FollowInstructions(_)
        )
    }

    /// Whether it changes what a lockfile holds.
    pub fn is_of_dependencies(&self) -> bool {
        matches!(self.origin(), Some(Origin::Cargo | Origin::Pypi))
    }

    /// Whether it installs a package of the system, and not one of a language.
    pub fn is_a_system_package(&self) -> bool {
        self.as_package().is_some() && !self.is_of_dependencies()
    }

    /// Whether it only supplies something, and so holds for any command, whatever code that meets.
    pub fn only_supplies(&self) -> bool {
        let holds_a_version =
            self.pin_from(Origin::CondaForge).is_some() && !self.changes_the_setup();
        !self.workaround
            && (self.is_a_system_package() || holds_a_version || self.as_variable().is_some())
    }

    pub fn is_search_path(&self) -> bool {
        self.as_variable().is_some_and(Variable::is_search_path)
    }

    pub fn is_well_formed(&self) -> bool {
        self.action.is_well_formed()
    }

    pub fn same_target(&self, other: &Self) -> bool {
        self.action.same_target(&other.action)
    }
}

/// What several come to.
impl Fix {
    /// One list, in which a later fix replaces an earlier one for the same thing.
    pub fn merged<'f>(fixes: impl IntoIterator<Item = &'f Self>) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for fix in fixes {
            let is_same = |known: &&mut Self| {
                if fix.is_search_path() {
                    known.action == fix.action
                } else {
                    known.same_target(fix)
                }
            };
            let takes_any_version = fix
                .as_package()
                .is_some_and(|spec| spec.versions.is_empty());
            match all.iter_mut().find(is_same) {
                Some(_) if takes_any_version => {}
                Some(known) if known == fix && known.workaround => {}
                Some(known) => known.clone_from(fix),
                None => all.push(fix.clone()),
            }
        }
        all
    }

    pub fn variables<'f>(fixes: impl IntoIterator<Item = &'f Self>) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::new();
        for variable in fixes.into_iter().filter_map(Self::as_variable) {
            variable.apply_to(&mut variables);
        }
        variables
    }

    /// All that `fixes` add for each of [`FlagVariable::ALL`].
    pub fn all_flags(fixes: &[Self]) -> [String; 5] {
        FlagVariable::ALL.map(|wanted| {
            let mut own = Vec::new();
            for fix in fixes {
                if let Action::AddFlags { variable, flags } = &fix.action
                    && *variable == wanted
                {
                    own.push(flags.as_str());
                }
            }
            own.join(" ")
        })
    }
}
