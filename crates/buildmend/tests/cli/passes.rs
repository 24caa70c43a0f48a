//! A pass says what was compiled and tested, and no cache or leftover file changes a result.

mod asked_for;
mod planted_mistakes;
mod workarounds;

use serde_json::Value;

use crate::support::{BOOKWORM, Place, first_cause, id, last_round};

/// Before any of the tools that the tests use came out.
pub(crate) const OLD: &str = "2012-06-01";

impl Place {
    /// Gives all that `folder` holds that date.
    pub(crate) fn dated(&self, folder: &str, date: &str) -> &Self {
        self.shell(&format!("find {folder} -exec touch -d {date} {{}} +"))
            .exits(0);
        self
    }
}

const GOOD: &str = "int main(void) { return 0; }\n";
const BROKEN: &str = "int main(void) { return nope; }\n";
const MAIN: &str = "main: main.c\n\t$(CC) -o $@ $<\n";

impl Place {
    pub(crate) fn make_project(&self, name: &str, makefile: &str, main: &str) -> &Self {
        self.write(&[
            (&format!("{name}/Makefile"), makefile),
            (&format!("{name}/main.c"), main),
        ])
    }
}

fn left_out(record: &Value) -> String {
    record["work"]["left_out"].to_string()
}

#[test]
fn mode_test_fails_where_no_test_ran_and_counts_those_that_did() {
    let place = Place::new();
    let python = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n\
        [project]\nname = 'own'\nversion = '1'\ndescription = ''\n[tool.pytest.ini_options]\naddopts = '-qq'";
    let autoconf = "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT";
    let cmake = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(main main.c)\nenable_testing()\n";
    place.write(&[
        ("python/pyproject.toml", python),
        ("python/own.py", ""),
        ("autotools/configure.ac", autoconf),
    ]);
    place.cargo_project("cargo", "[workspace]", &[]);
    for (system, file, without, more) in [
        (
            "make",
            "Makefile",
            MAIN,
            "test: main\n\t./main && echo ok 1",
        ),
        (
            "cmake",
            "CMakeLists.txt",
            cmake,
            "add_test(NAME a COMMAND main)",
        ),
        (
            "meson",
            "meson.build",
            "project('p', 'c')\nmain = executable('main', 'main.c')\n",
            "test('a', main)",
        ),
        (
            "autotools",
            "Makefile.am",
            "bin_PROGRAMS = main\n",
            "TESTS = main\n",
        ),
        (
            "python",
            "test_own.py",
            "import pytest\n@pytest.mark.skip\ndef test_a(): pass\n",
            "def test_b(): pass",
        ),
        (
            "cargo",
            "src/lib.rs",
            "#[test] #[ignore] fn a() {}\n",
            "#[test] fn b() {}",
        ),
    ] {
        let (file, arguments) = (
            format!("{system}/{file}"),
            [system, "--mode=test", "--no-cache"],
        );
        let record = place
            .write(&[(&file, without), (&format!("{system}/main.c"), GOOD)])
            .build(&arguments)
            .failed();
        assert_eq!(
            (
                &record["stopped"],
                record["rounds"].as_array().unwrap().len()
            ),
            (&"no-tests".into(), 1),
            "{system}"
        );

        let said = place
            .write(&[(&file, &[without, more].concat())])
            .run(&[&["build"], &arguments[..]].concat())
            .exits(0);
        let compiled = if system == "python" {
            "nothing"
        } else {
            "1 source"
        };
        let last = said.stdout.lines().last().unwrap();
        assert!(
            last.contains(&format!("{system}: {compiled} compiled, 1 test ran")),
            "{last}"
        );
    }
}

#[test]
fn a_failing_test_runs_whatever_else_the_makefile_has() {
    let place = Place::new();
    place.write(&[
        ("beside-a-folder/check/notes", ""),
        ("is-a-folder/test/notes", ""),
    ]);
    for (name, rules) in [
        (
            "after-a-linter",
            "check:\n\t@echo style ok\ntest: main\n\tfalse",
        ),
        ("beside-a-folder", "test:\n\tfalse"),
        ("is-a-folder", "test:\n\tfalse"),
        ("plural", "tests:\n\tfalse"),
        ("forwarded", ".DEFAULT:\n\tfalse"),
    ] {
        let record = place
            .make_project(name, &[MAIN, rules].concat(), GOOD)
            .build(&[name, "--mode=test", "--no-cache"])
            .failed();
        assert!(place.log(&record).contains("\nfalse\n"), "{name}");
    }
}

#[test]
fn a_target_that_runs_nothing_is_no_test() {
    let place = Place::new();
    for (name, rules) in [
        ("empty", "check: main"),
        ("only-builds", "test: main.c\n\t$(CC) -o $@ $<"),
    ] {
        place.make_project(name, &[MAIN, rules].concat(), GOOD);
        assert_eq!(
            place.build(&[name, "--mode=test", "--no-cache"]).failed()["stopped"],
            "no-tests",
            "{name}"
        );
    }
    place.make_project("silent", &[MAIN, "test:\n\t./main"].concat(), GOOD);
    let work = &place
        .build(&["silent", "--mode=test", "--no-cache"])
        .passed()["work"];
    assert_eq!(
        (&work["tests"], &work["uncounted_tests"][0]),
        (&Value::Null, &"make test".into())
    );
}

#[test]
fn a_build_that_makes_nothing_of_its_code_fails() {
    let place = Place::new();
    let help_first = format!("help:\n\t@echo targets\nall: main\n{MAIN}");
    let build = |makefile: &str, main: &str| {
        place
            .make_project("p", makefile, main)
            .build(&["p", "--no-cache"])
    };
    assert_eq!(build(&help_first, GOOD).passed()["work"]["compiled"], 1);
    assert_eq!(
        first_cause(last_round(&build(&help_first, BROKEN).failed())).0,
        "compile-error"
    );
    for makefile in [
        "help:\n\t@echo targets",
        "all:\n\t-$(CC) -o main main.c",
        "all:\n\t$(CC) -o main main.c || true",
    ] {
        assert_eq!(
            build(makefile, BROKEN).failed()["stopped"],
            "nothing-built",
            "{makefile}"
        );
    }

    let cmake = "cmake_minimum_required(VERSION 3.20)\nproject(p C)";
    place.write(&[
        ("headers/CMakeLists.txt", cmake),
        ("headers/tests/a.c", GOOD),
    ]);
    assert_eq!(
        place.build(&["headers", "--no-cache"]).passed()["work"]["compiled"],
        0
    );
    assert_eq!(
        place
            .write(&[("headers/a.c", GOOD)])
            .build(&["headers", "--no-cache"])
            .failed()["stopped"],
        "nothing-built"
    );
}

#[test]
fn what_a_pass_left_out_is_named() {
    let place = Place::new();
    place.make_project(
        "p",
        &format!("some: main\n\t-$(CC) -o more more.c\nall: some other\n{MAIN}"),
        GOOD,
    );
    let named = left_out(
        &place
            .write(&[("p/more.c", BROKEN)])
            .build(&["p", "--no-cache"])
            .passed(),
    );
    assert!(
        named.contains("more.c:1") && named.contains("the target `all`"),
        "{named}"
    );

    place.write(&[(
        "w/Cargo.toml",
        "[workspace]\nmembers = ['built', 'other']\ndefault-members = ['built']",
    )]);
    place.cargo_project("w/built", "", &[]).cargo_project(
        "w/other",
        "",
        &[("src/lib.rs", "broken")],
    );
    assert!(
        place
            .run(&["build", "w"])
            .exits(0)
            .stdout
            .contains("Left out: the workspace's members other,")
    );
}

#[test]
fn a_program_that_came_with_the_source_is_built_again_and_not_delivered() {
    let place = Place::new();
    place
        .make_project("p", MAIN, BROKEN)
        .shell("touch -d yesterday p/main.c; cp /bin/true p/main; cp /bin/true p/tool")
        .exits(0);
    assert_eq!(
        place.build(&["p", "--no-cache", "--out=out"]).failed()["stopped"],
        "own-code"
    );
    place
        .make_project("p", MAIN, GOOD)
        .build(&["p", "--no-cache", "--out=out"])
        .passed();
    assert_eq!(place.shell("ls out").stdout, "main\n");
}

#[test]
fn the_compile_cache_gives_no_old_data_that_the_assembler_embeds() {
    let place = Place::new();
    let main = r#"__asm__(".section .rodata\nblob: .incbin \"data.txt\"\n.text");
        extern const char blob[]; int main(void) { return blob[0] != '1'; }"#;
    place.make_project("p", "main: main.o\ntest:\n\t./main", main);
    place
        .write(&[("p/data.txt", "1")])
        .build(&["p", "--mode=test"])
        .passed();
    place
        .write(&[("p/data.txt", "2")])
        .build(&["p", "--mode=test"])
        .failed();
}

#[test]
fn a_header_that_git_ignores_is_not_replaced_with_a_package() {
    needs_namespaces!();
    let place = Place::new();
    place.make_project(
        "p",
        &format!("CC += -Ivendor\n{MAIN}"),
        &format!("#include \"uthash.h\"\n{GOOD}"),
    );
    place
        .write(&[("p/.gitignore", "vendor"), ("p/vendor/uthash.h", "")])
        .commit("p");
    let record = place.build(&["p", "--no-cache", BOOKWORM]).failed();
    assert_eq!(
        (
            &record["stopped"],
            record["rounds"].as_array().unwrap().len()
        ),
        (&"left-out".into(), 1)
    );
    assert!(
        record["notes"][0]
            .as_str()
            .unwrap()
            .ends_with("`git add -f vendor/uthash.h`")
    );

    place.shell("cd p; git add -f vendor/uthash.h").exits(0);
    place
        .build(&["p", "--no-cache", "--no-repair", BOOKWORM])
        .passed();
}

#[test]
fn a_folder_that_git_tracks_is_kept_whatever_it_holds() {
    let place = Place::new();
    place.script_project("p", "ls a/CMakeCache.txt b/pyvenv.cfg && ! ls build");
    place
        .write(&[("p/a/CMakeCache.txt", ""), ("p/b/pyvenv.cfg", "")])
        .commit("p")
        .write(&[("p/build/CMakeCache.txt", "")]);
    assert!(
        place
            .build(&["p", "--no-cache", "--no-repair"])
            .exits(0)
            .stderr
            .contains("leaving out")
    );
}

#[test]
fn an_error_in_a_header_that_buildmend_supplied_is_the_systems() {
    let place = Place::new();
    place.script_project(
        "p",
        "echo '/buildmend/env/include/a.h:3:1: error: unknown type name ‘b’'; exit 1",
    );
    let record = place.build(&["p", "--no-cache"]).failed();
    assert_eq!(last_round(&record)["causes"][0]["origin"], "system");
    assert_ne!(record["stopped"], "own-code");
}

#[test]
fn cargo_is_asked_what_it_made_wherever_it_builds() {
    needs_namespaces!();
    let place = Place::new();
    // It fails until repair has supplied a header, and for good if it finds what a failed run left.
    let script = r##"fn main() {
        let mark = std::path::Path::new(&std::env::var("OUT_DIR").unwrap()).join("tried");
        assert!(!mark.exists());
        std::fs::write(mark, "").unwrap();
        let probe = "echo '#include <sodium.h>' | cc -E - >/dev/null";
        assert!(std::process::Command::new("sh").args(["-c", probe]).status().unwrap().success());
    }"##;
    let settings = "build.build-dir = '{workspace-root}/own'";
    let files = [
        ("src/main.rs", "fn main() {}"),
        ("build.rs", script),
        (".cargo/config.toml", settings),
    ];
    let record = place
        .cargo_project("hello", "[workspace]", &files)
        .build(&["hello", "--out=out", BOOKWORM])
        .passed();
    assert_eq!(
        (
            record["rounds"].as_array().unwrap().len(),
            place.shell("ls out").stdout.as_str()
        ),
        (2, "hello\n")
    );
}

#[test]
fn a_replay_tells_two_revisions_of_a_debian_base_apart() {
    needs_namespaces!();
    let place = Place::new();
    let record = place
        .script_project("p", "")
        .build(&["p", "--no-cache", BOOKWORM])
        .passed();
    let (revision, lock) = (
        record["setup"]["base_revision"].as_str().unwrap(),
        place.run(&["export", id(&record), "--as=lock"]).stdout,
    );
    let replay = |lock: &str| {
        place
            .write(&[("lock", lock)])
            .run(&["replay", "lock", "--no-cache"])
            .exits(0)
            .stderr
    };
    assert!(!replay(&lock).contains("when recorded"));
    assert!(
        replay(&lock.replace(revision, "12.0 #0"))
            .contains(&format!("the base is {revision} here, and was 12.0 #0"))
    );
}
