//! A made-up project: a function from fixes to a log, and an archive that is a short list.

use std::rc::Rc;

use buildmend_explain::Explainer;
use buildmend_facts::{
    Command, Edit, FailedPhase, Observation, Output, ProjectFacts, Reading, SourceKind, Symptom,
    UserChoices,
};
use buildmend_model::{
    BuildSystem, Category, Cause, Fix, Origin, Patch, PhaseName, PlanChange, Platform, Result,
    Stage,
};
use buildmend_provision::{InstalledPackage, Owner, SystemFile};
use buildmend_repair::{DOWNLOAD_RULE, Ending, Probed, Quote, Search, Step, World};

/// Says whether a fix is in force, by a part of how it is written.
pub(crate) type Has<'h> = &'h dyn Fn(&str) -> bool;

pub(crate) struct Project<'p> {
    pub(crate) facts: ProjectFacts,
    /// None if it passes.
    pub(crate) build: &'p dyn Fn(Has<'_>) -> Option<Observation>,
    /// Each package of Debian's with the path of its file.
    pub(crate) archive: &'p [(&'p str, &'p str)],
    /// Whether the index ranks the owners of one path alike, and not in the order of `archive`.
    pub(crate) has_equal_owners: bool,
    /// The packages of conda-forge. `*` stands for any.
    pub(crate) conda_forge: &'p [&'p str],
    /// Each name with the header that declares it, or the library that exports it.
    pub(crate) names: &'p [(&'p str, &'p str)],
    /// Whether its failed commands can be run by themselves.
    pub(crate) can_probe: bool,
}

pub(crate) struct Outcome {
    /// The fixes of each round, without their origins.
    pub(crate) rounds: Vec<String>,
    pub(crate) ending: Option<Box<Ending>>,
    pub(crate) search: Search,
}

impl<'p> Project<'p> {
    pub(crate) fn new(build: &'p dyn Fn(Has<'_>) -> Option<Observation>) -> Self {
        let facts = ProjectFacts {
            target: None,
            own_scripts: Vec::new(),
            name: "project".into(),
            system: BuildSystem::Make,
            platform: Platform::X86_64,
            source: SourceKind::Git,
            year: 2026,
            written: None,
            requirements: Default::default(),
            listed: Vec::new(),
            script: Default::default(),
            switches: Vec::new(),
            plan_changes: PlanChange::ALL.into(),
            other_plans: Vec::new(),
            memory_scope: String::new(),
            user: UserChoices {
                can_pin: vec![Origin::Pypi, Origin::Cargo],
                allows_any_workaround: true,
                allows_another_compiler: true,
                ..UserChoices::default()
            },
        };
        Self {
            facts,
            build,
            archive: &[],
            has_equal_owners: false,
            conda_forge: &[],
            names: &[],
            can_probe: false,
        }
    }

    pub(crate) fn repair(&self) -> Outcome {
        let mut search = Search::new(Rc::new(self.facts.clone()), None);
        let (mut rounds, mut fixes) = (Vec::new(), Vec::new());
        loop {
            let names: Vec<String> = fixes
                .iter()
                .map(|fix: &Fix| fix.to_string().replace(" (Debian)", ""))
                .collect();
            rounds.push(names.join(", "));
            let Some(mut observation) = self.build_with(&fixes) else {
                search.observe_a_pass();
                return Outcome {
                    rounds,
                    ending: None,
                    search,
                };
            };
            if !search.wants_paths() {
                observation.output.paths = None;
            }
            search.observe(Some(self), Rc::new(observation)).unwrap();
            fixes = loop {
                match search.next(Some(self), rounds.len() < 20).unwrap() {
                    Step::Build(configuration) => break configuration.fixes,
                    Step::Trace(configuration, _) => {
                        let paths = self.build_with(&configuration.fixes).unwrap().output.paths;
                        search
                            .add_trace(Some(self), paths.unwrap_or_default())
                            .unwrap();
                    }
                    Step::Stop(ending) => {
                        return Outcome {
                            rounds,
                            ending: Some(ending),
                            search,
                        };
                    }
                }
            };
        }
    }

    fn build_with(&self, fixes: &[Fix]) -> Option<Observation> {
        let mut observation =
            (self.build)(&|name| fixes.iter().any(|fix| fix.to_string().contains(name)))?;
        observation.packages = fixes
            .iter()
            .filter_map(|fix| Some(fix.as_package()?.name.clone()))
            .collect();
        for symptom in observation
            .output
            .symptoms
            .iter_mut()
            .filter(|_| self.can_probe)
        {
            let file = symptom.cause.file.as_deref();
            symptom.command = Some(Command {
                is_for_32_bits: false,
                output: file.unwrap_or("a.out").into(),
                compiles: true,
                is_cxx: file.is_some_and(|file| file.ends_with(".cc")),
                include_folders: vec!["/usr/include/searched/far/down".into()],
            });
        }
        Some(observation)
    }

    fn named(&self, name: &str) -> Option<String> {
        self.names
            .iter()
            .find(|(own, _)| *own == name)
            .map(|(_, holder)| holder.to_string())
    }
}

/// A round that fails in `phase`, with that `log`.
pub(crate) fn failing_in(phase: Stage, log: &str) -> Observation {
    let causes = Explainer::new()
        .explain_failure(log.as_bytes())
        .unwrap()
        .causes;
    Observation {
        passed: if phase == Stage::Build {
            vec![Stage::Configure.into()]
        } else {
            Vec::new()
        },
        failed: FailedPhase {
            name: PhaseName::Own(phase),
            is_a_fetch: false,
            limit: None,
            shortfall: None,
            was_hindered: false,
        },
        output: Output {
            log: log.into(),
            symptoms: causes.into_iter().map(Symptom::from).collect(),
            paths: None,
        },
        side_log: String::new(),
        built: 0,
        started: 0,
        made: Vec::new(),
        packages: Vec::new(),
        versions: Default::default(),
        cuda: None,
        has_nvcc: false,
        has_cuda_packages: false,
        jobs: 2,
        seconds: 1.0,
    }
}

pub(crate) fn failing(log: &str) -> Option<Observation> {
    Some(failing_in(Stage::Build, log))
}

/// A round that was refused `url`, of a script that would take an installed copy from `variable`.
pub(crate) fn wanting_a_download(url: &str, variable: &str) -> Observation {
    let mut cause = Cause::new(Category::Network, Some(url.into()), 1, url);
    cause.rule = Some(DOWNLOAD_RULE.into());
    cause.variables = vec![variable.into()];
    let mut observation = failing_in(Stage::Build, url);
    observation.output.symptoms = vec![cause.into()];
    observation
}

pub(crate) fn lacking(header: &str) -> String {
    format!("a.c:1:10: fatal error: {header}: No such file or directory\n")
}

/// It says only that it is sorry. `paths` are in the order asked for, with `+` before those that are there.
pub(crate) fn seeking(paths: &[&str]) -> Option<Observation> {
    let mut observation = failing_in(Stage::Configure, "error: Sorry.");
    let traced = paths
        .iter()
        .rev()
        .map(|path| (path.trim_start_matches('+').into(), path.starts_with('+')));
    observation.output.paths = Some(traced.collect());
    Some(observation)
}

impl World for Project<'_> {
    fn owners(&self, _: &[Fix], file: &SystemFile) -> Result<Vec<Owner>> {
        let mut owners = Vec::new();
        for (package, path) in self.archive {
            if file.file_names().iter().any(|name| {
                path.to_lowercase()
                    .ends_with(&format!("/{name}").to_lowercase())
            }) {
                let depth = path.matches('/').count().saturating_sub(3);
                owners.push(Owner {
                    package: package.to_string(),
                    path: path.to_string(),
                    rank: (
                        depth,
                        if self.has_equal_owners {
                            0
                        } else {
                            owners.len()
                        },
                    ),
                });
            }
        }
        Ok(owners)
    }

    fn holders(&self, _: &[Fix], path: &str) -> Result<Vec<String>> {
        let holders = self.archive.iter().filter(|(_, own)| own.starts_with(path));
        Ok(holders.map(|(package, _)| package.to_string()).collect())
    }

    fn in_the_archive(&self, _: &[Fix], names: &[String]) -> Result<Vec<String>> {
        Ok(names.into())
    }

    fn size_of(&self, _: &[Fix], _: &str) -> Result<Option<u64>> {
        Ok(Some(1))
    }

    fn base_has(&self, _: &[Fix], _: &str) -> Result<bool> {
        Ok(false)
    }

    fn has(&self, _: &[Fix], _: &SystemFile) -> Result<bool> {
        Ok(false)
    }

    fn quote(&self, _: &[Fix], added: &[Fix], _: &[Fix]) -> Result<Quote> {
        let is_unknown = |fix: &Fix| {
            let is_known = |name: &&str| *name == "*" || fix.names_package(name);
            fix.names_package("uninstallable")
                || (fix.origin() == Some(Origin::CondaForge)
                    && !self.conda_forge.iter().any(is_known))
        };
        Ok(Quote {
            refusal: added
                .iter()
                .any(is_unknown)
                .then(|| "no such package".into()),
            added: 1,
            download: 1,
        })
    }

    fn host_compiler_for(&self, _: &[Fix], _: &[Fix]) -> Result<Vec<Fix>> {
        Ok(Vec::new())
    }

    fn options_for_an_installed_copy(&self, _: &[Fix], _: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn recall(&self, _: &[Fix], _: &str) -> Result<Vec<Fix>> {
        Ok(Vec::new())
    }

    fn newer_than(&self, _: &[Fix], _: &str, _: &[Reading]) -> Result<Option<String>> {
        Ok(Some("a.c is newer than gcc 12".into()))
    }

    fn header_declaring(
        &self,
        _: &[Fix],
        name: &str,
        _: Option<&str>,
        _: bool,
    ) -> Result<Option<String>> {
        Ok(self.named(name))
    }

    fn libraries_exporting(&self, _: &[Fix], symbol: &str) -> Result<Vec<String>> {
        Ok(self.named(symbol).into_iter().collect())
    }

    fn probe(&self, fixes: &[Fix], commands: &[Command]) -> Result<Option<Probed>> {
        let mut output = self
            .build_with(fixes)
            .map(|observation| observation.output)
            .unwrap_or_default();
        output.symptoms.retain(|symptom| {
            symptom
                .command
                .as_ref()
                .is_some_and(|command| commands.contains(command))
        });
        Ok(Some(Probed {
            output,
            seconds: 0.1,
        }))
    }

    fn package_with(&self, _: &[Fix], header: &str) -> Result<Option<InstalledPackage>> {
        let holder = self.archive.iter().find(|(_, path)| *path == header);
        Ok(holder.map(|(name, _)| InstalledPackage {
            name: name.to_string(),
            version: "9.0-1".into(),
        }))
    }

    fn header_behind(&self, _: &[Fix], _: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// One for each year from 2011.
    fn releases_of(&self, _: &[Fix], package: &str) -> Result<Vec<(String, String)>> {
        let count = if self.conda_forge.contains(&package) {
            9
        } else {
            0
        };
        Ok((1..=count)
            .map(|major| (format!("{major}.0"), format!("201{major}-01-01")))
            .collect())
    }

    fn folders_with(&self, _: &[Fix], file: &SystemFile) -> Result<Vec<String>> {
        Ok(self.named(file.name()).into_iter().collect())
    }

    fn patch(&self, fixes: &[Fix], edits: &[Edit]) -> Result<Option<Patch>> {
        let is_known = edits
            .iter()
            .any(|edit| matches!(edit, Edit::Renames { component, .. } if component == "numpy"));
        let patch = Patch {
            name: "a.c".into(),
            text: String::new(),
        };
        Ok(Some(patch).filter(|_| is_known && fixes.iter().all(|fix| fix.as_patch().is_none())))
    }

    fn libraries_yet_to_link(&self, _: &[Fix]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn survey(&self, _: &[Fix]) -> Result<Vec<Output>> {
        Ok(Vec::new())
    }
}

impl Outcome {
    pub(crate) fn ending(&self) -> &Ending {
        self.ending.as_ref().expect("it has passed")
    }

    pub(crate) fn helped(&self) -> Vec<String> {
        self.ending()
            .helped
            .iter()
            .map(ToString::to_string)
            .collect()
    }
}
