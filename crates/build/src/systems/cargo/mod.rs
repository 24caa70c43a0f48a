//! Cargo.

mod downloads;
mod fetch;
mod home;
mod logins;
mod preparation;
mod settings;
mod sharing;

use buildmend_model::{BuildSystem, CargoChoices, Error, Mode, Origin, Request, Result};
use buildmend_provision::{Foundation, Needs, files};
use camino::{Utf8Path, Utf8PathBuf};

use super::{Folder, System};
use crate::products::{self, Product};
use crate::runner::{Flow, Runner};
use crate::source::workspace_root;
use crate::text::{parse_toml, toml_text};
use crate::workspace::{OUT, Workspace};

pub(super) struct Cargo {
    folder: Folder,
    manifest: toml::Table,
    /// The lockfile's path within the source.
    lockfile: Utf8PathBuf,
    own_lockfile: Option<String>,
}

impl Cargo {
    pub(super) fn read(folder: Folder) -> Result<Self> {
        let text =
            folder.read("Cargo.toml").ok_or_else(|| Error::input("the source has no Cargo.toml", "check --system"))?;
        let manifest = parse_toml("Cargo.toml", &text)?;
        let source = folder.root.canonicalize_utf8()?;
        let package = files::contained(&source, &folder.subdirectory).unwrap_or_else(|| source.clone());
        let root = workspace_root(&package);
        let lockfile =
            root.strip_prefix(&source).or(package.strip_prefix(&source)).unwrap_or("".into()).join("Cargo.lock");
        Ok(Self { own_lockfile: files::read_contained(&source, &lockfile), folder, manifest, lockfile })
    }

    /// The same, with the source changed first as an experiment wants it.
    pub(super) fn read_as_asked(folder: Folder, choices: &CargoChoices) -> Result<Self> {
        if choices.prepare {
            preparation::prepare(&folder)?;
        }
        let cargo = Self::read(folder)?;
        let workspace = cargo.folder.root.join(cargo.lockfile.parent().unwrap_or("".into()));
        preparation::patch(&workspace, &choices.patches).map(|()| cargo)
    }

    /// Whether the dependencies that Cargo would compile for any project are the ones that this project wants.
    fn can_share(&self, runner: &Runner<'_>) -> bool {
        let has_settings = self.folder.subdirectory.ancestors().any(|above| {
            settings::FILE_NAMES.iter().any(|name| self.folder.root.join(above).join(".cargo").join(name).exists())
        });
        let lockfile = files::read_contained(&self.folder.root, &self.lockfile).unwrap_or_default();
        runner.shares && !has_settings && runner.request.hooks.is_empty() && lockfile.contains("registry+")
    }

    /// Each phase of `mode` with its arguments. Tests are built apart, since `cargo test` cannot keep going.
    fn steps(mode: Mode) -> &'static [(&'static str, &'static [&'static str])] {
        match mode {
            Mode::Build => &[("build", &["build"])],
            Mode::Test => {
                &[("build", &["build"]), ("build-tests", &["build", "--tests"]), ("test", &["test", "--no-fail-fast"])]
            }
            Mode::Check => &[("check", &["check"])],
            Mode::Clippy => &[("clippy", &["clippy"])],
            Mode::Doc => &[("doc", &["doc", "--no-deps"])],
        }
    }
}

/// The folders under Cargo's target folder that hold a profile's output, such as `debug` and `TRIPLE/release`.
fn profiles(out: &Utf8Path) -> Vec<Utf8PathBuf> {
    let folders = walkdir::WalkDir::new(out).max_depth(3).into_iter().flatten();
    let marks = folders.filter(|entry| entry.file_name() == ".fingerprint" && entry.file_type().is_dir());
    marks.filter_map(|entry| Some(Utf8Path::from_path(entry.path())?.parent()?.into())).collect()
}

impl System for Cargo {
    fn kind(&self) -> BuildSystem {
        BuildSystem::Cargo
    }

    fn identity(&self) -> (Option<String>, Option<String>) {
        (toml_text(&self.manifest, "package.name"), toml_text(&self.manifest, "package.version"))
    }

    fn needs(&self, _: &Request) -> Needs {
        Needs { rust: true, ..Needs::default() }
    }

    fn phases(&self, mode: Mode) -> Vec<&'static str> {
        ["fetch"].into_iter().chain(Self::steps(mode).iter().map(|(name, _)| *name)).collect()
    }

    fn run(&self, runner: &mut Runner<'_>) -> Flow {
        self.fetch(runner, "fetch")?;
        runner.environment.set("CARGO_TARGET_DIR", OUT);
        let can_keep_going = runner.foundation.has_rust_from(74);
        let request = runner.request;
        if let Some(target) = &request.cargo.target {
            runner.environment.set("CARGO_BUILD_TARGET", target);
        }
        // What follows a second `--` is for the test harness or for clippy.
        let arguments = &request.arguments;
        let (for_cargo, for_program) =
            arguments.split_at(arguments.iter().position(|a| a == "--").unwrap_or(arguments.len()));
        let all_targets = request.cargo.prepare && matches!(request.mode, Mode::Check | Mode::Clippy);
        let command = |words: &[&str]| -> Vec<String> {
            let own = words.iter().copied().chain(["--frozen"]).chain(all_targets.then_some("--all-targets"));
            own.map(String::from).chain(request.cargo.flags.iter().chain(for_cargo).cloned()).collect()
        };
        let steps = Self::steps(request.mode);
        // Once the project's code has run here, its target folder is its own affair.
        if let Some(company) = runner.company.filter(|_| can_keep_going && self.can_share(runner))
            && runner.refresh()?
        {
            let compiling = steps.iter().filter(|(name, _)| *name != "test");
            // clippy and rustdoc want of a dependency what `check` does.
            let commands = compiling.map(|(_, words)| command(if words[0] == "build" { words } else { &["check"] }));
            sharing::supply(runner, company, &commands.collect::<Vec<_>>())?;
        }
        for (name, words) in steps {
            let mut job = runner.job(["cargo"]);
            job.command.extend(command(words));
            job.command.extend((can_keep_going && *name != "test").then(|| "--keep-going".into()));
            if matches!(*name, "test" | "clippy") {
                job.command.extend_from_slice(for_program);
            }
            runner.phase(name, job)?;
        }
        Ok(())
    }

    fn products(&self, workspace: &Workspace) -> Vec<Product> {
        profiles(&workspace.path("out")).iter().flat_map(|profile| products::binaries(profile, 1)).collect()
    }

    /// Cargo runs a failed build script again, but leaves its folder, where CMake has cached what it did not find.
    fn keep_what_holds(&self, workspace: &Workspace) -> Result<bool> {
        let out = workspace.path("out");
        for scripts in profiles(&out).iter().filter_map(|profile| files::contained(&out, profile.join("build"))) {
            for run in files::names_in(&scripts).into_iter().map(|name| scripts.join(name)) {
                if run.join("out").exists() && !run.join("output").exists() {
                    files::remove_tree(run)?;
                }
            }
        }
        Ok(true)
    }

    fn can_pin(&self, origin: Origin, foundation: &Foundation<'_>) -> bool {
        origin == Origin::Cargo && self.own_lockfile.is_none() && foundation.has_rust_from(0)
    }
}
