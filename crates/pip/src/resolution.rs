//! The releases that a command comes to, and which of them have a wheel that suits.

use buildmend_host::text::parse_toml;
use buildmend_model::{Error, Reporter, Result};
use buildmend_network::Http;
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use url::Url;

use crate::uv::{Answer, Call, Release, Uv};

/// A package of a PEP 751 lock, which lists only the wheels that suit the Python.
#[derive(Debug, Deserialize)]
pub(crate) struct Locked {
    pub(crate) name: String,
    #[serde(default)]
    version: String,
    sdist: Option<File>,
    #[serde(default)]
    wheels: Vec<File>,
    /// A wheel that was named by its place.
    archive: Option<File>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct File {
    url: Option<String>,
    path: Option<Utf8PathBuf>,
    #[serde(default)]
    hashes: Hashes,
}

#[derive(Debug, Default, Deserialize)]
struct Hashes {
    sha256: Option<String>,
}

pub(crate) fn lock(uv: &Uv, arguments: &[String], call: Call<'_>) -> Result<Answer<Vec<Locked>>> {
    #[derive(Deserialize)]
    struct Lock {
        #[serde(default)]
        packages: Vec<Locked>,
    }
    const NAME: &str = "pylock.toml";
    // uv would prefer the versions of an earlier one.
    buildmend_host::files::remove_file(&uv.scratch.join(NAME))?;
    let own = [
        "compile",
        "--quiet",
        "--no-build-isolation",
        "--output-file",
        NAME,
    ]
    .map(String::from);
    Ok(match uv.pip(&[&own, arguments].concat(), call)? {
        Ok(_) => {
            Ok(parse_toml::<Lock>(NAME, &fs_err::read_to_string(uv.scratch.join(NAME))?)?.packages)
        }
        Err(release) => Err(release),
    })
}

impl Locked {
    pub(crate) fn release(&self) -> Release {
        Release {
            name: self.name.clone(),
            version: self.version.clone(),
        }
    }

    pub(crate) fn needs_a_build(&self) -> bool {
        self.sdist.is_some() && self.wheel().is_none()
    }

    /// The one that is most particular to the Python.
    pub(crate) fn wheel(&self) -> Option<&File> {
        let rank =
            |file: &&File| ["-none-any.", "-none-", "-abi3-"].map(|tag| !file.name().contains(tag));
        self.archive
            .as_ref()
            .or_else(|| self.wheels.iter().max_by_key(rank))
    }
}

impl File {
    fn name(&self) -> String {
        let url = self
            .url
            .as_deref()
            .and_then(|url| url.split(['?', '#']).next());
        let place = url
            .or(self.path.as_deref().map(Utf8Path::as_str))
            .unwrap_or_default();
        place
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .replace("%2B", "+")
            .replace("%2b", "+")
            .replace("%21", "!")
    }

    /// A copy of it on this machine.
    pub(crate) fn obtain(&self, uv: &Uv, reporter: &Reporter) -> Result<Utf8PathBuf> {
        let Some(url) = self.url.as_deref().and_then(|url| Url::parse(url).ok()) else {
            return Ok(uv.scratch.join(self.path.as_deref().unwrap_or("".into())));
        };
        if let Some(path) = url.to_file_path().ok().filter(|_| url.scheme() == "file") {
            return Ok(
                Utf8PathBuf::try_from(path).map_err(camino::FromPathBufError::into_io_error)?
            );
        }
        let copy = uv.scratch.join("downloaded").join(self.name());
        fs_err::create_dir_all(uv.scratch.join("downloaded"))?;
        let http = Http::new(uv.indexes.server_of(&url)?, reporter)?;
        let found = http.download(&url, self.hashes.sha256.as_deref(), &copy)?;
        found.map(|_| copy).ok_or_else(|| {
            Error::unreachable(
                &http.registry.name,
                &format!("it does not serve {}", self.name()),
            )
        })
    }
}
