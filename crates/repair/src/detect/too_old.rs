//! A library that repair took from the base's archive may be years old, and the build need not say so.

use buildmend_model::{Category, Cause, Fix, Origin, PackageSpec};
use buildmend_provision::SystemFile;

use crate::need::{
    Bound, Evidence, Fault, Need, fault_id, is_at_odds_with_cpython, is_pkg_config, stem_of,
};
use crate::observation::Observation;
use crate::search::Choice;

/// A last resort for the first cause: the libraries that it speaks of, or else the latest.
pub(super) fn fault(
    observation: &Observation,
    choices: &[Choice],
    others: &[Fault],
) -> Option<Fault> {
    let cause = observation
        .causes
        .first()
        .filter(|cause| may_come_of_age(cause, observation))?;
    // An offer whose own fault is still there has not got as far as being too old.
    let met = choices
        .iter()
        .rev()
        .filter(|choice| others.iter().all(|fault| fault.id != choice.fault));
    let mut suspects: Vec<(&Choice, &SystemFile, &PackageSpec)> = met
        .filter_map(|choice| {
            Some((
                choice,
                choice.subject.file()?,
                choice.offer.iter().find_map(package_of_the_archive)?,
            ))
        })
        .collect();
    // A script that refuses a library says which. A compiler does not.
    let is_a_refusal = matches!(cause.category, Category::VersionMismatch | Category::Other);
    let has_renewed_one = choices
        .iter()
        .any(|choice| matches!(choice.need.bound, Some(Bound::Newer(_))));
    let latest = suspects
        .iter()
        .copied()
        .find(|(.., package)| package.name.ends_with("-dev"));
    suspects.retain(|(_, file, _)| speaks_of(cause, file));
    suspects.extend(latest.filter(|_| suspects.is_empty() && !is_a_refusal && !has_renewed_one));
    let newer = |(choice, _, package): (&Choice, _, &PackageSpec)| Need {
        evidence: Evidence::Guessed,
        bound: Some(Bound::Newer(package.name.clone())),
        ..choice.subject.clone()
    };
    let needs: Vec<Need> = suspects.into_iter().map(newer).collect();
    let id = format!("{} by age", fault_id(cause));
    (!needs.is_empty()).then_some(Fault {
        id,
        is_a_lack: false,
        is_independent: false,
        wants_a_trace: false,
        needs,
    })
}

fn package_of_the_archive(fix: &Fix) -> Option<&PackageSpec> {
    if is_pkg_config(fix) {
        return None;
    }
    fix.package_from(Origin::Debian)
}

fn may_come_of_age(cause: &Cause, observation: &Observation) -> bool {
    let is_of_its_kind = match cause.category {
        Category::MissingHeader
        | Category::LinkError
        | Category::VersionMismatch
        | Category::Other => true,
        // Code that was never released is likelier to be at fault itself.
        Category::CompileError => {
            observation.is_a_release
                && cause
                    .file
                    .as_ref()
                    .is_some_and(|file| !file.ends_with(".rs"))
        }
        _ => false,
    };
    is_of_its_kind && observation.failed_in_building() && !is_at_odds_with_cpython(cause)
}

/// Whether `cause` names the library of `file`, as `git2/sys/errors.h` does that of `git2.h`.
fn speaks_of(cause: &Cause, file: &SystemFile) -> bool {
    let (stem, said) = (stem_of(file), cause.text.to_lowercase());
    let mut words = said.split(|c: char| !c.is_ascii_alphanumeric());
    !stem.is_empty() && words.any(|word| word.trim_start_matches("lib") == stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_speaks_of_a_library_by_its_bare_name() {
        let speaks = |text, file: &str| {
            speaks_of(
                &Cause::new(Category::Other, None, 1, text),
                &SystemFile::Header(file.into()),
            )
        };
        assert!(speaks(
            "fatal error: git2/sys/errors.h: No such file",
            "git2.h"
        ));
        assert!(speaks("Minimum supported PROJ version is 9.4", "libproj"));
        assert!(speaks("libxml2 is too old", "xml2-2.0"));
        assert!(!speaks("the project does not compile", "proj.h"));
    }
}
