//! What repair learns from a project's own files, and from the probes of its configure step.

use serde_json::Value;

use crate::support::{BOOKWORM, Place, each};

const USES_BOTH: &str = "#include <sodium.h>\n#include <zstd.h>\nint main(void) { return 0; }\n";
/// Nothing that it asks for shows in a trace, and its message names nothing.
const LISTS_A_DIRECTORY: &str =
    "ls /usr/include | grep -q '^sodium' || { echo 'Sorry.'; exit 1; }\ncc -c main.c";

fn repaired(files: &[(&str, &str)]) -> Value {
    Place::new().write(files).build(&["p", BOOKWORM]).passed()
}

fn summary(record: &Value) -> (usize, String) {
    let mut names = each(&record["fixes"], "name");
    names.sort_unstable();
    (record["rounds"].as_array().unwrap().len(), names.join(" "))
}

#[test]
fn required_by_cmake() {
    needs_namespaces!();
    let lists = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nfind_package(PkgConfig REQUIRED)\nfind_package(BZip2)\n\
        pkg_check_modules(A REQUIRED libsodium)\npkg_check_modules(B REQUIRED libzstd)\nadd_executable(main main.c)";
    let record = repaired(&[("p/CMakeLists.txt", lists), ("p/main.c", USES_BOTH)]);
    assert_eq!(
        summary(&record),
        (1, "libsodium-dev libzstd-dev pkg-config".into())
    );
}

#[test]
fn required_by_meson_and_never_reached() {
    needs_namespaces!();
    let text = "project('p', 'c')\nexecutable('main', 'main.c')\ndependency('libsodium')\ndependency('libzstd')\n\
        subdir_done()\ndependency('liblz4')";
    let record = repaired(&[("p/meson.build", text), ("p/main.c", USES_BOTH)]);
    assert_eq!(
        summary(&record),
        (1, "libsodium-dev libzstd-dev pkg-config".into())
    );
    assert_eq!(each(&record["dropped"], "name"), ["liblz4-dev"]);
}

#[test]
fn listed_in_the_readme() {
    needs_namespaces!();
    let readme =
        "Run `sudo apt install libsodium-dev libbz2-dev no-such-package && touch /build/out/ran`.";
    let main = USES_BOTH.replace("zstd", "stdio");
    let record = repaired(&[
        ("p/README.md", readme),
        ("p/build.sh", LISTS_A_DIRECTORY),
        ("p/main.c", &main),
    ]);
    assert_eq!(summary(&record).1, "libsodium-dev");
}

#[test]
fn readme_that_installs_the_project_itself() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("sodium-1.0/README", "apt install libsodium-dev"),
        ("sodium-1.0/build.sh", LISTS_A_DIRECTORY),
    ]);
    assert!(
        each(
            &place.build(&["sodium-1.0", BOOKWORM]).failed()["packages"],
            "name"
        )
        .iter()
        .all(|name| !name.contains("sodium"))
    );
}

#[test]
fn package_named_by_the_message() {
    needs_namespaces!();
    let script = LISTS_A_DIRECTORY.replace(
        "Sorry.",
        "Error: no crypto. On Debian it is in libsodium-dev.",
    );
    let record = repaired(&[
        ("p/build.sh", &script),
        ("p/main.c", &USES_BOTH.replace("zstd", "stdio")),
    ]);
    assert_eq!(summary(&record), (2, "libsodium-dev".into()));
}

#[test]
fn header_of_a_common_name_after_a_probe_that_failed() {
    needs_namespaces!();
    let script = "echo '-- Could NOT find JSON-C'\ncc -c main.c";
    let record = repaired(&[("p/build.sh", script), ("p/main.c", "#include <json.h>")]);
    assert_eq!(summary(&record), (2, "CPATH libjson-c-dev".into()));
}

#[test]
fn one_of_several_alternatives() {
    needs_namespaces!();
    let text = "project('p', 'c')\na = dependency('nowhere', required: false)\nb = dependency('libsodium', required: false)\n\
        c = dependency('libzstd', required: false)\nif not (a.found() or b.found() or c.found())\nerror('No backend.')\nendif\n\
        executable('main', 'main.c')";
    let record = repaired(&[
        ("p/meson.build", text),
        ("p/main.c", "int main(void) { return 0; }"),
    ]);
    let (_, fixes) = summary(&record);
    assert!(
        fixes.contains("libsodium-dev") != fixes.contains("libzstd-dev"),
        "{fixes}"
    );
}

#[test]
fn missing_m4_macro() {
    needs_namespaces!();
    let text = "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAM_PATH_GPG_ERROR\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    let files = [
        ("p/configure.ac", text),
        ("p/Makefile.am", "bin_PROGRAMS = main"),
        ("p/main.c", "int main(void) { return 0; }"),
    ];
    assert_eq!(summary(&repaired(&files)), (2, "libgpg-error-dev".into()));
}

#[test]
fn modules_for_generators() {
    needs_namespaces!();
    let makefile = "main: perl python main.c\n\tcc -o main main.c\nperl:\n\tperl -MYAML::Tiny -e1\npython:\n\tpython3 -c 'import six'";
    let record = repaired(&[
        ("p/Makefile", makefile),
        ("p/main.c", "int main(void) { return 0; }"),
    ]);
    assert_eq!(summary(&record).1, "libyaml-tiny-perl python3-six");
}

#[test]
fn header_that_needs_its_own_directory() {
    needs_namespaces!();
    let record = repaired(&[
        ("p/Makefile", "CFLAGS = -O\nmain: main.c"),
        (
            "p/main.c",
            "#include <netlink/version.h>\nint main(void) {}",
        ),
    ]);
    assert_eq!(record["env"]["CPATH"], "/usr/include/libnl3");
}

#[test]
fn header_that_many_packages_keep_a_copy_of() {
    needs_namespaces!();
    let record = repaired(&[
        ("p/Makefile", "main: main.c"),
        ("p/main.c", "#include <lua.h>\nint main(void) {}"),
    ]);
    assert!(
        record["env"]["CPATH"]
            .as_str()
            .unwrap()
            .starts_with("/usr/include/lua5."),
        "{}",
        record["fixes"]
    );
}

#[test]
fn several_packages_in_the_summary_of_cmake() {
    needs_namespaces!();
    let lists = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\ninclude(FeatureSummary)\nforeach(name BZip2 LibLZMA)\n\
        find_package(${name})\nset_package_properties(${name} PROPERTIES TYPE REQUIRED)\nendforeach()\n\
        feature_summary(WHAT ALL FATAL_ON_MISSING_REQUIRED_PACKAGES)\nadd_executable(main main.c)";
    let record = repaired(&[
        ("p/CMakeLists.txt", lists),
        ("p/main.c", "int main(void) {}"),
    ]);
    assert_eq!(summary(&record), (2, "libbz2-dev liblzma-dev".into()));
}

#[test]
fn config_script_that_debian_has_dropped() {
    needs_namespaces!();
    let configure = "#!/bin/sh\nfreetype-config --libs >/dev/null 2>&1 && exec echo 'main: main.c' >Makefile\n\
        echo 'checking for freetype-config... no'; echo 'configure: error: no way'; exit 1";
    let record = repaired(&[
        ("p/configure", configure),
        ("p/main.c", "int main(void) {}"),
    ]);
    assert!(
        each(&record["fixes"], "name").contains(&"freetype"),
        "{}",
        record["fixes"]
    );
}

#[test]
fn manual_page_whose_dtd_is_named_by_its_address() {
    needs_namespaces!();
    let page = r#"<!DOCTYPE para PUBLIC "-//OASIS//DTD DocBook XML V4.5//EN" "http://www.oasis-open.org/docbook/xml/4.5/docbookx.dtd">
        <para>&eacute;</para>"#;
    let makefile = "main: main.c\n\txmllint --nonet --noout --valid page.xml\n\tcc -o main main.c";
    let record = repaired(&[
        ("p/Makefile", makefile),
        ("p/page.xml", page),
        ("p/main.c", "int main(void) {}"),
    ]);
    assert!(
        each(&record["fixes"], "name").contains(&"docbook-xml"),
        "{}",
        record["fixes"]
    );
}

#[test]
fn an_unknown_macro_is_named_though_autoconf_blames_one_of_its_own() {
    needs_namespaces!();
    let script = "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n\
        FROB_CHECK([1.0], [AC_MSG_ERROR([no frob])])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    let record = Place::new()
        .write(&[("p/configure.ac", script), ("p/Makefile.am", "")])
        .build(&["p", BOOKWORM, "--no-repair"])
        .failed();
    let cause = &record["rounds"][0]["causes"][0];
    assert!(cause["text"].as_str().unwrap().ends_with("AC_MSG_ERROR"));
    assert_eq!(cause["subject"], "FROB_CHECK");
}
