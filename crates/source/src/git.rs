//! Runs git outside the sandbox, where no hook or filter of a repository may run.

use std::process::Command;

use buildmend_host::programs;
use buildmend_model::{Error, Reporter, Result, mask_secrets};
use buildmend_provision::Provisioner;
use camino::{Utf8Path, Utf8PathBuf};

#[derive(Clone)]
pub struct Git<'a> {
    pub(crate) program: Utf8PathBuf,
    pub(crate) reporter: &'a Reporter,
    pub(crate) protocols: &'a str,
    /// With this for its home, it has none of the user's settings, helpers and keys.
    pub(crate) anonymous_home: Option<&'a Utf8Path>,
}

impl<'a> Git<'a> {
    /// One that can only read the repositories of this machine.
    pub fn offline(provisioner: &'a Provisioner) -> Result<Self> {
        Ok(Self {
            program: provisioner.git()?,
            reporter: &provisioner.reporter,
            protocols: "",
            anonymous_home: None,
        })
    }

    /// What it printed, as `Err` if it failed.
    pub fn run(
        &self,
        folder: &Utf8Path,
        arguments: &[&str],
    ) -> Result<std::result::Result<String, String>> {
        let mut git = Command::new(&self.program);
        if let Some(home) = self.anonymous_home {
            let is_harmless = |name: &str| {
                let of_tls = [
                    "SSL_CERT_FILE",
                    "SSL_CERT_DIR",
                    "CURL_CA_BUNDLE",
                    "GIT_SSL_CAINFO",
                    "GIT_SSL_CAPATH",
                ];
                name == "PATH" || of_tls.contains(&name) || name.to_lowercase().ends_with("_proxy")
            };
            git.env_clear().envs(
                std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_harmless)),
            );
            git.env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
        }
        git.current_dir(folder).envs([
            ("GIT_ALLOW_PROTOCOL", self.protocols),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_LFS_SKIP_SMUDGE", "1"),
        ]);
        for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            git.env_remove(variable);
        }
        git.args([
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "core.fsmonitor=false",
            "-c",
            "core.autocrlf=false",
        ]);
        programs::run(git.args(arguments), self.reporter)
    }

    /// The keys and values of the settings that `git config` finds with these arguments.
    pub(crate) fn settings(
        &self,
        folder: &Utf8Path,
        arguments: &[&str],
    ) -> Result<Vec<(String, String)>> {
        let listing = self
            .run(folder, &[&["config", "-z"], arguments].concat())?
            .unwrap_or_default();
        let settings = listing
            .split('\0')
            .filter_map(|setting| setting.split_once('\n'));
        Ok(settings
            .map(|(key, value)| (key.into(), value.into()))
            .collect())
    }
}

/// What git's output says has gone wrong.
pub(crate) fn complaint(log: &str) -> String {
    let fatal = log.lines().find_map(|line| line.strip_prefix("fatal: "));
    mask_secrets(fatal.unwrap_or(log)).to_string()
}

pub(crate) fn is_of_the_network(log: &str) -> bool {
    ["resolve host", "onnect", "timed out", "early EOF"]
        .iter()
        .any(|sign| log.contains(sign))
}

pub(crate) fn failure(what: &str, log: &str) -> Error {
    let why = complaint(log);
    if is_of_the_network(log) {
        Error::unreachable(what, &why)
    } else {
        Error::input(
            format!("cannot clone {what}: {why}"),
            "check the address, and that your own `git clone` can read it",
        )
    }
}
