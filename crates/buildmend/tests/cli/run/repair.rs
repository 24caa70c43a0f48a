//! A command is run again only when the machine was at fault, and goes on from what it had built.

use super::{NEEDS_DOTCONF, in_app};
use crate::mirror::Mirror;
use crate::support::Place;

const COUNTING: &str = "all: first.o app\nfirst.o:\n\techo >>compiles; touch first.c; cc -c first.c\napp: app.c\n\techo >>rounds; cc app.c -o app -ldotconf";

fn lines_in(place: &Place, file: &str) -> usize {
    std::fs::read_to_string(place.path("app").join(file))
        .unwrap()
        .lines()
        .count()
}

#[test]
fn what_is_missing_is_added_once_and_the_build_goes_on() {
    let place = Place::new();
    place.write(&[("app/Makefile", COUNTING), ("app/app.c", NEEDS_DOTCONF)]);
    let ran = in_app(&place, "run -- make").exits(0);
    assert!(
        ran.stderr.contains("buildmend: + libdotconf-dev") && !ran.stdout.contains("buildmend"),
        "{}",
        ran.stderr
    );
    assert_eq!(
        (lines_in(&place, "compiles"), lines_in(&place, "rounds")),
        (1, 2)
    );
    assert_eq!(
        in_app(&place, "rm app; run -- make; run -- ./app")
            .exits(0)
            .stderr,
        ""
    );
}

#[test]
fn a_mistake_in_the_code_or_a_failed_test_ends_at_once() {
    let place = Place::new();
    // A workaround would mend these in old code.
    place.write(&[
        ("app/loose.cc", "int *f(void *p) { return p; }"),
        (
            "app/math.c",
            "#include <math.h>\nint main(int n, char **v) { return sqrt(n); }",
        ),
        ("app/own.c", "#include \"dotconf.h\""),
        ("app/include/dotconf.h", ""),
        (
            "app/tests/CTestTestfile.cmake",
            "add_test(a sh -c \"figlet a\")",
        ),
        (
            "app/typo/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)\nproject(a C)\nadd_executible(a a.c)",
        ),
        ("app/CMakeLists.txt", ""),
    ]);
    in_app(&place, "find . -exec touch -d 2001-01-01 {} +").exits(0);
    for command in [
        "c++ -c loose.cc",
        "cc math.c",
        "cc -c own.c",
        "ctest --test-dir tests --output-on-failure",
        "cmake -S typo -B build",
    ] {
        let ran = in_app(
            &place,
            &format!("rm -f rounds; run -- sh -c 'echo >>rounds; {command}'"),
        );
        assert!(
            ran.code != 0 && lines_in(&place, "rounds") == 1,
            "{command}: {}",
            ran.stderr
        );
        assert!(
            !ran.stderr.contains("buildmend: +"),
            "{command}: {}",
            ran.stderr
        );
    }
}

#[test]
fn a_command_that_read_its_input_is_not_run_again() {
    let place = Place::new();
    place.write(&[("app/app.c", NEEDS_DOTCONF)]);
    let script = "run -- sh -c 'echo >>rounds; cc -c -xc -' <app.c";
    let ran = in_app(&place, script).exits(1);
    assert!(ran.stderr.contains("has read its input"), "{}", ran.stderr);
    assert_eq!(lines_in(&place, "rounds"), 1);
    in_app(&place, script).exits(0);
    // One that is not there has read nothing.
    assert_eq!(
        in_app(&place, "echo up | run -- figlet -f term")
            .exits(0)
            .stdout,
        "up\n"
    );
    assert!(
        in_app(&place, "run -- no-such-thing")
            .exits(127)
            .stderr
            .contains("there is no command no-such-thing")
    );
}

#[test]
fn cmake_and_meson_look_again_and_keep_the_users_options() {
    let cmake = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\ninclude(CheckIncludeFile)\n\
        check_include_file(dotconf.h HAS_IT)\nfind_library(IT dotconf)\nadd_executable(app app.c)\n\
        if(HAS_IT AND IT AND MINE)\ntarget_link_libraries(app ${IT})\nendif()";
    let meson = "project('app', 'c')\ncc = meson.get_compiler('c')\n\
        it = cc.has_header('dotconf.h') and get_option('werror') ? cc.find_library('dotconf') : []\nexecutable('app', 'app.c', dependencies: it)";
    for (file, text, configure) in [
        (
            "app/CMakeLists.txt",
            cmake,
            "cmake -B build -G Ninja -DMINE=ON",
        ),
        ("app/meson.build", meson, "meson setup build -Dwerror=true"),
    ] {
        let place = Place::new();
        place.write(&[(file, text), ("app/app.c", NEEDS_DOTCONF)]);
        in_app(
            &place,
            &format!("run -- {configure}; cd build; run -- ninja; run -- ./app"),
        )
        .exits(0);
    }
}

#[test]
fn a_configure_script_that_was_made_without_a_macro_is_made_again() {
    needs_namespaces!();
    let place = Place::new();
    let script = "AC_INIT([app], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nPKG_CHECK_MODULES([IT], [dotconf])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    place.write(&[
        ("app/configure.ac", script),
        (
            "app/Makefile.am",
            "bin_PROGRAMS = app\napp_LDADD = $(IT_LIBS)\n",
        ),
        ("app/app.c", NEEDS_DOTCONF),
    ]);
    in_app(&place, "run --base debian:bookworm -- autoreconf -i; run -- ./configure; run -- make; run -- ./app").exits(0);
}

#[test]
fn a_command_has_the_fixes_of_the_last_build_but_not_its_workarounds() {
    let place = Place::new();
    place.write(&[
        (
            "app/Makefile",
            "all:\n\tcc app.c -o app -ldotconf\n\tc++ -c loose.cc",
        ),
        ("app/app.c", NEEDS_DOTCONF),
        ("app/loose.cc", "int *f(void *p) { return p; }"),
    ]);
    place
        .build(&["app", "--no-cache", "--workarounds"])
        .passed();
    let ran = in_app(&place, "run --no-repair -- make").exits(2);
    assert!(
        place.path("app/app").exists()
            && ran
                .stderr
                .contains("no command of yours gets: CXXFLAGS += -fpermissive"),
        "{}",
        ran.stderr
    );
}

#[test]
fn cargo_gets_its_crates_as_its_manifest_changes_and_keeps_its_target_folder() {
    let place = Place::new();
    let script = r#"fn main() { assert!(std::process::Command::new("cc").args(["-c", "c.c"]).status().unwrap().success()); }"#;
    place.cargo_project(
        "app",
        "[workspace]\n[dependencies]\nitoa = '=1.0.15'\n",
        &[
            ("build.rs", script),
            ("c.c", NEEDS_DOTCONF),
            (".gitignore", "c.o"),
        ],
    );
    in_app(
        &place,
        "run -- cargo build; test -d target -a -f Cargo.lock",
    )
    .exits(0);
    let ran = in_app(
        &place,
        r#"echo "ryu = '=1.0.20'" >>Cargo.toml; run -- cargo build"#,
    )
    .exits(0);
    assert!(
        ran.stderr.contains("Compiling ryu") && !ran.stderr.contains("Compiling itoa"),
        "{}",
        ran.stderr
    );
    let ran = in_app(&place, "echo '[' >>Cargo.toml; run -- cargo build").exits(101);
    assert!(ran.stderr.contains("Cargo.toml"), "{}", ran.stderr);
}

#[test]
fn a_download_needs_the_same_consent_as_in_a_build() {
    let (place, mirror) = (Place::new(), Mirror::start());
    mirror.files().write(&[("data", "fetched")]);
    let url = mirror.url("data");
    let host = url.split('/').nth(2).unwrap();
    place.write(&[("app/get.cmake", &format!("file(DOWNLOAD {url} data STATUS s)\nif(NOT s MATCHES ^0)\nmessage(FATAL_ERROR ${{s}})\nendif()")), ("app/CMakeLists.txt", "")]);
    let ran = in_app(&place, "run -- cmake -P get.cmake").exits(1);
    assert!(
        ran.stderr.contains(&format!("--allow-host {host}")) && mirror.requests().is_empty(),
        "{}",
        ran.stderr
    );
    let ran = in_app(
        &place,
        &format!("run --allow-host {host} -- cmake -P get.cmake; cat data"),
    )
    .exits(0);
    assert_eq!(ran.stdout, "fetched");
}
