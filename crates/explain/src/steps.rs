//! Finds the steps that failed, and the job's own verdict.

use std::ops::Range;

use crate::Outcome;
use crate::line::{Line, Tag};
use crate::rules::{Hit, Role};

/// How a runner says that it ended a script, which then has no exit code.
const STOPPED: [&str; 5] = [
    "canceled",
    "timed out",
    "exceeded the maximum",
    "shutdown signal",
    "An error occurred trying to start",
];

#[derive(Debug)]
pub(crate) struct FailedStep {
    /// From its first line to its verdict.
    pub(crate) lines: Range<usize>,
    pub(crate) command: Option<String>,
    /// Whether the first command that fails ends it, as on GitHub Actions.
    pub(crate) is_strict: bool,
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
    pub(crate) fn find(boundaries: &[Hit], lines: &[Line]) -> Self {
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
        steps.add_annotated(boundaries, lines);
        for step in &mut steps.failed {
            step.is_strict = lines[step.lines.start].text.starts_with("##[group]Run ");
        }
        if !steps.failed.is_empty() {
            steps.verdict.get_or_insert(Outcome::Failed);
        }
        steps
    }

    /// An action fails with no more than an annotation, and so do a job's set-up and its clean-up. A script that fails
    /// always has a verdict, so its annotations alone say nothing.
    fn add_annotated(&mut self, boundaries: &[Hit], lines: &[Line]) {
        let starts: Vec<&Hit> = boundaries
            .iter()
            .filter(|hit| matches!(hit.role(), Role::StepStart | Role::Cleanup))
            .collect();
        let mut annotated: Vec<FailedStep> = Vec::new();
        for (index, _) in lines
            .iter()
            .enumerate()
            .filter(|(_, line)| line.tag == Tag::Annotation)
        {
            let start = starts[..starts.partition_point(|hit| hit.index <= index)].last();
            let first = start.map_or(0, |start| start.index);
            if let Some(step) = annotated
                .last_mut()
                .filter(|step| step.lines.start == first)
            {
                step.lines.end = index + 1;
                continue;
            }
            let command = start.and_then(|start| start.fields.command.clone());
            annotated.push(FailedStep {
                lines: first..index + 1,
                command,
                is_strict: false,
            });
        }
        annotated.retain(|step| {
            let mut header = lines[step.lines.start + 1..]
                .iter()
                .take_while(|line| line.tag == Tag::Echoed);
            let is_a_script =
                header.any(|line| line.text.starts_with("shell: ") && line.indent == 0);
            let next = self.failed.get(
                self.failed
                    .partition_point(|failed| failed.lines.end <= step.lines.start),
            );
            // What a clean-up says after a failure follows from that.
            let is_tidying = step.command.is_none() && !self.failed.is_empty();
            (!is_a_script
                || STOPPED
                    .iter()
                    .any(|sign| lines[step.lines.end - 1].text.contains(sign)))
                && !is_tidying
                && next.is_none_or(|failed| step.lines.end <= failed.lines.start)
        });
        let is_of_a_step = annotated.iter().any(|step| step.command.is_some());
        self.failed.extend(
            annotated
                .into_iter()
                .filter(|step| step.command.is_some() || !is_of_a_step),
        );
        self.failed.sort_by_key(|step| step.lines.start);
        self.cleanup = self
            .cleanup
            .filter(|at| self.failed.last().is_none_or(|last| last.lines.end <= *at));
    }

    fn fail(&mut self, verdict: &Hit, open: &[&Hit], floor: usize) {
        let named = verdict.fields.command.as_deref();
        let by_name = open
            .iter()
            .rev()
            .find(|start| same_command(start.fields.command.as_deref(), named));
        let start = by_name.or_else(|| {
            open.iter()
                .rev()
                .find(|start| start.role() == Role::StepStart)
        });
        self.cleanup = None;
        // An outer tool repeats the verdict of an inner one, with no step of its own between them.
        if let Some(last) = self
            .failed
            .last_mut()
            .filter(|last| start.is_none() && last.lines.end == floor)
        {
            last.lines.end = verdict.index + 1;
            return;
        }
        let command = start
            .or(open.last())
            .and_then(|start| start.fields.command.as_deref());
        self.failed.push(FailedStep {
            lines: start.map_or(floor, |start| start.index)..verdict.index + 1,
            command: named.or(command).map(str::to_owned),
            is_strict: false,
        });
    }

    /// The failed step that holds a line, and its place among the failed steps.
    pub(crate) fn failed_at(&self, index: usize) -> Option<(usize, &FailedStep)> {
        let place = self.failed.partition_point(|step| step.lines.end <= index);
        self.failed
            .get(place)
            .filter(|step| step.lines.contains(&index))
            .map(|step| (place, step))
    }
}

/// A verdict may quote only the first line of a command, or put `eval` before it.
fn same_command(started: Option<&str>, named: Option<&str>) -> bool {
    let (Some(started), Some(named)) = (started, named) else {
        return false;
    };
    let named = named.trim_start_matches("eval ");
    started == named
        || (started.len().min(named.len()) > 24
            && (started.starts_with(named) || named.starts_with(started)))
}
