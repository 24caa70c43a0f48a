//! The rules that Landlock alone would not keep, tried on things that the test itself holds.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::Stdio;

use super::as_under_wsl;
use crate::support::Place;

/// Tries each of the lines on its input, and prints those that succeed.
const PROBER: &str = r#"import ctypes, os, socket, sys
from socket import AF_INET6, AF_UNIX, SOCK_DGRAM
def c(function: str, *arguments: object) -> int:
    result = getattr(ctypes.CDLL(None), function)(*arguments)
    if result == -1: raise OSError
    return result
buffer = ctypes.create_string_buffer(256)
for line in sys.stdin:
    try: exec(line)
    except OSError: continue
    print("succeeded:", line)
print("every probe ran")
"#;

/// The size of a segment that the build leaves behind, by which it is found.
fn odd_size() -> u32 {
    7_000_000 + std::process::id()
}

#[test]
fn a_build_reaches_no_socket_process_or_file_of_its_caller() {
    let place = Place::new().sealed_as(module_path!());
    let (tcp, udp) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UdpSocket::bind("127.0.0.1:0").unwrap(),
    );
    let (name, caller) = (
        format!("buildmend-test-{}", std::process::id()),
        std::process::id(),
    );
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let abstract_log =
        UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(format!("{name}-log")).unwrap())
            .unwrap();
    let sockets = tempfile::tempdir().unwrap();
    let (agent, log_path) = (sockets.path().join("agent"), sockets.path().join("log"));
    let _agent = UnixListener::bind(&agent).unwrap();
    let log = UnixDatagram::bind(&log_path).unwrap();

    place.write(&[("holder.py", include_str!("holder.py"))]);
    let mut holder = place
        .process("python3")
        .arg("holder.py")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let held = BufReader::new(holder.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let [key, segment, semaphores, queue, terminal] =
        Vec::from_iter(held.split(' ')).try_into().unwrap();

    place
        .write(&[("user/secret", "private"), ("toolkit/file", "")])
        .shell("touch -d 2001-01-01 toolkit/file user/secret")
        .exits(0);
    let (tcp_port, udp_port) = (
        tcp.local_addr().unwrap().port(),
        udp.local_addr().unwrap().port(),
    );
    let (secret, shown, size) = (
        place.path("user/secret"),
        place.path("toolkit/file"),
        odd_size(),
    );
    let refused = format!(
        "socket.create_connection(('127.0.0.1', {tcp_port}))
socket.socket(AF_INET6).connect(('::ffff:127.0.0.1', {tcp_port}))
socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {tcp_port}))
socket.socket(AF_UNIX).connect({agent:?})
socket.socket(AF_UNIX).connect('\\0{name}')
socket.socket(AF_UNIX, SOCK_DGRAM).sendto(b'x', {log_path:?})
socket.socket(AF_UNIX, SOCK_DGRAM).sendto(b'x', '\\0{name}-log')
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
c('syscall', 425, 1, buffer)
os.open('{terminal}', os.O_RDWR)
os.openpty(); os.open('{terminal}', os.O_RDWR)
c('shmget', {key}, 0, 0)
c('shmat', {segment}, None, 0)
c('shmctl', {segment}, 0, None)
c('semget', {key}, 0, 0)
c('semctl', {semaphores}, 0, 12)
c('msgget', {key}, 0)
c('msgctl', {queue}, 2, buffer)"
    );
    // As in a network of its own, a datagram to a port that is not the build's is sent, and lost.
    let allowed = format!(
        "socket.socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp_port}))
socket.socket(AF_INET6, SOCK_DGRAM).sendmsg([b'x'], [], 0, ('::ffff:127.0.0.1', {udp_port}))
own = socket.socket(type=SOCK_DGRAM); own.connect(('127.0.0.1', {udp_port})); os.write(own.fileno(), b'x')
own = socket.socketpair(type=SOCK_DGRAM); own[0].sendto(b'x', {log_path:?}); own[0].sendmsg([b'x'], [], 0, '\\0{name}-log')
assert c('shmget', {key}, {size}, 0o3600) != {segment}
own = socket.create_server(('', 8080)); socket.create_connection(('localhost', 8080))
own = socket.socket(AF_UNIX); own.bind('/tmp/own'); own.listen(); socket.socket(AF_UNIX).connect('/tmp/own')
os.chmod('probes', 0o600); os.utime('probes', (1, 1)); assert os.stat('probes').st_mtime == 1 and os.getcwd() == '/build/src'"
    );
    place.script_project("p", "python3 prober.py <probes");
    place.write(&[
        ("p/prober.py", PROBER),
        ("p/probes", &format!("{refused}\n{allowed}")),
    ]);
    let state = || {
        place
            .shell("stat -c '%a %s %Y' toolkit/file user/secret")
            .stdout
    };
    let before = state();

    let options = [
        "p",
        "--no-cache",
        "--mount=toolkit",
        "--add-package=debian:python3",
    ];
    for ran in [
        place.build(&options),
        as_under_wsl(&place, &format!("build {}", options.join(" "))),
    ] {
        let log = place.log(&ran.passed());
        let succeeded: Vec<&str> = log
            .lines()
            .filter_map(|line| line.strip_prefix("succeeded: "))
            .collect();
        assert_eq!(succeeded, Vec::from_iter(allowed.lines()), "{log}");
        assert!(log.contains("every probe ran"));
    }

    assert_eq!(state(), before);
    udp.set_nonblocking(true).unwrap();
    assert!(udp.recv(&mut [0]).is_err());
    for log in [log, abstract_log] {
        log.set_nonblocking(true).unwrap();
        assert!(log.recv(&mut [0]).is_err());
    }
    let segments = std::fs::read_to_string("/proc/sysvipc/shm").unwrap();
    assert!(!segments.contains(&format!(" {size} ")), "{segments}");
    assert!(holder.wait().unwrap().success());
}
