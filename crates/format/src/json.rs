//! JSON as the contract has it.

use std::io::{self, Write};

use serde::Serialize;

#[derive(Serialize)]
pub struct Envelope<'a, T> {
    schema: u8,
    r#type: &'a str,
    #[serde(flatten)]
    body: T,
}

impl<'a, T> Envelope<'a, T> {
    pub fn new(kind: &'a str, body: T) -> Self {
        Self {
            schema: 1,
            r#type: kind,
            body,
        }
    }
}

/// Writes `body` as one line, behind the contract's `schema` and `type`.
pub fn write_json(mut out: impl Write, kind: &str, body: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut out, &Envelope::new(kind, body))?;
    writeln!(out)?;
    out.flush()
}
