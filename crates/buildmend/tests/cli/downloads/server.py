"""Serves the folder `www` and the git repositories in it on loopback, and notes each request in `requests`.

usage: server.py http|https. It prints its port, and ends with its standard input.

A path may start with how to serve it: /slow, /busy (429 for two seconds), /down (500, three times) or /encoded.
"""

from __future__ import annotations

import os
import ssl
import subprocess
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

times_asked: Counter[str] = Counter()
first_asked: dict[str, float] = {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        with Path("requests").open("a") as requests:
            print(self.command, self.path, self.headers.get("Authorization", ""), file=requests)
        path, _, query = self.path.partition("?")
        times_asked[self.path] += 1
        manner = path.split("/")[1]
        if manner in ("slow", "busy", "down", "encoded"):
            path = path.removeprefix(f"/{manner}")
        file = Path("www" + path)
        if manner == "slow":
            self.drip(file.read_bytes(), query)
        elif manner == "busy" and time.monotonic() < first_asked.setdefault(path, time.monotonic()) + 2:
            self.answer(429, b"Retry-After: 2\r\n", b"")
        elif manner == "down" and times_asked[self.path] <= 3:
            self.answer(500, b"", b"")
        elif manner == "encoded":
            self.answer(200, b"Content-Encoding: gzip\r\n", file.read_bytes())
        elif path == "/redirect":
            self.answer(302, f"Location: {query}\r\n".encode(), b"")
        elif path == "/cut":
            self.answer(200, b"Content-Length: 100\r\n", b"half")
        elif ".git/" in path:
            self.serve_git(path, query)
        elif file.is_file():
            self.answer(200, f"Content-Length: {file.stat().st_size}\r\n".encode(), file.read_bytes())
        else:
            self.answer(404, b"", b"")

    do_POST = do_GET

    def drip(self, body: bytes, query: str) -> None:
        self.answer(200, b"" if query == "unsized" else f"Content-Length: {len(body)}\r\n".encode(), b"")
        if query == "cut-once" and times_asked[self.path] == 1:
            body = body[:2]
        for byte in body:
            self.wfile.write(bytes([byte]))
            time.sleep(0.3)
        if query == "unsized" and isinstance(self.connection, ssl.SSLSocket):
            self.connection.unwrap()

    def serve_git(self, path: str, query: str) -> None:
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(Path("www").resolve()),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        output = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True).stdout
        headers, _, body = output.partition(b"\r\n\r\n")
        self.answer(200, headers + f"\r\nContent-Length: {len(body)}\r\n".encode(), body)

    def answer(self, status: int, headers: bytes, body: bytes) -> None:
        self.wfile.write(f"HTTP/1.0 {status} Answer\r\n".encode() + headers + b"\r\n" + body)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if sys.argv[1] == "https":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
