//! A line that is still being written.

use buildmend_model::mask_secrets;

use super::Text;

/// What would make the start of a token, a login, a JWT or a quoted password into a whole one.
const ENDINGS: [&str; 5] = [
    "AAAAAAAAAAAAAAAAAAAAAAAA",
    "AAAAAAAAAAAAAAAA@",
    "AAAAAAAA.AAAAAAAA.A",
    "A\"",
    "A'",
];
/// The length of a line of a private key.
const KEY_LINE: usize = 64;
/// A shorter run of Base64's letters is more likely a word.
const SHORTEST_KEY: usize = 16;

/// Only a whole secret is masked, so a line stops short of whatever may turn out to be one.
pub(crate) fn without_half_a_secret(line: Text) -> Text {
    let plain = line.plain();
    let mut wholes = Vec::from(ENDINGS.map(|ending| format!("{plain}{ending}")));
    if plain.len() >= SHORTEST_KEY {
        wholes.push(format!("{plain:A<KEY_LINE$}"));
    }
    let mut safe = plain.len();
    for whole in wholes {
        let masked = mask_secrets(&whole);
        let pairs = plain.bytes().zip(masked.bytes());
        safe = safe.min(pairs.take_while(|(one, other)| one == other).count());
    }
    if safe == plain.len() {
        return line;
    }
    Text::Plain(plain[..plain.floor_char_boundary(safe)].into())
}

#[cfg(test)]
#[test]
fn a_line_stops_before_what_may_be_a_secret() {
    for (line, shown) in [
        ("checking for zlib... ", "checking for zlib... "),
        ("test é ... ", "test é ... "),
        ("using ghp_0123abcd", "using "),
        ("get https://ann:hunter", "get https://ann:"),
        ("jwt eyJhbGciOiJI.eyJzdWIi", "jwt "),
        ("password=\"two wor", "password=\""),
        ("MIIEvQIBADANBgkqhkiG9w0", ""),
    ] {
        let text = without_half_a_secret(Text::Plain(line.into()));
        assert_eq!(text.plain(), shown);
    }
}
