//! The system that a build stands on: this machine's, a minimal Debian, or the user's own image.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;

use buildmend_host::{cache, files};
use buildmend_model::{Base, Result};
use buildmend_sandbox::{Mount, USER_ID};
use camino::{Utf8Path, Utf8PathBuf};

use crate::debian::DPKGS_JOURNAL;
use crate::{Provisioner, image, layout, oci};

/// What a build may read of this machine's `/etc`: what compilers and their tools need, and nothing private.
/// A `*` stands for any text.
const HOST_SETTINGS: &str = "alternatives ld.so.* os-release *-release debian_version protocols services mime.types \
    magic ssl/certs ssl/openssl.cnf pki/tls/certs pki/ca-trust ca-certificates crypto-policies java* python* perl R \
    openmpi ucx libibverbs.d OpenCL clang fonts xml sgml texmf terminfo";

#[derive(Debug, Clone)]
pub(crate) struct Root {
    pub(crate) folder: Utf8PathBuf,
    /// Names the caches that belong to it.
    pub(crate) id: String,
    pub(crate) sha256: Option<String>,
    /// Debian's suite, where buildmend made this root.
    pub(crate) suite: Option<String>,
    /// An image's own.
    pub(crate) variables: BTreeMap<String, String>,
    /// The files that stand in for its accounts and host names.
    own_settings: Utf8PathBuf,
}

impl Root {
    pub(crate) fn host(provisioner: &Provisioner) -> Result<Self> {
        Self::at(provisioner, &Base::Host, "/".into(), None)
    }

    /// `base`, whose files are in `folder`.
    pub(crate) fn at(
        provisioner: &Provisioner,
        base: &Base,
        folder: Utf8PathBuf,
        sha256: Option<String>,
    ) -> Result<Self> {
        let own_settings = provisioner.home.path().join("sandbox-etc");
        provisioner.home.folder("")?;
        cache::keep(&own_settings, &provisioner.reporter, write_own_settings)?;
        let mut variables = if let Base::Oci(_) = base {
            oci::variables(&folder)
        } else {
            BTreeMap::new()
        };
        let own = variables
            .get("PATH")
            .into_iter()
            .flat_map(|path| path.split(':'))
            .filter(|folder| folder.starts_with('/'));
        let mut path: Vec<&str> = own.collect();
        path.extend(
            layout::BASE_PATH
                .split(':')
                .filter(|usual| !path.contains(usual))
                .collect::<Vec<_>>(),
        );
        variables.insert("PATH".into(), path.join(":"));
        let suite = if let Base::Debian(suite) = base {
            Some(suite.clone())
        } else {
            None
        };
        let mut root = Self {
            folder,
            id: String::new(),
            sha256,
            suite,
            variables,
            own_settings,
        };
        root.id = match (base, &root.sha256) {
            (_, Some(hash)) => format!("root-{}", &hash[..16]),
            (Base::Debian(suite), _) => format!("debian-{suite}"),
            _ => format!(
                "host-{}",
                root.distribution()
                    .replace(|c: char| !c.is_ascii_alphanumeric(), "-")
            ),
        };
        Ok(root)
    }

    pub(crate) fn is_host(&self) -> bool {
        self.folder == "/"
    }

    pub(crate) fn has_program(&self, name: &str) -> bool {
        let mut folders = self
            .variables
            .get("PATH")
            .into_iter()
            .flat_map(|path| path.split(':'))
            .map(|folder| self.folder.join(folder.trim_start_matches('/')));
        folders.any(|folder| folder.join(name).symlink_metadata().is_ok())
    }

    pub(crate) fn distribution(&self) -> String {
        distribution(&self.folder)
    }

    /// Tells it from the same suite as it was on another day.
    pub(crate) fn revision(&self) -> Option<String> {
        self.suite.as_ref()?;
        let status = files::read_contained(&self.folder, "var/lib/dpkg/status")?;
        let field = |package: &'_ str, name: &str| {
            package
                .lines()
                .find(|line| line.starts_with(name))
                .map(String::from)
        };
        let versions = status
            .split("\n\n")
            .filter_map(|each| Some(field(each, "Package:")? + &field(each, "Version:")?));
        let versions: String = versions.collect::<BTreeSet<_>>().into_iter().collect();
        let release = files::read_contained(&self.folder, "etc/debian_version").unwrap_or_default();
        Some(format!(
            "{} #{}",
            release.trim(),
            &files::short_hash(versions)[..12]
        ))
    }

    /// Its mounts, with the unpacked Debian packages in `overlay` laid over them.
    pub(crate) fn mounts(&self, overlay: Option<&Utf8Path>) -> Vec<Mount> {
        let mut mounts = if self.is_host() {
            Mount::system(&self.folder)
        } else {
            self.image_mounts()
        };
        let mut own = files::names_in(&self.own_settings);
        own.retain(|name| name != cache::MEASURE);
        let settings = if self.is_host() {
            host_settings()
        } else {
            files::names_in(&self.folder.join("etc"))
        };
        // apt's settings may hold the login for a mirror.
        let settings = settings
            .into_iter()
            .filter(|name| !own.contains(name) && name != "resolv.conf" && name != "apt");
        let etc = Utf8Path::new("/etc");
        mounts.extend(settings.filter_map(|name| {
            Mount::mirror(&self.folder.join("etc").join(&name), etc.join(name))
        }));
        mounts.extend(
            own.iter()
                .map(|name| Mount::read_only(self.own_settings.join(name), etc.join(name))),
        );
        if let Some(overlay) = overlay {
            let settings = files::names_in(&overlay.join("etc"))
                .into_iter()
                .map(|name| format!("etc/{name}"));
            for path in settings.chain(["usr", "opt", "lib32"].map(String::from)) {
                lay_over(
                    &mut mounts,
                    overlay.join(&path),
                    Utf8Path::new("/").join(path),
                );
            }
            if self
                .folder
                .join(DPKGS_JOURNAL)
                .symlink_metadata()
                .is_ok_and(|folder| folder.is_dir())
            {
                mounts.extend(Mount::mirror(
                    &overlay.join("journal"),
                    Utf8Path::new("/").join(DPKGS_JOURNAL),
                ));
            }
        }
        mounts
    }

    fn image_mounts(&self) -> Vec<Mount> {
        let names = files::names_in(&self.folder)
            .into_iter()
            .filter(|name| name != "etc" && image::is_of_the_system(name.as_ref()));
        names
            .filter_map(|name| {
                Mount::mirror(&self.folder.join(&name), Utf8Path::new("/").join(name))
            })
            .collect()
    }
}

fn lay_over(mounts: &mut Vec<Mount>, upper: Utf8PathBuf, at: Utf8PathBuf) {
    match mounts.iter_mut().find(|mount| mount.at().starts_with(&at)) {
        None => mounts.extend(Mount::mirror(&upper, at)),
        Some(mount) => {
            if let Mount::ReadOnly { from, at: below } = mount
                && *below == at
                && from.is_dir()
                && upper
                    .symlink_metadata()
                    .is_ok_and(|metadata| metadata.is_dir())
            {
                *mount = Mount::Overlaid {
                    lower: from.clone(),
                    upper,
                    at,
                };
            }
        }
    }
}

fn host_settings() -> Vec<String> {
    let present = files::names_in("/etc".into());
    let mut names = BTreeSet::new();
    for pattern in HOST_SETTINGS.split_whitespace() {
        match pattern.split_once('*') {
            Some((start, end)) => names.extend(
                present
                    .iter()
                    .filter(|n| n.starts_with(start) && n.ends_with(end))
                    .cloned(),
            ),
            None => drop(names.insert(pattern.to_owned())),
        }
    }
    names.into_iter().collect()
}

fn write_own_settings(folder: &Utf8Path) -> Result<()> {
    let home = layout::HOME;
    // Under Landlock, a job keeps the caller's id.
    let account = |id: u32| format!("builder:x:{id}:{USER_ID}::{home}:/bin/sh\n");
    let callers = Some(folder.metadata()?.uid())
        .filter(|id| ![0, USER_ID].contains(id))
        .map(account)
        .unwrap_or_default();
    for (name, text) in [
        (
            "passwd",
            format!("root:x:0:0::/root:/bin/sh\n{}{callers}", account(USER_ID)),
        ),
        ("group", format!("root:x:0:\nbuilder:x:{USER_ID}:\n")),
        (
            "hosts",
            "127.0.0.1 localhost buildmend\n::1 localhost\n".into(),
        ),
        (
            "nsswitch.conf",
            "passwd: files\ngroup: files\nhosts: files dns\n".into(),
        ),
    ] {
        fs_err::write(folder.join(name), text)?;
    }
    Ok(())
}

pub(crate) fn distribution(root: &Utf8Path) -> String {
    let text = ["etc/os-release", "usr/lib/os-release"]
        .iter()
        .find_map(|file| files::read_contained(root, file));
    let text = text.unwrap_or_default();
    let field = |name: &str| {
        text.lines()
            .find_map(|line| line.strip_prefix(name))
            .map(|v| v.trim_matches('"'))
    };
    format!(
        "{} {}",
        field("ID=").unwrap_or("linux"),
        field("VERSION_ID=").unwrap_or_default()
    )
    .trim()
    .into()
}

/// The version of the C library under `root`, read from the library itself. 2.17 is the oldest that conda-forge serves.
pub(crate) fn glibc_version(root: &Utf8Path) -> String {
    const BEFORE: &[u8] = b"release version ";
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let version = [&multiarch, "lib64", "usr/lib"].iter().find_map(|folder| {
        let library = fs_err::read(files::contained(root, format!("{folder}/libc.so.6"))?).ok()?;
        let after = &library[memchr::memmem::find(&library, BEFORE)? + BEFORE.len()..];
        let digits = after
            .iter()
            .take_while(|byte| byte.is_ascii_digit() || **byte == b'.');
        Some(
            digits
                .map(|&byte| char::from(byte))
                .collect::<String>()
                .trim_end_matches('.')
                .to_owned(),
        )
    });
    version.unwrap_or_else(|| "2.17".into())
}
