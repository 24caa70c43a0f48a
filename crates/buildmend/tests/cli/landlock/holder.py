"""Stands for another program of the caller's. It prints what it holds, and holds that until its input ends."""

import ctypes
import os
import sys

CREATE, REMOVE = 0o3600, 0
libc = ctypes.CDLL(None)
key = 0x6200_0000 + os.getpid()
segment, semaphores, queue = libc.shmget(key, 4096, CREATE), libc.semget(key, 1, CREATE), libc.msgget(key, CREATE)
assert min(segment, semaphores, queue) >= 0
_, terminal = os.openpty()
print(key, segment, semaphores, queue, os.ttyname(terminal), flush=True)
sys.stdin.read()
removed = [libc.shmctl(segment, REMOVE, None), libc.semctl(semaphores, 0, REMOVE), libc.msgctl(queue, REMOVE, None)]
assert removed == [0, 0, 0]
