"""Loaded as sitecustomize beside a CUDA torch, so that a build script does as it would on a machine with a GPU.

Such scripts ask torch whether there is one, and otherwise leave their CUDA code out. Only the project's own code is
told that there is: torch and other installed packages would go on to use it.
"""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib import machinery, util
from pathlib import Path
from types import ModuleType, SimpleNamespace

HAS_CUDA_CODE = False
DROPS_UNKNOWN_GPUS = False
LINKS_TORCHS_CUDA = False
# SETTINGS
ARCHITECTURES = "TORCH_CUDA_ARCH_LIST"


def ask_nvcc(option: str) -> str | None:
    root = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda"
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=f"{root}/bin")
    if nvcc is None:
        return None
    answer = subprocess.run([nvcc, option], capture_output=True, text=True, check=False)
    return answer.stdout if answer.returncode == 0 else None


@functools.lru_cache(maxsize=None)
def require_a_toolkit() -> None:
    """Without one, the script would take its other branch in silence."""
    if ask_nvcc("--version") is None:
        advice = "an empty CUDA_VISIBLE_DEVICES builds for the CPU alone"
        print(f"error: this torch has CUDA, and nvcc was not found; {advice}", file=sys.stderr, flush=True)
        # A script may catch any exception.
        os._exit(1)


def capabilities() -> list[tuple[int, int]]:
    named = re.findall(r"(\d+)\.(\d)", os.environ.get(ARCHITECTURES, ""))
    return [(int(major), int(minor)) for major, minor in named] or [(7, 5)]


def is_available() -> bool:
    require_a_toolkit()
    return True


def device_count() -> int:
    require_a_toolkit()
    return len(capabilities())


def current_device() -> int:
    return 0


def get_device_capability(device: object = None) -> tuple[int, int]:
    index = device if isinstance(device, int) else 0
    major, minor = capabilities()[index]
    print(f"the build asked which GPU there is, and was told compute capability {major}.{minor}", file=sys.stderr)
    return major, minor


def get_device_name(device: object = None) -> str:
    return "NVIDIA GPU"


def get_device_properties(device: object = None) -> SimpleNamespace:
    major, minor = get_device_capability(device)
    return SimpleNamespace(major=major, minor=minor, name=get_device_name(device))


def answer_the_project(cuda: ModuleType, stand_in: Callable[..., object]) -> None:
    own = getattr(cuda, stand_in.__name__, stand_in)

    @functools.wraps(own)
    def answer(*arguments: object, **named: object) -> object:
        is_installed = "-packages/" in sys._getframe(1).f_code.co_filename
        return (own if is_installed else stand_in)(*arguments, **named)

    setattr(cuda, stand_in.__name__, answer)


def drop_unknown_gpus() -> None:
    """A list that the script sets keeps those that nvcc knows, and gains those that the build was asked for."""
    asked = os.environ.get(ARCHITECTURES, "").replace(";", " ").split()
    set_variable = type(os.environ).__setitem__

    def set_known(variables: os._Environ[str], name: str, value: str) -> None:
        if name == ARCHITECTURES:
            known = re.findall(r"compute_(\d+)", ask_nvcc("--list-gpu-arch") or "")
            named = value.replace(";", " ").split()
            kept = [each for each in named if re.sub(r"\D", "", each) in known]
            value = ";".join(dict.fromkeys(kept + asked))
        set_variable(variables, name, value)

    os.environ.__class__ = type("Variables", (type(os.environ),), {"__setitem__": set_known})


def link_torchs_cuda(site: Path) -> None:
    """NVIDIA's wheels have each library only under the name with its version, which a linker does not look for."""
    folder = Path(tempfile.mkdtemp())
    for library in site.glob("nvidia/*/lib/lib*.so.*"):
        link = folder / re.sub(r"\.so\..*", ".so", library.name)
        if not link.is_symlink():
            link.symlink_to(library)
    os.environ["LIBRARY_PATH"] = ":".join(filter(None, [os.environ.get("LIBRARY_PATH"), str(folder)]))


def adapt(torch: ModuleType) -> None:
    if not getattr(getattr(torch, "version", None), "cuda", None) or not hasattr(torch, "cuda"):
        return
    if HAS_CUDA_CODE:
        require_a_toolkit()
    if LINKS_TORCHS_CUDA and torch.__file__:
        link_torchs_cuda(Path(torch.__file__).parent.parent)
    if torch.cuda.is_available():
        return
    stand_ins: list[Callable[..., object]] = [is_available, device_count, current_device]
    stand_ins += [get_device_capability, get_device_name, get_device_properties]
    for stand_in in stand_ins:
        answer_the_project(torch.cuda, stand_in)


class AdaptTorch:
    """Finds torch as the other finders would, and adapts it once it is loaded."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> machinery.ModuleSpec | None:
        if name != "torch":
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_and_adapt(module: ModuleType) -> None:
            load(module)
            adapt(module)

        vars(spec.loader)["exec_module"] = load_and_adapt
        return spec


def run_the_hidden_sitecustomize() -> None:
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(util.module_from_spec(spec))


# An empty list is CUDA's own way to say that no GPU is to be used.
if os.environ.get("CUDA_VISIBLE_DEVICES") not in ["", "-1"]:
    sys.meta_path.insert(0, AdaptTorch())
if DROPS_UNKNOWN_GPUS:
    drop_unknown_gpus()
run_the_hidden_sitecustomize()
