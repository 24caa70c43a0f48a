//! The parts of Cargo's settings that say where dependencies come from. The others can name programs to run.

use std::collections::BTreeMap;
use std::env;

use buildmend_model::{Error, Result};
use buildmend_provision::{files, registries};
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};
use toml::{Table, Value};
use url::Url;

use crate::runner::Runner;
use crate::systems::Folder;
use crate::text::{parse_toml, toml_at, toml_text};

/// Cargo prefers the first.
const FILE_NAMES: [&str; 2] = ["config", "config.toml"];
const FOLDER_KEYS: [&str; 3] = ["directory", "local-registry", "path"];

/// The user's own mirrors and network settings, from their Cargo home and their variables.
pub(crate) struct UsersCargo {
    settings: Table,
}

impl UsersCargo {
    pub(crate) fn read() -> Result<Self> {
        let home = env::var("CARGO_HOME").ok().map(Utf8PathBuf::from);
        let home = home.or_else(|| dirs::home_dir()?.join(".cargo").try_into().ok()).unwrap_or_default();
        let found = FILE_NAMES
            .iter()
            .map(|name| home.join(name))
            .find_map(|path| Some((fs_err::read_to_string(&path).ok()?, path)));
        let mut settings = found.map_or(Ok(Table::new()), |(text, path)| parse_toml(path.as_str(), &text))?;
        anchor_folders(&mut settings, home.parent().unwrap_or(&home));
        Ok(Self { settings })
    }

    /// Which source stands for which, as the text of a settings file.
    pub(super) fn sources(&self) -> String {
        where_from(&self.settings, &["source"]).to_string()
    }

    /// Mirrors that are folders of this machine.
    pub(super) fn local_sources(&self) -> Vec<Mount> {
        let sources = toml_at(&self.settings, "source").and_then(Value::as_table).into_iter().flat_map(Table::values);
        let folders = sources.flat_map(|source| FOLDER_KEYS.iter().filter_map(|key| source.get(key)?.as_str()));
        folders.filter(|folder| Utf8Path::new(folder).is_dir()).map(|folder| Mount::read_only(folder, folder)).collect()
    }

    pub(super) fn network_variables(&self) -> BTreeMap<String, String> {
        let keys = ["http.proxy", "http.timeout", "http.multiplexing", "http.check-revoke", "net.retry", "net.offline"];
        let variable = |key: &str| {
            let name = format!("CARGO_{}", key.to_uppercase().replace(['.', '-'], "_"));
            let from_file = || {
                toml_at(&self.settings, key).map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
            };
            Some((name.clone(), env::var(name).ok().or_else(from_file)?))
        };
        keys.into_iter().filter_map(variable).collect()
    }

    pub(crate) fn proxy(&self) -> Option<String> {
        self.network_variables().remove("CARGO_HTTP_PROXY").filter(|proxy| !proxy.is_empty())
    }

    /// The sparse index that stands for the default registry.
    pub(crate) fn index(&self) -> Result<Url> {
        let setting = |table: &str, name: &str, key: &str| {
            Some(self.settings.get(table)?.get(name)?.get(key)?.as_str()?.to_owned())
        };
        let replacements =
            std::iter::successors(Some("crates-io".to_owned()), |name| setting("source", name, "replace-with"));
        let name = replacements.take(16).last().unwrap_or_default();
        let address = match setting("source", &name, "registry").or_else(|| setting("registries", &name, "index")) {
            _ if name == "crates-io" => Some(registries::CARGO_INDEX.into()),
            address => {
                address.and_then(|address| Some(format!("{}/", address.strip_prefix("sparse+")?.trim_end_matches('/'))))
            }
        };
        address.and_then(|address| address.parse().ok()).ok_or_else(|| {
            let message = format!("your Cargo takes crates from `{name}`, which is not a sparse registry");
            Error::input(message, "crate: needs a sparse one; or download the .crate file and build that")
        })
    }
}

/// The project's vendored folders, registries and patches, from all its settings files, as the text of one.
pub(super) fn harmless_project_settings(folder: &Folder) -> String {
    let mut merged = Table::new();
    for above in folder.subdirectory.ancestors() {
        let text =
            FILE_NAMES.iter().find_map(|name| files::read_contained(&folder.root, above.join(".cargo").join(name)));
        // A file that does not parse is reported by the build, which reads the real one.
        let mut settings =
            where_from(&text.and_then(|text| text.parse().ok()).unwrap_or_default(), &["source", "patch"]);
        anchor_folders(&mut settings, &Runner::in_source(above));
        fill_in(&mut merged, settings);
    }
    merged.to_string()
}

/// The tables named, and each registry's index without its token or its credential provider.
fn where_from(settings: &Table, tables: &[&str]) -> Table {
    let mut kept: Table = settings.clone().into_iter().filter(|(key, _)| tables.contains(&key.as_str())).collect();
    let registries = toml_at(settings, "registries").and_then(Value::as_table).into_iter().flatten();
    let indexes = registries.filter_map(|(name, registry)| {
        let index = toml_text(registry.as_table()?, "index")?;
        Some((name.clone(), Value::Table(Table::from_iter([("index".into(), index.into())]))))
    });
    kept.insert("registries".into(), Value::Table(indexes.collect()));
    kept
}

/// Makes relative folders absolute, since the settings will be read from another place.
fn anchor_folders(table: &mut Table, base: &Utf8Path) {
    for (key, value) in table.iter_mut() {
        match value {
            Value::String(folder) if FOLDER_KEYS.contains(&key.as_str()) => *folder = base.join(&*folder).into(),
            Value::Table(inner) => anchor_folders(inner, base),
            _ => {}
        }
    }
}

/// Adds what `nearer` does not set itself.
fn fill_in(nearer: &mut Table, further: Table) {
    for (key, value) in further {
        match (nearer.get_mut(&key), value) {
            (Some(Value::Table(nearer)), Value::Table(further)) => fill_in(nearer, further),
            (None, value) => drop(nearer.insert(key, value)),
            (Some(_), _) => {}
        }
    }
}
