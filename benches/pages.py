#!/usr/bin/env python3
"""Times the pages of a 100,000-trial experiment and of a 50 MB log in Chromium, and takes the server's peak memory.

usage: benches/pages.py BINARY

The trials are copies of three real ones. Needs chromium, chromedriver, make, and 1 GB in TMPDIR.
"""

from __future__ import annotations

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

TRIALS = 100_000
RUNS = 5
LINE = "[%g] Building CXX object lib/Target/CMakeFiles/Codegen.dir/SelectionDAG/LegalizeVectorTypes.cpp.o"
FAILURE = "echo 'a.c:7:1: error: expected a type'"
PROJECTS = {
    "passes": f"seq -f '{LINE}' 200",
    "fails": f"seq -f '{LINE}' 200; {FAILURE}; exit 1",
    "regresses": f"seq -f '{LINE}' 200; [ -z \"$CFLAGS\" ] || {{ {FAILURE}; exit 1; }}",
    "long": f"seq -f '{LINE}' 250000; {FAILURE}; seq -f '{LINE}' 243000; echo 'the needle'; exit 1",
}


def buildmend(*arguments: str) -> dict[str, Any]:
    said = subprocess.run([BINARY, "--json", *arguments], capture_output=True, text=True, check=False).stdout
    result: dict[str, Any] = json.loads(said.splitlines()[-1])
    if result["type"] == "error":
        sys.exit(result["message"])
    return result


def fill_store() -> str:
    """Makes the experiment `large`: 2% regress, under 400 roots, and 3% fail alike. Gives the long build's id."""
    for name, script in PROJECTS.items():
        Path(name).mkdir()
        Path(name, "Makefile").write_text("all:\n\t@sh build.sh\n")
        Path(name, "build.sh").write_text(script)
    Path("list").write_text("passes\nfails\nregresses\n")
    sides = ["--from=host", "--to=host+cflags=-g", "--projects=list", "--no-cache"]
    passes, fails, regresses = buildmend("experiment", "run", "large", *sides)["trials"]
    with closing(sqlite3.connect("home/store/store.db")) as store, store:
        store.execute("UPDATE experiments SET experiment = json_set(experiment, '$.total', ?)", [TRIALS])
        for position in range(3, TRIALS):
            trial = dict(regresses if position % 100 < 2 else fails if position % 100 < 5 else passes)
            trial["source"] = f"crate:project-{position}@1.0.0"
            signature = trial.get("cause", {}).get("signature")
            trial["root"] = signature and f"dependency-{position // 100 % 400} 0.3.34"
            store.execute(
                "INSERT INTO trials (experiment, position, source, verdict, root, signature, trial)"
                " VALUES (1, ?, ?, ?, ?, ?, ?)",
                [position, trial["source"], trial["verdict"], trial["root"], signature, json.dumps(trial)],
            )
    return str(buildmend("build", "long", "--no-cache", "--log-size=64MiB")["id"])


def start(stack: ExitStack, command: list[str], sign: str) -> tuple[int, str]:
    """Runs a server until `stack` closes. Gives its process id, and the first line it prints that holds `sign`."""
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(process.terminate)
    return process.pid, next(line for line in process.stdout or [] if sign in line)


def fetch(address: str, body: object = None, method: str | None = None) -> bytes:
    request = urllib.request.Request(address, None if body is None else json.dumps(body).encode(), method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return bytes(response.read())


class Browser:
    def __init__(self, stack: ExitStack) -> None:
        port = start(stack, ["chromedriver", "--port=0"], "successfully")[1].split()[-1].rstrip(".")
        flags = ["--headless", "--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
        flags += ["--window-size=1280,800"] + ["--no-sandbox"] * (os.geteuid() == 0)
        wanted = {"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}
        sessions = f"http://127.0.0.1:{port}/session"
        self.session = f"{sessions}/{json.loads(fetch(sessions, wanted))['value']['sessionId']}"
        stack.callback(fetch, self.session, method="DELETE")

    def until(self, condition: str, action: str = "") -> float:
        """Seconds from `action` until a frame has been drawn in which `condition` holds."""
        script = f"""{action}; const done = arguments[0];
            (function look() {{ requestAnimationFrame(() => {condition} ? setTimeout(done) : look()) }})()"""
        began = time.perf_counter()
        fetch(f"{self.session}/execute/async", {"script": script, "args": []})
        return time.perf_counter() - began

    def open(self, address: str, condition: str) -> float:
        fetch(f"{self.session}/url", {"url": "about:blank"})
        began = time.perf_counter()
        fetch(f"{self.session}/url", {"url": address})
        self.until(condition)
        return time.perf_counter() - began

    def search(self, words: str, answer: str) -> float:
        typing = f"""const input = document.querySelector('input'); input.value = '{words}';
            input.dispatchEvent(new Event('input', {{bubbles: true}}))"""
        return self.until(f"document.querySelector('output').textContent === '{answer}'", typing)


def main() -> None:
    long = fill_store()
    began = time.perf_counter()
    buildmend("report", "large", "--out=large")
    seconds, files = time.perf_counter() - began, [path for path in Path("large").rglob("*") if path.is_file()]
    print(f"report: {seconds:.1f} s, {len(files)} files, {sum(path.stat().st_size for path in files) / 1e6:.0f} MB")
    buildmend("report", long, "--out=out")
    folder = Path.cwd().as_uri()
    with ExitStack() as stack:
        pid, said = start(stack, [BINARY, "serve", "--listen=0", "--json"], "serving")
        server, browser = json.loads(said)["url"], Browser(stack)
        experiment = ("document.querySelector('.finding')", "project-99999@", "1 of 100,000 trials")
        log = ("document.querySelector('.marked.current')", "the needle", "1 of 1 line")
        print(f"{'':28} {'usable s':>9} {'first search s':>15}")
        for title, address, (condition, words, answer) in [
            ("100,000 trials, served", f"{server}experiments/large/", experiment),
            ("100,000 trials, folder", f"{folder}/large/index.html", experiment),
            ("50 MB log, served", f"{server}builds/{long}/#L250002", log),
            ("50 MB log, folder", f"{folder}/out/index.html#L250002", log),
        ]:
            runs = [(browser.open(address, condition), browser.search(words, answer)) for _ in range(RUNS)]
            usable, searched = (statistics.median(times) for times in zip(*runs))
            print(f"{title:28} {usable:9.2f} {searched:15.2f}")

        heavy = [f"builds/{long}/", f"builds/{long}/{long}-1-5.js", "experiments/large/", "api/experiments/large"]
        with ThreadPoolExecutor(16) as clients:
            list(clients.map(lambda path: len(fetch(server + path)), heavy * 8))
        status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        print(f"server's peak, after 16 clients at once: {int(status['VmHWM'].split()[0]) / 1024:.0f} MiB")
        raw = Path(f"out/{long}-1.txt").resolve()
        print(f"the same {raw.stat().st_size / 1e6:.1f} MB as plain text: {browser.open(raw.as_uri(), 'true'):.1f} s")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    BINARY = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["BUILDMEND_HOME"] = f"{scratch}/home"
        main()
