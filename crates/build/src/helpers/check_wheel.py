"""Checks a wheel that is installed in a folder of its own, against the Python that runs this."""

from __future__ import annotations

import argparse
import importlib
import os
import re
import site
import sys
from collections.abc import Iterator, Sequence
from importlib import machinery, metadata, util
from pathlib import Path

# Careless wheels ship these at the top, and nobody imports them.
NOT_PRODUCTS = {"test", "tests", "testing", "docs", "doc", "examples", "benchmarks", "setup", "conftest", "bin"}


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def files_of(distribution: metadata.Distribution) -> set[str]:
    return {str(file) for file in distribution.files or [] if ".dist-info/" not in str(file)}


def wrong_metadata(wheel: metadata.Distribution, name: str | None, version: str | None) -> Iterator[str]:
    if name and normalised(name) != normalised(wheel.metadata["Name"]):
        yield f"the wheel's name is {wheel.metadata['Name']}, and the recipe says {name}"
    if version and version != wheel.version:
        yield f"the wheel's version is {wheel.version}, and the recipe says {version}"


def conflicts(wheel: metadata.Distribution) -> Iterator[str]:
    own = files_of(wheel)
    for other in metadata.distributions():
        name = other.metadata["Name"] or ""
        # Installing the wheel replaces an older release of it, and namespace packages share their __init__.py.
        if normalised(name) != normalised(wheel.metadata["Name"]):
            for file in sorted(own & files_of(other)):
                if read(wheel, file) != read(other, file):
                    yield f"the wheel would overwrite {file}, which belongs to {name} {other.version}"


def read(distribution: metadata.Distribution, file: str) -> bytes | None:
    path = str(distribution.locate_file(file))
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as stream:
        return stream.read()


def bytecode(wheel: metadata.Distribution) -> Iterator[str]:
    for file in sorted(files_of(wheel)):
        if file.endswith((".pyc", ".pyo")):
            yield f"the wheel holds stray bytecode: {file}"


def top_modules(wheel: metadata.Distribution) -> list[str]:
    modules = (re.match(r"(\w+)(?:/.*\.(?:py|so)|\.py|(?:\.[\w-]+)?\.so)$", file) for file in files_of(wheel))
    return sorted({module[1] for module in modules if module} - NOT_PRODUCTS)


def put_first(folder: str) -> None:
    sys.path[0] = folder
    site.addsitedir(folder)
    os.environ["PATH"] = f"{folder}/bin:{os.environ['PATH']}"
    os.environ["PYTHONPATH"] = ":".join(filter(None, [folder, os.environ.get("PYTHONPATH")]))


def links_torch(wheel: metadata.Distribution) -> bool:
    libraries = (read(wheel, file) or b"" for file in files_of(wheel) if ".so" in file)
    return any(b"libtorch" in library or b"libc10" in library or b"libcudart" in library for library in libraries)


def import_all(wheel: metadata.Distribution, modules: list[str]) -> None:
    # An extension finds torch's libraries only once torch has loaded them, as its users will have.
    if links_torch(wheel) and util.find_spec("torch"):
        importlib.import_module("torch")
    for module in modules:
        print("importing", module)
        importlib.import_module(module)


class Counter:
    """A pytest plugin that counts the tests that ran, whatever the project has pytest print."""

    def __init__(self) -> None:
        self.tests = 0

    def pytest_runtest_logreport(self, report: object) -> None:
        was_skipped = getattr(report, "skipped", False) and not hasattr(report, "wasxfail")
        self.tests += getattr(report, "when", None) == "call" and not was_skipped


class WheelFirst:
    """Finds the wheel's modules in the wheel, though pytest puts the source's folders first on the path."""

    def __init__(self, folder: str, modules: list[str]) -> None:
        self.folder, self.modules = folder, modules

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> machinery.ModuleSpec | None:
        return machinery.PathFinder.find_spec(name, [self.folder]) if name in self.modules else None


def run_tests(folder: str, modules: list[str]) -> int:
    no_tests_found, counter = 5, Counter()
    options = ["-p", "no:cacheprovider"]
    packages = [Path(root, module) for root in [".", "src", "lib", "python"] for module in modules]
    # In its own mode, pytest would import a test within a package by that package's name, and so from the wheel.
    if any(any(package.rglob(name)) for package in packages for name in ["test_*.py", "*_test.py", "conftest.py"]):
        options.append("--import-mode=importlib")
    sys.meta_path.insert(0, WheelFirst(folder, modules))
    status = int(importlib.import_module("pytest").main(options, plugins=[counter]))
    print(f"Ran {counter.tests} tests")
    return 0 if status == no_tests_found else status


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("check", choices=["metadata", "conflicts", "bytecode", "imports", "test"])
    parser.add_argument("folder")
    for option in ["--name", "--version", "--imports", "--distribution"]:
        parser.add_argument(option)
    arguments = parser.parse_args()
    installed = metadata.distributions(path=[arguments.folder])
    wheel = next(each for each in installed if arguments.distribution in [None, normalised(each.metadata["Name"])])

    faults: list[str] = []
    if arguments.check == "metadata":
        faults.extend(wrong_metadata(wheel, arguments.name, arguments.version))
    elif arguments.check == "conflicts":
        faults.extend(conflicts(wheel))
    elif arguments.check == "bytecode":
        faults.extend(bytecode(wheel))
    else:
        put_first(arguments.folder)
        if arguments.check == "test":
            return run_tests(arguments.folder, top_modules(wheel))
        named = arguments.imports
        import_all(wheel, top_modules(wheel) if named is None else [module for module in named.split(",") if module])
    for fault in faults:
        print("error:", fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
