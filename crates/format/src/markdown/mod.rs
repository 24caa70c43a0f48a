//! Markdown that fits a GitHub comment.
//!
//! Untrusted text is only ever in code, where it is no markup, link or mention; and it never starts a line, where a
//! CI runner would take it for a command.

mod failure;

use buildmend_model::text::{grouped, one_line};
pub use failure::{build, explanations};

/// Bytes. A comment holds 65,536 characters, and whoever posts this may want to add a few.
const LIMIT: usize = 60_000;
/// For what closes a section, and the note on what was cut.
const RESERVE: usize = 200;
const WIDEST: usize = 300;

/// Takes text in order of importance, until some does not fit.
#[derive(Default)]
pub struct Comment {
    text: String,
    is_full: bool,
}

impl Comment {
    /// Adds all of a paragraph, or says that it did not fit.
    pub fn add(&mut self, paragraph: &str) -> bool {
        self.is_full |= self.text.len() + paragraph.len() > LIMIT - RESERVE;
        if !self.is_full {
            self.text += paragraph;
            self.text += "\n\n";
        }
        !self.is_full
    }

    /// A folded list of those of `items` that fit. They are the first of `total`.
    pub fn list(&mut self, title: &str, total: u64, items: impl IntoIterator<Item = String>) {
        if total == 0
            || !self.add(&format!(
                "<details><summary>{title} ({})</summary>",
                grouped(total)
            ))
        {
            return;
        }
        let mut left = total;
        for item in items {
            if !self.add(&format!("- {item}")) {
                break;
            }
            self.text.pop();
            left = left.saturating_sub(1);
        }
        if left > 0 {
            self.text += &format!("- and {} more\n", grouped(left));
        }
        self.text += "\n</details>\n\n";
    }

    pub fn finish(mut self) -> String {
        if self.is_full {
            self.text += "*The rest is cut, to fit a comment. The JSON has it all.*\n\n";
        }
        self.text.pop();
        self.text
    }
}

/// Longer than any run of backticks in `text`.
fn fence(text: &str, shortest: usize) -> String {
    let longest = text
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    "`".repeat(shortest.max(longest + 1))
}

pub fn code(text: &str) -> String {
    let text = one_line(text, WIDEST);
    let (fence, padding) = (
        fence(&text, 1),
        if text.is_empty() || text.contains('`') {
            " "
        } else {
            ""
        },
    );
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Lines of a log, each after its number and whether it is the cause.
pub fn quotation<'t>(lines: impl IntoIterator<Item = (u64, bool, &'t str)>) -> String {
    let lines: Vec<_> = lines.into_iter().collect();
    let width = lines
        .last()
        .map_or(1, |(number, ..)| number.to_string().len());
    let numbered = |(number, is_cause, text)| {
        format!(
            "{} {number:width$} | {}\n",
            if is_cause { '>' } else { ' ' },
            one_line(text, WIDEST)
        )
    };
    let text: String = lines.into_iter().map(numbered).collect();
    let fence = fence(&text, 3);
    format!("{fence}text\n{text}{fence}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_comes_last_is_cut_first_and_the_cut_is_told() {
        let mut comment = Comment::default();
        comment.add("headline");
        comment.list(
            "first",
            9000,
            (0..9000).map(|number| format!("item {number}")),
        );
        comment.list("second", 1, ["short".into()]);
        let text = comment.finish();
        let kept = text.matches("- item").count() as u64;
        assert!((LIMIT - 300..=LIMIT).contains(&text.len()) && !text.contains("second"));
        assert!(text.contains(&format!(
            "- and {} more\n\n</details>\n\n*The rest is cut",
            grouped(9000 - kept)
        )));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn text_cannot_leave_its_code(text in "(`{1,4}|\n|\r|\x1b\\[1m|::a::| |<b>){0,8}") {
            for (markdown, lines) in [(code(&text), 1), (quotation([(1, true, text.as_str())]), 3)] {
                let runs: Vec<_> = markdown.split(|c| c != '`').filter(|run| !run.is_empty()).map(str::len).collect();
                prop_assert_eq!(runs[0], runs[runs.len() - 1]);
                prop_assert!(runs[1..runs.len() - 1].iter().all(|&inner| inner < runs[0]));
                prop_assert_eq!(markdown.split(['\n', '\r']).count(), lines);
            }
        }
    }
}
