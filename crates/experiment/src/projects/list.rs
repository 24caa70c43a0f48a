//! A file with one source a line.

use buildmend_model::{Error, Result, Source, mask_secrets};
use camino::Utf8Path;

const MOST_FAULTS: usize = 10;
const LONGEST_LINE: usize = 4096;
const HINT: &str = "write one source a line: a folder, an archive, a recipe, a git URL, crate:NAME[@VERSION], \
    pypi:NAME[==VERSION] or debian:NAME";

pub(super) fn parse(path: &Utf8Path, text: &str) -> Result<Vec<String>> {
    let (mut sources, mut faults) = (Vec::new(), Vec::new());
    for (number, line) in (1..).zip(
        text.lines()
            .flat_map(|line| line.trim_end_matches('\r').split('\r')),
    ) {
        match source_in(line) {
            Ok("") => {}
            Ok(source) => sources.push(source.into()),
            Err(why) => faults.push(format!("{path}, line {number}: {}", mask_secrets(&why))),
        }
    }
    if faults.len() > MOST_FAULTS {
        let more = faults.split_off(MOST_FAULTS).len();
        faults.push(format!("and {more} more"));
    }
    match (faults.is_empty(), sources.is_empty()) {
        (false, _) => Err(Error::input(faults.join("\n"), HINT)),
        (_, true) => Err(Error::input(format!("{path} names no project"), HINT)),
        _ => Ok(sources),
    }
}

/// Empty for a line that has none.
fn source_in(line: &str) -> std::result::Result<&str, String> {
    let starts_a_comment =
        |&(at, _): &(usize, &str)| at == 0 || line[..at].ends_with(char::is_whitespace);
    let end = line
        .match_indices('#')
        .find(starts_a_comment)
        .map_or(line.len(), |(at, _)| at);
    // Files that were joined together keep their byte order marks.
    let text = line[..end].trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if text.len() > LONGEST_LINE || text.contains(char::is_control) {
        return Err("a source is one short line, with no tab or control character".into());
    }
    if text.is_empty() {
        return Ok(text);
    }
    match text.parse()? {
        Source::Path(_) if text.starts_with(['"', '\'']) || text.starts_with("~/") => {
            Err("a line is no shell word: write the source without quotes, and spell out `~`".into())
        }
        Source::Path(_) if has_a_scheme(text) => Err(format!("`{text}` is no kind of source; a folder is ./{text}")),
        Source::Git { .. } | Source::Url(_) if Source::without_login(text) != text => {
            Err("the address holds a login or a token, which the store would keep; let git or ~/.netrc supply it"
                .into())
        }
        _ => Ok(text),
    }
}

/// Such as `crates:itoa` or `npm:left-pad`, which are far more likely slips than folders.
fn has_a_scheme(text: &str) -> bool {
    text.split_once(':')
        .is_some_and(|(head, _)| head.chars().all(|c| c.is_ascii_alphabetic()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_hash_is_a_comment_only_at_the_start_or_after_a_space() {
        let text = "# list\r\n  crate:itoa@1.0.15\t# why\r\n\r\nhttps://example.com/a.git#v1 # tag\rmy c#/x \n";
        assert_eq!(
            parse("l".into(), text).unwrap(),
            [
                "crate:itoa@1.0.15",
                "https://example.com/a.git#v1",
                "my c#/x"
            ]
        );
    }

    #[test]
    fn every_bad_line_is_named_by_its_number() {
        let text = "ok\n\ncrate:a b\ncrates:itoa\nhttps://me:hunter2@example.com/a.git\n~/a\n";
        let message = parse("l.txt".into(), text).unwrap_err().to_string();
        let places: Vec<&str> = message
            .lines()
            .map(|line| line.split(':').next().unwrap())
            .collect();
        assert_eq!(
            places,
            [
                "l.txt, line 3",
                "l.txt, line 4",
                "l.txt, line 5",
                "l.txt, line 6"
            ]
        );
        assert!(!message.contains("hunter2"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn line_endings_and_comments_change_nothing(lines in proptest::collection::vec("(crate:|)[a-c#@1 é\u{a0}]{0,6}", 0..6)) {
            let plain = parse("l".into(), &lines.join("\n")).map_err(|error| error.to_string());
            prop_assert_eq!(parse("l".into(), &lines.join(" # x\r\n")).map_err(|error| error.to_string()), plain);
        }
    }
}
