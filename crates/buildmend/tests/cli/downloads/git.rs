//! A build gets of a repository what git itself would, and its replay gets the same.

use super::Server;
use crate::support::{each, id};

/// `commit NAME` makes one in the served repository that no ref names, and prints its id.
const COMMIT: &str = r#"export GIT_DIR=www/answer.git
    as_someone() { git -c user.name=Test -c user.email=test@example.com "$@"; }
    commit() { as_someone commit-tree -p HEAD -m "$1" 'HEAD^{tree}'; }"#;

#[test]
fn every_ref_that_was_served_is_locked_and_one_that_is_gone_is_named() {
    let server = Server::start("http");
    let change = |script: &str| server.output_of(&format!("{COMMIT}\n{script}"));
    change(
        "git branch dev $(commit first); git branch spare $(commit spare); as_someone tag -am old v0 v1",
    );
    let script = format!(
        "set -e; git clone -q {}; cd answer; echo saw $(git log -1 --format=%s origin/dev) $(git describe) \
        $(git rev-parse --abbrev-ref HEAD) $(git for-each-ref | grep -v spare | grep -v locked- | cksum)",
        server.url("answer.git")
    );
    let place = server.place();
    let record = place
        .script_project("a", &script)
        .build(&["a", "--no-cache", "--no-repair", &server.allow()])
        .passed();
    let log = place.log(&record);
    let seen = log
        .lines()
        .find(|line| line.starts_with("saw first v0-1-"))
        .unwrap();
    let lock = place
        .run(&["export", id(&record), "--as=lock"])
        .exits(0)
        .stdout;

    change(
        "git branch -f dev $(commit second); as_someone tag -fam new v0 HEAD; git symbolic-ref HEAD refs/heads/dev",
    );
    let replay_elsewhere = || {
        let elsewhere = server.place();
        elsewhere.write(&[("a.lock", &lock)]);
        let replayed = elsewhere
            .run(&["replay", "a.lock", "--json", "--no-cache", &server.allow()])
            .passed();
        assert!(
            elsewhere.log(&replayed).contains(seen),
            "{}",
            elsewhere.log(&replayed)
        );
        replayed
    };
    assert_eq!(replay_elsewhere()["downloads"], record["downloads"]);

    change(
        "id=$(git rev-parse spare); git branch -qD spare; rm $GIT_DIR/objects/${id:0:2}/${id:2}",
    );
    assert!(
        replay_elsewhere()["work"]["left_out"]
            .to_string()
            .contains("refs/heads/spare")
    );
}

#[test]
fn a_commit_on_no_branch_and_a_pull_requests_ref_are_served_and_locked() {
    let mut server = Server::start("http");
    let loose = server.output_of(&format!(
        "{COMMIT}\ngit update-ref refs/pull/1/head $(commit proposed); commit loose"
    ));
    let script = format!(
        "set -e; git init -q copy; cd copy
        for name in {loose} refs/pull/1/head; do git fetch -q {url} $name; git log -1 --format='saw %s' FETCH_HEAD; done
        ! git fetch -q {url} refs/pull/$TOKEN/head",
        url = server.url("answer.git")
    );
    let place = server.place().with("TOKEN", "open-sesame");
    let options = ["--json", "--no-cache", "--env=TOKEN", &server.allow()];
    let record = place
        .script_project("a", &script)
        .run(&[&["build", "a", "--no-repair"], &options[..]].concat())
        .passed();
    assert!(place.log(&record).contains("saw loose\nsaw proposed\n"));
    assert!(
        record["work"]["left_out"]
            .to_string()
            .contains("holds a secret"),
        "{record}"
    );
    assert_eq!(each(&record["downloads"], "commit"), [loose]);

    let (elsewhere, lock) = (
        server.place().with("TOKEN", "open-sesame"),
        place.run(&["export", "last", "--as=lock"]),
    );
    elsewhere
        .write(&[("a.lock", &lock.stdout)])
        .run(&[&["replay", "a.lock"], &options[..]].concat())
        .passed();
    server.stop();
    assert_eq!(
        place
            .run(&["replay", id(&record), "--json", "--no-cache"])
            .passed()["downloads"],
        record["downloads"]
    );
}

#[test]
fn a_lock_that_names_only_its_commits_refs_and_a_decoded_hash_replays() {
    let server = Server::start("http");
    let script = format!(
        "set -e; git clone -q {}; git -C answer checkout -q v1; {}",
        server.url("answer.git"),
        super::printing(&server.url("encoded/answer.tar.gz")).replace(".decode()", "[:6]")
    );
    let place = server.place();
    place
        .script_project("a", &script)
        .build(&["a", "--no-cache", "--no-repair", &server.allow()])
        .passed();
    let mut lock: serde_json::Value =
        serde_json::from_str(&place.run(&["export", "last", "--as=lock"]).stdout).unwrap();
    let commit = server.output_of("git -C answer rev-parse v1");
    lock["downloads"] = serde_json::json!([
        { "url": server.url("answer.git"), "commit": commit, "refs": { "refs/tags/v1": commit } },
        { "url": server.url("encoded/answer.tar.gz"), "sha256": server.output_of("zcat www/answer.tar.gz | sha256sum | cut -c-64") },
    ]);
    let elsewhere = server.place();
    elsewhere.write(&[("a.lock", &lock.to_string())]);
    let replayed = elsewhere
        .run(&["replay", "a.lock", "--json", "--no-cache", &server.allow()])
        .passed();
    assert_eq!(replayed["downloads"], lock["downloads"]);
}
