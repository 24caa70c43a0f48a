//! Downloaded sources, each kept under its hash, with notes of which one a name stood for.

use std::io::{BufWriter, Write};

use buildmend_host::files;
use buildmend_model::{Error, Result, Source, names};
use buildmend_network::Http;
use buildmend_network::registries::{self, Registry};
use buildmend_provision::Provisioner;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

const FOLDER: &str = "sources";

/// An archive that a server says it has.
pub(crate) struct RemoteArchive {
    pub(crate) http: Http,
    pub(crate) url: Url,
    pub(crate) version: Option<String>,
    pub(crate) sha256: Option<String>,
    pub(crate) released: Option<Timestamp>,
}

/// An archive in the home.
#[derive(Serialize, Deserialize)]
pub(crate) struct Archive {
    /// For a clone, its commit.
    pub(crate) version: Option<String>,
    sha256: String,
    /// When its registry took it in, or it was committed.
    pub(crate) released: Option<Timestamp>,
}

impl Archive {
    pub(crate) fn path(&self, provisioner: &Provisioner) -> Utf8PathBuf {
        provisioner.home.path().join(FOLDER).join(&self.sha256)
    }

    fn is_whole(&self, provisioner: &Provisioner) -> bool {
        files::sha256_of_file(self.path(provisioner)).is_ok_and(|actual| actual == self.sha256)
    }

    /// The one that `source` last stood for. Its file may be gone or damaged.
    fn noted(provisioner: &Provisioner, source: &Source) -> Option<Self> {
        files::read_json::<Self>(&note_of(provisioner, source))
            .filter(|archive| names::is_sha256(&archive.sha256))
    }

    fn take_in(&self, provisioner: &Provisioner, file: &Utf8Path) -> Result<()> {
        provisioner.home.folder(FOLDER)?;
        fs_err::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        Ok(fs_err::rename(file, self.path(provisioner))?)
    }

    fn note_as(&self, provisioner: &Provisioner, source: &Source) -> Result<()> {
        Ok(files::write_json(&note_of(provisioner, source), self)?)
    }
}

fn note_of(provisioner: &Provisioner, source: &Source) -> Utf8PathBuf {
    provisioner.home.path().join(FOLDER).join(format!(
        "{}.json",
        files::short_hash(format!("{source}{}", registries::index_options_id()))
    ))
}

/// The archive that `source` last stood for, where no server need be asked: a release or a commit never changes.
pub(crate) fn still_good(
    provisioner: &Provisioner,
    source: &Source,
    version: Option<&str>,
) -> Option<Archive> {
    let holds = |known: &Archive| registries::is_offline() || known.version.as_deref() == version;
    Archive::noted(provisioner, source).filter(|known| holds(known) && known.is_whole(provisioner))
}

/// Keeps the clone in `folder` for both `sources`, in place of the one that the first stood for.
pub(crate) fn keep_clone(
    provisioner: &Provisioner,
    sources: [&Source; 2],
    commit: &str,
    committed: Option<Timestamp>,
    folder: &Utf8Path,
) -> Result<()> {
    let earlier = Archive::noted(provisioner, sources[0]);
    if earlier
        .as_ref()
        .is_some_and(|kept| kept.version.as_deref() == Some(commit) && kept.is_whole(provisioner))
    {
        return Ok(());
    }
    let landing = folder.with_extension("download");
    let mut tar = tar::Builder::new(BufWriter::new(fs_err::File::create(&landing)?));
    tar.follow_symlinks(false);
    tar.append_dir_all(".", folder)?;
    tar.into_inner()?.flush()?;
    let archive = Archive {
        version: Some(commit.into()),
        sha256: files::sha256_of_file(&landing)?,
        released: committed,
    };
    earlier.map_or(Ok(()), |earlier| {
        files::remove_file(&earlier.path(provisioner))
    })?;
    archive.take_in(provisioner, &landing)?;
    sources
        .iter()
        .try_for_each(|source| archive.note_as(provisioner, source))
}

/// A release in a registry. `at` gives its source at some version.
pub(crate) fn published(
    provisioner: &Provisioner,
    at: impl Fn(Option<String>) -> Source,
    version: Option<&str>,
    look_up: impl FnOnce() -> Result<RemoteArchive>,
    beside: &Utf8Path,
) -> Result<Archive> {
    let asked = at(version.map(Into::into));
    if let Some(known) = still_good(provisioner, &asked, version) {
        return Ok(known);
    }
    // A folder of this machine may have it even offline.
    let offer =
        look_up().or_else(|error| registries::need_network(&asked.to_string()).and(Err(error)))?;
    let is_local = offer.url.scheme() == "file";
    let (registry, exact) = (offer.http.registry.name.clone(), at(offer.version.clone()));
    let archive = download(provisioner, offer, beside)?.ok_or_else(|| {
        Error::unreachable(
            &registry,
            &format!("it lists {exact} but does not serve it"),
        )
    })?;
    // Such a file may be made again under the same name.
    [asked, exact]
        .iter()
        .filter(|_| !is_local)
        .try_for_each(|source| archive.note_as(provisioner, source))?;
    Ok(archive)
}

/// The caller checks the hash, since it knows how to advise.
pub(crate) fn at_url(
    provisioner: &Provisioner,
    url: &str,
    sha256: Option<&str>,
    beside: &Utf8Path,
) -> Result<Archive> {
    let source = Source::Url(url.into());
    let known = match sha256.filter(|hash| names::is_sha256(hash)) {
        Some(hash) => Some(Archive {
            version: None,
            sha256: hash.into(),
            released: None,
        })
        .filter(|a| a.is_whole(provisioner)),
        None => registries::is_offline()
            .then(|| still_good(provisioner, &source, None))
            .flatten(),
    };
    if let Some(known) = known {
        return Ok(known);
    }
    let url = Url::parse(url).map_err(|error| {
        Error::input(format!("bad URL: {error}"), "correct the source").with_source(error)
    })?;
    let server = Registry::serving(&url);
    let absent = Error::input(
        format!("{} has no {}", server.name, url.path()),
        "check the address",
    );
    let http = Http::new(server, &provisioner.reporter)?;
    let archive = download(
        provisioner,
        RemoteArchive {
            http,
            url,
            version: None,
            sha256: None,
            released: None,
        },
        beside,
    )?;
    let archive = archive.ok_or(absent)?;
    archive.note_as(provisioner, &source).map(|()| archive)
}

/// It lands in the build's own folder first, where what a kill leaves is cleared away with the rest.
pub(crate) fn download(
    provisioner: &Provisioner,
    offer: RemoteArchive,
    beside: &Utf8Path,
) -> Result<Option<Archive>> {
    let RemoteArchive {
        http,
        url,
        version,
        sha256,
        released,
    } = offer;
    let mut archive = Archive {
        version,
        sha256: sha256.clone().unwrap_or_default(),
        released,
    };
    if !archive.is_whole(provisioner) {
        let landing = beside.with_extension("download");
        let actual = match url
            .to_file_path()
            .ok()
            .filter(|_| url.scheme() == "file" && http.registry.address.scheme() == "file")
        {
            Some(file) => {
                Some(fs_err::copy(file, &landing).and_then(|_| files::sha256_of_file(&landing))?)
            }
            None => http.download(&url, sha256.as_deref(), &landing)?,
        };
        let Some(actual) = actual else {
            return Ok(None);
        };
        archive.sha256 = actual;
        archive.take_in(provisioner, &landing)?;
    }
    Ok(Some(archive))
}
