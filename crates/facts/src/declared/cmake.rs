//! `find_package` and `pkg_check_modules` with `REQUIRED`.

use buildmend_provision::SystemFile;

use super::calls::{Call, Language, calls, without_comments};
use super::one_file::{Declared, Files, pkg_config_modules};

const LANGUAGE: Language = Language {
    opening: &["if", "foreach", "while", "function", "macro"],
    closing: &["endif", "endforeach", "endwhile", "endfunction", "endmacro"],
    quote: '"',
};
/// They come with a toolchain, or take more than one package.
const NOT_PACKAGES: [&str; 8] = [
    "threads",
    "openmp",
    "python",
    "perl",
    "cuda",
    "hip",
    "torch",
    "unixcommands",
];
/// CMake's own modules that look for a program.
const PROGRAMS: [(&str, &str); 6] = [
    ("PkgConfig", "pkg-config"),
    ("BISON", "bison"),
    ("FLEX", "flex"),
    ("Gettext", "msgfmt"),
    ("Git", "git"),
    ("SWIG", "swig"),
];

pub(super) fn parse(text: &str, _: &Files<'_>) -> Declared {
    let (text, mut declared) = (without_comments(text), Declared::default());
    for Call {
        name,
        arguments,
        is_conditional,
        ..
    } in calls(&text, &LANGUAGE)
    {
        let words: Vec<&str> = arguments
            .split_whitespace()
            .map(|word| word.trim_matches('"'))
            .collect();
        let Some((first, rest)) = words.split_first() else {
            continue;
        };
        let is_a_keyword = |word: &&str| {
            word.len() > 4
                && word
                    .bytes()
                    .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
        };
        match name.to_lowercase().as_str() {
            "add_subdirectory" => {
                // As in `${PROJECT_SOURCE_DIR}/lib`, which is mostly written at the top.
                let (_, folder) = first.split_once("_SOURCE_DIR}/").unwrap_or(("", first));
                let lists = format!("{folder}/CMakeLists.txt");
                declared.includes.push((lists.into(), is_conditional));
            }
            _ if !rest.contains(&"REQUIRED") => {}
            "pkg_check_modules" => {
                let modules: Vec<&str> = rest
                    .iter()
                    .copied()
                    .filter(|word| !is_a_keyword(word))
                    .collect();
                declared.require(pkg_config_modules(&modules.join(" ")), is_conditional);
            }
            "find_package" => {
                let components = rest
                    .iter()
                    .copied()
                    .take_while(|word| *word != "OPTIONAL_COMPONENTS");
                let components = components
                    .filter(|word| !is_a_keyword(word) && word.starts_with(char::is_alphabetic));
                declared.require(files_of(first, components.collect()), is_conditional);
            }
            _ => {}
        }
    }
    declared
}

pub fn files_of(package: &str, components: Vec<&str>) -> Vec<SystemFile> {
    if let Some((_, program)) = PROGRAMS.iter().find(|(name, _)| *name == package) {
        return vec![SystemFile::Program((*program).into())];
    }
    match package {
        _ if NOT_PACKAGES
            .iter()
            .any(|start| package.to_lowercase().starts_with(start)) =>
        {
            Vec::new()
        }
        "Boost" => {
            let libraries = components
                .iter()
                .map(|name| SystemFile::Library(format!("boost_{name}")));
            [SystemFile::Header("boost/version.hpp".into())]
                .into_iter()
                .chain(libraries)
                .collect()
        }
        "Qt5" | "Qt6" | "KF5" | "KF6" => components
            .iter()
            .map(|name| SystemFile::Cmake(format!("{package}{name}")))
            .collect(),
        _ => vec![SystemFile::Cmake(package.into())],
    }
}
