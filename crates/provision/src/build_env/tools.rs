//! Adds a project's own build tools, and the compile cache.

use buildmend_host::files;
use buildmend_model::{Error, Event, Layer, Package, Result, names};
use camino::Utf8Path;
use serde::Deserialize;

use super::{BuildEnv, Prerequisites, exposed};
use crate::toolchain::{expose, python};
use crate::{Spec, layout};

/// The tools that a base may supply, each with the versions that can run buildmend's own steps.
const OF_ANY_BASE: [(&str, &str); 3] = [
    ("cmake", ">=3.21"),
    ("ninja", ">=1.10"),
    ("meson", ">=0.61"),
];

impl BuildEnv<'_> {
    pub(super) fn add_tools(&mut self, needs: &Prerequisites) -> Result<()> {
        let lacking = needs
            .basics
            .iter()
            .filter(|name| !self.root.has_program(name))
            .map(|name| Spec::new(*name, ""));
        let mut wanted: Vec<Spec> = needs.tools.iter().cloned().chain(lacking).collect();
        // Without Ninja, torch compiles an extension's files one after another.
        let python = self.python.as_ref();
        if python
            .is_some_and(|python| python.torch.is_some() && !python.installed.contains_key("ninja"))
        {
            wanted.extend(
                wanted
                    .iter()
                    .all(|spec| spec.name != "ninja")
                    .then(|| Spec::new("ninja", "")),
            );
        }
        self.resolved_env.tools = wanted
            .iter()
            .map(|spec| (spec.name.clone(), spec.versions.clone()))
            .collect();
        let wanted = self.without_the_bases_own(wanted)?;
        if !wanted.is_empty() {
            self.add_layer(Layer::Tools, &wanted, &python::LEAVE_OUT)?;
            self.default_path.push(exposed(layout::TOOLS));
            let tools = self
                .resolved_env
                .layer(Layer::Tools)
                .iter()
                .filter(|package| package.requested);
            let versions: Vec<_> = tools
                .map(|package| (package.name.clone(), package.version.clone()))
                .collect();
            self.resolved_env.toolchains.extend(versions);
        }
        if needs.compile_cache {
            match self.add_layer(Layer::CompileCache, &[Spec::new("sccache", "")], &[]) {
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => self.provisioner.reporter.send(Event::Notice(&format!(
                    "building with no compile cache: {error}"
                ))),
                Ok(_) => {}
            }
        }
        Ok(())
    }

    /// A replay takes from conda-forge whatever its record did, and what this base then lacks.
    fn without_the_bases_own(&mut self, wanted: Vec<Spec>) -> Result<Vec<Spec>> {
        let locked = self
            .locked
            .as_ref()
            .map(|locked| locked.layer(Layer::Tools).to_vec())
            .unwrap_or_default();
        let is_locked = |spec: &Spec| {
            locked
                .iter()
                .any(|package| package.requested && package.name == spec.name)
        };
        let mut lacking = Vec::new();
        for spec in wanted {
            let oldest = OF_ANY_BASE
                .iter()
                .find(|(name, _)| *name == spec.name && self.root.has_program(name));
            let Some((name, oldest)) = oldest.filter(|_| !is_locked(&spec)) else {
                lacking.push(spec);
                continue;
            };
            // pip's Ninja calls itself 1.11.1.git.kitware.jobserver-1.
            let numbers = self
                .version_of(&[name, "--version"])?
                .map(|version| names::version_numbers(&version));
            let version =
                Vec::from_iter(numbers.iter().flatten().map(ToString::to_string)).join(".");
            if spec.allows(&version) && Spec::new(*name, *oldest).allows(&version) {
                self.resolved_env.toolchains.insert(spec.name, version);
            } else {
                lacking.push(spec);
            }
        }
        if !lacking.iter().all(is_locked) {
            self.locked
                .iter_mut()
                .for_each(|locked| drop(locked.layers.remove(&Layer::Tools)));
        }
        Ok(lacking)
    }
}

/// Exposes the programs of the packages that were asked for, and hides the libraries that those merely run with.
/// CMake searches its own prefix, and would otherwise find a zlib or a curl that the base does not have.
pub(super) fn adapt(prefix: &Utf8Path, packages: &[Package]) -> Result<()> {
    #[derive(Deserialize)]
    struct Installed {
        name: String,
        files: Vec<String>,
    }
    for record in files::names_in(&prefix.join("conda-meta"))
        .iter()
        .filter(|name| name.ends_with(".json"))
    {
        let Installed { name, files } =
            serde_json::from_slice(&fs_err::read(prefix.join("conda-meta").join(record))?)
                .map_err(std::io::Error::from)?;
        if packages
            .iter()
            .any(|package| package.requested && package.name == name)
        {
            files
                .iter()
                .filter_map(|file| file.strip_prefix("bin/"))
                .try_for_each(|name| expose(prefix, name, name))?;
        }
    }
    for folder in ["include", "lib/pkgconfig", "lib/cmake", "share/pkgconfig"] {
        files::remove_tree(prefix.join(folder))?;
    }
    Ok(())
}
