//! `buildmend shell`, `env` and `export`: ways to take a build's environment along.

use std::io::{self, IsTerminal, Write};

use buildmend_build::Workspace;
use buildmend_driver::{Keep, Options};
use buildmend_handover::{Activation, Format, Shell};
use buildmend_model::{BuildLock, BuildOptions, BuildRecord, Error, Outcome};
use buildmend_provision::Home;
use buildmend_source::project_file;
use buildmend_store::Store;
use camino::Utf8Path;
use serde_json::json;

use crate::exit::{Done, Failure};
use crate::linux::build::progress::Progress;
use crate::linux::build::supply_secrets;
use crate::linux::state;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct ShellArgs {
    /// The build's id, its first characters, or `last`
    id: String,
    /// A command to run there, in place of a shell
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(clap::Args)]
pub(crate) struct EnvArgs {
    /// The build's id, its first characters, or `last`
    id: String,
    /// The shell's syntax; use bash for zsh and sh [default: from SHELL]
    #[arg(long)]
    shell: Option<Shell>,
}

#[derive(clap::Args)]
pub(crate) struct ExportArgs {
    /// The build's id, its first characters, `last`, or a project's buildmend.toml [default: the one in this folder]
    #[arg(default_value = project_file::NAME, hide_default_value = true)]
    id: String,
    /// What to write
    #[arg(long = "as", value_name = "FORMAT")]
    format: Format,
    /// Pin conda-forge packages by hash, and use the same build tools as the build did
    #[arg(long)]
    exact: bool,
}

pub(crate) fn shell(args: &ShellArgs) -> Result<Done, Failure> {
    let (store, home) = (state::store()?, Home::from_environment()?);
    let record = store.build(&args.id)?;
    let mut secrets = record.request.secret_env.clone();
    supply_secrets(&mut secrets);
    let (sandbox, (_workspace, mut job)) = Progress::during(|provisioner| {
        let kept = match Workspace::reopen(&home, &record.id)? {
            Some(kept) => Some(kept),
            None => {
                note("that build's folders are gone, so it is replayed first");
                let options = Options {
                    repair: None,
                    compile_cache: true,
                    remote_cache: None,
                    max_download: None,
                    out: None,
                    keep_workspace: Keep::Always,
                };
                let mut earlier = store.earlier(&record)?;
                earlier.request.secret_env.extend(secrets.clone());
                let again = buildmend_driver::replay(provisioner, &store, &earlier, &options)?;
                Workspace::reopen(&home, &again.record.id)?
            }
        };
        let kept = kept.ok_or_else(|| {
            Error::input(
                "that build stopped before it had a sandbox to open",
                format!("see `buildmend log {}`", args.id),
            )
        })?;
        Ok((provisioner.sandbox()?.clone(), kept))
    })?;
    job.add_secrets(&secrets);
    let is_interactive = args.command.is_empty() && io::stdin().is_terminal();
    if is_interactive {
        let last: Vec<String> = job
            .command
            .iter()
            .map(|word| buildmend_model::shell::quoted(word))
            .collect();
        note(&format!(
            "the network is off, and this is a copy of the source. The last command here was:\n  {}",
            last.join(" ")
        ));
    }
    let status = sandbox.enter(&job.for_a_person(&args.command, is_interactive))?;
    Ok(if status == 0 {
        Done::Success
    } else {
        Done::BuildFailed
    })
}

pub(crate) fn env(args: &EnvArgs, json: bool) -> Result<Done, Failure> {
    let store = state::store()?;
    let earlier = handed_over(&store, &store.build(&args.id)?)?;
    let activation = Progress::during(|provisioner| Activation::of(provisioner, &earlier))?;
    activation.notes.iter().for_each(|text| note(text));
    if json {
        output::json("env", &activation)?;
    } else {
        let of_user = || {
            clap::ValueEnum::from_str(std::env::var("SHELL").ok()?.rsplit('/').next()?, false).ok()
        };
        write!(
            io::stdout(),
            "{}",
            activation.lines(args.shell.or_else(of_user).unwrap_or(Shell::Posix))
        )?;
    }
    Ok(Done::Success)
}

pub(crate) fn export(args: &ExportArgs, json: bool) -> Result<Done, Failure> {
    let earlier = if args.id.contains(['.', '/']) {
        of_a_project_file(&args.id)?
    } else {
        let store = state::store()?;
        handed_over(&store, &store.build(&args.id)?)?
    };
    let text = Progress::during(|provisioner| {
        buildmend_handover::export(provisioner, &earlier, args.format, args.exact)
    })?;
    if json {
        output::json("export", &json!({ "id": earlier.id, "text": text }))?
    } else {
        write!(io::stdout(), "{text}")?
    }
    Ok(Done::Success)
}

/// `path` is the file's, or its folder's.
fn of_a_project_file(path: &str) -> Result<BuildLock, Failure> {
    let named = Utf8Path::new(path);
    let file = if named.is_dir() {
        named.join(project_file::NAME)
    } else {
        named.into()
    };
    if !file.is_file() || file.file_name() != Some(project_file::NAME) {
        let hint = "name a build's id, or write that file with `buildmend save`";
        return Err(Error::input(
            format!("there is no {} at {path}", project_file::NAME),
            hint,
        )
        .into());
    }
    let request =
        buildmend_source::request_for(file.as_str(), "".into(), &BuildOptions::default())?;
    note("nothing was built for this, so none of it is verified");
    Ok(Progress::during(|provisioner| {
        buildmend_driver::plan(provisioner, ".", request)
    })?)
}

fn handed_over(store: &Store, record: &BuildRecord) -> Result<BuildLock, Failure> {
    if record.outcome != Outcome::Passed {
        note(
            "that build did not pass, so these are the fixes of its last round, and none is verified",
        );
    }
    for warning in record.warnings() {
        output::note(&format!("warning: {}", output::sanitize(&warning)));
    }
    Ok(store.earlier(record)?)
}

fn note(text: &str) {
    output::note(&format!("note: {text}"));
}
