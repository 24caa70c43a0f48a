//! `pip check` and `pip repair`, and wheels that build and do not import.

use serde_json::Value;

use super::built::module;
use super::ready_wheels::{differences, snapshot};
use super::{names, pip, printed, with_a_venv};
use crate::support::{Place, each};

/// Installs a package by hand. `script` runs in its folder, where `ext NAME [FLAGS]` compiles `NAME.c` to a module.
fn installed(place: &Place, name: &str, files: &[(&str, &str)], script: &str) {
    for (file, text) in files {
        place.write(&[(&format!("made/{name}/{file}"), text)]);
    }
    let whole = format!(
        r#"python=$PWD/venv/bin/python; site=$(echo "$PWD"/venv/lib/*/site-packages)
        ask() {{ "$python" -c "import sysconfig as s; print(s.$1)"; }}
        ext() {{ cc -shared -fPIC -I"$(ask "get_path('include')")" $1.c -o $1$(ask "get_config_var('EXT_SUFFIX')") "${{@:2}}"; }}
        lib() {{ echo "$2" | cc -shared -fPIC -xc - -o $1 -Wl,-soname,${{1##*/}}; }}
        cd made/{name}; {script}
        find . -name '*.c' -delete; info={name}-1.dist-info; mkdir $info
        printf 'Metadata-Version: 2.1\nName: {name}\nVersion: 1\n' >$info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: cp311-cp311-linux_%s\n' $(uname -m) >$info/WHEEL
        find . -type f -printf '%P,,\n' >../RECORD; mv ../RECORD $info; cp -r . "$site"; rm -r ../{name}"#
    );
    place.shell(&whole).exits(0);
}

/// One whose library has the one C++ function `c10::NAME()`.
fn torch(place: &Place, function: &str) {
    let init = "import ctypes, os\nLIB = os.path.dirname(__file__) + '/lib'\nctypes.CDLL(LIB + '/libc10.so')\n\
        SYMBOL = open(LIB + '/symbol').read()";
    let symbol = format!("_ZN3c103{function}Ev");
    let script = format!("lib torch/lib/libc10.so 'int {symbol}(void) {{ return 7; }}'");
    installed(
        place,
        "torch",
        &[("torch/__init__.py", init), ("torch/lib/symbol", &symbol)],
        &script,
    );
}

fn misfits(report: &Value) -> Vec<(&str, &str)> {
    let broken = &report["broken"];
    each(broken, "module")
        .into_iter()
        .zip(each(broken, "misfit"))
        .collect()
}

#[test]
fn check_names_what_does_not_fit_and_passes_over_what_needs_only_torch_or_a_gpu() {
    let place = with_a_venv();
    torch(&place, "new");
    let needing = |name: &str, library: &str, symbol: &str| {
        let source = module("_c", "elsewhere()").replace("elsewhere", symbol);
        let script = format!(
            "lib {library} 'int {symbol}(void) {{ return 0; }}'; ext {name}/_c {library}; rm {library}"
        );
        let init = "try: from . import _c\nexcept ImportError: pass";
        installed(
            &place,
            name,
            &[
                (&format!("{name}/_c.c"), &source),
                (&format!("{name}/__init__.py"), init),
            ],
            &script,
        );
    };
    needing("after_torch", "libc10.so", "_ZN3c103newEv");
    needing("for_a_gpu", "libcuda.so.1", "cuInit");
    let sound = pip(&place, "check").passed();
    assert_eq!(
        (&sound["loaded"], each(&sound["skipped"], "why")),
        (&1.into(), vec!["it needs a GPU"])
    );

    needing("old_cuda", "libcudart.so.9.0", "cudaMalloc");
    needing("old_torch", "libc10.so", "_ZN3c103oldEv");
    needing("sound_card", "libgone.so.2", "play");
    installed(
        &place,
        "crashes",
        &[("crashes.c", &module("crashes", "abort()"))],
        "ext crashes",
    );
    let script = "ext py; mv py.*.so py.cpython-36m-x86_64-linux-gnu.so";
    installed(&place, "py", &[("py.c", &module("py", ""))], script);
    // It is sealed.
    let nosy = format!(
        "import os\nassert not os.path.exists({:?})\nfrom . import _c",
        place.path("made")
    );
    installed(
        &place,
        "nosy",
        &[
            ("nosy/__init__.py", &nosy),
            ("nosy/_c.c", &module("_c", "")),
        ],
        "ext nosy/_c",
    );
    let before = snapshot(&place.path("venv"));
    let report = pip(&place, "check").failed();
    assert_eq!(
        misfits(&report),
        [
            ("crashes", "other"),
            ("old_cuda._c", "cuda"),
            ("old_torch._c", "torch"),
            ("py", "python"),
            ("sound_card._c", "library")
        ]
    );
    assert_eq!(report["broken"][4]["library"], "libgone.so.2");

    // No index has these, so nothing is mended.
    let outcome = pip(&place, "repair --no-index old-torch").failed();
    assert!(
        each(&outcome["failed"], "message")[0].starts_with("its source is not available"),
        "{outcome}"
    );
    assert_eq!(
        differences(&before, &snapshot(&place.path("venv"))),
        Vec::<&std::path::PathBuf>::new()
    );
}

#[test]
fn a_portable_wheels_plug_in_may_lack_a_library_until_its_package_loads_it() {
    let place = with_a_venv();
    let (core, plug_in) = (module("_core", ""), module("_plug", "elsewhere()"));
    let files = [
        ("big/__init__.py", "from . import _core"),
        ("big/_core.c", &*core),
        ("big/_plug.c", &*plug_in),
    ];
    let script = "lib libgone.so.2 'int elsewhere(void) { return 0; }'; ext big/_core; ext big/_plug libgone.so.2; rm libgone.so.2";
    installed(&place, "big", &files, script);
    assert_eq!(
        misfits(&pip(&place, "check").failed()),
        [("big._plug", "library")]
    );
    place
        .shell("sed -i s/-linux_/-manylinux2014_/ venv/lib/*/site-packages/big-1.dist-info/WHEEL")
        .exits(0);
    assert_eq!(
        each(&pip(&place, "check").passed()["skipped"], "module"),
        ["big._plug"]
    );
    let loading = r"printf '\ntry: from . import _plug\nexcept ImportError: pass' >>venv/lib/*/site-packages/big/__init__.py";
    place.shell(loading).exits(0);
    assert_eq!(
        misfits(&pip(&place, "check").failed()),
        [("big._plug", "library")]
    );
}

#[test]
fn a_library_in_a_folder_that_the_module_names_is_not_missing() {
    let place = with_a_venv();
    let script = r#"mkdir ../../opt; lib ../../opt/libown.so 'int elsewhere(void) { return 0; }'
        ext own ../../opt/libown.so -Wl,-rpath,"$(realpath ../../opt)""#;
    installed(
        &place,
        "own",
        &[("own.c", &module("own", "elsewhere()"))],
        script,
    );
    assert_eq!(pip(&place, "check").passed()["loaded"], 1);
}

#[test]
fn repair_supplies_a_library_and_builds_an_extension_for_the_new_torch_or_does_neither() {
    let place = with_a_venv();
    pip(&place, "install setuptools").passed();
    torch(&place, "old");
    let setup = "import torch\nfrom setuptools import Extension, setup\n\
        setup(name='ext', version='1', ext_modules=[Extension('ext', ['ext.c'], define_macros=[('elsewhere', torch.SYMBOL)], \
        libraries=['c10'], library_dirs=[torch.LIB])])";
    place.write(&[
        ("ext/setup.py", setup),
        ("ext/ext.c", &module("ext", "elsewhere()")),
    ]);
    pip(&place, "install --no-cache-dir ./ext").passed();
    torch(&place, "new");
    let source = module("conf", "keep = dotconf_cleanup")
        .replace("int elsewhere(void);", "void dotconf_cleanup(void), *keep;");
    let script = "lib libdotconf.so.0 'void dotconf_cleanup(void) {}'; ext conf libdotconf.so.0; rm libdotconf.so.0";
    installed(&place, "conf", &[("conf.c", &source)], script);

    let before = snapshot(&place.path("venv"));
    let plan = pip(&place, "repair --dry-run").passed();
    assert_eq!(each(&plan["mends"], "way"), ["supply-libraries", "rebuild"]);
    // A build that drops the module would pass every check.
    place.write(&[(
        "ext/setup.py",
        "import setuptools\nsetuptools.setup(name='ext', version='1', py_modules=[])",
    )]);
    let outcome = pip(&place, "repair --no-cache-dir").failed();
    assert!(
        each(&outcome["failed"], "message")[0].contains("has no ext"),
        "{outcome}"
    );
    assert_eq!(
        differences(&before, &snapshot(&place.path("venv"))),
        Vec::<&std::path::PathBuf>::new()
    );

    place.write(&[("ext/setup.py", setup)]);
    assert_eq!(
        names(&pip(&place, "repair --no-cache-dir").passed()["installed"]),
        ["conf", "ext"]
    );
    assert_eq!(pip(&place, "check").passed()["loaded"], 2);
    place.shell("rm -r home").exits(0);
    assert_eq!(
        printed(&place, "import conf, torch, ext; print(ext.__name__)"),
        "ext"
    );
}

fn for_the_oldest_numpy(place: &Place) {
    let setup = "import numpy\nfrom setuptools import Extension, setup\n\
        setup(name='arr', version='1', install_requires=['numpy'], ext_modules=[Extension('arr', ['arr.c'], include_dirs=[numpy.get_include()])])";
    let source = module("arr", "import_array()")
        .replace("int elsewhere(void);", "#include <numpy/arrayobject.h>");
    place.write(&[
        (
            "arr-1/pyproject.toml",
            "[build-system]\nrequires = ['setuptools', 'oldest-supported-numpy']",
        ),
        ("arr-1/setup.py", setup),
        ("arr-1/arr.c", &source),
    ]);
}

#[test]
fn a_wheel_for_the_oldest_numpy_is_built_for_the_one_that_it_runs_with() {
    let place = with_a_venv();
    for_the_oldest_numpy(&place);
    let record = place.build(&["arr-1", "--no-cache"]).passed();
    assert_eq!(each(&record["fixes"], "name"), ["any-numpy"]);
    pip(&place, "install --no-cache-dir --no-repair ./arr-1").failed();
    let outcome = pip(&place, "install --no-cache-dir ./arr-1").passed();
    assert_eq!(each(&outcome["built"], "name"), ["arr"]);
    assert_eq!(
        printed(&place, "import arr, numpy; print(numpy.__version__[0])"),
        "2"
    );
}

#[test]
fn repair_builds_the_same_release_for_a_new_numpy_which_stays() {
    let place = with_a_venv();
    for_the_oldest_numpy(&place);
    place
        .shell("mkdir links; tar -czf links/arr-1.tar.gz arr-1")
        .exits(0);
    pip(
        &place,
        "install --no-cache-dir -f links arr==1 numpy==1.26.4",
    )
    .passed();
    pip(&place, "install numpy==2.0.2").passed();
    assert_eq!(misfits(&pip(&place, "check").failed()), [("arr", "numpy")]);
    assert_eq!(
        pip(&place, "repair --no-cache-dir -f links").passed()["installed"][0],
        "arr==1"
    );
    assert_eq!(
        printed(&place, "import arr, numpy; print(numpy.__version__)"),
        "2.0.2"
    );
}
