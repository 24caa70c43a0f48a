//! The changes to a source that are yet to become a patch.

use std::collections::BTreeMap;
use std::ops::Range;

use buildmend_model::Patch;
use camino::{Utf8Path, Utf8PathBuf};

use crate::{code, diff};

const TITLE: &str = "Build with newer tools and libraries";

/// Every place is one in a file as the earlier patch left it, so that a compiler's lines hold for all changes.
pub struct Draft<'r> {
    root: &'r Utf8Path,
    earlier: BTreeMap<Utf8PathBuf, Vec<u8>>,
    changes: BTreeMap<Utf8PathBuf, Vec<(Range<usize>, String)>>,
    reasons: Vec<String>,
}

impl<'r> Draft<'r> {
    /// It goes on from `earlier`, which is a patch to the files under `root`.
    pub fn new(root: &'r Utf8Path, earlier: Option<&Patch>) -> Result<Self, String> {
        Ok(Self {
            root,
            earlier: earlier.map_or(Ok(BTreeMap::new()), |patch| {
                diff::patched(&patch.text, root)
            })?,
            changes: BTreeMap::new(),
            reasons: earlier
                .iter()
                .flat_map(|patch| patch.reasons())
                .map(Into::into)
                .collect(),
        })
    }

    /// A character for each of the file's bytes, so that it is written back as it was in any encoding.
    pub fn text_of(&self, file: &Utf8Path) -> Option<String> {
        let bytes = self
            .earlier
            .get(file)
            .cloned()
            .or_else(|| diff::read(self.root, file))?;
        Some(as_text(&bytes))
    }

    /// One that overlaps an earlier change waits for the next round. `reason` is a sentence.
    pub(crate) fn replace(
        &mut self,
        file: &Utf8Path,
        range: Range<usize>,
        text: String,
        reason: &str,
    ) {
        let changes = self.changes.entry(file.into()).or_default();
        let clashes = |(other, its_text): &(Range<usize>, String)| {
            (other.start < range.end && range.start < other.end)
                || (*other == range && *its_text == text)
        };
        if changes.iter().any(clashes) {
            return;
        }
        changes.push((range, text));
        if !self.reasons.iter().any(|known| known == reason) {
            self.reasons.push(reason.into());
        }
    }

    pub fn replace_file(&mut self, file: &Utf8Path, bytes: &[u8], reason: &str) {
        if let Some(text) = self.text_of(file) {
            self.changes.remove(file);
            self.replace(file, 0..text.len(), as_text(bytes), reason);
        }
    }

    /// Has `header` included by `line`, which counts from 1.
    pub fn include(&mut self, file: &Utf8Path, header: &str, line: usize) {
        let Some(text) = self.text_of(file) else {
            return;
        };
        let start = code::lines(&text)
            .nth(line.saturating_sub(1))
            .map_or(text.len(), |(start, _)| start);
        let reason = format!("Include <{header}>, which no other header brings in.");
        self.include_at(file, &code::masked(&text), header, start, &reason);
    }

    /// `code` is the file's masked text.
    pub(crate) fn include_at(
        &mut self,
        file: &Utf8Path,
        code: &str,
        header: &str,
        needed_at: usize,
        reason: &str,
    ) {
        if !self.includes(file, &code[..needed_at], header) {
            let place = code::place_for_an_include(code, needed_at);
            self.replace(file, place..place, include_line(code, header), reason);
        }
    }

    /// Whether `code` of that file does, or one of the changes so far.
    pub(crate) fn includes(&self, file: &Utf8Path, code: &str, header: &str) -> bool {
        let mut new = self.changes.get(file).into_iter().flatten();
        code::includes(code, header) || new.any(|(_, text)| code::includes(text, header))
    }

    /// None if it adds nothing to the earlier patch. `is_for_git` makes its paths hold from any directory of a repository.
    pub fn finish(mut self, is_for_git: bool) -> Option<Patch> {
        let mut is_new = false;
        for (file, mut changes) in std::mem::take(&mut self.changes) {
            let (before, original) = (self.text_of(&file)?, diff::read(self.root, &file)?);
            let mut text = before.clone();
            changes.sort_by_key(|(range, _)| (range.start, range.end));
            for (range, new) in changes.into_iter().rev() {
                text.replace_range(range, &new);
            }
            let bytes: Vec<u8> = text.chars().map(|c| c as u8).collect();
            if text != before && diff::of_a_file(&file, &original, &bytes).is_some() {
                self.earlier.insert(file, bytes);
                is_new = true;
            }
        }
        if !is_new {
            return None;
        }
        let reasons: String = self
            .reasons
            .iter()
            .map(|reason| format!("- {reason}\n"))
            .collect();
        let mut text = format!("{TITLE}\n\n{reasons}\n");
        for (file, bytes) in &self.earlier {
            if is_for_git {
                text += &format!("diff --git a/{file} b/{file}\n");
            }
            text += &diff::of_a_file(file, &diff::read(self.root, file)?, bytes)?;
        }
        let first = self.earlier.keys().next()?.file_name()?;
        let name = match self.earlier.len() {
            1 => first.into(),
            count => format!("{count} files"),
        };
        Some(Patch { name, text })
    }
}

fn as_text(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub(crate) fn line_ending(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

pub(crate) fn include_line(code: &str, header: &str) -> String {
    format!("#include <{header}>{}", line_ending(code))
}

#[cfg(test)]
pub(crate) mod tests {
    use std::process::Command;

    use super::*;

    /// The file after `edit`, which must be the same whether this crate or `patch` applies the result.
    pub(crate) fn after(
        name: &str,
        bytes: &[u8],
        edit: impl FnOnce(&mut Draft<'_>, &Utf8Path),
    ) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(folder.path()).unwrap();
        std::fs::write(root.join(name), bytes).unwrap();
        let mut draft = Draft::new(root, None).unwrap();
        edit(&mut draft, name.into());
        let Some(patch) = draft.finish(false) else {
            return bytes.into();
        };
        crate::apply(&patch.text, root).unwrap();
        let result = std::fs::read(root.join(name)).unwrap();
        std::fs::write(root.join("patch"), &patch.text).unwrap();
        std::fs::write(root.join(name), bytes).unwrap();
        let applied = Command::new("patch")
            .args(["--binary", "-sp1", "-i", "patch"])
            .current_dir(root)
            .status();
        assert!(applied.unwrap().success(), "{}", patch.text);
        assert_eq!(std::fs::read(root.join(name)).unwrap(), result);
        result
    }

    #[test]
    fn a_file_keeps_its_line_endings_its_encoding_and_its_last_line() {
        let include = |draft: &mut Draft<'_>, file: &Utf8Path| draft.include(file, "cstdint", 4);
        let before = b"// caf\xe9\r\n\r\n#include <a.h>\r\nuint8_t a;";
        assert_eq!(
            after("my file.cc", before, include),
            b"// caf\xe9\r\n\r\n#include <a.h>\r\n#include <cstdint>\r\nuint8_t a;"
        );
        assert_eq!(
            after("a.cc", b"\xef\xbb\xbfuint8_t a;\n", include),
            b"\xef\xbb\xbf#include <cstdint>\nuint8_t a;\n"
        );
    }

    #[test]
    fn a_later_patch_holds_the_earlier_one() {
        let folder = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(folder.path()).unwrap();
        std::fs::write(root.join("a.c"), "int a;\n").unwrap();
        let add = |earlier: Option<&Patch>, header| {
            let mut draft = Draft::new(root, earlier).unwrap();
            draft.include("a.c".into(), header, 9);
            draft.finish(true)
        };
        let first = add(None, "a.h").unwrap();
        assert_eq!(add(Some(&first), "a.h"), None);
        let second = add(Some(&first), "b.h").unwrap();
        assert_eq!(second.reasons().count(), 2);
        crate::apply(&second.text, root).unwrap();
        assert_eq!(
            std::fs::read_to_string(root.join("a.c")).unwrap(),
            "#include <a.h>\n#include <b.h>\nint a;\n"
        );
    }

    #[test]
    fn a_patch_changes_nothing_outside_the_source_and_makes_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let above = Utf8Path::from_path(folder.path()).unwrap();
        let root = above.join("source");
        std::fs::create_dir(&root).unwrap();
        std::fs::write(above.join("outside"), "old\n").unwrap();
        std::os::unix::fs::symlink("../outside", root.join("link")).unwrap();
        for name in ["../outside", "link", above.join("outside").as_str()] {
            let patch = format!("--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-old\n+new\n");
            assert!(crate::apply(&patch, &root).is_err(), "{name}");
        }
        assert!(crate::apply("--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+new\n", &root).is_err());
        assert_eq!(
            std::fs::read_to_string(above.join("outside")).unwrap(),
            "old\n"
        );
    }
}
