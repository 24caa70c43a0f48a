//! What a `setup.py` or a `build.rs` names. Such a script may check for a library in silence, and fail much later.

use std::sync::LazyLock;

use buildmend_model::names;
use buildmend_provision::SystemFile;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::feature::well_known;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Script {
    /// Its well-known headers, and the programs that tell it where a library is.
    pub files: Vec<SystemFile>,
    /// Its strings that could be the names of environment variables.
    pub variables: Vec<String>,
    pub uses_pkg_config: bool,
    #[serde(default)]
    pub imports_cython: bool,
}

impl Script {
    pub fn parse(text: &str) -> Self {
        static FILE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"["'<]([\w+/-]+\.h(?:pp)?|[\w+-]+[-_]config)["'> ]"#)
                .expect("a valid pattern")
        });
        if text.is_empty() {
            return Self::default();
        }
        let is_a_variable = |word: &&str| {
            names::is_variable(word) && word.contains('_') && !word.contains(char::is_lowercase)
        };
        Self {
            files: FILE
                .captures_iter(text)
                .filter_map(|found| well_known(&found[1]))
                .collect(),
            variables: text
                .split(['"', '\''])
                .filter(is_a_variable)
                .map(Into::into)
                .collect(),
            uses_pkg_config: text.contains("pkg-config") || text.contains("PKG_CONFIG"),
            imports_cython: text.contains("from Cython") || text.contains("import Cython"),
        }
    }
}

/// Whether a script that is given this variable takes installed copies in place of its downloads.
pub fn is_an_offline_switch(variable: &str) -> bool {
    variable.trim_end_matches("_BUILD").ends_with("_OFFLINE")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_the_files_that_a_script_names_only_the_well_known_count() {
        let script = Script::parse(
            r##"run(["pkg-config", env("SSL_DIR")]); depends = ["util.h"]; test("#include <openssl/ssl.h>")"##,
        );
        let names: Vec<&str> = script.files.iter().map(SystemFile::name).collect();
        assert_eq!(names, ["pkg-config", "openssl/ssl.h"]);
        assert_eq!(script.variables, ["SSL_DIR"]);
        assert!(script.uses_pkg_config);
    }
}
