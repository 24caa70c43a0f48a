//! `buildmend completions` and `buildmend man`: the command line, described for shells and for `man`.

use std::io::{self, Write};

use buildmend_model::Error;
use camino::Utf8PathBuf;
use clap::Command;
use serde_json::json;

use crate::exit::{Done, Failure};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct CompletionsArgs {
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(crate) struct ManArgs {
    /// The folder to write them in, such as ~/.local/share/man/man1
    #[arg(long, value_name = "DIR")]
    out: Utf8PathBuf,
}

pub(crate) fn completions(
    args: &CompletionsArgs,
    mut command: Command,
    json: bool,
) -> Result<Done, Failure> {
    // The generator panics where its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut command,
        env!("CARGO_BIN_NAME"),
        &mut script,
    );
    if json {
        output::json(
            "completions",
            &json!({ "text": String::from_utf8_lossy(&script) }),
        )?;
    } else {
        io::stdout().write_all(&script)?;
    }
    Ok(Done::Success)
}

pub(crate) fn man(
    ManArgs { out }: &ManArgs,
    command: Command,
    json: bool,
) -> Result<Done, Failure> {
    fs_err::create_dir_all(out)
        .and_then(|()| clap_mangen::generate_to(command, out))
        .map_err(|error| {
            Error::input(
                format!("cannot write in {out}: {error}"),
                "give --out a folder that you can write",
            )
            .with_source(error)
        })?;
    if json {
        output::json("man", &json!({ "folder": out }))?;
    } else {
        writeln!(
            io::stdout(),
            "The pages are in {out}. Start with: man -l {out}/buildmend.1"
        )?;
    }
    Ok(Done::Success)
}
