//! The pages in a browser, from a folder and from the server.

mod builds;
mod long_lines;
mod pasted;
mod running;
mod trials;

use fantoccini::key::Key;

use crate::background::Running;
use crate::browser::Browser;
use crate::reports::{HOSTILE_MESSAGE, HOSTILE_NAME, experiment, large_experiment};
use crate::serving::Server;
use crate::support::{Place, Ran, id};

const IN_VIEW: &str = "((box) => box.height && box.top >= 0 && box.bottom <= innerHeight)";

pub(crate) fn in_folder(place: &Place, name: &str) -> String {
    place.run(&["report", name, "--out", name]).exits(0);
    format!("file://{}/index.html", place.path(name).display())
}

#[track_caller]
fn is_in_view(browser: &Browser, selector: &str) {
    browser.wait_for(&format!(
        "{IN_VIEW}(document.querySelector({selector:?}).getBoundingClientRect())"
    ));
}

/// Checks that the page does not scroll sideways on a phone.
#[track_caller]
pub(crate) fn fits_a_phone(browser: &Browser) {
    browser.resize(390);
    browser.wait_for("innerWidth <= 500");
    let overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth";
    assert_eq!(
        browser.eval(overflow),
        0,
        "{}",
        browser.eval("location.href")
    );
    browser.resize(1280);
}

/// Runs the command of the page's lead that starts with `buildmend VERB`, in an empty directory.
#[track_caller]
pub(crate) fn run_offered(place: &Place, browser: &Browser, verb: &str) -> Ran {
    let find = format!(
        "[...document.querySelectorAll('.lead .command code')].map((code) => code.textContent)
            .find((text) => text.startsWith('buildmend {verb}'))"
    );
    let command = browser.eval(&find);
    let arguments = command.as_str().unwrap().trim_start_matches("buildmend");
    place.shell(&format!(
        r#"mkdir -p elsewhere; cd elsewhere; "$BUILDMEND"{arguments}"#
    ))
}

#[track_caller]
pub(crate) fn is_at_line(browser: &Browser, words: &str) {
    browser.sees(".lines > .current", words);
    is_in_view(browser, ".current");
}

/// Tabs to the first thing that `selector` matches, and presses Enter.
#[track_caller]
fn choose(browser: &Browser, selector: &str) {
    browser.wait_for(&format!(
        "document.readyState === 'complete' && document.querySelector({selector:?})"
    ));
    let is_there = |_| {
        browser.press(&Key::Tab);
        browser.eval(&format!("document.activeElement.matches({selector:?})")) == true
    };
    assert!(
        (0..40).any(is_there),
        "the keyboard does not reach {selector}"
    );
    browser.press(&Key::Enter);
}

#[test]
fn two_steps_lead_from_an_experiment_to_the_marked_line_and_the_table_can_be_searched() {
    let place = Place::new();
    experiment(&place);
    large_experiment(&place, 1001, 9);
    let server = Server::start(&place, None);
    let browser = Browser::at(&server.url);
    browser.click("a[href='/experiments/werror/']");
    browser.sees("h1", "2 regressions");

    // Served with the mouse, and then from a folder with the keyboard.
    for (step, next) in [
        (
            Browser::click as fn(&Browser, &str),
            Some(in_folder(&place, "werror")),
        ),
        (choose, None),
    ] {
        browser.sees(".finding", HOSTILE_NAME);
        step(&browser, ".finding h3 a");
        browser.sees(".side:first-child", "passed");
        browser.sees(".side:last-child", "failed in build");
        step(&browser, ".side .quote a");
        is_at_line(&browser, HOSTILE_MESSAGE);
        browser.sees(".current.marked .red.bold", "error:");
        assert_eq!(
            browser.eval("document.getElementById('planted')"),
            serde_json::Value::Null
        );
        let note = browser
            .eval("getComputedStyle(document.querySelector('#L2.dismissed'), '::after').content");
        assert!(note.as_str().unwrap().contains("optional"), "{note}");
        let copied =
            browser.eval("(getSelection().setBaseAndExtent(L2, 0, L5, L5.childNodes.length), `${getSelection()}`)");
        let lines: Vec<_> = copied.as_str().unwrap().lines().collect();
        assert!(
            matches!(lines[..], [first, second, "", "::stop-commands::x"] if first.starts_with("-- Could") && second.starts_with("a.c:7")),
            "{copied}"
        );
        next.iter().for_each(|address| browser.go(address));
    }

    for address in [
        format!("{}experiments/many/", server.url),
        in_folder(&place, "many"),
    ] {
        browser.go(&address);
        browser.sees("#repairs", "zlib1g-dev");
        browser.press("/P99 crate");
        browser.sees("#shown", "11 of 1,010 trials");
        browser.sees("#rows tr:last-child", "crate:p999");
        browser.click(".finding .all");
        browser.sees("#shown", "9 of 1,010 trials");
        browser.click("#verdicts .same-pass");
        browser.sees("#shown", "1,001 of 1,010 trials");
        browser.click("#more button");
        browser.wait_for("rows.childElementCount === 600");
        browser.wait_for("document.activeElement.closest('tr').sectionRowIndex === 100");
        is_in_view(&browser, "#rows tr:nth-child(101)");
        browser.click("nav [href='#trials']");
        browser.wait_for("shown.textContent === '1,010 trials'");
        browser.eval("history.back()");
        browser.sees("#shown", "1,001 of 1,010 trials");
        browser.press(&Key::Down);
        assert_eq!(
            browser.eval("document.querySelector('select').value"),
            "same-pass"
        );
        browser.click("#repairs a");
        browser.sees("#rows", "repaired with zlib1g-dev");
    }

    // A page that the browser has not kept is loaded again on the way back.
    browser.go(&format!("{}experiments/many/", server.url));
    browser.click("#more button");
    browser.wait_for("rows.childElementCount === 600");
    browser.press(&Key::Tab);
    browser.wait_for("document.activeElement.closest('tr').sectionRowIndex === 101");
    browser.click("#rows tr:nth-child(400) a");
    browser.sees("h1", "crate:p390");
    for way_back in ["history.back()", "location.reload()"] {
        // ChromeDriver runs a script again if its page goes away before it answers.
        browser.eval(&format!(
            "(window.isOld = true, setTimeout(() => {way_back}, 200))"
        ));
        browser.wait_for("!window.isOld && document.activeElement.textContent === 'crate:p390'");
        is_in_view(&browser, "#rows tr:nth-child(400)");
    }
}

#[test]
fn a_long_log_is_searched_and_opened_beyond_what_its_page_holds() {
    let place = Place::new();
    let script = "seq -f 'step %g' 51000; echo 'a.c:1:1: error: expected a type'; seq -f 'after %g' 38000 40000; exit 1";
    let build = place
        .script_project("long", script)
        .build(&["long", "--no-cache"])
        .failed();
    let server = Server::start(&place, None);
    let browser = Browser::at("about:blank");
    for address in [
        format!("{}builds/{}/", server.url, id(&build)),
        in_folder(&place, id(&build)),
    ] {
        browser.go(&format!("{address}#L50001"));
        is_at_line(&browser, "step 50000\n");
        browser.sees("#L51002.marked", "expected a type");
        assert!(
            browser
                .eval("document.querySelectorAll('.lines > div').length")
                .as_u64()
                .unwrap()
                < 500
        );
        browser.click(".gap button");
        browser.sees("#L516", "step 515");

        browser.press("/ 39000");
        browser.sees("#log output", "1 of 2 lines");
        is_at_line(&browser, "step 39000");
        browser.press(&Key::Enter);
        is_at_line(&browser, "after 39000");
        browser.press("x");
        browser.sees("#log output", "No match");
    }
}

#[test]
fn a_running_build_grows_an_experiment_fills_in_and_a_pasted_log_is_explained() {
    let place = Place::new();
    let gates = place
        .write(&[("gates/none", "")])
        .path("gates")
        .display()
        .to_string();
    let wait = format!("wait_for() {{ until [ -e '{gates}'/$1 ]; do sleep 0.1; done; }}");
    let script = format!(
        "{wait}\necho one; wait_for first; echo two; wait_for second\n[ -z \"$CFLAGS\" ] || {{ echo 'a.c:1:1: error: three'; exit 1; }}"
    );
    place
        .compiling_project("slow", &script)
        .write(&[("list", "slow\n")]);
    let server = Server::start(&place, None);
    let browser = Browser::at(&server.url);
    browser.sees("main", "There are none yet");

    let start = |arguments: &[&str]| {
        Running::start(
            place
                .command(arguments)
                .args(["--no-cache", "--mount", &gates]),
        )
    };
    let _build = start(&["build", "slow", "--env=CFLAGS=-g"]);
    browser.sees(".list .running", "running");
    browser.go(browser
        .eval("document.querySelector('.list a').href")
        .as_str()
        .unwrap());
    browser.sees("#L2", "one");
    browser.eval("window.neverReloaded = true");
    place.write(&[("gates/first", "")]);
    browser.sees("#L3", "two");
    assert_eq!(browser.eval("window.neverReloaded"), true);
    place.write(&[("gates/second", "")]);
    browser.sees("#L4.marked", "three");

    std::fs::remove_file(place.path("gates/second")).unwrap();
    browser.go(&server.url);
    let _experiment = start(&[
        "experiment",
        "run",
        "live",
        "--from=host",
        "--to=host+cflags=-g",
        "--projects=list",
    ]);
    browser.sees("h2", "live");
    browser.go(&format!("{}experiments/live/", server.url));
    browser.sees("h1", "Nothing is compared yet");
    place.write(&[("gates/second", "")]);
    browser.sees("h1", "1 regression");
    browser.sees("#rows", "error: three");

    choose(&browser, "a[href='/explain']");
    browser.wait_for("document.activeElement.matches('textarea')");
    browser.press("cc a.c");
    browser.press(&Key::Enter);
    browser.press("a.c:1:10: fatal error: zlib.h: No such file or directory");
    choose(&browser, ".paste button");
    browser.sees(".cause", "missing header zlib.h");
    browser.sees(".command", "zlib1g-dev");
    browser.sees("#L2.marked", "fatal error");
}
