//! Resolves and downloads a Cargo project's dependencies, with none of its code or its tools' settings in force.

use std::io::Write;

use buildmend_host::files;
use buildmend_model::secrets::without_logins;
use buildmend_model::transcript::in_source;
use buildmend_model::{Error, Fix, Mode, Origin, Request, Stage};
use buildmend_network::registries::{CargoConfig, GitMirrors};
use buildmend_provision::{Environment, SystemFile, layout};
use buildmend_sandbox::{Job, Mount};

use super::settings::harmless_project_settings;
use super::{Cargo, downloads, home, logins};
use crate::runner::{Flow, Halt, Runner};
use crate::workspace::SRC;

const LOCKFILE: &str = "Cargo.lock";
pub(super) const CARGO_HOME: &str = "/buildmend/cargo";
/// Cargo reads settings from the folder that it runs in and those above, so a fetch runs beside the source, not in it.
const FETCH_FOLDER: &str = "/build/fetch";

impl Cargo {
    /// Fetches in a phase called `name`, then lets the sealed phases see what was fetched.
    pub(in crate::systems) fn fetch(&self, runner: &mut Runner<'_>, stage: Stage) -> Flow {
        let workspace = runner.workspace;
        let cargo_home = runner.provisioner.home.folder("cargo")?;
        let own_home = workspace.path("cargo-home");
        let users = CargoConfig::read()?;
        let settings = workspace.path("cargo");
        // Dependencies go without debug information. The project's own code keeps its, so a fault in making that still shows.
        let is_lean = runner.request.is_of_an_experiment() && runner.build_env.has_rust_from(43);
        let profile = if is_lean {
            "\n[profile.dev.package.\"*\"]\ndebug = false\n"
        } else {
            ""
        };
        files::write_whole(&settings.join("sources.toml"), users.sources() + profile)?;
        files::write_whole(
            &settings.join("project.toml"),
            harmless_project_settings(&self.folder),
        )?;
        let share = |environment: &mut Environment| {
            environment.mounts.push(Mount::read_only(
                settings.join("sources.toml"),
                "/.cargo/config.toml",
            ));
            environment.mounts.extend(users.local_sources());
            environment.set("CARGO_HOME", CARGO_HOME);
            // Cargo's own cleaning would take downloads from under other builds.
            environment.set("CARGO_CACHE_AUTO_CLEAN_FREQUENCY", "never");
            if runner.build_env.has_rust_from(68) && !runner.build_env.has_rust_from(70) {
                environment.set("CARGO_REGISTRIES_CRATES_IO_PROTOCOL", "sparse");
            }
        };

        let mut fetching = runner.build_env.fetching();
        share(&mut fetching);
        fetching.private_variables.extend(users.network_variables());
        fetching.set("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "fallback");
        fetching.mounts.extend([
            Mount::writable(&cargo_home, CARGO_HOME),
            Mount::writable(&self.folder.root, SRC),
            Mount::read_only(
                settings.join("project.toml"),
                format!("{FETCH_FOLDER}/.cargo/config.toml"),
            ),
        ]);
        // It lasts only for the fetch, since it may hold a login.
        let (mirrors, mut git_config) = (
            GitMirrors::read(),
            tempfile::NamedTempFile::new_in(&settings)?,
        );
        if let Some(file) = git_config
            .path()
            .to_str()
            .filter(|_| !mirrors.config.is_empty())
            .map(String::from)
        {
            write!(git_config, "{}[safe]\ndirectory = *\n", mirrors.config)?;
            fetching.mounts.push(Mount::read_only(
                file,
                format!("{}/.gitconfig", layout::HOME),
            ));
            fetching.mounts.extend(mirrors.mounts);
        }
        if users.fetches_with_git()
            && runner
                .build_env
                .may_have(&SystemFile::Program("git".into()))
        {
            fetching.set("CARGO_NET_GIT_FETCH_WITH_CLI", "true");
        }
        let sealed = &mut runner.environment;
        share(sealed);
        sealed.set("CARGO_NET_OFFLINE", "true");
        if workspace.is_in_place() {
            // Several commands may use it at once.
            sealed.mounts.push(Mount::read_only(&own_home, CARGO_HOME));
        } else {
            sealed.set_default("CARGO_INCREMENTAL", "0");
            // Some build scripts write beside their own source. No other build may see that.
            sealed.mounts.push(Mount::CopyOnWrite {
                from: own_home.clone(),
                changes: workspace.path("changes"),
                at: CARGO_HOME.into(),
            });
        }

        let fetched = self.settle_lockfile(runner, &fetching, stage);
        self.blame_manifest(runner)?;
        // A shell in a build that stopped here mounts it too.
        fs_err::create_dir_all(&own_home)?;
        fetched?;
        let lockfile = files::read_contained(&self.folder.root, &self.lockfile).unwrap_or_default();
        runner.masked.extend(logins::secrets_in(&lockfile));
        Ok(home::fill(runner.provisioner, &lockfile, &own_home)?)
    }

    fn settle_lockfile(
        &self,
        runner: &mut Runner<'_>,
        fetching: &Environment,
        stage: Stage,
    ) -> Flow {
        let pins: Vec<Fix> = runner.pins_from(Origin::Cargo).cloned().collect();
        if self.own_lockfile.is_some() && !pins.is_empty() {
            let hint = "remove the pins, or change the lockfile with a patch";
            return Err(Error::input(
                "Cargo dependencies are pinned, but the project has a lockfile of its own",
                hint,
            )
            .into());
        }
        let basis = pins
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(" ");
        let path = self.folder.root.join(&self.lockfile);
        let settled = runner.lockfiles.settled(LOCKFILE, &basis);
        match settled
            .map(|text| logins::restored(text, &self.folder.root))
            .or(self.own_lockfile.clone())
        {
            Some(text) => files::write_whole(&path, text)?,
            None => {
                runner.stale = true;
                files::remove_file(&path)?;
                self.resolve(runner, fetching, &pins)?;
            }
        }
        self.unlock_patched(runner, fetching)?;
        let mut flow = runner.fetch(stage, self.job(fetching, "cargo", &["fetch"]));
        if let Some(text) = files::read_contained(&self.folder.root, &self.lockfile) {
            if downloads::remove_damaged(runner.provisioner, &downloads::named_in(&text))? {
                runner.start_over("downloaded crates were damaged, so they are fetched again");
                flow = runner.fetch(stage, self.job(fetching, "cargo", &["fetch"]));
            }
            runner.lockfiles.settle(
                LOCKFILE,
                &basis,
                self.own_lockfile.is_some(),
                without_logins(&text),
            );
        }
        if runner
            .failed_output()
            .is_some_and(|output| output.contains("failed to parse manifest at `/buildmend/"))
        {
            runner.start_over("this Cargo cannot read every crate in the lockfile, so only those in use are fetched");
            let arguments = fetch_of_those_in_use(runner.request);
            flow = runner.fetch(stage, self.job(fetching, "cargo", &arguments));
        }
        flow
    }

    /// Cargo passes over a patch where a lockfile holds another version of its crate.
    fn unlock_patched(&self, runner: &mut Runner<'_>, fetching: &Environment) -> Flow {
        let lockfile = files::read_contained(&self.folder.root, &self.lockfile).unwrap_or_default();
        let mut command = vec!["update".to_owned()];
        for patch in &runner.request.cargo.patches {
            let start = format!("name = \"{}\"\nversion = \"", patch.name);
            let locked = lockfile
                .split(&start)
                .skip(1)
                .filter_map(|rest| rest.split_once("\"\n"));
            let versions = locked.filter(|(_, rest)| rest.starts_with("source = \"registry+"));
            command
                .extend(versions.map(|(version, _)| format!("--package={}:{version}", patch.name)));
        }
        let command: Vec<&str> = command.iter().map(String::as_str).collect();
        if command.len() > 1 {
            runner.fetch(Stage::Resolve, self.job(fetching, "cargo", &command))
        } else {
            Ok(())
        }
    }

    /// Writes a lockfile, where `cargo fetch` alone would write the wrong one.
    fn resolve(&self, runner: &mut Runner<'_>, fetching: &Environment, pins: &[Fix]) -> Flow {
        if pins.is_empty() && runner.build_env.has_rust_from(84) {
            return Ok(());
        }
        // Only from 1.84 on does Cargo pass over releases that need a newer Rust. It takes the version from `rustc`.
        // Passing over releases after a day came with 1.93.
        let minor = if pins.iter().any(|pin| pin.as_date().is_some()) {
            93
        } else {
            84
        };
        let (mount, folder) = runner.build_env.recent_cargo(minor)?;
        let (mut fetching, cargo) = (fetching.clone(), format!("{folder}/cargo"));
        if !fetching.mounts.contains(&mount) {
            fetching.mounts.push(mount);
        }
        let mut generate = self.job(&fetching, &cargo, &["generate-lockfile"]);
        if let Some(day) = pins.iter().find_map(Fix::as_date) {
            generate.command.extend([
                "-Zunstable-options".into(),
                format!("--publish-time={day}T00:00:00Z"),
            ]);
            generate
                .variables
                .insert("RUSTC_BOOTSTRAP".into(), "1".into());
        }
        runner.fetch(Stage::Resolve, generate)?;
        for pin in pins.iter().filter_map(Fix::spec) {
            let version = pin.versions.trim_start_matches('=');
            runner.fetch(
                Stage::Resolve,
                self.job(
                    &fetching,
                    &cargo,
                    &["update", "--package", &pin.name, "--precise", version],
                ),
            )?;
        }
        let source = self.folder.root.clone();
        if let Some(text) = files::read_contained(&source, &self.lockfile)
            .filter(|_| !runner.build_env.has_rust_from(78))
        {
            // The two versions differ only in how they escape a git branch's name.
            files::write_whole(
                &source.join(&self.lockfile),
                text.replacen("\nversion = 4\n", "\nversion = 3\n", 1),
            )?;
        }
        Ok(())
    }

    fn job(&self, fetching: &Environment, cargo: &str, arguments: &[&str]) -> Job {
        let manifest = in_source(&self.folder.subdirectory).join("Cargo.toml");
        let command = [&[cargo], arguments, &["--manifest-path", manifest.as_str()]].concat();
        Job {
            folder: FETCH_FOLDER.into(),
            ..fetching.job(command)
        }
    }

    /// A manifest that Cargo refuses is bad input, and no failed build, unless it only needs a newer Cargo.
    /// In an experiment it is a result, since the other side's Cargo may accept it.
    fn blame_manifest(&self, runner: &Runner<'_>) -> Flow {
        let Some(output) = runner
            .failed_output()
            .filter(|_| !runner.request.cargo.prepare)
        else {
            return Ok(());
        };
        let is_refusal = [
            "to parse manifest at `/build/src",
            "to parse lock file at",
            "to load manifest for",
            "--> ../src/",
            "to read `/build/src",
        ]
        .iter()
        .any(|sign| output.contains(sign));
        if !is_refusal
            || [
                "requires the Cargo feature",
                "requires `-Z",
                "this version of Cargo",
            ]
            .iter()
            .any(|sign| output.contains(sign))
        {
            return Ok(());
        }
        let words = output[output.find("error").unwrap_or(0)..]
            .replace("/build/src/", "")
            .replace("../src/", "");
        let lines: Vec<&str> = words
            .lines()
            .filter(|line| !line.is_empty() && *line != "Caused by:")
            .take(12)
            .collect();
        let why = lines.join("\n");
        Err(Halt::Error(Error::input(
            format!(
                "Cargo cannot read the project: {}",
                why.trim_start_matches("error: ")
            ),
            "correct that file",
        )))
    }
}

/// `cargo tree` downloads what a build would, where `cargo fetch` takes the crates of every feature and platform too.
/// Of the user's arguments it gets only those that choose among crates: others can name a program.
fn fetch_of_those_in_use(request: &Request) -> Vec<&str> {
    const WITH_A_VALUE: [&str; 6] = [
        "--features",
        "-F",
        "--package",
        "-p",
        "--exclude",
        "--target",
    ];
    const ALONE: [&str; 3] = ["--all-features", "--no-default-features", "--workspace"];
    let mut given = request
        .cargo
        .flags
        .iter()
        .chain(&request.arguments)
        .map(String::as_str)
        .take_while(|word| *word != "--");
    let edges = if matches!(request.mode, Mode::Build | Mode::Doc) {
        "--edges=no-dev"
    } else {
        "--edges=all"
    };
    let mut arguments = vec!["tree", "--depth=0", edges];
    arguments.extend(
        request
            .cargo
            .target
            .iter()
            .flat_map(|target| ["--target", target]),
    );
    while let Some(word) = given.next() {
        if WITH_A_VALUE.contains(&word) {
            arguments.extend(given.next().into_iter().flat_map(|value| [word, value]));
        } else if ALONE.contains(&word)
            || word
                .split_once('=')
                .is_some_and(|(flag, _)| WITH_A_VALUE.contains(&flag))
        {
            arguments.push(word);
        }
    }
    arguments
}
