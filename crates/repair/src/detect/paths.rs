//! The files and folders under `/usr` of which a message may be saying that they are not there.

use buildmend_model::Cause;
use regex::Regex;

use crate::need::{Evidence, Need, Thing};
use crate::observation::Observation;

const MOST_PATHS: usize = 3;
const SPEAKS_OF_ABSENCE: &str = r"(?i)no such file|exist|which is not an?\b|missing|not found|no rule to make|(?:not|n't|unable to|failed to) (?:find|open|load|read|stat|access)";
/// A path that a package might supply. With a colon and a number after it, it is the place of a fault instead.
const SYSTEM_PATH: &str =
    r"(?:^|[^\w./-]|file://)(/usr/(?:share|include|lib|libexec|src)/[\w./+@-]*[\w+])(:\d)?";

pub(super) fn needs(cause: &Cause, _: &Observation) -> Vec<Need> {
    absent_paths(cause)
        .into_iter()
        .map(|path| Need::new(Thing::Path(path), Evidence::Guessed, cause))
        .collect()
}

fn absent_paths(cause: &Cause) -> Vec<String> {
    let lines = std::iter::once(&cause.text).chain(cause.context.iter().map(|near| &near.text));
    let lines: Vec<&String> = lines.filter(|line| line.contains("/usr/")).collect();
    let patterns =
        (!lines.is_empty()).then(|| (Regex::new(SPEAKS_OF_ABSENCE), Regex::new(SYSTEM_PATH)));
    let Some((Ok(absence), Ok(path))) = patterns else {
        return Vec::new();
    };
    let named = lines
        .into_iter()
        .filter(|line| absence.is_match(line))
        .flat_map(|line| path.captures_iter(line));
    let mut paths: Vec<String> = named
        .filter(|found| found.get(2).is_none())
        .map(|found| found[1].into())
        .collect();
    paths.dedup();
    paths.truncate(MOST_PATHS);
    paths
}

#[cfg(test)]
mod tests {
    use buildmend_model::Category;

    use super::*;

    #[test]
    fn a_system_path_counts_where_it_is_said_to_be_absent() {
        let absent = |text| absent_paths(&Cause::new(Category::Other, None, 1, text));
        assert_eq!(
            absent("[Errno 2] No such file or directory: '/usr/share/a/b.xml'"),
            ["/usr/share/a/b.xml"]
        );
        assert_eq!(
            absent("make: *** No rule to make target '/usr/lib/liba.a', needed by 'b'."),
            ["/usr/lib/liba.a"]
        );
        assert_eq!(
            absent("failed to load external entity file:///usr/share/a.xsl."),
            ["/usr/share/a.xsl"]
        );
        assert_eq!(
            absent("add_subdirectory given source \"/usr/src/a\" which is not an"),
            ["/usr/src/a"]
        );
        for idle in [
            "/usr/include/a.h:3:10: fatal error: b.h: No such file or directory",
            "/usr/bin/ld: cannot find -la",
            "cannot open /opt/usr/share/a.xml",
            "/usr/share/a.xml is malformed",
        ] {
            assert_eq!(absent(idle), [""; 0], "{idle}");
        }
    }
}
