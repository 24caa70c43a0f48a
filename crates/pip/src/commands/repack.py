"""A backend that packs the files under `wheel` again, once every shared library that they need is there."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

TOP = Path("wheel")
# These come with the GPU's driver.
OF_THE_DRIVER = ("libcuda.so", "libnvidia-", "libnvcuvid", "libnvoptix")


def lacking_libraries(files: list[Path]) -> set[str]:
    lacking = set()
    for file in files:
        if ".so" in file.name:
            listing = subprocess.run(["ldd", str(file)], capture_output=True, text=True).stdout
            lacking.update(re.findall(r"^\s*(\S+) => not found", listing, re.MULTILINE))
    # It finds those of other packages once it is among them again.
    for folder in [str(TOP), *(path for path in sys.path if path.endswith("-packages"))]:
        for _, _, names in os.walk(folder):
            lacking.difference_update(names)
    return {name for name in lacking if not name.startswith(OF_THE_DRIVER)}


def build_wheel(folder: str, settings: object = None, metadata: object = None) -> str:
    files = sorted(file for file in TOP.rglob("*") if file.is_file())
    lacking = lacking_libraries(files)
    for name in sorted(lacking):
        print(f"ImportError: {name}: cannot open shared object file: No such file or directory")
    if lacking:
        sys.exit(1)
    info = next(TOP.glob("*.dist-info"))
    tags = [tag.split("-") for tag in re.findall(r"^Tag: *(\S+)", (info / "WHEEL").read_text(), re.MULTILINE)]
    name = "-".join([info.stem, *(".".join(dict.fromkeys(parts)) for parts in zip(*tags))]) + ".whl"
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(Path(folder, name), "w", strict_timestamps=False) as wheel:
        for file in files:
            contents = file.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).decode().rstrip("=")
            rows.writerow([file.relative_to(TOP), f"sha256={digest}", len(contents)])
            wheel.write(file, file.relative_to(TOP))
        rows.writerow([f"{info.name}/RECORD", "", ""])
        wheel.writestr(f"{info.name}/RECORD", record.getvalue())
    return name
