//! Finds the line numbers that a web page glued to the text: `17unpacking source18source root is…`.

const LONGEST_LINE: usize = 4096;
const MOST_PLACES: usize = 24;
/// A place with this much doubt is taken only to link surer ones.
const DOUBTFUL: u32 = 2;

/// A place where a line's number may stand, with the least doubt of any way to reach it.
#[derive(Clone, Copy)]
struct Place {
    start: usize,
    end: usize,
    doubt: u32,
    total: u32,
    /// Its index among the places of the number before.
    previous: usize,
}

/// The lines of `text`, which starts with the number `first`. Of all ways to count on from there, it takes the one
/// that least often cuts through a version, a hash or a path.
pub(super) fn split(text: &str, first: u64) -> Vec<&str> {
    let mut layers = vec![vec![Place {
        start: 0,
        end: first.to_string().len(),
        doubt: 0,
        total: 0,
        previous: 0,
    }]];
    for number in first + 1.. {
        let places = layers
            .last()
            .map(|before| places(text, number, before))
            .unwrap_or_default();
        if places.is_empty() {
            break;
        }
        layers.push(places);
    }
    while layers
        .last()
        .and_then(|places| places.last())
        .is_some_and(|best| best.doubt >= DOUBTFUL)
    {
        layers.pop();
    }
    let (mut lines, mut end, mut chosen) = (Vec::new(), text.len(), usize::MAX);
    for places in layers.iter().rev() {
        let place = places[chosen.min(places.len() - 1)];
        lines.push(text.get(place.end..end).unwrap_or_default());
        (end, chosen) = (place.start, place.previous);
    }
    lines.reverse();
    lines
}

/// In order, each with less total doubt than the one before: a later place that is no surer is of no use.
fn places(text: &str, number: u64, before: &[Place]) -> Vec<Place> {
    let (digits, next) = (number.to_string(), (number + 1).to_string());
    let (from, surest) = (before[0].end, before[before.len() - 1]);
    let window = text
        .as_bytes()
        .get(from..text.len().min(surest.end + LONGEST_LINE))
        .unwrap_or_default();
    let starts = memchr::memchr_iter(digits.as_bytes()[0], window).map(|at| from + at);
    let mut places: Vec<Place> = Vec::new();
    for start in starts
        .filter(|&at| text[at..].starts_with(&digits))
        .take(MOST_PLACES)
    {
        let end = start + digits.len();
        let previous = before.partition_point(|place| place.end <= start) - 1;
        let doubt = doubt(
            &text.as_bytes()[before[previous].end..start],
            &text.as_bytes()[end..],
            next.as_bytes(),
        );
        let total = before[previous].total + doubt;
        if places.last().is_none_or(|last| total < last.total) {
            places.push(Place {
                start,
                end,
                doubt,
                total,
                previous,
            });
        }
        if total == surest.total {
            break;
        }
    }
    places
}

fn doubt(before: &[u8], after: &[u8], next_number: &[u8]) -> u32 {
    let word = after.iter().take_while(|byte| byte.is_ascii_alphanumeric());
    let in_hash = !after.starts_with(next_number) && word.take(6).any(u8::is_ascii_digit);
    let in_number = matches!(after.first(), Some(b'.' | b':' | b')' | b',' | b']' | b'%'))
        && !after.starts_with(b"./");
    let stands_alone = matches!(before.last(), Some(b' ' | b'#' | b'(' | b'[' | b'/'));
    let ends_number = matches!(
        before,
        [.., b'0'..=b'9' | b'-' | b'='] | [.., b'0'..=b'9', b'.']
    );
    DOUBTFUL * (u32::from(in_hash) + u32::from(in_number) + u32::from(stands_alone))
        + u32::from(ends_number)
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_inside_a_line_do_not_cut_it() {
        let text = "19unpacking /store/a20b7c-source20Hunk #21 applied2122found v3.23.1 here23done";
        let lines = [
            "unpacking /store/a20b7c-source",
            "Hunk #21 applied",
            "",
            "found v3.23.1 here",
            "done",
        ];
        assert_eq!(super::split(text, 19), lines);
    }
}
