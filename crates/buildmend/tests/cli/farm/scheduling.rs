//! Which worker gets which trial, and when.

use std::fs;

use super::rig::Rig;
use super::servers::{free_port, get};
use crate::background::Running;
use crate::support::{Place, each, run, wait_until};

#[test]
fn the_higher_priority_goes_first_as_serve_shows_and_a_cancelled_experiment_leaves_the_farm() {
    let (rig, port) = (Rig::new(), free_port());
    let _serving =
        Running::start(&mut rig.command(&rig.place, &["serve", "--listen", &port.to_string()]));
    let shows =
        |words: &[&str]| wait_until(|| words.iter().all(|word| get(port, "/farm").contains(word)));
    let low = rig.submit("low", &["one", "two"], &[]);
    low.wait_to_hear("trials are waiting: no worker has joined");
    shows(&["href=\"/experiments/low/\"", "no worker has joined"]);
    let high = rig.submit("high", &["three", "four"], &["--priority=5"]);
    high.wait_to_hear("every trial is queued");
    high.signal("INT");
    assert!(
        high.finish()
            .exits(130)
            .stderr
            .contains("the farm works on")
    );
    let states = || {
        each(
            &rig.place.run(&["experiment", "list", "--json"]).passed()["experiments"],
            "state",
        )
        .join(" ")
    };
    assert_eq!(states(), "on-farm running");
    let worker = rig.worker_in(Place::new(), "reaper", "1", &[]);
    let holds = |sources: [&str; 2]| {
        rig.wait_for(|status| {
            let running = status.workers.iter().flat_map(|worker| &worker.running);
            running.map(|trial| &trial.source).eq(sources)
        })
    };
    holds(["three", "four"]);
    shows(&["reaper", "round 1, build", "is at its gate"]);

    // With its submitter away, and then with its submitter there.
    run(&mut rig.with_keys(&rig.place, &["experiment", "cancel", "high"])).passed();
    assert_eq!(states(), "cancelled running");
    holds(["one", "two"]);
    rig.place.run(&["experiment", "cancel", "low"]).exits(0);
    low.finish().exits(130);
    rig.wait_for(|status| {
        status.queues.is_empty()
            && status
                .workers
                .iter()
                .any(|worker| worker.running.is_empty())
    });
    assert_eq!(worker.said().matches("dropped").count(), 4);

    rig.open(&["one", "two"]);
    rig.ends_well(rig.submit("low", &["one", "two"], &[]), &["one", "two"]);
    let kept = || {
        fs::read_dir(rig.place.path("s3/data/farm/a folder/experiments")).map_or(0, Iterator::count)
    };
    assert_eq!(kept(), 1);
    run(&mut rig.with_keys(&rig.place, &["experiment", "delete", "low"])).passed();
    assert_eq!(kept(), 0);
}

#[test]
fn a_trial_waits_with_its_reason_for_a_worker_that_can_run_it() {
    let rig = Rig::new();
    // Its `cc` is not the submitter's.
    let place = Place::new();
    place.write(&[("own/bin/cc", "#!/bin/sh\necho own cc 1.0\n")]);
    let path = format!(
        "{}:{}",
        place.path("own/bin").display(),
        std::env::var("PATH").unwrap()
    );
    let odd = Running::start(
        rig.command(&place, &["worker", "--name=odd", "--min-free=1MiB"])
            .env("PATH", path),
    );
    rig.open(&["one", "two"]);
    rig.place
        .write(&[("limits.toml", "[two]\nmemory = '900TiB'\n")]);
    let submitter = rig.submit("x", &["one", "two"], &["--overrides=limits.toml"]);
    let other_arch = if cfg!(target_arch = "x86_64") {
        "--arch=aarch64"
    } else {
        "--arch=x86_64"
    };
    let foreign = rig.submit("foreign", &["one"], &[other_arch]);
    submitter.wait_to_hear("odd has the host cc own cc 1.0, not");
    foreign.wait_to_hear("odd has the architecture");

    let _plain = rig.worker("plain");
    submitter.wait_to_hear("each of 2 workers has less than 900.0 TiB of memory");
    submitter.wait_to_hear("1 of 2");
    let shown = rig
        .place
        .run(&["experiment", "show", "x", "--json"])
        .passed();
    assert_eq!(each(&shown["trials"], "source"), ["one"]);
    assert!(!odd.said().contains(": one"));
}
