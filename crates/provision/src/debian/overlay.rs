//! Downloads Debian's packages, and unpacks them into a tree that can be laid over a base.

use std::collections::HashSet;

use buildmend_host::{cache, files};
use buildmend_model::{Error, Event, Origin, Package, Result};
use buildmend_network::registries;
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};

use super::apt::{REGISTRY, complaints};
use super::{Apt, alternatives};
use crate::{Environment, Provisioner};

/// Unpacks one package with `/lib`, `/bin` and `/sbin` merged into `usr/`, and keeps the list of its files, and its
/// install script to be read.
const UNPACK: &str = r#"set -e
mkdir -p "/unpacked/$1/files"
cd "/unpacked/$1/files"
for folder in bin sbin lib lib64; do mkdir -p "usr/$folder"; ln -s "usr/$folder" "$folder"; done
{ dpkg-deb --fsys-tarfile "/packages/$1.deb" || touch ../failed; } |
    tar -xv --keep-directory-symlink --no-same-owner >../listing
dpkg-deb --info "/packages/$1.deb" postinst >../install-script 2>/dev/null || true
[ ! -e ../failed ]"#;
/// Only the packages for `-m32` have it, and an overlay has it only with them.
const LIB32: &str = "lib32";
/// dpkg reads what is in here on top of its list of installed packages.
pub(crate) const DPKGS_JOURNAL: &str = "var/lib/dpkg/updates";
const UNPACK_ALL: &str =
    r#"script=$1; shift; printf '%s\n' "$@" | xargs -n 1 -P "$(nproc)" sh -c "$script" sh"#;

impl Apt<'_> {
    /// A folder that holds the files of `packages`, with their alternatives linked. No install script runs.
    /// Each round of a repair has a few more than the last, so a package is unpacked once, and its files are linked.
    pub(crate) fn overlay(&self, packages: &[Package]) -> Result<Utf8PathBuf> {
        let Provisioner { home, reporter, .. } = self.provisioner;
        let hashes: Vec<&str> = packages
            .iter()
            .map(|package| package.sha256.as_str())
            .collect();
        let overlay = home.folder("debian/overlays")?.join(files::hash_of(&(
            UNPACK,
            (LIB32, DPKGS_JOURNAL),
            alternatives::VERSION,
            &hashes,
        )));
        cache::keep(&overlay, reporter, |partial| {
            self.unpack(packages, &partial.join("new"))?;
            let mut scripts = String::new();
            fs_err::create_dir(partial.join("listings"))?;
            if packages
                .iter()
                .any(|package| self.unpacked(package).join("files").join(LIB32).is_dir())
            {
                fs_err::create_dir_all(partial.join("usr").join(LIB32))?;
                fs_err::os::unix::fs::symlink(format!("usr/{LIB32}"), partial.join(LIB32))?;
            }
            for package in packages {
                reporter.proceed()?;
                let unpacked = self.unpacked(package);
                link_tree(&unpacked.join("files"), partial)?;
                fs_err::copy(
                    unpacked.join("listing"),
                    partial.join(format!("listings/{}.deb", package.sha256)),
                )?;
                scripts.extend(files::read_contained(&unpacked, "install-script"));
            }
            files::write_whole(
                &partial.join("journal/0000"),
                self.entries_for_dpkg(packages),
            )?;
            alternatives::link(partial, &scripts)
        })?;
        Ok(overlay)
    }

    /// Scripts ask dpkg whether a package is installed, and in which version.
    fn entries_for_dpkg(&self, packages: &[Package]) -> String {
        let status =
            files::read_contained(&self.root.folder, "var/lib/dpkg/status").unwrap_or_default();
        let known: HashSet<&str> = status
            .lines()
            .filter_map(|line| line.strip_prefix("Package: "))
            .collect();
        let mut entries = String::new();
        for Package { name, version, .. } in packages {
            if !known.contains(name.as_str()) && !name.contains(':') {
                entries += &format!(
                    "Package: {name}\nStatus: install ok installed\nVersion: {version}\nArchitecture: all\n\
                     Maintainer: Debian\nDescription: {name}\n\n"
                );
            }
        }
        entries
    }

    fn unpacked(&self, package: &Package) -> Utf8PathBuf {
        self.provisioner
            .home
            .path()
            .join("debian/unpacked")
            .join(&package.sha256)
    }

    /// Unpacks those that are not so already, or are damaged. `scratch` is a path on the same disk.
    fn unpack(&self, packages: &[Package], scratch: &Utf8Path) -> Result<()> {
        let Provisioner { home, reporter, .. } = self.provisioner;
        let mut new = Vec::new();
        for package in packages {
            new.extend(
                (!cache::is_kept(&self.unpacked(package), reporter)?).then(|| package.clone()),
            );
        }
        if new.is_empty() {
            return Ok(());
        }
        self.download(&new)?;
        reporter.send(Event::Working("unpacking packages"));
        fs_err::create_dir_all(scratch.join("tmp"))?;
        let mut environment = Environment::sealed(self.root.mounts(None));
        environment.mounts.extend([
            Mount::read_only(home.folder("debian/packages")?, "/packages"),
            Mount::writable(scratch, "/unpacked"),
            Mount::writable(scratch.join("tmp"), "/tmp"),
        ]);
        let command = ["sh", "-c", UNPACK_ALL, "sh", UNPACK].into_iter();
        let job = environment.job(command.chain(new.iter().map(|package| package.sha256.as_str())));
        let finished = self.provisioner.sandbox()?.run(&job, reporter)?;
        if !finished.passed() {
            let message = format!(
                "cannot unpack Debian's packages: {}",
                finished.text().trim()
            );
            return Err(Error::machine(
                message,
                "check that the disk under BUILDMEND_HOME has room",
            ));
        }
        home.folder("debian/unpacked")?;
        for package in &new {
            cache::keep(&self.unpacked(package), reporter, |partial| {
                Ok(fs_err::rename(scratch.join(&package.sha256), partial)?)
            })?;
        }
        Ok(files::remove_tree(scratch)?)
    }

    pub(crate) fn missing<'p>(&self, packages: &'p [Package]) -> Vec<&'p Package> {
        packages
            .iter()
            .filter(|package| !self.cached(package).is_file())
            .collect()
    }

    fn cached(&self, package: &Package) -> Utf8PathBuf {
        self.provisioner
            .home
            .path()
            .join(format!("debian/packages/{}.deb", package.sha256))
    }

    fn download(&self, packages: &[Package]) -> Result<()> {
        let Provisioner { home, reporter, .. } = self.provisioner;
        home.folder("debian/packages")?;
        for package in packages {
            if files::sha256_of_file(self.cached(package)).is_ok_and(|hash| hash != package.sha256)
            {
                fs_err::remove_file(self.cached(package))?;
            }
        }
        let missing = self.missing(packages);
        let Some(first) = missing.first() else {
            return Ok(());
        };
        registries::need_network(&format!("{} {} from {REGISTRY}", first.name, first.version))?;
        let _lock = self.refresh()?;
        let bytes = missing.iter().map(|package| package.size).sum();
        reporter.send(Event::DownloadStarted {
            origin: Origin::Debian,
            packages: missing.len(),
            bytes,
        });
        let incoming = self.state.join("incoming");
        files::empty_folder(&incoming)?;
        let versions = missing
            .iter()
            .map(|package| format!("{}={}", package.name, package.version));
        let arguments: Vec<String> = ["download".into()].into_iter().chain(versions).collect();
        let finished = self.apt_get("", &arguments, Some("/apt/incoming".into()));
        reporter.send(Event::DownloadFinished);
        let finished = finished?;
        for name in files::names_in(&incoming) {
            let hash = files::sha256_of_file(incoming.join(&name))?;
            if let Some(package) = missing.iter().find(|package| package.sha256 == hash) {
                fs_err::rename(incoming.join(name), self.cached(package))?;
            }
        }
        let (lacking, why) = (self.missing(packages), complaints(&finished));
        // The archive drops a version as soon as it has a newer one.
        if !lacking.is_empty() && why.contains("404") && self.has_newer_lists()? {
            return Err(Error::stale_index(format!(
                "{REGISTRY} no longer has {} {}",
                lacking[0].name, lacking[0].version
            )));
        }
        let blamed = lacking
            .iter()
            .find(|package| why.contains(&format!("'{}'", package.name)))
            .or(lacking.first());
        blamed.map_or(Ok(()), |Package { name, version, .. }| {
            let why = if finished.passed() {
                "the file there has another hash"
            } else {
                &why
            };
            Err(Error::download(
                &format!("{name} {version} from {REGISTRY}"),
                why,
            ))
        })
    }
}

/// Adds the files of `tree` to `overlay`, through its links to directories, but never through one that leads out of it.
fn link_tree(tree: &Utf8Path, overlay: &Utf8Path) -> Result<()> {
    let mut pending = vec![(tree.to_owned(), overlay.to_owned())];
    while let Some((from, into)) = pending.pop() {
        for entry in from.read_dir_utf8()? {
            let entry = entry?;
            let (kind, to) = (entry.file_type()?, into.join(entry.file_name()));
            let there = to.symlink_metadata().ok();
            if kind.is_dir() {
                there
                    .as_ref()
                    .map_or_else(|| fs_err::create_dir(&to), |_| Ok(()))?;
                let real = if there.is_none_or(|there| there.is_dir()) {
                    Some(to)
                } else {
                    files::contained(overlay, to)
                };
                pending.extend(
                    real.filter(|real| real.is_dir())
                        .map(|real| (entry.into_path(), real)),
                );
            } else if there.is_none() {
                // It links a symbolic link itself, and not what that leads to.
                fs_err::hard_link(entry.path(), to)?;
            }
        }
    }
    Ok(())
}
