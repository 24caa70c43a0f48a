"""Prints, as one line of JSON, what this interpreter is and holds. It imports none of its packages."""

from __future__ import annotations

import json
import platform
import re
import sys
from importlib import metadata, util
from pathlib import Path


def torch() -> dict[str, str | None] | None:
    spec = util.find_spec("torch")
    if spec is None or spec.origin is None:
        return None
    facts = Path(spec.origin).with_name("version.py")
    text = facts.read_text() if facts.is_file() else ""
    found = dict(re.findall(r"""^(__version__|cuda)\b.*= ['"](.+)['"]""", text, re.MULTILINE))
    return {"version": found.get("__version__", "unknown"), "cuda": found.get("cuda"), "site": str(facts.parent.parent)}


def installed() -> dict[str, str]:
    named = [(each.metadata["Name"], each.version) for each in metadata.distributions()]
    # Of two with one name, Python imports the first.
    return {re.sub(r"[-_.]+", "-", name).lower(): version for name, version in reversed(named) if name and version}


version = platform.python_version()
print(json.dumps({"executable": sys.executable, "version": version, "installed": installed(), "torch": torch()}))
