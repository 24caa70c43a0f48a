//! `-v`, `show`, `last`, the log of a running build, and what a build says when it gives up.

use crate::background::Running;
use crate::support::{BOOKWORM, Place, each, wait_until};

#[test]
fn verbose_streams_the_output_as_text_and_says_why_each_fix_was_chosen() {
    needs_namespaces!();
    let place = Place::new();
    place.script_project(
        "p",
        r"printf '::error::x\033[2J\n'; echo '#include <sodium.h>' | cc -E - >/dev/null",
    );
    let said = place
        .run(&["build", "-v", "p", BOOKWORM, "--no-cache"])
        .exits(0)
        .stderr;
    let why = "it needs the header sodium.h, as the log says; the table of packages offers libsodium-dev (Debian)";
    assert!(
        said.contains("\n| ::error::x\n") && said.contains(why),
        "{said}"
    );
}

#[test]
fn show_prints_a_build_as_it_was_printed_and_last_stands_for_an_id() {
    let place = Place::new();
    place
        .run(&["--json", "show", "last"])
        .refused(2, "there is no build `last`");
    place
        .script_project("other", "")
        .build(&["other", "--no-cache"])
        .passed();
    let built = place
        .script_project("p", "echo broken; exit 1")
        .run(&["build", "p", "--no-cache", "--no-repair"])
        .exits(1);
    let shown = place.run(&["show", "last"]).exits(0).stdout;
    assert!(
        shown.starts_with("  round 1  failed in build") && shown.ends_with(&built.stdout),
        "{shown}"
    );

    let record = place.build(&["other", "--no-cache"]).passed();
    assert_eq!(place.run(&["--json", "show", "last"]).passed(), record);
    for command in [
        "log last",
        "env last",
        "export last --as=lock",
        "report last",
        "replay last --no-cache",
        "shell last -- true",
    ] {
        place.run(&command.split(' ').collect::<Vec<_>>()).exits(0);
    }
}

#[test]
fn log_gives_what_a_running_build_has_printed_so_far() {
    let place = Place::new();
    place.script_project("p", "echo under way; sleep 600");
    let _build = Running::start(&mut place.command(&["build", "p", "--no-cache"]));
    wait_until(|| place.run(&["log", "last"]).stdout.contains("\nunder way\n"));
    assert!(
        place
            .run(&["show", "last"])
            .exits(0)
            .stdout
            .contains("p has not finished")
    );
}

#[test]
fn a_build_that_gives_up_says_what_helped_and_what_it_still_needs_and_guesses_no_next_step() {
    needs_namespaces!();
    let place = Place::new();
    place.script_project(
        "p",
        "printf '#include <sodium.h>\\n#include <nowhere.h>\\n' | cc -E - >/dev/null",
    );
    let record = place.build(&["p", BOOKWORM, "--no-cache"]).failed();
    assert_eq!(
        (each(&record["helped"], "name"), &record["needed"][0]),
        (vec!["libsodium-dev"], &"the header nowhere.h".into())
    );
    assert!(record["fault"]["whose"] == "machine" && record["next"].is_null());
    let shown = place.run(&["show", "last"]).stdout;
    assert!(
        shown.contains("the machine's: the header nowhere.h was not found")
            && !shown.contains("next:"),
        "{shown}"
    );
}

#[test]
fn a_limit_is_called_a_limit_and_the_next_step_raises_it() {
    let place = Place::new();
    let record = place
        .script_project("my p", "sleep $NAP")
        .build(&["my p", "--no-cache", "--timeout=2s", "--env=NAP=2.5"])
        .failed();
    assert_eq!(
        (&record["stopped"], &record["next"]),
        (
            &"limit".into(),
            &r#"buildmend build "my p" --env NAP=2.5 --timeout 4s"#.into()
        )
    );
}
