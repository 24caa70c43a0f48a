//! What a rule has read from the log.

use buildmend_model::{Category, Cause};
use buildmend_provision::SystemFile;

use crate::need::{Bound, Evidence, Need, Thing};
use crate::observation::Observation;

pub(super) fn needs(cause: &Cause, _: &Observation) -> Vec<Need> {
    // No package puts a program at a path of the project's own, or of the user's.
    let is_elsewhere = |path: &String| {
        path.contains('/') && !["/usr/", "/bin/", "/sbin/", "/opt/rocm"].iter().any(|own| path.starts_with(own))
    };
    let is_own_program = cause.category == Category::MissingTool && cause.path.as_ref().is_some_and(is_elsewhere);
    let bound = (cause.category == Category::VersionMismatch).then(|| Bound::Refused(cause.required.clone()));
    let file = SystemFile::of(cause).filter(|_| !is_own_program);
    let file = file.map(|file| Need { bound, ..Need::for_file(file, Evidence::Diagnosed, cause) });
    let memory = (cause.category == Category::OutOfMemory).then_some(Thing::MoreMemory);
    [Thing::Workaround]
        .into_iter()
        .chain(memory)
        .map(|thing| Need::new(thing, Evidence::Diagnosed, cause))
        .chain(file)
        .collect()
}

pub(super) fn a_substitute(cause: &Cause, _: &Observation) -> Vec<Need> {
    cause.subject.iter().map(|url| Need::new(Thing::Substitute(url.clone()), Evidence::Diagnosed, cause)).collect()
}
