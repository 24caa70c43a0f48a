//! The features of a line that no rule knows, or only a weak one: its words, its form and its neighbours'.

use std::ops::Range;

use super::PASSAGE;
use super::features::{Emit, ladder};
use super::scene::{Scene, opening, within};
use crate::wording::{self, Alarm, Form};

impl Scene<'_> {
    pub(super) fn wording(&self, index: usize, scope: &Range<usize>, emit: &mut Emit) {
        let lines = self.log.lines;
        let line = &lines[index];
        if within(&self.candidates, scope).last() == Some(&index) {
            emit("place", "last-message");
        }
        if self.is_beside_a_fault(index) {
            emit("place", "beside-a-fault");
        }
        emit("form", self.log.form(index).name());
        emit("alarm", Alarm::of(&line.text).name());
        // Of several failed tests, people look at the first.
        if within(&self.verdicts, scope).first() == Some(&index) {
            emit("place", "first-verdict");
        }
        ladder(
            "same-opening",
            self.openings.get(opening(&line.text)).copied().unwrap_or(0),
            emit,
        );
        let alarms = |range: Range<usize>| within(&self.alarms, &range).len();
        ladder("alarms-before", alarms(scope.start..index), emit);
        ladder("alarms-after", alarms(index + 1..scope.end), emit);
        ladder(
            "alarms-near",
            alarms(index.saturating_sub(8)..index) + alarms(index + 1..index + 9),
            emit,
        );
        ladder("length", line.text.len() / 8, emit);
        wording::traits(&line.text).for_each(|name| emit("trait", name));
        // A compiler sets out a warning just as it does an error.
        let reach = if self.log.form(index) == Form::Warning {
            0
        } else {
            6
        };
        let below = || (index + 1..scope.end).take(reach);
        for (holds, name) in [
            (
                below().any(|at| wording::compares(&lines[at].text)),
                "comparison",
            ),
            (
                below().any(|at| self.log.form(at) == Form::StackFrame),
                "stack-frame",
            ),
            (
                below().any(|at| lines[at].text.trim_end_matches('~').ends_with('^')),
                "caret",
            ),
            (
                below().any(|at| self.log.form(at) == Form::Located),
                "located",
            ),
            (
                (scope.start..index)
                    .rev()
                    .take(6)
                    .any(|at| Alarm::of(&lines[at].text) == Alarm::Verdict),
                "after-verdict",
            ),
        ] {
            if holds {
                emit("passage", name);
            }
        }
        for word in wording::words(&line.text) {
            emit("word", &word);
        }
        let near = |offsets: &mut dyn Iterator<Item = usize>| {
            offsets.take(4).find(|&at| !lines[at].text.is_empty())
        };
        for (side, at) in [
            ("before", near(&mut (0..index).rev())),
            ("after", near(&mut (index + 1..lines.len()))),
        ] {
            let Some(at) = at else { continue };
            let is_boundary = self.log.is_boundary(at);
            emit(
                side,
                if is_boundary {
                    "boundary"
                } else {
                    self.log.form(at).name()
                },
            );
            emit(side, self.kind(at));
            emit(side, Alarm::of(&lines[at].text).name());
            for (holds, name) in [
                (at.abs_diff(index) > 1, "blank"),
                (lines[at].indent > line.indent, "deeper"),
                (lines[at].indent < line.indent, "shallower"),
                (
                    opening(&lines[at].text) == opening(&line.text),
                    "same-opening",
                ),
            ] {
                if holds {
                    emit(side, name);
                }
            }
        }
    }

    /// A rule's fault says the same as the lines around it, and says it better. A test's name does not.
    fn is_beside_a_fault(&self, index: usize) -> bool {
        let near = within(
            &self.faults,
            &(index.saturating_sub(PASSAGE)..index + PASSAGE + 1),
        );
        let above = within(&self.faults, &(0..index))
            .last()
            .filter(|&&at| self.log.details(at).contains(&index));
        near.iter().chain(above).any(|&at| self.kind(at) != "test")
    }
}
