//! The compiler's own fix-its. Only those count that spell out what an older compiler took for granted.

use std::sync::LazyLock;

use camino::Utf8PathBuf;
use regex::Regex;

use crate::{Draft, code};

/// As `-fdiagnostics-parseable-fixits` prints one. Its columns count bytes.
const FIX_IT: &str = r#"^fix-it:"(.+)":\{(\d+):(\d+)-(\d+):(\d+)\}:"(.*)"$"#;
/// Any other may be a guess at a misspelt name.
const MAY_BE_ADDED: [&str; 5] = ["typename ", "template ", "this->", "std::", " "];

/// `output` is the compiler's. `own_file` finds a file of the source by the name that the compiler gave it.
pub fn apply(draft: &mut Draft<'_>, output: &str, own_file: impl Fn(&str) -> Option<Utf8PathBuf>) {
    let mut is_of_an_error = false;
    for line in output.lines() {
        if line.contains(": error: ") || line.contains(": warning: ") {
            is_of_an_error = line.contains(": error: ");
        }
        if is_of_an_error {
            apply_one(draft, line, &own_file);
        }
    }
}

fn apply_one(
    draft: &mut Draft<'_>,
    line: &str,
    own_file: impl Fn(&str) -> Option<Utf8PathBuf>,
) -> Option<()> {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(FIX_IT).expect("a valid pattern"));
    let found = PATTERN.captures(line)?;
    let file = own_file(&found[1])?;
    let text = draft.text_of(&file)?;
    let place = |line: usize, column: usize| {
        let from_zero = |group: usize| found[group].parse::<usize>().ok()?.checked_sub(1);
        let (start, line) = code::lines(&text).nth(from_zero(line)?)?;
        Some(start + line.char_indices().nth(from_zero(column)?)?.0)
    };
    let range = place(2, 3)?..place(4, 5)?;
    let added = found[6].strip_suffix(text.get(range.clone())?)?;
    if MAY_BE_ADDED.contains(&added) {
        let what = if added == " " {
            "a space".into()
        } else {
            format!("`{}`", added.trim())
        };
        let reason = format!("Add {what} where the compiler now asks for it.");
        draft.replace(&file, range.start..range.start, added.into(), &reason);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::draft::tests::after;

    fn fixed(text: &str, output: &str) -> String {
        let edit = |draft: &mut Draft<'_>, file: &camino::Utf8Path| {
            apply(draft, output, |_| Some(file.into()))
        };
        String::from_utf8(after("a.cc", text.as_bytes(), edit)).unwrap()
    }

    #[test]
    fn a_name_is_qualified_and_never_replaced_by_another() {
        let output =
            |kind, new| format!("a.cc:1:8: {kind}: no\nfix-it:\"a.cc\":{{1:8-1:13}}:\"{new}\"");
        assert_eq!(
            fixed("/*é*/ isnan(a);\n", &output("error", "std::isnan")),
            "/*é*/ std::isnan(a);\n"
        );
        assert_eq!(
            fixed("/*é*/ isnan(a);\n", &output("error", "isinf")),
            "/*é*/ isnan(a);\n"
        );
        assert_eq!(
            fixed("/*é*/ isnan(a);\n", &output("warning", "std::isnan")),
            "/*é*/ isnan(a);\n"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default() })]

        #[test]
        fn a_fix_it_at_any_place_only_adds(place in "[0-3]:[0-9]-[0-3]:[0-9]") {
            let output = format!("a.cc:1:1: error: no\nfix-it:\"a.cc\":{{{place}}}:\"this->\"");
            prop_assert_eq!(fixed("a = b;\nc;\n", &output).replace("this->", ""), "a = b;\nc;\n");
        }
    }
}
