//! Downloads Debian's packages, and unpacks them into a tree that can be laid over a base.

use buildmend_host::{cache, files};
use buildmend_model::{Error, Event, Origin, Package, Result};
use buildmend_network::registries;
use buildmend_sandbox::Mount;
use camino::Utf8PathBuf;

use super::apt::{REGISTRY, complaints};
use super::{Apt, alternatives};
use crate::{Environment, Provisioner};

/// Unpacks each package with `/lib`, `/bin` and `/sbin` merged into `usr/`, and keeps the list of its
/// files, and its install script to be read.
const UNPACK: &str = r#"set -e
cd /overlay
mkdir listings
for folder in bin sbin lib lib64; do mkdir -p "usr/$folder"; ln -s "usr/$folder" "$folder"; done
for package; do
    dpkg-deb --fsys-tarfile "$package" >/tmp/files.tar
    tar -xvf /tmp/files.tar --keep-directory-symlink --no-same-owner >"listings/${package##*/}"
    dpkg-deb --info "$package" postinst >>install-scripts 2>/dev/null || true
done"#;

impl Apt<'_> {
    /// A folder that holds the files of `packages`, with their alternatives linked. No install script runs.
    pub(crate) fn overlay(&self, packages: &[Package]) -> Result<Utf8PathBuf> {
        let Provisioner { home, reporter, .. } = self.provisioner;
        let hashes: Vec<&str> = packages.iter().map(|package| package.sha256.as_str()).collect();
        let overlay = home.folder("debian/overlays")?.join(files::hash_of(&(UNPACK, &hashes)));
        cache::keep(&overlay, reporter, |partial| {
            self.download(packages)?;
            reporter.send(Event::Working("unpacking packages"));
            let scratch = partial.join("tmp");
            fs_err::create_dir(&scratch)?;
            let mut environment = Environment::sealed(self.root.mounts(None));
            environment.mounts.extend([
                Mount::read_only(home.folder("debian/packages")?, "/packages"),
                Mount::writable(partial, "/overlay"),
                Mount::writable(&scratch, "/tmp"),
            ]);
            let command = ["sh", "-c", UNPACK, "sh"].map(String::from).into_iter();
            let job = environment.job(command.chain(hashes.iter().map(|hash| format!("/packages/{hash}.deb"))));
            let finished = self.provisioner.sandbox()?.run(&job, reporter)?;
            if !finished.passed() {
                let message = format!("cannot unpack Debian's packages: {}", finished.text().trim());
                return Err(Error::machine(message, "check that the disk under BUILDMEND_HOME has room"));
            }
            files::remove_tree(&scratch)?;
            alternatives::link(partial, &files::read_contained(partial, "install-scripts").unwrap_or_default())
        })?;
        Ok(overlay)
    }

    pub(crate) fn missing<'p>(&self, packages: &'p [Package]) -> Vec<&'p Package> {
        packages.iter().filter(|package| !self.cached(package).is_file()).collect()
    }

    fn cached(&self, package: &Package) -> Utf8PathBuf {
        self.provisioner.home.path().join(format!("debian/packages/{}.deb", package.sha256))
    }

    fn download(&self, packages: &[Package]) -> Result<()> {
        let Provisioner { home, reporter, .. } = self.provisioner;
        home.folder("debian/packages")?;
        for package in packages {
            if files::sha256_of_file(self.cached(package)).is_ok_and(|hash| hash != package.sha256) {
                fs_err::remove_file(self.cached(package))?;
            }
        }
        let missing = self.missing(packages);
        let Some(first) = missing.first() else { return Ok(()) };
        registries::need_network(&format!("{} {} from {REGISTRY}", first.name, first.version))?;
        let _lock = self.refresh()?;
        let bytes = missing.iter().map(|package| package.size).sum();
        reporter.send(Event::DownloadStarted { origin: Origin::Debian, packages: missing.len(), bytes });
        let incoming = self.state.join("incoming");
        files::empty_folder(&incoming)?;
        let versions = missing.iter().map(|package| format!("{}={}", package.name, package.version));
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
        let blamed = lacking.iter().find(|package| why.contains(&format!("'{}'", package.name))).or(lacking.first());
        blamed.map_or(Ok(()), |Package { name, version, .. }| {
            let why = if finished.passed() { "the file there has another hash" } else { &why };
            Err(Error::download(&format!("{name} {version} from {REGISTRY}"), why))
        })
    }
}
