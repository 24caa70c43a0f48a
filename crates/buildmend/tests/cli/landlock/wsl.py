"""Runs its arguments as WSL2 does: under a seccomp listener that is told of each `bind`, and lets it go on."""

import contextlib
import ctypes
import fcntl
import os
import platform
import struct
import subprocess
import sys
import threading

SECCOMP, BIND = {"x86_64": (317, 49), "aarch64": (277, 200)}[platform.machine()]
RECEIVE, SEND = 0xC0502100, 0xC0182101
NEW_LISTENER, CONTINUE, NO_NEW_PRIVILEGES = 8, 1, 38


def serve(listener: int) -> None:
    while True:
        # The caller may have been killed meanwhile.
        with contextlib.suppress(OSError):
            notice = bytearray(80)
            fcntl.ioctl(listener, RECEIVE, notice)
            fcntl.ioctl(listener, SEND, notice[:8] + struct.pack("qiI", 0, 0, CONTINUE))


steps = [(0x20, 0, 0, 0), (0x15, 0, 1, BIND), (6, 0, 0, 0x7FC00000), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0)
listener = libc.syscall(SECCOMP, 1, NEW_LISTENER, struct.pack("HP", len(steps), ctypes.addressof(code)))
assert listener >= 0, "no listener can be set"
threading.Thread(target=serve, args=[listener], daemon=True).start()
os._exit(subprocess.call(sys.argv[1:]))
