//! Input, output, the terminal, signals and the exit status are the command's own.

use super::in_app;
use crate::support::Place;

#[test]
fn the_streams_stay_apart_and_the_status_comes_back() {
    let place = Place::new();
    let ran = in_app(
        &place,
        r"printf 'a\0\377' | run -- sh -c 'od -An -tx1; echo wrong >&2; exit 7'",
    )
    .exits(7);
    assert_eq!((&*ran.stdout, &*ran.stderr), (" 61 00 ff\n", "wrong\n"));
    let ran = in_app(&place, "run -- sh -c 'kill -SEGV $$'").exits(139);
    assert_eq!(ran.stderr, "");
    let script = "run -- sh -c 'for n in 1 2 3; do echo $n; echo $n >&2; done' 2>&1 | xargs; run -- yes | head -1; seq 200000 | run -- tail -1; echo 'echo $0' | run";
    let ran = in_app(&place, script).exits(0);
    assert!(
        ran.stdout.starts_with("1 1 2 2 3 3\ny\n200000\n") && ran.stdout.ends_with("sh\n"),
        "{}",
        ran.stdout
    );
}

#[test]
fn input_that_the_command_does_not_read_is_left_for_the_next() {
    let script = "seq 3 >file; both() { run -- true; run -- sh -c 'read line; echo took $line'; xargs; }; both <file; seq 3 | both";
    assert_eq!(
        in_app(&Place::new(), script).exits(0).stdout,
        "took 1\n2 3\ntook 1\n2 3\n"
    );
}

#[test]
fn a_signal_reaches_the_command_which_decides() {
    let script = r#"mkfifo ready heard
        "$BUILDMEND" run -- sh -c 'trap "echo once; echo >heard" USR1; trap "exit 9" TERM; echo >ready; while :; do sleep 0.05; done' 2>/dev/null &
        read <ready; kill -USR1 $!; read <heard; kill -TERM $!; wait $!"#;
    assert_eq!(in_app(&Place::new(), script).exits(9).stdout, "once\n");
}

#[test]
fn a_terminal_has_its_size_its_keys_and_job_control_and_is_left_as_it_was() {
    let place = Place::new();
    place.write(&[("terminal.py", include_str!("terminal.py"))]);
    in_app(&place, "python3 ../terminal.py").exits(0);
}
