//! `uv sync`, `uv pip install`, and locks after `-r`.

use std::path::PathBuf;

use super::ready_wheels::{differences, small_wheel, snapshot};
use super::{names, pip, publish, with_a_venv};
use crate::support::{Place, Ran, each};

const PROJECT: &str = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.11'\n";
const ONLY_LINKS: &str = "[tool.uv]\nno-index = true\nfind-links = ['../links']\n";

fn for_uv() -> Place {
    let place = Place::new();
    let cache = place.path("uv-cache");
    place
        .with("UV_CACHE_DIR", cache)
        .with("UV_PYTHON_DOWNLOADS", "never")
}

fn sync(place: &Place, options: &str) -> Ran {
    place.shell(&format!(
        r#"cd app; "$BUILDMEND" --json uv sync --no-cache-dir {options}"#
    ))
}

/// The uv that buildmend has fetched for itself, run as a user would.
fn plain_uv(place: &Place, arguments: &str) -> Ran {
    place.shell(&format!("cd app; ../home/conda/uv/bin/uv {arguments}"))
}

/// The start of a backend that fails anywhere but in the sandbox.
fn only_sealed(place: &Place) -> String {
    format!(
        "import os\nassert not os.path.exists({:?})",
        place.path("links")
    )
}

#[test]
fn ready_wheels_follow_extras_groups_and_the_lock() {
    let place = for_uv();
    for release in ["base-1", "fast-1", "tool-1"] {
        small_wheel(&place, release, "");
    }
    let pyproject = format!(
        "{PROJECT}dependencies = ['base']\noptional-dependencies.fast = ['fast']\n[dependency-groups]\ndev = ['tool']\n{ONLY_LINKS}"
    );
    place.write(&[("app/pyproject.toml", &pyproject)]);
    sync(&place, "--locked").refused(2, "Unable to find lockfile");
    assert_eq!(
        names(&sync(&place, "").passed()["installed"]),
        ["base", "tool"]
    );
    let lock = place.shell("cat app/uv.lock").stdout;
    small_wheel(&place, "base-2", "");
    let outcome = sync(&place, "--locked --extra fast --no-dev").passed();
    assert_eq!(
        (names(&outcome["installed"]), names(&outcome["removed"])),
        (vec!["fast"], vec!["tool"])
    );
    plain_uv(&place, "sync --check --extra fast --no-dev").exits(0);

    place.write(&[(
        "app/pyproject.toml",
        &pyproject.replace("['base']", "['base>1']"),
    )]);
    sync(&place, "--locked").refused(2, "needs to be updated");
    assert_eq!(
        sync(&place, "--dry-run").passed()["installed"][0],
        "base==2"
    );
    assert_eq!(
        names(&sync(&place, "--frozen --inexact").passed()["installed"]),
        ["tool"]
    );
    assert_eq!(place.shell("cat app/uv.lock").stdout, lock);
    assert_eq!(sync(&place, "").passed()["installed"][0], "base==2");
    assert!(!place.path("home/store").exists());
}

#[test]
fn sources_are_built_sealed_and_plain_uv_then_finds_nothing_to_do() {
    let place = for_uv();
    small_wheel(&place, "base-1", "");
    for name in ["native", "member", "cloned"] {
        publish(
            &place,
            name,
            "Requires-Dist: base\n",
            "import base\nWORD = 1",
            &only_sealed(&place),
        );
    }
    place.shell("rm links/member* links/cloned*").exits(0);
    place.commit("cloned-1.0");
    let cloned = format!("file://{}", place.path("cloned-1.0").display()).replace(' ', "%20");
    let pyproject = format!(
        "{PROJECT}dependencies = ['native', 'member', 'cloned']\n{ONLY_LINKS}\
         [tool.uv.sources]\nmember = {{ path = '../member-1.0', editable = true }}\ncloned = {{ git = '{cloned}' }}"
    );
    place.write(&[("app/pyproject.toml", &pyproject)]);
    let outcome = sync(&place, "").passed();
    assert_eq!(
        each(&outcome["built"], "name"),
        ["cloned", "member", "native"]
    );
    place.write(&[("member-1.0/contents/member.py", "WORD = 2")]);
    plain_uv(&place, "sync --locked --check").exits(0);
    let ran = plain_uv(
        &place,
        "run python -c 'import cloned, member, native; print(member.WORD)'",
    )
    .exits(0);
    assert_eq!(ran.stdout, "2\n");
    assert_eq!(
        names(&sync(&place, "--locked").passed()["installed"]),
        [""; 0]
    );
}

#[test]
fn a_half_made_clone_is_not_taken_for_the_repository_around_the_cache() {
    let place = for_uv();
    publish(&place, "cloned", "", "", "");
    place.commit("cloned-1.0");
    let cloned = format!("file://{}", place.path("cloned-1.0").display()).replace(' ', "%20");
    let pyproject = format!("{PROJECT}dependencies = ['cloned @ git+{cloned}']\n{ONLY_LINKS}");
    place.write(&[("app/pyproject.toml", &pyproject)]);
    sync(&place, "").passed();
    place
        .shell("git init -q; rm -r app/.venv app/uv.lock uv-cache/git-*/checkouts uv-cache/git-*/db/*/.git")
        .exits(0);
    assert_eq!(names(&sync(&place, "").passed()["installed"]), ["cloned"]);
    assert_eq!(place.shell("git for-each-ref").exits(0).stdout, "");
}

#[test]
fn a_source_that_is_not_the_locked_one_changes_nothing() {
    let place = for_uv();
    small_wheel(&place, "base-1", "");
    publish(&place, "native", "", "", "");
    let pyproject = format!(
        "{PROJECT}dependencies = ['base']\noptional-dependencies.all = ['native']\n{ONLY_LINKS}"
    );
    place.write(&[("app/pyproject.toml", &pyproject)]);
    sync(&place, "").passed();
    let hashed = format!(
        r#"sed -i -E 's|(native-1.0.tar.gz")[^}}]*|\1, hash = "sha256:{}" |' app/uv.lock"#,
        "0".repeat(64)
    );
    place.shell(&hashed).exits(0);
    let before = snapshot(&place.path("app"));
    let outcome = sync(&place, "--frozen --all-extras --reinstall").failed();
    assert!(
        each(&outcome["failed"], "message")[0].contains("hash"),
        "{outcome}"
    );
    assert_eq!(
        differences(&before, &snapshot(&place.path("app"))),
        Vec::<&PathBuf>::new()
    );

    // So does one that was to replace the venv, and a new venv is not left half made.
    place
        .shell("rm app/.venv/bin/python*; ln -s /gone app/.venv/bin/python")
        .exits(0);
    let before = snapshot(&place.path("app"));
    sync(&place, "--frozen --all-extras").failed();
    assert_eq!(
        differences(&before, &snapshot(&place.path("app"))),
        Vec::<&PathBuf>::new()
    );
    place.shell("rm -r app/.venv").exits(0);
    sync(&place, "--frozen --all-extras").failed();
    assert!(!place.path("app/.venv").exists());
}

#[test]
fn a_build_without_isolation_sees_the_locked_packages() {
    let place = for_uv();
    small_wheel(&place, "base-1", "");
    publish(
        &place,
        "native",
        "",
        "",
        "import base, os\nassert os.environ['MODE'] == 'fast'",
    );
    let settings = "no-build-isolation-package = ['native']\nextra-build-variables.native.MODE = 'fast'\n\
        dependency-metadata = [{ name = 'native', version = '1.0' }]";
    let pyproject = format!("{PROJECT}dependencies = ['base', 'native']\n{ONLY_LINKS}{settings}");
    place.write(&[("app/pyproject.toml", &pyproject)]);
    assert_eq!(
        names(&sync(&place, "").passed()["installed"]),
        ["base", "native"]
    );
    plain_uv(&place, "sync --check").exits(0);
}

#[test]
fn a_project_cannot_name_its_own_file_as_the_python() {
    let place = for_uv();
    place.write(&[
        ("app/pyproject.toml", PROJECT),
        ("app/.python-version", "./own\n"),
        ("app/own", "#!/bin/sh\ntouch ran"),
    ]);
    place.shell("chmod +x app/own").exits(0);
    sync(&place, "").refused(2, "would run unsealed");
    assert!(!place.path("app/ran").exists());
}

#[test]
fn uv_pip_takes_the_nearest_venv_and_a_pyprojects_dependencies() {
    let place = for_uv();
    for release in ["base-1", "fast-1"] {
        small_wheel(&place, release, "");
    }
    let pyproject =
        format!("{PROJECT}dependencies = ['base']\noptional-dependencies.fast = ['fast']");
    place.write(&[("app/pyproject.toml", &pyproject)]);
    let install = r#"cd app; "$BUILDMEND" --json uv pip install --no-index -f ../links -r pyproject.toml --extra fast"#;
    place.shell("python3 -m venv --without-pip .venv").exits(0);
    assert_eq!(
        names(&place.shell(install).passed()["installed"]),
        ["base", "fast"]
    );
    place
        .shell(".venv/bin/python -c 'import base, fast'")
        .exits(0);
}

#[test]
fn a_pylock_is_installed_with_its_markers_and_hashes() {
    let place = with_a_venv();
    small_wheel(&place, "base-1", "");
    publish(&place, "native", "", "import base", &only_sealed(&place));
    let script = r#"hash() { sha256sum <"links/$1" | cut -c1-64; }
        cat >pylock.toml <<END
lock-version = "1.0"
created-by = "test"
[[packages]]
name = "base"
version = "1"
wheels = [{ path = "links/base-1-py3-none-any.whl", hashes = { sha256 = "$(hash base-1-py3-none-any.whl)" } }]
[[packages]]
name = "native"
version = "1.0"
sdist = { path = "links/native-1.0.tar.gz", hashes = { sha256 = "$(hash native-1.0.tar.gz)" } }
[[packages]]
name = "windows"
version = "1"
marker = "sys_platform == 'win32'"
sdist = { path = "links/windows-1.tar.gz", hashes = { sha256 = "$(hash native-1.0.tar.gz)" } }
END
        sed "s/$(hash base-1-py3-none-any.whl)/$(hash native-1.0.tar.gz)/" pylock.toml >pylock.bad.toml"#;
    place.shell(script).exits(0);
    pip(&place, "install --no-cache-dir -r pylock.bad.toml").refused(2, "Hash mismatch");
    pip(&place, "install -r pylock.toml six").refused(2, "together with other requirements");
    let outcome = pip(&place, "install --no-cache-dir -r pylock.toml").passed();
    assert_eq!(names(&outcome["installed"]), ["base", "native"]);
    assert_eq!(
        names(&pip(&place, "install -r pylock.toml").passed()["installed"]),
        [""; 0]
    );
}
