//! What every verb prints with.

use std::io::{self, Write};

pub(crate) use buildmend_report::inert;
use serde::Serialize;

/// Prints `body` as one line of JSON, behind the contract's `schema` and `type`.
pub(crate) fn json(kind: &str, body: &impl Serialize) -> io::Result<()> {
    buildmend_report::write_json(io::BufWriter::new(io::stdout().lock()), kind, body)
}

/// A line on standard error. Work goes on though nobody reads it.
pub(crate) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", inert(text));
}
