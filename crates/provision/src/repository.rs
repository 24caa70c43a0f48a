//! The origins of packages that a recipe or repair can add to a build.

use buildmend_host::files;
use buildmend_model::{Error, Layer, Origin, Package, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use crate::base::{self, Root};
use crate::debian::Apt;
use crate::{Provisioner, Resolution, Spec, build_env, layout};

pub(crate) trait Repository {
    fn origin(&self) -> Origin;

    /// Where a record keeps its packages.
    fn layer(&self) -> Layer;

    /// The packages that the base lacks of `wanted` and their dependencies. `pins` hold versions, and add nothing.
    fn resolve(&self, wanted: &[Spec], pins: &[Spec]) -> Result<Resolution>;

    /// Bytes that `packages` have yet to download.
    fn download_size(&self, packages: &[Package]) -> u64;

    /// The folder that holds `packages`, made on first use.
    fn install(&self, packages: &[Package]) -> Result<Utf8PathBuf>;

    /// What a build can see only because `package` is installed in `folder`, at the paths where it sees that.
    fn files_of(&self, package: &Package, folder: &Utf8Path) -> Vec<Utf8PathBuf>;
}

pub(crate) fn all<'a>(
    provisioner: &'a Provisioner,
    root: &'a Root,
) -> [Box<dyn Repository + 'a>; 2] {
    [
        Box::new(CondaForge { provisioner, root }),
        Box::new(BaseArchive { provisioner, root }),
    ]
}

struct CondaForge<'a> {
    provisioner: &'a Provisioner,
    root: &'a Root,
}

impl Repository for CondaForge<'_> {
    fn origin(&self) -> Origin {
        Origin::CondaForge
    }

    fn layer(&self) -> Layer {
        Layer::Conda
    }

    fn resolve(&self, wanted: &[Spec], pins: &[Spec]) -> Result<Resolution> {
        self.provisioner
            .conda
            .solve(wanted, pins, &base::glibc_version(&self.root.folder), &[])
    }

    fn download_size(&self, packages: &[Package]) -> u64 {
        self.provisioner
            .conda
            .missing(packages)
            .iter()
            .map(|package| package.size)
            .sum()
    }

    fn install(&self, packages: &[Package]) -> Result<Utf8PathBuf> {
        self.provisioner
            .conda
            .prefix(packages, layout::PREFIX, |prefix| {
                build_env::adapt(
                    self.provisioner,
                    Layer::Conda,
                    packages,
                    prefix,
                    layout::PREFIX,
                )
            })
    }

    fn files_of(&self, package: &Package, folder: &Utf8Path) -> Vec<Utf8PathBuf> {
        #[derive(Deserialize)]
        struct Installed {
            files: Vec<String>,
        }
        let name = package
            .file
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_end_matches(".conda")
            .trim_end_matches(".tar.bz2");
        let installed =
            files::read_json::<Installed>(&folder.join(format!("conda-meta/{name}.json")));
        installed
            .into_iter()
            .flat_map(|installed| installed.files)
            .map(|file| Utf8Path::new(layout::PREFIX).join(file))
            .collect()
    }
}

/// Debian's or Ubuntu's.
pub(crate) struct BaseArchive<'a> {
    pub(crate) provisioner: &'a Provisioner,
    pub(crate) root: &'a Root,
}

impl<'a> BaseArchive<'a> {
    pub(crate) fn apt(&self) -> Result<Resolution<Apt<'a>>> {
        if !self.provisioner.sandbox()?.has_overlays() {
            return Ok(Err(
                "Debian's packages need overlays, which this kernel or disk does not allow".into(),
            ));
        }
        Ok(Apt::of(self.provisioner, self.root)
            .ok_or_else(|| "Debian's packages need a Debian or Ubuntu base".into()))
    }
}

impl Repository for BaseArchive<'_> {
    fn origin(&self) -> Origin {
        Origin::Debian
    }

    fn layer(&self) -> Layer {
        Layer::Debian
    }

    fn resolve(&self, wanted: &[Spec], _: &[Spec]) -> Result<Resolution> {
        let names = wanted.iter().map(|spec| spec.name.as_str());
        self.apt()?.map_or_else(
            |why| Ok(Err(why)),
            |apt| apt.for_packages(names).resolve(wanted),
        )
    }

    fn download_size(&self, packages: &[Package]) -> u64 {
        let missing = Apt::of(self.provisioner, self.root).map(|apt| apt.missing(packages));
        missing.iter().flatten().map(|package| package.size).sum()
    }

    fn install(&self, packages: &[Package]) -> Result<Utf8PathBuf> {
        self.apt()?
            .map_err(|why| Error::machine(why, "build afresh, or with --base debian:bookworm"))?
            .for_packages(packages.iter().map(|package| package.name.as_str()))
            .overlay(packages)
    }

    fn files_of(&self, package: &Package, folder: &Utf8Path) -> Vec<Utf8PathBuf> {
        let listing = files::read_contained(folder, format!("listings/{}.deb", package.sha256))
            .unwrap_or_default();
        let paths = listing
            .lines()
            .map(|line| Utf8Path::new(line.trim_start_matches("./")));
        let merged = |path: &Utf8Path| {
            let is_merged = ["bin", "sbin", "lib", "lib32", "lib64"]
                .iter()
                .any(|folder| path.starts_with(folder));
            Utf8Path::new(if is_merged { "usr" } else { "" }).join(path)
        };
        let own = paths
            .map(merged)
            .filter(|path| self.root.folder.join(path).symlink_metadata().is_err());
        own.map(|path| Utf8Path::new("/").join(path)).collect()
    }
}
