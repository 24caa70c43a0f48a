//! Unpacks a trial's parcels in a worker's home.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use buildmend_model::{Error, Result, Task, Toolchain, Watch, names};
use buildmend_provision::{Home, archive, files, owned};
use camino::{Utf8Component, Utf8PathBuf};

use super::packing::Packed;
use super::{Local, Luggage, PARCELS, Parcel, Renaming, relocate};
use crate::Bucket;

const KEPT_UNUSED: Duration = Duration::from_hours(24);

/// Points `task` at this machine's copies.
pub(crate) fn receive(
    task: &mut Task,
    luggage: &Luggage,
    bucket: &Bucket,
    home: &Home,
    watch: &Watch,
) -> Result<Renaming> {
    let mut renaming = Renaming::default();
    for request in [&mut task.from, &mut task.to] {
        let mut seen_at = BTreeMap::new();
        relocate(request, |local| {
            let text = local.text();
            let parcel = luggage.get(&text).filter(|parcel| parcel.is_well_formed());
            let parcel = parcel.ok_or_else(|| lost(bucket, &text))?;
            let path = unpack(parcel, bucket, home, watch)?.join(&parcel.within);
            if let Local::Toolchain(_) = local {
                renaming.add(Toolchain::Path(path.clone()).to_string(), text);
                // Nothing can be mounted within the base's `/usr`.
                if !parcel.origin.starts_with("/usr/") {
                    seen_at.insert(path.clone(), parcel.origin.clone().into());
                }
            }
            renaming.add(path.to_string(), parcel.origin.clone());
            Ok(path)
        })?;
        request.seen_at = seen_at;
    }
    Ok(renaming)
}

impl Parcel {
    fn is_well_formed(&self) -> bool {
        names::is_sha256(&self.sha256) && self.within.components().all(|part| matches!(part, Utf8Component::Normal(_)))
    }
}

fn unpack(parcel: &Parcel, bucket: &Bucket, home: &Home, watch: &Watch) -> Result<Utf8PathBuf> {
    let folder = home.folder(PARCELS)?.canonicalize_utf8()?.join(&parcel.sha256);
    files::make_once(&folder, watch, |partial| {
        let packed = bucket.outage.endure(watch, async || Packed::fetch(bucket, home, &parcel.sha256).await)?;
        archive::unpack(packed.ok_or_else(|| lost(bucket, &parcel.origin))?.path()?, partial, watch)
    })?;
    fs_err::File::open(&folder)?.file().set_modified(SystemTime::now())?;
    Ok(folder)
}

fn lost(bucket: &Bucket, what: &str) -> Error {
    let message = format!("{} has no whole copy of {what}", bucket.address());
    Error::machine(message, "give every machine the same AWS_ENDPOINT_URL, and run the experiment again")
}

/// Removes the parcels that no trial has used for a day, with their locks and what a kill left of others.
pub(crate) fn remove_unused(home: &Home) -> Result<()> {
    let entries = owned::entries(home, &[PARCELS]).into_iter();
    for entry in entries.filter(|entry| !files::is_younger_than(entry, KEPT_UNUSED)) {
        if entry.is_dir() { files::remove_at_once(&entry) } else { files::remove_file(&entry) }?;
    }
    Ok(())
}
