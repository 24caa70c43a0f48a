//! Names a package that may supply a missing thing. The names come from a table or an index, never from the log.

mod dialects;
mod manager;
mod moved;
mod situations;
mod table;
pub(crate) mod verification;

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};

pub use self::dialects::DIALECTS;
pub use self::manager::PackageManager;
pub use self::table::Provided;
use crate::line::Line;
use crate::{Cause, Confidence};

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
    pub(crate) fn advise(&self, causes: &mut [Cause], lines: &[Line]) {
        let shown = OnceCell::new();
        let manager = || {
            *shown.get_or_init(|| {
                self.chosen
                    .or_else(|| PackageManager::shown_by(lines))
                    .or(self.fallback)
                    .unwrap_or(PackageManager::Apt)
            })
        };
        for (place, cause) in causes.iter_mut().enumerate() {
            let moved = (place < MOST_LOOKED_INTO)
                .then(|| moved::behind(cause, lines))
                .flatten();
            if let Some(moved) = moved.as_ref().filter(|moved| moved.is_sure()) {
                cause.advice = Some(moved::advice(moved));
                cause.advice_confidence = Some(cause.confidence);
                continue;
            }
            let situation = (place < MOST_LOOKED_INTO)
                .then(|| situations::of(cause, lines))
                .flatten();
            let mut is_sure = cause.confidence == Confidence::High
                && situation.is_none_or(|situation| situation.is_sure);
            let mut names = None;
            if let Some(situation) = situation {
                cause.advice = Some(situation.advice.clone());
                cause.retry &= !situation.is_final;
                names = situation
                    .apt
                    .clone()
                    .filter(|_| manager() == PackageManager::Apt);
            } else if cause.advice.is_none() && place < MOST_LOOKED_INTO {
                cause.advice = dialects::advice(cause).or(moved.as_ref().map(moved::advice));
                is_sure &= cause.advice.is_none();
            }
            if cause.category.is_missing_thing()
                && situation.is_none_or(|situation| situation.keeps_package)
            {
                names = manager().package_for(cause).map(str::to_owned);
                // An index says who has such a file, and not that it is the one meant. Only Debian's and conda-forge's names are checked.
                is_sure &= names.is_some()
                    && matches!(manager(), PackageManager::Apt | PackageManager::Conda)
                    || names.is_none() && cause.advice.is_some();
                names = names.or_else(|| {
                    self.index
                        .as_ref()
                        .filter(|_| manager() == PackageManager::Apt)?
                        .debian_package(cause)
                });
            }
            cause.fixes.extend(
                names
                    .filter(|names| are_package_names(names))
                    .map(|names| Self::fix(names, manager())),
            );
            if cause.advice.is_some() || !cause.fixes.is_empty() {
                cause.advice_confidence = Some(if is_sure {
                    Confidence::High
                } else {
                    cause.confidence.min(Confidence::Medium)
                });
            }
        }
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
