//! What a line's own words and form suggest, whatever tool wrote it.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// Parts of words that tell of trouble.
const ALARM: &str = concat!(
    "err(?:or|!|:| )|fail|fatal|exception|panic|abort|assert|expect|invalid|illegal|denied|refused|missing|unable|cannot",
    "|can't|could ?n[o']t|not found|no such|undefined|unknown|unresolved|unrecogni|unavailable|unsupported|timed? ?out",
    "|killed|crash|fault|mismatch|conflict|wrong|broken|violat|(?:is|was|are|does|did) not|n't |^no |must |should |✖|✗|✘|❌",
    "|✕|differs|exceed|forbidden|not allowed|incorrect|incompatib|malformed|corrupt|out of (?:date|sync)|too (?:long|many)",
);

static ALARM_REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| any_case(ALARM));

fn any_case(source: &str) -> Option<Regex> {
    RegexBuilder::new(source).case_insensitive(true).unicode(false).build().ok()
}

pub(crate) fn is_alarming(text: &str) -> bool {
    ALARM_REGEX.as_ref().is_some_and(|regex| regex.is_match(text.as_bytes()))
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
        let alarms = ALARM_REGEX.iter().flat_map(|regex| regex.find_iter(text.as_bytes())).take(8);
        alarms.map(|found| Self::at(text, found.start())).max().unwrap_or(Self::Silent)
    }

    fn at(text: &str, at: usize) -> Self {
        let is_gap = |c: char| c.is_whitespace() || "[](){}<>\"'`,;".contains(c);
        let Some((head, tail)) = text.split_at_checked(at) else { return Self::Word };
        let before = head.trim_end_matches(|c| !is_gap(c));
        let after = tail.trim_start_matches(|c| !is_gap(c));
        let word = text[before.len()..text.len() - after.len()].trim_matches([':', '.', '!', '*', '=']);
        let previous = before.split_whitespace().next_back().unwrap_or_default();
        let next = after.split(is_gap).find(|next| !next.is_empty()).unwrap_or_default();
        if ["0", "no", "without"].contains(&previous) || next == "0" {
            Self::Denied
        } else if (word.ends_with("Error") || word.ends_with("Exception"))
            && word.len() > "Error".len()
            && !word.contains('/')
        {
            Self::Exception
        } else if word.contains(['/', '_', '.', '\\', '-', '=']) || word.len() > 14 {
            Self::InName
        } else if previous.parse::<u32>().is_ok()
            || (word.ends_with(['s', 'd', 'S', 'D']) && next.parse::<u32>().is_ok())
        {
            Self::Counted
        } else if matches!(word, "FAIL" | "FAILED" | "FAILURE" | "✖" | "✗" | "✘" | "✕" | "❌") {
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

/// Whether a line, were it a log's last, would show that the run failed.
pub(crate) fn tells_of_failure(text: &str) -> bool {
    const FAILURE: &[&str] = &["error", "failed", "failure", "fatal", "aborted", "aborting"];
    let is_failure = |word: &String| FAILURE.contains(&word.as_str());
    matches!(Form::of(text), Form::Prose | Form::Located | Form::Heading)
        && Alarm::of(text) >= Alarm::Counted
        && words(text).iter().any(is_failure)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Blank,
    /// A CI system's own bookkeeping.
    Marker,
    /// A rule or an underline: no letters at all.
    Drawing,
    StackFrame,
    SourceExcerpt,
    /// A test that passed, or a step of a build.
    Progress,
    Warning,
    /// Starts with a file and a line number.
    Located,
    Diff,
    Heading,
    Prose,
}

impl Form {
    pub(crate) fn of(text: &str) -> Self {
        const MARKERS: &[&str] =
            &["travis_time:", "travis_fold:", "section_start:", "section_end:", "##[", "[Pipeline]"];
        const PROGRESS: &[&str] = &[
            "✓",
            "✔",
            "√",
            "ok ",
            "ok\t",
            "PASS",
            "--- PASS",
            "=== RUN",
            "[+]",
            "[ RUN",
            "[       OK",
            "[ OK ]",
            "[OK]",
            "[PASS",
            "Passed ",
            "Compiling ",
            "Download",
            "Installing ",
            "Fetching ",
            "Building ",
            "Checking ",
            "checking ",
            "Collecting ",
            "copying ",
            "Using ",
            "Running ",
            "Get:",
            "Unpacking ",
            "Setting up ",
            "-- ",
        ];
        const PROGRESS_ENDS: &[&str] =
            &[" ok", " OK", ".ok", ".OK", "[OK]", "[ OK ]", "PASS", "PASSED", "SKIPPED", "... yes", "... no"];
        let bare = without_level(text);
        // sbt's test runners list each test by a sentence, which may well speak of failure.
        let is_passed_spec = text.starts_with("[info]") && bare.starts_with(['-', '+']) && !bare.contains("***");
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| bare.starts_with(prefix));
        let head = &text[..text.floor_char_boundary(160)];
        let is_counter =
            bare.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(|c: char| c.is_ascii_digit()))
                && bare.split(']').next().is_some_and(|inside| inside.contains(['/', '%']));
        if text.is_empty() {
            Self::Blank
        } else if starts(MARKERS) {
            Self::Marker
        } else if !bare.chars().any(char::is_alphabetic) && !bare.starts_with(|c: char| c.is_ascii_digit()) {
            Self::Drawing
        } else if is_stack_frame(bare) {
            Self::StackFrame
        } else if bare.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').starts_with('|') {
            Self::SourceExcerpt
        } else if is_counter
            || starts(PROGRESS)
            || PROGRESS_ENDS.iter().any(|end| bare.ends_with(end))
            || is_passed_spec
        {
            Self::Progress
        } else if ["warn", "Warn", "WARN", "eprecat", "DEPRECAT", "note:"].iter().any(|word| head.contains(word)) {
            Self::Warning
        } else if is_located(bare) {
            Self::Located
        } else if starts(&["diff --git", "@@ ", "--- ", "+++ "]) {
            Self::Diff
        } else if text.ends_with(':') {
            Self::Heading
        } else {
            Self::Prose
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Blank => "blank",
            Self::Marker => "marker",
            Self::Drawing => "drawing",
            Self::StackFrame => "stack-frame",
            Self::SourceExcerpt => "source-excerpt",
            Self::Progress => "progress",
            Self::Warning => "warning",
            Self::Located => "located",
            Self::Diff => "diff",
            Self::Heading => "heading",
            Self::Prose => "prose",
        }
    }

    /// Whether a line of this form can tell a person what went wrong.
    pub(crate) fn can_be_message(self) -> bool {
        !matches!(self, Self::Blank | Self::Marker | Self::Drawing | Self::StackFrame | Self::SourceExcerpt)
    }
}

fn without_level(text: &str) -> &str {
    let levels = ["[info]", "[INFO]", "[error]", "[ERROR]"];
    levels.iter().find_map(|level| text.strip_prefix(level)).map_or(text, str::trim_start)
}

fn is_stack_frame(text: &str) -> bool {
    let has_place = || text.contains(['(', ':']);
    let after_number = text.trim_start_matches('#').trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = after_number.len() < text.len() && after_number.trim_start_matches([':', ' ']).starts_with("0x");
    is_numbered
        || text.starts_with("File \"")
        || (["at ", "from ", "# ./", "# /"].iter().any(|start| text.starts_with(start)) && has_place())
        || (text.contains(":in `") && text.ends_with('\''))
}

pub(crate) fn is_located(text: &str) -> bool {
    let (file, rest) = text.split_at(text.bytes().position(|byte| matches!(byte, b':' | b'(' | b' ')).unwrap_or(0));
    let line = rest.strip_prefix([':', '(']).unwrap_or_default();
    line.trim_start().starts_with(|c: char| c.is_ascii_digit()) && file.contains(['.', '/'])
}

/// Marks of what kind of text a line is, beyond its form.
pub(crate) fn traits(text: &str) -> impl Iterator<Item = &'static str> {
    let head = &text[..text.floor_char_boundary(48)];
    let has_clock = head
        .as_bytes()
        .windows(8)
        .any(|eight| matches!(eight, [b'0'..=b'2', b'0'..=b'9', b':', _, _, b':', _, b'0'..=b'9']));
    let is_code =
        text.ends_with([';', '{', '}', ',']) || [" == ", " = ", " && ", "=> "].iter().any(|sign| text.contains(sign));
    let is_numbered =
        text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with([')', '.']) && !text.starts_with([')', '.']);
    let has_place = text.as_bytes().windows(3).any(|three| matches!(three, [b'a'..=b'z', b':', b'1'..=b'9']))
        || text.contains(" line ");
    let all = [
        (has_clock, "clock"),
        (is_code, "code"),
        (is_numbered, "numbered"),
        (has_place, "place"),
        (compares(text), "comparison"),
        (!text.contains(' '), "one-word"),
        (text.contains(": "), "labelled"),
    ];
    all.into_iter().filter_map(|(holds, name)| holds.then_some(name)).chain(tones(text))
}

/// Ways of speaking that many tools share: to sum up, to give up, or to flag a line.
fn tones(text: &str) -> impl Iterator<Item = &'static str> {
    const SUMMARY: &str = concat!(
        r"\b(?:\d+|one or more|some|there were|there are) (?:\w+ )?(?:test|fail|error|problem|spec|example|offense)",
        r"|^\W*(?:failed|failures|errors)\W+\d",
    );
    const GIVES_UP: &str = concat!(
        r"exit(?:ed)? (?:with )?(?:code|status)|non-zero|returned \d|aborting|see above",
        r"|\b(?:build|tests?|command|task|script|job|compilation|check|process) (?:has )?failed\W*$|: \W*failed\W*$",
    );
    const FLAGGED: &str = r"✖|✗|✘|❌|✕|\[-\]|\*\*\*|<<<|!!";
    const TONES: [(&str, &str); 3] = [("summary", SUMMARY), ("gives-up", GIVES_UP), ("flagged", FLAGGED)];
    static REGEXES: LazyLock<[Option<Regex>; TONES.len()]> =
        LazyLock::new(|| TONES.map(|(_, source)| any_case(source)));
    let head = &text.as_bytes()[..text.len().min(300)];
    let holds = move |regex: &Option<Regex>| regex.as_ref().is_some_and(|regex| regex.is_match(head));
    TONES.into_iter().zip(REGEXES.iter()).filter_map(move |((name, _), regex)| holds(regex).then_some(name))
}

/// Whether it sets what was expected against what happened.
pub(crate) fn compares(text: &str) -> bool {
    ["xpected", "ssert", "ctual", " but was", " but got", " equal", "got:"].iter().any(|word| text.contains(word))
}

/// The plain words of a line's start, in lower case: none from paths, numbers or identifiers.
pub(crate) fn words(text: &str) -> Vec<String> {
    const MOST_WORDS: usize = 16;
    let tokens = text.split_ascii_whitespace().take(2 * MOST_WORDS);
    let bare = tokens.map(|token| token.trim_matches(|c: char| !c.is_alphanumeric() && c != '/' && c != '_'));
    let plain =
        bare.filter(|word| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'\''));
    let mut words: Vec<String> = Vec::new();
    for word in plain.map(str::to_ascii_lowercase).take(MOST_WORDS) {
        if !words.contains(&word) {
            words.push(word);
        }
    }
    words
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
            ("9 tests, 0 failures", Alarm::Denied),
            ("Failed: 0, Passed: 9", Alarm::Denied),
            ("9 tests, 2 failures", Alarm::Counted),
            ("demo.TuningError: flat", Alarm::Exception),
            ("tuning FAILED", Alarm::Verdict),
        ] {
            assert_eq!(Alarm::of(text), alarm, "{text}");
        }
    }

    #[test]
    fn a_line_that_only_sums_up_or_gives_up_is_told_from_a_reason() {
        let of = |text| tones(text).collect::<Vec<_>>();
        assert_eq!(of("found 3 style problems"), ["summary"]);
        assert_eq!(of("tuner exited with status 2"), ["gives-up"]);
        assert!(of("the tuner cannot read sum.cfg").is_empty());
    }

    #[test]
    fn forms_are_told_apart() {
        for (text, form) in [
            ("[info]   at demo.Sum.add(Sum.scala:4)", Form::StackFrame),
            ("12 | let total = error;", Form::SourceExcerpt),
            ("[ 12%] Building C object error.c.o", Form::Progress),
            ("[info] - should fail on a bad sum", Form::Progress),
            ("sum.idl:4:2: unknown type", Form::Located),
            ("^~~~~", Form::Drawing),
        ] {
            assert_eq!(Form::of(text), form, "{text}");
        }
    }
}
