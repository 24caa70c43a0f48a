//! The mirrors, proxies and logins of each registry's own tool, and `--offline`.

use serde_json::Value;

use crate::mirror::{BASIC, LOGIN, Mirror, SECRET};
use crate::support::{BOOKWORM, Place, bubblewrap, each, id, run};

pub(crate) const WANTS_STOCKED: &str =
    "source.location = 'plain'\npackages.conda-forge = ['stocked']";

/// A script that fails if the password is anywhere that a build might look.
fn search() -> String {
    format!(
        "! {{ env; cat /proc/1/environ; }} | grep -aE '{SECRET}' && ! grep -rsE '{SECRET}' /build /buildmend/env /etc"
    )
}

/// A place whose user has no settings but those that the test writes.
pub(crate) fn newcomer(shared: &[&str]) -> Place {
    let place = Place::sharing(shared).with_programs_of(bubblewrap());
    let (cargo, condarc, pip) = (
        place.path("cargo"),
        place.path("condarc"),
        place.path("pip.conf"),
    );
    let unset = [
        "BUILDMEND_CONDA_FORGE",
        "PIP_INDEX_URL",
        "UV_DEFAULT_INDEX",
        "UV_INDEX_URL",
        "no_proxy",
        "NO_PROXY",
    ];
    let place = unset.iter().fold(place, |place, name| place.with(name, ""));
    place
        .with("CARGO_HOME", cargo)
        .with("CONDARC", condarc)
        .with("PIP_CONFIG_FILE", pip)
}

pub(crate) fn replace_crates_io(place: &Place, address: &str, more: &str) {
    let settings = format!(
        "source.crates-io.replace-with = 'ours'\nsource.ours.registry = 'sparse+{address}'\n{more}"
    );
    place.write(&[("cargo/config.toml", &settings)]);
}

/// A crate that depends on the mirror's, and searches for the password.
fn nosy_crate(place: &Place) -> &Place {
    let script = format!(
        r#"fn main() {{ assert!(std::process::Command::new("sh").args(["-c", {:?}]).status().unwrap().success()); }}"#,
        search()
    );
    place.cargo_project(
        "app",
        "[dependencies]\nstocked = '1'\n[workspace]",
        &[("build.rs", &script)],
    )
}

#[track_caller]
fn assert_nothing_keeps_the_login(place: &Place, record: &Value) {
    let lock = place
        .run(&["export", id(record), "--as=lock"])
        .exits(0)
        .stdout;
    place.write(&[(
        "home/shown",
        &format!("{record} {} {lock}", place.log(record)),
    )]);
    assert_eq!(
        place
            .shell(&format!("grep -rlaE '{SECRET}' home"))
            .exits(1)
            .stdout,
        ""
    );
}

#[test]
fn a_cargo_mirror_gets_its_login_and_no_build_sees_it() {
    let (mirror, place) = (Mirror::start().asking_cargo_for(BASIC), newcomer(&[]));
    replace_crates_io(&place, &mirror.url("cargo/"), "");
    place.build(&["crate:stocked"]).refused(3, "answers 401");

    replace_crates_io(&place, &mirror.url_with_login("cargo/"), "");
    place.build(&["crate:stocked", "--until=fetch"]).passed();
    assert_nothing_keeps_the_login(&place, &nosy_crate(&place).build(&["app"]).passed());
}

#[test]
fn a_cargo_token_goes_to_its_registry_alone() {
    let (mirror, stranger, place) = (
        Mirror::start().asking_cargo_for("open sesame"),
        Mirror::start(),
        newcomer(&[]),
    );
    let settings = |mirror: &Mirror| {
        format!(
            "source.crates-io.replace-with = 'ours'\nregistries.ours.index = 'sparse+{}'",
            mirror.url("cargo/")
        )
    };
    place.write(&[
        ("cargo/config.toml", &settings(&mirror)),
        (
            "cargo/credentials.toml",
            "registries.ours.token = 'open sesame'",
        ),
    ]);
    place.build(&["crate:stocked", "--until=fetch"]).passed();
    assert_nothing_keeps_the_login(&place, &nosy_crate(&place).build(&["app"]).passed());

    // The project claims the registry's name for a server of its own.
    let stranger = stranger.asking_cargo_for("anything");
    let claim = format!("source.ours.registry = 'sparse+{}'", stranger.url("cargo/"));
    for claim in [settings(&stranger), claim] {
        place
            .write(&[("app/.cargo/config.toml", &claim)])
            .build(&["app", "--until=fetch"]);
    }
    let requests = stranger.requests().concat();
    assert!(
        requests.contains("config.json") && !requests.contains("sesame"),
        "{requests}"
    );
}

#[test]
fn pips_index_and_login_serve_sources_and_requirements() {
    let (mirror, place) = (Mirror::start().asking_for(BASIC), newcomer(&["conda"]));
    let recipe = format!(
        "source.location = 'pypi:stocked'\nphases.requires.instead = \"{}\"",
        search()
    );
    let settings = format!(
        "[global]\nindex-url = {}\nextra-index-url =\n  {}",
        mirror.url("empty"),
        mirror.url("simple")
    );
    place.write(&[
        ("pip.conf", &settings),
        ("wheel.toml", &recipe),
        ("netrc", "machine 127.0.0.1 login ann password open@sesame"),
    ]);
    let place = place.with("NETRC", "netrc");
    let record = place
        .build(&["wheel.toml", "--no-cache", "--until=requires"])
        .passed();
    assert!(place.log(&record).contains("+ stocked==1.0"));
    assert_nothing_keeps_the_login(&place, &record);

    mirror.requests();
    place
        .build(&["wheel.toml", "--no-cache", "--until=requires", "--offline"])
        .passed();
    place.write(&[(
        "other/pyproject.toml",
        "[build-system]\nrequires = ['never-fetched']",
    )]);
    place
        .build(&["other", "--no-cache", "--offline"])
        .refused(3, "once without --offline");
    assert_eq!(mirror.requests(), [""; 0]);
}

#[test]
fn condas_mirror_and_login_are_used_and_no_prefix_names_them() {
    let (mirror, place) = (
        Mirror::start().asking_for(BASIC),
        newcomer(&[]).with("OUR_LOGIN", LOGIN),
    );
    let condarc = format!(
        "custom_channels:\n  conda-forge: http://${{OUR_LOGIN}}@{}\n",
        mirror.address
    );
    let script = format!(
        "stocked && {} && ! grep -r {} /buildmend/env",
        search(),
        mirror.address
    );
    place
        .script_project("plain", &script)
        .write(&[("condarc", &condarc), ("plain.toml", WANTS_STOCKED)]);
    assert_nothing_keeps_the_login(&place, &place.build(&["plain.toml", "--no-cache"]).passed());

    place.write(&[("condarc", "channel_alias: [http://ann:sesame@")]);
    let ran = place.build(&["plain.toml", "--no-cache"]);
    assert!(!ran.stderr.contains("sesame"));
    ran.refused(2, "condarc is not valid");
}

#[test]
fn each_tools_own_proxy_is_used_with_its_login() {
    let (origin, proxy, place) = (
        Mirror::start(),
        Mirror::start().asking_for(BASIC),
        newcomer(&[]),
    );
    let through = proxy.url_with_login("");
    replace_crates_io(
        &place,
        &origin.url("cargo/"),
        &format!("http.proxy = '{through}'"),
    );
    let condarc = format!(
        "channel_alias: {}\nproxy_servers:\n  http: {through}\n",
        origin.url("")
    );
    let pip = format!(
        "[global]\nindex-url = {}\nproxy = {through}",
        origin.url("simple")
    );
    let recipe = WANTS_STOCKED.replace("plain", "app");
    nosy_crate(&place).write(&[
        ("condarc", &condarc),
        ("pip.conf", &pip),
        ("app.toml", &recipe),
    ]);
    assert_nothing_keeps_the_login(&place, &place.build(&["app.toml"]).passed());
    place.build(&["crate:stocked", "--until=fetch"]).passed();

    let with_uv = newcomer(&["conda"]);
    with_uv
        .write(&[("pip.conf", &pip)])
        .build(&["pypi:stocked", "--no-cache", "--until=fetch"])
        .passed();
    let requests = proxy.requests().concat();
    assert!(
        [".crate", ".tar.bz2", ".tar.gz", ".whl"]
            .iter()
            .all(|file| requests.contains(file)),
        "{requests}"
    );
    assert_eq!(origin.requests(), [""; 0]);
}

#[test]
fn a_debian_base_takes_the_hosts_mirror_and_proxy_from_apt() {
    needs_namespaces!();
    Place::new()
        .script_project("look", "test ! -e /etc/apt")
        .build(&["look", BOOKWORM, "--no-cache"])
        .passed();
    let (origin, proxy, place) = (Mirror::start(), Mirror::start(), newcomer(&["bases"]));
    let settings = format!(
        "Dir::Etc::SourceList \"{}\"; Dir::Etc::SourceParts \"-\"; Acquire::http::Proxy \"{}\";",
        place.path("sources.list").display(),
        proxy.url("")
    );
    let sources = format!(
        "deb {} bookworm-updates main",
        origin.url_with_login("debian")
    );
    let recipe = "source.location = 'plain'\npackages.debian = ['ed']";
    place.script_project("plain", "").write(&[
        ("apt.conf", &settings),
        ("sources.list", &sources),
        ("plain.toml", recipe),
    ]);
    let mut build = place.command(&["build", "plain.toml", BOOKWORM, "--no-cache", "--json"]);
    // The mirror has no such archive, and so the build ends once apt has asked for it.
    let ran = run(build
        .env("APT_CONFIG", place.path("apt.conf"))
        .env("BUILDMEND_DEBIAN_MIRROR", ""));
    assert!(!ran.stderr.contains("sesame"));
    ran.refused(3, "cannot reach");
    let asked = format!("{}/debian/dists/bookworm/InRelease", origin.address);
    let requests = proxy.requests();
    assert!(
        requests
            .iter()
            .any(|request| request.contains(&asked) && request.contains(BASIC)),
        "{requests:?}"
    );
    place.shell(&format!("grep -rlaE '{SECRET}' home")).exits(1);
}

#[test]
fn offline_builds_from_warm_caches_of_any_age_and_names_what_is_not_there() {
    let (mirror, place) = (Mirror::start(), newcomer(&[]));
    replace_crates_io(&place, &mirror.url("cargo/"), "");
    place.cargo_project("plain", "[dependencies]\nstocked = '1'\n[workspace]", &[]);
    place.write(&[
        ("condarc", &format!("channel_alias: {}", mirror.url(""))),
        ("plain.toml", WANTS_STOCKED),
    ]);
    let repository = mirror.publish(
        place
            .script_project("tracked", "test -d .git")
            .path("tracked"),
    );
    let sources = [
        "plain",
        "plain.toml",
        "crate:stocked",
        &mirror.url("files/stocked.crate"),
        &repository,
    ];
    for source in sources {
        place
            .build(&[source, "--offline"])
            .refused(3, "once without --offline");
    }
    assert_eq!(mirror.requests(), [""; 0]);

    let records = sources.map(|source| place.build(&[source, "--no-cache"]).passed());
    place
        .shell("find home -exec touch -hd '1 year ago' {} +; rm -r home/conda/prefixes")
        .exits(0);
    mirror.requests();
    for source in sources {
        place.build(&[source, "--offline", "--no-cache"]).passed();
    }
    let replayed = run(place
        .command(&["replay", id(&records[2]), "--json"])
        .env("BUILDMEND_OFFLINE", "1"))
    .passed();
    assert_eq!(
        (each(&replayed["rounds"], "outcome"), mirror.requests()),
        (vec!["passed"], vec![])
    );
}
