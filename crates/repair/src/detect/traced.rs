//! What the failed phase looked for and found nowhere, the last first. A script gives up right after its check.

use std::collections::HashSet;

use buildmend_facts::optional::is_optional;
use buildmend_provision::SystemFile;
use camino::Utf8Path;

use crate::context::Context;
use crate::need::{Evidence, Need, Thing};

/// Most of these are in no package, and so cost no try.
const MOST_NEEDS: usize = 100;
const READ_BY_EVERY_PROGRAM: [&str; 5] = ["/locale", "/zoneinfo", "/terminfo", "/cmake", "/python"];

pub(super) fn needs(context: &Context<'_>) -> Vec<Need> {
    let paths = context.observation.output.paths.iter().flatten();
    let found = paths.clone().filter(|(_, is_there)| *is_there);
    let mut known: HashSet<SystemFile> = found
        .filter_map(|(path, _)| SystemFile::sought_at(path))
        .collect();
    let mut things = Vec::new();
    for (path, _) in paths.filter(|(_, is_there)| !is_there) {
        match SystemFile::sought_at(path) {
            Some(file) if !is_optional(file.name()) && known.insert(file.clone()) => {
                things.push(Thing::File(file))
            }
            // Looking a data file up reads all of the archive's lists, so only the very last one is.
            None if things.is_empty() && is_data(path) => {
                things.push(Thing::Path(path.to_string()))
            }
            _ => {}
        }
    }
    // CMake goes on after an error, so the last need not be the one. Nothing asks a `*-config` program but to use its library.
    things.sort_by_key(|thing| !matches!(thing, Thing::File(SystemFile::Program(name)) if name.ends_with("-config")));
    things.truncate(MOST_NEEDS);
    things
        .into_iter()
        .map(|thing| context.need(thing, Evidence::Traced))
        .collect()
}

fn is_data(path: &Utf8Path) -> bool {
    path.starts_with("/usr/share")
        && !READ_BY_EVERY_PROGRAM
            .iter()
            .any(|part| path.as_str().contains(part))
}
