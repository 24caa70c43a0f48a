//! The changes to a source that repair may ask for.

use camino::Utf8PathBuf;
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum Edit {
    /// Those that a component has made up to `version`. `errors` are where the round's compilers complained.
    Renames {
        component: String,
        version: Option<String>,
        errors: Vec<Place>,
    },
    Include {
        header: String,
        place: Place,
    },
    /// Those that the compiler offers, for the command that failed to make this file.
    FixIts(Utf8PathBuf),
    /// The files that an old Cython wrote are written again.
    RunCython,
    /// The build files name no GPU before this one.
    OldestArchitecture(u32),
    /// The build files name no C++ standard before this one.
    OldestStandard(u32),
}

/// A line of a file, as a compiler printed them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
}
