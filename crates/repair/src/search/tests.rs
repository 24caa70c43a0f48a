use buildmend_model::{Origin, Stage};
use buildmend_provision::SystemFile;

use super::*;

/// For each name, a first provider's packages and then a fallback's.
struct Stock(
    &'static [(
        &'static str,
        &'static [&'static str],
        &'static [&'static str],
    )],
);

impl Providers for Stock {
    fn are_fallbacks(&self) -> Vec<bool> {
        vec![false, true]
    }

    fn offers(&mut self, provider: usize, need: &Need) -> Result<Vec<Offer>> {
        let stocked = self
            .0
            .iter()
            .find(|(name, ..)| need.file().is_some_and(|file| file.name() == *name));
        let (origin, names) = match stocked {
            Some((_, first, _)) if provider == 0 && need.bound.is_none() => {
                (Origin::Debian, *first)
            }
            Some((.., fallback)) if provider == 1 => (Origin::CondaForge, *fallback),
            _ => return Ok(Vec::new()),
        };
        Ok(names
            .iter()
            .map(|name| vec![Fix::package(origin, name, "")])
            .collect())
    }

    fn admit(&mut self, _: &Need, offer: &[Fix], _: &[Fix]) -> Result<bool> {
        Ok(name_of(&offer[0]) != "uninstallable")
    }
}

fn name_of(fix: &Fix) -> String {
    fix.as_package().unwrap().name.clone()
}

fn need(name: &str, evidence: Evidence) -> Need {
    Need {
        thing: Thing::File(SystemFile::Library(name.into())),
        evidence,
        bound: None,
        asked_by: String::new(),
    }
}

fn fault(id: &str, needs: &[Need]) -> Fault {
    let is_a_lack = needs
        .first()
        .is_some_and(|need| need.evidence == Evidence::Diagnosed);
    Fault {
        id: id.into(),
        is_a_lack,
        is_independent: is_a_lack,
        wants_a_trace: false,
        needs: needs.into(),
    }
}

fn lacking(name: &str) -> Fault {
    fault(name, &[need(name, Evidence::Diagnosed)])
}

fn failing_in(phase: &str, faults: &[Fault]) -> Option<Standing> {
    let phases = [Stage::Configure, Stage::Build]
        .into_iter()
        .take(if phase == "build" { 2 } else { 1 });
    Some(Standing {
        phases: phases.map(Into::into).collect(),
        faults: faults.into(),
    })
}

/// The packages of each round of a search on `project`, which says how a round with some packages fails, if it does.
fn rounds(
    mut stock: Stock,
    project: impl Fn(&dyn Fn(&str) -> bool) -> Option<Standing>,
) -> Vec<String> {
    let (mut search, mut rounds) = (Search::default(), Vec::new());
    loop {
        let names: Vec<String> = search.fixes().iter().map(name_of).collect();
        rounds.push(names.join(" "));
        let Some(standing) = project(&|name| names.iter().any(|own| own == name)) else {
            return rounds;
        };
        search.observe(standing);
        if search.step(&mut stock).unwrap() != Decision::Build {
            return [rounds, vec!["stop".into()]].concat();
        }
    }
}

#[test]
fn independent_lacks_are_answered_together_and_a_useless_offer_gives_way_to_the_next() {
    let stock = Stock(&[
        ("a", &["uninstallable", "wrong", "liba"], &[]),
        ("b", &["libb"], &[]),
    ]);
    let project = |has: &dyn Fn(&str) -> bool| {
        let faults: Vec<Fault> = ["a", "b"]
            .into_iter()
            .filter(|name| !has(&format!("lib{name}")))
            .map(lacking)
            .collect();
        failing_in("build", &faults).filter(|_| !faults.is_empty())
    };
    assert_eq!(rounds(stock, project), ["", "wrong libb", "libb liba"]);
}

#[test]
fn an_offer_that_is_needed_and_not_enough_stays() {
    let stock = Stock(&[("a", &["liba"], &[]), ("finder", &["finder"], &[])]);
    let needs = [
        need("a", Evidence::Diagnosed),
        need("finder", Evidence::Implied),
    ];
    let project = |has: &dyn Fn(&str) -> bool| {
        failing_in("build", &[fault("a", &needs)]).filter(|_| !(has("liba") && has("finder")))
    };
    assert_eq!(rounds(stock, project), ["", "liba", "liba finder"]);
}

#[test]
fn one_message_may_stand_for_more_probes_than_a_fault_has_tries() {
    const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
    let stock = Stock(&[
        ("a", &["a"], &[]),
        ("b", &["b"], &[]),
        ("c", &["c"], &[]),
        ("d", &["d"], &[]),
        ("e", &["e"], &[]),
    ]);
    let project = |has: &dyn Fn(&str) -> bool| {
        failing_in(
            "configure",
            &[fault(
                "sorry",
                &[need(
                    NAMES.into_iter().find(|name| !has(name))?,
                    Evidence::Traced,
                )],
            )],
        )
    };
    assert_eq!(rounds(stock, project).last().unwrap(), "a b c d e");
}

#[test]
fn what_a_build_merely_looks_for_is_tried_only_so_far() {
    let stock = Stock(&[
        ("a", &["a"], &[]),
        ("b", &["b"], &[]),
        ("c", &["c"], &[]),
        ("d", &["d"], &[]),
    ]);
    let project = |has: &dyn Fn(&str) -> bool| {
        let sought = ["a", "b", "c", "d"]
            .into_iter()
            .filter(|name| !has(name))
            .map(|name| need(name, Evidence::Traced));
        failing_in("configure", &[fault("sorry", &sought.collect::<Vec<_>>())])
    };
    assert_eq!(rounds(stock, project), ["", "a", "a b", "a b c", "stop"]);
}

fn too_old(name: &str) -> Fault {
    fault(
        "too old",
        &[Need {
            bound: Some(Bound::Refused(None)),
            ..need(name, Evidence::Diagnosed)
        }],
    )
}

#[test]
fn a_refused_version_is_replaced() {
    let project = |has: &dyn Fn(&str) -> bool| {
        failing_in(
            "build",
            &[if has("old") {
                too_old("a")
            } else {
                lacking("a")
            }],
        )
        .filter(|_| !has("new"))
    };
    assert_eq!(
        rounds(Stock(&[("a", &["old"], &["new"])]), project),
        ["", "old", "new"]
    );
}

#[test]
fn a_replacement_that_brings_a_mended_fault_back_is_undone() {
    let project = |has: &dyn Fn(&str) -> bool| {
        failing_in(
            "build",
            &[if has("old") {
                too_old("a")
            } else {
                lacking("a")
            }],
        )
        .filter(|_| !has("new"))
    };
    assert_eq!(
        rounds(Stock(&[("a", &["old"], &["namesake", "new"])]), project),
        ["", "old", "namesake", "new"]
    );

    let mut search = Search::default();
    for (fault, is_kept) in [
        (lacking("a"), true),
        (too_old("a"), true),
        (lacking("a"), false),
    ] {
        assert_eq!(
            search.observe(failing_in("build", &[fault]).unwrap()),
            is_kept
        );
        search
            .step(&mut Stock(&[("a", &["old"], &["namesake"])]))
            .unwrap();
    }
    assert_eq!(search.fixes(), [Fix::package(Origin::Debian, "old", "")]);
}

#[test]
fn a_guess_that_fails_an_earlier_phase_is_undone_unless_that_names_a_new_lack() {
    const STOCK: &[(&str, &[&str], &[&str])] = &[
        ("a", &["harmful"], &[]),
        ("b", &["libb"], &[]),
        ("c", &["libc"], &[]),
    ];
    let project = |harm: Fault| {
        move |has: &dyn Fn(&str) -> bool| match has("harmful") && !has("libc") {
            true => failing_in("configure", std::slice::from_ref(&harm)),
            false if has("libb") => None,
            false => failing_in(
                "build",
                &[fault(
                    "sorry",
                    &[need("a", Evidence::Guessed), need("b", Evidence::Guessed)],
                )],
            ),
        }
    };
    assert_eq!(
        rounds(Stock(STOCK), project(fault("crash", &[]))),
        ["", "harmful", "libb"]
    );
    assert_eq!(
        rounds(Stock(STOCK), project(lacking("c")))[2],
        "harmful libc"
    );
}

#[test]
fn a_trace_is_asked_for_after_the_sure_offers_and_before_the_fallbacks() {
    let (mut search, mut stock) = (Search::default(), Stock(&[("a", &["liba"], &["namesake"])]));
    let prose = Fault {
        wants_a_trace: true,
        ..fault("sorry", &[need("a", Evidence::Guessed)])
    };
    for step in [Decision::Build, Decision::Trace] {
        search.observe(failing_in("build", std::slice::from_ref(&prose)).unwrap());
        assert_eq!(search.step(&mut stock).unwrap(), step);
    }
    search.revise(
        failing_in(
            "build",
            &[Fault {
                wants_a_trace: false,
                ..prose
            }],
        )
        .unwrap(),
    );
    assert_eq!(
        (
            search.step(&mut stock).unwrap(),
            &*name_of(&search.fixes()[0])
        ),
        (Decision::Build, "namesake")
    );
}

#[test]
fn an_error_in_code_is_answered_only_where_nothing_is_missing() {
    let (mut search, mut stock) = (
        Search::default(),
        Stock(&[("a", &["liba"], &[]), ("b", &["libb"], &[])]),
    );
    search.observe(
        failing_in(
            "build",
            &[
                fault("error", &[need("b", Evidence::Guessed)]),
                lacking("a"),
            ],
        )
        .unwrap(),
    );
    search.step(&mut stock).unwrap();
    assert_eq!(search.fixes(), [Fix::package(Origin::Debian, "liba", "")]);
}

#[test]
fn a_newer_library_that_changes_nothing_is_undone_and_no_other_is_tried() {
    let newer = Need {
        bound: Some(Bound::Newer("old".into())),
        ..need("a", Evidence::Guessed)
    };
    let project = |has: &dyn Fn(&str) -> bool| match has("old") || has("new") {
        true => failing_in(
            "build",
            &[
                fault("error", &[]),
                fault("by age", std::slice::from_ref(&newer)),
            ],
        ),
        false => failing_in("build", &[lacking("a")]),
    };
    assert_eq!(
        rounds(Stock(&[("a", &["old"], &["new", "namesake"])]), project),
        ["", "old", "new", "stop"]
    );
}

#[test]
fn a_second_package_for_a_guess_waits_for_what_the_trace_shows() {
    let stock = Stock(&[("a", &["likely", "unlikely"], &[]), ("b", &["sought"], &[])]);
    let needs = [need("a", Evidence::Guessed), need("b", Evidence::Traced)];
    let project = |has: &dyn Fn(&str) -> bool| {
        failing_in("build", &[fault("sorry", &needs)]).filter(|_| !has("sought"))
    };
    assert_eq!(rounds(stock, project), ["", "likely", "likely sought"]);
}
