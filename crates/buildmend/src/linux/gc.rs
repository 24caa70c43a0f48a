//! `buildmend gc`.

use std::io::{self, Write};
use std::time::Duration;

use buildmend_build::Workspace;
use buildmend_model::Error;
use buildmend_provision::{Home, cleaning};
use buildmend_store::Store;
use bytesize::ByteSize;
use serde_json::json;

use crate::exit::{Done, Failure};
use crate::output;

const STALE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also empty all compile caches, and stop reusing earlier builds
    #[arg(long)]
    build_caches: bool,
    /// Also remove every download: sources, dependencies, toolchains and bases
    #[arg(long)]
    downloads: bool,
}

pub(crate) fn run(args: &Args, json: bool) -> Result<Done, Failure> {
    let home = Home::from_environment()?;
    let downloads = if args.downloads {
        cleaning::remove_all_downloads(&home)?
    } else {
        Some(0)
    };
    let downloads = downloads.ok_or_else(|| {
        Error::machine(
            "a build is using the downloads",
            "wait for it to end, or leave out --downloads",
        )
    })?;
    let compiled = cleaning::trim_compiled(
        &home,
        if args.build_caches { 0 } else { u64::MAX },
        Some(STALE),
    )?;
    let work = Workspace::remove_all_idle(&home)? + cleaning::remove_leftovers(&home)?;
    let logs = sweep_the_store(&home, args.build_caches)?;
    let freed = work + logs + compiled + downloads;
    if json {
        let parts =
            json!({ "work": work, "logs": logs, "compiled": compiled, "downloads": downloads });
        output::json("gc", &json!({ "freed": freed, "parts": parts }))?;
    } else {
        let [freed, work, logs, compiled, downloads] =
            [freed, work, logs, compiled, downloads].map(ByteSize);
        writeln!(
            io::stdout(),
            "Freed {freed}: {work} of build folders, {logs} of logs, {compiled} of compiled work, {downloads} of downloads."
        )?;
    }
    Ok(Done::Success)
}

/// It comes last, when the rest has made room.
fn sweep_the_store(home: &Home, forget_reusable: bool) -> Result<u64, Error> {
    let folder = home.path().join("store");
    if !folder
        .join("store.db")
        .metadata()
        .is_ok_and(|file| file.len() > 0)
    {
        return Ok(0);
    }
    let store = Store::open_to_clean(&folder)?;
    if forget_reusable {
        store.forget_reusable_builds()?;
    }
    store.sweep()
}
