//! What a trial names on the submitter's disk, and how it gets to a worker's.

mod packing;
mod receive;
mod renaming;
mod send;
mod trees;

use std::collections::BTreeMap;

use buildmend_model::{Base, Request, Result, SidePatch, Source, Toolchain};
use camino::{Utf8Path, Utf8PathBuf};
pub(crate) use receive::{receive, remove_unused};
pub(crate) use renaming::Renaming;
pub(crate) use send::Sender;
pub use send::refuse_secrets;
use serde::{Deserialize, Serialize};

/// Where input archives are, in the bucket and in a worker's home.
const INPUT_ARCHIVES: &str = "parcels";

/// A trial's input archives, by the text of what each stands for.
pub(crate) type Inputs = BTreeMap<String, InputArchive>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct InputArchive {
    sha256: String,
    /// Where in the archive the thing itself is.
    within: Utf8PathBuf,
    /// Where the submitter has it.
    origin: String,
}

enum Local<'r> {
    Source(&'r Source),
    Toolchain(&'r Toolchain),
    Base(&'r Utf8Path),
}

impl Local<'_> {
    /// As a record has it.
    fn text(&self) -> String {
        match self {
            Self::Source(source) => source.to_string(),
            Self::Toolchain(toolchain) => toolchain.to_string(),
            Self::Base(path) => Base::Root(path.into()).to_string(),
        }
    }
}

/// Puts the path that `place` gives for each local thing in its stead.
/// Mounts and `--python` stay, since builds know them by their own paths.
fn relocate(
    request: &mut Request,
    mut place: impl FnMut(Local<'_>) -> Result<Utf8PathBuf>,
) -> Result<()> {
    let is_local = match &request.source {
        Source::Path(_) => true,
        Source::Git { url, .. } => url.starts_with("file:"),
        Source::Crate { .. } | Source::Pypi { .. } | Source::Debian { .. } | Source::Url(_) => {
            false
        }
    };
    if is_local {
        request.source = Source::Path(place(Local::Source(&request.source))?);
    }
    for toolchain in &mut request.toolchains {
        if matches!(toolchain, Toolchain::Path(_) | Toolchain::Rustup(_)) {
            *toolchain = Toolchain::Path(place(Local::Toolchain(toolchain))?);
        }
    }
    if let Some(path) = request.base.path_mut() {
        *path = place(Local::Base(path))?;
    }
    for path in request
        .cargo
        .patches
        .iter_mut()
        .chain(&mut request.libraries)
        .filter_map(SidePatch::path_mut)
    {
        *path = place(Local::Source(&Source::Path(path.clone())))?;
    }
    Ok(())
}
