//! Finds what belongs to a message in the lines below it.

use std::ops::Range;

use crate::log::Log;
use crate::rules::Hit;
use crate::wording::{Alarm, Form};
use crate::{Category, quotations};

impl Log<'_> {
    /// Whether the line is a part of a stack trace or of quoted code, which can run long after a message.
    pub(crate) fn is_trace(&self, index: usize) -> bool {
        matches!(self.form(index), Form::StackFrame | Form::SourceExcerpt)
            || quotations::is_underline(&self.lines[index].text)
    }

    /// For a line that only names a failed test, the line below it that says why.
    pub(crate) fn test_message(&self, index: usize) -> Option<usize> {
        const REACH: usize = 8;
        const LONGEST_TRACE: usize = 120;
        if self.test_at(index)?.rule.reports_message() {
            return Some(index);
        }
        let below = (index + 1..self.lines.len())
            .take(LONGEST_TRACE)
            .take_while(|&at| self.is_in_report(index, at));
        let mut below = below.filter(|&at| !self.is_trace(at)).take(REACH);
        below.find(|&at| {
            let text = &self.lines[at].text;
            let is_piece_of_a_value = text.ends_with(',') && !text.contains(' ');
            self.form(at).can_be_message() && Alarm::of(text) >= Alarm::Word && !is_piece_of_a_value
        })
    }

    fn test_at(&self, index: usize) -> Option<&Hit<'_>> {
        self.cause(index)
            .filter(|hit| hit.rule.spec.category == Some(Category::TestFailure))
    }

    /// Whether the report of the test named at `heading` goes on to the line `at`.
    fn is_in_report(&self, heading: usize, at: usize) -> bool {
        let (line, form, is_next) = (&self.lines[at], self.form(at), at == heading + 1);
        let is_own_entry = self.test_at(at).is_some() || self.echoes.binary_search(&at).is_ok();
        let least_indent =
            self.lines[heading].indent + usize::from(self.form(at - 1) == Form::Blank);
        let is_thrown = is_next && Alarm::of(&line.text) == Alarm::Exception;
        let is_under = is_thrown || form == Form::Blank || line.indent >= least_indent;
        let is_ruled_off =
            form == Form::Drawing && !is_next && line.text.len() > 20 && !self.is_trace(at);
        is_under && !is_own_entry && !is_ruled_off && !matches!(form, Form::Progress | Form::Marker)
    }

    /// The lines that go into the detail of a message: those set further in, below it or below the line after it.
    pub(crate) fn details(&self, index: usize) -> Range<usize> {
        const LONGEST: usize = 400;
        let is_under = |at: usize| {
            let is_deeper =
                self.lines[at].indent > self.lines[index].indent && self.form(at) != Form::Progress;
            at == index + 1 || is_deeper || self.form(at) == Form::Blank
        };
        let below = (index + 1..self.lines.len()).take(LONGEST);
        index + 1..index + 1 + below.take_while(|&at| is_under(at)).count()
    }
}
