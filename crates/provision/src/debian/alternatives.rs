//! Makes the links that packages' install scripts would have made, by reading the scripts and running none.

use std::collections::BTreeMap;

use buildmend_host::files;
use buildmend_model::{Result, names};
use camino::{Utf8Component, Utf8Path};

/// Raise it when the same scripts come to give other links, so that overlays are made again.
pub(super) const VERSION: u32 = 2;

/// Each link that `scripts` give to `update-alternatives`, and its target of highest priority.
fn declared(scripts: &str) -> BTreeMap<String, String> {
    let mut best: BTreeMap<String, (i64, String)> = BTreeMap::new();
    for command in commands(scripts) {
        let words: Vec<&str> = command
            .split_whitespace()
            .map(|word| word.trim_matches(['"', '\'', ';']))
            .collect();
        let priority = words
            .windows(5)
            .find(|words| words[0] == "--install")
            .map(|words| words[4].parse().unwrap_or(0));
        let Some(priority) = priority else { continue };
        for declaration in words
            .windows(4)
            .filter(|words| matches!(words[0], "--install" | "--slave"))
        {
            let (link, target) = (declaration[1], declaration[3]);
            if is_plain_path(link)
                && is_plain_path(target)
                && best.get(link).is_none_or(|(other, _)| *other < priority)
            {
                best.insert(link.into(), (priority, target.into()));
            }
        }
    }
    best.into_iter()
        .map(|(link, (_, target))| (link, target))
        .collect()
}

/// The lines that run `update-alternatives`, with the values of the variables that were plainly assigned above them.
fn commands(scripts: &str) -> Vec<String> {
    let mut variables: BTreeMap<String, String> = BTreeMap::new();
    let mut commands = Vec::new();
    for line in scripts.replace("\\\n", " ").lines() {
        if line.starts_with("#!") {
            variables.clear();
        } else if let Some((name, value)) = line
            .trim()
            .split_once('=')
            .filter(|(name, _)| names::is_variable(name))
        {
            variables.insert(name.into(), value.trim_matches('"').into());
        } else if line.contains("update-alternatives") {
            let mut command = line.to_owned();
            // In reverse order, `$version` comes before `$ver`.
            for (name, value) in variables
                .iter()
                .rev()
                .filter(|(_, value)| names::is_version(value))
            {
                command = command
                    .replace(&format!("${{{name}}}"), value)
                    .replace(&format!("${name}"), value);
            }
            commands.push(command);
        }
    }
    commands
}

/// Absolute, with nothing for a shell to expand and no step upward.
fn is_plain_path(path: &str) -> bool {
    let climbs = Utf8Path::new(path)
        .components()
        .any(|part| part == Utf8Component::ParentDir);
    path.starts_with('/') && !path.starts_with("//") && !path.contains(['$', '`']) && !climbs
}

pub(super) fn link(overlay: &Utf8Path, scripts: &str) -> Result<()> {
    for (link, target) in declared(scripts) {
        let link = Utf8Path::new(&link[1..]);
        let (Some(folder), Some(name)) = (link.parent(), link.file_name()) else {
            continue;
        };
        // The folder is made only below one that is known to lie within the overlay.
        let existing = folder
            .ancestors()
            .find(|above| overlay.join(above).symlink_metadata().is_ok());
        if existing
            .and_then(|above| files::contained(overlay, above))
            .is_some_and(|above| above.is_dir())
        {
            fs_err::create_dir_all(overlay.join(folder))?;
            let link = overlay.join(folder).join(name);
            if link.symlink_metadata().is_err() {
                fs_err::os::unix::fs::symlink(target, link)?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_highest_priority_wins_and_unknown_paths_are_passed_over() {
        let scripts = "update-alternatives --install /usr/bin/mpicc mpi /usr/bin/mpicc.mpich 40\n\
            update-alternatives --quiet \\\n --install /usr/bin/mpicc mpi /usr/bin/mpicc.openmpi 50 \\\n\
            \t--slave /usr/bin/mpicxx mpicxx \"/usr/bin/mpic++.openmpi\"\n\
            update-alternatives --install /usr/bin/$tool $tool $home/bin/$tool 1700\n\
            update-alternatives --install /usr/../../etc/x x /usr/bin/x 1\n";
        let links: Vec<_> = declared(scripts)
            .into_iter()
            .map(|(link, target)| format!("{link} {target}"))
            .collect();
        assert_eq!(
            links,
            [
                "/usr/bin/mpicc /usr/bin/mpicc.openmpi",
                "/usr/bin/mpicxx /usr/bin/mpic++.openmpi"
            ]
        );
    }

    #[test]
    fn a_version_in_a_variable_is_filled_in_for_its_own_script() {
        let install =
            "update-alternatives --install /usr/bin/NAME NAME /usr/bin/NAME-$ver ${prio}\n";
        let scripts = format!(
            "ver=1.16\nprio=34\n{}#!/bin/sh\n{}",
            install.replace("NAME", "a"),
            install.replace("NAME", "b")
        );
        assert_eq!(
            Vec::from_iter(declared(&scripts).into_values()),
            ["/usr/bin/a-1.16"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_script_declares_a_link_outside_the_overlay(words in r"((--install|--slave|/|/a|//a|/a/\.\.|/é|\$x|1|\\\n) ){0,8}") {
            for link in declared(&format!("update-alternatives --install {words}")).keys() {
                let place = Utf8Path::new("/overlay").join(&link[1..]);
                prop_assert!(place.starts_with("/overlay") && !link.contains(".."), "{}", link);
            }
        }
    }
}
