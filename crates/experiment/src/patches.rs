//! Refuses a `+patch=` that Cargo would refuse in every project.

use buildmend_build::{Snapshot, packages_in};
use buildmend_model::{CratePatch, Error, ExperimentConfig, Replacement, Request, Result, Source};
use buildmend_provision::Provisioner;

use crate::tasks;

pub fn check(provisioner: &Provisioner, config: &ExperimentConfig) -> Result<()> {
    let sides = tasks::sides(config, &Request::new(Source::Path("/".into())))?;
    for CratePatch { name, with } in sides.iter().flat_map(|side| &side.cargo.patches) {
        // Cargo searches a repository for the package, and takes a folder for the package's own.
        let (place, found) = match with {
            Replacement::Folder(folder) => (folder.to_string(), packages_in(folder, 0)),
            Replacement::Git { url, branch } => {
                let source = Source::Git { url: url.clone(), revision: Some(branch.clone()) };
                (source.to_string(), packages_in(&Snapshot::take(provisioner, &source)?.folder, usize::MAX))
            }
        };
        if !found.contains(name) {
            let hint = match found.as_slice() {
                [] => "name the folder that holds the crate's own Cargo.toml".into(),
                found => format!("it holds: {}", found[..found.len().min(10)].join(", ")),
            };
            return Err(Error::input(format!("+patch={name}=: {place} holds no crate of that name"), hint));
        }
    }
    Ok(())
}
