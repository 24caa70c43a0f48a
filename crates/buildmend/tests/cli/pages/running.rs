//! A log that is still being written.

use super::{is_at_line, is_in_view};
use crate::browser::Browser;
use crate::pages_of_builds::watch;
use crate::serving::Server;
use crate::support::Place;

/// The first lines are more than the server sends of a flood.
const SCRIPT: &str = "seq -f 'step %g.' 40000; printf 'checking for ghp_0123'; wait_for 1; echo
    echo needle one; seq -f 'a %g.' 200; wait_for 2
    { echo needle two; seq -f 'b %g.' 60000; echo $(seq 3000) needle three; } >flood; cat flood; wait_for 3
    seq -f 'c %g.' 200; wait_for 4
    seq -f 'd %g.' 200; wait_for nothing";

#[test]
fn a_running_log_is_linked_to_searched_as_it_grows_and_followed_again() {
    let place = Place::new();
    let (server, browser) = (Server::start(&place, None), Browser::at("about:blank"));
    let _build = watch(&place, &server, &browser, SCRIPT);
    let open_gate = |name: &str| place.write(&[(&format!("gates/{name}"), "")]);
    let follows_to = |words: &str| {
        browser.sees(".lines > :last-child", words);
        is_in_view(&browser, ".lines > :last-child");
    };

    // An unfinished line stops short of what may become a token.
    browser.wait_for("L40002.textContent === 'checking for \\n'");

    let address = browser.eval("location.href");
    for (line, words) in [(101, "step 100."), (39001, "step 39000.")] {
        browser.go("about:blank");
        browser.go(&format!("{}#L{line}", address.as_str().unwrap()));
        is_at_line(&browser, words);
    }

    browser.press("/needle");
    browser.wait_for("document.querySelector('#log output').value === 'No match'");
    open_gate("1");
    browser.sees("#log output", "1 of 1 line");
    is_at_line(&browser, "needle one");
    open_gate("2");
    browser.sees("#log output", "1 of 3 lines");
    is_at_line(&browser, "needle one");
    browser.click("#log [name=back]");
    is_at_line(&browser, "3000 needle three");

    browser.click("#log [name=follow]");
    open_gate("3");
    follows_to("c 200.");
    browser.click("#log [name=on]");
    is_at_line(&browser, "needle one");
    browser.eval("scrollTo(0, document.body.scrollHeight)");
    browser.wait_for("!location.hash");
    open_gate("4");
    follows_to("d 200.");

    drop(server);
    is_in_view(&browser, "#lost");
}
