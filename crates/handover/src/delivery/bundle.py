"""Runs auditwheel on a wheel, under a policy that leaves out just the libraries that are named."""

from __future__ import annotations

import json
import os
import platform
import shutil
import sys
from importlib import metadata
from pathlib import Path


def main() -> None:
    wheel, folder, *left_out = sys.argv[1:]
    # Its own policies take X11, GLib and others for granted, which a server does not have. It has no option for that.
    copy = shutil.copytree(str(metadata.distribution("auditwheel").locate_file("auditwheel")), "/tmp/auditwheel")
    policies = Path(copy, "policy", "manylinux-policy.json")
    linux, oldest, *_ = json.loads(policies.read_text())
    oldest.update(symbol_versions={platform.machine(): {}}, lib_whitelist=left_out, blacklist={})
    policies.write_text(json.dumps([linux, oldest]))
    # The wheel is for this machine, so its tag must not come to promise more.
    options = ["--no-update-tags", "--disable-isa-ext-check", "--wheel-dir", folder, wheel]
    os.chdir("/tmp")
    os.execv(sys.executable, [sys.executable, "-m", "auditwheel", "repair", *options])


if __name__ == "__main__":
    main()
