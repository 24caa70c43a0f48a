//! Works out which package each line belongs to.

use std::ops::Range;

use crate::line::{Line, Tag};
use crate::rules::{Hit, Role};

/// The output of one of Cargo's build scripts, which Cargo prints in one piece after the script fails.
#[derive(Debug)]
pub(crate) struct BuildScript {
    pub(crate) lines: Range<usize>,
    pub(crate) owner: String,
}

#[derive(Debug, Default)]
pub(crate) struct Owners {
    pub(crate) scripts: Vec<BuildScript>,
    /// Lines that say that a package failed to build, for the reasons above them.
    closings: Vec<(usize, String)>,
    /// uv names the package first, and sets its build's output under that.
    openings: Vec<(Range<usize>, String)>,
}

const BUILD_SCRIPT_RULE: &str = "cargo-build-script-failed";

impl Owners {
    pub(crate) fn find(lines: &[Line], findings: &[Hit]) -> Self {
        let mut owners = Self::default();
        let naming: Vec<&Hit> = findings
            .iter()
            .filter(|hit| hit.role() == Role::Echo && hit.fields.owner.is_some())
            .collect();
        let compiled: Vec<(usize, &str, &str)> = lines
            .iter()
            .enumerate()
            .filter_map(compiled_package)
            .collect();
        for (place, hit) in naming.iter().enumerate() {
            let name = hit.fields.owner.as_deref().unwrap_or_default();
            let earlier = &compiled[..compiled.partition_point(|(index, ..)| *index < hit.index)];
            let from_progress = || {
                earlier
                    .iter()
                    .rev()
                    .take(2000)
                    .find(|known| known.1 == name)
                    .map(|known| known.2)
            };
            let owner = match hit.fields.owner_version.as_deref().or_else(from_progress) {
                Some(version) => format!("{name} {version}"),
                None => name.to_owned(),
            };
            if hit.rule.spec.id == BUILD_SCRIPT_RULE {
                let limit = naming.get(place + 1).map_or(lines.len(), |next| next.index);
                owners.scripts.push(BuildScript {
                    lines: hit.index..script_end(&lines[..limit], hit.index),
                    owner,
                });
            } else if lines[hit.index].text.starts_with("Failed to ") {
                let limit = naming.get(place + 1).map_or(lines.len(), |next| next.index);
                let under = lines[hit.index + 1..limit].iter().take_while(|line| {
                    line.text.is_empty() || line.indent >= lines[hit.index].indent
                });
                owners
                    .openings
                    .push((hit.index..hit.index + 1 + under.count(), owner));
            } else {
                owners.closings.push((hit.index, owner));
            }
        }
        owners
    }

    pub(crate) fn script_at(&self, index: usize) -> Option<&BuildScript> {
        let place = self
            .scripts
            .partition_point(|script| script.lines.end <= index);
        self.scripts
            .get(place)
            .filter(|script| script.lines.contains(&index))
    }

    /// `ceiling` is the end of the step that holds the line.
    pub(crate) fn of<'a>(
        &'a self,
        index: usize,
        line: &'a Line,
        ceiling: usize,
    ) -> Option<&'a str> {
        if let Tag::BuildScript(owner) = &line.tag {
            return Some(owner);
        }
        if let Some((_, owner)) = self
            .openings
            .iter()
            .find(|(lines, _)| lines.contains(&index))
        {
            return Some(owner);
        }
        let closing = self
            .closings
            .get(self.closings.partition_point(|(at, _)| *at < index));
        let closing = closing
            .filter(|(at, _)| *at < ceiling)
            .map(|(_, owner)| owner.as_str());
        self.script_at(index)
            .map(|script| script.owner.as_str())
            .or(closing)
    }

    /// Whether an installer was building the line's package, from a release that it had downloaded.
    pub(crate) fn is_downloaded(&self, index: usize) -> bool {
        self.openings
            .iter()
            .any(|(lines, owner)| lines.contains(&index) && owner.contains(' '))
    }

    /// Whether Cargo passed the line on from a build script that did not fail, while some other package did.
    pub(crate) fn is_from_bystander(&self, line: &Line) -> bool {
        let Tag::BuildScript(owner) = &line.tag else {
            return false;
        };
        !(self.scripts.is_empty() && self.closings.is_empty())
            && self.scripts.iter().all(|script| script.owner != *owner)
    }
}

fn compiled_package((index, line): (usize, &Line)) -> Option<(usize, &str, &str)> {
    let rest = ["Compiling ", "Checking ", "Documenting "]
        .iter()
        .find_map(|verb| line.text.strip_prefix(verb))?;
    let (name, rest) = rest.split_once(" v")?;
    Some((index, name, rest.split(' ').next()?))
}

/// Cargo indents a script's output. Where copying lost that, the output runs to Cargo's next own line.
fn script_end(lines: &[Line], start: usize) -> usize {
    let rest = || {
        lines
            .iter()
            .enumerate()
            .skip(start + 1)
            .filter(|(_, line)| !line.text.is_empty())
    };
    let Some((body, first)) = rest()
        .take(8)
        .find(|(_, line)| line.text.starts_with("process didn't exit"))
    else {
        return lines.len();
    };
    let ends_output = |(index, line): &(usize, &Line)| {
        (first.indent > lines[start].indent && line.indent < first.indent)
            || line.text.starts_with("warning: build failed")
            || (compiled_package((*index, line)).is_some() && line.indent <= first.indent + 2)
    };
    rest()
        .skip_while(|(index, _)| *index <= body)
        .find(ends_output)
        .map_or(lines.len(), |(index, _)| index)
}
