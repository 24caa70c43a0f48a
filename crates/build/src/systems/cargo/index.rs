//! A build's own copy of the index entries that its lockfile names.
//!
//! Cargo rewrites an entry in place, and its lock does not reach through the overlay that sealed phases see. A build
//! that read the shared index could find an entry empty in the middle of another's fetch.

use std::io::ErrorKind;

use buildmend_model::Result;
use buildmend_provision::{Provisioner, files};
use buildmend_sandbox::Mount;
use camino::Utf8Path;

use super::downloads::{self, Package};
use super::fetch::CARGO_HOME;
use crate::source::index_path;

const INDEXES: &str = "registry/index";

/// Copies the entries of `packages` into `folder`, and gives the mounts that show them in place of the shared ones.
pub(super) fn copy_for(provisioner: &Provisioner, packages: &[Package], folder: &Utf8Path) -> Result<Vec<Mount>> {
    if packages.is_empty() {
        return Ok(Vec::new());
    }
    let shared = provisioner.home.path().join("cargo").join(INDEXES);
    let mut indexes = files::names_in(&shared);
    // Cargo makes the entries of an index in git again by itself.
    indexes
        .retain(|index| shared.join(index).join("config.json").is_file() && !shared.join(index).join(".git").exists());
    let entries = packages.iter().map(|package| format!(".cache/{}", index_path(&package.name)));
    let names: Vec<String> = entries.chain(["config.json".into()]).collect();
    files::empty_folder(folder)?;
    let _alone = downloads::cargos_lock(provisioner)?;
    for (index, name) in indexes.iter().flat_map(|index| names.iter().map(move |name| (index, name))) {
        match fs_err::read(shared.join(index).join(name)) {
            // It is another registry's crate.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            entry => files::write_whole(&folder.join(index).join(name), entry?)?,
        }
    }
    Ok(indexes
        .iter()
        .map(|index| Mount::read_only(folder.join(index), format!("{CARGO_HOME}/{INDEXES}/{index}")))
        .collect())
}
