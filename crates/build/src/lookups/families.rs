//! A library's names start alike: `av_`, `PQ`, `SDL_`, `cv::`.

use super::Shell;

/// Fewer may be chance.
const FEWEST_RELATIVES: usize = 3;

pub(crate) fn likeliest_home(name: &str, headers: &[&str], shell: &Shell<'_>) -> Option<String> {
    let start = family_of(name)?;
    let sign = start
        .strip_suffix("::")
        .map_or(start.to_owned(), |namespace| {
            format!("namespace {namespace}")
        });
    let fewest = if start.ends_with("::") {
        1
    } else {
        FEWEST_RELATIVES
    };
    let count_in = |header: &str| {
        let text = shell.read(header.into()).unwrap_or_default();
        let is_in_a_word =
            |place: usize| text[..place].ends_with(|c: char| c.is_alphanumeric() || c == '_');
        text.match_indices(&sign)
            .filter(|(place, _)| !is_in_a_word(*place))
            .count()
    };
    let (count, header) = headers
        .iter()
        .map(|header| (count_in(header), header))
        .max()?;
    (count >= fewest).then(|| (*header).into())
}

/// Up to its first `::` or `_`, or to where its case changes.
fn family_of(name: &str) -> Option<&str> {
    let starts_in_capitals = name.get(..2)?.bytes().all(|byte| byte.is_ascii_uppercase());
    let changes_case = |c: char| {
        if starts_in_capitals {
            c.is_ascii_lowercase()
        } else {
            c.is_ascii_uppercase()
        }
    };
    let end = match (name.find("::"), name.find('_')) {
        (Some(place), _) => place + 2,
        (None, Some(place)) => place + 1,
        (None, None) => name.get(1..)?.find(changes_case)? + 1,
    };
    name.get(..end).filter(|start| start.len() > 1)
}

#[cfg(test)]
#[test]
fn a_family_is_the_start_that_a_librarys_names_share() {
    let names = [
        "av_free_packet",
        "PQexec",
        "xmlParseFile",
        "cv::imread",
        "count",
        "_x",
        "é",
    ];
    let families = [
        Some("av_"),
        Some("PQ"),
        Some("xml"),
        Some("cv::"),
        None,
        None,
        None,
    ];
    assert_eq!(names.map(family_of), families);
}
