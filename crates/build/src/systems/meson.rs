//! Meson, with Ninja.

use buildmend_model::plan::BUILD_FOLDER;
use buildmend_model::{BuildSystem, PhaseKind, Plan, Request, Result, Stage, Step, names};
use buildmend_provision::{Prerequisites, Spec};

use super::{Folder, INSTALLED, System, captured, for_the_mode, run_step, run_steps};
use crate::products::{self, Product};
use crate::runner::{Flow, Runner};
use crate::workspace::{OUT, Workspace};

pub(super) struct Meson {
    description: String,
}

pub(super) fn read(folder: Folder, _: &Request) -> Result<Box<dyn System>> {
    Ok(Box::new(Meson::read(&folder)))
}

impl Meson {
    pub(super) fn read(folder: &Folder) -> Self {
        Self {
            description: folder.read("meson.build").unwrap_or_default(),
        }
    }
}

impl System for Meson {
    fn kind(&self) -> BuildSystem {
        BuildSystem::Meson
    }

    fn identity(&self) -> (Option<String>, Option<String>) {
        let name = captured(r"\bproject\s*\(\s*'([^']+)'", &self.description);
        (
            name,
            captured(
                r"\bproject\s*\([^)]*?\bversion\s*:\s*'(\d[^']*)'",
                &self.description,
            ),
        )
    }

    fn needs(&self, _: &Request) -> Prerequisites {
        let versions = captured(r"\bmeson_version\s*:\s*'([^']+)'", &self.description)
            .map(|text| text.replace(' ', ""));
        let meson = Spec::new(
            "meson",
            versions
                .filter(|text| names::is_constraint(text))
                .unwrap_or_default(),
        );
        Prerequisites {
            tools: vec![meson, Spec::new("ninja", "")],
            compile_cache: true,
            ..Prerequisites::default()
        }
    }

    fn plan(&self, request: &Request) -> Plan {
        let steps = [
            Step::new(Stage::Configure, ["meson", "setup", BUILD_FOLDER]).with(&request.arguments),
            Step::new(Stage::Build, ["ninja", "-C", BUILD_FOLDER])
                .with_in_the_sandbox(&["-k", "0"]),
            Step::new(
                Stage::Test,
                ["meson", "test", "-C", BUILD_FOLDER, "--print-errorlogs"],
            ),
            Step::new(
                Stage::Install,
                [
                    "meson",
                    "install",
                    "-C",
                    BUILD_FOLDER,
                    "--destdir",
                    &format!("{OUT}/{INSTALLED}"),
                ],
            ),
        ];
        for_the_mode(request, steps)
    }

    /// Ninja takes its number of jobs from no variable.
    fn run(&self, runner: &mut Runner<'_>) -> Flow {
        run_steps(runner, |runner, step| match step.kind() {
            PhaseKind::Build => run_step(
                runner,
                &step
                    .clone()
                    .with_in_the_sandbox(&["-j", &runner.jobs.to_string()]),
            ),
            _ => run_step(runner, step),
        })
    }

    fn products(&self, workspace: &Workspace) -> Vec<Product> {
        products::installed_or_built(
            &workspace.path("out"),
            INSTALLED,
            &workspace.path("out"),
            "build",
        )
    }
}
