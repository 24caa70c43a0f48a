//! Tests run with the versions that their project has locked.

use super::plain_wheel;
use crate::support::{Place, last_round};

fn project(requirements: &str, file: &str, packages: &str) -> Place {
    plain_wheel(&[
        ("plain/headers.txt", requirements),
        (
            &format!("plain/{file}"),
            &format!("version = 1\npackage = [{packages}]"),
        ),
        (
            "plain/test_a.py",
            "import idna\ndef test_a(): assert idna.__version__ == '3.6'",
        ),
    ])
}

const IDNA: &str = "{ name = 'idna', version = '3.6', source.registry = 'x' }";

#[test]
fn the_locked_versions_are_tested() {
    let own = "{ name = 'plain', version = '1.0', source.editable = '.' }";
    let place = project(
        "Requires-Dist: idna\n",
        "uv.lock",
        &format!("{IDNA}, {own}"),
    );
    assert_eq!(
        place
            .build(&["plain", "--no-cache", "--mode=test"])
            .passed()["work"]["tests"],
        1
    );

    // What the user pins holds, and the result says so.
    let place = project(
        "Requires-Dist: idna\n",
        "poetry.lock",
        "{ name = 'idna', version = '3.7' }",
    );
    place.write(&[(
        "plain.toml",
        "source.location = 'plain'\npins.pypi.idna = '3.6'",
    )]);
    let record = place
        .build(&["plain.toml", "--no-cache", "--mode=test"])
        .passed();
    assert!(
        record["work"]["left_out"]
            .to_string()
            .contains("idna 3.6, where poetry.lock has 3.7"),
        "{}",
        record["work"]
    );
}

#[test]
fn a_lock_that_is_stale_or_cannot_be_honoured_fails() {
    let from_git = "{ name = 'idna', version = '3.6', source.git = 'x' }";
    for (requirements, packages, words) in [
        ("Requires-Dist: idna>=3.7\n", IDNA, "uv.lock is out of date"),
        (
            "Requires-Dist: idna\nRequires-Dist: six\n",
            IDNA,
            "it lacks six; run `uv lock`",
        ),
        (
            "Requires-Dist: idna\n",
            from_git,
            "uv.lock has a folder or an address",
        ),
        (
            "Requires-Dist: idna\n",
            "<<<<<<< HEAD",
            "uv.lock cannot be read",
        ),
    ] {
        let record = project(requirements, "uv.lock", packages)
            .build(&["plain", "--no-cache", "--mode=test"])
            .failed();
        assert_eq!(record["rounds"].as_array().unwrap().len(), 1);
        let causes = &last_round(&record)["causes"];
        assert!(
            causes[0]["text"].as_str().unwrap().contains(words),
            "{causes}"
        );
    }
}
