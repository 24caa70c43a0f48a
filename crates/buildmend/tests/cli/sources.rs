//! Each kind of source, each way to name a Rust, and what is said of bad ones.

use std::net::TcpListener;

use crate::mirror::Mirror;
use crate::support::{Place, bubblewrap, each, id, run};

const GIT: &str = "git() { command git -c user.name=Test -c user.email=test@example.com -c protocol.file.allow=always \"$@\"; }";

#[test]
fn a_member_is_built_with_its_workspace_and_the_folders_that_it_names() {
    let place = Place::new();
    place.write(&[
        (
            "work space/Cargo.toml",
            "[workspace]\nmembers = ['crates/*']\nresolver = '2'",
        ),
        ("unrelated/file", ""),
    ]);
    let look = r#"fn main() { assert!(!std::path::Path::new("../../../unrelated").exists()); }"#;
    place.cargo_project(
        "work space/crates/app",
        "[dependencies]\ncommon.path = '../../../common'",
        &[("build.rs", look)],
    );
    place
        .cargo_project(
            "work space/crates/broken",
            "",
            &[("src/lib.rs", "not rust")],
        )
        .cargo_project("common", "[workspace]", &[]);
    assert_eq!(
        place.build(&["work space/crates/app"]).passed()["project"]["name"],
        "app"
    );
    place.build(&["work space"]).failed();
    place
        .cargo_project("work space/no-member", "", &[])
        .build(&["work space/no-member"])
        .passed();
    assert!(!place.path("work space/Cargo.lock").exists());
}

#[test]
fn a_projects_own_lockfile_is_kept_though_git_ignores_it_and_a_resolved_one_is_recorded() {
    let place = Place::new();
    let look = r#"fn main() { assert!(!std::path::Path::new("output").exists()); }"#;
    place.cargo_project(
        "locked",
        "[dependencies]\nitoa = '1'\n[workspace]",
        &[
            (".gitignore", "Cargo.lock\noutput"),
            ("output/big", ""),
            ("build.rs", look),
        ],
    );
    place.shell("cd locked; git init -q").exits(0);
    let resolved = place.build(&["locked"]).passed();
    assert_eq!(
        (
            each(&resolved["lockfiles"], "name"),
            &resolved["lockfiles"][0]["own"]
        ),
        (vec!["Cargo.lock"], &false.into())
    );

    place
        .shell("cd locked; cargo generate-lockfile; cargo update itoa --precise 1.0.9")
        .exits(0);
    let own = place.build(&["locked"]).passed();
    assert!(
        place.log(&own).contains("Compiling itoa v1.0.9")
            && !place.log(&resolved).contains("v1.0.9")
    );
    assert_eq!(own["lockfiles"][0]["own"], true);
}

#[test]
fn a_git_url_is_built_at_its_revision_with_its_submodules() {
    let place = Place::new();
    place.cargo_project("inner", "", &[]).cargo_project(
        "outer",
        "[dependencies]\ninner.path = 'inner'\n[workspace]",
        &[],
    );
    let make = format!(
        "{GIT}; (cd inner; git init -q; git add .; git commit -qm one)
        cd outer; git init -q; git submodule -q add ../inner; git add .; git commit -qm good; git tag good
        echo broken >src/lib.rs; git commit -qam bad; git rev-parse good"
    );
    let commit = place.shell(&make).exits(0).stdout;
    let url = format!("file://{}", place.path("outer").display());
    let record = place.build(&[&format!("{url}#good")]).passed();
    assert_eq!(
        record["request"]["source"],
        format!("{url}#{}", commit.trim())
    );
    place.build(&[&url]).failed();
    place
        .build(&[&format!("{url}#nowhere")])
        .refused(2, "has no revision nowhere");
}

#[test]
fn a_submodule_comes_from_the_users_mirror_and_one_that_is_gone_fails_only_a_build_that_needs_it() {
    let place = Place::new();
    let settings = format!(
        "[url {:?}]\ninsteadOf = git@127.0.0.1:ann/",
        place.path("mirror/")
    );
    let modules = "[submodule \"part\"]\npath = part\nurl = git@127.0.0.1:ann/part\n\
        [submodule \"data\"]\npath = game/data\nurl = git@127.0.0.1:ann/gone";
    place
        .script_project("p", "ls part/file $ALSO")
        .write(&[
            ("gitconfig", &settings),
            ("p/.gitmodules", modules),
            ("mirror/part/file", ""),
        ])
        .commit("mirror/part");
    place
        .shell("git clone -q mirror/part p/part; git clone -q mirror/part p/game/data")
        .exits(0);
    place.commit("p");
    let url = format!("file://{}", place.path("p").display());
    let settings = place.path("gitconfig");
    let place = place.with("GIT_CONFIG_GLOBAL", settings);

    let record = place.build(&[&url, "--no-cache"]).passed();
    let left_out = record["work"]["left_out"].as_array().unwrap();
    let about_data = "the submodule game/data is empty: git@127.0.0.1:ann/gone could not be cloned";
    assert!(
        left_out.len() == 1 && left_out[0].as_str().unwrap().starts_with(about_data),
        "{left_out:?}"
    );
    let record = place
        .build(&[&url, "--no-cache", "--env=ALSO=game/data/file"])
        .failed();
    assert_eq!(record["stopped"], "download");
}

#[test]
fn a_commit_is_cloned_once_and_a_branch_each_time_even_with_no_git_on_the_machine() {
    let (mirror, place) = (
        Mirror::start(),
        Place::sharing(&["conda"]).with_programs_of(bubblewrap()),
    );
    let url = mirror.publish(place.script_project("moving", "echo first").path("moving"));
    place
        .shell("mkdir bin; ln -s /usr/bin/* bin; rm -f bin/git")
        .exits(0);
    let path = format!("{}:{}", bubblewrap().display(), place.path("bin").display());
    let without_git = |arguments: &[&str]| {
        run(place.command(arguments).arg("--json").env("PATH", &path)).passed()
    };
    let first = without_git(&["build", &url, "--no-cache"]);
    mirror.requests();
    let again = without_git(&["replay", id(&first), "--no-cache"]);
    assert_eq!(
        (&again["project"], mirror.requests()),
        (&first["project"], vec![])
    );

    mirror.publish(place.script_project("moving", "echo second").path("moving"));
    assert!(
        place
            .log(&without_git(&["build", &url, "--no-cache"]))
            .contains("second")
    );
    assert_eq!(place.shell("ls home/sources | grep -cv json").stdout, "1\n");
    assert!(
        place
            .log(&without_git(&["replay", id(&first), "--no-cache"]))
            .contains("first")
    );
}

#[test]
fn archives_of_each_kind_are_built_and_cannot_write_outside() {
    let place = Place::new();
    place.script_project("packed-1.0", "echo built from an archive");
    let pack = "tar -czf p.tar.gz packed-1.0; tar -cJf p.tar.xz packed-1.0; tar -cf flat.tar -C packed-1.0 .
        python3 -m zipfile -c p.zip packed-1.0; head -c 100 p.tar.gz >cut.tar.gz
        tar -cPf climbing.tar --transform 's,^,../../../../,' packed-1.0/Makefile";
    place.shell(pack).exits(0);
    for archive in ["p.tar.gz", "p.tar.xz", "flat.tar", "p.zip"] {
        assert!(
            place
                .log(&place.build(&[archive, "--no-cache"]).passed())
                .contains("built from an archive")
        );
    }
    place
        .build(&["cut.tar.gz"])
        .refused(2, "cannot unpack cut.tar.gz");
    place
        .build(&["climbing.tar"])
        .refused(2, "outside its folder");
}

#[test]
fn a_published_crate_is_built_in_every_mode() {
    let place = Place::new();
    for (mode, last) in [
        ("build", "build"),
        ("check", "check"),
        ("clippy", "clippy"),
        ("doc", "doc"),
        ("test", "test"),
    ] {
        let record = place
            .build(&["crate:option_ext@0.2.0", "--mode", mode])
            .passed();
        assert_eq!(
            each(&record["rounds"][0]["phases"], "name").last(),
            Some(&last)
        );
        assert_eq!(
            (&record["source"], &record["project"]["name"]),
            (&"crate:option_ext@0.2.0".into(), &"option-ext".into())
        );
    }
}

#[test]
fn bad_input_gets_one_message_and_exit_2() {
    let place = Place::new();
    place.write(&[
        ("empty/.keep", ""),
        ("garbled/Cargo.toml", "[package\n"),
        ("nameless/Cargo.toml", "[package]\nversion = '1.0.0'\n"),
    ]);
    place.cargo_project("fine", "[workspace]", &[]);
    for (arguments, words) in [
        (
            &["crate:buildmend-has-no-such-crate"][..],
            "there is no crate named",
        ),
        (&["crate:cfg-if@99.0.0"], "its newest is crate:cfg-if@"),
        (&["pypi:six==0.0.1"], "its newest is pypi:six=="),
        (&["absent"], "does not exist"),
        (&["empty"], "there is nothing to build"),
        (
            &["garbled"],
            "Cargo.toml is not valid: TOML parse error at line 1",
        ),
        (&["nameless"], "Cargo cannot read the project"),
        (
            &["fine", "--toolchain=rust=0.1"],
            "conda-forge cannot supply rust=0.1",
        ),
        (
            &["fine", "--toolchain=rustup:absent"],
            "rustup has no toolchain",
        ),
        (
            &["fine", "--toolchain=gcc=14", "--toolchain=clang=20"],
            "cannot both be used",
        ),
        (&["fine", "--memory=lots"], "a size is a number with a unit"),
        (&["fine", "--until=configure"], "use one of: fetch, build"),
    ] {
        place.build(arguments).refused(2, words);
    }
}

#[test]
fn an_unreachable_registry_gets_exit_3() {
    let place = Place::new();
    let closed = format!(
        "http://{}/",
        TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
    );
    let settings = format!(
        "source.crates-io.replace-with = 'mirror'\nsource.mirror.registry = 'sparse+{closed}'\nnet.retry = 0"
    );
    place
        .write(&[("cargo/config.toml", &settings)])
        .cargo_project("needy", "[dependencies]\nitoa = '1'\n[workspace]", &[]);
    for (variable, value, arguments) in [
        (
            "CARGO_HOME",
            place.path("cargo").to_str().unwrap(),
            &["crate:itoa"][..],
        ),
        (
            "CARGO_HOME",
            place.path("cargo").to_str().unwrap(),
            &["needy"],
        ),
        ("PIP_INDEX_URL", &closed, &["pypi:six"]),
        (
            "BUILDMEND_CONDA_FORGE",
            &closed,
            &["needy", "--toolchain=rust=1.79"],
        ),
    ] {
        run(place
            .command(&["build", "--json"])
            .args(arguments)
            .env(variable, value))
        .refused(3, "cannot reach");
    }
}

#[test]
fn a_pinned_rust_gets_dependencies_that_suit_it() {
    let place = Place::new();
    // The newest releases of `home` need a newer Rust.
    place.cargo_project(
        "old",
        "[dependencies]\nhome = '0.5'\n[workspace]",
        &[("src/main.rs", "fn main() {}")],
    );
    let record = place
        .build(&["old", "--toolchain=rust=1.79", "--no-repair"])
        .passed();
    assert_eq!(record["setup"]["toolchains"]["rust"], "1.79.0");
    assert!(place.log(&record).contains("Compiling home v0.5.9"));
}

#[test]
fn a_rust_is_found_by_folder_and_by_rustups_name() {
    let place = Place::new();
    let sysroot = place.shell("rustc --print sysroot").exits(0).stdout;
    place
        .cargo_project("fine", "[workspace]", &[])
        .shell(r#"mkdir -p rustup/toolchains; ln -s "$(rustc --print sysroot)" rustup/toolchains/mine"#)
        .exits(0);
    place
        .build(&["fine", &format!("--toolchain=path:{}", sysroot.trim())])
        .passed();
    run(place
        .command(&["build", "fine", "--json", "--toolchain=rustup:mine"])
        .env("RUSTUP_HOME", place.path("rustup")))
    .passed();
}
