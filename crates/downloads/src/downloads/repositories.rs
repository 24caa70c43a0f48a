//! The git repositories that a build asks for, and what it asks of them beyond their branches and tags.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use buildmend_model::Download;
use camino::{Utf8Path, Utf8PathBuf};
use url::Url;

use super::{Downloads, entry_for, locked};
use crate::git::{Repository, Request};
use crate::{Reason, Refusal, clones};

pub(super) type Opened = OnceLock<Result<Arc<Repository>, Reason>>;

/// A repository that the build has read.
pub(super) struct Cloned {
    pub(super) repository: Arc<Repository>,
    /// Those that it checked out, or asked for by id.
    pub(super) commits: BTreeSet<String>,
    is_of_this_phase: bool,
}

impl Downloads {
    pub(crate) fn repository(&self, url: &Url) -> Result<Arc<Repository>, Reason> {
        let is_worth_repeating =
            |opened: &Opened| matches!(opened.get(), Some(Err(reason)) if reason.may_pass());
        let (opened, _) = entry_for(&self.repositories, url, is_worth_repeating)?;
        let recorded: Vec<&Download> = self
            .recorded_for(url)
            .filter(|each| each.commit.is_some())
            .collect();
        let open = || {
            self.admit(url, !recorded.is_empty())?;
            let repository = self.reporting_size(url, || self.open(url, &recorded))?;
            self.forget_failures_of(url);
            Ok(Arc::new(repository))
        };
        let repository = opened.get_or_init(open).clone()?;
        if let Some(change) = repository.what_is_lost() {
            self.refuse(url, change);
        }
        self.note_use(&repository, BTreeSet::new());
        Ok(repository)
    }

    pub(crate) fn opened_repository(&self, url: &Url) -> Option<Arc<Repository>> {
        locked(&self.repositories).get(url)?.get()?.clone().ok()
    }

    /// Gets what `request` asks for and a clone lacks. git itself then tells the client what is still not there.
    pub(crate) fn prepare(&self, repository: &Arc<Repository>, request: &Request) {
        let shown = repository.shown_refs();
        let is_shown = |name: &str| {
            // git tries a short name in each namespace, so a branch `a/b` is also asked for as `refs/a/b`.
            let short = name.strip_prefix("refs/").unwrap_or(name);
            ["refs", "refs/heads", "refs/tags"]
                .iter()
                .any(|start| shown.contains_key(&format!("{start}/{short}")))
        };
        let mut lacking: Vec<String> = request
            .special_refs
            .iter()
            .filter(|name| !is_shown(name))
            .cloned()
            .collect();
        if self.is_a_replay {
            // The view has all that such a pattern matched.
            lacking.retain(|name| !name.ends_with('/'));
        }
        let mut by_id = request.wants.clone();
        for each in shown.values() {
            by_id.remove(&each.object);
        }
        lacking.extend(repository.objects_of_kind("missing", &by_id));
        for name in lacking {
            if let Err(reason) = self.fetch_extra(repository, &name) {
                self.refuse(&repository.url, reason);
                break;
            }
        }
        self.note_use(repository, repository.objects_of_kind("commit", &by_id));
    }

    /// The build chose `name`, and the server will see it. So it needs what an address would.
    fn fetch_extra(&self, repository: &Repository, name: &str) -> Result<(), Reason> {
        if self.secrets.are_in_a_name(name) {
            return Err(Reason::HoldsASecret);
        }
        if self.is_a_replay {
            return Err(Reason::NotRecorded);
        }
        self.upstream.consent.check_name(&repository.url, name)?;
        self.reporting_size(&repository.url, || {
            repository.fetch_extra(&self.upstream, name)
        })
    }

    fn note_use(&self, repository: &Arc<Repository>, commits: BTreeSet<String>) {
        let new = || Cloned {
            repository: Arc::clone(repository),
            commits: BTreeSet::new(),
            is_of_this_phase: true,
        };
        let mut tally = locked(&self.tally);
        let cloned = tally
            .cloned
            .entry(repository.url.clone())
            .or_insert_with(new);
        cloned.is_of_this_phase = true;
        cloned.commits.extend(commits);
    }

    /// For the end of a phase, which could clone into `writable`.
    pub(super) fn note_checkouts(&self, writable: &[Utf8PathBuf]) {
        let mut tally = locked(&self.tally);
        if !tally.cloned.values().any(|cloned| cloned.is_of_this_phase) {
            return;
        }
        let commits = clones::commits_checked_out(writable);
        for cloned in tally
            .cloned
            .values_mut()
            .filter(|cloned| cloned.is_of_this_phase)
        {
            cloned
                .commits
                .extend(cloned.repository.objects_of_kind("commit", &commits));
            cloned.is_of_this_phase = false;
        }
    }

    /// Fills the empty `folder` with a submodule. Gives the path and the commit of each that it has itself.
    pub fn check_out(
        &self,
        url: &Url,
        commit: &str,
        folder: &Utf8Path,
    ) -> Result<Vec<(String, String)>, Refusal> {
        let download = Download {
            url: url.to_string(),
            commit: Some(commit.into()),
            ..Download::default()
        };
        let opened = self
            .admit(url, self.recorded_for(url).next().is_some())
            .and_then(|()| self.open(url, &[&download]));
        let nested = opened
            .and_then(|repository| repository.check_out(commit, folder))
            .map_err(|reason| self.refusal(url, reason))?;
        locked(&self.tally).submodules.insert(download);
        Ok(nested)
    }

    fn open(&self, url: &Url, recorded: &[&Download]) -> Result<Repository, Reason> {
        Repository::open(
            &self.upstream,
            self.provisioner.git()?,
            &self.scratch,
            url,
            recorded,
        )
    }
}
