//! A worker's home does not grow for ever.

use std::collections::BTreeSet;
use std::fs;

use buildmend_store::Store;
use serde_json::Value;

use super::rig::Rig;
use crate::support::{each, id};

fn sides(result: &Value, trial: usize) -> [&str; 2] {
    ["from", "to"].map(|side| result["trials"][trial][side].as_str().unwrap())
}

#[test]
fn a_worker_forgets_its_old_builds_and_parcels_and_nothing_else_in_its_home() {
    let (rig, projects) = (Rig::new(), ["old", "young"]);
    rig.open(&projects);
    let (submitter, worker) = (rig.submit("x", &projects, &[]), rig.worker("worker"));
    let farmed = submitter.finish().passed();
    let ([old, other_old], [of_last_week, of_today]) = (sides(&farmed, 0), sides(&farmed, 1));
    drop(worker.process);

    let place = worker.place;
    place
        .compiling_project("own", "echo mine")
        .write(&[("list", "own")]);
    let own = place.build(&["own", "--no-cache"]).passed();
    let config = [
        "--from=host",
        "--to=host+cflags=-g",
        "--projects=list",
        "--no-cache",
        "--json",
    ];
    let local = place
        .run(&[&["experiment", "run", "local"], &config[..]].concat())
        .passed();
    let [reused, not_reused] = sides(&local, 0);
    let store = Store::open(place.path("home/store").as_path().try_into().unwrap()).unwrap();
    let old_log = store.build(old).unwrap().rounds.remove(0).log;
    [of_last_week, of_today]
        .iter()
        .for_each(|id| store.set_reusable(id, Some(id)).unwrap());
    let ageing = format!(
        "cd home/store/worked; cat * >../all; rm *; day() {{ date -u -d \"$1 days ago\" +%F; }}
        {{ grep -e {old} -e {other_old} ../all; echo {reused}; }} >$(day 10)
        grep {of_last_week} ../all >$(day 7); grep {of_today} ../all >$(day 0)
        cd ../../parcels; mkdir $(printf %064d 0).partial; touch -d '25 hours ago' *; mkdir in-use"
    );
    place.shell(&ageing).exits(0);

    let worker = rig.worker_in(place, "worker", "1", &[]);
    worker.wait_to_hear("has joined");
    let left = worker.place.run(&["list", "--json"]).passed();
    assert_eq!(
        BTreeSet::from_iter(each(&left["builds"], "id")),
        [of_last_week, of_today, id(&own), reused, not_reused].into()
    );
    assert_eq!(
        [of_last_week, of_today].map(|id| store.reusable_build(id).unwrap().is_some()),
        [false, true]
    );
    assert!(store.text(&old_log).is_err() && worker.place.log(&own).contains("mine"));
    let parcels = fs::read_dir(worker.place.path("home/parcels")).unwrap();
    assert_eq!(
        Vec::from_iter(parcels.map(|entry| entry.unwrap().file_name())),
        ["in-use"]
    );
}
