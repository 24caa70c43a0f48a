//! The store, and what earlier releases left in theirs.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::Value;

use crate::support::{Place, each, id};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
const FORMAT_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-2");
/// A build with each kind of fix and a download, an experiment and a bisection, each with what the release showed of it.
const RELEASE_0_1_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/release-0.1.2");

fn kept(name: &str) -> String {
    std::fs::read_to_string(format!("{RELEASE_0_1_2}/{name}")).unwrap()
}

/// Fields may have been added since. Nothing else may differ.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, value) in fields {
                assert_holds(&now[name], value, &format!("{path}.{name}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (now, then) in now.iter().zip(then) {
                assert_holds(now, then, &format!("{path}[]"));
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn a_build_is_listed_and_found_by_the_start_of_its_id() {
    let place = Place::new();
    let record = place
        .script_project("talker", "echo hello")
        .build(&["talker", "--no-cache"])
        .passed();
    assert_eq!(
        each(&place.run(&["list", "--json"]).passed()["builds"], "id"),
        [id(&record)]
    );
    assert_eq!(
        place.run(&["log", &id(&record)[..4]]).exits(0).stdout,
        "[buildmend] round 1, build: make -k\nhello\n"
    );
    place
        .run(&["log", "zzzz", "--json"])
        .refused(2, "there is no build");
    place
        .run(&["log", id(&record), "--round=2", "--json"])
        .refused(2, "rounds 1 to 1");
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let place = Place::new();
    place
        .shell(&format!("cp -r '{FORMAT_1}/store' home/"))
        .exits(0);
    let build = &place.run(&["list", "--json"]).passed()["builds"][0];
    assert!(place.log(build).contains("Unable to find `include/cuda.h`"));
    let lock = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let (now, then) = (
        lock(
            &place
                .run(&["export", id(build), "--as=lock"])
                .exits(0)
                .stdout,
        ),
        lock(include_str!("../fixtures/format-1/lock.json")),
    );
    for key in ["fixes", "setup", "lockfiles", "project"] {
        assert_eq!(now[key], then[key]);
    }
}

#[test]
fn an_experiment_of_format_2_opens_whole_and_resumes() {
    let place = Place::new();
    place
        .shell(&format!("cp -r '{FORMAT_2}/store' home/"))
        .exits(0);
    place.write(&[("list.txt", "crate:cfg-if@1.0.0")]);
    let sides = [
        "--from=rust=1.95",
        "--to=rust=1.95+rustflags=--no-such-flag",
    ];
    let now = place
        .run(
            &[
                &["--json", "experiment", "run", "kept", "--projects=list.txt"],
                &sides[..],
            ]
            .concat(),
        )
        .failed();
    let then: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/format-2/experiment.json")).unwrap();
    for key in ["id", "counts", "findings", "trials"] {
        assert_eq!(now[key], then[key]);
    }
    assert!(
        place
            .run(&["log", now["trials"][0]["to"].as_str().unwrap()])
            .exits(0)
            .stdout
            .contains("no-such-flag")
    );
}

#[test]
fn the_store_of_release_0_1_2_opens_whole() {
    let place = Place::new();
    place
        .shell(&format!("cp -r '{RELEASE_0_1_2}/store' home/"))
        .exits(0);
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let builds: Vec<Value> = kept("builds.jsonl").lines().map(parse).collect();
    assert_eq!(
        each(&place.run(&["list", "--json"]).passed()["builds"], "id"),
        Vec::from_iter(builds.iter().map(id))
    );
    for then in &builds {
        assert_holds(
            &place.run(&["show", id(then), "--json"]).json(),
            then,
            "build",
        );
        assert!(place.log(then).contains("round 1, build"));
    }
    let bisection = parse(&kept("bisection.json"));
    let confirming = place
        .run(&[
            "show",
            bisection["cause"]["build"].as_str().unwrap(),
            "--json",
        ])
        .json();
    assert_eq!(confirming["bisection"]["steps"], bisection["steps"]);
    let experiment = place.run(&["experiment", "show", "kept", "--json"]).json();
    assert_holds(&experiment, &parse(&kept("experiment.json")), "experiment");
    place.run(&["report", "kept", "--out=report"]).exits(0);

    let lock = parse(&kept("lock.json"));
    assert_holds(
        &parse(
            &place
                .run(&["export", id(&lock), "--as=lock"])
                .exits(0)
                .stdout,
        ),
        &lock,
        "lock",
    );
}

#[test]
fn the_lock_of_release_0_1_2_replays_with_each_kind_of_fix_and_its_download() {
    needs_namespaces!();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = server.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let (mut client, _) = server.accept().unwrap();
        BufReader::new(&client)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .for_each(drop);
        client
            .write_all(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\n42")
            .unwrap();
    });
    let place = Place::sharing(&["conda", "debian", "bases"]);
    place
        .shell(&format!("cp -r '{RELEASE_0_1_2}/every-fix' ."))
        .exits(0);
    let moved = |name: &str| kept(name).replace("127.0.0.1:8642", &host);
    place.write(&[
        ("lock.json", &moved("lock.json")),
        ("every-fix/address", &moved("every-fix/address")),
    ]);
    let replay = [
        "replay",
        "lock.json",
        "--source=every-fix",
        "--json",
        "--no-cache",
        "--allow-host",
        &host,
    ];
    let record = place.run(&replay).passed();
    let mut kinds = each(&record["fixes"], "kind");
    kinds.sort_unstable();
    assert_eq!(kinds, ["argument", "env", "flag", "package", "pin", "plan"]);
    let then: Value = serde_json::from_str(&moved("lock.json")).unwrap();
    assert_holds(&record["downloads"], &then["downloads"], "downloads");
}

#[test]
fn a_lock_of_format_1_replays() {
    let place = Place::new();
    crate::repair::app_that_wants_cuda_h(&place)
        .run(&[
            "replay",
            &format!("{FORMAT_1}/lock.json"),
            "--source=app",
            "--json",
        ])
        .passed();
}

#[test]
fn a_recipe_of_format_1_builds_with_every_key_in_force() {
    needs_namespaces!();
    let place = Place::new();
    let record = place
        .build(&[
            &format!("{FORMAT_1}/recipe.toml"),
            "--no-cache",
            "--until=requires",
        ])
        .passed();
    let request: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/format-1/request.json")).unwrap();
    for (key, then) in request.as_object().unwrap() {
        assert_eq!(&record["request"][key], then, "{key}");
    }
    assert!(
        place.log(&record).contains("\nbefore\n")
            && place.log(&record).contains("\npatched, hello\n")
    );
}

#[test]
fn a_store_from_a_newer_release_is_refused_and_left_alone() {
    let place = Place::new();
    place
        .shell(&format!("cp -r '{FORMAT_1}/store' home/"))
        .exits(0);
    let database = place.path("home/store/store.db");
    let mut bytes = std::fs::read(&database).unwrap();
    // SQLite keeps `user_version` at offset 60.
    bytes[60..64].copy_from_slice(&999_u32.to_be_bytes());
    std::fs::write(&database, &bytes).unwrap();
    place
        .run(&["list", "--json"])
        .refused(3, "use a newer buildmend");
    assert!(std::fs::read(&database).unwrap() == bytes);
}
