"""Loads each compiled module of this Python's packages in a process of its own, and prints what went wrong as JSON.

A package is imported once, and the process then forks for each thing in it.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import mmap
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import machinery, metadata, util
from typing import NamedTuple

SECONDS_FOR_ONE = 240
# An ELF file's names of libraries and symbols come before its code.
HEAD = 32 << 20
NO_PRODUCTS = {"test", "tests", "docs", "examples", "benchmarks", "build"}
REPORT = os.dup(1)


class Compiled(NamedTuple):
    package: str
    module: str
    path: str
    # "module", "library" for one that torch opens, or the version of the other Python that it is for.
    kind: str
    needs_torch: bool
    # Whether its wheel is one for any Linux, which has to bring all that it cannot do without.
    is_portable: bool


def report(**fields: object) -> None:
    os.write(REPORT, f"\n@loaded {json.dumps(fields)}\n".encode())


def top_modules(distribution: metadata.Distribution) -> set[str]:
    listed = distribution.read_text("top_level.txt")
    if listed:
        return set(listed.split())
    names = {re.sub(r"[-.]", "_", distribution.metadata["Name"]).lower()}
    for file in distribution.files or []:
        for folder in file.read_text().splitlines() if file.suffix == ".pth" else []:
            inside = os.listdir(folder) if os.path.isdir(folder) else []
            names.update(name for name in inside if os.path.isfile(os.path.join(folder, name, "__init__.py")))
    return names


def shared_objects_under(module: str) -> Iterator[tuple[str, str]]:
    spec = util.find_spec(module)
    if spec and spec.origin and spec.origin.endswith(".so") and not spec.submodule_search_locations:
        yield os.path.basename(spec.origin), spec.origin
    for top in spec.submodule_search_locations or [] if spec else []:
        for folder, folders, files in os.walk(top):
            folders[:] = [name for name in folders if name.isidentifier() and name != "build"]
            for path in (os.path.join(folder, file) for file in files if file.endswith(".so")):
                yield os.path.join(module, os.path.relpath(path, top)), path


def shared_objects(distribution: metadata.Distribution) -> dict[str, str]:
    """Each by its path in the wheel, with where it is."""
    record = distribution.read_text("RECORD")
    listed = re.findall(r"^([^,\n]+\.so),", record or "", re.MULTILINE)
    found = {file: str(distribution.locate_file(file)) for file in listed}
    is_editable = re.search(r'"editable":\s*true', distribution.read_text("direct_url.json") or "")
    if record is None or is_editable:
        namespaces = (distribution.read_text("namespace_packages.txt") or "").split()
        for module in sorted(top_modules(distribution) - set(namespaces)):
            for file, path in shared_objects_under(module) if module.isidentifier() else []:
                found.setdefault(file, path)
    return found


def signs_in(path: str, signs: list[str]) -> set[str]:
    with suppress(OSError, ValueError), open(path, "rb") as file:  # noqa: SIM117
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
            return {sign for sign in signs if contents.find(sign.encode(), 0, HEAD) >= 0}
    return set()


def compiled_in(package: str, distribution: metadata.Distribution) -> list[Compiled]:
    own, foreign = [], []
    tags = distribution.read_text("WHEEL") or ""
    for file, path in sorted(shared_objects(distribution).items()):
        parts = re.fullmatch(r"([\w/]+)(\.[^/]*)", file)
        if not parts or file.partition("/")[0] in NO_PRODUCTS:
            continue
        module, suffix = re.sub(r"/__init__$", "", parts[1]).replace("/", "."), parts[2]
        entries = [f"{start}_{module.rpartition('.')[2]}\0" for start in ["PyInit", "PyModExport"]]
        signs = signs_in(path, [*entries, "libtorch", "libc10", "libcudart"])
        links_torch = bool(signs & {"libtorch", "libc10"})
        needs_torch = links_torch or "libcudart" in signs
        compiled = partial(Compiled, package, module, path, needs_torch=needs_torch, is_portable="manylinux" in tags)
        other_python = re.match(r"\.cpython-(\d)(\d+[a-z]*)-", suffix)
        if suffix not in machinery.EXTENSION_SUFFIXES:
            if other_python:
                foreign.append(compiled(kind=f"{other_python[1]}.{other_python[2]}"))
        elif signs & set(entries) or not os.path.exists(path):
            own.append(compiled(kind="module"))
        elif links_torch and package != "torch":
            own.append(compiled(kind="library"))
    # A wheel for any Python may carry modules for several, and do without them on the rest.
    if "-none-" in tags or any(each.kind == "module" for each in own):
        return own
    return own + foreign


class Loader:
    """Watches each load of a shared object, since a package may hide that one failed, or crash in it."""

    def __init__(self, everything: list[Compiled]) -> None:
        self.by_path = {os.path.realpath(each.path): each for each in everything}
        self.failures: list[tuple[Compiled, BaseException]] = []
        # Shared with the parent process, which reads it after a crash.
        self.loading = mmap.mmap(-1, 4096)
        for kind, method in [
            (machinery.ExtensionFileLoader, "create_module"),
            (machinery.ExtensionFileLoader, "exec_module"),
            (ctypes.CDLL, "__init__"),
        ]:
            setattr(kind, method, self.watched(getattr(kind, method)))

    def watched(self, load: Callable[..., object]) -> Callable[..., object]:
        def watching(own: object, *arguments: object, **options: object) -> object:
            path = getattr(own, "path", None) if isinstance(own, machinery.ExtensionFileLoader) else None
            path = os.path.realpath(str(path or next(iter(arguments), "")))
            outer = self.loading[:]
            self.loading[:] = os.fsencode(path)[:4096].ljust(4096, b"\0")
            try:
                return load(own, *arguments, **options)
            except BaseException as error:
                if path in self.by_path:
                    self.failures.append((self.by_path[path], error))
                raise
            finally:
                self.loading[:] = outer

        return watching

    def alone(self, name: str, members: list[Compiled], work: Callable[[], None]) -> None:
        """Runs it in a process of its own, and reports a crash of that."""
        outer, self.loading = self.loading, mmap.mmap(-1, 4096)
        child = os.fork()
        if child == 0:
            try:
                work()
                self.loading[:4] = b"done"
            finally:
                os._exit(0)
        _, status = os.waitpid(child, 0)
        last, self.loading = os.fsdecode(self.loading[:].rstrip(b"\0")), outer
        if last.startswith("done"):
            return
        culprit = self.by_path.get(last)
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) not in [signal.SIGALRM, signal.SIGKILL]:
            self.report(name, members, culprit, "crash", f"it crashes with {signal.Signals(os.WTERMSIG(status)).name}")
        else:
            self.report(name, members, None, "unfinished", "its import was cut short, or took too long")

    def report(self, name: str, members: list[Compiled], culprit: Compiled | None, stage: str, error: str) -> None:
        failed = culprit or members[0]._replace(module=name, path="")
        report(**failed._asdict(), stage=stage, error=error[:1500], wanted_by=members[0].package)

    def attempt(self, name: str, members: list[Compiled], load: Callable[[], object]) -> bool:
        earlier = len(self.failures)
        signal.alarm(SECONDS_FOR_ONE)
        try:
            load()
            return True
        except BaseException as error:
            # A second try at a module may fail in another way than the first, which a package has swallowed.
            own = [failure for failure in self.failures if failure[0].module == name]
            innermost = [failure for failure in self.failures[earlier:] if is_behind(failure[1], error)]
            hidden = [failure for failure in self.failures[earlier:] if failure[0].package == members[0].package]
            suspects = own or innermost or hidden
            culprit, cause = suspects[0] if suspects else (None, error)
            stage = "shared-object" if culprit else "subpackage" if "." in name else "package"
            if culprit and culprit.module == name and "." in name and self.failures[earlier:][:1] == own[:1]:
                stage = "unused-module"
            self.report(name, members, culprit, stage, f"{type(cause).__name__}: {cause}")
            return False
        finally:
            signal.alarm(0)

    def visit(self, name: str, members: list[Compiled]) -> None:
        """Loads `name`, and then each of the `members` below it by itself."""
        itself = next((each for each in members if each.module == name), None)
        if itself and itself.kind == "library":
            load: Callable[[], object] = partial(ctypes.CDLL, itself.path)
        else:
            load = partial(importlib.import_module, name)
        if not self.attempt(name, members, load):
            return
        if itself:
            report(**itself._asdict(), stage="loaded", error="", wanted_by=itself.package)
        self.visit_all_below(name, [each for each in members if each is not itself])

    def visit_all_below(self, name: str, members: list[Compiled]) -> None:
        depth = name.count(".") + 2 if name else 1
        groups: dict[str, list[Compiled]] = {}
        for each in members:
            groups.setdefault(".".join(each.module.split(".")[:depth]), []).append(each)
        for part, group in groups.items():
            self.alone(part, group, partial(self.visit, part, group))

    def check(self, members: list[Compiled]) -> None:
        # An extension finds torch's libraries only once torch has loaded them, as its users will have.
        if any(each.needs_torch for each in members) and members[0].package != "torch" and util.find_spec("torch"):
            self.alone("torch", members, partial(self.check_after_torch, members))
        else:
            self.visit_all_below("", members)

    def check_after_torch(self, members: list[Compiled]) -> None:
        try:
            importlib.import_module("torch")
        except Exception:
            self.report(members[0].module, members, None, "unfinished", "it needs torch, which does not load")
            return
        self.visit_all_below("", members)


def is_behind(cause: BaseException, error: BaseException) -> bool:
    link: BaseException | None = error
    for _ in range(100):
        if link is None or link is cause:
            break
        link = link.__cause__ or link.__context__
    return link is cause


def everything_compiled() -> list[Compiled]:
    everything, seen = [], set()
    for distribution in metadata.distributions():
        package = re.sub(r"[-_.]+", "-", distribution.metadata["Name"] or "").lower()
        if not package or package in seen:
            continue
        seen.add(package)
        try:
            everything += compiled_in(package, distribution)
        except Exception as error:
            unknown = Compiled(package, package, "", "module", False, False)._asdict()
            report(**unknown, stage="unfinished", error=f"its files were not found: {error}", wanted_by=package)
    return everything


def main() -> None:
    del sys.path[0]
    for stream in [1, 2]:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    # The environment is read-only, and without this each process would compile its Python files again.
    sys.pycache_prefix, sys.dont_write_bytecode = tempfile.mkdtemp(), False
    named, everything = sys.argv[1:], everything_compiled()
    loader = Loader(everything)
    packages: dict[str, list[Compiled]] = {}
    for each in everything:
        if named and each.package not in named:
            continue
        if each.kind in ["module", "library"]:
            packages.setdefault(each.package, []).append(each)
        else:
            loader.report(each.module, [each], each, "other-python", f"it was built for Python {each.kind}")
    running, most = 0, min(len(os.sched_getaffinity(0)), 8)
    for members in sorted(packages.values(), key=len, reverse=True):
        if running == most:
            os.wait()
            running -= 1
        if os.fork() == 0:
            try:
                loader.check(members)
            finally:
                os._exit(0)
        running += 1
    for _ in range(running):
        os.wait()
    os.write(REPORT, b"\n@finished\n")


if __name__ == "__main__":
    main()
