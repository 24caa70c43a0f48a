//! `buildmend.toml`: a project's base, toolchains and fixes, for all who work on it. Whoever wrote it is not trusted.

use std::collections::BTreeMap;

use buildmend_host::files;
use buildmend_host::text::{parse_toml, read_users_file};
use buildmend_model::{Action, Base, Error, Fix, Origin, Request, Result, Secrets, Toolchain};
use buildmend_provision::library_variables;
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use toml_edit::{Array, DocumentMut, Item, Table};

use crate::recipe::{Packages, Pins, Scalar, given, value};

pub const NAME: &str = "buildmend.toml";
const HEADING: &str =
    "# What this project is built with. `buildmend run` and `buildmend build` start from it.\n";
const LARGEST: u64 = 1 << 20;

#[derive(Debug, Clone, Default)]
pub struct ProjectFile {
    pub base: Option<Base>,
    pub toolchains: Vec<Toolchain>,
    pub fixes: Vec<Fix>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Written {
    base: Option<String>,
    toolchains: Vec<String>,
    packages: Packages,
    pins: Pins,
    env: BTreeMap<String, Scalar>,
}

/// A recipe may have this name too.
pub(crate) fn is_a_recipe(text: &str) -> bool {
    text.parse::<toml::Table>()
        .is_ok_and(|table| table.contains_key("source"))
}

impl ProjectFile {
    /// The nearest one at or above `directory`, which is within `root`. An empty one if there is none.
    pub fn read(root: &Utf8Path, directory: &Utf8Path) -> Result<Self> {
        let mut files = directory
            .ancestors()
            .filter_map(|folder| files::contained(root, folder.join(NAME)));
        let Some(file) = files.find(|file| file.is_file()) else {
            return Ok(Self::default());
        };
        if file.metadata()?.len() > LARGEST {
            return Err(Error::input(
                format!("{NAME} is larger than 1 MiB"),
                "shorten it",
            ));
        }
        let text = read_users_file(&file)?;
        if is_a_recipe(&text) {
            return Ok(Self::default());
        }
        Self::resolve(parse_toml(NAME, &text)?)
            .map_err(|error| Error::input(format!("in {NAME}: {error}"), "correct that file"))
    }

    fn resolve(written: Written) -> Result<Self> {
        let toolchains = written
            .toolchains
            .iter()
            .map(|text| value("toolchains", text));
        Ok(Self {
            base: written.base.map(|text| value("base", &text)).transpose()?,
            toolchains: toolchains.collect::<Result<_>>()?,
            fixes: given(written.packages, written.pins, written.env)?,
        })
    }

    /// Lays it under what the user has asked for.
    pub fn apply_to(&self, request: &mut Request) -> Result<()> {
        let needs_trust = |what: String, flag: &str| {
            Error::input(
                format!("{NAME} names {what}, which a project may not choose for you"),
                format!("if you trust it, add --{flag} {what}"),
            )
        };
        if let Some(base) = self.base.as_ref().filter(|_| request.has_default_base) {
            if !may_be_shared(base) {
                return Err(needs_trust(base.to_string(), "base"));
            }
            (request.base, request.has_default_base) = (base.clone(), false);
        }
        if request.toolchains.is_empty() {
            if let Some(own) = self
                .toolchains
                .iter()
                .find(|each| matches!(each, Toolchain::Path(_)))
            {
                return Err(needs_trust(own.to_string(), "toolchain"));
            }
            request.toolchains.clone_from(&self.toolchains);
        }
        // Another base has other packages, and repair finds those.
        let is_on_its_base = self.base.as_ref().is_none_or(|base| *base == request.base);
        let mut fixes = self.fixes.clone();
        fixes.retain(|fix| {
            let is_overridden = request
                .given
                .iter()
                .any(|own| own.same_target(fix) && !own.is_search_path())
                || request.secret_env.names().any(|name| fix.sets(name));
            !is_overridden && (is_on_its_base || fix.origin() != Some(Origin::Debian))
        });
        let ours = library_variables();
        let theirs = fixes.iter().filter(|fix| !ours.contains(fix));
        request.projects_variables = Fix::variables(theirs).into_keys().collect();
        request.given.splice(0..0, fixes);
        request.secret_env.take_from(&mut request.given);
        request.check()
    }

    /// Adds all of this to the file in `folder`, which keeps its comments. Gives its path.
    pub fn write(&self, folder: &Utf8Path) -> Result<Utf8PathBuf> {
        let path = folder.join(NAME);
        let earlier = match files::contained(folder, NAME) {
            Some(file) => read_users_file(&file)?,
            None => String::new(),
        };
        if is_a_recipe(&earlier) {
            return Err(Error::input(
                format!("{path} is a recipe"),
                "give the recipe another name",
            ));
        }
        let mut document: DocumentMut = earlier
            .parse()
            .map_err(|error| Error::input(format!("in {path}: {error}"), "correct that file"))?;
        self.add_to(&mut document);
        let heading = if earlier.is_empty() { HEADING } else { "" };
        files::write_whole(&path, format!("{heading}{document}"))?;
        Ok(path)
    }

    fn add_to(&self, document: &mut DocumentMut) {
        if let Some(base) = &self.base {
            set(&mut document["base"], base.to_string());
        }
        if !self.toolchains.is_empty() || document.contains_key("toolchains") {
            let toolchains: Array = self.toolchains.iter().map(ToString::to_string).collect();
            set(&mut document["toolchains"], toolchains);
        }
        let mut fixes = self.fixes.clone();
        Secrets::default().take_from(&mut fixes);
        // Those come with any package from conda-forge.
        if fixes
            .iter()
            .any(|fix| fix.package_from(Origin::CondaForge).is_some())
        {
            let implied = library_variables();
            fixes.retain(|fix| !implied.contains(fix));
        }
        for fix in &fixes {
            match &fix.action {
                Action::Install(spec) => {
                    let list = section(document, "packages")[key_of(spec.origin)]
                        .or_insert(Array::new().into());
                    let is_there =
                        |text: &str| Fix::package_from_spec(spec.origin, text).same_target(fix);
                    if let Some(list) = list
                        .as_array_mut()
                        .filter(|list| !list.iter().filter_map(|each| each.as_str()).any(is_there))
                    {
                        list.push_formatted(
                            toml_edit::Value::from(spec.written_with("=")).decorated("\n    ", ""),
                        );
                        list.set_trailing_comma(true);
                        if !list
                            .trailing()
                            .as_str()
                            .is_some_and(|text| text.contains('\n'))
                        {
                            list.set_trailing("\n");
                        }
                    }
                }
                Action::Pin(spec) => set(
                    &mut section(document, "pins")[key_of(spec.origin)][&spec.name],
                    &spec.versions,
                ),
                _ => {}
            }
        }
        for (name, text) in Fix::variables(&fixes) {
            set(&mut section(document, "env")[&name], text);
        }
    }
}

/// An image's registry would learn of whoever builds, and a folder is one of this machine's.
pub fn may_be_shared(base: &Base) -> bool {
    matches!(base, Base::Host | Base::Debian(_))
}

fn key_of(origin: Origin) -> &'static str {
    match origin {
        Origin::Debian => "debian",
        Origin::CondaForge => "conda-forge",
        Origin::Pypi => "pypi",
        Origin::Cargo => "cargo",
    }
}

fn section<'d>(document: &'d mut DocumentMut, name: &str) -> &'d mut Item {
    document[name].or_insert(Table::new().into())
}

/// A comment after the old value stays.
fn set(item: &mut Item, value: impl Into<toml_edit::Value>) {
    let mut value = value.into();
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = value.into();
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn what_is_added_reads_back_and_comments_stay(
            earlier in prop::sample::select(vec!["# ours", "base = 'host' # ours", "packages.debian = ['a'] # ours", "[packages]\ndebian = [\n'a', # ours\n]", "env = { B = 1 } # ours"]),
            name in "[a-c]{1,2}",
            text in "[ -~]{0,6}",
        ) {
            let fixes = vec![Fix::package(Origin::Debian, &name, ""), Fix::pin(Origin::CondaForge, &name, "1.2"), Fix::env("A", &text)];
            let mut document: DocumentMut = earlier.parse().unwrap();
            let base = Some(Base::Debian("trixie".into()));
            ProjectFile { base: base.clone(), toolchains: Vec::new(), fixes: fixes.clone() }.add_to(&mut document);
            let read = ProjectFile::resolve(parse_toml(NAME, &document.to_string()).unwrap()).unwrap();
            prop_assert!(read.base == base && fixes.iter().all(|fix| read.fixes.contains(fix)));
            prop_assert!(document.to_string().contains("# ours"));
        }
    }
}
