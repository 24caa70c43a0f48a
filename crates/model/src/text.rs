//! Untrusted text made harmless, and numbers as people read them.

/// Untrusted text with nothing left in it that a terminal or a CI runner would act on, but for a `::` at the start of a
/// line: never start one with it.
pub fn sanitize(text: &str) -> String {
    let plain = anstream::adapter::strip_str(text)
        .to_string()
        .replace(is_hidden, "");
    // Runners take this older form of command anywhere in a line.
    plain.replace("##[", "## [")
}

/// Control codes, the marks that reorder text, and the two characters that XML cannot hold.
pub fn is_hidden(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Sanitized, on one line, and of at most `width` characters and an ellipsis.
pub fn one_line(text: &str, width: usize) -> String {
    let text = sanitize(text).replace('\n', " ");
    match text.char_indices().nth(width) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// As much of a build's id as a person needs to type.
pub fn short_id(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

/// `100,000`.
pub fn grouped(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}

/// `1 fix`, `2,000 trials`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with(['x', 's']) => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(count))
}

/// `a, b and 3 more`, with at most `most` of them named.
pub fn listed(names: &[String], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        ..10 => format!("{seconds:.1} s"),
        whole @ ..60 => format!("{whole} s"),
        whole @ ..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", whole / 3600, whole / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_cannot_be_put_together_by_what_is_taken_out() {
        assert_eq!(
            sanitize("a #\x1b[1m#\u{202e}[error]\x07\r\u{9b}b"),
            "a ## [error]b"
        );
    }

    #[test]
    fn numbers_read_well() {
        assert_eq!(
            [
                counted(1, "fix"),
                counted(2, "fix"),
                counted(1_002_030, "trial")
            ]
            .join("; "),
            "1 fix; 2 fixes; 1,002,030 trials"
        );
        assert_eq!(
            [0.26, 59.6, 3725.0].map(duration),
            ["0.3 s", "1 min 0 s", "1 h 2 min"]
        );
    }
}
