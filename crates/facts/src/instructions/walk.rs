//! Follows a document's commands through the project's files, and keeps the runs of them that could build it.

use buildmend_host::files;
use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use super::commands::{self, Command, is_a_compiler};
use super::documents::Item;

const MOST_STEPS: usize = 40;
const MAKEFILES: [&str; 3] = ["Makefile", "makefile", "GNUmakefile"];
const OF_AUTOTOOLS: [&str; 7] = [
    "autoreconf",
    "aclocal",
    "autoconf",
    "automake",
    "autoheader",
    "libtoolize",
    "phpize",
];
const INTERPRETERS: [&str; 6] = ["sh", "bash", "perl", "python", "python3", "ruby"];
/// In the names of scripts, and of make's goals, that get a build ready.
const PREPARES: [&str; 9] = [
    "config",
    "autogen",
    "bootstrap",
    "buildconf",
    "extconf",
    "depend",
    "prepare",
    "makefile.pl",
    "build.pl",
];
const BUILDS: [&str; 4] = ["build", "make", "compile", "waf"];
/// In the names of goals and scripts that do something else.
const OTHER_ENDS: &str = "install clean check test run doc html pdf man dist help deb rpm package deploy publish upload \
    flash menuconfig xconfig format lint tidy cover bench fuzz example demo sample strip image docker tags win windows mac android";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It makes a directory, copies a file, or sets a variable.
    Arranges,
    Prepares,
    Builds,
}

#[derive(Debug, Clone)]
pub(super) struct Step {
    pub(super) line: usize,
    pub(super) directory: Utf8PathBuf,
    pub(super) command: Command,
    pub(super) role: Role,
    /// The directory whose build it writes or runs.
    pub(super) acts_on: Utf8PathBuf,
}

struct Walk<'t> {
    top: &'t Utf8Path,
    /// None after a `cd` to something that is not of this project.
    directory: Option<Utf8PathBuf>,
    earlier_directories: Vec<Option<Utf8PathBuf>>,
    /// The directories that earlier steps have made.
    made: Vec<Utf8PathBuf>,
    steps: Vec<Step>,
    runs: Vec<Vec<Step>>,
}

/// Each ends with a step that builds.
pub(super) fn runs(top: &Utf8Path, items: &[Item]) -> Vec<Vec<Step>> {
    let mut walk = Walk {
        top,
        directory: Some(Utf8PathBuf::new()),
        earlier_directories: Vec::new(),
        made: Vec::new(),
        steps: Vec::new(),
        runs: Vec::new(),
    };
    for item in items {
        match item {
            // Configuring and building may each have a heading.
            Item::Section if walk.has_built() || walk.directory.is_none() => walk.start_again(),
            Item::Section => {}
            Item::NewShell(path) => {
                walk.directory = Some(walk.ending_of(path.as_ref()).unwrap_or_default())
            }
            Item::Line { number, text } => {
                for command in commands::split(text) {
                    walk.follow(*number, command);
                }
            }
        }
    }
    walk.start_again();
    walk.runs
}

/// `path` from `directory`, with its dots resolved. None if it leads out of the project.
pub(super) fn within(directory: &Utf8Path, path: &str) -> Option<Utf8PathBuf> {
    let mut joined = directory.to_owned();
    for part in Utf8Path::new(path).components() {
        match part {
            Utf8Component::Normal(name) => joined.push(name),
            Utf8Component::ParentDir if joined.pop() => {}
            Utf8Component::CurDir => {}
            _ => return None,
        }
    }
    Some(joined)
}

impl Walk<'_> {
    fn has(&self, path: &Utf8Path) -> bool {
        files::contained(self.top, path).is_some_and(|path| path.is_file())
    }

    fn has_a_folder(&self, path: &Utf8Path) -> bool {
        self.made.iter().any(|made| made.starts_with(path))
            || files::contained(self.top, path).is_some_and(|path| path.is_dir())
    }

    fn has_built(&self) -> bool {
        self.steps.iter().any(|step| step.role == Role::Builds)
    }

    fn has_done(&self, role: Role, directory: &Utf8Path) -> bool {
        self.steps
            .iter()
            .any(|step| step.role == role && step.acts_on == directory)
    }

    fn end_the_run(&mut self) {
        if let Some(last) = self
            .steps
            .iter()
            .rposition(|step| step.role == Role::Builds)
        {
            self.runs.push(self.steps[..=last].to_vec());
        }
    }

    fn start_again(&mut self) {
        self.end_the_run();
        self.steps.clear();
        self.made.clear();
        self.directory = Some(Utf8PathBuf::new());
    }

    /// The longest ending of `path` that is a directory of the project. Its start is what the author calls their clone.
    fn ending_of(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let parts: Vec<&str> = path
            .iter()
            .filter(|part| !["/", "."].contains(part))
            .collect();
        let mut endings = (0..parts.len()).map(|start| Utf8PathBuf::from_iter(&parts[start..]));
        endings.find(|ending| {
            within("".into(), ending.as_str()).is_some() && self.has_a_folder(ending)
        })
    }

    fn follow(&mut self, line: usize, command: Command) {
        let operand = command.arguments().first().map_or("", String::as_str);
        match command.program() {
            "popd" => self.go_back(),
            "cd" if operand == "-" => self.go_back(),
            "cd" | "pushd" => {
                // A `cd` after a `pushd` is undone with it.
                let is_after_a_push = self.earlier_directories.last() == Some(&self.directory);
                if command.program() == "pushd" || !is_after_a_push {
                    self.earlier_directories.push(self.directory.clone());
                }
                self.directory = self.destination(operand);
            }
            _ if command.is_foreign => self.start_again(),
            _ => {
                let Some(directory) = self.directory.clone() else {
                    return;
                };
                if let Some(step) = self.step_of(line, directory, command) {
                    self.add(step);
                }
            }
        }
    }

    fn go_back(&mut self) {
        self.directory = self
            .earlier_directories
            .pop()
            .unwrap_or_else(|| Some(Utf8PathBuf::new()));
    }

    fn destination(&self, path: &str) -> Option<Utf8PathBuf> {
        let from_here = self
            .directory
            .as_ref()
            .and_then(|directory| within(directory, path));
        if let Some(directory) = from_here.filter(|directory| self.has_a_folder(directory)) {
            // A clone may have a directory of its own name.
            let has_a_build = |directory: &Utf8Path| {
                let mut names =
                    MAKEFILES
                        .iter()
                        .chain(&["CMakeLists.txt", "configure", "meson.build"]);
                names.any(|name| self.has(&directory.join(name)))
            };
            let is_the_clone =
                self.steps.is_empty() && has_a_build("".into()) && !has_a_build(&directory);
            return Some(if is_the_clone {
                Utf8PathBuf::new()
            } else {
                directory
            });
        }
        let is_a_name = Utf8Path::new(path.trim_start_matches("./")).iter().count() == 1;
        match self.ending_of(path.as_ref()) {
            None if is_a_name || path.contains(['$', '<']) => Some(Utf8PathBuf::new()),
            ending => ending,
        }
    }

    fn add(&mut self, step: Step) {
        // A second build of one directory is another way to do it.
        if step.role != Role::Arranges && self.has_done(Role::Builds, &step.acts_on) {
            self.end_the_run();
            self.steps.retain(|earlier| earlier.role != Role::Builds);
        }
        // So is a second call of one script.
        if step.role == Role::Prepares {
            let is_alike = |earlier: &Step| {
                earlier.acts_on == step.acts_on
                    && earlier.command.program() == step.command.program()
            };
            if self.steps.iter().any(is_alike)
                && !["make", "sh", "bash"].contains(&step.command.program())
            {
                if self.runs.is_empty() {
                    return;
                }
                self.steps.retain(|earlier| !is_alike(earlier));
            }
        }
        if self.steps.len() < MOST_STEPS {
            self.steps.push(step);
        }
    }

    /// None for a command that is no part of a build, or that could not run in these files.
    fn step_of(
        &mut self,
        line: usize,
        directory: Utf8PathBuf,
        mut command: Command,
    ) -> Option<Step> {
        let here = directory.clone();
        let (role, acts_on) = match command.program() {
            "" if !command.variables.is_empty() => (Role::Arranges, here),
            "mkdir" => {
                let made = within(&here, command.operands(&[]).first()?)?;
                command.words = vec!["mkdir".into(), "-p".into(), command.operands(&[]).remove(0)];
                self.made.push(made);
                (Role::Arranges, here)
            }
            "cp" => {
                let [from, to] = <[String; 2]>::try_from(command.arguments().to_vec()).ok()?;
                within(&here, &to)?;
                self.has(&within(&here, &from)?)
                    .then_some((Role::Arranges, here))?
            }
            "cmake" => self.of_cmake(&here, &command)?,
            "meson" => self.of_meson(&here, &command)?,
            "make" | "gmake" => self.of_make(&here, &mut command)?,
            "ninja" => {
                let built = within(&here, command.value_of("-C").unwrap_or("."))?;
                let is_a_build = !command
                    .operands(&["-C"])
                    .iter()
                    .any(|goal| has_another_end(goal));
                (is_a_build && self.has_done(Role::Prepares, &built))
                    .then_some((Role::Builds, built))?
            }
            "scons" if self.has(&here.join("SConstruct")) => (Role::Builds, here),
            "xmake" if command.arguments().is_empty() && self.has(&here.join("xmake.lua")) => {
                (Role::Builds, here)
            }
            "qmake" | "qmake-qt5" | "qmake6" | "xmkmf" | "premake4" | "premake5" => {
                (Role::Prepares, here)
            }
            tool if OF_AUTOTOOLS.contains(&tool) => (Role::Prepares, here),
            tool if is_a_compiler(tool) => {
                let is_a_source = |word: &String| {
                    word.contains("*.c") || within(&here, word).is_some_and(|file| self.has(&file))
                };
                // Each compile is a build of its own file.
                let source = command.arguments().iter().find(|word| is_a_source(word))?;
                (Role::Builds, here.join(source))
            }
            _ => (self.role_of_a_script(&here, &command)?, here),
        };
        Some(Step {
            line,
            directory,
            command,
            role,
            acts_on,
        })
    }

    fn of_cmake(&mut self, here: &Utf8Path, command: &Command) -> Option<(Role, Utf8PathBuf)> {
        if let Some(built) = command.value_of("--build") {
            let built = within(here, built)?;
            let is_a_build = command
                .value_of("--target")
                .is_none_or(|goal| !has_another_end(goal));
            return (is_a_build && self.has_done(Role::Prepares, &built))
                .then_some((Role::Builds, built));
        }
        let source = cmake_source(here, command)?;
        let is_a_call = !command.arguments().is_empty()
            && command.value_of("-E").is_none()
            && command.value_of("--install").is_none();
        if !is_a_call || !self.has(&source.join("CMakeLists.txt")) {
            return None;
        }
        let built = within(here, command.value_of("-B").unwrap_or("."))?;
        self.made.push(built.clone());
        Some((Role::Prepares, built))
    }

    fn of_meson(&mut self, here: &Utf8Path, command: &Command) -> Option<(Role, Utf8PathBuf)> {
        let mut operands = command.operands(&["-C"]);
        operands.retain(|word| word != "setup" && word != ".");
        let first = operands.first()?;
        if first == "compile" {
            let built = within(here, command.value_of("-C").unwrap_or("."))?;
            return self
                .has_done(Role::Prepares, &built)
                .then_some((Role::Builds, built));
        }
        if has_another_end(first) || !self.has(&here.join("meson.build")) {
            return None;
        }
        let built = within(here, first)?;
        self.made.push(built.clone());
        Some((Role::Prepares, built))
    }

    fn of_make(&self, here: &Utf8Path, command: &mut Command) -> Option<(Role, Utf8PathBuf)> {
        let built = within(here, command.value_of("-C").unwrap_or("."))?;
        let has_its_file = match command.value_of("-f") {
            Some(file) => self.has(&within(&built, file)?),
            None => MAKEFILES.iter().any(|name| self.has(&built.join(name))),
        };
        if !has_its_file && !self.has_done(Role::Prepares, &built) {
            return None;
        }
        let goals = command.operands(&["-C", "-f"]);
        // A sentence may start with the word too.
        let texts = [
            command.value_of("-f").unwrap_or("Makefile"),
            "makefile",
            "GNUmakefile",
        ]
        .map(|name| files::read_contained(self.top, built.join(name)).unwrap_or_default());
        let is_known = |goal: &String| texts.iter().any(|text| text.contains(goal.as_str()));
        if goals.len() > 2 || (has_its_file && !goals.iter().all(is_known)) {
            return None;
        }
        command.words[0] = "make".into();
        // Installing builds first.
        let only_installs = goals == ["install"] && !self.has_done(Role::Builds, &built);
        command
            .words
            .retain(|word| !goals.contains(word) || !has_another_end(word));
        let kept = command.operands(&["-C", "-f"]);
        if kept.is_empty() && !goals.is_empty() && !only_installs {
            return None;
        }
        let only_prepares = !kept.is_empty()
            && kept
                .iter()
                .all(|goal| PREPARES.iter().any(|word| goal.contains(word)));
        Some((
            if only_prepares {
                Role::Prepares
            } else {
                Role::Builds
            },
            built,
        ))
    }

    fn role_of_a_script(&self, here: &Utf8Path, command: &Command) -> Option<Role> {
        let script = match command.program() {
            interpreter if INTERPRETERS.contains(&interpreter) => command.arguments().first()?,
            script if script.contains('/') => script,
            _ => return None,
        };
        let path = within(here, script)?;
        let name = path.file_name()?.to_lowercase();
        let is_written_by_then = ["configure", "build"].contains(&name.as_str())
            && self.has_done(Role::Prepares, path.parent()?);
        let asks_for_more = command.arguments().iter().any(|word| {
            word == "--help"
                || word == "-h"
                || (!word.contains(['-', '=', '.']) && has_another_end(word))
        });
        if !(self.has(&path) || is_written_by_then) || has_another_end(&name) || asks_for_more {
            return None;
        }
        if PREPARES.iter().any(|word| name.contains(word))
            || command.arguments().iter().any(|word| word == "configure")
        {
            Some(Role::Prepares)
        } else {
            BUILDS
                .iter()
                .any(|word| name.contains(word))
                .then_some(Role::Builds)
        }
    }
}

pub(super) fn cmake_source(here: &Utf8Path, command: &Command) -> Option<Utf8PathBuf> {
    let operands = command.operands(&["-S", "-B", "-H"]);
    let named = command.value_of("-S").or(command.value_of("-H"));
    within(
        here,
        named
            .or(operands.first().map(String::as_str))
            .unwrap_or("."),
    )
}

/// Whether a goal or a script is named for something else than building.
pub fn has_another_end(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(['-', '_', '.', '/']);
    words.any(|word| {
        OTHER_ENDS.split_whitespace().any(|end| {
            let is_its_plural = word.strip_suffix('s') == Some(end);
            word == end || is_its_plural || (end.len() > 3 && word.ends_with(end))
        })
    })
}
