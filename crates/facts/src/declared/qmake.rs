//! The modules of Qt and of pkg-config that a `.pro` file adds on every platform.

use buildmend_provision::SystemFile;
use camino::Utf8PathBuf;

use super::calls::without_comments;
use super::one_file::{Declared, Files, pkg_config_modules};

pub(super) fn parse(text: &str, _: &Files<'_>) -> Declared {
    let mut declared = Declared::always([SystemFile::Program("qmake".into())]);
    let mut depth = 0_usize;
    for line in without_comments(text).replace("\\\n", " ").lines() {
        let is_in_a_scope = depth > 0;
        depth = (depth + line.matches('{').count()).saturating_sub(line.matches('}').count());
        let Some((variable, values)) = line.split_once('=') else {
            continue;
        };
        match variable.trim_end_matches(['+', '*']).trim() {
            _ if is_in_a_scope => {}
            "QT" => declared.require(values.split_whitespace().filter_map(module_of_qt), false),
            "PKGCONFIG" => declared.require(pkg_config_modules(values), false),
            // With a directory to search, they may be the project's own.
            "LIBS" if !text.contains("-L") => {
                let libraries = values
                    .split_whitespace()
                    .filter_map(|word| word.strip_prefix("-l"));
                declared.require(
                    libraries.map(|name| SystemFile::Library(name.into())),
                    false,
                );
            }
            "SUBDIRS" => {
                for part in values.split_whitespace() {
                    declared.includes.push((project_file_of(part), false));
                }
            }
            _ => {}
        }
    }
    declared
}

/// `src/src.pro` for `src`.
fn project_file_of(part: &str) -> Utf8PathBuf {
    let part = Utf8PathBuf::from(part);
    match part.file_name() {
        Some(name) if !name.ends_with(".pro") => part.join(format!("{name}.pro")),
        _ => part,
    }
}

/// `Qt5Svg` for `svg`. Debian's index does not mind case.
pub fn module_of_qt(name: &str) -> Option<SystemFile> {
    let (first, rest) = name
        .split_at_checked(1)
        .filter(|_| name.bytes().all(|byte| byte.is_ascii_alphanumeric()))?;
    let whole = if first == "K" {
        format!("KF5{rest}")
    } else {
        format!("Qt5{}{rest}", first.to_uppercase())
    };
    Some(SystemFile::Cmake(whole))
}
