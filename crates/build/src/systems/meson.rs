//! Meson, with Ninja.

use buildmend_model::{BuildSystem, Mode, Request, names};
use buildmend_provision::{Needs, Spec};

use super::{Folder, INSTALLED, System, captured, made, native_phases};
use crate::products::{self, Product};
use crate::runner::{Flow, Runner};
use crate::workspace::{OUT, Workspace};

pub(super) struct Meson {
    description: String,
}

impl Meson {
    pub(super) fn read(folder: &Folder) -> Self {
        Self { description: folder.read("meson.build").unwrap_or_default() }
    }
}

impl System for Meson {
    fn kind(&self) -> BuildSystem {
        BuildSystem::Meson
    }

    fn identity(&self) -> (Option<String>, Option<String>) {
        let name = captured(r"\bproject\s*\(\s*'([^']+)'", &self.description);
        (name, captured(r"\bproject\s*\([^)]*?\bversion\s*:\s*'(\d[^']*)'", &self.description))
    }

    fn needs(&self, _: &Request) -> Needs {
        let versions =
            captured(r"\bmeson_version\s*:\s*'([^']+)'", &self.description).map(|text| text.replace(' ', ""));
        let meson = Spec::new("meson", versions.filter(|text| names::is_constraint(text)).unwrap_or_default());
        Needs { tools: vec![meson, Spec::new("ninja", "")], compile_cache: true, ..Needs::default() }
    }

    fn phases(&self, mode: Mode) -> Vec<&'static str> {
        native_phases(&["configure"], mode)
    }

    fn run(&self, runner: &mut Runner<'_>) -> Flow {
        let build = format!("{OUT}/build");
        // With no network a download of a subproject can only fail, and would hide the dependency that is missing.
        let configure = ["meson", "setup", &build, "--wrap-mode=nodownload"];
        runner.phase(
            "configure",
            runner.job(configure.into_iter().chain(runner.request.arguments.iter().map(String::as_str))),
        )?;
        let ninja = runner.job(["ninja", "-C", &build, "-k", "0", "-j", &runner.jobs.to_string()]);
        runner.checked_phase("build", ninja, made::check)?;
        if runner.request.mode == Mode::Test {
            runner.test(runner.job(["meson", "test", "-C", &build, "--print-errorlogs"]))?;
        }
        if runner.install {
            runner.phase(
                "install",
                runner.job(["meson", "install", "-C", &build, "--destdir", &format!("{OUT}/{INSTALLED}")]),
            )?;
        }
        Ok(())
    }

    fn products(&self, workspace: &Workspace) -> Vec<Product> {
        products::installed_or_built(&workspace.path("out"), INSTALLED, &workspace.path("out"), "build")
    }
}
