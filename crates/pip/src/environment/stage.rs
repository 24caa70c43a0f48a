//! A prefix that uv installs into, in place of the environment.
//!
//! It starts with a stub of each package that the environment sees, so that uv chooses as it would there. That takes in
//! the system's packages, which uv by itself would overlook and install again.

use std::collections::{BTreeSet, HashSet};
use std::io;

use buildmend_host::files;
use buildmend_model::{Result, names};
use camino::{Utf8Path, Utf8PathBuf};
use fs_err::os::unix::fs::symlink;
use pep508_rs::pep440_rs::Version;

use super::{Distribution, Layout, record};
use crate::builds::Order;
use crate::provenance::{DIRECT_URL, UV_STAMP};

/// A file by which a stub is known.
const MARK: &str = "buildmend-stub";
/// Beside the metadata, uv judges by these whether a package is the one that is wanted.
const JUDGED_BY: [&str; 4] = ["WHEEL", DIRECT_URL, UV_STAMP, "uv_build.json"];

pub(crate) struct Stage {
    pub(crate) root: Utf8PathBuf,
    pub(crate) site: Utf8PathBuf,
}

impl Stage {
    pub(crate) fn new(
        root: Utf8PathBuf,
        layout: &Layout,
        installed: &[Distribution],
    ) -> Result<Self> {
        let site = root.join(&layout.staged_purelib);
        fs_err::create_dir_all(&site)?;
        if layout.staged_platlib != layout.staged_purelib {
            let platlib = root.join(&layout.staged_platlib);
            fs_err::create_dir_all(platlib.parent().unwrap_or(&root))?;
            symlink(&site, platlib)?;
        }
        let stage = Self { root, site };
        let own: BTreeSet<&str> = installed
            .iter()
            .filter(|each| !each.is_inherited)
            .map(|each| each.name.as_str())
            .collect();
        for distribution in installed {
            let is_readable = names::is_package(&distribution.name)
                && distribution.version.parse::<Version>().is_ok();
            let is_a_second_copy =
                distribution.is_inherited && own.contains(distribution.name.as_str());
            if is_readable && !is_a_second_copy {
                stage.add_stub(distribution)?;
            }
        }
        Ok(stage)
    }

    fn add_stub(&self, distribution: &Distribution) -> io::Result<()> {
        let name = format!(
            "{}-{}.dist-info",
            distribution.name.replace('-', "_"),
            distribution.version
        );
        let stub = self.site.join(&name);
        fs_err::create_dir_all(&stub)?;
        fs_err::write(stub.join("METADATA"), &distribution.headers)?;
        fs_err::write(stub.join(MARK), "")?;
        let mut files = vec!["METADATA", MARK, "RECORD"];
        for file in JUDGED_BY {
            if let Ok(bytes) = std::fs::read(distribution.info.join(file)) {
                fs_err::write(stub.join(file), bytes)?;
                files.push(file);
            }
        }
        let rows: String = files
            .iter()
            .map(|file| format!("{name}/{file},,\n"))
            .collect();
        fs_err::write(stub.join("RECORD"), rows)
    }

    /// Removes the stubs, and gives what uv has installed.
    pub(crate) fn finish(&self) -> Result<Vec<Distribution>> {
        for name in files::names_in(&self.site) {
            if self.site.join(&name).join(MARK).is_file() {
                files::remove_tree(self.site.join(name))?;
            }
        }
        let mut new = Distribution::all_in(&self.site);
        // A wheel may carry an `.egg-info` among its files.
        new.retain(|each| each.info.join("RECORD").is_file());
        new.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(new)
    }

    /// Takes files out of a staged package, and adds others. Each is named by its whole path.
    pub(crate) fn edit(
        &self,
        package: &Distribution,
        removed: &HashSet<Utf8PathBuf>,
        added: &[(Utf8PathBuf, Vec<u8>)],
    ) -> Result<()> {
        let list = package.info.join("RECORD");
        let mut rows = record::read(&list)?;
        rows.retain(|row| {
            let file = record::resolved(&self.site, &row.path);
            !removed.contains(&file) && added.iter().all(|(new, _)| *new != file)
        });
        for file in removed {
            files::remove_file(file)?;
        }
        for (file, contents) in added {
            files::write_whole(file, contents)?;
            rows.push(record::Row::new(
                record::relative(&self.site, file),
                contents,
            ));
        }
        Ok(files::write_whole(&list, record::to_bytes(&rows)?)?)
    }

    /// Has a package that was built here name its source, and not the passing wheel that it was unpacked from.
    pub(crate) fn note_origin(&self, package: &Distribution, order: &Order) -> Result<()> {
        let stale = JUDGED_BY[1..].iter().map(|name| package.info.join(name));
        let mut added = Vec::new();
        if let Some(direct_url) = &order.direct_url {
            let text = serde_json::to_vec(direct_url).map_err(io::Error::from)?;
            added.push((package.info.join(DIRECT_URL), text));
        }
        if let Some(stamp) = &order.uv_stamp {
            added.push((package.info.join(UV_STAMP), stamp.clone()));
        }
        self.edit(package, &stale.collect(), &added)
    }

    /// Makes a staged package right for its place in the environment. Gives its files, from the top of the stage.
    pub(super) fn adapt(
        &self,
        layout: &Layout,
        package: &Distribution,
    ) -> Result<Vec<Utf8PathBuf>> {
        let list = package.info.join("RECORD");
        let (mut rows, mut staged_files) = (Vec::new(), Vec::new());
        for mut row in record::read(&list)? {
            let file = record::resolved(&self.site, &row.path);
            let Ok(staged) = file.strip_prefix(&self.root) else {
                continue;
            };
            if staged.starts_with("bin")
                && let Some(script) = mended_relocatable_script(&file)
            {
                fs_err::write(&file, &script)?;
                row.set_contents(script.as_bytes());
            }
            row.path = record::relative(&layout.purelib, &layout.place_of(staged));
            rows.push(row);
            staged_files.push(staged.to_owned());
        }
        files::write_whole(&list, record::to_bytes(&rows)?)?;
        Ok(staged_files)
    }

    /// Links the packages that stay beside the new ones, whose libraries may look for them at `$ORIGIN/..`.
    pub(crate) fn link_neighbours(&self, layout: &Layout) -> Result<()> {
        for name in files::names_in(&layout.purelib) {
            let (own, link) = (layout.purelib.join(&name), self.site.join(&name));
            let is_metadata = name.ends_with("-info") || name == "__pycache__";
            if own.is_dir() && !is_metadata && link.symlink_metadata().is_err() {
                symlink(own, link)?;
            }
        }
        Ok(())
    }
}

/// In a relocatable venv a script finds Python from its own folder. uv gives it the way from the stage.
fn mended_relocatable_script(file: &Utf8Path) -> Option<String> {
    const OWN_FOLDER: &str = "#!/bin/sh\n'''exec' \"$(dirname -- \"$(realpath -- \"$0\")\")\"/'";
    let text = std::fs::read_to_string(file).ok()?;
    let (python, rest) = text.strip_prefix(OWN_FOLDER)?.split_once("' \"$0\"")?;
    let name = Utf8Path::new(python).file_name()?;
    Some(format!("{OWN_FOLDER}{name}' \"$0\"{rest}"))
}
