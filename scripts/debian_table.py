#!/usr/bin/env python3
"""Writes the table of what Debian's most used build dependencies supply, for the advice of `explain`.

usage: debian_table.py > crates/explain/data/debian.tsv

It reads the indexes of sources and of files of Debian bookworm, through this machine's apt.
"""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

HEADING = """\
# Written by scripts/debian_table.py from the indexes of Debian 12. Each row is a package and what it supplies, in lower
# case. Those that more packages build with come first."""
# A package is listed if so many compiled packages build with it.
FEWEST_USERS = 3
# In KiB.
LARGEST_EMPTY_PACKAGE = 100
# Packaging's own tools, and the libraries of languages that have a registry.
LEFT_OUT = re.compile(
    r"dh-|debhelper|dpkg|cdbs|devscripts|lib(ghc|rust)-|golang-|node-|r-(cran|bioc)-|ruby-|python3?-|php[\d-]|erlang-"
    r"|.*-(java|cil|ocaml)(-dev)?$|.*-cross$|lib(32|64|x32)|.*mingw|.*-linux-gnu|linux-headers"
)
# A package with more is a collection, of which a build wants few.
MOST_OF_A_KIND = 40
MODULE = re.compile(r"/pkgconfig/([^/]+)\.pc$|/([^/]+?)(?:Config|-config)\.cmake$")
# Qt's and KDE's headers are included by a class's name, and their modules say what is missing first.
HEADER = re.compile(r"usr/include/(?:x86_64-linux-gnu/)?(?!x86_64|qt\d/|KF\d/)(.+)")
LIBRARY = re.compile(r"(?:usr/)?lib/(?:x86_64-linux-gnu/)?lib([^/]+)\.so")
TOOL = re.compile(r"(?:usr/)?s?bin/(?!dh_)([^/]+)")
PERL = re.compile(r"usr/(?:share/perl5|lib/[^/]+/perl5/[\d.]+)/(.+)\.pm")


def download_indexes(state: Path) -> None:
    targets = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Release: bookworm-updates"]
    mirror = subprocess.run(targets, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[0]
    (state / "lists/partial").mkdir(parents=True)
    (state / "sources.list").write_text(f"deb-src {mirror} bookworm main\ndeb [arch=amd64] {mirror} bookworm main\n")
    options = {
        "Dir::State::Lists": state / "lists",
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::Cache": state,
        "APT::Sandbox::User": "root",
        "Acquire::GzipIndexes": "false",
        "Acquire::IndexTargets::deb::Files::MetaKey": "$(COMPONENT)/Contents-$(ARCHITECTURE)",
        "Acquire::IndexTargets::deb::Files::ShortDescription": "Contents",
        "Acquire::IndexTargets::deb::Files::Description": "Contents",
    }
    subprocess.run(["apt-get", "-qq", *(f"-o{key}={value}" for key, value in options.items()), "update"], check=True)


def stanzas(index: Path) -> Iterator[dict[str, str]]:
    for stanza in index.read_text().split("\n\n"):
        yield dict(re.findall(r"^([\w-]+): (.*)", stanza, re.M))


def named_in(*relations: str) -> set[str]:
    return set(re.findall(r"(?:^|, )([a-z0-9][\w.+-]+)", ", ".join(relations)))


def users(lists: Path) -> Counter[str]:
    direct: Counter[str] = Counter()
    for source in stanzas(next(lists.glob("*_Sources"))):
        if source.get("Architecture", "all") != "all":
            direct.update(named_in(source.get("Build-Depends", ""), source.get("Build-Depends-Arch", "")))
    # A package that only points to another, as after a change of name, passes its users on.
    counts = direct.copy()
    for package in stanzas(next(lists.glob("*_Packages"))):
        if int(package.get("Installed-Size", 0)) <= LARGEST_EMPTY_PACKAGE:
            for name in named_in(package.get("Depends", "")):
                if "-dev" in name:
                    counts[name] = max(counts[name], direct[package.get("Package", "")])
    return counts


def supplied_by(package: str, path: str) -> str | None:
    if (found := MODULE.search(path)) and "/doc/" not in path and "/examples/" not in path:
        return f"module:{found[1] or found[2]}"
    if found := LIBRARY.fullmatch(path):
        return f"library:{found[1]}"
    if found := TOOL.fullmatch(path):
        return f"tool:{found[1]}"
    if (found := PERL.fullmatch(path)) and package == f"lib{found[1].replace('/', '-').lower()}-perl":
        return f"perl:{found[1].replace('/', '::')}"
    return None


def as_included(package: str, header: str) -> Iterator[str]:
    """`a/b/c.h` is included whole, or from a folder that pkg-config names. A bare `c.h` could be anyone's."""
    yield header
    parts = header.split("/")
    for start in (1, 2):
        stem = re.split(r"[./]", "/".join(parts[start:]))[0]
        if len(stem) > 2 and stem in package:
            yield "/".join(parts[start:])


def header_keys(headers: dict[str, set[str]]) -> dict[str, set[str]]:
    """A folder stands for its files in the package that has the most of them. The others list theirs."""
    shares: dict[str, Counter[str]] = defaultdict(Counter)
    for package, names in headers.items():
        for name in names:
            shares[name.split("/")[0]][package] += 1
    keys = defaultdict(set)
    for package, names in headers.items():
        for name in names:
            top, slash, _ = name.partition("/")
            most = shares[top].most_common(1)[0][1]
            has_the_folder = slash and shares[top][package] * 2 > most and top != "sys"
            keys[package].add(f"header:{top}/" if has_the_folder else f"header:{name}")
    return keys


def main() -> None:
    supplies: dict[str, set[str]] = defaultdict(set)
    headers: dict[str, set[str]] = defaultdict(set)
    with tempfile.TemporaryDirectory() as state:
        download_indexes(Path(state))
        lists = Path(state, "lists")
        counts = users(lists)
        files = (line for file in lists.glob("*Contents-*") for line in file.open(errors="replace"))
        listed = {name for name, count in counts.items() if count >= FEWEST_USERS and not LEFT_OUT.match(name)}
        for line in files:
            path, _, owners = line.rstrip().rpartition(" ")
            path = path.rstrip()
            for package in listed.intersection(owner.rpartition("/")[2] for owner in owners.split(",")):
                if found := HEADER.fullmatch(path):
                    headers[package].update(as_included(package, found[1].lower()))
                if key := supplied_by(package, path):
                    supplies[package].add(key.lower())
    for package, keys in header_keys(headers).items():
        supplies[package] |= keys
    print(HEADING)
    taken: set[str] = set()
    for package in sorted(supplies, key=lambda name: (-counts[name], name)):
        row = []
        for kind in ("module", "library", "header", "tool", "perl"):
            own = [key for key in supplies[package] - taken if key.startswith(kind) and " " not in key]
            row += sorted(sorted(own, key=lambda key: (len(key), key))[:MOST_OF_A_KIND])
        taken.update(row)
        if row:
            print(package, *row, sep="\t")


if __name__ == "__main__":
    main()
