//! The logins in the addresses of a project's git dependencies. The project's own files hold them, and no record may.

use buildmend_host::files;
use buildmend_model::secrets::{logins_in, without_logins};
use camino::Utf8Path;
use walkdir::WalkDir;

/// What a log must not show of the addresses in `lockfile`.
pub(super) fn secrets_in(lockfile: &str) -> Vec<String> {
    let logins = logins_in(lockfile).map(|(_, login)| login);
    logins
        .flat_map(|login| {
            login
                .split_once(':')
                .map(|(_, password)| password)
                .into_iter()
                .chain([login])
        })
        .map(Into::into)
        .collect()
}

/// A recorded lockfile with the logins that the files in `source` give for its addresses.
pub(super) fn restored(lockfile: &str, source: &Utf8Path) -> String {
    let mut lockfile = without_logins(lockfile);
    if !lockfile.contains("\"git+http") {
        return lockfile;
    }
    let names_sources = |path: &&Utf8Path| {
        path.ends_with("Cargo.toml")
            || path
                .parent()
                .is_some_and(|folder| folder.ends_with(".cargo"))
    };
    for entry in WalkDir::new(source)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
        .flatten()
    {
        let path = Utf8Path::from_path(entry.path()).filter(names_sources);
        let text = path
            .and_then(|path| files::read_contained(source, path))
            .unwrap_or_default();
        for (url, _) in logins_in(&text) {
            for end in ['?', '#'] {
                lockfile = lockfile.replace(
                    &format!("git+{}{end}", without_logins(url)),
                    &format!("git+{url}{end}"),
                );
            }
        }
    }
    lockfile
}
