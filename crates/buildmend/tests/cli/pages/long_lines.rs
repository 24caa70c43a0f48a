//! Lines that are longer than a page shows at first.

use super::{in_folder, is_at_line};
use crate::browser::Browser;
use crate::serving::Server;
use crate::support::{Place, id};

#[test]
fn text_past_the_cut_of_a_line_is_found_and_the_whole_line_can_be_shown() {
    let place = Place::new();
    let build = place
        .script_project(
            "wide",
            "echo first $(seq 3000) needle $(seq 3000) last; exit 1",
        )
        .build(&["wide", "--no-cache"])
        .failed();
    let server = Server::start(&place, None);
    let browser = Browser::at("about:blank");
    for address in [
        format!("{}builds/{}/", server.url, id(&build)),
        in_folder(&place, id(&build)),
    ] {
        browser.go(&address);
        browser.sees("#L2", "first 1 2 3");
        browser.press("/needle");
        browser.sees("#log output", "1 of 1 line");
        is_at_line(&browser, "3000 needle 1");
        browser.click("#L2 .rest");
        browser.wait_for("/^first .* needle .* last\\n$/.test(L2.textContent)");
    }
}
