//! A farm gives what one machine gives, and its workers get all that is local through the store.

use std::fs;

use serde_json::Value;

use super::rig::{Rig, is_drained};
use super::servers::{SECRET, free_port, get};
use crate::background::Running;
use crate::support::{Place, each, run, wait_until};

/// Queues an experiment, has `work` done while the folder `local` is out of sight, and comes back for the result.
fn while_away(rig: &Rig, experiment: &[&str], work: impl FnOnce()) -> Running {
    let submit = || {
        Running::start(
            rig.command(&rig.place, experiment)
                .env("RUSTUP_HOME", rig.place.path("local/rustup")),
        )
    };
    submit().wait_to_hear("every trial is queued");
    fs::rename(rig.place.path("local"), rig.place.path("hidden")).unwrap();
    work();
    fs::rename(rig.place.path("hidden"), rig.place.path("local")).unwrap();
    submit()
}

fn gist(result: &Value) -> Vec<[&Value; 5]> {
    let trials = result["trials"].as_array().unwrap().iter();
    trials
        .map(|trial| {
            [
                &trial["source"],
                &trial["verdict"],
                &trial["root"],
                &trial["reason"],
                &trial["cause"]["text"],
            ]
        })
        .collect()
}

#[test]
fn two_workers_give_the_verdicts_of_a_local_run() {
    let rig = Rig::new();
    let makefile = "all:\n\t'$(CC)' -c main.c\n";
    let list = "fine\nsloppy\nwrong\nspace/member\nmissing\nempty\nfine.tar\nnosy\n";
    let place = rig.place.write(&[
        (
            "local/list.txt",
            &format!("{list}file://{}\n", rig.place.path("local/nosy").display()),
        ),
        (
            "local/strict/libexec/cc",
            "#!/bin/sh\nexec /usr/bin/cc -Werror=unused-variable \"$@\"\n",
        ),
        ("local/fine/Makefile", makefile),
        ("local/fine/main.c", "int main(void) { return 0; }\n"),
        ("local/sloppy/Makefile", makefile),
        (
            "local/sloppy/main.c",
            "int main(void) { int idle; return 0; }\n",
        ),
        ("local/wrong/Makefile", makefile),
        ("local/wrong/main.c", "int main(void) { return nothing; }\n"),
        (
            "local/space/Cargo.toml",
            "[workspace]\nmembers = ['member', 'sibling']\nresolver = '2'\n",
        ),
        ("local/empty/README", ""),
    ]);
    place.cargo_project(
        "local/space/member",
        "[dependencies]\nsibling.path = '../sibling'",
        &[],
    );
    place.cargo_project("local/space/sibling", "", &[]);
    place.compiling_project(
        "local/nosy",
        "env; cat /proc/*/environ /proc/*/cmdline .git/config; ! test -e private",
    );
    let resolved_env = r#"cd local; tar cf fine.tar fine; mkdir strict/bin; ln -s "$PWD/strict/libexec/cc" strict/bin/cc
        cd nosy; echo private | tee private >.gitignore; git init -q; git add .; git config http.extraheader ci-token
        git -c user.name=a -c user.email=a@example.com commit -qm first"#;
    place.shell(resolved_env).exits(0);
    let experiment = |name| {
        [
            "experiment",
            "run",
            name,
            "--projects=local/list.txt",
            "--from=host",
            "--to=path:local/strict",
            "--no-cache",
        ]
    };
    let local = place
        .run(&[&experiment("here")[..], &["--json"]].concat())
        .failed();
    let verdicts =
        "same-pass regressed same-fail inconclusive broken broken same-pass same-pass same-pass";
    assert_eq!(each(&local["trials"], "verdict").join(" "), verdicts);

    let submitter = Running::start(&mut rig.command(place, &experiment("there")));
    let metrics = free_port();
    let workers = [
        rig.worker_in(
            Place::new(),
            "one",
            "1",
            &[&format!("--metrics=127.0.0.1:{metrics}")],
        ),
        rig.worker_in(Place::new(), "two", "1", &[]),
    ];
    let farmed = submitter.finish().failed();
    assert_eq!(
        (gist(&farmed), &farmed["counts"]),
        (gist(&local), &local["counts"])
    );

    let regression = farmed["trials"][1]["cause"]["build"].as_str().unwrap();
    assert!(
        place
            .run(&["log", regression])
            .exits(0)
            .stdout
            .contains("unused variable")
    );
    let replayed = place.run(&["replay", regression, "--json"]).failed();
    assert_eq!(
        replayed["request"]["source"].as_str(),
        place.path("local/sloppy").to_str()
    );

    let nosy = place
        .run(&["log", farmed["trials"][7]["to"].as_str().unwrap()])
        .exits(0)
        .stdout;
    assert!(
        nosy.contains("HOME=/build/home") && nosy.contains("repositoryformatversion"),
        "{nosy}"
    );
    assert!(
        !nosy.contains(SECRET) && !nosy.contains("AWS_") && !nosy.contains("ci-token"),
        "{nosy}"
    );
    place
        .shell(&format!("grep -r {SECRET} home/store nats/data"))
        .exits(1);
    let histories = r"find home -path '*/parcels/*/.git' -exec git --git-dir={} log --format=%s \;";
    let histories = workers
        .each_ref()
        .map(|worker| worker.place.shell(histories).exits(0).stdout);
    assert_eq!(histories.concat(), "first\nfirst\n");

    let counted = || {
        let lines = get(metrics, "/metrics");
        let counts = lines
            .lines()
            .filter(|line| line.starts_with("buildmend_worker_trials_total"));
        counts
            .map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap())
            .sum::<usize>()
    };
    let finished = |index: usize| workers[index].said().matches("there: ").count();
    wait_until(|| finished(0) + finished(1) == 8 && counted() == finished(0));
}

#[test]
fn a_base_a_toolchain_and_a_source_reach_a_worker_that_cannot_see_them() {
    needs_namespaces!();
    let rig = Rig::new();
    let rustc = "#!/bin/sh\necho rustc 1.99.0-dev\n";
    rig.place.write(&[
        ("local/list.txt", "project"),
        ("local/root/etc/marker", "on the user's base\n"),
        ("local/root/home/me/diary", ""),
        ("local/rustup/toolchains/stage1/bin/rustc", rustc),
        ("local/rustup/toolchains/stage1/bin/cargo", rustc),
        (
            "local/own/libexec/cc",
            &format!("#!/bin/sh\ncat {:?}\n", rig.place.path("local/own/words")),
        ),
        ("local/own/words", "the user's cc\n"),
    ]);
    rig.place.script_project(
        "local/project",
        "rustc && \"$CC\" -c own.c && cat /etc/marker",
    );
    let resolved_env = r#"cd local; mkdir own/bin root/bin; ln -s "$PWD/own/libexec/cc" own/bin/cc
        head -c 9M /dev/urandom >own/more-than-one-part-of-an-upload
        cp /bin/sh /bin/cat "$(command -v make)" root/bin
        ldd root/bin/* | grep -o '\s/[^ ]*' | sort -u | xargs cp --parents -t root"#;
    rig.place.shell(resolved_env).exits(0);
    let experiment = [
        "experiment",
        "run",
        "x",
        "--projects=local/list.txt",
        "--from=rustup:stage1",
        "--to=rustup:stage1+cflags=-g",
    ];
    let experiment = [
        &experiment[..],
        &[
            "--toolchain=path:local/own",
            "--base=root:local/root",
            "--no-cache",
        ],
    ]
    .concat();
    let submitter = while_away(&rig, &experiment, || {
        let worker = rig.worker("worker");
        rig.wait_for(is_drained);
        assert_eq!(
            worker
                .place
                .shell("find home/parcels -name marker -o -name diary")
                .exits(0)
                .stdout
                .lines()
                .count(),
            1
        );
    });
    let result = submitter.finish().passed();
    let build = result["trials"][0]["to"].as_str().unwrap();
    let log = rig.place.run(&["log", build]).exits(0).stdout;
    assert!(
        log.contains("rustc 1.99.0-dev\nthe user's cc\non the user's base\n"),
        "{log}"
    );
    let lock = run(&mut rig.place.command(&["export", build, "--as=lock"]))
        .exits(0)
        .stdout;
    assert!(
        lock.contains("rustup:stage1") && !lock.contains("parcels"),
        "{lock}"
    );
}
