//! How the tables of fixes say what an entry supplies.

use buildmend_explain::{PackageManager, Provided};
use serde::Deserialize;

use crate::SystemFile;

/// Names in lower case. One that ends in `*` stands for all that start with the rest.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Supplies {
    tools: Vec<String>,
    headers: Vec<String>,
    libraries: Vec<String>,
    modules: Vec<String>,
}

impl Supplies {
    pub fn holds(&self, wanted: &SystemFile) -> bool {
        match wanted {
            SystemFile::Program(name) => is_among(name, &self.tools),
            SystemFile::Header(name) => is_among(name, &self.headers),
            SystemFile::Library(name) => {
                let stem = name
                    .split(".so")
                    .next()
                    .unwrap_or(name)
                    .trim_end_matches(".a");
                is_among(stem, &self.libraries)
                    || stem
                        .strip_prefix("lib")
                        .is_some_and(|stem| is_among(stem, &self.libraries))
            }
            SystemFile::PkgConfig(name)
            | SystemFile::Cmake(name)
            | SystemFile::Package(name)
            | SystemFile::Macro(name) => is_among(name, &self.modules),
            SystemFile::PythonModule(_) | SystemFile::PerlModule(_) => false,
        }
    }
}

fn is_among(wanted: &str, names: &[String]) -> bool {
    let wanted = wanted.to_lowercase();
    names.iter().any(|name| {
        name.strip_suffix('*')
            .map_or(*name == wanted, |start| wanted.starts_with(start))
    })
}

/// What the table of packages names for `file`, with spaces between several.
pub fn in_the_table(file: &SystemFile, manager: PackageManager) -> Option<&'static str> {
    let kind = match file {
        SystemFile::Header(_) => Provided::Header,
        SystemFile::Library(_) => Provided::Library,
        SystemFile::Program(_) => Provided::Tool,
        SystemFile::PythonModule(_) => Provided::PythonModule,
        _ => Provided::Module,
    };
    manager.package_providing(kind, file.name())
}
