#!/usr/bin/env python3
"""Score `buildmend build` on upstream releases that were drawn at random (see draw_wild.py).

usage: score_wild.py BINARY LIST [WORD]

WORD picks the cases whose name contains it. Each is built once, on a minimal Debian, with no option that tells what it
needs. One that passes in round 1 with no fix needed no repair, and is left out of the rate. A refusal, a time-out, no
answer, and a pass that compiled nothing are misses. Start from a home that remembers no fixes, or the rounds mean
nothing. The last line printed is the score, as JSON.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def call(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=1800).stdout
    except subprocess.TimeoutExpired:
        return ""


def build(binary: str, archive: Path) -> dict[str, Any]:
    lines = call(binary, "build", str(archive), "--base", "debian:bookworm", "--timeout", "10m", "--json").splitlines()
    return json.loads(lines[-1]) if lines else {"message": "no answer"}


def account(record: dict[str, Any]) -> str:
    if "rounds" not in record:
        return str(record["message"])[:100]
    causes = record["rounds"][-1]["causes"]
    why = f", {record.get('stopped')}: {causes[0]['text'][:110]}" if causes else ""
    return f"{record['id'][:8]}, {len(record['rounds'])} rounds, {len(record['packages'])} packages{why}"


def mark(record: dict[str, Any]) -> str:
    if record.get("outcome") != "passed":
        return "MISS"
    if not record["work"]["compiled"]:
        return "VOID"
    return "ok" if record["fixes"] or len(record["rounds"]) > 1 else "bare"


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    binary, listing, word = sys.argv[1], Path(sys.argv[2]).resolve(), "".join(sys.argv[3:])
    rows = [row.split() for row in listing.read_text().splitlines() if word in row and not row.startswith("#")]
    folder = Path(tempfile.gettempdir(), "wild", "all")
    subprocess.run([Path(__file__).with_name("draw_wild.py"), "get", listing, folder], check=True)
    rounds: list[int] = []
    missed = 0
    for name, archive in ((name, found) for name, _, digest in rows for found in folder.glob(f"{digest[:12]}.*")):
        start = time.monotonic()
        record = build(binary, archive)
        result = mark(record)
        missed += result in ("MISS", "VOID")
        rounds += [len(record["rounds"])] if result == "ok" else []
        print(f"{result:4} {name:24} {time.monotonic() - start:4.0f} s  {account(record)}", flush=True)
    broken = len(rounds) + missed
    score = {"repaired": len(rounds), "of": broken, "rate": round(len(rounds) / max(broken, 1), 3)}
    print(json.dumps({**score, "mean_rounds": round(statistics.fmean(rounds or [0]), 2)}))


if __name__ == "__main__":
    main()
