//! The refs that a build sees of a repository, and how a record keeps them.

use std::collections::{BTreeMap, BTreeSet};

use buildmend_host::files;
use buildmend_model::{Download, names};
use camino::Utf8Path;

use super::Repository;
use crate::Reason;

/// With a commit's id after it, this names a branch that keeps the commit within reach of a clone.
const LOCKED_BRANCH: &str = "refs/heads/locked-";

pub(crate) struct Ref {
    /// An annotated tag has one of its own.
    pub(crate) object: String,
    pub(crate) commit: String,
}

impl Ref {
    fn to(commit: &str) -> Self {
        Self {
            object: commit.into(),
            commit: commit.into(),
        }
    }
}

type Refs = BTreeMap<String, Ref>;

impl Repository {
    pub(crate) fn shown_refs(&self) -> Refs {
        self.refs(&self.view, &[])
    }

    fn refs(&self, directory: &Utf8Path, filter: &[&str]) -> Refs {
        let listing = self.ask(
            directory,
            &[
                &[
                    "for-each-ref",
                    "--format=%(refname) %(objectname) %(*objectname)",
                ],
                filter,
            ]
            .concat(),
        );
        let of_line = |line: &str| {
            let mut words = line.split_whitespace();
            let name = words
                .next()
                .filter(|name| names::is_a_ref(name) || Download::is_a_special_ref(name))?;
            let object = words.next()?;
            Some((
                name.into(),
                Ref {
                    object: object.into(),
                    commit: words.next().unwrap_or(object).into(),
                },
            ))
        };
        listing
            .unwrap_or_default()
            .lines()
            .filter_map(of_line)
            .collect()
    }

    /// `missing` are the recorded objects that could not be had.
    pub(super) fn make_the_view(
        &mut self,
        recorded: &[&Download],
        missing: &BTreeSet<String>,
    ) -> Result<(), Reason> {
        let now = self.refs(&self.mirror, &["refs/heads", "refs/tags"]);
        let recorded_head = recorded.iter().find_map(|each| each.head.clone());
        self.is_whole = recorded.is_empty() || recorded_head.is_some();
        let mut head = recorded_head
            .or_else(|| self.ask(&self.mirror, &["symbolic-ref", "HEAD"]))
            .unwrap_or_default();
        let shown = if recorded.is_empty() {
            now
        } else {
            self.as_recorded(recorded, missing, now)
        };
        if !self.is_whole && !shown.contains_key(&head) {
            let branches = || shown.keys().filter(|name| name.starts_with("refs/heads/"));
            head = branches()
                .find(|name| !is_made_up(name))
                .or(branches().next())
                .cloned()
                .unwrap_or_default();
        }
        fs_err::create_dir_all(self.view.join("refs"))?;
        files::write_whole(
            &self.view.join("objects/info/alternates"),
            format!("{}/objects\n", self.mirror),
        )?;
        files::write_whole(&self.view.join("HEAD"), format!("ref: {head}\n"))?;
        let lines = shown
            .iter()
            .map(|(name, Ref { object, .. })| format!("{object} {name}\n"));
        Ok(files::write_whole(
            &self.view.join("packed-refs"),
            lines.collect::<String>(),
        )?)
    }

    fn as_recorded(
        &mut self,
        recorded: &[&Download],
        missing: &BTreeSet<String>,
        mut now: Refs,
    ) -> Refs {
        let commits: Vec<&String> = recorded
            .iter()
            .filter_map(|each| each.commit.as_ref())
            .collect();
        let mut shown = Refs::new();
        if !self.is_whole {
            // Such a record names only the refs of its commits, and `git describe` looks for the tags before them.
            for commit in &commits {
                shown
                    .extend(self.refs(&self.mirror, &[&format!("--merged={commit}"), "refs/tags"]));
            }
        }
        let tags: BTreeMap<&String, &String> =
            recorded.iter().flat_map(|each| &each.tag_objects).collect();
        let refs: BTreeMap<&String, &String> =
            recorded.iter().flat_map(|each| &each.refs).collect();
        for (name, commit) in refs {
            let tag = tags.get(name).copied();
            if missing.contains(commit) || tag.is_some_and(|tag| missing.contains(tag)) {
                self.lost_refs.push(name.clone());
            }
            if missing.contains(commit) {
                continue;
            }
            let mut own = Ref::to(commit);
            if let Some(tag) = tag.filter(|tag| !missing.contains(*tag)) {
                own.object = tag.clone();
            } else if tag.is_some() || !self.is_whole {
                own = now
                    .remove(name)
                    .filter(|now| now.commit == *commit)
                    .unwrap_or(own);
            }
            shown.insert(name.clone(), own);
        }
        if !self.is_whole || !self.lost_refs.is_empty() {
            shown.extend(
                commits
                    .iter()
                    .map(|commit| (format!("{LOCKED_BRANCH}{commit}"), Ref::to(commit))),
            );
        }
        shown
    }

    /// Adds the mirror's ref `name`, or those beneath it, to the view. What that shows already stays as it is.
    pub(super) fn show(&self, name: &str) -> Result<(), Reason> {
        let shown = self.shown_refs();
        for (name, Ref { object, .. }) in self.refs(&self.mirror, &[name]) {
            if !shown.contains_key(&name) {
                files::write_whole(&self.view.join(name), format!("{object}\n"))?;
            }
        }
        Ok(())
    }

    /// One for each of the `commits` that a build took, or else for the default branch. The first has every ref.
    pub(crate) fn as_downloads(&self, commits: &BTreeSet<String>) -> Vec<Download> {
        let mut shown = self.shown_refs();
        shown.retain(|name, _| !is_made_up(name));
        let mut taken = Vec::from_iter(commits.iter().cloned());
        if taken.is_empty() {
            let any = || {
                shown
                    .values()
                    .map(|own| own.commit.clone())
                    .find(|commit| self.has(commit))
            };
            taken.extend(
                self.ask(&self.view, &["rev-parse", "--verify", "HEAD"])
                    .or_else(any),
            );
        }
        let mut downloads = Vec::new();
        for commit in taken {
            let mut download = Download {
                url: self.url.to_string(),
                ..Download::default()
            };
            if self.is_whole && downloads.is_empty() {
                download.head = self
                    .ask(&self.view, &["symbolic-ref", "HEAD"])
                    .filter(|name| names::is_a_ref(name));
                let annotated = shown.iter().filter(|(_, own)| own.object != own.commit);
                download.tag_objects = annotated
                    .map(|(name, own)| (name.clone(), own.object.clone()))
                    .collect();
            }
            let has_all = downloads.is_empty() && (self.is_whole || commits.is_empty());
            let refs = shown
                .iter()
                .filter(|(_, own)| has_all || own.commit == commit);
            download.refs = refs
                .map(|(name, own)| (name.clone(), own.commit.clone()))
                .collect();
            download.commit = Some(commit);
            downloads.push(download);
        }
        downloads
    }
}

fn is_made_up(name: &str) -> bool {
    name.strip_prefix(LOCKED_BRANCH)
        .is_some_and(names::is_commit)
}
