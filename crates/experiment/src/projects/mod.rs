//! Which projects an experiment has.

mod dump;
mod list;
mod overrides;

use std::collections::HashSet;

use buildmend_build::{absolute, read_users_file};
use buildmend_model::{Entry, Error, Result, Source, Verdict};
use buildmend_store::Store;
use camino::{Utf8Path, Utf8PathBuf};
pub use dump::Pick;

#[derive(Debug)]
pub enum Selection {
    List(Utf8PathBuf),
    /// Crates from the Rust registry's database dump.
    Dump(Utf8PathBuf, Pick),
    /// Those that got one of these verdicts in the experiment of that name.
    BuildLock(String, Vec<Verdict>),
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
    pub fn select(store: &Store, selection: &Selection, overrides: Option<&Utf8Path>) -> Result<Self> {
        let overrides = overrides.map(overrides::File::read).transpose()?.unwrap_or_default();
        let (mut sources, folder) = match selection {
            Selection::List(path) => {
                (list::parse(path, &read_users_file(path)?)?, Some(absolute(path.parent().unwrap_or(path))?))
            }
            Selection::Dump(path, pick) => (dump::crates(path, *pick)?, None),
            Selection::BuildLock(name, verdicts) => of_an_earlier_one(store, name, verdicts)?,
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
        let entries = sources.into_iter().map(|source| Entry { overrides: overrides.of(&source), source }).collect();
        Ok(Self { entries, folder, notices })
    }
}

/// One spelling for the ways in which a source may be written: `./a/` is `a`, and `pypi:A_b` is `pypi:a-b`.
fn spelt_plainly(source: &str) -> String {
    if source.starts_with("crate:") || source.starts_with("pypi:") {
        source.to_lowercase().replace('_', "-")
    } else {
        source.trim().trim_start_matches("./").trim_end_matches('/').into()
    }
}

fn of_an_earlier_one(store: &Store, name: &str, verdicts: &[Verdict]) -> Result<(Vec<String>, Option<Utf8PathBuf>)> {
    let earlier = store.experiment(name)?;
    let each = verdicts.iter().map(|&verdict| store.sources_with(&earlier, verdict));
    let sources = each.collect::<Result<Vec<_>>>()?.concat();
    if sources.is_empty() {
        let verdicts: Vec<&str> = verdicts.iter().map(|verdict| verdict.name()).collect();
        let message = format!("no trial of `{name}` is {}", verdicts.join(" or "));
        return Err(Error::input(message, "name other verdicts with --verdict"));
    }
    Ok((sources, earlier.config.projects_folder))
}
