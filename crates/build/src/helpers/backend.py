"""Calls one hook of a project's PEP 517 backend, from the project's folder."""

from __future__ import annotations

import argparse
import importlib
import re
import sys
from functools import reduce
from pathlib import Path


def settings_of(pairs: list[str]) -> dict[str, str | list[str]]:
    """A key that is given twice holds a list, as with pip."""
    lists: dict[str, list[str]] = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        lists.setdefault(key, []).append(value)
    return {key: values if len(values) > 1 and key != "build-dir" else values[-1] for key, values in lists.items()}


def write_imported_packages(before: set[str], file: Path) -> None:
    """Lists the installed packages whose modules the build has imported."""
    from importlib import metadata

    imported = {name.partition(".")[0] for name in set(sys.modules) - before}
    names = []
    for distribution in metadata.distributions():
        listed = distribution.read_text("top_level.txt") or distribution.read_text("RECORD") or ""
        modules = set(re.findall(r"^\w+(?=/|\.py\b|$)", listed, re.MULTILINE)) - {"__pycache__"}
        if modules & imported:
            names.append(distribution.metadata["Name"])
    file.write_text("".join(f"{name}\n" for name in names))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("hook", choices=["requires", "wheel"])
    parser.add_argument("backend")
    parser.add_argument("out", type=Path)
    parser.add_argument("--path", action="append", default=[])
    parser.add_argument("--setting", action="append", default=[])
    parser.add_argument("--list-imports", action="store_true")
    arguments = parser.parse_args()
    before = set(sys.modules)

    sys.path[:1] = [str(Path(path).resolve()) for path in arguments.path]
    module, _, attributes = arguments.backend.partition(":")
    backend = reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))
    settings = settings_of(arguments.setting) or None
    if arguments.hook == "requires":
        ask = getattr(backend, "get_requires_for_build_wheel", None)
        requirements: list[str] = ask(settings) if ask else []
        (arguments.out / "requires.txt").write_text("".join(f"{each}\n" for each in requirements))
    else:
        dist = arguments.out / "dist"
        dist.mkdir(exist_ok=True)
        print("Successfully built", backend.build_wheel(str(dist), settings))
        if arguments.list_imports:
            write_imported_packages(before, arguments.out / "imported.txt")


if __name__ == "__main__":
    main()
