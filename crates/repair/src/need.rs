//! What a build may lack, and what is offered for it.

use std::fmt;
use std::rc::Rc;

use buildmend_model::{Cause, Fix};
use buildmend_provision::SystemFile;
use serde::{Deserialize, Serialize};

/// Fixes that are tried together.
pub(crate) type Offer = Vec<Fix>;

#[derive(Debug, Clone)]
pub(crate) struct Need {
    pub(crate) thing: Thing,
    pub(crate) evidence: Evidence,
    pub(crate) bound: Option<Bound>,
    /// It says how the build asks for the thing: in which variables, and for which dependency.
    pub(crate) cause: Rc<Cause>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Thing {
    File(SystemFile),
    /// A file or a folder at just this path.
    Path(String),
    /// Those of the base's archive, by name. Perhaps not all are needed, or known there.
    Packages(Vec<String>),
    /// One or more of these.
    SomeOf(Vec<SystemFile>),
    /// A CUDA that compiles for this compute capability.
    CudaArch(String),
    /// An earlier release of a component, by its id.
    OlderRelease(String),
    /// One of the library that an error is about, whichever that is.
    OlderLibrary,
    /// A change to the source, for all the faults of its round.
    Patch,
    /// An installed copy of what it would download from this address.
    Substitute(String),
    /// No thing to look for, but a change that the evidence itself names. Any one of `offers` may do.
    Remedy {
        what: String,
        source: Source,
        offers: Vec<Offer>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Evidence {
    /// It is how builds look for a library, and counts once a library has been supplied in vain.
    Implied,
    /// The build's own headers or libraries have the name that the error is about.
    LookedUp,
    /// A rule has read it from the log.
    Named,
    /// A message in the project's own words seems to name it.
    Guessed,
    /// The build looked for it, and it was not there.
    Traced,
    /// Repair supplied it, and the fault speaks of it.
    Suspected,
    /// The project's own files name it, or check for it.
    Declared,
}

/// Where offers come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Source {
    Memory,
    /// The catalog's entry for a message, or a flag for what a look-up found.
    Remedies,
    Lists,
    /// The tables of what holds a file, and then the index of the base's archive.
    Packages,
    CondaForge,
    /// Older dependencies, or fewer jobs.
    Pins,
    Releases,
    Patches,
}

/// The version that the build met will not do.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Bound {
    /// With the versions that it asks for, if it says.
    Refused(Option<String>),
    /// Than this package of the base's archive.
    Newer(String),
}

impl Need {
    pub(crate) fn file(&self) -> Option<&SystemFile> {
        match &self.thing {
            Thing::File(file) => Some(file),
            _ => None,
        }
    }

    /// Whether an offer for it may hold more than the build will use.
    pub(crate) fn is_a_list(&self) -> bool {
        matches!(self.thing, Thing::Packages(_) | Thing::SomeOf(_))
    }

    pub(crate) fn is_a_remedy(&self) -> bool {
        matches!(self.thing, Thing::Remedy { .. })
    }

    /// Whether it is for code that something has overtaken.
    pub(crate) fn is_of_time(&self) -> bool {
        matches!(
            self.thing,
            Thing::OlderRelease(_) | Thing::OlderLibrary | Thing::Patch
        )
    }

    /// Whether the build itself has said so, or a look-up.
    pub(crate) fn is_sure(&self) -> bool {
        matches!(self.evidence, Evidence::Named | Evidence::LookedUp)
    }

    /// A library is one need, whether it is asked for as a module or as a program, and in whatever version.
    pub(crate) fn is_for_the_same_as(&self, other: &Self) -> bool {
        match (&self.thing, &other.thing) {
            (Thing::File(one), Thing::File(other)) => one.name().eq_ignore_ascii_case(other.name()),
            (Thing::Remedy { what: one, .. }, Thing::Remedy { what: other, .. }) => one == other,
            (one, other) => one == other,
        }
    }

    pub(crate) fn sources(&self) -> Vec<Source> {
        match &self.thing {
            Thing::Remedy { source, .. } => vec![*source],
            Thing::Packages(_) | Thing::SomeOf(_) => vec![Source::Lists],
            Thing::OlderRelease(_) | Thing::OlderLibrary => vec![Source::Releases],
            Thing::Patch => vec![Source::Patches],
            Thing::File(_) => vec![Source::Packages, Source::CondaForge],
            _ => vec![Source::Packages],
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.thing {
            Thing::File(file) => write!(f, "{file}")?,
            Thing::Path(text) | Thing::Substitute(text) | Thing::Remedy { what: text, .. } => {
                f.write_str(text)?
            }
            Thing::Packages(names) => write!(f, "some of {}", names.join(", "))?,
            Thing::SomeOf(files) => {
                let names: Vec<&str> = files.iter().map(SystemFile::name).collect();
                write!(f, "some of {}", names.join(", "))?;
            }
            Thing::CudaArch(arch) => write!(f, "a CUDA that compiles for sm_{arch}")?,
            Thing::OlderRelease(id) => write!(f, "an older {id}")?,
            Thing::OlderLibrary => f.write_str("an older library")?,
            Thing::Patch => f.write_str("a patch")?,
        }
        match &self.bound {
            Some(Bound::Refused(Some(versions))) => write!(f, " {versions}"),
            Some(Bound::Refused(None)) => f.write_str(" in another version"),
            Some(Bound::Newer(package)) => write!(f, ", newer than in {package}"),
            None => Ok(()),
        }
    }
}

impl Evidence {
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::Implied => "since it may look for its libraries with that",
            Self::LookedUp => "as a look-up shows",
            Self::Named => "as the log says",
            Self::Guessed => "by a guess from the log",
            Self::Traced => "which it looked for in vain",
            Self::Suspected => "since the error speaks of it",
            Self::Declared => "which its own files name",
        }
    }
}

/// `taglib` for `taglib/fileref.h`, and `proj` for `libproj`.
pub(crate) fn stem_of(file: &SystemFile) -> String {
    let name = file.name().to_lowercase();
    let name = name.trim_start_matches("lib");
    name.split(['/', '.', '-']).next().unwrap_or(name).into()
}

/// pkg-config, under any of its packages' names. It serves a library from whichever origin.
pub fn is_pkg_config(package: &str) -> bool {
    package.starts_with("pkgconf") || package == "pkg-config"
}
