//! Gathers the requirements, constraints and options of a command line and of the files that it names.

use std::collections::BTreeMap;

use buildmend_host::text::{parse_toml, read_users_file};
use buildmend_model::names;
use buildmend_model::{Error, Result, mask_secrets};
use buildmend_source::absolute;
use camino::Utf8Path;
use clap::Parser;
use regex::{Captures, Regex};

use crate::pylock::Pylock;
use crate::requirement::Requirement;
use crate::{Selection, project_file};

const DEEPEST: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Wanted {
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) constraints: Vec<Requirement>,
    pub(crate) options: Selection,
    /// With one, there are no requirements.
    pub(crate) lock: Option<Pylock>,
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct OptionsLine {
    #[command(flatten)]
    selection: Selection,
}

/// Where a line stands.
#[derive(Clone, Copy)]
struct Context<'a> {
    /// For messages.
    place: &'a str,
    /// Other files are named from here.
    folder: &'a Utf8Path,
    is_constraints: bool,
    depth: usize,
}

impl Wanted {
    pub(crate) fn gather(selection: &Selection) -> Result<Self> {
        if selection.requirements.is_empty()
            && selection.files.is_empty()
            && selection.editable.is_empty()
        {
            return Err(Error::input(
                "no requirement was given",
                "name a package, a folder, or a file with -r",
            ));
        }
        let mut selection = selection.clone();
        let of_the_caller = std::env::var("PIP_CONSTRAINT").unwrap_or_default();
        selection
            .constraints
            .extend(of_the_caller.split_whitespace().map(String::from));
        let mut wanted = Self::default();
        wanted.add(
            &selection,
            Context {
                place: "the command line",
                folder: "".into(),
                is_constraints: false,
                depth: 0,
            },
        )?;
        if wanted.lock.is_some() && !wanted.requirements.is_empty() {
            return Err(lock_is_not_alone());
        }
        Ok(wanted)
    }

    pub(crate) fn names(&self, name: &str) -> impl Iterator<Item = &Requirement> {
        self.requirements
            .iter()
            .filter(move |each| each.name.as_deref() == Some(name))
    }

    /// `0` for a package that is named with no lower bound. A constraint counts only where it has one.
    pub(crate) fn lowest_versions(&self) -> BTreeMap<String, String> {
        let mut lowest: BTreeMap<String, String> = BTreeMap::new();
        let named = self
            .requirements
            .iter()
            .map(|each| (each, Some("0".to_owned())));
        for (requirement, unbounded) in
            named.chain(self.constraints.iter().map(|each| (each, None)))
        {
            if let (Some(name), Some(version)) = (
                &requirement.name,
                requirement.lowest_version().or(unbounded),
            ) && lowest
                .get(name)
                .is_none_or(|known| names::is_before(known, &version))
            {
                lowest.insert(name.clone(), version);
            }
        }
        lowest
    }

    fn add(&mut self, selection: &Selection, context: Context<'_>) -> Result<()> {
        let mut selection = selection.clone();
        for links in selection
            .indexes
            .find_links
            .iter_mut()
            .filter(|links| context.folder.join(links.as_str()).exists())
        {
            *links = context.folder.join(&*links).into();
        }
        self.options.add_options(&selection);
        for line in &selection.requirements {
            self.add_requirement(line, Requirement::parse, context)?;
        }
        for line in &selection.editable {
            self.add_requirement(line, Requirement::editable, context)?;
        }
        let files = selection.files.iter().map(|file| (file, false));
        for (file, is_constraints) in
            files.chain(selection.constraints.iter().map(|file| (file, true)))
        {
            if file.contains("://") {
                let message = format!(
                    "{}: a requirements file at an address is not supported",
                    context.place
                );
                return Err(Error::input(message, "download it, and name the copy"));
            }
            self.add_file(
                &context.folder.join(file),
                is_constraints,
                context.depth + 1,
            )?;
        }
        Ok(())
    }

    fn add_requirement(
        &mut self,
        line: &str,
        parse: fn(&str) -> std::result::Result<Requirement, String>,
        context: Context<'_>,
    ) -> Result<()> {
        let refuse = |why: &str| {
            let message = format!(
                "{}: cannot use the requirement `{line}`: {why}",
                context.place
            );
            Error::input(
                mask_secrets(&message),
                "write it as for pip, such as numpy>=2 or ./folder",
            )
        };
        match parse(line).map_err(|why| refuse(&why))? {
            Requirement {
                direct: Some(_), ..
            } if context.is_constraints => {
                return Err(refuse("a constraint cannot be a source"));
            }
            constraint if context.is_constraints => self.constraints.push(constraint),
            requirement => self.requirements.push(requirement),
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Utf8Path, is_constraints: bool, depth: usize) -> Result<()> {
        if depth > DEEPEST {
            return Err(Error::input(
                format!("{path} includes itself"),
                "remove the -r or -c that leads back to it",
            ));
        }
        let text = read_users_file(path)?;
        project_file::refuse_another_tools(path, &text)?;
        if path.extension() == Some("toml") {
            return self.add_toml(path, &text, is_constraints);
        }
        for (number, line) in logical_lines(&text) {
            let place = format!("{path}, line {number}");
            let context = Context {
                place: &place,
                folder: path.parent().unwrap_or(path),
                is_constraints,
                depth,
            };
            if !line.starts_with('-') {
                self.add_requirement(&line, Requirement::parse, context)?;
                continue;
            }
            let words = shlex::split(&line).unwrap_or_else(|| vec![line.clone()]);
            let options = OptionsLine::try_parse_from(words).map_err(|error| {
                let why = error.to_string();
                let why = why
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: ");
                Error::input(
                    mask_secrets(&format!("{place}: {why}")),
                    "`buildmend pip install --help` lists what is supported",
                )
            })?;
            self.add(&options.selection, context)?;
        }
        Ok(())
    }

    fn add_toml(&mut self, path: &Utf8Path, text: &str, is_constraints: bool) -> Result<()> {
        if is_constraints {
            let message = format!("{path} cannot serve as constraints");
            return Err(Error::input(message, "give it with -r"));
        }
        let table: toml::Table = parse_toml(path.as_str(), text)?;
        let folder = absolute(path.parent().unwrap_or(path))?;
        if table.contains_key("lock-version") {
            return match self.lock.replace(Pylock::new(table, &folder)?) {
                Some(_) => Err(lock_is_not_alone()),
                None => Ok(()),
            };
        }
        let context = Context {
            place: path.as_str(),
            folder: &folder,
            is_constraints,
            depth: 0,
        };
        for line in project_file::dependencies(path, &table, &self.options)? {
            self.add_requirement(&line, Requirement::parse, context)?;
        }
        Ok(())
    }
}

fn lock_is_not_alone() -> Error {
    Error::input(
        "a pylock.toml cannot be installed together with other requirements",
        "install it first, and then the others",
    )
}

/// Joined where they end in a backslash, without comments, and with `${NAME}` filled in. Each has its first line's number.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let (Ok(comment), Ok(variable)) = (Regex::new(r"(^|\s)#.*"), Regex::new(r"\$\{([A-Z0-9_]+)\}"))
    else {
        return Vec::new();
    };
    let (mut lines, mut goes_on) = (Vec::<(usize, String)>::new(), false);
    for (number, line) in (1..).zip(
        text.replace("\r\n", "\n")
            .replace('\u{a0}', " ")
            .split(['\n', '\r']),
    ) {
        let line = comment.replace(line, "");
        let part = line.trim_end().strip_suffix('\\');
        match lines.last_mut().filter(|_| goes_on) {
            Some((_, last)) => last.push_str(part.unwrap_or(&line)),
            None => lines.push((number, part.unwrap_or(&line).into())),
        }
        goes_on = part.is_some();
    }
    let value = |name: &Captures<'_>| std::env::var(&name[1]).unwrap_or_else(|_| name[0].into());
    let filled = lines.into_iter().map(|(number, line)| {
        (
            number,
            variable.replace_all(line.trim(), value).into_owned(),
        )
    });
    filled.filter(|(_, line)| !line.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn gathered(files: &[(&str, &str)]) -> Result<Wanted> {
        let folder = tempfile::tempdir().unwrap();
        fs_err::create_dir(folder.path().join("more")).unwrap();
        files
            .iter()
            .for_each(|(name, text)| fs_err::write(folder.path().join(name), text).unwrap());
        let first = folder.path().join(files[0].0).to_str().unwrap().into();
        Wanted::gather(&Selection {
            files: vec![first],
            ..Selection::default()
        })
    }

    #[test]
    fn files_include_others_from_their_own_folder() {
        let wanted = gathered(&[
            (
                "a.txt",
                "\u{feff}# ours\r\n-r more/b.txt\r\nsix==1 \\\r\n  --hash=sha256:ab # why\r\n--no-binary six,idna\r\n",
            ),
            ("more/b.txt", "-c c.txt\n--index-url=https://example.com/simple\nidna"),
            ("more/c.txt", "idna<3"),
        ])
        .unwrap();
        let lines: String = wanted
            .requirements
            .iter()
            .chain(&wanted.constraints)
            .map(Requirement::line)
            .collect();
        assert_eq!(lines, "idna\nsix==1 --hash=sha256:ab\nidna<3\n");
        assert_eq!(
            (
                wanted.options.no_binary.len(),
                wanted.options.indexes.index_url.is_some()
            ),
            (2, true)
        );
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (text, words) in [
            (
                "six\n-e git+https://example.com/a",
                "only a folder can be editable",
            ),
            ("@EXPLICIT\nhttps://example.com/a.conda", "conda"),
            (
                "\n\n--prefer-binary",
                "line 3: unexpected argument '--prefer-binary'",
            ),
            ("-r a.txt", "includes itself"),
            ("six = 1", "line 1: cannot use the requirement `six = 1`"),
        ] {
            let error = gathered(&[("a.txt", text)]).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_layout_gives_the_same_lines(end in "\n|\r\n|\r", gap in " {0,2}|\t", comment in "| # a\\\\?") {
            let text = format!("{gap}a>=1{comment}{end}{end}#b{end}c\\{end}==2{gap}");
            let lines: Vec<String> = logical_lines(&text).into_iter().map(|(_, line)| line).collect();
            prop_assert_eq!(lines, ["a>=1", "c==2"]);
        }
    }
}
