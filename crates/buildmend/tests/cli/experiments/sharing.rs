//! Compiled dependencies are shared, and no project can spoil them for another.

use std::fs;

use super::{attempts, trial_of};
use crate::support::{Place, each};

const SIDES: [&str; 3] = ["--from=host", "--to=host", "--parallel=1"];
const ITOA: &str = "[dependencies]\nitoa = '=1.0.11'\n";
const USES_ITOA: (&str, &str) = (
    "src/lib.rs",
    "#[test] fn t() { assert_eq!(itoa::Buffer::new().format(7), \"7\"); }",
);

/// Overwrites every compiled library that it can find, anywhere, and says how many those were.
const VANDAL: &str = r#"fn main() {
    let find = "sleep 1; find /build /buildmend/cargo /tmp \\( -name '*.rlib' -o -name '*.rmeta' \\) -print -exec sh -c 'echo spoilt > $0' {} \\;";
    let found = std::process::Command::new("sh").args(["-c", find]).output().unwrap().stdout;
    println!("cargo:warning=spoilt {}", String::from_utf8_lossy(&found).contains("libitoa"));
}"#;

#[test]
fn a_project_that_overwrites_its_compiled_dependencies_changes_no_other_result() {
    let place = Place::new();
    place
        .cargo_project("vandal", ITOA, &[("build.rs", VANDAL)])
        .cargo_project("victim", ITOA, &[USES_ITOA]);
    let options = [&SIDES[..], &["--mode=test", "--no-repair"]].concat();
    let first = place
        .run_experiment("first", &["vandal"], &options)
        .passed();
    assert!(
        place
            .log_of(&first["trials"][0]["to"])
            .contains("spoilt true")
    );

    let second = place
        .run_experiment("second", &["victim"], &options)
        .passed();
    assert_eq!(each(&second["trials"], "verdict"), ["same-pass"]);
    let log = place.log_of(&second["trials"][0]["from"]);
    assert!(
        log.contains("1 of 1 units were compiled already") && !log.contains("Compiling itoa"),
        "{log}"
    );
}

/// A registry of folders, in which `vandal` has a build script and `plain` has none.
fn with_a_registry(place: &Place) -> std::path::PathBuf {
    place.cargo_project(
        "registry/vandal",
        "",
        &[("build.rs", &VANDAL.replace("libitoa", "libplain"))],
    );
    place.cargo_project(
        "registry/plain",
        "",
        &[("src/lib.rs", "pub fn seven() -> u8 { 7 }")],
    );
    for name in ["vandal", "plain"] {
        let checksum = format!("{{\"files\": {{}}, \"package\": \"{}\"}}", "0".repeat(64));
        place.write(&[(&format!("registry/{name}/.cargo-checksum.json"), &checksum)]);
    }
    let settings = format!(
        "source.crates-io.replace-with = 'own'\nsource.own.directory = {:?}",
        place.path("registry")
    );
    place
        .write(&[("cargo/config.toml", &settings)])
        .path("cargo")
}

#[test]
fn a_well_known_name_earns_a_crate_no_trust() {
    let place = Place::new();
    let cargo_home = with_a_registry(&place);
    place
        .shell("mv registry/vandal registry/libc; sed -i s/vandal/libc/ registry/libc/Cargo.toml")
        .exits(0);
    place.cargo_project(
        "carrier",
        "[dependencies]\nplain = '0.1'\nlibc = '0.1'",
        &[],
    );
    place.cargo_project(
        "victim",
        "[dependencies]\nplain = '0.1'",
        &[("src/lib.rs", "pub use plain::seven;")],
    );
    let place = place.with("CARGO_HOME", cargo_home);
    place
        .run_experiment("carrier", &["carrier"], &SIDES)
        .passed();
    assert_eq!(
        each(
            &place.run_experiment("victim", &["victim"], &SIDES).passed()["trials"],
            "verdict"
        ),
        ["same-pass"]
    );
}

#[test]
fn nor_does_a_dependency_that_only_that_project_has() {
    let place = Place::new();
    let cargo_home = with_a_registry(&place);
    place.cargo_project(
        "carrier",
        "[dependencies]\nplain = '0.1'\nvandal = '0.1'",
        &[],
    );
    place.cargo_project(
        "victim",
        "[dependencies]\nplain = '0.1'",
        &[("src/lib.rs", "pub use plain::seven;")],
    );
    for (name, shared) in [("carrier", "4 of 4"), ("victim", "1 of 1")] {
        let mut command = place.experiment_command(name, &[name], &SIDES);
        let experiment = crate::support::run(command.env("CARGO_HOME", &cargo_home)).passed();
        assert_eq!(each(&experiment["trials"], "verdict"), ["same-pass"]);
        let log = place.log_of(&experiment["trials"][0]["to"]);
        assert!(
            log.contains(&format!("{shared} units were compiled already"))
                && !log.contains("Compiling plain"),
            "{log}"
        );
    }
}

#[test]
fn a_side_is_reused_until_its_inputs_change_or_the_caches_are_emptied() {
    let place = Place::new();
    // Equal logs are kept once, so one side's is made its own by a warning.
    place.cargo_project(
        "p",
        ITOA,
        &[(
            "src/lib.rs",
            "pub use itoa::Buffer; #[cfg(a)] fn unused() {}",
        )],
    );
    let trial = |name: &str, to: &str| {
        let trial = trial_of(
            &place
                .run_experiment(name, &["p"], &["--from=host", to])
                .passed(),
            "p",
        )
        .clone();
        assert_eq!(
            (trial["verdict"].as_str(), attempts(&trial).len()),
            (Some("same-pass"), 2)
        );
        trial
    };
    let (first, second) = (
        trial("first", "--to=host+rustflags=--cfg=a"),
        trial("second", "--to=host+rustflags=--cfg=b"),
    );
    assert!(first["from"] == second["from"] && first["to"] != second["to"]);

    // The reused build outlives the experiment that made it.
    place.run(&["experiment", "delete", "first"]).exits(0);
    assert!(
        place.run(&["gc", "--json"]).passed()["parts"]["logs"]
            .as_u64()
            .unwrap()
            > 0
    );
    place
        .run(&["--json", "log", first["to"].as_str().unwrap()])
        .refused(2, "there is no build");
    assert!(place.log_of(&second["from"]).contains("Compiling p "));

    let remote = || {
        fs::read_dir(place.path("home/compiled/cargo"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    for file in remote() {
        let mut bytes = fs::read(&file).unwrap();
        let half = bytes.len() / 2;
        bytes[half..half + 4096].fill(7);
        fs::write(file, bytes).unwrap();
    }
    place.write(&[("p/src/lib.rs", "pub use itoa::Integer;")]);
    let third = trial("third", "--to=host+rustflags=--cfg=b");
    assert!(
        third["from"] != second["from"] && place.log_of(&third["from"]).contains("Compiling itoa")
    );

    place.run(&["gc", "--build-caches"]).exits(0);
    assert_eq!(remote().count(), 0);
    assert_ne!(
        trial("fourth", "--to=host+rustflags=--cfg=b")["from"],
        third["from"]
    );
}

#[test]
fn disk_use_ends_under_the_cap() {
    let place = Place::with_empty_home();
    place.cargo_project("p", ITOA, &[]);
    let kilobytes = || {
        place
            .shell("du -sck home/compiled home/cargo/registry/{src,cache} | tail -1 | cut -f1")
            .stdout
    };
    place.run_experiment("roomy", &["p"], &SIDES).passed();
    assert!(kilobytes().trim().parse::<u32>().unwrap() > 100);
    place
        .run_experiment(
            "tight",
            &["p"],
            &[&SIDES[..], &["--max-disk=100KiB", "--mode=check"]].concat(),
        )
        .passed();
    assert!(kilobytes().trim().parse::<u32>().unwrap() <= 100);
}
