//! make, alone or after a `configure` script. It builds in the source, since many Makefiles can do nothing else.

mod targets;

use buildmend_model::{BuildSystem, Mode, Request};
use buildmend_provision::{Needs, Spec};

use targets::Targets;

use super::{Folder, INSTALLED, System, captured, made, native_phases};
use crate::products::{self, Product};
use crate::runner::{Flow, Runner};
use crate::workspace::{OUT, Workspace};

pub(super) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// Runs `make install` if the Makefile has that target.
const INSTALL: &str = r#"make -q install 2>&1 | grep -q "No rule to make target .install.\." || exec make install "$@"
echo "the Makefile has no target: install""#;

pub(super) struct Make {
    folder: Folder,
    kind: BuildSystem,
    /// `configure.ac`, if there is one.
    autoconf: String,
}

impl Make {
    pub(super) fn read(folder: Folder, kind: BuildSystem) -> Self {
        let autoconf = folder.read("configure.ac").or_else(|| folder.read("configure.in")).unwrap_or_default();
        Self { folder, kind, autoconf }
    }

    fn configuring(&self) -> &'static [&'static str] {
        match self.kind {
            BuildSystem::Autotools if self.folder.has("configure") => &["configure"],
            BuildSystem::Autotools => &["autoreconf", "configure"],
            _ => &[],
        }
    }

    fn makefile(&self) -> &'static str {
        MAKEFILES.into_iter().find(|name| self.folder.has(name)).unwrap_or("Makefile")
    }

    fn build(&self, runner: &mut Runner<'_>, arguments: &[&str]) -> Flow {
        let make = |runner: &Runner<'_>, goal: &[&str]| runner.job([&["make", "-k"], arguments, goal].concat());
        runner.checked_phase("build", make(runner, &[]), |runner| {
            if targets::names_a_goal(arguments) {
                return Ok(());
            }
            let has_made_nothing = made::uncompiled_code(runner).is_some();
            // Asking make takes a moment, which the usual Makefile can be spared.
            let text = self.folder.read(self.makefile()).unwrap_or_default();
            if has_made_nothing || targets::may_leave_all_out(&text) {
                match Targets::of(runner, arguments)?.beyond_the_default() {
                    Some(goal) if has_made_nothing => {
                        runner.redo(
                            make(runner, &[goal]),
                            &format!("the default target built nothing, so `{goal}` is made"),
                        )?;
                    }
                    Some("all") => {
                        runner.attempt.work.left_out.push("the target `all`, which is not the default".into())
                    }
                    _ => {}
                }
            }
            made::check(runner)
        })
    }

    /// Runs each of the usual targets, one after another, since `check` is often a linter beside the tests.
    fn test(&self, runner: &mut Runner<'_>, variables: &[&str]) -> Flow {
        let targets = Targets::of(runner, variables)?;
        let (names, mut commands) = (targets.for_tests(), Vec::new());
        for name in &names {
            let mut command = vec!["make".to_owned()];
            // A folder of that name would pass for the target, already made.
            if self.folder.root.join(&self.folder.subdirectory).join(name).is_dir() {
                let phony = runner.workspace.helper(&format!("{name}.mk"), &format!(".PHONY: {name}\n"))?;
                command.extend(["-f".into(), self.makefile().into(), "-f".into(), phony]);
            }
            commands.push(
                [command, [&[*name, "VERBOSE=1"], variables].concat().into_iter().map(Into::into).collect()].concat(),
            );
        }
        let job = match commands.as_slice() {
            [] => runner.job(["echo", "the Makefile has no target check, test or tests"]),
            [only] => runner.job(only),
            several => {
                let step = |command: &Vec<String>| shlex::try_join(command.iter().map(String::as_str));
                let steps: String =
                    several.iter().flat_map(step).map(|step| format!("{step} || status=$?; ")).collect();
                runner.job(["sh", "-c", &format!("status=0; {steps}exit $status")])
            }
        };
        // automake has a `check` for every project, and a catch-all rule has any target.
        let may_be_empty = self.folder.has("Makefile.am") || !names.iter().all(|name| targets.has(name));
        runner.checked_phase("test", job, |runner| {
            let output = runner.latest_output();
            let has_done_something = |name: &&&str| {
                let idle = [format!("make: Nothing to be done for '{name}'"), format!("make: '{name}' is up to date")];
                // `test: test.c` builds a program, and runs none.
                let made = runner.workspace.path("src").join(&self.folder.subdirectory).join(name);
                let has_only_compiled = products::is_a_program(&made) || may_be_empty;
                let has_run_nothing = runner.is_traced() && !runner.activity.ran_its_own_program;
                !(idle.iter().any(|line| output.contains(line)) || (has_only_compiled && has_run_nothing))
            };
            let ran: Vec<String> = names.iter().filter(has_done_something).map(|name| format!("make {name}")).collect();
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

impl System for Make {
    fn kind(&self) -> BuildSystem {
        self.kind
    }

    fn identity(&self) -> (Option<String>, Option<String>) {
        let name = captured(r"AC_INIT\(\s*\[?([\w .+-]+)\]?\s*,", &self.autoconf);
        (name, captured(r"AC_INIT\([^,]*,\s*\[?(\d[\w.-]*)", &self.autoconf))
    }

    fn needs(&self, _: &Request) -> Needs {
        let mut needs = Needs { basics: vec!["make"], compile_cache: true, ..Needs::default() };
        if self.configuring().contains(&"autoreconf") {
            let oldest = captured(r"AC_PREREQ\(\s*\[?(\d+\.\d+)", &self.autoconf).map(|version| format!(">={version}"));
            needs.tools = vec![Spec::new("autoconf", oldest.unwrap_or_default())];
            needs.tools.extend(["automake", "libtool", "m4"].map(|name| Spec::new(name, "")));
        }
        needs
    }

    fn phases(&self, mode: Mode) -> Vec<&'static str> {
        native_phases(self.configuring(), mode)
    }

    fn run(&self, runner: &mut Runner<'_>) -> Flow {
        runner.environment.set_default("MAKEFLAGS", format!("-j{}", runner.jobs));
        let mut arguments: Vec<&str> = runner.request.arguments.iter().map(String::as_str).collect();
        if self.configuring().contains(&"autoreconf") {
            // The macros of the base's packages, pkg-config's among them.
            runner.environment.prepend("ACLOCAL_PATH", "/usr/share/aclocal");
            let script = ["autogen.sh", "bootstrap", "bootstrap.sh"].into_iter().find(|name| self.folder.has(name));
            let command = script.map_or("autoreconf --force --install".into(), |script| {
                format!("chmod +x {script}; NOCONFIGURE=1 ./{script}")
            });
            runner.phase("autoreconf", runner.job(["sh", "-c", &command]))?;
        }
        if self.kind == BuildSystem::Autotools {
            // A zip file does not keep a script's right to run.
            let configure = ["sh", "-c", r#"chmod +x configure; exec ./configure "$@""#, "sh"];
            runner.phase("configure", runner.job(configure.into_iter().chain(std::mem::take(&mut arguments))))?;
        }
        self.build(runner, &arguments)?;
        // Of the user's arguments only the variables hold for other targets.
        arguments.retain(|argument| argument.contains('='));
        if runner.request.mode == Mode::Test {
            self.test(runner, &arguments)?;
        }
        if runner.install {
            let install = ["sh", "-c", INSTALL, "sh", &format!("DESTDIR={OUT}/{INSTALLED}")];
            runner.phase("install", runner.job([install.as_slice(), &arguments].concat()))?;
        }
        Ok(())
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
