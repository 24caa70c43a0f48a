//! Whether a feature is in what was made. A log's "Found ZLIB" only says that it could have been.

use std::collections::BTreeSet;

use buildmend_host::files;
use buildmend_model::Fix;
use camino::Utf8PathBuf;

use buildmend_facts::Feature;

use crate::gpu_code::GpuCode;
use crate::runner::Runner;
use crate::{products, project_files};

/// With one of these words, a macro says that a feature is off, or only that a probe found its header.
const NOT_A_USE: [&str; 6] = ["no", "not", "disable", "disabled", "without", "h"];

/// Whether the build's commands compiled or linked it.
pub(super) fn is_used(runner: &Runner<'_>, feature: &Feature) -> bool {
    let is_compiled =
        GpuCode::language_for(feature).is_some_and(|used| runner.activity.used.contains(&used));
    let is_a_cargo_feature = |fix: &Fix| {
        fix.as_argument()
            .and_then(|argument| argument.strip_prefix("--features="))
            .is_some_and(|name| Feature::named(name) == *feature)
    };
    is_compiled
        || runner
            .activity
            .libraries
            .iter()
            .any(|library| feature.is_served_by(library))
        || runner.fixes.iter().any(is_a_cargo_feature)
}

/// Whether a program or a library that was made needs its library. This needs no trace.
pub(super) fn is_needed_by_a_binary(runner: &Runner<'_>, feature: &Feature) -> bool {
    let is_for_it = |file_name: &&str| {
        let library = file_name
            .strip_prefix("lib")
            .and_then(|name| name.split(".so").next());
        library.is_some_and(|library| feature.is_served_by(library))
    };
    for tree in ["src", "out"] {
        for binary in products::binaries(&runner.workspace.path(tree), usize::MAX) {
            // A build's link may lead anywhere on this machine.
            if binary.from.is_symlink() {
                continue;
            }
            let bytes = fs_err::read(&binary.from).unwrap_or_default();
            if goblin::elf::Elf::parse(&bytes).is_ok_and(|elf| elf.libraries.iter().any(is_for_it))
            {
                return true;
            }
        }
    }
    false
}

/// Whether the project's code tests a macro for it that the build defined. That is all there is to see of a library of
/// headers, of one that is loaded at run time, and of any in a static library.
pub(super) fn is_switched_on_in_the_code(runner: &Runner<'_>, feature: &Feature) -> bool {
    let mut macros: BTreeSet<String> = runner.activity.macros.clone();
    for header in generated_headers(runner) {
        macros.extend(
            header
                .lines()
                .filter_map(macro_defined_in)
                .map(String::from),
        );
    }
    macros.retain(|name| is_for(name, feature));
    let source = runner.workspace.source();
    let tests_one = |file: &Utf8PathBuf| {
        let text = files::read_contained(&source, file).unwrap_or_default();
        let conditions = text
            .lines()
            .map(str::trim_start)
            .filter(|line| line.starts_with('#') && line.contains("if"));
        let mut words = conditions
            .flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
        words.any(|word| macros.contains(word))
    };
    !macros.is_empty()
        && project_files::list(&source)
            .iter()
            .filter(|file| project_files::is_code(file))
            .any(tests_one)
}

fn generated_headers(runner: &Runner<'_>) -> Vec<String> {
    let mut headers = Vec::new();
    for tree in ["src", "out"].map(|name| runner.workspace.path(name)) {
        for file in project_files::list(&tree) {
            if matches!(file.extension(), Some("h" | "hpp"))
                && !runner.workspace.source().join(&file).exists()
            {
                headers.extend(files::read_contained(&tree, file));
            }
        }
    }
    headers
}

/// None for a macro that is defined as 0.
fn macro_defined_in(line: &str) -> Option<&str> {
    let mut words = line.strip_prefix("#define")?.split_whitespace();
    let name = words.next()?;
    (words.next() != Some("0")).then_some(name)
}

fn is_for(macro_name: &str, feature: &Feature) -> bool {
    let name = macro_name.to_lowercase();
    let words: Vec<&str> = name.split('_').collect();
    let has_its_name = (0..words.len()).any(|start| {
        (start..words.len()).any(|end| feature.is_called(&words[start..=end].join("_")))
    });
    has_its_name && !words.iter().any(|word| NOT_A_USE.contains(word))
}

#[cfg(test)]
#[test]
fn a_macro_counts_only_where_it_turns_the_feature_on() {
    let is_on =
        |line| macro_defined_in(line).is_some_and(|name| is_for(name, &Feature::named("zlib")));
    assert!(is_on("#define HAVE_LIBZ 1") && is_on("#define APP_WITH_ZLIB"));
    for line in [
        "#define HAVE_ZLIB 0",
        "#define HAVE_ZLIB_H 1",
        "#define NO_ZLIB",
        "/* #undef HAVE_ZLIB */",
        "#define",
    ] {
        assert!(!is_on(line), "{line}");
    }
}
