//! Fixes that take more than a package's name, from `data/catalog.toml`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use buildmend_model::{Cause, Fix, FlagVariable, Origin, PhaseName, PlanChange};
use buildmend_provision::{Supplies, SystemFile, layout, library_variables};
use regex::Regex;
use serde::Deserialize;

use crate::constraint::constraint;
use crate::context::Context;
use crate::need::{Bound, Evidence, Need, Offer};

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let text = [
        include_str!("../data/catalog.toml"),
        buildmend_explain::DIALECTS,
    ]
    .concat();
    toml::from_str(&text).expect("a valid catalog")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Catalog {
    /// The distribution of each module that build scripts import without declaring it.
    python_modules: BTreeMap<String, String>,
    fix: Vec<Entry>,
}

/// The file's own header says what each key means.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Entry {
    #[serde(flatten)]
    supplies: Supplies,
    mismatches: Vec<String>,
    downloads: Vec<String>,
    message: Option<Pattern>,
    context: Option<Pattern>,
    phase: Option<PhaseName>,
    log: Option<Pattern>,
    needs_a_probe: bool,
    conda: Vec<String>,
    conda_libraries: Vec<String>,
    debian: Vec<String>,
    env: BTreeMap<String, String>,
    flags: BTreeMap<FlagVariable, String>,
    plan: Option<PlanChange>,
    argument: Option<String>,
    workaround_for: Option<String>,
}

/// It is compiled when it is first used, since most builds need none.
#[derive(Deserialize)]
#[serde(transparent)]
struct Pattern {
    text: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

impl Pattern {
    fn regex(&self) -> &Regex {
        self.compiled
            .get_or_init(|| Regex::new(&self.text).expect("a valid pattern"))
    }
}

pub(crate) fn sets(variable: &str) -> bool {
    CATALOG
        .fix
        .iter()
        .any(|entry| entry.env.contains_key(variable))
}

pub(crate) fn supplies(file: &SystemFile) -> bool {
    CATALOG.fix.iter().any(|entry| entry.supplies.holds(file))
}

/// The program whose refusal `fix` gets round, if it is a workaround. `cc` stands for any compiler of C or C++.
pub(crate) fn refusing_tool(fix: &Fix) -> Option<&'static str> {
    if fix.adds_flags() {
        return Some("cc");
    }
    let mut entries = CATALOG.fix.iter();
    let entry = entries.find(|entry| entry.workaround_for.is_some() && entry.holds(fix))?;
    entry.workaround_for.as_deref()
}

/// False for a fix that may also be given for plain want of it, as Python 2 is.
pub(crate) fn is_always_a_workaround(fix: &Fix) -> bool {
    let is_plain = |entry: &Entry| entry.workaround_for.is_none() && entry.holds(fix);
    fix.adds_flags() || (refusing_tool(fix).is_some() && !CATALOG.fix.iter().any(is_plain))
}

/// The offers of the entries that the cause's message is enough for.
pub(crate) fn for_the_message(context: &Context<'_>) -> Vec<Offer> {
    offers_of(context.cause(), context, |entry| {
        !entry.needs_a_probe && entry.answers(context)
    })
}

/// Those that are tried only on the failed command.
pub(crate) fn to_probe(context: &Context<'_>) -> Vec<Offer> {
    offers_of(context.cause(), context, |entry| {
        entry.needs_a_probe && entry.answers(context)
    })
}

/// Whether the message is one by which a tool refuses what it used to accept.
pub(crate) fn knows_a_workaround(context: &Context<'_>) -> bool {
    let is_one = |entry: &Entry| entry.workaround_for.is_some() && entry.answers(context);
    !offers_of(context.cause(), context, is_one).is_empty()
}

pub(crate) fn for_the_file(need: &Need, context: &Context<'_>) -> Vec<Offer> {
    match (need.file(), &need.bound) {
        _ if need.evidence == Evidence::Declared => Vec::new(),
        (Some(SystemFile::PythonModule(module)), None) => {
            let name = CATALOG.python_modules.get(module);
            Vec::from_iter(name.map(|name| vec![Fix::package(Origin::Pypi, name, "")]))
        }
        (Some(file), None) => offers_of(&need.cause, context, |entry| entry.supplies.holds(file)),
        (Some(file), Some(Bound::Refused(_))) => offers_of(&need.cause, context, |entry| {
            entry.mismatches.contains(&file.name().to_lowercase())
        }),
        _ => Vec::new(),
    }
}

/// In place of a download of the library `name`.
pub(crate) fn for_a_download(name: &str, context: &Context<'_>) -> Vec<Offer> {
    let name = name.to_lowercase();
    offers_of(context.cause(), context, |entry| {
        entry.downloads.contains(&name)
    })
}

fn offers_of(cause: &Cause, context: &Context<'_>, applies: impl Fn(&Entry) -> bool) -> Vec<Offer> {
    let mut offers = Vec::new();
    for entry in CATALOG.fix.iter().filter(|entry| applies(entry)) {
        let number = match entry
            .log
            .as_ref()
            .map(|pattern| pattern.regex().captures(context.log()))
        {
            Some(None) => continue,
            found => found
                .flatten()
                .and_then(|found| found.get(1)?.as_str().parse::<u32>().ok()),
        };
        offers.push(
            entry.fixes(&[
                ("{prefix}", layout::PREFIX.into()),
                ("{multiarch}", context.facts.platform.multiarch()),
                (
                    "{required}",
                    cause
                        .required
                        .as_deref()
                        .and_then(constraint)
                        .unwrap_or_default(),
                ),
                (
                    "{number}",
                    number.map(|number| number.to_string()).unwrap_or_default(),
                ),
            ]),
        );
    }
    offers
}

impl Entry {
    /// Debian's packages and fixes with placeholders do not count.
    fn holds(&self, fix: &Fix) -> bool {
        fix.origin() != Some(Origin::Debian) && self.fixes(&[]).contains(&fix.unverified())
    }

    fn answers(&self, context: &Context<'_>) -> bool {
        self.phase
            .as_ref()
            .is_none_or(|phase| *phase == context.observation.failed.name)
            && self
                .message
                .as_ref()
                .is_some_and(|pattern| pattern.regex().is_match(&context.cause().text))
            && self
                .context
                .as_ref()
                .is_none_or(|pattern| pattern.regex().is_match(&context.notes()))
    }

    fn fixes(&self, placeholders: &[(&str, String)]) -> Offer {
        let fill = |text: &str| {
            placeholders
                .iter()
                .fold(text.to_owned(), |text, (name, value)| {
                    text.replace(name, value)
                })
        };
        let mut fixes = Offer::new();
        let lists = [
            (Origin::CondaForge, &self.conda),
            (Origin::CondaForge, &self.conda_libraries),
            (Origin::Debian, &self.debian),
        ];
        for (origin, specs) in lists {
            for spec in specs.iter().map(|spec| fill(spec)) {
                let (name, versions) = spec.split_once(' ').unwrap_or((&spec, ""));
                fixes.push(Fix::package(origin, name, versions));
            }
        }

        if !self.conda_libraries.is_empty() {
            fixes.extend(library_variables());
        }
        fixes.extend(
            self.env
                .iter()
                .map(|(name, value)| Fix::env(name, &fill(value))),
        );
        fixes.extend(
            self.flags
                .iter()
                .map(|(variable, flags)| Fix::flags(*variable, flags)),
        );
        fixes.extend(self.plan.map(Fix::plan));
        fixes.extend(self.argument.as_deref().map(Fix::argument));
        for fix in &mut fixes {
            // Debian has one release of each package, so none of its own is a step back.
            fix.workaround = self.workaround_for.is_some() && fix.origin() != Some(Origin::Debian);
        }
        fixes
    }
}
