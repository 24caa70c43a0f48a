//! What a build cannot see or do, and that it never runs unsealed.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::Stdio;

use crate::support::{Place, each, wait_until};

#[test]
fn a_build_script_sees_nothing_of_its_caller_and_changes_nothing_outside() {
    let place = Place::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let sockets = tempfile::tempdir().unwrap();
    let _socket = UnixListener::bind(sockets.path().join("agent")).unwrap();
    place.write(&[("user/secret", "private")]);
    let script = format!(
        r#"use std::{{env, fs, net::TcpStream, os::unix::net::UnixStream, path::Path}};
        fn main() {{
            assert!(env::var("CALLERS_TOKEN").is_err());
            assert!(!String::from_utf8_lossy(&fs::read("/proc/1/environ").unwrap_or_default()).contains("CALLERS_TOKEN"));
            for hidden in [{secret:?}, {home:?}, {real_home:?}, "/etc/shadow", "/run", "/proc/1/fd/77"] {{
                assert!(!Path::new(hidden).exists(), "{{hidden}}");
            }}
            assert!(TcpStream::connect("{address}").is_err() && UnixStream::connect({socket:?}).is_err());
            let status = fs::read_to_string("/proc/self/status").unwrap();
            assert!(status.contains("CapPrm:\t0000000000000000") && status.contains("NoNewPrivs:\t1"));
            for outside in ["/usr/planted", "/etc/planted", "/planted", "/buildmend/rust/planted", {own:?}] {{
                assert!(fs::write(outside, "").is_err(), "{{outside}}");
            }}
            fs::write("src/planted", "").unwrap();
            fs::write("Cargo.toml", fs::read_to_string("Cargo.toml").unwrap() + "\n# changed").unwrap();
            println!("cargo:warning=every check ran");
        }}"#,
        secret = place.path("user/secret"),
        home = place.path("home"),
        real_home = std::env::home_dir().unwrap(),
        address = listener.local_addr().unwrap(),
        socket = sockets.path().join("agent"),
        own = place.path("probe/planted"),
    );
    place.cargo_project("probe", "[workspace]", &[("build.rs", &script)]);
    let listing = "cd probe && find . -type f | sort | xargs sha256sum";
    let before = place.shell(listing).exits(0).stdout;

    let record = place
        .shell(r#"CALLERS_TOKEN=1 "$BUILDMEND" build probe --json --no-repair 77<user/secret"#)
        .passed();

    assert!(place.log(&record).contains("every check ran"));
    assert_eq!(place.shell(listing).stdout, before);
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn a_projects_own_cargo_settings_run_only_with_the_network_off() {
    let place = Place::new();
    let wrapper = "#!/bin/sh\necho \"the wrapper ran with $(grep -c : /proc/net/dev) interface\" >&2\nexec \"$@\"\n";
    place.cargo_project(
        "wrapped",
        "[dependencies]\nitoa = '1'\n[workspace]",
        &[
            (
                ".cargo/config.toml",
                "build.rustc-wrapper = './wrapper'\nbuild.rustc-workspace-wrapper = './wrapper'",
            ),
            ("rust-toolchain.toml", "toolchain.path = '/build/src/fake'"),
            ("fake/bin/cargo", wrapper),
            ("wrapper", wrapper),
        ],
    );
    let record = place.build(&["wrapped"]).passed();
    let log = place.log(&record);
    let (fetch, build) = log.split_once("round 1, build:").unwrap();
    assert!(
        !fetch.contains("the wrapper ran") && build.contains("the wrapper ran"),
        "{log}"
    );
    let network: Vec<_> = record["rounds"][0]["phases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|phase| &phase["network"])
        .collect();
    assert_eq!(network, [true, false]);
}

#[test]
fn a_fetch_gets_none_of_the_builds_variables() {
    let place = Place::new();
    place.cargo_project("plain", "[workspace]", &[]);
    let record = place
        .build(&["plain", "--no-repair", "--env", "RUSTC=/no/such/compiler"])
        .failed();
    assert_eq!(
        each(&record["rounds"][0]["phases"], "outcome"),
        ["passed", "failed"]
    );
}

#[test]
fn what_one_project_writes_over_a_dependency_never_reaches_another() {
    let place = Place::new();
    let spoil = r#"fn main() {
        let script = "for f in $CARGO_HOME/registry/src/*/itoa-1.0.15/src/lib.rs; do echo spoilt >$f && cat $f; done";
        let output = std::process::Command::new("sh").args(["-c", script]).output().unwrap();
        assert_eq!(output.stdout, b"spoilt\n");
    }"#;
    let manifest = "[build-dependencies]\nitoa = '=1.0.15'\n[workspace]";
    place
        .cargo_project("spoiler", manifest, &[("build.rs", spoil)])
        .build(&["spoiler"])
        .passed();
    place
        .cargo_project(
            "victim",
            manifest,
            &[("build.rs", "fn main() { itoa::Buffer::new(); }")],
        )
        .build(&["victim"])
        .passed();
}

/// Starts a build that leaves a sleeper in a session of its own, signals it, and gives its exit code.
fn signalled(place: &Place, signal: &str, seconds: &str) -> Option<i32> {
    // Another run of the tests has sleepers of its own.
    let seconds = &format!("{seconds}{}", std::process::id());
    place.script_project(
        "sleepy",
        &format!("setsid sleep {seconds} & trap '' INT TERM; wait"),
    );
    let is_asleep = || {
        let mut processes = std::fs::read_dir("/proc").unwrap().flatten();
        processes.any(|process| {
            std::fs::read(process.path().join("cmdline"))
                .is_ok_and(|words| words == format!("sleep\0{seconds}\0").as_bytes())
        })
    };
    let mut build = place
        .command(&["build", "sleepy", "--no-cache"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(is_asleep);
    place
        .shell(&format!("kill -{signal} {}", build.id()))
        .exits(0);
    let code = build.wait().unwrap().code();
    if code.is_none() {
        wait_until(|| !is_asleep());
    }
    assert!(!is_asleep());
    code
}

#[test]
fn an_interrupt_leaves_no_process_and_no_folder() {
    let place = Place::new();
    assert_eq!(signalled(&place, "INT", "4321.1"), Some(130));
    assert_eq!(place.shell("ls home/work").stdout, "");
}

#[test]
fn after_a_kill_the_store_opens_and_the_next_build_runs() {
    let place = Place::new();
    let earlier = place
        .script_project("quick", "echo finished work")
        .build(&["quick", "--no-cache"])
        .passed();
    assert_eq!(signalled(&place, "KILL", "4321.2"), None);
    assert!(place.log(&earlier).contains("finished work"));
    place.build(&["quick", "--no-cache"]).passed();
}

#[test]
fn a_build_sees_the_processors_and_no_other_device_of_the_machine() {
    let place = Place::new();
    let script = "set -e; echo possible: $(cat /sys/devices/system/cpu/possible); echo devices: $(ls /sys/devices/*)";
    let log = place.log(
        &place
            .script_project("p", script)
            .build(&["p", "--no-cache", "--no-repair"])
            .passed(),
    );
    let possible = std::fs::read_to_string("/sys/devices/system/cpu/possible").unwrap();
    assert!(
        log.contains(&format!("possible: {possible}devices: cpu\n")),
        "{log}"
    );
}
