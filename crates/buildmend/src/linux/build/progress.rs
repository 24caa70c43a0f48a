//! Shows a build as it goes, on standard error: live on a terminal, plain lines in a pipe.

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use buildmend_model::text::{counted, one_line};
use buildmend_model::{BuildRecord, Cause, Event, Fix, Origin, Package, Result, Round};
use buildmend_provision::Provisioner;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::status::Status;
use crate::linux::state;
use crate::output::{self, BAD, BOLD, FAINT, GOOD, sanitize};

const INDENT: &str = "           ";
const MOST_CAUSES: usize = 6;

pub(crate) struct Progress {
    /// The live line. It draws nothing where standard error is no terminal.
    bar: ProgressBar,
    /// A download may be announced again when it is retried.
    announced: Mutex<String>,
    status: Mutex<Status>,
    /// Whether each round and each fix is also printed as JSON.
    json: bool,
}

impl Progress {
    /// Runs `work` with its events on show, and clears the live line after it.
    pub(crate) fn during<T>(work: impl FnOnce(&Provisioner) -> Result<T>) -> Result<T> {
        Self::during_a_build(false, work)
    }

    pub(crate) fn during_a_build<T>(
        json: bool,
        work: impl FnOnce(&Provisioner) -> Result<T>,
    ) -> Result<T> {
        // Under -v, the output itself shows that the build is alive.
        let bar = if tracing::enabled!(tracing::Level::INFO) {
            ProgressBar::hidden()
        } else {
            ProgressBar::new_spinner()
        };
        let progress = Arc::new(Self {
            bar,
            announced: Mutex::default(),
            status: Mutex::default(),
            json,
        });
        progress.spin("");
        progress.bar.enable_steady_tick(Duration::from_millis(100));
        let observer = Arc::clone(&progress);
        let result = std::thread::scope(|scope| {
            let (_until_it_ends, ended) = mpsc::channel();
            if !std::io::stderr().is_terminal() && !tracing::enabled!(tracing::Level::INFO) {
                let progress = &progress;
                scope.spawn(move || progress.report_now_and_then(&ended));
            }
            work(&state::provisioner(move |event| observer.show(event))?)
        });
        progress.bar.finish_and_clear();
        result
    }

    /// A redirected log has no live line.
    fn report_now_and_then(&self, ended: &Receiver<()>) {
        while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
            let line = self.status().line_if_due();
            if let Some(line) = line {
                self.line(&format!("{INDENT}{line}"));
            }
        }
    }

    fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn show(&self, event: Event<'_>) {
        self.status().follow(event);
        if self.json {
            // A build goes on though nobody reads.
            let _ = self.bar.suspend(|| as_json(event));
        }
        match event {
            Event::BuildStarted(_) => {}
            Event::NextProject(name) => {
                self.line(&format!("building {BOLD}{}{BOLD:#}", sanitize(name)))
            }
            Event::Working(what) => self.spin(what),
            Event::Notice(text) => {
                self.line(&format!("  {FAINT}note: {}{FAINT:#}", sanitize(text)))
            }
            Event::DownloadStarted {
                origin,
                packages,
                bytes,
            } => {
                let text = downloading(origin, packages, bytes);
                if std::mem::replace(
                    &mut *self
                        .announced
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner),
                    text.clone(),
                ) != text
                {
                    self.line(&format!("{INDENT}{FAINT}{text}{FAINT:#}"));
                }
                self.restyle("           {bar:30} {bytes} of {total_bytes}, {eta} left");
                self.bar.set_length(bytes);
                self.bar.set_position(0);
            }
            Event::Downloaded(bytes) => self.bar.set_position(bytes),
            Event::DownloadFinished => self.spin(""),
            Event::PhaseStarted { .. } => {
                let words = self.status().in_words();
                self.spin(&words);
            }
            Event::Compiling(_) => self.bar.set_prefix(self.status().in_words()),
            Event::Output(line) => {
                let line = sanitize(line);
                let words: Vec<&str> = line.split_whitespace().collect();
                self.bar.set_message(words.join(" "));
                let status = self.status().in_words();
                if !status.is_empty() {
                    self.bar.set_prefix(status);
                }
            }
            Event::RoundFinished { number, round } => {
                lines_of_a_round(number, round)
                    .iter()
                    .for_each(|line| self.line(line));
                self.spin("looking for fixes");
            }
            Event::FixesChosen {
                added,
                removed,
                packages,
            } => {
                lines_of_a_change(added, removed, packages).for_each(|line| self.line(&line));
            }
        }
    }

    fn spin(&self, what: &str) {
        self.restyle("{spinner} {prefix} ({elapsed})  {wide_msg:.dim}");
        if self.bar.prefix() != what {
            self.bar.reset_elapsed();
        }
        self.bar.set_prefix(what.to_owned());
        self.bar.set_message("");
    }

    fn restyle(&self, template: &str) {
        self.bar.set_style(
            ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_spinner()),
        );
    }

    fn line(&self, text: &str) {
        // A build goes on though nobody watches.
        let _ = self.bar.suspend(|| writeln!(anstream::stderr(), "{text}"));
    }
}

fn as_json(event: Event<'_>) -> std::io::Result<()> {
    match event {
        Event::BuildStarted(id) => output::json("started", &json!({ "id": id })),
        Event::RoundFinished { number, round } => {
            let (phase, seconds) = (
                round.failed_phase().map(|phase| &phase.name),
                round.seconds(),
            );
            let Round {
                outcome, causes, ..
            } = round;
            output::json(
                "round",
                &json!({ "number": number, "outcome": outcome, "phase": phase, "seconds": seconds, "causes": causes }),
            )
        }
        Event::FixesChosen { added, removed, .. } => {
            let changes = removed
                .iter()
                .map(|fix| ("removed", fix))
                .chain(added.iter().map(|fix| ("added", fix)));
            changes.into_iter().try_for_each(|(change, fix)| {
                output::json("fix", &json!({ "change": change, "fix": fix }))
            })
        }
        _ => Ok(()),
    }
}

/// The lines that a build showed as it went, but for its downloads and notes.
pub(crate) fn history(record: &BuildRecord) -> String {
    let rounds: Vec<&Round> = record.all_rounds().collect();
    let mut lines = Vec::new();
    for (number, round) in (1..).zip(&rounds) {
        lines.extend(lines_of_a_round(number, round));
        let packages = rounds
            .get(number)
            .map_or(&record.packages, |next| &next.packages);
        let new: Vec<Package> = packages
            .iter()
            .filter(|package| !round.packages.contains(package))
            .cloned()
            .collect();
        lines.extend(lines_of_a_change(&round.fixes, &round.removed, &new));
    }
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

fn lines_of_a_round(number: usize, round: &Round) -> Vec<String> {
    let without = round
        .without
        .as_ref()
        .map(|fix| format!("without {}: ", sanitize(&fix.to_string())))
        .unwrap_or_default();
    let outcome = match round.failed_phase() {
        Some(phase) => format!(
            "{BAD}failed{BAD:#} in {}",
            sanitize(&phase.name.to_string())
        ),
        None => format!("{GOOD}passed{GOOD:#}"),
    };
    let hits = round
        .phases
        .iter()
        .find_map(|phase| phase.cache)
        .filter(|cache| cache.hits > 0);
    let cached = hits
        .map(|cache| {
            format!(
                ", {} of {} from the cache",
                cache.hits,
                cache.hits + cache.misses
            )
        })
        .unwrap_or_default();
    let mut lines = vec![format!(
        "  round {number:<2} {without}{outcome} ({:.0} s{cached})",
        round.seconds()
    )];
    let causes = if round.without.is_some() {
        &[]
    } else {
        round.causes.as_slice()
    };
    for cause in causes.iter().take(MOST_CAUSES) {
        lines.push(format!("{INDENT}{}", in_one_line(cause)));
    }
    lines.extend(
        (causes.len() > MOST_CAUSES)
            .then(|| format!("{INDENT}and {} more", causes.len() - MOST_CAUSES)),
    );
    lines
}

pub(crate) fn in_one_line(cause: &Cause) -> String {
    one_line(&cause.summary(), 200)
}

pub(crate) fn downloading(origin: Origin, packages: usize, bytes: u64) -> String {
    format!(
        "downloading {} from {origin} ({})",
        counted(packages as u64, "package"),
        megabytes(bytes)
    )
}

pub(crate) fn lines_of_a_change(
    added: &[Fix],
    removed: &[Fix],
    packages: &[Package],
) -> impl Iterator<Item = String> {
    let gone = removed
        .iter()
        .filter(|old| !added.iter().any(|new| new.same_target(old)));
    let gone = gone.map(|fix| format!("{INDENT}- {}", sanitize(&fix.to_string())));
    gone.chain(added.iter().map(|fix| {
        let kind = if fix.workaround { ", a workaround" } else { "" };
        format!(
            "{INDENT}{GOOD}+{GOOD:#} {}{kind}",
            sanitize(&described(fix, added, packages))
        )
    }))
}

/// A package with the version that it came to. The last from each origin has the size of all that they bring.
fn described(fix: &Fix, added: &[Fix], packages: &[Package]) -> String {
    let package_of = |fix: &Fix| {
        packages.iter().find(|package| {
            fix.package_from(package.origin)
                .is_some_and(|spec| spec.name == package.name)
        })
    };
    let Some(Package {
        name,
        version,
        origin,
        ..
    }) = package_of(fix)
    else {
        return fix.to_string();
    };
    let alike: Vec<&Fix> = added
        .iter()
        .filter(|other| other.origin() == fix.origin() && package_of(other).is_some())
        .collect();
    let size = megabytes(
        packages
            .iter()
            .filter(|package| package.origin == *origin)
            .map(|package| package.size)
            .sum(),
    );
    match alike.as_slice() {
        [_] => format!("{name} {version} ({origin}, {size})"),
        [.., last] if *last == fix => format!(
            "{name} {version} ({origin}, {size} for these {})",
            alike.len()
        ),
        _ => format!("{name} {version} ({origin})"),
    }
}

fn megabytes(bytes: u64) -> String {
    match bytes as f64 / 1e6 {
        size if size < 10.0 => format!("{:.1} MB", size.max(0.1)),
        size => format!("{size:.0} MB"),
    }
}
