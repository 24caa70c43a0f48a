//! Reads needs from a failed round. Nothing here does I/O.

mod cmake;
mod cuda;
mod diagnosed;
mod feature;
mod named;
mod overtaken;
mod paths;
mod pkg_config;
mod probes;
mod prose;
mod race;
mod script;
mod too_old;
mod traced;

use buildmend_model::{Category, Cause, Confidence, PhaseKind, Stage};
use buildmend_provision::SystemFile;
pub(crate) use probes::failed_in as failed_probes;

use crate::need::{Evidence, Fault, Need, Thing, fault_id, is_at_odds_with_cpython};
use crate::observation::Observation;
use crate::search::{Choice, Standing};

/// Stands for the rule of a cause that is a download which buildmend did not make. Its subject is the address.
pub const DOWNLOAD_RULE: &str = "download";

/// Gives the needs that one cause may stand for, the likeliest first.
type Detector = fn(&Cause, &Observation) -> Vec<Need>;

const DETECTORS: [Detector; 15] = [
    race::needs,
    cmake::needs,
    diagnosed::needs,
    cuda::needs,
    named::by_the_message,
    probes::of_the_side_log,
    prose::needs,
    paths::needs,
    pkg_config::needs,
    overtaken::needs,
    probes::just_before,
    traced::needs,
    script::needs,
    probes::all_that_failed,
    named::by_the_project,
];

/// `choices` are the offers that were in force.
pub(crate) fn standing(observation: &Observation, choices: &[Choice]) -> Standing {
    let likely = observation
        .causes
        .iter()
        .enumerate()
        .filter(|(rank, cause)| *rank == 0 || cause.confidence > Confidence::Low);
    let mut faults: Vec<Fault> = Vec::new();
    for (_, cause) in likely {
        if faults.iter().all(|known| known.id != fault_id(cause)) {
            faults.push(fault(cause, observation));
        }
    }
    faults.extend(too_old::fault(observation, choices, &faults));
    Standing {
        phases: observation
            .phases
            .iter()
            .map(|phase| phase.name.clone())
            .collect(),
        faults,
    }
}

fn fault(cause: &Cause, observation: &Observation) -> Fault {
    use Category::{
        MissingHeader, MissingLibrary, MissingPackage, MissingTool, OutOfMemory, VersionMismatch,
    };
    let is_a_lack = matches!(
        cause.category,
        MissingTool
            | MissingHeader
            | MissingLibrary
            | MissingPackage
            | VersionMismatch
            | OutOfMemory
    ) || cause.category == Category::FeatureOff;
    let is_its_own = observation.own_files.contains_key(&fault_id(cause));
    // The causes that buildmend states itself say all. Other detectors would only find what else the build did without.
    let detectors: &[Detector] = match cause.category {
        Category::FeatureOff => &[feature::needs],
        _ if cause.rule.as_deref() == Some(DOWNLOAD_RULE) => &[diagnosed::a_substitute],
        // No package mends a project's own lock.
        _ if observation.failed_in(Stage::CheckLock) => &[],
        // A package would stand in for the project's own file.
        _ if is_its_own => &[race::needs],
        _ => &DETECTORS,
    };
    let mut needs: Vec<Need> = detectors
        .iter()
        .flat_map(|detect| detect(cause, observation))
        .collect();
    needs.retain(|need| may_be_met(need, cause, observation));
    // The script would have said where its library's headers are, and of which version.
    let may_follow = matches!(cause.category, MissingHeader | MissingLibrary)
        && observation
            .causes
            .iter()
            .take_while(|earlier| *earlier != cause)
            .any(is_a_missing_config_script);
    Fault {
        id: fault_id(cause),
        is_a_lack,
        is_independent: (is_a_lack && !may_follow) || cause.in_build_script,
        wants_a_trace: !is_its_own
            && observation.paths.is_none()
            && traced::may_explain(cause, observation),
        needs,
    }
}

fn is_a_missing_config_script(cause: &Cause) -> bool {
    let name = cause
        .subject
        .as_deref()
        .filter(|_| cause.category == Category::MissingTool);
    name.is_some_and(|name| name.ends_with("-config") && name != "pkg-config")
}

fn may_be_met(need: &Need, cause: &Cause, observation: &Observation) -> bool {
    match &need.thing {
        Thing::File(_) | Thing::Path(_) | Thing::Packages(_) | Thing::SomeOf(_)
            if observation.failed_in_a_fetch() || is_at_odds_with_cpython(cause) =>
        {
            false
        }
        // A test can say anything.
        Thing::File(_) | Thing::Packages(_) | Thing::SomeOf(_)
            if need.evidence != Evidence::Diagnosed =>
        {
            observation.failed_in_building()
        }
        // A module that the wheel itself fails to import is a dependency that it forgot, which no fix may hide.
        Thing::File(SystemFile::PythonModule(_)) => {
            observation.failed_kind() != Some(PhaseKind::Verify)
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_waits_for_the_script_that_would_have_found_it() {
        let is_answered_beside = |tool: &str| {
            let header = Cause::new(
                Category::MissingHeader,
                Some("SDL.h".into()),
                2,
                "SDL.h: No such file",
            );
            let mut observation = Observation::failing_with(Cause::new(
                Category::MissingTool,
                Some(tool.into()),
                1,
                "not found",
            ));
            observation.causes.push(header.clone());
            fault(&header, &observation).is_independent
        };
        assert_eq!(
            ["sdl-config", "pkg-config", "bison"].map(is_answered_beside),
            [false, true, true]
        );
    }
}
