//! A place to run buildmend in: a store of its own, and downloads that all tests share.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const BOOKWORM: &str = "--base=debian:bookworm";
const NOBODY: u32 = 65534;

pub(crate) struct Place {
    folder: TempDir,
    program: PathBuf,
    user: Option<u32>,
    variables: Vec<(String, String)>,
}

pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn downloads() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("downloads")
}

/// The folder of a bubblewrap with overlays, for homes that cannot reach conda-forge.
pub(crate) fn bubblewrap() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let place = Place::new();
        let (from, kept) = (
            place.tools(&["bubblewrap"]).join(".."),
            downloads().join("bubblewrap"),
        );
        // Whichever of two processes is first leaves its copy.
        place
            .shell(&format!(
                "cp -al '{}' copy; mv -T copy '{}' || true",
                from.display(),
                kept.display()
            ))
            .exits(0);
        kept.join("bin")
    });
    &FOLDER
}

/// The folder that holds the files of a package of Debian's.
pub(crate) fn from_debian(package: &str) -> String {
    let mut script = Command::new(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fetch-debian.sh"
    ));
    run(script.arg(downloads().join(package)).arg(package))
        .exits(0)
        .stdout
        .trim()
        .into()
}

/// Whether the tests were started with `BUILDMEND_SANDBOX=landlock`, which every buildmend that they run inherits.
pub(crate) fn is_the_landlock_run() -> bool {
    std::env::var("BUILDMEND_SANDBOX").is_ok_and(|name| name == "landlock")
}

pub(crate) static CAN_UNSHARE: LazyLock<bool> =
    LazyLock::new(|| run(Command::new("unshare").args(["--user", "true"])).code == 0);

/// Whether this run's builds are in bubblewrap.
pub(crate) static HAS_NAMESPACES: LazyLock<bool> =
    LazyLock::new(|| !is_the_landlock_run() && *CAN_UNSHARE);

/// The caller's, and then conda-forge's git and Python where this machine has none.
static PATH: LazyLock<String> = LazyLock::new(|| {
    let own = std::env::var("PATH").unwrap();
    if run(Command::new("sh").args(["-c", "command -v git && command -v python3"])).code == 0 {
        return own;
    }
    let persistent = Place::with_empty_home()
        .with("BUILDMEND_HOME", downloads())
        .with("PATH", &own);
    format!(
        "{own}:{}",
        persistent.tools(&["git", "python=3.11", "xz"]).display()
    )
});

impl Place {
    pub(crate) fn new() -> Self {
        Self::sharing(&["conda", "debian", "bases", "cargo", "uv", "sources"])
    }

    /// With only these folders of the home in common with other tests.
    pub(crate) fn sharing(folders: &[&str]) -> Self {
        let place = Self::with_empty_home();
        fs::create_dir(place.path("home")).unwrap();
        for name in folders {
            fs::create_dir_all(downloads().join(name)).unwrap();
            symlink(downloads().join(name), place.path("home").join(name)).unwrap();
        }
        place
    }

    /// On the disk that holds the downloads, so that hard links and renames work between them.
    pub(crate) fn with_empty_home() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("place ")
            .tempdir_in(env!("CARGO_TARGET_TMPDIR"))
            .unwrap();
        Self {
            folder,
            program: env!("CARGO_BIN_EXE_buildmend").into(),
            user: None,
            variables: Vec::new(),
        }
    }

    /// Where the tests run as root, this one runs as nobody, with an empty home.
    pub(crate) fn of_an_ordinary_user() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let program = folder.path().join("buildmend");
        // Copied by another process: a file that this one has open for writing while a test forks cannot be run.
        run(Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_buildmend"))
            .arg(&program))
        .exits(0);
        let is_root = run(Command::new("id").arg("-u")).stdout.trim() == "0";
        Self {
            folder,
            program,
            user: is_root.then_some(NOBODY),
            variables: Vec::new(),
        }
    }

    /// Sets a variable for all that runs here.
    pub(crate) fn with(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.variables
            .push((name.into(), value.as_ref().to_str().unwrap().into()));
        self
    }

    /// With the sandbox that the tests of `module` are for.
    pub(crate) fn sealed_as(self, module: &str) -> Self {
        if module.contains("landlock") {
            self.with("BUILDMEND_SANDBOX", "landlock")
        } else {
            self
        }
    }

    /// Puts `folder` first on `PATH`.
    pub(crate) fn with_programs_of(self, folder: &Path) -> Self {
        self.with("PATH", format!("{}:{}", folder.display(), *PATH))
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes files. One that starts with `#!` can be run.
    pub(crate) fn write(&self, files: &[(&str, &str)]) -> &Self {
        for (name, text) in files {
            fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
            fs::write(self.path(name), text).unwrap();
            if text.starts_with("#!") {
                fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
            }
        }
        self
    }

    /// A Cargo library. `manifest` goes on after its `[package]` table.
    pub(crate) fn cargo_project(
        &self,
        name: &str,
        manifest: &str,
        files: &[(&str, &str)],
    ) -> &Self {
        let package = name.rsplit('/').next().unwrap();
        let manifest = format!(
            "[package]\nname = \"{package}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n{manifest}"
        );
        for (file, text) in [("Cargo.toml", manifest.as_str()), ("src/lib.rs", "")]
            .iter()
            .chain(files)
        {
            self.write(&[(&format!("{name}/{file}"), text)]);
        }
        self
    }

    /// A project whose whole build is one shell script.
    pub(crate) fn script_project(&self, name: &str, script: &str) -> &Self {
        self.write(&[
            (&format!("{name}/Makefile"), "all:\n\t@sh build.sh\n"),
            (&format!("{name}/build.sh"), script),
        ])
    }

    /// The same, with a file of C compiled first, so that an experiment has something to compare.
    pub(crate) fn compiling_project(&self, name: &str, script: &str) -> &Self {
        self.script_project(name, &format!("touch own.c; cc -c own.c\n{script}"))
    }

    pub(crate) fn process(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env("BUILDMEND_HOME", self.path("home"))
            .env("SHELL", "/bin/bash");
        command
            .env_remove("VIRTUAL_ENV")
            .env_remove("CONDA_PREFIX")
            .env_remove("CARGO_TARGET_DIR");
        if let Some(user) = self.user {
            command
                .uid(user)
                .gid(user)
                .env("HOME", self.path("user"))
                .env("PATH", "/usr/bin:/bin");
        } else if self.variables.iter().all(|(name, _)| name != "PATH") {
            command.env("PATH", &*PATH);
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.process(&self.program);
        command.args(arguments);
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments))
    }

    pub(crate) fn build(&self, arguments: &[&str]) -> Ran {
        self.run(&[&["--json", "build"], arguments].concat())
    }

    /// Runs a script outside any sandbox, with `$BUILDMEND` naming the program.
    pub(crate) fn shell(&self, script: &str) -> Ran {
        run(self
            .process("bash")
            .args(["-ec", script])
            .env("BUILDMEND", &self.program))
    }

    /// The same, with an empty disk of that many megabytes at `folder`.
    pub(crate) fn shell_with_a_small_disk(
        &self,
        folder: &str,
        megabytes: u32,
        script: &str,
    ) -> Ran {
        let mut bwrap = self.process(bubblewrap().join("bwrap"));
        fs::create_dir_all(self.path(folder)).unwrap();
        bwrap
            .args([
                "--dev-bind",
                "/",
                "/",
                "--size",
                &format!("{megabytes}000000"),
                "--tmpfs",
            ])
            .arg(self.path(folder));
        run(bwrap
            .args(["bash", "-ec", script])
            .env("BUILDMEND", &self.program))
    }

    /// Commits all that `folder` holds, in a new repository if it is none.
    pub(crate) fn commit(&self, folder: &str) -> &Self {
        let author = "-c user.name=Test -c user.email=test@example.com";
        self.shell(&format!(
            "cd {folder}; git init -q; git add -A; git {author} commit -qm more"
        ))
        .exits(0);
        self
    }

    pub(crate) fn log(&self, record: &Value) -> String {
        self.run(&["log", id(record)]).exits(0).stdout
    }

    /// The `bin` of a prefix that holds these packages from conda-forge.
    pub(crate) fn tools(&self, packages: &[&str]) -> PathBuf {
        let recipe = format!("source.location = 'tools'\npackages.conda-forge = {packages:?}");
        let record = self
            .script_project("tools", "")
            .write(&[("tools.toml", &recipe)])
            .build(&["tools.toml", "--no-cache"])
            .passed();
        self.run(&["env", id(&record), "--json"]).exits(0).json()["env"]["PATH"]
            .as_str()
            .unwrap()
            .into()
    }
}

pub(crate) fn run(command: &mut Command) -> Ran {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    Ran {
        code: output.status.code().unwrap_or(-1),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stderr, self.stdout);
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(self.stdout.lines().last().unwrap()).unwrap()
    }

    #[track_caller]
    pub(crate) fn passed(self) -> Value {
        self.exits(0).json()
    }

    #[track_caller]
    pub(crate) fn failed(self) -> Value {
        self.exits(1).json()
    }

    /// Checks that it ended with `code` and an error whose message or hint holds `words`.
    #[track_caller]
    pub(crate) fn refused(self, code: i32, words: &str) {
        let error = self.exits(code).json();
        assert_eq!(
            (&error["schema"], &error["type"]),
            (&1.into(), &"error".into())
        );
        assert!(
            format!("{} {}", error["message"].as_str().unwrap(), error["hint"]).contains(words),
            "{error}"
        );
    }
}

pub(crate) fn id(record: &Value) -> &str {
    record["id"].as_str().unwrap()
}

/// One field of each object in a list.
pub(crate) fn each<'v>(list: &'v Value, field: &str) -> Vec<&'v str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].as_str().unwrap_or_default())
        .collect()
}

pub(crate) fn last_round(record: &Value) -> &Value {
    record["rounds"].as_array().unwrap().last().unwrap()
}

/// The category and the subject of a round's first cause.
pub(crate) fn first_cause(round: &Value) -> (&str, &str) {
    (
        round["causes"][0]["category"].as_str().unwrap(),
        round["causes"][0]["subject"].as_str().unwrap_or_default(),
    )
}

#[track_caller]
pub(crate) fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(300),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}
