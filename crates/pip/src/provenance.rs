//! `direct_url.json`, by which an installed package says which folder, archive or repository it came from.

use buildmend_model::{Source, is_archive_name};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) const DIRECT_URL: &str = "direct_url.json";
/// The state of a source on this machine when it was built, by which uv tells whether to build it again.
pub(crate) const UV_STAMP: &str = "uv_cache.json";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct DirectUrl {
    url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    dir_info: Option<DirInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    vcs_info: Option<VcsInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    archive_info: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) subdirectory: Option<Utf8PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct DirInfo {
    #[serde(default)]
    editable: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct VcsInfo {
    vcs: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit_id: Option<String>,
}

impl DirectUrl {
    /// `source` is as `buildmend build` takes it. Its login is left out.
    pub(crate) fn of(
        source: &str,
        subdirectory: Option<&Utf8Path>,
        editable: bool,
    ) -> Option<Self> {
        let mut direct = Self {
            subdirectory: subdirectory.map(Into::into),
            ..Self::default()
        };
        let source: Source = source.parse().ok()?;
        let text = source.to_string();
        match source {
            Source::Path(path) if path.is_dir() => {
                let folder = direct
                    .subdirectory
                    .take()
                    .map_or(path.clone(), |inner| path.join(inner));
                direct.url = Url::from_file_path(folder).ok()?.into();
                direct.dir_info = Some(DirInfo { editable });
            }
            Source::Path(path) => {
                direct.url = Url::from_file_path(path).ok()?.into();
                direct.archive_info = Some(serde_json::json!({}));
            }
            Source::Url(_) => {
                direct.url = text;
                direct.archive_info = Some(serde_json::json!({}));
            }
            Source::Git { revision, .. } => {
                direct.url = text.split('#').next()?.into();
                direct.vcs_info = Some(VcsInfo {
                    vcs: "git".into(),
                    commit_id: revision,
                });
            }
            _ => return None,
        }
        Some(direct)
    }

    /// Notes the commit that a branch or a tag came to.
    pub(crate) fn settle(&mut self, built: &Source) {
        if let (Some(vcs), Source::Git { revision, .. }) = (&mut self.vcs_info, built) {
            vcs.commit_id.clone_from(revision);
        }
    }

    /// Where it is, if that is on this machine and no repository's address.
    pub(crate) fn path(&self) -> Option<Utf8PathBuf> {
        let url = Url::parse(&self.url).ok()?;
        if url.scheme() != "file" || self.vcs_info.is_some() {
            return None;
        }
        url.to_file_path().ok()?.try_into().ok()
    }

    pub(crate) fn editable_folder(&self) -> Option<Utf8PathBuf> {
        if !self.dir_info.as_ref()?.editable {
            return None;
        }
        let path = self.path()?;
        Some(
            self.subdirectory
                .as_ref()
                .map_or(path.clone(), |inner| path.join(inner)),
        )
    }

    /// As `buildmend build` takes it. None for a wheel, which is no source.
    pub(crate) fn source(&self) -> Option<String> {
        if let Some(VcsInfo { vcs, commit_id }) = &self.vcs_info {
            return Some(format!("{vcs}+{}#{}", self.url, commit_id.as_ref()?));
        }
        let file = self.url.split(['?', '#']).next()?;
        if self.dir_info.is_none() && !is_archive_name(file) {
            return None;
        }
        Some(self.path().map_or(self.url.clone(), String::from))
    }
}

#[cfg(test)]
#[test]
fn a_source_is_found_again_from_its_file_without_its_login() {
    for (source, again) in [
        (env!("CARGO_MANIFEST_DIR"), env!("CARGO_MANIFEST_DIR")),
        ("/a b/c.tar.gz", "/a b/c.tar.gz"),
        (
            "https://ann:secret@example.com/c.zip",
            "https://example.com/c.zip",
        ),
        (
            "git+https://ann:secret@example.com/c#ab12",
            "git+https://example.com/c#ab12",
        ),
    ] {
        let text = serde_json::to_string(&DirectUrl::of(source, None, false)).unwrap();
        let read: DirectUrl = serde_json::from_str(&text).unwrap();
        assert_eq!(read.source().unwrap(), again);
    }
}
