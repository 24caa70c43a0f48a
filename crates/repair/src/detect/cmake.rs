//! The packages that CMake lists together as missing. Taken one at a time, they would cost a round each.

use buildmend_model::{Category, Cause};
use buildmend_provision::SystemFile;
use regex::Regex;

use crate::declared::files_of_cmake_package;
use crate::need::{Evidence, Need, Thing};
use crate::observation::Observation;

const COMPONENTS: &str = r"(?m)^  Could NOT find (\w+) \(missing: ([\w\s]+)\)";
const SUMMARY: &str = r"The following REQUIRED packages have not been found:\s*\n((?: .*\n)+)";
const UNSET: &str = r"(?m)^(\w+?)_(?:LIB|LIBRARY|LIBRARIES|INCLUDE_DIR|INCLUDE_PATH)(?: \(ADVANCED\))?\n +(?:linked by|used as) ";

pub(super) fn needs(cause: &Cause, observation: &Observation) -> Vec<Need> {
    let is_of_cmake = cause
        .rule
        .as_deref()
        .is_some_and(|rule| rule.starts_with("cmake-"));
    let is_a_lack = matches!(
        cause.category,
        Category::MissingPackage | Category::MissingLibrary
    );
    if !is_of_cmake || !is_a_lack || observation.causes.first() != Some(cause) {
        return Vec::new();
    }
    let files = missing_in(&observation.log);
    Vec::from_iter(
        (files.len() > 1).then(|| Need::new(Thing::SomeOf(files), Evidence::Diagnosed, cause)),
    )
}

fn missing_in(log: &str) -> Vec<SystemFile> {
    let [Ok(components), Ok(summary), Ok(unset)] = [COMPONENTS, SUMMARY, UNSET].map(Regex::new)
    else {
        return Vec::new();
    };
    let mut files = Vec::new();
    for (_, [package, missing]) in components.captures_iter(log).map(|found| found.extract()) {
        // The others are variables, such as `Boost_INCLUDE_DIR`.
        let is_a_component =
            |word: &&str| !word.starts_with(package) && word.contains(char::is_lowercase);
        files.extend(files_of_cmake_package(
            package,
            missing.split_whitespace().filter(is_a_component).collect(),
        ));
    }
    for (_, [list]) in summary.captures_iter(log).map(|found| found.extract()) {
        let names = list
            .lines()
            .filter_map(|line| line.strip_prefix(" * ")?.split([' ', ',']).next());
        files.extend(names.flat_map(|name| files_of_cmake_package(name, Vec::new())));
    }
    // CUDA's parts come from elsewhere.
    let stems = unset
        .captures_iter(log)
        .map(|found| found.extract::<1>().1[0])
        .filter(|stem| !stem.starts_with("CUDA"));
    files.extend(stems.map(|stem| match stem.split_once('_') {
        // As in `X11_Xtst_LIB`.
        Some((_, library)) if library.contains(char::is_lowercase) => {
            SystemFile::Library(library.into())
        }
        _ => SystemFile::Package(stem.to_lowercase().replace('_', "-")),
    }));
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| seen.insert(file.clone()));
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_list_is_read_whole() {
        let missing = |log| {
            missing_in(log)
                .iter()
                .map(SystemFile::name)
                .collect::<Vec<_>>()
                .join(" ")
        };
        let wrapped = "-- Could NOT find Optional (missing: Part)\nCMake Error at a:1 (message):\n  \
            Could NOT find KF5 (missing: Config CoreAddons\n  I18n) (Required is at least version \"5\")\n";
        assert_eq!(missing(wrapped), "KF5Config KF5CoreAddons KF5I18n");
        let boost = "  Could NOT find Boost (missing: Boost_INCLUDE_DIR program_options)\n";
        assert_eq!(missing(boost), "boost/version.hpp boost_program_options");
        let summary = "-- The following OPTIONAL packages have not been found:\n\n * Doxygen\n\n\
            -- The following REQUIRED packages have not been found:\n\n * Frob (required version >= 2)\n   For frobs\n \
            * Gettext, a tool\n\nCMake Error\n * Other\n";
        assert_eq!(missing(summary), "Frob msgfmt");
        let unset = "X11_Xtst_LIB (ADVANCED)\n    linked by target \"a\"\nFROB_CORE_INCLUDE_DIR\n   used as include directory\n\
            CUDA_cublas_LIBRARY\n    linked by target \"a\"\n";
        assert_eq!(missing(unset), "Xtst frob-core");
    }
}
