//! What a fetch may know of a project's own Cargo settings: where dependencies come from, and no program to run.

use buildmend_host::files;
use buildmend_model::transcript::in_source;
use buildmend_network::registries::where_crates_come_from;
use toml::{Table, Value};

use crate::systems::Folder;

/// Cargo prefers the first.
pub(super) const FILE_NAMES: [&str; 2] = ["config", "config.toml"];

/// The project's vendored folders, registries and patches, from all its settings files, as the text of one.
pub(super) fn harmless_project_settings(folder: &Folder) -> String {
    let mut merged = Table::new();
    for above in folder.subdirectory.ancestors() {
        let text = FILE_NAMES
            .iter()
            .find_map(|name| files::read_contained(&folder.root, above.join(".cargo").join(name)));
        // A file that does not parse is reported by the build, which reads the real one.
        let settings = text.and_then(|text| text.parse().ok()).unwrap_or_default();
        fill_in(
            &mut merged,
            where_crates_come_from(&settings, &["source", "patch"], &in_source(above)),
        );
    }
    merged.to_string()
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
