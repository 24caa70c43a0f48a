//! Finds the lines that may be commands, in prose of any language, in a Dockerfile and in a CI file.

use std::sync::LazyLock;

use buildmend_host::files;
use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;

/// The starts of names, in the order in which they are trusted.
const PROSE: [&str; 5] = ["build", "compil", "install", "readme", "hacking"];
const ENDINGS_OF_PROSE: [&str; 10] = [
    "md", "markdown", "txt", "rst", "pod", "adoc", "org", "linux", "unix", "1st",
];
const MOST_FILES: usize = 24;
const MOST_LINES: usize = 5000;
const LONGEST_LINE: usize = 1000;

const ANOTHER_PLATFORM: &str = r"(?i)\b(?:windows|win32|win64|msvc|visual studio|mingw\w*|msys2?|cygwin|dos|djgpp|mac ?os\w*|mac|os ?x|xcode|darwin|ios|android|\w+bsd|solaris|aix|haiku|amiga|emscripten|wasm|webassembly|cross[- ]?compil\w*|raspberry)\b";
const THIS_PLATFORM: &str = r"(?i)\b(?:linux|unix|unices|posix|debian|ubuntu)\b";
/// A prompt, or the mark of a list's item.
const LEAD: &str = r"^(?:[$%>]\s+|\S+@\S+[$#]\s+|(?:[-*+]|\d+[.)])\s+(?:\$\s+)?)";

#[derive(Debug, PartialEq)]
pub(super) enum Item {
    /// What follows has nothing to do with what came before.
    Section,
    /// A shell that starts at the top of the project, or in the part of it that this path ends with.
    NewShell(String),
    Line {
        number: usize,
        text: String,
    },
}

pub(super) fn list(top: &Utf8Path) -> Vec<Utf8PathBuf> {
    let names_in = |folder: &str| -> Vec<Utf8PathBuf> {
        let names = files::contained(top, folder).map(|folder| files::names_in(&folder));
        let names = names.into_iter().flatten();
        names.map(|name| Utf8Path::new(folder).join(name)).collect()
    };
    let mut all = Vec::new();
    for folder in ["", "doc", "docs"] {
        let mut prose = names_in(folder);
        prose.retain(|file| rank_as_prose(file).is_some());
        prose.sort_by_key(|file| (rank_as_prose(file), file.as_str().len()));
        all.extend(prose);
    }
    let mut others = [names_in(""), names_in(".github/workflows")].concat();
    others.retain(|file| is_a_dockerfile(file) || is_of_ci(file));
    all.extend(others);
    all.retain(|file| !is_for_another_platform(&file.as_str().replace('_', " ")));
    all.truncate(MOST_FILES);
    all
}

fn rank_as_prose(file: &Utf8Path) -> Option<usize> {
    let ending = file.extension().map(str::to_lowercase);
    let is_text = match ending {
        Some(ending) => ENDINGS_OF_PROSE.contains(&ending.as_str()),
        // `build` and `install` are scripts.
        None => file.file_name()?.starts_with(char::is_uppercase),
    };
    let name = file.file_name()?.to_lowercase();
    let rank = PROSE.iter().position(|start| name.starts_with(start))?;
    is_text.then_some(rank)
}

fn is_a_dockerfile(file: &Utf8Path) -> bool {
    file.as_str() == "Dockerfile"
}

fn is_of_ci(file: &Utf8Path) -> bool {
    let is_a_workflow =
        file.starts_with(".github") && matches!(file.extension(), Some("yml" | "yaml"));
    is_a_workflow || [".travis.yml", ".gitlab-ci.yml"].contains(&file.as_str())
}

fn is_for_another_platform(text: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [ANOTHER_PLATFORM, THIS_PLATFORM]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [another, this] = &*PATTERNS;
    another.is_match(text) && !this.is_match(text)
}

pub(super) fn items_of(file: &Utf8Path, text: &str) -> Vec<Item> {
    // Autoconf's own text, which says nothing of the project.
    if text.contains("Free Software Foundation") && text.contains("Basic Installation") {
        return Vec::new();
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = joined_lines(text.trim_start_matches('\u{feff}'));
    if is_a_dockerfile(file) {
        of_a_dockerfile(&lines)
    } else if is_of_ci(file) {
        of_ci(&lines)
    } else {
        of_prose(&lines)
    }
}

/// Each with its number. One that ends in a backslash takes in the next.
fn joined_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (place, line) in text.lines().take(MOST_LINES).enumerate() {
        let line = line.trim_end().replace('\u{a0}', " ");
        match lines.last_mut() {
            Some((_, last)) if last.ends_with('\\') => {
                last.pop();
                *last = format!("{last} {}", line.trim_start());
            }
            _ => lines.push((place + 1, line)),
        }
    }
    lines.retain(|(_, line)| line.len() <= LONGEST_LINE);
    lines
}

fn line(number: usize, text: &str) -> Item {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(LEAD).expect("a valid pattern"));
    let text = PATTERN.replace(text.trim(), "").into_owned();
    Item::Line { number, text }
}

fn of_prose(lines: &[(usize, String)]) -> Vec<Item> {
    let mut items = Vec::new();
    let mut is_fenced = false;
    // The level of the heading that is for another platform, and whether the words just before are.
    let (mut foreign_level, mut has_a_foreign_lead) = (None, false);
    for (place, (number, text)) in lines.iter().enumerate() {
        let trimmed = text.trim();
        let is_a_fence = trimmed.starts_with("~~~") || trimmed.matches("```").count() == 1;
        let next = lines.get(place + 1).map_or("", |(_, next)| next);
        if is_a_fence {
            is_fenced = !is_fenced;
        } else if let Some(level) = heading_level(text, next).filter(|_| !is_fenced) {
            items.push(Item::Section);
            has_a_foreign_lead = false;
            if foreign_level.is_none_or(|foreign| level <= foreign) {
                foreign_level = is_for_another_platform(text).then_some(level);
            }
        } else if trimmed
            .split(' ')
            .next()
            .is_some_and(|first| first.contains("-w64-mingw32-g"))
        {
            // That compiler runs here, whatever the heading says.
            items.push(line(*number, text));
        } else if trimmed.is_empty() || foreign_level.is_some() {
            continue;
        } else if is_fenced && trimmed.starts_with('#') {
            has_a_foreign_lead = is_for_another_platform(text);
        } else if is_fenced || is_set_off(text) {
            if !has_a_foreign_lead {
                items.push(line(*number, text));
            }
        } else {
            has_a_foreign_lead = is_for_another_platform(text);
            if !has_a_foreign_lead {
                items.extend(quoted_in(text).map(|span| line(*number, span)));
            }
        }
    }
    items
}

fn heading_level(text: &str, next: &str) -> Option<usize> {
    let marks = text.len() - text.trim_start_matches('#').len();
    let is_underlined_with = |mark: char| next.len() >= 3 && next.chars().all(|c| c == mark);
    if marks > 0 {
        Some(marks)
    } else if let Some(rest) = text.strip_prefix("=head") {
        rest.get(..1)?.parse().ok()
    } else if text.trim().is_empty() {
        None
    } else {
        ['=', '-', '~']
            .into_iter()
            .position(is_underlined_with)
            .map(|place| place + 1)
    }
}

/// Whether it is indented, follows a prompt, or is too bare to be a sentence.
fn is_set_off(text: &str) -> bool {
    let is_bare = text.split_whitespace().count() <= 3
        && text.starts_with(|c: char| c == '.' || c.is_ascii_lowercase())
        && !text.ends_with(['.', ':', ',']);
    let is_marked = ["  ", "\t", "$ ", "% "]
        .iter()
        .any(|start| text.starts_with(start));
    let is_quoted = text
        .trim_start()
        .trim_start_matches(['-', '*', ' '])
        .starts_with('`');
    (is_bare || is_marked) && !is_quoted
}

/// What stands between backticks.
fn quoted_in(text: &str) -> impl Iterator<Item = &str> {
    let fence = if text.contains("```") { "```" } else { "`" };
    text.split(fence).skip(1).step_by(2)
}

fn of_a_dockerfile(lines: &[(usize, String)]) -> Vec<Item> {
    let (mut items, mut directory) = (Vec::new(), Utf8PathBuf::new());
    for (number, text) in lines {
        match text.trim().split_once(' ') {
            Some(("FROM", _)) => items.push(Item::Section),
            Some(("WORKDIR", path)) => directory.push(path.trim()),
            Some(("RUN", command)) => {
                items.extend([
                    Item::NewShell(directory.to_string()),
                    line(*number, command),
                ]);
            }
            _ => {}
        }
    }
    items
}

/// Read line by line, since templates and anchors keep many such files from being plain YAML.
fn of_ci(lines: &[(usize, String)]) -> Vec<Item> {
    let (mut items, mut is_foreign) = (Vec::new(), false);
    let mut latest_shell = None;
    for (number, text) in lines {
        let text = text
            .replace("${{ github.workspace }}", ".")
            .replace("${{github.workspace}}", ".");
        let entry = text.trim().trim_start_matches("- ");
        let (key, value) = entry.split_once(':').unwrap_or_default();
        let value = value.trim();
        match key {
            "runs-on" => {
                items.push(Item::Section);
                is_foreign = is_for_another_platform(value);
            }
            _ if is_foreign => {}
            "name" | "uses" if text.trim().starts_with('-') => {
                latest_shell = Some(items.len());
                items.push(Item::NewShell(String::new()));
            }
            "working-directory" => {
                if let Some(place) = latest_shell {
                    items[place] = Item::NewShell(value.into());
                }
            }
            "run" if text.trim().starts_with('-') => {
                latest_shell = Some(items.len());
                items.extend([Item::NewShell(String::new()), line(*number, value)]);
            }
            "run" | "script" => items.push(line(*number, value)),
            _ => items.push(line(*number, entry)),
        }
    }
    items
}
