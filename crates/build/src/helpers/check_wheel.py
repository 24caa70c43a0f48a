"""Checks a wheel that is installed in a folder of its own, against the Python that runs this."""

from __future__ import annotations

import argparse
import ctypes
import importlib
import os
import re
import site
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import machinery, metadata, util
from pathlib import Path

# Careless wheels ship these at the top, and nobody imports them.
NOT_PRODUCTS = {"test", "tests", "testing", "docs", "doc", "examples", "benchmarks", "setup", "conftest", "bin"}
# Only a machine with a GPU has these.
DRIVER = re.compile(r"\b(lib(?:cuda|nvcuvid|nvoptix|nvidia-[\w-]+)\.so[.\d]*): cannot open shared object")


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


def module_in(wheel: metadata.Distribution, file: str) -> str | None:
    """The name of the compiled module that `file` is. None for a plain shared library, and for any other file."""
    suffix = next((suffix for suffix in machinery.EXTENSION_SUFFIXES if file.endswith(suffix)), None)
    if suffix is None or not re.fullmatch(r"[\w/]+", file[: -len(suffix)]):
        return None
    name, contents = file[: -len(suffix)].replace("/", "."), read(wheel, file) or b""
    name = re.sub(r"\.__init__$", "", name)
    signs = [f"{start}_{name.rpartition('.')[2]}\0".encode() for start in ["PyInit", "PyModExport"]]
    if suffix != ".so":
        # It was built for this Python, and is meant as a module even if its entry has the wrong name.
        signs += [b"PyInit", b"PyModule_Create", b"PyModuleDef_Init"]
    return name if any(sign in contents for sign in signs) else None


def top_modules(wheel: metadata.Distribution) -> list[str]:
    modules = set()
    for file in files_of(wheel):
        module = re.match(r"(\w+)(?:/.*\.(?:py|so)|\.py)$", file)
        if module:
            modules.add(module[1])
        elif "/" not in file:
            modules.add(module_in(wheel, file) or "")
    return sorted(modules - NOT_PRODUCTS - {""})


def stray_modules(wheel: metadata.Distribution) -> list[str]:
    """Plain Python that an extension's wheel took along, as `find_packages()` does in a folder of a larger project."""
    modules = [module_in(wheel, file) for file in files_of(wheel)]
    compiled = [module.split(".")[0] for module in modules if module]
    if not compiled:
        return []
    with_a_library = {file.split("/")[0] for file in files_of(wheel) if ".so" in file}
    products = [letters_of(name) for name in [wheel.metadata["Name"], *compiled]]
    strays = []
    for module in top_modules(wheel):
        name = letters_of(module)
        if module not in with_a_library and not any(name in product or product in name for product in products):
            strays.append(module)
    return strays


def letters_of(name: str) -> str:
    return re.sub(r"[-_.]", "", name).lower()


def put_first(folder: str) -> None:
    sys.path[0] = folder
    site.addsitedir(folder)
    os.environ["PATH"] = f"{folder}/bin:{os.environ['PATH']}"
    os.environ["PYTHONPATH"] = ":".join(filter(None, [folder, os.environ.get("PYTHONPATH")]))


def links_torch(wheel: metadata.Distribution) -> bool:
    libraries = (read(wheel, file) or b"" for file in files_of(wheel) if ".so" in file)
    return any(b"libtorch" in library or b"libc10" in library or b"libcudart" in library for library in libraries)


def passes_alone(check: Callable[[], None]) -> bool:
    """Runs it in a process of its own, where no module that was loaded earlier can supply what it lacks."""
    sys.stdout.flush()
    child = os.fork()
    if child == 0:
        status = 1
        try:
            check()
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)
    _, status = os.waitpid(child, 0)
    if os.WIFSIGNALED(status):
        sys.exit(128 + os.WTERMSIG(status))
    return status == 0


def load_library(path: str) -> None:
    """Fails only on a symbol that nothing defines. A missing library may be one that its package loads first."""
    try:
        ctypes.CDLL(path)
    except OSError as error:
        if "undefined symbol" in str(error):
            raise ImportError(str(error)) from None


def import_module(name: str, own: list[str], may_lack_modules: bool, library: str | None = None) -> None:
    print("importing", name, flush=True)
    try:
        importlib.import_module(name)
    except (ImportError, OSError) as error:
        driver = DRIVER.search(str(error))
        lacking = error.name.partition(".")[0] if isinstance(error, ModuleNotFoundError) and error.name else None
        is_of_torch = re.search(r"lib(?:torch|c10)\w*\.so: cannot open", str(error)) and not util.find_spec("torch")
        if driver:
            print(f"not loaded: {name}, which needs the GPU driver's {driver[1]}")
        elif may_lack_modules and (is_of_torch or lacking and lacking not in own):
            if library:
                load_library(library)
            print(f"not loaded: {name}, which needs the module {lacking or 'torch'}")
        else:
            raise


def import_stray(name: str, own: list[str], may_lack_modules: bool) -> None:
    try:
        import_module(name, own, may_lack_modules)
    except ImportError as error:
        print(f"not loaded: {name}, a stray package beside the extension: {error}")


def import_all(wheel: metadata.Distribution, named: list[str] | None, lacks_dependencies: bool) -> bool:
    """Imports the `named` modules or else all at the top, then loads each library that was built for this Python."""
    # An extension finds torch's libraries only once torch has loaded them, as its users will have.
    if links_torch(wheel) and util.find_spec("torch"):
        importlib.import_module("torch")
    own = top_modules(wheel)
    sys.meta_path.insert(0, WheelFirst(None, own))
    strays = [] if named else stray_modules(wheel)
    checks = [
        partial(import_stray if module in strays else import_module, module, own, lacks_dependencies)
        for module in named or own
    ]
    for file in sorted(files_of(wheel)):
        name, path = module_in(wheel, file), str(wheel.locate_file(file))
        if name is not None:
            # One that its package does not import may be for an optional dependency.
            checks.append(partial(import_module, name, own, True, path))
        elif file.endswith(tuple(suffix for suffix in machinery.EXTENSION_SUFFIXES if suffix != ".so")):
            checks.append(partial(load_beside_its_package, file.partition("/")[0], path))
    return all(passes_alone(check) for check in checks)


def load_beside_its_package(package: str, path: str) -> None:
    """For what was built as an extension and is opened as a library, like torch's operators."""
    print("loading", os.path.basename(path), flush=True)
    with suppress(ImportError, OSError, ValueError):
        importlib.import_module(package)
    load_library(path)


class Counter:
    """A pytest plugin that counts the tests that ran, whatever the project has pytest print."""

    def __init__(self) -> None:
        self.tests = 0

    def pytest_runtest_logreport(self, report: object) -> None:
        was_skipped = getattr(report, "skipped", False) and not hasattr(report, "wasxfail")
        self.tests += getattr(report, "when", None) == "call" and not was_skipped


class WheelFirst:
    """Finds the wheel's modules before an editable install's finder does, in `folders` or else on the path."""

    def __init__(self, folders: list[str] | None, modules: list[str]) -> None:
        self.folders, self.modules = folders, modules

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> machinery.ModuleSpec | None:
        if name.partition(".")[0] not in self.modules:
            return None
        return machinery.PathFinder.find_spec(name, self.folders if path is None else path)


def run_tests(folder: str, modules: list[str]) -> int:
    no_tests_found, counter = 5, Counter()
    options = ["-p", "no:cacheprovider"]
    packages = [Path(root, module) for root in [".", "src", "lib", "python"] for module in modules]
    # In its own mode, pytest would import a test within a package by that package's name, and so from the wheel.
    if any(any(package.rglob(name)) for package in packages for name in ["test_*.py", "*_test.py", "conftest.py"]):
        options.append("--import-mode=importlib")
    # pytest puts the source's folders first on the path.
    sys.meta_path.insert(0, WheelFirst([folder], modules))
    status = int(importlib.import_module("pytest").main(options, plugins=[counter]))
    print(f"Ran {counter.tests} tests")
    return 0 if status == no_tests_found else status


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("check", choices=["metadata", "conflicts", "bytecode", "imports", "test"])
    parser.add_argument("folder")
    for option in ["--name", "--version", "--imports", "--distribution"]:
        parser.add_argument(option)
    parser.add_argument("--lacks-dependencies", action="store_true")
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
        if named == "":
            return 0
        modules = named.split(",") if named else None
        return 0 if import_all(wheel, modules, arguments.lacks_dependencies) else 1
    for fault in faults:
        print("error:", fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
