//! The packages that a project's README, CI files, Dockerfiles and `debian/control` install. Nothing of those is run.

use buildmend_host::files;
use buildmend_model::names;
use camino::Utf8Path;

const FOLDERS: [&str; 9] = [
    "",
    "debian",
    ".github/workflows",
    ".circleci",
    ".builds",
    ".ci",
    "ci",
    "doc",
    "docs",
];
const NOTES: [&str; 8] = [
    "readme",
    "install",
    "build",
    "compil",
    "hacking",
    "contributing",
    "dockerfile",
    "control",
];
const MOST_FILES: usize = 60;
const MOST_PACKAGES: usize = 80;
/// What CI installs for other ends than a plain build: other compilers, checkers, documents and packaging.
const FOR_OTHER_ENDS: &str = "gcc g++ clang llvm lld mingw musl cross wine qemu valgrind gdb lcov gcovr cppcheck ccache texlive \
    doxygen graphviz pandoc debhelper dh- dpkg devscripts cdbs quilt lintian fakeroot cmake automake meson ninja build-essential git sudo \
    curl wget software-properties python3-pip xvfb linux- libc6 libc++ libstdc++ lib32";

/// Notes also say how to install the project itself, whose name is `own`.
pub fn read(root: &Utf8Path, project: &Utf8Path, own: &str) -> Vec<String> {
    let tops = [project, "".into()]
        .into_iter()
        .take(if project == "" { 1 } else { 2 });
    let paths = tops
        .flat_map(|top| FOLDERS.map(|folder| top.join(folder)))
        .flat_map(|folder| {
            let names = files::contained(root, &folder)
                .map(|folder| files::names_in(&folder))
                .unwrap_or_default();
            names
                .into_iter()
                .filter(|name| may_hold_a_list(name))
                .map(move |name| folder.join(name))
        });
    let mut all = Vec::new();
    for text in paths
        .take(MOST_FILES)
        .filter_map(|path| files::read_contained(root, path))
    {
        for name in packages_in(&text)
            .into_iter()
            .filter(|name| stem(name) != stem(own))
        {
            all.extend((all.len() < MOST_PACKAGES && !all.contains(&name)).then_some(name));
        }
    }
    all
}

/// Whether Debian would have made `package` of the project `own`: `libfrob2-dev` and `frob-utils` of `Frob-1.2`.
pub fn is_made_of(package: &str, own: &str) -> bool {
    let whole = ["-utils", "-tools", "-bin", "-common", "-data"]
        .iter()
        .fold(package, |name, part| name.trim_end_matches(part));
    stem(whole) == stem(own)
}

/// `frob` for `libfrob2-dev` and for `Frob-1.2`.
fn stem(name: &str) -> String {
    let name = name.to_lowercase();
    let bare = name.trim_start_matches("lib").trim_end_matches("-dev");
    bare.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_".contains(c))
        .into()
}

fn may_hold_a_list(name: &str) -> bool {
    let name = name.to_lowercase();
    NOTES.iter().any(|start| name.starts_with(start))
        || name.ends_with(".yml")
        || name.ends_with(".yaml")
}

/// Whatever follows `apt install` or `Build-Depends:`, and anywhere what is named as Debian names headers.
pub fn packages_in(text: &str) -> Vec<String> {
    let (mut found, mut is_in_a_field) = (Vec::new(), false);
    for line in text.replace('\r', "").replace("\\\n", " ").lines() {
        is_in_a_field = line.starts_with("Build-Depends")
            || (is_in_a_field && line.starts_with([' ', '\t', '#']));
        let (mut has_apt, mut is_listing) = (false, is_in_a_field && !line.starts_with('#'));
        for word in line.split(|c: char| c.is_whitespace() || ",`'\"*()[]".contains(c)) {
            let name = word
                .trim_end_matches(['.', ';'])
                .split([':', '='])
                .next()
                .unwrap_or_default();
            let is_a_name = name.len() > 1
                && names::is_package(name)
                && !name.contains(|c: char| c.is_ascii_uppercase());
            let is_wanted = !FOR_OTHER_ENDS
                .split_whitespace()
                .any(|start| name.starts_with(start));
            if is_a_name
                && is_wanted
                && name.starts_with(char::is_alphabetic)
                && (is_listing || name.ends_with("-dev"))
            {
                found.push(name.to_owned());
            }
            has_apt |= ["apt", "apt-get", "aptitude"].contains(&word);
            is_listing |= has_apt && word == "install";
            if !is_in_a_field && (word.ends_with(';') || ["&&", "||", "|", "#"].contains(&word)) {
                (has_apt, is_listing) = (false, false);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_list_is_read_to_the_end_of_its_command_or_field() {
        let listed = |text: &str| packages_in(text).join(" ");
        assert_eq!(
            listed(
                "RUN apt-get -y install --quiet gperf \\\r\n  liba-dev=1.2 clang-15 && make install now"
            ),
            "gperf liba-dev"
        );
        assert_eq!(
            listed("You need `libb2-dev`. Do not install this.\npip install six"),
            "libb2-dev"
        );
        assert_eq!(
            listed("Build-Depends: debhelper (>= 9),\n flex:native,\n libc-dev\nHomepage: none"),
            "flex libc-dev"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn only_plain_names_come_of_any_text(text in r"(apt |install |Build-Depends: |-dev|[a$é;/= \n\\-]){0,20}") {
            prop_assert!(packages_in(&text).iter().all(|name| names::is_package(name)));
        }
    }
}
