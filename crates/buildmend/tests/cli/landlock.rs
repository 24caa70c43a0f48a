//! The sandbox that needs no namespace: when it is chosen, and the rules that Landlock alone would not keep.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use crate::support::{BOOKWORM, HAS_NAMESPACES, Place, bubblewrap, each};

/// What runs a command as in a container, where no user namespace can be made.
fn in_a_container() -> String {
    let bwrap = format!("'{}/bwrap' --unshare-user --disable-userns --dev-bind / /", bubblewrap().display());
    if *HAS_NAMESPACES { bwrap } else { String::new() }
}

/// Tries each of the lines on its input, and prints those that succeed.
const PROBER: &str = r#"import ctypes, os, socket, sys
def raw(*arguments):
    if ctypes.CDLL(None).syscall(*arguments) < 0: raise OSError
for line in sys.stdin:
    try: exec(line)
    except OSError: continue
    print("succeeded:", line)
print("every probe ran")
"#;

#[test]
fn with_no_namespaces_debians_libraries_and_programs_still_repair() {
    let place = Place::new();
    let source = "#include <dotconf.h>\nint main(int n, char **w) { if (n > 1) dotconf_cleanup(0); }\n";
    // It finds its fonts at their usual path.
    place
        .script_project("p", "set -e; toilet -f future x; cc main.c -ldotconf; ./a.out")
        .write(&[("p/main.c", source)]);
    let build = |more: &str| place.shell(&format!(r#"{} "$BUILDMEND" build p --json {more}"#, in_a_container()));
    let ran = build("");
    let events: Vec<serde_json::Value> = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(each(&events.into(), "type"), ["started", "round", "fix", "round", "fix", "round", "build"]);
    let record = ran.passed();
    assert_eq!(
        (&record["sandbox"], each(&record["fixes"], "name")),
        (&"landlock".into(), vec!["toilet", "libdotconf-dev"])
    );
    assert_eq!(record["work"]["compiled"], 1);
    build(BOOKWORM).refused(2, "needs mounts");
}

#[test]
fn a_build_reaches_no_socket_process_or_file_of_its_caller() {
    let place = Place::new().sealed_as(module_path!());
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (name, caller) = (format!("buildmend-test-{}", std::process::id()), std::process::id());
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let sockets = tempfile::tempdir().unwrap();
    let _agent = UnixListener::bind(sockets.path().join("agent")).unwrap();
    place
        .write(&[("user/secret", "private"), ("toolkit/file", "")])
        .shell("touch -d 2001-01-01 toolkit/file user/secret")
        .exits(0);
    let (tcp, udp) = (tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port());
    let (agent, secret, shown) = (sockets.path().join("agent"), place.path("user/secret"), place.path("toolkit/file"));
    let probes = format!(
        "socket.create_connection(('127.0.0.1', {tcp}))
socket.socket(socket.AF_INET6).connect(('::ffff:127.0.0.1', {tcp}))
socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {tcp}))
socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))
socket.socket(socket.AF_UNIX).connect({agent:?})
socket.socket(socket.AF_UNIX).connect('\\0{name}')
socket.socketpair(type=socket.SOCK_DGRAM)
os.kill({caller}, 0)
os.kill(os.getpgid({caller}) * -1, 0)
os.setpriority(os.PRIO_PROCESS, {caller}, os.getpriority(os.PRIO_PROCESS, 0))
open('/proc/{caller}/cmdline')
os.stat('/proc/' + ('self' if '{caller}' in os.listdir('/proc') else 'none'))
open({secret:?})
open('/proc/self/cwd/../../../../user/secret')
os.symlink({secret:?}, 'link'); os.utime('link')
os.chmod({shown:?}, 0o777)
os.chmod(os.open({shown:?}, os.O_RDONLY), 0o777)
os.utime(os.open({shown:?}, os.O_RDONLY))
os.truncate({shown:?}, 9)
os.link({shown:?}, 'hard')
raw(425, 1, ctypes.create_string_buffer(120))
own = socket.create_server(('', 8080)); socket.create_connection(('localhost', 8080))
own = socket.socket(socket.AF_UNIX); own.bind('/tmp/own'); own.listen(); socket.socket(socket.AF_UNIX).connect('/tmp/own')
os.chmod('probes', 0o600); os.utime('probes', (1, 1)); assert os.stat('probes').st_mtime == 1 and os.getcwd() == '/build/src'"
    );
    place.script_project("p", "python3 prober.py <probes").write(&[("p/prober.py", PROBER), ("p/probes", &probes)]);
    let state = || place.shell("stat -c '%a %s %Y' toolkit/file user/secret").stdout;
    let before = state();
    let log = place.log(&place.build(&["p", "--no-cache", "--mount=toolkit", "--add-package=debian:python3"]).passed());
    let succeeded: Vec<&str> = log.lines().filter_map(|line| line.strip_prefix("succeeded: ")).collect();
    assert_eq!(succeeded, probes.lines().skip_while(|line| !line.starts_with("own")).collect::<Vec<_>>(), "{log}");
    assert!(log.contains("every probe ran") && state() == before);
}

#[test]
fn where_neither_sandbox_starts_nothing_is_built() {
    // Has the first of Landlock's calls fail as on a kernel without it, and then runs its arguments.
    const WITHOUT_LANDLOCK: &str = r#"import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])"#;
    let place = Place::new();
    place
        .write(&[("without.py", WITHOUT_LANDLOCK)])
        .script_project("marker", &format!("touch '{}'", place.path("ran").display()));
    let ran = place.shell(&format!(r#"{} python3 without.py "$BUILDMEND" build marker --json"#, in_a_container()));
    assert!(ran.stderr.contains("offers no Landlock"), "{}", ran.stderr);
    ran.refused(3, "user namespaces");
    assert!(!place.path("ran").exists());
}

#[test]
fn the_compile_cache_serves_a_second_build() {
    let place = Place::new().sealed_as(module_path!());
    place.write(&[("p/Makefile", "main: main.o"), ("p/main.c", "int main(void) { return 0; }")]);
    let hits = || place.build(&["p"]).passed()["rounds"][0]["phases"][0]["cache"]["hits"].clone();
    assert_eq!([hits(), hits()], [0, 1]);
}

#[test]
fn a_dependency_is_compiled_once_for_two_projects() {
    let place = Place::new().sealed_as(module_path!());
    for name in ["one", "other"] {
        place.cargo_project(name, "[dependencies]\nitoa = '=1.0.11'\n", &[]);
    }
    let options = ["--from=host", "--to=host", "--parallel=1", "--regressions-only"];
    let trials = &place.run_experiment("both", &["one", "other"], &options).passed()["trials"];
    let logs = [0, 1].map(|number| place.log_of(&trials[number]["to"])).concat();
    assert_eq!(logs.matches("Compiling itoa").count(), 1, "{logs}");
}
