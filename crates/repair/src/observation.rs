//! How a failed round went, with all that is needed to read it.

use buildmend_build::{Attempt, Builder};
use buildmend_model::{BuildSystem, Cause, Fix, Phase, PhaseKind, ResolvedEnv};
use camino::Utf8PathBuf;

#[derive(Debug)]
pub struct Observation {
    pub(crate) causes: Vec<Cause>,
    pub(crate) log: String,
    /// The last is the one that failed.
    pub(crate) phases: Vec<Phase>,
    /// The paths of the system that the failed phase asked for, the last first, each with whether it was there.
    pub(crate) paths: Option<Vec<(Utf8PathBuf, bool)>>,
    pub(crate) system: BuildSystem,
    /// The project's `setup.py` or `build.rs`.
    pub(crate) script: String,
    /// Whether the project is a release from a registry, which has compiled for somebody.
    pub(crate) is_a_release: bool,
    /// What the round ran with.
    pub resolved_env: ResolvedEnv,
    pub fixes: Vec<Fix>,
}

impl Observation {
    pub fn of(
        builder: &Builder<'_>,
        attempt: Attempt,
        causes: &[Cause],
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Self {
        Self {
            causes: causes.into(),
            log: String::from_utf8_lossy(&attempt.log).into_owned(),
            phases: attempt.phases,
            paths: attempt.paths,
            system: builder.project.system,
            script: builder.script().unwrap_or_default(),
            is_a_release: builder.released().is_some(),
            resolved_env: resolved_env.clone(),
            fixes: fixes.into(),
        }
    }

    pub fn failed_phase(&self) -> &str {
        self.phases.last().map_or("", |phase| &phase.name)
    }

    /// A fetch gets none of repair's packages.
    pub(crate) fn failed_in_a_fetch(&self) -> bool {
        self.phases.last().is_some_and(|phase| phase.network)
    }

    pub(crate) fn failed_in_building(&self) -> bool {
        !self.failed_in_a_fetch() && PhaseKind::of(self.failed_phase()) != PhaseKind::Test
    }
}

#[cfg(test)]
impl Observation {
    /// A build phase that failed with `cause` alone.
    pub(crate) fn failing_with(cause: Cause) -> Self {
        let phase = serde_json::json!({ "name": "build", "outcome": "failed", "seconds": 0, "command": [], "cpu_seconds": 0,
            "peak_memory": 0, "network": false, "first_line": 1 });
        let resolved_env =
            serde_json::json!({ "platform": "linux-x86_64", "distribution": "", "toolchains": {}, "layers": {} });
        Self {
            causes: vec![cause],
            log: String::new(),
            phases: vec![serde_json::from_value(phase).unwrap()],
            paths: None,
            system: BuildSystem::Make,
            script: String::new(),
            is_a_release: false,
            resolved_env: serde_json::from_value(resolved_env).unwrap(),
            fixes: Vec::new(),
        }
    }
}
