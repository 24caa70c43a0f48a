//! Clones a repository. No hook or filter runs.

use buildmend_host::archive;
use buildmend_model::{Error, Event, Result, Source};
use buildmend_network::registries;
use buildmend_provision::Provisioner;
use camino::Utf8Path;
use jiff::Timestamp;

use crate::git::{Git, failure};
use crate::obtained::{EARLIEST_EPOCH, EmptySubmodule, Obtained};
use crate::{archives, git_directory, submodules, tree};

/// The last clone of a remote source is kept. It serves under `--offline`, and for whoever names its very commit.
pub(crate) fn check_out(
    provisioner: &Provisioner,
    url: &str,
    revision: Option<&str>,
    into: &Utf8Path,
) -> Result<Obtained> {
    let at = |revision: Option<&str>| Source::Git {
        url: url.into(),
        revision: revision.map(Into::into),
    };
    let (asked, shown, is_local) = (at(revision), at(None).to_string(), url.starts_with("file:"));
    let kept = archives::still_good(provisioner, &asked, revision).filter(|_| !is_local);
    let Cloned {
        commit,
        committed,
        uncloned,
    } = match kept {
        Some(kept) => {
            archive::unpack(&kept.path(provisioner), into, &provisioner.reporter)?;
            Cloned {
                commit: kept.version.unwrap_or_default(),
                committed: kept.released,
                uncloned: Vec::new(),
            }
        }
        None if is_local => clone(provisioner, url, revision, &shown, into)?,
        None => {
            registries::need_network(&asked.to_string())?;
            let cloned = clone(provisioner, url, revision, &shown, into)?;
            // What is missing may be there the next time.
            if cloned.uncloned.is_empty() {
                let names = [&asked, &at(Some(&cloned.commit))];
                archives::keep_clone(provisioner, names, &cloned.commit, cloned.committed, into)?;
            }
            cloned
        }
    };
    for EmptySubmodule { path, .. } in &uncloned {
        let text = format!("the submodule {path} cannot be cloned, and stays empty");
        provisioner.reporter.send(Event::Notice(&text));
    }
    let name = shown
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .rsplit(['/', ':'])
        .next()
        .unwrap_or_default();
    let exact = Source::Git {
        url: shown.clone(),
        revision: Some(commit),
    };
    Ok(Obtained {
        epoch: committed
            .map_or(0, Timestamp::as_second)
            .max(EARLIEST_EPOCH),
        uncloned,
        ..Obtained::new(exact, name, tree::hash(into)?, into)
    })
}

struct Cloned {
    commit: String,
    committed: Option<Timestamp>,
    uncloned: Vec<EmptySubmodule>,
}

/// `shown` is `url` without its login.
fn clone(
    provisioner: &Provisioner,
    url: &str,
    revision: Option<&str>,
    shown: &str,
    into: &Utf8Path,
) -> Result<Cloned> {
    // A repository from elsewhere may not pull this machine's repositories in as its submodules.
    let protocols = if url.starts_with("file:") {
        "file:git:http:https:ssh"
    } else {
        "git:http:https:ssh"
    };
    let protocols = if registries::is_offline() {
        "file"
    } else {
        protocols
    };
    fs_err::create_dir_all(into)?;
    let users = Git {
        program: provisioner.git()?,
        reporter: &provisioner.reporter,
        protocols,
        anonymous_home: None,
    };
    let git = |arguments: &[&str]| users.run(into, arguments);
    git(&["clone", "--quiet", "--no-checkout", "--", url, "."])?
        .map_err(|log| failure(shown, &log))?;

    let wanted = revision.unwrap_or("HEAD");
    let find = |name: &str| {
        git(&[
            "rev-parse",
            "--verify",
            "--quiet",
            &format!("{name}^{{commit}}"),
        ])
    };
    let mut commit = find(wanted)?.or(find(&format!("origin/{wanted}"))?);
    if commit.is_err() && git(&["fetch", "--quiet", "origin", wanted])?.is_ok() {
        commit = find("FETCH_HEAD")?;
    }
    let commit = commit.map_err(|_| {
        Error::input(
            format!("{shown} has no revision {wanted}"),
            "name a branch, a tag or a commit",
        )
    })?;
    let commit = commit.lines().last().unwrap_or_default();
    git(&["checkout", "--quiet", "--detach", commit])?.map_err(|log| failure(shown, &log))?;
    let uncloned = submodules::check_out(&users, url, into)?;
    let committed = git(&["show", "--no-patch", "--no-show-signature", "--format=%cI"])?;
    git_directory::remove_credentials(into, &provisioner.reporter)?;
    Ok(Cloned {
        commit: commit.into(),
        committed: committed.ok().and_then(|time| time.parse().ok()),
        uncloned,
    })
}
