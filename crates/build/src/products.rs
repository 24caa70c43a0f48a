//! Finds what a build made, and copies it out. A build wrote these trees, so no link in them is followed.

use std::io::Read;

use buildmend_model::{Error, Result};
use buildmend_provision::{Environment, files};
use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::Serialize;
use walkdir::WalkDir;

use crate::libraries::{self, MissingLibrary};

#[derive(Debug)]
pub(crate) struct Product {
    from: Utf8PathBuf,
    /// Its path in the user's folder.
    name: Utf8PathBuf,
}

impl Product {
    pub(crate) fn named_as_it_is(from: Utf8PathBuf) -> Self {
        Self { name: from.file_name().unwrap_or_default().into(), from }
    }
}

#[derive(Debug, Serialize)]
pub struct Delivery {
    pub files: Vec<Utf8PathBuf>,
    /// What those files need, and this machine does not have.
    pub missing_libraries: Vec<MissingLibrary>,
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

pub(crate) fn deliver(
    products: &[Product],
    folder: &Utf8Path,
    built_in: &Environment,
    python: Option<&Utf8Path>,
) -> Result<Delivery> {
    let unwritable =
        |error: std::io::Error| Error::input(Error::chain(&error), "give --out a folder that you can write");
    let mut delivered = Vec::new();
    for product in products {
        let link = product.from.read_link_utf8().ok();
        if link.as_ref().is_some_and(|target| !stays_inside(&product.name, target)) {
            continue;
        }
        let to = folder.join(&product.name);
        fs_err::create_dir_all(to.parent().unwrap_or(folder)).map_err(unwritable)?;
        if to.symlink_metadata().is_ok() {
            fs_err::remove_file(&to).map_err(unwritable)?;
        }
        match link {
            Some(target) => fs_err::os::unix::fs::symlink(target, &to),
            None => copy_without_privileges(&product.from, &to),
        }
        .map_err(unwritable)?;
        delivered.push(to);
    }
    Ok(Delivery { missing_libraries: libraries::missing(&delivered, built_in, python), files: delivered })
}

/// A build may have set the set-user-ID bit, which in the user's folder would be the user's.
fn copy_without_privileges(from: &Utf8Path, to: &Utf8Path) -> std::io::Result<()> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
    let mode = if from.metadata()?.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
    let mut copy = std::fs::OpenOptions::new().write(true).create_new(true).mode(mode).open(to)?;
    std::io::copy(&mut fs_err::File::open(from)?, &mut copy).map(drop)
}

/// Whether a link at `name` leads to a place in the same tree. It may climb only at its start, since a step up from
/// behind another link could land anywhere.
fn stays_inside(name: &Utf8Path, target: &Utf8Path) -> bool {
    let climbs = target.components().take_while(|part| *part == Utf8Component::ParentDir).count();
    let descends =
        target.components().skip(climbs).all(|part| matches!(part, Utf8Component::Normal(_) | Utf8Component::CurDir));
    descends && climbs < name.components().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_may_not_leave_the_tree() {
        assert!(stays_inside("lib/liba.so".into(), "liba.so.1".into()));
        assert!(stays_inside("bin/a".into(), "../libexec/a".into()));
        for target in ["/etc/passwd", "../../a", "here/../../a"] {
            assert!(!stays_inside("bin/a".into(), target.into()), "{target}");
        }
    }
}
