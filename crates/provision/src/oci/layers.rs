//! Lays one unpacked layer of an image over those before it. No link is followed, so nothing lands outside.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use buildmend_host::files;

const WHITEOUT: &[u8] = b".wh.";
/// Hides all that the folder held before.
const OPAQUE: &str = ".wh..wh..opq";

/// It moves the files of `layer`.
pub(super) fn lay_over(layer: impl AsRef<Path>, tree: impl AsRef<Path>) -> io::Result<()> {
    let mut pending = vec![(layer.as_ref().to_owned(), tree.as_ref().to_owned())];
    while let Some((layer, tree)) = pending.pop() {
        if layer.join(OPAQUE).symlink_metadata().is_ok() {
            fs_err::read_dir(&tree)?.try_for_each(|entry| files::remove_tree(entry?.path()))?;
        }
        let entries: Vec<fs_err::DirEntry> =
            fs_err::read_dir(&layer)?.collect::<io::Result<_>>()?;
        let (whiteouts, others): (Vec<_>, Vec<_>) = entries
            .into_iter()
            .partition(|entry| entry.file_name().as_bytes().starts_with(WHITEOUT));
        for whiteout in whiteouts.iter().map(fs_err::DirEntry::file_name) {
            let name = &whiteout.as_bytes()[WHITEOUT.len()..];
            if !matches!(name, b"" | b"." | b"..") {
                files::remove_tree(tree.join(std::ffi::OsStr::from_bytes(name)))?;
            }
        }
        for entry in others {
            let (to, is_a_folder) = (tree.join(entry.file_name()), entry.file_type()?.is_dir());
            if !is_a_folder || !to.symlink_metadata().is_ok_and(|there| there.is_dir()) {
                files::remove_tree(&to)?;
            }
            if is_a_folder {
                fs_err::create_dir_all(&to)?;
                pending.push((entry.path(), to));
            } else {
                fs_err::rename(entry.path(), to)?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
#[test]
fn whiteouts_hide_what_lay_below_and_no_link_leads_a_file_outside() {
    let folder = tempfile::tempdir().unwrap();
    let script = "mkdir -p tree/a tree/b layer/a layer/b layer/out outside; touch tree/a/old tree/b/gone tree/b/kept outside/mine
        ln -s ../outside tree/out; touch layer/a/.wh..wh..opq layer/a/new layer/b/.wh.gone layer/.wh... layer/out/.wh.mine layer/out/new";
    let shell = |script| {
        std::process::Command::new("sh")
            .args(["-ec", script])
            .current_dir(folder.path())
            .output()
            .unwrap()
            .stdout
    };
    shell(script);
    lay_over(folder.path().join("layer"), folder.path().join("tree")).unwrap();
    assert_eq!(
        shell("find outside tree -type f | sort"),
        b"outside/mine\ntree/a/new\ntree/b/kept\ntree/out/new\n"
    );
}
