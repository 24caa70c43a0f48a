//! The folders that a Cargo package cannot be built without: its workspace, and its dependencies by path.

use std::collections::BTreeSet;

use buildmend_provision::files;
use camino::{Utf8Path, Utf8PathBuf};
use toml::{Table, Value};

use crate::text::{toml_text, toml_texts};

fn manifest(folder: &Utf8Path) -> Option<Table> {
    files::read_contained(folder, "Cargo.toml")?.parse().ok()
}

/// The root of the workspace that the package in `folder` belongs to; else `folder` itself.
/// A package that merely lies below a workspace, which Cargo would refuse, is built alone.
pub(crate) fn workspace_root(folder: &Utf8Path) -> Utf8PathBuf {
    let named =
        manifest(folder).and_then(|own| folder.join(toml_text(&own, "package.workspace")?).canonicalize_utf8().ok());
    let claims = |root: &&Utf8Path| {
        manifest(root).filter(|manifest| manifest.contains_key("workspace")).is_some_and(|manifest| {
            let lists =
                |key| toml_texts(&manifest, key).unwrap_or_default().iter().any(|p| folder.starts_with(root.join(p)));
            (lists("workspace.members") || !lists("workspace.exclude")) && reached_from(root).contains(folder)
        })
    };
    named.as_deref().filter(claims).or_else(|| folder.ancestors().find(claims)).unwrap_or(folder).into()
}

/// `folder` or a folder above it, and any others. None of them lies within another.
pub(super) fn needed_by(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut all = BTreeSet::from([folder.to_owned()]);
    let mut roots: Vec<Utf8PathBuf> = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(package) = pending.pop() {
        if !roots.iter().any(|root| package.starts_with(root)) {
            let root = workspace_root(&package);
            pending.extend(reached_from(&root).into_iter().filter(|each| all.insert(each.clone())));
            roots.push(root);
        }
    }
    all.iter().filter(|each| !each.ancestors().skip(1).any(|above| all.contains(above))).cloned().collect()
}

/// The packages that `start` leads to through members and dependencies by path.
fn reached_from(start: &Utf8Path) -> BTreeSet<Utf8PathBuf> {
    let mut seen = BTreeSet::new();
    let mut pending = vec![start.to_owned()];
    while let Some(package) = pending.pop() {
        let Some(manifest) = (!seen.contains(&package)).then(|| manifest(&package)).flatten() else { continue };
        let mut paths = toml_texts(&manifest, "workspace.members").unwrap_or_default();
        dependency_paths(&manifest, &mut paths);
        pending.extend(
            paths.iter().flat_map(|path| expand(&package, path)).filter_map(|path| path.canonicalize_utf8().ok()),
        );
        seen.insert(package);
    }
    seen
}

/// Every `path` key, at any depth: dependencies stand under targets, `patch` and `workspace` as well.
fn dependency_paths(table: &Table, found: &mut Vec<String>) {
    for (key, value) in table {
        match value {
            Value::String(path) if key == "path" => found.push(path.clone()),
            Value::Table(inner) => dependency_paths(inner, found),
            _ => {}
        }
    }
}

/// A member may be a pattern, such as `crates/*`.
fn expand(package: &Utf8Path, path: &str) -> Vec<Utf8PathBuf> {
    let pattern = Utf8Path::new(&glob::Pattern::escape(package.as_str())).join(path);
    glob::glob(pattern.as_str()).into_iter().flatten().flatten().filter_map(|path| path.try_into().ok()).collect()
}
