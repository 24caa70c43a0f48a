//! What Debian's most used build dependencies supply, from `data/debian.tsv`.

use memchr::memmem;

use super::table::{Provided, library_stem};

/// It is searched as it is, which takes less time than parsing it would.
const TABLE: &str = include_str!("../../data/debian.tsv");

pub(super) fn package_providing(kind: Provided, name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    match kind {
        Provided::Tool => owner("tool", &name),
        Provided::Library => owner("library", library_stem(&name)),
        Provided::Module => owner("module", &name),
        Provided::Header => {
            let name = name.rsplit("include/").next()?;
            let folder = name.find('/').map(|slash| &name[..=slash]);
            owner("header", name).or_else(|| owner("header", folder?))
        }
        Provided::PythonModule => None,
    }
}

/// By its name in Perl, or its file's.
pub(super) fn package_of_perl(module: &str) -> Option<&'static str> {
    let name = module.trim_end_matches(".pm").replace('/', "::");
    owner("perl", &name.to_lowercase())
}

/// `name` itself, or its library's headers: `glib2` is `libglib2.0-dev`. `name` is in lower case.
pub(super) fn package_called(name: &str) -> Option<&'static str> {
    let stem = name.strip_suffix("-dev").unwrap_or(name);
    let stem = stem.strip_prefix("lib").unwrap_or(stem);
    let is_a_version = |text: &str| text.chars().all(|c| c.is_ascii_digit() || ".-".contains(c));
    let has_its_headers = |package: &str| {
        let library = package.strip_prefix("lib").unwrap_or(package);
        let version = library
            .strip_prefix(stem)
            .and_then(|rest| rest.strip_suffix("-dev"));
        version.is_some_and(is_a_version)
    };
    let mut packages = TABLE.lines().filter_map(|row| row.split('\t').next());
    packages.find(|package| *package == name || has_its_headers(package))
}

fn owner(kind: &str, name: &str) -> Option<&'static str> {
    if name.contains(char::is_whitespace) {
        return None;
    }
    let key = format!("\t{kind}:{name}");
    let mut places = memmem::find_iter(TABLE.as_bytes(), &key);
    let place = places.find(|place| TABLE[place + key.len()..].starts_with(['\t', '\n']))?;
    let row = TABLE[..place].rsplit('\n').next()?;
    row.split('\t').next()
}

#[cfg(test)]
#[test]
fn a_name_is_found_whole_and_a_header_by_its_folder_too() {
    for (kind, name, package) in [
        (Provided::Module, "KF5Config", Some("libkf5config-dev")),
        (Provided::Module, "KF5Conf", None),
        (Provided::Library, "libXm.so.4", Some("libmotif-dev")),
        (Provided::Header, "Xm/Label.h", Some("libmotif-dev")),
        (Provided::Header, "GL/glu.h", Some("libglu1-mesa-dev")),
        (Provided::Tool, "vapigen", Some("valac")),
        (Provided::Tool, "cmake\ttool:cpack", None),
    ] {
        assert_eq!(package_providing(kind, name), package, "{name}");
    }
}
