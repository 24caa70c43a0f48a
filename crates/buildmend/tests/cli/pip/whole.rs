//! An environment changes wholly or not at all.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::ready_wheels::{Snapshot, differences, small_wheel, snapshot, wheel};
use super::{pip, with_a_venv};
use crate::support::{Place, run};

const INSTALL: &str = "install --no-index -f links";
const UPGRADE: &str = "install --no-index -f links -U one two three";
/// It has nothing to install.
const NEXT: &str = "install --no-index -f links steady";

/// A venv with the first releases of three packages, whose second ones differ in every way that files can.
fn before_an_upgrade() -> Place {
    let place = with_a_venv();
    let namespace = (
        "space/__init__.py".to_owned(),
        "__path__ = __import__('pkgutil').extend_path(__path__, __name__)",
    );
    wheel(
        &place,
        "steady-1",
        "",
        &[namespace.clone(), ("space/steady.py".into(), "")],
    );
    for (name, version) in ["one", "two", "three"]
        .into_iter()
        .flat_map(|name| [(name, 1), (name, 2)])
    {
        let text = format!("def main(): print({version})");
        let (script, entry) = (
            format!("#!python\nprint({version})"),
            format!("[console_scripts]\n{name} = {name}:main"),
        );
        let modules = (version * 30..version * 30 + 60)
            .map(|number| format!("{name}/part{}/m{number}.py", number / 10));
        let mut files: Vec<(String, &str)> = modules.map(|file| (file, text.as_str())).collect();
        for file in [
            "NAME/__init__.py",
            "@data/data/share/NAME/notes",
            "@data/headers/NAME.h",
        ] {
            files.push((file.replace("NAME", name), &text));
        }
        files.push((format!("@data/scripts/{name}-{version}"), &script));
        files.push(("@info/entry_points.txt".into(), &entry));
        if version == 1 {
            files.extend([
                namespace.clone(),
                (format!("{name}/a"), ""),
                (format!("{name}/b/inner"), ""),
            ]);
        } else {
            files.extend([(format!("{name}/a/inner"), ""), (format!("{name}/b"), "")]);
        }
        wheel(&place, &format!("{name}-{version}"), "", &files);
    }
    pip(&place, &format!("{INSTALL} steady one==1 two==1 three==1")).passed();
    place
        .shell("env -u PYTHONDONTWRITEBYTECODE venv/bin/python -c 'import one.part3.m30, two'; cp -a venv saved")
        .exits(0);
    place
}

fn start(place: &Place, arguments: &str) -> Child {
    let mut command =
        place.command(&[&["pip"], &arguments.split(' ').collect::<Vec<_>>()[..]].concat());
    command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

fn wait_for(child: &mut Child, condition: impl Fn() -> bool) {
    while !condition() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_micros(50));
    }
}

/// Kills it and what it has started, as when a container is stopped.
fn kill_with_its_children(child: &mut Child, condition: impl Fn() -> bool) {
    let tasks = format!("/proc/{}/task", child.id());
    wait_for(child, condition);
    let lists = fs::read_dir(tasks).into_iter().flatten().flatten();
    let children: String = lists
        .filter_map(|task| fs::read_to_string(task.path().join("children")).ok())
        .collect();
    child.kill().unwrap();
    if !children.is_empty() {
        run(Command::new("sh").args(["-c", &format!("kill -9 {children}")]));
    }
    child.wait().unwrap();
}

/// What the environment's users see of it.
fn visible(venv: &Path) -> Snapshot {
    ["bin", "include", "lib", "share"]
        .iter()
        .flat_map(|folder| snapshot(&venv.join(folder)))
        .collect()
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

#[test]
fn fifty_kills_leave_an_environment_that_is_whole_or_that_the_next_command_makes_whole() {
    let place = before_an_upgrade();
    let venv = place.path("venv");
    let (old, old_visible, started) = (snapshot(&venv), visible(&venv), Instant::now());
    pip(&place, UPGRADE).passed();
    let (whole_time, new, new_visible) = (started.elapsed(), snapshot(&venv), visible(&venv));
    let changing = old
        .keys()
        .chain(new.keys())
        .filter(|path| old.contains_key(*path) != new.contains_key(*path));
    let changing: Vec<&PathBuf> = changing.collect();

    let (mut random, mut cut_off, mut is_old) = (Random(26), 0, false);
    for number in 0..50 {
        if !is_old {
            place.shell("rm -r venv; cp -a saved venv").exits(0);
        }
        let (mut child, started) = (start(&place, UPGRADE), Instant::now());
        if number % 2 == 0 {
            // Files move for only a moment, so half of the kills wait for one of them to come or go.
            let path = changing[random.below(changing.len())];
            kill_with_its_children(&mut child, || path.exists() == new.contains_key(path));
        } else {
            let delay = whole_time * random.below(100) as u32 / 100;
            wait_for(&mut child, || started.elapsed() > delay);
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        let left = visible(&venv);
        if left != old_visible && left != new_visible {
            cut_off += 1;
            // The command that mends it may be killed too.
            let path = changing[random.below(changing.len())];
            kill_with_its_children(&mut start(&place, NEXT), || {
                path.exists() == old.contains_key(path)
            });
        }
        pip(&place, NEXT).passed();
        let now = snapshot(&venv);
        is_old = now == old;
        assert!(
            is_old || now == new,
            "kill {number}: {:?}, {:?}",
            differences(&now, &old),
            differences(&now, &new)
        );
    }
    println!("{cut_off} kills came while files were moved");
    assert!(
        cut_off >= 5,
        "only {cut_off} kills came while files were moved"
    );
}

#[test]
fn an_upgrade_leaves_what_a_fresh_install_would_and_a_signal_does_not_cut_it_short() {
    let place = before_an_upgrade();
    let venv = place.path("venv");
    place
        .shell("rm -r venv; python3 -m venv --without-pip venv")
        .exits(0);
    pip(&place, &format!("{INSTALL} steady one two three")).passed();
    let fresh = snapshot(&venv);
    let listed = "import importlib.metadata as m\nassert all(f.locate().exists() for d in m.distributions() for f in d.files)";
    assert_eq!(
        place
            .shell(&format!(
                "venv/bin/python -c '{listed}'; venv/bin/one; venv/bin/two-2"
            ))
            .exits(0)
            .stdout,
        "2\n2\n"
    );

    for signal in ["INT", "TERM"] {
        place.shell("rm -r venv; cp -a saved venv").exits(0);
        let first = snapshot(&venv)
            .into_keys()
            .find(|path| path.ends_with("one-1.dist-info/RECORD"))
            .unwrap();
        let mut child = start(&place, UPGRADE);
        let script = format!(
            "while [ -e \"$0\" ] && [ -e /proc/{0}/exe ]; do :; done; kill -{signal} {0}",
            child.id()
        );
        run(Command::new("sh").args(["-c", &script]).arg(first)).exits(0);
        child.wait().unwrap();
        assert_eq!(differences(&snapshot(&venv), &fresh), [] as [&Path; 0]);
    }
}

#[test]
fn one_bad_wheel_or_a_file_in_the_way_changes_nothing() {
    let place = before_an_upgrade();
    wheel(
        &place,
        "bad-1",
        "",
        &[(
            "@info/entry_points.txt",
            "[console_scripts]\nbad = no colon",
        )],
    );
    wheel(&place, "zoo-1", "", &[("@data/data/taken/file", "")]);
    place.write(&[("venv/taken", "the user's")]);
    let before = snapshot(&place.path("venv"));
    for more in ["bad", "zoo"] {
        assert_ne!(pip(&place, &format!("{UPGRADE} {more}")).code, 0);
        assert_eq!(
            differences(&snapshot(&place.path("venv")), &before),
            [] as [&Path; 0]
        );
    }
}

#[test]
fn a_full_disk_changes_nothing() {
    needs_namespaces!();
    let place = Place::new();
    small_wheel(&place, "big-1", "");
    wheel(
        &place,
        "big-2",
        "",
        &[("big.py", "#".repeat(3 << 20).as_str())],
    );
    // First the whole venv is on the small disk, and then only its packages.
    let site = place
        .shell("python3 -m venv --without-pip outer; echo outer/lib/*/site-packages")
        .stdout;
    for (disk, venv) in [("disk", "disk/venv"), (site.trim(), "outer")] {
        let script = format!(
            r#"python3 -m venv --without-pip {venv}; pip() {{ "$BUILDMEND" pip --python {venv} {INSTALL} "$@"; }}
            files() {{ find {venv} -type f -exec cksum {{}} + | sort; }}
            pip big==1; files >before; pip -U big && exit 9; files | diff before -"#
        );
        let ran = place.shell_with_a_small_disk(disk, 2, &script).exits(0);
        assert!(ran.stderr.contains("No space left"), "{}", ran.stderr);
    }
}

#[test]
fn a_package_that_the_user_has_mended_after_a_kill_stays_as_they_left_it() {
    let place = before_an_upgrade();
    let venv = place.path("venv");
    let old = snapshot(&venv);
    let first = old
        .keys()
        .find(|path| path.ends_with("one-1.dist-info/RECORD"))
        .unwrap();
    let is_cut_off = || {
        place.shell("rm -r venv; cp -a saved venv").exits(0);
        kill_with_its_children(&mut start(&place, UPGRADE), || !first.exists());
        !first.exists()
            && !first
                .parent()
                .unwrap()
                .with_file_name("one-2.dist-info")
                .join("METADATA")
                .exists()
    };
    assert!((0..20).any(|_| is_cut_off()));
    let by_hand = r"cd venv/lib/*/site-packages; rm -rf one one-*; mkdir one one-3.dist-info; echo 'print(3)' >one/__init__.py
        printf 'Name: one\nVersion: 3\n' >one-3.dist-info/METADATA; echo one/__init__.py,, >one-3.dist-info/RECORD";
    place.shell(by_hand).exits(0);
    pip(&place, NEXT).passed();
    let listing = "venv/bin/python -c 'import one'; venv/bin/two; cd venv/lib/*/site-packages; echo one-* two-*";
    assert_eq!(
        place.shell(listing).exits(0).stdout,
        "3\n1\none-3.dist-info two-1.dist-info\n"
    );
}
