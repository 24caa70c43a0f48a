//! Which file make is to read.

use buildmend_model::{Error, Request, Result};

use crate::systems::Folder;

pub(super) const USUAL: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
/// What a Makefile for this platform is named after, the closest first.
const PLATFORMS: [&[&str]; 4] = [
    &["linux", "lnx", "gnulinux"],
    &["unix", "unx", "posix"],
    &["gcc", "g++", "gnu", "generic"],
    &["cc", "clang"],
];
/// Beside those, such a name may only have these.
const NEUTRAL: [&str; 4] = ["64", "64bit", "make", "mk"];

/// Those of `names` that are the closest to this platform, as `Makefile.linux` is, or `frob-unix.mak`.
pub(super) fn for_linux(names: Vec<String>) -> Vec<String> {
    let rank = |name: &String| {
        let name = name.to_lowercase();
        let after = name
            .strip_prefix("makefile")
            .map(|rest| rest.trim_start_matches(['.', '_', '-']));
        let before = || {
            name.strip_suffix(".mak")
                .or(name.strip_suffix(".mk"))
                .or(name.strip_suffix(".makefile"))?
                .rsplit(['.', '_', '-'])
                .next()
        };
        let platform = after
            .map(|rest| rest.trim_end_matches(".mak").trim_end_matches(".mk"))
            .or_else(before)?;
        let platform = platform.replace(std::env::consts::ARCH, "64");
        let words = platform
            .split(['.', '_', '-'])
            .filter(|word| !NEUTRAL.contains(word));
        let places: Option<Vec<usize>> = words
            .map(|word| {
                PLATFORMS
                    .iter()
                    .position(|known| known.contains(&word.trim_end_matches("64")))
            })
            .collect();
        places.filter(|places| !places.is_empty())
    };
    let best = names.iter().filter_map(rank).min();
    names
        .into_iter()
        .filter(|name| best.is_some() && rank(name) == best)
        .collect()
}

/// The one that make has to be told of, if it would not find one by itself and the user has named none.
pub(super) fn unusual(folder: &Folder, request: &Request) -> Result<Option<String>> {
    let is_named = request.arguments.iter().any(|word| {
        ["-f", "--file", "--makefile", "-C"]
            .iter()
            .any(|flag| word.starts_with(flag))
    });
    if is_named || USUAL.iter().any(|name| folder.has(name)) {
        return Ok(None);
    }
    let mut all = for_linux(folder.names());
    if all.len() > 1 {
        let listed: Vec<String> = all.iter().map(|name| format!("-- -f {name}")).collect();
        return Err(Error::input(
            "several Makefiles suit this platform",
            format!("choose one: {}", listed.join(", ")),
        ));
    }
    Ok(all.pop())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_closest_platform_counts() {
        let chosen = |names: &str| for_linux(names.split(' ').map(Into::into).collect()).join(" ");
        assert_eq!(
            chosen("Makefile.win Makefile.gcc makefile.Linux Makefile.linux-arm"),
            "makefile.Linux"
        );
        assert_eq!(
            chosen("frob-unix.mak frob-msvc.mak rules.mk"),
            "frob-unix.mak"
        );
        assert_eq!(
            chosen("Makefile.clang Makefile.g++ Makefile.icc"),
            "Makefile.g++"
        );
        assert_eq!(
            chosen("Makefile.linux-clang Makefile_Linux64_gcc Makefile.win-gcc"),
            "Makefile_Linux64_gcc"
        );
        assert_eq!(chosen("Makefile.am Makefile.dos linux.c"), "");
    }
}
