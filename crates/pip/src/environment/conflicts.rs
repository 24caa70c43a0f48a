//! The requirements of installed packages that a change no longer meets.

use std::fmt;

use pep508_rs::pep440_rs::Version;
use pep508_rs::{Requirement, VersionOrUrl};
use serde::Serialize;

use super::{Distribution, Layout};

#[derive(Debug, Serialize)]
pub struct Conflict {
    /// As `NAME==VERSION`.
    pub package: String,
    pub requires: String,
    /// What is there now, as `NAME==VERSION`.
    pub installed: String,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [package, installed] =
            [&self.package, &self.installed].map(|pin| pin.replace("==", " "));
        write!(
            f,
            "{package} requires {}, but you have {installed}, which is incompatible",
            self.requires
        )
    }
}

/// Those that installing `new` beside `earlier` brings about.
pub(crate) fn conflicts(
    layout: &Layout,
    earlier: &[Distribution],
    new: &[Distribution],
) -> Vec<Conflict> {
    let is_new = |name: &str| new.iter().any(|each| each.name == name);
    let staying = earlier.iter().filter(|each| !is_new(&each.name));
    let all: Vec<&Distribution> = new.iter().chain(staying).collect();
    let mut conflicts = Vec::new();
    for package in &all {
        for text in package.requirements() {
            // Parsing is slow, and most requirements are of no concern.
            let name = text
                .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
                .next()
                .unwrap_or_default();
            let name = buildmend_model::names::normalised_name(name);
            if !is_new(&package.name) && !is_new(&name) {
                continue;
            }
            let Some(present) = all.iter().find(|each| each.name == name) else {
                continue;
            };
            let (Ok(requirement), Ok(version)) = (
                text.parse::<Requirement>(),
                present.version.parse::<Version>(),
            ) else {
                continue;
            };
            let Some(VersionOrUrl::VersionSpecifier(versions)) = &requirement.version_or_url else {
                continue;
            };
            if requirement.evaluate_markers(&layout.markers, &[]) && !versions.contains(&version) {
                let requires = format!("{name}{}", versions.to_string().replace(' ', ""));
                conflicts.push(Conflict {
                    package: package.pin(),
                    requires,
                    installed: present.pin(),
                });
            }
        }
    }
    conflicts
}
