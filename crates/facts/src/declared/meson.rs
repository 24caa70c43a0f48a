//! `dependency` and `find_program` with no way out, and the tools of a project's languages.

use buildmend_provision::SystemFile;

use super::calls::{Call, Language, calls, without_comments};
use super::one_file::{Declared, Files, pkg_config_modules};

const LANGUAGE: Language = Language {
    opening: &["if", "foreach"],
    closing: &["endif", "endforeach"],
    quote: '\'',
};
/// Meson finds these by methods of its own.
const BUILT_IN: [&str; 9] = [
    "threads", "dl", "intl", "iconv", "openmp", "python3", "mpi", "cuda", "boost",
];
const COMPILERS: [(&str, &str); 3] = [
    ("'vala'", "valac"),
    ("'fortran'", "gfortran"),
    ("'nasm'", "nasm"),
];

pub(super) fn parse(text: &str, files: &Files<'_>) -> Declared {
    let text = without_comments(text);
    let enabled = options_that_are_on(files);
    let program = |name: &str| SystemFile::Program(name.into());
    let mut declared = Declared::default();
    for Call {
        name,
        arguments,
        is_conditional,
        ..
    } in calls(&text, &LANGUAGE)
    {
        let arguments: String = arguments.split_whitespace().collect();
        let Some((first, rest)) = first_string(&arguments) else {
            continue;
        };
        let is_required = rest.split_once("required:").is_none_or(|(_, value)| {
            let option = value.strip_prefix("get_option(").and_then(first_string);
            value.starts_with("true")
                || option.is_some_and(|(name, _)| enabled.iter().any(|on| on == name))
        });
        let is_the_only_name =
            rest.is_empty() || (rest.starts_with(',') && !rest.starts_with(",'"));
        let is_the_only_way = is_the_only_name && is_required;
        let has_a_fallback = || {
            rest.contains("fallback:")
                || files
                    .at_the_top(&format!("subprojects/{first}.wrap"))
                    .is_some()
        };
        let required = match name {
            "subdir" => {
                declared
                    .includes
                    .push((format!("{first}/meson.build").into(), is_conditional));
                continue;
            }
            "project" => {
                let used = COMPILERS
                    .iter()
                    .filter(|(language, _)| rest.contains(language));
                used.map(|(_, compiler)| program(compiler)).collect()
            }
            "import" if first == "i18n" => vec![program("msgfmt")],
            "dependency" if is_the_only_way && !BUILT_IN.contains(&first) && !has_a_fallback() => {
                pkg_config_modules(first)
            }
            "find_program" if is_the_only_way && !files.has_beside(first) => vec![program(first)],
            _ => continue,
        };
        declared.require(required, is_conditional);
    }
    declared
}

/// The string that `arguments` start with, and what follows it.
fn first_string(arguments: &str) -> Option<(&str, &str)> {
    arguments.strip_prefix('\'')?.split_once('\'')
}

/// Those that are so by default.
fn options_that_are_on(files: &Files<'_>) -> Vec<String> {
    let text = files
        .at_the_top("meson.options")
        .or_else(|| files.at_the_top("meson_options.txt"));
    let text = without_comments(text.unwrap_or_default().trim_start_matches('\u{feff}'));
    let mut names = Vec::new();
    for call in calls(&text, &LANGUAGE) {
        let arguments: String = call.arguments.split_whitespace().collect();
        if let Some((name, rest)) = first_string(&arguments)
            && (rest.contains("value:'enabled'") || rest.contains("value:true"))
        {
            names.push(name.to_owned());
        }
    }
    names
}
