//! Removes terminal escape sequences. It never removes a line end, so line numbers hold.

const ESC: u8 = 0x1b;
const LONGEST_SEQUENCE: usize = 2048;

pub(super) fn strip(bytes: &mut Vec<u8>) {
    let (mut read, mut written) = (0, 0);
    while let Some(distance) = memchr::memchr(ESC, &bytes[read..]) {
        bytes.copy_within(read..read + distance, written);
        written += distance;
        read += distance + 1;
        read += sequence_length(&bytes[read..]);
    }
    bytes.copy_within(read.., written);
    bytes.truncate(written + bytes.len() - read);
}

/// How many of the bytes after an escape character belong to it.
fn sequence_length(rest: &[u8]) -> usize {
    match rest {
        [b'[', body @ ..] => {
            let parameters = body
                .iter()
                .take_while(|byte| (0x20..0x40).contains(*byte))
                .count();
            1 + parameters
                + usize::from(
                    body.get(parameters)
                        .is_some_and(|byte| (0x40..0x7f).contains(byte)),
                )
        }
        [b']' | b'_' | b'P', body @ ..] => {
            let end = body
                .iter()
                .take(LONGEST_SEQUENCE)
                .position(|byte| matches!(*byte, 0x07 | ESC | b'\n' | b'\r'));
            1 + end.map_or(0, |end| end + usize::from(body[end] == 0x07))
        }
        [b'(' | b')', 0x30..0x7f, ..] => 2,
        [0x30..0x7f, ..] => 1,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn colours_links_and_titles_go_and_line_ends_stay() {
        let mut bytes =
            b"\x1b[1;31ma\x1b(B\x1b[m\x1b]8;;http://x\x1b\\b\x1b]0;title\x07c\x1b[\n\x1b]open\nd\x1b".to_vec();
        super::strip(&mut bytes);
        assert_eq!(String::from_utf8(bytes).unwrap(), "abc\n\nd");
    }
}
