//! What a newcomer meets first: `doctor`, completions, man pages, the release archive, and a machine with no overlays.

use serde_json::Value;

use crate::mirror::{BASIC, Mirror};
use crate::mirrors::{newcomer, replace_crates_io};
use crate::support::{BOOKWORM, Place, bubblewrap, each};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A place whose bubblewrap runs `script` first.
fn with_faulty_bubblewrap(script: &str) -> Place {
    let place = Place::new();
    place.write(&[(
        "bin/bwrap",
        &format!(
            "#!/bin/sh\n{script}\nexec '{}/bwrap' \"$@\"",
            bubblewrap().display()
        ),
    )]);
    let bin = place.path("bin");
    place.with_programs_of(&bin)
}

fn without_overlays() -> Place {
    with_faulty_bubblewrap(
        "case $* in *--overlay-src*) echo \"bwrap: Can't make overlay mount\" >&2; exit 1; esac",
    )
}

fn check<'v>(report: &'v Value, name: &str) -> (&'v str, String) {
    let check = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == name)
        .unwrap();
    assert_eq!(
        check["status"] == "ok",
        check["remedy"].is_null(),
        "{check}"
    );
    (
        check["status"].as_str().unwrap(),
        format!("{} {}", check["detail"], check["remedy"]),
    )
}

#[test]
fn doctor_tries_the_sandbox_the_limits_the_registries_and_the_gpus() {
    let (mirror, place) = (Mirror::start().asking_for(BASIC), newcomer(&[]));
    replace_crates_io(&place, &mirror.url_with_login("cargo/"), "");
    place.write(&[
        (
            "condarc",
            &format!("channel_alias: {}", mirror.url_with_login("elsewhere")),
        ),
        (
            "pip.conf",
            &format!("[global]\nindex-url = {}", mirror.url("simple")),
        ),
        (
            "bin/nvidia-smi",
            "#!/bin/sh\necho 'NVIDIA H100, 9.0, 570.1'",
        ),
    ]);
    let path = format!("{}:{}", place.path("bin").display(), bubblewrap().display());
    let place = place
        .with_programs_of(path.as_ref())
        .with("BUILDMEND_DEBIAN_MIRROR", mirror.url("debian"));
    let ran = place.run(&["doctor", "--json"]);
    assert!(!ran.stdout.contains("sesame"));
    let report = ran.passed();
    assert_eq!(
        (&report["type"], &report["can_build"]),
        (&"doctor".into(), &true.into())
    );
    for (name, status, words) in [
        (
            "sandbox",
            "ok",
            if *crate::support::HAS_NAMESPACES {
                "user namespace"
            } else {
                "Landlock"
            },
        ),
        ("overlays", "ok", ""),
        ("limits", "ok", "each stopped a trial"),
        ("cargo-registry", "ok", "with a login) answers"),
        ("conda-forge", "warning", "check the address in"),
        ("python-index", "warning", "check the login"),
        ("gpus", "ok", "compute capability 9.0"),
        ("store", "ok", ""),
    ] {
        let (found, text) = check(&report, name);
        assert!(
            found == status && text.contains(words),
            "{name}: {found} {text}"
        );
    }
}

#[test]
fn doctor_gives_a_remedy_for_what_stops_builds_and_still_exits_0() {
    needs_namespaces!();
    let report = without_overlays()
        .run(&["doctor", "--offline", "--json"])
        .passed();
    assert!(report["can_build"] == true && check(&report, "overlays").0 == "warning");

    let place = Place::with_empty_home();
    let shown = place
        .write(&[("home", "a file")])
        .run(&["doctor", "--offline"])
        .exits(0)
        .stdout;
    assert!(
        shown.contains("failed   home")
            && shown.contains("to mend:")
            && shown.contains("cannot build"),
        "{shown}"
    );
}

#[test]
fn without_overlays_conda_forge_repairs() {
    needs_namespaces!();
    let place = without_overlays();
    let source = "#include <yaml.h>\nint main(void) { return yaml_get_version_string() == 0; }";
    place.write(&[
        ("reader/Makefile", "all:\n\tcc main.c -lyaml && ./a.out\n"),
        ("reader/main.c", source),
    ]);
    let record = place.build(&["reader", BOOKWORM, "--no-cache"]).passed();
    assert_eq!(
        (
            each(&record["packages"], "name").contains(&"yaml"),
            &record["fixes"][0]["origin"]
        ),
        (true, &"conda-forge".into())
    );
    place
        .cargo_project("app", "[dependencies]\nitoa = '1'\n[workspace]", &[])
        .build(&["app"])
        .passed();
}

#[test]
fn an_older_bubblewrap_serves_where_no_newer_can_be_had() {
    needs_namespaces!();
    let place = with_faulty_bubblewrap("case $* in *--help* | *--overlay-src*) exit 1; esac");
    place.shell("rm home/conda").exits(0);
    place
        .script_project("plain", "")
        .build(&["plain", "--no-cache", "--offline"])
        .passed();
}

#[test]
fn the_release_archive_holds_the_program_its_completions_and_its_man_pages() {
    let place = Place::with_empty_home();
    // Only the script's own work is tested, so the archive gets a stand-in that is quick to compress.
    place.write(&[("buildmend", "#!/bin/sh\nexec \"$BUILDMEND\" \"$@\"")]);
    let script = format!(
        r#"'{ROOT}/scripts/release.sh' dist buildmend >/dev/null; (cd dist; sha256sum --quiet -c ./*.sha256)
        mkdir local; tar -xzf dist/*.tar.gz --strip-components=1 -C local; cd local/share
        ../bin/buildmend --version; ls fish/vendor_completions.d/* zsh/site-functions/* doc/buildmend/LICENSE-MIT
        grep -o 'max\\-rounds' man/man1/buildmend-build.1 | uniq
        . bash-completion/completions/buildmend; COMP_WORDS=(buildmend doc); COMP_CWORD=1
        _buildmend buildmend doc buildmend; echo "${{COMPREPLY[@]}}""#
    );
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(
        place.shell(&script).exits(0).stdout,
        format!(
            "buildmend {version}\ndoc/buildmend/LICENSE-MIT\nfish/vendor_completions.d/buildmend.fish\n\
             zsh/site-functions/_buildmend\nmax\\-rounds\ndoctor\n"
        )
    );
    place
        .run(&["completions", "cmd", "--json"])
        .refused(2, "possible values: bash");
}
