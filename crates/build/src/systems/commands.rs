//! Builds that are a few fixed commands in the source: SCons, Waf, a `build.sh`, `debian/rules`, and a command.

use buildmend_model::{BuildSystem, PhaseKind, Plan, PlanChange, Request, Result, Stage, Step};
use buildmend_provision::{Prerequisites, Spec};

use super::cmake::Cmake;
use super::{Folder, INSTALLED, System, for_the_mode, made, run_step, run_steps};
use crate::products::{self, Product};
use crate::runner::{Flow, Runner};
use crate::workspace::{OUT, Workspace};

const NO_TESTS: [&str; 2] = [
    "echo",
    "no usual command runs these tests: name one in a recipe",
];

struct Commands {
    kind: BuildSystem,
    folder: Folder,
    tools: Vec<Spec>,
    steps: Vec<Step>,
}

/// A build of `steps` that needs no tool beforehand.
pub(super) fn of_steps(kind: BuildSystem, folder: Folder, steps: Vec<Step>) -> Box<dyn System> {
    Box::new(Commands {
        kind,
        folder,
        tools: Vec::new(),
        steps,
    })
}

/// debhelper runs the tests as a part of building, so for those it builds once more, with all but the tests done.
pub(super) fn read_debian_rules(folder: Folder, request: &Request) -> Result<Box<dyn System>> {
    let step = |stage: Stage, before: &str, profiles: &str| {
        let build = "dpkg-buildpackage --no-check-builddeps --no-pre-clean --no-sign --root-command=env --rules-target=build-arch";
        let script = format!(
            r#"{before}DEB_BUILD_OPTIONS="{profiles} $DEB_BUILD_OPTIONS" DEB_BUILD_PROFILES='{profiles}' exec {build} "$@""#
        );
        Step::new(stage, ["sh", "-c", &script, "sh"]).with(&request.arguments)
    };
    let steps = vec![
        step(Stage::Build, "", "nodoc nocheck"),
        step(
            Stage::Test,
            "rm -f debian/*build*-stamp build*-stamp; ",
            "nodoc",
        ),
    ];
    Ok(of_steps(BuildSystem::DebianRules, folder, steps))
}

/// Some packages compile only as they install, so as not to do it twice.
fn build_by_the_rules(runner: &mut Runner<'_>, step: &Step) -> Flow {
    runner.checked_phase(Stage::Build, runner.job(&step.command), |runner| {
        if made::uncompiled_code(runner).is_some() {
            let words = step
                .command
                .iter()
                .map(|word| word.replace("=build-arch", "=install-arch"));
            let installing = Step::new(Stage::Build, words);
            runner.revise_the_plan(&installing);
            let why = "`build-arch` built nothing, so `install-arch` is made";
            runner.redo(runner.job(&installing.command), why)?;
        }
        made::check(runner)
    })
}

pub(super) fn has_an_sconstruct(folder: &Folder) -> bool {
    ["SConstruct", "Sconstruct", "sconstruct"]
        .iter()
        .any(|name| folder.has(name))
}

pub(super) fn read_scons(folder: Folder, request: &Request) -> Result<Box<dyn System>> {
    let steps = vec![
        Step::new(Stage::Build, ["scons"])
            .with(&request.arguments)
            .with_in_the_sandbox(&["-k"]),
    ];
    Ok(Box::new(Commands {
        kind: BuildSystem::Scons,
        folder,
        tools: vec![Spec::new("scons", "")],
        steps,
    }))
}

/// A project usually ships the release of Waf that its script was written for.
pub(super) fn read_waf(folder: Folder, request: &Request) -> Result<Box<dyn System>> {
    let step = |stage: Stage| Step::new(stage, ["python3", "waf", stage.name()]);
    // It unpacks itself beside its own file.
    let copying = [
        "sh",
        "-c",
        r#"cp "$(command -v waf)" waf && exec python3 waf configure "$@""#,
        "sh",
    ];
    let (configure, tools) = match folder.has("waf") {
        true => (step(Stage::Configure), Vec::new()),
        false => (
            Step::new(Stage::Configure, copying),
            vec![Spec::new("waf", "")],
        ),
    };
    let steps = vec![
        configure.with(&request.arguments),
        step(Stage::Build).with_in_the_sandbox(&["-k"]),
        step(Stage::Install).with(&[format!("--destdir={OUT}/{INSTALLED}")]),
    ];
    Ok(Box::new(Commands {
        kind: BuildSystem::Waf,
        folder,
        tools,
        steps,
    }))
}

pub(super) fn read_script(folder: Folder, request: &Request) -> Result<Box<dyn System>> {
    let tools = tools_named_in(&folder.read("build.sh").unwrap_or_default(), &folder);
    let steps = vec![
        Step::new(Stage::Build, folder.command_for_script("build.sh")).with(&request.arguments),
    ];
    Ok(Box::new(Commands {
        kind: BuildSystem::Script,
        folder,
        tools,
        steps,
    }))
}

pub(super) fn read_users(folder: Folder, request: &Request) -> Result<Box<dyn System>> {
    let command = request.command.as_deref().unwrap_or_default();
    let (tools, steps) = (
        tools_named_in(command, &folder),
        vec![Step::new(Stage::Build, ["sh", "-ec", command])],
    );
    Ok(Box::new(Commands {
        kind: BuildSystem::Command,
        folder,
        tools,
        steps,
    }))
}

/// Those that buildmend would supply to a project of their build system. Repair finds any others.
fn tools_named_in(script: &str, folder: &Folder) -> Vec<Spec> {
    let names = |tool: &str| {
        script
            .split(|c: char| c.is_whitespace() || ";&|(".contains(c))
            .any(|word| word == tool)
    };
    let mut tools = if names("cmake") {
        Cmake::read(folder).tools()
    } else {
        Vec::new()
    };
    tools.extend(
        (tools.is_empty() && (names("ninja") || names("meson"))).then(|| Spec::new("ninja", "")),
    );
    tools.extend(
        ["meson", "scons"]
            .into_iter()
            .filter(|tool| names(tool))
            .map(|tool| Spec::new(tool, "")),
    );
    tools
}

impl System for Commands {
    fn kind(&self) -> BuildSystem {
        self.kind
    }

    fn identity(&self) -> (Option<String>, Option<String>) {
        (None, None)
    }

    fn needs(&self, _: &Request) -> Prerequisites {
        // SCons clears the environment of what it runs, so the compile cache would not be reached.
        let compile_cache = self.kind != BuildSystem::Scons;
        Prerequisites {
            tools: self.tools.clone(),
            compile_cache,
            ..Prerequisites::default()
        }
    }

    fn plan(&self, request: &Request) -> Plan {
        let mut steps = self.steps.clone();
        if steps.iter().all(|step| step.kind() != PhaseKind::Test) {
            let place = steps
                .iter()
                .position(|step| step.kind() == PhaseKind::Install);
            steps.insert(
                place.unwrap_or(steps.len()),
                Step::new(Stage::Test, NO_TESTS),
            );
        }
        for_the_mode(request, steps)
    }

    fn changed_plan(&self, request: &Request, changes: &[PlanChange]) -> Plan {
        let mut plan = self.plan(request);
        if changes.contains(&PlanChange::SerialMake) && request.instructions.is_some() {
            for step in plan
                .iter_mut()
                .filter(|step| step.kind() == PhaseKind::Build)
            {
                step.command
                    .splice(0..0, ["env".into(), "MAKEFLAGS=-j1".into()]);
            }
        }
        plan
    }

    fn run(&self, runner: &mut Runner<'_>) -> Flow {
        let jobs = runner.jobs.to_string();
        let environment = &mut runner.environment;
        match self.kind {
            BuildSystem::Scons => environment.set_default("SCONSFLAGS", format!("-j{jobs}")),
            BuildSystem::Waf => environment.set_default("JOBS", jobs),
            BuildSystem::DebianRules => {
                environment.set_default("DEB_BUILD_OPTIONS", format!("parallel={jobs}"))
            }
            BuildSystem::Script => {}
            BuildSystem::Command if runner.request.instructions.is_none() => {}
            _ => environment.set_default("MAKEFLAGS", format!("-k -j{jobs}")),
        }
        run_steps(runner, |runner, step| match step.kind() {
            PhaseKind::Test => {
                runner.checked_phase(Stage::Test, runner.job(&step.command), |runner| {
                    // Only a count shows that these ran any.
                    match runner.attempt.work.tests {
                        None | Some(0) => Err(runner.no_tests()),
                        Some(_) => Ok(()),
                    }
                })
            }
            PhaseKind::Build if self.kind == BuildSystem::DebianRules => {
                build_by_the_rules(runner, step)
            }
            _ => run_step(runner, step),
        })
    }

    fn products(&self, workspace: &Workspace) -> Vec<Product> {
        products::installed_or_built(
            &workspace.path("out"),
            INSTALLED,
            &workspace.path("src"),
            self.folder.subdirectory.as_str(),
        )
    }
}
