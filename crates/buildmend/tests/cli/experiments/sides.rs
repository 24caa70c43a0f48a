//! A verdict speaks only of a toolchain that ran, and each finding can be seen again.

use serde_json::Value;

use super::{C_SIDES, attempts, trial_of};
use crate::support::{BOOKWORM, Place, each, last_round};

const IMPLICIT: &str = "int main(void) { return later(); }\nint later(void) { return 0; }\n";
const CMAKE: &str =
    "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(main main.c)\n";

fn verdicts(experiment: &Value) -> Vec<&str> {
    each(&experiment["trials"], "verdict")
}

/// Projects that each choose a compiler or flags of their own, and call a function before they declare it.
fn stubborn_projects(place: &Place) -> [&'static str; 4] {
    place.make_project("by-name", "CC = gcc\nCFLAGS = -O2\nmain: main.c", IMPLICIT);
    place.make_project("by-path", "CC = /usr/bin/gcc\nmain: main.c", IMPLICIT);
    place.make_project(
        "by-hand",
        "main:\n\tenv -i PATH=/usr/bin cc -o main main.c",
        IMPLICIT,
    );
    let cmake = format!("set(CMAKE_C_COMPILER /usr/bin/cc)\n{CMAKE}set(CMAKE_C_FLAGS -O2)");
    place.write(&[("cmake/CMakeLists.txt", &cmake), ("cmake/main.c", IMPLICIT)]);
    ["by-name", "by-path", "by-hand", "cmake"]
}

#[test]
fn a_sides_compiler_and_flags_reach_every_compile() {
    needs_namespaces!();
    let place = Place::new();
    let projects = stubborn_projects(&place);
    for (name, to) in [
        ("gcc", "gcc=14"),
        ("clang", "clang=20"),
        ("flags", "host+cflags=-Werror=implicit-function-declaration"),
    ] {
        let experiment = place
            .run_experiment(
                name,
                &projects,
                &["--from=host", "--to", to, "--no-repair", BOOKWORM],
            )
            .failed();
        assert_eq!(verdicts(&experiment), ["regressed"; 4], "{experiment:#}");
        assert_each_finding_replays(&place, name, &experiment);
    }
}

#[test]
fn a_sides_flags_come_last_and_once_and_a_sound_project_still_passes() {
    needs_namespaces!();
    let place = Place::new();
    let main = "#include <iostream>\n#ifndef __OPTIMIZE_SIZE__\nint old;\n#else\nint main() { std::cout << once; }\n#endif";
    place.write(&[
        (
            "p/Makefile",
            "main: main.cc\n\t/usr/bin/g++ $(CXXFLAGS) -O2 -o $@ $<",
        ),
        ("p/main.cc", main),
        ("p/once.h", "int once;"),
    ]);
    for (name, to) in [("host", "host"), ("clang", "clang=20")] {
        let to = format!("--to={to}+cxxflags=-Os -include once.h");
        let experiment = place
            .run_experiment(name, &["p"], &["--from=host", &to, "--no-repair", BOOKWORM])
            .passed();
        assert_eq!(verdicts(&experiment), ["fixed"], "{experiment:#}");
    }
}

#[test]
fn a_pass_in_which_the_difference_played_no_part_clears_nothing() {
    let place = Place::new();
    place.script_project("script", "").cargo_project(
        "rust",
        "[workspace]",
        &[("src/main.rs", "fn main() {}")],
    );
    place
        .make_project("idle", "help:\n\t@echo", IMPLICIT)
        .sided_project("compiles", "", "");
    let experiment = place
        .run_experiment("x", &["script", "rust", "idle", "compiles"], &C_SIDES)
        .passed();
    assert_eq!(
        verdicts(&experiment),
        ["inconclusive", "inconclusive", "inconclusive", "same-pass"]
    );
    assert_eq!(
        each(&experiment["trials"], "reason")[1..3],
        ["no C was compiled", "neither side built anything"]
    );
}

#[test]
fn builds_with_no_tests_are_compared_and_said_to_have_none() {
    let place = Place::new();
    place
        .make_project("passes", "main: main.c", "int main(void) {}")
        .make_project("breaks", "main: main.c", "int NEW; int main(void) {}");
    let experiment = place
        .run_experiment(
            "x",
            &["passes", "breaks"],
            &[&C_SIDES[..], &["--mode=test"]].concat(),
        )
        .failed();
    assert_eq!(verdicts(&experiment), ["same-pass", "regressed"]);
    assert_eq!(
        (&experiment["trials"][0]["reason"], &experiment["notes"][0]),
        (
            &"no test ran".into(),
            &"No test ran in 1 project that passed.".into()
        )
    );
}

#[test]
fn a_patch_is_used_or_inconclusive_and_one_of_another_name_is_refused() {
    let place = Place::new();
    place.cargo_project("user", "[dependencies]\ncfg-if = '1'", &[]);
    let run = |version: &str, name: &str| {
        place.write(&[
            (
                "own/Cargo.toml",
                &format!("[package]\nname = 'cfg-if'\nversion = '{version}'"),
            ),
            ("own/src/lib.rs", ""),
        ]);
        place.run_experiment(
            &format!("{name}{version}"),
            &["user"],
            &["--from=host", &format!("--to=host+patch={name}=own")],
        )
    };
    assert_eq!(verdicts(&run("1.99.0", "cfg-if").passed()), ["same-pass"]);
    run("2.0.0", "cfg-if").exits(3);
    let shown = place
        .run(&["--json", "experiment", "show", "cfg-if2.0.0"])
        .passed();
    assert_eq!(
        (verdicts(&shown), each(&shown["trials"], "reason")),
        (vec!["inconclusive"], vec!["the patch was not used"])
    );
    run("1.99.0", "cfg_if").refused(2, "it holds: cfg-if");
}

#[test]
fn a_test_that_only_speaks_of_a_limit_or_the_network_has_regressed() {
    let place = Place::new();
    place.sided_project(
        "refused",
        "",
        "old || { echo 'test_client: Connection refused'; exit 1; }",
    );
    place.sided_project(
        "alloc",
        "",
        "old || { echo \"terminate called after throwing an instance of 'std::bad_alloc'\"; exit 1; }",
    );
    let options = [&C_SIDES[..], &["--mode=test", "--no-cache"]].concat();
    assert_eq!(
        verdicts(
            &place
                .run_experiment("x", &["refused", "alloc"], &options)
                .failed()
        ),
        ["regressed"; 2]
    );
}

#[test]
fn a_changed_header_of_the_system_or_another_buildmend_has_it_built_again() {
    needs_namespaces!();
    let place = Place::new();
    place
        .make_project(
            "p",
            "main: main.c",
            "#include <own/own.h>\nint main(void) {}",
        )
        .write(&[("list", "p")]);
    let script = r#"mkdir /usr/local/include/own; echo 'int a;' >/usr/local/include/own/own.h
        run() { "$1" --json experiment run $2 --from=host --to=host --projects=list --no-repair; }
        run "$BUILDMEND" first; run "$BUILDMEND" same; cp "$BUILDMEND" other; echo >>other; run ./other newer
        echo 'int ?;' >/usr/local/include/own/own.h; run ./other changed"#;
    let printed = place
        .shell_with_a_small_disk("/usr/local/include", 1, script)
        .exits(0)
        .stdout;
    let trials: Vec<Value> = printed
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["trials"][0].clone())
        .collect();
    assert_eq!(
        [1, 2].map(|later| attempts(&trials[0]).contains(&trials[later]["to"])),
        [true, false]
    );
    assert_eq!(
        (&trials[2]["verdict"], &trials[3]["verdict"]),
        (&"same-pass".into(), &"same-fail".into())
    );
}

#[test]
fn how_cargo_prints_or_lays_out_its_tests_is_no_regression() {
    let place = Place::new();
    place.cargo_project(
        "p",
        "",
        &[(
            "src/lib.rs",
            "#[test] fn good() {} #[test] fn bad() { panic!() }",
        )],
    );
    for (name, flag) in [("quiet", "--quiet"), ("layout", "-Zbuild-dir-new-layout")] {
        let to = format!("--to=rust=1.95+cargoflags={flag}");
        let options = [
            "--from=rust=1.95",
            &to,
            "--mode=test",
            "--no-repair",
            "--env=RUSTC_BOOTSTRAP=1",
        ];
        assert_eq!(
            verdicts(&place.run_experiment(name, &["p"], &options).passed()),
            ["same-fail"],
            "{flag}"
        );
    }
}

#[test]
fn a_flaky_trial_stays_flaky_until_its_project_changes() {
    needs_namespaces!();
    let place = Place::new();
    // The compile cache is off only when a difference is confirmed, and the second file is there only for the retry.
    let mounted = place.write(&[("kit/first", "")]).path("kit");
    let is_old = "cc -dumpversion | grep -q ^12";
    let build = format!(
        "cc -c a.c; [ ! -e '{}/second' ] && {{ [ -z \"$BUILDMEND_SCCACHE\" ] || {is_old}; }}",
        mounted.display()
    );
    place.script_project("p", &build).write(&[("p/a.c", "")]);
    let options = [
        "--from=host",
        "--to=gcc=14",
        "--mount=kit",
        "--no-repair",
        BOOKWORM,
    ];
    assert_eq!(
        verdicts(&place.run_experiment("x", &["p"], &options).passed()),
        ["flaky"]
    );
    let retry = || place.run(&["--json", "experiment", "retry", "x"]).passed();
    place.write(&[("kit/second", "")]);
    assert_eq!(verdicts(&retry()), ["flaky"]);
    place.script_project("p", "cc -c a.c");
    assert_eq!(verdicts(&retry()), ["same-pass"]);
}

/// Runs the commands that `experiment show` and the report give.
#[track_caller]
fn assert_each_finding_replays(place: &Place, name: &str, experiment: &Value) {
    let report = place
        .shell(&format!(
            r#""$BUILDMEND" report {name} --out=site-{name} >&2; cat site-{name}/report.md"#
        ))
        .stdout;
    let commands: Vec<&str> = report
        .split('`')
        .filter_map(|part| part.strip_prefix("buildmend "))
        .collect();
    let (findings, shown) = (
        experiment["findings"].as_array().unwrap(),
        place.run(&["experiment", "show", name]).stdout,
    );
    assert!(
        !findings.is_empty() && commands.len() == findings.len(),
        "{report}"
    );
    for (command, finding) in commands.into_iter().zip(findings) {
        assert!(shown.contains(&command[.."replay ".len() + 8]), "{shown}");
        let record = place
            .shell(&format!(r#""$BUILDMEND" --json {command}"#))
            .failed();
        let signature = finding["cause"]["signature"].as_str().unwrap();
        assert!(
            each(&last_round(&record)["causes"], "signature").contains(&signature),
            "{finding}"
        );
    }
}

#[test]
fn the_command_of_each_finding_fails_with_its_signature() {
    needs_namespaces!();
    let place = Place::new();
    let needs = "echo '#include <sodium.h>' > a.c; cc -c a.c";
    place.sided_project("repaired", &format!("old || {{ {needs}; }}"), "");
    place.sided_project(
        "then-breaks",
        &format!("{needs} && {{ old || {{ echo 'int ?;' >b.c; cc -c b.c; }}; }}"),
        "",
    );
    place.sided_project("test-breaks", "", "old || { echo 'FAIL: adds'; exit 1; }");
    let options = [&C_SIDES[..], &["--mode=test", BOOKWORM]].concat();
    let experiment = place
        .run_experiment("x", &["repaired", "then-breaks", "test-breaks"], &options)
        .failed();
    assert_eq!(verdicts(&experiment), ["regressed"; 3]);
    assert_each_finding_replays(&place, "x", &experiment);
    assert!(trial_of(&experiment, "repaired")["base_revision"].is_string());
}

#[test]
fn regressions_only_says_everywhere_that_the_old_side_was_not_built() {
    let place = Place::new();
    place
        .sided_project("p", "", "")
        .run_experiment(
            "x",
            &["p"],
            &[&C_SIDES[..], &["--regressions-only"]].concat(),
        )
        .passed();
    let script = r#""$BUILDMEND" report x --out=site >&2; "$BUILDMEND" experiment show x >site/shown; cd site
        grep -L 'old side was not built' index.html report.md junit.xml results.json shown; ! grep -rl 'both pass' ."#;
    assert_eq!(place.shell(script).exits(0).stdout, "");
}

#[test]
fn neither_side_gets_a_flag_that_spares_its_compiler() {
    let place = Place::new();
    let backend = "import os\ndef build_wheel(*_, **__): raise SystemExit('flags: ' + os.environ.get('CPPFLAGS', 'none'))";
    let project =
        "[build-system]\nrequires = ['cython']\nbuild-backend = 'own'\nbackend-path = ['.']";
    place.write(&[("p/pyproject.toml", project), ("p/own.py", backend)]);
    let experiment = place
        .run_experiment(
            "x",
            &["p"],
            &["--from=gcc=12", "--to=gcc=13", "--no-repair", "--no-cache"],
        )
        .passed();
    assert!(
        place
            .log_of(&experiment["trials"][0]["from"])
            .contains("flags: none")
    );
}
