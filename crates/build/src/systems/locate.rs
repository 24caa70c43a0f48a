//! Finds the directory in which a project is built, and the other ways to build it.

use std::cmp::Reverse;

use buildmend_model::shell::quoted;
use buildmend_model::{BuildSystem, Error, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::vendored::Vendored;
use super::{Folder, SYSTEMS};
use crate::project_files;

const MOST_DEPTH: usize = 3;
const MOST_FOLDERS: usize = 2000;
const FEWEST_OF_A_MAIN_BUILD: usize = 5;
const MOST_LISTED: usize = 12;
/// A directory with a word that starts so holds no main build for Linux.
const ASIDE: &str = "test example sample demo bench fuzz doc contrib third 3rd vendor extern tutorial windows win32 win64 \
    msvc mingw cygwin macos osx xcode android debian packag";
const ASIDE_EXACTLY: &str = "po man data deps tools scripts win mac ios dos os2 amiga node_modules";
/// The usual names of the one that does, the likeliest first.
const USUAL: [&str; 9] = [
    "linux", "unix", "src", "source", "sources", "build", "cmake", "meson", "cpp",
];

pub(crate) fn systems_in(folder: &Folder) -> Vec<BuildSystem> {
    let mut found = Vec::new();
    for (system, detect, _) in SYSTEMS {
        found.extend((!found.contains(&system) && detect(folder)).then_some(system));
    }
    found
}

pub(crate) fn is_found_in(folder: &Folder) -> bool {
    SYSTEMS.iter().any(|(_, detect, _)| detect(folder))
}

/// Its sources outside tests, examples and vendored code.
pub(crate) fn main_sources(folder: &Folder) -> Vec<Utf8PathBuf> {
    let mut sources = project_files::list(&folder.root.join(&folder.subdirectory));
    sources.retain(|file| is_a_main_source(file));
    sources
}

pub(super) fn is_a_main_source(file: &Utf8Path) -> bool {
    project_files::is_a_source(file) && !file.iter().rev().skip(1).any(is_aside)
}

/// The other directories beside `chosen` that have code and a build of their own.
pub(crate) fn builds_beside(top: &Folder, chosen: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Some(parent) = chosen.parent() else {
        return Vec::new();
    };
    let mut names = top.join(parent).names();
    names.retain(|name| !is_aside(name) && Some(name.as_str()) != chosen.file_name());
    let has_a_build = |path: &Utf8PathBuf| {
        is_found_in(&top.join(path)) && !main_sources(&top.join(path)).is_empty()
    };
    names
        .iter()
        .map(|name| parent.join(name))
        .filter(has_a_build)
        .take(MOST_LISTED)
        .collect()
}

/// The directory below `top` to build in; None for `top` itself. `name` is the project's.
pub(crate) fn locate(
    top: &Folder,
    chosen: Option<BuildSystem>,
    name: &str,
) -> Result<Option<Utf8PathBuf>> {
    let fits = |folder: &Folder| {
        SYSTEMS
            .iter()
            .any(|(system, detect, _)| chosen.is_none_or(|it| it == *system) && detect(folder))
    };
    if fits(top) {
        Ok(None)
    } else {
        below(top, name, fits)
    }
}

fn below(top: &Folder, name: &str, fits: impl Fn(&Folder) -> bool) -> Result<Option<Utf8PathBuf>> {
    let vendored = Vendored::of(top);
    let mut level = vec![Utf8PathBuf::new()];
    for _ in 0..MOST_DEPTH {
        let children = |parent: &Utf8PathBuf| {
            let names = top
                .join(parent)
                .names()
                .into_iter()
                .filter(|name| !is_aside(name));
            let paths = names.map(|name| parent.join(name));
            let is_a_folder = |path: &Utf8PathBuf| {
                top.root
                    .join(&top.subdirectory)
                    .join(path)
                    .symlink_metadata()
                    .is_ok_and(|it| it.is_dir())
            };
            paths.filter(is_a_folder).collect::<Vec<_>>()
        };
        level = level.iter().flat_map(children).take(MOST_FOLDERS).collect();
        level.retain(|path| !vendored.holds(path));
        let found: Vec<&Utf8PathBuf> = level.iter().filter(|path| fits(&top.join(path))).collect();
        if !found.is_empty() {
            return choose(top, &found, name).map(Some);
        }
    }
    Ok(None)
}

pub(crate) fn is_aside(name: &str) -> bool {
    let name = name.to_lowercase();
    let starts_so = |word: &str| {
        ASIDE
            .split_whitespace()
            .any(|start| word.starts_with(start))
    };
    name.starts_with('.')
        || ASIDE_EXACTLY.split(' ').any(|aside| aside == name)
        || name.split(['-', '_', '.']).any(starts_so)
}

/// How well a name such as `Linux-x86_64-GCC` suits this machine.
fn fitness(name: &str) -> usize {
    let name = name.replace("x86_64", "amd64").replace("x86-64", "amd64");
    let processors = match std::env::consts::ARCH {
        "x86_64" => ["amd64", "x64"],
        _ => ["aarch64", "arm64"],
    };
    let suits =
        |word: &&str| ["linux", "unix", "posix", "gcc"].contains(word) || processors.contains(word);
    name.split(['-', '_', '.']).filter(suits).count()
}

/// The one of `equals` that holds most of the code, if there is such a one.
fn largest<'p>(top: &Folder, equals: &[&'p Utf8PathBuf]) -> Option<&'p Utf8PathBuf> {
    let sizes: Vec<usize> = equals
        .iter()
        .map(|path| main_sources(&top.join(path)).len())
        .collect();
    let all: usize = sizes.iter().sum();
    let place = sizes
        .iter()
        .position(|size| *size >= FEWEST_OF_A_MAIN_BUILD && size * 2 > all)?;
    Some(equals[place])
}

fn choose(top: &Folder, found: &[&Utf8PathBuf], project: &str) -> Result<Utf8PathBuf> {
    let project = project.to_lowercase();
    let rank = |path: &Utf8PathBuf| {
        let name = path.file_name().unwrap_or_default().to_lowercase();
        let version = project
            .strip_prefix(&name)
            .map(|rest| rest.trim_start_matches(['-', '_', 'v']));
        let is_its_namesake = version
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(|c: char| c.is_ascii_digit()));
        let usual = USUAL.iter().position(|usual| *usual == name);
        let place = usual.unwrap_or(USUAL.len() + usize::from(!is_its_namesake));
        (place, Reverse(fitness(&name)))
    };
    let best = found.iter().map(|path| rank(path)).min();
    let mut equals = found.to_vec();
    equals.retain(|path| Some(rank(path)) == best);
    let chosen = match equals[..] {
        [only] => Some(only),
        _ => largest(top, &equals),
    };
    chosen.cloned().ok_or_else(|| {
        let option = |path: &&Utf8PathBuf| format!("--subdirectory {}", quoted(path.as_str()));
        let listed: Vec<String> = found.iter().take(MOST_LISTED).map(option).collect();
        Error::input(
            format!(
                "there is no build at the top of the source, and {} directories below have one",
                found.len()
            ),
            format!("choose one: {}", listed.join(", ")),
        )
    })
}

fn native_systems_in(folder: &Folder) -> Vec<BuildSystem> {
    let mut systems = systems_in(folder);
    systems.retain(|system| !system.has_a_registry());
    systems
}

/// The first build system for C and C++ of the main directory below `folder`, with that directory.
pub(crate) fn main_build_below(folder: &Folder, name: &str) -> Option<(BuildSystem, Utf8PathBuf)> {
    let path = below(folder, name, |each| !native_systems_in(each).is_empty()).ok()??;
    Some((*native_systems_in(&folder.join(&path)).first()?, path))
}

/// The other build systems for C and C++ in `folder`, and then the first of a directory below, with that directory.
pub(crate) fn alternatives(
    folder: &Folder,
    used: BuildSystem,
    name: &str,
) -> Vec<(BuildSystem, Option<Utf8PathBuf>)> {
    // Beside another build system, a script only calls that, and a Makefile may be what it generates.
    let is_derived = |system: BuildSystem| {
        let is_generated = system == BuildSystem::Make
            && (used == BuildSystem::Autotools || folder.has("Makefile.in"));
        system == BuildSystem::Script || is_generated
    };
    let here = native_systems_in(folder)
        .into_iter()
        .filter(|system| *system != used && !is_derived(*system));
    let deeper = main_build_below(folder, name).map(|(system, path)| (system, Some(path)));
    here.map(|system| (system, None)).chain(deeper).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn located(files: &[&str]) -> Result<Option<Utf8PathBuf>> {
        let root = tempfile::tempdir().unwrap();
        let root = Utf8PathBuf::try_from(root.path().to_owned()).unwrap();
        files
            .iter()
            .for_each(|name| buildmend_host::files::write_whole(&root.join(name), "").unwrap());
        locate(
            &Folder {
                root,
                subdirectory: "".into(),
            },
            None,
            "Frob-1.2",
        )
    }

    #[test]
    fn the_shallowest_main_build_is_found() {
        for (files, expected) in [
            (&["Makefile", "src/CMakeLists.txt"][..], None),
            (
                &[
                    "doc/Makefile",
                    "unit_tests/Makefile",
                    "code/app/meson.build",
                ],
                Some("code/app"),
            ),
            (
                &["code/CMakeLists.txt", "code/a/Makefile", "code/b/Makefile"],
                Some("code"),
            ),
            (&["editor/Makefile", "src/Makefile"], Some("src")),
            (&["f/Makefile", "frob/Makefile"], Some("frob")),
            (&["win32/Makefile", "examples/a/Makefile"], None),
            (
                &[
                    "b/Linux-GCC/Makefile",
                    "b/Solaris-GCC/Makefile",
                    "b/template/Makefile",
                ],
                Some("b/Linux-GCC"),
            ),
            (
                &[
                    "gui/Makefile",
                    "gui/a.c",
                    "core/Makefile",
                    "core/a.c",
                    "core/b.c",
                    "core/c.c",
                    "core/d.c",
                    "core/e.c",
                ],
                Some("core"),
            ),
        ] {
            assert_eq!(
                located(files).unwrap(),
                expected.map(Into::into),
                "{files:?}"
            );
        }
    }

    #[test]
    fn equals_are_listed_for_the_user_to_choose() {
        let Err(Error::Input(problem)) = located(&["a b/Makefile", "c/meson.build"]) else {
            panic!()
        };
        assert_eq!(
            problem.hint,
            r#"choose one: --subdirectory "a b", --subdirectory c"#
        );
    }
}
