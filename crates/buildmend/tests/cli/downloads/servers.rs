//! Servers that are slow, busy, or call a file encoded.

use super::{Server, printing};
use crate::support::{each, id};

/// It reads in pieces, and so takes a closed connection for the end of the file.
const SAVE: &str = r#"import io, shutil, sys, urllib.request as web
try:
    shutil.copyfileobj(web.urlopen(sys.argv[1], timeout=2.5), file := io.BytesIO())
    print(f"whole {file.getvalue().decode()}")
except Exception as error:
    print(f"broken by {error!r}")
"#;

#[test]
fn a_slow_download_streams_and_a_changed_one_is_never_whole_over_http() {
    streams_and_is_never_whole_once_changed(&Server::start("http"));
}

#[test]
fn a_slow_download_streams_and_a_changed_one_is_never_whole_over_https() {
    streams_and_is_never_whole_once_changed(&Server::start("https"));
}

fn streams_and_is_never_whole_once_changed(server: &Server) {
    server.files.write(&[("www/digits", "0123456789ab")]);
    let place = server.place();
    let urls =
        ["slow/digits", "slow/digits?unsized", "slow/digits?cut-once"].map(|path| server.url(path));
    let script = format!(
        "for url in {}; do python3 save.py $url & done; wait",
        urls.join(" ")
    );
    place
        .script_project("a", &script)
        .write(&[("a/save.py", SAVE)]);
    let record = place
        .build(&["a", "--no-cache", "--no-repair", &server.allow()])
        .passed();
    assert_eq!(
        place.log(&record).matches("whole 0123456789ab").count(),
        3,
        "{}",
        place.log(&record)
    );
    assert_eq!(each(&record["downloads"], "url").len(), 3);

    // The script ignores what went wrong, and still the build does not pass.
    server.files.write(&[("www/digits", "ba9876543210")]);
    place.shell("rm -r home/sources/*").exits(0);
    let replayed = place
        .run(&["replay", id(&record), "--json", "--no-cache"])
        .failed();
    assert_eq!(
        place.log(&replayed).matches("broken ").count(),
        3,
        "{}",
        place.log(&replayed)
    );
    assert!(
        each(&replayed["rounds"][0]["causes"], "text")[0]
            .contains("has changed since it was recorded")
    );
}

#[test]
fn a_busy_server_is_waited_for_and_its_failure_is_not_kept() {
    let server = Server::start("http");
    let (busy, down) = (
        printing(&server.url("busy/answer.txt")),
        printing(&server.url("down/answer.txt")),
    );
    let script = format!(
        "{busy} && git clone -q {} && {{ {down} || {down}; }}",
        server.url("busy/answer.git")
    );
    let place = server.place();
    let record = place
        .script_project("a", &script)
        .build(&["a", "--no-cache", "--no-repair", &server.allow()])
        .passed();
    assert_eq!(place.log(&record).matches("got 42").count(), 2);
    assert_eq!(server.requests().matches("busy/answer.txt").count(), 2);
    assert!(
        !record["work"]
            .to_string()
            .contains("could not be downloaded"),
        "{record}"
    );
}

#[test]
fn a_file_with_a_content_encoding_keeps_its_bytes_and_its_header() {
    let mut server = Server::start("http");
    let (url, hash) = (
        server.url("encoded/answer.tar.gz"),
        server.output_of("sha256sum www/answer.tar.gz | cut -c-64"),
    );
    let script = format!(
        "python3 -c 'import hashlib, urllib.request as web; answer = web.urlopen(\"{url}\")
assert hashlib.sha256(answer.read()).hexdigest() == \"{hash}\" and answer.headers[\"Content-Encoding\"] == \"gzip\"'"
    );
    let place = server.place();
    let as_a_source = place
        .build(&[&url, "--until=configure", "--no-cache"])
        .passed();
    assert_eq!(as_a_source["project"]["sha256"], hash.as_str());
    place.shell("rm -r home/sources/*").exits(0);

    let record = place
        .script_project("a", &script)
        .build(&["a", "--no-cache", "--no-repair", &server.allow()])
        .passed();
    server.stop();
    assert_eq!(
        each(
            &place
                .run(&["replay", id(&record), "--json", "--no-cache"])
                .passed()["downloads"],
            "sha256"
        ),
        [hash]
    );
}
