//! Finds a built wheel and reads its metadata.

use std::io::Read;

use buildmend_host::files;
use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;

/// The wheel that a backend left under `out`.
pub(super) fn built_in(out: &Utf8Path) -> Option<Utf8PathBuf> {
    let dist = files::contained(out, "dist")?;
    let name = files::names_in(&dist).into_iter().find(|name| name.ends_with(".whl"))?;
    Some(dist.join(name)).filter(|file| file.symlink_metadata().is_ok_and(|file| file.is_file()))
}

pub fn metadata_of(wheel: &Utf8Path) -> Option<String> {
    let mut archive = zip::ZipArchive::new(fs_err::File::open(wheel).ok()?).ok()?;
    let is_metadata = |name: &str| {
        name.split_once('/').is_some_and(|(folder, file)| folder.ends_with(".dist-info") && file == "METADATA")
    };
    let index = (0..archive.len()).find(|&index| {
        archive.by_index_raw(index).is_ok_and(|file| file.name().is_ok_and(|name| is_metadata(&name)))
    })?;
    let mut bytes = Vec::new();
    archive.by_index(index).ok()?.take(16 << 20).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// With their markers as they stand, those of extras too.
pub fn all_dependencies(metadata: &str) -> Vec<String> {
    // As in an e-mail, a header may go on in indented lines, and its name has any case.
    let lines: Vec<&str> = metadata.lines().take_while(|line| !line.is_empty()).collect();
    let unfolded = lines.join("\n").replace("\n ", " ").replace("\n\t", " ");
    let headers = unfolded.lines().filter_map(|line| line.split_once(':'));
    headers
        .filter(|(name, _)| name.eq_ignore_ascii_case("Requires-Dist"))
        .map(|(_, value)| value.trim().into())
        .collect()
}

/// The requirements that hold with no extra, or else those that only the tests' extra adds.
pub(super) fn dependencies(metadata: &str, for_tests: bool) -> Vec<String> {
    let Ok(extra) = Regex::new(r#"extra\s*==\s*["']([^"']*)["']"#) else { return Vec::new() };
    let is_wanted = |requirement: &String| match extra.captures(requirement) {
        Some(named) => for_tests && ["test", "tests", "testing"].contains(&&named[1]),
        None => !for_tests,
    };
    let requirements = all_dependencies(metadata).into_iter().filter(is_wanted);
    requirements.map(|requirement| extra.replace_all(&requirement, "python_version > '0'").into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn extras_are_left_out_but_for_the_tests() {
        let metadata = "Name: a\nRequires-Dist: six>=1\nRequires-Dist: sphinx; extra == \"docs\"\n\
            Requires-Dist: mock; os_name == 'posix' and extra == 'test'\n\nRequires-Dist: in-the-readme\n";
        assert_eq!(dependencies(metadata, false), ["six>=1"]);
        assert_eq!(dependencies(metadata, true), ["mock; os_name == 'posix' and python_version > '0'"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_layout_of_the_headers_gives_the_same_dependencies(
            key in "Requires-Dist|requires-dist", gap in " ?|\n ", before in "|License: a\n  \n  b\n", end in "\n|\r\n",
        ) {
            let metadata = format!("Name: a\n{before}{key}: six{gap}>=1\n\nRequires-Dist: no\n").replace('\n', &end);
            prop_assert_eq!(dependencies(&metadata, false).concat().replace(' ', ""), "six>=1");
        }
    }
}
