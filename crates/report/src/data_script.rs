//! Data as a script, since a page in a folder may load nothing else.

use std::io::{self, Write};

use serde::Serialize;

/// Writes a script that gives `items` to the page's `load`.
pub(crate) fn write_data<E: From<io::Error>>(
    out: &mut dyn Write,
    items: impl Iterator<Item = Result<impl Serialize, E>>,
) -> Result<(), E> {
    out.write_all(b"document.currentScript.data = [\n")?;
    for item in items {
        serde_json::to_writer(&mut *out, &item?).map_err(io::Error::from)?;
        out.write_all(b",\n")?;
    }
    Ok(out.write_all(b"];\n")?)
}
