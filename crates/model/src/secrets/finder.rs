//! Finds known secrets in text, as they are and in their usual encodings.
//!
//! Encoders disagree on which characters they escape. So a pattern lists the spellings of each character, and any
//! mixture of them matches.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

/// Shorter texts turn up everywhere, and masking them would only show what they are.
const SHORTEST: usize = 4;
const MASK: &[u8] = b"***";

/// The spellings of each position.
struct Pattern(Vec<Vec<String>>);

pub struct Finder {
    patterns: Vec<Pattern>,
    /// For each byte, the patterns that can start with it.
    by_first_byte: Vec<Vec<usize>>,
}

/// What the start of a text holds.
#[derive(Default)]
struct Match {
    /// The length of the longest secret there, or 0.
    length: usize,
    /// Whether the text ends in the middle of what may be a secret.
    is_open: bool,
}

impl Finder {
    /// A secret of several lines is also found line by line, since programs print it so.
    pub fn new<'s>(secrets: impl IntoIterator<Item = &'s str>) -> Self {
        let mut texts = Vec::new();
        for secret in secrets {
            texts.push(secret.trim());
            texts.extend(secret.lines().map(str::trim));
        }
        texts.retain(|text| text.len() >= SHORTEST);
        texts.sort_unstable();
        texts.dedup();

        let mut patterns = Vec::new();
        for text in texts {
            patterns.push(Pattern::escaped(text));
            patterns.push(Pattern::hex(text));
            patterns.extend(base64_forms(text).iter().map(|form| Pattern::base64(form)));
        }
        let mut by_first_byte = vec![Vec::new(); 256];
        for (index, pattern) in patterns.iter().enumerate() {
            for byte in pattern.first_bytes() {
                by_first_byte[usize::from(byte)].push(index);
            }
        }
        by_first_byte.iter_mut().for_each(Vec::dedup);
        Self {
            patterns,
            by_first_byte,
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        (0..text.len()).any(|start| self.match_at(&text.as_bytes()[start..]).length > 0)
    }

    pub fn mask(&self, text: &str) -> String {
        let (masked, _) = self.mask_part(text.as_bytes(), false);
        String::from_utf8_lossy(&masked).into_owned()
    }

    /// Masks a part of a stream. If more follows, an end that may be the start of a secret is given back unmasked.
    pub fn mask_part<'t>(&self, mut text: &'t [u8], more_follows: bool) -> (Vec<u8>, &'t [u8]) {
        let mut masked = Vec::with_capacity(text.len());
        while let Some((&byte, after)) = text.split_first() {
            let found = self.match_at(text);
            if found.is_open && more_follows {
                break;
            }
            if found.length > 0 {
                masked.extend(MASK);
                text = &text[found.length..];
            } else {
                masked.push(byte);
                text = after;
            }
        }
        (masked, text)
    }

    fn match_at(&self, text: &[u8]) -> Match {
        let mut all = Match::default();
        let Some(&first) = text.first() else {
            return all;
        };
        for &index in &self.by_first_byte[usize::from(first)] {
            let found = self.patterns[index].match_at(text);
            all.length = all.length.max(found.length);
            all.is_open |= found.is_open;
        }
        all
    }
}

impl Pattern {
    fn escaped(text: &str) -> Self {
        Self(text.chars().map(spellings).collect())
    }

    fn hex(text: &str) -> Self {
        let positions = text
            .bytes()
            .map(|byte| vec![format!("{byte:02x}"), format!("{byte:02X}")]);
        Self(positions.collect()).with_gaps(&[" ", ":", "\n", "\n "])
    }

    /// In either alphabet, and perhaps escaped in its turn.
    fn base64(form: &str) -> Self {
        let position = |c: char| match c {
            '+' => [spellings(c), vec!["-".into()]].concat(),
            '/' => [spellings(c), vec!["_".into()]].concat(),
            '=' => spellings(c),
            _ => vec![c.into()],
        };
        Self(form.chars().map(position).collect()).with_gaps(&["\n", "\r\n"])
    }

    /// Encoders wrap their lines, and some set bytes apart.
    fn with_gaps(mut self, gaps: &[&str]) -> Self {
        for position in self.0.iter_mut().skip(1) {
            for spelling in position.clone() {
                position.extend(gaps.iter().map(|gap| format!("{gap}{spelling}")));
            }
        }
        self
    }

    fn first_bytes(&self) -> impl Iterator<Item = u8> {
        self.0
            .iter()
            .take(1)
            .flatten()
            .filter_map(|spelling| spelling.bytes().next())
    }

    fn match_at(&self, text: &[u8]) -> Match {
        let mut is_open = false;
        // One spelling may be the start of another, as `%` is of `%25`, so a position can end in several places.
        let mut ends = vec![0];
        for position in &self.0 {
            for start in std::mem::take(&mut ends) {
                let rest = &text[start..];
                for spelling in position.iter().map(String::as_bytes) {
                    if rest.starts_with(spelling) {
                        ends.push(start + spelling.len());
                    } else if spelling.starts_with(rest) {
                        is_open = true;
                    }
                }
            }
            if ends.is_empty() {
                break;
            }
            ends.sort_unstable();
            ends.dedup();
        }
        Match {
            length: ends.last().copied().unwrap_or(0),
            is_open,
        }
    }
}

/// `c` as it is, and as addresses, forms, JSON, shells, C and XML write it.
fn spellings(c: char) -> Vec<String> {
    let plain = c.to_string();
    let each_byte = |spell: fn(u8) -> String| plain.bytes().map(spell).collect::<String>();
    let mut all = vec![
        plain.clone(),
        each_byte(|b| format!("%{b:02X}")),
        each_byte(|b| format!("%{b:02x}")),
    ];
    if !c.is_ascii_alphanumeric() {
        let mut buffer = [0; 2];
        let units = c.encode_utf16(&mut buffer);
        all.extend([
            // An address within an address is encoded twice.
            each_byte(|b| format!("%25{b:02X}")),
            each_byte(|b| format!("%25{b:02x}")),
            each_byte(|b| format!("\\x{b:02x}")),
            each_byte(|b| format!("\\x{b:02X}")),
            each_byte(|b| format!("\\{b:03o}")),
            units.iter().map(|unit| format!("\\u{unit:04x}")).collect(),
            units.iter().map(|unit| format!("\\u{unit:04X}")).collect(),
            format!("\\{c}"),
            format!("\\\\\\{c}"),
        ]);
    }
    let special: &[&str] = match c {
        ' ' => &["+"],
        '\t' => &["\\t"],
        '\n' => &["\\n"],
        '\r' => &["\\r"],
        '$' => &["$$"],
        '\'' => &["'\\''", "'\"'\"'", "&#39;", "&#x27;", "&apos;"],
        '"' => &["&quot;", "&#34;"],
        '&' => &["&amp;"],
        '<' => &["&lt;"],
        '>' => &["&gt;"],
        _ => &[],
    };
    all.extend(special.iter().map(ToString::to_string));
    all.dedup();
    all
}

/// The base64 of `text` alone, and the characters that it decides at each of its three alignments in a longer text.
fn base64_forms(text: &str) -> Vec<String> {
    let mut forms = vec![STANDARD.encode(text), STANDARD_NO_PAD.encode(text)];
    for offset in 0..3_usize {
        let shifted = [&vec![0; offset], text.as_bytes()].concat();
        let own = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
        forms.push(STANDARD_NO_PAD.encode(&shifted)[own].into());
    }
    forms.dedup();
    forms
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::URL_SAFE;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn any_mixture_of_escapes_is_masked_and_a_near_miss_is_not() {
        let finder = Finder::new(["a+/= 'é\"%", "abc"]);
        for text in [
            "a%2B/%3d+%27%C3%A9%22%25",
            "a%252B%252F%253D%2520%2527%25C3%25A9%2522%2525",
            r#"a+\/= '\u00e9\"%"#,
            r#"a+/= '\''é"%"#,
            r#"a+/=\ \'\303\251\"%"#,
            "612b2f3d2027c3a92225",
            "61 2B 2F 3D\n 20 27 C3 A9 22 25",
        ] {
            assert_eq!(finder.mask(&format!("<{text}>")), "<***>", "{text}");
        }
        assert!(!finder.is_in("a+/= 'e\"% abc 616263"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_secret_is_found_within_any_base64(before in "[ -~]{0,5}", secret in "[!-~é]{4,12}", after in "[ -~]{0,3}") {
            let (finder, text) = (Finder::new([secret.as_str()]), format!("{before}{secret}{after}"));
            let mut wrapped = STANDARD.encode(&text);
            wrapped.insert(4, '\n');
            let in_a_form: String = url::form_urlencoded::byte_serialize(STANDARD.encode(&text).as_bytes()).collect();
            for encoded in [wrapped, in_a_form, URL_SAFE.encode(&text)] {
                prop_assert!(finder.is_in(&encoded), "{}", encoded);
            }
        }
    }
}
