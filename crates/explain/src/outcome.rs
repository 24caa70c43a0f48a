//! Decides whether a log failed, passed or only stops.

use crate::line::Tag;
use crate::log::Log;
use crate::rules::{Hit, Role, Strength};
use crate::wording::{self, Alarm, Form};
use crate::{Category, Outcome};

/// A weak cause among so many messages at the end of a log with no verdict is taken as its failure.
const LAST_WORDS: usize = 6;
const TRAVIS_STEP_RULE: &str = "travis-step-start";

impl Log<'_> {
    pub(crate) fn outcome(&self) -> Outcome {
        if let Some(verdict) = self.steps.verdict {
            return verdict;
        }
        let end = self.steps.cleanup.unwrap_or(self.lines.len());
        if let Some(outcome) = self.of_a_whole_job(end) {
            return outcome;
        }
        let last_success = self.successes.last().copied();
        let stands = |index: usize| index < end && last_success.is_none_or(|at| at < index);
        let mut messages = (0..self.lines.len())
            .rev()
            .filter(|&at| self.form(at) != Form::Blank && !self.is_trace(at));
        let last_words = messages.nth(LAST_WORDS).map_or(0, |before| before + 1);
        let proves_failure = |hit: &Hit| match (hit.rule.spec.strength, hit.rule.spec.category) {
            (Strength::Weak, category) => {
                category == Some(Category::Other) && stands(hit.index) && hit.index >= last_words
            }
            (_, Some(Category::TestFailure)) => true,
            (_, Some(category)) if category.is_exhaustion() => {
                last_success.is_none_or(|at| at < hit.index)
            }
            _ => stands(hit.index),
        };
        let last_lines = (0..end)
            .rev()
            .filter(|&index| !self.lines[index].text.is_empty())
            .take(2);
        let mut last_lines =
            last_lines.filter(|&index| stands(index) && self.noise(index).is_none());
        if last_lines.any(|index| wording::tells_of_failure(&self.lines[index].text))
            || self.stops_on_an_alarm()
            || self.echoes.iter().any(|&index| stands(index))
            || self.causes().any(proves_failure)
        {
            Outcome::Failed
        } else if self.steps.finished || self.ends_in_success() {
            Outcome::Passed
        } else {
            Outcome::Incomplete
        }
    }

    /// For a job of GitHub's that ran to its end with no step marked as failed. The runner marks every script that
    /// fails, but an action may exit with a code alone. No step runs after that one.
    fn of_a_whole_job(&self, cleanup: usize) -> Option<Outcome> {
        let last = self
            .marks
            .boundaries
            .iter()
            .rfind(|hit| hit.role() == Role::StepStart && hit.index < cleanup)?
            .index;
        let header = self.lines[last + 1..]
            .iter()
            .take_while(|line| line.tag == Tag::Echoed);
        let is_a_script = header.clone().any(|line| line.text.starts_with("shell: "));
        if !self.steps.finished || header.count() == 0 {
            return None;
        }
        let is_annotated = self.lines[last..]
            .iter()
            .any(|line| line.tag == Tag::Annotation);
        let mut last_words = (last..cleanup)
            .rev()
            .filter(|&at| self.form(at).can_be_message())
            .take(LAST_WORDS);
        let is_grave =
            |at: usize| self.sure_fault(at).is_some() || self.echoes.binary_search(&at).is_ok();
        Some(match is_a_script {
            false if last_words.any(is_grave) => Outcome::Failed,
            _ if is_annotated => Outcome::Incomplete,
            _ => Outcome::Passed,
        })
    }

    /// When a script under `set -e` fails, Travis ends the log there, and gives no verdict.
    fn stops_on_an_alarm(&self) -> bool {
        const REACH: usize = 40;
        let is_travis = self
            .marks
            .boundaries
            .iter()
            .any(|hit| hit.rule.spec.id == TRAVIS_STEP_RULE);
        let last_words = (0..self.lines.len())
            .rev()
            .take(REACH)
            .take_while(|&at| self.form(at) != Form::Progress);
        let mut messages =
            last_words.filter(|&at| self.form(at) != Form::Warning && self.noise(at).is_none());
        is_travis && messages.any(|at| Alarm::of(&self.lines[at].text) >= Alarm::Counted)
    }

    /// Configuring is only a start, and a build that goes on after a success may yet fail.
    fn ends_in_success(&self) -> bool {
        const AFTERWORD: usize = 15;
        let last = self
            .marks
            .boundaries
            .iter()
            .rfind(|hit| hit.role() != Role::Command);
        last.is_some_and(|hit| {
            let afterword = self.lines[hit.index + 1..]
                .iter()
                .filter(|line| !line.text.is_empty())
                .count();
            matches!(hit.role(), Role::Success | Role::StepPassed)
                && hit.rule.spec.strength > Strength::Weak
                && afterword <= AFTERWORD
        })
    }
}
