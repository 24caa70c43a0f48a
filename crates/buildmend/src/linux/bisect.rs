//! `buildmend bisect`.

use std::io::{self, Write};

use buildmend_experiment::Bisected;
use buildmend_model::text::{one_line, short_id};
use camino::Utf8PathBuf;

use crate::exit::{Done, Failure};
use crate::linux::build::progress::Progress;
use crate::linux::experiment::flags::SideFlags;
use crate::linux::state;
use crate::output::{self, BAD, FAINT, GOOD, sanitize};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The project, as for `build`
    source: String,
    /// Write a reproducer here for a C or C++ compiler crash or error: the preprocessed file, its command, and a C-Vise test
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
    #[command(flatten)]
    sides: SideFlags,
}

pub(crate) fn run(args: Args, json: bool) -> Result<Done, Failure> {
    let (config, store) = (args.sides.config()?, state::store()?);
    let found = Progress::during(|provisioner| {
        buildmend_experiment::bisect(
            provisioner,
            &store,
            &args.source,
            config,
            args.out.as_deref(),
        )
    })?;
    if json {
        output::json("bisection", &found)
    } else {
        print(&found)
    }?;
    Ok(Done::Success)
}

fn print(Bisected { bisection, files }: &Bisected) -> io::Result<()> {
    let (out, id) = (&mut anstream::stdout(), short_id(&bisection.cause.build));
    writeln!(
        out,
        "\n{GOOD}last good:{GOOD:#} {}\n{BAD}first bad:{BAD:#} {}",
        bisection.last_good, bisection.first_bad
    )?;
    if !bisection.skipped.is_empty() {
        writeln!(
            out,
            "The first bad one could also be one of these, which fail differently or are unavailable: {}",
            bisection.skipped.join(", ")
        )?;
    }
    writeln!(
        out,
        "  {}: {}",
        one_line(&bisection.root, 200),
        one_line(&bisection.cause.text, 200)
    )?;
    writeln!(out, "  {FAINT}buildmend log {id}, or replay {id}{FAINT:#}")?;
    if !files.is_empty() {
        writeln!(out, "For a bug report:")?;
    }
    files
        .iter()
        .try_for_each(|file| writeln!(out, "  {}", sanitize(file.as_str())))
}
