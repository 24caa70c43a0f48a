//! A `pylock.toml`, of which some packages are given to uv and the others are built.

use buildmend_host::files;
use buildmend_host::text::{toml_at, toml_text};
use buildmend_model::names::{self, normalised_name};
use buildmend_model::{Error, Result};
use buildmend_network::registries::PipConfig;
use camino::Utf8Path;
use pep508_rs::{MarkerEnvironment, MarkerTree};
use toml::{Table, Value};

use crate::BuiltWheel;
use crate::builds::Order;
use crate::uv::Release;

#[derive(Debug, Clone)]
pub(crate) struct Pylock {
    /// All but its packages.
    header: Table,
    pub(crate) packages: Vec<Package>,
}

/// Its paths are absolute.
#[derive(Debug, Clone)]
pub(crate) struct Package {
    pub(crate) name: String,
    table: Table,
}

impl Pylock {
    /// `folder` is where its paths start.
    pub(crate) fn new(mut header: Table, folder: &Utf8Path) -> Result<Self> {
        let listed = header.remove("packages");
        let mut packages = Vec::new();
        for entry in listed.iter().filter_map(Value::as_array).flatten() {
            let mut table = entry.as_table().cloned().unwrap_or_default();
            let name = toml_text(&table, "name").filter(|name| names::is_package(name));
            let name = name.ok_or_else(|| {
                Error::input(
                    "a package of the lock has no valid name",
                    "write the lock again",
                )
            })?;
            for (key, value) in &mut table {
                match value {
                    Value::Array(wheels) if key == "wheels" => {
                        wheels.iter_mut().for_each(|wheel| anchor(wheel, folder));
                    }
                    source => anchor(source, folder),
                }
            }
            let name = normalised_name(&name);
            packages.push(Package { name, table });
        }
        Ok(Self { header, packages })
    }

    /// One that holds just these files.
    pub(crate) fn of_wheels(wheels: &[BuiltWheel]) -> Result<Self> {
        let mut packages = Vec::new();
        for wheel in wheels {
            let (name, path) = (wheel.name.clone(), wheel.file.to_string());
            let hash = files::sha256_of_file(&wheel.file)?;
            let table =
                toml::toml! { name = name archive = { path = path, hashes = { sha256 = hash } } };
            let name = wheel.name.clone();
            packages.push(Package { name, table });
        }
        let header = toml::toml! { lock-version = "1.0" created-by = "buildmend" };
        Ok(Self { header, packages })
    }

    /// Removes the packages that `is_taken` picks, and gives them.
    pub(crate) fn take(&mut self, is_taken: impl Fn(&Package) -> bool) -> Vec<Package> {
        self.packages
            .extract_if(.., |each| is_taken(each))
            .collect()
    }

    pub(crate) fn text(&self) -> String {
        let tables = self.packages.iter().map(|each| each.table.clone().into());
        let mut whole = self.header.clone();
        whole.insert("packages".into(), Value::Array(tables.collect()));
        whole.to_string()
    }
}

fn anchor(source: &mut Value, folder: &Utf8Path) {
    if let Some(Value::String(path)) = source.get_mut("path") {
        let whole = folder.join(&*path);
        *path = buildmend_source::absolute(&whole).unwrap_or(whole).into();
    }
}

impl Package {
    fn text(&self, path: &str) -> Option<String> {
        toml_text(&self.table, path)
    }

    pub(crate) fn version(&self) -> Option<String> {
        self.text("version")
    }

    /// A marker that only uv can read, as of a lock's own extras, is taken to hold.
    pub(crate) fn is_for(&self, environment: &MarkerEnvironment) -> bool {
        let marker = self
            .text("marker")
            .and_then(|text| text.parse::<MarkerTree>().ok());
        marker.is_none_or(|marker| marker.evaluate(environment, &[]))
    }

    /// Leaves it only its sdist, if it has one.
    pub(crate) fn drop_wheels(&mut self) {
        if self.table.contains_key("sdist") {
            self.table.remove("wheels");
        }
    }

    /// How to build it. None if the lock has no source for it.
    pub(crate) fn order(&self, config: &PipConfig) -> Result<Option<Order>> {
        let kinds = ["directory", "vcs", "archive", "sdist"];
        let Some(kind) = kinds
            .into_iter()
            .find(|kind| self.table.contains_key(*kind))
        else {
            return Ok(None);
        };
        let field = |name: &str| self.text(&format!("{kind}.{name}"));
        let address = field("url").map(|url| as_a_source(&url));
        let Some(place) = field("path").or(address) else {
            return Ok(None);
        };
        let subdirectory = field("subdirectory").map(Into::into);
        let mut order = match kind {
            "vcs" => {
                let repository = if place.starts_with('/') {
                    format!("file://{place}")
                } else {
                    place
                };
                let commit = field("commit-id").unwrap_or_default();
                Order::of_a_place(&format!("git+{repository}#{commit}"), subdirectory, false)
            }
            "sdist" => self.order_of_a_release(place, config)?,
            _ => {
                let editable = toml_at(&self.table, "directory.editable").and_then(Value::as_bool);
                Order::of_a_place(&place, subdirectory, editable == Some(true))
            }
        };
        let hashes = toml_at(&self.table, &format!("{kind}.hashes")).and_then(Value::as_table);
        // A hash of another kind cannot be checked, and so matches nothing.
        if hashes.is_some_and(|all| !all.is_empty()) {
            order.hashes = Some(Vec::from_iter(field("hashes.sha256")));
        }
        Ok(Some(order))
    }

    /// By its name where its index is one of the user's, which gives the build its login and its date of release.
    fn order_of_a_release(&self, place: String, config: &PipConfig) -> Result<Order> {
        let mut order = Order::of_a_release(&Release {
            name: self.name.clone(),
            version: self.version().unwrap_or_default(),
        });
        let index = self.text("index").unwrap_or_default();
        let is_known = config.indexes()?.iter().any(|known| {
            known.address.as_str().trim_end_matches('/') == index.trim_end_matches('/')
        });
        if !is_known || self.text("sdist.hashes.sha256").is_none() {
            order.source = place;
        }
        Ok(order)
    }
}

/// A `file:` address as its path, since `buildmend build` would take it for a repository.
fn as_a_source(address: &str) -> String {
    let url = url::Url::parse(address)
        .ok()
        .filter(|url| url.scheme() == "file");
    let path = url.and_then(|url| url.to_file_path().ok()?.into_os_string().into_string().ok());
    path.unwrap_or_else(|| address.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn order_of(entry: &str) -> Option<Order> {
        let table = format!("[[packages]]\nname = 'a'\nversion = '1'\n{entry}")
            .parse()
            .ok()?;
        let lock = Pylock::new(table, "/app".into()).ok()?;
        lock.packages[0].order(&PipConfig::default()).unwrap()
    }

    #[test]
    fn each_kind_of_source_is_held_to_its_hash_or_commit() {
        let sdist = order_of("sdist = { path = 'a.zip', hashes = { sha256 = 'ab' } }").unwrap();
        assert_eq!(
            (&*sdist.source, sdist.hashes),
            ("/app/a.zip", Some(vec!["ab".into()]))
        );
        let other =
            order_of("archive = { url = 'file:///a.zip', hashes = { md5 = 'ab' } }").unwrap();
        assert_eq!((&*other.source, other.hashes), ("/a.zip", Some(vec![])));
        let git = order_of("vcs = { url = 'https://example.com/a', commit-id = 'cd' }").unwrap();
        assert_eq!(git.source, "git+https://example.com/a#cd");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_entry_with_no_place_is_never_built(kind in "sdist|vcs|archive|directory|wheels", value in r"1|'a'|\[\]|\[1\]|\{\}|\{path=1\}|\{url=\[\]\}") {
            let entry = format!("{kind} = {value}");
            prop_assert!(order_of(&entry).is_none());
        }
    }
}
