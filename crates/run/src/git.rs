//! A command reads the project's history, but neither changes its `.git` nor sees the credentials there.

use buildmend_host::files::{self, Lock};
use buildmend_model::{Reporter, Result};
use buildmend_sandbox::{Job, Mount};
use buildmend_source::GitDirectory;
use camino::Utf8Path;

use crate::prepared::remove_idle;
use crate::stamp;

/// git changes a file by putting a new one in its folder.
const WATCHED: [&str; 7] = [
    "HEAD",
    "index",
    "config",
    "packed-refs",
    "refs/heads",
    "refs/tags",
    "logs/HEAD",
];

#[derive(Default)]
pub(crate) struct Shown {
    pub(crate) hides_a_credential: bool,
    _in_use: Option<Lock>,
}

/// Guards the project's `.git` in `job`, and those of its submodules.
pub(crate) fn show(root: &Utf8Path, cache: &Utf8Path, job: &mut Job) -> Result<Shown> {
    // Where it is a link, the real one is what must stay as it is.
    let Some(git) = files::contained(root, ".git").filter(|git| git != root) else {
        return Ok(Shown::default());
    };
    job.guarded.push(git.clone());
    if !git.is_dir() {
        job.mounts.push(stand_in_for(&git, cache)?);
        return Ok(Shown::default());
    }
    let (directory, in_use) = copy_of(&git, cache)?;
    job.mounts.extend(directory.mounts_in_place());
    // `.gitmodules` would do as well, but a command can change that.
    let config = files::read_contained(&directory.copy, "config").unwrap_or_default();
    for name in config
        .lines()
        .filter_map(|line| line.strip_prefix("[submodule \"")?.strip_suffix("\"]"))
    {
        let own = root.join(name).join(".git");
        if own != git && files::contained(root, &own).as_ref() == Some(&own) {
            job.mounts.push(stand_in_for(&own, cache)?);
            job.guarded.push(own);
        }
    }
    Ok(Shown {
        hides_a_credential: directory.copy.with_file_name("has-a-credential").exists(),
        _in_use: Some(in_use),
    })
}

/// For the file that says where a submodule's or a worktree's repository is.
fn stand_in_for(git: &Utf8Path, cache: &Utf8Path) -> Result<Mount> {
    if git.is_dir() {
        return Ok(Mount::Hidden { at: git.into() });
    }
    let text = files::read_contained(git.parent().unwrap_or(git), git).unwrap_or_default();
    let line = text
        .lines()
        .find(|line| line.starts_with("gitdir:"))
        .unwrap_or_default();
    let copy = cache.join(format!("git-{}.txt", files::short_hash(line)));
    if !copy.exists() {
        files::write_whole(&copy, format!("{line}\n"))?;
    }
    Ok(Mount::read_only(copy, git))
}

/// One is made for each state of the repository.
fn copy_of(git: &Utf8Path, cache: &Utf8Path) -> Result<(GitDirectory, Lock)> {
    let copies = cache.join(format!("git-{}", files::short_hash(git.as_str())));
    let folder = copies.join(files::hash_of(
        &WATCHED.map(|name| stamp::of(git.join(name))),
    ));
    let (copy, description) = (folder.join("git"), folder.join("git.json"));
    fs_err::create_dir_all(&copies)?;
    let in_use = Lock::share(&folder.with_extension("lock"))?;
    if let Some(directory) = files::read_json(&description) {
        return Ok((directory, in_use));
    }
    let _alone = Lock::beside(&copies, &Reporter::silent())?;
    if let Some(directory) = files::read_json(&description) {
        return Ok((directory, in_use));
    }
    remove_idle(&copies, |_| false)?;
    files::empty_folder(&folder)?;
    let directory = GitDirectory::copy(git, &copy, &Reporter::silent())?;
    if directory.has_a_credential() {
        fs_err::write(folder.join("has-a-credential"), "")?;
    }
    files::write_json(&description, &directory)?;
    Ok((directory, in_use))
}
