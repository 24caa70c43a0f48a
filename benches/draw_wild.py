#!/usr/bin/env python3
"""Draw upstream releases at random, or download those of a list. For score_wild.py.

usage: draw_wild.py draw SEED COUNT > LIST
       draw_wild.py get LIST FOLDER

The draw is from the source packages of Debian bookworm, through this machine's apt: those that are compiled from C or
C++, need at least one library, and have one upstream archive of 30 kB to 1.5 MB. Debian builds each of them, so
an environment exists in which it very likely builds. The archive is the upstream's own, without Debian's patches.
`get` names each archive by its hash alone, so that a build cannot tell which Debian package it is.
"""

from __future__ import annotations

import hashlib
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

OTHER_LANGUAGES = re.compile(
    r"\b(ghc|golang|dh-golang|ocaml|dh-ocaml|default-jdk|r-base|dh-r|perl-xs|gem2deb|dh-cargo|cargo|nodejs|php-dev|dh-php"
    r"|dh-python|python3-all|dh-sequence-python3|mono-devel|cli-common|dh-octave|fp-compiler|lcl|gnat|erlang|dh-lua|ldc|dkms)"
)


def apt(state: Path, *args: str, cwd: Path | None = None) -> str:
    """apt-get with lists of its own, which hold the sources of this machine's Debian mirror."""
    options = [f"-oDir::State::Lists={state}/lists", f"-oDir::Etc::SourceList={state}/sources.list"]
    options += [
        "-oDir::Etc::SourceParts=-",
        f"-oDir::Cache={state}",
        "-oAcquire::GzipIndexes=false",
        "-oAPT::Sandbox::User=root",
    ]
    return subprocess.run(
        ["apt-get", "-qq", *options, *args], cwd=cwd, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def update(state: Path) -> None:
    targets = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Release: bookworm-updates"]
    mirror = subprocess.run(targets, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[0]
    (state / "lists/partial").mkdir(parents=True)
    (state / "sources.list").write_text(f"deb-src {mirror} bookworm main\n")
    apt(state, "update")


def releases(state: Path) -> dict[str, tuple[str, str]]:
    """The name and hash of the upstream archive of each source package that may be drawn."""
    found = {}
    for stanza in next(state.glob("lists/*_Sources")).read_text().split("\n\n"):
        fields = dict(re.findall(r"^([\w-]+):(.*(?:\n .*)*)", stanza, re.M))
        needs = fields.get("Build-Depends", "")
        archives = [
            row.split()
            for row in fields.get("Checksums-Sha256", "").splitlines()
            if re.search(r"\.orig.*\.tar\.\w+$", row)
        ]
        if len(archives) != 1 or "any" not in fields["Architecture"] or OTHER_LANGUAGES.search(needs):
            continue
        digest, size, name = archives[0]
        if re.search(r"\blib[\w.+-]+-dev\b", needs) and 30_000 <= int(size) <= 1_500_000:
            found[fields["Package"].strip()] = name, digest
    return found


def draw(state: Path, seed: str, count: str) -> None:
    found = releases(state)
    print(f"# draw_wild.py draw {seed} {count}, from {len(found)} releases: source package, archive, SHA-256")
    for package in random.Random(seed).sample(sorted(found), int(count)):
        print(package, *found[package])


def get(state: Path, listing: str, folder: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    rows = [row.split() for row in Path(listing).read_text().splitlines() if not row.startswith("#")]
    for package, name, digest in rows:
        archive = Path(folder, f"{digest[:12]}.tar{Path(name).suffix}")
        if archive.exists():
            continue
        try:
            apt(state, "source", "--download-only", "--tar-only", package, cwd=state)
        except subprocess.CalledProcessError:
            print(f"not to be had: {package}")
            continue
        data = (state / name).read_bytes()
        if hashlib.sha256(data).hexdigest() != digest:
            sys.exit(f"{name} is not the archive that was drawn")
        archive.write_bytes(data)


def main() -> None:
    if len(sys.argv) != 4 or sys.argv[1] not in ("draw", "get"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as state:
        update(Path(state))
        (draw if sys.argv[1] == "draw" else get)(Path(state), *sys.argv[2:])


if __name__ == "__main__":
    main()
