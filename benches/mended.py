"""Failed rounds that repair then mended, each with the fixes that did it. For self_labelled.py and advice.py."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).resolve().parent.parent / "crates/repair/corpus/repaired"

Json = dict[str, Any]
# Its kind, its name and its value.
Fix = tuple[str, str, str]


@dataclass
class Round:
    project: str
    lines: list[str]
    causes: list[Json]
    # What it was built with.
    fixes: set[Fix]


@dataclass
class Mended:
    failed: Round
    # The causes that the next round no longer had.
    gone: list[Json]
    # Those of the next round's new fixes that the passing build kept.
    worked: set[Fix]


def ask(binary: str, *arguments: str) -> Json:
    said = subprocess.run([binary, "--json", *arguments], capture_output=True, check=False).stdout
    return dict(json.loads(said.splitlines()[-1]))


def tools_lines(log: str) -> list[str]:
    return ["" if line.startswith("[buildmend] ") else line for line in log.rstrip("\n").split("\n")]


def lines_of(binary: str, build: str, number: int) -> list[str]:
    return tools_lines(ask(binary, "log", build, f"--round={number}")["text"])


def as_set(fixes: list[Json]) -> set[Fix]:
    return {(fix["kind"], fix["name"], "" if fix["kind"] == "package" else fix["value"]) for fix in fixes}


def mended_among(rounds: list[Round]) -> Iterator[Mended]:
    """The last of `rounds` passed."""
    for place, failed in enumerate(rounds[:-1]):
        following = rounds[place + 1]
        left = {cause["signature"] for cause in following.causes}
        gone = [cause for cause in failed.causes if cause["signature"] not in left]
        worked = (following.fixes - failed.fixes) & rounds[-1].fixes
        if worked and gone and gone[0] == failed.causes[0]:
            yield Mended(failed, gone, worked)


def in_the_corpus() -> Iterator[Mended]:
    for file in sorted(CORPUS.glob("*.json")):
        rounds = []
        for recorded in json.loads(file.read_text())["rounds"]:
            seen = recorded["observation"] or {"log": "", "symptoms": []}
            causes = [symptom["cause"] for symptom in seen["symptoms"]]
            fixes = as_set(recorded["configuration"]["fixes"])
            rounds.append(Round(file.stem, tools_lines(seen["log"]), causes, fixes))
        yield from mended_among(rounds)


def in_the_home(binary: str) -> Iterator[Mended]:
    """Repair often adds what the build files ask for before its first round. A failed build of the same source with
    `--no-repair` stands for the round before that one."""
    builds = [ask(binary, "show", row["id"]) for row in ask(binary, "list", "--limit=100000")["builds"]]
    bare = {build["source"]: build for build in builds if build.get("stopped") == "repair-off"}
    for build in builds:
        if build["outcome"] != "passed":
            continue
        rounds = rounds_of(binary, build)
        if rounds[0].fixes and build["source"] in bare:
            rounds = rounds_of(binary, bare[build["source"]]) + rounds
        yield from mended_among(rounds)


def rounds_of(binary: str, build: Json) -> list[Round]:
    rounds: list[Round] = []
    fixes = as_set(build["fixes"])
    # A round lists the changes that were made after it.
    for number, recorded in reversed(list(enumerate(build["rounds"], 1))):
        fixes = (fixes - as_set(recorded["fixes"])) | as_set(recorded.get("removed", []))
        lines = lines_of(binary, build["id"], number)
        rounds.insert(0, Round(Path(build["source"]).name, lines, recorded["causes"], fixes))
    return rounds
