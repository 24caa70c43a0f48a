//! `--cache`: a project's compile cache, kept outside the home as one archive. It is moved from outside the sandbox.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use buildmend_host::files;
use buildmend_model::{Error, Event, Layer, Project, Reporter, ResolvedEnv, Result, Source};
use buildmend_provision::Provisioner;
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

/// A place that keeps files by name.
pub trait RemoteCache: Send + Sync {
    /// Copies the file of that name to `file`. False if there is none.
    fn fetch(&self, name: &str, file: &Utf8Path, reporter: &Reporter) -> Result<bool>;

    /// It appears whole or not at all, in place of any other.
    fn keep(&self, name: &str, file: &Utf8Path, reporter: &Reporter) -> Result<()>;
}

#[derive(Clone)]
pub struct RemoteCacheOptions {
    pub remote: Arc<dyn RemoteCache>,
    pub is_read_only: bool,
}

impl fmt::Debug for RemoteCacheOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shelving")
            .field("is_read_only", &self.is_read_only)
            .finish_non_exhaustive()
    }
}

/// One project's archive, and the cache folder that it has been unpacked in.
pub(crate) struct RestoredCache {
    remote_cache: RemoteCacheOptions,
    name: String,
    folder: Utf8PathBuf,
    /// Where the archive is while it is being moved.
    scratch: Utf8PathBuf,
    /// An entry is named after all that went into it, so its name alone tells whether it is new.
    restored: BTreeSet<PathBuf>,
}

impl RestoredCache {
    pub(crate) fn restore(
        provisioner: &Provisioner,
        remote_cache: &RemoteCacheOptions,
        name: String,
        [folder, scratch]: [Utf8PathBuf; 2],
    ) -> Result<Self> {
        let mut restored_cache = Self {
            remote_cache: remote_cache.clone(),
            name,
            folder,
            scratch,
            restored: BTreeSet::new(),
        };
        provisioner
            .reporter
            .send(Event::Working("restoring the compile cache"));
        let restored = restored_cache.unpack(&provisioner.reporter);
        // A server that did not answer would keep the build waiting a second time.
        restored_cache.remote_cache.is_read_only |= matches!(restored, Err(Error::Network(_)));
        warn(restored, "restored", &provisioner.reporter).map(|()| restored_cache)
    }

    /// Does nothing if the remote cache has all of it already.
    pub(crate) fn save(&self, reporter: &Reporter) -> Result<()> {
        if self.remote_cache.is_read_only {
            return Ok(());
        }
        // The build could write this folder, so links and the like are left out.
        let entries = WalkDir::new(&self.folder)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        let entries: BTreeSet<PathBuf> = entries
            .filter_map(|entry| Some(entry.path().strip_prefix(&self.folder).ok()?.into()))
            .collect();
        if entries.is_subset(&self.restored) {
            return Ok(());
        }
        reporter.send(Event::Working("saving the compile cache"));
        warn(self.pack(&entries, reporter), "saved", reporter)
    }

    fn unpack(&mut self, reporter: &Reporter) -> Result<()> {
        if !self
            .remote_cache
            .remote
            .fetch(&self.name, &self.scratch, reporter)?
        {
            return Ok(());
        }
        let mut archive = tar::Archive::new(BufReader::new(fs_err::File::open(&self.scratch)?));
        let mut restored = BTreeSet::new();
        for entry in archive.entries()? {
            reporter.proceed()?;
            let mut entry = entry?;
            if entry.header().entry_type().is_file() && entry.unpack_in(&self.folder)? {
                restored.insert(entry.path()?.into_owned());
            }
        }
        // Only now, so that a damaged archive is replaced.
        self.restored = restored;
        Ok(fs_err::remove_file(&self.scratch)?)
    }

    /// sccache has compressed its entries already.
    fn pack(&self, entries: &BTreeSet<PathBuf>, reporter: &Reporter) -> Result<()> {
        let mut archive = tar::Builder::new(BufWriter::new(fs_err::File::create(&self.scratch)?));
        for name in entries {
            reporter.proceed()?;
            archive.append_path_with_name(self.folder.as_std_path().join(name), name)?;
        }
        archive.into_inner()?.flush()?;
        self.remote_cache
            .remote
            .keep(&self.name, &self.scratch, reporter)?;
        Ok(fs_err::remove_file(&self.scratch)?)
    }
}

/// A cache never fails a build.
fn warn(result: Result<()>, done: &str, reporter: &Reporter) -> Result<()> {
    if let Err(error) = result {
        reporter.proceed()?;
        reporter.send(Event::Notice(&format!(
            "warning: the compile cache was not {done}: {error}"
        )));
    }
    Ok(())
}

/// The same on every machine, and for every version of the project.
pub(crate) fn archive_name(
    source: &Source,
    project: &Project,
    resolved_env: &ResolvedEnv,
) -> String {
    let origin = match source {
        Source::Path(path) => path.file_name().unwrap_or_default(),
        Source::Git { url, .. } | Source::Url(url) => url,
        Source::Crate { name, .. } | Source::Pypi { name, .. } | Source::Debian { name, .. } => {
            name
        }
    };
    let compilers: Vec<&str> = resolved_env
        .layer(Layer::Compilers)
        .iter()
        .map(|package| package.sha256.as_str())
        .collect();
    let (system, arch) = (project.system.name(), resolved_env.platform.arch());
    let owner = [
        origin,
        &project.name,
        system,
        arch,
        &resolved_env.distribution,
        &compilers.concat(),
    ]
    .join("\n");
    format!("{}-{}.tar", project.label(), files::short_hash(owner))
}
