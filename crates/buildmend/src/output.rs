//! What every command prints with.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
pub(crate) use buildmend_model::text::sanitize;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const LABEL: Style = AnsiColor::Cyan.on_default().bold();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();

/// Prints `body` as one line of JSON, behind the contract's `schema` and `type`.
pub(crate) fn json(kind: &str, body: &impl Serialize) -> io::Result<()> {
    buildmend_format::write_json(io::BufWriter::new(io::stdout().lock()), kind, body)
}

/// A line on standard error. Work goes on though nobody reads it.
pub(crate) fn note(text: &str) {
    let over_any_progress_bar = if io::stderr().is_terminal() {
        "\r\x1b[K"
    } else {
        ""
    };
    let _ =
        io::stderr().write_all(format!("{over_any_progress_bar}{}\n", sanitize(text)).as_bytes());
}

pub(crate) fn local_time(time: Timestamp) -> impl Display {
    time.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M")
}
