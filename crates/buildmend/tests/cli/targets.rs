//! Building for other machines, with their own libraries.

use serde_json::Value;

use crate::support::{BOOKWORM, Place, each, id};

const ARM: &str = "--target=aarch64-linux-gnu";
const OF_ZLIB: &str = "#include <zlib.h>\nint main(void) { return !zlibVersion(); }\n";
const LISTS: &str = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nfind_package(ZLIB REQUIRED)\nadd_executable(main main.c)\n\
    target_link_libraries(main ZLIB::ZLIB)\nenable_testing()\nadd_test(NAME runs COMMAND main)";

/// Checks the format of the program that was delivered.
#[track_caller]
fn delivered(place: &Place, format: &str) {
    let said = place
        .shell("od -An -tx1 -j18 -N2 dist/main*; head -c2 dist/main*; rm -r dist")
        .exits(0)
        .stdout;
    assert!(said.contains(format), "{said}");
}

fn packages(record: &Value) -> Vec<&str> {
    each(&record["fixes"], "name")
}

#[test]
fn cmake_and_meson_build_for_arm_and_their_tests_run_there() {
    needs_namespaces!();
    let place = Place::new();
    let lists = LISTS.replace("ZLIB", "LibLZMA");
    let code = "#include <lzma.h>\nint main(void) { return !lzma_version_number(); }";
    let meson = "project('p', 'c')\ntest('runs', executable('main', 'main.c', dependencies: dependency('liblzma')))";
    place.write(&[
        ("p/CMakeLists.txt", &lists),
        ("p/meson.build", meson),
        ("p/main.c", code),
    ]);
    for system in ["--system=meson", "--system=cmake"] {
        let record = place
            .build(&[
                "p",
                BOOKWORM,
                ARM,
                system,
                "--mode=test",
                "--no-cache",
                "--out=dist",
            ])
            .passed();
        assert_eq!(
            (packages(&record), &record["work"]["tests"]),
            (vec!["liblzma-dev:arm64"], &1.into())
        );
        delivered(&place, "b7 00");
    }
    let script = r#""$BUILDMEND" export last --as lock >lock; "$BUILDMEND" replay lock --no-cache >&2; "$BUILDMEND" export last --as dockerfile"#;
    let dockerfile = place.shell(script).exits(0).stdout;
    for part in [
        "dpkg --add-architecture arm64 && apt-get update",
        "liblzma-dev:arm64",
        "-DCMAKE_SYSTEM_NAME=Linux",
    ] {
        assert!(dockerfile.contains(part), "{dockerfile}");
    }
    // What mended it is no fix for this machine.
    assert_eq!(
        packages(&place.build(&["p", BOOKWORM, "--no-cache"]).passed()),
        ["liblzma-dev"]
    );
}

#[test]
fn a_project_that_names_the_compiler_itself_gets_that_machines_libraries() {
    needs_namespaces!();
    let place = Place::new();
    let toolchain = "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)";
    place.write(&[
        ("p/CMakeLists.txt", LISTS),
        ("p/arm.cmake", toolchain),
        ("p/main.c", OF_ZLIB),
    ]);
    let record = place
        .build(&[
            "p",
            BOOKWORM,
            "--no-cache",
            "--",
            "-DCMAKE_TOOLCHAIN_FILE=arm.cmake",
        ])
        .passed();
    assert_eq!(
        packages(&record),
        ["g++-aarch64-linux-gnu", "zlib1g-dev:arm64"]
    );

    place.write(&[
        (
            "q/Makefile",
            "main: main.c\n\taarch64-linux-gnu-gcc -o $@ $< -lz",
        ),
        ("q/main.c", OF_ZLIB),
    ]);
    let record = place.build(&["q", BOOKWORM, "--no-cache"]).passed();
    assert_eq!(
        packages(&record),
        ["g++-aarch64-linux-gnu", "zlib1g-dev:arm64"]
    );
    assert!(
        place
            .run(&["show", id(&record)])
            .exits(0)
            .stdout
            .contains("dpkg --add-architecture arm64")
    );
}

#[test]
fn make_is_given_the_compiler_and_a_build_that_ignores_it_fails() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("p/Makefile", "CC = gcc\nmain: main.c"),
        ("p/main.c", "int main(void) {}"),
    ]);
    place
        .build(&["p", BOOKWORM, ARM, "--no-cache", "--out=dist"])
        .passed();
    delivered(&place, "b7 00");
    place.write(&[("p/Makefile", "main: main.c\n\tgcc -o $@ $<")]);
    assert_eq!(
        place.build(&["p", BOOKWORM, ARM, "--no-cache"]).failed()["stopped"],
        "nothing-built"
    );
    place
        .build(&["p", "--target=arm64"])
        .refused(2, "aarch64-linux-gnu");
}

#[test]
fn a_makefiles_tests_run_on_arm_however_it_starts_them() {
    needs_namespaces!();
    let place = Place::new();
    let code = "#include <string.h>\n#include <sys/utsname.h>\n\
        int main(int n, char **words) { struct utsname it; uname(&it); return strcmp(it.machine, words[1]); }";
    let makefile = "main: main.c\ncheck: main\n\t./main $(MACHINE)\n\tcd . && ./main aarch64\n\
        \ttimeout 60 ./main aarch64\n\tbash -c './main aarch64'\n\t./bare";
    place.write(&[
        ("p/Makefile", makefile),
        ("p/main.c", code),
        ("p/bare", "./main aarch64"),
    ]);
    place.shell("chmod +x p/bare").exits(0);
    let test = |machine| place.build(&["p", BOOKWORM, ARM, "--no-cache", "--mode=test", machine]);
    test("--env=MACHINE=x86_64").failed();
    let record = test("--env=MACHINE=aarch64").passed();
    assert_eq!(record["work"]["compiled"], 1);
    let dockerfile = place.run(&["export", "last", "--as=dockerfile"]).exits(0);
    for part in [
        "-o /usr/local/lib/buildmend-emulate.so",
        "RUN env LD_PRELOAD=/usr/local/lib/buildmend-emulate.so make check",
    ] {
        assert!(dockerfile.stdout.contains(part), "{}", dockerfile.stdout);
    }
}

#[test]
fn flags_for_old_code_reach_a_cross_compiler_and_hide_no_new_mistake() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("p/Makefile", "main: main.o other.o"),
        ("p/main.c", "int shared; int main(void) { return shared; }"),
        ("p/other.c", "int shared;"),
    ]);
    let record = place.build(&["p", BOOKWORM, ARM, "--no-cache"]).failed();
    assert_eq!(record["stopped"], "own-code");
    place.shell("touch -d 2012-01-01 p/*").exits(0);
    for (target, format) in [(ARM, "b7 00"), ("--target=x86_64-w64-mingw32", "MZ")] {
        let record = place
            .build(&["p", BOOKWORM, target, "--no-cache", "--out=dist"])
            .passed();
        assert_eq!(each(&record["fixes"], "value"), ["-fcommon"]);
        delivered(&place, format);
    }
}

#[test]
fn a_build_with_m32_gets_its_c_and_its_cxx_library_at_once() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("c/Makefile", "main: main.c\n\t$(CC) -m32 -o $@ $<"),
        (
            "c/main.c",
            "#include <stdio.h>\nint main(void) { return puts(\"32\") < 0; }",
        ),
        (
            "cxx/Makefile",
            "CXXFLAGS = -m32\nmain: main.o other.o\n\t$(CXX) -m32 -o $@ $^",
        ),
        (
            "cxx/main.cc",
            "#include <string>\nint main() { return std::string().size(); }",
        ),
        ("cxx/other.cc", "#include <sys/types.h>"),
    ]);
    for (project, package) in [("c", "gcc-multilib"), ("cxx", "g++-multilib")] {
        assert_eq!(
            packages(&place.build(&[project, BOOKWORM, "--no-cache"]).passed()),
            [package]
        );
    }
}

#[test]
fn a_configure_script_builds_for_windows_with_mingws_own_library() {
    needs_namespaces!();
    let place = Place::new();
    let configure = "#!/bin/sh\nprintf 'main.exe: main.c\\n\\t%s -o $@ $< -lz' \"${1#--host=}-gcc-posix\" >Makefile";
    place.write(&[("p/configure", configure), ("p/main.c", OF_ZLIB)]);
    let windows = "--target=x86_64-w64-mingw32";
    let record = place
        .build(&["p", BOOKWORM, windows, "--no-cache", "--out=dist"])
        .passed();
    assert_eq!(
        (packages(&record), &record["work"]["compiled"]),
        (vec!["libz-mingw-w64-dev"], &1.into())
    );
    delivered(&place, "MZ");
    place
        .build(&["p", BOOKWORM, windows, "--mode=test"])
        .refused(2, "cannot be run here");
}

#[test]
fn cargos_tests_run_on_arm() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("p/Cargo.toml", "[package]\nname = 'main'\nversion = '0.1.0'\n[workspace]"),
        ("p/src/main.rs", "fn main() {}\n#[test]\nfn is_arm() { assert_eq!(std::env::consts::ARCH, \"aarch64\") }"),
    ]);
    let record = place
        .build(&["p", BOOKWORM, ARM, "--mode=test", "--out=dist"])
        .passed();
    assert_eq!(
        (&record["work"]["tests"], &record["work"]["made"][0]),
        (&1.into(), &"main".into())
    );
    delivered(&place, "b7 00");
}
