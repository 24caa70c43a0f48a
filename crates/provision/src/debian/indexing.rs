//! Fetches the archive's Contents files, and keeps the index that is made of them.
//!
//! A mirror's Contents are often out of step with the rest of it. They only help repair, so a build goes on without.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use buildmend_host::files;
use buildmend_model::text::one_line;
use buildmend_model::{Event, Result};
use buildmend_network::registries;
use camino::{Utf8Path, Utf8PathBuf};

use super::apt::{DAY, complaints};
use super::{Apt, Contents, contents};

/// Debian keeps a Contents file for each component, and Ubuntu one for the whole suite.
const SETTINGS: &str = r#"
Acquire::IndexTargets::deb::Contents-deb { MetaKey "$(COMPONENT)/Contents-$(ARCHITECTURE)"; ShortDescription "Contents";
  Description "Contents"; KeepCompressed "true"; KeepCompressedAs "gz"; PDiffs "false"; };
Acquire::IndexTargets::deb::Contents-suite { MetaKey "Contents-$(ARCHITECTURE)"; ShortDescription "Contents";
  Description "Contents"; KeepCompressed "true"; KeepCompressedAs "gz"; PDiffs "false"; };
"#;
const LISTS: &str = "Contents-";
const RETRY_AFTER: Duration = Duration::from_secs(60 * 60);

/// When and why this process failed to get them, by apt's folder. Each need of each build would otherwise ask again.
static FAILURES: Mutex<BTreeMap<Utf8PathBuf, (Instant, String)>> = Mutex::new(BTreeMap::new());

impl Apt<'_> {
    /// The index of which package holds which file, made once a month. See [`Self::gap_in_contents`].
    pub(crate) fn contents(&self) -> Result<Contents> {
        let folder = self.provisioner.home.folder(Contents::FOLDER)?;
        let (whole, partial) = (
            folder.join(&self.root.id),
            folder.join(format!(".{}.partial", self.root.id)),
        );
        if registries::is_fresh(&whole, 30 * DAY) {
            return Contents::open(&whole);
        }
        registries::need_network("the index of the base's files")?;
        // apt drops all of a source's new lists when one is wrong, so those of packages are fetched first, alone.
        let _lock = self.refresh()?;
        let reporter = &self.provisioner.reporter;
        if !registries::is_fresh(&whole, 30 * DAY) && self.gap_in_contents().is_none() {
            reporter.send(Event::Notice(
                "indexing the files of the base's packages, which is done once",
            ));
            files::remove_file(&partial)?;
            if self.fetch_contents()? {
                Contents::build(&self.lists(LISTS), &whole, reporter)?;
            }
        }
        // An old index knows more than a part of a new one.
        if whole.exists() {
            return Contents::open(&whole);
        }
        if !partial.exists() {
            Contents::build(&self.lists(LISTS), &partial, reporter)?;
        }
        Contents::open(&partial)
    }

    /// The packages that hold the file or folder `path`; none if the base has it.
    pub(crate) fn holders(&self, path: &Utf8Path) -> Result<BTreeSet<String>> {
        if self
            .root
            .folder
            .join(path.as_str().trim_start_matches('/'))
            .symlink_metadata()
            .is_ok()
        {
            return Ok(BTreeSet::new());
        }
        let index = self
            .provisioner
            .home
            .folder(Contents::FOLDER)?
            .join(&self.root.id);
        if registries::is_fresh(&index, 30 * DAY) {
            let holders = Contents::open(&index)?.holders(path)?;
            if !holders.is_empty() {
                return Ok(holders);
            }
        }
        let _lock = if registries::is_offline() {
            self.lock()?
        } else {
            self.refresh()?
        };
        let is_due = self.lists(LISTS).is_empty() || self.mark_of_a_gap().exists();
        if is_due && !registries::is_offline() && self.gap_in_contents().is_none() {
            self.fetch_contents()?;
        }
        contents::holders(&self.lists(LISTS), path, &self.provisioner.reporter)
    }

    /// A sentence for the user, if those answers come from old or incomplete lists.
    pub(crate) fn gap_in_contents(&self) -> Option<String> {
        let failures = FAILURES.lock().unwrap_or_else(PoisonError::into_inner);
        let (when, why) = failures.get(&self.state)?;
        (when.elapsed() < RETRY_AFTER).then(|| why.clone())
    }

    fn mark_of_a_gap(&self) -> Utf8PathBuf {
        self.state.join("contents-incomplete")
    }

    /// Says whether they all came. The caller holds the lock.
    fn fetch_contents(&self) -> Result<bool> {
        let finished = self.update(SETTINGS)?;
        // Other bases may have a dead third-party source, which is no loss.
        let is_ours = |line: &str| line.contains(LISTS) || self.root.suite.is_some();
        let has_failed = finished
            .text()
            .lines()
            .any(|line| line.contains("Failed to fetch") && is_ours(line));
        if !has_failed && !self.lists(LISTS).is_empty() {
            files::remove_file(&self.mark_of_a_gap())?;
            return Ok(true);
        }
        let mut why = first_without_hosts(&complaints(&finished));
        if why.is_empty() {
            why = "it lists none".into();
        }
        let gap = format!(
            "the base's archive did not give all its Contents files, so repair may miss a package: {why}"
        );
        self.provisioner.reporter.send(Event::Notice(&gap));
        files::write_whole(&self.mark_of_a_gap(), "")?;
        FAILURES
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(self.state.clone(), (Instant::now(), gap));
        Ok(false)
    }
}

/// The first of apt's complaints, fit for a record, which names no mirror.
fn first_without_hosts(complaints: &str) -> String {
    let first = complaints.split("; ").next().unwrap_or_default();
    let first = first.split(" [IP:").next().unwrap_or_default();
    let words = first
        .split_whitespace()
        .map(|word| match word.split_once("/dists/") {
            Some((_, file)) => file,
            None if word.contains("://") => "the archive",
            None => word,
        });
    one_line(&words.collect::<Vec<_>>().join(" "), 200)
}
