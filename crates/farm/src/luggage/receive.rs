//! Unpacks a trial's parcels in a worker's home.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, SystemTime};

use buildmend_model::{Error, Result, Task, Toolchain, Watch, names};
use buildmend_provision::{Home, archive, files};
use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::packing::Packed;
use super::{Local, Luggage, PARCELS, Parcel, relocate};
use crate::Bucket;

const KEPT_UNUSED: Duration = Duration::from_hours(24);

/// Turns a worker's paths back into the submitter's, so that a record reads and replays as one made there.
#[derive(Default)]
pub(crate) struct Renaming(Vec<(String, String)>);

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
                renaming.0.push((Toolchain::Path(path.clone()).to_string(), text));
                // Nothing can be mounted within the base's `/usr`.
                seen_at.extend(
                    (!parcel.origin.starts_with("/usr/")).then(|| (path.clone(), parcel.origin.clone().into())),
                );
            }
            renaming.0.push((path.to_string(), parcel.origin.clone()));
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

/// Removes the parcels that no trial has used for a day.
pub(crate) fn sweep(home: &Home) -> Result<()> {
    let all = home.path().join(PARCELS);
    for folder in files::names_in(&all).iter().filter(|name| names::is_sha256(name)).map(|name| all.join(name)) {
        if !files::is_younger_than(&folder, KEPT_UNUSED) {
            remove(&folder)?;
        }
    }
    Ok(())
}

/// It is renamed first, so that a kill leaves no half of a parcel under its name.
fn remove(folder: &Utf8Path) -> io::Result<()> {
    let (lock, partial) = (folder.with_extension("lock"), folder.with_extension("partial"));
    let Some(_alone) = files::Lock::try_take(&lock)? else { return Ok(()) };
    files::remove_tree(&partial)?;
    fs_err::rename(folder, &partial)?;
    files::remove_tree(&partial)?;
    fs_err::remove_file(lock)
}

impl Renaming {
    pub(crate) fn apply<T: Serialize + DeserializeOwned>(&self, document: T) -> Result<T> {
        if self.0.is_empty() {
            return Ok(document);
        }
        let mut value = serde_json::to_value(document).map_err(io::Error::from)?;
        self.rename(&mut value);
        Ok(serde_json::from_value(value).map_err(io::Error::from)?)
    }

    fn rename(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.0.iter().for_each(|(here, there)| *text = text.replace(here, there)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.rename(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.rename(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}
