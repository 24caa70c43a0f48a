//! What an experiment does for Cargo projects.

use super::{RUST_SIDES, trial_of};
use crate::support::{Place, each};

#[test]
fn projects_that_one_dependency_breaks_are_one_finding_whichever_side_is_older() {
    let place = Place::new();
    let time = "[dependencies]\ntime = { version = '=0.3.34', features = ['formatting'] }";
    place
        .cargo_project("one", time, &[])
        .cargo_project("two", time, &[]);
    let experiment = place
        .run_experiment(
            "up",
            &["one", "two"],
            &["--from=rust=1.79", "--to=rust=1.80"],
        )
        .failed();
    assert_eq!(each(&experiment["trials"], "root"), ["time 0.3.34"; 2]);
    let [finding] = experiment["findings"].as_array().unwrap().as_slice() else {
        panic!("{experiment}")
    };
    assert!(finding["count"] == 2 && finding["cause"]["text"].as_str().unwrap().contains("E0282"));

    let lockfile = |side: &str| {
        let lock = place
            .run(&[
                "export",
                trial_of(&experiment, "one")[side].as_str().unwrap(),
                "--as=lock",
            ])
            .exits(0);
        serde_json::from_str::<serde_json::Value>(&lock.stdout).unwrap()["lockfiles"]["Cargo.lock"]
            .to_string()
    };
    assert!(lockfile("from") == lockfile("to") && lockfile("to").contains("0.3.34"));

    let back = place
        .run_experiment("down", &["one"], &["--from=rust=1.80", "--to=rust=1.79"])
        .passed();
    assert_eq!(each(&back["trials"], "verdict"), ["fixed"]);
}

#[test]
fn a_dependency_that_is_not_built_may_be_too_new_for_the_old_side_to_read() {
    let place = Place::new();
    let unused = "[dependencies]\ncompiler_builtins = { version = '=0.1.160', optional = true }";
    place.cargo_project("p", unused, &[]);
    let experiment = place
        .run_experiment("x", &["p"], &["--from=rust=1.79", "--to=host"])
        .passed();
    assert_eq!(each(&experiment["trials"], "verdict"), ["same-pass"]);
}

#[test]
fn a_crate_is_freed_from_its_authors_settings_and_from_targets_that_it_does_not_ship() {
    let place = Place::new();
    let manifest = "workspace = '../gone'\n[[example]]\nname = 'lost'\n[[test]]\nname = 'lost'\npath = 'x.rs'\n[[test]]\nname = 'kept'";
    let files = [
        (".cargo/config.toml", "build.rustc = 'missing'"),
        ("rust-toolchain", "1.0"),
        (
            "tests/kept.rs",
            "#[test] fn kept() { assert!(!cfg!(new)); }",
        ),
    ];
    place.cargo_project("tied", manifest, &files);
    let experiment = place
        .run_experiment(
            "x",
            &["tied"],
            &[&RUST_SIDES[..], &["--mode=test"]].concat(),
        )
        .failed();
    assert_eq!(
        experiment["trials"][0]["reason"],
        "the new side fails the test kept, which passes on the other"
    );
    assert!(place.path("tied/.cargo/config.toml").exists());
}

#[test]
fn flags_patches_and_the_cap_on_lints_reach_cargo() {
    let place = Place::new();
    let verdict = |name: &str, project: &str, options: &[&str]| {
        let experiment = place
            .run_experiment(
                name,
                &[project],
                &[options, &["--from=host", "--no-repair"]].concat(),
            )
            .json();
        experiment["trials"][0]["verdict"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let code = "#[cfg(feature = \"x\")] compile_error!(\"x\");\n/// [nowhere]\npub fn f() { let unused = 1; }";
    place.cargo_project("plain", "[features]\nx = []", &[("src/lib.rs", code)]);
    assert_eq!(
        verdict(
            "a",
            "plain",
            &["--to=host+rustflags=-Dwarnings", "--mode=check"]
        ),
        "regressed"
    );
    assert_eq!(
        verdict(
            "b",
            "plain",
            &[
                "--to=host+rustflags=-Dwarnings",
                "--mode=check",
                "--cap-lints=warn"
            ]
        ),
        "same-pass"
    );
    assert_eq!(
        verdict(
            "c",
            "plain",
            &["--to=host+rustdocflags=-Dwarnings", "--mode=doc"]
        ),
        "regressed"
    );
    assert_eq!(
        verdict("d", "plain", &["--to=host+cargoflags=--features x"]),
        "regressed"
    );

    place.cargo_project(
        "user",
        "[dependencies]\ncfg-if = '1'",
        &[("src/lib.rs", "cfg_if::cfg_if! { if #[cfg(unix)] {} }")],
    );
    place.write(&[
        (
            "hollow/Cargo.toml",
            "[package]\nname = 'cfg-if'\nversion = '1.99.0'",
        ),
        ("hollow/src/lib.rs", ""),
    ]);
    assert_eq!(
        verdict("e", "user", &["--to=host+patch=cfg-if=hollow"]),
        "regressed"
    );
}
