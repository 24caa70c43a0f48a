//! `pip` and `uv`.

mod built;
mod editable;
mod environments;
mod mending;
mod ready_wheels;
mod syncing;
mod whole;

pub(crate) use built::torch_with_cuda;
use serde_json::Value;

use crate::mirror::Mirror;
use crate::support::{Place, Ran, each};
use crate::wheels::BACKEND;

fn with_a_venv() -> Place {
    let place = Place::new();
    place.shell("python3 -m venv --without-pip venv").exits(0);
    let venv = place.path("venv");
    place.with("VIRTUAL_ENV", venv)
}

fn pip(place: &Place, arguments: &str) -> Ran {
    place.run(
        &[
            &["--json", "pip"],
            &arguments.split(' ').collect::<Vec<_>>()[..],
        ]
        .concat(),
    )
}

/// A project at `NAME-1.0`, with an sdist of it in `links`. `start` runs before its backend.
fn publish(place: &Place, name: &str, headers: &str, module: &str, start: &str) {
    let file = |file: &str| format!("{name}-1.0/{file}");
    place.write(&[
        (
            &file("pyproject.toml"),
            "[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']",
        ),
        (
            &file("own.py"),
            &format!("{start}\n{}", BACKEND.replace("plain", name)),
        ),
        (&file("asks.txt"), ""),
        (&file("headers.txt"), headers),
        (&file(&format!("contents/{name}.py")), module),
    ]);
    place
        .shell(&format!(
            "mkdir -p links; tar -czf links/{name}-1.0.tar.gz {name}-1.0"
        ))
        .exits(0);
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|pin| pin.as_str().unwrap().split("==").next().unwrap())
        .collect()
}

/// What the venv's Python prints for `code`, from a folder that holds no module.
fn printed(place: &Place, code: &str) -> String {
    let ran = place.shell(&format!("venv/bin/python -PB -c '{code}'"));
    ran.exits(0).stdout.trim().into()
}

fn listing(place: &Place) -> String {
    place.shell("find venv/lib -type f | sort").stdout
}

#[test]
fn a_list_of_ready_wheels_is_installed_with_no_build() {
    let place = with_a_venv();
    place.write(&[
        (
            "requirements.txt",
            "\u{feff}six # ours\r\nidna\r\n-c held.txt\r\n",
        ),
        ("held.txt", "idna==3.6"),
    ]);
    assert_eq!(
        pip(&place, "install -r requirements.txt").passed()["installed"][0],
        "idna==3.6"
    );
    assert_eq!(
        names(&pip(&place, "install six idna").passed()["installed"]),
        [""; 0]
    );
    assert_eq!(
        pip(&place, "install -U idna").passed()["removed"][0],
        "idna==3.6"
    );
    assert!(!place.path("home/store").exists());
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    pip(&Place::new(), "install six").refused(2, "no Python environment is active");
    let place = with_a_venv();
    place.write(&[
        ("environment.yml", "dependencies:\n  - six"),
        ("uv.lock", "version = 1"),
    ]);
    for (arguments, words) in [
        ("install --user six", "--user"),
        (
            "install -e git+https://example.com/a",
            "only a folder can be editable",
        ),
        ("install -r environment.yml", "a conda environment file"),
        ("install -r uv.lock", "buildmend uv sync"),
        ("install", "no requirement"),
        ("install -r absent.txt", "cannot read absent.txt"),
        ("install --no-index six", "six was not found"),
    ] {
        pip(&place, arguments).refused(2, words);
    }
}

#[test]
fn an_extension_is_repaired_and_imports_after_the_home_is_gone() {
    let place = with_a_venv();
    let setup = "from setuptools import Extension, setup\n\
        setup(name='conf', version='1', extras_require={'more': ['six']}, ext_modules=[Extension('conf', ['conf.c'], libraries=['dotconf'])])";
    let source = "#include <Python.h>\n#include <dotconf.h>\nstatic PyModuleDef module = {PyModuleDef_HEAD_INIT, \"conf\"};\n\
        void *keep = dotconf_cleanup;\nPyMODINIT_FUNC PyInit_conf(void) { return PyModule_Create(&module); }\n";
    place.write(&[("conf/setup.py", setup), ("conf/conf.c", source)]);
    let outcome = pip(&place, "install ./conf[more]").passed();
    assert_eq!(
        (
            names(&outcome["installed"]),
            &outcome["built"][0]["bundled"][0]
        ),
        (vec!["conf", "six"], &"libdotconf.so.0".into())
    );
    place.shell("rm -r home; venv/bin/python -P -c 'import conf, six'; grep -q '/conf\"' venv/lib/*/site-packages/conf-*/direct_url.json").exits(0);
}

#[test]
fn dependencies_are_learned_by_building_sealed_and_wheels_are_saved() {
    let place = with_a_venv();
    let nosy = format!(
        "import os\nassert not os.path.exists({:?})",
        place.path("links")
    );
    publish(
        &place,
        "top",
        "Requires-Dist: below\nRequires-Dist: six\n",
        "import below, six",
        &nosy,
    );
    publish(
        &place,
        "below",
        "",
        "",
        "import sys\nassert '--setting=a=b' in sys.argv",
    );
    let saved = pip(&place, "wheel --no-cache-dir -f links -C a=b -w dist top").passed();
    assert_eq!(each(&saved["built"], "name"), ["top", "below"]);
    assert_eq!(
        place.shell("ls dist | cut -d- -f1").stdout,
        "below\nsix\ntop\n"
    );
    assert_eq!(
        names(&pip(&place, "install --no-index -f dist top").passed()["installed"]),
        ["below", "six", "top"]
    );
}

#[test]
fn a_failure_lists_every_package_and_changes_nothing() {
    let place = with_a_venv();
    pip(&place, "install idna==3.6").passed();
    let before = listing(&place);
    publish(
        &place,
        "one",
        "",
        "",
        "raise SystemExit('one.c:1:1: error: expected expression')",
    );
    publish(
        &place,
        "two",
        "",
        "",
        "raise SystemExit('two.c:2:2: error: unknown type name')",
    );
    publish(&place, "fine", "", "", "");
    publish(
        &place,
        "hollow",
        "",
        "raise ImportError('no such symbol')",
        "",
    );
    let outcome = pip(
        &place,
        "install --no-cache-dir -f links idna==3.7 one fine two",
    )
    .failed();
    let mut failed = each(&outcome["failed"], "requirement");
    failed.sort_unstable();
    assert_eq!(failed, ["one==1.0", "two==1.0"]);
    assert!(outcome["failed"].to_string().contains("unknown type name"));
    let outcome = pip(&place, "install --no-cache-dir -f links idna==3.7 hollow").failed();
    assert!(
        each(&outcome["failed"], "message")[0]
            .ends_with("does not import: ImportError: no such symbol")
    );
    assert_eq!(listing(&place), before);
}

#[test]
fn a_source_is_held_to_its_hash_and_no_binary_passes_over_a_wheel() {
    let place = with_a_venv();
    publish(&place, "own", "", "", "");
    pip(&place, "wheel --no-cache-dir -w links ./own-1.0").passed();
    let hashed = r#"echo "own==1.0 --hash=sha256:$(sha256sum <links/own-1.0.tar.gz | cut -c1-64)" >good.txt
        echo "own==1.0 --hash=sha256:$(sha256sum <good.txt | cut -c1-64)" >bad.txt"#;
    place.shell(hashed).exits(0);
    assert_ne!(
        pip(
            &place,
            "install --no-cache-dir --no-index -f links --no-binary own -r bad.txt"
        )
        .code,
        0
    );
    place.shell("rm links/*.whl").exits(0);
    let outcome = pip(
        &place,
        "install --no-cache-dir --no-index -f links --no-binary own -r good.txt",
    )
    .passed();
    assert_eq!(
        (
            each(&outcome["built"], "name"),
            names(&outcome["installed"])
        ),
        (vec!["own"], vec!["own"])
    );

    // Its sdist cannot be built, so a failure shows that its wheel was not taken.
    let mirror = Mirror::start();
    let command = format!("install --no-cache-dir -i {} stocked", mirror.url("simple"));
    assert_eq!(
        each(
            &pip(&place, &format!("{command} --no-binary :all:")).failed()["failed"],
            "requirement"
        ),
        ["stocked==1.0"]
    );
    pip(&place, &command).passed();
}

#[test]
fn a_torch_extension_is_built_against_the_environments_torch_which_stays() {
    let place = with_a_venv();
    let torch = r"cd venv/lib/*/site-packages; mkdir torch torch-2.1.0+mine.dist-info; echo 'MINE = 1' >torch/__init__.py
        printf 'Metadata-Version: 2.1\nName: torch\nVersion: 2.1.0+mine\n' >torch-2.1.0+mine.dist-info/METADATA";
    place.shell(torch).exits(0);
    publish(
        &place,
        "ext",
        "Requires-Dist: torch\n",
        "",
        "from torch import MINE",
    );
    place.write(&[("ext-1.0/setup.py", "import torch")]);
    assert_eq!(
        names(&pip(&place, "install --no-cache-dir -U --no-index ./ext-1.0").passed()["installed"]),
        ["ext"]
    );

    publish(
        &place,
        "picky",
        "Requires-Dist: torch>=2.5\n",
        "",
        "import importlib.util as u\nassert not u.find_spec('torch')",
    );
    pip(&place, "install --no-cache-dir --no-index ./picky-1.0").refused(2, "torch==2.1.0+mine");
}

#[test]
fn a_long_build_says_how_far_it_is_in_a_redirected_log() {
    let place = with_a_venv();
    let slow = "import subprocess, sys\nif sys.argv[1] == 'wheel':\n    \
        subprocess.run('touch a.c b.c; cc -c a.c; cc -c b.c; echo [2/9] done; sleep 18', shell=True)";
    publish(&place, "slow", "", "", slow);
    let ran = place
        .run(&["pip", "install", "--no-cache-dir", "./slow-1.0"])
        .exits(0);
    let line = "still running: slow-1.0, round 1, build, at file 2, 2 of 9 steps";
    assert!(ran.stderr.contains(line), "{}", ran.stderr);
}
