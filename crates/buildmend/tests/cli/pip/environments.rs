//! What an installation does to the packages around it, in each kind of environment.

use super::ready_wheels::{small_wheel, wheel};
use super::{names, pip, with_a_venv};
use crate::support::Place;

const INSTALL: &str = "install --no-index -f links";

fn with_a_tool(place: &Place) {
    let files = [
        ("tool.py", "import sys\ndef main(): print(sys.prefix)"),
        (
            "@info/entry_points.txt",
            "[console_scripts]\ntool = tool:main",
        ),
        ("@data/headers/tool.h", ""),
    ];
    wheel(place, "tool-1", "", &files);
}

#[test]
fn an_edit_in_one_venv_reaches_no_other() {
    let place = with_a_venv();
    small_wheel(&place, "own-1", "");
    pip(&place, &format!("{INSTALL} own")).passed();
    place.shell("echo '; VERSION = 0' >>venv/lib/*/site-packages/own.py; python3 -m venv --without-pip other").exits(0);
    pip(&place, &format!("--python other {INSTALL} own")).passed();
    assert_eq!(
        place
            .shell("other/bin/python -c 'import own; print(own.VERSION)'")
            .stdout,
        "1\n"
    );
}

#[test]
fn a_relocatable_venv_gets_scripts_that_move_with_it() {
    let place = with_a_venv();
    with_a_tool(&place);
    place
        .shell("echo 'relocatable = true' >>venv/pyvenv.cfg")
        .exits(0);
    pip(&place, &format!("{INSTALL} tool")).passed();
    assert_eq!(
        place
            .shell("mv venv moved; moved/bin/tool")
            .exits(0)
            .stdout
            .trim(),
        place.path("moved").to_str().unwrap()
    );
}

#[test]
fn a_conda_environment_has_its_own_files_and_its_torch_serves_a_venv_that_sees_it() {
    let place = Place::new();
    let conda = place.tools(&["python=3.11"]).parent().unwrap().to_owned();
    let place = place.with("CONDA_PREFIX", conda);
    with_a_tool(&place);
    small_wheel(&place, "torch-2.1", "");
    small_wheel(&place, "torch-2.9", "");
    small_wheel(&place, "user-1", "Requires-Dist: torch\n");
    small_wheel(&place, "picky-1", "Requires-Dist: torch>=2.5\n");
    pip(&place, &format!("{INSTALL} tool torch==2.1")).passed();
    let listed =
        "import importlib.metadata as m; assert all(f.locate().exists() for f in m.files('tool'))";
    let script = format!(
        r#"cd "$CONDA_PREFIX"; bin/tool; ls include/python3.11/tool/tool.h; bin/python -c "{listed}""#
    );
    place.shell(&script).exits(0);

    // As Debian's packages in dist-packages have it.
    let as_an_egg = r#""$CONDA_PREFIX/bin/python" -m venv --without-pip --system-site-packages venv
        cd "$CONDA_PREFIX"/lib/python3.11/site-packages
        mv torch-2.1.dist-info torch-2.1.egg-info; mv torch-2.1.egg-info/METADATA torch-2.1.egg-info/PKG-INFO"#;
    place.shell(as_an_egg).exits(0);
    let install = format!("--python venv {INSTALL}");
    assert_eq!(
        names(&pip(&place, &format!("{install} -U user")).passed()["installed"]),
        ["user"]
    );
    assert_eq!(
        names(&pip(&place, &format!("{install} torch")).passed()["installed"]),
        [""; 0]
    );
    pip(&place, &format!("{install} picky")).refused(2, "torch==2.1");
    assert_eq!(
        place
            .shell("venv/bin/python -c 'import torch; print(torch.VERSION)'")
            .stdout,
        "2.1\n"
    );
    assert_eq!(
        place
            .shell(r#"find "$CONDA_PREFIX" -type f -links +1 | head -3"#)
            .stdout,
        ""
    );
}

#[test]
fn an_upgrade_past_an_installed_packages_bound_is_named() {
    let place = with_a_venv();
    small_wheel(&place, "base-1", "");
    small_wheel(&place, "base-2", "");
    let bounds = "Requires-Dist: Base (<2)\nRequires-Dist: base<1; os_name == 'nt'\nRequires-Dist: base<1; extra == 'x'\n";
    small_wheel(&place, "old-1", bounds);
    assert_eq!(
        pip(&place, &format!("{INSTALL} old")).passed()["installed"][0],
        "base==1"
    );
    let ran = place
        .run(&["pip", "install", "-qU", "--no-index", "-f", "links", "base"])
        .exits(0);
    assert_eq!(
        ran.stderr,
        "warning: old 1 requires base<2, but you have base 2, which is incompatible\n"
    );
    let outcome = pip(&place, &format!("{INSTALL} --force-reinstall base")).passed();
    assert_eq!(
        outcome["conflicts"],
        serde_json::json!([{ "package": "old==1", "requires": "base<2", "installed": "base==2" }])
    );
}
