"""Serves the folder `www` and the git repositories in it on loopback, and notes each request in `requests`.

usage: server.py http|https. It prints its port, and ends with its standard input.
"""

from __future__ import annotations

import os
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        with Path("requests").open("a") as requests:
            print(self.command, self.path, self.headers.get("Authorization", ""), file=requests)
        path, _, query = self.path.partition("?")
        file = Path("www" + path)
        if path == "/redirect":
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

    def serve_git(self, path: str, query: str) -> None:
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(Path("www").resolve()),
            "GIT_HTTP_EXPORT_ALL": "1",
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
