//! Python wheels, their checks, and recipes.

mod locks;

use std::fs;

use serde_json::Value;

use crate::support::{BOOKWORM, Place, each, first_cause, id, last_round, run};

/// A backend with no requirements, whose wheel holds exactly the files under `contents`.
pub(crate) const BACKEND: &str = r#"
import pathlib, zipfile
def get_requires_for_build_wheel(settings):
    return pathlib.Path("asks.txt").read_text().split()
def build_wheel(folder, settings):
    files = {str(f.relative_to("contents")): f.read_bytes() for f in pathlib.Path("contents").rglob("*") if f.is_file()}
    files["plain-1.0.dist-info/METADATA"] = "Metadata-Version: 2.1\nName: plain\nVersion: 1.0\n" + pathlib.Path("headers.txt").read_text()
    files["plain-1.0.dist-info/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files["plain-1.0.dist-info/RECORD"] = "".join(f"{name},,\n" for name in [*files, "plain-1.0.dist-info/RECORD"])
    with zipfile.ZipFile(f"{folder}/plain-1.0-py3-none-any.whl", "w") as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return "plain-1.0-py3-none-any.whl"
"#;

pub(crate) fn plain_wheel(files: &[(&str, &str)]) -> Place {
    let place = Place::new();
    place.write(&[
        (
            "plain/pyproject.toml",
            "[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']",
        ),
        ("plain/own.py", BACKEND),
        ("plain/asks.txt", ""),
        ("plain/headers.txt", ""),
        ("plain/contents/plain.py", ""),
    ]);
    place.write(files);
    place
}

fn failed_phase(record: &Value) -> &str {
    each(&last_round(record)["phases"], "name").pop().unwrap()
}

#[test]
fn requirements_that_a_backend_asks_for_take_another_fetch_and_tests_run_on_the_wheel() {
    let place = plain_wheel(&[
        ("plain/asks.txt", "idna"),
        ("plain/headers.txt", "Requires-Dist: six\n"),
        ("plain/contents/plain.py", "import six\nANSWER = 42"),
        (
            "plain/test_plain.py",
            "import plain\ndef test_answer(): assert plain.ANSWER == 42",
        ),
    ]);
    let record = place
        .build(&["plain", "--no-cache", "--mode=test"])
        .passed();
    let phases = last_round(&record)["phases"].as_array().unwrap();
    let online: Vec<_> = phases
        .iter()
        .filter(|phase| phase["network"] == true)
        .map(|phase| &phase["name"])
        .collect();
    assert_eq!(online, ["fetch", "fetch-more", "fetch-runtime"]);
    assert!(place.log(&record).contains("1 passed"));
    assert!(
        !each(
            &last_round(&place.run(&["replay", id(&record), "--json"]).passed())["phases"],
            "name"
        )
        .contains(&"fetch-more")
    );
}

#[test]
fn tests_get_their_helpers_and_their_group_and_import_the_wheel_and_not_the_source() {
    let pyproject = "[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']\n\
        [dependency-groups]\ntest = ['idna']";
    let place = plain_wheel(&[
        ("plain/pyproject.toml", pyproject),
        ("plain/conftest.py", ""),
        ("plain/plain.py", "raise ImportError('the source')"),
        ("plain/tests/helpers.py", ""),
        (
            "plain/tests/test_a.py",
            "import helpers, idna, plain\ndef test_a(): pass",
        ),
    ]);
    assert_eq!(
        place
            .build(&["plain", "--no-cache", "--mode=test"])
            .passed()["work"]["tests"],
        1
    );
}

#[test]
fn what_a_backend_asks_for_is_resolved_once_for_all_rounds() {
    needs_namespaces!();
    let needy = format!(
        "{BACKEND}import sys, subprocess\nif sys.argv[1] == 'wheel': subprocess.run('ed -V', shell=True, check=True)"
    );
    let place = plain_wheel(&[("plain/asks.txt", "idna"), ("plain/own.py", &needy)]);
    let record = place
        .build(&["plain", BOOKWORM, "--no-cache", "--until=build"])
        .passed();
    assert_eq!(
        each(&record["rounds"][1]["phases"], "name"),
        ["fetch", "requires", "build"]
    );
    assert_eq!(place.log(&record).matches("pip compile").count(), 1);
}

#[test]
fn a_replay_spares_gcc_12_as_the_build_did() {
    needs_namespaces!();
    let place = plain_wheel(&[("plain/asks.txt", "cython")]);
    let record = place
        .build(&["plain", BOOKWORM, "--no-cache", "--until=build"])
        .passed();
    for record in [
        &record,
        &place
            .run(&["replay", id(&record), "--json", "--no-cache"])
            .passed(),
    ] {
        assert_eq!(last_round(record)["env"]["CPPFLAGS"], "-fno-thread-jumps");
    }
}

#[test]
fn a_requirement_with_no_wheel_is_built_with_the_network_off() {
    let place = plain_wheel(&[
        ("plain/headers.txt", "Requires-Dist: docopt<0.6.2\n"),
        ("plain/contents/plain.py", "import docopt"),
    ]);
    let record = place.build(&["plain", "--no-cache", "--out=dist"]).passed();
    assert!(
        record["delivery"]["files"][1]
            .as_str()
            .unwrap()
            .starts_with("dist/docopt-0.6.1-")
    );
    for record in [
        &record,
        &place
            .run(&["replay", id(&record), "--json", "--no-cache"])
            .passed(),
    ] {
        let detour = last_round(record)["phases"]
            .as_array()
            .unwrap()
            .iter()
            .find(|phase| phase["name"] == "docopt:build");
        assert!(detour.unwrap()["network"] == false && place.log(record).contains("docopt-0.6.1"));
    }
}

#[test]
fn a_pin_that_cannot_be_had_does_not_hide_the_cause() {
    let backend = "def build_wheel(folder, settings):\n    raise SystemExit('a_wrap.c:4:5: error: unknown type name')";
    let pyproject =
        "[build-system]\nrequires = ['swig>=4.4']\nbuild-backend = 'own'\nbackend-path = ['.']";
    let ran = plain_wheel(&[
        ("plain/pyproject.toml", pyproject),
        ("plain/own.py", backend),
    ])
    .run(&["build", "plain", "--no-cache"])
    .exits(1);
    assert!(
        ran.stdout.contains("a_wrap.c:4:5")
            && ran.stdout.contains("tried:       swig held at <4.4\n"),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_backend_cannot_send_a_fetch_to_an_address() {
    let record = plain_wheel(&[("plain/asks.txt", "x@http://127.0.0.1:9/x.whl")])
        .build(&["plain", "--no-cache"])
        .failed();
    assert_eq!(
        (
            failed_phase(&record),
            &last_round(&record)["phases"][2]["network"]
        ),
        ("fetch-more", &false.into())
    );
}

#[test]
fn each_check_of_a_wheel_can_fail() {
    let recipe = "source.location = 'plain'\n[wheel]\nname = 'Plain'\nversion = '1.1'";
    for (files, source, phase, words) in [
        (
            &[("plain.toml", recipe)][..],
            "plain.toml",
            "check-metadata",
            "version is 1.0, and the recipe says 1.1",
        ),
        (
            &[
                ("plain/contents/six.py", ""),
                ("plain/headers.txt", "Requires-Dist: six\n"),
            ],
            "plain",
            "check-conflicts",
            "would overwrite six.py",
        ),
        (
            &[("plain/contents/old.pyc", "")],
            "plain",
            "check-bytecode",
            "stray bytecode: old.pyc",
        ),
        (
            &[("plain/contents/plain.py", "import yaml")],
            "plain",
            "check-imports",
            "No module named 'yaml'",
        ),
    ] {
        let record = plain_wheel(files).build(&[source, "--no-cache"]).failed();
        assert_eq!(
            (failed_phase(&record), each(&record["fixes"], "name")),
            (phase, vec![])
        );
        assert!(
            last_round(&record)["causes"][0]["text"]
                .as_str()
                .unwrap()
                .contains(words),
            "{}",
            last_round(&record)["causes"]
        );
    }
}

#[test]
fn the_users_environment_is_built_against_and_never_changed() {
    let place = plain_wheel(&[
        ("plain/headers.txt", "Requires-Dist: mine\n"),
        ("plain/asks.txt", "idna"),
    ]);
    place.write(&[(
        "plain/own.py",
        &format!("import os, sys\nassert not os.access(sys.prefix, os.W_OK)\n{BACKEND}"),
    )]);
    place.shell("python3 -m venv --without-pip venv").exits(0);
    assert_eq!(
        failed_phase(
            &place
                .build(&["plain", "--no-cache", "--python=venv"])
                .failed()
        ),
        "check-dependencies"
    );

    let install = r"cd venv/lib/*/site-packages; mkdir mine-1.dist-info; touch mine.py
        printf 'Metadata-Version: 2.1\nName: mine\nVersion: 1\n' >mine-1.dist-info/METADATA";
    place
        .write(&[("plain/contents/plain.py", "import mine")])
        .shell(install)
        .exits(0);
    let listing = "find venv -printf '%p %s %T@\n'";
    let before = place.shell(listing).stdout;
    place
        .build(&[
            "plain",
            "--no-cache",
            "--python=venv/bin/python",
            "--out=dist",
        ])
        .passed();
    assert!(place.path("dist/plain-1.0-py3-none-any.whl").is_file());
    assert_eq!(place.shell(listing).stdout, before);
}

#[test]
fn an_undeclared_torch_is_explained_with_the_active_environment() {
    let place = Place::new();
    place.write(&[("ext/setup.py", "import torch")]);
    let ran = run(place
        .command(&["build", "ext", "--no-cache"])
        .env("VIRTUAL_ENV", "/srv/my env"))
    .exits(1);
    assert!(
        ran.stdout.contains("imports torch without declaring it")
            && ran.stdout.contains("--python \"/srv/my env\""),
        "{}",
        ran.stdout
    );
}

#[test]
fn an_extension_gets_its_header_its_undeclared_module_and_its_pinned_python() {
    needs_namespaces!();
    let place = Place::new();
    let resolved_env = "import six, sys\nassert sys.version_info[:2] == (3, 13)\nfrom setuptools import Extension, setup\n\
        setup(name='conf', version='1', ext_modules=[Extension('conf', ['conf.c'], libraries=['dotconf'])])";
    let source = "#include <Python.h>\n#include <dotconf.h>\nstatic PyModuleDef module = {PyModuleDef_HEAD_INIT, \"conf\"};\n\
        void *keep = dotconf_cleanup;\nPyMODINIT_FUNC PyInit_conf(void) { return PyModule_Create(&module); }\n";
    let record = place
        .write(&[("conf/setup.py", resolved_env), ("conf/conf.c", source)])
        .build(&["conf", BOOKWORM, "--toolchain=python=3.13"])
        .passed();
    assert_eq!(each(&record["fixes"], "name"), ["six", "libdotconf-dev"]);
    let pip = place
        .shell(&format!(
            r#"eval "$("$BUILDMEND" env {})"; pip --version"#,
            id(&record)
        ))
        .exits(0)
        .stdout;
    assert!(pip.contains("(python 3.13)"), "{pip}");
    let dockerfile = place
        .run(&["export", id(&record), "--as=dockerfile"])
        .exits(0)
        .stdout;
    assert!(
        dockerfile.contains(" python=3.13 pip\n") && dockerfile.contains(" six=="),
        "{dockerfile}"
    );
}

#[test]
fn maturin_gets_its_rust_and_its_crates() {
    let place = Place::new();
    let pyproject = "[build-system]\nrequires = ['maturin']\nbuild-backend = 'maturin'\n[tool.maturin]\nbindings = 'bin'";
    let files = [
        ("pyproject.toml", pyproject),
        ("src/main.rs", "fn main() { itoa::Buffer::new(); }"),
    ];
    let record = place
        .cargo_project("tool", "[dependencies]\nitoa = '1'", &files)
        .build(&["tool", "--no-cache"])
        .passed();
    assert!(
        each(&record["lockfiles"], "name").contains(&"Cargo.lock")
            && place.log(&record).contains("Compiling itoa")
    );
}

#[test]
fn a_recipe_builds_a_patched_wheel_over_cmake_twice_to_the_same_bytes() {
    let place = Place::new();
    let recipe = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../examples/patched-wheel/recipe.toml"
    );
    let wheels = ["one", "two"].map(|folder| {
        let ran = place.build(&[recipe, "--no-cache", "--out", folder]);
        assert!(
            ran.stderr
                .contains("answer.patch: Hunk #1 succeeded at 6 with fuzz 1 (offset 2 lines)"),
            "{}",
            ran.stderr
        );
        fs::read(place.path(ran.passed()["delivery"]["files"][0].as_str().unwrap())).unwrap()
    });
    assert!(wheels[0] == wheels[1] && wheels[0].len() > 1000);
}

#[test]
fn a_recipe_adds_packages_variables_pins_and_commands() {
    let recipe = "source.location = 'plain'\npackages.pypi = ['idna']\npins.pypi.idna = '3.6'\nenv.WORD = 'hello'\n\
        [phases.build]\nbefore = 'echo \"$WORD = 1\" >contents/plain.py'\nafter = 'python -c \"import idna; print(idna.__version__)\"'\n\
        [phases.check-bytecode]\ninstead = 'cat /build/out/site/plain.py'";
    let place = plain_wheel(&[("plain.toml", recipe)]);
    let record = place.build(&["plain.toml", "--no-cache"]).passed();
    let log = place.log(&record);
    assert!(
        log.contains("\n3.6\n")
            && log.contains("\nhello = 1\n")
            && each(&record["fixes"], "name").is_empty(),
        "{log}"
    );
}

#[test]
fn a_faulty_recipe_is_pointed_at() {
    let place = plain_wheel(&[(
        "bad.patch",
        "--- a/asks.txt\n+++ b/asks.txt\n@@ -1 +1 @@\n-absent\n+present\n",
    )]);
    for (recipe, words) in [
        (
            "[source]\nlocation = 'plain'\npatchs = []",
            "3 | patchs = []",
        ),
        (
            &format!(
                "source = {{ location = 'plain', sha256 = '{}' }}",
                "0".repeat(64)
            ),
            "where 0000",
        ),
        (
            "source = { location = 'plain', patches = ['absent.patch'] }",
            "cannot read",
        ),
        (
            "source.location = 'plain'\nphases.fetch.before = 'true'",
            "`fetch` is not such a phase",
        ),
        (
            "source.location = 'plain'\npackages.debian = ['-oDebug::x=1']",
            "not a name with versions",
        ),
    ] {
        place
            .write(&[("recipe.toml", recipe)])
            .build(&["recipe.toml"])
            .refused(2, words);
    }
    place.write(&[(
        "RECIPE.TOML",
        "\u{feff}[source]\r\nlocation = 'plain'\r\npatches = ['bad.patch']\r\n",
    )]);
    assert_eq!(
        first_cause(last_round(
            &place.build(&["RECIPE.TOML", "--no-cache"]).failed()
        ))
        .0,
        "patch-failed"
    );
}

#[test]
fn the_published_schema_is_the_one_that_recipes_are_read_by() {
    assert_eq!(
        Place::new().run(&["schema"]).exits(0).stdout,
        include_str!("../../../../docs/recipe.schema.json")
    );
}
