//! What repair gains from the trace and from its memory.

use serde_json::Value;

use crate::support::{BOOKWORM, Place, each, id};

const PROBES_FOR_SNAPPY: &str = "echo 'int main(void) { return 0; }' | cc -x c - -lsnappy -o /dev/null 2>/dev/null || { echo 'Sorry, no packer.'; exit 1; }";

fn repaired(place: &Place) -> Value {
    place.build(&["p", BOOKWORM, "--no-cache"]).passed()
}

fn rounds(record: &Value) -> usize {
    record["rounds"].as_array().unwrap().len()
}

#[test]
fn a_script_that_names_nothing_is_repaired_by_the_trace_alone() {
    needs_namespaces!();
    let place = Place::new();
    let configure = format!("#!/bin/sh\n{PROBES_FOR_SNAPPY}\necho 'main: main.c' >Makefile");
    place.write(&[
        ("p/configure", &configure),
        ("p/main.c", "#include <snappy-c.h>\nint main(void) {}"),
    ]);
    let record = repaired(&place);
    assert_eq!(
        (each(&record["fixes"], "name"), rounds(&record)),
        (vec!["libsnappy-dev"], 2)
    );
}

#[test]
fn one_message_for_several_silent_probes_keeps_each_fix() {
    needs_namespaces!();
    let place = Place::new();
    place.script_project(
        "p",
        "{ command -v bison && [ -e /usr/include/bzlib.h ]; } >/dev/null || { echo Sorry.; exit 1; }",
    );
    assert_eq!(
        each(&repaired(&place)["fixes"], "name"),
        ["bison", "libbz2-dev"]
    );
}

#[test]
fn a_wrong_guess_is_dropped_after_the_pass_with_no_further_round() {
    needs_namespaces!();
    let place = Place::new();
    place.script_project(
        "p",
        &PROBES_FOR_SNAPPY.replace(
            "Sorry, no packer.",
            "Sorry, this needs libsodium or another.",
        ),
    );
    let record = repaired(&place);
    assert_eq!(
        (
            each(&record["fixes"], "name"),
            each(&record["dropped"], "name")
        ),
        (vec!["libsnappy-dev"], vec!["libsodium-dev"])
    );
    assert_eq!(
        (
            rounds(&record),
            record["packages"].to_string().contains("sodium")
        ),
        (3, false)
    );
    place.run(&["replay", id(&record), "--no-cache"]).exits(0);
}

#[test]
fn a_guess_that_breaks_an_earlier_phase_is_undone() {
    needs_namespaces!();
    let place = Place::new();
    let configure = "#!/bin/sh\n[ ! -e /usr/include/sodium.h ] || { echo 'Bad luck.'; exit 1; }";
    place
        .script_project(
            "p",
            "echo 'Sorry, this needs libsodium or another.'; exit 1",
        )
        .write(&[("p/configure", configure)]);
    let record = place.build(&["p", BOOKWORM, "--no-cache"]).failed();
    assert_eq!(
        (
            &record["rounds"][1]["undone"],
            each(&record["rounds"][0]["fixes"], "name")
        ),
        (&true.into(), vec!["libsodium-dev"])
    );
    assert!(!each(&record["fixes"], "name").contains(&"libsodium-dev"));
    assert!(
        place
            .run(&["show", id(&record)])
            .exits(0)
            .stdout
            .contains("p failed in build.")
    );
}

#[test]
fn a_project_that_was_repaired_once_passes_in_one_round_and_keeps_only_what_it_still_uses() {
    needs_namespaces!();
    let place = Place::new();
    let including = |headers: &str| {
        place.script_project(
            "p",
            &format!("printf '#include <%s>\\n' {headers} | cc -E - >/dev/null"),
        )
    };
    let first = repaired(including("bzlib.h sodium.h"));
    let second = repaired(&place);
    assert_eq!(
        (rounds(&first), rounds(&second), &second["fixes"]),
        (3, 1, &first["fixes"])
    );

    let changed = repaired(including("sodium.h"));
    assert_eq!(
        (rounds(&changed), each(&changed["fixes"], "name")),
        (1, vec!["libsodium-dev"])
    );
    assert!(each(&repaired(including("stdio.h"))["fixes"], "name").is_empty());
}

#[test]
fn a_remembered_directory_of_headers_goes_with_its_package() {
    needs_namespaces!();
    let place = Place::new();
    let including = |header: &str| {
        place.script_project(
            "p",
            &format!("echo '#include <{header}>' | cc -E - >/dev/null"),
        )
    };
    assert_eq!(
        repaired(including("netlink/version.h"))["env"]["CPATH"],
        "/usr/include/libnl3"
    );
    assert_eq!(
        each(&repaired(including("stdio.h"))["fixes"], "name"),
        [""; 0]
    );
}

#[test]
fn remembered_fixes_that_are_now_in_the_way_are_given_up() {
    needs_namespaces!();
    let place = Place::new();
    repaired(place.script_project("p", "echo '#include <sodium.h>' | cc -E - >/dev/null"));
    let record = repaired(place.script_project("p", "[ ! -e /usr/include/sodium.h ]"));
    assert!(each(&record["fixes"], "name").is_empty());
}
