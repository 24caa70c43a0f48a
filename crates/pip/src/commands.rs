//! `install` and `wheel`: resolve, build what is lacking, check, and only then change anything.

use std::collections::BTreeMap;

use buildmend_build::{check_imports, deliver_files};
use buildmend_host::files;
use buildmend_model::{Error, Event, Result, mask_secrets};
use buildmend_network::registries;
use camino::{Utf8Path, Utf8PathBuf};

use crate::builds::Builds;
use crate::requirement::Requirement;
use crate::requirements_file::Wanted;
use crate::resolution::{self, Locked};
use crate::uv::{self, Answer, Call, Release, Uv};
use crate::{BuildSettings, BuiltWheel, Failed, Outcome, Selection, Target};

/// What `install` does about packages that are there already.
#[derive(Debug, Clone, Copy, Default)]
pub struct Upgrade {
    pub to_the_newest: bool,
    pub reinstall: bool,
}

pub struct Pip<'a> {
    target: Target,
    wanted: Wanted,
    no_deps: bool,
    uv: Uv,
    builds: Builds<'a>,
    /// Those that were built from a folder, an archive or a repository.
    direct: Vec<BuiltWheel>,
    /// The environment's torch, unless the user has named another.
    held_torch: Option<String>,
}

impl<'a> Pip<'a> {
    pub fn new(target: Target, selection: &Selection, no_deps: bool, mut settings: BuildSettings<'a>) -> Result<Self> {
        let mut wanted = Wanted::gather(selection)?;
        registries::use_index_options(wanted.options.index_options());
        let held_torch = target.torch().filter(|_| wanted.names("torch").next().is_none());
        wanted
            .constraints
            .extend(held_torch.as_ref().and_then(|version| Requirement::parse(&format!("torch=={version}")).ok()));
        settings.request.python = Some(target.python.clone());
        settings.provisioner.reporter.send(Event::Working("resolving"));
        let uv = Uv::new(settings.provisioner)?;
        let builds = Builds::new(settings, uv.scratch.join("built"));
        Ok(Self { target, wanted, no_deps, uv, builds, direct: Vec::new(), held_torch })
    }

    pub fn install(mut self, upgrade: Upgrade) -> Result<Outcome> {
        // uv changes nothing until it has every wheel, so most lists need only this.
        if self.wanted.requirements.iter().all(|each| each.direct.is_none()) && self.wanted.options.no_binary.is_empty()
        {
            let arguments = self.installing(upgrade, &self.wanted.options.formats());
            if let Ok(output) = self.run(&[], |call| self.uv.pip(&arguments, call))? {
                return Ok(self.installed(&output));
            }
        }
        self.stage_the_named_torch()?;
        self.build_direct_sources()?;
        let formats = self.formats();
        let dry_run =
            self.installing(upgrade, &[&formats[..], &["--dry-run".into(), "--no-build-isolation".into()]].concat());
        let (planned, locked) = self.settle(|pip| {
            pip.run(&Vec::from_iter(&pip.direct), |call| {
                let planned = match pip.uv.pip(&dry_run, call)? {
                    Ok(output) => uv::changes(&output, "+").join("\n"),
                    Err(release) => return Ok(Err(release)),
                };
                let arguments = [&formats[..], &["--no-deps".into()]].concat();
                let locked =
                    resolution::lock(&pip.uv, &arguments, Call { requirements: &planned, constraints: "", ..call })?;
                Ok(locked.map(|locked| (planned, locked)))
            })
        })?;
        let wheels = self.built_for(&locked);
        self.check(&planned, &wheels)?;
        if !self.builds.failed.is_empty() {
            return Ok(self.outcome());
        }
        self.builds.settings.provisioner.reporter.proceed()?;
        self.builds.settings.provisioner.reporter.send(Event::Working("installing"));
        self.uv.see_it_through();
        let mut arguments = self.installing(upgrade, &[]);
        arguments.splice(1..1, wheels.iter().map(|wheel| format!("--reinstall-package={}", wheel.name)));
        let output = self.run(&Vec::from_iter(&wheels), |call| {
            self.uv.pip(&arguments, Call { constraints: &format!("{}{planned}", call.constraints), ..call })
        })?;
        Ok(self.installed(&output.map_err(unforeseen)?))
    }

    /// Saves a wheel of each package in `folder`, whatever the environment has.
    pub fn wheel(mut self, folder: &Utf8Path) -> Result<Outcome> {
        self.stage_the_named_torch()?;
        self.build_direct_sources()?;
        let mut arguments = [self.formats(), self.choosing()].concat();
        let constraints = &mut self.wanted.constraints;
        // It may be in no index, and the user has it.
        if self.held_torch.is_some() {
            constraints.pop();
            fs_err::write(self.uv.scratch.join("excluded.txt"), "torch")?;
            arguments.push("--excludes=excluded.txt".into());
        }
        let ((), locked) = self.settle(|pip| {
            let locked = pip.run(&Vec::from_iter(&pip.direct), |call| resolution::lock(&pip.uv, &arguments, call))?;
            Ok(locked.map(|locked| ((), locked)))
        })?;
        let (built, provisioner) = (self.built_for(&locked), self.builds.settings.provisioner);
        let mut wheels: Vec<Utf8PathBuf> = built.iter().map(|wheel| wheel.file.clone()).collect();
        let ready =
            locked.iter().filter(|each| self.builds.failed.is_empty() && built.iter().all(|own| own.name != each.name));
        for (package, file) in ready.filter_map(|package| Some((package, package.wheel()?))) {
            provisioner.reporter.send(Event::Working(&format!("downloading {}", package.name)));
            let file = file.obtain(&self.uv, &provisioner.reporter)?;
            let sha256 = files::sha256_of_file(&file)?;
            if !self.wanted.names(&package.name).all(|each| each.allows(&sha256)) {
                let message =
                    format!("the wheel of {} has the hash {sha256}, which the requirements do not list", package.name);
                return Err(Error::input(message, "if you trust it, add that hash"));
            }
            wheels.push(file);
        }
        let all = wheels.iter().filter_map(|file| url::Url::from_file_path(file).ok()).map(String::from);
        self.check(&all.collect::<Vec<_>>().join("\n"), &built)?;
        if !self.builds.failed.is_empty() {
            return Ok(self.outcome());
        }
        Ok(Outcome { wheels: deliver_files(&wheels, folder, &provisioner.home)?, ..self.outcome() })
    }

    /// Resolves and builds by turns, until every release that is chosen has a wheel or has failed to get one.
    fn settle<T>(&mut self, resolve: impl Fn(&Self) -> Result<Answer<(T, Vec<Locked>)>>) -> Result<(T, Vec<Locked>)> {
        loop {
            self.builds.settings.provisioner.reporter.send(Event::Working("resolving"));
            let is_untried = |release: &Release| !self.builds.dependencies.contains_key(release);
            let lacking = match resolve(self)? {
                Ok((plan, locked)) => {
                    let lacking = locked.iter().filter(|each| each.needs_a_build()).map(Locked::release);
                    let lacking: Vec<Release> = lacking.filter(is_untried).collect();
                    if lacking.is_empty() {
                        // A release that was built only to be passed over is of no account.
                        let (tried, chosen) =
                            (&self.builds.dependencies, Vec::from_iter(locked.iter().map(Locked::release)));
                        let passed_over = tried.keys().filter(|release| !chosen.contains(release));
                        let passed_over: Vec<String> = passed_over.map(ToString::to_string).collect();
                        self.builds.failed.retain(|failed| !passed_over.contains(&failed.requirement));
                        return Ok((plan, locked));
                    }
                    lacking
                }
                Err(release) if is_untried(&release) => vec![release],
                Err(release) => return Err(unforeseen(release)),
            };
            for release in lacking {
                let wheel = self.builds.release(&release, &Vec::from_iter(self.wanted.names(&release.name)))?;
                wheel.iter().try_for_each(|wheel| self.allow_the_hash_of(wheel))?;
            }
        }
    }

    /// Where the source was held to a hash, and met it.
    fn allow_the_hash_of(&mut self, wheel: &BuiltWheel) -> Result<()> {
        let own = self.wanted.requirements.iter_mut().filter(|each| each.name.as_ref() == Some(&wheel.name));
        for requirement in own.filter(|each| !each.hashes.is_empty()) {
            requirement.hashes.push(format!("sha256:{}", files::sha256_of_file(&wheel.file)?));
        }
        Ok(())
    }

    /// Each then stands among the requirements by its name and version.
    fn build_direct_sources(&mut self) -> Result<()> {
        for requirement in std::mem::take(&mut self.wanted.requirements) {
            let Some(direct) = &requirement.direct else {
                self.wanted.requirements.push(requirement);
                continue;
            };
            if !direct.marker.as_deref().map_or(Ok(true), |marker| self.holds(marker))? {
                continue;
            }
            let Some(wheel) = self.builds.direct(direct, &requirement)? else { continue };
            let (text, name) =
                (format!("{}{}=={}", wheel.name, direct.extras, wheel.version), Some(wheel.name.clone()));
            self.wanted.requirements.push(Requirement { text, name, hashes: requirement.hashes, direct: None });
            self.allow_the_hash_of(&wheel)?;
            self.direct.push(wheel);
        }
        Ok(())
    }

    /// Under a marker that holds, a requirement that nothing can meet has no solution.
    fn holds(&self, marker: &str) -> Result<bool> {
        let requirements = format!("absent<0 ; {marker}");
        let arguments = ["compile", "--no-index"];
        match self
            .run(&[], |call| self.uv.pip(&arguments, Call { requirements: &requirements, constraints: "", ..call }))
        {
            Err(Error::Input { message, .. }) if message.contains("No solution") => Ok(true),
            answer => answer.map(|_| false),
        }
    }

    /// Extensions are built against the torch that they will run with, which the environment may not have yet.
    fn stage_the_named_torch(&mut self) -> Result<()> {
        let requirements: String = self
            .wanted
            .names("torch")
            .filter(|each| each.direct.is_none())
            .map(|each| each.text.clone() + "\n")
            .collect();
        if requirements.is_empty() || !self.builds.settings.is_isolated {
            return Ok(());
        }
        let install = |python, arguments: &[&str]| {
            let output =
                self.run(&[], |call| self.uv.pip(arguments, Call { python, requirements: &requirements, ..call }))?;
            Ok::<_, Error>(
                uv::changes(&output.map_err(unforeseen)?, "+").into_iter().find(|pin| pin.starts_with("torch==")),
            )
        };
        let mut version = self.target.torch().map(|version| format!("torch=={version}"));
        if install(&self.target.python, &["install", "--dry-run", "--no-deps", "--requirements"])?.is_some() {
            let python = self.uv.scratch.join("torch/bin/python");
            self.builds.settings.provisioner.reporter.send(Event::Working("getting torch, to build against"));
            self.uv.plain(&["venv", "--no-project", "--python", self.target.python.as_str(), "torch"])?;
            version = install(&python, &["install", "--requirements"])?;
            self.builds.settings.request.python = Some(python);
        }
        self.wanted.constraints.extend(version.and_then(|pin| Requirement::parse(&pin).ok()));
        Ok(())
    }

    /// Imports each of `wheels` beside all of `requirements`, on this machine's own system and with nothing of repair's.
    fn check(&mut self, requirements: &str, wheels: &[BuiltWheel]) -> Result<()> {
        // One that failed may be what the others import.
        if wheels.is_empty() || !self.builds.failed.is_empty() {
            return Ok(());
        }
        let settings = &self.builds.settings;
        settings.provisioner.reporter.send(Event::Working("importing what was built"));
        let arguments = ["install", "--no-deps", "--target=site", "--requirements"];
        let staged = self.run(&Vec::from_iter(wheels), |call| {
            self.uv.pip(&arguments, Call { requirements, constraints: "", ..call })
        })?;
        staged.map_err(unforeseen)?;
        let (site, names) = (self.uv.scratch.join("site"), wheels.iter().map(|wheel| wheel.name.as_str()));
        let faults = check_imports(settings.provisioner, &self.target.python, &settings.request.mount, &site, names)?;
        for (wheel, fault) in wheels.iter().zip(faults) {
            // Under --no-deps, the user means to do without.
            let Some(fault) = fault.filter(|fault| !self.no_deps || !fault.starts_with("ModuleNotFoundError")) else {
                continue;
            };
            self.builds.failed.push(Failed {
                requirement: format!("{}=={}", wheel.name, wheel.version),
                id: Some(wheel.id.clone()),
                message: format!("it builds, and does not import: {fault}"),
                cause: None,
            });
        }
        Ok(())
    }

    fn built_for(&self, locked: &[Locked]) -> Vec<BuiltWheel> {
        let wheel_of = |package: &Locked| {
            let mut own = self.builds.wheels.iter().filter(|wheel| wheel.name == package.name);
            let first = self.direct.iter().find(|wheel| wheel.name == package.name);
            first.or_else(|| {
                own.rfind(|wheel| wheel.version == package.release().version).filter(|_| package.needs_a_build())
            })
        };
        locked.iter().filter_map(wheel_of).cloned().collect()
    }

    /// Calls `work` with the user's requirements and constraints.
    fn run<T>(&self, wheels: &[&BuiltWheel], work: impl FnOnce(Call<'_>) -> T) -> T {
        let lines = |all: &[Requirement]| {
            all.iter().filter(|each| each.direct.is_none()).map(Requirement::line).collect::<String>()
        };
        let (requirements, constraints) = (lines(&self.wanted.requirements), lines(&self.wanted.constraints));
        let metadata: &BTreeMap<_, _> = &self.builds.dependencies;
        work(Call {
            python: &self.target.python,
            requirements: &requirements,
            constraints: &constraints,
            wheels,
            metadata,
        })
    }

    /// What was built from a folder is there only as a wheel, whatever `--no-binary` says.
    fn formats(&self) -> Vec<String> {
        let direct = self.direct.iter().map(|wheel| format!("--only-binary={}", wheel.name));
        let is_of_a_direct_one =
            |word: &String| self.direct.iter().any(|wheel| *word == format!("--no-binary={}", wheel.name));
        self.wanted.options.formats().into_iter().filter(|word| !is_of_a_direct_one(word)).chain(direct).collect()
    }

    fn choosing(&self) -> Vec<String> {
        let flags = [(self.no_deps, "--no-deps"), (self.wanted.options.pre, "--prerelease=allow")];
        flags.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag.into()).collect()
    }

    /// The arguments of `uv pip install`, up to the name of its file of requirements.
    fn installing(&self, upgrade: Upgrade, more: &[String]) -> Vec<String> {
        let mut arguments = [&["install".into()], more, &self.choosing()].concat();
        let named = || self.wanted.requirements.iter().filter_map(|each| each.name.as_deref());
        // As in pip, one hash requires all.
        let has_hashes =
            self.wanted.requirements.iter().any(|each| !each.hashes.is_empty() && !each.text.contains('@'));
        arguments.extend((self.wanted.options.require_hashes || has_hashes).then(|| "--require-hashes".into()));
        arguments.extend(named().filter(|_| upgrade.to_the_newest).map(|name| format!("--upgrade-package={name}")));
        match (upgrade.reinstall, &self.held_torch) {
            (true, None) => arguments.push("--reinstall".into()),
            (true, Some(_)) => arguments.extend(named().map(|name| format!("--reinstall-package={name}"))),
            (false, _) => {}
        }
        arguments.extend(self.direct.iter().map(|wheel| format!("--reinstall-package={}", wheel.name)));
        arguments.push("--requirements".into());
        arguments
    }

    fn installed(self, output: &str) -> Outcome {
        let listed = |signs: &[&str]| {
            signs.iter().flat_map(|sign| uv::changes(output, sign)).map(|line| mask_secrets(&line)).collect()
        };
        Outcome { installed: listed(&["+", "~"]), removed: listed(&["-"]), ..self.outcome() }
    }

    fn outcome(self) -> Outcome {
        Outcome {
            python: self.target.python,
            built: self.builds.wheels,
            failed: self.builds.failed,
            ..Outcome::default()
        }
    }
}

fn unforeseen(release: Release) -> Error {
    Error::input(format!("uv finds no wheel of {release} that it can use"), "see whether `buildmend build` makes one")
}
