//! No request leaves without consent, and consent is to GET from one server.

use super::{Server, printing};
use crate::support::{each, last_round};

#[test]
fn without_consent_the_server_gets_no_request_and_the_next_command_gives_it() {
    let server = Server::start("https");
    let (place, url) = (server.place(), server.url("answer.txt"));
    place.script_project(
        "a",
        &format!("git clone {}; {}", server.url("answer.git"), printing(&url)),
    );
    let record = place.build(&["a", "--no-cache"]).failed();
    let causes = &last_round(&record)["causes"];
    assert_eq!(
        (
            &record["stopped"],
            &causes[1]["subject"],
            &causes[1]["retry"]
        ),
        (&"download".into(), &url.into(), &false.into())
    );
    assert_eq!(server.requests(), "");

    let next = record["next"]
        .as_str()
        .unwrap()
        .replace("buildmend build", r#""$BUILDMEND" build --no-cache"#);
    assert!(
        place
            .shell(&next)
            .exits(0)
            .stdout
            .contains("It used 2 downloads")
    );
}

#[test]
fn an_allowed_server_gets_no_post_and_no_credentials_and_leads_to_no_other() {
    let (server, other) = (Server::start("http"), Server::start("http"));
    let place = server
        .place()
        .with("HOME", server.files.path(""))
        .with("TOKEN", "open-sesame");
    server.files.write(&[
        (".netrc", "machine 127.0.0.1 login ann password sesame"),
        (".gitconfig", "[http]\nextraHeader = Authorization: sesame"),
    ]);
    let script = format!(
        r#"git clone {repository} && cd answer && ! git push origin HEAD:new || exit
        python3 - <<'END'
import os, urllib.request as web
def gets(url, **options):
    try: return web.urlopen(web.Request(url, **options)).read() == b"42"
    except OSError: return False
assert gets("{file}", headers={{"Authorization": "sesame"}}) and gets("{redirect}?{file}")
assert not gets("{file}", data=b"loot") and not gets("{file}?" + os.environ["TOKEN"])
assert not gets("{elsewhere}") and not gets("{redirect}?{elsewhere}")
END"#,
        repository = server.url("answer.git"),
        file = server.url("answer.txt"),
        redirect = server.url("redirect"),
        elsewhere = other.url("answer.txt"),
    );
    let ran = place
        .script_project("a", &script)
        .build(&[
            "a",
            "--no-cache",
            "--no-repair",
            "--env=TOKEN",
            &server.allow(),
        ])
        .exits(0);
    let requests = server.requests();
    assert!(
        !requests.contains("sesame")
            && !requests.contains("POST /answer.txt")
            && !ran.stdout.contains("sesame"),
        "{requests}"
    );
    assert_eq!(other.requests(), "");
    assert!(
        ran.json()["work"]["left_out"]
            .to_string()
            .contains(&other.allow().replace('=', " "))
    );
}

#[test]
fn a_secret_is_refused_and_masked_in_its_usual_encodings() {
    let server = Server::start("http");
    let script = format!(
        r#"python3 - <<'END'
import base64, json, os, shlex, urllib.parse as parse, urllib.request as web
secret = os.environ["TOKEN"]
forms = [parse.quote(secret), parse.quote_plus(secret), parse.quote(secret, safe="").lower(), secret.encode().hex()]
for start in ["", "a", "ab"]:
    forms += [encode((start + secret).encode()).decode() for encode in (base64.b64encode, base64.urlsafe_b64encode)]
for form in forms:
    try: web.urlopen("{file}?q=" + parse.quote(form, safe="%+"))
    except OSError: print("refused", form)
print(json.dumps(secret), shlex.quote(secret))
END"#,
        file = server.url("answer.txt")
    );
    let place = server
        .place()
        .with("TOKEN", "open+sesame/it's \"me\"???>>>=");
    place.script_project("a", &script);
    let record = place
        .build(&[
            "a",
            "--no-cache",
            "--no-repair",
            "--env=TOKEN",
            &server.allow(),
        ])
        .passed();
    assert_eq!(
        (
            server.requests().as_str(),
            each(&record["downloads"], "url").len()
        ),
        ("", 0)
    );
    let log = place.log(&record);
    assert_eq!(
        log.lines()
            .filter(|line| line.starts_with("refused") && line.contains("***"))
            .count(),
        10,
        "{log}"
    );
    // The word `sesame`, as it is, in hex, and at each alignment of base64.
    for trace in ["sesame", "736573616d65", "c2VzYW1l", "Nlc2FtZ", "zZXNhbW"] {
        assert!(
            !log.contains(trace) && !record.to_string().contains(trace),
            "{trace}: {log}"
        );
    }
}

#[test]
fn a_download_that_is_cut_or_too_large_is_never_kept() {
    let server = Server::start("http");
    let place = server.place();
    for (path, option, words) in [
        ("cut", "--jobs=1", "could not be downloaded"),
        (
            "answer.txt",
            "--max-download=1B",
            "would pass --max-download",
        ),
    ] {
        place.script_project("a", &printing(&server.url(path)));
        let record = place
            .build(&["a", "--no-cache", "--no-repair", option, &server.allow()])
            .failed();
        assert!(
            record["stopped"] == "download"
                && each(&record["rounds"][0]["causes"], "text")[0].contains(words),
            "{record}"
        );
        assert_eq!(
            (
                each(&record["downloads"], "url").len(),
                place.path("home/sources").read_dir().unwrap().count()
            ),
            (0, 0)
        );
    }
}

#[test]
fn the_users_own_copy_of_a_repository_is_used_in_its_place() {
    let server = Server::start("http");
    let settings = format!(
        "[url \"{}/\"]\ninsteadOf = {}/",
        server.files.path("www").display(),
        server.origin
    );
    server.files.write(&[("gitconfig", &settings)]);
    let place = server
        .place()
        .with("GIT_CONFIG_GLOBAL", server.files.path("gitconfig"));
    place.script_project("a", &format!("git clone {}", server.url("answer.git")));
    let record = place
        .build(&["a", "--no-cache", "--no-repair", &server.allow()])
        .passed();
    assert_eq!(
        (
            each(&record["downloads"], "url")[0],
            server.requests().as_str()
        ),
        (server.url("answer.git").as_str(), "")
    );
}
