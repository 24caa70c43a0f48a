//! Clones a repository with the user's own git, so that their keys and mirrors hold. No hook or filter runs.

use std::process::Command;

use buildmend_model::{Error, Result, Source, mask_secrets};
use buildmend_provision::{Provisioner, files, host, registries};
use camino::Utf8Path;

use super::{EARLIEST_EPOCH, Obtained, tree};

pub(super) fn clone(provisioner: &Provisioner, url: &str, revision: Option<&str>, into: &Utf8Path) -> Result<Obtained> {
    let program = host::find("git").ok_or_else(|| Error::machine("a git source needs git", "install git"))?;
    // A repository from elsewhere may not pull this machine's repositories in as its submodules.
    let protocols = if url.starts_with("file:") { "file:git:http:https:ssh" } else { "git:http:https:ssh" };
    let shown = Source::Git { url: url.into(), revision: None }.to_string();
    let protocols = if registries::is_offline() { "file" } else { protocols };
    if !url.starts_with("file:") {
        registries::need_network(&format!("{shown}, since no clone is kept"))?;
    }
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
    git(&["clone", "--quiet", "--no-checkout", "--", url, "."])?.map_err(|log| failure(&shown, &log))?;

    let wanted = revision.unwrap_or("HEAD");
    let find = |name: &str| git(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]);
    let mut commit = find(wanted)?.or(find(&format!("origin/{wanted}"))?);
    if commit.is_err() && git(&["fetch", "--quiet", "origin", wanted])?.is_ok() {
        commit = find("FETCH_HEAD")?;
    }
    let commit = commit
        .map_err(|_| Error::input(format!("{shown} has no revision {wanted}"), "name a branch, a tag or a commit"))?;
    let commit = commit.lines().last().unwrap_or_default();
    git(&["checkout", "--quiet", "--detach", commit])?.map_err(|log| failure(&shown, &log))?;
    git(&["submodule", "--quiet", "update", "--init", "--recursive", "--checkout"])?
        .map_err(|log| failure(&format!("a submodule of {shown}"), &log))?;
    let committed =
        git(&["show", "--no-patch", "--no-show-signature", "--format=%ct"])?.ok().and_then(|time| time.parse().ok());
    forget_login(into, url, &shown)?;

    let name = shown.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default();
    let exact = Source::Git { url: shown.clone(), revision: Some(commit.into()) };
    Ok(Obtained {
        epoch: committed.unwrap_or(0).max(EARLIEST_EPOCH),
        ..Obtained::new(exact, name, tree::hash(into)?, into)
    })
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
