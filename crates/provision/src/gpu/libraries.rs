//! The driver's libraries on this machine, found as the loader finds them.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io::Read;

use buildmend_host::{files, programs};
use camino::{Utf8Path, Utf8PathBuf};

use crate::cuda::Release;

/// Kubernetes mounts the driver here, and leaves it to the image to tell the loader.
pub(super) const IN_A_CONTAINER: &str = "/usr/local/nvidia";
/// They must match the kernel's module, so no package or base can supply them.
const NAMES: [&str; 6] = [
    "libcuda.so",
    "libcudadebugger.so",
    "libnvidia-",
    "libnvcuvid.so",
    "libnvoptix.so",
    "libdxcore.so",
];
const ELF_OF_32_BITS: &[u8; 5] = b"\x7fELF\x01";

/// The file of each, by its name.
pub(super) struct Libraries(BTreeMap<String, Utf8PathBuf>);

impl Libraries {
    pub(super) fn of_this_machine() -> Self {
        Self::found(
            "/".into(),
            &std::env::var("LD_LIBRARY_PATH").unwrap_or_default(),
            &programs::loaders_cache(),
        )
    }

    /// `loaders_cache` is what `ldconfig -p` prints.
    pub(super) fn found(root: &Utf8Path, library_path: &str, loaders_cache: &str) -> Self {
        let mut libraries = Self(BTreeMap::new());
        // A relative entry could name a project's file.
        for folder in library_path
            .split([':', ';'])
            .filter(|folder| folder.starts_with('/'))
        {
            libraries.add_folder(folder.into());
        }
        let cached: Vec<(&str, &str)> = programs::libraries_in(loaders_cache).collect();
        for (name, file) in cached.into_iter().rev() {
            libraries.add(name, file.into());
        }
        let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        let mounted = ["lib64", "lib"].map(|name| format!("{IN_A_CONTAINER}/{name}"));
        for folder in [
            &multiarch,
            "/usr/lib64",
            "/usr/lib",
            &mounted[0],
            &mounted[1],
        ] {
            libraries.add_folder(&root.join(folder.trim_start_matches('/')));
        }
        libraries
    }

    fn add_folder(&mut self, folder: &Utf8Path) {
        for name in files::names_in(folder)
            .iter()
            .filter(|name| is_of_the_driver(name))
        {
            if folder.join(name).is_file() {
                self.add(name, &folder.join(name));
            }
        }
    }

    /// The first of a name that can be used is kept.
    fn add(&mut self, name: &str, file: &Utf8Path) {
        if !is_of_the_driver(name) || self.0.contains_key(name) {
            return;
        }
        let real = file.canonicalize_utf8().unwrap_or_else(|_| file.into());
        let is_a_stub = [file, &real]
            .iter()
            .any(|path| path.as_str().contains("/stubs/"));
        let mut start = [0; 5];
        let is_read = std::fs::File::open(file)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok();
        let is_of_32_bits = is_read && start == *ELF_OF_32_BITS;
        if !is_a_stub && !is_of_32_bits {
            self.0.insert(name.into(), file.into());
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&String, &Utf8PathBuf)> {
        self.0.iter()
    }

    pub(super) fn cuda(&self) -> Option<&Utf8PathBuf> {
        self.0.get("libcuda.so.1")
    }

    /// By `cuDriverGetVersion`, which needs no `cuInit` and so wakes no GPU.
    #[expect(
        unsafe_code,
        reason = "only the driver's library knows, and it is a C library"
    )]
    pub(super) fn newest_cuda(&self) -> Option<Release> {
        let mut version: c_int = 0;
        // SAFETY: this is the library that any CUDA program of the user's loads, and the type is that of cuda.h.
        let status = unsafe {
            let library = libloading::Library::new(self.cuda()?.as_std_path()).ok()?;
            // The driver is not made to be unloaded.
            let library = std::mem::ManuallyDrop::new(library);
            let ask = library
                .get::<unsafe extern "C" fn(*mut c_int) -> c_int>(b"cuDriverGetVersion")
                .ok()?;
            ask(&raw mut version)
        };
        let version = u64::try_from(version).ok()?;
        (status == 0 && version >= 1000).then_some(Release(version / 1000, version % 1000 / 10))
    }
}

fn is_of_the_driver(name: &str) -> bool {
    name.contains(".so") && NAMES.iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
#[test]
fn the_library_path_comes_before_the_cache_and_a_containers_mount_after_it() {
    let folder = tempfile::tempdir().unwrap();
    let root = Utf8Path::from_path(folder.path()).unwrap();
    for (place, start) in [
        ("stubs", ""),
        ("lib32", "\x7fELF\x01"),
        ("compat", ""),
        ("usr/local/nvidia/lib64", ""),
    ] {
        files::write_whole(&root.join(place).join("libcuda.so.1"), start).unwrap();
    }
    let found =
        |path: &str, cache: &str| Libraries::found(root, path, cache).cuda().unwrap().clone();
    let (unfit, cache) = (
        format!("{root}/stubs:{root}/lib32::."),
        "libcuda.so.1 (libc6,x86-64) => /cached",
    );
    assert_eq!(
        found(&format!("{unfit}:{root}/compat"), cache),
        root.join("compat/libcuda.so.1")
    );
    assert_eq!(found(&unfit, cache), "/cached");
    assert_eq!(
        found(&unfit, ""),
        root.join("usr/local/nvidia/lib64/libcuda.so.1")
    );
}
