//! The Landlock rules that let a job open just the files behind its mounts.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

use super::view::{Place, View, below};

/// Before it, no file could be moved to another folder.
const OLDEST: ABI = ABI::V2;
const KNOWN: ABI = ABI::V6;

pub(super) fn ruleset(view: &View) -> io::Result<OwnedFd> {
    let refusal = |why: &dyn std::fmt::Display| {
        io::Error::other(format!(
            "this kernel offers no Landlock of Linux 5.19 or later ({why})"
        ))
    };
    create(view)
        .map_err(|error| refusal(&error))?
        .ok_or_else(|| refusal(&"it is switched off"))
}

fn create(view: &View) -> Result<Option<OwnedFd>, RulesetError> {
    let hidden: Vec<PathBuf> = view
        .places
        .iter()
        .filter(|(_, place)| matches!(place, Place::Empty))
        .flat_map(|(at, _)| behind(view, at))
        .collect();
    let (mut readable, mut listable) = (vec![view.skeleton.clone()], Vec::new());
    let (mut writable, mut devices) = (Vec::new(), Vec::new());
    for place in view.places.values() {
        match place {
            Place::ReadOnly(layers) => layers
                .iter()
                .for_each(|layer| around(layer, &hidden, &mut readable, &mut listable)),
            Place::Writable(from) if view.holds_a_guarded_part(from) => readable.push(from.clone()),
            Place::Writable(from) => writable.push(from),
            Place::Device(from) => devices.push(from),
            Place::Link(_) | Place::Empty => {}
        }
    }
    let of_devices = AccessFs::ReadFile
        | AccessFs::ReadDir
        | AccessFs::WriteFile
        | AccessFs::Truncate
        | AccessFs::IoctlDev;
    let created = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))?
        // The filter and the tracer keep these rules on any kernel.
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(KNOWN))?
        .scope(Scope::from_all(KNOWN))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(KNOWN)))?
        .add_rules(path_beneath_rules(listable, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(
            writable,
            AccessFs::from_all(KNOWN) & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        ))?
        .add_rules(path_beneath_rules(devices, of_devices))?;
    Ok(created.into())
}

/// The folders of this machine that a hidden one covers.
fn behind(view: &View, at: &Path) -> Vec<PathBuf> {
    let holder = at.parent().and_then(|parent| view.holding(parent));
    holder
        .into_iter()
        .flat_map(|(above, place)| place.sources().iter().map(|from| below(from, at, above)))
        .collect()
}

/// A rule holds for a whole tree, so one that has a hidden part is allowed piece by piece.
fn around(
    tree: &Path,
    hidden: &[PathBuf],
    readable: &mut Vec<PathBuf>,
    listable: &mut Vec<PathBuf>,
) {
    if hidden.iter().all(|part| !part.starts_with(tree)) {
        readable.push(tree.into());
    } else if hidden.iter().all(|part| part != tree) {
        listable.push(tree.into());
        let entries = tree
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        entries
            .filter(|entry| !entry.is_symlink())
            .for_each(|entry| around(&entry, hidden, readable, listable));
    }
}
