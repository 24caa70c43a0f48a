//! A patch as text, which `git apply` and `patch -p1` take.

use std::collections::BTreeMap;

use buildmend_host::files;
use camino::{Utf8Path, Utf8PathBuf};
use diffy::DiffOptions;
use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};

const LARGEST_FILE: u64 = 64 << 20;

/// That of a plain file which no link leads to.
pub(crate) fn read(root: &Utf8Path, file: &Utf8Path) -> Option<Vec<u8>> {
    let real = files::contained(root, file)?;
    let metadata = real.metadata().ok()?;
    let is_plain = real == root.canonicalize_utf8().ok()?.join(file) && metadata.is_file();
    if !is_plain || metadata.len() > LARGEST_FILE {
        return None;
    }
    fs_err::read(real).ok()
}

/// None where the changed lines themselves are not UTF-8, which a record cannot hold.
pub(crate) fn of_a_file(file: &Utf8Path, before: &[u8], after: &[u8]) -> Option<String> {
    // Old comments are often in another encoding, and less context may leave them out.
    (0..=3).rev().find_map(|context| {
        let mut options = DiffOptions::new();
        options.set_context_len(context);
        options.set_original_filename(format!("a/{file}"));
        options.set_modified_filename(format!("b/{file}"));
        let patch = options.create_patch_bytes(before, after);
        let text = String::from_utf8(patch.to_bytes()).ok()?;
        // `patch` takes a name to end at its first space, unless a tab follows it.
        let with_tabs = |start: &str| format!("{start}/{file}\t\n");
        Some(match file.as_str().contains(' ') {
            true => text.replacen(
                &format!("--- a/{file}\n+++ b/{file}\n"),
                &(with_tabs("--- a") + &with_tabs("+++ b")),
                1,
            ),
            false => text,
        })
    })
}

/// What each file that `patch` changes comes to. It may only change files that are there.
pub(crate) fn patched(
    patch: &str,
    root: &Utf8Path,
) -> Result<BTreeMap<Utf8PathBuf, Vec<u8>>, String> {
    let mut changed = BTreeMap::new();
    for part in PatchSet::parse_bytes(patch.as_bytes(), ParseOptions::unidiff()) {
        let part = part.map_err(|error| error.to_string())?;
        let (FileOperation::Modify { modified, .. }, Some(hunks)) =
            (part.operation().strip_prefix(1), part.patch().as_text())
        else {
            return Err("it does more than change the lines of files".into());
        };
        let file = Utf8PathBuf::from(String::from_utf8_lossy(&modified).into_owned());
        let before = read(root, &file).ok_or(format!("{file} is no file of the source"))?;
        let after =
            diffy::apply_bytes(&before, hunks).map_err(|error| format!("{file}: {error}"))?;
        changed.insert(file, after);
    }
    Ok(changed)
}

/// Changes the files under `root`, and gives their names. Nothing else may be writing there.
pub fn apply(patch: &str, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>, String> {
    let changed = patched(patch, root)?;
    for (file, bytes) in &changed {
        let path = root.join(file);
        // It may be read-only.
        let replace = || {
            let permissions = path.metadata()?.permissions();
            files::write_whole(&path, bytes)?;
            fs_err::set_permissions(&path, permissions)
        };
        replace().map_err(|error| error.to_string())?;
    }
    Ok(changed.into_keys().collect())
}
