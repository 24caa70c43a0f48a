//! Which release to try next. Nothing here builds anything.

use std::collections::BTreeMap;

use buildmend_model::StepResult;

/// The places of the last good release before the first bad one, and of that. The two ends are known.
pub(super) fn boundary(results: &BTreeMap<usize, StepResult>) -> (usize, usize) {
    let places = |wanted| {
        results
            .iter()
            .filter(move |(_, result)| **result == wanted)
            .map(|(place, _)| *place)
    };
    let bad = places(StepResult::Bad).next().unwrap_or_default();
    (
        places(StepResult::Good)
            .rfind(|place| *place < bad)
            .unwrap_or_default(),
        bad,
    )
}

/// The untried one that is nearest to the middle.
pub(super) fn next(results: &BTreeMap<usize, StepResult>) -> Option<usize> {
    let (good, bad) = boundary(results);
    (good + 1..bad)
        .filter(|place| !results.contains_key(place))
        .min_by_key(|place| (2 * place).abs_diff(good + bad))
}

#[cfg(test)]
#[test]
fn the_boundary_is_found_in_few_steps_and_around_what_is_skipped() {
    for (releases, found, most) in [
        ("ggggggggggbbbbbb", (9, 10), 6),
        ("ggsssgbb", (5, 6), 8),
        ("gssb", (0, 3), 4),
        ("gb", (0, 1), 2),
    ] {
        let result = |place: usize| match releases.as_bytes()[place] {
            b'g' => (place, StepResult::Good),
            b'b' => (place, StepResult::Bad),
            _ => (place, StepResult::Skipped),
        };
        let mut results = BTreeMap::from([result(0), result(releases.len() - 1)]);
        while let Some(place) = next(&results) {
            results.extend([result(place)]);
        }
        assert!(
            boundary(&results) == found && results.len() <= most,
            "{releases}"
        );
    }
}
