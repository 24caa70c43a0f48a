//! `serve`, over plain HTTP: its JSON, its guards and its limits.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::background::Running;
use crate::support::{Place, id, run, wait_until};

pub(crate) struct Server {
    process: Running,
    pub(crate) url: String,
}

struct Reply {
    status: u16,
    head: String,
    body: String,
}

impl Server {
    pub(crate) fn start(place: &Place, token: Option<&str>) -> Self {
        let mut command = place.command(&["serve", "--listen=127.0.0.1:0", "--json"]);
        command
            .env_remove("BUILDMEND_TOKEN")
            .envs(token.map(|token| ("BUILDMEND_TOKEN", token)));
        let process = Running::start(&mut command);
        wait_until(|| process.printed().ends_with('\n'));
        Self {
            url: serde_json::from_str::<Value>(&process.printed()).unwrap()["url"]
                .as_str()
                .unwrap()
                .into(),
            process,
        }
    }

    fn address(&self) -> &str {
        self.url.trim_start_matches("http://").trim_end_matches('/')
    }

    fn connect(&self, bytes: &[u8]) -> TcpStream {
        let mut socket = TcpStream::connect(self.address()).unwrap();
        // A server that refuses early may close before it has read everything.
        let _ = socket.write_all(bytes);
        socket
    }

    /// Sends a head and perhaps some of its body, and leaves the connection open.
    fn begin(&self, request: &str, header: &str, body: &str) -> TcpStream {
        self.connect(
            format!("{request} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n{body}").as_bytes(),
        )
    }

    /// In HTTP/1.0, whose answer is simply all that comes.
    fn send(&self, request: &str, headers: &[&str], body: &[u8]) -> Reply {
        let head = format!(
            "{request} HTTP/1.0\r\n{}\r\nContent-Length: {}\r\n\r\n",
            headers.join("\r\n"),
            body.len()
        );
        let mut reply = Vec::new();
        let _ = self
            .connect(&[head.as_bytes(), body].concat())
            .read_to_end(&mut reply);
        let reply = String::from_utf8_lossy(&reply);
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET {path}"), &["Host: localhost"], b"")
    }
}

impl Reply {
    #[track_caller]
    fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}

/// None if it was closed with no answer.
fn status_on(mut socket: &TcpStream) -> Option<u16> {
    let mut start = [0; 12];
    socket.read_exact(&mut start).ok()?;
    String::from_utf8_lossy(&start[9..]).parse().ok()
}

#[test]
fn the_routes_give_what_the_verbs_print_and_change_nothing() {
    let place = Place::new();
    let shown = crate::reports::experiment(&place);
    let built = place.build(&["sound", "--no-cache"]).passed();
    // Any reader of SQLite makes its shared memory, and an empty journal.
    let fingerprint = || {
        place
            .shell("find home/store -type f -size +0 ! -name '*-shm' | sort | xargs sha256sum")
            .exits(0)
            .stdout
    };
    let before = fingerprint();
    let server = Server::start(&place, None);

    assert_eq!(server.get("/api/experiments/werror").json(200), shown);
    assert_eq!(
        server.get("/api/experiments/werror/trials/1").json(200)["to"],
        shown["trials"][1]["to"]
    );
    assert_eq!(
        server
            .get(&format!("/api/builds/{}", &id(&built)[..8]))
            .json(200),
        built
    );
    assert_eq!(
        server
            .get(&format!("/api/builds/{}/rounds/1/log", id(&built)))
            .body,
        place.log(&built)
    );
    assert_eq!(
        server.get("/api/overview").json(200)["experiments"][0]["counts"],
        shown["counts"]
    );
    let log = b"a.c:1:10: fatal error: zlib.h: No such file or directory\n";
    assert_eq!(
        server
            .send("POST /api/explain", &["Host: localhost"], log)
            .json(200)["causes"][0]["subject"],
        "zlib.h"
    );

    let front = server.get("/");
    assert!(
        front.body.contains("href=\"/experiments/werror/\"")
            && front.head.contains("default-src 'none'")
    );
    assert!(
        server
            .get("/experiments/werror")
            .head
            .contains("location: /experiments/werror/")
    );
    assert_eq!(
        server.get("/api/experiments/werorr").json(404)["hint"],
        "the nearest: werror"
    );
    let stranger = format!("/experiments/werror/trials/1/{}-1.html", id(&built));
    let [no_round, no_log] =
        ["9.html", "0.txt"].map(|file| format!("/builds/{0}/{0}-{file}", id(&built)));
    for path in [
        "/nowhere",
        "/experiments/werror/trials/9/",
        "/api/builds/zz/events",
        "/assets/..%2Fstore.db",
        &stranger,
        &no_round,
        &no_log,
    ] {
        let reply = server.get(path);
        assert!(
            reply.status == 404 && reply.body.contains(" no "),
            "{path}: {}",
            reply.body
        );
    }
    assert_eq!(
        server.get("/api/experiments/werror/trials/x").json(400)["type"],
        "error"
    );
    assert_eq!(
        server
            .send("DELETE /api/experiments/werror", &["Host: localhost"], b"")
            .status,
        405
    );

    server.process.signal("INT");
    server.process.finish().exits(130);
    assert_eq!(fingerprint(), before);
}

#[test]
fn other_hosts_and_large_requests_are_refused() {
    let place = Place::new();
    let server = Server::start(&place, None);
    assert!(server.get("/").body.contains("There are none yet"));
    for headers in [&["Host: rebound.example"], &["Accept: */*"]] {
        assert_eq!(
            server.send("GET /api/overview", headers, b"").json(403)["type"],
            "error"
        );
    }
    let too_large = server.send(
        "POST /api/explain",
        &["Host: localhost"],
        &vec![b'a'; (8 << 20) + 1],
    );
    assert_eq!(
        too_large.json(413)["message"],
        "a request may hold at most 8 MiB"
    );
    assert_eq!(
        status_on(&server.begin("POST /explain", "Content-Length: 9000000", "")),
        Some(413)
    );
    let unannounced = format!("900000\r\n{}", "a".repeat(9 << 20));
    assert_eq!(
        status_on(&server.begin(
            "POST /api/explain",
            "Transfer-Encoding: chunked",
            &unannounced
        )),
        Some(413)
    );
    let with_head_of = |size| {
        server
            .send(
                "GET /",
                &["Host: localhost", &format!("X: {}", "a".repeat(size))],
                b"",
            )
            .status
    };
    assert_eq!([63 << 10, 65 << 10].map(with_head_of), [200, 431]);
    place
        .run(&["serve", "--listen", server.address(), "--json"])
        .refused(3, "another port");
    place
        .run(&["serve", "--listen=7341:", "--json"])
        .refused(2, "an address is such as");
}

#[test]
fn one_client_too_many_is_refused_and_the_others_are_still_served() {
    let place = Place::new();
    let server = Server::start(&place, None);
    let ask = |path: &str| server.begin(&format!("GET {path}"), "Accept: */*", "");
    let listen = || Some(ask("/api/events")).filter(|socket| status_on(socket) == Some(200));
    let mut listeners: Vec<_> = (0..64).map(|_| listen().unwrap()).collect();
    assert_eq!(
        [ask("/api/events"), ask("/")].each_ref().map(status_on),
        [Some(503), Some(200)]
    );
    listeners.pop();
    wait_until(|| listen().is_some());

    // Idle connections are closed in time, so on a slow machine it may take several goes to have them all at once.
    wait_until(|| {
        let _idle: Vec<_> = (listeners.len()..256)
            .map(|_| server.connect(b""))
            .collect();
        status_on(&ask("/")).is_none()
    });
    wait_until(|| status_on(&ask("/")) == Some(200));
}

#[test]
fn an_address_beyond_loopback_needs_a_token_and_a_token_is_asked_of_every_request() {
    const TOKEN: &str = "0123456789abcdef";
    let place = Place::new();
    let open = ["serve", "--listen=0.0.0.0:0", "--json"];
    run(place.command(&open).env_remove("BUILDMEND_TOKEN")).refused(2, "needs a token");
    run(place.command(&open).env("BUILDMEND_TOKEN", "short")).refused(2, "16 to 256");

    let server = Server::start(&place, Some(TOKEN));
    let status = |path: &str, header: &str| {
        server
            .send(&format!("GET {path}"), &["Host: farm.example", header], b"")
            .status
    };
    assert_eq!(
        status("/api/overview", &format!("Authorization: Bearer {TOKEN}")),
        200
    );
    assert_eq!(
        status("/", &format!("Cookie: a=b; buildmend-token={TOKEN}")),
        200
    );
    for wrong in [
        "Accept: */*",
        "Authorization: Bearer 0123456789abcdeg",
        "Cookie: buildmend-token=",
    ] {
        assert_eq!(
            ["/", "/api/events", "/?token=x"].map(|path| status(path, wrong)),
            [401; 3]
        );
    }
    let welcome = server.get(&format!("//explain?token={TOKEN}")).head;
    assert!(
        welcome.contains(&format!("buildmend-token={TOKEN}; Path=/; HttpOnly")),
        "{welcome}"
    );
    assert!(welcome.contains("location: /explain\r"), "{welcome}");
}

#[test]
fn a_secret_in_a_log_is_masked_on_every_page() {
    let place = Place::new();
    let record = place
        .script_project("p", "printf 'NPM_TOKEN=ses\\033[1mame\\n'; exit 1")
        .build(&["p", "--no-cache"])
        .failed();
    let server = Server::start(&place, None);
    let form = [
        "Host: localhost",
        "Content-Type: application/x-www-form-urlencoded",
    ];
    let pasted = server
        .send(
            "POST /explain",
            &form,
            b"log=NPM_TOKEN%3Dsesame%0Aa.c:1:1:+error:+x%0A",
        )
        .body;
    assert!(
        pasted.contains("NPM_TOKEN=***") && !pasted.contains("sesame"),
        "{pasted}"
    );

    place.run(&["report", id(&record), "--out=site"]).exits(0);
    assert_eq!(
        place
            .shell("grep -rhoE 'NPM_TOKEN=...' site | sort -u")
            .stdout,
        "NPM_TOKEN=***\n"
    );
}
