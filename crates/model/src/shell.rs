//! Text as one word of a shell, whatever is in it.

/// For a POSIX shell. `${{` is never left whole, since GitHub Actions expands that before any shell sees it.
pub fn quoted(text: &str) -> String {
    if !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-+:=@,".contains(c))
    {
        return text.into();
    }
    format!("\"{}\"", between_quotes(text))
}

/// `text` as it must stand between double quotes.
pub fn between_quotes(text: &str) -> String {
    let escaped: String = text
        .chars()
        .flat_map(|c| "\\\"$`".contains(c).then_some('\\').into_iter().chain([c]))
        .collect();
    // No backslash stops bash from taking `!` for a history event in double quotes.
    escaped.replace("${{", "$\"'{'\"{").replace('!', "\"'!'\"")
}

pub fn quoted_for_fish(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_shell_reads_back_the_very_text(text in r#"([a é"'`\\\n!*~#;]|\$\(id\)|\$\{\{|\$x){0,8}"#) {
            let output = std::process::Command::new("sh").arg("-c").arg(format!("printf %s {}", quoted(&text))).output().unwrap();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), text.clone());
            prop_assert!(!quoted(&text).contains(concat!("$", "{{")), "{}", text);
        }
    }
}
