//! Picks the lines that a page shows at first: all of a short log, and what matters of a long one.

use std::io::{self, BufRead};
use std::ops::RangeInclusive;

use buildmend_explain::{Cause, Explanation};
use buildmend_model::Phase;
use serde::Serialize;

use super::{LINES_IN_A_PIECE, Lines, Text};

const SHOWN_WHOLE: u64 = 2000;
const AROUND_A_CAUSE: u64 = 25;
const AROUND_A_DISMISSAL: u64 = 2;
const AT_A_PHASES_ENDS: u64 = 15;
const AT_THE_END: u64 = 200;

/// What is known of a log before its lines are read.
pub(crate) struct Landmarks<'a> {
    pub(crate) phases: &'a [Phase],
    pub(crate) causes: &'a [Cause],
    /// Gives the dismissed lines, and the log's length.
    pub(crate) explanation: &'a Explanation,
}

#[derive(Serialize)]
pub(crate) struct Excerpt {
    /// One for each phase, or one for a log that has none.
    sections: Vec<Vec<Item>>,
    lines: u64,
    /// How many pieces the whole log has; none if it is all here.
    pub(crate) pieces: u64,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Item {
    Line {
        number: u64,
        text: Text,
        is_cut: bool,
        is_cause: bool,
        dismissed: Option<String>,
    },
    Gap {
        first: u64,
        last: u64,
    },
}

impl Excerpt {
    /// Of a log of so many lines, with none of them shown.
    pub(crate) fn folded(lines: u64) -> Self {
        let gap = (lines > 0).then_some(Item::Gap {
            first: 1,
            last: lines,
        });
        Self {
            sections: vec![Vec::from_iter(gap)],
            lines,
            pieces: lines.div_ceil(LINES_IN_A_PIECE),
        }
    }

    pub(crate) fn of(
        mut lines: Lines<impl BufRead>,
        landmarks: &Landmarks<'_>,
    ) -> io::Result<Self> {
        let wanted = landmarks.wanted();
        let (mut sections, mut is_partial) = (Vec::new(), false);
        for end in landmarks.phase_starts().skip(1).chain([u64::MAX]) {
            let mut items = Vec::new();
            while lines.number < end {
                let first = lines.number;
                let ahead = wanted
                    .iter()
                    .filter(|range| *range.end() >= first)
                    .map(|range| *range.start());
                lines.skip_to(ahead.fold(end, u64::min))?;
                if lines.number > first {
                    is_partial = true;
                    items.push(Item::Gap {
                        first,
                        last: lines.number - 1,
                    });
                    continue;
                }
                let Some(text) = lines.next().transpose()? else {
                    break;
                };
                is_partial |= lines.was_cut;
                items.push(landmarks.marked(first, text, lines.was_cut));
            }
            sections.push(items);
        }
        let lines = lines.number - 1;
        Ok(Self {
            sections,
            lines,
            pieces: if is_partial {
                lines.div_ceil(LINES_IN_A_PIECE)
            } else {
                0
            },
        })
    }
}

impl Landmarks<'_> {
    /// The line that names a phase comes just before its output.
    fn phase_starts(&self) -> impl Iterator<Item = u64> {
        self.phases
            .iter()
            .map(|phase| phase.first_line.saturating_sub(1))
    }

    fn wanted(&self) -> Vec<RangeInclusive<u64>> {
        let last = self.explanation.lines;
        if last <= SHOWN_WHOLE {
            return vec![1..=SHOWN_WHOLE];
        }
        let around =
            |reach: u64| move |line: u64| line.saturating_sub(reach)..=line.saturating_add(reach);
        let causes = self
            .causes
            .iter()
            .map(|cause| cause.line)
            .map(around(AROUND_A_CAUSE));
        let dismissed = self
            .explanation
            .dismissed
            .iter()
            .map(|line| line.line)
            .map(around(AROUND_A_DISMISSAL));
        let seams = self.phase_starts().chain([1]).map(around(AT_A_PHASES_ENDS));
        causes
            .chain(dismissed)
            .chain(seams)
            .chain([around(AT_THE_END)(last)])
            .collect()
    }

    fn marked(&self, number: u64, text: Text, is_cut: bool) -> Item {
        let own: Vec<&str> = self
            .causes
            .iter()
            .filter(|cause| cause.line == number)
            .map(|cause| cause.text.trim_matches('…'))
            .collect();
        let (is_cause, plain) = (
            !own.is_empty(),
            if own.is_empty() {
                String::new()
            } else {
                text.plain()
            },
        );
        // It may lie past the cut, or have been drawn over.
        let unseen: Vec<&str> = own
            .into_iter()
            .filter(|message| !plain.contains(&message[..message.floor_char_boundary(20)]))
            .collect();
        let text = if unseen.is_empty() {
            text
        } else {
            Text::Plain(format!(
                "{} … {}",
                plain.trim_end_matches(" …"),
                unseen.join(" … ")
            ))
        };
        let dismissed = self
            .explanation
            .dismissed
            .iter()
            .find(|line| line.line == number && !is_cause);
        Item::Line {
            number,
            text,
            is_cut,
            is_cause,
            dismissed: dismissed.map(|line| line.reason.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use buildmend_explain::Explainer;

    use super::*;

    #[test]
    fn a_long_log_shows_its_cause_and_its_ends_and_accounts_for_every_line() {
        let filler = "compiling\n".repeat(30_000);
        let log =
            format!("{filler}a.c:1:10: fatal error: zlib.h: No such file or directory\n{filler}");
        let explanation = Explainer::new().explain_failure(log.as_bytes()).unwrap();
        let landmarks = Landmarks {
            phases: &[],
            causes: &explanation.causes[..1],
            explanation: &explanation,
        };
        let excerpt = Excerpt::of(Lines::new(log.as_bytes()), &landmarks).unwrap();
        let (mut gaps, mut causes, mut shown) = (Vec::new(), Vec::new(), 0);
        for item in excerpt.sections.iter().flatten() {
            match *item {
                Item::Gap { first, last } => gaps.push(first..=last),
                Item::Line {
                    number, is_cause, ..
                } => {
                    shown += 1;
                    causes.extend(is_cause.then_some(number));
                }
            }
        }
        assert_eq!(gaps, [17..=29_975, 30_027..=59_800]);
        assert_eq!(
            (causes, shown, excerpt.lines, excerpt.pieces),
            (vec![30_001], 16 + 51 + 201, 60_001, 2)
        );
    }
}
