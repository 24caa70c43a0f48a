"""What a build's tests may count on in either sandbox."""

from __future__ import annotations

import concurrent.futures
import ctypes
import errno
import multiprocessing
import os
import pty
import socket
import struct
import subprocess
import threading
import unittest
from collections.abc import Callable
from pathlib import Path

socket.setdefaulttimeout(60)


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def errno_of(call: Callable[..., object], *arguments: object) -> int | None:
    try:
        call(*arguments)
    except OSError as error:
        return error.errno
    return None


def datagrams(family: int = socket.AF_INET) -> socket.socket:
    return socket.socket(family, socket.SOCK_DGRAM)


class Streams(unittest.TestCase):
    def test_a_manager_shares_a_dictionary(self) -> None:
        with multiprocessing.Manager() as manager:
            self.assertEqual(manager.dict(answer=42)["answer"], 42)

    def test_a_unix_socket_has_the_name_that_it_was_given(self) -> None:
        for name in ("/tmp/server", "relative", b"\0" + b"abstract" * 13):
            with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
                server.bind(name)
                server.listen()
                client.connect(server.getsockname())
                accepted, _ = server.accept()
                self.assertEqual([server.getsockname(), client.getpeername(), accepted.getsockname()], [name] * 3)

    def test_an_abstract_name_is_free_once_it_is_closed(self) -> None:
        for _ in range(2):
            with socket.socket(socket.AF_UNIX) as server:
                server.bind(b"\0again")

    def test_a_fixed_port_is_seen_from_both_ends(self) -> None:
        with socket.create_server(("", 8080)) as server, socket.create_connection(("127.0.0.1", 8080)) as client:
            accepted, peer = server.accept()
            self.assertEqual(server.getsockname(), ("0.0.0.0", 8080))
            self.assertEqual([client.getpeername(), accepted.getsockname()], [("127.0.0.1", 8080)] * 2)
            self.assertEqual([peer, accepted.getpeername()], [client.getsockname()] * 2)
            self.assertEqual(errno_of(socket.create_server, ("127.0.0.1", 8080)), errno.EADDRINUSE)

    def test_a_bound_port_is_taken_until_it_is_closed(self) -> None:
        with socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", 0))
            address = first.getsockname()
            self.assertEqual(errno_of(second.bind, address), errno.EADDRINUSE)
            first.close()
            second.bind(address)

    def test_two_addresses_have_one_port_each(self) -> None:
        with socket.create_server(("127.0.0.1", 8081)), socket.create_server(("127.0.0.2", 8081)) as second:
            with socket.create_connection(("127.0.0.2", 8081)):
                self.assertEqual(second.accept()[0].getsockname(), ("127.0.0.2", 8081))
            self.assertEqual(errno_of(socket.create_connection, ("127.0.0.3", 8081)), errno.ECONNREFUSED)


class Datagrams(unittest.TestCase):
    def test_a_pair_keeps_messages_apart(self) -> None:
        one, other = socket.socketpair(type=socket.SOCK_DGRAM)
        one.send(b"first")
        one.send(b"second")
        self.assertEqual([other.recv(64), other.recv(64)], [b"first", b"second"])

    def test_a_named_socket_takes_a_descriptor_as_nccls_does(self) -> None:
        for name in ("/tmp/proxy", b"\0proxy"):
            with datagrams(socket.AF_UNIX) as server, datagrams(socket.AF_UNIX) as client:
                server.bind(name)
                client.bind("")
                reader, writer = os.pipe()
                client.sendmsg([b"pipe"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", writer))], 0, name)
                text, [(_, _, passed)], _, sender = server.recvmsg(64, 64)
                os.write(struct.unpack("i", passed)[0], text)
                server.sendto(b"thanks", sender)
                self.assertEqual([os.read(reader, 64), client.recvfrom(64)], [b"pipe", (b"thanks", name)])

    def test_a_named_socket_loses_nothing(self) -> None:
        with datagrams(socket.AF_UNIX) as server, datagrams(socket.AF_UNIX) as client:
            server.bind("busy")
            client.connect("busy")
            client.setblocking(True)
            sent = [b"%d" % number for number in range(700)]
            sender = threading.Thread(target=lambda: [client.send(each) for each in sent])
            sender.start()
            sender.join(0.5)
            self.assertEqual([server.recv(64) for _ in sent], sent)

    def test_a_server_answers_each_client(self) -> None:
        with datagrams() as server, datagrams() as connected, datagrams() as other:
            server.bind(("127.0.0.1", 8082))
            connected.connect(server.getsockname())
            os.write(connected.fileno(), b"one")
            self.assertEqual(server.recvfrom(64, socket.MSG_PEEK), (b"one", connected.getsockname()))
            other.sendmsg([b"t", b"wo"], [], 0, ("127.0.0.1", 8082))
            for _ in range(2):
                text, _, _, sender = server.recvmsg(64)
                server.sendto(text.upper(), sender)
            self.assertEqual([connected.recv(64), other.recvfrom(64)], [b"ONE", (b"TWO", ("127.0.0.1", 8082))])

    def test_a_port_is_taken_until_it_is_closed(self) -> None:
        with datagrams() as first, datagrams() as second, datagrams() as client:
            first.bind(("", 8083))
            self.assertEqual(errno_of(second.bind, ("127.0.0.1", 8083)), errno.EADDRINUSE)
            first.close()
            client.connect(("127.0.0.1", 8083))
            client.send(b"anyone?")
            self.assertEqual(errno_of(client.recv, 64), errno.ECONNREFUSED)
            second.bind(("127.0.0.1", 8083))


class Machine(unittest.TestCase):
    def test_its_own_name_resolves(self) -> None:
        self.assertEqual(socket.gethostbyname(socket.gethostname()), "127.0.0.1")
        self.assertEqual(Path("/proc/sys/kernel/hostname").read_text().strip(), socket.gethostname())

    def test_its_one_interface_is_the_loopback(self) -> None:
        self.assertEqual(output_of("./calls", "interfaces").split(), ["127.0.0.1", "255.0.0.0"])
        self.assertEqual(socket.if_nameindex(), [(1, "lo")])
        self.assertEqual(Path("/proc/net/dev").read_text().count(":"), 1)

    def test_it_is_not_root_and_owns_its_files(self) -> None:
        user = os.geteuid()
        self.assertNotEqual(user, 0)
        with open("own", "w") as file:
            self.assertEqual([os.fstat(file.fileno()).st_uid, os.stat("own").st_uid], [user] * 2)
        self.assertEqual(output_of("stat", "-c", "%u %U", "own"), f"{user} builder\n")
        os.setresuid(*os.getresuid())
        self.assertIsNotNone(errno_of(os.setuid, 0))
        os.chown("own", user, -1)
        self.assertEqual(errno_of(os.chown, "own", 0, 0), errno.EINVAL)
        self.assertEqual(errno_of(os.chown, "absent", user, -1), errno.ENOENT)

    def test_its_processes_are_listed(self) -> None:
        self.assertIn(str(os.getpid()), os.listdir("/proc"))

    def test_system_v_objects_are_shared(self) -> None:
        self.assertEqual(output_of("./calls", "system-v"), "shared queued\n")

    def test_an_unknown_call_is_absent(self) -> None:
        self.assertEqual(ctypes.CDLL(None, use_errno=True).syscall(1000), -1)
        self.assertEqual(ctypes.get_errno(), errno.ENOSYS)


class Terminals(unittest.TestCase):
    def test_one_opens_by_its_name(self) -> None:
        master, terminal = os.openpty()
        os.write(os.open(os.ttyname(terminal), os.O_WRONLY | os.O_NOCTTY), b"typed")
        self.assertEqual(os.read(master, 64), b"typed")

    def test_a_child_is_given_one(self) -> None:
        child, master = pty.fork()
        if child == 0:
            os.execlp("sh", "sh", "-ec", "printf a >/dev/tty; printf b >/dev/stdout")
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.assertEqual(os.read(master, 1) + os.read(master, 1), b"ab")


class Paths(unittest.TestCase):
    def test_a_long_path_leaves_a_small_stack_alone(self) -> None:
        output_of("./calls", "small-stack")

    def test_threads_never_get_each_others_files(self) -> None:
        def rereads(name: str) -> bool:
            Path(name).write_text(name)
            return all(Path(name).read_text() == name and Path("/proc/self/stat").read_text() for _ in range(50))

        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            self.assertTrue(all(pool.map(rereads, "abcdefgh")))

    def test_a_script_takes_very_many_arguments(self) -> None:
        Path("count").write_text("#!/bin/sh\necho $#")
        Path("count").chmod(0o700)
        self.assertEqual(output_of("./count", *["x"] * 50_000), "50000\n")


unittest.main(warnings="ignore")
