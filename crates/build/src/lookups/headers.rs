//! Which standard header declares a name.
//!
//! The headers are read to find those that mention it, and the compiler then confirms one.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::LazyLock;

use buildmend_model::{Result, names};
use camino::Utf8PathBuf;
use regex::Regex;

use super::shell::Shell;

/// Only these are ever forced on a compile. Where several declare a name, the earlier is the usual one to include.
const OF_CXX: &str = "cstddef cstdint cstdlib cstdio cstring cmath cctype cerrno cassert climits cfloat cstdarg ctime \
    cwchar cwctype cinttypes csignal clocale cfenv csetjmp utility type_traits limits initializer_list new typeinfo \
    exception stdexcept algorithm numeric memory functional iterator string string_view vector array map set list deque \
    queue stack unordered_map unordered_set forward_list bitset tuple optional variant any iostream ostream istream sstream \
    fstream iomanip streambuf locale chrono ratio atomic mutex thread condition_variable shared_mutex future random regex \
    complex valarray typeindex system_error charconv filesystem";
const OF_C: &str = "stddef.h stdint.h stdbool.h stdarg.h limits.h float.h sys/types.h stdlib.h stdio.h string.h strings.h \
    unistd.h math.h ctype.h errno.h assert.h time.h inttypes.h signal.h fcntl.h locale.h wchar.h wctype.h setjmp.h \
    sys/stat.h sys/time.h sys/wait.h sys/select.h sys/socket.h sys/uio.h sys/mman.h sys/ioctl.h sys/resource.h sys/param.h \
    sys/sysmacros.h sys/file.h sys/un.h netinet/in.h arpa/inet.h netdb.h poll.h pthread.h sched.h dirent.h dlfcn.h pwd.h \
    grp.h termios.h libgen.h getopt.h syslog.h";
/// How many of a library's private headers may lie between a standard one and a declaration.
const DEEPEST: usize = 2;
const MOST_TRIES: usize = 6;

const FOLDERS: &str = r#""$1" -x "$2" -E -v /dev/null 2>&1 | sed -n '/^#include </,/^End/s/^ //p'"#;
const COMPILE: &str = r#"printf '%s\n' "$3" | "$1" -x "$2" -fsyntax-only -"#;

/// `hint` is a header that the compiler has named.
pub(crate) fn declaring(
    name: &str,
    hint: Option<&str>,
    is_cxx: bool,
    shell: &Shell<'_>,
) -> Result<Option<String>> {
    let (word, is_in_std) = name
        .strip_prefix("std::")
        .map_or((name, false), |word| (word, true));
    let standard: Vec<&str> = match (is_cxx, is_in_std) {
        (true, true) => OF_CXX.split_whitespace().collect(),
        (true, false) => OF_C
            .split_whitespace()
            .chain(OF_CXX.split_whitespace())
            .collect(),
        (false, _) => OF_C.split_whitespace().collect(),
    };
    if let Some(header) = standard.iter().find(|header| hint == Some(header)) {
        return Ok(Some(header.to_string()));
    }
    if !names::is_variable(word) {
        return Ok(None);
    }
    let (compiler, language) = if is_cxx { ("c++", "c++") } else { ("cc", "c") };
    let folders = shell.script(FOLDERS, &[compiler, language])?.text();
    let mut headers = Headers {
        shell,
        folders: folders.lines().map(Into::into).collect(),
        read: HashMap::new(),
    };
    let use_of_it = if is_cxx {
        format!("namespace std {{}}\nusing namespace std;\nnamespace user {{ using ::{name}; }}")
    } else {
        format!("__typeof__({word}) *user;")
    };
    for header in headers
        .that_mention(word, &standard)
        .into_iter()
        .take(MOST_TRIES)
    {
        let source = format!("#include <{header}>\n#ifndef {word}\n{use_of_it}\n#endif");
        if shell
            .script(COMPILE, &[compiler, language, &source])?
            .passed()
        {
            return Ok(Some(header.into()));
        }
    }
    Ok(None)
}

struct Headers<'s> {
    shell: &'s Shell<'s>,
    folders: Vec<Utf8PathBuf>,
    /// Without their comments.
    read: HashMap<String, Rc<str>>,
}

impl Headers<'_> {
    /// Those that seem to declare `word` first, and then the nearest.
    fn that_mention<'h>(&mut self, word: &str, standard: &[&'h str]) -> Vec<&'h str> {
        let pattern = |text: &str| {
            Regex::new(&text.replace("WORD", word)).expect("a name is a valid pattern")
        };
        let mention = pattern(r"(?-u)\bWORD\b");
        let declaration = pattern(
            r"(?m-u)^ {0,4}WORD ?\(|^ {0,4}(?:class|struct|enum class) WORD\b[ :]*(?:$|[{p])|using (?:::)?WORD *[;=]|\bWORD;|define[ \t]+WORD\b|^extern [ -~]*\bWORD\b",
        );
        let mut ranked = Vec::new();
        for &header in standard {
            let mut best = None;
            for (depth, text) in self.with_private_parts(header) {
                if text.contains(word) && mention.is_match(&text) {
                    let rank = (header != word, !declaration.is_match(&text), depth);
                    best = Some(best.map_or(rank, |best| rank.min(best)));
                }
            }
            ranked.extend(best.map(|rank| (rank, header)));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, header)| header).collect()
    }

    /// The text of `header` and of the private headers that it includes, each with how deep it lies.
    fn with_private_parts(&mut self, header: &str) -> Vec<(usize, Rc<str>)> {
        let (mut texts, mut seen) = (Vec::new(), HashSet::new());
        let mut level = vec![header.to_owned()];
        for depth in 0..=DEEPEST {
            for name in std::mem::take(&mut level) {
                let text = self.text_of(&name);
                let included = text
                    .split("include <")
                    .skip(1)
                    .filter_map(|rest| Some(rest.split_once('>')?.0));
                for name in included {
                    let is_private = name.starts_with("bits/") || name.starts_with("__");
                    if is_private && seen.insert(name.to_owned()) {
                        level.push(name.into());
                    }
                }
                texts.push((depth, text));
            }
        }
        texts
    }

    /// A header may go on to the next of its name, so all of those count.
    fn text_of(&mut self, name: &str) -> Rc<str> {
        let Self {
            shell,
            folders,
            read,
        } = self;
        let text = read.entry(name.into()).or_insert_with(|| {
            let texts = folders
                .iter()
                .filter_map(|folder| shell.read(&folder.join(name)));
            without_comments(&texts.collect::<String>()).into()
        });
        Rc::clone(text)
    }
}

fn without_comments(text: &str) -> String {
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)/\*.*?\*/|//[^\n]*").expect("a valid pattern"));
    COMMENT.replace_all(text, "").into_owned()
}
