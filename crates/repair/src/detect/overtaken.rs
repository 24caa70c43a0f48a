//! What built on the day of its release, and does not now, may have been overtaken by its dependencies.

use buildmend_model::{BuildSystem, Category, Cause, Origin};

use crate::need::{Evidence, Need, Thing, is_of_a_dependency};
use crate::observation::Observation;

pub(super) fn needs(cause: &Cause, observation: &Observation) -> Vec<Need> {
    use Category::{CompileError, LinkError, Other, VersionMismatch};
    let may_be = observation.failed_in_building()
        && matches!(
            cause.category,
            CompileError | VersionMismatch | LinkError | Other
        );
    // A dependency that is too new for this Cargo to read need not have said whose it is.
    let is_unreadable = observation.failed_in_a_fetch()
        && cause.category == VersionMismatch
        && cause.text.contains("edition20");
    let origins = [
        (
            Origin::Cargo,
            is_unreadable || (may_be && is_of_a_dependency(cause)),
        ),
        (
            Origin::Pypi,
            may_be && observation.system == BuildSystem::Python,
        ),
    ];
    let origins = origins
        .into_iter()
        .filter(|(_, applies)| *applies && observation.is_a_release);
    origins
        .map(|(origin, _)| Need::new(Thing::OlderDependencies(origin), Evidence::Guessed, cause))
        .collect()
}
