//! `buildmend build`, `replay` and `schema`.

pub(crate) mod dropped_variables;
pub(crate) mod flags;
pub(crate) mod progress;
mod remote_cache;
mod status;
pub(crate) mod summary;

use std::io::{self, Write};

use buildmend_build::RemoteCacheOptions;
use buildmend_driver::{Built, Keep, Options};
use buildmend_model::{AllowedHost, BuildOptions, Outcome, Repair, Secrets, Source, Target};
use buildmend_source::Recipe;
use camino::Utf8PathBuf;
use progress::Progress;

use crate::exit::{Done, Failure};
use crate::format::Format;
use crate::linux::state;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder, crate:NAME[@VERSION], pypi:NAME[==VERSION], debian:NAME, a git URL with [#REV], an archive, or a recipe (.toml)
    source: String,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    request: flags::RequestFlags,
    /// Build for aarch64-linux-gnu, x86_64-linux-gnu, i686-linux-gnu, x86_64-w64-mingw32 or i686-w64-mingw32 [default: this machine]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<Target>,
    #[command(flatten)]
    repair: flags::RepairFlags,
    /// After a pass, build without each fix in turn, and keep only those that are needed
    #[arg(long, conflicts_with = "no_repair", help_heading = "Repair")]
    minimize: bool,
    /// Let repair patch a copy of the source, such as to replace names that torch has removed
    #[arg(long, conflicts_with = "no_repair", help_heading = "Repair")]
    patch: bool,
}

#[derive(clap::Args)]
pub(crate) struct ReplayArgs {
    /// A build's id, `last`, or a file from `buildmend export --as lock`
    #[arg(value_name = "ID|LOCKFILE")]
    build: String,
    /// Build this folder in place of the recorded source
    #[arg(long, value_name = "DIR")]
    source: Option<Utf8PathBuf>,
    /// Let a lock file use the local toolchains, bases, environments and mounts that it names
    #[arg(long)]
    allow_local_paths: bool,
    /// Allow the recorded downloads from this host; may be repeated. A replay by id keeps the hosts that were allowed
    #[arg(long = "allow-host", value_name = "HOST[:PORT]")]
    allow_hosts: Vec<AllowedHost>,
    /// Set a variable whose value was not recorded; may be repeated. A replay by id uses your shell's value by default
    #[arg(long = "env", value_name = "NAME[=VALUE]", value_parser = flags::variable)]
    variables: Vec<flags::Variable>,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(clap::Args)]
struct OutputFlags {
    /// Copy the wheel, the binaries or the installed files to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
    /// Compile C, C++ and CUDA without sccache
    #[arg(long)]
    no_cache: bool,
    /// Restore the project's compile cache from this folder or s3://BUCKET[/FOLDER], and save it there afterwards
    #[arg(long, value_name = "DIR|URL", conflicts_with = "no_cache")]
    cache: Option<String>,
    /// Restore from --cache, and save nothing
    #[arg(long, requires = "cache")]
    cache_read_only: bool,
    /// Print the result as a Markdown comment, or as GitHub Actions annotations
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
}

impl OutputFlags {
    fn options(&self, repair: Option<Repair>) -> Result<Options, Failure> {
        let remote = self.cache.as_deref().map(remote_cache::open).transpose()?;
        let remote_cache = remote.map(|remote| RemoteCacheOptions {
            remote,
            is_read_only: self.cache_read_only,
        });
        Ok(Options {
            repair,
            max_download: None,
            compile_cache: !self.no_cache,
            remote_cache,
            out: self.out.clone(),
            keep_workspace: Keep::IfFailed,
        })
    }
}

pub(crate) fn run(args: Args, json: bool) -> Result<Done, Failure> {
    let how = BuildOptions {
        patch: args.patch,
        target: args.target,
        ..args.request.options()
    };
    let request = buildmend_source::request_for(&args.source, "".into(), &how)?;
    let options = Options {
        max_download: args.repair.max_download,
        ..args.output.options(args.repair.repair(args.minimize))?
    };
    dropped_variables::notice(&request)
        .iter()
        .for_each(|text| output::note(&format!("note: {text}")));
    let source = Source::without_login(&args.source);
    let store = state::store()?;
    let built = Progress::during_a_build(json, |provisioner| {
        let built = buildmend_driver::build(provisioner, &store, &source, request, &options)?;
        buildmend_run::remember_a_build(&provisioner.home, &how, &built.record)?;
        Ok(built)
    })?;
    report(&built, json, args.output.format)
}

pub(crate) fn replay(args: ReplayArgs, json: bool) -> Result<Done, Failure> {
    let store = state::store()?;
    let source = args
        .source
        .map(|folder| buildmend_source::absolute(&folder))
        .transpose()?;
    let file = Utf8PathBuf::from(&args.build);
    let is_an_id = (args.build == "last"
        || args.build.bytes().all(|byte| byte.is_ascii_hexdigit()))
        && !file.is_file();
    let mut earlier = if is_an_id {
        store.earlier(&store.build(&args.build)?)?
    } else {
        buildmend_handover::read_lock(&file, source.is_some(), args.allow_local_paths)?
    };
    earlier.request.allow_hosts.extend(args.allow_hosts);
    for flags::Variable { name, value, .. } in &args.variables {
        earlier.request.secret_env.insert(name, value);
    }
    // A lock may be a stranger's, who must not choose which of the caller's variables a build gets.
    if is_an_id {
        supply_secrets(&mut earlier.request.secret_env);
    }
    if let Some(folder) = source {
        earlier.source = folder.to_string();
        (earlier.request.source, earlier.request.sha256) = (Source::Path(folder), None);
    }
    let options = args.output.options(None)?;
    let built = Progress::during_a_build(json, |provisioner| {
        buildmend_driver::replay(provisioner, &store, &earlier, &options)
    })?;
    report(&built, json, args.output.format)
}

/// Gives the secrets of a stored build the caller's values.
pub(crate) fn supply_secrets(secrets: &mut Secrets) {
    for name in secrets.supply(|name| std::env::var(name).ok()) {
        output::note(&format!(
            "note: {name} is not set here, and its value was not recorded"
        ));
    }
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

fn report(built: &Built, json: bool, format: Option<Format>) -> Result<Done, Failure> {
    let printed = match format {
        _ if json => output::json("build", built),
        Some(format) => format.build(&built.record),
        None => summary::print(built),
    };
    match (built.record.outcome, printed) {
        (Outcome::Passed, printed) => Ok(printed.map(|()| Done::Success)?),
        // A closed pipe must not turn a failure into exit 0.
        _ => Ok(Done::BuildFailed),
    }
}
