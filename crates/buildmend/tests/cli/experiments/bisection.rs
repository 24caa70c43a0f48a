//! `bisect`, over a library's commits and a compiler's releases.

use crate::browser::Browser;
use crate::pages::{fits_a_phone, in_folder, run_offered};
use crate::serving::Server;
use crate::support::{Place, each};

#[test]
fn a_commit_is_found_around_those_that_fail_otherwise_and_a_second_run_builds_only_to_confirm() {
    let place = Place::new();
    let steps = [
        "tally(void)",
        "renamed(void)",
        "not C",
        "tally(void)",
        "tally(int start)",
        "tally(int first)",
    ];
    let mut commits = Vec::new();
    for function in steps {
        place.c_library("library", function).commit("library");
        let author = "-c user.name=Test -c user.email=test@example.com";
        let reword =
            format!("git -C library {author} commit -q --amend -m 'Declare <b>{function}'");
        place.shell(&reword).exits(0);
        commits.push(
            place
                .shell("git -C library rev-parse HEAD")
                .stdout
                .trim()
                .to_owned(),
        );
    }
    place.c_dependent("user");
    let side = |flag: &str, at: usize| {
        format!(
            "--{flag}=host+patch=tally=file://{}={}",
            place.path("library").display(),
            commits[at]
        )
    };
    let bisect = |from: usize, to: usize| {
        place.run(&[
            "--json",
            "bisect",
            "user",
            &side("from", from),
            &side("to", to),
        ])
    };
    let found = bisect(0, 5).passed();
    assert_eq!(
        (&found["last_good"], &found["first_bad"]),
        (&commits[3].as_str().into(), &commits[4].as_str().into())
    );
    assert_eq!(
        each(&found["steps"], "result"),
        ["good", "skipped", "good", "bad", "bad"]
    );
    let shown = place
        .run(&["--json", "show", found["cause"]["build"].as_str().unwrap()])
        .json();
    assert_eq!(shown["bisection"]["first_bad"], found["first_bad"]);
    its_page_names_each_commit_and_leads_to_its_log(&place, shown["id"].as_str().unwrap());

    let again = bisect(0, 5).passed();
    let is_reused = |at: usize| again["steps"][at]["build"] == found["steps"][at]["build"];
    assert_eq!([0, 2, 3, 4].map(is_reused), [true, false, false, true]);
    assert_eq!(bisect(1, 5).passed()["first_bad"], found["first_bad"]);
    bisect(0, 3).refused(2, "still passes");
    bisect(4, 5).refused(2, "fails already");
    place
        .run(&["--json", "bisect", "user", "--from=gcc=12", "--to=clang=20"])
        .refused(2, "must differ in one version");
}

fn its_page_names_each_commit_and_leads_to_its_log(place: &Place, first_bad: &str) {
    let server = Server::start(place, None);
    let browser = Browser::at(&server.url);
    browser.sees(".list", "first bad with tally ");
    for address in [
        format!("{}builds/{first_bad}/", server.url),
        in_folder(place, first_bad),
    ] {
        browser.go(&address);
        browser.sees("#bisection h2", "Bisection of tally");
        browser.sees("#bisection [aria-current]", "Declare <b>tally(int start)");
        fits_a_phone(&browser);
        browser.click("#bisection li:first-child a");
        browser.sees(".lead .badge", "passed");
        browser.sees("#log", "round 1, build");
        browser.go(&address);
    }
    // Without the library it would fail too, but for want of the header.
    let replayed = run_offered(place, &browser, "replay").exits(1);
    assert!(
        replayed.stdout.contains("too few arguments"),
        "{}",
        replayed.stdout
    );
    browser.sees(".lead", "--as lock");
}

#[test]
fn a_new_error_is_traced_to_its_release_of_gcc_and_written_up() {
    let place = Place::new();
    place
        .script_project("p", "cc -O1 -Iinclude -c main.c")
        .write(&[
            (
                "p/main.c",
                "#include <own.h>\nint main(void) { return undeclared(OWN); }\n",
            ),
            ("p/include/own.h", "#define OWN 7\n"),
        ]);
    let found = place
        .run(&[
            "--json",
            "bisect",
            "p",
            "--from=gcc=13",
            "--to=gcc=14.1",
            "--out=report",
        ])
        .passed();
    assert!(
        found["last_good"].as_str().unwrap().starts_with("gcc=13."),
        "{found}"
    );
    assert_eq!(found["first_bad"], "gcc=14.1.0");
    place
        .shell("cd report && grep -q 'undeclared(7)' case.i && grep -q -- -Iinclude command.txt && ./test.sh")
        .exits(0);
    place
        .shell("cd report && echo 'not C' >case.i && ./test.sh")
        .exits(1);
}
