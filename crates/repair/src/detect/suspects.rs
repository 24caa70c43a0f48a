//! A library that repair took from the base's archive may be years old, and the build need not say so.

use buildmend_model::{Category, Cause, Fix, Origin};
use buildmend_provision::SystemFile;

use crate::context::{Context, fault_id};
use crate::need::{Bound, Evidence, Need, is_pkg_config, stem_of};

/// What an earlier fault needed, and what it was given. The latest comes first.
pub(crate) struct Supplied<'a> {
    pub(crate) fault: &'a str,
    pub(crate) need: &'a Need,
    pub(crate) offer: &'a [Fix],
}

/// A newer release of each library that the first cause speaks of.
pub(super) fn needs(context: &Context<'_>, supplied: &[Supplied<'_>]) -> Vec<Need> {
    let cause = context.cause();
    let speaks_of_a_version = cause.category == Category::VersionMismatch
        || cause.text.to_lowercase().contains("version");
    // Code that was never released is likelier to be at fault itself.
    let is_released_c = context.facts.source.is_a_release()
        && cause
            .file
            .as_ref()
            .is_none_or(|file| !file.ends_with(".rs"));
    let may_be_of_age = match cause.category {
        Category::MissingHeader
        | Category::LinkError
        | Category::VersionMismatch
        | Category::Other => true,
        Category::CompileError => is_released_c,
        _ => false,
    };
    if !may_be_of_age || !context.is_the_first() {
        return Vec::new();
    }
    let (mut suspects, mut latest) = (Vec::new(), None);
    // An offer whose own fault is still there has not got as far as being too old.
    let present = Vec::from_iter(
        context
            .observation
            .output
            .symptoms
            .iter()
            .map(|symptom| fault_id(&symptom.cause)),
    );
    for Supplied { need, offer, .. } in supplied
        .iter()
        .filter(|earlier| !present.iter().any(|id| id == earlier.fault))
    {
        let mut packages = offer
            .iter()
            .filter_map(|fix| fix.package_from(Origin::Debian));
        let (Some(file), Some(package)) = (
            need.file(),
            packages.find(|package| !is_pkg_config(&package.name)),
        ) else {
            continue;
        };
        let newer = Need {
            evidence: Evidence::Suspected,
            bound: Some(Bound::Newer(package.name.clone())),
            ..(*need).clone()
        };
        let is_a_library = package.name.ends_with("-dev");
        if speaks_of(cause, file) && (is_a_library || speaks_of_a_version) {
            suspects.push(newer);
        } else if is_a_library {
            latest.get_or_insert(newer);
        }
    }
    // A release has compiled with some version of each, and a compiler does not say whose name it misses.
    let has_renewed_one = supplied
        .iter()
        .any(|earlier| earlier.need.evidence == Evidence::Suspected);
    let is_of_code = matches!(cause.category, Category::CompileError | Category::LinkError);
    if suspects.is_empty() && is_of_code && is_released_c && !has_renewed_one {
        suspects.extend(latest);
    }
    suspects
}

/// Whether `cause` names the library of `file`, as `git2/sys/errors.h` does that of `git2.h`.
pub(super) fn speaks_of(cause: &Cause, file: &SystemFile) -> bool {
    let (stem, said) = (stem_of(file), cause.text.to_lowercase());
    let mut words = said.split(|c: char| !c.is_ascii_alphanumeric());
    !stem.is_empty() && words.any(|word| word.trim_start_matches("lib") == stem)
}
