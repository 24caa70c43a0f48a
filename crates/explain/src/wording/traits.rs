//! The words and turns of phrase by which the ranker weighs a line that no rule knows.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::regexes;

/// Marks of what kind of text a line is, beyond its form.
pub(crate) fn traits(text: &str) -> impl Iterator<Item = &'static str> {
    let head = &text[..text.floor_char_boundary(48)];
    let has_clock = head.as_bytes().windows(8).any(|eight| {
        matches!(
            eight,
            [b'0'..=b'2', b'0'..=b'9', b':', _, _, b':', _, b'0'..=b'9']
        )
    });
    let is_code = text.ends_with([';', '{', '}', ','])
        || [" == ", " = ", " && ", "=> "]
            .iter()
            .any(|sign| text.contains(sign));
    let is_numbered = text
        .trim_start_matches(|c: char| c.is_ascii_digit())
        .starts_with([')', '.'])
        && !text.starts_with([')', '.']);
    let has_place = text
        .as_bytes()
        .windows(3)
        .any(|three| matches!(three, [b'a'..=b'z', b':', b'1'..=b'9']))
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
    all.into_iter()
        .filter_map(|(holds, name)| holds.then_some(name))
        .chain(tones(text))
}

/// Ways of speaking that many tools share: to sum up, to give up, to flag a line, or to cry failure and name nothing.
fn tones(text: &str) -> impl Iterator<Item = &'static str> {
    const SUMMARY: &str = concat!(
        r"(?i)\b(?:\d+|one or more|some|there were|there are) (?:\w+ )?(?:test|fail|error|problem|spec|example|offense)",
        r"|^\W*(?:failed|failures|errors)\W+\d",
    );
    const GIVES_UP: &str = concat!(
        r"(?i)exit(?:ed)? (?:with )?(?:code|status)|non-zero|returned \d|aborting|see above",
        r"|\b(?:build|tests?|command|task|script|job|compilation|check|process) (?:has )?failed\W*$|: \W*failed\W*$",
    );
    const FLAGGED: &str = r"✖|✗|✘|❌|✕|\[-\]|\*\*\*|<<<|!!";
    const BANNER: &str = concat!(
        r"(?i)^[^a-z]*(?:(?:tests?|fail(?:ed|ures?)?|errors?|build|job|command|checks?|suite|run|summary|results?|total",
        r"|the|an?|some|there|were|ha(?:s|ve)|with|found|occurred)\b[^a-z]*)+$",
    );
    const TONES: [(&str, &str); 4] = [
        ("summary", SUMMARY),
        ("gives-up", GIVES_UP),
        ("flagged", FLAGGED),
        ("banner", BANNER),
    ];
    static REGEXES: LazyLock<[Regex; TONES.len()]> =
        LazyLock::new(|| TONES.map(|(_, source)| regexes::ascii(source)));
    let head = &text.as_bytes()[..text.len().min(300)];
    TONES
        .into_iter()
        .zip(REGEXES.iter())
        .filter_map(move |((name, _), regex)| regex.is_match(head).then_some(name))
}

/// Whether it sets what was expected against what happened.
pub(crate) fn compares(text: &str) -> bool {
    [
        "xpected", "ssert", "ctual", " but was", " but got", " equal", "got:",
    ]
    .iter()
    .any(|word| text.contains(word))
}

/// The plain words of a line's start, in lower case: none from paths, numbers or identifiers.
pub(crate) fn words(text: &str) -> Vec<String> {
    const MOST_WORDS: usize = 16;
    let tokens = text.split_ascii_whitespace().take(2 * MOST_WORDS);
    let bare = tokens
        .map(|token| token.trim_matches(|c: char| !c.is_alphanumeric() && c != '/' && c != '_'));
    let plain = bare.filter(|word| {
        word.len() > 1
            && word
                .bytes()
                .all(|byte| byte.is_ascii_alphabetic() || byte == b'\'')
    });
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
    fn a_line_that_only_sums_up_or_gives_up_is_told_from_a_reason() {
        let of = |text| tones(text).collect::<Vec<_>>();
        assert_eq!(of("found 3 style problems"), ["summary"]);
        assert_eq!(of("tuner exited with status 2"), ["gives-up"]);
        assert_eq!(of("== TEST FAILURE =="), ["banner"]);
        assert!(of("the tuner cannot read sum.cfg").is_empty());
    }
}
