//! A version requirement from a log, in the form that a solver takes.

use buildmend_model::names;

/// A requirement as tools print it (`>= 2.4`, `2.4`, `<= 13`), as conda-forge takes it. A bare version is a minimum.
pub(crate) fn constraint(required: &str) -> Option<String> {
    let required = required.replace([' ', '\'', '"'], "");
    let version = required.trim_start_matches(['<', '>', '=']);
    let numbers = names::version_numbers(version);
    let (last, first) = numbers.split_last()?;
    let dotted = |last: u64| {
        first
            .iter()
            .chain([&last])
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(".")
    };
    Some(match &required[..required.len() - version.len()] {
        // `<= 13` is meant to allow 13.4.
        "<=" => format!("<{}", dotted(last.saturating_add(1))),
        "=" | "==" => dotted(*last),
        "" => format!(">={}", dotted(*last)),
        relation @ ("<" | ">" | ">=") => format!("{relation}{}", dotted(*last)),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_requirement_keeps_its_numbers_and_nothing_else() {
        for (printed, taken) in [
            (">= 2.4", ">=2.4"),
            ("3.28", ">=3.28"),
            ("<= 13", "<14"),
            ("== 1.2", "1.2"),
            (">=1.0[url=x]", ">=1.0"),
        ] {
            assert_eq!(constraint(printed).as_deref(), Some(taken));
        }
        assert_eq!(constraint("evil::thing"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_a_log_requires_becomes_a_constraint_that_a_solver_reads(required in "[<>= é'.0-9a-]{0,8}") {
            if let Some(constraint) = constraint(&required) {
                let relation = constraint.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
                prop_assert!(["", "<", ">", ">="].contains(&relation), "{}", constraint);
            }
        }
    }
}
