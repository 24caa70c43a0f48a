//! Whether a line tells of trouble, and how loudly.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::regexes;

/// Parts of words that tell of trouble.
const ALARM: &str = concat!(
    "(?i)err(?:or|!|:| )|fail|fatal|exception|panic|abort|assert|expect|invalid|illegal|denied|refused|missing|unable|cannot",
    "|can't|could ?n[o']t|not found|no such|undefined|unknown|unresolved|unrecogni|unavailable|unsupported|timed? ?out",
    "|killed|crash|fault|mismatch|conflict|wrong|broken|violat|(?:is|was|are|does|did) not|n't |^no |must |should |✖|✗|✘|❌",
    "|✕|differs|exceed|forbidden|not allowed|incorrect|incompatib|malformed|corrupt|out of (?:date|sync)|too (?:long|many)",
);

static ALARM_REGEX: LazyLock<Regex> = LazyLock::new(|| regexes::ascii(ALARM));

pub(crate) fn is_alarming(text: &str) -> bool {
    ALARM_REGEX.is_match(text.as_bytes())
}

/// How a line sounds its alarm. The word "error" in a file's name, or after a zero, means little.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Alarm {
    Silent,
    Denied,
    InName,
    Counted,
    Word,
    Exception,
    Shouted,
    /// FAIL or FAILED, which test runners use, and the programs that they test seldom do.
    Verdict,
}

impl Alarm {
    pub(crate) fn of(text: &str) -> Self {
        let alarms = ALARM_REGEX.find_iter(text.as_bytes()).take(8);
        alarms
            .map(|found| Self::at(text, found.start()))
            .max()
            .unwrap_or(Self::Silent)
    }

    fn at(text: &str, at: usize) -> Self {
        let is_gap = |c: char| c.is_whitespace() || "[](){}<>\"'`,;".contains(c);
        let Some((head, tail)) = text.split_at_checked(at) else {
            return Self::Word;
        };
        let before = head.trim_end_matches(|c| !is_gap(c));
        let after = tail.trim_start_matches(|c| !is_gap(c));
        let word =
            text[before.len()..text.len() - after.len()].trim_matches([':', '.', '!', '*', '=']);
        let previous = before.split_whitespace().next_back().unwrap_or_default();
        let next = after
            .split(is_gap)
            .find(|next| !next.is_empty())
            .unwrap_or_default();
        if ["0", "no", "without"].contains(&previous) || next == "0" {
            Self::Denied
        } else if (word.ends_with("Error") || word.ends_with("Exception"))
            && word.len() > "Error".len()
            && !word.contains('/')
        {
            Self::Exception
        } else if word.contains(['/', '_', '.', '\\', '-', '='])
            || word.len() > 14
            || is_a_field(word)
        {
            Self::InName
        } else if previous.parse::<u32>().is_ok()
            || (next == ":" && after.trim_start_matches([' ', ':']).parse::<u32>().is_ok())
            || (word.ends_with(['s', 'd', 'S', 'D']) && next.parse::<u32>().is_ok())
        {
            Self::Counted
        } else if matches!(
            word,
            "FAIL" | "FAILED" | "FAILURE" | "✖" | "✗" | "✘" | "✕" | "❌"
        ) {
            Self::Verdict
        } else if !word.bytes().any(|byte| byte.is_ascii_lowercase()) {
            Self::Shouted
        } else {
            Self::Word
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Silent => "silent",
            Self::Denied => "denied",
            Self::InName => "in-name",
            Self::Counted => "counted",
            Self::Word => "word",
            Self::Exception => "exception",
            Self::Shouted => "shouted",
            Self::Verdict => "verdict",
        }
    }
}

/// Such as `failureType`. The names of assertions, as `assertEquals`, do tell of trouble.
fn is_a_field(word: &str) -> bool {
    !word.contains("ssert")
        && word
            .as_bytes()
            .array_windows()
            .any(|[a, b]| a.is_ascii_lowercase() && b.is_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alarms_are_heard_in_any_case() {
        assert!(is_alarming("Link FAILED") && is_alarming("✖ sums") && !is_alarming("all is well"));
    }

    #[test]
    fn an_alarm_in_a_name_or_after_a_zero_is_told_from_a_real_one() {
        for (text, alarm) in [
            ("copying src/errors.py", Alarm::InName),
            ("failureType: 3", Alarm::InName),
            ("9 tests, 0 failures", Alarm::Denied),
            ("Failed: 0, Passed: 9", Alarm::Denied),
            ("9 tests, 2 failures", Alarm::Counted),
            ("Keys unknown   : 8", Alarm::Counted),
            ("demo.TuningError: flat", Alarm::Exception),
            ("tuning FAILED", Alarm::Verdict),
        ] {
            assert_eq!(Alarm::of(text), alarm, "{text}");
        }
    }
}
