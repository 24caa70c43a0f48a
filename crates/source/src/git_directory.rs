//! What a build may see of a git repository: its history, and none of the settings and notes that hold credentials.

use buildmend_host::files;
use buildmend_model::secrets::{logins_in, url_without_secrets};
use buildmend_model::{Reporter, Result, mask_secrets};
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::{DirEntry, WalkDir};

use crate::copy_tree;
use buildmend_model::transcript::in_source;

/// Of a git directory, besides its objects and its config.
const COPIED: [&str; 8] = [
    "HEAD",
    "index",
    "info",
    "modules",
    "packed-refs",
    "refs",
    "reftable",
    "shallow",
];
/// The settings without which git would misread a repository, and those that builds put in a version string.
const SETTINGS: [(&str, &str); 4] = [
    (
        "core",
        "repositoryformatversion filemode bare worktree symlinks ignorecase autocrlf sparsecheckout",
    ),
    ("extensions", "objectformat refstorage partialclone"),
    ("remote", "url fetch promisor"),
    ("submodule", "url active"),
];

/// A copy of a `.git` directory that lacks its objects, which are large, and are used where they are.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct GitDirectory {
    original: Utf8PathBuf,
    pub copy: Utf8PathBuf,
    /// Its own `objects` and its submodules', within either.
    objects: Vec<Utf8PathBuf>,
}

impl GitDirectory {
    pub fn copy(original: &Utf8Path, copy: &Utf8Path, reporter: &Reporter) -> Result<Self> {
        let is_git_directory = |folder: &Utf8Path| {
            folder == original || (folder.join("HEAD").is_file() && folder.join("objects").is_dir())
        };
        let (mut objects, mut configs) = (Vec::new(), Vec::new());
        let skip = |entry: &DirEntry| {
            let Some(path) = Utf8Path::from_path(entry.path()) else {
                return true;
            };
            let (name, within) = (
                path.file_name().unwrap_or_default(),
                path.strip_prefix(original).unwrap_or(path),
            );
            match name {
                _ if !path.parent().is_some_and(is_git_directory) => return false,
                "objects" if entry.file_type().is_dir() => objects.push(within.to_owned()),
                "config" => configs.push(within.to_owned()),
                _ => {}
            }
            !COPIED.contains(&name) && !name.starts_with("sharedindex.")
        };
        copy_tree(original, copy, reporter, skip)?;
        for config in configs {
            let text = files::read_contained(original, &config).unwrap_or_default();
            files::write_whole(&copy.join(config), harmless_settings(&text))?;
        }
        objects
            .iter()
            .try_for_each(|folder| fs_err::create_dir_all(copy.join(folder)))?;
        Ok(Self {
            original: original.into(),
            copy: copy.into(),
            objects,
        })
    }

    /// `writable` is a copy of the copy. Whatever has a mount below it stays read-only, so that no link can take its place.
    pub fn mounts(&self, writable: &Utf8Path) -> Vec<Mount> {
        let at = in_source(".git".into());
        let mut mounts = vec![Mount::writable(writable, &at)];
        mounts.extend(Mount::mirror(
            &self.copy.join("modules"),
            at.join("modules"),
        ));
        for folder in &self.objects {
            mounts.push(Mount::read_only(
                self.original.join(folder),
                at.join(folder),
            ));
        }
        mounts
    }

    /// Shows the copy read-only, in the original's place.
    pub fn mounts_in_place(&self) -> Vec<Mount> {
        let objects = self.objects.iter().map(|folder| self.original.join(folder));
        let mut mounts = vec![Mount::read_only(&self.copy, &self.original)];
        // A link may have taken its place since.
        for folder in
            objects.filter(|folder| folder.canonicalize_utf8().is_ok_and(|real| real == *folder))
        {
            mounts.push(Mount::read_only(&folder, &folder));
        }
        mounts
    }

    /// Whether the original's own settings seem to hold a credential.
    pub fn has_a_credential(&self) -> bool {
        self.objects.iter().any(|objects| {
            let config = files::read_contained(&self.original, objects.with_file_name("config"))
                .unwrap_or_default();
            mask_secrets(&config) != config
                || logins_in(&config).next().is_some()
                || config.to_lowercase().contains("extraheader")
        })
    }

    /// Makes the copy a whole repository at `to`.
    pub fn complete_at(self, to: &Utf8Path, reporter: &Reporter) -> Result<()> {
        for folder in &self.objects {
            copy_tree(
                &self.original.join(folder),
                &self.copy.join(folder),
                reporter,
                |_| false,
            )?;
        }
        Ok(fs_err::rename(&self.copy, to)?)
    }
}

/// Takes the credentials out of every repository in `tree`, which is a clone or an unpacked archive in a workspace.
pub(crate) fn remove_credentials(tree: &Utf8Path, reporter: &Reporter) -> Result<()> {
    let mut entries = WalkDir::new(tree).into_iter();
    while let Some(entry) = entries.next() {
        let git = entry
            .ok()
            .filter(|entry| entry.file_name() == ".git" && entry.file_type().is_dir());
        let Some(git) = git.and_then(|git| Utf8PathBuf::try_from(git.into_path()).ok()) else {
            continue;
        };
        entries.skip_current_dir();
        let GitDirectory { copy, objects, .. } =
            GitDirectory::copy(&git, &tree.with_extension("git"), reporter)?;
        objects
            .iter()
            .try_for_each(|folder| fs_err::rename(git.join(folder), copy.join(folder)))?;
        files::remove_tree(&git)?;
        fs_err::rename(copy, git)?;
    }
    Ok(())
}

/// Even a section's name can hold a token, so only what is known to be harmless is kept.
fn harmless_settings(config: &str) -> String {
    let (mut kept, mut keys) = (String::new(), "");
    for line in config.lines().map(str::trim) {
        if let Some(header) = line
            .strip_prefix('[')
            .and_then(|rest| rest.split(']').next())
        {
            let section = header.split([' ', '.']).next().unwrap_or_default();
            let known = SETTINGS
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(section) && !header.contains('@'));
            keys = known.map_or("", |(_, keys)| keys);
            kept.extend(known.map(|_| format!("[{header}]\n")));
        } else if let Some((key, value)) = line.split_once('=')
            && keys
                .split_whitespace()
                .any(|known| known.eq_ignore_ascii_case(key.trim()))
        {
            let value = url_without_secrets(
                value
                    .split(" #")
                    .next()
                    .unwrap_or_default()
                    .trim()
                    .trim_matches('"'),
            );
            let is_plain = !value.contains(['"', '\\'])
                && (url::Url::parse(&value).is_ok() || !value.contains("://"));
            kept.extend(is_plain.then(|| format!("\t{} = \"{value}\"\n", key.trim())));
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LINES: [&str; 12] = [
        "[core]",
        "[remote \"origin\"]",
        "[url \"https://sesame@h/\"]",
        "[remote \"https://a:sesame@h/\"]",
        "[http] extraheader = sesame",
        "\turl = https://a:sesame@h/a.git",
        "URL=\"https://sesame@h/a.git\" # sesame",
        "url = https://a:sesame/x@h/a.git",
        "pushurl = https://a:sesame@h/a.git",
        "sshCommand = sshpass -p sesame ssh",
        "# sesame",
        "bare = false",
    ];

    #[test]
    fn a_remote_keeps_its_address() {
        let kept = harmless_settings(&[LINES[1], LINES[5]].join("\r\n"));
        assert_eq!(kept, "[remote \"origin\"]\n\turl = \"https://h/a.git\"\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_order_of_settings_keeps_a_credential(lines in vec(select(&LINES[..]), 0..10)) {
            prop_assert!(!harmless_settings(&lines.join("\n")).contains("sesame"));
        }
    }
}
