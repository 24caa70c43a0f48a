//! Turns a run of commands into a build system with arguments where it is no more than that, and else into a script.
//!
//! Repair knows much more of a build system's phases than of a script.

use std::os::unix::fs::MetadataExt;

use buildmend_host::files;
use buildmend_model::BuildSystem;
use buildmend_model::shell::quoted;
use camino::Utf8Path;

use super::Instructions;
use super::walk::{Role, Step, cmake_source};

pub(super) fn of(top: &Utf8Path, file: &Utf8Path, run: &[Step]) -> Instructions {
    let first = run.iter().find(|step| step.role != Role::Arranges);
    let instructions = as_a_build_system(top, run).unwrap_or_else(|| Instructions {
        command: Some(script(top, run)),
        ..Instructions::usual(BuildSystem::Command, "".into())
    });
    let mut builds = run.iter().filter(|step| step.role == Role::Builds);
    Instructions {
        origin: first.map(|step| format!("{file}, line {}", step.line)),
        is_by_hand: builds.all(|step| step.command.verbatim.is_some()),
        ..instructions
    }
}

fn as_a_build_system(top: &Utf8Path, run: &[Step]) -> Option<Instructions> {
    let steps: Vec<&Step> = run
        .iter()
        .filter(|step| step.command.program() != "mkdir")
        .collect();
    if steps.iter().any(|step| !step.command.variables.is_empty()) {
        return None;
    }
    let with = |system, directory: &Utf8Path, arguments| Instructions {
        arguments,
        ..Instructions::usual(system, directory)
    };
    let (build, before) = steps.split_last()?;
    let mut of_the_build = build.command.arguments_without(&["-C", "--build"]);
    of_the_build.retain(|word| !["all", "compile", "--"].contains(&word.as_str()));
    let Some((configure, bootstrap)) = before.split_last() else {
        let is_make = build.command.program() == "make";
        return is_make.then(|| with(BuildSystem::Make, &build.acts_on, of_the_build));
    };
    if !of_the_build.is_empty() || configure.role != Role::Prepares {
        return None;
    }
    let mut options = configure.command.arguments().to_vec();
    let has = |name: &str| files::contained(top, configure.directory.join(name)).is_some();
    match configure.command.program() {
        "cmake" if bootstrap.is_empty() => {
            options.retain(|word| word.starts_with("-D"));
            let source = cmake_source(&configure.directory, &configure.command)?;
            Some(with(BuildSystem::Cmake, &source, options))
        }
        "meson" if bootstrap.is_empty() => {
            options.retain(|word| word.starts_with("-D"));
            Some(with(BuildSystem::Meson, &configure.directory, options))
        }
        "qmake"
            if bootstrap.is_empty() && options.iter().all(|word| !word.contains(['/', '='])) =>
        {
            Some(with(BuildSystem::Qmake, &configure.directory, Vec::new()))
        }
        "./configure" => {
            // buildmend makes a `configure` that is not there, in one of the usual ways.
            let is_usual = |step: &&Step| {
                let script = step
                    .command
                    .words
                    .iter()
                    .find(|word| !["sh", "bash"].contains(&word.as_str()));
                let name = script.map_or("", |script| script.trim_start_matches("./"));
                let is_its_own = ["autogen.sh", "bootstrap", "bootstrap.sh"].contains(&name)
                    && !has("configure");
                is_its_own
                    || (name.starts_with("auto") && !name.contains('.'))
                    || ["aclocal", "libtoolize"].contains(&name)
            };
            let is_autotools = bootstrap.iter().all(is_usual);
            is_autotools.then(|| with(BuildSystem::Autotools, &configure.directory, options))
        }
        _ => None,
    }
}

/// One line for `sh -e`, which starts at the top of the project.
fn script(top: &Utf8Path, run: &[Step]) -> String {
    let (mut commands, mut here) = (Vec::new(), Utf8Path::new(""));
    for Step {
        directory, command, ..
    } in run
    {
        if directory != here {
            commands.push(format!("cd {}", quoted(&way(here, directory))));
            here = directory;
        }
        let program = command.program();
        // A zip file does not keep a script's right to run.
        let script =
            files::contained(top, directory.join(program)).filter(|_| program.contains('/'));
        if script
            .and_then(|script| script.metadata().ok())
            .is_some_and(|file| file.mode() & 0o100 == 0)
        {
            commands.push(format!("chmod +x {}", quoted(program)));
        }
        let start = match (command.variables.is_empty(), command.words.is_empty()) {
            (true, _) => None,
            (false, true) => Some("export"),
            (false, false) => Some("env"),
        };
        let words = command
            .variables
            .iter()
            .chain(&command.words)
            .map(String::as_str);
        let words: Vec<String> = start.into_iter().chain(words).map(quoted).collect();
        commands.push(command.verbatim.clone().unwrap_or(words.join(" ")));
    }
    commands.join("; ")
}

/// The relative path between two directories of the project.
fn way(from: &Utf8Path, to: &Utf8Path) -> String {
    let path = files::way_between(from, to).join("/");
    if path.starts_with('-') {
        format!("./{path}")
    } else {
        path
    }
}
