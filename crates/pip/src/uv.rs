//! Runs uv outside the sandbox, where it can start no program but to ask a Python about itself, or git for a locked commit.

use std::collections::BTreeMap;
use std::io::Read;
use std::process::Command;

use buildmend_host::{files, programs};
use buildmend_model::{Condition, Error, Reporter, Result, mask_secrets, names};
use buildmend_network::registries::{PipConfig, is_offline};
use buildmend_provision::Provisioner;
use buildmend_provision::cleaning::UsingDownloads;
use buildmend_sandbox::gated;
use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;
use url::Url;

use crate::stand_in;

/// Within the home's `pip`. Environments may hold hard links to the files beside it, and so have changed them.
const CACHE: &str = "pip/copied-v1";
/// The first whose `sync` reports in JSON and whose `export` writes a `pylock.toml`, with room to spare.
const OLDEST: &str = "0.9.8";
const QUESTION: &str = "from python.get_interpreter_info import main; main()";

pub(crate) struct Uv {
    program: Utf8PathBuf,
    settings: Settings,
    /// Removed with this.
    pub(crate) scratch: Utf8PathBuf,
    pub(crate) indexes: PipConfig,
    /// What it may start.
    allowed: Vec<Utf8PathBuf>,
    /// Where git stops looking for a repository.
    git_ceiling: Option<Utf8PathBuf>,
    reporter: Reporter,
    _downloads: UsingDownloads,
}

enum Settings {
    /// With this cache, and the indexes that pip would take.
    Own { cache: Utf8PathBuf },
    /// Its own variables, files and cache, as when the user runs it in this folder.
    TheUsers { folder: Utf8PathBuf },
}

/// What it printed, as `Err` if it failed.
pub(crate) type Output = std::result::Result<String, String>;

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
        let cache = provisioner.home.folder(CACHE)?;
        Self::with(provisioner, None, Settings::Own { cache })
    }

    /// The user's own where that is new enough, since it is the one that will read the lock next.
    pub(crate) fn of_the_user(provisioner: &Provisioner, folder: &Utf8Path) -> Result<Self> {
        let is_new_enough = |program: &Utf8PathBuf| {
            let answer = programs::ask(program, &["--version"]).unwrap_or_default();
            let version = answer.split(' ').nth(1);
            version.is_some_and(|version| !names::is_before(version, OLDEST))
        };
        // The gate tells uv by its file, so a script that starts it will not do.
        let program = programs::find("uv").filter(|file| is_compiled(file) && is_new_enough(file));
        let settings = Settings::TheUsers {
            folder: folder.into(),
        };
        let mut uv = Self::with(provisioner, program, settings)?;
        // A uv that fails may leave an empty folder for a clone. The next would take a repository around its cache
        // for that clone, and fetch into it.
        if let Ok(output) = uv.run(&["cache", "dir"])? {
            uv.git_ceiling = output.lines().last().map(|cache| folder.join(cache));
        }
        uv.allowed.extend(programs::find("git"));
        // It asks the loader which C library this is.
        for folder in ["/lib", "/lib64"].map(Utf8Path::new) {
            let names = files::names_in(folder).into_iter();
            let loaders = names.filter(|name| name.starts_with("ld-"));
            uv.allowed.extend(loaders.map(|name| folder.join(name)));
        }
        Ok(uv)
    }

    fn with(
        provisioner: &Provisioner,
        program: Option<Utf8PathBuf>,
        settings: Settings,
    ) -> Result<Self> {
        let indexes = PipConfig::read()?;
        let _downloads = UsingDownloads::begin(&provisioner.home)?;
        let program = program.map_or_else(|| provisioner.uv(), Ok)?;
        let scratch = provisioner.home.scratch()?;
        Ok(Self {
            program,
            settings,
            allowed: vec![scratch.join(stand_in::PYTHON)],
            git_ceiling: None,
            scratch,
            indexes,
            reporter: provisioner.reporter.clone(),
            _downloads,
        })
    }

    pub(crate) fn run(&self, arguments: &[impl AsRef<str>]) -> Result<Output> {
        let mut command = self.command()?;
        command.args(arguments.iter().map(AsRef::as_ref));
        self.gated(command)
    }

    /// The same, where a failure ends the command.
    pub(crate) fn succeed(&self, arguments: &[impl AsRef<str>]) -> Result<String> {
        self.run(arguments)?.map_err(|output| failure(&output))
    }

    /// `uv pip install` of a `pylock.toml` with this text.
    pub(crate) fn install_lock(
        &self,
        text: &str,
        python: &Utf8Path,
        more: &[String],
    ) -> Result<Output> {
        let file = self.scratch.join("pylock.chosen.toml");
        fs_err::write(&file, text)?;
        let mut arguments = vec!["pip", "install", "--no-compile-bytecode"];
        arguments.extend(["--python", python.as_str(), "--requirements", file.as_str()]);
        if matches!(self.settings, Settings::Own { .. }) {
            arguments.extend(["--no-config", "--link-mode=copy"]);
        }
        for option in more {
            if !arguments.contains(&option.as_str()) {
                arguments.push(option);
            }
        }
        self.run(&arguments)
    }

    pub(crate) fn pip(&self, arguments: &[impl AsRef<str>], call: Call<'_>) -> Result<Answer> {
        self.write_inputs(call)?;
        let mut command = self.command()?;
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
        self.gated(command)?.map(Ok).or_else(|output| {
            needs_a_build(&output)
                .map(Err)
                .ok_or_else(|| failure(&output))
        })
    }

    /// Makes an empty venv in the scratch folder, and gives its Python.
    pub(crate) fn scratch_venv(&self, like: &Utf8Path) -> Result<Utf8PathBuf> {
        let folder = self.scratch.join("venv");
        files::remove_tree(&folder)?;
        let (like, venv) = (like.as_str(), folder.as_str());
        self.succeed(&[
            "venv",
            "--no-project",
            "--no-config",
            "--python",
            like,
            venv,
        ])?;
        Ok(folder.join("bin/python"))
    }

    fn gated(&self, command: Command) -> Result<Output> {
        let allows = |argument: &str| {
            // A build's script never ends so, whatever the package has put in it.
            let is_the_question =
                argument.starts_with("import sys; sys.path = [") && argument.ends_with(QUESTION);
            is_the_question || self.allowed.iter().any(|program| program == argument)
        };
        let reporter = &self.reporter;
        gated(command, allows, |command| programs::run(command, reporter)).map_err(|error| {
            Error::machine(
                format!("cannot keep uv from running packages' code: {error}"),
                "that needs Linux 5.5, with seccomp allowed",
            )
            .with_source(error)
        })?
    }

    fn command(&self) -> Result<Command> {
        let mut command = Command::new(&self.program);
        match &self.settings {
            Settings::TheUsers { folder } => {
                command.current_dir(folder);
                // Each step says for itself whether it may change the lock.
                command.env_remove("UV_LOCKED").env_remove("UV_FROZEN");
                if is_offline() {
                    command.env("UV_OFFLINE", "1");
                }
            }
            Settings::Own { cache } => {
                for (name, _) in std::env::vars_os() {
                    if name.as_encoded_bytes().starts_with(b"UV_") {
                        command.env_remove(name);
                    }
                }
                command
                    .current_dir(&self.scratch)
                    .env("UV_CACHE_DIR", cache);
                command.envs([("UV_PYTHON_DOWNLOADS", "never"), ("UV_HTTP_TIMEOUT", "300")]);
                command.envs(self.indexes.for_uv_on_this_machine(&self.empty_index()?)?);
            }
        }
        if let Some(cache) = &self.git_ceiling {
            command.env("GIT_CEILING_DIRECTORIES", cache);
        }
        command.envs([("NO_COLOR", "1"), ("UV_NO_WRAP", "1")]);
        command
            .env_remove("FORCE_COLOR")
            .env_remove("CLICOLOR_FORCE");
        Ok(command)
    }

    fn write_inputs(&self, call: Call<'_>) -> Result<()> {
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
        Ok(())
    }

    /// The address of an index that holds nothing.
    fn empty_index(&self) -> Result<Url> {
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

fn is_compiled(program: &Utf8Path) -> bool {
    let mut start = [0; 4];
    let read = fs_err::File::open(program).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"\x7fELF"
}

fn needs_a_build(output: &str) -> Option<Release> {
    let form = Regex::new(r"Failed to (?:download and )?build `([\w.-]+)==([\w.!+-]+)`").ok()?;
    form.captures(output).map(|found| Release {
        name: found[1].into(),
        version: found[2].into(),
    })
}

pub(crate) fn failure(output: &str) -> Error {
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
    let requirement = |line: &str| match line
        .strip_suffix(')')
        .and_then(|line| line.split_once(" (from "))
    {
        Some((pin, address)) => format!("{} @ {address}", pin.split("==").next().unwrap_or(pin)),
        None => line.into(),
    };
    lines_with(output, sign).map(requirement).collect()
}

/// The same as `NAME==VERSION`, or as a name alone where uv does not know the version yet.
pub(crate) fn pins(output: &str, sign: &str) -> Vec<String> {
    let first_words = lines_with(output, sign).filter_map(|line| line.split(' ').next());
    first_words.map(String::from).collect()
}

fn lines_with<'o>(output: &'o str, sign: &'o str) -> impl Iterator<Item = &'o str> {
    let lines = output.lines();
    lines.filter_map(move |line| {
        line.strip_prefix(' ')?
            .strip_prefix(sign)?
            .strip_prefix(' ')
    })
}

/// The name in one of those requirements.
pub(crate) fn name_in(change: &str) -> String {
    names::normalised_name(change.split(['=', ' ']).next().unwrap_or(change))
}
