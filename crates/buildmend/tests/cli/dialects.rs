//! Code and build files of another day than the toolchain's. Each Makefile sets its own flags.

use serde_json::Value;

use crate::passes::OLD;
use crate::support::{BOOKWORM, Place, each, id};

const MAIN: &str = "int main(void) { return 0; }\n";

fn project(command: &str, files: &[(&str, &str)]) -> Place {
    let place = Place::new();
    place
        .write(&[("p/Makefile", &format!("CFLAGS = -O\nall:\n\t{command}\n"))])
        .write(files)
        .dated("p", OLD);
    place
}

#[track_caller]
fn mended_by(place: &Place, options: &[&str], flags: &str) -> Value {
    let record = place.build(&[&["p", BOOKWORM], options].concat()).passed();
    let fixes = record["fixes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|fix| fix["kind"] == "flag");
    assert_eq!(
        fixes
            .map(|fix| fix["value"].as_str().unwrap())
            .collect::<Vec<_>>(),
        [flags]
    );
    record
}

fn with_common_symbols() -> Place {
    project(
        "cc -o main a.c b.c",
        &[
            ("p/a.c", &format!("int total;\n{MAIN}")),
            ("p/b.c", "int total;"),
        ],
    )
}

#[test]
fn common_symbols_are_mended_in_a_replay_a_shell_and_a_script() {
    needs_namespaces!();
    let place = with_common_symbols();
    let record = mended_by(&place, &[], "-fcommon");
    let id = id(&record);
    place.shell("make -C p").exits(2);
    place
        .shell(&format!(
            "\"$BUILDMEND\" export {id} --as lock >lock; \"$BUILDMEND\" replay lock --source p"
        ))
        .exits(0);
    place
        .shell(&format!(
            "eval \"$(\"$BUILDMEND\" env {id})\"; make -C p; p/main; rm p/main"
        ))
        .exits(0);
    let script = format!(
        "\"$BUILDMEND\" export {id} --as sh >fixes.sh; FIXES_DIR=$PWD/fixes; . ./fixes.sh; . ./fixes.sh"
    );
    place
        .shell(&format!("{script}; make -C p; p/main"))
        .exits(0);
}

#[test]
fn a_flag_that_the_user_contradicts_is_not_added() {
    needs_namespaces!();
    with_common_symbols()
        .build(&["p", BOOKWORM, "--env=CFLAGS=-fno-common"])
        .failed();
}

#[test]
fn a_flag_hides_no_regression() {
    let place = project(
        "cc -Werror -o main a.c",
        &[
            ("p/a.c", "int main(void) { int unused; return 0; }"),
            ("list", "p"),
        ],
    );
    let run = [
        "experiment",
        "run",
        "x",
        "--json",
        "--from=host",
        "--to=host+cflags=-Wall",
        "--projects=list",
    ];
    let trial = &place.run(&run).failed()["trials"][0];
    assert_eq!(trial["verdict"], "regressed");
    assert!(
        trial["reason"]
            .as_str()
            .unwrap()
            .ends_with("passes only with CPPFLAGS += -Wno-error"),
        "{trial}"
    );
}

#[test]
fn own_werror() {
    needs_namespaces!();
    let place = project(
        "/usr/bin/gcc -Wall -Werror -o main a.c",
        &[("p/a.c", "int main(void) { int unused; return 0; }")],
    );
    mended_by(&place, &[], "-Wno-error");
}

#[test]
fn warning_that_a_newer_compiler_made_an_error() {
    let place = project(
        "gcc -o main a.c",
        &[("p/a.c", "int main(void) { return abs(0); }")],
    );
    let record = place.build(&["p", "--toolchain=gcc=14"]).passed();
    assert!(
        each(&record["fixes"], "value")[0].contains("-Wno-error=implicit-function-declaration")
    );
}

#[test]
fn older_standard() {
    needs_namespaces!();
    mended_by(
        &project(
            "c++ a.cc",
            &[("p/a.cc", &format!("void f() throw(int);\n{MAIN}"))],
        ),
        &[],
        "-std=gnu++14",
    );
}

#[test]
fn newer_standard() {
    needs_namespaces!();
    let code = format!("#include <span>\nstd::span<int> all;\n{MAIN}");
    mended_by(
        &project("c++ -std=c++11 a.cc", &[("p/a.cc", &code)]),
        &[],
        "-std=gnu++20",
    );
}

#[test]
fn header_that_another_used_to_include() {
    needs_namespaces!();
    mended_by(
        &project("c++ a.cc", &[("p/a.cc", &format!("uint8_t byte;\n{MAIN}"))]),
        &[],
        "-include cstdint",
    );
}

#[test]
fn library_that_was_linked_by_accident() {
    needs_namespaces!();
    let command = "cc -shared -fPIC -o libb.so b.c; cc -shared -fPIC -o liba.so a.c -L. -lb -Wl,-rpath,$$PWD; cc main.c -L. -la";
    let files = [
        ("p/b.c", "int b(void) { return 0; }"),
        ("p/a.c", "int b(void); int a(void) { return b(); }"),
    ];
    let place = project(command, &files);
    place
        .write(&[(
            "p/main.c",
            "int a(void), b(void); int main(void) { return a() + b(); }",
        )])
        .dated("p", OLD);
    mended_by(&place, &[], "-Wl,--copy-dt-needed-entries");
}

#[test]
fn library_before_its_object() {
    needs_namespaces!();
    let files = [
        ("p/a.c", "int a(void) { return 0; }"),
        ("p/main.c", "int a(void); int main(void) { return a(); }"),
    ];
    let place = project("cc -c a.c; ar rc liba.a a.o; cc -L. -la main.c", &files);
    mended_by(&place, &[], "-Wl,--start-group -Wl,--no-as-needed");
}

#[test]
fn forgotten_maths_library() {
    needs_namespaces!();
    let code = "#include <math.h>\nint main(int count, char **words) { return cos(count); }";
    mended_by(&project("cc a.c", &[("p/a.c", code)]), &[], "-lm");
}

#[test]
fn a_plain_mistake_gets_no_flag() {
    needs_namespaces!();
    let record = project("c++ a.cc", &[("p/a.cc", "int main() { return nothing; }")])
        .build(&["p", BOOKWORM])
        .failed();
    assert_eq!(
        (
            &record["stopped"],
            record["rounds"].as_array().unwrap().len()
        ),
        (&"own-code".into(), 1)
    );
}

#[test]
fn cmake_policy_minimum() {
    let place = Place::new();
    place.write(&[
        (
            "p/CMakeLists.txt",
            "cmake_minimum_required(VERSION 4.0)\nproject(p C)\nadd_subdirectory(old)",
        ),
        (
            "p/old/CMakeLists.txt",
            "cmake_minimum_required(VERSION 2.8)\nadd_executable(main main.c)",
        ),
        ("p/old/main.c", MAIN),
    ]);
    place.dated("p", OLD);
    assert_eq!(
        place.build(&["p"]).passed()["env"]["CMAKE_POLICY_VERSION_MINIMUM"],
        "3.5"
    );
}

#[test]
fn release_that_only_the_compiler_of_its_day_takes() {
    needs_namespaces!();
    let place = project(
        "c++ a.cc",
        &[(
            "p/a.cc",
            "int main(int, char **words) { return words > 0; }",
        )],
    );
    assert_eq!(
        place.build(&["p", BOOKWORM]).failed()["stopped"],
        "own-code"
    );
    place.shell("tar -cf p.tar --mtime=2020-03-01 p").exits(0);
    let record = place.build(&["p.tar", BOOKWORM]).passed();
    assert_eq!(
        (
            each(&record["pins"], "name"),
            each(&record["pins"], "value")
        ),
        (vec!["gcc"], vec!["9"])
    );
    place.run(&["replay", id(&record)]).exits(0);
}

#[test]
fn stale_config_guess() {
    needs_namespaces!();
    let place = Place::new();
    let configure = "#!/bin/sh\nsh config.guess || { echo 'configure: error: cannot guess build type; you must specify one'; exit 1; }\n\
        echo 'main: main.c' >Makefile";
    place.write(&[
        ("p/configure", configure),
        ("p/config.guess", "exit 1"),
        ("p/main.c", MAIN),
    ]);
    let record = place.build(&["p", BOOKWORM]).passed();
    assert_eq!(
        each(&record["fixes"], "name"),
        ["autotools-dev", "new-config-scripts"]
    );
    assert!(
        place
            .run(&["export", id(&record), "--as=sh"])
            .exits(0)
            .stdout
            .contains("/usr/share/misc/")
    );
    assert_eq!(
        std::fs::read_to_string(place.path("p/config.guess")).unwrap(),
        "exit 1"
    );
}

#[test]
fn stale_libtool() {
    needs_namespaces!();
    let place = Place::new();
    let text =
        "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    place.write(&[
        ("p/configure.ac", text),
        ("p/Makefile.am", "bin_PROGRAMS = main"),
        ("p/main.c", MAIN),
    ]);
    place.write(&[(
        "p/configure",
        "#!/bin/sh\necho 'configure: error: libtool configure failed'; exit 1",
    )]);
    assert!(each(&place.build(&["p", BOOKWORM]).passed()["fixes"], "name").contains(&"autoreconf"));
}

#[test]
fn prerequisite_that_is_not_stated() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[(
        "p/Makefile",
        "all: made.h main\nmade.h:\n\tsleep 3; touch made.h\nmain: main.c",
    )]);
    place.write(&[("p/main.c", &format!("#include \"made.h\"\n{MAIN}"))]);
    assert_eq!(
        each(
            &place.build(&["p", BOOKWORM, "--jobs=2"]).passed()["fixes"],
            "name"
        ),
        ["serial-make"]
    );
}

#[test]
fn true_and_false_that_a_library_no_longer_defines() {
    needs_namespaces!();
    mended_by(
        &project(
            "cc -o main a.c",
            &[("p/a.c", "int main(void) { return FALSE; }")],
        ),
        &[],
        "-DTRUE=1 -DFALSE=0",
    );
}

#[test]
fn a_generator_written_for_python_2() {
    needs_namespaces!();
    let place = project(
        "python make.py >a.c && cc -o main a.c",
        &[("p/make.py", "print 'int main(void) { return 0; }'")],
    );
    assert!(each(&place.build(&["p", BOOKWORM]).passed()["fixes"], "value").contains(&"2.7"));
}

#[test]
fn a_release_is_never_given_debians_build_of_itself() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("dotconf/Makefile", "a: a.c"),
        ("dotconf/a.c", &format!("#include <dotconf.h>\n{MAIN}")),
    ]);
    place.shell("tar czf dotconf.tar.gz dotconf").exits(0);
    assert_eq!(
        each(
            &place.build(&["dotconf.tar.gz", BOOKWORM]).failed()["packages"],
            "name"
        ),
        [""; 0]
    );
}

#[test]
fn makefile_written_for_bash() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[(
        "p/Makefile",
        "main: main.c\n\tsource ./flags; cc $$FLAG -o main main.c\ncheck:\n\t[[ -x main ]] && ./main",
    )]);
    place.write(&[
        ("p/flags", "FLAG=-DZERO=0"),
        ("p/main.c", "int main(void) { return ZERO; }"),
    ]);
    assert_eq!(
        each(
            &place.build(&["p", BOOKWORM, "--mode=test"]).passed()["fixes"],
            "name"
        ),
        ["bash"]
    );
}

#[test]
fn perl_script_that_looks_in_the_current_directory() {
    needs_namespaces!();
    let place = project(
        "cc a.c; perl -e 'require \"own.pl\"'",
        &[("p/a.c", MAIN), ("p/own.pl", "1;")],
    );
    assert_eq!(
        each(&place.build(&["p", BOOKWORM]).passed()["fixes"], "name"),
        ["PERL_USE_UNSAFE_INC"]
    );
}

#[test]
fn type_that_a_strict_standard_hides() {
    needs_namespaces!();
    let code = format!("#include <signal.h>\nstruct sigaction action;\n{MAIN}");
    mended_by(
        &project("cc -std=c99 a.c", &[("p/a.c", &code)]),
        &[],
        "-D_GNU_SOURCE",
    );
}

#[test]
fn a_library_that_is_out_of_support_is_named_and_goes_once_the_code_is_ported() {
    needs_namespaces!();
    let code = "#include <openssl/evp.h>\nint main(void) { EVP_MD_CTX context; EVP_MD_CTX_init(&context); }";
    let place = project("cc a.c -lcrypto && ./a.out", &[("p/a.c", code)]);
    let record = place.build(&["p", BOOKWORM, "--out=dist"]).passed();
    assert!(
        each(&record["fixes"], "value").contains(&"<1.1"),
        "{}",
        record["fixes"]
    );
    let shown = place.run(&["show", id(&record)]).exits(0).stdout;
    assert!(
        shown.lines().last().unwrap().contains("is out of support")
            && !shown.contains("permanently"),
        "{shown}"
    );

    place.write(&[(
        "p/a.c",
        "#include <openssl/evp.h>\nint main(void) { return !EVP_sha256(); }",
    )]);
    let ported = place.build(&["p", BOOKWORM]).passed();
    assert_eq!(
        (each(&ported["fixes"], "name"), &ported["notes"]),
        (vec!["libssl-dev"], &Value::Null)
    );
}

#[test]
fn header_that_only_another_c_library_still_has() {
    needs_namespaces!();
    let place = project(
        "cc a.c",
        &[("p/a.c", &format!("#include <sys/sysctl.h>\n{MAIN}"))],
    );
    assert_eq!(
        each(&place.build(&["p", BOOKWORM]).failed()["packages"], "name"),
        [""; 0]
    );
}

#[test]
fn scripts_that_lost_their_modes_and_lack_their_interpreter() {
    needs_namespaces!();
    let place = project(
        "./make.tcl >a.c && cc a.c",
        &[("p/make.tcl", "#!/usr/bin/jimsh\nputs {int main(void) {}}")],
    );
    place.shell("chmod -x p/make.tcl").exits(0);
    let record = place.build(&["p", BOOKWORM]).passed();
    assert_eq!(
        each(&record["fixes"], "name"),
        ["runnable-scripts", "jimsh"]
    );
}

#[test]
fn cmake_project_that_only_make_can_build() {
    let place = Place::new();
    let lists = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_executable(main main.c)\n\
        add_custom_target(other ALL COMMAND $(MAKE) --version)";
    place.write(&[("p/CMakeLists.txt", lists), ("p/main.c", MAIN)]);
    assert_eq!(
        each(&place.build(&["p"]).passed()["fixes"], "name"),
        ["cmake-with-make"]
    );
}

#[test]
fn automake_feature_that_was_removed() {
    needs_namespaces!();
    let place = Place::new();
    let text = "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAM_C_PROTOTYPES\nAC_OUTPUT([Makefile])\n";
    place
        .write(&[
            ("p/configure.ac", text),
            ("p/Makefile.am", "bin_PROGRAMS = main"),
            ("p/main.c", MAIN),
        ])
        .dated("p", OLD);
    assert_eq!(
        place.build(&["p", BOOKWORM]).passed()["env"]["AUTOMAKE"],
        "automake-1.11"
    );
}
