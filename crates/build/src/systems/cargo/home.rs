//! A build's own Cargo home: of all that the shared one has downloaded, only what its lockfile names.

use std::io::{self, ErrorKind};

use buildmend_host::files;
use buildmend_model::Result;
use buildmend_provision::Provisioner;
use camino::Utf8Path;
use walkdir::WalkDir;

use super::downloads::{self, Package};
use buildmend_source::index_path;

/// Fills `own` for `lockfile`, unless an earlier round has.
pub(super) fn fill(provisioner: &Provisioner, lockfile: &str, own: &Utf8Path) -> Result<()> {
    let (shared, stamp, hash) = (
        provisioner.home.path().join("cargo"),
        own.join(".lockfile"),
        files::sha256(lockfile),
    );
    if fs_err::read_to_string(&stamp).is_ok_and(|filled_for| filled_for == hash) {
        return Ok(());
    }
    files::empty_folder(own)?;
    // Cargo takes this lock even where it can only read.
    fs_err::write(own.join(".package-cache"), "")?;
    let (packages, commits) = (
        downloads::named_in(lockfile),
        downloads::commits_in(lockfile),
    );
    if !packages.is_empty() || !commits.is_empty() {
        let _alone = downloads::cargos_lock(provisioner)?;
        let homes = Homes {
            shared: &shared,
            own,
        };
        for registry in files::names_in(&shared.join("registry/cache")) {
            homes.add_registry(&registry, &packages)?;
        }
        homes.add_repositories(&commits)?;
    }
    Ok(fs_err::write(stamp, hash)?)
}

struct Homes<'a> {
    shared: &'a Utf8Path,
    own: &'a Utf8Path,
}

impl Homes<'_> {
    /// An archive whose checksum is not the lockfile's has been removed by now, so a name cannot fetch another's crate.
    fn add_registry(&self, registry: &str, packages: &[Package]) -> io::Result<()> {
        let mut is_used = false;
        for Package { name, version, .. } in
            packages.iter().filter(|package| package.checksum.is_some())
        {
            if self.link(&format!("registry/cache/{registry}/{name}-{version}.crate"))? {
                self.link(&format!("registry/src/{registry}/{name}-{version}"))?;
                is_used = true;
            }
        }
        let index = format!("registry/index/{registry}");
        if !is_used {
            return Ok(());
        }
        self.link(&format!("{index}/.git"))?;
        // Cargo rewrites these in place, so a link could be found empty in the middle of another build's fetch.
        let entries = packages
            .iter()
            .map(|package| format!(".cache/{}", index_path(&package.name)));
        for path in entries
            .chain(["config.json".into()])
            .map(|name| format!("{index}/{name}"))
        {
            match fs_err::read(self.shared.join(&path)) {
                // It is another registry's crate.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                entry => files::write_whole(&self.own.join(path), entry?)?,
            }
        }
        Ok(())
    }

    /// A checkout is named after the start of its commit.
    fn add_repositories(&self, commits: &[String]) -> io::Result<()> {
        for repository in files::names_in(&self.shared.join("git/checkouts")) {
            let mut checkouts =
                files::names_in(&self.shared.join("git/checkouts").join(&repository));
            checkouts.retain(|start| commits.iter().any(|commit| commit.starts_with(start)));
            for checkout in &checkouts {
                self.link(&format!("git/checkouts/{repository}/{checkout}"))?;
            }
            if !checkouts.is_empty() {
                self.link(&format!("git/db/{repository}"))?;
            }
        }
        Ok(())
    }

    /// Makes hard links to a file or to a tree's files, which no build can write through. False if it is absent.
    fn link(&self, path: &str) -> io::Result<bool> {
        let (from, to) = (self.shared.join(path), self.own.join(path));
        if !from.exists() {
            return Ok(false);
        }
        fs_err::create_dir_all(to.parent().unwrap_or(&to))?;
        let mut folders = Vec::new();
        // That file holds the address that was fetched, with any login.
        for entry in WalkDir::new(&from)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != "FETCH_HEAD")
        {
            let entry = entry?;
            let within = entry.path().strip_prefix(&from).unwrap_or(entry.path());
            let target: std::path::PathBuf = to
                .as_std_path()
                .components()
                .chain(within.components())
                .collect();
            if entry.file_type().is_dir() {
                fs_err::create_dir(&target)?;
                folders.push((target, entry.metadata()?.modified()?));
            } else if entry.file_type().is_symlink() {
                fs_err::os::unix::fs::symlink(fs_err::read_link(entry.path())?, target)?;
            } else if std::fs::hard_link(entry.path(), &target).is_err() {
                fs_err::copy(entry.path(), &target)?;
                std::fs::File::open(target)?.set_modified(entry.metadata()?.modified()?)?;
            }
        }
        // A build script that watches a folder would run again if that were newer than its output.
        folders
            .into_iter()
            .try_for_each(|(folder, time)| std::fs::File::open(folder)?.set_modified(time))
            .map(|()| true)
    }
}
