//! Reads, for repair, what a project's files say and what its user has settled.

use std::collections::BTreeMap;

use buildmend_explain::components;
use buildmend_facts::instructions::has_another_end;
use buildmend_facts::{
    ProjectFacts, Script, SourceKind, Strictness, UserChoices, declared, install_lists,
};
use buildmend_host::files;
use buildmend_model::{
    BuildSystem, Fix, Origin, PlanChange, SandboxKind, Source, Stage, Target, Tool, Toolchain,
    names,
};
use camino::Utf8Path;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::Builder;
use crate::project_files;

impl Builder<'_> {
    pub fn facts(&self) -> ProjectFacts {
        let (root, project) = self.source_folder();
        let read = |path: &Utf8Path| files::read_contained(&root, project.join(path));
        let script = match self.project.system {
            BuildSystem::Python => read("setup.py".into()),
            BuildSystem::Cargo => read("build.rs".into()),
            _ => None,
        };
        let unchanged = self.plan(&[]);
        let mut plan_changes = PlanChange::ALL.to_vec();
        plan_changes.retain(|change| self.plan(&[Fix::plan(*change)]) != unchanged);
        if self.project.system == BuildSystem::Python {
            plan_changes.push(PlanChange::AnyNumpy);
        }
        if self
            .build_env
            .torch()
            .is_some_and(|torch| torch.cuda.is_some())
        {
            plan_changes.push(PlanChange::TorchCudaLibraries);
            if script
                .as_ref()
                .is_some_and(|script| script.contains("TORCH_CUDA_ARCH_LIST"))
            {
                plan_changes.push(PlanChange::KnownArchitectures);
            }
        }
        let date = Timestamp::from_second(self.project.epoch).unwrap_or(Timestamp::MAX);
        ProjectFacts {
            name: self.project.name.clone(),
            system: self.project.system,
            platform: self.provisioner.platform,
            target: self.target(),
            own_scripts: self.own_scripts(),
            source: self.source_kind(),
            year: date.to_zoned(TimeZone::UTC).year(),
            written: self.day_of_old_code().map(|day| day.to_string()),
            requirements: declared::requirements(
                self.project.system,
                &project_files::list(&root.join(project)),
                &read,
            ),
            listed: install_lists::read(&root, project, &self.project.name),
            script: script.as_deref().map(Script::parse).unwrap_or_default(),
            switches: self.switches(),
            plan_changes,
            other_plans: self.other_plans(),
            memory_scope: self.memory_scope(),
            user: self.user_choices(),
        }
    }

    fn source_kind(&self) -> SourceKind {
        // A project's sister packages are often published just after it.
        let day = |released: Timestamp| {
            released
                .to_zoned(TimeZone::UTC)
                .date()
                .saturating_add(2.days())
        };
        match self.source.released {
            Some(released) => SourceKind::Release {
                day: day(released).to_string(),
            },
            None if self.source.is_a_folder() => SourceKind::Folder,
            None if matches!(self.request.source, Source::Git { .. }) => SourceKind::Git,
            None => SourceKind::Archive,
        }
    }

    fn memory_scope(&self) -> String {
        let toolchains: Vec<String> = self
            .request
            .toolchains
            .iter()
            .map(ToString::to_string)
            .collect();
        format!(
            "{} {} {} {}",
            self.build_env.base_id(),
            self.provisioner.platform.arch(),
            self.project.system.name(),
            toolchains.join(" ")
        )
    }

    fn user_choices(&self) -> UserChoices {
        // The build's own request also has what repair has chosen since.
        let (request, runs_in_place) = (&self.first.request, self.workspace.is_in_place());
        let is_their_own =
            |toolchain: &Toolchain| !matches!(toolchain, Toolchain::Host | Toolchain::Pin(..));
        // The machine's own compilers may be what an experiment is about.
        let compares_the_host =
            self.scheduling.is_some() && request.toolchains.contains(&Toolchain::Host);
        let chose_all = compares_the_host || request.toolchains.iter().any(is_their_own);
        let chose = |tool| chose_all || request.pinned(tool).is_some();
        let mut can_pin = vec![Origin::Cargo, Origin::Pypi];
        can_pin.retain(|origin| {
            self.system.can_pin(*origin, &self.build_env) && !self.lockfiles.are_given()
        });
        let may_move = !chose_all
            && !request.toolchains.contains(&Toolchain::Host)
            && !request.is_of_an_experiment()
            && !runs_in_place;
        let names_a_compiler = request
            .given
            .iter()
            .any(|fix| fix.sets("CC") || fix.sets("CXX"));
        let makes_a_wheel = self.project.system == BuildSystem::Python;
        // A wheel that is handed over has to suit this machine's Python.
        let allows_another_python = may_move
            && request.python.is_none()
            && !chose(Tool::Python)
            && !(makes_a_wheel && self.install);
        let has_only_the_host = self
            .provisioner
            .sandbox()
            .is_ok_and(|sandbox| sandbox.kind() == SandboxKind::Landlock);
        let is_tied_to_this_machine = has_only_the_host
            || request.gpu
            || request.target.is_some()
            || !request.local_paths().is_empty()
            || request.given.iter().any(Fix::is_a_system_package);
        UserChoices {
            given: self.build_env.given().into(),
            secrets: request.secret_env.names().map(Into::into).collect(),
            strictness: Strictness::of(request, || self.build_files()),
            can_pin,
            chose_rust: chose(Tool::Rust),
            chose_a_compiler: chose(Tool::Gcc) || chose(Tool::Clang),
            has_a_python: self.build_env.python.is_some(),
            allows_another_compiler: may_move
                && !chose(Tool::Gcc)
                && !chose(Tool::Clang)
                && !names_a_compiler,
            allows_another_python,
            allows_another_base: request.has_default_base
                && may_move
                && !is_tied_to_this_machine
                && (allows_another_python || !makes_a_wheel),
            allows_patches: request.may_patch,
            lowest_versions: self.lowest_versions(),
            allows_any_workaround: self.allows_any_workaround(),
            gave_places: runs_in_place || self.was_given_places(),
            runs_in_place,
            wants_cuda: request.with.iter().any(|name| name == "cuda")
                && self.build_env.resolved_env().cuda.is_none(),
            cuda_archs: request.cuda_archs.clone(),
        }
    }

    fn lowest_versions(&self) -> BTreeMap<String, String> {
        let Some(python) = &self.build_env.python else {
            return BTreeMap::new();
        };
        let mut versions = python.users_packages.clone();
        if python.is_isolated {
            versions.extend(self.request.lowest_versions.clone());
        }
        // An isolated build has its own tools, and meets the user's packages only when it is imported.
        versions.retain(|name, _| {
            components::with_id(name)
                .is_some_and(|component| component.is_needed_to_run || !python.is_isolated)
        });
        versions
    }

    fn was_given_places(&self) -> bool {
        let request = &self.request;
        let leads_elsewhere = |fix: &Fix| {
            let holds_a_path = fix
                .as_variable()
                .is_some_and(|variable| variable.value.contains('/'));
            holds_a_path || fix.is_search_path() || fix.is_a_system_package()
        };
        let stops_early =
            request.ends_with(&Stage::Patch.into()) || request.ends_with(&Stage::Fetch.into());
        request.given.iter().any(leads_elsewhere)
            || !request.mounts.is_empty()
            || request.python.is_some()
            || !request.arguments.is_empty()
            || !request.hooks.is_empty()
            || stops_early
    }

    /// The text of each file that says how the project is built.
    fn build_files(&self) -> Vec<String> {
        let project = self.workspace.source().join(&self.source.subdirectory);
        let mut names = project_files::list(&project);
        names.retain(|file| project_files::is_a_build_file(file));
        names
            .iter()
            .filter_map(|file| files::read_contained(&project, file))
            .collect()
    }

    /// That of `--target`, or of a compiler that the user's arguments or variables name, perhaps in a file.
    fn target(&self) -> Option<Target> {
        let (root, project) = self.source_folder();
        let variables = self.request.given.iter().filter_map(Fix::as_variable);
        let mut words: Vec<String> = variables.map(|variable| variable.value.clone()).collect();
        for argument in &self.request.arguments {
            let file = argument.rsplit('=').next().unwrap_or(argument);
            if argument.to_lowercase().contains("toolchain")
                || argument.contains("cross")
                || file.ends_with(".ini")
            {
                words.extend(files::read_contained(&root, project.join(file)));
            }
            words.push(argument.clone());
        }
        self.request
            .target
            .or_else(|| Target::named_in(&words.join("\n"), self.provisioner.platform))
    }

    fn own_scripts(&self) -> Vec<String> {
        let (root, project) = self.source_folder();
        let is_a_script = |name: &String| {
            let may_be = matches!(
                Utf8Path::new(name).extension(),
                None | Some("sh" | "pl" | "py")
            );
            let has_the_mark = || {
                files::read_contained(&root, project.join(name))
                    .is_some_and(|text| text.starts_with("#!"))
            };
            may_be
                && names::is_package(name)
                && name != "configure"
                && !has_another_end(name)
                && has_the_mark()
        };
        let mut names = files::names_in(&root.join(project));
        names.retain(is_a_script);
        names
    }
}
