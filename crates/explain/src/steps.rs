//! Finds the steps that failed, and the job's own verdict.

use std::ops::Range;

use crate::Outcome;
use crate::rules::{Hit, Role};

#[derive(Debug)]
pub(crate) struct FailedStep {
    /// From its first line to its verdict.
    pub(crate) lines: Range<usize>,
    pub(crate) command: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Steps {
    pub(crate) failed: Vec<FailedStep>,
    /// Where the job starts to tidy up, after which nothing decides its result.
    pub(crate) cleanup: Option<usize>,
    pub(crate) verdict: Option<Outcome>,
    /// Whether the job ran to its end, even if it did not say how that went.
    pub(crate) finished: bool,
}

impl Steps {
    pub(crate) fn find(boundaries: &[Hit]) -> Self {
        let mut steps = Self::default();
        // The starts and commands since the last verdict, and where that verdict ended.
        let (mut open, mut floor): (Vec<&Hit>, usize) = (Vec::new(), 0);
        for hit in boundaries {
            match hit.role() {
                Role::Command | Role::StepStart => open.push(hit),
                Role::StepPassed => (open, floor) = (Vec::new(), hit.index + 1),
                Role::StepFailed => {
                    steps.fail(hit, &open, floor);
                    (open, floor) = (Vec::new(), hit.index + 1);
                }
                Role::Cleanup => {
                    steps.cleanup.get_or_insert(hit.index);
                    steps.finished = true;
                }
                Role::JobPassed if steps.verdict.is_none() || steps.failed.is_empty() => {
                    steps.verdict = Some(Outcome::Passed);
                }
                Role::JobFailed => steps.verdict = Some(Outcome::Failed),
                _ => {}
            }
        }
        if !steps.failed.is_empty() {
            steps.verdict.get_or_insert(Outcome::Failed);
        }
        steps
    }

    fn fail(&mut self, verdict: &Hit, open: &[&Hit], floor: usize) {
        let named = verdict.fields.command.as_deref();
        let by_name = open.iter().rev().find(|start| same_command(start.fields.command.as_deref(), named));
        let start = by_name.or_else(|| open.iter().rev().find(|start| start.role() == Role::StepStart));
        self.cleanup = None;
        // An outer tool repeats the verdict of an inner one, with no step of its own between them.
        if let Some(last) = self.failed.last_mut().filter(|last| start.is_none() && last.lines.end == floor) {
            last.lines.end = verdict.index + 1;
            return;
        }
        let command = start.or(open.last()).and_then(|start| start.fields.command.as_deref());
        self.failed.push(FailedStep {
            lines: start.map_or(floor, |start| start.index)..verdict.index + 1,
            command: named.or(command).map(str::to_owned),
        });
    }

    /// The failed step that holds a line, and its place among the failed steps.
    pub(crate) fn failed_at(&self, index: usize) -> Option<(usize, &FailedStep)> {
        let place = self.failed.partition_point(|step| step.lines.end <= index);
        self.failed.get(place).filter(|step| step.lines.contains(&index)).map(|step| (place, step))
    }
}

/// A verdict may quote only the first line of a command, or put `eval` before it.
fn same_command(started: Option<&str>, named: Option<&str>) -> bool {
    let (Some(started), Some(named)) = (started, named) else { return false };
    let named = named.trim_start_matches("eval ");
    started == named
        || (started.len().min(named.len()) > 24 && (started.starts_with(named) || named.starts_with(started)))
}
