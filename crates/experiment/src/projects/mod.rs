//! Which projects an experiment has.

mod debian;
mod dump;
mod list;
mod overrides;

use std::collections::HashSet;

use buildmend_host::files;
use buildmend_host::text::read_users_file;
use buildmend_model::{Base, Entry, Error, Result, Source, Verdict};
use buildmend_provision::Provisioner;
use buildmend_source::absolute;
use buildmend_store::Store;
use camino::{Utf8Path, Utf8PathBuf};

#[derive(Debug, Clone, Copy)]
pub enum Pick {
    /// The most used.
    Top(usize),
    Random {
        count: usize,
        seed: u64,
    },
}

impl Pick {
    /// Each project has how much it is used, its name, and its source.
    fn among(self, mut projects: Vec<(u64, String, String)>) -> Vec<String> {
        let (Self::Top(count) | Self::Random { count, .. }) = self;
        match self {
            Self::Top(_) => {
                projects.sort_by(|one, other| other.0.cmp(&one.0).then_with(|| one.1.cmp(&other.1)))
            }
            // By hash, so that a seed picks much the same ones from a later index, and in any release.
            Self::Random { seed, .. } => projects
                .sort_by_cached_key(|(_, name, _)| files::short_hash(format!("{seed} {name}"))),
        }
        projects
            .into_iter()
            .take(count)
            .map(|(.., source)| source)
            .collect()
    }
}

#[derive(Debug)]
pub enum Selection {
    List(Utf8PathBuf),
    /// Crates from the Rust registry's database dump: any, or those that depend on this one.
    Dump(Utf8PathBuf, Option<String>, Pick),
    /// The same from Debian's sources.
    Debian(Option<String>, Pick),
    /// Those that got one of these verdicts in the experiment of that name.
    Earlier(String, Vec<Verdict>),
}

#[derive(Debug)]
pub struct Projects {
    pub entries: Vec<Entry>,
    /// The folder that relative paths start from, where there are any.
    pub folder: Option<Utf8PathBuf>,
    /// What the user may not have meant, though it stops nothing.
    pub notices: Vec<String>,
}

impl Projects {
    pub fn select(
        provisioner: &Provisioner,
        store: &Store,
        base: &Base,
        selection: &Selection,
        overrides: Option<&Utf8Path>,
    ) -> Result<Self> {
        let overrides = overrides
            .map(overrides::File::read)
            .transpose()?
            .unwrap_or_default();
        let (mut sources, folder) = match selection {
            Selection::List(path) => (
                list::parse(path, &read_users_file(path)?)?,
                Some(absolute(path.parent().unwrap_or(path))?),
            ),
            Selection::Dump(path, name, pick) => {
                (dump::crates(path, name.as_deref(), *pick)?, None)
            }
            Selection::Debian(name, pick) => (
                debian::sources(provisioner, base, name.as_deref(), *pick)?,
                None,
            ),
            Selection::Earlier(name, verdicts) => of_an_earlier_one(store, name, verdicts)?,
        };
        let (listed, mut seen) = (sources.len(), HashSet::new());
        sources.retain(|source| seen.insert(spelt_plainly(source)));
        let mut notices = overrides.unused(&sources);
        if listed > sources.len() {
            notices.push(format!(
                "{} of the {listed} projects repeat earlier ones, and are left out",
                listed - sources.len()
            ));
        }
        let is_relative = |source: &String| matches!(source.parse(), Ok(Source::Path(path)) if path.is_relative());
        let folder = folder.filter(|_| sources.iter().any(is_relative));
        let entries = sources
            .into_iter()
            .map(|source| Entry {
                overrides: overrides.of(&source),
                source,
            })
            .collect();
        Ok(Self {
            entries,
            folder,
            notices,
        })
    }
}

/// One spelling for the ways in which a source may be written: `./a/` is `a`, and `pypi:A_b` is `pypi:a-b`.
fn spelt_plainly(source: &str) -> String {
    if source.starts_with("crate:") || source.starts_with("pypi:") {
        source.to_lowercase().replace('_', "-")
    } else {
        source
            .trim()
            .trim_start_matches("./")
            .trim_end_matches('/')
            .into()
    }
}

fn of_an_earlier_one(
    store: &Store,
    name: &str,
    verdicts: &[Verdict],
) -> Result<(Vec<String>, Option<Utf8PathBuf>)> {
    let earlier = store.experiment(name)?;
    let each = verdicts
        .iter()
        .map(|&verdict| store.sources_with(&earlier, verdict));
    let sources = each.collect::<Result<Vec<_>>>()?.concat();
    if sources.is_empty() {
        let verdicts: Vec<&str> = verdicts.iter().map(|verdict| verdict.name()).collect();
        let message = format!("no trial of `{name}` is {}", verdicts.join(" or "));
        return Err(Error::input(message, "name other verdicts with --verdict"));
    }
    Ok((sources, earlier.config.projects_folder))
}
