//! Searches again on what real projects showed. `corpus/README.md` says how a recording is made.

use std::rc::Rc;

use buildmend_host::files;
use buildmend_model::{Stop, Whose};
use buildmend_repair::{Configuration, RecordedRound, Recording, Search, Step};
use camino::{Utf8Path, Utf8PathBuf};

/// Each with the name of its folder, and its own.
fn recordings() -> Vec<(String, String, Recording)> {
    let corpus = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    let mut all = Vec::new();
    for folder in files::names_in(&corpus) {
        for name in files::names_in(&corpus.join(&folder)) {
            let path: Utf8PathBuf = corpus.join(&folder).join(&name);
            let recording = serde_json::from_str(&std::fs::read_to_string(&path).unwrap());
            all.push((
                folder.clone(),
                name,
                recording.unwrap_or_else(|error| panic!("{path}: {error}")),
            ));
        }
    }
    all
}

/// A configuration that the real build never had is taken to go as the last one did that had only a part of it.
fn round_like<'r>(
    recording: &'r Recording,
    configuration: &Configuration,
) -> Option<&'r RecordedRound> {
    let mut rounds = recording.rounds.iter();
    let same = rounds
        .clone()
        .find(|round| round.configuration == *configuration);
    same.or_else(|| rounds.rfind(|round| configuration.covers(&round.configuration)))
}

/// How many rounds it takes, and how it ends if it does not pass.
fn play(recording: &Recording) -> Result<(usize, Option<(Stop, Whose)>), String> {
    let mut search = Search::playing(recording);
    let mut configuration = recording.rounds[0].configuration.clone();
    let declared = search.declared_fixes(None).unwrap();
    if let Some(fix) = configuration
        .fixes
        .iter()
        .find(|fix| declared.iter().all(|(own, _)| own != *fix))
    {
        return Err(format!("{fix} is no longer among its first fixes"));
    }
    search.begin(configuration.fixes.clone(), Vec::new(), None);
    for count in 1.. {
        let round = round_like(recording, &configuration)
            .ok_or(format!("nothing is known of {configuration:?}"))?;
        let Some(mut observation) = round.observation.clone() else {
            return Ok((count, None));
        };
        if round.was_traced_again {
            Rc::make_mut(&mut observation).output.paths = None;
        }
        search.switch_to(round.facts.clone().unwrap_or(Rc::clone(&recording.facts)));
        search.observe(None, observation).unwrap();
        configuration = loop {
            match search.next(None, count < 20).unwrap() {
                Step::Build(next) => break next,
                Step::Trace(traced, _) => {
                    let observation =
                        round_like(recording, &traced).and_then(|round| round.observation.as_ref());
                    let paths =
                        observation.and_then(|observation| observation.output.paths.clone());
                    search.add_trace(None, paths.unwrap_or_default()).unwrap();
                }
                Step::Stop(ending) => {
                    return Ok((count, Some((ending.stop, ending.attribution.whose))));
                }
            }
        };
    }
    unreachable!()
}

#[test]
fn each_project_ends_as_it_did_in_no_more_rounds() {
    let (all, mut worse) = (recordings(), Vec::new());
    assert!(all.len() > 50);
    for (folder, name, recording) in &all {
        let then = recording
            .ending
            .as_ref()
            .map(|(stop, attribution)| (*stop, attribution.whose));
        assert_eq!(then.is_none(), folder == "repaired", "{name}");
        match play(recording) {
            Ok((rounds, now)) if now == then && rounds <= recording.rounds.len() => {}
            other => worse.push(format!(
                "{name}: {other:?}, and was {:?}",
                (recording.rounds.len(), then)
            )),
        }
    }
    assert_eq!(worse.join("\n"), "");
}

#[test]
fn the_chances_are_counted_from_the_whole_corpus() {
    let tries = |recording: &Recording| {
        serde_json::to_value(recording).unwrap()["tries"]
            .as_array()
            .unwrap()
            .len() as i64
    };
    let table: toml::Table = include_str!("../../data/chances.toml").parse().unwrap();
    let counted = table["kinds"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["tries"].as_integer().unwrap());
    assert_eq!(
        counted.sum::<i64>(),
        recordings()
            .iter()
            .map(|(.., recording)| tries(recording))
            .sum::<i64>()
    );
}
