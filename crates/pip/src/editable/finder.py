"""Finds the modules of an editable install where a path is not enough. buildmend put this here.

What the build made is beside this file, and comes first. The JSON file of this name says where the sources are.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from importlib import machinery, util


class Finder:
    def __init__(self) -> None:
        with open(os.path.splitext(__file__)[0] + ".json", encoding="utf-8") as file:
            places = json.load(file)
        self.packages: dict[str, str | None] = places["packages"]
        self.modules: dict[str, str] = places["modules"]

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> machinery.ModuleSpec | None:
        if name in self.modules and os.path.isfile(self.modules[name]):
            return util.spec_from_file_location(name, self.modules[name])
        if name not in self.packages:
            return None
        built = os.path.join(os.path.dirname(__file__), *name.split("."))
        folders = [folder for folder in [built, self.packages[name]] if folder and os.path.isdir(folder)]
        for folder in folders:
            for suffix in [*machinery.EXTENSION_SUFFIXES, ".py"]:
                file = os.path.join(folder, f"__init__{suffix}")
                if os.path.isfile(file):
                    return util.spec_from_file_location(name, file, submodule_search_locations=folders)
        # It is a namespace, in which other packages may have parts.
        others = machinery.PathFinder.find_spec(name, path)
        if others and others.loader:
            return others
        folders += others.submodule_search_locations or [] if others else []
        spec = machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = list(dict.fromkeys(folders))
        return spec


sys.meta_path.insert(0, Finder())
