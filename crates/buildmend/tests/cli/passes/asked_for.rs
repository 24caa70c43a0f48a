//! A pass is the build that was asked for, as what it made shows.

use crate::cuda::KERNEL;
use crate::support::{BOOKWORM, Place, each, first_cause, last_round};

const CMAKE: &str =
    "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_executable(main main.c)\n";
const MAIN: &str = "int main(void) { return 0; }\n";

#[test]
fn cmake_keeps_its_assertions() {
    let place = Place::new();
    place.write(&[(
        "p/CMakeLists.txt",
        &format!("{CMAKE}enable_testing()\nadd_test(NAME adds COMMAND main)"),
    )]);
    place.write(&[(
        "p/main.c",
        "#include <assert.h>\nint main(void) { assert(1 + 1 == 3); }",
    )]);
    let record = place.build(&["p", "--mode=test", "--no-cache"]).failed();
    assert_eq!(first_cause(last_round(&record)).0, "test-failure");

    let delivered = place.build(&["p", "--no-cache", "--out=dist"]).passed();
    assert!(
        delivered["notes"][0]
            .as_str()
            .unwrap()
            .contains("-DCMAKE_BUILD_TYPE=Release"),
        "{delivered}"
    );
}

#[test]
fn a_cmake_project_that_needs_a_build_type_gets_one_that_keeps_its_assertions() {
    let asks =
        "if(NOT CMAKE_BUILD_TYPE)\nmessage(FATAL_ERROR \"CMAKE_BUILD_TYPE must be set\")\nendif()";
    let assumes = "string(TOUPPER ${CMAKE_BUILD_TYPE} KIND)";
    let compares = "if(${CMAKE_BUILD_TYPE} STREQUAL \"Debug\")\nendif()";
    for (lines, kind) in [(asks, "Debug"), (assumes, "None"), (compares, "None")] {
        let place = Place::new();
        place.write(&[
            ("p/CMakeLists.txt", &format!("{CMAKE}{lines}")),
            ("p/main.c", MAIN),
        ]);
        let record = place
            .dated("p", super::OLD)
            .build(&["p", "--no-cache"])
            .passed();
        assert_eq!(
            each(&record["fixes"], "name"),
            [format!("-DCMAKE_BUILD_TYPE={kind}")]
        );
    }
}

#[test]
fn a_library_that_is_found_and_not_used_is_off() {
    let lists = format!(
        "{CMAKE}find_package(ZLIB)\nif(COMPRESSION)\n  target_link_libraries(main ZLIB::ZLIB)\nendif()\n\
         if(LOADS_IT)\n  target_compile_definitions(main PRIVATE HAVE_ZLIB)\nendif()"
    );
    let place = Place::new();
    place.write(&[
        ("p/CMakeLists.txt", &lists),
        ("p/main.c", &format!("#ifdef HAVE_ZLIB\n#endif\n{MAIN}")),
    ]);
    let build = |argument| {
        place.build(&[
            "p",
            "--no-cache",
            "--with=zlib",
            "--add-package=debian:zlib1g-dev",
            "--",
            argument,
        ])
    };
    assert_eq!(
        build("-DCOMPRESSION=OFF").failed()["stopped"],
        "feature-off"
    );
    build("-DCOMPRESSION=ON").passed();
    build("-DLOADS_IT=ON").passed();
}

#[test]
fn the_binaries_have_code_for_the_gpus_that_were_named() {
    let place = Place::new();
    place.write(&[
        ("p/Makefile", "a: a.cu\n\tnvcc -arch=sm_75 -o $@ $<"),
        ("p/a.cu", KERNEL),
    ]);
    let options = ["p", "--no-cache", "--cuda-arch=90"];
    let record = place
        .build(&[&options[..], &["--toolchain=cuda=12.9", "--no-repair"]].concat())
        .failed();
    assert_eq!(
        (&record["stopped"], first_cause(last_round(&record))),
        (&"feature-off".into(), ("feature-off", "sm_90"))
    );

    place
        .build(&[&options[..], &["--out=dist"]].concat())
        .passed();
    // NVIDIA's own tool reads the result.
    let listing = place.shell(&format!(
        "'{}/cuobjdump' --list-elf dist/a",
        place.tools(&["cuda-cuobjdump"]).display()
    ));
    assert!(listing.exits(0).stdout.contains("sm_90"));
}

#[test]
fn a_host_compiler_finds_cuda_13s_thrust_only_by_a_named_fix() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("p/Makefile", "a.o: a.cc"),
        ("p/a.cc", "#include <thrust/version.h>"),
    ]);
    let record = place
        .build(&["p", BOOKWORM, "--no-cache", "--toolchain=cuda=13"])
        .passed();
    assert_eq!(each(&record["fixes"], "name"), ["CPATH"]);
    assert!(each(&record["fixes"], "value")[0].ends_with("/include/cccl"));
}

#[test]
fn the_rust_that_a_toolchain_file_names_is_used() {
    let place = Place::new();
    // This type came with Rust 1.80.
    let code = "pub static NAME: std::sync::LazyLock<u8> = std::sync::LazyLock::new(|| 1);";
    place.cargo_project(
        "p",
        "",
        &[
            ("src/lib.rs", code),
            ("rust-toolchain.toml", "[toolchain]\nchannel = '1.79'"),
        ],
    );
    assert_eq!(
        place.build(&["p"]).failed()["setup"]["toolchains"]["rust"],
        "1.79.0"
    );
    place.build(&["p", "--toolchain=host"]).passed();
    let record = place
        .write(&[("p/rust-toolchain", "nightly-2025-01-01\r\n")])
        .build(&["p"])
        .passed();
    assert!(
        record["work"]["left_out"]
            .to_string()
            .contains("rustup:nightly-2025-01-01"),
        "{}",
        record["work"]
    );
}
