//! The order of Debian's versions, by deb-version(7).

use std::cmp::Ordering;

pub(super) fn compare(one: &str, other: &str) -> Ordering {
    let pairs = parts(one).into_iter().zip(parts(other));
    pairs
        .map(|(one, other)| compare_parts(one, other))
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

/// The epoch, the upstream version and the revision.
fn parts(version: &str) -> [&str; 3] {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
    [epoch, upstream, revision]
}

/// Text and numbers take turns.
fn compare_parts(mut one: &str, mut other: &str) -> Ordering {
    while !one.is_empty() || !other.is_empty() {
        let by_text = take_text(&mut one).cmp(&take_text(&mut other));
        let order = by_text.then(take_number(&mut one).cmp(&take_number(&mut other)));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// A weight for each character up to the next digit, and one for their end: `~` comes before that, and letters next.
fn take_text(part: &mut &str) -> Vec<i32> {
    let (text, rest) = part.split_at(
        part.find(|c: char| c.is_ascii_digit())
            .unwrap_or(part.len()),
    );
    *part = rest;
    let weight = |byte: u8| match byte {
        b'~' => -1,
        _ if byte.is_ascii_alphabetic() => i32::from(byte),
        _ => i32::from(byte) + 256,
    };
    text.bytes().map(weight).chain([0]).collect()
}

/// Its length and its digits, which compare as the number does, however long it is.
fn take_number<'p>(part: &mut &'p str) -> (usize, &'p str) {
    let (digits, rest) = part.split_at(
        part.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(part.len()),
    );
    *part = rest;
    let digits = digits.trim_start_matches('0');
    (digits.len(), digits)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn versions_rise_as_in_dpkg() {
        let rising = [
            "1.0~~",
            "1.0~rc1-1",
            "1.0",
            "1.0-1~bpo1",
            "1.0-1",
            "1.0-1+deb12u1",
            "1.0a",
            "1.0+ds",
            "1.9",
            "1.10",
            "1:0",
        ];
        for pair in rising.windows(2) {
            assert_eq!(compare(pair[0], pair[1]), Ordering::Less, "{pair:?}");
        }
        assert_eq!(compare("0:1.01-0", "1.1"), Ordering::Equal);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_two_texts_have_one_order(one in "[019aé~.:+-]{0,8}", other in "[019aé~.:+-]{0,8}") {
            prop_assert_eq!(compare(&one, &other), compare(&other, &one).reverse());
        }
    }
}
