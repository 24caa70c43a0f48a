//! Each limit ends a phase under the right category.

use crate::support::{Place, first_cause};

fn each_limit_holds(place: &Place) {
    for (script, limit, category, named) in [
        (
            "head -c 900M /dev/zero | tail | sleep 60",
            "--memory=100MiB",
            "out-of-memory",
            "memory",
        ),
        (
            "head -c 200M /dev/zero >/dev/shm/a || true; sleep 60 | tail",
            "--memory=100MiB",
            "out-of-memory",
            "memory",
        ),
        (
            "while :; do head -c 1M /dev/zero >>/tmp/a; sleep 0.01; done",
            "--disk=20MiB",
            "disk-full",
            "disk",
        ),
        (
            "head -c 30M /dev/zero >quick",
            "--disk=20MiB",
            "disk-full",
            "disk",
        ),
        (
            "while :; do echo busy; sleep 0.1; done",
            "--timeout=1s",
            "timeout",
            "time",
        ),
        ("sleep 60", "--silence=1s", "timeout", "silence"),
        (
            "for n in $(seq 200); do sleep 60 & done; wait",
            "--processes=50",
            "resource-limit",
            "processes",
        ),
        ("yes", "--log-size=64KiB", "resource-limit", "output"),
    ] {
        let record = place
            .script_project("greedy", script)
            .build(&["greedy", "--no-cache", "--no-repair", limit])
            .failed();
        assert_eq!(first_cause(&record["rounds"][0]).0, category, "{script}");
        assert_eq!(record["rounds"][0]["phases"][0]["limit"], named);
    }
}

#[test]
fn limits_hold() {
    each_limit_holds(&Place::new());
}

#[test]
fn an_ordinary_user_gets_a_sandbox_and_the_same_limits() {
    let place = Place::of_an_ordinary_user();
    place
        .script_project(
            "plain",
            "mkdir -p a/b && chmod 0 a/b a && ! touch /usr/planted",
        )
        .build(&["plain", "--no-cache"])
        .passed();
    assert_eq!(place.shell("ls home/work").stdout, "");
    each_limit_holds(&place);
}

#[test]
fn silent_work_is_not_silence_and_is_measured() {
    let place = Place::new();
    place.script_project(
        "thinker",
        "x=$(head -c 30M /dev/zero | tr '\\0' x); timeout 5 sh -c 'while :; do :; done' || true",
    );
    let record = place
        .build(&["thinker", "--no-cache", "--silence=2s"])
        .passed();
    let phase = &record["rounds"][0]["phases"][0];
    assert!(
        phase["cpu_seconds"].as_f64().unwrap() > 0.2
            && phase["peak_memory"].as_u64().unwrap() > 30 << 20,
        "{phase}"
    );
}

#[test]
fn a_long_log_keeps_both_ends() {
    let place = Place::new();
    place.script_project("talker", "echo the start; seq 50000; echo the end");
    let log = place.log(
        &place
            .build(&["talker", "--no-cache", "--log-size=16KiB"])
            .passed(),
    );
    assert!(
        log.contains("the start")
            && log.contains("left out")
            && log.ends_with("the end\n")
            && log.len() < 17_000
    );
}

#[test]
fn lack_of_memory_halves_the_jobs_and_keeps_what_was_compiled() {
    let place = Place::new();
    let makefile = "all: a b\nfirst:\n\techo made first; touch first\na b: first\n\t@head -c 150M /dev/zero | tail | sleep 3; touch $@\n";
    let record = place
        .write(&[("wide/Makefile", makefile)])
        .build(&["wide", "--no-cache", "--jobs=2", "--memory=220MiB"])
        .passed();
    assert_eq!(
        (&record["pins"][0]["name"], &record["pins"][0]["value"]),
        (&"jobs".into(), &"1".into())
    );
    assert_eq!(place.log(&record).matches("\nmade first").count(), 1);
}
