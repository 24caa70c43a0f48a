//! Registries are read as their own tools read them.

mod debian;

use std::time::{Duration, Instant};

use crate::mirror::{BASIC, Mirror};
use crate::mirrors::{newcomer, replace_crates_io};
use crate::support::{BOOKWORM, Place, each, run};

const SDIST: [&str; 3] = ["pypi:stocked", "--no-cache", "--until=fetch"];

#[test]
fn an_extra_index_that_forbids_a_name_is_passed_over() {
    let (mirror, place) = (Mirror::start(), newcomer(&["conda"]));
    mirror
        .files()
        .write(&[("torch/stocked/index.html.always", "403 Forbidden")]);
    let place = place.with("PIP_INDEX_URL", mirror.url("torch"));
    place.build(&SDIST).refused(3, "403");
    place
        .with("PIP_EXTRA_INDEX_URL", mirror.url("simple"))
        .build(&SDIST)
        .passed();
}

#[test]
fn a_page_may_move_and_lists_releases_for_other_pythons() {
    let (mirror, place) = (Mirror::start(), newcomer(&["conda"]));
    let page = "<a href='stocked-2.0.tar.gz' data-requires-python='&gt;=4'>2</a><a href='../../files/stocked-1.0.tar.gz'>1</a>\
        <a href='../../files/stocked-1.0-py3-none-any.whl'>1</a>";
    mirror.files().write(&[
        (
            "a/b/c/stocked/index.html.always",
            "302 Found\r\nLocation: /moved/stocked/",
        ),
        ("moved/stocked/index.html", page),
    ]);
    let place = place.with("UV_DEFAULT_INDEX", format!("ours={}", mirror.url("a/b/c")));
    place.shell("python3 -m venv --without-pip venv").exits(0);
    assert_eq!(
        place
            .build(&[&SDIST[..], &["--python=venv"]].concat())
            .passed()["project"]["version"],
        "1.0"
    );
}

#[test]
fn uvs_own_indexes_come_first_with_their_logins() {
    let (ours, public, place) = (
        Mirror::start().asking_for(BASIC),
        Mirror::start(),
        newcomer(&["conda"]),
    );
    let (first, main) = (ours.url("simple"), public.url("simple"));
    place.write(&[(
        "config/uv/uv.toml",
        &format!("index-url = '{main}'\n[[index]]\nname = 'our-own'\nurl = '{first}'"),
    )]);
    let config = place.path("config");
    let place = place
        .with("XDG_CONFIG_HOME", config)
        .with("UV_INDEX_OUR_OWN_USERNAME", "ann");
    place
        .with("UV_INDEX_OUR_OWN_PASSWORD", "open@sesame")
        .build(&SDIST)
        .passed();
    assert_eq!(public.requests(), [""; 0]);
}

#[test]
fn cargos_includes_are_read_its_token_follows_dl_and_a_busy_server_is_waited_for() {
    let (index, files) = (
        Mirror::start().asking_for(BASIC),
        Mirror::start().asking_for(BASIC),
    );
    let config = format!(
        r#"{{"auth-required": true, "dl": "{}"}}"#,
        files.url("files/{crate}.crate")
    );
    index.files().write(&[
        ("cargo/config.json", &config),
        ("cargo/st/oc/stocked.once", "429 Busy\r\nRetry-After: 2"),
    ]);
    std::fs::copy(
        index.files().path("files/stocked.crate"),
        files.files().path("files/stocked.crate"),
    )
    .unwrap();
    let place = newcomer(&[]);
    replace_crates_io(&place, &index.url_with_login("cargo/"), "");
    place.shell(r#"mv cargo/config.toml cargo/ours.toml; echo 'include = ["ours.toml"]' >cargo/config.toml"#).exits(0);
    let start = Instant::now();
    let ran = place.build(&["crate:stocked", "--until=fetch"]).exits(0);
    assert!(
        ran.stderr.contains("asks for a pause of 2 s") && start.elapsed() >= Duration::from_secs(2)
    );
    assert!(files.requests().concat().contains("stocked.crate"));
}

#[test]
fn a_git_dependency_comes_from_the_users_mirror() {
    let (mirror, place) = (Mirror::start(), newcomer(&[]));
    let address = mirror.publish(place.cargo_project("far", "", &[]).path("far"));
    place.write(&[(
        "gitconfig",
        &format!("[url \"{address}\"]\ninsteadOf = http://127.0.0.1:9/far"),
    )]);
    place.cargo_project(
        "app",
        "[dependencies]\nfar.git = 'http://127.0.0.1:9/far'\n[workspace]",
        &[],
    );
    let config = place.path("gitconfig");
    let place = place
        .with("GIT_CONFIG_GLOBAL", config)
        .with("CARGO_NET_GIT_FETCH_WITH_CLI", "true");
    place.build(&["app"]).passed();
    assert!(!mirror.requests().concat().contains("libgit2"));
}

/// Serves a flat archive with one package, at this version alone.
const STOCK_DEBIAN: &str = r#"rm -rf flat; mkdir -p flat/pool own/DEBIAN own/usr/bin
    printf '#!/bin/sh\n' >own/usr/bin/frob; chmod -R 755 own
    printf 'Package: frob\nVersion: %s\nArchitecture: all\nMaintainer: a\nDescription: b\n' $version >own/DEBIAN/control
    dpkg-deb -b own flat/pool/frob_$version.deb >/dev/null; cd flat; file=pool/frob_$version.deb
    { cat ../own/DEBIAN/control; echo "Filename: $file"; echo "Size: $(wc -c <$file)"
      echo "SHA256: $(sha256sum <$file | cut -c1-64)"; } >Packages"#;

#[test]
fn lists_that_name_a_dropped_package_are_fetched_again() {
    needs_namespaces!();
    let (mirror, place) = (Mirror::start(), Place::sharing(&["conda", "bases"]));
    place
        .script_project("plain", "")
        .build(&["plain", BOOKWORM, "--no-cache"])
        .passed();
    place
        .shell("cp -al home/bases/debian-bookworm root; rm -r root/etc/apt/sources.list* root/var/lib/apt/lists")
        .exits(0);
    let source = format!("deb [trusted=yes] {} ./\n", mirror.url("flat"));
    place
        .write(&[("root/etc/apt/sources.list", &source)])
        .script_project("plain", "frob");
    let build = |more: &str| {
        run(&mut place.command(&[
            "--json",
            "build",
            "plain",
            "--base=root:root",
            "--no-cache",
            more,
        ]))
    };
    mirror
        .files()
        .shell(&format!("version=1; {STOCK_DEBIAN}"))
        .exits(0);
    build("--add-package=debian:absent").exits(2);
    mirror
        .files()
        .shell(&format!("version=2; {STOCK_DEBIAN}"))
        .exits(0);
    assert_eq!(
        each(
            &build("--add-package=debian:frob").passed()["setup"]["layers"]["debian"],
            "version"
        ),
        ["2"]
    );
}
