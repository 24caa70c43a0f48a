//! What a rule has read from the log.

use buildmend_model::transcript::SOURCE_FOLDER;
use buildmend_model::{Category, Cause};
use buildmend_provision::SystemFile;

use crate::need::{Bound, Evidence, Need, Thing, fault_id};
use crate::observation::Observation;

pub(super) fn needs(cause: &Cause, observation: &Observation) -> Vec<Need> {
    // No package puts a program at a path of the project's own, or of the user's.
    let is_elsewhere = |path: &String| {
        path.contains('/')
            && !["/usr/", "/bin/", "/sbin/", "/opt/rocm"]
                .iter()
                .any(|own| path.starts_with(own))
    };
    let is_its_own = cause
        .path
        .as_ref()
        .is_some_and(|path| match cause.category {
            Category::MissingTool => is_elsewhere(path),
            Category::MissingLibrary => path.starts_with(SOURCE_FOLDER),
            _ => false,
        });
    let bound = (cause.category == Category::VersionMismatch)
        .then(|| Bound::Refused(cause.required.clone()));
    let file = SystemFile::of(cause).filter(|_| !is_its_own);
    let file = observation
        .interpreters
        .get(&fault_id(cause))
        .cloned()
        .or(file);
    let file = file.map(|file| Need {
        bound,
        ..Need::for_file(file, Evidence::Diagnosed, cause)
    });
    let memory = (cause.category == Category::OutOfMemory).then_some(Thing::MoreMemory);
    [Thing::Workaround]
        .into_iter()
        .chain(memory)
        .map(|thing| Need::new(thing, Evidence::Diagnosed, cause))
        .chain(file)
        .collect()
}

pub(super) fn a_substitute(cause: &Cause, _: &Observation) -> Vec<Need> {
    cause
        .subject
        .iter()
        .map(|url| Need::new(Thing::Substitute(url.clone()), Evidence::Diagnosed, cause))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_that_the_build_failed_to_make_is_asked_of_no_package() {
        let files = |path: &str| {
            let mut cause = Cause::new(
                Category::MissingLibrary,
                Some("libfrob.a".into()),
                1,
                "ld: cannot find it",
            );
            cause.path = Some(path.into());
            needs(&cause, &Observation::failing_with(cause.clone()))
                .iter()
                .filter_map(Need::file)
                .count()
        };
        assert_eq!(
            (
                files("/usr/lib/libfrob.a"),
                files(&format!("{SOURCE_FOLDER}/lib/libfrob.a"))
            ),
            (1, 0)
        );
    }
}
