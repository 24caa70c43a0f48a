//! `dependency` and `find_program` with no way out, and the tools of a project's languages.

use buildmend_provision::SystemFile;

use super::calls::{Call, Language, unconditional, without_comments};
use super::{Declared, Read, pkg_config_modules};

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

pub(super) fn parse(text: &str, read: Read<'_>) -> Declared {
    let (text, mut declared) = (without_comments(text), Declared::default());
    for Call { name, arguments } in unconditional(&text, &LANGUAGE) {
        let arguments: String = arguments.split_whitespace().collect();
        let Some((first, rest)) = arguments
            .strip_prefix('\'')
            .and_then(|rest| rest.split_once('\''))
        else {
            continue;
        };
        let is_optional = rest.contains("required:") && !rest.contains("required:true");
        let is_the_only_name =
            rest.is_empty() || (rest.starts_with(',') && !rest.starts_with(",'"));
        let is_the_only_way = is_the_only_name && !is_optional;
        let has = |path: String| read(path.as_str().into()).is_some();
        match name {
            "subdir" => declared
                .includes
                .push(format!("{first}/meson.build").into()),
            "project" => {
                let used = COMPILERS
                    .iter()
                    .filter(|(language, _)| rest.contains(language));
                declared
                    .required
                    .extend(used.map(|(_, compiler)| SystemFile::Program((*compiler).into())));
            }
            "import" if first == "i18n" => {
                declared.required.push(SystemFile::Program("msgfmt".into()))
            }
            "dependency" if is_the_only_way && !BUILT_IN.contains(&first) => {
                let has_a_fallback =
                    rest.contains("fallback:") || has(format!("subprojects/{first}.wrap"));
                declared.required.extend(
                    pkg_config_modules(first)
                        .into_iter()
                        .filter(|_| !has_a_fallback),
                );
            }
            "find_program" if is_the_only_way && !has(first.into()) => {
                declared.required.push(SystemFile::Program(first.into()))
            }
            _ => {}
        }
    }
    declared
}
