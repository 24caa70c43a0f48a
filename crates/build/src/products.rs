//! Finds what a build made. A build wrote these trees, so no link in them is followed.

use std::io::Read;

use buildmend_provision::files;
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

#[derive(Debug)]
pub(crate) struct Product {
    pub(crate) from: Utf8PathBuf,
    /// Its path in the user's folder.
    pub(crate) name: Utf8PathBuf,
}

impl Product {
    pub(crate) fn named_as_it_is(from: Utf8PathBuf) -> Self {
        Self { name: from.file_name().unwrap_or_default().into(), from }
    }
}

fn under(folder: &Utf8Path, depth: usize) -> impl Iterator<Item = Product> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        !["CMakeFiles", "meson-private", ".git"].iter().any(|name| entry.file_name() == *name)
    };
    let entries = WalkDir::new(folder).follow_root_links(false).min_depth(1).max_depth(depth).sort_by_file_name();
    entries.into_iter().filter_entry(is_wanted).flatten().filter_map(move |entry| {
        let is_file_or_link = entry.file_type().is_file() || entry.file_type().is_symlink();
        let from = Utf8PathBuf::try_from(entry.into_path()).ok().filter(|_| is_file_or_link)?;
        Some(Product { name: from.strip_prefix(folder).ok()?.into(), from })
    })
}

/// The programs and libraries in `folder`, with the links that give a library its other names.
pub(crate) fn binaries(folder: &Utf8Path, depth: usize) -> Vec<Product> {
    let is_binary = |product: &Product| {
        if product.from.is_symlink() {
            return product.name.as_str().contains(".so");
        }
        let mut start = [0; 17];
        let is_read = std::fs::File::open(&product.from).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        // Types 2 and 3 are programs and shared libraries; 1 is an object file.
        is_read && (matches!(start, [0x7f, b'E', b'L', b'F', .., 2 | 3]) || product.name.extension() == Some("a"))
    };
    under(folder, depth).filter(is_binary).collect()
}

/// The tree that the project installed; if it installs nothing, the binaries in its build folder.
pub(crate) fn installed_or_built(out: &Utf8Path, installed: &str, root: &Utf8Path, built: &str) -> Vec<Product> {
    let mut tree: Vec<Product> = under(&out.join(installed), usize::MAX).collect();
    if tree.is_empty() {
        return files::contained(root, built).map(|folder| binaries(&folder, usize::MAX)).unwrap_or_default();
    }
    if tree.iter().all(|product| product.name.starts_with("usr/local")) {
        tree.iter_mut().for_each(|product| product.name = product.name.components().skip(2).collect());
    }
    tree
}
