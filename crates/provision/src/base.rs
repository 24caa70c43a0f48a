//! The system that a build stands on: this machine's, a minimal Debian, or the user's own image.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use buildmend_model::{Base, Error, Event, Result};
use buildmend_sandbox::{Mount, USER_ID};
use camino::{Utf8Path, Utf8PathBuf};
use sha2::{Digest, Sha256};

use crate::{Provisioner, archive, cache, debian, files, layout};

/// What a build may read of this machine's `/etc`: what compilers and their tools need, and nothing private.
/// A name that ends in `*` stands for all that start with the rest.
const HOST_SETTINGS: &str = "alternatives ld.so.* os-release *-release debian_version protocols services mime.types \
    magic ssl/certs ssl/openssl.cnf pki/tls/certs pki/ca-trust ca-certificates crypto-policies java* python* perl R \
    openmpi ucx libibverbs.d OpenCL clang fonts xml sgml texmf terminfo";

/// Folders of an image that belong to the running system or to its users.
const NOT_OF_THE_SYSTEM: [&str; 13] =
    ["proc", "sys", "dev", "run", "tmp", "home", "root", "mnt", "media", "etc", "build", "buildmend", cache::MEASURE];

#[derive(Debug, Clone)]
pub(crate) struct Root {
    pub(crate) folder: Utf8PathBuf,
    /// Names the caches that belong to it.
    pub(crate) id: String,
    pub(crate) sha256: Option<String>,
    /// Debian's suite, where buildmend made this root.
    pub(crate) suite: Option<String>,
    /// The files that stand in for its accounts and host names.
    own_settings: Utf8PathBuf,
}

impl Root {
    pub(crate) fn open(provisioner: &Provisioner, base: &Base) -> Result<Self> {
        let own_settings = provisioner.home.path().join("etc");
        provisioner.home.folder("")?;
        cache::keep(&own_settings, &provisioner.watch, write_own_settings)?;
        let (folder, sha256) = match base {
            Base::Host => ("/".into(), None),
            Base::Debian(suite) => (debian::bootstrap(provisioner, suite)?, None),
            Base::Root(path) => open_image(provisioner, path).map(|(folder, hash)| (folder, Some(hash)))?,
        };
        let suite = if let Base::Debian(suite) = base { Some(suite.clone()) } else { None };
        let mut root = Self { folder, id: String::new(), sha256, suite, own_settings };
        root.id = match (base, &root.sha256) {
            (_, Some(hash)) => format!("root-{}", &hash[..16]),
            (Base::Debian(suite), _) => format!("debian-{suite}"),
            _ => format!("host-{}", root.distribution().replace(|c: char| !c.is_ascii_alphanumeric(), "-")),
        };
        Ok(root)
    }

    pub(crate) fn is_host(&self) -> bool {
        self.folder == "/"
    }

    pub(crate) fn has_program(&self, name: &str) -> bool {
        let mut folders = layout::BASE_PATH.split(':').map(|folder| self.folder.join(&folder[1..]));
        folders.any(|folder| folder.join(name).symlink_metadata().is_ok())
    }

    pub(crate) fn distribution(&self) -> String {
        distribution(&self.folder)
    }

    /// Its mounts, with the unpacked Debian packages in `overlay` laid over them.
    pub(crate) fn mounts(&self, overlay: Option<&Utf8Path>) -> Vec<Mount> {
        let mut mounts = if self.is_host() { Mount::system(&self.folder) } else { self.image_mounts() };
        let mut own = files::names_in(&self.own_settings);
        own.retain(|name| name != cache::MEASURE);
        let settings = if self.is_host() { host_settings() } else { files::names_in(&self.folder.join("etc")) };
        // apt's settings may hold the login for a mirror.
        let settings =
            settings.into_iter().filter(|name| !own.contains(name) && name != "resolv.conf" && name != "apt");
        let etc = Utf8Path::new("/etc");
        mounts.extend(settings.filter_map(|name| Mount::mirror(&self.folder.join("etc").join(&name), etc.join(name))));
        mounts.extend(own.iter().map(|name| Mount::read_only(self.own_settings.join(name), etc.join(name))));
        if let Some(overlay) = overlay {
            let settings = files::names_in(&overlay.join("etc")).into_iter().map(|name| format!("etc/{name}"));
            for path in settings.chain(["usr".into(), "opt".into()]) {
                lay_over(&mut mounts, overlay.join(&path), Utf8Path::new("/").join(path));
            }
        }
        mounts
    }

    fn image_mounts(&self) -> Vec<Mount> {
        let names =
            files::names_in(&self.folder).into_iter().filter(|name| !NOT_OF_THE_SYSTEM.contains(&name.as_str()));
        names.filter_map(|name| Mount::mirror(&self.folder.join(&name), Utf8Path::new("/").join(name))).collect()
    }
}

fn lay_over(mounts: &mut Vec<Mount>, upper: Utf8PathBuf, at: Utf8PathBuf) {
    match mounts.iter_mut().find(|mount| mount.at().starts_with(&at)) {
        None => mounts.extend(Mount::mirror(&upper, at)),
        Some(mount) => {
            if let Mount::ReadOnly { from, at: below } = mount
                && *below == at
                && from.is_dir()
                && upper.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
            {
                *mount = Mount::Overlaid { lower: from.clone(), upper, at };
            }
        }
    }
}

fn host_settings() -> Vec<String> {
    let present = files::names_in("/etc".into());
    let mut names = BTreeSet::new();
    for pattern in HOST_SETTINGS.split_whitespace() {
        match pattern.split_once('*') {
            Some((start, end)) => {
                names.extend(present.iter().filter(|n| n.starts_with(start) && n.ends_with(end)).cloned())
            }
            None => drop(names.insert(pattern.to_owned())),
        }
    }
    names.into_iter().collect()
}

fn write_own_settings(folder: &Utf8Path) -> Result<()> {
    let home = layout::HOME;
    for (name, text) in [
        ("passwd", format!("root:x:0:0::/root:/bin/sh\nbuilder:x:{USER_ID}:{USER_ID}::{home}:/bin/sh\n")),
        ("group", format!("root:x:0:\nbuilder:x:{USER_ID}:\n")),
        ("hosts", "127.0.0.1 localhost buildmend\n::1 localhost\n".into()),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
    ] {
        fs_err::write(folder.join(name), text)?;
    }
    Ok(())
}

pub(crate) fn distribution(root: &Utf8Path) -> String {
    let text = ["etc/os-release", "usr/lib/os-release"].iter().find_map(|file| files::read_contained(root, file));
    let text = text.unwrap_or_default();
    let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)).map(|v| v.trim_matches('"'));
    format!("{} {}", field("ID=").unwrap_or("linux"), field("VERSION_ID=").unwrap_or_default()).trim().into()
}

/// Whether builds see the folder of that name at the top of a user's image.
pub fn is_of_the_system(name: &std::ffi::OsStr) -> bool {
    name == "etc" || !NOT_OF_THE_SYSTEM.iter().any(|hidden| name == *hidden)
}

/// The version of the C library under `root`, read from the library itself. 2.17 is the oldest that conda-forge serves.
pub(crate) fn glibc_version(root: &Utf8Path) -> String {
    const BEFORE: &[u8] = b"release version ";
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let version = [&multiarch, "lib64", "usr/lib"].iter().find_map(|folder| {
        let library = fs_err::read(files::contained(root, format!("{folder}/libc.so.6"))?).ok()?;
        let after = &library[memchr::memmem::find(&library, BEFORE)? + BEFORE.len()..];
        let digits = after.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.');
        Some(digits.map(|&byte| char::from(byte)).collect::<String>().trim_end_matches('.').to_owned())
    });
    version.unwrap_or_else(|| "2.17".into())
}

/// The folder that holds a user's image, and the image's hash.
fn open_image(provisioner: &Provisioner, path: &Utf8Path) -> Result<(Utf8PathBuf, String)> {
    const HINT: &str = "root:PATH takes the folder of a Linux system, or the tar file that `docker export` writes";
    let path = path.canonicalize_utf8().map_err(|error| Error::input(format!("cannot open {path}: {error}"), HINT))?;
    let bases = provisioner.home.folder("bases")?;
    // Reading a whole image takes seconds, so its hash is kept for as long as no file's metadata changes.
    let known = bases.join(format!("hash-{}", &hash_image(&path, Depth::Metadata)?[..24]));
    let hash = match fs_err::read_to_string(&known).ok().filter(|hash| buildmend_model::names::is_sha256(hash)) {
        Some(hash) => hash,
        None => {
            provisioner.watch.send(Event::Working("hashing the base"));
            let hash = if path.is_dir() { hash_image(&path, Depth::Contents)? } else { files::sha256_of_file(&path)? };
            files::write_whole(&known, &hash)?;
            hash
        }
    };
    let folder = if path.is_dir() { path.clone() } else { bases.join(format!("root-{}", &hash[..16])) };
    if folder != path {
        cache::keep(&folder, &provisioner.watch, |partial| archive::unpack(&path, partial, &provisioner.watch))?;
    }
    if ["bin/sh", "usr/bin/sh"].iter().all(|shell| folder.join(shell).symlink_metadata().is_err()) {
        return Err(Error::input(format!("{path} holds no /bin/sh"), HINT));
    }
    Ok((folder, hash))
}

#[derive(Clone, Copy)]
enum Depth {
    Metadata,
    Contents,
}

fn hash_image(image: &Utf8Path, depth: Depth) -> Result<String> {
    let is_seen = |entry: &walkdir::DirEntry| entry.depth() != 1 || is_of_the_system(entry.file_name());
    let mut hasher = Sha256::new();
    // What this user cannot read, the build cannot either.
    for entry in walkdir::WalkDir::new(image).sort_by_file_name().into_iter().filter_entry(is_seen).flatten() {
        let metadata = entry.metadata().map_err(std::io::Error::from)?;
        let state = match depth {
            Depth::Metadata => {
                format!("{} {} {}.{}", metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
            }
            Depth::Contents if metadata.is_file() => files::sha256_of_file(entry.path()).unwrap_or_default(),
            Depth::Contents => entry.path().read_link().unwrap_or_default().display().to_string(),
        };
        let name = entry.path().strip_prefix(image).unwrap_or(entry.path());
        hasher.update(format!("{} {:o} {state}\0", name.display(), metadata.mode()));
    }
    Ok(hex::encode(hasher.finalize()))
}
