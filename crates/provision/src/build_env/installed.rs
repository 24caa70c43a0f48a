//! What a build already has: whose a header is, and which files lie where no tool looks for them.

use buildmend_host::files;
use buildmend_model::{Fix, ResolvedEnv, Result};
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::BuildEnv;
use crate::Torch;
use crate::cuda::{IN_THE_PREFIX, Part};
use crate::{Installed, SystemFile, base, layout};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstalledPackage {
    pub name: String,
    /// Without Debian's epoch.
    pub version: String,
}

impl BuildEnv<'_> {
    pub fn torch(&self) -> Option<&Torch> {
        self.python.as_ref()?.torch.as_ref()
    }

    pub fn glibc_version(&self) -> String {
        base::glibc_version(&self.root.folder)
    }

    /// Each series of a package of conda-forge, such as `1.86`, with its first day. The oldest comes first.
    pub fn releases_of(&self, package: &str) -> Result<Vec<(String, String)>> {
        self.provisioner.conda.series(package)
    }

    /// The package whose `header` a compiler gets. That is a whole path, or is written as in an `#include`.
    pub fn package_with(
        &self,
        resolved_env: &ResolvedEnv,
        header: &str,
    ) -> Result<Option<InstalledPackage>> {
        let multiarch = resolved_env.platform.multiarch();
        let folders = [
            format!("{}/include", layout::PREFIX),
            format!("/usr/include/{multiarch}"),
            "/usr/include".into(),
        ];
        let mut paths = folders
            .map(|folder| Utf8Path::new(&folder).join(header))
            .to_vec();
        paths.dedup();
        for path in paths {
            let holder = match self.holder_of(resolved_env, &path)? {
                Some(added) => Some((added.name, added.version)),
                None if self.base_has(path.as_str()) => {
                    Installed::holder_in(&self.root.folder, &path)
                }
                None => None,
            };
            if let Some((name, version)) = holder {
                let version = version
                    .split_once(':')
                    .map_or(version.as_str(), |(_, rest)| rest)
                    .into();
                return Ok(Some(InstalledPackage { name, version }));
            }
        }
        Ok(None)
    }

    /// The directories that hold `file` and that no package of the base's archive accounts for, the likeliest first.
    pub fn folders_with(
        &self,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
        file: &SystemFile,
    ) -> Result<Vec<Utf8PathBuf>> {
        let mounts = self.environment(resolved_env, fixes)?.mounts;
        let names_in = |folder: &Utf8Path| -> Vec<String> {
            let sources = Mount::resolve(&mounts, folder).map(|folder| folder.sources);
            sources
                .iter()
                .flatten()
                .flat_map(|source| files::names_in(source))
                .collect()
        };
        let below = |folder: &Utf8Path| {
            Vec::from_iter(names_in(folder).iter().map(|name| folder.join(name)))
        };

        let toolkit = resolved_env
            .cuda
            .as_ref()
            .and_then(|cuda| cuda.own_root.clone());
        let mut prefixes = vec![toolkit.unwrap_or(IN_THE_PREFIX.into())];
        if Part::supplying(file).is_some() {
            let torch = self.torch();
            prefixes.extend(
                torch
                    .iter()
                    .flat_map(|torch| below(&torch.site.join("nvidia"))),
            );
        } else {
            prefixes.push(layout::PREFIX.into());
            prefixes.extend(self.users_folders.iter().cloned());
            prefixes.push("/usr/local".into());
            prefixes.extend(below("/usr/local".into()));
        }
        let within: &[&str] = match file {
            SystemFile::Header(_) => &["include"],
            SystemFile::Library(_) => &["lib", "lib64"],
            SystemFile::PkgConfig(_) => &["lib/pkgconfig", "lib64/pkgconfig", "share/pkgconfig"],
            SystemFile::Macro(_) => return Ok(folders_defining(file.name(), &mounts)),
            _ => &[],
        };
        let mut folders: Vec<Utf8PathBuf> = prefixes
            .iter()
            .flat_map(|prefix| within.iter().map(|name| prefix.join(name)))
            .collect();
        if let SystemFile::Header(_) = file {
            let deeper: Vec<Utf8PathBuf> =
                folders.iter().flat_map(|folder| below(folder)).collect();
            folders.extend(deeper);
        }
        folders.retain(|folder| match file {
            // Wheels hold only the name with a version.
            SystemFile::Library(name) => names_in(folder).iter().any(|own| {
                own.starts_with(&format!("lib{name}.so")) || *own == format!("lib{name}.a")
            }),
            SystemFile::PkgConfig(name) => {
                Mount::resolve(&mounts, &folder.join(format!("{name}.pc"))).is_some()
            }
            _ => Mount::resolve(&mounts, &folder.join(file.name())).is_some(),
        });
        Ok(folders)
    }
}

/// From 0.24 on, gettext keeps its macros where aclocal does not look.
fn folders_defining(name: &str, mounts: &[Mount]) -> Vec<Utf8PathBuf> {
    let definitions = [format!("DEFUN([{name}]"), format!("DEFUN_ONCE([{name}]")];
    let defines = |source: &Utf8PathBuf| {
        let mut texts = files::names_in(source)
            .into_iter()
            .filter_map(|file| files::read_contained(source, file));
        texts.any(|text| {
            definitions
                .iter()
                .any(|definition| text.contains(definition))
        })
    };
    let mut folders = Vec::new();
    for prefix in [layout::PREFIX, "/usr/local", "/usr"] {
        folders.extend(
            ["share/gettext/m4", "share/aclocal"].map(|name| Utf8Path::new(prefix).join(name)),
        );
    }
    folders.retain(|folder| {
        Mount::resolve(mounts, folder).is_some_and(|folder| folder.sources.iter().any(defines))
    });
    folders
}
