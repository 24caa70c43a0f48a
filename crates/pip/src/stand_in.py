"""Stands in for a Python, so that uv can "build" a source with none of its code run.

It answers a backend's hook from metadata that buildmend has left in `answers`, or else notes the source in `asked`.
"""

from __future__ import annotations

import ast
import hashlib
import os
import re
import sys
import zipfile
from pathlib import Path

QUESTION = "from python.get_interpreter_info import main; main()"


def calls_in(script: str) -> list[tuple[str, Path]]:
    """The hook that uv's script calls and the file that it opens, each with its first argument. It is only read."""
    calls = []
    for node in ast.walk(ast.parse(script)):
        if not isinstance(node, ast.Call) or not node.args:
            continue
        name: str = getattr(node.func, "attr", "") or getattr(node.func, "id", "")
        if name == "open" or name.startswith(("build_", "prepare_metadata")):
            texts = [each.value for each in ast.walk(node.args[0]) if isinstance(each, ast.Constant)]
            paths = [os.fsdecode(text) for text in texts if isinstance(text, (str, bytes))]
            calls.append((name, Path(next(path for path in paths if path.startswith("/")))))
    return sorted(calls, key=lambda call: call[0] == "open")


def answer(hook: str, folder: Path, metadata: str) -> str:
    fields = dict(reversed(re.findall(r"^(Name|Version): *(\S+)", metadata, re.MULTILINE)))
    release = "-".join(re.sub(r"[^\w.!+]", "_", fields[field]) for field in ["Name", "Version"])
    info = f"{release}.dist-info"
    if hook.startswith("prepare_metadata"):
        (folder / info).mkdir()
        (folder / info / "METADATA").write_text(metadata, encoding="utf-8")
        return info
    with zipfile.ZipFile(folder / f"{release}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{info}/METADATA", metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "".join(f"{info}/{name},,\n" for name in ["METADATA", "WHEEL", "RECORD"]))
    return f"{release}-py3-none-any.whl"


def main() -> None:
    own, script = Path(__file__).parent, sys.argv[-1]
    if script.startswith("import sys; sys.path = [") and script.endswith(QUESTION):
        sys.executable = str(own / "python")
        exec(script)
        return
    (hook, folder), (_, result) = calls_in(script)
    if result.parent.parent.resolve() not in folder.resolve().parents:
        sys.exit("the hook's folder is not one of uv's")
    key = hashlib.sha256(os.fsencode(os.getcwd())).hexdigest()
    # A wheel is made up only for a stamp, in a cache that is thrown away.
    for name in [key, "any"] if hook.startswith("prepare_metadata") else ["any"]:
        file = own / "answers" / name
        if file.is_file():
            result.write_text(answer(hook, folder, file.read_text(encoding="utf-8")))
            return
    (own / "asked" / key).write_bytes(os.fsencode(os.getcwd()))
    sys.exit("buildmend has yet to build this")


if __name__ == "__main__":
    main()
