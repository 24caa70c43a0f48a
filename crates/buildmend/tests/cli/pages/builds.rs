//! What a build's page says of repair.

use std::fs::File;
use std::io::Write;

use buildmend_model::{BuildStore, Outcome};
use buildmend_store::Store;

use super::fits_a_phone;
use crate::browser::Browser;
use crate::serving::Server;
use crate::support::{Place, id};

#[test]
fn a_page_says_what_repair_did_is_doing_and_could_not_do() {
    let place = Place::new();
    let dependent = "struct Pair { typedef int Half; };\n\
        template <class T> struct Box { T::Half half; };\nint main() { return sizeof(Box<Pair>); }\n";
    place.write(&[
        ("patched/Makefile", "CXXFLAGS = -std=c++11\nboxes: boxes.cc"),
        ("patched/boxes.cc", dependent),
        ("waves/Makefile", "waves: waves.c"),
        (
            "waves/waves.c",
            "#include <math.h>\nint main(int n) { return cos(n); }",
        ),
        ("typo/Makefile", "typo: typo.c"),
        ("typo/typo.c", "int main(void) { return cuont; }"),
    ]);
    let patched = place.build(&["patched", "--patch", "--no-cache"]).passed();
    let waves = place
        .build(&["waves", "--workarounds", "--no-cache"])
        .passed();
    let typo = place.build(&["typo", "--no-cache"]).failed();
    let server = Server::start(&place, None);
    let browser = Browser::at(&server.url);
    browser.sees(".list", "repaired with");
    let open = |id: &str| browser.go(&format!("{}builds/{id}/", server.url));

    open(id(&patched));
    browser.sees(".lead .badge.repaired", "repaired");
    browser.sees(".facts", "It madeboxes");
    browser.sees("#patch .green", "typename T::Half");
    fits_a_phone(&browser);
    open(id(&waves));
    browser.sees(".facts .workaround", "-lm");
    browser.sees(".warning", "undefined reference");
    open(id(&typo));
    browser.sees(".facts", "the project's: ");

    // The store as it is between two rounds: the first is recorded, and its log is still held.
    let store = Store::open(place.path("home/store").as_path().try_into().unwrap()).unwrap();
    let mut record = store.build(id(&waves)).unwrap();
    record.outcome = Outcome::Unfinished;
    record.rounds.truncate(1);
    let chosen = std::mem::take(&mut record.fixes);
    record.rounds[0].fixes.clear();
    store.keep_record(&record).unwrap();
    let mut live_log = File::create(store.live_log(&record.id)).unwrap();
    live_log.lock().unwrap();
    open(&record.id);
    browser.sees("#waiting", "Round 1 failed in build. Looking for fixes");
    browser.sees("#causes", "undefined reference");
    record.rounds[0].fixes.clone_from(&chosen);
    record.fixes = chosen;
    store.keep_record(&record).unwrap();
    browser.sees("#waiting", "-lm");
    writeln!(live_log, "[buildmend] round 2, build: make").unwrap();
    browser.sees("#L1", "round 2");
    browser.wait_for("!document.getElementById('waiting')");
}
