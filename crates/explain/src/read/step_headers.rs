//! Finds what GitHub's runner prints before a step runs. A script may well hold the very words of a failure.

use crate::line::{Line, Tag};

pub(super) fn tag(lines: &mut [Line]) {
    let mut start = None;
    for index in 0..lines.len() {
        let text = lines[index].text.as_str();
        if text.starts_with("##[group]") {
            start = text.starts_with("##[group]Run ").then_some(index + 1);
        } else if text == "##[endgroup]"
            && let Some(start) = start.take()
        {
            let header = &mut lines[start..index];
            // A step's own group may have such a title too.
            if header.iter().any(|line| {
                line.text.starts_with("shell: ") || ["with:", "env:"].contains(&line.text.as_str())
            }) {
                header.iter_mut().for_each(|line| line.tag = Tag::Echoed);
            }
        }
    }
}
