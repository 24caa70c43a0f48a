//! Whether what a build could not find is the project's own, so that a package would only stand in for it.

use buildmend_explain::PackageManager;
use buildmend_host::files;
use buildmend_model::{Category, Cause};
use buildmend_provision::{SystemFile, in_the_table};
use camino::{Utf8Path, Utf8PathBuf};

use super::Builder;
use crate::paths::normalised;
use crate::systems::may_be_of_another_project;
use crate::workspace::SRC;
use crate::{products, project_files};

const MOST_TYPOS: usize = 2;

/// Why a missing file is taken to be the project's own.
#[derive(Debug)]
pub(super) enum OwnFile {
    /// The project has it here, or its build has made it here.
    At(Utf8PathBuf),
    /// It was sought in this directory of the project, which is not there.
    SoughtIn(Utf8PathBuf),
}

impl std::fmt::Display for OwnFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::At(file) => write!(f, "the project has its own {file}"),
            Self::SoughtIn(folder) => write!(
                f,
                "the header was sought in the project's {folder}, which is not there"
            ),
        }
    }
}

impl Builder<'_> {
    /// Some where the header or the library that `cause` says was not found is the project's own.
    pub(super) fn own_file(&self, cause: &Cause) -> Option<OwnFile> {
        match cause.category {
            Category::MissingHeader => self.own_header(cause),
            Category::MissingLibrary => {
                self.own_library(cause.subject.as_deref()?).map(OwnFile::At)
            }
            _ => None,
        }
    }

    fn own_header(&self, cause: &Cause) -> Option<OwnFile> {
        let name = cause.path.as_deref().or(cause.subject.as_deref())?;
        let includer = Utf8Path::new(cause.file.as_deref()?);
        // A header may include the system's of the same name, and a system's header includes none of the project's.
        let is_outside = includer.is_absolute() && !includer.starts_with(SRC);
        if is_outside || includer.file_name() == Utf8Path::new(name).file_name() {
            return None;
        }
        let is_quoted = cause
            .context
            .iter()
            .any(|line| line.text.contains(&format!("\"{name}\"")));
        let is_well_known =
            in_the_table(&SystemFile::Header(name.into()), PackageManager::Apt).is_some();
        let absent = self.absent_include_folders();
        let mut headers = project_files::list(&self.workspace.source());
        headers.retain(|header| header.ends_with(name) && self.is_of_the_main_project(header));
        let meant = headers.into_iter().find(|header| {
            let folder = Utf8Path::new(header.as_str().strip_suffix(name).unwrap_or_default());
            let last = folder.file_name().unwrap_or_default();
            let is_misspelt = !last.is_empty() && absent.iter().any(|path| looks_like(path, last));
            let seems_meant = ["include", "inc"].contains(&last) || (is_quoted && !is_well_known);
            // A release has built for its authors, so only a path that leads nowhere speaks against it.
            is_misspelt || (seems_meant && self.source.is_a_folder())
        });
        if let Some(header) = meant {
            return Some(OwnFile::At(header));
        }
        // Some package has a header of almost any short name, and it would be another one.
        if is_quoted && !is_well_known && self.source.is_a_folder() {
            let folder = absent.first()?.strip_prefix(SRC).ok()?;
            return Some(OwnFile::SoughtIn(folder.into()));
        }
        None
    }

    fn is_of_the_main_project(&self, file: &Utf8Path) -> bool {
        file.strip_prefix(&self.source.subdirectory)
            .is_ok_and(|within| !may_be_of_another_project(&self.folder(), within))
    }

    /// The `-I` directories of the latest compiles that lie in the source and are not there.
    fn absent_include_folders(&self) -> Vec<Utf8PathBuf> {
        let mut absent = Vec::new();
        for (_, compile) in &self.activity.latest_compiles {
            for folder in compile
                .arguments
                .iter()
                .filter_map(|argument| argument.strip_prefix("-I"))
            {
                let folder = normalised(&compile.folder.join(folder));
                let Ok(within) = folder.strip_prefix(SRC) else {
                    continue;
                };
                if !absent.contains(&folder)
                    && files::contained(&self.workspace.path("src"), within).is_none()
                {
                    absent.push(folder);
                }
            }
        }
        absent
    }

    fn own_library(&self, name: &str) -> Option<Utf8PathBuf> {
        let names = [format!("lib{name}.a"), format!("lib{name}.so")];
        let made = [self.workspace.worked_in(), self.workspace.path("out")]
            .into_iter()
            .flat_map(|tree| products::binaries(&tree, usize::MAX));
        made.map(|product| product.name)
            .find(|file| names.iter().any(|name| file.ends_with(name)))
    }
}

fn looks_like(path: &Utf8Path, folder_name: &str) -> bool {
    path.file_name().is_some_and(|name| {
        strsim::osa_distance(name, folder_name) <= MOST_TYPOS.min(name.len() / 3)
    })
}
