//! As much of C's syntax as it takes to change code, and neither comments nor strings.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const NOT_CODE: &str = r#"(?x)
    (?<include>\#[\ \t]*include[\ \t]*"[^"\n]*")
    | //[^\r\n]* | /\*(?s:.*?)\*/
    | R"\((?s:.*?)\)" | "(?:\\(?s:.)|[^"\\\n])*" | '(?:\\[^\n][^'\n]*|[^'\\\n])'"#;

/// As a draft reads its three bytes.
const BYTE_ORDER_MARK: &str = "\u{ef}\u{bb}\u{bf}";

/// `text` with spaces for its comments and for the insides of its strings. Every byte keeps its place.
pub(crate) fn masked(text: &str) -> String {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(NOT_CODE).expect("a valid pattern"));
    let mask = |found: &Captures<'_>| {
        let whole = &found[0];
        if found.name("include").is_some() {
            return whole.to_owned();
        }
        let keeps =
            |byte: u8| matches!(byte, b'\r' | b'\n') || (byte == b'"' && !whole.starts_with('/'));
        whole
            .bytes()
            .map(|byte| if keeps(byte) { char::from(byte) } else { ' ' })
            .collect()
    };
    PATTERN.replace_all(text, mask).into_owned()
}

/// Each line with the place where it starts.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| {
        Some((std::mem::replace(next, *next + line.len()), line))
    })
}

/// `ifdef A` for `#  ifdef A`.
fn directive(line: &str) -> &str {
    line.trim_start_matches(BYTE_ORDER_MARK)
        .trim_start()
        .strip_prefix('#')
        .unwrap_or_default()
        .trim_start()
}

/// The parts of masked `code` that are compiled only for some versions of something. Old names there are meant.
pub(crate) fn for_some_versions(code: &str) -> Vec<Range<usize>> {
    let (mut open, mut parts) = (Vec::new(), Vec::new());
    for (start, line) in lines(code) {
        let directive = directive(line);
        if directive.starts_with("if") {
            let signs = ["VERSION", "__CUDA_ARCH__", "CUDACC_VER", "PYPY"];
            open.push((start, signs.iter().any(|sign| directive.contains(sign))));
        } else if directive.starts_with("endif")
            && let Some((from, true)) = open.pop()
        {
            parts.push(from..start);
        }
    }
    parts
}

pub(crate) fn includes(code: &str, header: &str) -> bool {
    let names = [format!("<{header}>"), format!("\"{header}\"")];
    code.lines().any(|line| {
        directive(line).starts_with("include") && names.iter().any(|name| line.contains(name))
    })
}

/// Where an `#include` can go in masked `code`, so that it is in force at `needed_at`: after the last one that is.
pub(crate) fn place_for_an_include(code: &str, needed_at: usize) -> usize {
    // One for the file, and one for each `#if` that is open.
    let mut places: Vec<Option<usize>> = vec![None];
    let (mut braces, mut first_code, mut is_after_a_guard) = (0_isize, None, false);
    for (start, line) in lines(code).take_while(|(start, line)| start + line.len() <= needed_at) {
        let (directive, end) = (directive(line), start + line.len());
        let opens_the_file = directive.starts_with("pragma once")
            || (is_after_a_guard && directive.starts_with("define"));
        if directive.starts_with("if") {
            places.push(None);
        } else if directive.starts_with("endif") && places.len() > 1 {
            places.pop();
        } else if let Some(place) = places.last_mut() {
            if directive.starts_with("el") {
                *place = None;
            } else if (directive.starts_with("include") && braces == 0) || opens_the_file {
                *place = Some(end);
            }
        }
        braces += line.matches('{').count().cast_signed() - line.matches('}').count().cast_signed();
        if !line.trim().is_empty() {
            is_after_a_guard = first_code.is_none() && directive.starts_with("ifndef");
            first_code.get_or_insert(start);
        }
    }
    let top = if code.starts_with(BYTE_ORDER_MARK) {
        BYTE_ORDER_MARK.len()
    } else {
        0
    };
    places.into_iter().flatten().last().unwrap_or(top)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn with_an_include(text: &str) -> String {
        let place = place_for_an_include(&masked(text), text.find("USE").unwrap());
        format!("{}HERE\n{}", &text[..place], &text[place..])
    }

    #[test]
    fn an_include_goes_after_the_last_one_that_is_in_force() {
        for expected in [
            "#include <a.h>\nHERE\n#ifdef X\n#include <b.h>\n#endif\nUSE",
            "#include <a.h>\nHERE\nextern \"C\" {\n#include <b.h>\n}\nUSE\n#include <c.h>\n",
            "/* A */\n#ifndef A_H\n#define A_H\nHERE\nUSE\n#endif",
            "#pragma once\nHERE\n#if A\n#include <a.h>\n#else\nUSE\n#endif",
            "HERE\n/*\n#include <a.h>\n*/\nUSE",
        ] {
            assert_eq!(with_an_include(&expected.replace("HERE\n", "")), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn masking_moves_nothing(text in "(?:[aé'\"/*\\\\\n{}]|#if VERSION\n|#endif\n|#include <a>\n|R\"\\(){0,30}") {
            let code = masked(&text);
            let breaks = |text: &str| Vec::from_iter(text.match_indices('\n').map(|(place, _)| place));
            prop_assert_eq!((code.len(), breaks(&code)), (text.len(), breaks(&text)));
            prop_assert!(text.is_char_boundary(place_for_an_include(&code, code.len())));
            prop_assert!(for_some_versions(&code).iter().all(|part| text.get(part.clone()).is_some()));
        }
    }
}
