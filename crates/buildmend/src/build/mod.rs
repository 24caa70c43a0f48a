//! `buildmend build`, `replay` and `schema`.

mod flags;
pub(crate) mod progress;
mod summary;

use std::io::{self, Write};
use std::num::NonZeroUsize;

use buildmend_build::Recipe;
use buildmend_model::{Outcome, Source};
use buildmend_repair::{Built, Options, Repair};
use camino::Utf8PathBuf;

use crate::exit::{Done, Failure};
use crate::{output, state};
use progress::Progress;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder, crate:NAME[@VERSION], pypi:NAME[==VERSION], a git URL with [#REV], an archive, or a recipe (.toml)
    source: String,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    request: flags::RequestFlags,
    /// Run one round, with no fix applied
    #[arg(long, help_heading = "Repair")]
    no_repair: bool,
    /// Give up after this many rounds
    #[arg(long, value_name = "N", default_value = "20", help_heading = "Repair")]
    max_rounds: NonZeroUsize,
    /// The most that repair may download, such as 500MB
    #[arg(long, value_name = "SIZE", value_parser = flags::size, help_heading = "Repair")]
    max_download: Option<u64>,
    /// After a pass, build without each fix in turn, and keep only those that are needed
    #[arg(long, conflicts_with = "no_repair", help_heading = "Repair")]
    minimize: bool,
}

#[derive(clap::Args)]
pub(crate) struct ReplayArgs {
    /// A build's id, or a file from `buildmend export --as lock`
    #[arg(value_name = "ID|LOCKFILE")]
    build: String,
    /// Build this folder in place of the recorded source
    #[arg(long, value_name = "DIR")]
    source: Option<Utf8PathBuf>,
    /// Let a lock use the toolchains, bases, environments and mounts that it names on this machine
    #[arg(long)]
    allow_local_paths: bool,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(clap::Args)]
struct OutputFlags {
    /// Put the wheel, the binaries or the installed tree in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
    /// Compile C, C++ and CUDA without sccache
    #[arg(long)]
    no_cache: bool,
}

impl OutputFlags {
    fn options(self, repair: Option<Repair>) -> Options {
        Options { repair, compile_cache: !self.no_cache, out: self.out, keep_workspace: false }
    }
}

pub(crate) fn run(args: Args, json: bool) -> Result<Done, Failure> {
    let request = args.request.request_for(&args.source)?;
    let repair = Repair { max_rounds: args.max_rounds.get(), max_download: args.max_download, minimize: args.minimize };
    let options = args.output.options((!args.no_repair).then_some(repair));
    // An address is recorded without its login.
    let source = match args.source.parse() {
        Ok(address @ (Source::Git { .. } | Source::Url(_))) => address.to_string(),
        _ => args.source,
    };
    let store = state::store()?;
    let built =
        Progress::during(|provisioner| buildmend_repair::build(provisioner, &store, &source, request, &options))?;
    report(&built, json)
}

pub(crate) fn replay(args: ReplayArgs, json: bool) -> Result<Done, Failure> {
    let store = state::store()?;
    let source = args.source.map(|folder| flags::absolute(&folder)).transpose()?;
    let file = Utf8PathBuf::from(&args.build);
    let is_an_id = args.build.bytes().all(|byte| byte.is_ascii_hexdigit()) && !file.is_file();
    let mut earlier = if is_an_id {
        store.earlier(&store.build(&args.build)?)?
    } else {
        buildmend_repair::read_lock(&file, source.is_some(), args.allow_local_paths)?
    };
    if let Some(folder) = source {
        earlier.source = folder.to_string();
        (earlier.request.source, earlier.request.sha256) = (Source::Path(folder), None);
    }
    let options = args.output.options(None);
    report(&Progress::during(|provisioner| buildmend_repair::replay(provisioner, &store, &earlier, &options))?, json)
}

pub(crate) fn schema(json: bool) -> Result<Done, Failure> {
    let schema = Recipe::json_schema();
    if json {
        output::json("schema", &serde_json::json!({ "recipe": schema }))?
    } else {
        writeln!(io::stdout(), "{schema:#}")?
    }
    Ok(Done::Success)
}

fn report(built: &Built, json: bool) -> Result<Done, Failure> {
    let printed = if json { output::json("build", built) } else { summary::print(built) };
    match (built.record.outcome, printed) {
        (Outcome::Passed, printed) => Ok(printed.map(|()| Done::Success)?),
        // A closed pipe must not turn a failure into exit 0.
        _ => Ok(Done::BuildFailed),
    }
}
