//! Projects from Debian's index of sources: the dependents of a library, or any that are in C or C++.

use std::collections::HashMap;

use buildmend_model::{Base, Error, Result};
use buildmend_provision::{Provisioner, SourceIndex, SourcePackage};

use super::Pick;

/// The starts of build dependencies that show a package to be in another language.
const OF_OTHER_LANGUAGES: [&str; 20] = [
    "ghc",
    "haskell-",
    "ocaml",
    "dh-ocaml",
    "golang",
    "dh-golang",
    "cargo",
    "rustc",
    "dh-cargo",
    "r-base",
    "dh-r",
    "default-jdk",
    "gem2deb",
    "perl-xs-dev",
    "dh-php",
    "fp-compiler",
    "gnat",
    "erlang",
    "dh-octave",
    "nodejs",
];

pub(super) fn sources(
    provisioner: &Provisioner,
    base: &Base,
    library: Option<&str>,
    pick: Pick,
) -> Result<Vec<String>> {
    let index = SourceIndex::of(provisioner, base)?;
    let all: Vec<(SourcePackage<'_>, Vec<&str>)> = index
        .packages()
        .map(|package| (package, package.build_dependencies(false).collect()))
        .collect();
    let maker = library
        .map(|name| name.trim_start_matches("debian:"))
        .map(|name| {
            let makes = |binary: &str| {
                all.iter()
                    .map(|(package, _)| *package)
                    .find(|package| package.binaries().any(|own| own == binary))
            };
            let found = index.find(name).or_else(|| {
                [name.into(), format!("{name}-dev"), format!("lib{name}-dev")]
                    .iter()
                    .find_map(|binary| makes(binary))
            });
            found.ok_or_else(|| {
                Error::input(
                    format!("Debian has no package named {name}"),
                    "name its source or its -dev package; for a crate, add --dump",
                )
            })
        });
    let maker = maker.transpose()?;
    let libraries: Vec<&str> = maker
        .iter()
        .flat_map(|maker| maker.binaries())
        .filter(|name| name.ends_with("-dev") || name.starts_with("python3-"))
        .collect();
    let is_wanted = |(package, needed): &&(SourcePackage<'_>, Vec<&str>)| match maker {
        Some(maker) => {
            package.name() != maker.name() && needed.iter().any(|name| libraries.contains(name))
        }
        None => {
            package.is_compiled()
                && !needed.iter().any(|name| {
                    OF_OTHER_LANGUAGES
                        .iter()
                        .any(|start| name.starts_with(start))
                })
        }
    };
    // The index says nothing of users, so a package counts for the others that are built with it.
    let mut users: HashMap<&str, u64> = HashMap::new();
    all.iter()
        .flat_map(|(_, needed)| needed)
        .for_each(|name| *users.entry(name).or_default() += 1);
    let ranked = all.iter().filter(is_wanted).map(|(package, _)| {
        (
            package.binaries().filter_map(|name| users.get(name)).sum(),
            package.name().to_owned(),
            format!("debian:{}", package.name()),
        )
    });
    let picked = pick.among(ranked.collect());
    if picked.is_empty() {
        return Err(Error::input(
            format!(
                "no source of Debian's is built with {}",
                library.unwrap_or_default()
            ),
            "list its dependents with --projects",
        ));
    }
    Ok(picked)
}
