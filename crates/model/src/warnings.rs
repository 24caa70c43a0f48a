//! What a person must know before they trust a build's result.

use crate::{BuildRecord, Fix, Origin, Package, names};

/// For each package that repair may hold back, its first release that still gets security fixes.
const SUPPORTED_FROM: [(&str, &[u64]); 4] = [
    ("openssl", &[3]),
    ("python", &[3]),
    ("ffmpeg", &[5]),
    ("lua", &[5, 2]),
];

impl BuildRecord {
    /// All of them, a sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.workaround_warnings();
        warnings.extend_from_slice(&self.notes);
        for part in self.work.iter().flat_map(|work| &work.left_out) {
            warnings.push(format!("left out: {part}"));
        }
        for off in &self.features_off {
            warnings.push(format!("{} is switched off: {}", off.name, off.text));
        }
        warnings
    }

    /// Each workaround in force, with what it hides.
    pub fn workaround_warnings(&self) -> Vec<String> {
        self.fixes
            .iter()
            .filter(|fix| fix.workaround)
            .map(what_it_hides)
            .collect()
    }

    /// The packages that repair chose and that get no more security fixes.
    pub fn packages_out_of_support(&self) -> Vec<&Package> {
        self.packages
            .iter()
            .filter(|package| is_out_of_support(package))
            .collect()
    }
}

fn what_it_hides(workaround: &Fix) -> String {
    match &workaround.hides {
        Some(error) => {
            format!("the workaround `{workaround}` hides this error, and any like it: {error}")
        }
        None => {
            format!("the workaround `{workaround}` hides the errors that the build has without it")
        }
    }
}

fn is_out_of_support(package: &Package) -> bool {
    // Debian mends its own old releases.
    if package.origin != Origin::CondaForge || !package.requested {
        return false;
    }
    let version = names::version_numbers(&package.version);
    SUPPORTED_FROM
        .iter()
        .any(|(name, first)| *name == package.name && version.as_slice() < *first)
}
