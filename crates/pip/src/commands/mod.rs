//! What the commands share. Each resolves, builds what is lacking, checks, and only then changes anything.

mod imports;
mod install;
mod locked;
mod moving_in;
mod repair;
mod supply;
mod wheel;

use buildmend_host::files;
use buildmend_model::{Condition, Error, Event, Reporter, Result};
use buildmend_network::registries::use_index_options;
use camino::Utf8Path;

pub(crate) use self::locked::LockedChange;
use crate::builds::Builds;
use crate::environment::{self, Distribution, Layout, LockedEnvironment, Stage};
use crate::requirement::Requirement;
use crate::requirements_file::Wanted;
use crate::resolution::Locked;
use crate::uv::{self, Answer, Call, Release, Uv};
use crate::{BuildSettings, BuiltWheel, Indexes, Outcome, Selection, Target};

/// What `install` does about packages that are there already.
#[derive(Debug, Clone, Copy, Default)]
pub struct Upgrade {
    pub to_the_newest: bool,
    pub reinstall: bool,
}

pub struct Pip<'a> {
    target: Target,
    layout: Layout,
    /// What the environment sees.
    installed: Vec<Distribution>,
    wanted: Wanted,
    no_deps: bool,
    uv: Uv,
    builds: Builds<'a>,
    /// Those that were built from a folder, an archive or a repository.
    direct: Vec<BuiltWheel>,
    /// Whether the environment has a torch, and the user has not named another.
    holds_torch: bool,
}

impl<'a> Pip<'a> {
    pub fn new(
        target: Target,
        selection: &Selection,
        no_deps: bool,
        settings: BuildSettings<'a>,
    ) -> Result<Self> {
        let layout = whole_layout(&target, &settings.provisioner.reporter)?;
        let wanted = Wanted::gather(selection)?;
        use_index_options(wanted.options.index_options());
        let uv = Uv::new(settings.provisioner)?;
        Ok(Self {
            no_deps,
            ..Self::with(target, layout, wanted, uv, settings)
        })
    }

    /// For a command that takes no requirements.
    pub fn for_the_environment(
        target: Target,
        indexes: &Indexes,
        settings: BuildSettings<'a>,
    ) -> Result<Self> {
        use_index_options(indexes.options());
        Self::over(Uv::new(settings.provisioner)?, target, settings)
    }

    pub(crate) fn over(uv: Uv, target: Target, settings: BuildSettings<'a>) -> Result<Self> {
        let layout = whole_layout(&target, &settings.provisioner.reporter)?;
        Ok(Self::with(target, layout, Wanted::default(), uv, settings))
    }

    fn with(
        target: Target,
        layout: Layout,
        wanted: Wanted,
        uv: Uv,
        mut settings: BuildSettings<'a>,
    ) -> Self {
        settings.request.python = Some(target.python.clone());
        settings
            .provisioner
            .reporter
            .send(Event::Working("resolving"));
        let mut builds = Builds::new(settings, uv.scratch.join("built"));
        builds.lowest_versions = wanted.lowest_versions();
        let (installed, direct) = (Vec::new(), Vec::new());
        Self {
            target,
            layout,
            installed,
            wanted,
            no_deps: false,
            uv,
            builds,
            direct,
            holds_torch: false,
        }
    }

    /// Waits for other installers, and reads what is installed. None if the environment may not be written.
    fn lock_the_environment(&mut self) -> Result<Option<LockedEnvironment>> {
        if self.layout.is_externally_managed {
            let python = &self.target.python;
            return Err(Error::input(
                format!("{python} is externally managed: its packages are the system's"),
                "make a venv, with --system-site-packages if it is to see them",
            ));
        }
        let environment = LockedEnvironment::take(&self.layout, self.reporter())?;
        self.read_the_environment();
        Ok(environment)
    }

    fn not_writable(&self) -> Error {
        Error::input(
            format!("you may not write to {}", self.layout.prefix),
            "name an environment of your own with --python",
        )
    }

    fn reporter(&self) -> &'a Reporter {
        &self.builds.settings.provisioner.reporter
    }

    fn read_the_environment(&mut self) {
        self.installed = environment::installed(&self.layout);
        let Some(torch) = self.torch().cloned() else {
            return;
        };
        self.holds_torch = self.wanted.names("torch").next().is_none();
        if self.layout.foreign_sites().any(|site| site == torch.site()) {
            self.builds.settings.request.mount.push(torch.site().into());
        }
    }

    /// The one that the environment imports, wherever it is.
    fn torch(&self) -> Option<&Distribution> {
        self.installed
            .iter()
            .find(|each| each.name == "torch" && !each.version.is_empty())
    }

    /// A stage in the home, which is never moved into the environment.
    fn scratch_stage(&self, name: &str, installed: &[Distribution]) -> Result<Stage> {
        let root = self.uv.scratch.join(name);
        files::remove_tree(&root)?;
        Stage::new(root, &self.layout, installed)
    }

    /// Resolves and builds by turns, until every release that is chosen has a wheel or has failed to get one.
    fn settle<T>(
        &mut self,
        resolve: impl Fn(&Self) -> Result<Answer<(T, Vec<Locked>)>>,
    ) -> Result<(T, Vec<Locked>)> {
        loop {
            self.reporter().send(Event::Working("resolving"));
            let is_untried = |release: &Release| !self.builds.dependencies.contains_key(release);
            let lacking = match resolve(self)? {
                Ok((plan, locked)) => {
                    let lacking = locked
                        .iter()
                        .filter(|each| each.needs_a_build())
                        .map(Locked::release);
                    let lacking: Vec<Release> = lacking.filter(is_untried).collect();
                    if lacking.is_empty() {
                        // A release that was built only to be passed over is of no account.
                        let (tried, chosen) = (
                            &self.builds.dependencies,
                            Vec::from_iter(locked.iter().map(Locked::release)),
                        );
                        let passed_over = tried.keys().filter(|release| !chosen.contains(release));
                        let passed_over: Vec<String> =
                            passed_over.map(ToString::to_string).collect();
                        self.builds
                            .failed
                            .retain(|failed| !passed_over.contains(&failed.requirement));
                        return Ok((plan, locked));
                    }
                    lacking
                }
                Err(release) if is_untried(&release) => vec![release],
                Err(release) => return Err(unforeseen(release)),
            };
            for release in lacking {
                let wheel = self
                    .builds
                    .release(&release, &Vec::from_iter(self.wanted.names(&release.name)))?;
                wheel
                    .iter()
                    .try_for_each(|wheel| self.allow_hash_of(wheel))?;
            }
        }
    }

    /// Allows its hash where its source was held to one.
    fn allow_hash_of(&mut self, wheel: &BuiltWheel) -> Result<()> {
        let own = self
            .wanted
            .requirements
            .iter_mut()
            .filter(|each| each.name.as_ref() == Some(&wheel.name));
        for requirement in own.filter(|each| !each.hashes.is_empty()) {
            requirement
                .hashes
                .push(format!("sha256:{}", files::sha256_of_file(&wheel.file)?));
        }
        Ok(())
    }

    /// Each then stands among the requirements by its wheel's address, so that no other wheel can take its place.
    fn build_direct_sources(&mut self) -> Result<()> {
        for requirement in std::mem::take(&mut self.wanted.requirements) {
            let Some(direct) = &requirement.direct else {
                self.wanted.requirements.push(requirement);
                continue;
            };
            if !direct
                .marker
                .as_deref()
                .map_or(Ok(true), |marker| self.holds(marker))?
            {
                continue;
            }
            let Some(wheel) = self.builds.direct(direct, &requirement)? else {
                continue;
            };
            let (text, name) = (wheel.requirement(&direct.extras), Some(wheel.name.clone()));
            self.wanted.options.require_hashes |= !requirement.hashes.is_empty();
            self.wanted.requirements.push(Requirement {
                text,
                name,
                hashes: requirement.hashes,
                direct: None,
            });
            self.allow_hash_of(&wheel)?;
            self.direct.push(wheel);
        }
        Ok(())
    }

    /// Under a marker that holds, a requirement that nothing can meet has no solution.
    fn holds(&self, marker: &str) -> Result<bool> {
        let requirements = format!("absent<0 ; {marker}");
        let arguments = ["compile", "--no-index"];
        match self.run(|call| {
            self.uv.pip(
                &arguments,
                Call {
                    requirements: &requirements,
                    constraints: "",
                    ..call
                },
            )
        }) {
            Err(error) if error.is(Condition::NoSolution) => Ok(true),
            answer => answer.map(|_| false),
        }
    }

    /// Extensions are built against the torch that they will run with, which the environment may not have yet.
    fn stage_the_named_torch(&mut self, upgrade: Upgrade) -> Result<()> {
        let named = self
            .wanted
            .names("torch")
            .filter(|each| each.direct.is_none());
        let requirements: String = named.map(|each| format!("{}\n", each.text)).collect();
        if requirements.is_empty() || !self.builds.settings.is_isolated {
            return Ok(());
        }
        let new_torch = |python: &Utf8Path, prefix, options: &[&str]| {
            let mut arguments = [&["install"], options].concat();
            if self.wanted.options.pre {
                arguments.push("--prerelease=allow");
            }
            arguments.push("--requirements");
            let requirements = &requirements;
            let output = self.run(|call| {
                self.uv.pip(
                    &arguments,
                    Call {
                        python,
                        prefix,
                        requirements,
                        ..call
                    },
                )
            })?;
            let added = uv::changes(&output.map_err(unforeseen)?, "+");
            Ok::<_, Error>(
                added
                    .into_iter()
                    .find(|pin| pin.starts_with("torch==") || pin.starts_with("torch @")),
            )
        };
        let mut options = vec!["--dry-run", "--no-deps"];
        if upgrade.to_the_newest {
            options.push("--upgrade-package=torch");
        }
        let stage = self.scratch_stage("planned", &self.installed)?;
        let mut pin = self.torch().map(Distribution::pin);
        if new_torch(&self.target.python, Some(&stage.root), &options)?.is_some() {
            self.reporter()
                .send(Event::Working("getting torch, to build against"));
            let python = self.uv.scratch_venv(&self.target.python)?;
            pin = new_torch(&python, None, &[])?;
            self.builds.settings.request.python = Some(python);
        }
        self.wanted
            .constraints
            .extend(pin.and_then(|pin| Requirement::parse(&pin).ok()));
        Ok(())
    }

    /// Forgets the wheels that were built only to be passed over.
    fn keep_the_chosen_wheels(&mut self, locked: &[Locked]) {
        let chosen: Vec<Release> = locked
            .iter()
            .filter(|each| each.needs_a_build())
            .map(Locked::release)
            .collect();
        self.builds.wheels.retain(|wheel| {
            wheel
                .order
                .release
                .as_ref()
                .is_none_or(|release| chosen.contains(release))
        });
    }

    /// Calls `work` with the user's requirements and constraints.
    fn run<T>(&self, work: impl FnOnce(Call<'_>) -> T) -> T {
        let lines = |all: &[Requirement]| {
            all.iter()
                .filter(|each| each.direct.is_none())
                .map(Requirement::line)
                .collect::<String>()
        };
        let (requirements, constraints) = (
            lines(&self.wanted.requirements),
            lines(&self.wanted.constraints),
        );
        work(Call {
            python: &self.target.python,
            requirements: &requirements,
            constraints: &constraints,
            prefix: None,
            metadata: &self.builds.dependencies,
        })
    }

    /// What was built from a folder is there only as a wheel, whatever `--no-binary` says.
    fn formats(&self) -> Vec<String> {
        let direct = self
            .direct
            .iter()
            .map(|wheel| format!("--only-binary={}", wheel.name));
        let is_of_a_direct_one = |word: &String| {
            self.direct
                .iter()
                .any(|wheel| *word == format!("--no-binary={}", wheel.name))
        };
        self.wanted
            .options
            .formats()
            .into_iter()
            .filter(|word| !is_of_a_direct_one(word))
            .chain(direct)
            .collect()
    }

    fn choosing(&self) -> Vec<String> {
        let flags = [
            (self.no_deps, "--no-deps"),
            (self.wanted.options.pre, "--prerelease=allow"),
        ];
        flags
            .into_iter()
            .filter(|(is_on, _)| *is_on)
            .map(|(_, flag)| flag.into())
            .collect()
    }

    fn outcome(self) -> Outcome {
        let mut warnings = Vec::new();
        for wheel in &self.builds.wheels {
            warnings.extend(
                wheel
                    .warnings
                    .iter()
                    .map(|text| format!("{} {}: {text}", wheel.name, wheel.version)),
            );
        }
        for failed in &self.builds.failed {
            warnings.extend(
                failed
                    .warnings
                    .iter()
                    .map(|text| format!("{}: {text}", failed.requirement)),
            );
        }
        Outcome {
            python: self.target.python,
            built: self.builds.wheels,
            failed: self.builds.failed,
            warnings,
            ..Outcome::default()
        }
    }
}

/// Puts a venv back if an installation there was cut off, and says whether one was.
pub(crate) fn recover_installation(venv: &Utf8Path, reporter: &Reporter) -> Result<bool> {
    if !LockedEnvironment::is_unfinished(venv) {
        return Ok(false);
    }
    whole_layout(&Target::find(Some(venv))?, reporter).map(|_| true)
}

/// Puts the environment back first, if an installation there was cut off.
fn whole_layout(target: &Target, reporter: &Reporter) -> Result<Layout> {
    let layout = Layout::of(&target.python)?;
    if LockedEnvironment::is_unfinished(&layout.prefix) {
        LockedEnvironment::take(&layout, reporter)?;
    }
    Ok(layout)
}

fn unforeseen(release: Release) -> Error {
    Error::input(
        format!("uv finds no wheel of {release} that it can use"),
        "see whether `buildmend build` makes one",
    )
}
