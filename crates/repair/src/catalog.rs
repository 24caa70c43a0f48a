//! Fixes that take more than a package's name, from `data/catalog.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use buildmend_model::{Cause, Fix, Origin, PlanChange, Platform};
use buildmend_provision::{SystemFile, layout};
use regex::Regex;
use serde::Deserialize;

use crate::constraint::constraint;
use crate::need::{Bound, Evidence, Need, Offer, Thing};
use crate::observation::Observation;
use crate::variables::{Places, may_be_asked_for, with_those_asked_for};

const TEXT: &str = concat!(include_str!("../data/catalog.toml"), include_str!("../data/dialects.toml"));
const CONTEXT_LINES: usize = 8;
static CATALOG: LazyLock<Catalog> = LazyLock::new(|| toml::from_str(TEXT).unwrap_or_default());

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Catalog {
    cuda_releases: Vec<String>,
    cuda_variables: BTreeMap<String, String>,
    /// The distribution of each module that build scripts import without declaring it.
    python_modules: BTreeMap<String, String>,
    fix: Vec<Entry>,
}

/// The file's own header says what each key means.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
struct Entry {
    tools: Vec<String>,
    headers: Vec<String>,
    libraries: Vec<String>,
    modules: Vec<String>,
    mismatches: Vec<String>,
    message: Option<String>,
    context: Option<String>,
    phase: Option<String>,
    log: Option<String>,
    conda: Vec<String>,
    debian: Vec<String>,
    pypi: Vec<String>,
    pypi_pins: BTreeMap<String, String>,
    env: BTreeMap<String, String>,
    flags: BTreeMap<String, String>,
    plan: Option<PlanChange>,
    roots: Vec<String>,
}

pub(crate) fn cuda_releases() -> &'static [String] {
    &CATALOG.cuda_releases
}

pub(crate) fn sets(variable: &str) -> bool {
    CATALOG.cuda_variables.contains_key(variable) || CATALOG.fix.iter().any(|entry| entry.env.contains_key(variable))
}

pub(crate) fn supplies(file: &SystemFile) -> bool {
    CATALOG.fix.iter().any(|entry| entry.supplies(file))
}

pub(crate) fn cuda_compiler(platform: Platform) -> Offer {
    let entry = CATALOG.fix.iter().find(|entry| entry.supplies(&SystemFile::Program("nvcc".into())));
    entry.map(|entry| entry.fixes(&Blanks::of(platform))).unwrap_or_default()
}

/// `cause` is the one that asked for `need`.
pub(crate) fn offers(need: &Need, cause: &Cause, observation: &Observation) -> Vec<Offer> {
    match (&need.thing, &need.bound) {
        _ if need.evidence == Evidence::Declared => Vec::new(),
        (Thing::OneJob, _) => vec![vec![Fix::plan(PlanChange::SerialMake)]],
        (Thing::Workaround, _) => of_entries(cause, observation, |entry| entry.answers(cause, observation)),
        (Thing::File(file), Some(Bound::Refused(_))) => {
            of_entries(cause, observation, |entry| holds(&entry.mismatches, file.name()))
        }
        (Thing::File(SystemFile::PythonModule(module)), None) => {
            Vec::from_iter(CATALOG.python_modules.get(module).map(|name| vec![Fix::package(Origin::Pypi, name, "")]))
        }
        (Thing::File(file), None) => of_entries(cause, observation, |entry| entry.supplies(file)),
        _ => Vec::new(),
    }
}

fn of_entries(cause: &Cause, observation: &Observation, applies: impl Fn(&Entry) -> bool) -> Vec<Offer> {
    let of_entry = |entry: &Entry| {
        let blanks = entry.blanks(cause, observation)?;
        let roots: Vec<String> = entry.roots.iter().map(|root| blanks.fill(root)).collect();
        let fixes = entry.fixes(&blanks);
        Some(if roots.is_empty() {
            vec![fixes]
        } else if entry.is_of_cuda() && names_no_variable(cause) {
            vec![fixes.clone(), [fixes, blanks.variables(&CATALOG.cuda_variables)].concat()]
        } else {
            with_those_asked_for(fixes, cause, &Places::among(roots))
        })
    };
    CATALOG.fix.iter().filter(|entry| applies(entry)).filter_map(of_entry).flatten().collect()
}

fn names_no_variable(cause: &Cause) -> bool {
    cause.in_build_script && !cause.variables.iter().any(|name| may_be_asked_for(name))
}

/// A name that ends in `*` stands for all that start with the rest.
fn holds(names: &[String], wanted: &str) -> bool {
    let wanted = wanted.to_lowercase();
    names.iter().any(|name| name.strip_suffix('*').map_or(*name == wanted, |start| wanted.starts_with(start)))
}

impl Entry {
    fn answers(&self, cause: &Cause, observation: &Observation) -> bool {
        let is_in = |pattern: &String, text: &str| Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text));
        let from_the_cause_on = || {
            let line = usize::try_from(cause.line).unwrap_or_default();
            observation.log.split('\n').skip(line.saturating_sub(1)).take(CONTEXT_LINES).collect::<Vec<_>>().join("\n")
        };
        self.phase.as_ref().is_none_or(|phase| phase == observation.failed_phase())
            && self.message.as_ref().is_some_and(|pattern| is_in(pattern, &cause.text))
            && self.context.as_ref().is_none_or(|pattern| is_in(pattern, &from_the_cause_on()))
    }

    fn is_of_cuda(&self) -> bool {
        self.roots.iter().any(|root| root == "{cuda}")
    }

    fn supplies(&self, wanted: &SystemFile) -> bool {
        match wanted {
            SystemFile::Program(name) => holds(&self.tools, name),
            SystemFile::Header(name) => holds(&self.headers, name),
            SystemFile::Library(name) => {
                let stem = name.split(".so").next().unwrap_or(name).trim_end_matches(".a");
                holds(&self.libraries, stem)
                    || stem.strip_prefix("lib").is_some_and(|stem| holds(&self.libraries, stem))
            }
            SystemFile::PkgConfig(name)
            | SystemFile::Cmake(name)
            | SystemFile::Package(name)
            | SystemFile::Macro(name) => holds(&self.modules, name),
            SystemFile::PythonModule(_) | SystemFile::PerlModule(_) => false,
        }
    }

    /// None where the entry needs something of the log that is not there.
    fn blanks(&self, cause: &Cause, observation: &Observation) -> Option<Blanks> {
        let mut blanks = Blanks::of(observation.resolved_env.platform);
        let required = cause.required.as_deref().and_then(constraint);
        blanks.0.push(("{required}", required.unwrap_or_default()));
        if let Some(pattern) = &self.log {
            let found = Regex::new(pattern).ok()?.captures(&observation.log)?;
            let digits =
                found.get(1).map(|group| group.as_str()).filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
            blanks.0.push(("{number}", digits.unwrap_or_default().into()));
        }
        Some(blanks)
    }

    fn fixes(&self, blanks: &Blanks) -> Offer {
        let lists = [(Origin::CondaForge, &self.conda), (Origin::Debian, &self.debian), (Origin::Pypi, &self.pypi)];
        let packages =
            lists.into_iter().flat_map(|(origin, specs)| specs.iter().map(move |spec| (origin, blanks.fill(spec))));
        let packages = packages.map(|(origin, spec)| {
            let (name, versions) = spec.split_once(' ').unwrap_or((&spec, ""));
            Fix::package(origin, name, versions)
        });
        let pins = self.pypi_pins.iter().map(|(name, versions)| Fix::pin(Origin::Pypi, name, versions));
        let flags = self.flags.iter().map(|(variable, flags)| Fix::flags(variable, &blanks.fill(flags)));
        packages.chain(pins).chain(blanks.variables(&self.env)).chain(flags).chain(self.plan.map(Fix::plan)).collect()
    }
}

/// The values of the catalog's placeholders.
struct Blanks(Vec<(&'static str, String)>);

impl Blanks {
    fn of(platform: Platform) -> Self {
        Self(vec![
            ("{prefix}", layout::PREFIX.into()),
            ("{cuda}", layout::cuda_root(platform)),
            ("{subdir}", platform.conda_subdir().into()),
            ("{arch}", platform.arch().into()),
        ])
    }

    fn fill(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, (blank, value)| text.replace(blank, value))
    }

    fn variables(&self, env: &BTreeMap<String, String>) -> Vec<Fix> {
        env.iter().map(|(name, value)| Fix::env(name, &self.fill(value))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_gives_well_formed_fixes_on_both_platforms() {
        let catalog: Catalog = toml::from_str(TEXT).unwrap();
        for (entry, platform) in
            catalog.fix.iter().flat_map(|entry| [(entry, Platform::X86_64), (entry, Platform::Aarch64)])
        {
            let mut blanks = Blanks::of(platform);
            blanks.0.extend([("{required}", ">=1.90".into()), ("{number}", "20".into())]);
            let fixes = entry.fixes(&blanks);
            assert!(
                !fixes.is_empty() && fixes.iter().all(|fix| fix.is_well_formed() && !fix.value.contains('{')),
                "{fixes:?}"
            );
            assert!(
                entry.message.iter().chain(&entry.context).chain(&entry.log).all(|pattern| Regex::new(pattern).is_ok()),
                "{entry:?}"
            );
            let keys = [&entry.tools, &entry.headers, &entry.libraries, &entry.modules, &entry.mismatches];
            assert!(keys.iter().copied().flatten().all(|key| *key == key.to_lowercase()), "{entry:?}");
        }
    }

    #[test]
    fn the_platform_picks_the_package_and_the_folder() {
        let entry = CATALOG.fix.iter().find(|entry| entry.supplies(&SystemFile::Library("libcuda.so".into()))).unwrap();
        let fixes = entry.fixes(&Blanks::of(Platform::Aarch64));
        assert!(fixes.contains(&Fix::package(Origin::CondaForge, "cuda-driver-dev_linux-aarch64", "")));
        assert!(fixes.contains(&Fix::env("LIBRARY_PATH", "/buildmend/env/targets/sbsa-linux/lib/stubs")));
    }
}
