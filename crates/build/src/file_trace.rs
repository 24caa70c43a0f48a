//! Which files of the system a build used, and which it sought in vain.

use std::collections::{HashMap, HashSet};

use buildmend_model::{ResolvedEnv, Result};
use buildmend_provision::BuildEnv;
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};

use crate::paths::normalised;

/// No package puts anything elsewhere.
const OF_THE_SYSTEM: [&str; 7] = [
    "/usr/",
    "/bin/",
    "/sbin/",
    "/lib",
    "/opt/",
    "/etc/",
    "/buildmend/",
];
/// A trace is untrusted, and must not take all memory.
const MOST_PATHS: usize = 1 << 18;
const LONGEST_PATH: usize = 512;

/// Whether the files that have been used so far tell all that a trace was wanted for.
pub(crate) type SeenEnough =
    dyn Fn(&BuildEnv<'_>, &ResolvedEnv, &HashSet<Utf8PathBuf>) -> Result<bool> + Send + Sync;

#[derive(Debug, Default)]
pub(crate) struct FileTrace {
    /// Those of the running phase, each with the time of its last asking.
    asked_for: HashMap<String, u64>,
    clock: u64,
    /// Whether the phase's command has, and only a helper of buildmend's own is left.
    has_ended: bool,
    /// As they were asked for, and as their links lead.
    used: HashSet<Utf8PathBuf>,
    /// Those of the latest phase, the last first, each with whether it was there.
    pub(crate) latest: Option<Vec<(Utf8PathBuf, bool)>>,
    /// Whether something has run, with repair's packages, that this did not see.
    pub(crate) has_gaps: bool,
}

impl FileTrace {
    pub(crate) fn observe(&mut self, path: String) {
        match path.as_str() {
            "/buildmend/command-starts" => return self.asked_for.clear(),
            "/buildmend/command-ends" => self.has_ended = true,
            _ => {}
        }
        if !self.has_ended
            && path.len() <= LONGEST_PATH
            && OF_THE_SYSTEM.iter().any(|start| path.starts_with(start))
        {
            self.clock += 1;
            self.has_gaps |= self.asked_for.len() >= MOST_PATHS;
            if self.asked_for.len() < MOST_PATHS {
                self.asked_for.insert(path, self.clock);
            }
        }
    }

    /// The system is read-only, so what was there can be told afterwards, and the build need not wait for that.
    pub(crate) fn end_phase(&mut self, mounts: &[Mount]) {
        self.has_ended = false;
        let mut paths: Vec<(String, u64)> = self.asked_for.drain().collect();
        paths.sort_unstable_by_key(|(_, time)| std::cmp::Reverse(*time));
        // pkg-config reads every module's file when it misses one. For one that it wants, it tries this name first.
        let wanted: HashSet<String> = paths
            .iter()
            .filter_map(|(path, _)| {
                Some(format!(
                    "{}.pc",
                    path.rsplit('/').next()?.strip_suffix("-uninstalled.pc")?
                ))
            })
            .collect();
        // Most paths lie in a few folders, and many of those are not there at all.
        let mut folders: HashMap<Utf8PathBuf, Option<Utf8PathBuf>> = HashMap::new();
        let look_up = |(path, _): (String, u64)| {
            let path = Utf8Path::new(&path);
            let (parent, name) = path.parent().zip(path.file_name()).unwrap_or((path, ""));
            let folder = folders
                .entry(parent.into())
                .or_insert_with(|| Some(Mount::resolve(mounts, parent)?.path));
            let named = folder
                .as_ref()
                .map_or_else(|| normalised(path), |folder| folder.join(name));
            let real = folder.as_ref().and_then(|_| Mount::resolve(mounts, &named));
            let is_there = real.is_some();
            let is_only_scanned =
                name.ends_with(".pc") && !wanted.is_empty() && !wanted.contains(name);
            self.used.extend(
                real.into_iter()
                    .filter(|_| !is_only_scanned)
                    .flat_map(|real| [real.path, named.clone()]),
            );
            (named, is_there)
        };
        self.latest = Some(paths.into_iter().map(look_up).collect());
    }

    pub(crate) fn used(&self) -> Option<&HashSet<Utf8PathBuf>> {
        self.latest
            .as_ref()
            .filter(|_| !self.has_gaps)
            .map(|_| &self.used)
    }
}
