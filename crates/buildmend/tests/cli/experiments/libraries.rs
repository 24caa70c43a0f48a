//! Sides that are libraries, and projects that are Debian's.

use super::trial_of;
use crate::support::{Place, each};

impl Place {
    /// A C library with a `.pc` file, whose header declares `function`.
    pub(super) fn c_library(&self, folder: &str, function: &str) -> &Self {
        let makefile = "libtally.a: tally.o\n\tar rcs $@ $^\ninstall:\n\
            \tinstall -D -t $(DESTDIR)/usr/local/include tally.h\n\
            \tinstall -D -t $(DESTDIR)/usr/local/lib libtally.a\n\
            \tinstall -D -t $(DESTDIR)/usr/local/lib/pkgconfig tally.pc\n";
        self.write(&[
            (&format!("{folder}/Makefile"), makefile),
            (&format!("{folder}/tally.h"), &format!("int {function};\n")),
            (
                &format!("{folder}/tally.c"),
                &format!("int {function} {{ return 0; }}\n"),
            ),
            (
                &format!("{folder}/tally.pc"),
                "Name: tally\nDescription:\nVersion: 1\nLibs: -L/usr/local/lib -ltally\n",
            ),
        ])
    }

    pub(super) fn c_dependent(&self, name: &str) -> &Self {
        self.script_project(name, "cc main.c $(pkg-config --libs tally)")
            .write(&[(
                &format!("{name}/main.c"),
                "#include <tally.h>\nint main(void) { return tally(); }\n",
            )])
    }
}

#[test]
fn a_change_to_a_c_library_is_one_finding_and_a_project_that_does_without_it_is_no_pass() {
    let place = Place::new();
    place
        .c_library("old", "tally(void)")
        .c_library("new", "tally(int start)");
    place
        .c_dependent("one")
        .c_dependent("two")
        .compiling_project("aloof", "");
    let sides = ["--from=host+patch=tally=old", "--to=host+patch=tally=new"];
    let experiment = place
        .run_experiment("x", &["one", "two", "aloof"], &sides)
        .failed();
    assert_eq!(
        each(&experiment["trials"], "verdict"),
        ["regressed", "regressed", "inconclusive"]
    );
    assert_eq!(
        trial_of(&experiment, "aloof")["reason"],
        "the side's library was not used"
    );
    assert_eq!(
        each(&experiment["findings"], "root"),
        ["tally"],
        "{experiment}"
    );
    // Each side's was built once.
    assert_eq!(
        std::fs::read_dir(place.path("home/libraries"))
            .unwrap()
            .flatten()
            .filter(|each| each.path().is_dir())
            .count(),
        2
    );

    place.write(&[("new/tally.c", "not C")]);
    place
        .run_experiment("y", &["one"], &sides)
        .refused(2, "the library tally does not build");
}

fn python_project(place: &Place, folder: &str, name: &str, more: &str, code: &str) {
    let manifest = format!(
        "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n\
         [project]\nname = '{name}'\nversion = '99'\ndescription = ''\n{more}"
    );
    place.write(&[
        (&format!("{folder}/pyproject.toml"), &manifest),
        (&format!("{folder}/{name}.py"), code),
    ]);
}

#[test]
fn a_python_package_can_be_patched_or_held_at_a_version() {
    let place = Place::new();
    // Its `ensure_str` came with 1.12.
    python_project(
        &place,
        "user",
        "user",
        "dependencies = ['six']",
        "from six import ensure_str",
    );
    python_project(&place, "aloof", "aloof", "dependencies = ['six']", "");
    python_project(&place, "own", "six", "", "");
    for (name, sides) in [
        ("a", ["--from=host", "--to=host+patch=six=own"]),
        ("b", ["--from=pypi:six=1.16", "--to=pypi:six=1.11"]),
    ] {
        let experiment = place
            .run_experiment(name, &["user", "aloof"], &sides)
            .failed();
        assert_eq!(
            each(&experiment["trials"], "verdict"),
            ["regressed", "inconclusive"],
            "{experiment}"
        );
        assert_eq!(each(&experiment["findings"], "root"), ["six"]);
    }
}

#[test]
fn dependents_come_from_debians_index_and_build_from_its_sources() {
    let place = Place::new();
    let options = [
        "--dependents-of=libdotconf-dev",
        "--until=fetch",
        "--from=host+cflags=-g",
        "--to=host",
    ];
    place.run(&[&["experiment", "run", "x"], &options[..]].concat());
    let experiment = place.run(&["--json", "experiment", "show", "x"]).json();
    assert!(
        each(&experiment["trials"], "source").contains(&"debian:speech-dispatcher"),
        "{experiment}"
    );

    let record = place.build(&["debian:figlet"]).passed();
    assert!(
        record["request"]["source"]
            .as_str()
            .unwrap()
            .starts_with("debian:figlet=2."),
        "{record}"
    );
    place
        .build(&["debian:zlib1g-dev"])
        .refused(2, "it is made from debian:zlib");
}
