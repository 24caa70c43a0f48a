//! Adds a project's own build tools, and the compile cache.

use buildmend_host::files;
use buildmend_model::{Error, Event, Layer, Package, Result};
use camino::Utf8Path;
use serde::Deserialize;

use super::{BuildEnv, Prerequisites, exposed};
use crate::toolchain::{expose, python};
use crate::{Spec, layout};

impl BuildEnv<'_> {
    pub(super) fn add_tools(&mut self, needs: &Prerequisites) -> Result<()> {
        let lacking = needs.basics.iter().filter(|name| !self.root.has_program(name)).map(|name| Spec::new(*name, ""));
        let wanted: Vec<Spec> = needs.tools.iter().cloned().chain(lacking).collect();
        if !wanted.is_empty() {
            self.add_layer(Layer::Tools, &wanted, &python::LEAVE_OUT)?;
            self.default_path.push(exposed(layout::TOOLS));
            let tools = self.resolved_env.layer(Layer::Tools).iter().filter(|package| package.requested);
            let versions: Vec<_> = tools.map(|package| (package.name.clone(), package.version.clone())).collect();
            self.resolved_env.toolchains.extend(versions);
        }
        if needs.compile_cache {
            match self.add_layer(Layer::CompileCache, &[Spec::new("sccache", "")], &[]) {
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => {
                    self.provisioner.reporter.send(Event::Notice(&format!("building with no compile cache: {error}")))
                }
                Ok(_) => {}
            }
        }
        Ok(())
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
    for record in files::names_in(&prefix.join("conda-meta")).iter().filter(|name| name.ends_with(".json")) {
        let Installed { name, files } = serde_json::from_slice(&fs_err::read(prefix.join("conda-meta").join(record))?)
            .map_err(std::io::Error::from)?;
        if packages.iter().any(|package| package.requested && package.name == name) {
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
