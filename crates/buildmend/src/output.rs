//! What every verb prints with.

use std::io::{self, Write};

use serde::Serialize;

/// Prints `body` as one line of JSON, behind the contract's `schema` and `type`.
pub(crate) fn json(kind: &str, body: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Envelope<'a, T> {
        schema: u8,
        r#type: &'a str,
        #[serde(flatten)]
        body: &'a T,
    }
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    serde_json::to_writer(&mut stdout, &Envelope { schema: 1, r#type: kind, body })?;
    writeln!(stdout)?;
    stdout.flush()
}

/// A line on standard error. Work goes on though nobody reads it.
pub(crate) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", inert(text));
}

/// Untrusted text with nothing left in it that a terminal would act on.
pub(crate) fn inert(text: &str) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    plain.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}
