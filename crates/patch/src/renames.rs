//! The names that a component has given up, each with what stands for it now, from `data/renames.toml`.

use std::ops::Range;
use std::sync::LazyLock;

use buildmend_model::names::is_before;
use camino::Utf8PathBuf;
use regex::{Captures, Regex};
use serde::Deserialize;

use crate::draft::{include_line, line_ending};
use crate::{Draft, code};

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("../data/renames.toml")).expect("a valid table"));

/// In this order, since each may hold those after it.
const PLACEHOLDERS: [(&str, &str); 4] = [
    (
        "{operand}",
        r"(?:\b\w+|\({inside}\))(?:(?:->|\.)\w+|\[[^\]]*\]|\({inside}\))*",
    ),
    ("{argument}", r"(?:[^(),;]|\({inside}\))*"),
    ("{inside}", r"(?:[^()]|\((?:[^()]|\([^()]*\))*\))*"),
    ("{body}", r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    rename: Vec<Rename>,
}

/// The file's own header says what each key means.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Rename {
    component: String,
    release: String,
    from: String,
    to: Option<String>,
    include: Option<String>,
    #[serde(default)]
    only_at_errors: bool,
    #[serde(default)]
    only_in_refused_files: bool,
    #[serde(default)]
    in_python: bool,
    why: String,
}

/// The files that may be changed.
pub struct Scope<'s> {
    pub files: &'s [Utf8PathBuf],
    /// The lines that a compiler complained of, which count from 1.
    pub errors: &'s [(Utf8PathBuf, usize)],
}

/// A file, as the renames see it.
struct Source<'s> {
    file: &'s Utf8PathBuf,
    text: String,
    code: String,
    errors: Vec<Range<usize>>,
    for_some_versions: Vec<Range<usize>>,
}

/// Makes each of `component`'s renames up to `version`, so that one round meets them all.
pub fn apply(draft: &mut Draft<'_>, scope: &Scope<'_>, component: &str, version: Option<&str>) {
    let sources: Vec<Source<'_>> = scope
        .files
        .iter()
        .filter_map(|file| Source::read(draft, file, scope))
        .collect();
    for rename in &TABLE.rename {
        if rename.component == component
            && version.is_none_or(|version| !is_before(version, &rename.release))
        {
            rename.apply(draft, &sources);
        }
    }
}

impl<'s> Source<'s> {
    fn read(draft: &Draft<'_>, file: &'s Utf8PathBuf, scope: &Scope<'_>) -> Option<Self> {
        let text = draft.text_of(file)?;
        let code = if file.extension() == Some("py") {
            text.clone()
        } else {
            code::masked(&text)
        };
        let numbers = scope.errors.iter().filter(|(own, _)| own == file);
        let errors =
            numbers.filter_map(|(_, number)| code::lines(&text).nth(number.checked_sub(1)?));
        Some(Self {
            file,
            errors: errors
                .map(|(start, line)| start..start + line.len())
                .collect(),
            for_some_versions: code::for_some_versions(&code),
            text,
            code,
        })
    }

    /// Whether the name at `place` is given its meaning there.
    fn defines(&self, place: usize) -> bool {
        static FUNCTION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\A\w+\s*\([^(){};]*\)\s*\{").expect("a valid pattern"));
        let line = self.code[..place]
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .trim();
        let directive = line.strip_prefix('#').unwrap_or_default().trim();
        ["define", "ifndef", "ifdef", "undef"].contains(&directive)
            || FUNCTION.is_match(&self.code[place..])
    }
}

impl Rename {
    fn apply(&self, draft: &mut Draft<'_>, sources: &[Source<'_>]) {
        let from = PLACEHOLDERS
            .iter()
            .fold(self.from.clone(), |text, (name, value)| {
                text.replace(name, value)
            });
        let from = Regex::new(&from).expect("a valid pattern");
        let mut uses = Vec::new();
        for source in sources
            .iter()
            .filter(|source| (source.file.extension() == Some("py")) == self.in_python)
        {
            uses.extend(
                from.captures_iter(&source.code)
                    .map(|found| (source, found)),
            );
        }
        let count = uses.len();
        uses.retain(|(source, found)| !source.defines(found.get_match().start()));
        // The project has its own stand-in, which may serve some of its files.
        let only_at_errors = self.only_at_errors || uses.len() < count;
        let is_refused = |source: &Source<'_>, found: &Captures<'_>| {
            source.errors.iter().any(|line| meets(line, found))
        };
        let mut refused_files = Vec::new();
        for (source, found) in &uses {
            if is_refused(source, found) {
                refused_files.push(source.file);
            }
        }
        for (source, found) in &uses {
            let may_be_right = only_at_errors
                || (self.only_in_refused_files && !refused_files.contains(&source.file))
                || source
                    .for_some_versions
                    .iter()
                    .any(|part| meets(part, found));
            if !may_be_right || is_refused(source, found) {
                self.make(draft, source, found);
            }
        }
    }

    fn make(&self, draft: &mut Draft<'_>, source: &Source<'_>, found: &Captures<'_>) {
        let (file, range) = (source.file, found.get_match().range());
        let fill = |template: &str| {
            let mut text = template.replace('\n', line_ending(&source.text));
            for (number, group) in found.iter().enumerate() {
                let part = group.and_then(|group| source.text.get(group.range()));
                text = text.replace(&format!("{{{number}}}"), part.unwrap_or_default());
            }
            text
        };
        let (mut new, header) = (
            self.to.as_deref().map(fill),
            self.include.as_deref().map(fill),
        );
        if let Some(header) = header {
            if !found[0].trim_start().starts_with('#') {
                draft.include_at(file, &source.code, &header, range.start, &self.why);
            } else if !draft.includes(file, &source.code, &header) {
                new = Some(include_line(&source.code, &header));
            }
        }
        if let Some(new) = new.filter(|_| source.text.get(range.clone()).is_some()) {
            draft.replace(file, range, new, &self.why);
        }
    }
}

fn meets(part: &Range<usize>, found: &Captures<'_>) -> bool {
    let range = found.get_match().range();
    part.start < range.end && range.start < part.end
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draft::tests::after;

    fn renamed(
        name: &str,
        text: &str,
        component: &str,
        version: &str,
        error_lines: Range<usize>,
    ) -> String {
        let edit = |draft: &mut Draft<'_>, file: &camino::Utf8Path| {
            let errors: Vec<_> = error_lines.map(|line| (file.to_owned(), line)).collect();
            let scope = Scope {
                files: &[file.into()],
                errors: &errors,
            };
            apply(draft, &scope, component, Some(version));
        };
        String::from_utf8(after(name, text.as_bytes(), edit)).unwrap()
    }

    #[test]
    fn each_rename_has_its_source_and_is_made_from_its_release_on() {
        let table: toml::Table = include_str!("../data/renames.toml").parse().unwrap();
        for entry in table["rename"].as_array().unwrap() {
            let text = |key: &str| entry[key].as_str().unwrap();
            let name = if entry.get("in-python").is_some() {
                "a.py"
            } else {
                "a.cu"
            };
            let [before, expected] =
                [0, 1].map(|side| format!("{}\n", entry["example"][side].as_str().unwrap()));
            assert!(!text("source").is_empty() && before != expected);
            assert_eq!(
                renamed(name, &before, text("component"), text("release"), 1..9),
                expected
            );
            assert_eq!(
                renamed(name, &before, text("component"), "0.1", 1..9),
                before
            );
        }
    }

    #[test]
    fn comments_strings_and_the_projects_own_stand_ins_stay() {
        for text in [
            "// AT_CHECK(a)\nputs(\"AT_CHECK(a)\");\n",
            "#ifndef AT_CHECK\n#define AT_CHECK TORCH_CHECK\n#endif\nAT_CHECK(a);\n",
            "int THCCeilDiv(int a, int b) { return a; }\nint c = THCCeilDiv(1, 2);\n",
            "#if TORCH_VERSION_MAJOR < 1\nAT_CHECK(a);\n#endif\n",
        ] {
            assert_eq!(renamed("a.cu", text, "torch", "2.9", 0..0), text);
        }
    }

    #[test]
    fn a_name_that_another_library_has_too_is_renamed_only_in_a_file_that_lacks_it() {
        let text = "CHECK_EQ(a, 1);\nCHECK_LT(b, 2);\n";
        assert_eq!(renamed("a.cu", text, "torch", "2.9", 0..0), text);
        assert_eq!(
            renamed("a.cu", text, "torch", "2.9", 1..2),
            text.replace("CHECK", "TORCH_CHECK")
        );
    }

    #[test]
    fn a_common_word_is_renamed_only_where_the_compiler_refused_it() {
        let result = renamed(
            "a.c",
            "a = own->elsize;\nb = kind->elsize;\n",
            "numpy",
            "2.1",
            2..3,
        );
        assert_eq!(result, "a = own->elsize;\nb = PyDataType_ELSIZE(kind);\n");
    }
}
