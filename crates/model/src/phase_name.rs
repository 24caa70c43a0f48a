//! Which phase of a build something is about.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use crate::stored_as_text;

macro_rules! stages {
    ($($stage:ident, $name:literal, $kind:ident;)*) => {
        /// One of the steps that plans are made of.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Stage {
            $($stage,)*
        }

        impl Stage {
            const ALL: &[Self] = &[$(Self::$stage,)*];

            /// As records, recipes and `--until` write it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$stage => $name,)*
                }
            }

            pub fn kind(self) -> PhaseKind {
                match self {
                    $(Self::$stage => PhaseKind::$kind,)*
                }
            }
        }
    };
}

stages! {
    Patch, "patch", Patch;
    Resolve, "resolve", Resolve;
    Fetch, "fetch", Fetch;
    FetchCrates, "fetch-crates", Fetch;
    FetchMore, "fetch-more", Fetch;
    FetchRuntime, "fetch-runtime", Fetch;
    Prepare, "prepare", Configure;
    Autoreconf, "autoreconf", Configure;
    Configure, "configure", Configure;
    Requires, "requires", Configure;
    Dependencies, "dependencies", OtherBuild;
    Build, "build", Build;
    BuildTests, "build-tests", OtherBuild;
    Check, "check", OtherBuild;
    Clippy, "clippy", OtherBuild;
    Doc, "doc", OtherBuild;
    Test, "test", Test;
    Install, "install", Install;
    InstallBuilt, "install-built", Install;
    CheckLock, "check-lock", Verify;
    CheckDependencies, "check-dependencies", Verify;
    CheckMetadata, "check-metadata", Verify;
    CheckConflicts, "check-conflicts", Verify;
    CheckBytecode, "check-bytecode", Verify;
    CheckImports, "check-imports", Verify;
}

impl Stage {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|stage| stage.name() == name)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PhaseKind {
    Patch,
    /// Settles a lockfile.
    Resolve,
    Fetch,
    /// Learns about the machine, or asks the project what it needs. What it compiles are probes.
    Configure,
    Build,
    /// Compiles in some other way: tests, lints, documents, or shared dependencies.
    OtherBuild,
    Test,
    Install,
    /// Checks that a wheel would serve its users.
    Verify,
    /// A recipe's command before or after a phase other than the tests.
    Hook,
}

impl PhaseKind {
    /// Whether the project's code may run in it, so that a recipe may put its own commands there.
    pub fn runs_the_projects_code(self) -> bool {
        !matches!(self, Self::Patch | Self::Resolve | Self::Fetch)
    }
}

/// A stage as a round ran it: `build`, a requirement's `pycairo:build`, or a recipe's `before-test`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PhaseName {
    Own(Stage),
    /// Of a requirement that is built for the project's sake.
    OfRequirement(String, Stage),
    Before(Stage),
    After(Stage),
    /// One that another release has stored.
    Unknown(String),
}

impl PhaseName {
    /// Whether it is that stage of the project itself.
    pub fn is(&self, stage: Stage) -> bool {
        *self == Self::Own(stage)
    }

    pub fn is_of_a_requirement(&self) -> bool {
        matches!(self, Self::OfRequirement(..))
    }

    pub fn kind(&self) -> PhaseKind {
        match self {
            Self::Own(stage) | Self::OfRequirement(_, stage) => stage.kind(),
            Self::Before(Stage::Test) | Self::After(Stage::Test) => PhaseKind::Test,
            Self::Before(_) | Self::After(_) => PhaseKind::Hook,
            Self::Unknown(_) => PhaseKind::OtherBuild,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some((requirement, stage)) = text.rsplit_once(':') {
            return Some(Self::OfRequirement(
                requirement.into(),
                Stage::named(stage)?,
            ));
        }
        if let Some(stage) = text.strip_prefix("before-") {
            return Stage::named(stage).map(Self::Before);
        }
        if let Some(stage) = text.strip_prefix("after-") {
            return Stage::named(stage).map(Self::After);
        }
        Stage::named(text).map(Self::Own)
    }
}

impl From<Stage> for PhaseName {
    fn from(stage: Stage) -> Self {
        Self::Own(stage)
    }
}

impl FromStr for PhaseName {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self::parse(text).unwrap_or_else(|| Self::Unknown(text.into())))
    }
}

impl fmt::Display for PhaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own(stage) => f.write_str(stage.name()),
            Self::OfRequirement(requirement, stage) => write!(f, "{requirement}:{}", stage.name()),
            Self::Before(stage) => write!(f, "before-{}", stage.name()),
            Self::After(stage) => write!(f, "after-{}", stage.name()),
            Self::Unknown(text) => f.write_str(text),
        }
    }
}

stored_as_text!(PhaseName);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_stored_name_gives_its_kind() {
        for (text, kind) in [
            ("build", PhaseKind::Build),
            ("build-tests", PhaseKind::OtherBuild),
            ("pycairo:requires", PhaseKind::Configure),
            ("before-build", PhaseKind::Hook),
            ("after-test", PhaseKind::Test),
            ("check", PhaseKind::OtherBuild),
            ("check-imports", PhaseKind::Verify),
        ] {
            assert_eq!(PhaseName::parse(text).unwrap().kind(), kind, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_name_is_written_back_as_it_was_read(text in "(before-|after-|a:|:|build|test|fetch|-more|é){0,4}") {
            let Ok(name) = text.parse::<PhaseName>();
            prop_assert_eq!(name.to_string(), text);
        }
    }
}
