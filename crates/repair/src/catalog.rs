//! Fixes that take more than a package's name, from `data/catalog.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use buildmend_model::{Cause, Fix, FlagVariable, Origin, PhaseName, PlanChange, Platform};
use buildmend_provision::{Supplies, SystemFile, layout, library_variables};
use regex::Regex;
use serde::Deserialize;

use crate::constraint::constraint;
use crate::need::{Bound, Evidence, Need, Offer, Thing};
use crate::observation::Observation;

static TEXT: LazyLock<String> = LazyLock::new(|| {
    [
        include_str!("../data/catalog.toml"),
        buildmend_explain::DIALECTS,
    ]
    .concat()
});
const CONTEXT_LINES: usize = 8;
static CATALOG: LazyLock<Catalog> = LazyLock::new(|| toml::from_str(&TEXT).unwrap_or_default());

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Catalog {
    /// The distribution of each module that build scripts import without declaring it.
    python_modules: BTreeMap<String, String>,
    fix: Vec<Entry>,
}

/// The file's own header says what each key means.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Entry {
    #[serde(flatten)]
    supplies: Supplies,
    mismatches: Vec<String>,
    message: Option<String>,
    context: Option<String>,
    phase: Option<PhaseName>,
    log: Option<String>,
    conda: Vec<String>,
    conda_libraries: Vec<String>,
    debian: Vec<String>,
    pypi: Vec<String>,
    pypi_pins: BTreeMap<String, String>,
    env: BTreeMap<String, String>,
    flags: BTreeMap<FlagVariable, String>,
    plan: Option<PlanChange>,
    argument: Option<String>,
    workaround_for: Option<String>,
}

pub(crate) fn sets(variable: &str) -> bool {
    CATALOG
        .fix
        .iter()
        .any(|entry| entry.env.contains_key(variable))
}

/// The program whose refusal `fix` gets round, if it is a workaround. `cc` stands for any compiler of C or C++.
pub(crate) fn refusing_tool(fix: &Fix) -> Option<&'static str> {
    if fix.adds_flags() {
        return Some("cc");
    }
    let mut workarounds = CATALOG
        .fix
        .iter()
        .filter(|entry| entry.workaround_for.is_some());
    workarounds
        .find(|entry| entry.holds(fix))?
        .workaround_for
        .as_deref()
}

/// False for a fix that may also be given for plain want of it, as Python 2 is.
pub(crate) fn is_always_a_workaround(fix: &Fix) -> bool {
    let has_another_use = || {
        CATALOG
            .fix
            .iter()
            .any(|entry| entry.workaround_for.is_none() && entry.holds(fix))
    };
    fix.adds_flags() || (refusing_tool(fix).is_some() && !has_another_use())
}

/// Whether `fix` is an old release of a library, for code that uses what later ones have dropped.
pub(crate) fn holds_a_library_back(fix: &Fix) -> bool {
    let Some(package) = fix.package_from(Origin::CondaForge) else {
        return false;
    };
    let spec = format!("{} {}", package.name, package.versions);
    CATALOG
        .fix
        .iter()
        .any(|entry| entry.conda_libraries.contains(&spec))
}

pub(crate) fn supplies(file: &SystemFile) -> bool {
    CATALOG.fix.iter().any(|entry| entry.supplies.holds(file))
}

/// `cause` is the one that asked for `need`.
pub(crate) fn offers(need: &Need, cause: &Cause, observation: &Observation) -> Vec<Offer> {
    match (&need.thing, &need.bound) {
        _ if need.evidence == Evidence::Declared => Vec::new(),
        (Thing::OneJob, _) => vec![vec![Fix::plan(PlanChange::SerialMake)]],
        (Thing::Workaround, _) => of_entries(cause, observation, |entry| {
            entry.answers(cause, observation)
        }),
        (Thing::File(file), Some(Bound::Refused(_))) => of_entries(cause, observation, |entry| {
            entry.mismatches.contains(&file.name().to_lowercase())
        }),
        (Thing::File(SystemFile::PythonModule(module)), None) => Vec::from_iter(
            CATALOG
                .python_modules
                .get(module)
                .map(|name| vec![Fix::package(Origin::Pypi, name, "")]),
        ),
        (Thing::File(file), None) => {
            of_entries(cause, observation, |entry| entry.supplies.holds(file))
        }
        _ => Vec::new(),
    }
}

fn of_entries(
    cause: &Cause,
    observation: &Observation,
    applies: impl Fn(&Entry) -> bool,
) -> Vec<Offer> {
    let entries = CATALOG.fix.iter().filter(|entry| applies(entry));
    entries
        .filter_map(|entry| Some(entry.fixes(&entry.blanks(cause, observation)?)))
        .collect()
}

fn from_the_cause_on(cause: &Cause, observation: &Observation) -> String {
    let line = usize::try_from(cause.line).unwrap_or_default();
    observation
        .log
        .split('\n')
        .skip(line.saturating_sub(1))
        .take(CONTEXT_LINES)
        .collect::<Vec<_>>()
        .join("\n")
}

impl Entry {
    /// Debian's packages and fixes with placeholders do not count.
    fn holds(&self, fix: &Fix) -> bool {
        let is_of_debian = fix.origin() == Some(Origin::Debian);
        !is_of_debian && self.fixes(&Blanks(Vec::new())).contains(&fix.unverified())
    }

    fn answers(&self, cause: &Cause, observation: &Observation) -> bool {
        let is_in = |pattern: &String, text: &str| {
            Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text))
        };
        self.phase
            .as_ref()
            .is_none_or(|phase| Some(phase) == observation.failed_phase())
            && self
                .message
                .as_ref()
                .is_some_and(|pattern| is_in(pattern, &cause.text))
            && self
                .context
                .as_ref()
                .is_none_or(|pattern| is_in(pattern, &from_the_cause_on(cause, observation)))
    }

    /// None where the entry needs something of the log that is not there.
    fn blanks(&self, cause: &Cause, observation: &Observation) -> Option<Blanks> {
        let mut blanks = Blanks::of(observation.resolved_env.platform);
        let required = cause.required.as_deref().and_then(constraint);
        blanks.0.push(("{required}", required.unwrap_or_default()));
        if let Some(pattern) = &self.log {
            let found = Regex::new(pattern).ok()?.captures(&observation.log)?;
            let digits = found
                .get(1)
                .map(|group| group.as_str())
                .filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
            blanks
                .0
                .push(("{number}", digits.unwrap_or_default().into()));
        }
        if let Some(pattern) = &self.context {
            let context = from_the_cause_on(cause, observation);
            let choice = Regex::new(pattern)
                .ok()?
                .captures(&context)
                .and_then(|found| found.name("choice"));
            blanks
                .0
                .extend(choice.map(|choice| ("{choice}", choice.as_str().into())));
        }
        Some(blanks)
    }

    fn fixes(&self, blanks: &Blanks) -> Offer {
        let lists = [
            (Origin::CondaForge, &self.conda),
            (Origin::CondaForge, &self.conda_libraries),
            (Origin::Debian, &self.debian),
            (Origin::Pypi, &self.pypi),
        ];
        let packages = lists
            .into_iter()
            .flat_map(|(origin, specs)| specs.iter().map(move |spec| (origin, blanks.fill(spec))));
        let packages = packages.map(|(origin, spec)| {
            let (name, versions) = spec.split_once(' ').unwrap_or((&spec, ""));
            Fix::package(origin, name, versions)
        });
        let pins = self
            .pypi_pins
            .iter()
            .map(|(name, versions)| Fix::pin(Origin::Pypi, name, versions));
        let flags = self
            .flags
            .iter()
            .map(|(variable, flags)| Fix::flags(*variable, &blanks.fill(flags)));
        let search_paths = library_variables()
            .into_iter()
            .filter(|_| !self.conda_libraries.is_empty());
        packages
            .chain(pins)
            .chain(search_paths)
            .chain(blanks.variables(&self.env))
            .chain(flags)
            .chain(self.plan.map(Fix::plan))
            .chain(self.argument.as_deref().map(Fix::argument))
            // Debian has one release of each package, so none of its own is a step back.
            .map(|fix| Fix {
                workaround: self.workaround_for.is_some() && fix.origin() != Some(Origin::Debian),
                ..fix
            })
            .collect()
    }
}

/// The values of the catalog's placeholders.
struct Blanks(Vec<(&'static str, String)>);

impl Blanks {
    fn of(platform: Platform) -> Self {
        Self(vec![
            ("{prefix}", layout::PREFIX.into()),
            ("{multiarch}", platform.multiarch()),
        ])
    }

    fn fill(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, (blank, value)| {
            text.replace(blank, value)
        })
    }

    fn variables(&self, env: &BTreeMap<String, String>) -> Vec<Fix> {
        env.iter()
            .map(|(name, value)| Fix::env(name, &self.fill(value)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use buildmend_model::Category;

    use super::*;

    #[test]
    fn every_entry_gives_well_formed_fixes() {
        let catalog: Catalog = toml::from_str(&TEXT).unwrap();
        for entry in &catalog.fix {
            let mut blanks = Blanks::of(Platform::Aarch64);
            blanks.0.extend([
                ("{required}", ">=1.90".into()),
                ("{number}", "20".into()),
                ("{choice}", "map".into()),
            ]);
            let fixes = entry.fixes(&blanks);
            assert!(
                !fixes.is_empty()
                    && fixes
                        .iter()
                        .all(|fix| fix.is_well_formed() && !fix.to_string().contains('{')),
                "{fixes:?}"
            );
            assert!(
                !matches!(entry.phase, Some(PhaseName::Unknown(_))),
                "{entry:?}"
            );
            assert!(
                entry
                    .message
                    .iter()
                    .chain(&entry.context)
                    .chain(&entry.log)
                    .all(|pattern| Regex::new(pattern).is_ok()),
                "{entry:?}"
            );
        }
    }

    #[test]
    fn a_choice_is_only_ever_one_of_the_words_that_its_entry_lists() {
        let lists = Regex::new(r"\(\?<choice>[a-z_|]+\)").unwrap();
        assert_eq!(
            lists.find_iter(&TEXT).count(),
            TEXT.matches("<choice>").count()
        );
        let flags = |header: &str| {
            let cause = Cause::new(Category::CompileError, None, 1, "a.cc:1:1: error: no");
            let log = format!("{}\nnote: it is defined in header '<{header}>'", cause.text);
            let observation = Observation {
                log,
                ..Observation::failing_with(cause.clone())
            };
            let need = Need::new(Thing::Workaround, Evidence::Diagnosed, &cause);
            offers(&need, &cause, &observation)
                .concat()
                .iter()
                .filter_map(Fix::as_flags)
                .map(String::from)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            (flags("string_view"), flags("/etc/passwd")),
            (vec!["-include string_view".into()], Vec::new())
        );
    }

    #[test]
    fn every_entry_has_only_known_keys_and_names_in_lower_case() {
        let names = ["tools", "headers", "libraries", "modules", "mismatches"];
        let others = [
            "message",
            "context",
            "phase",
            "log",
            "conda",
            "conda-libraries",
            "debian",
            "pypi",
            "pypi-pins",
            "env",
            "flags",
            "plan",
            "argument",
            "workaround-for",
        ];
        let catalog: toml::Table = TEXT.parse().unwrap();
        for (key, value) in catalog["fix"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|entry| entry.as_table().unwrap())
        {
            let is_lower = value.to_string() == value.to_string().to_lowercase();
            assert!(
                others.contains(&key.as_str()) || (names.contains(&key.as_str()) && is_lower),
                "{key} = {value}"
            );
        }
    }
}
