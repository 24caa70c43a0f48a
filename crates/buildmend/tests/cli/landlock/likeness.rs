//! What works in bubblewrap works under Landlock, and gives the same answers.

use serde_json::Value;

use super::as_under_wsl;
use crate::support::Place;

const OPTIONS: &str = "p --no-cache --no-repair --add-package=debian:python3";

/// Each check asserts what it would find in namespaces of its own.
fn with_the_checks(place: Place) -> Place {
    place.script_project(
        "p",
        "set -e; cc -Wl,-z,now -o calls calls.c; python3 checks.py",
    );
    place.write(&[
        ("p/checks.py", include_str!("checks.py")),
        ("p/calls.c", include_str!("calls.c")),
    ]);
    place
}

#[track_caller]
fn assert_all_hold(place: &Place, record: &Value, sandbox: &str) {
    let log = place.log(record);
    assert!(
        log.ends_with("\nOK\n") && !log.contains("Ran 0 tests"),
        "{log}"
    );
    assert_eq!(record["sandbox"], sandbox);
}

fn build(place: &Place) -> Value {
    place.build(&Vec::from_iter(OPTIONS.split(' '))).json()
}

#[test]
fn the_checks_describe_bubblewrap() {
    needs_namespaces!();
    let place = with_the_checks(Place::new());
    assert_all_hold(&place, &build(&place), "bubblewrap");
}

#[test]
fn sockets_terminals_shared_memory_and_small_stacks_work_as_in_bubblewrap() {
    let place = with_the_checks(Place::new().sealed_as(module_path!()));
    assert_all_hold(&place, &build(&place), "landlock");
}

#[test]
fn they_work_under_another_listener_too() {
    let place = with_the_checks(Place::new().sealed_as(module_path!()));
    assert_all_hold(
        &place,
        &as_under_wsl(&place, &format!("build {OPTIONS}")).json(),
        "landlock",
    );
}
