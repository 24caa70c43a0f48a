//! make, alone or after a `configure` script. It builds in the source, since many Makefiles can do nothing else.

use buildmend_model::{BuildSystem, Mode, Request};
use buildmend_provision::{Needs, Spec};

use super::{Folder, INSTALLED, System, captured, native_phases};
use crate::products::{self, Product};
use crate::runner::{Flow, Runner};
use crate::workspace::{OUT, Workspace};

pub(super) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// Runs make for the first of some targets that the Makefile has. `make -q` exits with 2 for one that it has not.
const FIRST_TARGET: &str = r#"for target in $1; do
    make -q "$target" 2>&1 | grep -q "No rule to make target .$target.\." || { shift; exec make "$target" "$@"; }
done
echo "the Makefile has no target: $1""#;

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
        runner.phase("build", runner.job([&["make", "-k"], arguments.as_slice()].concat()))?;
        // Of the user's arguments only the variables hold for other targets.
        arguments.retain(|argument| argument.contains('='));
        if runner.request.mode == Mode::Test {
            let check = ["sh", "-c", FIRST_TARGET, "sh", "check test", "VERBOSE=1"];
            runner.phase("test", runner.job([check.as_slice(), &arguments].concat()))?;
        }
        if runner.install {
            let install = ["sh", "-c", FIRST_TARGET, "sh", "install", &format!("DESTDIR={OUT}/{INSTALLED}")];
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
