//! Code that a later release of something has overtaken: older releases, paths and patches.

use serde_json::Value;

use crate::support::{BOOKWORM, Place, each, id};

const SETUP: &str = "import setuptools\nsetuptools.setup(name='old', version='1', ext_modules=[setuptools.Extension('old', ['old.c'])])";
const OF_NUMPY: &str = "import numpy, setuptools\nsetuptools.setup(name='old', version='1', install_requires=['numpy'],\n\
    ext_modules=[setuptools.Extension('old', ['old.c'], include_dirs=[numpy.get_include()])])";

fn module(headers: &str, body: &str) -> String {
    format!(
        "#include <Python.h>\n{headers}\nstatic PyModuleDef definition = {{PyModuleDef_HEAD_INIT, \"old\"}};\n\
         PyMODINIT_FUNC PyInit_old(void) {{\n    {body}\n    return PyModule_Create(&definition);\n}}\n"
    )
}

fn fixes(record: &Value) -> Vec<String> {
    let pairs = each(&record["fixes"], "name")
        .into_iter()
        .zip(each(&record["fixes"], "value"));
    pairs
        .map(|(name, value)| format!("{name} {value}"))
        .collect()
}

/// Checks that it ended as `too-new`, and runs its `next`.
#[track_caller]
fn next_passes(place: &Place, failed: &Value) -> String {
    assert_eq!(failed["stopped"], "too-new", "{failed}");
    let next = failed["next"].as_str().unwrap();
    place
        .shell(&next.replacen("buildmend", "\"$BUILDMEND\"", 1))
        .exits(0);
    next.into()
}

#[test]
fn numpy_steps_back_unless_the_environment_has_a_newer_one_and_then_a_patch_mends_it() {
    let place = Place::new();
    let code = module(
        "#include <numpy/arrayobject.h>",
        "import_array();\n    if (PyArray_DescrFromType(NPY_DOUBLE)->elsize != 8) return NULL;",
    );
    let pyproject = "[build-system]\nrequires = ['setuptools', 'numpy']";
    place.write(&[
        ("p/setup.py", OF_NUMPY),
        ("p/old.c", &code),
        ("p/pyproject.toml", pyproject),
    ]);
    place
        .shell("python3 -m venv --without-pip empty; python3 -m venv --without-pip new")
        .exits(0);
    let pip = |venv, what: &str| {
        place.run(&[
            "--json",
            "pip",
            "--python",
            venv,
            "install",
            "--no-cache-dir",
            what,
        ])
    };
    let imports = |venv: &str| {
        place
            .shell(&format!(
                "{venv}/bin/python -c 'import old, numpy; print(numpy.__version__)'"
            ))
            .exits(0)
            .stdout
    };

    let installed = pip("empty", "./p").passed();
    assert!(
        installed["warnings"]
            .to_string()
            .contains("runs only with that"),
        "{installed}"
    );
    assert!(imports("empty").starts_with("1."));

    let saved = r#""$BUILDMEND" build p --no-cache --out=dist >&2; python3 -m zipfile -e dist/*.whl unpacked; cd unpacked
        grep -x 'Requires-Dist: numpy<2' */METADATA
        grep -F "$(openssl sha256 -binary */METADATA | basenc --base64url | tr -d =)" */RECORD"#;
    place.shell(saved).exits(0);

    pip("new", "numpy>=2").passed();
    let failed = &pip("new", "./p").failed()["failed"][0];
    assert!(
        failed["message"]
            .as_str()
            .unwrap()
            .contains("NumPy 2 removed this"),
        "{failed}"
    );
    assert!(next_passes(&place, failed).ends_with("./p --patch"));
    assert!(imports("new").starts_with("2."));
    assert_eq!(
        std::fs::read_to_string(place.path("p/old.c")).unwrap(),
        code
    );
}

#[test]
fn python_steps_back_unless_it_is_pinned_or_a_wheel_is_handed_over() {
    needs_namespaces!();
    let place = Place::new();
    let code = module(
        "static PyTypeObject kind;",
        "Py_TYPE(&kind) = &PyType_Type;",
    );
    place.write(&[("p/setup.py", SETUP), ("p/old.c", &code)]);
    let record = place.build(&["p", BOOKWORM, "--no-cache"]).passed();
    assert_eq!(fixes(&record), ["python 3.10"]);
    assert!(
        record["notes"][0]
            .as_str()
            .unwrap()
            .contains("out of support")
    );
    let again = place.build(&["p", BOOKWORM, "--no-cache"]).passed();
    assert_eq!(again["rounds"].as_array().unwrap().len(), 1);

    let failed = place
        .build(&["p", BOOKWORM, "--no-cache", "--out=dist"])
        .failed();
    assert_eq!(failed["fault"]["component"], "python");
    assert!(next_passes(&place, &failed).ends_with("--toolchain python=3.10"));
}

#[test]
fn an_older_c_library_comes_with_an_older_base_unless_the_user_has_named_one() {
    needs_namespaces!();
    let place = Place::new();
    let code =
        "#include <csignal>\nstatic char stack[4 * SIGSTKSZ];\nint main() { return stack[0]; }\n";
    place.write(&[("p/Makefile", "main: main.cc"), ("p/main.cc", code)]);
    let failed = place.build(&["p", BOOKWORM, "--no-cache"]).failed();
    assert!(next_passes(&place, &failed).ends_with("--base debian:bullseye"));

    let record = place.build(&["p", "--no-cache", "--out=dist"]).passed();
    assert_eq!(fixes(&record), ["base debian:bullseye"]);
    assert!(
        record["notes"][0]
            .as_str()
            .unwrap()
            .contains("out of support")
    );
    place.shell("$(find dist -type f -name main)").exits(0);
    let dockerfile = place
        .run(&["export", id(&record), "--as=dockerfile"])
        .exits(0)
        .stdout;
    assert!(dockerfile.contains("FROM debian:11"), "{dockerfile}");
    place.run(&["replay", id(&record), "--no-cache"]).exits(0);
}

#[test]
fn a_library_that_no_table_knows_steps_back_to_its_newest_release_that_works() {
    needs_namespaces!();
    let place = Place::new();
    let code = "#include <fmt/format.h>\nint main() { fmt::internal::buffer<char> *none = nullptr; return !!none; }";
    place.write(&[
        ("p/Makefile", "CXXFLAGS = -DFMT_HEADER_ONLY\nmain: main.cc"),
        ("p/main.cc", code),
    ]);
    place.shell("touch -d 2020-03-01 p/*").exits(0);
    let fixes = fixes(&place.build(&["p", BOOKWORM, "--no-cache"]).passed());
    assert!(fixes.contains(&"fmt 6.2.*".into()), "{fixes:?}");
    assert!(!fixes.concat().contains("libfmt-dev"), "{fixes:?}");
}

#[test]
fn a_header_that_cuda_has_moved_gets_its_directory() {
    let place = Place::new();
    place.write(&[
        ("p/Makefile", "main: main.c"),
        ("p/main.c", "#include <nvToolsExt.h>\nint main(void) {}"),
    ]);
    let record = place
        .build(&["p", "--toolchain=cuda=12.9", "--no-cache"])
        .passed();
    assert!(
        matches!(&fixes(&record)[..], [path] if path.ends_with("/include/nvtx3")),
        "{}",
        record["fixes"]
    );
}

#[test]
fn a_patch_is_shown_kept_replayed_and_exported_and_the_folder_stays_as_it_was() {
    let place = Place::new();
    let code = "#include <cstdio>\r\n\r\nstruct Pair { typedef int Half; };\r\ntemplate <class T> struct Box { T::Half half; };\r\n\
        int main() { std::vector<Box<Pair> > all; return all.size(); }\r\n";
    place
        .write(&[
            ("top/p/Makefile", "CXXFLAGS = -std=c++11\nmain: main.cc"),
            ("top/p/main.cc", code),
        ])
        .commit("top");
    let shown = place
        .run(&["build", "top/p", "--patch", "--no-cache"])
        .exits(0)
        .stdout;
    assert!(
        shown.contains("+#include <vector>") && shown.contains("typename T::Half"),
        "{shown}"
    );
    assert_eq!(
        std::fs::read_to_string(place.path("top/p/main.cc")).unwrap(),
        code
    );
    let script = r#"bm() { "$BUILDMEND" "$@"; }
        bm export last --as patch >fix.patch; bm export last --as lock >lock; bm export last --as dockerfile | grep -q 'patch -p1'
        bm replay lock --no-cache
        cd top/p; git apply ../../fix.patch; make"#;
    place.shell(script).exits(0);

    let stale = place
        .run(&["--json", "replay", "lock", "--source=top", "--no-cache"])
        .failed();
    assert_eq!(stale["rounds"][0]["phases"][0]["name"], "patch");
    place.build(&["top/p", "--no-cache"]).passed();
    place
        .run(&["--json", "export", "last", "--as=patch"])
        .refused(2, "has no patch");
}

#[test]
fn a_patch_guesses_at_no_misspelt_name_and_is_not_used_unasked() {
    let place = Place::new();
    let code =
        |name| format!("int main() {{ std::vector<int> all; int count = 0; return {name}; }}\n");
    place.write(&[
        ("p/Makefile", "main: main.cc"),
        ("p/main.cc", &code("cuont")),
    ]);
    assert_eq!(
        place.build(&["p", "--patch", "--no-cache"]).failed()["stopped"],
        "own-code"
    );
    place.write(&[("p/main.cc", &code("count"))]);
    place.build(&["p", "--patch", "--no-cache"]).passed();
    place.build(&["p", "--no-cache"]).failed();
}

#[test]
fn a_file_of_an_old_cython_is_written_again_with_the_meaning_that_it_had() {
    let place = Place::new();
    place.shell("python3 -m venv --without-pip venv").exits(0);
    let half_of_three = |setup: &str, future_division: u8, options: &str| {
        let stale = format!(
            "/* Generated by Cython 0.29.21 */\n#include <Python.h>\n#include \"longintrepr.h\"\n\
             #define CYTHON_FUTURE_DIVISION {future_division}\n#define __Pyx_MODULE_NAME \"old\"\n"
        );
        place.write(&[
            ("p/setup.py", setup),
            ("p/shipped.c", &stale),
            ("p/old.pyx", "def half(int a):\n    return a / 2\n"),
        ]);
        let script = format!(
            r#""$BUILDMEND" pip --python venv install --no-cache-dir {options} ./p >&2
            venv/bin/python -c 'import old; print(old.half(3))'"#
        );
        place.shell(&script).exits(0).stdout
    };
    let setup = SETUP.replace("old.c", "shipped.c");
    assert_eq!(half_of_three(&setup, 0, "--patch"), "1\n");
    assert_eq!(half_of_three(&setup, 1, "--patch"), "1.5\n");

    let with_cython_if_it_is_there = "import setuptools\n\
        try:\n    from Cython.Build import cythonize\n    modules = cythonize('old.pyx')\n\
        except ImportError:\n    modules = [setuptools.Extension('old', ['shipped.c'])]\n\
        setuptools.setup(name='old', version='1', ext_modules=modules)";
    assert_eq!(half_of_three(with_cython_if_it_is_there, 0, ""), "1\n");
}

#[test]
fn an_old_extension_of_torch_is_patched_and_takes_cuda_from_beside_torch() {
    let place = Place::new();
    crate::pip::torch_with_cuda(&place);
    let setup = "import os, setuptools, torch\nfrom torch.utils.cpp_extension import BuildExtension, CUDAExtension\n\
        os.environ['TORCH_CUDA_ARCH_LIST'] = '3.7+PTX;7.5'\n\
        extension = CUDAExtension('old', ['old.c', 'k.cu'], libraries=['cusparse'])\n\
        setuptools.setup(name='old', version='1', ext_modules=[extension], cmdclass={'build_ext': BuildExtension})";
    let kernel = "#include <cusparse.h>\n#define TORCH_CHECK(condition) if (!(condition)) return\n\
        __global__ void clear(float *all) { AT_CHECK(all); *all = 0; }\n";
    place.write(&[
        ("p/setup.py", setup),
        ("p/old.c", &module("", "")),
        ("p/k.cu", kernel),
    ]);
    let prepare = r#"python3 -m venv --without-pip venv; "$BUILDMEND" pip --python venv install --no-index links/torch-*.whl
        wheel=$(echo venv/lib/*/site-packages)/nvidia/cusparse; mkdir -p $wheel/include $wheel/lib
        touch $wheel/include/cusparse.h; cc -shared -xc /dev/null -o $wheel/lib/libcusparse.so.12"#;
    place.shell(prepare).exits(0);
    let failed = place
        .run(&[
            "--json",
            "pip",
            "--python=venv",
            "install",
            "--no-cache-dir",
            "./p",
        ])
        .failed();
    next_passes(&place, &failed["failed"][0]);
    let record = place.run(&["--json", "show", "last"]).exits(0).json();
    let names = each(&record["fixes"], "name");
    assert!(
        [
            "known-architectures",
            "CPATH",
            "k.cu",
            "torch-cuda-libraries"
        ]
        .iter()
        .all(|name| names.contains(name)),
        "{names:?}"
    );
    assert!(!names.contains(&"libcusparse-dev"));
    let dockerfile = place
        .run(&["export", "last", "--as=dockerfile"])
        .exits(0)
        .stdout;
    assert!(
        dockerfile.contains("nvidia/cusparse/include") && !dockerfile.contains("/site-packages"),
        "{dockerfile}"
    );
}
