//! The folders of one build.
//!
//! `source` is the project as it came, and no code of the project ever sees it writable: a fetch can trust it.
//! `src` is the copy that the phases work in. A command that runs in place has neither, and the user's folder is only read here.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use buildmend_host::files::{self, Lock};
use buildmend_model::{Error, Result, transcript};
use buildmend_provision::cleaning::{self, UsingDownloads};
use buildmend_provision::{Home, Provisioner, layout, owned};
use buildmend_sandbox::{Job, Mount};
use camino::{Utf8Path, Utf8PathBuf};

use crate::products;
use buildmend_source::copy_tree;

pub(crate) const SRC: &str = transcript::SOURCE_FOLDER;
pub(crate) const OUT: &str = "/build/out";
pub(crate) const HELPERS: &str = "/buildmend/helpers";

/// How many finished builds keep their folders, for `buildmend shell`.
const KEPT: usize = 3;
const WRITABLE: [(&str, &str); 4] = [
    ("src", SRC),
    ("out", OUT),
    ("home", layout::HOME),
    ("tmp", "/tmp"),
];
/// Marks the folder as a workspace, and is held while that is in use.
const LOCK: &str = "lock";
const STARTED: &str = "started";
const LAST_JOB: &str = "last-job.json";

pub fn new_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(SystemTime::now()))
}

#[derive(Debug)]
pub struct Workspace {
    folder: Utf8PathBuf,
    /// The user's own folder, for a command that runs there.
    in_place: Option<Utf8PathBuf>,
    keep: bool,
    _in_use: Lock,
    _downloads: UsingDownloads,
}

impl Workspace {
    pub(crate) fn create(provisioner: &Provisioner, id: &str) -> Result<Self> {
        let _downloads = UsingDownloads::begin(&provisioner.home)?;
        let _alone = Self::take_turn(&provisioner.home)?;
        // It may meet a folder that its own build is just removing. What stays goes with the next build.
        let _ = Self::remove_idle(&provisioner.home, KEPT);
        let folder = provisioner.home.folder(format!("work/{id}"))?;
        Ok(Self {
            _in_use: Lock::take(&folder.join(LOCK), &provisioner.reporter)?,
            folder,
            in_place: None,
            keep: false,
            _downloads,
        })
    }

    /// One at `folder` that stays, since later commands in `project` use what is prepared there.
    pub(crate) fn for_a_command(
        home: &Home,
        folder: &Utf8Path,
        project: &Utf8Path,
    ) -> Result<Self> {
        let _in_use = Lock::share(&folder.with_extension("lock"))?;
        fs_err::create_dir_all(folder.join("helpers"))?;
        Ok(Self {
            folder: folder.into(),
            in_place: Some(project.into()),
            keep: true,
            _in_use,
            _downloads: UsingDownloads::begin(home)?,
        })
    }

    pub(crate) fn is_in_place(&self) -> bool {
        self.in_place.is_some()
    }

    /// While this is held, no folder is seen between its making and its being marked as in use.
    fn take_turn(home: &Home) -> Result<fs_err::File> {
        let turn = fs_err::File::options()
            .create(true)
            .append(true)
            .open(home.folder("work")?.join(".lock"))?;
        turn.file().lock()?;
        Ok(turn)
    }

    /// Removes the folders of all finished and killed builds, and says how many bytes that freed.
    pub fn remove_all_idle(home: &Home) -> Result<u64> {
        if owned::entries(home, &["work"]).is_empty() {
            return Ok(0);
        }
        let _alone = Self::take_turn(home)?;
        Self::remove_idle(home, 0)
    }

    fn remove_idle(home: &Home, spared: usize) -> Result<u64> {
        let mut idle: Vec<(Utf8PathBuf, Lock)> = owned::entries(home, &["work"])
            .into_iter()
            .filter_map(|folder| {
                Lock::try_take(&folder.join(LOCK))
                    .ok()?
                    .map(|lock| (folder, lock))
            })
            .collect();
        idle.sort_by_key(|(folder, _)| {
            folder
                .join(LAST_JOB)
                .metadata()
                .and_then(|file| file.modified())
                .ok()
        });
        let mut freed = 0;
        for (folder, _) in idle.iter().rev().skip(spared) {
            freed += cleaning::size_of(folder);
            remove(folder)?;
        }
        Ok(freed)
    }

    /// The folders of a finished build and the last sealed job that ran in them, if they are still there.
    pub fn reopen(home: &Home, id: &str) -> Result<Option<(Self, Job)>> {
        let folder = home.path().join("work").join(id);
        let Some(job) = files::read_json(&folder.join(LAST_JOB)) else {
            return Ok(None);
        };
        let lock = Lock::try_take(&folder.join(LOCK))?.ok_or_else(|| {
            Error::input(
                format!("build {id} is in use"),
                "wait for it to end, or close its other shell",
            )
        })?;
        Ok(Some((
            Self {
                folder,
                in_place: None,
                keep: true,
                _in_use: lock,
                _downloads: UsingDownloads::begin(home)?,
            },
            job,
        )))
    }

    pub(crate) fn keep(&mut self) {
        self.keep = true;
    }

    pub(crate) fn path(&self, name: impl AsRef<Utf8Path>) -> Utf8PathBuf {
        self.folder.join(name)
    }

    pub(crate) fn source(&self) -> Utf8PathBuf {
        self.in_place.clone().unwrap_or_else(|| self.path("source"))
    }

    /// Where the project's own code has worked, for reading.
    pub(crate) fn worked_in(&self) -> Utf8PathBuf {
        self.in_place.clone().unwrap_or_else(|| self.path("src"))
    }

    pub(crate) fn note_job(&self, job: &Job) -> Result<()> {
        Ok(files::write_json(&self.path(LAST_JOB), job)?)
    }

    pub(crate) fn last_job(&self) -> Option<Job> {
        files::read_json(&self.path(LAST_JOB))
    }

    /// Writes a file of buildmend's own that phases can read, and gives its path in the sandbox.
    pub(crate) fn helper(&self, name: &str, text: &str) -> Result<String> {
        files::write_script(&self.path("helpers").join(name), text)?;
        Ok(format!("{HELPERS}/{name}"))
    }

    /// Forgets all that earlier rounds made.
    pub(crate) fn start_afresh(&self, provisioner: &Provisioner) -> Result<()> {
        fs_err::create_dir_all(self.path("helpers"))?;
        for name in WRITABLE.map(|(name, _)| name).iter().chain(&["changes"]) {
            files::empty_folder(&self.path(name))?;
        }
        copy_tree(
            &self.source(),
            &self.path("src"),
            &provisioner.reporter,
            |_| false,
        )?;
        self.copy_git_directory(provisioner)?;
        products::backdate_prebuilt(&self.path("src"))?;
        Ok(fs_err::write(self.path(STARTED), "started")?)
    }

    /// When the phases got their copy of the source, by the clock that dates their files.
    pub(crate) fn started(&self) -> Option<SystemTime> {
        self.path(STARTED).metadata().ok()?.modified().ok()
    }

    /// Phases may write to `git`. buildmend's own git reads only `source.git`.
    pub(crate) fn copy_git_directory(&self, provisioner: &Provisioner) -> Result<()> {
        let (original, copy) = (self.path("source.git"), self.path("git"));
        if original.is_dir() {
            files::empty_folder(&copy)?;
            copy_tree(&original, &copy, &provisioner.reporter, |_| false)?;
            fs_err::create_dir_all(copy.join("hooks"))?;
        }
        Ok(())
    }

    /// Whether phases have given that copy a hook or a setting.
    pub(crate) fn has_a_changed_git_directory(&self) -> bool {
        let hooks = files::contained(&self.path("git"), "hooks");
        let [before, after] =
            ["source.git", "git"].map(|name| files::read_contained(&self.path(name), "config"));
        before != after || hooks.is_some_and(|hooks| !files::names_in(&hooks).is_empty())
    }

    /// Whether phases have left something at this path of the sandbox.
    pub(crate) fn has(&self, path: &Utf8Path) -> bool {
        self.outside(path)
            .is_some_and(|path| path.symlink_metadata().is_ok())
    }

    /// Whether they could have, and have not.
    pub(crate) fn lacks(&self, path: &Utf8Path) -> bool {
        self.outside(path).is_some() && !self.has(path)
    }

    fn outside(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        WRITABLE
            .iter()
            .find_map(|(name, at)| Some(self.path(name).join(path.strip_prefix(at).ok()?)))
    }

    /// The source, and the folders that phases write in.
    pub(crate) fn scratch(&self) -> Vec<Utf8PathBuf> {
        let names = ["source"]
            .into_iter()
            .chain(WRITABLE.map(|(name, _)| name))
            .chain(["changes", "git", "sdists", "python", "stage"]);
        names.map(|name| self.path(name)).collect()
    }

    /// Frees the disk that phases took. No shell can be opened in what is left.
    pub(crate) fn clear(&self) -> Result<()> {
        files::remove_file(&self.path(LAST_JOB))?;
        Ok(self
            .scratch()
            .iter()
            .skip(1)
            .try_for_each(files::remove_tree)?)
    }

    /// Each folder is a mount of its own, so that a build cannot swap one for a link that buildmend would follow.
    pub(crate) fn mounts(&self) -> Vec<Mount> {
        let mut mounts = Vec::new();
        if !self.is_in_place() {
            mounts.extend(WRITABLE.map(|(name, at)| Mount::writable(self.path(name), at)));
        }
        mounts.push(Mount::read_only(self.path("helpers"), HELPERS));
        mounts
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if !self.keep {
            // The next build removes whatever is left.
            let _ = remove(&self.folder);
        }
    }
}

/// The lock goes last, so that what a kill leaves is still known for a workspace.
fn remove(folder: &Utf8Path) -> std::io::Result<()> {
    let mut contents = files::names_in(folder)
        .into_iter()
        .filter(|name| name != LOCK);
    contents.try_for_each(|name| files::remove_tree(folder.join(name)))?;
    files::remove_tree(folder)
}
