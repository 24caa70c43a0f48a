//! Downloaded files, kept under their hashes.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use buildmend_host::files;
use buildmend_network::registries;
use camino::Utf8Path;
use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use url::Url;

use crate::Reason;
use crate::transfer::{Body, Stored, Transfer};
use crate::upstream::{Answer, Headers, Upstream};

const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

/// What an address gave the last time.
#[derive(Serialize, Deserialize)]
struct Seen {
    sha256: String,
    etag: Option<String>,
    encoding: Option<String>,
}

/// One address, on its way into the store.
pub(crate) struct Fetch<'f> {
    pub(crate) upstream: &'f Upstream,
    pub(crate) scratch: &'f Utf8Path,
    pub(crate) url: &'f Url,
    /// If there is one, nothing else will do.
    pub(crate) recorded: Option<Stored>,
    pub(crate) transfer: &'f Transfer,
}

impl Fetch<'_> {
    pub(crate) fn run(&self) -> Result<Stored, Reason> {
        let store = &self.upstream.folder;
        let is_kept =
            |hash: &str| files::sha256_of_file(store.join(hash)).is_ok_and(|actual| actual == hash);
        if let Some(recorded) = self
            .recorded
            .as_ref()
            .filter(|recorded| is_kept(&recorded.sha256))
        {
            return Ok(recorded.clone());
        }
        let note = store.join(format!(
            "{}.json",
            files::hash_of(&("download", self.url.as_str()))
        ));
        let seen = files::read_json::<Seen>(&note)
            .filter(|seen| self.recorded.is_none() && is_kept(&seen.sha256));
        let etag = seen.as_ref().and_then(|seen| seen.etag.clone());
        let last = seen.map(
            |Seen {
                 sha256, encoding, ..
             }| Stored { sha256, encoding },
        );
        if registries::is_offline()
            && let Some(last) = last
        {
            return Ok(last);
        }
        let (file, Answer::Body(headers)) = self.with_retries(etag.as_deref())? else {
            return last.ok_or(Reason::Status(304));
        };
        let (file, stored) = self.checked(file, &headers)?;
        file.persist(store.join(&stored.sha256))
            .map_err(|error| error.error)?;
        // The tag stands for the bytes as they were sent.
        if stored.encoding == headers.encoding {
            let Stored { sha256, encoding } = stored.clone();
            files::write_json(
                &note,
                &Seen {
                    sha256,
                    etag: headers.etag,
                    encoding,
                },
            )?;
        }
        Ok(stored)
    }

    fn with_retries(&self, etag: Option<&str>) -> Result<(NamedTempFile, Answer), Reason> {
        for pause in PAUSES {
            match self.try_once(etag) {
                // `Upstream` has already waited for a busy server.
                Err(reason)
                    if reason.may_pass()
                        && reason != Reason::Status(429)
                        && self.upstream.is_worth_asking() =>
                {
                    self.transfer.set_body(None);
                    self.upstream.reporter.pause(pause)?;
                }
                settled => return settled,
            }
        }
        self.try_once(etag)
    }

    fn try_once(&self, etag: Option<&str>) -> Result<(NamedTempFile, Answer), Reason> {
        // It gets its name only when it is whole.
        let mut file = NamedTempFile::new_in(self.scratch)?;
        let readable = Arc::new(file.reopen()?);
        let answer = self
            .upstream
            .get(self.url, etag, &mut file, |headers, received| {
                if self
                    .recorded
                    .as_ref()
                    .is_none_or(|recorded| recorded.encoding == headers.encoding)
                {
                    let (file, encoding) = (Arc::clone(&readable), headers.encoding.clone());
                    self.transfer.set_body(Some(Body {
                        file,
                        received,
                        length: headers.length,
                        encoding,
                    }));
                }
            })?;
        Ok((file, answer))
    }

    fn checked(
        &self,
        file: NamedTempFile,
        headers: &Headers,
    ) -> Result<(NamedTempFile, Stored), Reason> {
        let sha256 = files::sha256_of_file(file.path())?;
        let Some(recorded) = self.recorded.clone() else {
            return Ok((
                file,
                Stored {
                    sha256,
                    encoding: headers.encoding.clone(),
                },
            ));
        };
        if recorded.sha256 == sha256 {
            return Ok((file, recorded));
        }
        // The record may be of what the encoding holds.
        if recorded.encoding.is_none() && headers.encoding.as_deref() == Some("gzip") {
            let mut decoded = NamedTempFile::new_in(self.scratch)?;
            let (room, _) = self.upstream.room();
            let is_decoded = io::copy(
                &mut MultiGzDecoder::new(file.reopen()?).take(room),
                &mut decoded,
            )
            .is_ok();
            if is_decoded && files::sha256_of_file(decoded.path())? == recorded.sha256 {
                return Ok((decoded, recorded));
            }
        }
        Err(Reason::Changed(format!(
            "it has the hash {sha256}, and had {}",
            recorded.sha256
        )))
    }
}
