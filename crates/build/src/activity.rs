//! Reads from the trace what a build compiled, and with which tools.

use std::collections::{BTreeSet, HashSet, VecDeque};

use buildmend_model::{Fix, Request, Used, names};
use buildmend_provision::layout;
use buildmend_sandbox::Exec;
use camino::{Utf8Path, Utf8PathBuf};

use crate::commands::{self, Command, Commands};
use crate::compilers::Compiler;
use crate::file_trace::FileTrace;
use crate::paths::normalised;

/// In the paths of what build tools compile to learn about a compiler, and of nvcc's intermediate files.
const PROBES: [&str; 9] = [
    "/conftest",
    "/CMakeScratch/",
    "/CMakeTmp/",
    "CompilerId",
    "CompilerABI",
    "/meson-private/",
    "/flag_check.",
    "/tmpxft_",
    "/tmp/sccache",
];
const TAKE_A_FILE: [&str; 6] = ["-o", "-MF", "-MT", "-MQ", "-include", "-main-file-name"];
const ONLY_PREPROCESS: [&str; 3] = ["-E", "-M", "-MM"];
const DO_NOT_LINK: [&str; 4] = ["-c", "-S", "-fsyntax-only", "-cc1"];
/// A trace is untrusted, and must not take all memory.
const MOST_SOURCES: usize = 1 << 18;
const MOST_COMPILES: usize = 2048;
const MOST_ARGUMENTS: usize = 16 << 10;
const MOST_NAMES: usize = 500;
const MOST_MACROS: usize = 5000;

#[derive(Debug, Default)]
pub(crate) struct Activity {
    /// A crate is known by its root file.
    pub(crate) sources: HashSet<Utf8PathBuf>,
    pub(crate) used: BTreeSet<Used>,
    /// Those that were linked, as after `-l`.
    pub(crate) libraries: BTreeSet<String>,
    /// Those that a compile's options defined, as anything but 0.
    pub(crate) macros: BTreeSet<String>,
    /// Those that pkg-config was asked about.
    pub(crate) modules: BTreeSet<String>,
    /// Whether a program or a script of the project has run since this was last cleared.
    pub(crate) ran_its_own_program: bool,
    pub(crate) files: FileTrace,
    /// The latest commands that compiled C or C++, each with its source.
    pub(crate) latest_compiles: VecDeque<(Utf8PathBuf, Exec)>,
    pub(crate) commands: Commands,
    rustflags: Vec<String>,
}

impl Activity {
    pub(crate) fn of(request: &Request) -> Self {
        let rustflags = Fix::variables(&request.given)
            .remove("RUSTFLAGS")
            .unwrap_or_default();
        Self {
            rustflags: rustflags.split_whitespace().map(Into::into).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn observe(&mut self, exec: &Exec) {
        let (mut program, mut arguments) = (exec.program.as_path(), exec.arguments.as_slice());
        // On a hit, a compile cache starts no compiler.
        if let (Some("sccache" | "ccache"), [compiler, rest @ ..]) =
            (program.file_name(), arguments)
        {
            (program, arguments) = (Utf8Path::new(compiler), rest);
        }
        let name = program.file_name().unwrap_or_default();
        let is_projects = program.starts_with("/build");
        if program.starts_with(layout::PYTHON) {
            self.used.insert(Used::Python);
        }
        if name.ends_with("pkg-config") || name == "pkgconf" {
            let words = arguments
                .iter()
                .flat_map(|argument| argument.split([' ', ',']));
            let modules = words
                .filter(|word| word.starts_with(char::is_alphabetic) && names::is_package(word));
            self.modules.extend(
                modules
                    .take(MOST_NAMES.saturating_sub(self.modules.len()))
                    .map(Into::into),
            );
        }
        let Some(compiler) = Compiler::named(name) else {
            let script = arguments
                .iter()
                .find(|word| !word.starts_with('-'))
                .filter(|_| is_an_interpreter(name));
            let is_inline = arguments
                .first()
                .is_some_and(|first| first.starts_with('-') && first.ends_with('c'));
            let own = if is_projects {
                Some(name)
            } else {
                script.filter(|_| !is_inline).map(String::as_str)
            };
            self.ran_its_own_program |= own.is_some_and(|own| !is_of_autotools(own));
            return;
        };
        let has_any = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.as_str()));
        let is_probe = |path: &Utf8PathBuf| PROBES.iter().any(|sign| path.as_str().contains(sign));
        let inputs: Vec<Utf8PathBuf> = inputs(arguments)
            .map(|input| normalised(&exec.folder.join(input)))
            .collect();
        if has_any(&ONLY_PREPROCESS) || inputs.iter().any(is_probe) {
            return;
        }
        if !matches!(compiler, Compiler::Rustc | Compiler::Rustdoc) && !has_any(&["-cc1"]) {
            let is_native = matches!(compiler, Compiler::Native { .. }) && program == exec.program;
            self.note_command(exec, &inputs, !has_any(&DO_NOT_LINK), is_native);
        }
        let linked = arguments.iter().filter_map(|word| library_in(word));
        self.libraries.extend(
            linked
                .take(MOST_NAMES.saturating_sub(self.libraries.len()))
                .map(Into::into),
        );
        let defined = arguments.iter().filter_map(|word| macro_in(word));
        self.macros.extend(
            defined
                .take(MOST_MACROS.saturating_sub(self.macros.len()))
                .map(Into::into),
        );
        let is_hip = name == "hipcc"
            || arguments
                .iter()
                .any(|word| word == "hip" || word.starts_with("--offload-arch=gfx"));
        let mut used = Vec::new();
        for source in inputs
            .into_iter()
            .filter(|input| input.as_str().len() < 1024)
        {
            let Some(language) = language_of(&source) else {
                continue;
            };
            used.extend((is_hip || source.extension() == Some("hip")).then_some(Used::Hip));
            used.extend(match compiler {
                Compiler::Native { .. } if is_hip => Some(Used::Cxx),
                Compiler::Native { is_cxx: true } if language == Used::C => Some(Used::Cxx),
                Compiler::Native { .. } => Some(language),
                Compiler::Nvcc => Some(Used::Cuda),
                Compiler::Rustc if program.starts_with(layout::RUST) || program.is_relative() => {
                    Some(Used::Rust)
                }
                Compiler::Rustdoc => Some(Used::Rustdoc),
                Compiler::Rustc | Compiler::Cross | Compiler::Other => None,
            });
            let is_a_driver = matches!(compiler, Compiler::Native { .. }) && !has_any(&["-cc1"]);
            if is_a_driver
                && program == exec.program
                && arguments.iter().map(String::len).sum::<usize>() < MOST_ARGUMENTS
            {
                self.latest_compiles
                    .push_front((source.clone(), exec.clone()));
                self.latest_compiles.truncate(MOST_COMPILES);
            }
            if self.sources.len() < MOST_SOURCES {
                self.sources.insert(source);
            }
        }
        // nvcc hands all that is not for the GPU to the C++ compiler.
        if used.contains(&Used::Cuda) {
            used.push(Used::Cxx);
        }
        if used.contains(&Used::Rust) && self.rustflags.iter().all(|flag| arguments.contains(flag))
        {
            used.push(Used::Rustflags);
        }
        let has_input = !used.is_empty() || has_any(&["-o"]);
        if matches!(compiler, Compiler::Native { .. }) && has_input && !has_any(&DO_NOT_LINK) {
            used.push(Used::Link);
        }
        // A compiler that the project brought or built is no part of the toolchain.
        if !is_projects {
            self.used.extend(used);
        }
    }

    fn note_command(&mut self, exec: &Exec, inputs: &[Utf8PathBuf], links: bool, is_native: bool) {
        let mut sources = inputs.to_vec();
        sources.retain(|input| language_of(input).is_some());
        let output = commands::output_of(&exec.arguments, sources.first(), links);
        let Some(output) = output.filter(|_| !inputs.is_empty()) else {
            return;
        };
        let output = normalised(&exec.folder.join(output));
        self.commands.note_output(&output);
        if is_native {
            let command = Command {
                exec: exec.clone(),
                sources,
                output,
                links,
            };
            self.commands.note(command, inputs);
        }
    }
}

fn inputs(arguments: &[String]) -> impl Iterator<Item = &String> {
    let before = std::iter::once("").chain(arguments.iter().map(String::as_str));
    let is_input =
        |(word, before): &(&String, &str)| !word.starts_with('-') && !TAKE_A_FILE.contains(before);
    arguments
        .iter()
        .zip(before)
        .filter(is_input)
        .map(|(word, _)| word)
}

/// `z` for `-lz` and for `/usr/lib/libz.so`.
fn library_in(argument: &str) -> Option<&str> {
    // These options link a library too.
    match argument.split('=').next() {
        Some("-fopenmp") => return Some("openmp"),
        Some("-pthread") => return Some("threads"),
        _ => {}
    }
    let of_a_file = || {
        let name = argument.rsplit_once("/lib")?.1;
        name.strip_suffix(".a")
            .or_else(|| Some(name.split_once(".so")?.0))
    };
    argument
        .strip_prefix("-l")
        .or_else(of_a_file)
        .filter(|name| names::is_package(name))
}

fn macro_in(argument: &str) -> Option<&str> {
    let definition = argument.strip_prefix("-D")?;
    let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
    (value != "0" && names::is_variable(name)).then_some(name)
}

/// Whatever else gcc compiles counts as C.
pub(crate) fn language_of(file: &Utf8Path) -> Option<Used> {
    match file.extension()? {
        "c" | "m" | "s" | "S" | "asm" | "f" | "F" | "f90" | "F90" => Some(Used::C),
        "cc" | "cpp" | "cxx" | "c++" | "C" | "mm" | "cppm" | "ixx" | "hip" => Some(Used::Cxx),
        "cu" => Some(Used::Cuda),
        "rs" => Some(Used::Rust),
        _ => None,
    }
}

fn is_an_interpreter(name: &str) -> bool {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    [
        "sh", "bash", "dash", "python", "perl", "ruby", "lua", "tclsh", "expect", "node",
    ]
    .contains(&name)
}

fn is_of_autotools(script: &str) -> bool {
    let helpers = [
        "libtool",
        "depcomp",
        "compile",
        "missing",
        "config.status",
        "install-sh",
        "git-version-gen",
    ];
    helpers
        .iter()
        .any(|helper| Utf8Path::new(script).ends_with(helper))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(commands: &[&str]) -> Activity {
        let mut activity = Activity::default();
        for command in commands {
            let mut words = command.split(' ').map(String::from);
            let program = words.next().unwrap().into();
            activity.observe(&Exec {
                program,
                arguments: words.collect(),
                folder: "/build/src/lib".into(),
            });
        }
        activity
    }

    #[test]
    fn a_source_counts_once_however_many_programs_pass_it_on() {
        let activity = after(&[
            "/buildmend/sccache/bin/sccache cc -c ../a.c -o a.o",
            "/usr/bin/gcc -c /build/src/a.c -o a.o",
            "/usr/bin/gcc -S b.cpp -o b.s",
        ]);
        assert_eq!(
            (activity.sources.len(), activity.used),
            (2, [Used::C, Used::Cxx].into())
        );
    }

    #[test]
    fn probes_questions_and_cross_compilers_are_no_use_of_the_toolchain() {
        let activity = after(&[
            "/usr/bin/gcc --version",
            "/usr/bin/gcc -o conftest conftest.c",
            "/usr/bin/gcc -MM a.c",
            "/usr/bin/arm-none-eabi-gcc -c b.c",
            "/build/src/cc -c c.c",
        ]);
        assert_eq!((activity.sources.len(), activity.used.len()), (2, 0));
    }

    #[test]
    fn the_chores_of_automake_are_no_program_of_the_project() {
        assert!(
            !after(&[
                "/bin/bash -c fail=;",
                "/bin/sh ../libtool --mode=link",
                "/usr/bin/sed s/a/b/"
            ])
            .ran_its_own_program
        );
        assert!(
            after(&["/bin/sh t/adds.sh"]).ran_its_own_program
                && after(&["/build/src/adds"]).ran_its_own_program
        );
    }
}
