//! What a git client asks for, in any version of the protocol. It is untrusted.

use std::collections::BTreeSet;

use buildmend_model::{Download, names};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Request {
    /// Objects, by their ids.
    pub(crate) wants: BTreeSet<String>,
    /// Refs that are neither branches nor tags. One that ends in a slash stands for all beneath it.
    pub(crate) special_refs: BTreeSet<String>,
}

impl Request {
    pub(crate) fn parse(mut body: &[u8]) -> Self {
        let mut request = Self::default();
        while let Some(line) = take_packet(&mut body) {
            let line = String::from_utf8_lossy(line);
            let mut words = line.split_whitespace();
            match (words.next(), words.next()) {
                (Some("want"), Some(id)) if names::is_commit(id) => {
                    _ = request.wants.insert(id.into())
                }
                (Some("ref-prefix"), Some(name)) if Download::is_a_special_ref(name) => {
                    request.special_refs.insert(name.into());
                }
                _ => {}
            }
        }
        request
    }
}

/// A packet starts with its whole length, in four hex digits. Lengths below four are marks with no content.
fn take_packet<'b>(body: &mut &'b [u8]) -> Option<&'b [u8]> {
    let length = usize::from_str_radix(str::from_utf8(body.get(..4)?).ok()?, 16).ok()?;
    let (packet, rest) = body.split_at_checked(length.max(4))?;
    *body = rest;
    packet.get(4..)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn packets(lines: &[String]) -> String {
        lines
            .iter()
            .map(|line| format!("{:04x}{line}\n0001", line.len() + 5))
            .collect()
    }

    #[test]
    fn wants_and_special_refs_are_read() {
        let id = "ab".repeat(20);
        let mut lines = vec![
            format!("want {id} side-band"),
            format!("have {}", "cd".repeat(20)),
        ];
        let prefixes = [
            "refs/pull/1/head",
            "refs/refs/pull/1/head",
            "refs/tags/",
            "refs/main",
            "refs/",
            "HEAD",
        ];
        lines.extend(prefixes.map(|name| format!("ref-prefix {name}")));
        let expected = Request {
            wants: [id].into(),
            special_refs: ["refs/pull/1/head".into()].into(),
        };
        assert_eq!(Request::parse(packets(&lines).as_bytes()), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_body_gives_plain_names(lines in vec(r"ref-prefix refs/(a|/|\.\.|:|\*|é){0,5}", 0..4), cut in 0..80_usize) {
            let body = packets(&lines);
            for name in Request::parse(&body.as_bytes()[..cut.min(body.len())]).special_refs {
                prop_assert!(!name.contains([':', '*', 'é']) && !name.contains(".."), "{}", name);
            }
        }
    }
}
