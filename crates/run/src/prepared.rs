//! A sandbox that the engine has prepared, kept for the next command that asks for the same.

use buildmend_host::files::{self, Lock};
use buildmend_model::{Fix, Request, Result};
use buildmend_provision::Provisioner;
use buildmend_sandbox::{Job, KnownSandbox, Mount};
use buildmend_source::{members, needed_by, workspace_root};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::project::Project;
use crate::stamp::{self, Stamp};

/// An editor, a shell and a script may each have their own options.
const KEPT: usize = 6;
/// They decide which sandbox, Rust, Python and GPUs are found.
const VARIABLES: [&str; 5] = [
    "BUILDMEND_SANDBOX",
    "PATH",
    "RUSTUP_TOOLCHAIN",
    "CARGO_HOME",
    "CUDA_VISIBLE_DEVICES",
];
const OF_THE_MACHINE: [&str; 3] = [
    "/etc/ld.so.cache",
    "/etc/alternatives",
    "/var/lib/dpkg/status",
];
const OF_A_CRATE: [&str; 5] = [
    "Cargo.toml",
    "Cargo.lock",
    "rust-toolchain",
    "rust-toolchain.toml",
    ".cargo/config.toml",
];

#[derive(Serialize, Deserialize)]
pub(crate) struct Prepared {
    /// With no command, and without the project.
    pub(crate) job: Job,
    pub(crate) workspace: Utf8PathBuf,
    pub(crate) sandbox: Option<KnownSandbox>,
    /// It holds until one of these changes.
    watched: Watched,
    #[serde(skip)]
    _in_use: Option<Lock>,
}

type Watched = Vec<(Utf8PathBuf, Stamp)>;

/// The file for one with these inputs.
pub(crate) fn file_for(
    cache: &Utf8Path,
    project: &Project,
    request: &Request,
    fixes: &[Fix],
) -> Utf8PathBuf {
    let variables = VARIABLES.map(std::env::var_os);
    let key = files::hash_of(&(
        stamp::of("/proc/self/exe"),
        variables,
        project,
        request,
        fixes,
    ));
    cache.join(format!("{key}.json"))
}

/// Taken before the engine reads those files, so that an edit meanwhile counts as new.
pub(crate) fn watch(project: &Project) -> Watched {
    let mut files = OF_THE_MACHINE.map(Utf8PathBuf::from).to_vec();
    if let Some(cargo) = &project.cargo {
        let root = workspace_root(cargo);
        for folder in [members(&root), needed_by(cargo), vec![root, cargo.clone()]].concat() {
            files.extend(OF_A_CRATE.map(|name| folder.join(name)));
        }
    }
    files
        .into_iter()
        .map(|file| (file.clone(), stamp::of(file)))
        .collect()
}

impl Prepared {
    pub(crate) fn new(
        mut job: Job,
        workspace: &Utf8Path,
        watched: Watched,
        provisioner: &Provisioner,
    ) -> Result<Self> {
        let etc = workspace.join(format!("etc-{}", files::hash_of(&job.mounts)));
        files::make_once(&etc, &provisioner.reporter, |partial| {
            copy_settings(&job.mounts, partial)
        })?;
        job.mounts
            .retain(|mount| !is_a_setting(mount) && !is_empty(mount));
        job.mounts.push(Mount::read_only(etc, "/etc"));
        Ok(Self {
            job,
            workspace: workspace.into(),
            sandbox: provisioner.sandbox()?.known(),
            watched,
            _in_use: Some(Lock::share(&workspace.with_extension("lock"))?),
        })
    }

    pub(crate) fn read(file: &Utf8Path) -> Option<Self> {
        let mut prepared: Self = files::read_json(file)?;
        prepared._in_use = Some(Lock::share(&prepared.workspace.with_extension("lock")).ok()?);
        let is_there = |mount: &Mount| match mount {
            Mount::Overlaid { lower, upper, .. } => lower.exists() && upper.exists(),
            Mount::ReadOnly { from, .. } | Mount::Device { from, .. } => from.exists(),
            _ => true,
        };
        let is_whole = prepared.job.mounts.iter().all(is_there)
            && prepared
                .sandbox
                .as_ref()
                .is_none_or(|known| known.program.exists());
        let is_fresh = prepared
            .watched
            .iter()
            .all(|(file, then)| stamp::of(file) == *then);
        (is_whole && is_fresh).then_some(prepared)
    }

    /// Makes room for it too.
    pub(crate) fn keep(&self, file: &Utf8Path) -> Result<()> {
        // An image's secret variables are never written down.
        if !self.job.private_variables.is_empty() {
            return Ok(());
        }
        files::write_json(file, self)?;
        let cache = file.parent().unwrap_or(file);
        let mut all: Vec<Utf8PathBuf> = files::names_in(cache)
            .iter()
            .map(|name| cache.join(name))
            .collect();
        all.retain(|path| path.extension() == Some("json"));
        all.sort_by_key(|path| {
            std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok())
        });
        for old in all.iter().skip(KEPT) {
            files::remove_file(old)?;
        }
        let kept: Vec<Self> = all
            .iter()
            .filter_map(|file| files::read_json(file))
            .collect();
        let workspaces = self.workspace.parent().unwrap_or(cache);
        remove_idle(workspaces, |folder| {
            kept.iter().any(|each| each.workspace == folder)
        })
    }
}

/// Removes the folders in `parent` whose locks nobody holds.
pub(crate) fn remove_idle(parent: &Utf8Path, is_spared: impl Fn(&Utf8Path) -> bool) -> Result<()> {
    for name in files::names_in(parent) {
        let (folder, lock) = (
            parent.join(&name),
            parent.join(&name).with_extension("lock"),
        );
        if folder.is_dir()
            && !is_spared(&folder)
            && let Some(_alone) = Lock::try_take(&lock)?
        {
            files::remove_at_once(&folder)?;
            files::remove_file(&lock)?;
        }
    }
    Ok(())
}

/// Such as a base's `/boot`. Each mount takes time.
fn is_empty(mount: &Mount) -> bool {
    let Mount::ReadOnly { from, at } = mount else {
        return false;
    };
    at.parent() == Some("/".into())
        && from
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
}

/// Any other is laid over the copy, on its place there.
fn is_a_setting(mount: &Mount) -> bool {
    mount.at().starts_with("/etc")
        && matches!(
            mount,
            Mount::ReadOnly { .. } | Mount::Overlaid { .. } | Mount::Symlink { .. }
        )
}

/// A base shows `/etc` by dozens of mounts, which would take most of a quick command's time.
fn copy_settings(mounts: &[Mount], into: &Utf8Path) -> Result<()> {
    for mount in mounts.iter().filter(|mount| is_a_setting(mount)) {
        let to = into.join(mount.at().strip_prefix("/etc").unwrap_or("".into()));
        fs_err::create_dir_all(to.parent().unwrap_or(into))?;
        match mount {
            Mount::Symlink { target, .. } => fs_err::os::unix::fs::symlink(target, to)?,
            Mount::Overlaid { lower, upper, .. } => [upper, lower]
                .iter()
                .try_for_each(|layer| add_what_is_new(layer, &to))?,
            Mount::ReadOnly { from, .. } => add_what_is_new(from, &to)?,
            _ => {}
        }
    }
    Ok(())
}

/// It follows no link, and leaves out what this user cannot read.
fn add_what_is_new(from: &Utf8Path, to: &Utf8Path) -> Result<()> {
    let mut entries = WalkDir::new(from).into_iter();
    while let Some(entry) = entries.next() {
        let Ok(entry) = entry else { continue };
        let within = entry.path().strip_prefix(from).unwrap_or(entry.path());
        let (kind, target) = (
            entry.file_type(),
            to.as_std_path()
                .iter()
                .chain(within)
                .collect::<std::path::PathBuf>(),
        );
        match target.symlink_metadata() {
            Ok(there) if kind.is_dir() && !there.is_dir() => entries.skip_current_dir(),
            Ok(_) => {}
            Err(_) if kind.is_dir() => fs_err::create_dir(target)?,
            Err(_) if kind.is_symlink() => {
                fs_err::os::unix::fs::symlink(entry.path().read_link()?, target)?
            }
            Err(_) if kind.is_file() && std::fs::File::open(entry.path()).is_ok() => {
                fs_err::copy(entry.path(), target)?;
            }
            Err(_) => {}
        }
    }
    Ok(())
}
