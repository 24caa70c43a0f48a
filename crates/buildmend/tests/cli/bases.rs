//! Debian bases, the user's own, and repair from Debian's archive.

use crate::support::{BOOKWORM, Place, downloads, each, first_cause, id};

#[test]
fn what_no_table_knows_is_found_in_the_index_and_then_advised_by_explain() {
    needs_namespaces!();
    let place = Place::new();
    let source = "#include <dotconf.h>\nint main(void) { return dotconf_cleanup == 0; }";
    place.write(&[
        (
            "conf/Makefile",
            "conf: conf.c\n\t$(CC) conf.c -ldotconf -o conf && ./conf\n",
        ),
        ("conf/conf.c", source),
    ]);
    let record = place.build(&["conf", BOOKWORM]).passed();
    assert_eq!(
        (
            first_cause(&record["rounds"][0]),
            each(&record["fixes"], "name")
        ),
        (("missing-header", "dotconf.h"), vec!["libdotconf-dev"])
    );
    assert!(
        each(&record["packages"], "origin")
            .iter()
            .all(|origin| *origin == "debian")
    );
    place.run(&["replay", id(&record), "--json"]).passed();

    place.write(&[(
        "ci.log",
        "conf.c:1:10: fatal error: dotconf.h: No such file or directory\n",
    )]);
    let explained = place
        .run(&["explain", "ci.log", "--for=apt", "--json"])
        .passed();
    assert_eq!(explained["causes"][0]["fixes"][0]["name"], "libdotconf-dev");
}

#[test]
fn a_useless_candidate_is_taken_out_and_the_good_one_is_remembered() {
    needs_namespaces!();
    let place = Place::new();
    // Several packages have this library's `.pc` file, and the build takes only the one that uses GnuTLS.
    let script = "grep -qs gnutls /usr/lib/*/pkgconfig/libcurl.pc || { echo \"No package 'libcurl' found\"; exit 1; }";
    let first = place
        .script_project("one", script)
        .build(&["one", BOOKWORM, "--no-cache"])
        .passed();
    assert!(each(&first["rounds"], "outcome").len() > 2);
    assert_eq!(
        (
            each(&first["fixes"], "name"),
            each(&first["rounds"][1]["removed"], "name")
        ),
        (vec!["libcurl4-gnutls-dev"], vec!["libcurl4-openssl-dev"])
    );

    let second = place
        .script_project("two", &format!("{script}; true"))
        .build(&["two", BOOKWORM, "--no-cache"])
        .passed();
    assert_eq!(each(&second["rounds"], "outcome"), ["failed", "passed"]);
}

#[test]
fn a_variable_that_a_script_asks_for_is_set_and_alternatives_are_linked() {
    needs_namespaces!();
    let place = Place::new();
    let script = r#"fn main() {
        let folder = std::env::var("BLAS_LIB_DIR").expect("Unable to find libblas. Try setting `BLAS_LIB_DIR`");
        assert!(std::path::Path::new(&folder).join("libblas.so").exists(), "Unable to find libblas. Try setting `BLAS_LIB_DIR`");
    }"#;
    let record = place
        .cargo_project("sums", "[workspace]", &[("build.rs", script)])
        .build(&["sums", BOOKWORM])
        .passed();
    assert!(
        record["env"]["BLAS_LIB_DIR"]
            .as_str()
            .unwrap()
            .starts_with("/usr/lib/")
    );
}

#[test]
fn minimize_drops_the_fix_that_was_not_needed() {
    needs_namespaces!();
    let place = Place::new();
    let script = "command -v ed || { echo 'build.sh: 1: ed: not found'; echo 'build.sh: 2: bc: not found'; exit 1; }";
    let record = place
        .script_project("noisy", script)
        .build(&["noisy", BOOKWORM, "--no-cache", "--minimize"])
        .passed();
    assert_eq!(each(&record["rounds"][0]["fixes"], "name").len(), 2);
    assert_eq!(
        (
            each(&record["fixes"], "name"),
            each(&record["packages"], "name")
        ),
        (vec!["ed"], vec!["ed"])
    );
}

#[test]
fn conda_forge_supplies_what_debian_has_too_old() {
    needs_namespaces!();
    let place = Place::new();
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(modern CXX)\nfind_package(fmt 11 REQUIRED)\n";
    let record = place
        .write(&[("modern/CMakeLists.txt", lists)])
        .build(&["modern", BOOKWORM])
        .passed();
    assert!(
        each(&record["packages"], "origin")
            .iter()
            .all(|origin| *origin == "conda-forge"),
        "{}",
        record["packages"]
    );
    assert!(each(&record["packages"], "name").contains(&"fmt"));
}

#[test]
fn the_users_own_image_is_a_base_and_is_recorded_by_hash() {
    needs_namespaces!();
    let place = Place::new();
    place
        .script_project("look", "test -x /usr/bin/gcc")
        .build(&["look", BOOKWORM, "--no-cache"])
        .passed();
    let debian = downloads().join("bases/debian-bookworm");
    let copy = format!(
        "cp -al '{}' image; echo mine >image/opt/marker",
        debian.display()
    );
    place
        .script_project("look", "grep mine /opt/marker")
        .shell(&copy)
        .exits(0);

    let record = place
        .build(&["look", "--base=root:image", "--no-cache"])
        .passed();
    assert_eq!(record["setup"]["base_sha256"].as_str().unwrap().len(), 64);
    place
        .write(&[("image/opt/marker", "mine, changed")])
        .run(&["replay", id(&record), "--json"])
        .refused(2, "has changed");
    place
        .build(&["look", "--base=root:look"])
        .refused(2, "holds no /bin/sh");

    place
        .shell("tar -cf image.tar -C image --exclude=./usr/share --exclude=./usr/lib/gcc --exclude=./usr/include .")
        .exits(0);
    let from_tar = place
        .build(&["look", "--base=root:image.tar", "--no-cache"])
        .passed();
    let hash = from_tar["setup"]["base_sha256"].as_str().unwrap();
    assert!(place.shell("sha256sum image.tar").stdout.starts_with(hash));
    std::fs::remove_dir_all(downloads().join(format!("bases/root-{}", &hash[..16]))).unwrap();
}

#[test]
fn a_mounted_folder_is_seen_and_cannot_be_written_even_under_tmp() {
    let (place, site) = (Place::new(), tempfile::tempdir_in("/tmp").unwrap());
    let compiler = site.path().join("toolkit/bin/sitecc");
    place.write(&[(
        compiler.to_str().unwrap(),
        "#!/bin/sh\n! touch \"$0.planted\"",
    )]);
    place
        .script_project("site", "sitecc")
        .build(&["site", "--no-cache", "--no-repair"])
        .failed();
    let mount = format!("--mount={}/toolkit", site.path().display());
    place
        .build(&["site", "--no-cache", "--no-repair", &mount])
        .passed();
    place
        .build(&["site", "--mount=/"])
        .refused(2, "may not see that folder");
}

#[test]
fn a_link_left_where_the_next_phases_mount_point_will_be_made_is_not_followed() {
    needs_namespaces!();
    let (place, site) = (Place::new(), tempfile::tempdir_in("/tmp").unwrap());
    place.write(&[(site.path().join("toolkit/file").to_str().unwrap(), "")]);
    let mount = format!("--mount={}/toolkit", site.path().display());
    let (inside, outside) = (site.path().display(), place.path("site"));
    let swap = format!(
        "mv '{inside}' /tmp/moved && ln -s '/oldroot{}' '{inside}'",
        outside.display()
    );
    place
        .script_project("site", &swap)
        .write(&[("site/Makefile", "all:\n\tsh build.sh\ncheck:\n\ttrue")]);
    place
        .build(&["site", "--no-cache", "--no-repair", "--mode=test", &mount])
        .passed();
    assert!(!outside.join("toolkit").exists());
}
