//! `buildmend report`.

use std::io::{self, Write};

use buildmend_report::{Extent, write_report};
use camino::Utf8PathBuf;

use crate::exit::{Done, Failure};
use crate::linux::state;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An experiment's name, or a build's id
    #[arg(value_name = "NAME|ID")]
    name: String,
    /// The folder for index.html, report.md, results.json and junit.xml
    #[arg(long, value_name = "DIR", default_value = "report")]
    out: Utf8PathBuf,
    /// Write pages for projects that passed on both sides, even if there are over 1,000
    #[arg(long)]
    all: bool,
}

pub(crate) fn run(args: &Args, json: bool) -> Result<Done, Failure> {
    let extent = if args.all {
        Extent::Everything
    } else {
        Extent::Usual
    };
    let written = write_report(&state::store()?.read_only()?, &args.name, &args.out, extent)?;
    if json {
        output::json("report", &written)?;
        return Ok(Done::Success);
    }
    writeln!(
        io::stdout(),
        "Wrote {}, with report.md, results.json and junit.xml beside it.",
        written.index
    )?;
    if written.passes_left_out {
        writeln!(
            io::stdout(),
            "Projects that passed on both sides are listed without pages; --all writes those too."
        )?;
    }
    Ok(Done::Success)
}
