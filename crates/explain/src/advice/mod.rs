//! Names a package that may supply a missing thing. The names come from a table or an index, never from the log.

mod manager;
mod table;
pub(crate) mod verification;

use serde::{Deserialize, Serialize};

pub use self::manager::PackageManager;
pub use self::table::Provided;
use crate::Cause;
use crate::read::Line;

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
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '+' | '@'))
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
        let mut manager = self.chosen;
        for cause in causes.iter_mut().filter(|cause| cause.category.is_missing_thing()) {
            let manager = *manager.get_or_insert_with(|| {
                PackageManager::shown_by(lines).or(self.fallback).unwrap_or(PackageManager::Apt)
            });
            cause.fixes.extend(self.fix(cause, manager));
        }
    }

    fn fix(&self, cause: &Cause, manager: PackageManager) -> Option<Fix> {
        let listed = manager.package_for(cause);
        let indexed = || self.index.as_ref().filter(|_| manager == PackageManager::Apt)?.debian_package(cause);
        let name = listed.map(str::to_owned).or_else(indexed).filter(|name| are_package_names(name))?;
        Some(Fix {
            kind: "package".into(),
            command: format!("{} {name}", manager.install_command()),
            name,
            value: manager,
            verified: false,
        })
    }
}
