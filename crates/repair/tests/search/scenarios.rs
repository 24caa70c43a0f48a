//! How the search goes on, goes back, and ends.

use buildmend_facts::{OtherPlan, SourceKind};
use buildmend_model::{BuildSystem, Limit, PhaseName, Stage, Stop, Whose};
use buildmend_provision::SystemFile;

use crate::support::{Has, Project, failing, failing_in, lacking, seeking};

const ARCHIVE: &[(&str, &str)] = &[
    ("uninstallable", "/usr/include/a.h"),
    ("wrong", "/usr/include/a.h"),
    ("liba-dev", "/usr/include/a.h"),
    ("libb-dev", "/usr/include/b.h"),
    ("libc-dev", "/usr/include/c.h"),
    ("libd-dev", "/usr/include/d.h"),
    ("libe-dev", "/usr/include/e.h"),
    ("libfrob-dev", "/usr/include/frob.h"),
    ("libfrob-dev", "/usr/lib/libfrob.so"),
    ("namesake-dev", "/usr/include/other/util.h"),
    ("libutil-dev", "/usr/include/util/util.h"),
    ("server-dev", "/usr/include/searched/far/down/server.h"),
];

fn project<'p>(build: &'p dyn Fn(Has<'_>) -> Option<buildmend_facts::Observation>) -> Project<'p> {
    Project {
        archive: ARCHIVE,
        ..Project::new(build)
    }
}

fn first_lack(has: Has<'_>, names: &[&str]) -> Option<String> {
    names
        .iter()
        .find(|name| !has(&format!("lib{name}-dev")))
        .map(|name| format!("{name}.h"))
}

#[test]
fn independent_lacks_are_answered_together_and_a_useless_offer_gives_way_to_the_next() {
    let build = |has: Has<'_>| {
        let log: String = ["a", "b"]
            .iter()
            .filter_map(|name| Some(lacking(&first_lack(has, &[name])?)))
            .collect();
        failing(&log).filter(|_| !log.is_empty())
    };
    let rounds = project(&build).repair().rounds;
    assert!(
        rounds[1].contains("wrong") && rounds[1].contains("libb-dev"),
        "{rounds:?}"
    );
    assert_eq!(rounds[2..], ["libb-dev, liba-dev"]);
}

#[test]
fn an_offer_that_is_needed_and_not_enough_stays() {
    let log = format!("pkg-config gave nothing\n{}", lacking("b.h"));
    let build = |has: Has<'_>| failing(&log).filter(|_| !(has("libb-dev") && has("pkg-config")));
    assert_eq!(
        project(&build).repair().rounds,
        ["", "libb-dev", "libb-dev, pkg-config"]
    );
}

#[test]
fn one_message_may_stand_for_more_checks_than_a_fault_has_tries() {
    let build = |has: Has<'_>| {
        seeking(&[&format!(
            "/usr/include/{}",
            first_lack(has, &["b", "c", "d", "e", "frob"])?
        )])
    };
    let outcome = project(&build).repair();
    assert_eq!((outcome.rounds.len(), outcome.ending.is_none()), (6, true));
}

#[test]
fn what_a_build_merely_looks_for_is_tried_only_so_far_and_has_not_helped() {
    let outcome = project(&|_| {
        seeking(&[
            "/usr/include/e.h",
            "/usr/include/d.h",
            "/usr/include/c.h",
            "/usr/include/b.h",
        ])
    })
    .repair();
    assert_eq!(outcome.rounds[3..], ["libb-dev, libc-dev, libd-dev"]);
    assert_eq!(
        (outcome.ending().stop, outcome.helped()),
        (Stop::NoProgress, Vec::new())
    );
}

#[test]
fn a_guess_that_changed_nothing_is_put_to_a_round_after_the_pass() {
    let build = |has: Has<'_>| {
        seeking(&["/usr/include/c.h", "/usr/include/b.h"]).filter(|_| !has("libc-dev"))
    };
    let doubts = project(&build).repair().search.doubts();
    assert_eq!(
        doubts.unless_missed.concat()[0].to_string(),
        "libb-dev (Debian)"
    );
}

#[test]
fn a_guess_that_fails_an_earlier_phase_is_undone_unless_that_names_a_new_lack() {
    let rounds = |harm: &str| {
        let build = |has: Has<'_>| match (has("libfrob-dev"), has("libb-dev")) {
            (true, false) => Some(failing_in(Stage::Configure, harm)),
            (true, true) => None,
            (false, _) => failing("error: Sorry, it needs frob."),
        };
        project(&build).repair().rounds
    };
    assert_eq!(rounds("error: Bad luck."), ["", "libfrob-dev", ""]);
    assert_eq!(
        rounds(&lacking("b.h")),
        ["", "libfrob-dev", "libfrob-dev, libb-dev"]
    );
}

#[test]
fn the_search_goes_back_from_a_namesake_to_the_right_header() {
    let build = |has: Has<'_>| match (has("namesake-dev"), has("libutil-dev")) {
        (true, _) => failing("a.c:5:1: error: expected ‘;’ before ‘frob’"),
        (_, false) => failing(&lacking("util.h")),
        (_, true) => None,
    };
    assert_eq!(
        project(&build).repair().rounds[2..],
        ["libutil-dev, CPATH=/usr/include/util"]
    );
}

#[test]
fn a_namesake_has_not_helped_and_its_errors_are_not_the_projects() {
    let build = |has: Has<'_>| match has("-dev") {
        true => failing("a.c:5:1: error: expected ‘;’ before ‘frob’"),
        false => failing(&lacking("util.h")),
    };
    let outcome = project(&build).repair();
    assert_eq!(
        (outcome.rounds.last().unwrap().as_str(), outcome.helped()),
        ("", Vec::new())
    );
    assert_eq!(outcome.ending().needed, ["the header util.h"]);
}

#[test]
fn a_fault_that_goes_with_what_was_built_is_no_progress() {
    let build = |has: Has<'_>| {
        let mut observation = failing(if has("libfrob-dev") {
            "error: Another thing."
        } else {
            "error: It needs frob."
        })?;
        observation.built = if has("libfrob-dev") { 0 } else { 3 };
        Some(observation)
    };
    let outcome = project(&build).repair();
    assert_eq!(
        (outcome.rounds.last().unwrap().as_str(), outcome.helped()),
        ("", Vec::new())
    );
}

#[test]
fn choices_that_do_harm_together_are_tried_one_at_a_time() {
    let build = |has: Has<'_>| match (has("libb-dev"), has("libc-dev")) {
        (true, true) => Some(failing_in(Stage::Configure, "error: Not both.")),
        (false, false) => failing(&(lacking("b.h") + &lacking("c.h"))),
        _ => None,
    };
    let outcome = project(&build).repair();
    assert_eq!((outcome.rounds.len(), outcome.ending.is_none()), (3, true));
}

#[test]
fn a_refused_version_is_replaced() {
    let build = |has: Has<'_>| match (has("libfrob-dev"), has("conda-forge")) {
        (_, true) => None,
        (true, _) => failing("Requested 'frob >= 2' but version of frob is 1"),
        _ => failing("Package 'frob', required by 'virtual:world', not found"),
    };
    let archive = &[("libfrob-dev", "/usr/lib/frob.pc")];
    let rounds = Project {
        archive,
        conda_forge: &["frob"],
        ..project(&build)
    }
    .repair()
    .rounds;
    assert!(
        rounds.len() == 3 && rounds[2].starts_with("frob >=2 (conda-forge)"),
        "{rounds:?}"
    );
}

#[test]
fn a_newer_library_is_tried_on_the_failed_command_alone() {
    let repair = |is_in_the_newer: bool| {
        let build = |has: Has<'_>| match (has("frob"), has("conda-forge") && is_in_the_newer) {
            (false, _) => failing(&lacking("frob.h")),
            (true, false) => failing(&lacking("frob/private.h")),
            (true, true) => None,
        };
        Project {
            conda_forge: &["frob"],
            can_probe: true,
            ..project(&build)
        }
        .repair()
        .rounds
    };
    assert_eq!(repair(false), ["", "libfrob-dev"]);
    assert!(repair(true)[1].starts_with("frob (conda-forge)"));
}

#[test]
fn a_tool_is_not_swapped_for_an_error_that_merely_names_it() {
    let build = |has: Has<'_>| {
        failing(if has("bison") {
            "error: bison could not go on"
        } else {
            "/bin/sh: 1: bison: not found"
        })
    };
    let rounds = Project {
        conda_forge: &["*"],
        ..project(&build)
    }
    .repair()
    .rounds;
    assert_eq!(rounds, ["", "bison"]);
}

#[test]
fn headers_that_one_file_lacks_in_turn_take_one_round() {
    let build = |has: Has<'_>| failing(&lacking(&first_lack(has, &["b", "c", "d"])?));
    let outcome = Project {
        can_probe: true,
        ..project(&build)
    }
    .repair();
    assert_eq!(outcome.rounds, ["", "libb-dev, libc-dev, libd-dev"]);
}

#[test]
fn a_header_is_sought_where_the_failed_command_looked() {
    let build = |has: Has<'_>| failing(&lacking("server.h")).filter(|_| !has("server-dev"));
    assert_eq!(
        Project {
            can_probe: true,
            ..project(&build)
        }
        .repair()
        .rounds,
        ["", "server-dev"]
    );
    assert_eq!(project(&build).repair().rounds, [""]);
}

#[test]
fn forgotten_headers_come_together_and_one_that_another_brings_is_left_out() {
    let names = [
        ("std::ceil", "cmath"),
        ("std::sort", "algorithm"),
        ("std::function", "functional"),
    ];
    let build = |has: Has<'_>| {
        let is_unknown = |(_, header): &&(&str, &str)| {
            !(has(header) || (*header == "algorithm" && has("functional")))
        };
        let error = |(name, header): &(&str, &str)| {
            format!(
                "{header}.cc:1:1: error: ‘{}’ is not a member of ‘std’\n",
                &name[5..]
            )
        };
        let log: String = names.iter().filter(is_unknown).map(error).collect();
        failing(&log).filter(|_| !log.is_empty())
    };
    let rounds = Project {
        names: &names,
        can_probe: true,
        ..project(&build)
    }
    .repair()
    .rounds;
    let mut flags: Vec<&str> = rounds[1].split(", ").collect();
    flags.sort_unstable();
    assert_eq!(
        (rounds.len(), flags),
        (
            2,
            vec![
                "CXXFLAGS += -include cmath",
                "CXXFLAGS += -include functional"
            ]
        )
    );
}

#[test]
fn a_workaround_is_left_to_the_user_only_if_it_would_work() {
    let withheld = |works: bool| {
        let build = |has: Has<'_>| {
            failing("/usr/bin/ld: a.c:(.text+0x9): undefined reference to `cos'")
                .filter(|_| !(works && has("-lm")))
        };
        let mut project = Project {
            names: &[("cos", "m")],
            can_probe: true,
            ..project(&build)
        };
        project.facts.user.allows_any_workaround = false;
        let outcome = project.repair();
        assert_eq!(outcome.rounds, [""]);
        (outcome.ending().stop, outcome.ending().withheld.is_some())
    };
    assert_eq!(
        [true, false].map(withheld),
        [(Stop::OwnCode, true), (Stop::NoFixKnown, false)]
    );
}

#[test]
fn an_error_that_no_package_can_mend_takes_one_round_whatever_the_readme_installs() {
    for (log, limit, whose) in [
        (
            "make: *** No rule to make target 'a.dat', needed by 'a'.  Stop.",
            None,
            Whose::Plan,
        ),
        (
            "make: i686-elf-gcc: No such file or directory\nmake: *** [Makefile:2: a] Error 127",
            None,
            Whose::Machine,
        ),
        (
            "a.c:1:10: fatal error: private.h: No such file or directory",
            None,
            Whose::Machine,
        ),
        (
            "a.cc:1:20: error: ‘nothing’ is not a member of ‘std’",
            None,
            Whose::Project,
        ),
        (
            "error: it was waiting for tar",
            Some(Limit::Time),
            Whose::Sandbox,
        ),
    ] {
        let build = |_: Has<'_>| {
            let mut observation = failing(&format!("checking for zlib.h... no\n{log}"))?;
            observation.failed.limit = limit;
            observation.output.paths = Some(vec![("/usr/include/b.h".into(), false)]);
            Some(observation)
        };
        let mut project = Project {
            can_probe: true,
            ..project(&build)
        };
        project.facts.listed = vec!["alien".into()];
        project.facts.source = SourceKind::Archive;
        let outcome = project.repair();
        assert_eq!(
            (outcome.rounds.len(), outcome.ending().attribution.whose),
            (1, whose),
            "{log}"
        );
    }
}

#[test]
fn a_library_that_a_failed_compile_was_to_make_is_asked_of_no_package() {
    let log = "a.c:5:1: error: expected ‘;’ before ‘}’ token\n/usr/bin/ld: cannot find -lfrob: No such file or directory";
    let outcome = project(&|_| failing(log)).repair();
    assert_eq!(
        (outcome.rounds.len(), outcome.ending().stop),
        (1, Stop::OwnCode)
    );
}

#[test]
fn an_error_in_a_dependency_is_that_packages() {
    let build = |_: Has<'_>| {
        let mut observation = failing("a.c:5:1: error: expected ‘;’ before ‘}’ token")?;
        observation.failed.name = PhaseName::OfRequirement("frob".into(), Stage::Build);
        observation.output.symptoms[0].dependency = Some("frob".into());
        Some(observation)
    };
    let outcome = project(&build).repair();
    let (stop, attribution) = (outcome.ending().stop, &outcome.ending().attribution);
    assert_eq!(
        (stop, attribution.whose, attribution.package.as_deref()),
        (Stop::NoFixKnown, Whose::Dependency, Some("frob"))
    );
}

#[test]
fn a_configure_step_that_stops_for_one_conditional_requirement_is_given_them_all() {
    let build = |has: Has<'_>| {
        Some(failing_in(
            Stage::Configure,
            &lacking(&first_lack(has, &["b", "c", "d"])?),
        ))
    };
    let mut project = project(&build);
    project.facts.requirements.conditional = ["b.h", "c.h", "d.h", "e.h"]
        .map(|name| SystemFile::Header(name.into()))
        .into();
    let outcome = project.repair();
    assert_eq!(
        outcome.rounds,
        ["", "libb-dev, libc-dev, libd-dev, libe-dev"]
    );
    assert!(
        outcome
            .search
            .doubts()
            .unless_used
            .concat()
            .iter()
            .any(|fix| fix.names_package("libe-dev"))
    );
}

#[test]
fn another_plan_and_an_older_compiler_come_last_and_the_first_failure_is_the_result() {
    let rounds = |log: &str| {
        let build = |_: Has<'_>| failing(log);
        let mut project = project(&build);
        let plan = OtherPlan {
            instructions: None,
            has_the_same_files: false,
            system: BuildSystem::Cmake,
            below: None,
            fewest_sources: 1,
            is_the_only_one: false,
        };
        (
            project.facts.other_plans,
            project.facts.source,
            project.facts.year,
        ) = (vec![plan], SourceKind::Archive, 2015);
        project.repair().rounds
    };
    assert_eq!(
        rounds("error: Sorry."),
        ["", "cmake in place of its first build system", ""]
    );
    assert_eq!(
        rounds("a.c:5:1: error: expected ‘;’ before ‘}’ token"),
        ["", "gcc held at 7", ""]
    );
}
