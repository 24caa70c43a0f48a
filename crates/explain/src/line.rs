//! What a log is read into.

/// One message of a log. A line of the input can hold several.
#[derive(Debug, Clone)]
pub(crate) struct Line {
    /// 1-based in the input as given.
    pub(crate) number: u64,
    /// Without wrappers, control codes or indentation.
    pub(crate) text: String,
    pub(crate) indent: usize,
    pub(crate) tag: Tag,
}

/// What a wrapper said about its line.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Tag {
    #[default]
    None,
    /// The CI system showed it as an error.
    Annotation,
    /// A runner printed it before a step ran: its script, its inputs or its environment.
    Echoed,
    /// Cargo passed it on from the build script of this package.
    BuildScript(String),
}
