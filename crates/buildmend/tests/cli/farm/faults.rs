//! Whatever dies, pauses or goes away in mid-run, every trial ends with one verdict and its logs.

use super::rig::{Rig, is_drained};
use crate::support::{Place, each, run};

const BOTH: &[&str] = &["one", "two"];

#[test]
fn a_worker_that_wakes_past_its_deadline_adds_no_second_verdict() {
    let rig = Rig::new();
    let (submitter, sleeper) = (rig.submit("x", BOTH, &[]), rig.worker("sleeper"));
    rig.wait_at_gates("sleeper", BOTH);
    sleeper.signal("STOP");
    let other = rig.worker("other");
    rig.wait_at_gates("other", BOTH);
    rig.open(&["one"]);
    other.wait_to_hear("x: one: same-pass");
    sleeper.signal("CONT");
    sleeper.wait_to_hear("x: one: same-pass");
    rig.open(&["two"]);
    rig.ends_well(submitter, BOTH);
    let builds = rig.place.run(&["list", "--json"]).passed();
    assert_eq!(builds["builds"].as_array().unwrap().len(), 4);
}

#[test]
fn nats_may_restart_and_may_even_lose_its_disk() {
    let mut rig = Rig::new();
    let (submitter, worker) = (rig.submit("x", BOTH, &[]), rig.worker("worker"));
    rig.wait_at_gates("worker", BOTH);
    rig.nats.kill();
    rig.open(&["one"]);
    submitter.wait_to_hear("cannot reach the farm");
    worker.wait_to_hear("cannot reach the farm");
    rig.nats.start();
    worker.wait_to_hear("x: one: same-pass");

    rig.nats.kill();
    std::fs::remove_dir_all(rig.place.path("nats/data")).unwrap();
    rig.nats.start();
    rig.open(BOTH);
    rig.ends_well(submitter, BOTH);
}

#[test]
fn s3_may_be_away_for_longer_than_the_deadline() {
    let mut rig = Rig::new();
    let (submitter, worker) = (rig.submit("x", BOTH, &[]), rig.worker("worker"));
    rig.wait_at_gates("worker", BOTH);
    rig.s3.kill();
    rig.open(BOTH);
    rig.wait_for(|status| status.workers.iter().any(|worker| worker.trouble.is_some()));
    std::thread::sleep(std::time::Duration::from_secs(4));
    rig.s3.start();
    rig.ends_well(submitter, BOTH);
    assert!(worker.said().contains("answers again") && !worker.said().contains("handed back"));
}

#[test]
fn the_farm_works_on_when_the_submitter_is_killed() {
    let (rig, all) = (Rig::new(), ["one", "two", "three", "four"]);
    let submitter = rig.submit("x", &all, &[]);
    submitter.wait_to_hear("every trial is queued");
    drop(submitter);
    let worker = rig.worker("worker");
    rig.open(&["one", "two", "three"]);
    rig.wait_at_gates("worker", &["four"]);
    rig.wait_for(|status| status.workers.iter().any(|worker| worker.finished == 3));

    // It comes back to three finished trials and one that is running, and none of them is run again.
    let submitter = rig.submit("x", &all, &[]);
    submitter.wait_to_hear("every trial is queued");
    drop(submitter);
    rig.open(&all);
    rig.wait_for(is_drained);
    worker.signal("TERM");
    assert_eq!(worker.process.finish().passed()["finished"], 4);
    rig.ends_well(rig.submit("x", &all, &[]), &all);
}

#[test]
fn sigterm_finishes_or_hands_back_and_is_not_held_against_the_trial() {
    let rig = Rig::new();
    let submitter = rig.submit("x", BOTH, &[]);
    for (signal, code) in [("TERM", 0), ("INT", 130), ("TERM", 0)] {
        let hasty = rig.worker_in(Place::new(), "hasty", "2", &["--grace=0.1s"]);
        rig.wait_at_gates("hasty", BOTH);
        hasty.signal(signal);
        assert_eq!(
            hasty
                .process
                .finish()
                .exits(code)
                .stderr
                .matches("handed back\n")
                .count(),
            2
        );
    }
    let patient = rig.worker_in(Place::new(), "patient", "2", &["--grace=10m"]);
    rig.wait_at_gates("patient", BOTH);
    patient.signal("TERM");
    patient.wait_to_hear("leaving");
    rig.open(BOTH);
    assert_eq!(patient.process.finish().passed()["finished"], 2);
    rig.ends_well(submitter, BOTH);
}

#[test]
fn a_killed_workers_trials_go_to_another_and_one_that_kills_three_is_inconclusive_until_retried() {
    let (rig, both) = (Rig::new(), ["poison", "bystander"]);
    let submitter = rig.submit("x", &both, &[]);
    for victim in ["first", "second"] {
        let _killed_when_dropped = rig.worker(victim);
        rig.wait_at_gates(victim, &both);
    }
    rig.open(&["bystander"]);
    let third = rig.worker("third");
    rig.wait_at_gates("third", &["poison"]);
    drop(third);
    let _fourth = rig.worker("fourth");
    let trials = &submitter.finish().passed()["trials"];
    assert_eq!(each(trials, "verdict"), ["inconclusive", "same-pass"]);
    assert_eq!(
        trials[0]["reason"],
        "given up after three tries: its worker died or went silent"
    );
    rig.has_passed_once(&trials[1]);

    rig.open(&["poison"]);
    let retried = run(&mut rig.command(&rig.place, &["experiment", "retry", "x"])).passed();
    rig.has_passed_once(&retried["trials"][0]);
    assert_eq!(retried["trials"][1], trials[1]);
}

#[test]
fn a_broken_worker_fails_no_trial_and_comes_back_once_it_is_mended() {
    let rig = Rig::new();
    let full = rig.worker_in(Place::new(), "full", "2", &["--min-free=900PiB"]);
    let worker = rig.worker("worker");
    worker.wait_to_hear("has joined");
    // With a file in its place, no build can make its folder, and the check of the machine cannot either.
    worker
        .place
        .shell("rm -rf home/tmp home/work; touch home/tmp home/work")
        .exits(0);
    rig.open(BOTH);
    let submitter = rig.submit("x", BOTH, &[]);
    for words in ["full is broken: the disk of", "worker is broken"] {
        submitter.wait_to_hear(words);
    }
    worker.place.shell("rm home/tmp home/work").exits(0);
    rig.ends_well(submitter, BOTH);
    assert!(!full.said().contains("x: "));
}
