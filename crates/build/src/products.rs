//! Finds what a build made. A build wrote these trees, so no link in them is followed.

use std::os::unix::fs::MetadataExt;

use buildmend_host::files;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use walkdir::WalkDir;

use crate::binary::{Kind, kind_of};

/// Early in 1980, which a wheel can still hold.
const PREBUILT: Timestamp = Timestamp::constant(315_705_601, 0);

#[derive(Debug)]
pub struct Product {
    pub from: Utf8PathBuf,
    /// Its path in the user's folder.
    pub name: Utf8PathBuf,
}

impl Product {
    pub fn named_as_it_is(from: Utf8PathBuf) -> Self {
        Self {
            name: from.file_name().unwrap_or_default().into(),
            from,
        }
    }
}

pub(crate) fn under(folder: &Utf8Path, depth: usize) -> impl Iterator<Item = Product> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        !["CMakeFiles", "meson-private", ".git"]
            .iter()
            .any(|name| entry.file_name() == *name)
    };
    let entries = WalkDir::new(folder)
        .follow_root_links(false)
        .min_depth(1)
        .max_depth(depth)
        .sort_by_file_name();
    entries
        .into_iter()
        .filter_entry(is_wanted)
        .flatten()
        .filter_map(move |entry| {
            let is_file_or_link = entry.file_type().is_file() || entry.file_type().is_symlink();
            let from = Utf8PathBuf::try_from(entry.into_path())
                .ok()
                .filter(|_| is_file_or_link)?;
            Some(Product {
                name: from.strip_prefix(folder).ok()?.into(),
                from,
            })
        })
}

/// Dates the compiled files that came with a source before all else, so that make builds them again where it can.
pub(crate) fn backdate_prebuilt(tree: &Utf8Path) -> std::io::Result<()> {
    for Product { from, .. } in under(tree, usize::MAX) {
        let is_executable = || from.metadata().is_ok_and(|file| file.mode() & 0o100 != 0);
        let may_be_compiled = match from.extension() {
            Some("lo" | "la" | "gch") => true,
            None
            | Some("o" | "a" | "so" | "ko" | "out" | "elf" | "bin" | "exe" | "dll" | "obj") => {
                kind_of(&from).is_some()
            }
            Some(_) => {
                (from.as_str().contains(".so.") || is_executable()) && kind_of(&from).is_some()
            }
        };
        if may_be_compiled && !from.is_symlink() {
            fs_err::File::open(from)?
                .file()
                .set_modified(PREBUILT.into())?;
        }
    }
    Ok(())
}

pub(crate) fn is_a_program(file: &Utf8Path) -> bool {
    file.is_file() && kind_of(file) == Some(Kind::ProgramOrLibrary)
}

fn is_prebuilt(file: &Utf8Path) -> bool {
    file.metadata()
        .is_ok_and(|file| file.mtime() == PREBUILT.as_second())
}

/// Whether the build has left an object, a program or a library in `folder`.
pub(crate) fn has_compiled_files(folder: &Utf8Path) -> bool {
    under(folder, usize::MAX)
        .any(|Product { from, .. }| kind_of(&from).is_some() && !is_prebuilt(&from))
}

/// The programs and libraries that were built in `folder`, with the links that give a library its other names.
pub(crate) fn binaries(folder: &Utf8Path, depth: usize) -> Vec<Product> {
    let is_binary = |Product { from, name }: &Product| match from.is_symlink() {
        true => name.as_str().contains(".so"),
        false => kind_of(from) == Some(Kind::ProgramOrLibrary),
    };
    under(folder, depth)
        .filter(|product| is_binary(product) && !is_prebuilt(&product.from))
        .collect()
}

/// The tree that the project installed; if it installs nothing, the binaries in its build folder.
pub(crate) fn installed_or_built(
    out: &Utf8Path,
    installed: &str,
    root: &Utf8Path,
    built: &str,
) -> Vec<Product> {
    let mut tree: Vec<Product> = under(&out.join(installed), usize::MAX).collect();
    if tree.is_empty() {
        return files::contained(root, built)
            .map(|folder| binaries(&folder, usize::MAX))
            .unwrap_or_default();
    }
    if tree
        .iter()
        .all(|product| product.name.starts_with("usr/local"))
    {
        tree.iter_mut()
            .for_each(|product| product.name = product.name.components().skip(2).collect());
    }
    tree
}
