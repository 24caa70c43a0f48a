//! Hard links in a layer of an image. Their paths are read as the image's own root would read them, so none leads outside.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::files;

/// Linux's own limit.
const MOST_SYMLINKS: usize = 40;

/// Links `name` in `layer` to `target`, which is in that layer or else in the tree `below`.
pub(super) fn make(name: &Path, target: &Path, layer: &Path, below: &Path) -> io::Result<()> {
    if name.components().any(|part| part == Component::ParentDir) || name.file_name().is_none() {
        return Err(io::Error::other(format!(
            "{} would land outside its folder",
            name.display()
        )));
    }
    let Some(original) = topmost(&resolve(target, &[layer, below])?, &[layer, below]) else {
        let message = format!(
            "{} is a link to {}, which the image lacks",
            name.display(),
            target.display()
        );
        return Err(io::Error::other(message));
    };
    let link = layer.join(resolve(name, &[layer])?);
    if link == original {
        return Ok(());
    }
    fs_err::create_dir_all(link.parent().unwrap_or(layer))?;
    files::remove_tree(&link)?;
    fs_err::hard_link(original, link)
}

/// `path` in the first of `roots` that has it. A root has nothing beyond a symlink of its own.
fn topmost(path: &Path, roots: &[&Path]) -> Option<PathBuf> {
    let has_it = |root: &&&Path| {
        let mut folders = path
            .ancestors()
            .skip(1)
            .filter(|folder| !folder.as_os_str().is_empty());
        folders.all(|folder| !root.join(folder).is_symlink())
            && root.join(path).symlink_metadata().is_ok()
    };
    roots.iter().find(has_it).map(|root| root.join(path))
}

/// A relative path with no `..`, and no symlink among its folders.
fn resolve(path: &Path, roots: &[&Path]) -> io::Result<PathBuf> {
    let parts_of = |path: &Path| -> Vec<OsString> { path.iter().rev().map(Into::into).collect() };
    let (mut pending, mut resolved, mut followed) = (parts_of(path), PathBuf::new(), 0);
    while let Some(part) = pending.pop() {
        match part.to_str() {
            Some("/") => resolved.clear(),
            Some(".") => {}
            Some("..") => _ = resolved.pop(),
            _ => {
                resolved.push(part);
                let onward = topmost(&resolved, roots).and_then(|found| found.read_link().ok());
                if let Some(onward) = onward
                    && !pending.is_empty()
                {
                    followed += 1;
                    if followed > MOST_SYMLINKS {
                        return Err(io::Error::other(format!(
                            "{} leads round in a circle",
                            path.display()
                        )));
                    }
                    resolved.pop();
                    pending.extend(parts_of(&onward));
                }
            }
        }
    }
    Ok(resolved)
}

#[cfg(test)]
#[test]
fn a_link_reaches_through_the_images_symlinks_and_never_outside() {
    let folder = tempfile::tempdir().unwrap();
    let script = "mkdir -p below/usr/bin layer/masked outside; echo old >below/usr/bin/tool; echo mine >outside/file
        ln -s /usr/bin below/bin; ln -s $PWD/outside below/masked; ln -s $PWD/outside layer/out; ln -s loop layer/loop";
    assert!(
        std::process::Command::new("sh")
            .args(["-ec", script])
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    let [layer, below, outside] =
        ["layer", "below", "outside"].map(|name| folder.path().join(name));
    let link = |name: &str, target: &str| make(name.as_ref(), target.as_ref(), &layer, &below);

    link("/opt/a", "/bin/tool").unwrap();
    link("out/b", "./opt/a").unwrap();
    assert_eq!(
        std::fs::read_to_string(layer.join("opt/a")).unwrap(),
        "old\n"
    );
    assert_eq!(outside.read_dir().unwrap().count(), 1);
    for target in [
        "../outside/file",
        "out/file",
        "masked/file",
        "loop/file",
        outside.join("file").to_str().unwrap(),
    ] {
        assert!(link("c", target).is_err(), "{target}");
    }
    assert!(link("../c", "opt/a").is_err());
}
