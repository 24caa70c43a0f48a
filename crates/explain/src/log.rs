//! A log with everything that the rules and its structure say about each line.

use std::sync::OnceLock;

use crate::line::{Line, Tag};
use crate::owners::Owners;
use crate::rules::{Hit, Marks, Role};
use crate::steps::Steps;
use crate::wording::Form;
use crate::{Category, quotations};

pub(crate) struct Log<'a> {
    pub(crate) lines: &'a [Line],
    pub(crate) marks: Marks<'a>,
    pub(crate) steps: Steps,
    pub(crate) owners: Owners,
    /// For each line, its place in `marks.findings`.
    finding_at: Vec<Option<u32>>,
    /// For each line, why a noise rule excuses it.
    noise: Vec<Option<&'a str>>,
    is_quoted: Vec<bool>,
    forms: Vec<OnceLock<Form>>,
    /// Lines at which a tool or a step gives up.
    pub(crate) echoes: Vec<usize>,
    /// Lines at which a tool says that it is done.
    pub(crate) successes: Vec<usize>,
}

impl<'a> Log<'a> {
    pub(crate) fn new(lines: &'a [Line], mut marks: Marks<'a>) -> Self {
        let mut is_quoted = quotations::find(lines);
        for hunk in quotations::hunks(lines) {
            is_quoted[hunk.clone()].fill(true);
            let place = |index: usize| marks.findings.partition_point(|hit| hit.index < index);
            marks.findings.drain(place(hunk.start)..place(hunk.end));
        }
        let steps = Steps::find(&marks.boundaries, lines);
        let (mut finding_at, mut noise) = (vec![None; lines.len()], vec![None; lines.len()]);
        for (hit, place) in marks.findings.iter().zip(0..) {
            finding_at[hit.index] = Some(place);
            if hit.role() == Role::Noise {
                let spec = &hit.rule.spec;
                let end = lines
                    .len()
                    .min(hit.index + 1 + usize::from(spec.covers_after));
                noise[hit.index.saturating_sub(spec.covers_before.into())..end]
                    .fill(spec.reason.as_deref());
            }
        }
        let with_role = |wanted: &[Role]| {
            let hits = marks.findings.iter().chain(&marks.boundaries);
            let hits = hits.filter(|hit| {
                wanted.contains(&hit.role())
                    && (hit.role() != Role::Echo || noise[hit.index].is_none())
            });
            let mut indexes: Vec<usize> = hits.map(|hit| hit.index).collect();
            indexes.sort_unstable();
            indexes
        };
        Self {
            lines,
            steps,
            owners: Owners::find(lines, &marks.findings),
            echoes: with_role(&[Role::Echo, Role::StepFailed, Role::JobFailed]),
            successes: with_role(&[Role::Success, Role::StepPassed]),
            marks,
            is_quoted,
            forms: vec![OnceLock::new(); lines.len()],
            finding_at,
            noise,
        }
    }

    pub(crate) fn finding(&self, index: usize) -> Option<&Hit<'a>> {
        self.finding_at[index].map(|place| &self.marks.findings[place as usize])
    }

    pub(crate) fn cause(&self, index: usize) -> Option<&Hit<'a>> {
        self.finding(index).filter(|hit| hit.role() == Role::Cause)
    }

    pub(crate) fn is_boundary(&self, index: usize) -> bool {
        self.marks
            .boundaries
            .binary_search_by_key(&index, |hit| hit.index)
            .is_ok()
    }

    pub(crate) fn form(&self, index: usize) -> Form {
        let text = &self.lines[index].text;
        if self.lines[index].tag == Tag::Echoed {
            return Form::Marker;
        }
        let is_quoted = self.is_quoted[index] && !text.is_empty();
        *self.forms[index].get_or_init(|| {
            if is_quoted {
                Form::SourceExcerpt
            } else {
                Form::of(text)
            }
        })
    }

    pub(crate) fn noise(&self, index: usize) -> Option<&'a str> {
        self.noise[index]
    }

    /// The causes that no noise rule excuses.
    pub(crate) fn causes(&self) -> impl DoubleEndedIterator<Item = &Hit<'a>> {
        self.marks
            .findings
            .iter()
            .filter(|hit| hit.role() == Role::Cause && self.noise[hit.index].is_none())
    }

    /// The line's fault, if it states one that nothing casts doubt on.
    pub(crate) fn sure_fault(&self, index: usize) -> Option<&Hit<'a>> {
        self.finding(index)
            .filter(|hit| hit.is_fault() && self.doubt(index).is_none())
    }

    /// Why a line is unlikely to have ended the build, going by what surrounds it.
    pub(crate) fn doubt(&self, index: usize) -> Option<Doubt> {
        let category = self.cause(index).and_then(|hit| hit.rule.spec.category);
        let step = self.steps.failed_at(index).map(|(_, step)| step);
        let ends_job = category.is_some_and(Category::is_exhaustion);
        if step.is_none()
            && self
                .steps
                .failed
                .last()
                .is_some_and(|last| index < last.lines.start)
        {
            return Some(Doubt::StepPassed);
        }
        if step.is_none()
            && !ends_job
            && (!self.steps.failed.is_empty() || self.steps.cleanup.is_some_and(|at| at < index))
        {
            return Some(Doubt::AfterFailure);
        }
        if self.owners.is_from_bystander(&self.lines[index]) {
            return Some(Doubt::WentOn);
        }
        // One suite's or one package's success says nothing of another's failure.
        let stands_alone = matches!(category, Some(Category::TestFailure | Category::Lint));
        let success = next(&self.successes, index)
            .filter(|at| step.is_none_or(|step| step.lines.contains(at)));
        let in_same_script = |at: usize| {
            self.owners
                .script_at(index)
                .is_none_or(|script| script.lines.contains(&at))
        };
        success
            .filter(|&at| !stands_alone && in_same_script(at))
            .map(|_| Doubt::WentOn)
    }
}

/// The first of the sorted `indexes` after `index`.
fn next(indexes: &[usize], index: usize) -> Option<usize> {
    indexes
        .get(indexes.partition_point(|&at| at <= index))
        .copied()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doubt {
    StepPassed,
    AfterFailure,
    WentOn,
}

impl Doubt {
    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::StepPassed => "it is in a step that did not fail",
            Self::AfterFailure => "it comes after the result was decided",
            Self::WentOn => "the build went on after it",
        }
    }
}
