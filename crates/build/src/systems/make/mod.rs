//! make, alone or after what writes its Makefile. It builds in the source, since many Makefiles can do nothing else.

mod generators;
mod makefiles;
mod targets;

use buildmend_model::shell::quoted;
use buildmend_model::{BuildSystem, PhaseKind, Plan, PlanChange, Request, Result, Stage, Step};
use buildmend_provision::{Prerequisites, Spec};
use targets::Targets;

use super::{Folder, INSTALLED, System, captured, for_the_mode, made, run_step, run_steps};
use crate::emulation;
use crate::products::{self, Product};
use crate::runner::{Flow, Runner};
use crate::workspace::{OUT, Workspace};

/// Runs `make install` if the Makefile has that target.
const INSTALL: &str = r#"make -q install "$@" 2>&1 | grep -q "No rule to make target .install.\." || exec make install "$@"
echo "the Makefile has no target: install""#;

/// Stands in the plan until the Makefile has been asked for its targets.
const TEST: [&str; 2] = ["make", "check"];
const BASH: &str = "SHELL=/bin/bash";

pub(super) struct Make {
    folder: Folder,
    kind: BuildSystem,
    /// `configure.ac`, if there is one.
    autoconf: String,
    /// qmake's project file, or a Makefile under a name that make does not look for.
    file: Option<String>,
}

pub(super) fn has_a_makefile(folder: &Folder) -> bool {
    makefiles::USUAL.iter().any(|name| folder.has(name))
}

pub(super) fn has_a_makefile_for_linux(folder: &Folder) -> bool {
    !makefiles::for_linux(folder.names()).is_empty()
}

pub(super) fn has_a_qmake_project(folder: &Folder) -> bool {
    !generators::qmake_projects(folder).is_empty()
}

pub(super) fn has_a_configure_script(folder: &Folder) -> bool {
    ["configure", "configure.ac", "configure.in"]
        .iter()
        .any(|name| folder.has(name))
}

pub(super) fn read(folder: Folder, request: &Request) -> Result<Box<dyn System>> {
    Ok(Box::new(Make {
        file: makefiles::unusual(&folder, request)?,
        ..Make::read(folder, BuildSystem::Make)
    }))
}

pub(super) fn read_qmake(folder: Folder, request: &Request) -> Result<Box<dyn System>> {
    Ok(Box::new(Make {
        file: generators::qmake_project(&folder, request)?,
        ..Make::read(folder, BuildSystem::Qmake)
    }))
}

pub(super) fn read_imake(folder: Folder, _: &Request) -> Result<Box<dyn System>> {
    Ok(Box::new(Make::read(folder, BuildSystem::Imake)))
}

pub(super) fn read_makemaker(folder: Folder, _: &Request) -> Result<Box<dyn System>> {
    Ok(Box::new(Make::read(folder, BuildSystem::Makemaker)))
}

pub(super) fn read_autotools(folder: Folder, _: &Request) -> Result<Box<dyn System>> {
    Ok(Box::new(Make::read(folder, BuildSystem::Autotools)))
}

impl Make {
    fn read(folder: Folder, kind: BuildSystem) -> Self {
        let autoconf = folder
            .read("configure.ac")
            .or_else(|| folder.read("configure.in"))
            .unwrap_or_default();
        Self {
            folder,
            kind,
            autoconf,
            file: None,
        }
    }

    fn needs_autoreconf(&self) -> bool {
        self.kind == BuildSystem::Autotools && !self.folder.has("configure")
    }

    /// The user's arguments go to what writes the Makefile, where there is such a step.
    fn arguments_of_make<'a>(&'a self, request: &'a Request) -> Vec<&'a str> {
        let all = self
            .file
            .iter()
            .flat_map(|file| ["-f", file])
            .chain(request.arguments.iter().map(String::as_str));
        all.filter(|_| self.kind == BuildSystem::Make).collect()
    }

    /// Only these hold for other targets: the variables, and which Makefile it is.
    fn variables_of_make<'a>(&'a self, request: &'a Request) -> Vec<&'a str> {
        let all = self.arguments_of_make(request);
        let before = std::iter::once("").chain(all.iter().copied());
        let holds = |(word, before): &(&&str, &str)| {
            word.contains('=') || [**word, *before].contains(&"-f")
        };
        all.iter()
            .zip(before)
            .filter(holds)
            .map(|(word, _)| *word)
            .collect()
    }

    fn makefile(&self) -> &str {
        let unusual = self
            .file
            .as_deref()
            .filter(|_| self.kind == BuildSystem::Make);
        unusual
            .or(makefiles::USUAL
                .into_iter()
                .find(|name| self.folder.has(name)))
            .unwrap_or("Makefile")
    }

    fn build(&self, runner: &mut Runner<'_>, step: &Step) -> Flow {
        let arguments = &self.arguments_of_make(runner.request);
        runner.checked_phase(
            step.name.clone(),
            runner.job(step.command_in_the_sandbox()),
            |runner| {
                if targets::names_a_goal(arguments) {
                    return Ok(());
                }
                let has_made_nothing = made::uncompiled_code(runner).is_some();
                // Asking make takes a moment, which the usual Makefile can be spared.
                let text = self.folder.read(self.makefile()).unwrap_or_default();
                if has_made_nothing || targets::may_leave_all_out(&text) {
                    let targets = Targets::of(runner, arguments)?;
                    match targets
                        .beyond_the_default()
                        .or(targets.has(targets::LINUX).then_some(targets::LINUX))
                    {
                        Some(goal) if has_made_nothing => {
                            let (step, why) = (
                                step.clone().with(&[goal]),
                                format!("the default target built nothing, so `{goal}` is made"),
                            );
                            runner.revise_the_plan(&step);
                            runner.redo(runner.job(step.command_in_the_sandbox()), &why)?;
                        }
                        Some("all") => runner
                            .attempt
                            .work
                            .left_out
                            .push("the target `all`, which is not the default".into()),
                        _ => {}
                    }
                }
                made::check(runner)
            },
        )
    }

    /// Runs each of the usual targets, one after another, since `check` is often a linter beside the tests.
    fn test(&self, runner: &mut Runner<'_>, planned: &Step) -> Flow {
        let variables =
            &Vec::from_iter(planned.command.iter().skip(TEST.len()).map(String::as_str));
        let targets = Targets::of(runner, variables)?;
        let (names, mut plain, mut sealed) = (targets.for_tests(), Vec::new(), Vec::new());
        for name in &names {
            let mut step = Step::new(Stage::Test, ["make", name])
                .with(variables)
                .with_in_the_sandbox(&["VERBOSE=1"]);
            // A folder of that name would pass for the target, already made.
            if self
                .folder
                .root
                .join(&self.folder.subdirectory)
                .join(name)
                .is_dir()
            {
                let phony = runner
                    .workspace
                    .helper(&format!("{name}.mk"), &format!(".PHONY: {name}\n"))?;
                let own = if variables.contains(&"-f") {
                    &[][..]
                } else {
                    &["-f", self.makefile()]
                };
                step = step
                    .with_in_the_sandbox(own)
                    .with_in_the_sandbox(&["-f", &phony]);
            }
            sealed.push(step.command_in_the_sandbox());
            plain.push(step.command);
        }
        let plain = emulation::exported(runner.request, one_after_another(&plain));
        runner.revise_the_plan(&Step::new(Stage::Test, plain));
        let sealed = one_after_another(&sealed);
        let job = runner.job(emulation::sealed(runner.request, runner.workspace, sealed)?);
        // automake has a `check` for every project, and a catch-all rule has any target.
        let may_be_empty = self.folder.has("Makefile.am")
            || self.kind == BuildSystem::Qmake
            || !names.iter().all(|name| targets.has(name));
        runner.checked_phase(Stage::Test, job, |runner| {
            let output = runner.latest_output();
            let has_done_something = |name: &&&str| {
                let idle = [
                    format!("make: Nothing to be done for '{name}'"),
                    format!("make: '{name}' is up to date"),
                ];
                // `test: test.c` builds a program, and runs none.
                let made = runner
                    .workspace
                    .path("src")
                    .join(&self.folder.subdirectory)
                    .join(name);
                let has_only_compiled = products::is_a_program(&made) || may_be_empty;
                let has_run_nothing = runner.is_traced() && !runner.activity.ran_its_own_program;
                !(idle.iter().any(|line| output.contains(line))
                    || (has_only_compiled && has_run_nothing))
            };
            let ran: Vec<String> = names
                .iter()
                .filter(has_done_something)
                .map(|name| format!("make {name}"))
                .collect();
            match runner.attempt.work.tests {
                Some(0) => return Err(runner.no_tests()),
                None if ran.is_empty() => return Err(runner.no_tests()),
                None => runner.attempt.work.uncounted_tests = ran,
                Some(_) => {}
            }
            Ok(())
        })
    }
}

/// A command that runs each of `commands`, and fails if any does.
fn one_after_another(commands: &[Vec<String>]) -> Vec<String> {
    let line = |command: &Vec<String>| {
        command
            .iter()
            .map(|word| quoted(word))
            .collect::<Vec<_>>()
            .join(" ")
    };
    match commands {
        [] => vec![
            "echo".into(),
            "the Makefile has no target check, test or tests".into(),
        ],
        [only] => only.clone(),
        several => {
            let lines: String = several
                .iter()
                .map(|command| line(command) + " || status=$?; ")
                .collect();
            vec![
                "sh".into(),
                "-c".into(),
                format!("status=0; {lines}exit $status"),
            ]
        }
    }
}

impl System for Make {
    fn kind(&self) -> BuildSystem {
        self.kind
    }

    fn identity(&self) -> (Option<String>, Option<String>) {
        let name = captured(r"AC_INIT\(\s*\[?([\w .+-]+)\]?\s*,", &self.autoconf);
        (
            name,
            captured(r"AC_INIT\([^,]*,\s*\[?(\d[\w.-]*)", &self.autoconf),
        )
    }

    fn needs(&self, _: &Request) -> Prerequisites {
        let mut needs = Prerequisites {
            basics: vec!["make"],
            compile_cache: true,
            ..Prerequisites::default()
        };
        if self.needs_autoreconf() {
            let oldest = captured(r"AC_PREREQ\(\s*\[?(\d+\.\d+)", &self.autoconf)
                .map(|version| format!(">={version}"));
            needs.tools = vec![Spec::new("autoconf", oldest.unwrap_or_default())];
            needs
                .tools
                .extend(["automake", "libtool", "m4"].map(|name| Spec::new(name, "")));
        }
        needs
    }

    fn plan(&self, request: &Request) -> Plan {
        self.changed_plan(request, &[])
    }

    fn changed_plan(&self, request: &Request, changes: &[PlanChange]) -> Plan {
        let mut steps = match self.kind {
            BuildSystem::Autotools => generators::autotools(&self.folder, request, changes),
            BuildSystem::Qmake => vec![generators::qmake(self.file.as_deref(), request)],
            BuildSystem::Makemaker => {
                vec![Step::new(Stage::Configure, ["perl", "Makefile.PL"]).with(&request.arguments)]
            }
            BuildSystem::Imake => {
                vec![Step::new(Stage::Configure, ["xmkmf", "-a"]).with(&request.arguments)]
            }
            _ => Vec::new(),
        };
        steps.splice(0..0, generators::preparation(self.kind, changes));
        let root = if self.kind == BuildSystem::Qmake {
            "INSTALL_ROOT"
        } else {
            "DESTDIR"
        };
        let shell = changes.contains(&PlanChange::Bash).then_some(BASH);
        let variables = Vec::from_iter(shell.into_iter().chain(self.variables_of_make(request)));
        let destination = format!("{root}={OUT}/{INSTALLED}");
        let make = ["make"]
            .into_iter()
            .chain(changes.contains(&PlanChange::SerialMake).then_some("-j1"))
            .chain(shell);
        let arguments = self.arguments_of_make(request);
        let is_for_linux = changes.contains(&PlanChange::MakeLinux)
            && !targets::names_a_goal(&arguments)
            && self
                .folder
                .read(self.makefile())
                .is_some_and(|text| targets::has_a_rule_for_linux(&text));
        steps.extend([
            Step::new(Stage::Build, make)
                .with(&arguments)
                .with(is_for_linux.then_some(targets::LINUX).as_slice())
                .with_in_the_sandbox(&["-k"]),
            Step::new(Stage::Test, TEST).with(&variables),
            Step::new(Stage::Install, ["sh", "-c", INSTALL, "sh", &destination]).with(&variables),
        ]);
        for_the_mode(request, steps)
    }

    fn run(&self, runner: &mut Runner<'_>) -> Flow {
        runner
            .environment
            .set_default("MAKEFLAGS", format!("-j{}", runner.jobs));
        if self.needs_autoreconf() {
            // The macros of the base's packages, pkg-config's among them.
            runner
                .environment
                .prepend("ACLOCAL_PATH", "/usr/share/aclocal");
        }
        run_steps(runner, |runner, step| match step.kind() {
            PhaseKind::Build => self.build(runner, step),
            PhaseKind::Test => self.test(runner, step),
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
