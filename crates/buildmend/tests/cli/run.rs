//! `run`: the user's own command, in their own folder.

mod repair;
mod sealing;
mod sharing;
mod streams;
mod tools;

use crate::support::{Place, Ran};

/// Runs `script` in `app`, where `run` stands for `buildmend run`.
fn in_app(place: &Place, script: &str) -> Ran {
    place.shell(&format!(
        r#"run() {{ "$BUILDMEND" run "$@"; }}; mkdir -p app; cd app; {script}"#
    ))
}

const NEEDS_DOTCONF: &str =
    "#include <dotconf.h>\nvoid *keep = dotconf_cleanup;\nint main(void) {\n    return 0;\n}\n";

#[test]
fn a_command_works_at_the_projects_own_paths_and_buildmend_says_nothing() {
    let place = Place::new();
    place
        .write(&[("app/Makefile", "all:\n\t@pwd >where"), ("app/src/a.c", "")])
        .commit("app");
    let ran = in_app(
        &place,
        "run -- make; cd src; run -- sh -c 'pwd; cat ../where'",
    )
    .exits(0);
    let app = place.path("app").display().to_string();
    assert_eq!(
        (ran.stdout, ran.stderr),
        (format!("{app}/src\n{app}\n"), String::new())
    );
    assert_eq!(
        place.run(&["list"]).exits(0).stdout.matches("app").count(),
        0
    );
}

#[test]
fn the_project_is_never_more_than_its_own_folder() {
    let place = Place::new();
    place
        .write(&[("app/Makefile", ""), ("app/secret", "")])
        .commit("app");
    place.write(&[("app/unpacked/Makefile", ""), ("plain/Makefile", "")]);
    in_app(&place, "cd unpacked; run -- test ! -e ../secret").exits(0);
    in_app(
        &place,
        "mkdir ../plain/build; cd ../plain/build; run -- test -e ../Makefile -a ! -e ../../app",
    )
    .exits(0);
    in_app(&place, "mkdir -p out/debug/CMakeFiles out/debug/bin; cd out/debug/bin; run -- test -e ../../../secret").exits(0);
    in_app(
        &place,
        "mkdir -p downloads/new; touch downloads/a; cd downloads/new; run -- test ! -e ../a",
    )
    .exits(0);
    let ran = in_app(&place, "HOME=$PWD run -- touch ran").exits(2);
    assert!(ran.stderr.contains("is no project's folder") && !place.path("app/ran").exists());
}

#[test]
fn two_commands_work_at_once_and_a_kill_loses_nothing() {
    let place = Place::new();
    let script = r#"mkfifo a b
        run -- sh -c 'echo one >a; cat b' & first=$!
        run -- sh -c 'cat a >got; echo two >b'; wait $first; cat got
        "$BUILDMEND" run -- sh -c 'echo kept >work; echo >a; exec sleep 600' & killed=$!
        cat a >/dev/null; kill -KILL $killed; wait $killed || true
        run -- cat work"#;
    assert_eq!(in_app(&place, script).exits(0).stdout, "two\none\nkept\n");
}

#[test]
fn variables_and_mounts_are_for_one_command_and_the_base_and_the_toolchain_stay() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[("data/file", "shown\n")]);
    let script = r#"run --base debian:bookworm --toolchain gcc=14 --env A=1 --mount ../data -- sh -c 'echo $A; cat ../data/file'
        run -- sh -c 'echo "[$A]"; ls ../data 2>/dev/null; cc -dumpversion | cut -d. -f1; test -d /var/lib/dpkg && echo debian'
        run --toolchain gcc=1 -- true 2>/dev/null || run -- cc -dumpversion | cut -d. -f1
        run --toolchain host -- cc -dumpversion"#;
    assert_eq!(
        in_app(&place, script).exits(0).stdout,
        "1\nshown\n[]\n14\ndebian\n14\n12\n"
    );
}
