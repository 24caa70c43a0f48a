//! A command sees and changes its project, and nothing else.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use super::in_app;
use crate::support::{Place, is_the_landlock_run};

#[test]
fn a_command_sees_nothing_of_its_caller_and_changes_nothing_outside() {
    let (place, sockets) = (Place::new(), tempfile::tempdir().unwrap());
    let (listener, socket) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        sockets.path().join("agent"),
    );
    let _socket = UnixListener::bind(&socket).unwrap();
    let checks = format!(
        r#"set -e
        fails() {{ if ("$@") 2>/dev/null; then echo "it could: $*"; fi; }}
        write() {{ echo changed >>"$1"; }}
        fails test -n "$CALLERS_TOKEN"
        for hidden in ../secret ../home out/secret /etc/shadow /run /proc/1/fd/77 /proc/self/fd/77; do fails test -e $hidden; done
        for outside in /usr/planted /etc/planted /planted; do fails write $outside; done
        (write /dev/stdin; write ../planted) 2>/dev/null || true
        fails bash -c ': </dev/tcp/127.0.0.1/{port}'
        fails perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(shift) or die' {socket:?}
        grep -q 'NoNewPrivs:.1' /proc/self/status
        setsid sleep 4321.3{id} &
        echo every check ran"#,
        port = listener.local_addr().unwrap().port(),
        id = std::process::id(),
    );
    place.write(&[("secret", "private"), ("app/checks.sh", &checks)]);
    let script = "ln -s .. out; CALLERS_TOKEN=1 run -- sh checks.sh <../secret 77<../secret; cat ../secret; test ! -e ../planted";
    assert_eq!(
        in_app(&place, script).exits(0).stdout,
        "every check ran\nprivate"
    );
    assert_eq!(
        place
            .shell(&format!(
                "grep -l '4321[.]3{}' /proc/*/cmdline",
                std::process::id()
            ))
            .stdout,
        ""
    );
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn git_can_be_read_and_stays_as_it_is() {
    let place = Place::new();
    let attempts = "echo x >>.git/config; echo x >.git/hooks/pre-commit; mkdir .git/new; rm .git/HEAD; rm -rf .git; mv .git moved
        ln .git/HEAD hard; echo x >>hard; ln -s .git soft; echo x >>soft/HEAD; chmod 0 .git/HEAD .git; touch .git/index
        for object in .git/objects/*/*; do chmod +w $object; true >$object; done; echo x >part/.git; rm part/.git; git tag new; true";
    place
        .write(&[("app/attempts.sh", attempts), ("part/file", "")])
        .commit("part")
        .commit("app");
    let listing = "find .git part/.git -printf '%p %m %s %T@\n' | sort";
    let before = in_app(
        &place,
        &format!("git -c protocol.file.allow=always submodule -q add ../part; {listing}"),
    )
    .exits(0)
    .stdout;
    let after = in_app(&place, &format!("run -- sh attempts.sh; {listing}"))
        .exits(0)
        .stdout;
    assert_eq!(before, after);
    let script = "git tag v1; run -- git describe --tags; git tag -d v1 >/dev/null; git tag v2; run -- git describe --tags; run -- git -C part log --format=%s";
    assert_eq!(in_app(&place, script).exits(0).stdout, "v1\nv2\nmore\n");
}

#[test]
fn beside_its_git_a_command_may_do_all_that_files_allow() {
    let place = Place::new();
    let script = r#"set -e; umask 027; mkdir -p "$PWD/a/b"; echo one >a/f; ln a/f a/hard; ln -s f a/soft; mv a c; echo two >>c/soft
        mkfifo c/pipe; cat c/hard >c/pipe & cat c/pipe; cp /bin/true c/own; c/own; sed -i 1d c/f; mv c/f /tmp; cat /tmp/f
        stat -c %a c/b c/hard; rm -r c; ls"#;
    place.write(&[("app/work.sh", script)]).commit("app");
    assert_eq!(
        in_app(&place, "run -- sh work.sh").exits(0).stdout,
        "one\ntwo\ntwo\n750\n640\nwork.sh\n"
    );
}

#[test]
fn neither_a_token_in_git_nor_the_home_is_shown() {
    let place = Place::new();
    place.write(&[("app/Makefile", "")]).commit("app");
    let in_git = "git remote add origin https://ann:sesame@example.com/a; run -- sh -c 'grep -r sesame .git; git remote get-url origin'; git remote remove origin";
    let in_the_home =
        r#"mkdir home; ln -s ../../home/conda home; BUILDMEND_HOME=$PWD/home run -- ls -A home"#;
    if is_the_landlock_run() {
        assert!(
            in_app(&place, in_git)
                .exits(2)
                .stderr
                .contains("holds a credential")
        );
        assert!(
            in_app(&place, &format!("git remote remove origin; {in_the_home}"))
                .exits(2)
                .stderr
                .contains("own home")
        );
    } else {
        assert_eq!(
            in_app(&place, in_git).exits(0).stdout,
            "https://example.com/a\n"
        );
        assert_eq!(in_app(&place, in_the_home).exits(0).stdout, "");
    }
}
