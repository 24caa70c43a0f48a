//! `buildmend run` and `save`.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;

use buildmend_model::text::one_line;
use buildmend_model::{AllowedHost, Base, BuildOptions, Event, Fix, Reporter, Toolchain};
use buildmend_provision::{Home, Provisioner};
use buildmend_run::Invocation;
use camino::Utf8PathBuf;
use signal_hook::consts::SIGINT;

use crate::exit::{Done, Failure};
use crate::linux::build::flags;
use crate::linux::build::progress::{downloading, in_one_line, lines_of_a_change};
use crate::linux::state;
use crate::output::{self, FAINT, sanitize};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The system to run on, as for `build`. It is remembered for this project [default: host]
    #[arg(long)]
    base: Option<Base>,
    /// A compiler, Rust, Python or CUDA, as for `build`; may be repeated. They are remembered, and `host` resets them
    #[arg(long = "toolchain", value_name = "TOOLCHAIN")]
    toolchains: Vec<Toolchain>,
    /// Add debian:NAME or conda-forge:SPEC for this command; may be repeated
    #[arg(long = "add-package", value_name = "ORIGIN:SPEC", value_parser = system_package)]
    packages: Vec<Fix>,
    /// Set a variable; may be repeated. NAME alone passes your shell's value
    #[arg(long = "env", value_name = "NAME[=VALUE]", value_parser = flags::variable)]
    variables: Vec<flags::Variable>,
    /// Mount this folder in the sandbox, read-only; may be repeated
    #[arg(long = "mount", value_name = "DIR")]
    mounts: Vec<Utf8PathBuf>,
    /// Let the command download from this host; may be repeated
    #[arg(long = "allow-host", value_name = "HOST[:PORT]")]
    allow_hosts: Vec<AllowedHost>,
    /// Let the command use this machine's GPUs
    #[arg(long)]
    gpu: bool,
    #[command(flatten)]
    repair: flags::RepairFlags,
    /// What to run [default: a shell]
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<String>,
}

fn system_package(text: &str) -> Result<Fix, String> {
    let fix = Fix::parse_package(text)?;
    if !fix.is_a_system_package() {
        return Err("a command gets packages from debian or conda-forge".into());
    }
    Ok(fix)
}

pub(crate) fn run(args: Args) -> Result<Done, Failure> {
    let (env, secret_env) = flags::plain_and_secret(args.variables);
    let invocation = Invocation {
        command: args.command,
        repair: args.repair.repair(false),
        options: BuildOptions {
            base: args.base,
            toolchain: args.toolchains,
            add_package: args.packages,
            mount: args.mounts,
            allow_host: args.allow_hosts,
            gpu: args.gpu,
            env,
            secret_env,
            ..BuildOptions::default()
        },
    };
    let speaker = Mutex::new(Speaker::default());
    let observer = move |event: Event<'_>| {
        speaker
            .lock()
            .into_iter()
            .for_each(|mut speaker| speaker.follow(event))
    };
    let reporter = Reporter::new(observer, state::any_number_of_interrupts()?);
    let provisioner = Provisioner::new(Home::from_environment()?, reporter)?;
    let ended = buildmend_run::run(&provisioner, &invocation);
    provisioner.reporter.send(Event::DownloadFinished);
    let ended = ended?;
    for note in &ended.notes {
        provisioner.reporter.send(Event::Notice(note));
    }
    // A shell leaves its loop only if Ctrl-C has really ended the program.
    if ended.was_interrupted && ended.code == 128 + SIGINT {
        signal_hook::low_level::emulate_default_handler(SIGINT)?;
    }
    Ok(Done::Exited(ended.code as u8))
}

/// Says what buildmend does between a command's rounds, on standard error.
#[derive(Default)]
struct Speaker {
    /// Why the last round failed. It is said only with its fix.
    cause: Option<String>,
    last_line: String,
    has_a_passing_line: bool,
}

impl Speaker {
    fn follow(&mut self, event: Event<'_>) {
        match event {
            Event::Working(what) => self.in_passing(what),
            Event::Notice(text) => self.say(&sanitize(text)),
            Event::DownloadStarted {
                origin,
                packages,
                bytes,
            } => self.say(&downloading(origin, packages, bytes)),
            Event::RoundFinished { round, .. } => {
                self.cause = round.causes.first().map(in_one_line)
            }
            Event::FixesChosen {
                added,
                removed,
                packages,
            } => {
                if let Some(cause) = self.cause.take() {
                    self.say(&cause);
                }
                for line in lines_of_a_change(added, removed, packages) {
                    self.say(line.trim_start());
                }
            }
            Event::PhaseStarted { round: 0, .. } => self.in_passing("fetching crates"),
            Event::PhaseStarted { round: 2.., .. } => self.say("running the command again"),
            Event::PhaseStarted { .. } | Event::DownloadFinished => self.clear(),
            _ => {}
        }
    }

    /// A download is announced again when it is retried.
    fn say(&mut self, line: &str) {
        self.clear();
        if std::mem::replace(&mut self.last_line, line.into()) != line {
            let _ = writeln!(anstream::stderr(), "{FAINT}buildmend:{FAINT:#} {line}");
        }
    }

    fn in_passing(&mut self, what: &str) {
        self.clear();
        if io::stderr().is_terminal() {
            self.has_a_passing_line = write!(
                anstream::stderr(),
                "{FAINT}buildmend: {}{FAINT:#}",
                one_line(what, 60)
            )
            .is_ok();
        }
    }

    fn clear(&mut self) {
        if std::mem::take(&mut self.has_a_passing_line) {
            let _ = io::stderr().write_all(b"\r\x1b[K");
        }
    }
}

pub(crate) fn save(json: bool) -> Result<Done, Failure> {
    let saved = buildmend_run::save(&Home::from_environment()?)?;
    if json {
        output::json("save", &saved)?;
        return Ok(Done::Success);
    }
    for part in &saved.left_out {
        output::note(&format!("note: left out: {part}"));
    }
    writeln!(
        io::stdout(),
        "Wrote {}. Commit it, and `run` and `build` start from it for everyone.",
        sanitize(saved.path.as_str())
    )?;
    Ok(Done::Success)
}
