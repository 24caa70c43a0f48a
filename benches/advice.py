#!/usr/bin/env python3
"""Count how often the first advice of `buildmend explain` is the fix that mended a failure.

usage: advice.py BINARY corpus|home

It explains the log of each round that repair mended: those of crates/repair/corpus, or those of the builds in
BUILDMEND_HOME. `explain` gets an empty home, so it has no index of Debian's files. Advice is right if it names a flag
or a step that worked, or a package that is one that worked or depends on one. No advice is a miss. Needs Debian's apt.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile

from mended import Fix, Mended, in_the_corpus, in_the_home

# A build's own log does not always say that it failed, as a CI job's does.
VERDICT = "##[error]Process completed with exit code 1.\n"


def installed_with(package: str) -> set[str]:
    listed = subprocess.run(["apt-cache", "depends", package], capture_output=True, text=True, check=False).stdout
    return {package, *re.findall(r"^ +Depends: (\S+)", listed, re.M)}


def is_advised(fix: Fix, packages: list[str], advice: str) -> bool:
    kind, name, value = fix
    if kind == "package":
        return any(name in installed_with(package) for package in packages)
    if kind == "flag":
        return value in advice
    return kind != "env" and name in advice


def is_right(binary: str, home: str, mended: Mended) -> bool:
    said = subprocess.run(
        [binary, "explain", "--json", "--for=apt"],
        input="\n".join([*mended.failed.lines, VERDICT]),
        env={**os.environ, "BUILDMEND_HOME": home},
        capture_output=True,
        text=True,
        check=True,
    )
    first = (json.loads(said.stdout)["causes"] or [{"text": "no cause", "fixes": []}])[0]
    packages = first["fixes"][0]["name"].split() if first["fixes"] else []
    advice = first.get("advice", "")
    if any(is_advised(fix, packages, advice) for fix in mended.worked):
        return True
    worked = " ".join(sorted(f"{name}={value}"[:40].rstrip("=") for _, name, value in mended.worked))
    print(f"{mended.failed.project}: {first['text'][:150]}\n  advised: {packages} {advice[:80]}\n  worked: {worked}")
    return False


def main() -> None:
    if len(sys.argv) != 3 or sys.argv[2] not in ("corpus", "home"):
        sys.exit(__doc__)
    binary = sys.argv[1]
    rounds = list(in_the_corpus() if sys.argv[2] == "corpus" else in_the_home(binary))
    with tempfile.TemporaryDirectory() as home:
        right = sum(is_right(binary, home, mended) for mended in rounds)
    projects = {mended.failed.project for mended in rounds}
    print(json.dumps({"right": right, "of": len(rounds), "projects": len(projects)}))


if __name__ == "__main__":
    main()
