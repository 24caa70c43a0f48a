//! How far a running build has got: its package, its phase and its files.

use std::time::{Duration, Instant};

use buildmend_model::Event;
use buildmend_model::text::{duration, one_line};

/// When a phase first gets a line in a redirected log, and how often from then on.
const FIRST_LINE: Duration = Duration::from_secs(15);
const BETWEEN_LINES: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Status {
    /// Only where one command builds several.
    package: Option<String>,
    phase: Option<Phase>,
}

struct Phase {
    name: String,
    started: Instant,
    next_line: Duration,
    /// The source files whose compile has started.
    files: usize,
    /// Done and in all, where the build tool counts.
    steps: Option<(u32, u32)>,
}

impl Status {
    pub(super) fn follow(&mut self, event: Event<'_>) {
        match (event, &mut self.phase) {
            (Event::NextProject(label), _) => {
                let name = label.trim_end_matches('/').rsplit('/').next();
                self.package = name.map(|name| one_line(name, 40));
            }
            (Event::PhaseStarted { round, name }, _) => {
                self.phase = Some(Phase {
                    name: one_line(&format!("round {round}, {name}"), 60),
                    started: Instant::now(),
                    next_line: FIRST_LINE,
                    files: 0,
                    steps: None,
                });
            }
            (Event::Compiling(files), Some(phase)) => phase.files = files,
            (Event::Output(line), Some(phase)) => phase.steps = steps_in(line).or(phase.steps),
            (Event::RoundFinished { .. } | Event::Working(_), _) => self.phase = None,
            _ => {}
        }
    }

    /// Empty between phases.
    pub(super) fn in_words(&self) -> String {
        let Some(phase) = &self.phase else {
            return String::new();
        };
        let mut parts = Vec::from_iter(self.package.clone());
        parts.push(phase.name.clone());
        if phase.files > 0 {
            parts.push(format!("at file {}", phase.files));
        }
        if let Some((done, all)) = phase.steps {
            parts.push(format!("{done} of {all} steps"));
        }
        parts.join(", ")
    }

    pub(super) fn line_if_due(&mut self) -> Option<String> {
        let phase = self.phase.as_mut()?;
        let elapsed = phase.started.elapsed();
        if elapsed < phase.next_line {
            return None;
        }
        phase.next_line = elapsed + BETWEEN_LINES;
        let time = duration(elapsed.as_secs_f64());
        Some(format!("still running: {} ({time})", self.in_words()))
    }
}

/// Ninja's `[3/40]`, and Cython's.
fn steps_in(line: &str) -> Option<(u32, u32)> {
    let (count, _) = line.trim_start().strip_prefix('[')?.split_once(']')?;
    let (done, all) = count.split_once('/')?;
    let (done, all) = (done.trim().parse().ok()?, all.parse().ok()?);
    (done <= all).then_some((done, all))
}

#[cfg(test)]
#[test]
fn a_status_has_the_package_the_phase_and_the_files() {
    let (mut status, name) = (Status::default(), buildmend_model::Stage::Build.into());
    for event in [
        Event::NextProject("/work/flash/"),
        Event::PhaseStarted {
            round: 2,
            name: &name,
        },
        Event::Compiling(5),
        Event::Output("[3/40] nvcc a.cu"),
        Event::Output("[warning] a/b"),
    ] {
        status.follow(event);
    }
    assert_eq!(
        status.in_words(),
        "flash, round 2, build, at file 5, 3 of 40 steps"
    );
    assert_eq!(status.line_if_due(), None);
}
