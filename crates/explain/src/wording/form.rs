//! What kind of line it is: progress, a stack frame, a warning.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Blank,
    /// A CI system's own line.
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
        const PROGRESS_ENDS: &[&str] = &[
            " ok",
            " OK",
            ".ok",
            ".OK",
            "[OK]",
            "[ OK ]",
            "PASS",
            "PASSED",
            "SKIPPED",
            "... yes",
            "... no",
            "): started",
            ": finished with status 'done'",
        ];
        let bare = without_level(text);
        // sbt's test runners list each test by a sentence, which may well speak of failure.
        let is_passed_spec =
            text.starts_with("[info]") && bare.starts_with(['-', '+']) && !bare.contains("***");
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| bare.starts_with(prefix));
        let head = &text[..text.floor_char_boundary(160)];
        let is_counter = bare
            .strip_prefix('[')
            .is_some_and(|rest| rest.trim_start().starts_with(|c: char| c.is_ascii_digit()))
            && bare
                .split(']')
                .next()
                .is_some_and(|inside| inside.contains(['/', '%']));
        if text.is_empty() {
            Self::Blank
        } else if is_bookkeeping(bare)
            || (starts(&["##[", "[Pipeline]", "[command]"]) && !starts(&["##[warning]"]))
        {
            Self::Marker
        } else if !bare.chars().any(char::is_alphabetic)
            && !bare.starts_with(|c: char| c.is_ascii_digit())
        {
            Self::Drawing
        } else if is_stack_frame(bare) {
            Self::StackFrame
        } else if bare
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ')
            .starts_with(['|', '│'])
        {
            Self::SourceExcerpt
        } else if is_counter
            || starts(PROGRESS)
            || PROGRESS_ENDS.iter().any(|end| bare.ends_with(end))
            || is_passed_spec
        {
            Self::Progress
        } else if ["warn", "Warn", "WARN", "eprecat", "DEPRECAT", "note:"]
            .iter()
            .any(|word| head.contains(word))
        {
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
        !matches!(
            self,
            Self::Blank | Self::Marker | Self::Drawing | Self::StackFrame | Self::SourceExcerpt
        )
    }
}

/// Whether it is a CI system's mark for timing or folding, which its pages never show.
pub(crate) fn is_bookkeeping(text: &str) -> bool {
    [
        "##[endgroup]",
        "travis_time:",
        "travis_fold:",
        "section_start:",
        "section_end:",
    ]
    .iter()
    .any(|mark| text.starts_with(mark))
}

fn without_level(text: &str) -> &str {
    let levels = ["[info]", "[INFO]", "[error]", "[ERROR]"];
    levels
        .iter()
        .find_map(|level| text.strip_prefix(level))
        .map_or(text, str::trim_start)
}

fn is_stack_frame(text: &str) -> bool {
    let has_place = || text.contains(['(', ':']);
    let after_number = text
        .trim_start_matches('#')
        .trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = after_number.len() < text.len()
        && after_number
            .trim_start_matches([':', ' '])
            .starts_with("0x");
    let is_rust_symbol = after_number.strip_prefix(": ").is_some_and(|symbol| {
        symbol.contains("::") && (symbol.starts_with('<') || !symbol.contains(' '))
    });
    let joins_tracebacks = [
        "The above exception was the direct cause",
        "During handling of the above exception",
    ];
    is_numbered
        || is_rust_symbol
        || is_go_frame(text)
        || joins_tracebacks.iter().any(|start| text.starts_with(start))
        || text.starts_with("In file included from ")
        || text.contains(":   required from ")
        || text.starts_with("File \"")
        || (["at ", "from ", "# ./", "# /"]
            .iter()
            .any(|start| text.starts_with(start))
            && has_place())
        || (text.contains(":in `") && text.ends_with('\''))
}

/// Go gives a frame two lines: the call, with its arguments in hexadecimal, and its place.
fn is_go_frame(text: &str) -> bool {
    let is_call = text.ends_with(')')
        && text
            .split(' ')
            .next()
            .is_some_and(|call| call.contains("(0x") || call.contains("({0x"));
    is_call
        || (text.contains(".go:") && text.contains(" +0x"))
        || text.starts_with("created by ")
        || text.starts_with("goroutine ")
}

pub(crate) fn is_located(text: &str) -> bool {
    let (file, rest) = text.split_at(
        text.bytes()
            .position(|byte| matches!(byte, b':' | b'(' | b' '))
            .unwrap_or(0),
    );
    let line = rest.strip_prefix([':', '(']).unwrap_or_default();
    line.trim_start().starts_with(|c: char| c.is_ascii_digit()) && file.contains(['.', '/'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_are_told_apart() {
        for (text, form) in [
            ("[info]   at demo.Sum.add(Sum.scala:4)", Form::StackFrame),
            ("3: build_script_build::main", Form::StackFrame),
            ("a.cc:3:51:   required from here", Form::StackFrame),
            ("Preparing metadata (setup.py): started", Form::Progress),
            ("testing.tRunner(0x218a, 0x592e)", Form::StackFrame),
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
