//! Clones a repository. No hook or filter runs.

use std::process::Command;

use buildmend_model::{Error, Result, Source, mask_secrets};
use buildmend_provision::{Provisioner, archive, files, host, registries};
use camino::Utf8Path;
use jiff::Timestamp;

use super::{EARLIEST_EPOCH, Obtained, archives, tree};

/// The last clone of a remote source is kept. It serves under `--offline`, and for whoever names its very commit.
pub(super) fn check_out(
    provisioner: &Provisioner,
    url: &str,
    revision: Option<&str>,
    into: &Utf8Path,
) -> Result<Obtained> {
    let at = |revision: Option<&str>| Source::Git { url: url.into(), revision: revision.map(Into::into) };
    let (asked, shown, is_local) = (at(revision), at(None).to_string(), url.starts_with("file:"));
    let (commit, committed) = match archives::still_good(provisioner, &asked, revision).filter(|_| !is_local) {
        Some(kept) => {
            archive::unpack(&kept.path(provisioner), into, &provisioner.watch)?;
            (kept.version.unwrap_or_default(), kept.released)
        }
        None if is_local => clone(provisioner, url, revision, &shown, into)?,
        None => {
            registries::need_network(&asked.to_string())?;
            let (commit, committed) = clone(provisioner, url, revision, &shown, into)?;
            archives::keep_clone(provisioner, [&asked, &at(Some(&commit))], &commit, committed, into)?;
            (commit, committed)
        }
    };
    let name = shown.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default();
    let exact = Source::Git { url: shown.clone(), revision: Some(commit) };
    Ok(Obtained {
        epoch: committed.map_or(0, Timestamp::as_second).max(EARLIEST_EPOCH),
        ..Obtained::new(exact, name, tree::hash(into)?, into)
    })
}

/// Gives the commit, and its time. `shown` is `url` without its login.
fn clone(
    provisioner: &Provisioner,
    url: &str,
    revision: Option<&str>,
    shown: &str,
    into: &Utf8Path,
) -> Result<(String, Option<Timestamp>)> {
    let program = provisioner.git()?;
    // A repository from elsewhere may not pull this machine's repositories in as its submodules.
    let protocols = if url.starts_with("file:") { "file:git:http:https:ssh" } else { "git:http:https:ssh" };
    let protocols = if registries::is_offline() { "file" } else { protocols };
    fs_err::create_dir_all(into)?;
    let git = |arguments: &[&str]| {
        let mut git = Command::new(&program);
        git.current_dir(into).envs([
            ("GIT_ALLOW_PROTOCOL", protocols),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_LFS_SKIP_SMUDGE", "1"),
        ]);
        for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            git.env_remove(variable);
        }
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.autocrlf=false"]);
        host::run(git.args(arguments), &provisioner.watch)
    };
    git(&["clone", "--quiet", "--no-checkout", "--", url, "."])?.map_err(|log| failure(shown, &log))?;

    let wanted = revision.unwrap_or("HEAD");
    let find = |name: &str| git(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]);
    let mut commit = find(wanted)?.or(find(&format!("origin/{wanted}"))?);
    if commit.is_err() && git(&["fetch", "--quiet", "origin", wanted])?.is_ok() {
        commit = find("FETCH_HEAD")?;
    }
    let commit = commit
        .map_err(|_| Error::input(format!("{shown} has no revision {wanted}"), "name a branch, a tag or a commit"))?;
    let commit = commit.lines().last().unwrap_or_default();
    git(&["checkout", "--quiet", "--detach", commit])?.map_err(|log| failure(shown, &log))?;
    git(&["submodule", "--quiet", "update", "--init", "--recursive", "--checkout"])?
        .map_err(|log| failure(&format!("a submodule of {shown}"), &log))?;
    let committed = git(&["show", "--no-patch", "--no-show-signature", "--format=%cI"])?;
    forget_login(into, url, shown)?;
    Ok((commit.into(), committed.ok().and_then(|time| time.parse().ok())))
}

/// git notes the URL in several files, which the build can read.
fn forget_login(clone: &Utf8Path, url: &str, shown: &str) -> Result<()> {
    let login = url.split_once("://").and_then(|(_, rest)| rest.split_once('@')).filter(|_| url != shown);
    let Some((login, _)) = login else { return Ok(()) };
    for entry in walkdir::WalkDir::new(clone.join(".git")).into_iter().flatten() {
        let is_note = ["config", "HEAD", "FETCH_HEAD"].iter().any(|name| entry.file_name() == *name);
        if let Some(path) = Utf8Path::from_path(entry.path()).filter(|_| is_note && entry.file_type().is_file()) {
            files::write_whole(path, fs_err::read_to_string(path)?.replace(&format!("{login}@"), ""))?;
        }
    }
    Ok(())
}

fn failure(what: &str, log: &str) -> Error {
    let why =
        mask_secrets(log.lines().find(|line| line.starts_with("fatal:")).unwrap_or(log).trim_start_matches("fatal: "));
    let is_network = ["resolve host", "onnect", "timed out", "early EOF"].iter().any(|sign| log.contains(sign));
    if is_network {
        Error::unreachable(what, &why)
    } else {
        Error::input(
            format!("cannot clone {what}: {why}"),
            "check the address, and that your own `git clone` can read it",
        )
    }
}
