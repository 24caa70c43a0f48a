//! The releases or commits from one end of a range to the other.

use buildmend_build::Snapshot;
use buildmend_model::text::one_line;
use buildmend_model::{Error, Origin, Range, Result, Source, Varying, mask_secrets, names};
use buildmend_provision::Provisioner;
use buildmend_source::{Git, python_releases};

const LONGEST_SUBJECT: usize = 200;

pub(super) struct Release {
    /// Or a commit's hash.
    pub(super) version: String,
    /// The first line of a commit's message.
    pub(super) subject: Option<String>,
}

/// An end such as `gcc=12` stands for the newest that it allows, as it does in a build.
pub(super) fn of(provisioner: &Provisioner, range: &Range) -> Result<Vec<Release>> {
    let mut all = match &range.varying {
        Varying::Repository(url) => {
            return commits_between(provisioner, url, &range.from, &range.to);
        }
        Varying::Tool(tool) => provisioner.versions_of(*tool)?,
        Varying::Package(Origin::Pypi, name) => python_releases(name, &provisioner.reporter)?,
        Varying::Package(_, name) => provisioner.versions_on_conda_forge(name)?,
    };
    all.retain(|version| version.split('.').all(|part| part.parse::<u16>().is_ok()));
    all.sort_by_key(|version| names::version_numbers(version));
    all.dedup();
    let place = |end: &str| {
        let place = all.iter().rposition(|version| {
            names::version_numbers(version).starts_with(&names::version_numbers(end))
        });
        place.ok_or_else(|| {
            Error::input(
                format!("there is no release {}", range.label(end)),
                format!(
                    "the newest is {}",
                    all.last().map_or("none", String::as_str)
                ),
            )
        })
    };
    let (from, to) = (place(&range.from)?, place(&range.to)?);
    let mut versions = all[from.min(to)..=from.max(to)].to_vec();
    if from > to {
        versions.reverse();
    }
    let release = |version| Release {
        version,
        subject: None,
    };
    Ok(versions.into_iter().map(release).collect())
}

/// From `from` to `to`, both included, along the first parents of `to`.
fn commits_between(
    provisioner: &Provisioner,
    url: &str,
    from: &str,
    to: &str,
) -> Result<Vec<Release>> {
    let take = |revision: &str| {
        Snapshot::take(
            provisioner,
            &Source::Git {
                url: url.into(),
                revision: Some(revision.into()),
            },
        )
    };
    let first = match take(from)?.exact {
        Source::Git {
            revision: Some(commit),
            ..
        } => commit,
        _ => from.into(),
    };
    let (clone, git) = (take(to)?, Git::offline(provisioner)?);
    let is_behind = git
        .run(
            &clone.folder,
            &["merge-base", "--is-ancestor", &first, "HEAD"],
        )?
        .is_ok();
    let list = |selection: &[&str]| {
        let options = [
            "rev-list",
            "--pretty=oneline",
            "--first-parent",
            "--reverse",
        ];
        let listed = git.run(&clone.folder, &[&options, selection].concat())?;
        listed.ok().filter(|_| is_behind).ok_or_else(|| {
            Error::input(
                format!("{from} does not lead to {to}"),
                "give --from the older one",
            )
        })
    };
    let oldest = list(&["--max-count=1", &first])?;
    let later = list(&[&format!("{first}..HEAD")])?;
    Ok(oldest.lines().chain(later.lines()).map(commit).collect())
}

/// From a line of `--pretty=oneline`.
fn commit(line: &str) -> Release {
    let (hash, subject) = line.split_once(' ').unwrap_or((line, ""));
    let subject = one_line(&mask_secrets(subject), LONGEST_SUBJECT);
    Release {
        version: hash.into(),
        subject: (!subject.is_empty()).then_some(subject),
    }
}
