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
from collections.abc import Callable, Sequence
from importlib import machinery, util
from types import ModuleType, SimpleNamespace

HAS_CUDA_CODE = False
# SETTINGS


@functools.lru_cache(maxsize=None)
def require_a_toolkit() -> None:
    """Without one, the script would take its other branch in silence."""
    root = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda"
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=f"{root}/bin")
    if nvcc is None or subprocess.run([nvcc, "--version"], capture_output=True, check=False).returncode != 0:
        advice = "an empty CUDA_VISIBLE_DEVICES builds for the CPU alone"
        print(f"error: this torch has CUDA, and nvcc was not found; {advice}", file=sys.stderr, flush=True)
        # A script may catch any exception.
        os._exit(1)


def capabilities() -> list[tuple[int, int]]:
    named = re.findall(r"(\d+)\.(\d)", os.environ.get("TORCH_CUDA_ARCH_LIST", ""))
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


def adapt(torch: ModuleType) -> None:
    if not getattr(getattr(torch, "version", None), "cuda", None) or not hasattr(torch, "cuda"):
        return
    if HAS_CUDA_CODE:
        require_a_toolkit()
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
run_the_hidden_sitecustomize()
