//! What a caller says of a build beside its request, and what it gets back.

use buildmend_build::RemoteCacheOptions;
use buildmend_handover::Delivery;
use buildmend_model::{BuildRecord, Repair};
use camino::Utf8PathBuf;

#[derive(Debug, Clone)]
pub struct Options {
    /// None for one round with no fix applied.
    pub repair: Option<Repair>,
    /// Bytes that the build may download for itself. What repair downloads counts against that too.
    pub max_download: Option<u64>,
    pub compile_cache: bool,
    /// Where else than in the home the compile cache is kept.
    pub remote_cache: Option<RemoteCacheOptions>,
    /// Where to put what the build makes.
    pub out: Option<Utf8PathBuf>,
    pub keep_workspace: Keep,
}

impl Options {
    pub(crate) const PLAIN: Self = Self {
        repair: None,
        max_download: None,
        compile_cache: false,
        remote_cache: None,
        out: None,
        keep_workspace: Keep::Never,
    };
}

/// When a build leaves its folders for `buildmend shell`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Never,
    IfFailed,
    Always,
}

#[derive(Debug, serde::Serialize)]
pub struct Built {
    #[serde(flatten)]
    pub record: BuildRecord,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
    /// What a `pip` command would need besides, where something is too new.
    #[serde(skip)]
    pub for_pip: Option<String>,
}
