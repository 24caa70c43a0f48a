//! What the pages say while things happen to a build or to the server, and what they do with a log that is given them.

use fantoccini::key::Key;

use crate::background::Running;
use crate::browser::Browser;
use crate::pages::is_at_line;
use crate::serving::Server;
use crate::support::{Place, id};

/// Starts a build of `script`, in which `wait_for NAME` waits for a file in `gates`, and opens its page.
pub(crate) fn watch(place: &Place, server: &Server, browser: &Browser, script: &str) -> Running {
    let gates = place
        .write(&[("gates/none", "")])
        .path("gates")
        .display()
        .to_string();
    place.compiling_project(
        "slow",
        &format!("wait_for() {{ until [ -e '{gates}'/$1 ]; do sleep 0.1; done; }}\n{script}"),
    );
    let build = Running::start(
        place
            .command(&["build", ".", "--no-cache", "--mount", &gates])
            .current_dir(place.path("slow")),
    );
    browser.go(&server.url);
    browser.sees(".list li:has(.running) a", "slow");
    browser.go(browser
        .eval("document.querySelector('.list a').href")
        .as_str()
        .unwrap());
    build
}

#[test]
fn a_build_that_is_stopped_or_out_of_sight_is_not_called_running() {
    let place = Place::new();
    let (server, browser) = (Server::start(&place, None), Browser::at("about:blank"));
    for signal in ["INT", "KILL"] {
        let build = watch(&place, &server, &browser, "echo so far; wait_for nothing");
        browser.sees("#log", "so far");
        build.signal(signal);
        browser.sees(".lead .badge", "interrupted");
        browser.sees("#log", "so far");
        assert!(
            place
                .run(&["log", "last"])
                .exits(0)
                .stdout
                .contains("so far")
        );
    }
    let _build = watch(&place, &server, &browser, "echo again; wait_for nothing");
    browser.sees("#log", "again");
    drop(server);
    browser.sees(".lead .badge", "unknown");
    assert_eq!(browser.eval("lost.hidden"), false);
}

#[test]
fn a_running_log_is_redrawn_searched_whole_and_keeps_its_reader_when_the_round_ends() {
    let place = Place::new();
    let (server, browser) = (Server::start(&place, None), Browser::at("about:blank"));
    let script = "if command -v toilet; then wait_for second; exit; fi\n\
        seq -f 'step %g.' 9000; printf '10%%\\r50%%'; wait_for first; echo; toilet";
    let _build = watch(&place, &server, &browser, script);
    browser.sees(".lines > :last-child", "50%");
    browser.press("/step 70.");
    browser.sees("#log output", "1 of 1 line");
    is_at_line(&browser, "step 70.");
    assert!(
        browser
            .eval("location.href")
            .as_str()
            .unwrap()
            .ends_with("-1.html#L71")
    );

    place.write(&[("gates/first", "")]);
    browser.sees("#rounds .fix", "toilet");
    is_at_line(&browser, "step 70.");
    browser.sees(".lead .badge", "running");
    place.write(&[("gates/second", "")]);
    browser.sees(".lead .badge", "passed");
    browser.sees(".lead", "buildmend env");
}

#[test]
fn a_log_is_uploaded_or_pasted_as_it_is_behind_a_token() {
    const TOKEN: &str = "sixteen~or~more~letters";
    let place = Place::new();
    let header = "a.c:1:10: fatal error: zlib.h: No such file or directory";
    place
        .shell(&format!(
            "(seq -f 'step %g.' 5000; echo '{header}') | gzip >log.gz; echo $(seq 3000) '[9/9] {header}' >line"
        ))
        .exits(0);
    let server = Server::start(&place, Some(TOKEN));
    let browser = Browser::at(&format!("{}explain#kept", server.url));
    browser.wait_for("document.activeElement.name === 'token'");
    browser.sees("h1", "needs its token");
    browser.press(&format!("wrong{}", &*Key::Enter));
    browser.sees("h1", "that is not this server's token");
    browser.wait_for("document.activeElement.name === 'token'");
    browser.press(&format!("{TOKEN}{}", &*Key::Enter));
    browser.sees("h1", "Why did it fail?");
    assert_eq!(browser.eval("location.search + location.hash"), "#kept");
    let send = |fill: &dyn Fn()| {
        browser.go(&format!("{}explain", server.url));
        fill();
        browser.click(".paste button");
    };
    send(&|| browser.choose_file(&place.path("log.gz")));
    browser.sees("#L5001.marked", "zlib.h");
    browser.press("/step 2500.");
    is_at_line(&browser, "step 2500.");
    send(&|| browser.choose_file(&place.path("line")));
    browser.sees("#L1.marked", "zlib.h");

    let paste = format!(
        "(() => {{ const [field, clipboardData] = [document.querySelector('textarea'), new DataTransfer()];
          field.hidden = true; field.value = 'a\\rb\\n' + '[%] {{}}\\n'.repeat(1e6) + '{header}';
          clipboardData.setData('text/plain', field.value.replace('a\\nb', 'a\\rb'));
          field.dispatchEvent(new ClipboardEvent('paste', {{ clipboardData }})); }})()"
    );
    send(&|| drop(browser.eval(&paste)));
    browser.sees("#L1000002.marked", "zlib.h");
}

#[test]
fn pages_name_sides_tests_and_next_steps_and_fit_a_phone() {
    let place = Place::new();
    let tests = "echo 'not ok 1 - always'; [ -z \"$CFLAGS\" ] && echo 'ok 2 - sums' || echo 'not ok 2 - sums'; exit 1";
    let name = "a-project-with-a-name-that-is-longer-than-a-phone-is-wide";
    place.write(&[
        (
            &format!("{name}/Makefile"),
            "all: a.o\ncheck:\n\t@sh test.sh\n",
        ),
        (&format!("{name}/a.c"), ""),
        (&format!("{name}/test.sh"), tests),
    ]);
    let experiment = place
        .run_experiment(
            "wide",
            &[name],
            &["--from=host", "--to=host+cflags=-g", "--mode=test"],
        )
        .failed();
    let failed = place
        .script_project("p", "exit 1")
        .build(&["p", "--no-cache"])
        .failed();
    let server = Server::start(&place, None);
    let browser = Browser::at(&format!(
        "{}experiments/wide/#trials?words=sums",
        server.url
    ));
    browser.sees("#rows", name);
    browser.click("#rows a");
    browser.sees(".side", "cc 1");
    browser.sees(
        ".list li:has([href^='ID']) p"
            .replace("ID", experiment["trials"][0]["to"].as_str().unwrap())
            .as_str(),
        "fails sums, always",
    );
    browser.click(".side:last-child .spread a");
    browser.sees(".lead .tag", "after: host+cflags=-g");
    browser.resize(390);
    browser.wait_for("innerWidth <= 500 && [...document.querySelectorAll('.trail > *')].every((part) => part.scrollWidth <= part.clientWidth)");

    browser.go(&format!("{}builds/{}/", server.url, id(&failed)));
    browser.sees(".lead", "to let others see it fail");
    browser.go(&format!("{}?builds=1", server.url));
    browser.click("#older");
    browser.wait_for("document.querySelectorAll('.list li').length === 5");
    browser.press(&Key::Tab);
    browser.wait_for("document.activeElement.matches('.list li:nth-child(2) a')");
}
