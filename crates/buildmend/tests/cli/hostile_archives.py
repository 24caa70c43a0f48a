"""Writes archives that try to reach the folder named by the argument, or to fill the disk."""

from __future__ import annotations

import io
import sys
import tarfile
import zipfile
from pathlib import Path

OUTSIDE = sys.argv[1]
GIB = 1 << 30


def tar(name: str, *members: tuple[str, bytes, str]) -> None:
    """Each member is a path, a type, and a file's text or a link's target."""
    with tarfile.open(name, "w") as archive:
        for path, kind, text in members:
            member = tarfile.TarInfo(path)
            member.type = kind
            if kind == tarfile.REGTYPE:
                member.size = len(text)
            else:
                member.linkname = text
            archive.addfile(member, io.BytesIO(text.encode()))


FILE, LINK, HARD_LINK = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE
tar("through-link.tar", ("door", LINK, OUTSIDE), ("door/planted", FILE, "x"))
tar("hard-link.tar", ("twin", HARD_LINK, f"{OUTSIDE}/private"), ("twin", FILE, "x"))
tar("linked-manifest.tar", ("Cargo.toml", LINK, f"{OUTSIDE}/private"))
tar("linked-top.tar", ("top", LINK, OUTSIDE))
tar("peeking.tar", ("peek", LINK, f"{OUTSIDE}/private"), ("Makefile", FILE, "all:\n\tcat peek\n"))

huge = tarfile.TarInfo("huge")
huge.size = 33 * GIB
Path("huge.tar").write_bytes(huge.tobuf(tarfile.GNU_FORMAT))

with zipfile.ZipFile("climbing.zip", "w") as climbing:
    climbing.writestr("../../../../outside/planted", "x")

with zipfile.ZipFile("through-link.zip", "w") as through_link:
    door = zipfile.ZipInfo("door")
    door.external_attr = 0o120777 << 16
    through_link.writestr(door, OUTSIDE)
    through_link.writestr("door/planted", "x")

# The sizes are changed in the index at the end. Flag 8 is set by writers that cannot seek, and hides a size from some.
for name, count, size in [("huge.zip", 17, 2 * GIB - 1), ("understated.zip", 1, 1)]:
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as lying:
        for number in range(count):
            lying.writestr(str(number), "x" * 100_000)
        for entry in lying.infolist():
            entry.file_size = size
            entry.flag_bits |= 8
