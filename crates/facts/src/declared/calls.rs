//! Finds the calls in a build's description. CMake, Meson and m4 are alike enough for that.

pub(super) struct Language {
    /// The words that start a part which may not run, and those that end one.
    pub(super) opening: &'static [&'static str],
    pub(super) closing: &'static [&'static str],
    pub(super) quote: char,
}

#[derive(Debug, PartialEq)]
pub(super) struct Call<'t> {
    pub(super) name: &'t str,
    /// All between its parentheses.
    pub(super) arguments: &'t str,
    /// Whether it is within a condition, a loop or a definition.
    pub(super) is_conditional: bool,
    /// From its closing parenthesis on.
    pub(super) following: &'t str,
}

/// Without the lines that are comments, and without a comment at the end of a line that has no quotes before it.
pub(super) fn without_comments(text: &str) -> String {
    let code = |line| {
        let (before, _) = str::split_once(line, '#')
            .filter(|(before, _)| is_outside_quotes(before))
            .unwrap_or((line, ""));
        if before.trim_start().starts_with("dnl") {
            ""
        } else {
            before
        }
    };
    text.lines().map(code).collect::<Vec<_>>().join("\n")
}

fn is_outside_quotes(before: &str) -> bool {
    let is_balanced = |quote| before.matches(quote).count().is_multiple_of(2);
    (before.is_empty() || before.ends_with(char::is_whitespace))
        && is_balanced('"')
        && is_balanced('\'')
        && before.matches('[').count() <= before.matches(']').count()
}

/// Those outside any other call.
pub(super) fn calls<'t>(text: &'t str, language: &Language) -> Vec<Call<'t>> {
    let is_of_a_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (mut rest, mut depth, mut calls) = (text, 0_usize, Vec::new());
    while let Some(start) = rest.find(|c| is_of_a_word(c) || c == language.quote) {
        let before = &text[..text.len() - rest.len() + start];
        rest = &rest[start..];
        if rest.starts_with(language.quote) {
            rest = after_a_string(rest, language.quote);
            continue;
        }
        let (name, after) = rest.split_at(rest.find(|c| !is_of_a_word(c)).unwrap_or(rest.len()));
        let starts_a_statement = before
            .trim_end_matches([' ', '\t'])
            .chars()
            .next_back()
            .is_none_or(|c| "\n;".contains(c));
        let is_among = |words: &[&str]| {
            starts_a_statement && words.iter().any(|word| word.eq_ignore_ascii_case(name))
        };
        depth = (depth + usize::from(is_among(language.opening)))
            .saturating_sub(usize::from(is_among(language.closing)));
        rest = after;
        if let Some(inside) = after.trim_start_matches([' ', '\t']).strip_prefix('(') {
            let end = closing_parenthesis(inside, language.quote);
            if !before.ends_with('.') {
                calls.push(Call {
                    name,
                    arguments: &inside[..end],
                    is_conditional: depth > 0,
                    following: &inside[end..],
                });
            }
            rest = &inside[end..];
        }
    }
    calls
}

/// A quote that its line does not close is an apostrophe, or starts what is not worth following.
fn after_a_string(text: &str, quote: char) -> &str {
    let rest = &text[1..];
    let mut characters = rest.char_indices();
    while let Some((place, character)) = characters.next() {
        match character {
            '\n' => break,
            '\\' => _ = characters.next(),
            _ if character == quote => return &rest[place + 1..],
            _ => {}
        }
    }
    rest
}

fn closing_parenthesis(text: &str, quote: char) -> usize {
    let (mut rest, mut depth) = (text, 0_usize);
    while let Some(at) = rest.find(['(', ')', quote]) {
        rest = &rest[at..];
        match rest.as_bytes()[0] {
            b')' if depth == 0 => return text.len() - rest.len(),
            b')' => (rest, depth) = (&rest[1..], depth - 1),
            b'(' => (rest, depth) = (&rest[1..], depth + 1),
            _ => rest = after_a_string(rest, quote),
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LANGUAGE: Language = Language {
        opening: &["if"],
        closing: &["endif"],
        quote: '"',
    };

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_call_is_a_part_of_the_text(text in r#"(if|endif|f|[()"'é#; \n.]){0,24}"#) {
            let text = without_comments(&text);
            for Call { name, arguments, .. } in calls(&text, &LANGUAGE) {
                prop_assert!(!name.is_empty() && text.contains(name) && text.contains(arguments));
            }
        }

        #[test]
        fn a_condition_ends_whatever_it_holds(inside in r"(f\(a\)|g\((h\(\)|é)\)|\n| ){0,8}") {
            let text = format!("if (x)\n{inside}\nendif\nlast(\")\")");
            let mut all = calls(&text, &LANGUAGE);
            all.retain(|call| !call.is_conditional);
            prop_assert_eq!(all, [Call { name: "last", arguments: "\")\"", is_conditional: false, following: ")" }]);
        }
    }
}
