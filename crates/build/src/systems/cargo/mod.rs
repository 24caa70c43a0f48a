//! Cargo.

mod downloads;
mod fetch;
mod home;
mod logins;
mod outputs;
mod preparation;
mod settings;
mod sharing;

use buildmend_host::files;
use buildmend_model::{
    BuildSystem, Error, Mode, Origin, PhaseKind, PhaseName, Plan, Replacement, Request, Result,
    SidePatch, Stage, Step, Used,
};
use buildmend_provision::{BuildEnv, Prerequisites};
use camino::{Utf8Path, Utf8PathBuf};

use super::{Folder, System};
use crate::products::Product;
use crate::runner::{Flow, Runner};
use crate::workspace::{OUT, Workspace};
use buildmend_host::text::{parse_toml, toml_text};
use buildmend_source::{members, workspace_root};

pub(super) struct Cargo {
    folder: Folder,
    manifest: toml::Table,
    /// The lockfile's path within the source.
    lockfile: Utf8PathBuf,
    own_lockfile: Option<String>,
}

/// The source is changed first as an experiment wants it.
pub(super) fn read(folder: Folder, request: &Request) -> Result<Box<dyn System>> {
    if request.cargo.prepare {
        preparation::prepare(&folder)?;
    }
    let cargo = Cargo::read(folder)?;
    let workspace = cargo
        .folder
        .root
        .join(cargo.lockfile.parent().unwrap_or("".into()));
    preparation::patch(&workspace, &request.cargo.patches)?;
    Ok(Box::new(cargo))
}

impl Cargo {
    pub(super) fn read(folder: Folder) -> Result<Self> {
        let text = folder
            .read("Cargo.toml")
            .ok_or_else(|| Error::input("the source has no Cargo.toml", "check --system"))?;
        let manifest = parse_toml("Cargo.toml", &text)?;
        let source = folder.root.canonicalize_utf8()?;
        let package =
            files::contained(&source, &folder.subdirectory).unwrap_or_else(|| source.clone());
        let root = workspace_root(&package);
        let lockfile = root
            .strip_prefix(&source)
            .or(package.strip_prefix(&source))
            .unwrap_or("".into())
            .join("Cargo.lock");
        Ok(Self {
            own_lockfile: files::read_contained(&source, &lockfile),
            folder,
            manifest,
            lockfile,
        })
    }

    /// Whether the dependencies that Cargo would compile for any project are the ones that this project wants.
    fn can_share(&self, runner: &Runner<'_>) -> bool {
        let has_settings = self.folder.subdirectory.ancestors().any(|above| {
            settings::FILE_NAMES.iter().any(|name| {
                self.folder
                    .root
                    .join(above)
                    .join(".cargo")
                    .join(name)
                    .exists()
            })
        });
        let lockfile = files::read_contained(&self.folder.root, &self.lockfile).unwrap_or_default();
        runner.shares
            && !has_settings
            && runner.request.hooks.is_empty()
            && lockfile.contains("registry+")
    }

    /// Notes which members of the workspace were not compiled, and whether a side's patches were.
    fn account_for_crates(&self, runner: &mut Runner<'_>) {
        let sources = &runner.activity.sources;
        let is_compiled =
            |folder: &Utf8Path| sources.iter().any(|source| source.starts_with(folder));
        let is_used = |patch: &SidePatch| match &patch.with {
            Replacement::Folder(folder) => is_compiled(folder),
            Replacement::Git { url, .. } => {
                let lockfile =
                    files::read_contained(&self.folder.root, &self.lockfile).unwrap_or_default();
                let in_use = lockfile
                    .split("[[patch.unused]]")
                    .next()
                    .unwrap_or_default();
                in_use.contains(&format!("git+{url}?"))
                    && is_compiled(&Utf8Path::new(fetch::CARGO_HOME).join("git"))
            }
        };
        let has_used_a_patch = runner.request.cargo.patches.iter().any(is_used);
        let root =
            files::contained(&self.folder.root, &self.folder.subdirectory).unwrap_or_default();
        let members = members(&root);
        let members = members
            .iter()
            .filter_map(|member| member.strip_prefix(&root).ok());
        let unbuilt: Vec<&str> = members
            .filter(|member| !is_compiled(&runner.folder.join(member)))
            .map(Utf8Path::as_str)
            .collect();
        if !unbuilt.is_empty() && runner.is_traced() && runner.attempt.failure.is_none() {
            let unbuilt = format!(
                "the workspace's members {}, which `-- --workspace` builds",
                unbuilt.join(", ")
            );
            runner.attempt.work.left_out.push(unbuilt);
        }
        runner
            .attempt
            .work
            .used
            .extend(has_used_a_patch.then_some(Used::Patch));
    }

    /// Each phase of `mode` with its arguments. Tests are built apart, since `cargo test` cannot keep going.
    fn steps(mode: Mode) -> &'static [(Stage, &'static [&'static str])] {
        match mode {
            Mode::Build => &[(Stage::Build, &["build"])],
            Mode::Test => &[
                (Stage::Build, &["build"]),
                (Stage::BuildTests, &["build", "--tests"]),
                (Stage::Test, &["test", "--no-fail-fast"]),
            ],
            Mode::Check => &[(Stage::Check, &["check"])],
            Mode::Clippy => &[(Stage::Clippy, &["clippy"])],
            Mode::Doc => &[(Stage::Doc, &["doc", "--no-deps"])],
        }
    }
}

impl System for Cargo {
    fn kind(&self) -> BuildSystem {
        BuildSystem::Cargo
    }

    fn identity(&self) -> (Option<String>, Option<String>) {
        (
            toml_text(&self.manifest, "package.name"),
            toml_text(&self.manifest, "package.version"),
        )
    }

    fn needs(&self, _: &Request) -> Prerequisites {
        Prerequisites {
            rust: true,
            ..Prerequisites::default()
        }
    }

    fn plan(&self, request: &Request) -> Plan {
        // What follows a second `--` is for the test harness or for clippy.
        let arguments = &request.arguments;
        let (for_cargo, for_program) = arguments.split_at(
            arguments
                .iter()
                .position(|a| a == "--")
                .unwrap_or(arguments.len()),
        );
        let all_targets =
            request.cargo.prepare && matches!(request.mode, Mode::Check | Mode::Clippy);
        let step = |(stage, words): &(Stage, &[&str])| {
            let step = Step::new(*stage, ["cargo"])
                .with(words)
                .with(all_targets.then_some("--all-targets").as_slice());
            let step = step.with(&request.cargo.flags).with(for_cargo);
            step.with(if matches!(stage, Stage::Test | Stage::Clippy) {
                for_program
            } else {
                &[]
            })
        };
        [Step::of_buildmend(Stage::Fetch)]
            .into_iter()
            .chain(Self::steps(request.mode).iter().map(step))
            .collect()
    }

    fn run(&self, runner: &mut Runner<'_>) -> Flow {
        self.fetch(runner, Stage::Fetch)?;
        runner.environment.set("CARGO_TARGET_DIR", OUT);
        let can_keep_going = runner.build_env.has_rust_from(74);
        if let Some(target) = &runner.request.cargo.target {
            runner.environment.set("CARGO_BUILD_TARGET", target);
        }
        let mut steps = runner.attempt.plan.clone();
        steps.retain(|step| step.kind() != PhaseKind::Fetch);
        let own_arguments = |step: &Step| {
            Vec::from_iter(
                step.command
                    .iter()
                    .skip(1)
                    .take_while(|word| *word != "--")
                    .cloned(),
            )
        };
        outputs::clean_failed_scripts(
            runner,
            &steps.first().map(own_arguments).unwrap_or_default(),
        )?;
        // Once the project's code has run here, its target folder is its own affair.
        if let Some(scheduling) = runner
            .scheduling
            .filter(|_| can_keep_going && self.can_share(runner))
            && runner.refresh()?
        {
            let of_dependencies = |step: &Step| {
                let mut arguments = own_arguments(step);
                // clippy and rustdoc want of a dependency what `check` does.
                let words = if matches!(step.name, PhaseName::Own(Stage::Build | Stage::BuildTests))
                {
                    0
                } else {
                    Self::steps(runner.request.mode)[0].1.len()
                };
                arguments.splice(..words, (words > 0).then(|| "check".into()));
                [arguments, vec!["--frozen".into()]].concat()
            };
            let commands: Vec<_> = steps
                .iter()
                .filter(|step| step.kind() != PhaseKind::Test)
                .map(of_dependencies)
                .collect();
            sharing::supply(runner, scheduling, &commands)?;
        }
        let flow = steps.iter().try_for_each(|step| {
            let (mut job, keeps_going) = (
                runner.job(&step.command),
                can_keep_going && step.kind() != PhaseKind::Test,
            );
            // Before any `--`.
            job.command.splice(
                2..2,
                ["--frozen"]
                    .into_iter()
                    .chain(keeps_going.then_some("--keep-going"))
                    .map(String::from),
            );
            match step.kind() {
                PhaseKind::Test => runner.test(job),
                PhaseKind::Build if runner.install => {
                    runner.phase(step.name.clone(), outputs::with_messages(job))
                }
                _ => runner.phase(step.name.clone(), job),
            }
        });
        outputs::note_failed_scripts(runner)?;
        self.account_for_crates(runner);
        flow
    }

    fn products(&self, workspace: &Workspace) -> Vec<Product> {
        outputs::products(workspace)
    }

    fn notices_a_changed_environment(&self) -> bool {
        true
    }

    fn can_pin(&self, origin: Origin, build_env: &BuildEnv<'_>) -> bool {
        origin == Origin::Cargo && self.own_lockfile.is_none() && build_env.has_rust_from(0)
    }
}
