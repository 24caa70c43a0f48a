//! Packages and modules that are named outright: by a message, or by the project's own notes on building it.

use buildmend_model::{Category, Cause};

use crate::need::{Evidence, Need, Thing};
use crate::observation::Observation;
use crate::{declared, install_lists};

pub(super) fn by_the_message(cause: &Cause, _: &Observation) -> Vec<Need> {
    if let Some((_, modules)) = cause.text.split_once("Unknown module(s) in QT: ") {
        let modules = modules
            .split_whitespace()
            .filter_map(declared::module_of_qt);
        return modules
            .map(|file| Need::for_file(file, Evidence::Guessed, cause))
            .collect();
    }
    let may_advise = !matches!(
        cause.category,
        Category::CompileError | Category::LinkError | Category::Lint | Category::TestFailure
    );
    let lines = std::iter::once(&cause.text).chain(cause.context.iter().map(|near| &near.text));
    let mut names: Vec<String> = lines
        .filter(|_| may_advise)
        .flat_map(|line| install_lists::packages_in(line))
        .collect();
    names.dedup();
    Vec::from_iter(
        (!names.is_empty()).then(|| Need::new(Thing::Packages(names), Evidence::Guessed, cause)),
    )
}

pub(super) fn by_the_project(cause: &Cause, observation: &Observation) -> Vec<Need> {
    let applies =
        !observation.listed.is_empty() && observation.may_lack_what_it_does_not_name(cause);
    Vec::from_iter(applies.then(|| {
        Need::new(
            Thing::Packages(observation.listed.clone()),
            Evidence::Declared,
            cause,
        )
    }))
}
