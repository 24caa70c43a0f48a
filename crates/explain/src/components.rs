//! Which component's later release an error comes from, by `data/components.toml`. Repair reads it too.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::Regex;
use serde::Deserialize;

use crate::{Cause, regexes};

/// How compilers, linkers and Python say that something is not there.
const ABSENT: &str = "not (?:been )?declared|undeclared|undefined|no member|not a member|does not name|unknown type|\
    no type named|incomplete type|implicit declaration|No such file|file not found|cannot open source|\
    no attribute|cannot import|No module named";

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../data/components.toml")).expect("a valid table")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    component: Vec<Component>,
}

/// The file's own header says what each key means.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Component {
    pub id: String,
    pub name: String,
    pub way: Way,
    #[serde(default)]
    pub packages: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub is_needed_to_run: bool,
    pub header: Option<String>,
    #[serde(default)]
    pub releases: Vec<(String, String)>,
    #[serde(default)]
    pub python_before: BTreeMap<String, String>,
    pub supported_from: Option<String>,
    signs: Option<Pattern>,
    #[serde(rename = "change")]
    pub changes: Vec<Change>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    Python,
    Gcc,
    Cuda,
    Pypi,
    Conda,
    Base,
    None,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Change {
    pub release: Option<String>,
    did: Option<String>,
    words: Vec<String>,
    message: Option<Pattern>,
    context: Option<Pattern>,
    #[serde(default)]
    pub is_a_guess: bool,
    pub example: String,
}

/// It is compiled when it is first used, since most logs need none.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
struct Pattern {
    text: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

impl Pattern {
    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| regexes::ascii(&self.text))
    }

    fn is_in(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }
}

/// A component that may have moved on since the code was written.
#[derive(Debug, Clone)]
pub struct Moved {
    pub component: &'static Component,
    /// None where the error only speaks of something of the component's.
    pub change: Option<&'static Change>,
    /// The first release that refuses the code, where that is known.
    pub release: Option<String>,
}

pub fn all() -> &'static [Component] {
    &TABLE.component
}

pub fn with_id(id: &str) -> Option<&'static Component> {
    all().iter().find(|component| component.id == id)
}

/// The changes that fit `cause`, and then the components that it speaks of. `notes` are the lines after it.
pub fn behind(cause: &Cause, notes: &str) -> Vec<Moved> {
    // What a compiler suggests in its place is not what is missing.
    let text = cause
        .text
        .split("; did you mean")
        .next()
        .unwrap_or_default();
    // Nor is the name of the file that has the error.
    let said = text.find("error").map_or(text, |start| &text[start..]);
    let mut found = Vec::new();
    for component in all() {
        for change in &component.changes {
            let searched = if change.is_a_guess { text } else { said };
            if change.words.iter().any(|word| has_the_word(searched, word))
                && change.fits(text, &format!("{said}\n{notes}"))
            {
                found.push(Moved {
                    component,
                    change: Some(change),
                    release: change.release_in(text),
                });
            }
        }
    }
    found.sort_by_key(|moved| !moved.is_sure());
    if said.len() < text.len() || cause.category == crate::Category::LinkError {
        let speaks_of = |component: &&Component| {
            component
                .signs
                .as_ref()
                .is_some_and(|signs| signs.is_in(said))
        };
        found.extend(all().iter().filter(speaks_of).map(Moved::perhaps));
    }
    found
}

pub(crate) fn says_that_something_is_absent(text: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| regexes::ascii(ABSENT));
    PATTERN.is_match(text.as_bytes())
}

fn has_the_word(text: &str, word: &str) -> bool {
    let is_of_a_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    // `.pyx` and `_wrap.c` end the name of a file.
    let is_an_ending = word.contains('.') && !word.starts_with(char::is_alphabetic);
    text.match_indices(word).any(|(start, _)| {
        let starts_a_word = is_an_ending || !text[..start].ends_with(is_of_a_word);
        starts_a_word && !text[start + word.len()..].starts_with(is_of_a_word)
    })
}

impl Change {
    fn fits(&self, text: &str, context: &str) -> bool {
        let is_of_its_kind = match &self.message {
            Some(message) => message.is_in(text),
            None => says_that_something_is_absent(text),
        };
        is_of_its_kind
            && self
                .context
                .as_ref()
                .is_none_or(|pattern| pattern.is_in(context))
    }

    /// A tool may itself say which release is the first that it refuses, or the last that it takes.
    fn release_in(&self, text: &str) -> Option<String> {
        if self.release.is_some() {
            return self.release.clone();
        }
        let found = self.message.as_ref()?.regex().captures(text.as_bytes())?;
        let group = |name| str::from_utf8(found.name(name)?.as_bytes()).ok();
        if let Some(first) = group("first") {
            return Some(first.into());
        }
        let last = group("last")?;
        let (start, number) = last.split_at(last.rfind('.').map_or(0, |dot| dot + 1));
        Some(format!(
            "{start}{}",
            number.parse::<u16>().ok()?.checked_add(1)?
        ))
    }
}

impl Moved {
    pub fn perhaps(component: &'static Component) -> Self {
        Self {
            component,
            change: None,
            release: None,
        }
    }

    /// Whether the error alone shows it.
    pub fn is_sure(&self) -> bool {
        self.change.is_some_and(|change| !change.is_a_guess)
    }

    /// "NumPy 2 removed this". None where no change is known.
    pub fn in_words(&self) -> Option<String> {
        let name = &self.component.name;
        let did = self.change?.did.as_deref().unwrap_or("removed this");
        Some(match &self.release {
            Some(release) => format!("{name} {release} {did}"),
            None => format!("this {name} {did}"),
        })
    }
}
