//! Splits a line into commands, and keeps of each the words that a plain build can use.

use std::sync::LazyLock;

use buildmend_model::names;
use regex::Regex;

/// Jobs are buildmend's to choose. What follows a pipe, an `||` or a comment sign is no part of the build.
const NOISE: &str = r#"\s(?:-j|--jobs|--parallel)[ =]?(?:"?\$\(\(?[^)]*\)+"?|`[^`]*`|\d+\b|N\b|\$\S+|<[^>]*>)?(\s|$)|\s(?:\||#|\d?>).*"#;
const TEMPLATE: &str = r"\$\{\{[^}]*\}\}";
/// Where things are installed, which compiler is used, and how much it says: all that is the user's choice.
const OF_THE_USER: &str = r"^(?:-D|--)?(?i:CC|CXX|LD|AR|PATH|\w*PREFIX|DESTDIR|\w+DIR|V|VERBOSE|MAKEFLAGS|HOST|TARGET|CROSS\w*|buildtype|CMAKE_(?:BUILD_TYPE|\w+_COMPILER\w*|TOOLCHAIN_FILE|INSTALL_\w+|EXPORT_\w+|VERBOSE_\w+))(?::\w+)?=";
/// Repair never passes by switching something off, or by hiding a mistake.
const TAKES_AWAY: &str = r"(?i)^--(?:disable|without|no|skip)-|^(?:-D)?\w*(?:NO|DISABLE|WITHOUT|SKIP)_\w+(?::\w+)?=|=(?:off|0|no|false|disabled|n)$|-Wno-|-fpermissive|-fcommon|[= ]-w\b|^-[ik]$|^--ignore-errors";
/// Options that take the next word, and that buildmend chooses.
const WITH_A_VALUE: [&str; 4] = ["-G", "--config", "--prefix", "--buildtype"];
const COMPILERS: [&str; 6] = ["cc", "gcc", "clang", "c++", "g++", "clang++"];

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Command {
    /// Each as `NAME=VALUE`.
    pub(super) variables: Vec<String>,
    pub(super) words: Vec<String>,
    /// A compiler's, as it was written, with its wildcards and its calls of pkg-config.
    pub(super) verbatim: Option<String>,
    /// Whether it names the tools or the files of another platform.
    pub(super) is_foreign: bool,
}

pub(super) fn is_a_compiler(name: &str) -> bool {
    name.rsplit('-')
        .next()
        .is_some_and(|last| COMPILERS.contains(&last))
}

pub(super) fn split(line: &str) -> Vec<Command> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [NOISE, TEMPLATE].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [noise, template] = &*PATTERNS;
    let line = template.replace_all(line, "$$UNKNOWN");
    let without_comment = line.split(" #").next().unwrap_or_default();
    let parts = without_comment
        .split("&&")
        .flat_map(|part| part.split("; "));
    let mut commands = Vec::new();
    for part in parts {
        let part = part.trim().trim_start_matches('(').trim_end_matches(';');
        commands.extend(Command::parse(&noise.replace_all(part, "$1")));
    }
    commands
}

impl Command {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_start_matches("sudo ").trim_start();
        let mut all = shlex::split(text)?.into_iter().peekable();
        let mut variables = Vec::new();
        all.next_if(|word| ["env", "export", "time"].contains(&word.as_str()));
        while let Some(word) = all.next_if(|word| is_an_assignment(word)) {
            variables.push(word);
        }
        variables.retain(|word| is_of_use(word));

        let mut words: Vec<String> = Vec::from_iter(all.next());
        let is_foreign = [
            ".bat",
            ".exe",
            ".sln",
            "Visual Studio",
            "Xcode",
            "MinGW ",
            "NMake",
            "MSYS",
        ]
        .iter()
        .any(|sign| text.contains(sign));
        let is_by_hand = words.first().is_some_and(|first| is_a_compiler(first));
        let is_a_move = words
            .first()
            .is_some_and(|first| ["cd", "pushd"].contains(&first.as_str()));
        while let Some(word) = all.next() {
            if WITH_A_VALUE.contains(&word.as_str()) {
                all.next();
            } else if word == "-D" {
                words.extend(
                    all.next()
                        .map(|value| format!("-D{value}"))
                        .filter(|word| is_of_use(word)),
                );
            } else if is_by_hand || is_a_move || is_of_use(&word) {
                words.push(word);
            }
        }
        let is_plain = !text.contains(['<', '[']) && !text.replace("$(", "").contains('$');
        if is_by_hand && !is_plain {
            return None;
        }
        Some(Self {
            variables,
            words,
            verbatim: is_by_hand.then(|| text.into()),
            is_foreign: is_foreign && !is_by_hand,
        })
    }

    pub(super) fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    pub(super) fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// Of `-B build` or `-Bbuild`.
    pub(super) fn value_of(&self, option: &str) -> Option<&str> {
        let mut words = self.arguments().iter();
        match words.find_map(|word| word.strip_prefix(option))? {
            "" => words.next().map(String::as_str),
            value => Some(value.trim_start_matches('=')),
        }
    }

    /// Its arguments, without each of `options` and its value.
    pub(super) fn arguments_without(&self, options: &[&str]) -> Vec<String> {
        let (mut kept, mut words) = (Vec::new(), self.arguments().iter());
        while let Some(word) = words.next() {
            if options.contains(&word.as_str()) {
                words.next();
            } else if !options.iter().any(|option| word.starts_with(option)) {
                kept.push(word.clone());
            }
        }
        kept
    }

    /// The arguments that are neither options, nor the values of `options`, nor variables.
    pub(super) fn operands(&self, options: &[&str]) -> Vec<String> {
        let mut operands = self.arguments_without(options);
        operands.retain(|word| !word.starts_with('-') && !word.contains('='));
        operands
    }
}

fn is_an_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| names::is_variable(name))
}

fn is_of_use(word: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [OF_THE_USER, TAKES_AWAY].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let is_to_be_filled_in = word.contains(['$', '`', '<', '>', '[', ']', '{', '~', '\\'])
        || word.contains("...")
        || word.contains("=/")
        || word.starts_with('/')
        || word.to_lowercase().contains("path/to");
    !is_to_be_filled_in
        && word.is_ascii()
        && !word.starts_with("-G")
        && !PATTERNS.iter().any(|pattern| pattern.is_match(word))
}
