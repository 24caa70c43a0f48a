//! Logins and TLS, and the errors for a farm that cannot be used.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use super::rig::Rig;
use super::servers::{SECRET, Server, TOOLS, free_port};
use crate::background::Running;
use crate::support::run;

fn worker(rig: &Rig, farm: &str, store: &str) -> Command {
    rig.with_keys(&rig.place, &["worker", "--farm", farm, "--store", store])
}

/// A mock that greets as NATS 2.9.10 does.
fn old_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream
            .write_all(b"INFO {\"version\":\"2.9.10\",\"proto\":1,\"headers\":true,\"max_payload\":1048576}\r\n")
            .unwrap();
        for _ in BufReader::new(stream.try_clone().unwrap())
            .lines()
            .map_while(Result::ok)
            .filter(|line| line == "PING")
        {
            stream.write_all(b"PONG\r\n").unwrap();
        }
    });
    port
}

#[test]
fn what_is_wrong_with_either_server_is_named() {
    let rig = Rig::new();
    let (farm, at) = (&rig.address(), |port: u16| {
        format!("nats://127.0.0.1:{port}")
    });
    // It is bound and never listens, so it is this test's own, and refuses connections.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], free_port()).into()).unwrap();
    let closed = closed.local_addr().unwrap().port();
    let without_jetstream = Server::nats(&rig.place.path("plain"), &[]);
    for (farm, store, code, words) in [
        ("127.0.0.1", "s3://farm", 2, "a farm is nats://"),
        (farm, "farm", 2, "a store is s3://"),
        (&at(closed), "s3://farm", 3, "cannot reach the farm"),
        (
            &at(old_server()),
            "s3://farm",
            3,
            "too old: it is NATS 2.9.10",
        ),
        (
            &at(without_jetstream.port),
            "s3://farm",
            3,
            "start nats-server with -js",
        ),
        (
            farm,
            "s3://barn",
            3,
            "the bucket of s3://barn does not exist",
        ),
    ] {
        run(&mut worker(&rig, farm, store)).refused(code, words);
    }
    for (name, value, code, words) in [
        ("AWS_SECRET_ACCESS_KEY", "", 2, "there are no keys"),
        ("AWS_ACCESS_KEY_ID", "farmhand\r", 2, "a line end"),
        (
            "AWS_ENDPOINT_URL",
            "127.0.0.1:9",
            2,
            "not a server's address",
        ),
        (
            "AWS_ENDPOINT_URL",
            &format!("http://127.0.0.1:{closed}"),
            3,
            "cannot reach the store s3://farm",
        ),
        (
            "AWS_SECRET_ACCESS_KEY",
            "straw",
            3,
            "refuses these keys (SignatureDoesNotMatch)",
        ),
        (
            "AWS_ACCESS_KEY_ID",
            "stranger",
            3,
            "refuses these keys (InvalidAccessKeyId)",
        ),
        (
            "NATS_CREDS",
            "nowhere.creds",
            2,
            "cannot open the file of NATS_CREDS",
        ),
    ] {
        run(worker(&rig, farm, "s3://farm").env(name, value)).refused(code, words);
    }

    // A slip leaves no experiment behind.
    let experiment = [
        "experiment",
        "run",
        "x",
        "--projects=list.txt",
        "--from=host",
    ];
    rig.place.write(&[("list.txt", "crate:itoa")]);
    let submit =
        |options: &[&str]| run(&mut rig.with_keys(&rig.place, &[&experiment, options].concat()));
    submit(&["--to=host", "--farm", farm]).refused(2, "--store");
    submit(&["--to=host", "--farm", farm, "--store=s3://barn"]).refused(3, "does not exist");
    submit(&["--to=rust=1.999", "--farm", farm, "--store=s3://farm"])
        .refused(2, "cannot supply rust=1.999");
    submit(&["--to=path:nowhere", "--farm", farm, "--store=s3://farm"])
        .refused(2, "not a toolchain");
    rig.place
        .run(&["experiment", "show", "x", "--json"])
        .refused(2, "there is no experiment");
}

#[test]
fn a_login_and_tls_work_and_the_password_is_never_shown() {
    let rig = Rig::new();
    let certificates = r#"mkdir secure; cd secure; make() { "$OPENSSL" req -config /dev/null -x509 -nodes -newkey ed25519 "$@"; }
        make -subj /CN=authority -addext basicConstraints=critical,CA:true -keyout ca.key -out ca.pem
        for name in server client; do
            make -subj /CN=$name -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -keyout $name.key -out $name.pem
        done"#;
    run(rig
        .place
        .process("bash")
        .args(["-ec", certificates])
        .env("OPENSSL", TOOLS.join("openssl")))
    .exits(0);
    let tls = [
        "--tlsverify",
        "--tlscert=server.pem",
        "--tlskey=server.key",
        "--tlscacert=ca.pem",
    ];
    let secure = Server::nats(
        &rig.place.path("secure"),
        &[&["-js", "--user=me", "--pass", SECRET], &tls[..]].concat(),
    );
    let join = |login: &str, variables: &[(&str, &str)]| {
        let mut command = worker(
            &rig,
            &format!("tls://{login}127.0.0.1:{}", secure.port),
            "s3://farm",
        );
        command.envs([
            ("NATS_CERT", "secure/client.pem"),
            ("NATS_KEY", "secure/client.key"),
        ]);
        Running::start(command.envs(variables.iter().copied()))
    };
    let authority = ("NATS_CA", "secure/ca.pem");
    let login = format!("me:{SECRET}@");
    for (login, variables, words) in [
        (login.as_str(), &[][..], "TLS fails"),
        ("", &[authority], "refuses this login"),
        (
            &format!("you:{SECRET}@"),
            &[authority],
            "refuses this login",
        ),
    ] {
        let ran = join(login, variables).finish();
        assert!(!ran.stderr.contains(SECRET) && !ran.stdout.contains(SECRET));
        ran.refused(3, words);
    }
    for worker in [
        join(&login, &[authority]),
        join(
            "",
            &[authority, ("NATS_USER", "me"), ("NATS_PASSWORD", SECRET)],
        ),
    ] {
        worker.wait_to_hear("has joined the farm at tls://127.0.0.1");
    }
}
