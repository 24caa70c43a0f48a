//! CMake, Meson, autotools and make, with their toolchains and their cache.

use serde_json::{Value, json};

use crate::support::{BOOKWORM, Place, each, first_cause, id, last_round};

const USES_ZLIB: &str =
    "#include <stdio.h>\n#include <zlib.h>\nint main(void) { return puts(zlibVersion()) < 0; }\n";

fn phases(record: &Value) -> Vec<&str> {
    each(&last_round(record)["phases"], "name")
}

fn cache_use(record: &Value) -> &Value {
    &last_round(record)["phases"]
        .as_array()
        .unwrap()
        .iter()
        .find(|phase| phase["name"] == "build")
        .unwrap()["cache"]
}

#[test]
fn cmake_is_repaired_tested_cached_and_delivered() {
    needs_namespaces!();
    let place = Place::new();
    let lists = "cmake_minimum_required(VERSION 3.0)\nproject(zipper VERSION 1.2 LANGUAGES C)\nfind_package(dotconf QUIET)\n\
        find_package(BZip2 REQUIRED)\nif(NOT GREETING)\nmessage(FATAL_ERROR \"no greeting\")\nendif()\n\
        add_executable(zipper main.c)\ntarget_link_libraries(zipper z)\ninstall(TARGETS zipper DESTINATION bin)\n\
        enable_testing()\nadd_test(NAME runs COMMAND zipper)\n";
    place.write(&[
        ("zipper/CMakeLists.txt", lists),
        ("zipper/main.c", USES_ZLIB),
    ]);
    let record = place
        .build(&[
            "zipper",
            BOOKWORM,
            "--mode=test",
            "--out=out",
            "--",
            "-DGREETING=hi",
        ])
        .passed();
    assert_eq!(
        (phases(&record), each(&record["fixes"], "name")),
        (
            vec!["configure", "build", "test", "install"],
            vec!["libbz2-dev"]
        )
    );
    assert_eq!(cache_use(&record), &json!({ "hits": 0, "misses": 1 }));
    assert!(
        place
            .shell("out/bin/zipper")
            .exits(0)
            .stdout
            .starts_with("1.")
    );

    assert_eq!(
        cache_use(&place.run(&["replay", id(&record), "--json"]).passed()),
        &json!({ "hits": 1, "misses": 0 })
    );
    place.shell("cp -r zipper stranger").exits(0);
    assert_eq!(
        cache_use(
            &place
                .build(&["stranger", BOOKWORM, "--", "-DGREETING=hi"])
                .passed()
        )["hits"],
        0
    );
    assert_eq!(
        phases(
            &place
                .build(&[
                    "zipper",
                    BOOKWORM,
                    "--until=configure",
                    "--",
                    "-DGREETING=hi"
                ])
                .passed()
        ),
        ["configure"]
    );
}

#[test]
fn a_cache_that_fails_never_fails_a_build() {
    let place = Place::new();
    place.write(&[
        ("plain/Makefile", "plain: plain.o\n"),
        ("plain/plain.c", "int main(void) { return 0; }\n"),
    ]);
    assert_eq!(cache_use(&place.build(&["plain"]).passed())["misses"], 1);
    place.shell("find home/compiled/sccache -mindepth 2 -type f -exec sh -c 'echo damaged >\"$1\"' sh {} ';'").exits(0);
    assert_eq!(cache_use(&place.build(&["plain"]).passed())["hits"], 0);
    place
        .build(&["plain", "--env", "SCCACHE_CONF=/build/src/plain.c"])
        .passed();
}

#[test]
fn meson_is_repaired_and_tested() {
    needs_namespaces!();
    let place = Place::new();
    let description = "project('parser', 'c', version: '2.0', meson_version: '>= 1.2')\n\
        test('runs', executable('parser', 'main.c', dependencies: [dependency('yaml-0.1'), dependency('zlib')]))\n";
    place.write(&[
        ("parser/meson.build", description),
        ("parser/main.c", USES_ZLIB),
    ]);
    let record = place
        .build(&["parser", BOOKWORM, "--mode=test", "--out=out"])
        .passed();
    assert!(
        each(&record["fixes"], "name").contains(&"libyaml-dev")
            && place.path("out/parser").is_file()
    );
    assert_eq!(
        (&record["project"]["version"], &cache_use(&record)["misses"]),
        (&"2.0".into(), &1.into())
    );
}

#[test]
fn autotools_is_generated_repaired_and_tested_and_runs_as_delivered() {
    needs_namespaces!();
    let place = Place::new();
    let autoconf = "AC_INIT([reader], [0.3])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nPKG_CHECK_MODULES([CONF], [dotconf])\n\
        AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    place.write(&[
        ("reader/configure.ac", autoconf),
        ("reader/Makefile.am", "bin_PROGRAMS = reader\nreader_LDADD = $(CONF_LIBS)\nTESTS = reader\n"),
        ("reader/reader.c", "#include <dotconf.h>\nint main(int count, char **words) { if (count > 1) dotconf_cleanup(0); return 0; }\n"),
    ]);
    let record = place
        .build(&["reader", BOOKWORM, "--mode=test", "--out=out"])
        .passed();
    assert_eq!(
        phases(&record),
        ["autoreconf", "configure", "build", "test", "install"]
    );
    assert!(place.log(&record).contains("PASS: reader") && place.path("out/bin/reader").is_file());
    assert_eq!(
        each(&record["delivery"]["bundled_libraries"], "package"),
        ["libdotconf0"]
    );
    assert_eq!(
        each(&record["delivery"]["missing_libraries"], "name"),
        [""; 0]
    );
    place.shell("mv out moved; moved/bin/reader").exits(0);
}

#[test]
fn options_reach_each_build_systems_own_variables() {
    let place = Place::new();
    place.script_project(
        "echo",
        "echo \"[$CMAKE_BUILD_PARALLEL_LEVEL $MAX_JOBS $CUDAARCHS $TORCH_CUDA_ARCH_LIST $MINE $SOURCE_DATE_EPOCH]\"",
    );
    place.shell("touch -d @1700000000 echo/*").exits(0);
    let record = place
        .build(&[
            "echo",
            "--no-cache",
            "--jobs=3",
            "--cuda-arch=8.0,sm_90a,120",
            "--env=MINE=a b",
        ])
        .passed();
    assert!(
        place
            .log(&record)
            .contains("[3 3 80;90a;120 8.0;9.0a;12.0 a b 1700000000]")
    );
}

#[test]
fn a_pinned_gcc_is_the_one_that_compiles_and_sees_the_bases_libraries() {
    needs_namespaces!();
    let place = Place::new();
    let source = format!("#include <iostream>\nstatic_assert(__GNUC__ == 14);\n{USES_ZLIB}");
    place.write(&[
        ("new/Makefile", "all:\n\t$(CXX) main.cpp -lz && ./a.out\n"),
        ("new/main.cpp", &source),
    ]);
    let record = place
        .build(&["new", BOOKWORM, "--toolchain=gcc=14", "--no-repair"])
        .passed();

    // In place of a second download, the export's micromamba copies the packages that `env` has installed.
    let exposed = place.run(&["env", id(&record), "--json"]).passed()["env"]["PATH"]
        .as_str()
        .unwrap()
        .to_owned();
    let micromamba = format!(
        "#!/bin/sh\nuntil [ \"$1\" = -p ]; do shift; done\ncp -al '{exposed}/..' \"$2\" && rm -r \"$2/exposed\""
    );
    let script = place
        .run(&["export", id(&record), "--as=sh"])
        .exits(0)
        .stdout;
    let source =
        "#include <iostream>\nstatic_assert(__GNUC__ == 14);\nint main() { std::cout << 14; }";
    place.write(&[
        ("bin/micromamba", &micromamba),
        ("fixes.sh", &script),
        ("main.cpp", source),
    ]);
    let plain =
        r#"PATH=$PWD/bin:$PATH FIXES_DIR="$PWD/it's here"; . ./fixes.sh; $CXX main.cpp; ./a.out"#;
    assert_eq!(place.shell(plain).exits(0).stdout, "14");
}

#[test]
fn clang_scan_deps_is_matched_to_its_clang() {
    needs_namespaces!();
    let place = Place::new();
    let lists = "cmake_minimum_required(VERSION 3.28)\nproject(scan CXX)\nset(CMAKE_CXX_STANDARD 20)\nadd_executable(scan main.cpp)\n";
    place.write(&[
        ("scan/CMakeLists.txt", lists),
        (
            "scan/main.cpp",
            "#include <bit>\nint main() { return std::popcount(0u); }\n",
        ),
    ]);
    let record = place
        .build(&["scan", BOOKWORM, "--toolchain=clang=20"])
        .passed();
    assert_eq!(
        first_cause(&record["rounds"][0]),
        ("missing-tool", "clang-scan-deps")
    );
    assert_eq!(
        (
            each(&record["fixes"], "name"),
            each(&record["fixes"], "value")
        ),
        (vec!["clang-tools"], vec!["20"])
    );
}

#[test]
fn a_cuda_kernel_compiles_and_links_and_its_test_ends_as_no_gpu() {
    needs_namespaces!();
    let place = Place::new();
    let kernel = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/cuda-kernel");
    let record = place
        .build(&[kernel, BOOKWORM, "--mode=test", "--cuda-arch=90"])
        .failed();
    assert_eq!(
        (
            record["rounds"].as_array().unwrap().len(),
            &record["request"]["with"][0]
        ),
        (1, &"cuda".into())
    );
    assert_eq!(
        each(&last_round(&record)["phases"], "outcome"),
        ["passed", "passed", "failed"]
    );
    assert_eq!(
        (first_cause(last_round(&record)).0, &record["stopped"]),
        ("no-gpu", &"no-gpu".into())
    );
}

#[test]
fn a_library_that_debian_has_too_old_comes_from_conda_forge() {
    needs_namespaces!();
    let place = Place::new();
    let script = "echo '#include <lz4.h>' >probe.c; cc -E -dM probe.c >macros || exit
        grep -q 'LZ4_VERSION_MINOR [0-9][0-9]' macros || { echo 'Sorry, this LZ4 is ancient.'; exit 1; }";
    let record = place
        .script_project("packer", script)
        .build(&["packer", BOOKWORM])
        .passed();
    assert_eq!(each(&record["rounds"][0]["fixes"], "name"), ["liblz4-dev"]);
    let fixes = each(&record["fixes"], "name");
    assert!(
        fixes.contains(&"lz4-c") && !fixes.contains(&"liblz4-dev"),
        "{fixes:?}"
    );

    let script =
        "test -f /usr/include/lz4.h || { echo 'a.c:1:10: fatal error: lz4.h: No such file or directory'; exit 1; }
        echo 'Sorry, LZ4 is of no use.'; exit 1";
    let record = place
        .script_project("picky", script)
        .build(&["picky", BOOKWORM])
        .failed();
    assert!(
        last_round(&record)["causes"][0]["text"]
            .as_str()
            .unwrap()
            .contains("of no use"),
        "{record}"
    );
    assert_eq!(each(&record["fixes"], "name"), ["liblz4-dev"]);
}

#[test]
fn what_one_message_asks_for_together_is_supplied_together() {
    needs_namespaces!();
    let place = Place::new();
    let script = "ls /usr/include/bzlib.h /usr/include/lz4.h >/dev/null 2>&1 || { echo 'We need bzip2 and lz4.'; exit 1; }";
    let record = place
        .script_project("greedy", script)
        .build(&["greedy", BOOKWORM])
        .passed();
    assert_eq!(each(&record["fixes"], "name"), ["libbz2-dev", "liblz4-dev"]);
}

#[test]
fn a_fix_that_lets_one_of_several_probes_pass_stays() {
    needs_namespaces!();
    let place = Place::new();
    let probes = "project('greedy', 'c')\n\
        found = [dependency('liblz4', required: false).found(), dependency('libzstd', required: false).found()]\n\
        if false in found\n error('It cannot go on.')\nendif\n";
    place.write(&[("greedy/meson.build", probes)]);
    let record = place.build(&["greedy", BOOKWORM]).passed();
    let mut fixes = each(&record["fixes"], "name");
    fixes.sort_unstable();
    assert_eq!(fixes, ["liblz4-dev", "libzstd-dev", "pkg-config"]);
    assert!(record["rounds"].as_array().unwrap().len() <= 4, "{record}");
}

#[test]
fn a_library_from_conda_forge_comes_with_its_headers() {
    needs_namespaces!();
    let place = Place::new();
    place.script_project(
        "player",
        "pkg-config --print-errors --exists 'dav1d >= 1.5.3'",
    );
    let record = place.build(&["player", BOOKWORM]).passed();
    assert!(
        each(&record["fixes"], "name").contains(&"dav1d-dev"),
        "{record}"
    );
}

#[test]
fn a_build_may_ask_about_its_terminal() {
    needs_namespaces!();
    let place = Place::new();
    place
        .script_project("wide", "tput cols")
        .build(&["wide", BOOKWORM, "--no-repair"])
        .passed();
}
