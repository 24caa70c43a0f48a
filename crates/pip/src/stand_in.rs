//! A stand-in for Python, through which uv gets what it could learn only by running a source's code.
//!
//! uv's `dependency-metadata` would do the same, but is written into the lock, which plain uv would then find stale.

use buildmend_host::files;
use buildmend_model::Result;
use buildmend_model::shell::quoted;
use camino::{Utf8Path, Utf8PathBuf};

use crate::provenance::UV_STAMP;
use crate::uv::Uv;

/// In uv's scratch folder.
pub(crate) const PYTHON: &str = "stand-in/python";

pub(crate) struct StandIn<'a> {
    uv: &'a Uv,
    folder: Utf8PathBuf,
    /// What uv is to be given.
    pub(crate) python: Utf8PathBuf,
}

impl<'a> StandIn<'a> {
    pub(crate) fn new(uv: &'a Uv, real: &Utf8Path) -> Result<Self> {
        let python = uv.scratch.join(PYTHON);
        let folder = python.parent().unwrap_or(&uv.scratch).to_owned();
        files::empty_folder(&folder)?;
        fs_err::create_dir(folder.join("answers"))?;
        fs_err::create_dir(folder.join("asked"))?;
        let script = folder.join("stand_in.py");
        fs_err::write(&script, include_str!("stand_in.py"))?;
        let (real, script) = (quoted(real.as_str()), quoted(script.as_str()));
        files::write_script(
            &python,
            &format!("#!/bin/sh\nexec {real} -I -S -B {script} \"$@\"\n"),
        )?;
        Ok(Self { uv, folder, python })
    }

    /// The folders whose metadata uv has asked for in vain since this was last called.
    pub(crate) fn take_questions(&self) -> Result<Vec<Utf8PathBuf>> {
        let (asked, mut folders) = (self.folder.join("asked"), Vec::new());
        for name in files::names_in(&asked) {
            folders.push(fs_err::read_to_string(asked.join(name))?.into());
        }
        files::empty_folder(&asked)?;
        Ok(folders)
    }

    pub(crate) fn answer(&self, source: &Utf8Path, metadata: &str) -> Result<()> {
        let file = self
            .folder
            .join("answers")
            .join(files::sha256(source.as_str()));
        Ok(fs_err::write(file, metadata)?)
    }

    /// What uv would note of the folder or archive `source`, if it built that now. None if it will not say.
    pub(crate) fn stamp(
        &self,
        source: &Utf8Path,
        name: &str,
        version: &str,
    ) -> Result<Option<Vec<u8>>> {
        let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n");
        fs_err::write(self.folder.join("answers/any"), metadata)?;
        let target = self.folder.join("stamped");
        files::empty_folder(&target)?;
        let address = url::Url::from_file_path(source).map(String::from);
        let requirement = format!("{name} @ {}", address.unwrap_or_default());
        let mut arguments = vec!["pip", "install", "--no-deps", "--no-build-isolation"];
        arguments.extend(["--no-cache", "--no-config", "--no-compile-bytecode"]);
        arguments.extend([
            "--python",
            self.python.as_str(),
            "--target",
            target.as_str(),
        ]);
        arguments.push(&requirement);
        if self.uv.run(&arguments)?.is_err() {
            return Ok(None);
        }
        let mut stamps = files::names_in(&target).into_iter();
        Ok(stamps.find_map(|name| std::fs::read(target.join(name).join(UV_STAMP)).ok()))
    }
}
