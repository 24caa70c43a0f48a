//! The features of a line. Each is a group and a value, and has one weight.

use std::ops::Range;

use super::scene::{Scene, within};
use crate::Category;
use crate::line::Tag;
use crate::log::Doubt;
use crate::rules::{Role, Strength};
use crate::wording::Form;

pub(super) type Emit<'e> = dyn FnMut(&str, &str) + 'e;

/// A fault this near the start of a test's report is a part of that report.
const TEST_REPORT: usize = 12;

impl Scene<'_> {
    pub(crate) fn features(&self, index: usize, emit: &mut Emit) {
        let scope = self
            .scopes
            .get(self.scopes.partition_point(|scope| scope.end <= index));
        let scope = scope
            .filter(|scope| scope.contains(&index))
            .cloned()
            .unwrap_or(0..self.log.lines.len());
        let kind = self.kind(index);
        emit("kind", kind);
        self.place(index, &scope, kind, emit);
        self.rivals(index, &scope, kind, emit);
        // What a rule knows of a line is worth more than its words.
        if matches!(kind, "plain" | "weak") {
            self.wording(index, &scope, emit);
        }
    }

    pub(super) fn kind(&self, index: usize) -> &'static str {
        let Some(hit) = self.log.finding(index) else {
            return "plain";
        };
        match (hit.role(), hit.rule.spec.strength, hit.rule.spec.category) {
            (Role::Echo, ..) => "echo",
            _ if hit.rule.custom => "custom",
            (_, Strength::Weak, _) => "weak",
            (_, Strength::Strong, _) => "strong",
            (.., Some(Category::TestFailure)) => "test",
            (.., Some(Category::Other)) => "unsorted",
            _ => "normal",
        }
    }

    /// Where the line stands in its step, and among the signs of failure.
    fn place(&self, index: usize, scope: &Range<usize>, kind: &str, emit: &mut Emit) {
        let log = self.log;
        match log.doubt(index) {
            Some(Doubt::StepPassed) => emit("doubt", "step-passed"),
            Some(Doubt::AfterFailure) => emit("doubt", "after-failure"),
            Some(Doubt::WentOn) => emit("doubt", "went-on"),
            None => {}
        }
        if log
            .steps
            .failed_at(index)
            .is_some_and(|(place, _)| place > 0)
        {
            emit("step", "not-first-to-fail");
        }
        if log
            .steps
            .failed_at(index)
            .is_some_and(|(_, step)| step.is_strict)
        {
            // Such a step is one job's worth of one tool, so a fault in it is seldom beside the point.
            emit(
                "strict-step",
                if log.form(index) == Form::Warning && kind == "plain" {
                    "warning"
                } else {
                    kind
                },
            );
        }
        if log.lines[index].tag == Tag::Annotation {
            emit("tag", "annotation");
        }
        if log.owners.script_at(index).is_some() {
            emit("tag", "build-script");
        }
        let echo = within(&log.echoes, &(index + 1..scope.end))
            .first()
            .copied()
            .unwrap_or(scope.end);
        let [to_echo, to_end, then_progress] = match kind {
            "plain" | "weak" | "echo" => ["guess-to-echo", "guess-to-end", "guess-then-progress"],
            "test" => ["test-to-echo", "test-to-end", "test-then-progress"],
            _ => ["fault-to-echo", "fault-to-end", "fault-then-progress"],
        };
        // A compiler's notes, or a stack trace, can run long without the build going on.
        let start = if log.sure_fault(index).is_some() {
            log.details(index).end
        } else {
            index + 1
        };
        let between = || {
            (start..echo)
                .take(400)
                .filter(|&at| log.cause(at).is_none())
                .map(|at| log.form(at))
        };
        let unrelated = between()
            .filter(|form| matches!(form, Form::Progress | Form::Prose | Form::Marker))
            .count();
        ladder(to_echo, unrelated, emit);
        ladder(to_end, scope.end - index, emit);
        let progress = between()
            .take(40)
            .filter(|&form| form == Form::Progress)
            .count();
        ladder(then_progress, progress, emit);
        let boundaries = &log.marks.boundaries;
        let next = boundaries.get(boundaries.partition_point(|hit| hit.index <= index));
        if next.is_some_and(|next| next.role() == Role::Command && next.index < scope.end) {
            emit("command-follows", kind);
        }
        if let Some(echo) = within(&log.echoes, &(scope.start..index)).last() {
            emit(
                if index - echo <= 4 {
                    "just-after-echo"
                } else {
                    "after-echo"
                },
                kind,
            );
        }
    }

    /// How it stands to the other lines that claim to be the cause.
    fn rivals(&self, index: usize, scope: &Range<usize>, kind: &str, emit: &mut Emit) {
        let before = |indexes: &[usize]| {
            within(indexes, &(scope.start..index))
                .last()
                .map(|at| index - at)
        };
        let after = |indexes: &[usize]| {
            within(indexes, &(index + 1..scope.end))
                .first()
                .map(|at| at - index)
        };
        match before(&self.faults) {
            None => emit("no-fault-before", kind),
            Some(distance) if distance <= TEST_REPORT => emit("fault-just-before", kind),
            Some(_) => {}
        }
        if after(&self.faults).is_none() {
            emit("no-fault-after", kind);
        }
        if after(&self.strong_faults).is_some_and(|distance| distance <= 2 * TEST_REPORT) {
            emit("strong-just-after", kind);
        }
        match (before(&self.failed_tests), after(&self.failed_tests)) {
            _ if kind != "test" && self.log.cause(index).is_some_and(|hit| hit.in_test_report) => {
                emit("in-test-report", kind)
            }
            (Some(distance), _) if distance <= TEST_REPORT => emit("in-test-report", kind),
            (None, None) => {}
            _ => emit("tests-fail-elsewhere", kind),
        }
        let alike = &self.by_shape[&self.shapes[&index]];
        ladder(
            if kind == "test" {
                "test-repeats"
            } else {
                "repeats"
            },
            alike.len() - 1,
            emit,
        );
        if alike[0] != index {
            emit(
                "repeated",
                if alike[0] < scope.start {
                    "from-earlier-step"
                } else {
                    "in-step"
                },
            );
        }
        if let Some(hit) = self.log.cause(index) {
            let of_rule = within(&self.by_rule[hit.rule.spec.id.as_str()], scope);
            if of_rule.first() == Some(&index) {
                emit("first-of-rule", kind);
            }
            if kind == "weak" {
                ladder("weak-rule-matches", of_rule.len(), emit);
            }
            if let Some(category) = hit
                .rule
                .spec
                .category
                .filter(|category| category.is_exhaustion())
            {
                emit(
                    "exhaustion",
                    if category == Category::Timeout {
                        "time"
                    } else {
                        "space"
                    },
                );
            }
            if kind == "test" {
                self.test_report(index, scope, emit);
            }
            if hit.rule.spec.category == Some(Category::Network) {
                emit("category", "network");
            }
        }
    }

    /// A runner names a failed test in its progress, in its report and in its summary. The report says most.
    fn test_report(&self, index: usize, scope: &Range<usize>, emit: &mut Emit) {
        let has_trace = (index + 1..scope.end)
            .take(TEST_REPORT)
            .any(|at| self.log.form(at) == Form::StackFrame);
        let name = |at: usize| {
            self.log
                .cause(at)
                .and_then(|hit| hit.fields.subject.as_deref())
        };
        let is_copy = |&at: &usize| {
            at.abs_diff(index) > 2 * TEST_REPORT && name(at).is_some() && name(at) == name(index)
        };
        let tests = within(&self.failed_tests, scope);
        let is_retold = tests
            .iter()
            .rev()
            .take(50)
            .filter(|&&at| at > index)
            .any(is_copy);
        for (holds, name) in [
            (self.log.test_message(index).is_some(), "with-message"),
            (has_trace, "with-trace"),
            (is_retold, "retold-later"),
            (
                !is_retold && tests.first().is_some_and(is_copy),
                "retells-the-first",
            ),
        ] {
            if holds {
                emit("test", name);
            }
        }
    }
}

/// One feature for each rung that `amount` reaches, so that near amounts share most of their weight.
pub(super) fn ladder(group: &str, amount: usize, emit: &mut Emit) {
    for (rung, name) in [
        (1, "1+"),
        (3, "3+"),
        (8, "8+"),
        (20, "20+"),
        (60, "60+"),
        (200, "200+"),
        (1000, "1000+"),
    ] {
        if amount >= rung {
            emit(group, name);
        }
    }
}
