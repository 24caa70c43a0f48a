//! `uv sync`. uv reads the project, keeps its lock and says what would change; buildmend builds, checks and installs.

mod locking;
mod new_venv;
mod options;
mod project;

use std::collections::BTreeSet;

use buildmend_host::text::parse_toml;
use buildmend_model::{Error, Event, Result};
use buildmend_network::registries::{IndexOptions, use_index_options};
use buildmend_source::absolute;
use camino::{Utf8Path, Utf8PathBuf};

use self::new_venv::NewVenv;
pub use self::options::SyncOptions;
use self::project::Project;
use crate::commands::{LockedChange, recover_installation};
use crate::pylock::Pylock;
use crate::uv::{self, Uv};
use crate::{BuildSettings, Outcome, Pip, Target};

struct Sync<'a> {
    options: &'a SyncOptions,
    settings: BuildSettings<'a>,
    project: Project,
    /// Where uv runs.
    here: Utf8PathBuf,
    uv: Uv,
}

/// What `uv sync --dry-run` says.
struct Plan {
    project: Utf8PathBuf,
    workspace: Utf8PathBuf,
    venv: Utf8PathBuf,
    /// Whether the venv is to be made, perhaps in place of one with another Python.
    is_new: bool,
    installed: Vec<String>,
    removed: Vec<String>,
}

pub fn sync(options: &SyncOptions, settings: BuildSettings<'_>) -> Result<Outcome> {
    let here = absolute(options.directory.as_deref().unwrap_or(".".into()))?;
    let start = absolute(&here.join(options.project.as_deref().unwrap_or(".".into())))?;
    let project = Project::find(&start)?;
    if options.python().is_none() {
        project.refuse_a_python_of_its_own(&start, &here)?;
    }
    use_index_options(IndexOptions {
        of_the_project: Some((project.settings.clone(), project.settings_file())),
        ..options.indexes.options()
    });
    settings
        .provisioner
        .reporter
        .send(Event::Working("resolving"));
    let uv = Uv::of_the_user(settings.provisioner, &here)?;
    Sync {
        options,
        settings,
        project,
        here,
        uv,
    }
    .run()
}

impl Sync<'_> {
    fn run(self) -> Result<Outcome> {
        let (options, upgrading) = (self.options, self.options.upgrading());
        let as_asked = match (options.is_frozen(), options.is_locked()) {
            (true, _) => vec!["--frozen".into()],
            (_, true) => vec!["--locked".into()],
            _ => upgrading.clone(),
        };
        if options.dry_run {
            let outcome = self.plan(&as_asked)?.outcome();
            return Ok(Outcome {
                dry_run: true,
                ..outcome
            });
        }
        // Most first syncs need only ready wheels, and so one run of uv.
        if let Some(venv) = self.project.absent_venv(options)
            && upgrading.is_empty()
            && !NewVenv::recover(&venv)?
        {
            let check = if options.is_frozen() {
                "--frozen"
            } else {
                "--locked"
            };
            if let Some(outcome) = self.fill_with_ready_wheels(&venv, check)? {
                return Ok(outcome);
            }
        }
        let frozen = ["--frozen".to_owned()];
        let first_try = if options.is_frozen() {
            Some(self.plan(&frozen)?)
        } else if upgrading.is_empty() {
            // Whatever is wrong shows again below.
            self.plan(&["--locked".into()]).ok()
        } else {
            None
        };
        let mut plan = match first_try {
            Some(plan) => plan,
            None => {
                let failed = self.lock()?;
                if !failed.is_empty() {
                    return Ok(Outcome {
                        failed,
                        ..Outcome::default()
                    });
                }
                self.plan(&frozen)?
            }
        };
        let reporter = &self.settings.provisioner.reporter;
        if NewVenv::recover(&plan.venv)? || recover_installation(&plan.venv, reporter)? {
            plan = self.plan(&frozen)?;
        }
        if !plan.is_new {
            return self.install(&plan);
        }
        if let Some(outcome) = self.fill_with_ready_wheels(&plan.venv, "--frozen")? {
            return Ok(outcome);
        }
        let venv = NewVenv::begin(&plan.venv)?;
        let mut arguments = self.syncing(&frozen);
        for change in &plan.installed {
            arguments.push(format!("--no-install-package={}", uv::name_in(change)));
        }
        self.uv.succeed(&arguments)?;
        let outcome = self.install(&plan)?;
        if outcome.failed.is_empty() {
            venv.keep()?;
        }
        Ok(outcome)
    }

    fn syncing(&self, more: &[String]) -> Vec<String> {
        [&["sync".into()], more, &self.options.syncing()].concat()
    }

    fn plan(&self, more: &[String]) -> Result<Plan> {
        let own = ["--dry-run".into(), "--output-format=json".into()];
        let output = self.uv.succeed(&self.syncing(&[&own, more].concat()))?;
        Plan::read(&output).ok_or_else(|| {
            Error::machine(
                "this uv does not say what it would change in a form that buildmend knows",
                "take it off PATH, and buildmend uses its own",
            )
        })
    }

    /// A new venv needs no stage, so uv fills it by itself if it can. None if something has to be built.
    fn fill_with_ready_wheels(&self, path: &Utf8Path, check: &str) -> Result<Option<Outcome>> {
        let venv = NewVenv::begin(path)?;
        self.settings
            .provisioner
            .reporter
            .send(Event::Working("installing"));
        let arguments = self.syncing(&[check.into(), "--no-build".into()]);
        let Ok(output) = self.uv.run(&arguments)? else {
            return Ok(None);
        };
        venv.keep()?;
        Ok(Some(Outcome {
            python: path.join("bin/python"),
            installed: uv::pins(&output, "+"),
            ..Outcome::default()
        }))
    }

    fn install(self, plan: &Plan) -> Result<Outcome> {
        if plan.installed.is_empty() && plan.removed.is_empty() {
            return Ok(plan.outcome());
        }
        let mut lock = self.export(plan)?;
        let Self {
            options, project, ..
        } = &self;
        for package in &mut lock.packages {
            if project.wants_from_source(&package.name, options) {
                package.drop_wheels();
            }
        }
        let wanted: BTreeSet<String> = plan
            .installed
            .iter()
            .map(|each| uv::name_in(each))
            .collect();
        let mut unwanted: Vec<String> = plan.removed.iter().map(|each| uv::name_in(each)).collect();
        unwanted.retain(|name| !wanted.contains(name));
        let pip = Pip::over(self.uv, Target::find(Some(&plan.venv))?, self.settings)?;
        pip.install_locked(LockedChange {
            lock,
            wanted,
            unwanted,
            additions: &|name| self.project.additions(name, self.options),
            options: self.options.indexes.for_uv(),
        })
    }

    /// The packages that the options select, with their files and hashes.
    fn export(&self, plan: &Plan) -> Result<Pylock> {
        let mut arguments = ["export", "--quiet", "--frozen", "--format=pylock.toml"]
            .map(String::from)
            .to_vec();
        arguments.push(format!("--directory={}", plan.workspace));
        arguments.push(format!("--project={}", plan.project));
        arguments.extend(self.options.selecting());
        let table = parse_toml("uv's export", &self.uv.succeed(&arguments)?)?;
        Pylock::new(table, &plan.workspace)
    }
}

impl Plan {
    fn read(output: &str) -> Option<Self> {
        let start = output.lines().position(|line| line == "{")?;
        let text: Vec<&str> = output.lines().skip(start).collect();
        let text = text.join("\n");
        let mut values = serde_json::Deserializer::from_str(&text).into_iter();
        let report: serde_json::Value = values.next()?.ok()?;
        let field = |pointer| report.pointer(pointer)?.as_str();
        Some(Self {
            project: field("/project/path")?.into(),
            workspace: field("/project/workspace/path")?.into(),
            venv: field("/sync/environment/path")?.into(),
            is_new: ["create", "replace", "update"].contains(&field("/sync/action")?),
            installed: [uv::pins(output, "+"), uv::pins(output, "~")].concat(),
            removed: uv::pins(output, "-"),
        })
    }

    fn outcome(&self) -> Outcome {
        Outcome {
            python: self.venv.join("bin/python"),
            installed: self.installed.clone(),
            removed: self.removed.clone(),
            ..Outcome::default()
        }
    }
}
