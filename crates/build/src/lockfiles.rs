//! The dependencies that fetches settled on, kept so that later rounds and replays use the very same.

use std::collections::BTreeMap;

use buildmend_host::files;
use buildmend_model::Lockfile;

#[derive(Debug, Default)]
pub(crate) struct Lockfiles(BTreeMap<String, Entry>);

#[derive(Debug)]
struct Entry {
    text: String,
    own: bool,
    /// What it was resolved from. None in a replay, where it stands whatever is asked.
    basis: Option<String>,
}

impl Lockfiles {
    pub(crate) fn of_earlier_build(lockfiles: &BTreeMap<String, String>) -> Self {
        let entry = |(name, text): (&String, &String)| {
            (
                name.clone(),
                Entry {
                    text: text.clone(),
                    own: false,
                    basis: None,
                },
            )
        };
        Self(lockfiles.iter().map(entry).collect())
    }

    /// The text of `name`, if it was resolved from `basis`.
    pub(crate) fn settled(&self, name: &str, basis: &str) -> Option<&str> {
        let entry = self
            .0
            .get(name)
            .filter(|entry| entry.basis.as_ref().is_none_or(|own| own == basis))?;
        Some(&entry.text)
    }

    pub(crate) fn is_replayed(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|entry| entry.basis.is_none())
    }

    pub(crate) fn are_given(&self) -> bool {
        self.0.values().any(|entry| entry.basis.is_none())
    }

    pub(crate) fn settle(&mut self, name: &str, basis: &str, own: bool, text: String) {
        let basis = (!self.is_replayed(name)).then(|| basis.into());
        self.0.insert(name.into(), Entry { text, own, basis });
    }

    pub(crate) fn all(&self) -> Vec<(Lockfile, String)> {
        let recorded = |(name, entry): (&String, &Entry)| {
            (
                Lockfile {
                    name: name.clone(),
                    own: entry.own,
                    sha256: files::sha256(&entry.text),
                },
                entry.text.clone(),
            )
        };
        self.0.iter().map(recorded).collect()
    }
}
