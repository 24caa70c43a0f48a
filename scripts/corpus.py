#!/usr/bin/env python3
"""Keeps the corpus of real repairs in crates/repair/corpus, and counts repair's chances from it.

usage: corpus.py add RECORDING NAME [FOLDER]
       corpus.py count

`add` takes what a build has left in the folder that BUILDMEND_RECORD_SEARCH names. It keeps the messages and paths that
repair reads, and no line of the project's source. A miss needs a FOLDER that says whose fault it is, such as
`missed-time`. `count` writes crates/repair/data/chances.toml.
"""

from __future__ import annotations

import json
import re
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

REPAIR = Path(__file__).resolve().parent.parent / "crates" / "repair"
LINES_AROUND_A_CAUSE = 16
MOST_OF_A_KIND = 20
MOST_PATHS = 200

# A compiler quotes source after a bar, make echoes a recipe with its backslashes, and Python indents a line of code.
SOURCE = re.compile(r"^\s*(\d+|\+\+\+)? *\||\\$|^\t|^    \S.*[(=]|^\s*[~^]+$")
CHECK = re.compile(r"^(checking |-- |Run-time dependency |Program |Library |Has header |Dependency )|^\[buildmend\]")
# The catalog looks for these anywhere in a log.
KINDS = [
    re.compile(kind) for kind in (r"pkg-config|PKG_CONFIG", r" -l\w", r"^ \+ \S+==", r"docbook", r"CC?XX?LD|inline")
]
ADDRESS = re.compile(r"(https?://)(?![\w.]*(docbook|oasis-open))[^/\s]+|[\w.+-]+@[\w-]+\.[a-z.]+\b")


def trimmed_log(log: str, symptoms: list[dict[str, Any]]) -> str:
    """Other lines are left empty, so that each keeps its number."""
    lines = log.split("\n")
    kept = {place for place, line in enumerate(lines) if CHECK.search(line)}
    for symptom in symptoms:
        line = symptom["cause"]["line"]
        kept.update(range(line - LINES_AROUND_A_CAUSE, line + LINES_AROUND_A_CAUSE))
    for kind in KINDS:
        kept.update([place for place, line in enumerate(lines) if kind.search(line)][-MOST_OF_A_KIND:])
    texts = (line[:400] if place in kept and not SOURCE.search(line) else "" for place, line in enumerate(lines))
    return "\n".join(texts).rstrip("\n") + "\n"


def trimmed_paths(paths: list[tuple[str, bool]]) -> list[tuple[str, bool]]:
    """One path for each thing that was found nowhere."""

    def stem(path: str) -> str:
        return re.sub(r"(-uninstalled)?\.(pc|a|so)$", "", path.rsplit("/", 1)[-1])

    found = {stem(path) for path, is_there in paths if is_there}
    missed = [path for path, _ in paths if stem(path) not in found]
    first: dict[str, str] = {}
    for path in missed:
        first.setdefault(path.rsplit("/include/", 1)[-1] if "/include/" in path else stem(path), path)
    return [(path, False) for path in first.values()][:MOST_PATHS]


def trim(value: object) -> None:
    if isinstance(value, list):
        for each in value:
            trim(each)
    if not isinstance(value, dict):
        return
    if "symptoms" in value:
        value["log"] = trimmed_log(value["log"], value["symptoms"])
        value["paths"] = value["paths"] and trimmed_paths(value["paths"])
        for cause in (symptom["cause"] for symptom in value["symptoms"]):
            cause["context"] = [line for line in cause.get("context", []) if not SOURCE.search(line["text"])]
    if "side_log" in value:
        checks = value["side_log"].split("\n## Cache variables")[0].splitlines()
        value["side_log"] = "\n".join([line[:400] for line in checks if not SOURCE.search(line)][-25:])
        value["made"] = [name for name in value["made"] if name.split(".")[0] in value["log"]]
    trim(list(value.values()))


def add(path: Path, name: str, folder: str) -> None:
    recording = json.loads(path.read_text())
    if (recording["ending"] is None) != (folder == "repaired"):
        sys.exit(f"{name} does not belong in `{folder}`: a miss needs a folder that says whose fault it is")
    # A question that a recording lacks is answered with nothing.
    recording["answers"] = {question: known for question, known in recording["answers"].items() if any(known.values())}
    trim(recording)
    for earlier in REPAIR.glob(f"corpus/*/{name}.json"):
        earlier.unlink()
    text = json.dumps(recording, ensure_ascii=False, separators=(",", ":"))
    target = REPAIR / "corpus" / folder / f"{name}.json"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(ADDRESS.sub(lambda found: f"{found[1] or ''}example.org", text) + "\n")


def count() -> None:
    recordings = [json.loads(path.read_text()) for path in REPAIR.glob("corpus/*/*.json")]
    kinds = defaultdict(list)
    for each in (each for recording in recordings for each in recording["tries"]):
        kinds[each["evidence"], each["source"], json.dumps(each["retry"])].append(each)
    probe_cost = statistics.median(share for recording in recordings for share in recording["probes"])
    lines = [
        f"# Counted from {len(recordings)} recordings by `scripts/corpus.py count`. Do not edit it.",
        "",
        "# The median share of a round's time that a probe took.",
        f"probe-cost = {probe_cost:.2f}",
        "",
        "# How often each kind of offer was tried, how often its fault went with no ground lost, and what it added.",
        "kinds = [",
    ]
    for (evidence, source, retry), tries in sorted(kinds.items()):
        helped = sum(each["helped"] for each in tries)
        megabytes = round(sum(each["bytes"] for each in tries) / 1e6)
        counts = f"tries = {len(tries)}, helped = {helped}, megabytes = {megabytes}"
        lines.append(f'    {{ evidence = "{evidence}", source = "{source}", retry = {retry}, {counts} }},')
    (REPAIR / "data" / "chances.toml").write_text("\n".join([*lines, "]", ""]))


def main() -> None:
    arguments = sys.argv[1:]
    if arguments == ["count"]:
        count()
    elif arguments[:1] == ["add"] and len(arguments) in (3, 4):
        add(Path(arguments[1]), arguments[2], arguments[3] if len(arguments) == 4 else "repaired")
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
