//! How a failed round went, with all that is needed to read it.

use std::collections::HashMap;

use buildmend_build::{Attempt, Builder, OwnFile};
use buildmend_model::plan::BUILD_FOLDER;
use buildmend_model::transcript::SOURCE_FOLDER;
use buildmend_model::{
    BuildSystem, Category, Cause, Fix, Phase, PhaseKind, PhaseName, ResolvedEnv, Stage,
};
use buildmend_provision::SystemFile;
use camino::Utf8PathBuf;

use crate::need::{fault_id, is_of_a_dependency};
use crate::{install_lists, interpreters};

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
    /// Whether it was packed as a release, here or elsewhere.
    pub(crate) is_an_archive: bool,
    /// `config.log` or its kin, if the configure step failed.
    pub(crate) side_log: String,
    /// The names of the files that a failed `make` has left in the source.
    pub(crate) made: Vec<String>,
    /// What the base lacks to run a script that a cause calls missing, by that fault's id.
    pub(crate) interpreters: HashMap<String, SystemFile>,
    /// The project's own file that a cause calls missing, by that fault's id.
    pub(crate) own_files: HashMap<String, OwnFile>,
    /// The packages that its notes and its CI install.
    pub(crate) listed: Vec<String>,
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
        let (root, project) = builder.source_folder();
        let side_logs = [
            format!("{SOURCE_FOLDER}/{project}/config.log"),
            format!("{BUILD_FOLDER}/meson-logs/meson-log.txt"),
            format!("{BUILD_FOLDER}/CMakeFiles/CMakeConfigureLog.yaml"),
        ];
        let has_failed_to_configure = attempt
            .phases
            .last()
            .is_some_and(|phase| phase.name.is(Stage::Configure));
        let side_log = side_logs
            .iter()
            .filter(|_| has_failed_to_configure)
            .find_map(|path| builder.read_output(path.as_str().into()));
        let is_make = |phase: &Phase| {
            phase.kind() == PhaseKind::Build
                && phase.command.first().is_some_and(|first| first == "make")
        };
        let has_run_jobs_at_once =
            attempt.phases.last().is_some_and(is_make) && builder.jobs(fixes) > 1;
        let interpreter = |cause| Some((fault_id(cause), interpreters::lacking(cause, builder)?));
        let own_file = |cause| Some((fault_id(cause), builder.own_file(cause)?));
        Self {
            own_files: causes.iter().filter_map(own_file).collect(),
            interpreters: causes.iter().filter_map(interpreter).collect(),
            is_an_archive: builder.is_an_archive(),
            side_log: side_log.unwrap_or_default(),
            made: if has_run_jobs_at_once {
                builder.names_of_new_files()
            } else {
                Vec::new()
            },
            listed: install_lists::read(&root, project, &builder.project.name),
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

    pub fn failed_phase(&self) -> Option<&PhaseName> {
        self.phases.last().map(|phase| &phase.name)
    }

    /// Whether it failed in that stage of the project itself.
    pub(crate) fn failed_in(&self, stage: Stage) -> bool {
        self.failed_phase().is_some_and(|name| name.is(stage))
    }

    pub fn failed_kind(&self) -> Option<PhaseKind> {
        self.failed_phase().map(PhaseName::kind)
    }

    /// A fetch gets none of repair's packages.
    pub(crate) fn failed_in_a_fetch(&self) -> bool {
        self.phases.last().is_some_and(|phase| phase.network)
    }

    /// Whether `cause` is the first, and may follow from the lack of anything at all. Code that is being worked on is
    /// likelier to be at fault itself, and a dependency's needs are not in the project's files.
    pub(crate) fn may_lack_what_it_does_not_name(&self, cause: &Cause) -> bool {
        use Category::{MissingHeader, MissingLibrary, MissingPackage, MissingTool, Other};
        let is_of_its_kind = match cause.category {
            Category::CompileError | Category::LinkError => {
                self.is_an_archive && !self.system.has_a_registry()
            }
            category => [
                Other,
                MissingTool,
                MissingHeader,
                MissingLibrary,
                MissingPackage,
            ]
            .contains(&category),
        };
        is_of_its_kind && self.causes.first() == Some(cause) && !is_of_a_dependency(cause)
    }

    pub(crate) fn failed_in_building(&self) -> bool {
        !self.failed_in_a_fetch() && self.failed_kind() != Some(PhaseKind::Test)
    }
}

#[cfg(test)]
impl Observation {
    /// A build phase that failed with `cause` alone.
    pub(crate) fn failing_with(cause: Cause) -> Self {
        let phase = serde_json::json!({ "name": "build", "outcome": "failed", "seconds": 0, "command": [], "cpu_seconds": 0,
            "peak_memory": 0, "network": false, "first_line": 1 });
        let resolved_env = serde_json::json!({ "platform": "linux-x86_64", "distribution": "", "toolchains": {}, "layers": {} });
        Self {
            causes: vec![cause],
            log: String::new(),
            phases: vec![serde_json::from_value(phase).unwrap()],
            paths: None,
            system: BuildSystem::Make,
            script: String::new(),
            is_a_release: false,
            is_an_archive: false,
            side_log: String::new(),
            listed: Vec::new(),
            made: Vec::new(),
            interpreters: HashMap::new(),
            own_files: HashMap::new(),
            resolved_env: serde_json::from_value(resolved_env).unwrap(),
            fixes: Vec::new(),
        }
    }
}
