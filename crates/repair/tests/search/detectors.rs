//! What is read from a log and from a trace.

use buildmend_facts::Script;
use buildmend_model::{BuildSystem, Category, Cause, Shortfall, Stage, Stop, Whose};

use crate::support::{Has, Project, failing, failing_in, lacking, seeking, wanting_a_download};

const ARCHIVE: &[(&str, &str)] = &[
    ("libfrob-dev", "/usr/lib/libfrob.so"),
    ("frob-tools", "/usr/bin/frob-config"),
    ("frob-data", "/usr/share/frob/a.xml"),
    ("kf5-config", "/usr/lib/KF5ConfigConfig.cmake"),
    ("kf5-i18n", "/usr/lib/KF5I18nConfig.cmake"),
    ("libxtst-dev", "/usr/lib/libXtst.so"),
];

/// What the second round has, for a project that always fails with `log`.
fn first_try(phase: Stage, log: &str) -> String {
    let build = |_: Has<'_>| Some(failing_in(phase, log));
    let outcome = Project {
        archive: ARCHIVE,
        ..Project::new(&build)
    }
    .repair();
    outcome.rounds.get(1).cloned().unwrap_or_default()
}

#[test]
fn a_message_in_the_projects_own_words_gives_its_library_away() {
    for (message, package) in [
        ("Unable to locate Frob root directory", "libfrob-dev"),
        ("The FROB development headers are required", "libfrob-dev"),
        (
            "Cannot find development files for any supported version of libfrob.",
            "libfrob-dev",
        ),
        (
            "You need to install libfrob development headers",
            "libfrob-dev",
        ),
        ("Unable to invoke frob-config.", "frob-tools"),
        ("No working setup. Have you installed Frob?", "libfrob-dev"),
        ("Sorry, there must be a recent SWIG.", "swig"),
        ("SWIG is unavailable.", "swig"),
        ("Try to reinstall your SWIG.", "swig"),
        (
            "No crypto. On Debian it is in libsodium-dev.",
            "libsodium-dev",
        ),
        ("No frob-config found.", "frob-tools"),
        ("No working Frob library was detected", "libfrob-dev"),
        ("could not find the file", ""),
        ("openssl has refused the key", ""),
        ("it needs at least 4", ""),
    ] {
        assert_eq!(
            first_try(Stage::Build, &format!("error: {message}")),
            package,
            "{message}"
        );
    }
}

#[test]
fn a_message_that_names_nothing_is_read_by_the_check_before_it() {
    let log = "-- Could NOT find OpenSSL\n-- Found Threads: TRUE\n-- Could NOT find Frob\n-- Could NOT find Doxygen\nerror: No backend.";
    assert_eq!(first_try(Stage::Configure, log), "libfrob-dev");
}

#[test]
fn a_system_path_counts_where_it_is_said_to_be_absent() {
    for (message, package) in [
        (
            "FileNotFoundError: [Errno 2] No such file or directory: '/usr/share/frob/a.xml'",
            "frob-data",
        ),
        (
            "make: *** No rule to make target '/usr/share/frob/a.xml', needed by 'b'.",
            "frob-data",
        ),
        (
            "error: failed to load external entity file:///usr/share/frob/a.xml.",
            "frob-data",
        ),
        ("error: cannot open /opt/usr/share/frob/a.xml", ""),
        ("error: /usr/share/frob/a.xml is malformed", ""),
    ] {
        assert_eq!(first_try(Stage::Build, message), package, "{message}");
    }
}

#[test]
fn what_cmake_lists_together_is_met_together() {
    let error = "CMake Error at a:1 (message):\n  ";
    for (log, packages) in [
        (
            "Could NOT find KF5 (missing: Config\n  I18n) (Required is at least version \"5\")\n",
            "kf5-config, kf5-i18n",
        ),
        (
            "Could NOT find Frob (missing: FROB_LIBRARY)\n-- The following REQUIRED packages have not been found:\n\n * Frob (required version >= 2)\n * Gettext, a tool\n",
            "libfrob-dev, gettext",
        ),
    ] {
        assert_eq!(
            first_try(Stage::Configure, &format!("{error}{log}")),
            packages
        );
    }
}

#[test]
fn what_was_found_in_another_folder_or_form_is_no_need() {
    let paths = [
        "/usr/local/bin/bison",
        "+/usr/bin/bison",
        "/usr/include/x86_64-linux-gnu/zlib.h",
        "+/usr/include/zlib.h",
        "/usr/include/c++/12/backward/tbb/tbb.h",
        "/usr/lib/libfrob.so",
        "+/usr/lib/gcc/libfrob.a",
        "/usr/lib/pkgconfig/libpng-uninstalled.pc",
        "+/usr/lib/pkgconfig/libpng.pc",
        "/usr/bin/doxygen",
    ];
    assert_eq!(
        Project {
            archive: ARCHIVE,
            ..Project::new(&|_| seeking(&paths))
        }
        .repair()
        .rounds,
        [""]
    );
}

#[test]
fn the_last_thing_sought_is_tried_first() {
    let paths = [
        "/usr/bin/bison",
        "/usr/lib/libfrob.so",
        "/usr/lib/libfrob.a",
    ];
    let outcome = Project {
        archive: ARCHIVE,
        ..Project::new(&|_| seeking(&paths))
    }
    .repair();
    assert_eq!(outcome.rounds[1..], ["libfrob-dev", "libfrob-dev, bison"]);
}

#[test]
fn a_script_that_checks_in_silence_is_read_for_what_is_well_known() {
    let mut project =
        Project::new(&|has| failing("error: it failed").filter(|_| !has("libssl-dev")));
    project.facts.script =
        Script::parse(r##"depends = ["util.h"]; test("#include <openssl/ssl.h>")"##);
    assert_eq!(project.repair().rounds, ["", "libssl-dev"]);
}

#[test]
fn a_header_waits_for_the_script_that_would_have_found_it() {
    let beside = |tool: &str| {
        first_try(
            Stage::Build,
            &format!("/bin/sh: 1: {tool}: not found\n{}", lacking("zlib.h")),
        )
    };
    assert_eq!(beside("frob-config"), "frob-tools");
    assert!(beside("bison").contains("bison") && beside("bison").contains("zlib1g-dev"));
}

#[test]
fn no_package_is_offered_for_a_file_at_a_path_of_the_projects_own() {
    let missing = |path| {
        first_try(
            Stage::Build,
            &format!("/usr/bin/ld: cannot find {path}: No such file or directory"),
        )
    };
    assert_eq!(missing("/build/src/lib/libfrob.so"), "");
    assert_eq!(missing("-lfrob"), "libfrob-dev");
}

#[test]
fn what_cpython_has_dropped_is_not_taken_for_a_missing_package() {
    let build = |_: Has<'_>| failing(&lacking("longintrepr.h"));
    let outcome = Project {
        archive: &[("python2-dev", "/usr/include/longintrepr.h")],
        ..Project::new(&build)
    }
    .repair();
    assert_eq!(outcome.rounds, [""]);
    assert_eq!(
        (outcome.ending().stop, outcome.ending().attribution.whose),
        (Stop::TooNew, Whose::Time)
    );
}

#[test]
fn code_that_fails_beside_a_stand_in_for_its_download_is_not_blamed() {
    let url = "https://files.example/llvm-a992f294.tar.gz";
    let build = |has: Has<'_>| {
        if has("LLVM_ROOT=/buildmend/env") {
            return failing(
                "a.cc:7:13: error: 'int A::name() const' marked 'final', but is not virtual",
            );
        }
        Some(wanting_a_download(url, "LLVM_ROOT"))
    };
    let outcome = Project {
        conda_forge: &["*"],
        ..Project::new(&build)
    }
    .repair();
    assert_eq!(outcome.rounds.len(), 2, "{:?}", outcome.rounds);
    assert!(outcome.helped().contains(&"mlir (conda-forge)".into()));
    assert_eq!(outcome.ending().attribution.whose, Whose::Unknown);
}

#[test]
fn a_macro_that_an_installed_header_asks_for_is_defined_unless_it_takes_something_away() {
    let asked = |file: &str, message: &str| {
        let build = |_: Has<'_>| failing(&format!("{file}:33:2: error: #error {message}"));
        let mut project = Project::new(&build);
        project.facts.plan_changes.clear();
        project.repair().rounds.get(1).cloned().unwrap_or_default()
    };
    let of_offsets = "Please add -D_FILE_OFFSET_BITS=64 to your compile flags!";
    assert_eq!(
        asked("/usr/include/frob.h", of_offsets),
        "CPPFLAGS += -D_FILE_OFFSET_BITS=64"
    );
    assert_eq!(asked("own.h", of_offsets), "");
    assert_eq!(
        asked("/usr/include/frob.h", "Build with -DFROB_NO_THREADS"),
        ""
    );
}

#[test]
fn a_program_is_found_by_the_end_of_cmakes_name_for_it() {
    let log = "/bin/sh: 1: GETTEXT_MSGFMT_EXECUTABLE-NOTFOUND: not found";
    assert_eq!(first_try(Stage::Build, log), "gettext");
}

/// The rounds of a project that says `said` and builds nothing, until it has libfrob-dev, which holds `file`.
fn rounds_of_an_idle_build(said: &str, file: &str) -> Vec<String> {
    let build = |has: Has<'_>| {
        let log = format!("{said}\nerror: nothing was built");
        let last_line = log.lines().count() as u64;
        let mut observation = failing(&log).filter(|_| !has("libfrob-dev"))?;
        let remark = Cause::new(Category::Other, None, last_line, "nothing was built");
        observation.output.symptoms = vec![remark.into()];
        observation.failed.shortfall = Some(Shortfall::NothingBuilt);
        Some(observation)
    };
    let project = Project {
        archive: &[("libfrob-dev", file)],
        ..Project::new(&build)
    };
    project.repair().rounds
}

#[test]
fn a_makefile_that_says_what_it_lacks_and_makes_nothing_gets_that() {
    let said = "You need libfrob development headers installed";
    let rounds = rounds_of_an_idle_build(said, "/usr/lib/libfrob.so");
    assert_eq!(rounds, ["", "libfrob-dev"]);
}

#[test]
fn a_script_that_has_switched_every_part_off_gets_what_its_checks_lacked() {
    let later = "-- Configuring\n".repeat(10);
    let said = format!("--   Package 'frob', required by 'virtual:world', not found\n{later}");
    let file = "/usr/lib/frob.pc";
    assert_eq!(rounds_of_an_idle_build(&said, file), ["", "libfrob-dev"]);
    assert_eq!(rounds_of_an_idle_build(&later, file), [""]);
}

#[test]
fn of_two_packages_with_a_file_its_namesake_comes_first() {
    let build = |_: Has<'_>| failing("/bin/sh: 1: frob: not found\nmake: *** [all] Error 127");
    let project = Project {
        archive: &[("frob-old", "/usr/bin/frob"), ("frob", "/usr/bin/frob")],
        has_equal_owners: true,
        ..Project::new(&build)
    };
    assert_eq!(project.repair().rounds[1], "frob");

    let build = |_: Has<'_>| failing(&lacking("GL/frob.h"));
    let header = "/usr/include/GL/frob.h";
    let project = Project {
        archive: &[("libfrobmx-dev", header), ("libfrob-dev", header)],
        has_equal_owners: true,
        ..Project::new(&build)
    };
    assert!(project.repair().rounds[1].starts_with("libfrob-dev"));
}

#[test]
fn an_option_for_a_directory_is_not_given_that_of_an_earlier_checks_header() {
    let log = "checking for frob.h... yes\nconfigure: error: Need --with-jobdir=PATH";
    let build = |_: Has<'_>| Some(failing_in(Stage::Configure, log));
    let mut project = Project {
        archive: &[("libfrob-dev", "/usr/include/frob.h")],
        ..Project::new(&build)
    };
    project.facts.system = BuildSystem::Autotools;
    assert!(!project.repair().rounds.concat().contains("--with-jobdir"));
}
