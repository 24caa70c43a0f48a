//! Unpacks a trial's input archives in a worker's home.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use buildmend_bucket::Bucket;
use buildmend_host::{archive, files};
use buildmend_model::{Error, Reporter, Result, Task, Toolchain, names};
use buildmend_provision::{Home, owned};
use camino::{Utf8Component, Utf8PathBuf};

use super::packing::Packed;
use super::{INPUT_ARCHIVES, InputArchive, Inputs, Local, Renaming, relocate};

const KEPT_UNUSED: Duration = Duration::from_hours(24);

/// Points `task` at this machine's copies.
pub(crate) fn receive(
    task: &mut Task,
    inputs: &Inputs,
    bucket: &Bucket,
    home: &Home,
    reporter: &Reporter,
) -> Result<Renaming> {
    let mut renaming = Renaming::default();
    for request in [&mut task.from, &mut task.to] {
        let mut seen_at = BTreeMap::new();
        relocate(request, |local| {
            let text = local.text();
            let input = inputs.get(&text).filter(|input| input.is_well_formed());
            let input = input.ok_or_else(|| lost(bucket, &text))?;
            let path = unpack(input, bucket, home, reporter)?.join(&input.within);
            if let Local::Toolchain(_) = local {
                renaming.add(Toolchain::Path(path.clone()).to_string(), text);
                // Nothing can be mounted within the base's `/usr`.
                if !input.origin.starts_with("/usr/") {
                    seen_at.insert(path.clone(), input.origin.clone().into());
                }
            }
            renaming.add(path.to_string(), input.origin.clone());
            Ok(path)
        })?;
        request.seen_at = seen_at;
    }
    Ok(renaming)
}

impl InputArchive {
    fn is_well_formed(&self) -> bool {
        names::is_sha256(&self.sha256)
            && self
                .within
                .components()
                .all(|part| matches!(part, Utf8Component::Normal(_)))
    }
}

fn unpack(
    input: &InputArchive,
    bucket: &Bucket,
    home: &Home,
    reporter: &Reporter,
) -> Result<Utf8PathBuf> {
    let folder = home
        .folder(INPUT_ARCHIVES)?
        .canonicalize_utf8()?
        .join(&input.sha256);
    files::make_once(&folder, reporter, |partial| {
        let packed = bucket.outage.retry(reporter, async || {
            Packed::fetch(bucket, home, &input.sha256).await
        })?;
        archive::unpack(
            packed.ok_or_else(|| lost(bucket, &input.origin))?.path()?,
            partial,
            reporter,
        )
    })?;
    fs_err::File::open(&folder)?
        .file()
        .set_modified(SystemTime::now())?;
    Ok(folder)
}

fn lost(bucket: &Bucket, what: &str) -> Error {
    let message = format!("{} has no whole copy of {what}", bucket.address());
    Error::machine(
        message,
        "give every machine the same AWS_ENDPOINT_URL, and run the experiment again",
    )
}

/// Removes the input archives that no trial has used for a day, with their locks and what a kill left of others.
pub(crate) fn remove_unused(home: &Home) -> Result<()> {
    let entries = owned::entries(home, &[INPUT_ARCHIVES]).into_iter();
    for entry in entries.filter(|entry| !files::is_younger_than(entry, KEPT_UNUSED)) {
        if entry.is_dir() {
            files::remove_at_once(&entry)
        } else {
            files::remove_file(&entry)
        }?;
    }
    Ok(())
}
