//! Downloaded files, kept under their hashes.

use std::time::Duration;

use buildmend_host::files;
use buildmend_network::registries;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Reason;
use crate::upstream::{Answer, Upstream};

const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

/// What an address gave the last time.
#[derive(Serialize, Deserialize)]
struct Seen {
    sha256: String,
    tag: Option<String>,
}

/// The hash of what `url` holds, which is then in the store. With `recorded`, nothing else will do.
pub(crate) fn fetch(
    upstream: &Upstream,
    scratch: &Utf8PathBuf,
    url: &Url,
    recorded: Option<&str>,
) -> Result<String, Reason> {
    let is_kept = |hash: &str| files::sha256_of_file(upstream.folder.join(hash)).is_ok_and(|actual| actual == hash);
    if let Some(hash) = recorded.filter(|hash| is_kept(hash)) {
        return Ok(hash.into());
    }
    let note = upstream.folder.join(format!("{}.json", files::hash_of(&("download", url.as_str()))));
    let seen = files::read_json::<Seen>(&note).filter(|seen| recorded.is_none() && is_kept(&seen.sha256));
    if let Some(seen) = seen.as_ref().filter(|_| registries::is_offline()) {
        return Ok(seen.sha256.clone());
    }
    let mut pauses = PAUSES.into_iter().filter(|_| !registries::is_offline());
    let (file, answer) = loop {
        // It gets its name only when it is whole.
        let mut file = tempfile::NamedTempFile::new_in(scratch)?;
        match (upstream.get(url, seen.as_ref().and_then(|seen| seen.tag.as_deref()), &mut file), pauses.next()) {
            (Err(reason), Some(pause)) if reason.may_pass() => upstream.reporter.pause(pause)?,
            (answer, _) => break (file, answer?),
        }
    };
    let tag = match (answer, seen) {
        (Answer::Unchanged, Some(seen)) => return Ok(seen.sha256),
        (Answer::Body(tag), _) => tag,
        (Answer::Unchanged, None) => None,
    };
    let sha256 = files::sha256_of_file(file.path())?;
    if let Some(recorded) = recorded.filter(|recorded| *recorded != sha256) {
        return Err(Reason::Changed(format!("it has the hash {sha256}, and had {recorded}")));
    }
    file.persist(upstream.folder.join(&sha256)).map_err(|error| error.error)?;
    files::write_json(&note, &Seen { sha256: sha256.clone(), tag })?;
    Ok(sha256)
}
