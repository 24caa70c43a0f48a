//! Clones a repository. No hook or filter runs.

use std::process::Command;

use buildmend_host::{archive, programs};
use buildmend_model::{Error, Reporter, Result, Source, mask_secrets};
use buildmend_network::registries;
use buildmend_provision::Provisioner;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use super::{EARLIEST_EPOCH, Obtained, archives, git_directory, submodules, tree};

#[derive(Clone)]
pub(crate) struct Git<'a> {
    program: Utf8PathBuf,
    reporter: &'a Reporter,
    pub(super) protocols: &'a str,
    /// With this for its home, it has none of the user's settings, helpers and keys.
    pub(super) anonymous_home: Option<&'a Utf8Path>,
}

impl<'a> Git<'a> {
    /// One that can only read the repositories of this machine.
    pub(crate) fn offline(provisioner: &'a Provisioner) -> Result<Self> {
        Ok(Self { program: provisioner.git()?, reporter: &provisioner.reporter, protocols: "", anonymous_home: None })
    }

    /// What it printed, as `Err` if it failed.
    pub(crate) fn run(&self, folder: &Utf8Path, arguments: &[&str]) -> Result<std::result::Result<String, String>> {
        let mut git = Command::new(&self.program);
        if let Some(home) = self.anonymous_home {
            let is_harmless = |name: &str| {
                let of_tls = ["SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH"];
                name == "PATH" || of_tls.contains(&name) || name.to_lowercase().ends_with("_proxy")
            };
            git.env_clear().envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_harmless)));
            git.env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
        }
        git.current_dir(folder).envs([
            ("GIT_ALLOW_PROTOCOL", self.protocols),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_LFS_SKIP_SMUDGE", "1"),
        ]);
        for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            git.env_remove(variable);
        }
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.autocrlf=false"]);
        programs::run(git.args(arguments), self.reporter)
    }

    /// The keys and values of the settings that `git config` finds with these arguments.
    pub(super) fn settings(&self, folder: &Utf8Path, arguments: &[&str]) -> Result<Vec<(String, String)>> {
        let listing = self.run(folder, &[&["config", "-z"], arguments].concat())?.unwrap_or_default();
        let settings = listing.split('\0').filter_map(|setting| setting.split_once('\n'));
        Ok(settings.map(|(key, value)| (key.into(), value.into())).collect())
    }
}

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
            archive::unpack(&kept.path(provisioner), into, &provisioner.reporter)?;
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

/// From `from` to `to`, both included, along the first parents of `to`.
pub fn commits_between(provisioner: &Provisioner, url: &str, from: &str, to: &str) -> Result<Vec<String>> {
    let take = |revision: &str| {
        super::Snapshot::take(provisioner, &Source::Git { url: url.into(), revision: Some(revision.into()) })
    };
    let first = match take(from)?.exact {
        Source::Git { revision: Some(commit), .. } => commit,
        _ => from.into(),
    };
    let (clone, git) = (take(to)?, Git::offline(provisioner)?);
    let is_behind = git.run(&clone.folder, &["merge-base", "--is-ancestor", &first, "HEAD"])?.is_ok();
    let listed = git.run(&clone.folder, &["rev-list", "--first-parent", "--reverse", &format!("{first}..HEAD")])?;
    let listed = listed
        .ok()
        .filter(|_| is_behind)
        .ok_or_else(|| Error::input(format!("{from} does not lead to {to}"), "give --from the older one"))?;
    Ok(std::iter::once(first.as_str()).chain(listed.lines()).map(Into::into).collect())
}

/// Gives the commit, and its time. `shown` is `url` without its login.
fn clone(
    provisioner: &Provisioner,
    url: &str,
    revision: Option<&str>,
    shown: &str,
    into: &Utf8Path,
) -> Result<(String, Option<Timestamp>)> {
    // A repository from elsewhere may not pull this machine's repositories in as its submodules.
    let protocols = if url.starts_with("file:") { "file:git:http:https:ssh" } else { "git:http:https:ssh" };
    let protocols = if registries::is_offline() { "file" } else { protocols };
    fs_err::create_dir_all(into)?;
    let users = Git { program: provisioner.git()?, reporter: &provisioner.reporter, protocols, anonymous_home: None };
    let git = |arguments: &[&str]| users.run(into, arguments);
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
    submodules::check_out(&users, url, into)?;
    let committed = git(&["show", "--no-patch", "--no-show-signature", "--format=%cI"])?;
    git_directory::remove_credentials(into, &provisioner.reporter)?;
    Ok((commit.into(), committed.ok().and_then(|time| time.parse().ok())))
}

pub(super) fn failure(what: &str, log: &str) -> Error {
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
