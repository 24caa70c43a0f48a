"""Uses `buildmend run` as a person at a terminal would."""

import fcntl
import os
import pty
import select
import struct
import termios

TYPING = "python3 -c \"import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'#')\" 2>/dev/null"

child, terminal = pty.fork()
if child == 0:
    os.execvpe("bash", ["bash", "--norc", "-i"], {**os.environ, "PS1": "outside> ", "TERM": "xterm", "HISTFILE": ""})
unread = b""


def resize(rows: int) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, 200, 0, 0))


def expect(keys: str, text: str) -> bytes:
    global unread
    os.write(terminal, keys.encode())
    while text.encode() not in unread:
        assert select.select([terminal], [], [], 120)[0], f"no {text!r} in {unread!r}"
        unread += os.read(terminal, 4096)
    before, _, unread = unread.partition(text.encode())
    return before


def command(line: str, text: str) -> bytes:
    return expect(line + "\n", text) + expect("", "outside> ")


resize(31)
expect("", "outside> ")
expect("before=$(stty -g); alias run='\"$BUILDMEND\" run --'\n", "outside> ")
command("run sh -c 'test -t 0 -a -t 1 -a -t 2 && echo $TERM $(stty size) >/dev/tty'", "xterm 31 200\r\n")
command("run sh -c 'test -t 1 || test ! -t 2 || echo $((40 + 2))' | cat", "42")
assert b"#" not in command(f"run {TYPING} | cat; echo $((50 + 1))", "51").rpartition(b"cat")[2]

expect("run sh -c 'echo $((1 + 1))nd; exec sleep 600'\n", "2nd")
expect("\x1a", "Stopped")
expect("", "outside> ")
expect("fg\n", "sleep 600")
while termios.tcgetattr(terminal)[3] & termios.ISIG:
    select.select([], [], [], 0.02)
expect("\x03", "outside> ")
command("echo status $?", "status 130")

expect("run\n", "$ ")
resize(32)
expect("until [ \"$(stty size)\" = '32 200' ]; do sleep 0.05; done; echo $((2 + 1))rd\n", "3rd")
expect("sh -c 'echo $((2 + 2))th; exec sleep 600'\n", "4th")
expect("\x1a", "Stopped")
expect("disown %1; exit 5\n", "outside> ")
command('echo status $? $([ "$before" = "$(stty -g)" ] && echo as-before)', "status 5 as-before")
