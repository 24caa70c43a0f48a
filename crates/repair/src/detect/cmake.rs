//! The packages that CMake lists together as missing. Taken one at a time, they would cost a round each.

use std::collections::HashSet;
use std::sync::LazyLock;

use buildmend_facts::declared::files_of_cmake_package;
use buildmend_model::Category;
use buildmend_provision::SystemFile;
use regex::Regex;

use crate::context::Context;
use crate::need::{Evidence, Need, Thing};

const COMPONENTS: &str = r"(?m)^  Could NOT find (\w+) \(missing: ([\w\s]+)\)";
const SUMMARY: &str = r"The following REQUIRED packages have not been found:\s*\n((?: .*\n)+)";
const UNSET: &str = r"(?m)^(\w+?)_(?:LIB|LIBRARY|LIBRARIES|INCLUDE_DIR|INCLUDE_PATH)(?: \(ADVANCED\))?\n +(?:linked by|used as) ";

pub(super) fn needs(context: &Context<'_>) -> Vec<Need> {
    let cause = context.cause();
    let is_of_cmake = cause
        .rule
        .as_deref()
        .is_some_and(|rule| rule.starts_with("cmake-"));
    let is_a_lack = matches!(
        cause.category,
        Category::MissingPackage | Category::MissingLibrary
    );
    if !is_of_cmake || !is_a_lack || !context.is_the_first() {
        return Vec::new();
    }
    let files = missing_in(context.log());
    if files.len() < 2 {
        return Vec::new();
    }
    vec![context.need(Thing::SomeOf(files), Evidence::Named)]
}

fn missing_in(log: &str) -> Vec<SystemFile> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [COMPONENTS, SUMMARY, UNSET].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [components, summary, unset] = &*PATTERNS;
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
    for (_, [stem]) in unset.captures_iter(log).map(|found| found.extract()) {
        match stem.split_once('_') {
            // CUDA's parts come from elsewhere.
            _ if stem.starts_with("CUDA") => {}
            // As in `X11_Xtst_LIB`.
            Some((_, library)) if library.contains(char::is_lowercase) => {
                files.push(SystemFile::Library(library.into()))
            }
            _ => files.push(SystemFile::Package(stem.to_lowercase().replace('_', "-"))),
        }
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.clone()));
    files
}
