//! Kills, full disks, bad downloads, damaged caches and commands that run at once. None may lose finished work.

use std::process::Stdio;
use std::{fs, thread};

use crate::mirror::{Mirror, Mishap};
use crate::mirrors::{WANTS_STOCKED, newcomer, replace_crates_io};
use crate::support::{BOOKWORM, Place, downloads, each, wait_until};

/// A source that buildmend downloads itself, and a package that rattler does.
const DOWNLOADERS: [&[&str]; 2] = [
    &["crate:stocked", "--until=fetch"],
    &["plain.toml", "--no-cache"],
];

/// An empty home that takes everything from `mirror`.
fn served_by(mirror: &Mirror) -> Place {
    let place = newcomer(&[]);
    replace_crates_io(&place, &mirror.url("cargo/"), "");
    place.script_project("plain", "test \"$(stocked)\" = 'in stock'");
    place.write(&[
        ("condarc", &format!("channel_alias: {}", mirror.url(""))),
        ("plain.toml", WANTS_STOCKED),
    ]);
    place
}

/// Has the kernel end a build in the middle of the write that takes any file past a size. Like `kill -9`, that lets no
/// code of the program run, but it strikes at a known moment.
fn die_writing(place: &Place, kibibytes: u32, arguments: &str) {
    const KILLED_FOR_ITS_SIZE: i32 = 128 + 25;
    place
        .shell(&format!(
            r#"ulimit -c 0 -f {kibibytes}; "$BUILDMEND" build {arguments} || exit"#
        ))
        .exits(KILLED_FOR_ITS_SIZE);
}

#[test]
fn a_kill_during_a_download_leaves_nothing_that_passes_for_whole() {
    let mirror = Mirror::start();
    let place = served_by(&mirror);
    for arguments in DOWNLOADERS {
        mirror.suffer(Mishap::Stall);
        let mut build = place
            .command(&["build"])
            .args(arguments)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until(|| mirror.has_stalled());
        build.kill().and_then(|()| build.wait()).unwrap();
        mirror.suffer(Mishap::None);
        place.build(arguments).passed();
    }
    place.run(&["gc"]).exits(0);
    assert_eq!(
        place.shell("find home/work home/sources home/conda/packages -mindepth 1 -name '.*' ! -name '*lock'").stdout,
        ""
    );
}

#[test]
fn a_kill_during_an_unpack_leaves_nothing_that_passes_for_whole() {
    let mirror = Mirror::start();
    let place = served_by(&mirror);
    for arguments in DOWNLOADERS {
        // The archives are smaller than this, and one of their files is larger.
        die_writing(&place, 200, &arguments.join(" "));
        assert_ne!(place.shell("find home -name ballast -size 200k").stdout, "");
        place.build(arguments).passed();
        place.run(&["gc"]).exits(0);
    }
    assert_eq!(place.shell("find home -name ballast -size 200k").stdout, "");
}

#[test]
fn a_kill_during_a_store_write_loses_no_finished_build() {
    let place = newcomer(&[]);
    let earlier = place
        .script_project("quick", "echo finished work")
        .build(&["quick", "--no-cache"])
        .passed();
    // A record holds a variable twice, and no other file does.
    die_writing(
        &place,
        150,
        &format!("quick --no-cache --env BIG={}", "x".repeat(100_000)),
    );
    assert_eq!(
        fs::metadata(place.path("home/store/store.db-wal"))
            .unwrap()
            .len(),
        150 << 10
    );
    assert!(place.log(&earlier).contains("finished work"));
    place.build(&["quick", "--no-cache"]).passed();
    let outcomes = each(
        &place.run(&["list", "--json"]).passed()["builds"],
        "outcome",
    )
    .join(" ");
    assert_eq!(outcomes.replace("unfinished ", ""), "passed passed");
}

#[test]
fn a_cut_or_corrupt_download_is_refused_and_not_kept() {
    let mirror = Mirror::start();
    let place = served_by(&mirror);
    for (mishap, of_a_source) in [
        (Mishap::Cut, "cannot reach the Rust registry"),
        (Mishap::Garble, "was expected"),
    ] {
        mirror.suffer(mishap);
        thread::scope(|scope| {
            scope.spawn(|| place.build(DOWNLOADERS[0]).refused(3, of_a_source));
            place
                .build(DOWNLOADERS[1])
                .refused(3, "cannot get stocked 1.0");
        });
        assert_eq!(
            place
                .shell("find home -name ballast -o -size +50k ! -path 'home/store/*'")
                .stdout,
            ""
        );
    }
    mirror.suffer(Mishap::None);
    for arguments in DOWNLOADERS {
        place.build(arguments).passed();
    }
}

#[test]
fn a_damaged_cache_is_made_again() {
    let mirror = Mirror::start();
    let place = served_by(&mirror);
    place.cargo_project("app", "[dependencies]\nstocked = '1'\n[workspace]", &[]);
    let (source, package, dependency) = (DOWNLOADERS[0], DOWNLOADERS[1], &["app"][..]);
    for (arguments, damage) in [
        (source, "truncate -s 9 sources/*"),
        (
            source,
            "for archive in sources/*[!n]; do echo >>$archive; done",
        ),
        (
            package,
            "rm conda/prefixes/*/bin/stocked; truncate -s 3 sandbox-etc/passwd",
        ),
        (
            package,
            "sed -i s/stock/STOCK/ conda/packages/*/bin/stocked; rm -r conda/prefixes",
        ),
        (package, "find conda -type f -exec truncate -s 1 {} +"),
        (
            dependency,
            "echo 'not rust' >>$(echo cargo/registry/src/*/stocked-1.0.0/src/lib.rs)",
        ),
        (
            dependency,
            "rm -r cargo/registry/src; truncate -s 99 cargo/registry/cache/*/*",
        ),
    ] {
        place.build(arguments).passed();
        place.shell(&format!("cd home; {damage}")).exits(0);
        let ran = place.build(&[arguments, &["--no-repair"]].concat());
        assert_eq!(ran.code, 0, "{damage}\n{}", ran.stderr);
    }
}

#[test]
fn a_damaged_wheel_is_fetched_again() {
    let (mirror, place) = (Mirror::start(), newcomer(&["conda"]));
    place.write(&[(
        "pip.conf",
        &format!("[global]\nindex-url = {}", mirror.url("simple")),
    )]);
    let build = || {
        place
            .build(&[
                "pypi:stocked",
                "--no-cache",
                "--no-repair",
                "--until=requires",
            ])
            .passed()
    };
    build();
    place.shell("rm home/uv/archive-*/*/stocked.py").exits(0);
    build();
}

#[test]
fn a_build_does_not_see_what_another_fetch_does_to_cargos_index() {
    let mirror = Mirror::start();
    let place = served_by(&mirror);
    let recipe = "source.location = 'app'\nphases.build.before = 'touch waiting; until [ -e go ]; do sleep 0.05; done'";
    place
        .cargo_project("app", "[dependencies]\nstocked = '1'\n[workspace]", &[])
        .write(&[("app.toml", recipe)]);
    thread::scope(|scope| {
        let build = scope.spawn(|| place.build(&["app.toml", "--no-repair"]));
        wait_until(|| place.shell("ls home/work/*/src/waiting").code == 0 || build.is_finished());
        // As Cargo leaves an entry between opening it and writing it.
        let emptied = place.shell("truncate -s 0 home/cargo/registry/index/*/.cache/st/oc/stocked");
        place.shell("cd home/work/*/src; touch go");
        emptied.exits(0);
        build.join().unwrap().passed();
    });
}

#[test]
fn damaged_packages_and_lists_of_debian_are_fetched_again() {
    needs_namespaces!();
    let recipe = [(
        "plain.toml",
        "source.location = 'plain'\npackages.debian = ['ed']",
    )];
    let build = |place: &Place| {
        place
            .script_project("plain", "ed -V")
            .write(&recipe)
            .build(&["plain.toml", BOOKWORM, "--no-cache"])
            .passed()
    };
    build(&Place::new());
    let place = Place::sharing(&["conda", "bases"]);
    // The damage is done to a copy of the lists, which is taken while no other test updates them.
    let lists = downloads().join("debian/apt/debian-bookworm");
    place
        .shell(&format!(
            "mkdir -p home/debian/apt; flock '{0}/lock' cp -a '{0}' home/debian/apt",
            lists.display()
        ))
        .exits(0);
    build(&place);
    place.shell("cd home/debian; truncate -s 9 packages/* overlays/*/usr/bin/ed apt/*/lists/*_Packages; rm -f apt/*/cache/*.bin").exits(0);
    build(&place);
}

#[test]
fn commands_that_start_at_once_in_an_empty_home_all_pass_and_share_one_download() {
    let mirror = Mirror::start();
    let place = served_by(&mirror);
    thread::scope(|scope| {
        for arguments in DOWNLOADERS.iter().cycle().take(6) {
            scope.spawn(|| place.build(arguments).passed());
        }
    });
    assert_eq!(
        each(
            &place.run(&["list", "--json"]).passed()["builds"],
            "outcome"
        ),
        ["passed"; 6]
    );
    assert_eq!(
        mirror
            .requests()
            .iter()
            .filter(|request| request.contains(".tar.bz2"))
            .count(),
        1
    );
}

#[test]
fn gc_beside_a_build_takes_nothing_that_it_uses() {
    let mirror = Mirror::start();
    let place = served_by(&mirror);
    let script = "touch waiting; until [ -e go ]; do sleep 0.05; done; stocked";
    let record = thread::scope(|scope| {
        let build = scope.spawn(|| place.script_project("plain", script).build(DOWNLOADERS[1]));
        wait_until(|| place.shell("ls home/work/*/src/waiting").code == 0 || build.is_finished());
        let (gentle, thorough) = (
            place.run(&["gc", "--build-caches"]),
            place.run(&["gc", "--downloads", "--json"]),
        );
        place.shell("cd home/work/*/src; touch go");
        gentle.exits(0);
        thorough.refused(3, "a build is using the downloads");
        build.join().unwrap().passed()
    });
    assert!(place.log(&record).contains("in stock"));
}

#[test]
fn a_full_disk_is_named_loses_nothing_and_is_freed_by_gc() {
    needs_namespaces!();
    let place = newcomer(&[]);
    place
        .script_project("quick", "echo finished work")
        .script_project("greedy", "cat /dev/zero >junk");
    place.script_project("failing", "head -c 1M /dev/zero >junk; exit 1");
    let script = r#"b() { "$BUILDMEND" "$@"; }
        ends() { b "$@" >said 2>&1 && echo "$1 passed" || echo "$1 exits $? $(grep -ioE -m1 'free some disk|disk.full' said)"; }
        ends build quick --no-cache; first=$(b list | cut -c1-8)
        ends build greedy --no-cache
        ends build quick --no-cache
        ends build failing --no-cache
        cat /dev/zero >home/filler 2>/dev/null || true
        ends build quick --no-cache
        ends gc
        ends build quick --no-cache
        b log "$first" | tail -1"#;
    let said = place.shell_with_a_small_disk("home", 4, script);
    assert_eq!(
        said.stdout.lines().map(str::trim).collect::<Vec<_>>(),
        [
            "build passed",
            "build exits 1 disk full",
            "build passed",
            "build exits 1",
            "build exits 3 free some disk",
            "gc passed",
            "build passed",
            "finished work"
        ],
        "{}",
        said.stderr
    );
}
