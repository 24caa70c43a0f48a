//! The well-known things that the project's `setup.py` or `build.rs` names. It may probe in silence, and fail later.

use buildmend_model::{Category, Cause};
use regex::Regex;

use crate::need::{Evidence, Need, is_of_a_dependency, well_known};
use crate::observation::Observation;

/// How a script names a header, or a program that tells it where a library is.
const PROBE: &str = r#"["'<]([\w+/-]+\.h(?:pp)?|[\w+-]+[-_]config)["'> ]"#;

pub(super) fn needs(cause: &Cause, observation: &Observation) -> Vec<Need> {
    use Category::{LinkError, MissingHeader, MissingLibrary, MissingPackage, Other};
    let may_follow = matches!(
        cause.category,
        Other | MissingHeader | MissingLibrary | MissingPackage | LinkError
    );
    let Some(probe) = Regex::new(PROBE)
        .ok()
        .filter(|_| may_follow && !is_of_a_dependency(cause))
    else {
        return Vec::new();
    };
    let files = probe
        .captures_iter(&observation.script)
        .filter_map(|found| well_known(&found[1]));
    files
        .map(|file| Need::for_file(file, Evidence::Declared, cause))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_what_a_script_names_only_the_well_known_counts() {
        let script =
            r##"run(["pkg-config", "x"]); depends = ["util.h"]; test("#include <openssl/ssl.h>")"##
                .into();
        let observation = Observation {
            script,
            ..Observation::failing_with(Cause::new(Category::Other, None, 1, "it failed"))
        };
        let named: Vec<String> = needs(&observation.causes[0], &observation)
            .iter()
            .map(ToString::to_string)
            .collect();
        assert_eq!(
            named,
            ["the program pkg-config", "the header openssl/ssl.h"]
        );
    }
}
