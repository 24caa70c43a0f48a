//! Where an environment keeps its packages, scripts and headers, as its Python says.

use buildmend_build::UsersPython;
use buildmend_host::programs;
use buildmend_model::{Error, Result};
use buildmend_provision::may_be_mounted;
use camino::{Utf8Path, Utf8PathBuf};
use pep508_rs::MarkerEnvironment;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub(crate) struct Layout {
    /// Data files go here, and all else below it.
    pub(crate) prefix: Utf8PathBuf,
    base_prefix: Utf8PathBuf,
    pub(crate) purelib: Utf8PathBuf,
    pub(super) platlib: Utf8PathBuf,
    pub(crate) scripts: Utf8PathBuf,
    headers: Utf8PathBuf,
    /// Where uv puts modules under a `--prefix`.
    pub(crate) staged_purelib: Utf8PathBuf,
    pub(super) staged_platlib: Utf8PathBuf,
    staged_headers: Utf8PathBuf,
    /// `sys.path`, with the system's and the user's packages if it sees them.
    pub(super) search_path: Vec<Utf8PathBuf>,
    /// `~/.local`, if it sees the packages there.
    pub(crate) user_base: Option<Utf8PathBuf>,
    pub(crate) is_externally_managed: bool,
    pub(crate) markers: MarkerEnvironment,
}

impl Layout {
    pub(crate) fn of(python: &Utf8Path) -> Result<Self> {
        let answer = programs::ask(python, &["-S", "-E", "-B", "-c", include_str!("layout.py")]);
        let layout = answer.and_then(|text| serde_json::from_str(text.lines().last()?).ok());
        layout.ok_or_else(|| {
            Error::input(
                format!("{python} does not say where its packages are"),
                "name a working Python 3.8 or later with --python",
            )
        })
    }

    /// Where a file of a stage belongs.
    pub(super) fn place_of(&self, staged: &Utf8Path) -> Utf8PathBuf {
        let folders = [
            (self.staged_purelib.as_path(), &self.purelib),
            (self.staged_headers.as_path(), &self.headers),
            (Utf8Path::new("bin"), &self.scripts),
        ];
        for (in_the_stage, own) in folders {
            if let Ok(rest) = staged.strip_prefix(in_the_stage) {
                return own.join(rest);
            }
        }
        self.prefix.join(staged)
    }

    /// Whether a package that it sees, or one in `stage`, has a shared library of that name.
    pub(crate) fn has_library(&self, name: &str, stage: &Utf8Path) -> bool {
        let folders = self
            .search_path
            .iter()
            .map(Utf8PathBuf::as_path)
            .chain([stage]);
        let mut entries = folders
            .flat_map(|folder| walkdir::WalkDir::new(folder).max_depth(7))
            .flatten();
        entries.any(|entry| entry.file_name() == name)
    }

    /// `python` as a sandbox is to see it: with `mounts`, and the other folders that its packages are in.
    pub(crate) fn seen_sealed<'a>(
        &'a self,
        python: &'a Utf8Path,
        mounts: &[Utf8PathBuf],
    ) -> UsersPython<'a> {
        let mut folders: Vec<Utf8PathBuf> = self.foreign_sites().cloned().collect();
        for package in super::installed(self) {
            folders.extend(package.direct_url().and_then(|url| url.editable_folder()));
        }
        folders.retain(|folder| may_be_mounted(folder));
        folders.extend_from_slice(mounts);
        folders.sort();
        folders.dedup();
        UsersPython {
            program: python,
            mounts: folders,
            user_base: self.user_base.as_deref(),
        }
    }

    /// The folders of installed packages that it sees outside itself and its interpreter's own files.
    pub(crate) fn foreign_sites(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        self.search_path.iter().filter(|folder| {
            let holds_packages =
                folder.ends_with("site-packages") || folder.ends_with("dist-packages");
            let is_near = [self.prefix.as_str(), self.base_prefix.as_str(), "/usr"]
                .iter()
                .any(|own| folder.starts_with(own));
            holds_packages && !is_near
        })
    }
}
