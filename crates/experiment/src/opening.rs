//! Starts an experiment, or finds that the same one has been started before.

use std::collections::HashMap;

use buildmend_build::new_id;
use buildmend_driver::libraries_of;
use buildmend_model::{Base, Entry, Error, Experiment, ExperimentConfig, Request, Result, Source};
use buildmend_provision::Provisioner;
use buildmend_store::Store;
use serde_json::{Map, Value};

use crate::{patches, tasks};

const LONGEST_NAME: usize = 100;
const MOST_NAMED: usize = 3;

/// `check` runs before a new experiment is kept, so that a slip in its options does not use up its name.
pub fn open(
    provisioner: &Provisioner,
    store: &Store,
    name: &str,
    mut config: ExperimentConfig,
    entries: &[Entry],
    check: impl FnOnce(&ExperimentConfig) -> Result<()>,
) -> Result<Experiment> {
    let is_odd =
        name.starts_with(['.', '-']) || name.contains(|c: char| c.is_control() || c == '/');
    if is_odd || name.trim().is_empty() || name.len() > LONGEST_NAME {
        let hint =
            format!("use up to {LONGEST_NAME} characters, with no slash, and no dot or dash first");
        return Err(Error::input(
            format!("`{name}` cannot be an experiment's name"),
            hint,
        ));
    }
    // A tag may move, and every trial is to stand on the image that it named at the start.
    let stored = store
        .find_experiment(name)?
        .and_then(|earlier| earlier.config.options.base);
    config.options.base = match (config.options.base.take(), stored) {
        (Some(Base::Oci(now)), Some(Base::Oci(then)))
            if then.to_string().starts_with(&format!("{now}@")) =>
        {
            Some(Base::Oci(then))
        }
        (base, _) => base.map(|base| provisioner.pinned(&base)).transpose()?,
    };
    patches::settle(provisioner, &mut config)?;
    let total = entries.len() as u64;
    let new = Experiment {
        id: new_id(),
        name: name.into(),
        created: jiff::Timestamp::now(),
        config,
        total,
    };
    if store.find_experiment(name)?.is_none() {
        check(&new.config)?;
        let mut request = Request::new(Source::Path("/".into()));
        new.config.options.apply_to(&mut request);
        tasks::sides(&new.config, &request)?
            .iter()
            .try_for_each(|side| libraries_of(provisioner, store, side).map(drop))?;
        if store.create_experiment(&new, entries)? {
            return Ok(new);
        }
    }
    let mut earlier = store.experiment(name)?;
    let stored = &mut earlier.config.options;
    stored.secret_env.take_from(&mut stored.env);
    let mut differences = options_changed(&earlier.config, &new.config);
    differences.extend(projects_changed(&store.entries(&earlier)?, entries));
    if differences.is_empty() {
        // Only the new one has the values of its secrets.
        return Ok(Experiment {
            config: new.config,
            ..earlier
        });
    }
    Err(Error::input(
        format!(
            "the experiment `{name}` was started with other options:\n  {}",
            differences.join("\n  ")
        ),
        "give the same options to resume it, or pick another name, or run `buildmend experiment delete` on it",
    ))
}

fn options_changed(then: &ExperimentConfig, now: &ExperimentConfig) -> Vec<String> {
    let [then, now] = [then, now].map(|config| serde_json::to_value(config).unwrap_or_default());
    let [old_keys, new_keys] =
        [&then, &now].map(|config| config.as_object().into_iter().flat_map(Map::keys));
    let changed = old_keys
        .chain(new_keys.filter(|key| then.get(key).is_none()))
        .filter(|key| then[key] != now[key]);
    changed
        .map(|key| {
            format!(
                "{key}: was {}, is now {}",
                in_words(&then[key]),
                in_words(&now[key])
            )
        })
        .collect()
}

fn in_words(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(false) => "not set".into(),
        Value::Bool(true) => "set".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.is_empty() => "not set".into(),
        Value::Array(items) => items.iter().map(in_words).collect::<Vec<_>>().join(" "),
        Value::Object(fix) if fix.contains_key("name") => {
            format!("{}={}", in_words(&value["name"]), in_words(&value["value"]))
        }
        other => other.to_string(),
    }
}

/// Their order does not count.
fn projects_changed(then: &[Entry], now: &[Entry]) -> Vec<String> {
    let [before, after] = [then, now].map(|all| {
        all.iter()
            .map(|entry| (&entry.source, &entry.overrides))
            .collect::<HashMap<_, _>>()
    });
    let named = |what: &str, among: &[Entry], is_one: &dyn Fn(&Entry) -> bool| {
        let sources: Vec<&str> = among
            .iter()
            .filter(|entry| is_one(entry))
            .map(|entry| entry.source.as_str())
            .collect();
        let more = sources
            .len()
            .checked_sub(MOST_NAMED + 1)
            .map(|more| format!(" and {} more", more + 1));
        let first = &sources[..sources.len().min(MOST_NAMED)];
        (!sources.is_empty())
            .then(|| format!("{what}: {}{}", first.join(", "), more.unwrap_or_default()))
    };
    let has_other_overrides = |entry: &Entry| {
        before
            .get(&entry.source)
            .is_some_and(|was| **was != entry.overrides)
    };
    let changes = [
        named("projects added", now, &|entry| {
            !before.contains_key(&entry.source)
        }),
        named("projects removed", then, &|entry| {
            !after.contains_key(&entry.source)
        }),
        named("overrides changed", now, &has_other_overrides),
    ];
    changes.into_iter().flatten().collect()
}
