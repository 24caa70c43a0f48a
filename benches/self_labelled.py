#!/usr/bin/env python3
"""Make logs that label themselves, for training and measuring explain's ranker.

usage: self_labelled.py BINARY OUT [PROJECT...]

From crates/repair/corpus, it takes each round that repair then mended: its failure is the fault that the next round
no longer had. Each PROJECT is a folder of C or C++ that builds; it is broken in several ways, and the failure is
where the compiler or the linker names that break. Every log is wrapped as a job of GitHub Actions.
OUT gets a folder for each project, and cases.jsonl.
"""

from __future__ import annotations

import json
import random
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mended import ask, in_the_corpus, lines_of

MARK = "broken_here"
BREAKS = (
    f"#include <{MARK}.h>",
    f"int uses_it(void) {{ return {MARK}; }}",
    f"extern int {MARK}; __attribute__((used, constructor)) static void uses_it(void) {{ {MARK}++; }}",
)
FAILING = re.compile(r"(?i)error|not found|no such|cannot|could ?n[o']t|undefined|unable|missing|no module|required")
# A step that passes and sounds as if it did not, and then the failing step's own header.
BEFORE = """##[group]Run ./ci/prepare.sh || true
./ci/prepare.sh || true
shell: /usr/bin/bash -e {0}
##[endgroup]
./ci/prepare.sh: line 4: ccache: command not found
##[group]Run ./ci/build.sh
./ci/build.sh || { echo 'error: the build failed'; exit 1; }
shell: /usr/bin/bash -e {0}
##[endgroup]""".splitlines()
AFTER = ["##[error]Process completed with exit code 1.", "Post job cleanup.", "Cleaning up orphan processes"]

# A project, a log's lines, and the numbers of those that state its failure.
Case = tuple[str, list[str], list[int]]


def naming(lines: list[str], name: str) -> list[int]:
    return [number for number, line in enumerate(lines, 1) if name in line and FAILING.search(line)]


def mended() -> Iterator[Case]:
    for each in in_the_corpus():
        labels = {each.gone[0]["line"]}
        for cause in each.gone:
            if cause["subject"]:
                labels.update([cause["line"], *naming(each.failed.lines, cause["subject"])])
        yield each.failed.project, each.failed.lines, sorted(labels)


def broken(binary: str, project: Path) -> Iterator[Case]:
    chance = random.Random(project.name)
    sources = sorted(file for file in project.rglob("*.c*") if file.suffix in {".c", ".cc", ".cpp", ".cxx"})
    for text in BREAKS:
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(project, Path(scratch, project.name), symlinks=True)
            with (copy / chance.choice(sources).relative_to(project)).open("a") as file:
                file.write(f"\n{text}\n")
            build = ask(binary, "build", str(copy), "--no-repair", "--env=CFLAGS=-O0", "--env=CXXFLAGS=-O0")
        if build.get("outcome") == "failed":
            lines = lines_of(binary, build["id"], 1)
            yield project.name, lines, naming(lines, MARK)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    binary, out = sys.argv[1], Path(sys.argv[2])
    cases = [*mended(), *(case for project in sys.argv[3:] for case in broken(binary, Path(project)))]
    rows = []
    for place, (project, lines, labels) in enumerate(case for case in cases if case[2]):
        log = Path(re.sub(r"\W", "-", project), f"{place}.log")
        (out / log.parent).mkdir(parents=True, exist_ok=True)
        (out / log).write_text("".join(f"2026-01-02T03:04:05.0000000Z {line}\n" for line in BEFORE + lines + AFTER))
        rows.append(json.dumps({"log": str(log), "lines": [len(BEFORE) + label for label in labels]}) + "\n")
    (out / "cases.jsonl").write_text("".join(rows))
    print(f"{len(rows)} logs in {out}")


if __name__ == "__main__":
    main()
