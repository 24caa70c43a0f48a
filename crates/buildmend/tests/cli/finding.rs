//! Finding the build: in a directory below, under an unusual name, among several, or by the user's command.

use serde_json::Value;

use crate::passes::OLD;
use crate::support::{BOOKWORM, Place, each, id};

const MAIN: &str = "int main(void) { return 0; }\n";
const CMAKE: &str =
    "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_executable(main main.c)\n";

#[track_caller]
fn built_with(record: &Value, system: &str) {
    assert_eq!(
        (&record["project"]["system"], &record["work"]["compiled"]),
        (&system.into(), &1.into())
    );
}

#[test]
fn build_one_directory_down() {
    let place = Place::new();
    place.write(&[
        ("p/doc/Makefile", "all:\n\tfalse"),
        ("p/code/Makefile", "main: main.c"),
        ("p/common.h", MAIN),
    ]);
    let record = place
        .write(&[("p/code/main.c", "#include \"../common.h\"")])
        .build(&["p"])
        .passed();
    built_with(&record, "make");
    assert_eq!(record["request"]["subdirectory"], "code");
    place.run(&["replay", id(&record)]).exits(0);
    place
        .shell(&format!(
            "\"$BUILDMEND\" export {} --as dockerfile | grep 'WORKDIR /src/code'",
            id(&record)
        ))
        .exits(0);
}

#[test]
fn two_equal_builds_below() {
    let place = Place::new();
    place.write(&[
        ("p/client/Makefile", "main: main.c"),
        ("p/client/main.c", MAIN),
        ("p/server/Makefile", "all:\n\tfalse"),
    ]);
    place
        .build(&["p"])
        .refused(2, "--subdirectory client, --subdirectory server");
    built_with(
        &place.build(&["p", "--subdirectory=client"]).passed(),
        "make",
    );
    place
        .build(&["p", "--subdirectory=.."])
        .refused(2, "the source has no folder ..");
}

#[test]
fn part_of_a_repository_that_reaches_out() {
    let place = Place::new();
    place.write(&[
        ("r/app/Makefile", "main: main.c"),
        ("r/app/main.c", "#include \"../common.h\""),
        ("r/common.h", MAIN),
    ]);
    let record = place.commit("r").build(&["r/app"]).passed();
    assert_eq!(record["project"]["name"], "app");
    place
        .script_project("r/untracked", "test ! -e ../common.h")
        .build(&["r/untracked"])
        .passed();
}

#[test]
fn makefile_named_for_its_platform() {
    let place = Place::new();
    let linux = "main: main.c\ncheck: main\n\t./main";
    place.write(&[
        ("p/Makefile.win", "all:\n\tfalse"),
        ("p/Makefile.linux", linux),
        ("p/main.c", MAIN),
    ]);
    built_with(&place.build(&["p", "--mode=test"]).passed(), "make");
    place
        .write(&[("p/linux.mak", linux)])
        .build(&["p"])
        .refused(2, "-- -f Makefile.linux, -- -f linux.mak");
}

#[test]
fn build_script_that_cannot_be_run() {
    let place = Place::new();
    place.write(&[("p/build.sh", "cc -o main main.c"), ("p/main.c", MAIN)]);
    built_with(&place.build(&["p"]).passed(), "script");
    assert_eq!(
        place.build(&["p", "--mode=test"]).failed()["stopped"],
        "no-tests"
    );
}

#[test]
fn scons_and_waf() {
    needs_namespaces!();
    let place = Place::new();
    let wscript = "def options(c): c.load('compiler_c')\ndef configure(c): c.load('compiler_c')\n\
        def build(c): c.program(source='main.c', target='main')";
    place.write(&[
        ("s/SConstruct", "Program('main.c')"),
        ("s/main.c", MAIN),
        ("w/wscript", wscript),
        ("w/main.c", MAIN),
    ]);
    built_with(&place.build(&["s", "--out=dist"]).passed(), "scons");
    place.shell("dist/main").exits(0);
    built_with(&place.build(&["w", BOOKWORM]).passed(), "waf");
}

#[test]
fn imakefile() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        (
            "p/Imakefile",
            "AllTarget(main)\nNormalProgramTarget(main,main.o,,,)\nSRCS = main.c\nDependTarget()\n",
        ),
        ("p/main.c", MAIN),
    ]);
    built_with(&place.build(&["p", BOOKWORM]).passed(), "imake");
}

#[test]
fn a_perl_extension() {
    needs_namespaces!();
    let place = Place::new();
    let code = "#include \"EXTERN.h\"\n#include \"perl.h\"\n#include \"XSUB.h\"\n\nMODULE = P PACKAGE = P\n";
    place.write(&[
        (
            "p/Makefile.PL",
            "use ExtUtils::MakeMaker; WriteMakefile(NAME => 'P', VERSION => 1);",
        ),
        ("p/P.xs", code),
    ]);
    built_with(&place.build(&["p", BOOKWORM]).passed(), "makemaker");
}

#[test]
fn a_library_whose_setup_script_is_only_for_its_bindings() {
    needs_namespaces!();
    let place = Place::new();
    let configure = "#!/bin/sh\necho 'main: main.c' >Makefile\n";
    place.write(&[
        ("p/setup.py", "raise SystemExit('build the library first')"),
        ("p/configure", configure),
        ("p/main.c", MAIN),
    ]);
    built_with(
        &place.dated("p", OLD).build(&["p", BOOKWORM]).passed(),
        "autotools",
    );
}

#[test]
fn qmake_project_that_leaves_a_module_out() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("p/p.pro", "QT = core\nSOURCES = main.cpp"),
        ("p/main.cpp", &format!("#include <QDomDocument>\n{MAIN}")),
    ]);
    let record = place.build(&["p", BOOKWORM]).passed();
    built_with(&record, "qmake");
    assert_eq!(
        each(&record["fixes"], "name"),
        ["qtbase5-dev", "qt5-qmake", "QT+=xml"]
    );
}

#[test]
fn first_build_system_that_cannot_be_mended() {
    needs_namespaces!();
    let place = Place::new();
    let broken = format!("{CMAKE}message(FATAL_ERROR \"Only for Windows.\")");
    place.write(&[
        ("p/CMakeLists.txt", &broken),
        ("p/Makefile", "main: main.c"),
        ("p/main.c", MAIN),
    ]);
    let ran = place.build(&["p", BOOKWORM]).exits(0);
    assert!(
        ran.stderr.contains("building with cmake; --system make")
            && ran.stderr.contains("so trying make")
    );
    built_with(&ran.json(), "make");
    let fix = &ran.json()["fixes"][0];
    assert_eq!(
        (&fix["name"], &fix["value"], &fix["workaround"]),
        (&"other-system".into(), &"make".into(), &Value::Null)
    );
    place.run(&["replay", id(&ran.json())]).exits(0);
    place.build(&["p", BOOKWORM, "--system=cmake"]).failed();
    let idle = place
        .write(&[("p/Makefile", "docs:\n\ttrue")])
        .build(&["p", BOOKWORM])
        .failed();
    assert_eq!(idle["project"]["system"], "cmake");
}

#[test]
fn top_makefile_that_builds_nothing() {
    let place = Place::new();
    place.write(&[
        ("p/Makefile", "dist:\n\ttrue"),
        ("p/src/Makefile", "main: main.c"),
        ("p/src/main.c", MAIN),
    ]);
    assert_eq!(
        place.build(&["p"]).passed()["request"]["subdirectory"],
        "src"
    );
}

#[test]
fn the_users_command_is_repaired_in_a_recipe_and_an_experiment_too() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[(
        "p/odd/main.c",
        &format!("#include <bzlib.h>\n#include <zlib.h>\n{MAIN}"),
    )]);
    let options = [
        "--command=cc main.c",
        "--subdirectory=odd",
        "--add-package=debian:zlib1g-dev",
    ];
    let record = place
        .build(&[&["p", BOOKWORM], &options[..]].concat())
        .passed();
    built_with(&record, "command");
    assert_eq!(each(&record["fixes"], "name"), ["libbz2-dev"]);

    let recipe = "source = { location = 'p', subdirectory = 'odd' }\nbuild.command = 'cc main.c'";
    built_with(
        &place
            .write(&[("p.toml", recipe)])
            .build(&["p.toml", BOOKWORM])
            .passed(),
        "command",
    );

    let overrides = "[p]\ncommand = 'cc main.c'\nsubdirectory = 'odd'\nadd-package = ['debian:zlib1g-dev', 'debian:libbz2-dev']";
    place.write(&[("list", "p"), ("overrides.toml", overrides)]);
    let run = [
        "experiment",
        "run",
        "x",
        "--json",
        "--from=host",
        "--to=host+cflags=-g",
        "--projects=list",
    ];
    let experiment = place
        .run(
            &[
                &run[..],
                &[BOOKWORM, "--no-repair", "--overrides=overrides.toml"],
            ]
            .concat(),
        )
        .passed();
    assert_eq!(each(&experiment["trials"], "verdict"), ["same-pass"]);

    assert_eq!(
        place.build(&["p", "--command=true"]).failed()["stopped"],
        "nothing-built"
    );
    place
        .build(&["p", "--add-package=zlib"])
        .refused(2, "write debian:NAME");
}

#[test]
fn makefile_that_wants_to_be_told_the_platform() {
    for ending in ["true", "false"] {
        let place = Place::new();
        let makefile = format!(
            "none:\n\t@echo 'Please do make linux or make sunos.'; {ending}\nlinux:\n\tcc main.c\nsunos:\n\tfalse"
        );
        place.write(&[("p/Makefile", &makefile), ("p/main.c", MAIN)]);
        assert_eq!(place.build(&["p"]).passed()["work"]["compiled"], 1);
    }
}
