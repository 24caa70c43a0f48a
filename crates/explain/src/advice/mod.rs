//! Names a package that may supply a missing thing. The names come from a table or an index, never from the log.

mod debian;
mod dialects;
mod manager;
mod moved;
mod situations;
mod table;
pub(crate) mod verification;
mod wanted;

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};

pub use self::dialects::DIALECTS;
pub use self::manager::PackageManager;
pub use self::table::Provided;
use self::wanted::Lookup;
use crate::attribution::{self, Attribution, Whose};
use crate::line::Line;
use crate::{Category, Cause, Confidence};

/// Each look reads the whole log.
const MOST_LOOKED_INTO: usize = 3;

/// A change that may mend a cause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fix {
    /// Always `package`, so far.
    pub kind: String,
    /// The package's name, or several with spaces between.
    pub name: String,
    /// The package manager that it is for.
    pub value: PackageManager,
    /// Always false: only a rebuild can verify a fix.
    pub verified: bool,
    /// A command to paste.
    pub command: String,
}

/// Knows which Debian package holds a file, as Debian's `Contents` index does.
pub trait FileIndex: Send + Sync {
    /// The package that supplies the tool, header, library or module that `cause` misses.
    fn debian_package(&self, cause: &Cause) -> Option<String>;
}

fn are_package_names(names: &str) -> bool {
    names.split(' ').all(|name| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '+' | '@'))
    })
}

#[derive(Default)]
pub(crate) struct Adviser {
    pub(crate) chosen: Option<PackageManager>,
    pub(crate) fallback: Option<PackageManager>,
    pub(crate) index: Option<Box<dyn FileIndex>>,
}

impl Adviser {
    /// Gives each cause the remedies for whoever is at fault, and returns who that is for the first.
    pub(crate) fn advise(&self, causes: &mut [Cause], lines: &[Line]) -> Option<Attribution> {
        let shown = OnceCell::new();
        let manager = || {
            *shown.get_or_init(|| {
                self.chosen
                    .or_else(|| PackageManager::shown_by(lines))
                    .or(self.fallback)
                    .unwrap_or(PackageManager::Apt)
            })
        };
        let mut first = None;
        for (place, cause) in causes.iter_mut().enumerate() {
            let lines = (place < MOST_LOOKED_INTO).then_some(lines);
            let fault = self.advise_on(cause, lines, &manager);
            if place == 0 && cause.confidence > Confidence::Low {
                first = fault;
            }
        }
        first
    }

    /// With no `lines`, it goes by the cause's rule and subject alone.
    fn advise_on(
        &self,
        cause: &mut Cause,
        lines: Option<&[Line]>,
        manager: &dyn Fn() -> PackageManager,
    ) -> Option<Attribution> {
        let moved = lines.and_then(|lines| moved::behind(cause, lines));
        if let Some(moved) = moved.as_ref().filter(|moved| moved.is_sure()) {
            cause.advice = Some(moved::advice(moved));
            cause.advice_confidence = Some(cause.confidence);
            return Some(Attribution {
                component: Some(moved.component.id.clone()),
                ..Attribution::new(Whose::Time, moved.in_words()?)
            });
        }
        let mut fault = attribution::by_its_kind(cause);
        let mut is_sure = cause.confidence == Confidence::High;
        let mut names = None;
        let situation = lines.and_then(|lines| situations::of(cause, lines));
        if let Some(situation) = situation {
            cause.advice = Some(situation.advice.clone());
            cause.retry &= !situation.is_final;
            is_sure &= situation.is_sure;
            fault = situation.fault.clone();
            if manager() == PackageManager::Apt {
                names = situation.apt.clone();
            }
        } else if cause.advice.is_none() && lines.is_some() {
            cause.advice = dialects::advice(cause).or(moved.as_ref().map(moved::advice));
            if cause.advice.is_some() {
                // Only the code's age would tell an old habit from a new mistake, and a log does not show it.
                (is_sure, fault) = (false, None);
            }
        }
        let lookup = || Lookup {
            manager: manager(),
            index: self.index.as_deref(),
        };
        let takes_a_package = situation.is_none_or(|situation| situation.keeps_package);
        if takes_a_package && cause.category.is_missing_thing() {
            names = manager().package_for(cause).map(str::to_owned);
            // Only Debian's and conda-forge's names are checked.
            let is_checked = matches!(manager(), PackageManager::Apt | PackageManager::Conda);
            is_sure &= names.is_none() || is_checked;
            if names.is_none() {
                names = lookup().guess_by_subject(cause);
                is_sure &= names.is_none() && cause.advice.is_some();
            }
            if names.is_none() && attribution::may_be_the_projects_own(cause) {
                fault = None;
            }
        } else if cause.category == Category::Other && cause.advice.is_none() && lines.is_some() {
            names = lookup().guess_by_words(cause);
            is_sure = false;
        }
        if let Some(names) = names.filter(|names| are_package_names(names)) {
            cause.fixes.push(Self::fix(names, manager()));
        }
        if cause.advice.is_some() || !cause.fixes.is_empty() {
            let most = if is_sure {
                Confidence::High
            } else {
                Confidence::Medium
            };
            cause.advice_confidence = Some(cause.confidence.min(most));
        }
        fault
    }

    fn fix(name: String, manager: PackageManager) -> Fix {
        Fix {
            kind: "package".into(),
            command: format!("{} {name}", manager.install_command()),
            name,
            value: manager,
            verified: false,
        }
    }
}
