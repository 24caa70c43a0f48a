//! Packs what is local to the submitter, and puts it in the bucket.

use std::collections::BTreeMap;

use buildmend_bucket::Bucket;
use buildmend_build::Snapshot;
use buildmend_model::{Error, Event, Reporter, Result, Secrets, Source, Task};
use buildmend_provision::{Provisioner, identity};
use camino::{Utf8Path, Utf8PathBuf};

use super::packing::Packer;
use super::trees::{self, Tree};
use super::{InputArchive, Inputs, Local, relocate};

/// A task is kept in a queue, and runs on other people's machines.
pub fn refuse_secrets(secrets: &Secrets) -> Result<()> {
    secrets.names().next().map_or(Ok(()), |name| {
        let message = format!("{name} is a secret, and a farm would store it");
        Err(Error::input(
            message,
            "run this experiment without --farm; if it is no secret, give it another name",
        ))
    })
}

pub(crate) struct Sender<'a> {
    provisioner: &'a Provisioner,
    bucket: &'a Bucket,
    reporter: &'a Reporter,
    /// The last trial's, which the next mostly shares.
    sent: Inputs,
    /// The bases and toolchains that cannot be sent. Finding one too large takes minutes, and every trial names it.
    refused: BTreeMap<String, Error>,
}

impl<'a> Sender<'a> {
    pub(crate) fn new(
        provisioner: &'a Provisioner,
        bucket: &'a Bucket,
        reporter: &'a Reporter,
    ) -> Self {
        Self {
            provisioner,
            bucket,
            reporter,
            sent: Inputs::new(),
            refused: BTreeMap::new(),
        }
    }

    /// An `Error::Input` is this trial's alone: what it names is missing or cannot be read.
    pub(crate) fn send(&mut self, task: &Task) -> Result<Inputs> {
        refuse_secrets(&task.to.secret_env)?;
        let mut inputs = Inputs::new();
        for mut request in [task.from.clone(), task.to.clone()] {
            relocate(&mut request, |local| {
                let text = local.text();
                let input = match inputs.get(&text).or(self.sent.get(&text)) {
                    Some(input) => input.clone(),
                    None => self.send_unless_refused(&local)?,
                };
                inputs.insert(text, input);
                Ok(Utf8PathBuf::new())
            })?;
        }
        self.sent.clone_from(&inputs);
        Ok(inputs)
    }

    fn send_unless_refused(&mut self, local: &Local<'_>) -> Result<InputArchive> {
        if let Some(refusal) = self.refused.get(&local.text()) {
            return Err(refusal.clone());
        }
        self.send_one(local).inspect_err(|error| {
            if !matches!(local, Local::Source(_)) {
                self.refused.insert(local.text(), error.clone());
            }
        })
    }

    fn send_one(&self, local: &Local<'_>) -> Result<InputArchive> {
        self.reporter
            .send(Event::Working(&format!("sending {}", local.text())));
        let mut packer = Packer::new(&self.provisioner.home)?;
        let (within, origin) = match local {
            Local::Source(Source::Path(archive)) if archive.is_file() => {
                self.add(&mut packer, archive, Tree::Plain)?
            }
            Local::Source(source) => self.add_source(&mut packer, source)?,
            Local::Base(path) => self.add(&mut packer, path, Tree::Base)?,
            Local::Toolchain(toolchain) => {
                let folder = identity::folder_of(toolchain, self.provisioner.platform)?;
                self.add(&mut packer, &folder, Tree::Toolchain)?
            }
        };
        let packed = packer.finish()?;
        self.bucket
            .outage
            .retry(self.reporter, async || packed.send(self.bucket).await)?;
        Ok(InputArchive {
            sha256: packed.sha256,
            within,
            origin,
        })
    }

    fn add(
        &self,
        packer: &mut Packer,
        path: &Utf8Path,
        kind: Tree,
    ) -> Result<(Utf8PathBuf, String)> {
        let real = path.canonicalize_utf8();
        let real = real.map_err(|error| {
            Error::input(format!("cannot open {path}: {error}"), "check the path")
                .with_source(error)
        })?;
        let name = Utf8Path::new(path.file_name().unwrap_or("root"));
        trees::add(packer, &real, name, kind, self.reporter)?;
        Ok((name.into(), path.to_string()))
    }

    /// Just what a build on this machine would see of it.
    fn add_source(&self, packer: &mut Packer, source: &Source) -> Result<(Utf8PathBuf, String)> {
        let snapshot = Snapshot::take(self.provisioner, source)?;
        // A project that does not name itself is called after its folder.
        let top = Utf8Path::new(
            Utf8Path::new(&snapshot.name)
                .file_name()
                .unwrap_or("project"),
        );
        trees::add(packer, &snapshot.folder, top, Tree::Plain, self.reporter)?;
        Ok((
            top.components()
                .chain(snapshot.subdirectory.components())
                .collect(),
            snapshot.exact.to_string(),
        ))
    }
}
