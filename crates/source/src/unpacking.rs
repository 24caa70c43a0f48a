//! A source that comes as an archive.

use buildmend_host::{archive, files};
use buildmend_model::{Result, Source};
use buildmend_provision::Provisioner;
use camino::Utf8Path;

use crate::git_directory;
use crate::obtained::Obtained;

/// Unpacks an archive, without the one folder that most keep everything in.
pub(crate) fn unpack(
    provisioner: &Provisioner,
    source: &Source,
    archive: &Utf8Path,
    into: &Utf8Path,
) -> Result<Obtained> {
    let unpacked = into.with_extension("unpacked");
    archive::unpack(archive, &unpacked, &provisioner.reporter)?;
    let mut names = files::names_in(&unpacked);
    names.retain(|name| {
        !["__MACOSX", "pax_global_header"].contains(&name.as_str()) && !name.starts_with("._")
    });
    let name = match names.as_slice() {
        [only] if unpacked.join(only).symlink_metadata()?.is_dir() => {
            fs_err::rename(unpacked.join(only), into)?;
            only.clone()
        }
        _ => {
            fs_err::rename(&unpacked, into)?;
            source
                .to_string()
                .split('?')
                .next()
                .unwrap_or_default()
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .into()
        }
    };
    git_directory::remove_credentials(into, &provisioner.reporter)?;
    Ok(Obtained::new(
        source.clone(),
        &name,
        files::sha256_of_file(archive)?,
        into,
    ))
}
