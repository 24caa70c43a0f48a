//! buildmend removes and overwrites only what it made, and a runaway build takes nothing else down.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use crate::mirror::Mirror;
use crate::mirrors::{newcomer, replace_crates_io};
use crate::support::{Place, each, id, wait_until};

#[test]
fn the_users_own_files_in_a_home_outlive_builds_and_gc() {
    let (mirror, place) = (Mirror::start(), newcomer(&[]));
    replace_crates_io(&place, &mirror.url("cargo/"), "");
    let folders = "work/a work/b work/c work/d work/0123456789abcdef tmp tmp/old sources conda conda/git conda/packages/.git \
        conda/packages/my-own-package bases debian cargo uv etc compiled/a envs/a.partial parcels store/objects/ab store/live";
    place
        .shell(&format!(
            "for f in {folders}; do mkdir -p home/$f; echo mine >home/$f/mine.txt; done"
        ))
        .exits(0);
    place
        .shell("find home -exec touch -d '90 days ago' {} +")
        .exits(0);
    let mine = || {
        place
            .shell("find home -name mine.txt | sort; ls -A home/work/a home/etc")
            .stdout
    };
    let before = mine();

    place.script_project("fails", "ls /etc; exit 1");
    assert!(
        !place
            .log(
                &place
                    .build(&["fails", "--no-cache", "--no-repair"])
                    .failed()
            )
            .contains("mine.txt")
    );
    place
        .cargo_project("app", "[dependencies]\nstocked = '1'\n[workspace]", &[])
        .build(&["app"])
        .passed();
    place.build(&["crate:stocked"]).passed();
    place.run(&["gc", "--downloads", "--build-caches"]).exits(0);
    assert_eq!(mine(), before);
    assert_eq!(
        place
            .shell("find home -name '*stocked*' -o -name build.sh -o -path 'home/sources/*.json'")
            .stdout,
        ""
    );
}

#[test]
fn an_offline_experiment_keeps_the_downloads_that_it_cannot_fetch_again() {
    let (mirror, place) = (Mirror::start(), newcomer(&[]));
    replace_crates_io(&place, &mirror.url("cargo/"), "");
    place.build(&["crate:stocked"]).passed();
    let options = ["--from=host", "--to=host", "--offline", "--max-disk=1KiB"];
    assert_eq!(
        place
            .run_experiment("x", &["crate:stocked"], &options)
            .passed()["counts"]["same-pass"],
        1
    );
    place.build(&["crate:stocked", "--offline"]).passed();
}

#[test]
fn a_delivery_that_finds_the_disk_full_leaves_the_old_program() {
    needs_namespaces!();
    let place = Place::new();
    let source =
        |size: u32| format!("char data[{size}] = {{1}};\nint main(void) {{ return !data[0]; }}\n");
    for (name, size) in [("small", 1), ("large", 3_000_000)] {
        place.write(&[
            (&format!("{name}/Makefile"), "main: main.c\n"),
            (&format!("{name}/main.c"), &source(size)),
        ]);
    }
    let script = r#""$BUILDMEND" build small --no-cache --out out >/dev/null; cp out/main before
        "$BUILDMEND" build large --no-cache --out out || echo "exits $?"; cmp before out/main; ls -A out"#;
    assert_eq!(
        place
            .shell_with_a_small_disk("out", 1, script)
            .exits(0)
            .stdout,
        "exits 3\nmain\n"
    );
}

#[test]
fn a_delivery_replaces_its_own_files_and_keeps_the_users() {
    let place = Place::new();
    place.write(&[(
        "p/Makefile",
        "all:\ninstall:\n\tmkdir -p $(DESTDIR); cp notes.txt $(DESTDIR)\n",
    )]);
    place.write(&[("out/notes.txt", "mine")]);
    for text in ["first", "second"] {
        place
            .write(&[("p/notes.txt", text)])
            .build(&["p", "--no-cache", "--out=out"])
            .passed();
    }
    assert_eq!(
        place.shell("cd out; grep . *").stdout,
        "notes.txt:second\nnotes.txt.~1~:mine\n"
    );
}

#[test]
fn a_report_overwrites_a_report_and_nothing_else() {
    let place = Place::new();
    let record = place
        .script_project("p", "")
        .build(&["p", "--no-cache"])
        .passed();
    place.write(&[("site/index.html", "mine")]);
    place
        .run(&["--json", "report", id(&record), "--out=site"])
        .refused(2, "site/index.html is not part of a report");
    assert_eq!(
        fs::read_to_string(place.path("site/index.html")).unwrap(),
        "mine"
    );
    for _ in 0..2 {
        place.run(&["report", id(&record), "--out=report"]).exits(0);
    }
}

#[test]
fn a_project_that_fills_the_disk_is_inconclusive_and_the_rest_go_on() {
    needs_namespaces!();
    let place = newcomer(&[]);
    place
        .script_project("greedy", "cat /dev/zero >junk")
        .write(&[("list", "greedy\na\nb\nc\n")]);
    for name in ["a", "b", "c"] {
        place.script_project(name, "seq 20000 >numbers");
    }
    let script =
        r#""$BUILDMEND" --json experiment run x --from=host --to=host --projects=list --no-cache"#;
    let experiment = place.shell_with_a_small_disk("home", 30, script).passed();
    assert_eq!(
        each(&experiment["trials"], "verdict"),
        ["inconclusive", "same-pass", "same-pass", "same-pass"]
    );
}

#[test]
fn with_no_option_a_build_is_stopped_before_the_disk_is_full() {
    needs_namespaces!();
    let place = newcomer(&[]);
    place.script_project(
        "greedy",
        "while head -c 1M /dev/zero >>junk; do sleep 0.02; done",
    );
    let script = r#""$BUILDMEND" --json build greedy --no-cache"#;
    let record = place.shell_with_a_small_disk("home", 100, script).failed();
    assert_eq!(record["rounds"][0]["phases"][0]["limit"], "disk");
    assert!(!record.to_string().contains("No space left"), "{record}");
}

/// The machine is made to look small by a control group's file, which is all that buildmend reads of one.
#[test]
fn with_no_option_a_build_is_stopped_before_the_memory_is_gone() {
    needs_namespaces!();
    let place = Place::new();
    place.script_project("hog", "head -c 600M /dev/zero | tail | sleep 5");
    let script = r#"mkdir /sys/fs/cgroup/memory; echo 300000000 | tee /sys/fs/cgroup/{memory.max,memory/memory.limit_in_bytes}
        "$BUILDMEND" --json build hog --no-cache --no-repair"#;
    let record = place
        .shell_with_a_small_disk("/sys/fs/cgroup", 1, script)
        .failed();
    assert_eq!(
        record["rounds"][0]["causes"][0]["text"],
        "stopped, as the machine was running out of memory"
    );
}

#[test]
fn gc_works_with_no_room_and_nothing_to_free() {
    needs_namespaces!();
    let place = newcomer(&[]);
    place.script_project("quick", "");
    let script = r#""$BUILDMEND" build quick --no-cache; cat /dev/zero >home/filler || true
        "$BUILDMEND" gc --build-caches --downloads"#;
    place.shell_with_a_small_disk("home", 4, script).exits(0);
}

#[test]
fn gc_removes_a_tree_that_is_deeper_than_it_has_descriptors() {
    let place = Place::new();
    place.script_project(
        "deep",
        "perl -e 'mkdir q(d) and chdir q(d) for 1..5000'; exit 1",
    );
    place.build(&["deep", "--no-cache", "--no-repair"]).failed();
    assert_eq!(
        place
            .shell(r#"ulimit -n 1024; "$BUILDMEND" gc >&2; ls home/work"#)
            .exits(0)
            .stdout,
        ""
    );
}

/// As bubblewrap does while it starts, this one has a child that waits for its parent with nothing to end it.
#[test]
fn a_kill_leaves_no_sandbox_that_was_just_starting() {
    needs_namespaces!();
    let place = Place::new();
    let real = crate::support::bubblewrap().join("bwrap");
    let stalling = format!(
        "#!/bin/sh\ncase $* in *--info-fd*) sleep 600 & echo $! >'{}'; wait ;; esac\nexec '{}' \"$@\"\n",
        place.path("waiting").display(),
        real.display()
    );
    place
        .write(&[("bin/bwrap", &stalling)])
        .script_project("p", "");
    let programs = place.path("bin");
    let place = place.with_programs_of(&programs);
    let mut build = place
        .command(&["build", "p", "--no-cache"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let waiting = || fs::read_to_string(place.path("waiting")).unwrap_or_default();
    wait_until(|| waiting().ends_with('\n'));
    build.kill().and_then(|()| build.wait()).unwrap();
    let is_alive = || {
        fs::read(format!("/proc/{}/cmdline", waiting().trim())).is_ok_and(|words| !words.is_empty())
    };
    let has_ended = (0..500).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        !is_alive()
    });
    assert!(has_ended);
}
