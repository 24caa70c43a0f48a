//! CMake, with Ninja unless the project works only with make.

use buildmend_model::plan::BUILD_FOLDER;
use buildmend_model::{BuildSystem, Plan, PlanChange, Request, Result, Stage, Step, names};
use buildmend_provision::{Prerequisites, Spec};

use super::{Folder, INSTALLED, System, captured, for_the_mode};
use crate::products::{self, Product};
use crate::workspace::{OUT, Workspace};

pub(super) struct Cmake {
    lists: String,
}

pub(super) fn read(folder: Folder, _: &Request) -> Result<Box<dyn System>> {
    Ok(Box::new(Cmake::read(&folder)))
}

impl Cmake {
    pub(super) fn read(folder: &Folder) -> Self {
        let text = folder.read("CMakeLists.txt").unwrap_or_default();
        Self {
            lists: text
                .lines()
                .filter(|line| !line.trim_start().starts_with('#'))
                .collect::<Vec<_>>()
                .join("\n"),
        }
    }

    /// CMake 4 refuses projects that ask for less than 3.5, and vendored ones often do, so it is taken only when needed.
    fn versions(&self) -> String {
        let minimum = captured(
            r#"(?i)cmake_minimum_required\s*\(\s*VERSION\s+"?(\d+(?:\.\d+)*)"#,
            &self.lists,
        )
        .unwrap_or_default();
        match names::version_numbers(&minimum).as_slice() {
            [major, ..] if *major >= 4 => format!(">={minimum}"),
            [3, minor, ..] if *minor >= 21 => format!(">={minimum},<4"),
            _ => ">=3.21,<4".into(),
        }
    }

    pub(super) fn tools(&self) -> Vec<Spec> {
        vec![Spec::new("cmake", self.versions()), Spec::new("ninja", "")]
    }
}

impl System for Cmake {
    fn kind(&self) -> BuildSystem {
        BuildSystem::Cmake
    }

    fn identity(&self) -> (Option<String>, Option<String>) {
        let name = captured(r#"(?i)\bproject\s*\(\s*"?([\w.+-]+)"#, &self.lists);
        (
            name,
            captured(
                r#"(?i)\bproject\s*\([^)]*?\bVERSION\s+"?(\d[\d.]*)"#,
                &self.lists,
            ),
        )
    }

    fn needs(&self, _: &Request) -> Prerequisites {
        Prerequisites {
            tools: self.tools(),
            compile_cache: true,
            ..Prerequisites::default()
        }
    }

    fn plan(&self, request: &Request) -> Plan {
        self.changed_plan(request, &[])
    }

    fn changed_plan(&self, request: &Request, changes: &[PlanChange]) -> Plan {
        let (generator, keep_going) = match changes.contains(&PlanChange::CmakeWithMake) {
            true => ("Unix Makefiles", &["--", "-k"][..]),
            false => ("Ninja", &["--", "-k", "0"][..]),
        };
        // The build type is left to the project, as by plain CMake: `Release` would compile its assertions out.
        let configure = ["cmake", "-S", ".", "-B", BUILD_FOLDER, "-G", generator];
        let steps = [
            Step::new(Stage::Configure, configure).with(&request.arguments),
            Step::new(Stage::Build, ["cmake", "--build", BUILD_FOLDER])
                .with_in_the_sandbox(keep_going),
            Step::new(
                Stage::Test,
                ["ctest", "--test-dir", BUILD_FOLDER, "--output-on-failure"],
            ),
            Step::new(
                Stage::Install,
                [
                    "env",
                    &format!("DESTDIR={OUT}/{INSTALLED}"),
                    "cmake",
                    "--install",
                    BUILD_FOLDER,
                ],
            ),
        ];
        for_the_mode(request, steps)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_of_cmake_suits_what_the_project_asks_for() {
        for (asked, supplied) in [
            ("cmake_minimum_required(VERSION 3.28)", ">=3.28,<4"),
            (
                "CMAKE_MINIMUM_REQUIRED (VERSION 2.8.12 FATAL_ERROR)",
                ">=3.21,<4",
            ),
            ("cmake_minimum_required(\n  VERSION 4.1...4.2)", ">=4.1"),
            ("project(x)", ">=3.21,<4"),
        ] {
            assert_eq!(
                Cmake {
                    lists: asked.into()
                }
                .versions(),
                supplied
            );
        }
    }
}
