//! Whoever repeats a build gets the same bytes, or none.

use super::{Server, printing};
use crate::support::{each, id};

#[test]
fn a_lock_needs_consent_again_holds_a_moved_tag_and_refuses_changed_bytes_by_name() {
    let server = Server::start("https");
    let (place, file) = (server.place(), server.url("answer.txt"));
    let script = format!(
        "git clone {} && git -C answer checkout v1 && grep 42 answer/answer.c && {}",
        server.url("answer.git"),
        printing(&file)
    );
    let record = place
        .script_project("a", &script)
        .build(&["a", "--no-cache", &server.allow()])
        .passed();
    place
        .run(&[
            "--offline",
            "--json",
            "build",
            "a",
            "--no-cache",
            &server.allow(),
        ])
        .passed();
    let lock = place
        .run(&["export", id(&record), "--as=lock"])
        .exits(0)
        .stdout;
    let host = server.allow().replace("--allow-host=", "");
    let bold = lock.replace(
        "\"toolchains\": []",
        &format!("\"toolchains\": [], \"allow_hosts\": [\"{host}\"]"),
    );
    assert_ne!(bold, lock);

    let (elsewhere, before) = (server.place(), server.requests());
    elsewhere.write(&[
        ("a.lock", &bold),
        (
            "odd.lock",
            &lock.replace("refs/tags/v1", "refs/tags/../../HEAD"),
        ),
    ]);
    elsewhere
        .run(&["replay", "odd.lock", "--json"])
        .refused(2, "a download has an odd");
    let refused = elsewhere
        .run(&["replay", "a.lock", "--json", "--no-cache"])
        .failed();
    assert_eq!(
        (&refused["stopped"], server.requests()),
        (&"download".into(), before)
    );

    server.output_of("git -C www/answer.git tag -f v1 HEAD");
    let next = refused["next"]
        .as_str()
        .unwrap()
        .replace("buildmend", r#""$BUILDMEND" --json"#)
        + " --no-cache";
    assert_eq!(
        elsewhere.shell(&next).passed()["downloads"],
        record["downloads"]
    );

    server.files.write(&[("www/answer.txt", "43")]);
    let third = server.place();
    let changed = third
        .write(&[("a.lock", &lock)])
        .run(&["replay", "a.lock", "--json", "--no-cache", &server.allow()])
        .failed();
    assert!(
        each(&changed["rounds"][0]["causes"], "text")[0]
            .starts_with(&format!("{file} has changed since it was recorded"))
    );
}

#[test]
fn the_second_side_of_an_experiment_gets_what_the_first_did() {
    let server = Server::start("http");
    let place = server.place();
    place
        .compiling_project("a", &printing(&server.url("answer.txt")))
        .write(&[("list", "a")]);
    let sides = [
        "--from=host",
        "--to=host+cflags=-O1",
        "--projects=list",
        "--no-cache",
    ];
    let experiment = place
        .run(
            &[
                &["--json", "experiment", "run", "e", &server.allow()],
                &sides[..],
            ]
            .concat(),
        )
        .passed();
    assert_eq!(
        (
            each(&experiment["trials"], "verdict"),
            server.requests().lines().count()
        ),
        (vec!["same-pass"], 1)
    );
}
