//! What is known of a source once it has been copied.

use buildmend_downloads::Refusal;
use buildmend_host::files;
use buildmend_model::{BuildSystem, Fix, Source};
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use crate::git_directory::GitDirectory;
use crate::tree;

/// The earliest time that a zip file, and so a wheel, can hold.
pub(crate) const EARLIEST_EPOCH: i64 = 315_532_800;

#[derive(Debug, Clone)]
pub struct EmptySubmodule {
    /// Within the source.
    pub path: Utf8PathBuf,
    /// None where nothing says which commit it is at, or its address is not one of the web.
    pub refusal: Option<Refusal>,
}

#[derive(Debug)]
pub struct Obtained {
    /// The source with its version or its revision filled in.
    pub exact: Source,
    /// Where in the copy the project is.
    pub subdirectory: Utf8PathBuf,
    /// How many directories lie between the top of the copy and the folder that the user named.
    pub depth_of_the_folder: usize,
    /// What to call the project if its own files do not say.
    pub name: String,
    pub version: Option<String>,
    pub sha256: String,
    pub epoch: i64,
    /// When its registry took it in.
    pub released: Option<Timestamp>,
    /// The build system that its registry implies.
    pub system: Option<BuildSystem>,
    /// The user's own `.git`, which builds ask for a version.
    pub repository: Option<GitDirectory>,
    /// The code in the user's folder that git ignores, and that is therefore not in the copy.
    pub ignored_code: Vec<Utf8PathBuf>,
    /// The submodules of a git URL that could not be had.
    pub(crate) uncloned: Vec<EmptySubmodule>,
    /// The packages that its distribution builds it with.
    pub dependencies: Vec<Fix>,
    /// Those that `debian/rules` needs besides. None for a source that is not built by that.
    pub packaging: Option<Vec<Fix>>,
}

impl Obtained {
    pub fn is_a_folder(&self) -> bool {
        matches!(&self.exact, Source::Path(path) if path.is_dir())
    }

    /// For a folder that is used where it is. Its files go on changing, so it is known by its path.
    pub fn in_place(folder: &Utf8Path, subdirectory: Utf8PathBuf) -> Self {
        let (name, sha256) = (
            folder.file_name().unwrap_or("project"),
            files::sha256(folder.as_str()),
        );
        Self {
            subdirectory,
            ..Self::of_an_epoch(
                Source::Path(folder.into()),
                name,
                sha256,
                Timestamp::now().as_second(),
            )
        }
    }

    pub(crate) fn new(exact: Source, name: &str, sha256: String, copy: &Utf8Path) -> Self {
        Self::of_an_epoch(
            exact,
            name,
            sha256,
            tree::newest_change(copy).max(EARLIEST_EPOCH),
        )
    }

    fn of_an_epoch(exact: Source, name: &str, sha256: String, epoch: i64) -> Self {
        Self {
            exact,
            subdirectory: Utf8PathBuf::new(),
            depth_of_the_folder: 0,
            name: name.into(),
            version: None,
            sha256,
            epoch,
            released: None,
            system: None,
            repository: None,
            ignored_code: Vec::new(),
            uncloned: Vec::new(),
            dependencies: Vec::new(),
            packaging: None,
        }
    }
}
