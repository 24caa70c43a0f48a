//! Tells a `+patch=` that is a crate from one that is a library, and refuses one that would serve no project.

use buildmend_build::Snapshot;
use buildmend_model::{Error, ExperimentConfig, Replacement, Result, SidePatch, Source};
use buildmend_provision::Provisioner;
use buildmend_source::packages_in;

/// A library's branch becomes its commit, so that every trial gets the same.
pub(crate) fn settle(provisioner: &Provisioner, config: &mut ExperimentConfig) -> Result<()> {
    let mut all = config.from.0.iter_mut().chain(&mut config.to.0);
    all.try_for_each(|flagged| flagged.settle_patches(|patch| as_a_library(provisioner, patch)))
}

fn as_a_library(provisioner: &Provisioner, patch: &SidePatch) -> Result<Option<SidePatch>> {
    let (name, snapshot) = (&patch.name, Snapshot::take(provisioner, &patch.source())?);
    let has = |file: &str| {
        snapshot
            .folder
            .join(&snapshot.subdirectory)
            .join(file)
            .is_file()
    };
    // Cargo searches a repository for the package, and takes a folder for the package's own.
    let (crates, with) = match (&patch.with, &snapshot.exact) {
        (
            Replacement::Git { url, .. },
            Source::Git {
                revision: Some(commit),
                ..
            },
        ) => (
            packages_in(&snapshot.folder, usize::MAX),
            Replacement::Git {
                url: url.clone(),
                branch: commit.clone(),
            },
        ),
        (with, _) => (
            patch
                .folder()
                .map(|folder| packages_in(&folder, 0))
                .unwrap_or_default(),
            with.clone(),
        ),
    };
    // A Python package in Rust may have a crate of its own name.
    let is_for_python = has("setup.py") || has("pyproject.toml") && !crates.contains(name);
    if crates.contains(name) && !is_for_python {
        return Ok(None);
    }
    if has("Cargo.toml") && !is_for_python {
        let hint = match crates.as_slice() {
            [] => "name the folder that holds the crate's own Cargo.toml".into(),
            found => format!("it holds: {}", found[..found.len().min(10)].join(", ")),
        };
        return Err(Error::input(
            format!(
                "+patch={name}=: {} holds no crate of that name",
                patch.source()
            ),
            hint,
        ));
    }
    Ok(Some(SidePatch {
        name: name.clone(),
        with,
    }))
}
