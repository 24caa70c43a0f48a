//! What repair learns without a round: from one command, a look-up, or a look ahead.

use serde_json::Value;

use crate::passes::OLD;
use crate::support::{BOOKWORM, Place, each};

fn summary(record: &Value, field: &str) -> (usize, String) {
    let mut fixes = each(&record["fixes"], field);
    fixes.sort_unstable();
    (record["rounds"].as_array().unwrap().len(), fixes.join(", "))
}

#[test]
fn five_forgotten_headers_in_five_files_take_one_more_round() {
    let place = Place::new();
    place.write(&[
        ("p/Makefile", "main: a.o b.o c.o d.o e.o\n\tc++ -o main $^"),
        ("p/a.cc", "uint8_t byte;\nint main() {}"),
        (
            "p/b.cc",
            "#include <cstddef>\ndouble b(double x) { return std::ceil(x); }",
        ),
        (
            "p/c.cc",
            "#include <cstddef>\nint c(int *p) { return std::accumulate(p, p + 1, 0); }",
        ),
        ("p/d.cc", "int d() { return usleep(1); }"),
        (
            "p/e.cc",
            "#include <cstddef>\nint e(char *p) { return std::strlen(p); }",
        ),
    ]);
    let (rounds, flags) = summary(&place.dated("p", OLD).build(&["p"]).passed(), "value");
    assert_eq!(rounds, 2);
    for header in ["cmath", "numeric", "unistd.h", "cstring"] {
        assert!(flags.contains(&format!("-include {header}")), "{flags}");
    }
}

#[test]
fn a_link_gets_the_installed_library_that_has_its_symbol_unless_the_project_has_that_too() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("p/Makefile", "main: main.o"),
        (
            "p/main.c",
            "#include <bzlib.h>\nint main(void) { return !BZ2_bzlibVersion(); }",
        ),
    ]);
    let record = place.dated("p", OLD).build(&["p", BOOKWORM]).passed();
    assert_eq!(summary(&record, "value"), (3, ", -lbz2".into()));

    place.write(&[
        ("q/Makefile", "main: main.o"),
        (
            "q/main.c",
            "unsigned long crc32(void);\nint main(void) { return crc32(); }",
        ),
        ("q/forgotten.c", "unsigned long crc32(void) { return 0; }"),
    ]);
    let record = place.dated("q", OLD).build(&["q", BOOKWORM]).failed();
    assert_eq!(summary(&record, "value"), (1, String::new()));
}

#[test]
fn the_headers_of_one_file_and_the_library_of_its_link_come_together() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("p/Makefile", "main: main.o\n\tcc -o main main.o -llz4"),
        (
            "p/main.c",
            "#include <bzlib.h>\n#include <sodium.h>\nint main(void) {}",
        ),
    ]);
    let record = place.build(&["p", BOOKWORM]).passed();
    assert_eq!(
        summary(&record, "name"),
        (2, "libbz2-dev, liblz4-dev, libsodium-dev".into())
    );
}

#[test]
fn a_configure_script_that_names_one_need_at_a_time_takes_three_rounds() {
    needs_namespaces!();
    let configure = r##"#!/bin/sh
has() { echo "#include <$1>" | cc -E - >/dev/null 2>&1; }
has readline/readline.h || echo "checking for readline/readline.h... no"
for header in bzlib.h sodium.h lz4.h zstd.h; do
    has $header || { echo "configure: error: $header is required"; exit 1; }
done
echo 'main: main.c' >Makefile"##;
    let place = Place::new();
    place.write(&[
        ("p/configure", configure),
        ("p/main.c", "int main(void) {}"),
    ]);
    let record = place.build(&["p", BOOKWORM]).passed();
    assert_eq!(
        summary(&record, "name"),
        (
            3,
            "libbz2-dev, liblz4-dev, libsodium-dev, libzstd-dev".into()
        )
    );
}

#[test]
fn a_guess_that_the_build_merely_ran_is_dropped() {
    needs_namespaces!();
    let place = Place::new();
    let script = "[ -e /usr/include/bzlib.h ] && found=yes\n! command -v gperf >/dev/null || gperf --version\n\
        [ -n \"$found\" ] || { echo Sorry.; exit 1; }";
    let record = place
        .script_project("p", script)
        .build(&["p", BOOKWORM, "--no-cache"])
        .passed();
    assert_eq!(each(&record["fixes"], "name"), ["libbz2-dev"]);
    assert_eq!(each(&record["dropped"], "name"), ["gperf"]);
}

#[test]
fn a_header_of_an_empty_submodule_is_not_taken_from_a_package() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("p/Makefile", "CFLAGS = -Ideps/parser\nmain: main.c"),
        ("p/main.c", "#include <ini.h>\nint main(void) {}"),
        ("p/.gitmodules", "[submodule \"deps/parser\"]\n\tpath = deps/parser\n\turl = https://code.example/parser"),
    ]);
    place
        .shell("mkdir -p p/deps/parser; tar czf p.tar.gz p")
        .exits(0);
    let record = place.build(&["p.tar.gz", BOOKWORM]).failed();
    assert_eq!(summary(&record, "name"), (1, String::new()));
    assert_eq!(record["rounds"][0]["causes"][0]["subject"], "deps/parser");
}

#[test]
fn an_error_in_what_the_build_fetched_is_that_dependencys() {
    let place = Place::new();
    let lists = "cmake_minimum_required(VERSION 3.24)\nproject(p C)\ninclude(FetchContent)\n\
        FetchContent_Declare(frob URL ${CMAKE_SOURCE_DIR}/frob.tar)\nFetchContent_MakeAvailable(frob)";
    place.write(&[
        ("p/CMakeLists.txt", lists),
        ("frob/CMakeLists.txt", "add_library(frob frob.c)"),
        ("frob/frob.c", "int frob(void) { return }"),
    ]);
    place.shell("tar cf p/frob.tar frob").exits(0);
    let said = place.run(&["build", "p"]).exits(1).stdout;
    assert!(
        said.contains("The fault is in its dependency frob") && !said.contains("its own code"),
        "{said}"
    );
}
