//! Each entry of the catalog and of the dialects is offered for its own example.

use buildmend_model::{PlanChange, Stage};
use toml::{Table, Value};

use crate::support::{Has, Project, failing, failing_in, wanting_a_download};

const KEYS: &str = "tools headers libraries modules mismatches downloads message context phase log needs-a-probe example \
    conda conda-libraries debian env flags plan argument workaround-for";

fn catalog() -> Table {
    [
        include_str!("../../data/catalog.toml"),
        buildmend_explain::DIALECTS,
    ]
    .concat()
    .parse()
    .unwrap()
}

/// A part of how each of its fixes is written, up to any placeholder.
fn fixes_of(entry: &Table) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut fixes = Vec::new();
    for (key, value) in entry {
        let pairs = value.as_table().into_iter().flatten();
        match key.as_str() {
            "conda" | "conda-libraries" | "debian" => {
                fixes.extend(value.as_array().unwrap().iter().map(text))
            }
            "env" => fixes.extend(pairs.map(|(name, value)| format!("{name}={}", text(value)))),
            "flags" => {
                fixes.extend(pairs.map(|(name, value)| format!("{name} += {}", text(value))))
            }
            "argument" => fixes.push(text(value)),
            "plan" => fixes.push(
                buildmend_model::Fix::plan(value.clone().try_into::<PlanChange>().unwrap())
                    .to_string(),
            ),
            _ => assert!(KEYS.split_whitespace().any(|known| known == key), "{key}"),
        }
    }
    fixes
        .iter()
        .map(|fix| fix.split('{').next().unwrap().into())
        .collect()
}

#[test]
fn each_entry_mends_its_example() {
    let mut unmended = Vec::new();
    for entry in catalog()["fix"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry.as_table().unwrap())
    {
        let (log, fixes) = (entry["example"].as_str().unwrap(), fixes_of(entry));
        let phase = entry.get("phase").map_or(Stage::Build, |name| {
            Stage::named(name.as_str().unwrap()).unwrap()
        });
        let build = |has: Has<'_>| {
            if entry.contains_key("downloads") {
                let is_mended = has("ITS_ROOT=/buildmend/env") && fixes.iter().all(|fix| has(fix));
                return (!is_mended).then(|| wanting_a_download(log, "ITS_ROOT"));
            }
            (!fixes.iter().all(|fix| has(fix))).then(|| failing_in(phase, log))
        };
        let can_probe = entry.contains_key("needs-a-probe");
        let outcome = Project {
            conda_forge: &["*"],
            can_probe,
            ..Project::new(&build)
        }
        .repair();
        assert!(
            !fixes.is_empty() && !outcome.rounds.concat().contains('{'),
            "{entry}"
        );
        if outcome.ending.is_some() {
            unmended.push(format!("{fixes:?} for {log}: {:?}", outcome.rounds));
        }
    }
    assert_eq!(unmended.join("\n"), "");
}

#[test]
fn each_python_module_brings_its_distribution() {
    for (module, distribution) in catalog()["python-modules"].as_table().unwrap() {
        let fix = format!("{} (PyPI)", distribution.as_str().unwrap());
        let build = |has: Has<'_>| {
            failing(&format!("ModuleNotFoundError: No module named '{module}'"))
                .filter(|_| !has(&fix))
        };
        assert_eq!(Project::new(&build).repair().rounds, ["", &fix]);
    }
}
