//! A workaround is for old code, and a result that took one says so.

use serde_json::Value;

use super::OLD;
use crate::support::{BOOKWORM, Place, each, id};

const MAIN: &str = "int main(void) { return 0; }\n";
const CHAR_FOR_STRING: &str = "void greet(const char *) {}\nint main() { greet('x'); }\n";
const UNDECLARED: &str =
    "int main(void) { return undeclared(); }\nint undeclared(void) { return 0; }\n";
const CMAKE: &str =
    "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_executable(main main.c)\n";

fn project(command: &str, files: &[(&str, &str)]) -> Place {
    let place = Place::new();
    place
        .write(&[("p/Makefile", &format!("all:\n\t{command}\n"))])
        .write(files);
    place
}

fn workarounds(record: &Value) -> Vec<&str> {
    let fixes = record["fixes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|fix| fix["workaround"] == true);
    fixes.map(|fix| fix["value"].as_str().unwrap()).collect()
}

/// `file` is the one that the note blames.
#[track_caller]
fn assert_withheld(place: &Place, file: &str) {
    let record = place.build(&["p", "--no-cache"]).failed();
    assert_eq!(
        (&record["stopped"], &record["next"]),
        (
            &"own-code".into(),
            &"buildmend build p --workarounds".into()
        )
    );
    assert!(
        record["notes"]
            .to_string()
            .contains(&format!(": {file} is newer than ")),
        "{}",
        record["notes"]
    );
}

fn commit_at(place: &Place, date: &str) {
    let author = "-c user.name=Test -c user.email=test@example.com";
    let commit = format!("GIT_COMMITTER_DATE={date}T12:00:00 git {author} commit -qm more");
    place
        .shell(&format!("cd p; git init -q; git add -A; {commit}"))
        .exits(0);
}

#[test]
fn a_new_mistake_gets_no_flag() {
    let other_type = "double count; void bump(void) { count = 3.7; }";
    for (command, files) in [
        ("cc -Wall -Werror a.c", &[("p/a.c", UNDECLARED)][..]),
        ("c++ a.cc", &[("p/a.cc", CHAR_FOR_STRING)]),
        (
            "cc a.c b.c",
            &[
                ("p/a.c", "int count; int main(void) { return count; }"),
                ("p/b.c", other_type),
            ],
        ),
        (
            "cc -Werror=return-type a.c",
            &[("p/a.c", "int f(void) {}\nint main(void) { return f(); }")],
        ),
        ("c++ a.cc", &[("p/a.cc", "uint8_t byte;\nint main() {}")]),
    ] {
        assert_withheld(&project(command, files), &files[0].0[2..]);
    }
}

#[test]
fn a_workaround_that_was_allowed_is_told_everywhere_and_is_not_remembered_for_new_code() {
    let place = project("c++ a.cc", &[("p/a.cc", CHAR_FOR_STRING)]);
    let record = place.build(&["p", "--no-cache", "--workarounds"]).passed();
    assert_eq!(workarounds(&record), ["-fpermissive"]);
    assert!(
        record["fixes"][0]["hides"]
            .as_str()
            .unwrap()
            .contains("invalid conversion"),
        "{record}"
    );

    let tells = |text: &str| {
        text.contains("-fpermissive` hides this error") && text.contains("invalid conversion")
    };
    let shown = place.run(&["show", id(&record)]).exits(0).stdout;
    assert!(tells(shown.lines().last().unwrap()), "{shown}");
    for format in ["--format=github", "--format=markdown"] {
        let text = place
            .run(&["replay", id(&record), "--no-cache", format])
            .exits(0)
            .stdout;
        assert!(tells(&text), "{text}");
    }
    for command in [
        &["env", id(&record)][..],
        &["export", id(&record), "--as=sh"],
    ] {
        assert!(tells(&place.run(command).exits(0).stderr), "{command:?}");
    }

    assert_withheld(&place, "a.cc");
    place.shell("tar -cf p.tar p").exits(0);
    assert_eq!(
        workarounds(&place.build(&["p.tar", "--no-cache"]).passed()),
        ["-fpermissive"]
    );
}

#[test]
fn only_the_files_that_the_failed_command_read_and_the_build_files_count() {
    let source = format!("#include \"a.h\"\n{CHAR_FOR_STRING}");
    let place = project(
        "c++ -c a.cc\n\tc++ -c b.cc",
        &[("p/a.cc", &source), ("p/a.h", ""), ("p/b.cc", "")],
    );
    place
        .dated("p", OLD)
        .write(&[("p/b.cc", "int b;"), ("p/README", ""), ("p/release.sh", "")]);
    assert_eq!(
        workarounds(&place.build(&["p", "--no-cache"]).passed()),
        ["-fpermissive"]
    );
    for file in ["a.h", "Makefile"] {
        place
            .dated("p", OLD)
            .shell(&format!("touch p/{file}"))
            .exits(0);
        assert_withheld(&place, file);
    }
    // It is compiled only once the old file has been, with the flag in force.
    place
        .dated("p", OLD)
        .write(&[("p/b.cc", "const char *name = 'x';")]);
    assert_withheld(&place, "b.cc");
    // Such a date says that a tool has wiped the real one.
    assert_withheld(place.dated("p", "@1"), "a.cc");
}

#[test]
fn git_dates_what_is_committed_and_clean_and_runs_none_of_the_repositorys_filters() {
    let place = project(
        "c++ a.cc",
        &[
            ("p/a.cc", CHAR_FOR_STRING),
            ("p/.gitattributes", "*.cc filter=own"),
        ],
    );
    commit_at(&place, OLD);
    place.write(&[("p/README", "")]).commit("p");
    let filter = format!("touch '{}'; cat", place.path("filtered").display());
    place
        .shell(&format!(
            "git -C p config filter.own.clean \"{filter}\"; touch p/a.cc"
        ))
        .exits(0);
    assert_eq!(
        workarounds(&place.build(&["p", "--no-cache"]).passed()),
        ["-fpermissive"]
    );

    place.write(&[("p/a.cc", &format!("{CHAR_FOR_STRING}\n"))]);
    assert_withheld(&place, "a.cc");
    assert!(!place.path("filtered").exists());
    assert_withheld(place.commit("p").dated("p", OLD), "a.cc");
}

#[test]
fn strictness_that_the_user_asked_for_holds_for_any_code() {
    let lists =
        format!("{CMAKE}if(PICKY)\n  target_compile_options(main PRIVATE -Werror)\nendif()");
    let place = Place::new();
    place.write(&[("p/CMakeLists.txt", &lists), ("p/main.c", UNDECLARED)]);
    place.write(&[("q/Makefile", "a: a.cc"), ("q/a.cc", CHAR_FOR_STRING)]);
    for options in [
        &["p", "--", "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"][..],
        &["p", "--", "-DPICKY=ON"],
        &["q", "--env=CXXFLAGS=-Werror"],
    ] {
        let record = place
            .build(&[&["--workarounds", "--no-cache"], options].concat())
            .failed();
        assert_eq!(
            (&record["stopped"], each(&record["rounds"], "outcome")),
            (&"own-code".into(), vec!["failed"])
        );
    }
}

#[test]
fn a_makefile_does_not_hide_a_mistake_in_the_cmake_files_beside_it() {
    let place = Place::new();
    place.write(&[
        (
            "p/CMakeLists.txt",
            &format!("{CMAKE}add_execuable(b main.c)"),
        ),
        ("p/main.c", MAIN),
    ]);
    assert_withheld(
        place.write(&[("p/Makefile", "main: main.c")]),
        "CMakeLists.txt",
    );

    let record = place.dated("p", OLD).build(&["p", "--no-cache"]).passed();
    assert_eq!(workarounds(&record), ["make"]);
    let shown = place.run(&["show", id(&record)]).exits(0).stdout;
    assert!(
        shown.contains("add_execuable") && !shown.contains("as it is"),
        "{shown}"
    );
}

#[test]
fn a_helpers_makefile_does_not_stand_in_for_the_project() {
    let place = Place::new();
    let lists = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nif(BUILD_AP)\nadd_executable(p src/main.c)\nendif()";
    place.write(&[
        ("p/CMakeLists.txt", lists),
        ("p/src/main.c", "int main(void) { return 1 +; }"),
    ]);
    place.write(&[
        ("p/helper/Makefile", "gen: gen.c"),
        ("p/helper/gen.c", MAIN),
    ]);
    for options in [
        &["p", "--no-cache"][..],
        &["p", "--no-cache", "--workarounds"],
    ] {
        assert_eq!(place.build(options).failed()["stopped"], "nothing-built");
    }
}

#[test]
fn edits_to_automakes_files_are_built() {
    needs_namespaces!();
    let place = Place::new();
    let configure = "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    place.write(&[
        ("p/configure.ac", configure),
        ("p/Makefile.am", "bin_PROGRAMS = main\n"),
        ("p/main.c", MAIN),
    ]);
    let generated = place
        .build(&["p", BOOKWORM, "--no-cache", "--until=autoreconf"])
        .passed();
    let copy = format!(
        "\"$BUILDMEND\" shell {} -- tar -c --exclude=autom4te.cache . | tar -C p -x",
        id(&generated)
    );
    place.shell(&copy).exits(0);

    place.dated("p", OLD).write(&[
        ("p/Makefile.am", "bin_PROGRAMS = main added\n"),
        ("p/added.c", MAIN),
    ]);
    place.write(&[("p/configure.ac", &configure.replace("[1]", "[2]"))]);
    let record = place
        .build(&["p", BOOKWORM, "--no-cache", "--out=dist"])
        .passed();
    assert!(
        place.path("dist/bin/added").is_file() && workarounds(&record).is_empty(),
        "{}",
        record["fixes"]
    );
}

#[test]
fn no_package_stands_in_for_the_projects_own_header_or_library() {
    let header = project(
        "cc -Iinclud a.c",
        &[
            ("p/include/ini.h", ""),
            ("p/a.c", &format!("#include \"ini.h\"\n{MAIN}")),
        ],
    );
    let command = "mkdir lib; cc -c a.c; ar rc lib/libinih.a a.o; cc -Llibs a.c -linih";
    let library = project(command, &[("p/a.c", MAIN)]);
    for (place, file) in [(header, "include/ini.h"), (library, "lib/libinih.a")] {
        let record = place.build(&["p", "--no-cache", "--jobs=1"]).failed();
        assert_eq!(
            (&record["stopped"], each(&record["packages"], "name")),
            (&"own-code".into(), vec![])
        );
        assert!(
            record["notes"][0]
                .as_str()
                .unwrap()
                .contains(&format!("its own {file}")),
            "{}",
            record["notes"]
        );
    }
}

#[test]
fn no_package_stands_in_for_a_header_of_a_directory_that_is_gone() {
    let source = format!("#include \"ini.h\"\n{MAIN}");
    let record = project("cc -Iinclud a.c", &[("p/a.c", &source)])
        .build(&["p", "--no-cache"])
        .failed();
    assert_eq!(
        (&record["stopped"], each(&record["packages"], "name")),
        (&"own-code".into(), vec![])
    );
    assert!(
        record["notes"][0]
            .as_str()
            .unwrap()
            .contains("project's includ, which is not"),
        "{}",
        record["notes"]
    );

    // In angle brackets, it is meant to be the system's.
    let source = format!("#include <ini.h>\n{MAIN}");
    let record = project("cc -Iinclud a.c", &[("p/a.c", &source)])
        .build(&["p", "--no-cache"])
        .passed();
    assert_eq!(each(&record["fixes"], "name"), ["libinih-dev"]);
}

#[test]
fn a_vendored_copy_that_the_build_leaves_alone_does_not_keep_the_package_out() {
    let files = [
        ("p/libs/dotconf/dotconf.h", ""),
        ("p/libs/dotconf/COPYING", ""),
        ("p/a.c", "#include \"dotconf.h\""),
    ];
    let record = project("cc -c a.c", &files)
        .build(&["p", "--no-cache"])
        .passed();
    assert_eq!(each(&record["fixes"], "name"), ["libdotconf-dev"]);
}
