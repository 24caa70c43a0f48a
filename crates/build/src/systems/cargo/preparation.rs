//! Frees a crate from its author's toolchain and repository, as Crater does, and patches its dependencies.

use buildmend_host::files;
use buildmend_model::{Replacement, Result, SidePatch};
use camino::Utf8Path;
use toml::{Table, Value};

use super::settings;
use crate::systems::Folder;
use buildmend_source::workspace_root;

/// Without these, the project's dependencies could not be found.
const KEPT_SETTINGS: [&str; 3] = ["source", "registries", "patch"];
const OPTIONAL_TARGETS: [(&str, &str); 3] = [
    ("example", "examples"),
    ("test", "tests"),
    ("bench", "benches"),
];

pub(super) fn prepare(folder: &Folder) -> Result<()> {
    for above in folder.subdirectory.ancestors() {
        if let Some(real) = files::contained(&folder.root, above) {
            for name in ["rust-toolchain", "rust-toolchain.toml"].map(|name| real.join(name)) {
                if name.is_file() {
                    fs_err::remove_file(name)?;
                }
            }
        }
        if let Some(real) = files::contained(&folder.root, above.join(".cargo")) {
            for name in settings::FILE_NAMES {
                rewrite(&real, name, |settings| {
                    settings.retain(|key, _| KEPT_SETTINGS.contains(&key))
                })?;
            }
        }
    }
    let Some(package) = files::contained(&folder.root, &folder.subdirectory) else {
        return Ok(());
    };
    let is_alone = workspace_root(&package) == package
        || !workspace_root(&package).starts_with(folder.root.canonicalize_utf8()?);
    rewrite(&package, "Cargo.toml", |manifest| {
        if let Some(own) = manifest
            .get_mut("package")
            .and_then(Value::as_table_mut)
            .filter(|_| is_alone)
        {
            own.remove("workspace");
        }
        for (kind, usual_folder) in OPTIONAL_TARGETS {
            if let Some(targets) = manifest.get_mut(kind).and_then(Value::as_array_mut) {
                targets.retain(|target| has_a_file(target, &package, usual_folder));
            }
        }
    })
}

fn has_a_file(target: &Value, package: &Utf8Path, usual_folder: &str) -> bool {
    let text = |key: &str| target.get(key).and_then(Value::as_str);
    let name = text("name").unwrap_or_default();
    let usual = [
        format!("{usual_folder}/{name}.rs"),
        format!("{usual_folder}/{name}/main.rs"),
    ];
    match text("path") {
        Some(path) => package.join(path).is_file(),
        None => usual.iter().any(|path| package.join(path).is_file()),
    }
}

/// Adds `patches` to the manifest in `workspace`, which is the only one whose patches Cargo reads.
pub(super) fn patch(workspace: &Utf8Path, patches: &[SidePatch]) -> Result<()> {
    rewrite(workspace, "Cargo.toml", |manifest| {
        for SidePatch { name, with } in patches {
            let place = match with {
                Replacement::Folder(path) => vec![("path", path.as_str())],
                Replacement::Git { url, branch } => {
                    vec![
                        ("git", url.as_str()),
                        (
                            if buildmend_model::names::is_commit(branch) {
                                "rev"
                            } else {
                                "branch"
                            },
                            branch,
                        ),
                    ]
                }
            };
            let place: Table = place
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect();
            if let Some(table) =
                table_at(manifest, "patch").and_then(|patch| table_at(patch, "crates-io"))
            {
                table.insert(name.clone(), place.into());
            }
        }
    })
}

fn table_at<'t>(table: &'t mut Table, key: &str) -> Option<&'t mut Table> {
    table
        .entry(key)
        .or_insert_with(|| Table::new().into())
        .as_table_mut()
}

/// A file that `change` leaves as it was keeps its bytes, and one that does not parse is left for Cargo to report.
fn rewrite(folder: &Utf8Path, name: &str, change: impl FnOnce(&mut Table)) -> Result<()> {
    let Some(before) =
        files::read_contained(folder, name).and_then(|text| text.parse::<Table>().ok())
    else {
        return Ok(());
    };
    let mut after = before.clone();
    change(&mut after);
    match after {
        after if after == before => Ok(()),
        after if after.is_empty() => Ok(fs_err::remove_file(folder.join(name))?),
        after => Ok(files::write_whole(&folder.join(name), after.to_string())?),
    }
}
