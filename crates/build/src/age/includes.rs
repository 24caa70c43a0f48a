//! Which of a project's files include which. It goes by names alone, and so may see an include where a compile has none.

use std::collections::{BTreeMap, HashMap};

use buildmend_host::files;
use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use crate::workspace::SRC;

#[derive(Debug, Default)]
pub(super) struct Includes {
    by_name: HashMap<String, Vec<Utf8PathBuf>>,
    /// For each file, those that include it directly.
    included_by: HashMap<Utf8PathBuf, Vec<Utf8PathBuf>>,
    /// Those that include whatever a macro names.
    computing: Vec<Utf8PathBuf>,
}

#[derive(Debug, PartialEq, Eq)]
enum Include<'t> {
    Named(&'t str),
    Computed,
}

impl Includes {
    pub(super) fn read(tree: &Utf8Path, code: Vec<Utf8PathBuf>) -> Self {
        let mut includes = Self::default();
        for file in &code {
            includes
                .by_name
                .entry(file.file_name().unwrap_or_default().into())
                .or_default()
                .push(file.clone());
        }
        for file in code {
            let text = files::read_contained(tree, &file).unwrap_or_default();
            for include in text.lines().filter_map(include_in) {
                let Include::Named(name) = include else {
                    includes.computing.push(file.clone());
                    continue;
                };
                let included: Vec<Utf8PathBuf> =
                    includes.named(name).into_iter().cloned().collect();
                for header in included {
                    includes
                        .included_by
                        .entry(header)
                        .or_default()
                        .push(file.clone());
                }
            }
        }
        includes
    }

    /// The files that `path` may stand for, from whichever directory it is read.
    pub(super) fn named(&self, path: &str) -> Vec<&Utf8PathBuf> {
        let path = Utf8Path::new(path);
        let path = path.strip_prefix(SRC).unwrap_or(path);
        if path.is_absolute() {
            return Vec::new();
        }
        let mut tail = Utf8PathBuf::new();
        for part in path.components() {
            match part {
                Utf8Component::Normal(name) => tail.push(name),
                _ => tail.clear(),
            }
        }
        // A build in another directory reaches the source through `../../src`.
        let fits = |file: &&Utf8PathBuf| {
            file.ends_with(&tail) || (path.starts_with("..") && tail.ends_with(file))
        };
        let namesakes = tail.file_name().and_then(|name| self.by_name.get(name));
        namesakes.into_iter().flatten().filter(fits).collect()
    }

    /// Each of `files` and each file that includes one, however indirectly, with that one.
    pub(super) fn readers_of<'f>(
        &self,
        files: impl Iterator<Item = &'f Utf8PathBuf>,
    ) -> BTreeMap<Utf8PathBuf, Utf8PathBuf> {
        let mut readers: BTreeMap<Utf8PathBuf, Utf8PathBuf> =
            files.map(|file| (file.clone(), file.clone())).collect();
        let mut waiting: Vec<Utf8PathBuf> = readers.keys().cloned().collect();
        while let Some(file) = waiting.pop() {
            let origin = readers[&file].clone();
            let computing = if crate::project_files::is_a_source(&file) {
                &[][..]
            } else {
                &self.computing
            };
            for reader in self
                .included_by
                .get(&file)
                .into_iter()
                .flatten()
                .chain(computing)
            {
                if !readers.contains_key(reader) {
                    readers.insert(reader.clone(), origin.clone());
                    waiting.push(reader.clone());
                }
            }
        }
        readers
    }
}

fn include_in(line: &str) -> Option<Include<'_>> {
    let directive = line
        .trim_start_matches('\u{feff}')
        .trim_start()
        .strip_prefix('#')?
        .trim_start();
    let rest = directive
        .strip_prefix("include")?
        .trim_start_matches("_next")
        .trim_start();
    match rest.strip_prefix(['"', '<']) {
        Some(name) => Some(Include::Named(name.split(['"', '>']).next()?)),
        None => Some(Include::Computed),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_header_is_read_by_all_that_include_it_and_by_no_others() {
        let folder = tempfile::tempdir().unwrap();
        let tree = Utf8Path::from_path(folder.path()).unwrap();
        let project = [
            ("inc/new.h", "#include \"old.h\""),
            ("inc/old.h", " #  include <new.h>\r\n"),
            ("src/a.c", "#include \"../inc/old.h\""),
            ("src/b.c", "#include <other/new.h>"),
            ("src/c.c", "#include CONFIG"),
        ];
        for (name, text) in project {
            files::write_whole(&tree.join(name), text).unwrap();
        }
        let includes = Includes::read(tree, project.map(|(name, _)| name.into()).into());
        let readers = includes.readers_of(includes.named("/build/src/inc/new.h").into_iter());
        assert_eq!(
            Vec::from_iter(readers.into_keys()),
            ["inc/new.h", "inc/old.h", "src/a.c", "src/c.c"]
        );
        assert_eq!(includes.named("../../src/src/b.c"), ["src/b.c"]);
        assert!(includes.named("/usr/include/new.h").is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_include_is_read_however_it_is_spaced(gap in "[ \t]{0,3}", name in "[a-zé/.]{1,9}", rest in "[ /*é\"]{0,5}") {
            let line = format!("{gap}#{gap}include{gap}<{name}>{rest}");
            prop_assert_eq!(include_in(&line), Some(Include::Named(&name)));
        }
    }
}
