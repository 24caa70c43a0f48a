//! Code that something has overtaken: what steps back, what may not, and how the build then ends.

use buildmend_explain::components::{self, Way};
use buildmend_facts::Observation;
use buildmend_model::names::version_numbers;
use buildmend_model::{Base, Fix, Origin, Stage, Stop, Tool, Toolchain};
use buildmend_repair::WayOut;

use crate::support::{Has, Project, failing, failing_in, lacking};

const ELSIZE: &str = "a.c:6:22: error: ‘PyArray_Descr’ has no member named ‘elsize’";
const STACK: &str = "a.cc:2:21: error: size of array ‘stack’ is not an integral constant-expression\n\
    2 | static char stack[4 * SIGSTKSZ];\n";

fn with(versions: &[(&str, &str)], log: &str) -> Observation {
    let versions = versions
        .iter()
        .map(|(id, version)| (id.to_string(), version.to_string()));
    Observation {
        versions: versions.collect(),
        ..failing_in(Stage::Build, log)
    }
}

fn free<'p>(build: &'p dyn Fn(Has<'_>) -> Option<Observation>) -> Project<'p> {
    let mut project = Project {
        conda_forge: &["*"],
        ..Project::new(build)
    };
    project.facts.user.allows_another_python = true;
    project.facts.user.allows_another_base = true;
    project
}

#[test]
fn each_change_steps_its_own_component_back_or_ends_as_too_new() {
    let mut wrong = Vec::new();
    for component in components::all() {
        for change in &component.changes {
            let log = &change.example;
            let build = |has: Has<'_>| {
                let has_moved = has(&component.id) || has("the base");
                (!has_moved).then(|| with(&[(&component.id, "99.0")], log))
            };
            let outcome = free(&build).repair();
            let is_of_a_lost_cuda = component.way == Way::Cuda
                && change
                    .release
                    .as_deref()
                    .is_some_and(|release| version_numbers(release)[..] <= [12, 0][..]);
            let stop = (component.way == Way::None || is_of_a_lost_cuda).then_some(Stop::TooNew);
            if outcome.ending.as_ref().map(|ending| ending.stop) != stop {
                wrong.push(format!("{log}: {:?} {:?}", outcome.rounds, outcome.ending));
            }
        }
    }
    assert_eq!(wrong.join("\n"), "");
}

#[test]
fn only_what_must_move_does_and_only_as_far_as_it_must() {
    let on_python = |python: &'static str| {
        let build = move |has: Has<'_>| {
            (!has("numpy")).then(|| with(&[("numpy", "2.3.1"), ("python", python)], ELSIZE))
        };
        free(&build).repair().rounds
    };
    assert_eq!(on_python("3.12.4"), ["", "numpy held at <2"]);
    assert_eq!(
        on_python("3.13.1"),
        ["", "numpy held at <2, python held at 3.12"]
    );

    let log = "a.c:1:1: error: too few arguments to function ‘_PyLong_AsByteArray’\n\
        b.c:1:1: error: ‘PyLongObject’ has no member named ‘ob_digit’";
    let build = |has: Has<'_>| (!has("3.11")).then(|| with(&[("python", "3.14.0")], log));
    assert_eq!(free(&build).repair().rounds, ["", "python held at 3.11"]);
}

#[test]
fn torchs_own_check_gets_the_whole_build_the_last_compiler_that_it_takes() {
    for (bound, version) in [("<14.0", "13"), ("<=11.5.0", "11")] {
        let log = format!(
            "RuntimeError: The current installed version of c++ (14.2.0) is greater than the maximum required version by \
             CUDA 12.4. Please make sure to use an adequate version of c++ (>=6.0.0, {bound})."
        );
        let build = |has: Has<'_>| failing(&log).filter(|_| !has("gcc held"));
        assert_eq!(
            free(&build).repair().rounds,
            ["", &format!("gcc held at {version}")]
        );

        let mut pinned = free(&build);
        pinned.facts.user.allows_another_compiler = false;
        let toolchain = Toolchain::Pin(Tool::Gcc, version.into());
        assert_eq!(
            pinned.repair().ending().ways_out,
            [WayOut::Toolchain(toolchain)]
        );
    }
}

#[test]
fn what_the_user_holds_stays_and_the_ending_names_it() {
    let build = |has: Has<'_>| {
        (!has("numpy") && !has("patch")).then(|| with(&[("numpy", "2.3.1")], ELSIZE))
    };
    let mut project = free(&build);
    project.facts.written = Some("2021-07-30".into());
    project
        .facts
        .user
        .lowest_versions
        .insert("numpy".into(), "2.1.0".into());
    let outcome = project.repair();
    let ending = outcome.ending();
    assert_eq!((outcome.rounds.len(), ending.stop), (1, Stop::TooNew));
    assert_eq!(
        ending.attribution.evidence,
        "NumPy 2 removed this; the code is of 2021"
    );
    assert_eq!(
        ending.ways_out,
        [
            WayOut::Requirement("numpy".into(), "<2".into()),
            WayOut::Patch
        ]
    );

    project.facts.user.allows_patches = true;
    assert_eq!(project.repair().rounds, ["", "a patch to a.c"]);

    let mut given = free(&build);
    given
        .facts
        .user
        .given
        .push(Fix::package(Origin::Pypi, "numpy", ">=2"));
    assert_eq!(given.repair().rounds.len(), 1);
}

#[test]
fn a_release_from_before_the_change_is_not_blamed_and_nor_is_one_for_a_new_mistake() {
    let misspelt = "a.c:6:22: error: ‘PyLong_FromLnog’ undeclared (first use in this function)";
    for log in [ELSIZE, misspelt] {
        let build = |_: Has<'_>| Some(with(&[("numpy", "1.26.4"), ("python", "3.13.1")], log));
        let outcome = free(&build).repair();
        assert_eq!(
            (outcome.rounds.len(), outcome.ending().stop),
            (1, Stop::OwnCode)
        );
    }
}

#[test]
fn old_code_that_fails_on_an_unlisted_name_is_tried_on_older_releases() {
    let log = "a.c:6:22: error: ‘PyCodeObject’ has no member named ‘co_code’";
    let build = |has: Has<'_>| {
        (!has("3.10")).then(|| {
            with(
                &[("python", if has("3.11") { "3.11.9" } else { "3.12.4" })],
                log,
            )
        })
    };
    let mut project = free(&build);
    project.facts.written = Some("2020-01-01".into());
    assert_eq!(
        project.repair().rounds,
        ["", "python held at 3.11", "python held at 3.10"]
    );
    project.facts.user.allows_another_python = false;
    assert_eq!(project.repair().ending().stop, Stop::TooNew);
}

#[test]
fn an_older_base_hides_no_other_mistake() {
    let forgetful = format!("{STACK}b.cc:3:1: error: ‘uint8_t’ does not name a type\n");
    for (log, rounds) in [(STACK, 2), (&forgetful, 1)] {
        let build = |has: Has<'_>| (!has("bullseye")).then(|| with(&[("glibc", "2.36")], log));
        let mut project = free(&build);
        project.facts.user.allows_any_workaround = false;
        assert_eq!(project.repair().rounds.len(), rounds);
        project.facts.user.allows_another_base = false;
        assert_eq!(
            project.repair().ending().ways_out[0],
            WayOut::Base(Base::Debian("bullseye".into()))
        );
    }
}

#[test]
fn probes_find_the_newest_release_of_an_unlisted_library_that_takes_old_code() {
    let log = "a.c:3:5: error: too few arguments to function ‘frob_open’\n/usr/include/frob.h:9:5: note: declared here\n";
    let build = |has: Has<'_>| {
        failing(log).filter(|_| !(2..=6).any(|major| has(&format!("frob {major}.0"))))
    };
    let mut project = Project {
        archive: &[("libfrob-dev", "/usr/include/frob.h")],
        conda_forge: &["frob"],
        can_probe: true,
        ..Project::new(&build)
    };
    assert_eq!(project.repair().ending().stop, Stop::OwnCode);
    project.facts.written = Some("2013-06-01".into());
    let rounds = project.repair().rounds;
    assert!(
        rounds.len() == 2 && rounds[1].starts_with("frob 6.0.*"),
        "{rounds:?}"
    );

    project.conda_forge = &[];
    let outcome = project.repair();
    assert_eq!(outcome.ending().stop, Stop::NoFixKnown);
    assert!(
        outcome
            .ending()
            .attribution
            .evidence
            .contains("libfrob-dev 9.0")
    );
}

#[test]
fn a_file_that_is_there_gets_a_path_before_any_package() {
    let folder = "/v/lib/python3.12/site-packages/nvidia/cusparse/include";
    let build = |has: Has<'_>| failing(&lacking("cusparse.h")).filter(|_| !has("cusparse"));
    let project = Project {
        names: &[("cusparse.h", folder)],
        ..free(&build)
    };
    assert_eq!(project.repair().rounds, ["", &format!("CPATH={folder}")]);
}

#[test]
fn a_tools_own_switch_is_tried_only_if_it_is_about_age() {
    for (name, rounds) in [
        ("PYO3_USE_ABI3_FORWARD_COMPATIBILITY", 2),
        ("SKIP_LEGACY_TESTS", 1),
        ("LD_LEGACY", 1),
        ("FROB_LITE", 1),
    ] {
        let log = format!(
            "error: this Python is later than any that is supported\n= help: set {name}=1 to build anyway"
        );
        let build = |has: Has<'_>| failing(&log).filter(|_| !has(name));
        assert_eq!(Project::new(&build).repair().rounds.len(), rounds, "{name}");
    }
}
