//! What a build is looking for when it asks for a path.

use camino::Utf8Path;

use super::system_file::SystemFile;

impl SystemFile {
    /// The same for each of the usual folders that `path` may be in.
    pub fn sought_at(path: &Utf8Path) -> Option<Self> {
        let (folder, name) = (path.parent()?, path.file_name()?);
        if let Some((_, within)) = path.as_str().rsplit_once("/include/") {
            let is_a_header = path.extension()?.starts_with('h');
            return is_a_header.then(|| Self::Header(as_included(within).into()));
        }
        if ["bin", "sbin", "exposed"].contains(&folder.file_name()?) {
            // Configure scripts try each tool with this machine's triple before it.
            return (!name.contains("-linux-")).then(|| Self::Program(name.into()));
        }
        if let Some(module) = name.strip_suffix(".pc") {
            return Some(Self::PkgConfig(
                module.trim_end_matches("-uninstalled").into(),
            ));
        }
        if let Some(package) = name
            .strip_suffix("Config.cmake")
            .or(name.strip_suffix("-config.cmake"))
        {
            return Some(Self::Cmake(package.to_lowercase()));
        }
        if path.extension() == Some("pm") {
            let is_of_the_module = |part: &&str| {
                !part.contains("perl") && !part.starts_with(|c: char| c.is_ascii_digit())
            };
            let mut parts: Vec<&str> = path.iter().rev().take_while(is_of_the_module).collect();
            parts.reverse();
            return Some(Self::PerlModule(
                parts.join("::").trim_end_matches(".pm").into(),
            ));
        }
        let library = name.strip_prefix("lib")?;
        match library.strip_suffix(".so").or(library.strip_suffix(".a")) {
            Some(linked) => Some(Self::Library(linked.into())),
            None => library.contains(".so.").then(|| Self::Library(name.into())),
        }
    }
}

/// Every header is first looked for among this processor's, and those of the C++ library.
fn as_included(within: &str) -> &str {
    let (_, header) = within.split_once("-linux-gnu/").unwrap_or(("", within));
    let of_cxx = header
        .strip_prefix("c++/")
        .and_then(|rest| rest.split_once('/'));
    let (_, header) = of_cxx.unwrap_or(("", header));
    header.trim_start_matches("backward/")
}
