//! A few sources with no build file. Each that has a `main` becomes a program, and with none they become a library.

use std::collections::BTreeSet;

use buildmend_model::{BuildSystem, Error, Request, Result, Stage, Step, names};
use camino::{Utf8Path, Utf8PathBuf};

use super::{Folder, System, captured, commands, is_aside, main_sources};
use crate::project_files;

/// More would have had a build file.
const MOST_SOURCES: usize = 50;
const DEFINES_MAIN: &str =
    r"(?m)^(?:(?:int|void|auto|signed)\s+)?(main)\s*\([^;]*?\)\s*(?:->\s*int\s*)?(?:try\s*)?\{";

/// None unless there are a few, all in C or C++, and with names that a shell and make leave alone.
fn sources_of(folder: &Folder) -> Option<Vec<Utf8PathBuf>> {
    let sources = main_sources(folder);
    let is_plain = |file: &Utf8PathBuf| {
        matches!(file.extension(), Some("c" | "cc" | "cpp")) && file.iter().all(names::is_package)
    };
    let are_few = (1..=MOST_SOURCES).contains(&sources.len());
    (are_few && sources.iter().all(is_plain)).then_some(sources)
}

pub(crate) fn has_only_sources(folder: &Folder) -> bool {
    sources_of(folder).is_some()
}

pub(super) fn read(folder: Folder, request: &Request) -> Result<Box<dyn System>> {
    let sources = sources_of(&folder).ok_or_else(|| {
        Error::input(
            format!("that system is for up to {MOST_SOURCES} files of C or C++, with plain names"),
            "say how it is built with --command",
        )
    })?;
    let has_main = |file: &&Utf8PathBuf| {
        folder
            .read(file)
            .is_some_and(|text| captured(DEFINES_MAIN, &text).is_some())
    };
    let (mains, others): (Vec<&Utf8PathBuf>, Vec<&Utf8PathBuf>) =
        sources.iter().partition(has_main);
    let objects = |files: &[&Utf8PathBuf]| -> String {
        files
            .iter()
            .map(|file| format!(" {}", file.with_extension("o")))
            .collect()
    };
    let has_cxx = sources.iter().any(|file| file.extension() != Some("c"));
    let link = |output: &str, inputs: String| {
        let driver = if has_cxx { "${CXX:-c++}" } else { "${CC:-cc}" };
        format!("{driver} $LDFLAGS {output}{inputs} -lm -pthread \"$@\"")
    };
    let (project, flags) = (name_of(request), include_flags(&folder));
    // make's own rules compile them side by side.
    let mut commands = vec![format!(
        "CPPFLAGS=\"-fPIC{flags} $CPPFLAGS\" make -f /dev/null{}{}",
        objects(&mains),
        objects(&others)
    )];
    if mains.is_empty() {
        let library = project.trim_start_matches("lib");
        commands.push(link(
            &format!("-shared -Wl,--no-undefined -o lib{library}.so"),
            objects(&others),
        ));
    }
    for main in &mains {
        let name = main
            .file_stem()
            .filter(|stem| *stem != "main")
            .unwrap_or(&project);
        // Beside its source, where two of one name cannot meet.
        let mut program = main.with_file_name(name);
        if folder
            .root
            .join(&folder.subdirectory)
            .join(&program)
            .is_dir()
        {
            program.set_extension("out");
        }
        commands.push(link(
            &format!("-o {program}"),
            objects(&[main]) + &objects(&others),
        ));
    }
    let step =
        Step::new(Stage::Build, ["sh", "-ec", &commands.join("; "), "sh"]).with(&request.arguments);
    Ok(commands::of_steps(BuildSystem::Sources, folder, vec![step]))
}

/// A header is included by its own name, or by its path from `include`.
fn include_flags(folder: &Folder) -> String {
    let mut folders = BTreeSet::from([Utf8PathBuf::from(".")]);
    for file in project_files::list(&folder.root.join(&folder.subdirectory)) {
        let is_a_header = project_files::is_code(&file) && !project_files::is_a_source(&file);
        let is_usable = |above: &&Utf8Path| {
            *above != ""
                && above
                    .iter()
                    .all(|name| names::is_package(name) && !is_aside(name))
        };
        if is_a_header {
            folders.extend(
                file.ancestors()
                    .skip(1)
                    .filter(is_usable)
                    .map(Utf8Path::to_owned),
            );
        }
    }
    // After the system's, so that a `time.h` of its own does not take the C library's place.
    folders
        .iter()
        .map(|folder| format!(" -iquote {folder} -idirafter {folder}"))
        .collect()
}

fn name_of(request: &Request) -> String {
    let whole = match &request.subdirectory {
        Some(directory) => directory.to_string(),
        None => request.source.to_string(),
    };
    let last = whole
        .split('#')
        .next()
        .unwrap_or_default()
        .trim_end_matches('/')
        .rsplit(['/', ':'])
        .next();
    let name = last.and_then(|name| name.split('.').next());
    name.filter(|name| names::is_package(name))
        .unwrap_or("main")
        .into()
}
