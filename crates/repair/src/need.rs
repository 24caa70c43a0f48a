//! What a build may lack, and what is offered for it.

use std::fmt;

use buildmend_explain::{Origin as Whose, PackageManager};
use buildmend_model::{Category, Cause, Fix, Origin};
use buildmend_provision::{SystemFile, in_the_table};
use serde::{Deserialize, Serialize};

/// Fixes that are tried together.
pub(crate) type Offer = Vec<Fix>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Need {
    pub(crate) thing: Thing,
    pub(crate) evidence: Evidence,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) bound: Option<Bound>,
    /// The fault whose cause says how the build asks for it: in which variables, and for which dependency.
    pub(crate) asked_by: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Thing {
    File(SystemFile),
    /// A file or a folder at just this path.
    Path(String),
    /// Those of the base's archive, by name. Perhaps not all are needed, or known there.
    Packages(Vec<String>),
    /// One or more of these.
    SomeOf(Vec<SystemFile>),
    /// Whatever is known to get past this very fault.
    Workaround,
    /// A CUDA that compiles for this compute capability.
    CudaArch(String),
    /// Code for each GPU that the build is for, whatever the project's own list says.
    CodeForTheGpus,
    /// The major release before the one that repair chose.
    OlderCuda,
    /// An installed copy of what it would download from this address.
    Substitute(String),
    MoreMemory,
    OneJob,
    /// Those from this registry, as they were when the project was released.
    OlderDependencies(Origin),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Evidence {
    /// A rule has read it from the log.
    Diagnosed,
    /// It is how builds look for a library, and counts once a library has been supplied in vain.
    Implied,
    /// A message in the project's own words seems to name it.
    Guessed,
    /// The build looked for it, and it was not there.
    Traced,
    /// The project's own files name it, or look for it.
    Declared,
}

/// The version that the build met will not do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Bound {
    /// With the versions that it asks for, if it says.
    Refused(Option<String>),
    /// Than this package of the base's archive.
    Newer(String),
}

impl Need {
    pub(crate) fn new(thing: Thing, evidence: Evidence, cause: &Cause) -> Self {
        Self {
            thing,
            evidence,
            bound: None,
            asked_by: fault_id(cause),
        }
    }

    pub(crate) fn for_file(file: SystemFile, evidence: Evidence, cause: &Cause) -> Self {
        Self::new(Thing::File(file), evidence, cause)
    }

    pub(crate) fn file(&self) -> Option<&SystemFile> {
        if let Thing::File(file) = &self.thing {
            Some(file)
        } else {
            None
        }
    }

    /// Whether an offer for it may hold more than the build will use.
    pub(crate) fn is_a_list(&self) -> bool {
        matches!(self.thing, Thing::Packages(_) | Thing::SomeOf(_))
    }

    /// A library is one need, whether it is asked for as a module or as a program, and in whatever version.
    pub(crate) fn is_for_the_same_as(&self, other: &Self) -> bool {
        match self.file().zip(other.file()) {
            Some((one, other)) => one.name().eq_ignore_ascii_case(other.name()),
            None => self.thing == other.thing,
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.thing {
            Thing::File(file) => write!(f, "{file}"),
            Thing::Path(path) => f.write_str(path),
            Thing::Packages(names) => write!(f, "some of {}", names.join(", ")),
            Thing::SomeOf(files) => {
                write!(
                    f,
                    "some of {}",
                    files
                        .iter()
                        .map(SystemFile::name)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            Thing::Workaround => f.write_str("a way past this fault"),
            Thing::CudaArch(arch) => write!(f, "a CUDA that compiles for sm_{arch}"),
            Thing::CodeForTheGpus => f.write_str("code for the GPUs that it is built for"),
            Thing::OlderCuda => f.write_str("an older CUDA"),
            Thing::Substitute(url) => f.write_str(url),
            Thing::OneJob => f.write_str("its steps in order"),
            Thing::MoreMemory => f.write_str("more memory"),
            Thing::OlderDependencies(origin) => write!(f, "older dependencies from {origin}"),
        }?;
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
            Self::Diagnosed => "as the log says",
            Self::Implied => "since it may look for its libraries with that",
            Self::Guessed => "by a guess from the log",
            Self::Traced => "which it looked for in vain",
            Self::Declared => "which its own files name",
        }
    }
}

/// One cause of a failed round, as the search sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fault {
    /// The same in every round that has it.
    pub(crate) id: String,
    /// Whether it says that something is missing. Other faults may only follow from such a one.
    pub(crate) is_a_lack: bool,
    /// Whether it is answered beside others. Errors in code often follow from the first.
    pub(crate) is_independent: bool,
    /// Whether a trace, which its round does not have, might show more needs.
    pub(crate) wants_a_trace: bool,
    /// The likeliest first.
    pub(crate) needs: Vec<Need>,
}

/// Two dependencies that miss one header may each want a variable of their own. The linker speaks for none.
pub(crate) fn fault_id(cause: &Cause) -> String {
    let owner = cause
        .owner
        .as_deref()
        .filter(|_| cause.in_build_script)
        .unwrap_or_default();
    // Each version that is refused is refused in other words.
    let refused = cause
        .subject
        .as_deref()
        .filter(|_| cause.category == Category::VersionMismatch);
    format!("{} {owner}", refused.unwrap_or(&cause.signature))
        .trim_end()
        .into()
}

pub(crate) fn is_of_a_dependency(cause: &Cause) -> bool {
    cause.owner.is_some() && cause.origin == Some(Whose::Dependency)
}

/// `name` as the kind of thing that the table knows it for.
pub(crate) fn well_known(name: &str) -> Option<SystemFile> {
    let kinds = [
        SystemFile::Package,
        SystemFile::Library,
        SystemFile::Program,
        SystemFile::Header,
    ];
    kinds
        .into_iter()
        .map(|kind| kind(name.into()))
        .find(|file| in_the_table(file, PackageManager::Apt).is_some())
}

/// `taglib` for `taglib/fileref.h`, and `proj` for `libproj`.
pub(crate) fn stem_of(file: &SystemFile) -> String {
    file.name()
        .to_lowercase()
        .trim_start_matches("lib")
        .split(['/', '.', '-'])
        .next()
        .unwrap_or_default()
        .into()
}

/// Whether no package can mend it, but only another release of Python: it names something of CPython's C interface.
pub(crate) fn is_at_odds_with_cpython(cause: &Cause) -> bool {
    let said = cause.text.rsplit("error").next().unwrap_or_default();
    let is_of_code = matches!(
        cause.category,
        Category::CompileError | Category::MissingHeader
    );
    is_of_code
        && regex::Regex::new(r"['‘]_?Py[A-Z]|\blongintrepr\.h")
            .is_ok_and(|name| name.is_match(said))
}

/// pkg-config, under any of its packages' names. It serves a library from whichever origin.
pub(crate) fn is_pkg_config(fix: &Fix) -> bool {
    fix.spec()
        .is_some_and(|spec| spec.name.starts_with("pkgconf") || spec.name == "pkg-config")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cpython_has_dropped_is_told_from_what_a_package_supplies() {
        let is_at_odds =
            |category, text| is_at_odds_with_cpython(&Cause::new(category, None, 1, text));
        assert!(is_at_odds(
            Category::CompileError,
            "error: ‘PyThreadState’ has no member named ‘exc_type’"
        ));
        assert!(is_at_odds(
            Category::MissingHeader,
            "fatal error: longintrepr.h: No such file or directory"
        ));
        assert!(!is_at_odds(
            Category::MissingHeader,
            "fatal error: Python.h: No such file or directory"
        ));
        assert!(!is_at_odds(
            Category::MissingHeader,
            "/src/PyAudio/a.c:1: fatal error: portaudio.h: No such file"
        ));
    }
}
