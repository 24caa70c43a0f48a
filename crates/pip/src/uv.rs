//! Runs uv outside the sandbox, where it can start no program but to ask a Python about itself.

use std::collections::BTreeMap;
use std::process::Command;

use buildmend_host::{files, programs};
use buildmend_model::{Condition, Error, Reporter, Result, mask_secrets};
use buildmend_network::registries::PipConfig;
use buildmend_provision::Provisioner;
use buildmend_provision::cleaning::UsingDownloads;
use buildmend_sandbox::gated;
use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;
use url::Url;

/// Within the home's `pip`. Environments may hold hard links to the files beside it, and so have changed them.
const CACHE: &str = "pip/copied-v1";
const QUESTION: &str = "from python.get_interpreter_info import main; main()";

pub(crate) struct Uv {
    program: Utf8PathBuf,
    cache: Utf8PathBuf,
    /// Removed with this.
    pub(crate) scratch: Utf8PathBuf,
    pub(crate) indexes: PipConfig,
    reporter: Reporter,
    _downloads: UsingDownloads,
}

/// What it printed, or the release whose source it would have to build first.
pub(crate) type Answer<T = String> = std::result::Result<T, Release>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release {
    pub(crate) name: String,
    pub(crate) version: String,
}

impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}=={}", self.name, self.version)
    }
}

/// One run of `uv pip`.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) python: &'a Utf8Path,
    pub(crate) requirements: &'a str,
    pub(crate) constraints: &'a str,
    /// Where uv sees what is installed, and installs. It never does either in the environment itself.
    pub(crate) prefix: Option<&'a Utf8Path>,
    /// The dependencies of releases that uv could learn only by building them.
    pub(crate) metadata: &'a BTreeMap<Release, Vec<String>>,
}

impl Uv {
    pub(crate) fn new(provisioner: &Provisioner) -> Result<Self> {
        let (home, indexes) = (&provisioner.home, PipConfig::read()?);
        let _downloads = UsingDownloads::begin(home)?;
        let (program, cache, reporter) = (
            provisioner.uv()?,
            home.folder(CACHE)?,
            provisioner.reporter.clone(),
        );
        Ok(Self {
            program,
            cache,
            scratch: home.scratch()?,
            indexes,
            reporter,
            _downloads,
        })
    }

    pub(crate) fn pip(&self, arguments: &[impl AsRef<str>], call: Call<'_>) -> Result<Answer> {
        let empty_index = self.write_inputs(call)?;
        let mut command = self.command();
        command.arg("pip").args(arguments.iter().map(AsRef::as_ref));
        command.args([
            "requirements.txt",
            "--config-file=uv.toml",
            "--python",
            call.python.as_str(),
        ]);
        command.args((!call.constraints.is_empty()).then_some("--constraints=constraints.txt"));
        if let Some(prefix) = call.prefix {
            // By a hard link, an edit in one environment would reach the cache and all the others.
            command.args(["--link-mode=copy", "--prefix", prefix.as_str()]);
        }
        command.envs(self.indexes.for_uv_on_this_machine(&empty_index)?);
        // A build's script never ends so, whatever the package has put in it.
        let is_the_question = |script: &str| {
            script.starts_with("import sys; sys.path = [") && script.ends_with(QUESTION)
        };
        let reporter = &self.reporter;
        let result = gated(command, is_the_question, |command| {
            programs::run(command, reporter)
        })
        .map_err(|error| {
            Error::machine(
                format!("cannot keep uv from running packages' code: {error}"),
                "that needs Linux 5.5, with seccomp allowed",
            )
            .with_source(error)
        })??;
        result.map(Ok).or_else(|output| {
            needs_a_build(&output)
                .map(Err)
                .ok_or_else(|| failure(&output))
        })
    }

    /// For a command that touches no package.
    pub(crate) fn plain(&self, arguments: &[&str]) -> Result<()> {
        programs::run(
            self.command().args(arguments).arg("--no-config"),
            &self.reporter,
        )?
        .map(drop)
        .map_err(|output| failure(&output))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        let names = std::env::vars_os().map(|(name, _)| name);
        names
            .filter(|name| name.as_encoded_bytes().starts_with(b"UV_"))
            .for_each(|name| _ = command.env_remove(name));
        command
            .current_dir(&self.scratch)
            .env("UV_CACHE_DIR", &self.cache)
            .env("NO_COLOR", "1");
        command.envs([
            ("UV_PYTHON_DOWNLOADS", "never"),
            ("UV_HTTP_TIMEOUT", "300"),
            ("UV_NO_WRAP", "1"),
        ]);
        command
    }

    /// Gives the address of an index that holds nothing.
    fn write_inputs(&self, call: Call<'_>) -> Result<Url> {
        let entry = |(release, dependencies): (&Release, &Vec<String>)| {
            let (name, version, dependencies) = (
                release.name.clone(),
                release.version.clone(),
                dependencies.clone(),
            );
            toml::Value::Table(
                toml::toml! { name = name version = version requires-dist = dependencies },
            )
        };
        let entries: Vec<toml::Value> = call.metadata.iter().map(entry).collect();
        let config =
            toml::Table::from_iter([("dependency-metadata".into(), entries.into())]).to_string();
        for (name, text) in [
            ("requirements.txt", call.requirements),
            ("constraints.txt", call.constraints),
            ("uv.toml", &config),
        ] {
            fs_err::write(self.scratch.join(name), text)?;
        }
        let index = self.scratch.join("index");
        files::empty_folder(&index)?;
        Url::from_directory_path(&index)
            .map_err(|()| Error::machine(format!("{index} has no address"), "move the home"))
    }
}

impl Drop for Uv {
    fn drop(&mut self) {
        // `gc` removes whatever is left.
        let _ = files::remove_tree(&self.scratch);
    }
}

fn needs_a_build(output: &str) -> Option<Release> {
    let form = Regex::new(r"Failed to (?:download and )?build `([\w.-]+)==([\w.!+-]+)`").ok()?;
    form.captures(output).map(|found| Release {
        name: found[1].into(),
        version: found[2].into(),
    })
}

fn failure(output: &str) -> Error {
    let start = ["error: ", "× "]
        .iter()
        .filter_map(|sign| Some(output.find(sign)? + sign.len()))
        .min();
    let lines = output[start.unwrap_or(0)..]
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let message = mask_secrets(&lines.take(24).collect::<Vec<_>>().join("\n  "));
    let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    if says(&[
        "Failed to fetch",
        "error sending request",
        "Request failed after",
        "network was disabled",
        "Network connectivity",
    ]) {
        Error::unreachable("the Python index", &message)
    } else if says(&["No space left on device", "quota exceeded"]) {
        Error::machine(
            message,
            "free some disk at that path, and run the command again; nothing was changed",
        )
    } else if says(&["No solution found"]) {
        Error::input(
            message,
            "correct or loosen the requirements; an environment's torch is replaced only if you name torch",
        )
        .with_condition(Condition::NoSolution)
    } else {
        Error::input(message, "correct that, and run the command again")
    }
}

/// The lines of an installation's report that start with `sign`, each as a requirement.
pub(crate) fn changes(output: &str, sign: &str) -> Vec<String> {
    let lines = output
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix(sign)?.strip_prefix(' '));
    let requirement = |line: &str| match line
        .strip_suffix(')')
        .and_then(|line| line.split_once(" (from "))
    {
        Some((pin, address)) => format!("{} @ {address}", pin.split("==").next().unwrap_or(pin)),
        None => line.into(),
    };
    lines.map(requirement).collect()
}
