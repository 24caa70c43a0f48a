//! Debian's archive, as apt and dpkg read it. The mirror is one that the test fills.

use crate::mirror::Mirror;
use crate::support::{BOOKWORM, Place, each};

/// `package NAME` and `source_package VERSION DEPENDENCIES` add to the archive, and `release` ends it.
const ARCHIVE: &str = r#"mkdir debian; cd debian; main=dists/bookworm/main; arch=$(dpkg --print-architecture); mkdir -p pool $main/{source,binary-$arch}
    touch $main/source/Sources; listed() { echo " $(sha256sum <$1 | cut -c1-64) $(wc -c <$1) $2"; }
    package() {
        mkdir -p $1/DEBIAN $1/usr/bin; printf '#!/bin/sh\n' >$1/usr/bin/$1; chmod -R 755 $1
        printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: b\n' $1 >$1/DEBIAN/control
        dpkg-deb -b $1 pool/$1_1_all.deb >/dev/null; read hash size file < <(listed pool/$1_1_all.deb pool/$1_1_all.deb)
        { cat $1/DEBIAN/control; printf 'Filename: %s\nSize: %s\nSHA256: %s\n\n' $file $size $hash; } >>$main/binary-$arch/Packages
        echo "usr/bin/$1 misc/$1" >>$main/Contents-$arch
    }
    source_package() {
        mkdir -p own/debian/source; printf 'all:\n\ttrue\n' >own/Makefile; tar -czf pool/own_$1.tar.gz own
        fields="Version: $1\nArchitecture: any\nBuild-Depends: $2\nChecksums-Sha256:\n$(listed pool/own_$1.tar.gz own_$1.tar.gz)"
        md5=" $(md5sum <pool/own_$1.tar.gz | cut -c1-32) $(wc -c <pool/own_$1.tar.gz) own_$1.tar.gz"
        printf "Format: 3.0 (native)\nSource: own\n$fields\nFiles:\n$md5\n" >pool/own_$1.dsc
        printf "Package: own\nDirectory: pool\n$fields\n$(listed pool/own_$1.dsc own_$1.dsc)\n\n" >>$main/source/Sources
    }
    release() (
        gzip -kf $main/Contents-$arch; cd dists/bookworm
        printf 'Codename: bookworm\nDate: %s\nArchitectures: %s\nComponents: main\nSHA256:\n' "$(date -Ru)" $arch >Release
        for file in $(find main -type f); do listed $file $file; done >>Release
    )"#;

/// A place with a copy of Debian 12 at `root`, whose only archive is the mirror, filled by `script`.
fn served_by(mirror: &Mirror, script: &str) -> Place {
    mirror
        .files()
        .shell(&format!("{ARCHIVE}\n{script}"))
        .exits(0);
    let place = Place::sharing(&["conda", "bases"]);
    place
        .script_project("plain", "")
        .build(&["plain", BOOKWORM, "--no-cache"])
        .passed();
    let copy = "cp -al home/bases/debian-bookworm root; rm -r root/etc/apt/sources.list* root/var/lib/apt/lists";
    place.shell(copy).exits(0);
    place.write(&[
        (
            "root/etc/apt/sources.list",
            &format!("deb [trusted=yes] {} bookworm main\n", mirror.url("debian")),
        ),
        (
            "root/etc/apt/apt.conf.d/unsigned",
            "Acquire::AllowInsecureRepositories \"true\";\n",
        ),
    ]);
    place.with("BUILDMEND_DEBIAN_MIRROR", mirror.url("debian"))
}

#[test]
fn a_build_goes_on_without_contents_that_do_not_match_the_release_and_says_so() {
    needs_namespaces!();
    let mirror = Mirror::start();
    let spoil =
        "cp -r $main sound; for file in $main/Contents-*; do echo other | gzip >$file; done";
    let place = served_by(&mirror, &format!("package frobnicate-it; release; {spoil}"));
    let build = || {
        place
            .script_project("p", "frobnicate-it")
            .build(&["p", "--base=root:root", "--no-cache"])
    };
    assert!(
        build().failed()["notes"]
            .to_string()
            .contains("did not give all its Contents files")
    );

    // conda-forge has this one.
    let record = place
        .script_project("q", "hyperfine -V")
        .build(&["q", "--base=root:root", "--no-cache"])
        .passed();
    assert!(
        record["notes"]
            .to_string()
            .contains("did not give all its Contents files"),
        "{record}"
    );
    assert!(
        !record["notes"]
            .to_string()
            .contains(&mirror.address.to_string()),
        "{record}"
    );

    // Nothing of that is kept once the mirror is sound.
    mirror
        .files()
        .shell("cd debian; cp sound/Contents-* dists/bookworm/main")
        .exits(0);
    let record = build().passed();
    assert_eq!(each(&record["fixes"], "name"), ["frobnicate-it"]);
    assert!(!record.to_string().contains("Contents"), "{record}");
}

#[test]
fn a_source_is_taken_in_its_newest_version_with_the_dependencies_that_dpkg_would_want() {
    needs_namespaces!();
    let mirror = Mirror::start();
    let script = r#"for name in either here never; do package $name; done; source_package 1.9 never
        source_package 1.10 "either <!nocheck> <!noinsttest>, here [linux-$arch], never [!linux-$arch]"; release"#;
    let place = served_by(&mirror, script);
    let build = |source: &str| {
        place
            .build(&[source, "--base=root:root", "--no-cache", "--no-repair"])
            .passed()
    };
    let newest = build("debian:own");
    assert_eq!(newest["project"]["version"], "1.10");
    assert_eq!(
        each(&newest["setup"]["layers"]["debian"], "name"),
        ["either", "here"]
    );
    assert_eq!(build("debian:own=1.9")["project"]["version"], "1.9");
}
