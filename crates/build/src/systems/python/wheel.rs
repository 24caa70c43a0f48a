//! Finds a built wheel and reads it. It also holds what other crates need to know of wheels' builds.

use std::io::{self, BufRead, BufReader, Read};

use buildmend_host::files;
use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;

pub use super::requirements::ENVIRONMENT_PACKAGES;
pub use super::torch::{DEFAULT_ARCHITECTURES, GPU_STAND_IN, gpu_stand_in};

/// Wheels that are installed under a prefix of their own, for a Python of the user's.
pub struct Staged<'a> {
    pub python: super::UsersPython<'a>,
    pub prefix: &'a Utf8Path,
    /// Their modules' folder, from `prefix`.
    pub site: &'a Utf8Path,
    /// Whether the user has chosen to do without their dependencies.
    pub lacks_dependencies: bool,
}

/// The wheel that a backend left under `out`.
pub(super) fn built_in(out: &Utf8Path) -> Option<Utf8PathBuf> {
    let dist = files::contained(out, "dist")?;
    let name = files::names_in(&dist)
        .into_iter()
        .find(|name| name.ends_with(".whl"))?;
    Some(dist.join(name)).filter(|file| file.symlink_metadata().is_ok_and(|file| file.is_file()))
}

/// The file names of its compiled modules and libraries.
pub(super) fn libraries_in(wheel: &Utf8Path) -> Vec<String> {
    const MOST: usize = 2000;
    let Some(archive) = fs_err::File::open(wheel)
        .ok()
        .and_then(|file| zip::ZipArchive::new(file).ok())
    else {
        return Vec::new();
    };
    let names = archive
        .file_names()
        .flatten()
        .filter_map(|path| Some(path.rsplit('/').next()?.to_owned()));
    names
        .filter(|name| name.ends_with(".so") || name.contains(".so."))
        .take(MOST)
        .collect()
}

pub fn metadata_of(wheel: &Utf8Path) -> Option<String> {
    let mut archive = zip::ZipArchive::new(fs_err::File::open(wheel).ok()?).ok()?;
    let is_metadata = |name: &str| {
        name.split_once('/')
            .is_some_and(|(folder, file)| folder.ends_with(".dist-info") && file == "METADATA")
    };
    let index = (0..archive.len()).find(|&index| {
        archive
            .by_index_raw(index)
            .is_ok_and(|file| file.name().is_ok_and(|name| is_metadata(&name)))
    })?;
    let mut bytes = Vec::new();
    archive
        .by_index(index)
        .ok()?
        .take(16 << 20)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Those of a wheel's modules and metadata that `site` lacks, or has with other contents.
pub fn files_that_differ(wheel: &Utf8Path, site: &Utf8Path) -> io::Result<Vec<Utf8PathBuf>> {
    let mut archive = zip::ZipArchive::new(fs_err::File::open(wheel)?)?;
    let mut differing = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index(index)?;
        let name = member.name()?.into_owned();
        let (top, rest) = name.split_once('/').unwrap_or((&name, ""));
        // An installer writes the rest of the metadata itself, and changes the first lines of scripts.
        let path = match rest
            .strip_prefix("purelib/")
            .or(rest.strip_prefix("platlib/"))
        {
            _ if member.is_dir() || (top.ends_with(".dist-info") && rest != "METADATA") => continue,
            Some(module) if top.ends_with(".data") => module,
            None if top.ends_with(".data") => continue,
            _ => &name,
        };
        let file = site.join(path);
        if !file.is_file() || !have_the_same_bytes(member, fs_err::File::open(&file)?)? {
            differing.push(file);
        }
    }
    Ok(differing)
}

fn have_the_same_bytes(one: impl Read, mut other: impl Read) -> io::Result<bool> {
    let (mut one, mut theirs) = (BufReader::with_capacity(1 << 16, one), Vec::new());
    loop {
        let ours = one.fill_buf()?;
        theirs.clear();
        other
            .by_ref()
            .take(ours.len().max(1) as u64)
            .read_to_end(&mut theirs)?;
        if ours != theirs || ours.is_empty() {
            return Ok(ours == theirs);
        }
        one.consume(theirs.len());
    }
}

/// With their markers as they stand, those of extras too.
pub fn all_dependencies(metadata: &str) -> Vec<String> {
    // As in an e-mail, a header may go on in indented lines, and its name has any case.
    let lines: Vec<&str> = metadata
        .lines()
        .take_while(|line| !line.is_empty())
        .collect();
    let unfolded = lines.join("\n").replace("\n ", " ").replace("\n\t", " ");
    let headers = unfolded.lines().filter_map(|line| line.split_once(':'));
    headers
        .filter(|(name, _)| name.eq_ignore_ascii_case("Requires-Dist"))
        .map(|(_, value)| value.trim().into())
        .collect()
}

/// The requirements that hold with no extra, or else those that only the tests' extra adds.
pub(super) fn dependencies(metadata: &str, for_tests: bool) -> Vec<String> {
    let Ok(extra) = Regex::new(r#"extra\s*==\s*["']([^"']*)["']"#) else {
        return Vec::new();
    };
    let is_wanted = |requirement: &String| match extra.captures(requirement) {
        Some(named) => for_tests && ["test", "tests", "testing"].contains(&&named[1]),
        None => !for_tests,
    };
    let requirements = all_dependencies(metadata).into_iter().filter(is_wanted);
    requirements
        .map(|requirement| {
            extra
                .replace_all(&requirement, "python_version > '0'")
                .into_owned()
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_installed_file_that_is_longer_changed_or_gone_differs_from_the_wheels() {
        let folder = tempfile::tempdir().unwrap();
        let site = Utf8Path::from_path(folder.path()).unwrap();
        let mut wheel = zip::ZipWriter::new(fs_err::File::create(site.join("a.whl")).unwrap());
        for name in [
            "same",
            "longer",
            "a.data/purelib/changed",
            "gone",
            "a.data/scripts/a",
            "a.dist-info/RECORD",
        ] {
            wheel
                .start_file(name, zip::write::SimpleFileOptions::default())
                .unwrap();
            io::Write::write_all(&mut wheel, b"one").unwrap();
        }
        wheel.finish().unwrap();
        for (name, text) in [("same", "one"), ("longer", "one more"), ("changed", "two")] {
            fs_err::write(site.join(name), text).unwrap();
        }
        let expected = ["longer", "changed", "gone"].map(|name| site.join(name));
        assert_eq!(
            files_that_differ(&site.join("a.whl"), site).unwrap(),
            expected
        );
    }

    #[test]
    fn extras_are_left_out_but_for_the_tests() {
        let metadata = "Name: a\nRequires-Dist: six>=1\nRequires-Dist: sphinx; extra == \"docs\"\n\
            Requires-Dist: mock; os_name == 'posix' and extra == 'test'\n\nRequires-Dist: in-the-readme\n";
        assert_eq!(dependencies(metadata, false), ["six>=1"]);
        assert_eq!(
            dependencies(metadata, true),
            ["mock; os_name == 'posix' and python_version > '0'"]
        );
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
