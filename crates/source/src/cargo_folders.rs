//! The folders that a Cargo package cannot be built without: its workspace, and its dependencies by path.

use std::collections::BTreeSet;

use buildmend_host::files;
use camino::{Utf8Path, Utf8PathBuf};
use toml::{Table, Value};

use buildmend_host::text::{toml_text, toml_texts};

fn manifest(folder: &Utf8Path) -> Option<Table> {
    files::read_contained(folder, "Cargo.toml")?.parse().ok()
}

/// The root of the workspace that the package in `folder` belongs to; else `folder` itself.
/// A package that merely lies below a workspace, which Cargo would refuse, is built alone.
pub fn workspace_root(folder: &Utf8Path) -> Utf8PathBuf {
    let named = named_root(folder);
    let claims = |root: &&Utf8Path| {
        manifest(root)
            .filter(|manifest| manifest.contains_key("workspace"))
            .is_some_and(|manifest| {
                let lists = |key| {
                    toml_texts(&manifest, key)
                        .unwrap_or_default()
                        .iter()
                        .any(|p| folder.starts_with(root.join(p)))
                };
                (lists("workspace.members") || !lists("workspace.exclude"))
                    && reached_from(root).contains(folder)
            })
    };
    named
        .as_deref()
        .filter(claims)
        .or_else(|| folder.ancestors().find(claims))
        .unwrap_or(folder)
        .into()
}

/// `folder` or a folder above it, and any others. None of them lies within another.
pub fn needed_by(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut all = BTreeSet::from([folder.to_owned()]);
    let mut roots: Vec<Utf8PathBuf> = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(package) = pending.pop() {
        if !roots.iter().any(|root| package.starts_with(root)) {
            let root = workspace_root(&package);
            pending.extend(
                reached_from(&root)
                    .into_iter()
                    .filter(|each| all.insert(each.clone())),
            );
            roots.push(root);
        }
    }
    all.iter()
        .filter(|each| !each.ancestors().skip(1).any(|above| all.contains(above)))
        .cloned()
        .collect()
}

/// The packages that `start` leads to through members and dependencies by path.
fn reached_from(start: &Utf8Path) -> BTreeSet<Utf8PathBuf> {
    let mut seen = BTreeSet::new();
    let mut pending = vec![start.to_owned()];
    while let Some(package) = pending.pop() {
        let Some(manifest) = (!seen.contains(&package))
            .then(|| manifest(&package))
            .flatten()
        else {
            continue;
        };
        let dependencies = dependency_paths(&manifest)
            .into_iter()
            .map(|path| package.join(path));
        pending.extend(dependencies.filter_map(|path| path.canonicalize_utf8().ok()));
        pending.extend(listed_members(&package, &manifest));
        seen.insert(package);
    }
    seen
}

/// The names of the packages in `folder`, and up to `depth` levels below it.
pub fn packages_in(folder: &Utf8Path, depth: usize) -> Vec<String> {
    let folders = walkdir::WalkDir::new(folder)
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    folders
        .filter_map(|entry| {
            toml_text(
                &manifest(Utf8Path::from_path(entry.path())?)?,
                "package.name",
            )
        })
        .collect()
}

/// The folders of the packages that the workspace at `root` lists.
pub fn members(root: &Utf8Path) -> Vec<Utf8PathBuf> {
    manifest(root)
        .map(|manifest| listed_members(root, &manifest))
        .unwrap_or_default()
}

/// Cargo takes a package outside `root` for a member only if that package says so too.
fn listed_members(root: &Utf8Path, workspace: &Table) -> Vec<Utf8PathBuf> {
    let [patterns, excluded] = ["workspace.members", "workspace.exclude"]
        .map(|key| toml_texts(workspace, key).unwrap_or_default());
    let is_member = |folder: &Utf8PathBuf| {
        let is_named = patterns.iter().any(|pattern| root.join(pattern) == *folder);
        let is_excluded = !is_named
            && excluded
                .iter()
                .any(|path| folder.starts_with(root.join(path)));
        let belongs = folder.starts_with(root) || named_root(folder).as_deref() == Some(root);
        belongs && !is_excluded && folder.join("Cargo.toml").is_file()
    };
    let listed = patterns.iter().flat_map(|pattern| expand(root, pattern));
    listed
        .filter_map(|path| path.canonicalize_utf8().ok())
        .filter(is_member)
        .collect()
}

fn named_root(package: &Utf8Path) -> Option<Utf8PathBuf> {
    package
        .join(toml_text(&manifest(package)?, "package.workspace")?)
        .canonicalize_utf8()
        .ok()
}

fn dependency_paths(manifest: &Table) -> Vec<&str> {
    const KINDS: [&str; 5] = [
        "dependencies",
        "dev-dependencies",
        "dev_dependencies",
        "build-dependencies",
        "build_dependencies",
    ];
    let under = |key: &str| {
        manifest
            .get(key)
            .and_then(Value::as_table)
            .into_iter()
            .flat_map(Table::values)
    };
    let holders = under("target")
        .chain(manifest.get("workspace"))
        .filter_map(Value::as_table)
        .chain([manifest]);
    let tables = holders.flat_map(|holder| KINDS.iter().filter_map(|kind| holder.get(*kind)));
    let tables = tables
        .chain(under("patch"))
        .chain(manifest.get("replace"))
        .filter_map(Value::as_table);
    tables
        .flat_map(Table::values)
        .filter_map(|dependency| dependency.get("path")?.as_str())
        .collect()
}

/// A member may be a pattern, such as `crates/*`.
fn expand(package: &Utf8Path, path: &str) -> Vec<Utf8PathBuf> {
    let pattern = Utf8Path::new(&glob::Pattern::escape(package.as_str())).join(path);
    glob::glob(pattern.as_str())
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|path| path.try_into().ok())
        .collect()
}
