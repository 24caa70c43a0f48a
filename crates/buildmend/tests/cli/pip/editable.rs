//! `pip install -e`.

use super::built::module;
use super::{listing, pip, printed, publish, with_a_venv};
use crate::support::{Place, each, last_round};

fn files_in(place: &Place, folder: &str) -> String {
    place
        .shell(&format!(
            "cd {folder}; find . -type f | LC_ALL=C sort | xargs"
        ))
        .stdout
        .trim()
        .into()
}

/// `pkg` has a compiled `_core`, and follows edits to its Python files in `folder`.
fn is_live(place: &Place, folder: &str) {
    place.write(&[
        (&format!("{folder}/__init__.py"), "WORD = 'edited'"),
        (&format!("{folder}/later.py"), "WORD = 'new'"),
    ]);
    place.shell("rm -r home").exits(0);
    let code = "import pkg, pkg._core, pkg.later; print(pkg.WORD, pkg.later.WORD)";
    assert_eq!(printed(place, code), "edited new");
}

#[test]
fn setuptools_puts_only_its_products_in_the_folder_and_compiles_only_what_changed() {
    let place = with_a_venv();
    let setup = "from setuptools import Extension, setup\n\
        setup(name='pkg', version='1', packages=['pkg'], package_dir={'': 'src'}, \
        ext_modules=[Extension('pkg._core', ['core.c', 'more.c'], libraries=['dotconf'])])";
    place.write(&[
        ("app/setup.py", setup),
        ("app/src/pkg/__init__.py", "WORD = 'first'"),
        ("app/build/lib/pkg/__init__.py", "WORD = 'first'"),
        ("app/core.c", &module("_core", "elsewhere()")),
        ("app/more.c", "#include <dotconf.h>\nvoid *keep = dotconf_cleanup;\nint elsewhere(void) { return 0; }"),
    ]);
    let outcome = pip(&place, "install -e app").passed();
    assert_eq!(
        outcome["built"][0]["editable"],
        place.path("app").to_str().unwrap()
    );
    place.write(&[(
        "app/core.c",
        &module("_core", "PyModule_AddIntConstant(m, \"TWO\", 2)"),
    )]);
    let again = pip(&place, "install -e app").passed();
    let record = place
        .run(&["show", each(&again["built"], "id")[0], "--json"])
        .passed();
    let cache = &last_round(&record)["phases"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()["cache"];
    assert_eq!((&cache["hits"], &cache["misses"]), (&1.into(), &1.into()));
    assert_eq!(printed(&place, "import pkg._core as c; print(c.TWO)"), "2");
    let files = files_in(&place, "app");
    let new: Vec<&str> = files
        .split(' ')
        .filter(|file| !file.ends_with(".py") && !file.ends_with(".c"))
        .collect();
    assert!(
        matches!(new[..], [library, core] if library.starts_with("./src/pkg.libs/libdotconf") && core.starts_with("./src/pkg/_core.")),
        "{files}"
    );
    is_live(&place, "app/src/pkg");
}

#[test]
fn scikit_build_core_and_meson_python_keep_their_products_out_of_the_folder() {
    let cmake = "cmake_minimum_required(VERSION 3.18)\nproject(pkg C)\n\
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)\n\
        python_add_library(_core MODULE WITH_SOABI core.c)\ninstall(TARGETS _core DESTINATION pkg)";
    let meson = "project('pkg', 'c')\npy = import('python').find_installation(pure: false)\n\
        py.extension_module('_core', 'core.c', install: true, subdir: 'pkg')\n\
        py.install_sources('python/__init__.py', subdir: 'pkg')";
    for (backend, requires, build_file, text, folder) in [
        (
            "scikit_build_core.build",
            "scikit-build-core",
            "CMakeLists.txt",
            cmake,
            "app/src/pkg",
        ),
        (
            "mesonpy",
            "meson-python",
            "meson.build",
            meson,
            "app/python",
        ),
    ] {
        let place = with_a_venv();
        let pyproject = format!(
            "[build-system]\nrequires = ['{requires}']\nbuild-backend = '{backend}'\n[project]\nname = 'pkg'\nversion = '1'"
        );
        place.write(&[
            ("app/pyproject.toml", &pyproject),
            (&format!("app/{build_file}"), text),
            (&format!("{folder}/__init__.py"), "WORD = 'first'"),
            ("app/core.c", &module("_core", "")),
        ]);
        let before = files_in(&place, "app");
        pip(&place, "install --no-cache-dir -e ./app").passed();
        assert_eq!(files_in(&place, "app"), before);
        is_live(&place, folder);
    }
}

#[test]
fn maturin_puts_its_module_beside_the_python_files() {
    let place = with_a_venv();
    let pyproject = "[build-system]\nrequires = ['maturin']\nbuild-backend = 'maturin'\n[project]\nname = 'pkg'\nversion = '1'\n\
        [tool.maturin]\npython-source = 'python'\nmodule-name = 'pkg._core'";
    let manifest = "[package]\nname = 'core'\nversion = '1.0.0'\nedition = '2021'\n[lib]\nname = '_core'\ncrate-type = ['cdylib']\n\
        [dependencies]\npyo3-ffi = { version = '=0.25.1', features = ['extension-module'] }\n[workspace]";
    let source = "use pyo3_ffi::*;\n#[no_mangle]\npub unsafe extern \"C\" fn PyInit__core() -> *mut PyObject {\n\
        let mut d: PyModuleDef = std::mem::zeroed();\nd.m_base = PyModuleDef_HEAD_INIT;\nd.m_name = c\"_core\".as_ptr();\n\
        PyModuleDef_Init(Box::leak(Box::new(d)))\n}";
    place.write(&[
        ("app/pyproject.toml", pyproject),
        ("app/Cargo.toml", manifest),
        ("app/src/lib.rs", source),
        ("app/python/pkg/__init__.py", ""),
    ]);
    pip(&place, "install -e ./app").passed();
    place
        .shell("ls app/python/pkg/_core.*.so; ! ls app/target app/Cargo.lock")
        .exits(0);
    is_live(&place, "app/python/pkg");
}

#[test]
fn a_file_that_the_build_rewrites_is_named_and_a_plain_install_replaces_it_all() {
    let place = with_a_venv();
    let start = "open('contents/pkg/version.py', 'w').write('V = 2')\nopen('contents/pkg/made.py', 'w').write('M = 3')";
    publish(&place, "own", "", "WORD = 'top'", start);
    place.write(&[
        ("own-1.0/contents/pkg/__init__.py", "WORD = 'first'"),
        ("own-1.0/contents/pkg/version.py", "V = None"),
        ("requirements.txt", "-e ./own-1.0"),
    ]);
    let outcome = pip(
        &place,
        "install --no-cache-dir --no-build-isolation -r requirements.txt",
    )
    .passed();
    assert!(
        outcome["warnings"]
            .to_string()
            .contains("rewrites contents/pkg/version.py"),
        "{outcome}"
    );
    place.write(&[("own-1.0/contents/own.py", "WORD = 'edited'")]);
    let code = "import own, pkg.version, pkg.made; print(own.WORD, pkg.version.V, pkg.made.M)";
    assert_eq!(printed(&place, code), "edited 2 3");

    // The editable install must not stand in for the wheel that is being checked.
    place.write(&[(
        "own-1.0/own.py",
        &format!(
            "open('contents/pkg/__init__.py', 'w').write('raise ImportError(7)')\n{}",
            crate::wheels::BACKEND.replace("plain", "own")
        ),
    )]);
    pip(&place, "install --no-cache-dir ./own-1.0").failed();
    place.shell("sed -i 1d own-1.0/own.py").exits(0);
    pip(&place, "install --no-cache-dir ./own-1.0").passed();
    assert!(!listing(&place).contains("_editable_"));
}

#[test]
fn a_build_writes_neither_through_a_link_nor_over_a_users_file() {
    let place = with_a_venv();
    let setup = "import os, setuptools\n\
        if os.path.islink('pkg/out'): os.remove('pkg/out'); os.mkdir('pkg/out')\n\
        os.makedirs('pkg/.git', exist_ok=True)\n\
        for name in ['out/a', 'table', '.git/config']: open('pkg/' + name, 'w').write('built')\n\
        setuptools.setup(name='pkg', version='1', packages=['pkg'], package_data={'pkg': ['out/a', 'table', '.git/config']})";
    place.write(&[
        ("app/setup.py", setup),
        ("app/pkg/__init__.py", "WORD = 1"),
        ("app/pkg/table", "mine"),
    ]);
    place
        .shell("mkdir app/elsewhere; ln -s ../elsewhere app/pkg/out")
        .exits(0);
    let outcome = pip(&place, "install --no-cache-dir -e ./app").passed();
    assert!(
        outcome["warnings"].to_string().contains("table.~1~"),
        "{outcome}"
    );
    assert_eq!(
        files_in(&place, "app"),
        "./pkg/__init__.py ./pkg/table ./pkg/table.~1~ ./setup.py"
    );
    assert_eq!(place.shell("cat app/pkg/table.~1~").stdout, "mine");
}
