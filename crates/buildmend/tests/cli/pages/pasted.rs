//! Logs that are pasted or uploaded.

use super::{fits_a_phone, is_at_line};
use crate::browser::Browser;
use crate::serving::Server;
use crate::support::Place;

const HEADER: &str = "a.c:1:10: fatal error: zlib.h: No such file or directory";

#[test]
fn every_log_that_is_given_can_be_read_and_none_offers_a_link_to_itself() {
    let place = Place::new();
    let steps: String = (1..=3000).map(|step| format!("step {step}.\n")).collect();
    // A progress bar's drawings share the number of one line.
    let one_line = format!(
        "{}\rcc -c a.c\r{HEADER}\rmake: *** [all] Error 1",
        "compiling ".repeat(1000)
    );
    place.write(&[
        ("linux.log", &format!("{steps}{HEADER}\n")),
        (
            "mac.log",
            "cloning\nsh: 1: cmake: not found\nmake: *** [all] Error 127\n",
        ),
        ("redrawn.log", &one_line),
        (
            "macro.log",
            "configure.ac:9: error: possibly undefined macro: AM_FROB\n",
        ),
        (
            "wide.log",
            &format!("{} {HEADER} the end", steps.replace('\n', " ")),
        ),
    ]);
    place
        .shell("python3 -m zipfile -c logs.zip linux.log mac.log")
        .exits(0);
    let server = Server::start(&place, None);
    let browser = Browser::at("about:blank");
    let send = |text: &str, file: &str| {
        browser.go(&format!("{}explain", server.url));
        browser.wait_for("document.activeElement.matches('textarea')");
        browser.press(text);
        browser.choose_file(&place.path(file));
        browser.click(".paste button");
    };

    send("b.c:2:1: error: expected a type", "logs.zip");
    browser.sees("h1", "3 of 3 logs failed");
    for (name, words) in [
        ("logs.zip/mac.log", "cmake: not found"),
        ("Pasted text", "expected a type"),
        ("logs.zip/linux.log", "zlib.h"),
    ] {
        browser.click(&format!("[data-pasted='{name}'] .quote button"));
        browser.sees("#log h2", name);
        is_at_line(&browser, words);
    }
    browser.press("/step 1500.");
    is_at_line(&browser, "step 1500.");
    assert_eq!(browser.eval("location.hash"), "");
    assert_eq!(browser.eval("main.querySelectorAll('[href]').length"), 0);
    fits_a_phone(&browser);

    send("", "wide.log");
    browser.sees("#L1.marked", "step 2000. step 2001.");
    browser.sees("#L1.marked", "the end");

    send("", "macro.log");
    browser.sees(".advice code", "autoreconf -fi");
    browser.sees(".advice", "then run autoreconf -fi.");

    send("", "redrawn.log");
    browser.sees(".quote > button + div", "Error 1");
    browser.sees(".fault", "The fault is the machine's");
    let markdown = place
        .run(&["explain", "redrawn.log", "--format=markdown"])
        .stdout;
    assert!(markdown.contains("Fault: `the machine's"), "{markdown}");
    let place_of = |words: &str| markdown.find(words).unwrap();
    assert!(place_of(HEADER) < place_of("Error 1"), "{markdown}");
}
