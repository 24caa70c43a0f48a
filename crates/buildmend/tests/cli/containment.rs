//! Archives, patches and what a build makes cannot write or link outside their folder, or grow without end.

use std::fs;

use crate::support::{Place, each, first_cause, last_round};

/// A place with a file that nothing may read or change, and a folder in which nothing may appear.
fn with_something_to_lose() -> Place {
    let place = Place::new();
    place.write(&[("outside/private", "private\n")]);
    place
}

fn assert_untouched(place: &Place) {
    assert_eq!(
        place
            .shell("cd outside; ls -A; cat private; stat -c %h private")
            .stdout,
        "private\nprivate\n1\n"
    );
}

#[test]
fn no_archive_writes_or_reads_through_a_link_or_unpacks_past_the_limit() {
    let place = with_something_to_lose();
    place
        .write(&[("pack.py", include_str!("hostile_archives.py"))])
        .shell("python3 pack.py \"$PWD/outside\"")
        .exits(0);
    for (archive, words) in [
        ("through-link.tar", "cannot unpack"),
        ("hard-link.tar", "cannot unpack"),
        ("linked-manifest.tar", "nothing to build"),
        ("linked-top.tar", "nothing to build"),
        ("huge.tar", "more than 32 GiB"),
        ("climbing.zip", "cannot unpack"),
        ("through-link.zip", "cannot unpack"),
        ("huge.zip", "more than 32 GiB"),
        ("understated.zip", "cannot unpack"),
    ] {
        place.build(&[archive]).refused(2, words);
    }
    let record = place
        .build(&["peeking.tar", "--no-cache", "--no-repair"])
        .failed();
    assert!(place.log(&record).contains("peek: No such file"));
    assert_untouched(&place);
}

#[test]
fn a_zip_keeps_its_times() {
    let place = Place::new();
    place
        .script_project("packed", "")
        .shell("touch -d @1700000000 packed/*; TZ=UTC python3 -m zipfile -c p.zip packed")
        .exits(0);
    assert_eq!(
        place.build(&["p.zip", "--no-cache"]).passed()["project"]["epoch"],
        1_700_000_000
    );
}

#[test]
fn no_patch_writes_outside_the_source() {
    let place = with_something_to_lose();
    place
        .script_project("plain", "")
        .shell("ln -s \"$PWD/outside\" plain/door")
        .exits(0);
    for target in ["b/../../../../outside/planted", "b/door/planted"] {
        let patch = format!("--- /dev/null\n+++ {target}\n@@ -0,0 +1 @@\n+planted\n");
        place.write(&[
            ("p.patch", &patch),
            (
                "p.toml",
                "source = { location = 'plain', patches = ['p.patch'] }",
            ),
        ]);
        let record = place.build(&["p.toml", "--no-cache"]).failed();
        assert_eq!(each(&last_round(&record)["phases"], "name"), ["patch"]);
        assert_eq!(
            first_cause(last_round(&record)).0,
            "patch-failed",
            "{}",
            place.log(&record)
        );
    }
    assert_untouched(&place);
}

#[test]
fn what_is_delivered_holds_no_link_out_and_no_privilege() {
    let place = with_something_to_lose();
    let outside = place.path("outside").display().to_string();
    let install = format!(
        "mkdir -p $(DESTDIR)/bin; cd $(DESTDIR)/bin; echo tool >tool; chmod 6777 tool; ln -s tool alias; mkfifo pipe; \
         ln -s '{outside}/private' stolen; ln -s '{outside}' door; ln -s ../../outside/private climbing"
    );
    place.write(&[("sly/Makefile", &format!("all:\ninstall:\n\t{install}\n"))]);
    let record = place.build(&["sly", "--no-cache", "--out=out"]).passed();
    assert_eq!(
        record["delivery"]["files"],
        serde_json::json!(["out/bin/alias", "out/bin/tool"])
    );
    assert_eq!(place.shell("find out -type f -perm /6022").stdout, "");

    // The whole tree is a link.
    place.write(&[(
        "sly/Makefile",
        &format!("all:\ninstall:\n\tln -s '{outside}' $(DESTDIR)\n"),
    )]);
    place
        .build(&["sly", "--no-cache", "--out=other"])
        .refused(2, "built no wheel, program or library");
    assert!(!fs::exists(place.path("other")).unwrap());
    assert_untouched(&place);
}
