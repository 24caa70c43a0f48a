//! The parts of Cargo's settings that say where dependencies come from. The others can name programs to run.

use std::collections::BTreeMap;

use buildmend_model::{Error, Result};
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};
use toml::{Table, Value};
use url::Url;

use super::login::Credentials;
use super::{
    CARGO_INDEX, Registry, Setting, Trust, in_home, is_offline, path_from, read_toml, unreadable,
};

const NAME: &str = "the Rust registry";
const FOLDER_KEYS: [&str; 3] = ["directory", "local-registry", "path"];
const ADDRESS_KEYS: [&str; 3] = ["registry", "index", "git"];
const BUNDLE_AT: &str = "/buildmend/cargo-certificates.pem";

/// The user's own mirrors, tokens and network settings, from their Cargo home and their variables.
pub struct CargoConfig {
    home: Utf8PathBuf,
    settings: Table,
    credentials: Table,
}

pub fn cargo_home() -> Utf8PathBuf {
    path_from("CARGO_HOME")
        .or_else(|| in_home(".cargo"))
        .unwrap_or_default()
}

impl CargoConfig {
    pub fn read() -> Result<Self> {
        let home = cargo_home();
        let mut users = Self {
            settings: read(&home, "config")?,
            credentials: read(&home, "credentials")?,
            home,
        };
        users.add_registries_from_variables();
        Ok(users)
    }

    fn add_registries_from_variables(&mut self) {
        let Value::Table(registries) = self
            .settings
            .entry("registries")
            .or_insert(Table::new().into())
        else {
            return;
        };
        for (variable, index) in
            std::env::vars_os().filter_map(|(k, v)| k.into_string().ok().zip(v.into_string().ok()))
        {
            let name = variable
                .strip_prefix("CARGO_REGISTRIES_")
                .and_then(|rest| rest.strip_suffix("_INDEX"));
            let Some(name) = name else { continue };
            let known = registries
                .keys()
                .find(|known| variable_of(&["registries", known, "index"]) == variable);
            let name = known
                .cloned()
                .unwrap_or_else(|| name.to_lowercase().replace('_', "-"));
            if let Value::Table(registry) = registries.entry(name).or_insert(Table::new().into()) {
                registry.insert("index".into(), index.into());
            }
        }
    }

    fn base(&self) -> &Utf8Path {
        self.home.parent().unwrap_or(&self.home)
    }

    /// A setting by its keys, where a variable wins over the files.
    fn get(&self, keys: &[&str]) -> Option<String> {
        let from = |file: &Table| {
            let value = keys[1..]
                .iter()
                .try_fold(file.get(keys[0])?, |value, key| value.get(key))?;
            Some(value.as_str().map_or_else(|| value.to_string(), Into::into))
        };
        let set = Setting::of_variable(&variable_of(keys)).map(|variable| variable.text);
        set.or_else(|| from(&self.credentials))
            .or_else(|| from(&self.settings))
    }

    /// Which source stands for which, as the text of a settings file that holds no login.
    pub fn sources(&self) -> String {
        let mut sources = where_crates_come_from(&self.settings, &["source"], self.base());
        for_each_text(&mut sources, &ADDRESS_KEYS, &|address| {
            *address = split_login(address).0
        });
        sources.to_string()
    }

    /// Mirrors that are folders of this machine, and the user's own certificates.
    pub fn local_sources(&self) -> Vec<Mount> {
        let sources = self
            .settings
            .get("source")
            .and_then(Value::as_table)
            .into_iter()
            .flat_map(Table::values);
        let folders = sources.flat_map(|source| {
            FOLDER_KEYS
                .iter()
                .filter_map(|key| source.get(key)?.as_str())
        });
        let folders = folders
            .map(|folder| self.base().join(folder))
            .filter(|folder| folder.is_dir());
        let bundle = self
            .bundle()
            .map(|bundle| Mount::read_only(bundle, BUNDLE_AT));
        folders
            .map(|folder| Mount::read_only(&folder, &folder))
            .chain(bundle)
            .collect()
    }

    /// Whether Cargo is to run git itself, and not its own copy of the library.
    pub fn fetches_with_git(&self) -> bool {
        self.get(&["net", "git-fetch-with-cli"]).as_deref() == Some("true")
    }

    fn bundle(&self) -> Option<Utf8PathBuf> {
        self.base()
            .join(self.get(&["http", "cainfo"])?)
            .canonicalize_utf8()
            .ok()
    }

    /// For a fetch alone, since they hold the logins.
    pub fn network_variables(&self) -> BTreeMap<String, String> {
        let plain = [
            "http.proxy",
            "http.timeout",
            "http.multiplexing",
            "http.check-revoke",
            "net.retry",
            "net.offline",
        ];
        let plain = plain.map(|path| path.split('.').collect::<Vec<_>>());
        let mut variables: BTreeMap<_, _> = plain
            .iter()
            .filter_map(|keys| Some((variable_of(keys), self.get(keys)?)))
            .collect();
        variables.extend(
            self.bundle()
                .map(|_| ("CARGO_HTTP_CAINFO".into(), BUNDLE_AT.into())),
        );
        variables.extend(is_offline().then(|| ("CARGO_NET_OFFLINE".into(), "true".into())));
        let tables = ["source", "registries"]
            .iter()
            .filter_map(|table| self.settings.get(*table)?.as_table());
        for name in tables.flat_map(Table::keys) {
            let Some((index, Some(login))) = self.index_of(name) else {
                continue;
            };
            // A variable wins over a project's settings, so no project can have the token sent to a server of its own.
            variables.insert(variable_of(&["registries", name, "index"]), index);
            variables.insert(variable_of(&["registries", name, "token"]), login.header());
            variables.insert(
                "CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS".into(),
                "cargo:token".into(),
            );
        }
        variables
    }

    /// The address of a source or a registry, and its login.
    fn index_of(&self, name: &str) -> Option<(String, Option<Credentials>)> {
        let index_of = |name: &str| self.get(&["registries", name, "index"]);
        let (index, login) = split_login(
            &self
                .get(&["source", name, "registry"])
                .or_else(|| index_of(name))?,
        );
        let registries = self
            .settings
            .get("registries")
            .and_then(Value::as_table)
            .into_iter()
            .flat_map(Table::keys);
        // Cargo finds a source's token under whichever registry has the same address.
        let mut same = registries
            .filter(|other| index_of(other).is_some_and(|other| split_login(&other).0 == index));
        let token = same.find_map(|other| self.get(&["registries", other, "token"]));
        Some((index, token.map(Credentials::Token).or(login)))
    }

    /// The sparse index that stands for the default registry.
    pub fn index(&self) -> Result<Registry> {
        let replacements = std::iter::successors(Some("crates-io".to_owned()), |name| {
            self.get(&["source", name, "replace-with"])
        });
        let name = replacements.take(16).last().unwrap_or_default();
        let (address, login) = match self.index_of(&name) {
            _ if name == "crates-io" => (Setting::by_default(CARGO_INDEX), None),
            Some((index, login)) if index.starts_with("sparse+") => (
                Setting::new(index.trim_start_matches("sparse+"), "your Cargo's settings"),
                login,
            ),
            _ => {
                let message = format!(
                    "your Cargo takes crates from `{name}`, which is not a sparse registry"
                );
                return Err(Error::input(
                    message,
                    "crate: needs a sparse one; or download the .crate file and build that",
                ));
            }
        };
        let proxy = self
            .get(&["http", "proxy"])
            .filter(|proxy| !proxy.is_empty());
        let trust = self.bundle().map(Trust::Bundle).unwrap_or_default();
        Ok(Registry {
            login,
            proxy,
            trust,
            ..Registry::new(NAME, address)?
        })
    }
}

/// The tables named, and each registry's index without its token or its credential provider.
/// Folders are made absolute from `base`, since the settings will be read from another place.
pub fn where_crates_come_from(settings: &Table, tables: &[&str], base: &Utf8Path) -> Table {
    let mut kept: Table = settings
        .clone()
        .into_iter()
        .filter(|(key, _)| tables.contains(&key.as_str()))
        .collect();
    let registries = settings
        .get("registries")
        .and_then(Value::as_table)
        .into_iter()
        .flatten();
    let indexes = registries.filter_map(|(name, registry)| {
        Some((
            name.clone(),
            Value::Table(Table::from_iter([(
                "index".into(),
                registry.get("index")?.clone(),
            )])),
        ))
    });
    kept.insert("registries".into(), Value::Table(indexes.collect()));
    for_each_text(&mut kept, &FOLDER_KEYS, &|folder| {
        *folder = base.join(&*folder).into()
    });
    kept
}

/// Cargo prefers the name with no ending.
fn read(home: &Utf8Path, name: &str) -> Result<Table> {
    let names = [home.join(name), home.join(format!("{name}.toml"))];
    names
        .iter()
        .find(|path| path.is_file())
        .map_or(Ok(Table::new()), |path| with_includes(path, 0))
}

/// A file's own settings win over those of the files that it includes, and a later one's over an earlier one's.
fn with_includes(path: &Utf8Path, depth: usize) -> Result<Table> {
    if depth > 16 {
        return Err(unreadable(path, "it includes itself"));
    }
    let (mut own, mut all) = (read_toml(path)?.unwrap_or_default(), Table::new());
    let includes = own
        .remove("include")
        .map(|value| value.as_array().cloned().unwrap_or_else(|| vec![value]));
    for include in includes.iter().flatten() {
        let Some(name) = include.as_str().or_else(|| include.get("path")?.as_str()) else {
            continue;
        };
        let file = path.with_file_name(name);
        if !file.is_file() && include.get("optional").and_then(Value::as_bool) != Some(true) {
            return Err(unreadable(
                path,
                &format!("it includes {file}, which is not there"),
            ));
        }
        merge(&mut all, with_includes(&file, depth + 1)?);
    }
    merge(&mut all, own);
    Ok(all)
}

fn merge(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(old)), Value::Table(new)) => merge(old, new),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

fn variable_of(keys: &[&str]) -> String {
    format!("CARGO_{}", keys.join("_").to_uppercase().replace('-', "_"))
}

fn split_login(address: &str) -> (String, Option<Credentials>) {
    match Url::parse(address).map(|url| Credentials::taken_from(&url)) {
        Ok((plain, Some(login))) => (plain.into(), Some(login)),
        _ => (address.into(), None),
    }
}

/// Changes the text under any of `keys`, at any depth.
fn for_each_text(table: &mut Table, keys: &[&str], change: &impl Fn(&mut String)) {
    for (key, value) in table.iter_mut() {
        match value {
            Value::String(text) if keys.contains(&key.as_str()) => change(text),
            Value::Table(inner) => for_each_text(inner, keys, change),
            _ => {}
        }
    }
}
