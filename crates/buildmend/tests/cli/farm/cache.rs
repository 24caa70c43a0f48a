//! `build --cache`: a fresh machine starts warm.

use std::fs;

use serde_json::{Value, json};

use super::servers::{Server, with_s3};
use crate::support::{Place, last_round, run};

const FILES: usize = 3;

/// An empty home, with a checkout of the project at a path of its own.
fn runner() -> Place {
    let place = Place::new();
    let objects: Vec<String> = (0..FILES).map(|number| format!("{number}.o")).collect();
    place.write(&[(
        "shapes/Makefile",
        &format!("libshapes.a: {}\n\tar rc $@ $^\n", objects.join(" ")),
    )]);
    for number in 0..FILES {
        place.write(&[(
            &format!("shapes/{number}.cpp"),
            &format!("auto shape{number}() {{ return {number}; }}\n"),
        )]);
    }
    place
}

fn cache_use(record: &Value) -> &Value {
    &last_round(record)["phases"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()["cache"]
}

#[test]
fn an_empty_home_starts_warm_from_s3_and_a_refusal_is_only_a_warning() {
    let first = runner();
    let s3 = Server::s3(&first.path("s3"));
    let build = |place: &Place| {
        with_s3(
            place.command(&["--json", "build", "shapes", "--cache=s3://farm/ci"]),
            s3.port,
        )
    };
    let refused = run(build(&first).env("AWS_SECRET_ACCESS_KEY", "straw"));
    assert!(
        refused
            .stderr
            .contains("warning: the compile cache was not saved: s3://farm/ci refuses"),
        "{}",
        refused.stderr
    );
    assert_eq!(
        cache_use(&refused.passed()),
        &json!({ "hits": 0, "misses": FILES })
    );
    run(&mut build(&first)).passed();
    assert_eq!(
        cache_use(&run(&mut build(&runner())).passed()),
        &json!({ "hits": FILES, "misses": 0 })
    );
}

#[test]
fn a_folder_serves_rust_too_and_is_written_only_where_allowed() {
    let remote = tempfile::tempdir().unwrap();
    let (cache, archives) = (format!("--cache={}", remote.path().display()), || {
        fs::read_dir(remote.path()).unwrap()
    });
    let build = |name: &str, options: &[&str]| {
        let place = Place::new();
        place.cargo_project(name, "[dependencies]\nitoa = '=1.0.15'\n[workspace]", &[]);
        place.build(&[&[name, &cache], options].concat())
    };
    let hits =
        |name: &str, options: &[&str]| cache_use(&build(name, options).passed())["hits"].clone();
    assert_eq!(
        (hits("ours", &["--cache-read-only"]), archives().count()),
        (0.into(), 0)
    );
    assert_eq!(
        (hits("ours", &[]), hits("ours", &["--cache-read-only"])),
        (0.into(), 2.into())
    );
    assert_eq!(hits("theirs", &["--cache-read-only"]), 0);

    fs::write(archives().next().unwrap().unwrap().path(), "damaged").unwrap();
    assert!(
        build("ours", &[])
            .exits(0)
            .stderr
            .contains("warning: the compile cache was not restored")
    );
    assert_eq!(hits("ours", &[]), 2);
}
