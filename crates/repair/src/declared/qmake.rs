//! The modules of Qt and of pkg-config that a `.pro` file adds on every platform.

use buildmend_provision::SystemFile;

use super::calls::without_comments;
use super::{Declared, Read, pkg_config_modules};

pub(super) fn parse(text: &str, _: Read<'_>) -> Declared {
    let mut declared = Declared {
        required: vec![SystemFile::Program("qmake".into())],
        includes: Vec::new(),
    };
    let mut depth = 0_usize;
    for line in without_comments(text).replace("\\\n", " ").lines() {
        let assignment = line.split_once('=').filter(|_| depth == 0);
        depth = (depth + line.matches('{').count()).saturating_sub(line.matches('}').count());
        let Some((variable, values)) = assignment else {
            continue;
        };
        match variable.trim_end_matches(['+', '*']).trim() {
            "QT" => declared
                .required
                .extend(values.split_whitespace().filter_map(module_of_qt)),
            "PKGCONFIG" => declared.required.extend(pkg_config_modules(values)),
            "SUBDIRS" => declared
                .includes
                .extend(values.split_whitespace().map(|part| {
                    let name = part
                        .trim_end_matches('/')
                        .rsplit('/')
                        .next()
                        .unwrap_or(part);
                    if part.ends_with(".pro") {
                        part.into()
                    } else {
                        format!("{part}/{name}.pro").into()
                    }
                })),
            _ => {}
        }
    }
    declared
}

/// `Qt5Svg` for `svg`. Debian's index does not mind case.
pub(crate) fn module_of_qt(name: &str) -> Option<SystemFile> {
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
