"""Fills the current folder with a Cargo index, a Python index and a conda channel. The argument is their address."""

from __future__ import annotations

import hashlib
import io
import json
import random
import sys
import tarfile
import zipfile
from pathlib import Path

# Enough for a download to be cut in its middle.
BALLAST = "%x" % random.Random(1).getrandbits(1 << 20)  # noqa: UP031


def write(path: str, data: str | bytes) -> str:
    content = data.encode() if isinstance(data, str) else data
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def tarred(files: dict[str, str], *, bzip2: bool = False) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") if bzip2 else tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def crate(address: str) -> None:
    manifest = '[package]\nname = "stocked"\nversion = "1.0.0"\n'
    files = {"Cargo.toml": manifest, "src/lib.rs": "", "ballast": BALLAST}
    packed = tarred({f"stocked-1.0.0/{name}": text for name, text in files.items()})
    entry = {"name": "stocked", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    write("cargo/st/oc/stocked", json.dumps({**entry, "cksum": write("files/stocked.crate", packed)}))
    write("cargo/config.json", json.dumps({"dl": address + "/files/{crate}.crate"}))


def wheel_and_sdist() -> None:
    files = {
        "stocked.py": "",
        "stocked-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: stocked\nVersion: 1.0\n",
        "stocked-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "stocked-1.0.dist-info/RECORD": "",
    }
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    project = "[build-system]\nrequires = ['stocked']\nbuild-backend = 'stocked'"
    sdist = tarred({"stocked-1.0/pyproject.toml": project})
    listed = {"stocked-1.0-py3-none-any.whl": wheel.getvalue(), "stocked-1.0.tar.gz": sdist}
    links = [f'<a href="/files/{name}#sha256={write("files/" + name, it)}">{name}</a>' for name, it in listed.items()]
    write("simple/stocked/index.html", "\n".join(links))


def conda_package() -> None:
    index = {"name": "stocked", "version": "1.0", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    files = {"bin/stocked": "#!/bin/sh\necho in stock\n", "share/ballast": BALLAST}
    digests = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in files.items()}
    paths = [
        {"_path": name, "path_type": "hardlink", "sha256": digests[name], "size_in_bytes": len(text)}
        for name, text in files.items()
    ]
    info = {"info/index.json": json.dumps(index), "info/paths.json": json.dumps({"paths": paths, "paths_version": 1})}
    packed = tarred({**info, **files}, bzip2=True)
    name = "stocked-1.0-0.tar.bz2"
    record = {**index, "size": len(packed), "sha256": write(f"conda-forge/noarch/{name}", packed)}
    write("conda-forge/noarch/repodata.json", json.dumps({"packages": {name: record}}))


crate(sys.argv[1])
wheel_and_sdist()
conda_package()
