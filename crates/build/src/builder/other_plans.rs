//! The other ways to build a project: by its own instructions, by another build system, or in a directory below.

use buildmend_facts::OtherPlan;
use buildmend_facts::instructions::{self, Instructions};
use buildmend_host::files;
use buildmend_model::BuildSystem;
use buildmend_model::transcript::in_source;
use camino::{Utf8Path, Utf8PathBuf};

use super::Builder;
use super::project_folder::is_settled;
use crate::systems::{self, Folder, Vendored, is_aside};

impl Builder<'_> {
    pub(super) fn folder(&self) -> Folder {
        Folder {
            root: self.workspace.source(),
            subdirectory: self.source.subdirectory.clone(),
        }
    }

    /// The folder that the user named, and the way from there to the one that it is built in.
    pub(super) fn top_and_directory(&self) -> (Folder, &Utf8Path) {
        let top = Folder {
            subdirectory: self.first.top.clone(),
            ..self.folder()
        };
        (
            top,
            self.source
                .subdirectory
                .strip_prefix(&self.first.top)
                .unwrap_or("".into()),
        )
    }

    fn vendored(&self) -> &Vendored {
        self.vendored
            .get_or_init(|| Vendored::of(&self.top_and_directory().0))
    }

    pub(super) fn other_plans(&self) -> Vec<OtherPlan> {
        let (asked, used) = (&self.asked, self.project.system);
        let has = |name: &&str| {
            self.workspace
                .source()
                .join(&self.source.subdirectory)
                .join(name)
                .is_file()
        };
        // A setup.py beside these is often only for the bindings, and needs the library to be built first.
        let is_for_bindings = used == BuildSystem::Python
            && asked.python.is_none()
            && self.source.released.is_none()
            && ["configure", "CMakeLists.txt"].iter().any(has)
            && !systems::drives_cmake(&self.folder());
        if is_settled(asked)
            || self.workspace.is_in_place()
            || asked.until.is_some()
            || asked.is_of_an_experiment()
            || (used.has_a_registry() && !is_for_bindings)
        {
            return Vec::new();
        }
        // A rebuild asks whether those very rules pass.
        if used == BuildSystem::DebianRules {
            return Vec::new();
        }
        let mut plans = self.instructed_plans();
        for (system, below) in systems::alternatives(&self.folder(), used, &self.source.name) {
            plans.push(OtherPlan {
                system,
                fewest_sources: below
                    .as_ref()
                    .map_or(1, |below| self.fewest_sources_of(below)),
                is_the_only_one: below
                    .as_ref()
                    .is_some_and(|below| self.leaves_the_code_to(below)),
                below,
                instructions: None,
                has_the_same_files: false,
            });
        }
        plans
    }

    /// Those of its own files, and then, if the first plan was one of them, the one that buildmend would have found.
    fn instructed_plans(&self) -> Vec<OtherPlan> {
        let (top, directory) = self.top_and_directory();
        let current = Instructions {
            arguments: self.request.arguments.clone(),
            command: self.request.command.clone(),
            ..Instructions::usual(self.project.system, directory)
        };
        let mut all = instructions::read(&top.root.join(&top.subdirectory));
        if self.request.instructions.is_some() {
            let located = systems::main_build_below(&top, &self.source.name);
            all.extend(located.map(|(system, below)| Instructions::usual(system, &below)));
        }
        let vendored = self.vendored();
        all.retain(|plan| {
            !plan.is_by_hand
                && !vendored.holds(&plan.directory)
                && !plan.runs_the_same_as(&current)
                && !plan.directory.iter().any(is_aside)
        });
        let as_a_plan = |plan: Instructions| OtherPlan {
            system: plan.system,
            below: None,
            fewest_sources: vendored.fewest_sources(),
            is_the_only_one: directory == ""
                && plan.directory != ""
                && self.leaves_the_code_to(&plan.directory),
            has_the_same_files: (plan.system, &plan.directory)
                == (current.system, &current.directory)
                && plan.only_sets_options(),
            instructions: Some(plan),
        };
        all.into_iter().map(as_a_plan).collect()
    }

    /// Whether a plan that the user did not choose has compiled its vendored code, and next to none of its own.
    pub(super) fn has_built_only_what_is_vendored(&self) -> bool {
        let (top, directory) = self.top_and_directory();
        if self.request.instructions.is_none() && directory == "" {
            return false;
        }
        let (vendored, start) = (self.vendored(), in_source(&top.subdirectory));
        let compiled = self.activity.sources.iter();
        let (theirs, own): (Vec<_>, Vec<_>) = compiled
            .filter_map(|source| source.strip_prefix(&start).ok())
            .partition(|source| vendored.holds(source));

        !theirs.is_empty() && (own.len() as u64) < vendored.fewest_sources()
    }

    fn main_sources(&self, directory: &Utf8Path) -> Vec<Utf8PathBuf> {
        systems::main_sources(&Folder {
            subdirectory: directory.into(),
            ..self.folder()
        })
    }

    /// A helper's directory is not the project. A platform's directory compiles more than it holds.
    fn fewest_sources_of(&self, below: &Utf8Path) -> u64 {
        let sources = self.main_sources(&self.source.subdirectory);
        let inside = sources
            .iter()
            .filter(|source| source.starts_with(below))
            .count();
        if inside * 2 > sources.len() {
            return 1;
        }
        inside as u64 + 1
    }

    /// A Makefile at the top may only pack releases.
    fn leaves_the_code_to(&self, below: &Utf8Path) -> bool {
        let (root, project) = self.source_folder();
        let Some(makefile) = files::read_contained(&root, project.join("Makefile")) else {
            return false;
        };
        let signs_of_building = [below.as_str(), "$(CC)", "$(CXX)", "$(MAKE)", ".o", ".c"];
        self.project.system == BuildSystem::Make
            && !signs_of_building.iter().any(|sign| makefile.contains(sign))
    }
}
