//! The package for what a cause lacks: by its subject, or else by a guess from its words.

use super::table::{self, Provided};
use super::{FileIndex, PackageManager, debian};
use crate::{Category, Cause, Ecosystem, prose};

/// For a name of no stated kind. A library's module goes before a program of the same name.
const ANY_KIND: [Provided; 3] = [Provided::Module, Provided::Library, Provided::Tool];
const PROGRAMS_FIRST: [Provided; 3] = [Provided::Tool, Provided::Module, Provided::Library];
const WORDS_FOR_A_PROGRAM: [&str; 5] = ["binary", "executable", "program", "command", "PATH"];
/// More would be a list of what a tool is about to do.
const MOST_COMPONENTS: usize = 8;
const MACRO_OF_A_LIBRARY: &str = "AM_PATH_";
const CONFIGURE_FAILED: &str = "configure: error:";

pub(super) struct Lookup<'a> {
    pub(super) manager: PackageManager,
    pub(super) index: Option<&'a dyn FileIndex>,
}

impl Lookup<'_> {
    /// For a cause that names what it lacks, where the table of packages does not have that name.
    pub(super) fn guess_by_subject(&self, cause: &Cause) -> Option<String> {
        if let Some(packages) = self.of_components(cause) {
            return Some(packages);
        }
        let (kind, name) = table::thing_of(cause)?;
        let is_perls = cause.ecosystem == Some(Ecosystem::Perl);
        let package = match self.manager {
            PackageManager::Apt if is_perls => debian::package_of_perl(name),
            _ => self.exactly(kind, name),
        };
        if let Some(package) = package {
            return is_plausible(cause, name, package).then(|| package.into());
        }
        if self.manager == PackageManager::Apt
            && let Some(package) = self.index.and_then(|index| index.debian_package(cause))
        {
            return is_plausible(cause, name, &package).then_some(package);
        }
        let package = match kind {
            Provided::Tool => self.of_an_unlisted_tool(name, cause),
            Provided::Header => self.of_a_header_in(&cause.text),
            // A configure script or a Find module may call one thing by the name of another.
            Provided::Module | Provided::Library if !is_perls => {
                let name = name.strip_prefix(MACRO_OF_A_LIBRARY).unwrap_or(name);
                let package = self.loosely(name, cause).map(String::from);
                return package.or_else(|| self.guess_by_words(cause));
            }
            _ => None,
        };
        package.map(String::from)
    }

    /// For a message in a build's own words.
    pub(super) fn guess_by_words(&self, cause: &Cause) -> Option<String> {
        if let Some(packages) = self.of_qmakes_modules(&cause.text) {
            return Some(packages);
        }
        let text = with_the_lines_below(cause);
        if let Some(package) = self.of_a_path(&text) {
            return Some(package.into());
        }
        if !prose::speaks_of_a_need(&text) {
            return None;
        }
        let names = prose::not_found(&text);
        if let Some(package) = names.iter().find_map(|name| self.loosely(name, cause)) {
            return Some(package.into());
        }
        if let Some(package) = names.iter().find_map(|name| self.called(name)) {
            return Some(package.into());
        }
        // Only the table of packages, since Debian has a program for every other word.
        let mut words = text.split(|c: char| !is_of_a_name(c));
        let package = words.find_map(|word| {
            let word = word.trim_end_matches('.').to_lowercase();
            let kinds = [Provided::Module, Provided::Library];
            let known = |kind| self.manager.package_providing(kind, &word);
            prose::may_be_a_name(&word).then(|| kinds.into_iter().find_map(known))?
        });
        package.map(String::from)
    }

    /// `foo-config` comes with the library foo, and a suite of tools may be asked for by its own name.
    fn of_an_unlisted_tool(&self, name: &str, cause: &Cause) -> Option<&'static str> {
        if let Some(library) = name.strip_suffix("-config") {
            return self.loosely(library, cause);
        }
        self.called(name).filter(|package| *package == name)
    }

    /// A message may name several headers, of which any would do.
    fn of_a_header_in(&self, text: &str) -> Option<&'static str> {
        if !text.starts_with(CONFIGURE_FAILED) {
            return None;
        }
        let mut headers = words_and_paths(text).filter(|word| word.ends_with(".h"));
        headers.find_map(|header| self.exactly(Provided::Header, header))
    }

    /// qmake does not say which Qt it is, and few projects for Qt 6 use it.
    fn of_qmakes_modules(&self, text: &str) -> Option<String> {
        self.of_a_family("Qt5", prose::unknown_qt_modules(text)?)
    }

    /// The package whose own name this is.
    fn called(&self, name: &str) -> Option<&'static str> {
        let name = name.to_lowercase();
        if self.manager != PackageManager::Apt || !prose::may_be_a_name(&name) {
            return None;
        }
        debian::package_called(&name)
    }

    fn exactly(&self, kind: Provided, name: &str) -> Option<&'static str> {
        let known = self.manager.package_providing(kind, name);
        if known.is_some() || self.manager != PackageManager::Apt {
            return known;
        }
        debian::package_providing(kind, name)
    }

    fn loosely(&self, name: &str, cause: &Cause) -> Option<&'static str> {
        let name = name.to_lowercase();
        if !prose::may_be_a_name(&name) {
            return None;
        }
        if name.ends_with(".h") {
            return self.exactly(Provided::Header, &name);
        }
        let mut words = cause.text.split(|c: char| !c.is_alphabetic());
        let is_a_program = words.any(|word| WORDS_FOR_A_PROGRAM.contains(&word));
        let kinds = if is_a_program {
            PROGRAMS_FIRST
        } else {
            ANY_KIND
        };
        let spellings = spellings(&name);
        let in_the_table = |kind| {
            let mut spellings = spellings.iter();
            spellings.find_map(|name| self.manager.package_providing(kind, name))
        };
        let anywhere = |kind| spellings.iter().find_map(|name| self.exactly(kind, name));
        if let Some(package) = kinds.into_iter().find_map(in_the_table) {
            return Some(package);
        }
        let mut package = kinds.into_iter().find_map(anywhere);
        // A collection of CMake's modules has one for many a package.
        if package.is_some_and(|package| !spellings.iter().any(|name| package.contains(name))) {
            package = self.called(&name).or(package);
        }
        package.or_else(|| self.exactly(Provided::Header, &format!("{name}.h")))
    }

    /// `Could NOT find KF5 (missing: Config Crash)` wants the packages of `KF5Config` and `KF5Crash`.
    fn of_components(&self, cause: &Cause) -> Option<String> {
        let family = cause.subject.as_deref()?;
        let (_, missing) = cause.text.split_once("(missing: ")?;
        self.of_a_family(family, missing.split(')').next()?)
    }

    fn of_a_family(&self, family: &str, components: &str) -> Option<String> {
        let mut packages = Vec::new();
        for component in components.split_whitespace().take(MOST_COMPONENTS) {
            let package = self.exactly(Provided::Module, &format!("{family}{component}"))?;
            if !packages.contains(&package) {
                packages.push(package);
            }
        }
        (!packages.is_empty()).then(|| packages.join(" "))
    }

    /// A file of the system of which `text` says that it is not there.
    fn of_a_path(&self, text: &str) -> Option<&'static str> {
        let signs = ["No such file", "No rule to make", "not exist", "not found"];
        if !signs.iter().any(|sign| text.contains(sign)) {
            return None;
        }
        // Before a colon at the start stands the program that speaks.
        let mut paths = words_and_paths(text)
            .skip(1)
            .filter(|word| word.starts_with("/usr/"));
        paths.find_map(|path| {
            let (folder, name) = path.rsplit_once('/')?;
            if path.contains("/include/") {
                return self.exactly(Provided::Header, path.rsplit("/include/").next()?);
            }
            if folder.ends_with("bin") {
                return self.exactly(Provided::Tool, name);
            }
            if name.starts_with("lib") {
                return self.exactly(Provided::Library, name);
            }
            // A program's data is in a folder of its name.
            let program = path.strip_prefix("/usr/share/")?.split('/').next()?;
            let known = self.exactly(Provided::Tool, program);
            known.or_else(|| self.exactly(Provided::Module, program))
        })
    }
}

/// A configure script may put its message on the lines below its first.
fn with_the_lines_below(cause: &Cause) -> String {
    let mut text = cause.text.clone();
    if text == CONFIGURE_FAILED {
        for below in cause.context.iter().filter(|near| near.line > cause.line) {
            text += "\n";
            text += &below.text;
        }
    }
    text
}

fn words_and_paths(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !is_of_a_name(c) && c != '/')
}

fn is_of_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_+.-".contains(c)
}

/// `libfoo2` may be known as that, as `foo2`, as `libfoo` or as `foo`.
fn spellings(name: &str) -> Vec<String> {
    let stem = name.strip_prefix("lib").unwrap_or(name);
    let unversioned = stem.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
    let mut all = vec![name.to_owned()];
    for stem in [stem, unversioned] {
        for spelling in [stem.to_owned(), format!("lib{stem}")] {
            if stem.len() > 1 && !all.contains(&spelling) {
                all.push(spelling);
            }
        }
    }
    all
}

/// A header in quotes and with no folder is most often the project's own, and only a namesake of a package's.
fn is_plausible(cause: &Cause, name: &str, package: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).to_lowercase();
    name.contains('/') || !is_included_in_quotes(cause) || package.contains(&stem)
}

fn is_included_in_quotes(cause: &Cause) -> bool {
    let quoted = format!("\"{}\"", cause.subject.as_deref().unwrap_or_default());
    let mut lines = cause.context.iter();
    cause.category == Category::MissingHeader
        && lines.any(|line| line.text.contains("include") && line.text.contains(&quoted))
}
