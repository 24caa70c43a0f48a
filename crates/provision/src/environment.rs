//! The world that a command sees.

use std::collections::BTreeMap;

use buildmend_host::programs;
use buildmend_model::{Platform, Variable};
use buildmend_network::registries;
use buildmend_sandbox::{Job, Mount};
use camino::Utf8Path;

use crate::{SystemFile, layout};

#[derive(Debug, Clone)]
pub struct Environment {
    pub mounts: Vec<Mount>,
    pub variables: BTreeMap<String, String>,
    /// Variables that may hold a login. No record keeps them.
    pub private_variables: BTreeMap<String, String>,
    network: bool,
}

impl Environment {
    pub(crate) fn sealed(mounts: Vec<Mount>) -> Self {
        let variables = [
            ("PATH", layout::BASE_PATH),
            ("HOME", layout::HOME),
            ("USER", "builder"),
            ("LANG", "C.UTF-8"),
            // `tput` and programs that start curses fail with no terminal type at all.
            ("TERM", "dumb"),
        ];
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        Self {
            mounts,
            variables,
            private_variables: BTreeMap::new(),
            network: false,
        }
    }

    /// The same with the network on, and with this machine's names, proxies and certificates.
    pub(crate) fn connected(mut self) -> Self {
        self.network = true;
        self.private_variables = registries::proxy_variables();
        for file in ["/etc/resolv.conf", "/etc/hosts"] {
            if let Ok(real) = Utf8Path::new(file).canonicalize_utf8() {
                self.mounts.retain(|mount| mount.at() != file);
                self.mounts.push(Mount::read_only(real, file));
            }
        }
        if let Some(bundle) = programs::certificates() {
            self.mounts
                .push(Mount::read_only(bundle, layout::CERTIFICATES));
            // Among the private ones, a tool's own settings can replace them.
            let names = ["SSL_CERT_FILE", "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO"];
            self.private_variables
                .extend(names.map(|name| (name.into(), layout::CERTIFICATES.into())));
        }
        self
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.insert(name.into(), value.into());
    }

    /// Sets a variable unless the user or repair has.
    pub fn set_default(&mut self, name: &str, value: impl Into<String>) {
        self.variables
            .entry(name.into())
            .or_insert_with(|| value.into());
    }

    /// Puts `folders` at the front of a search path.
    pub fn prepend(&mut self, name: &str, folders: &str) {
        Variable::new(name, folders).apply_to(&mut self.variables);
    }

    /// Whether it has anything, in a usual place, that may stand for `file`.
    pub fn may_have(&self, file: &SystemFile, platform: Platform) -> bool {
        let exists = |path: String| Mount::resolve(&self.mounts, Utf8Path::new(&path)).is_some();
        if let SystemFile::Program(name) = file {
            return self
                .variables
                .get("PATH")
                .is_some_and(|all| all.split(':').any(|each| exists(format!("{each}/{name}"))));
        }
        let (multiarch, name) = (platform.multiarch(), file.name());
        let within = [
            "lib".into(),
            "lib64".into(),
            "share".into(),
            "include".into(),
            format!("lib/{multiarch}"),
            format!("include/{multiarch}"),
        ];
        let mut tails = vec![name.to_owned()];
        if !matches!(file, SystemFile::Header(_)) {
            tails = file
                .file_names()
                .into_iter()
                .flat_map(|each| [format!("pkgconfig/{each}"), each])
                .collect();
        }
        if let SystemFile::Cmake(_) = file {
            tails.extend(
                [name.into(), name.to_lowercase()]
                    .into_iter()
                    .flat_map(|each| [format!("cmake/{each}"), each]),
            );
        }
        let mut folders = ["/usr", "/usr/local", layout::PREFIX]
            .into_iter()
            .flat_map(|prefix| within.iter().map(move |each| format!("{prefix}/{each}")));
        folders.any(|folder| tails.iter().any(|tail| exists(format!("{folder}/{tail}"))))
    }

    pub fn job(&self, command: impl IntoIterator<Item = impl Into<String>>) -> Job {
        Job {
            variables: self.variables.clone(),
            private_variables: self.private_variables.clone(),
            network: self.network,
            ..Job::new(command, self.mounts.clone())
        }
    }
}
