//! Many builds ask pkg-config first, and say only that the library is missing when pkg-config is too.

use buildmend_model::{Category, Cause};
use buildmend_provision::SystemFile;

use crate::need::{Evidence, Need, is_of_a_dependency};
use crate::observation::Observation;

pub(super) fn needs(cause: &Cause, observation: &Observation) -> Vec<Need> {
    let is_named_in = |text: &str| {
        ["pkg-config", "PKG_CONFIG"]
            .iter()
            .any(|sign| text.contains(sign))
    };
    let is_used = is_named_in(&observation.log)
        || (!is_of_a_dependency(cause) && is_named_in(&observation.script));
    let is_added = observation
        .resolved_env
        .additions()
        .any(|package| package.name.starts_with("pkgconf") || package.name == "pkg-config");
    let may_be_why = is_used && !is_added && cause.category != Category::MissingTool;
    Vec::from_iter(may_be_why.then(|| {
        Need::for_file(
            SystemFile::Program("pkg-config".into()),
            Evidence::Implied,
            cause,
        )
    }))
}
