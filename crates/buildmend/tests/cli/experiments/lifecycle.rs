//! Starting, stopping, resuming and choosing projects.

use std::process::{Child, Stdio};

use serde_json::Value;

use super::{C_SIDES, attempts, trial_of};
use crate::support::{Place, each, run, wait_until};

const PROJECTS: [&str; 2] = ["quick", "slow"];
const OPTIONS: [&str; 4] = [C_SIDES[0], C_SIDES[1], "--no-cache", "--parallel=2"];

fn shown(place: &Place) -> Value {
    place.run(&["experiment", "show", "x", "--json"]).json()
}

/// Starts an experiment, and waits until one of its two trials is finished.
fn half_way(place: &Place) -> Child {
    place
        .sided_project("quick", "", "")
        .sided_project("slow", "sleep 600", "");
    let child = place
        .experiment_command("x", &PROJECTS, &OPTIONS)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    wait_until(|| shown(place)["counts"]["same-pass"] == 1 && shown(place)["state"] == "running");
    child.unwrap()
}

#[test]
fn a_kill_an_interrupt_and_a_cancel_lose_no_finished_trial() {
    let place = Place::new();
    let mut child = half_way(&place);
    let finished = shown(&place)["trials"][0].clone();
    place
        .run_experiment("x", &PROJECTS, &OPTIONS)
        .refused(2, "is running");
    place
        .run(&["--json", "experiment", "delete", "x"])
        .refused(2, "is running");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(shown(&place)["state"], "stopped");

    let mut child = half_way(&place);
    place.shell(&format!("kill -INT {}", child.id())).exits(0);
    assert_eq!(child.wait().unwrap().code(), Some(130));

    let mut child = half_way(&place);
    place.run(&["experiment", "cancel", "x"]).exits(0);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(
        place.run(&["experiment", "list", "--json"]).passed()["experiments"][0]["state"],
        "cancelled"
    );

    let experiment = place
        .sided_project("slow", "", "")
        .run_experiment("x", &PROJECTS, &OPTIONS)
        .passed();
    assert_eq!(
        (&experiment["trials"][0], &experiment["counts"]["same-pass"]),
        (&finished, &2.into())
    );
    assert_eq!(experiment, shown(&place));
}

#[test]
fn other_options_under_the_same_name_are_refused_with_the_difference() {
    let place = Place::new();
    place
        .sided_project("a", "", "")
        .sided_project("b", "", "")
        .run_experiment("nightly", &["a"], &OPTIONS)
        .passed();
    let other = [
        C_SIDES[0],
        "--to=host+cflags=-O3",
        "--no-cache",
        "--mode=test",
    ];
    let error = place
        .run_experiment("nightly", &["b"], &other)
        .exits(2)
        .json();
    insta::assert_snapshot!(error["message"].as_str().unwrap(), @r"
    the experiment `nightly` was started with other options:
      to: was host+cflags=-DNEW, is now host+cflags=-O3
      mode: was not set, is now test
      projects added: b
      projects removed: a
    ");
    place
        .run(&["--json", "experiment", "show", "nighty"])
        .refused(2, "the nearest: nightly");
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let place = Place::new();
    place
        .sided_project("a", "", "")
        .write(&[("typo.toml", "[a]\nskip-test = true\n")]);
    place
        .run_experiment("x", &["a", "# fine", "crate:not a name"], &C_SIDES)
        .refused(2, "projects.txt, line 3");
    place
        .run_experiment("x", &["# nothing"], &C_SIDES)
        .refused(2, "names no project");
    place
        .run_experiment(
            "x",
            &["a"],
            &["--from=host", "--to=host", "--overrides=typo.toml"],
        )
        .refused(2, "skip-tests");
    place
        .run_experiment("x", &["a"], &["--from=host", "--to=gcc=99"])
        .refused(2, "cannot supply");
    place
        .run_experiment(
            "x",
            &["a"],
            &["--from=host", "--to=gcc=14", "--to=clang=20"],
        )
        .refused(2, "cannot both");
    place
        .run_experiment("../x", &["a"], &C_SIDES)
        .refused(2, "cannot be an experiment's name");
    assert_eq!(
        place.run(&["experiment", "list", "--json"]).passed()["experiments"],
        serde_json::json!([])
    );
    assert_eq!(
        place.run(&["list", "--json"]).passed()["builds"],
        serde_json::json!([])
    );
}

#[test]
fn verdicts_can_be_taken_back_and_can_pick_the_next_experiments_projects() {
    let place = Place::new();
    place
        .sided_project("lists/good", "", "")
        .sided_project("lists/bad", "old", "");
    place.write(&[("lists/all.txt", "good\nbad\nlate\n")]);
    let start = |name: &str, selection: &str| {
        place.run(
            &[
                &["--json", "experiment", "run", name, selection],
                &OPTIONS[..],
            ]
            .concat(),
        )
    };
    let first = start("x", "--projects=lists/all.txt").failed();
    assert_eq!(
        each(&first["trials"], "verdict"),
        ["same-pass", "regressed", "broken"]
    );
    assert_eq!(
        each(&start("y", "--projects-of=x").failed()["trials"], "source"),
        ["bad"]
    );

    place
        .sided_project("lists/late", "", "")
        .sided_project("lists/bad", "", "");
    let again = place
        .run(&[
            "--json",
            "experiment",
            "retry",
            "x",
            "--verdict=broken,regressed",
        ])
        .passed();
    assert_eq!(each(&again["trials"], "verdict"), ["same-pass"; 3]);
    assert_eq!(trial_of(&again, "good"), trial_of(&first, "good"));
    assert_eq!(
        attempts(trial_of(&again, "bad"))[..3],
        *attempts(trial_of(&first, "bad"))
    );
}

#[test]
fn the_top_crates_come_from_a_dump() {
    let place = Place::new();
    place.write(&[
        ("2026/data/crates.csv", "id,name\n1,unloved\n2,cfg-if\n"),
        (
            "2026/data/crate_downloads.csv",
            "crate_id,downloads\n1,3\n2,900\n",
        ),
        (
            "2026/data/versions.csv",
            "crate_id,num,yanked\n1,0.1.0,f\n2,1.0.0,f\n",
        ),
    ]);
    place.shell("tar czf db-dump.tar.gz 2026").exits(0);
    let options = [
        "--top=1",
        "--dump=db-dump.tar.gz",
        "--from=host",
        "--to=host",
        "--regressions-only",
    ];
    let experiment =
        run(&mut place.command(&[&["--json", "experiment", "run", "x"], &options[..]].concat()))
            .passed();
    assert_eq!(
        trial_of(&experiment, "crate:cfg-if@1.0.0")["verdict"],
        "same-pass"
    );
}
