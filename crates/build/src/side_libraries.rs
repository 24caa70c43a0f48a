//! Shows a build the libraries of its side, and knows their files, by which the trace tells that one was used.

use std::collections::HashSet;

use buildmend_host::files;
use buildmend_model::names::normalised_name;
use buildmend_model::{Fix, Origin, Request, ResolvedEnv, Result};
use buildmend_provision::{BuildEnv, Environment, library_variables};
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};

use crate::paths::normalised;

/// A side's patch, built.
#[derive(Debug, Clone)]
pub struct BuiltLibrary {
    pub name: String,
    /// It holds an installed tree, or wheels.
    pub folder: Utf8PathBuf,
    /// The packages that it was built with, whose headers its own may include.
    pub fixes: Vec<Fix>,
}

impl BuiltLibrary {
    /// Where builds see the library of that name.
    pub fn place_of(name: &str) -> String {
        format!("/buildmend/libraries/{name}")
    }

    /// Its own, and not one of its dependencies'.
    pub(crate) fn wheel(&self) -> Option<Utf8PathBuf> {
        let is_own = |file: &String| {
            file.ends_with(".whl")
                && file.split('-').next().map(normalised_name) == Some(normalised_name(&self.name))
        };
        files::names_in(&self.folder)
            .into_iter()
            .find(is_own)
            .map(|file| self.folder.join(file))
    }

    pub fn is_a_wheel(&self) -> bool {
        self.wheel().is_some()
    }
}

/// Gives `request` the packages and pins that its side's libraries stand for.
pub(crate) fn add_to(request: &mut Request, libraries: &[BuiltLibrary]) {
    let mut added: Vec<Fix> = libraries
        .iter()
        .flat_map(|library| library.fixes.clone())
        .collect();
    for package in &request.held {
        match package.package_from(Origin::Pypi) {
            Some(spec) => added.push(Fix::pin(
                Origin::Pypi,
                &spec.name,
                &format!("=={}.*", spec.versions),
            )),
            _ => added.extend(library_variables().into_iter().chain([package.clone()])),
        }
    }
    request.given.extend(
        added
            .into_iter()
            .filter(|fix| !request.given.contains(fix))
            .collect::<Vec<_>>(),
    );
}

pub(crate) fn show(libraries: &[BuiltLibrary], multiarch: &str, environment: &mut Environment) {
    for library in libraries.iter().filter(|library| !library.is_a_wheel()) {
        let at = BuiltLibrary::place_of(&library.name);
        environment
            .mounts
            .push(Mount::read_only(&library.folder, &at));
        let under = |folders: &[&str]| {
            let present = folders
                .iter()
                .filter(|folder| library.folder.join(folder).is_dir());
            present
                .map(|folder| format!("{at}/{folder}"))
                .collect::<Vec<_>>()
                .join(":")
        };
        let lib = ["lib", "lib64", &format!("lib/{multiarch}")];
        let pkg_config = [
            "lib/pkgconfig",
            "lib64/pkgconfig",
            &format!("lib/{multiarch}/pkgconfig"),
            "share/pkgconfig",
        ];
        let paths = [
            ("CPATH", under(&["include"])),
            ("LIBRARY_PATH", under(&lib)),
            ("LD_LIBRARY_PATH", under(&lib)),
            ("PKG_CONFIG_PATH", under(&pkg_config)),
            ("PATH", under(&["bin"])),
            ("CMAKE_PREFIX_PATH", at.clone()),
        ];
        paths
            .iter()
            .filter(|(_, folders)| !folders.is_empty())
            .for_each(|(name, folders)| environment.prepend(name, folders));
    }
}

/// What a build opens only if it compiles against, links or imports one of its side's libraries.
#[derive(Debug, Default)]
pub(crate) struct LibraryFiles {
    of_c: HashSet<Utf8PathBuf>,
    /// Each as it is named at the top of `site-packages`.
    modules: HashSet<String>,
}

impl LibraryFiles {
    pub(crate) fn of(
        request: &Request,
        libraries: &[BuiltLibrary],
        build_env: &BuildEnv<'_>,
        resolved_env: &ResolvedEnv,
    ) -> Result<Self> {
        let mut all = Vec::new();
        for library in libraries {
            let entries = walkdir::WalkDir::new(&library.folder)
                .into_iter()
                .flatten()
                .filter(|entry| !entry.file_type().is_dir());
            let within = entries.filter_map(|entry| {
                Some(
                    Utf8Path::from_path(entry.path())?
                        .strip_prefix(&library.folder)
                        .ok()?
                        .to_owned(),
                )
            });
            all.extend(
                within.map(|file| Utf8Path::new(&BuiltLibrary::place_of(&library.name)).join(file)),
            );
        }
        for package in &request.held {
            all.extend(build_env.files_of(resolved_env, package)?);
        }
        // The compilers themselves may load a library, by its name with a version.
        let counts = |file: &Utf8PathBuf| {
            file.as_str().contains("/include/") || matches!(file.extension(), Some("so" | "a"))
        };
        Ok(Self {
            of_c: all.into_iter().filter(counts).collect(),
            modules: HashSet::new(),
        })
    }

    /// Learns the modules of the distributions `names`, from the environment at `folder`.
    pub(crate) fn add_modules(&mut self, folder: &Utf8Path, names: &[String]) {
        let entries = walkdir::WalkDir::new(folder)
            .max_depth(4)
            .into_iter()
            .flatten()
            .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok());
        let is_meant = |name: &str| {
            name.ends_with(".dist-info")
                && name
                    .split('-')
                    .next()
                    .is_some_and(|name| names.contains(&normalised_name(name)))
        };
        for info in entries.filter(|path| path.file_name().is_some_and(is_meant)) {
            let record = files::read_contained(&info, "RECORD").unwrap_or_default();
            let tops = record
                .lines()
                .filter_map(|line| line.split([',', '/']).next());
            self.modules.extend(
                tops.filter(|top| {
                    !top.ends_with("-info") && !["..", "bin", "__pycache__"].contains(top)
                })
                .map(String::from),
            );
        }
    }

    pub(crate) fn holds(&self, path: &str) -> bool {
        let module = || {
            path.strip_prefix("/build/python/")?
                .split_once("/site-packages/")?
                .1
                .split('/')
                .next()
        };
        module().is_some_and(|module| self.modules.contains(module))
            || (path.starts_with("/buildmend/") && self.of_c.contains(&normalised(path.into())))
    }
}
