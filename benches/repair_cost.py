#!/usr/bin/env python3
"""Time whole repairs against one clean build with their final fixes.

usage: repair_cost.py BINARY SCRATCH LIST...

Each LIST is a draw of upstream releases (see draw_wild.py). A project is built once to warm the downloads. It is then
repaired from an empty store and an empty compile cache, and that record is replayed with an empty compile cache. A
project that needs no repair, or is not repaired, is left out. The last line printed is the result, as JSON.

The folder SCRATCH gets a home of its own, and each repair's recording for the corpus. A later run with the same folder
has nothing to warm.
"""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from score_wild import build, call, mark


def archives(listing: Path) -> list[tuple[str, Path]]:
    folder = Path(tempfile.gettempdir(), "wild", "all")
    subprocess.run([Path(__file__).with_name("draw_wild.py"), "get", listing, folder], check=True)
    rows = [row.split() for row in listing.read_text().splitlines() if row and not row.startswith("#")]
    return [(name, archive) for name, _, digest in rows for archive in folder.glob(f"{digest[:12]}.*")]


def remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def replay(binary: str, record: dict[str, Any]) -> dict[str, Any]:
    lines = call(binary, "replay", record["id"], "--json").splitlines()
    return json.loads(lines[-1]) if lines else {}


def measure(binary: str, name: str, archive: Path, scratch: Path) -> float | None:
    """Prints the project's row, and gives its ratio if it was repaired."""
    home, recordings = scratch / "home", scratch / "recordings" / name
    os.environ["BUILDMEND_HOME"] = str(home)
    os.environ["BUILDMEND_RECORD_SEARCH"] = str(recordings)
    if not recordings.exists():
        remove(home / "store")
        recordings.mkdir(parents=True)
        build(binary, archive)

    remove(home / "store")
    remove(home / "compiled")
    start = time.monotonic()
    record = build(binary, archive)
    repairing = time.monotonic() - start
    if mark(record) != "ok":
        print(f"{name:28} left out: {mark(record)}", flush=True)
        return None

    del os.environ["BUILDMEND_RECORD_SEARCH"]
    remove(home / "compiled")
    start = time.monotonic()
    replayed = replay(binary, record)
    building = time.monotonic() - start
    if replayed.get("outcome") != "passed":
        sys.exit(f"the replay of {name} did not pass")

    ratio = repairing / building
    print(f"{name:28} {len(record['rounds']):6} {repairing:9.1f} {building:8.1f} {ratio:6.2f}", flush=True)
    return ratio


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    binary, scratch = sys.argv[1], Path(sys.argv[2]).resolve()
    projects = [project for listing in sys.argv[3:] for project in archives(Path(listing).resolve())]
    print(f"{'':28} {'rounds':>6} {'repair s':>9} {'build s':>8} {'ratio':>6}", flush=True)
    measured = [measure(binary, name, archive, scratch) for name, archive in projects]
    ratios = [ratio for ratio in measured if ratio is not None]
    if not ratios:
        sys.exit("no project was repaired")
    print(json.dumps({"repaired": len(ratios), "median_ratio": round(statistics.median(ratios), 2)}))


if __name__ == "__main__":
    main()
