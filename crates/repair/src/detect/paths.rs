//! The files and folders under `/usr` of which a message says that they are not there.

use std::sync::LazyLock;

use regex::Regex;

use crate::context::Context;
use crate::need::{Evidence, Need, Thing};

const MOST_PATHS: usize = 3;
const SPEAKS_OF_ABSENCE: &str = r"(?i)no such file|exist|which is not an?\b|missing|not found|no rule to make|(?:not|n't|unable to|failed to) (?:find|open|load|read|stat|access)";
/// A path that a package might supply. With a colon and a number after it, it is the place of a fault instead.
const SYSTEM_PATH: &str =
    r"(?:^|[^\w./-]|file://)(/usr/(?:share|include|lib|libexec|src)/[\w./+@-]*[\w+])(:\d)?";

pub(super) fn needs(context: &Context<'_>) -> Vec<Need> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [SPEAKS_OF_ABSENCE, SYSTEM_PATH]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let mut needs: Vec<Need> = Vec::new();
    let message = context.cause().text.as_str();
    // CMake gives the path a line of its own.
    let is_its_path =
        |line: &str| line.trim().starts_with("\"/usr/") && PATTERNS[0].is_match(message);
    for line in context.lines().filter(|line| line.contains("/usr/")) {
        let evidence = match PATTERNS[0].is_match(line) {
            true if line == message => Evidence::Named,
            true => Evidence::Guessed,
            false if is_its_path(line) => Evidence::Named,
            false => continue,
        };
        for found in PATTERNS[1].captures_iter(line) {
            let path = Thing::Path(found[1].into());
            if found.get(2).is_none() && needs.iter().all(|known| known.thing != path) {
                needs.push(context.need(path, evidence));
            }
        }
    }
    needs.truncate(MOST_PATHS);
    needs
}
