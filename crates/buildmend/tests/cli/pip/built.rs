//! What is installed is what was built, and all of it loads.

use super::ready_wheels::{small_wheel, wheel};
use super::{pip, publish, with_a_venv};
use crate::support::{Place, each};

/// As much of a CUDA torch as a build script meets. Its extensions are compiled by nvcc for real.
pub(crate) fn torch_with_cuda(place: &Place) {
    let extension = r#"
import os, shutil, subprocess, setuptools, setuptools.command.build_ext, torch
assert not torch.cuda.is_available(), "torch itself must not be told that there is a GPU"
CUDA_HOME = os.environ.get("CUDA_HOME") if shutil.which("nvcc") else None
CppExtension = CUDAExtension = setuptools.Extension
class BuildExtension(setuptools.command.build_ext.build_ext):
    def build_extension(self, extension):
        for source in [each for each in extension.sources if each.endswith(".cu")]:
            first = os.environ["TORCH_CUDA_ARCH_LIST"][:3].replace(".", "")
            subprocess.run(["nvcc", "-ptx", f"-arch=compute_{first}", source], check=True)
            extension.sources.remove(source)
        super().build_extension(extension)
"#;
    let files = [
        ("torch/__init__.py", "from . import cuda, version"),
        ("torch/version.py", "__version__ = '2.7.0'\ncuda = '12.9'"),
        ("torch/cuda.py", "def is_available(): return False"),
        ("torch/utils/cpp_extension.py", extension),
    ];
    wheel(place, "torch-2.7.0.post99", "", &files);
}

/// A module whose entry runs `body` first.
pub(super) fn module(name: &str, body: &str) -> String {
    format!(
        "#include <Python.h>\nint elsewhere(void);\nstatic PyModuleDef d = {{PyModuleDef_HEAD_INIT, \"{name}\"}};\n\
         PyMODINIT_FUNC PyInit_{name}(void) {{ PyObject *m = PyModule_Create(&d); {body}; return m; }}\n"
    )
}

#[test]
fn the_wheel_that_was_built_is_installed_whatever_other_wheel_there_is() {
    let place = with_a_venv();
    publish(&place, "mine", "", "VERSION = 'built'", "");
    small_wheel(&place, "mine-1.0+cu128", "");
    place.write(&[(
        "index/mine/index.html",
        "<a href='mine-1.0%2Bcu128-py3-none-any.whl'>a</a>",
    )]);
    place.shell("mv links/*.whl index/mine").exits(0);
    wheel(&place, "mine-1.0", "", &[("mine.py", "VERSION = 'older'")]);
    place
        .shell("mv links/mine-1.0-py3-none-any.whl links/mine-1.0-1-py3-none-any.whl; mkdir empty")
        .exits(0);
    let mut installed = Vec::new();
    for arguments in [
        "--no-index -f links ./mine-1.0",
        "-i empty --extra-index-url index ./mine-1.0",
        "--no-index -f links --no-binary mine mine",
    ] {
        place
            .shell("rm -rf venv/lib/*/site-packages/mine*")
            .exits(0);
        assert_eq!(
            each(
                &pip(&place, &format!("install --no-cache-dir {arguments}")).passed()["built"],
                "name"
            ),
            ["mine"]
        );
        installed.push(
            place
                .shell("venv/bin/python -c 'import mine; print(mine.VERSION)'")
                .stdout,
        );
    }
    assert_eq!(installed, ["built\n"; 3]);
}

#[test]
fn every_compiled_module_is_loaded_by_itself() {
    let place = with_a_venv();
    let compile = r#"
import glob, subprocess, sys, sysconfig
def cc(source, out, *more): subprocess.run(["cc", "-shared", "-fPIC", "-I" + sysconfig.get_path("include"), source, "-o", out, *more], check=True)
if sys.argv[1] == "wheel":
    cc("lib/driver.c", "libcuda.so.1", "-Wl,-soname,libcuda.so.1")
    cc("lib/driver.c", "libgone.so.1", "-Wl,-soname,libgone.so.1")
    for name in glob.glob("lib/plugin.c"):
        cc(name, "contents/libplugin.so", "-Wl,--no-as-needed", "libgone.so.1")
    for name in glob.glob("*.c"):
        cc(name, "contents/parts/" + name[:-2] + sysconfig.get_config_var("EXT_SUFFIX"), *["libcuda.so.1"] * (name == "gpu.c"))
"#;
    publish(&place, "own", "", "", compile);
    let made_global = "#include <dlfcn.h>\nint elsewhere(void) { return 0; }\n".to_owned()
        + &module(
            "first",
            "Dl_info own; dladdr(elsewhere, &own); dlopen(own.dli_fname, RTLD_NOW | RTLD_GLOBAL)",
        );
    place.write(&[
        ("own-1.0/contents/parts/__init__.py", ""),
        ("own-1.0/lib/driver.c", "int elsewhere(void) { return 0; }"),
        (
            "own-1.0/first.c",
            &format!("#define _GNU_SOURCE\n{made_global}"),
        ),
        ("own-1.0/gpu.c", &module("gpu", "elsewhere()")),
        (
            "own-1.0/optional.c",
            &module(
                "optional",
                "if (!PyImport_ImportModule(\"scipy\")) return NULL",
            ),
        ),
        ("own-1.0/operators.c", "int add(void) { return 0; }"),
        ("own-1.0/second.c", &module("second", "elsewhere()")),
    ]);
    let outcome = pip(&place, "install --no-cache-dir --no-index ./own-1.0").failed();
    let message = each(&outcome["failed"], "message")[0];
    assert!(
        message.contains("parts/second.") && message.ends_with("undefined symbol: elsewhere"),
        "{message}"
    );

    // A plain library is no module.
    place.write(&[(
        "own-1.0/lib/plugin.c",
        "int of_its_host(void);\nint run(void) { return of_its_host(); }",
    )]);
    place.shell("rm own-1.0/second.c").exits(0);
    let ran = place
        .run(&[
            "pip",
            "install",
            "--no-cache-dir",
            "--no-index",
            "./own-1.0",
        ])
        .exits(0);
    assert!(
        ran.stderr.contains(
            "own 1.0: left out: the import of parts.optional, which needs the module scipy"
        ),
        "{}",
        ran.stderr
    );
    assert!(
        ran.stderr
            .contains("own 1.0: it needs libgone.so.1, which this machine lacks"),
        "{}",
        ran.stderr
    );
    let has_a_driver = place
        .shell("python3 -c 'import ctypes; ctypes.CDLL(\"libcuda.so.1\")'")
        .code
        == 0;
    assert!(
        has_a_driver
            || ran
                .stderr
                .contains("parts.gpu, which needs the GPU driver's libcuda.so.1"),
        "{}",
        ran.stderr
    );
}

#[test]
fn beside_a_cuda_torch_a_script_that_asks_for_a_gpu_builds_its_cuda_code() {
    needs_namespaces!();
    let place = with_a_venv();
    torch_with_cuda(&place);
    let setup = r#"import setuptools, torch
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CppExtension, CUDAExtension
if torch.cuda.is_available() and CUDA_HOME:
    extension = CUDAExtension("gate", ["m.c", "k.cu"], define_macros=[("GPU", "%d%d" % torch.cuda.get_device_capability())])
else:
    extension = CppExtension("gate", ["m.c"], define_macros=[("GPU", "0")])
setuptools.setup(name="gate", version="1", ext_modules=[extension], cmdclass={"build_ext": BuildExtension})"#;
    place.write(&[
        ("gate/setup.py", setup),
        (
            "gate/m.c",
            &module("gate", "PyModule_AddIntConstant(m, \"gpu\", GPU)"),
        ),
        ("gate/k.cu", "__global__ void clear(float *x) { *x = 0; }"),
    ]);
    let gpu = || {
        place
            .shell("venv/bin/python -P -c 'import gate; print(gate.gpu)'")
            .exits(0)
            .stdout
    };
    pip(&place, "install --no-index -f links torch").passed();
    let outcome = pip(&place, "install --no-cache-dir ./gate").passed();
    assert_ne!(gpu(), "0\n");
    assert!(
        gpu() != "75\n"
            || outcome["warnings"]
                .to_string()
                .contains("7.5, which was assumed"),
        "{outcome}"
    );

    let outcome = pip(
        &place,
        "install --no-cache-dir --env CUDA_VISIBLE_DEVICES= ./gate",
    )
    .passed();
    assert_eq!(gpu(), "0\n");
    assert!(
        outcome["built"][0]["warnings"]
            .to_string()
            .contains("nvcc compiled none of its code"),
        "{outcome}"
    );
}

#[test]
fn a_cuda_torch_that_only_the_build_requires_is_told_of_a_gpu_too() {
    let place = with_a_venv();
    torch_with_cuda(&place);
    publish(
        &place,
        "ext",
        "",
        "",
        "import torch\nassert torch.cuda.current_device() == 0",
    );
    place.write(&[(
        "ext-1.0/pyproject.toml",
        "[build-system]\nrequires = ['torch']\nbuild-backend = 'own'\nbackend-path = ['.']",
    )]);
    pip(
        &place,
        "install --no-cache-dir --no-index -f links ./ext-1.0",
    )
    .passed();
}

#[test]
fn a_stray_package_beside_an_extension_is_a_warning_and_its_own_package_is_not() {
    let place = with_a_venv();
    let setup = "import setuptools\nsetuptools.setup(name='fast-sum', version='1', packages=setuptools.find_packages(),\n\
        ext_modules=[setuptools.Extension('_sum', ['sum.c'])])";
    let of_a_larger_project = "from ..other import name";
    place.write(&[
        ("p/setup.py", setup),
        ("p/sum.c", &module("_sum", "")),
        ("p/helpers/__init__.py", of_a_larger_project),
    ]);
    let warnings = pip(&place, "install --no-cache-dir ./p").passed()["warnings"].to_string();
    assert!(warnings.contains("helpers, a stray package"), "{warnings}");

    place.write(&[("p/fast_sum/__init__.py", of_a_larger_project)]);
    pip(&place, "install --no-cache-dir ./p").failed();
}
