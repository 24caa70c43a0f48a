//! Cargo's `system-deps`, and the `[external]` table of PEP 725.

use buildmend_provision::SystemFile;
use toml::{Table, Value};

use super::one_file::{Declared, Files, pkg_config_modules};
use crate::feature::well_known;

pub(super) fn parse_cargo(text: &str, _: &Files<'_>) -> Declared {
    let manifest = text
        .contains("system-deps")
        .then(|| text.parse::<Table>().ok())
        .flatten()
        .unwrap_or_default();
    let libraries = manifest
        .get("package")
        .and_then(|package| package.get("metadata")?.get("system-deps")?.as_table());
    let module = |(key, entry): (&String, &Value)| {
        let is_optional = entry.get("feature").is_some()
            || entry.get("optional").and_then(Value::as_bool) == Some(true);
        let name = entry.get("name").and_then(Value::as_str).unwrap_or(key);
        (!is_optional && !key.starts_with("cfg(")).then(|| pkg_config_modules(name))
    };
    Declared::always(libraries.into_iter().flatten().filter_map(module).flatten())
}

pub(super) fn parse_pyproject(text: &str, _: &Files<'_>) -> Declared {
    let manifest = text
        .contains("external")
        .then(|| text.parse::<Table>().ok())
        .flatten()
        .unwrap_or_default();
    let names_in = |key: &str| {
        let entries = manifest
            .get("external")
            .and_then(|external| external.get(key)?.as_array());
        // One with a marker may be for another platform.
        let entries = entries
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .filter(|entry| !entry.contains(';'));
        entries
            .filter_map(|entry| {
                entry
                    .split_once(":generic/")?
                    .1
                    .split(['@', '?', '#'])
                    .next()
            })
            .collect::<Vec<_>>()
    };
    let programs = names_in("build-requires")
        .into_iter()
        .map(|name| SystemFile::Program(name.into()));
    let libraries = names_in("host-requires")
        .into_iter()
        .map(|name| well_known(name).unwrap_or(SystemFile::Package(name.into())));
    Declared::always(programs.chain(libraries))
}
