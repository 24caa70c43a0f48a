//! A name that a compile does not know, or that a link lacks, is looked up in the build's own headers and libraries.

use std::sync::LazyLock;

use buildmend_model::{Category, Cause, Fix, FlagVariable, Result};
use regex::Regex;

use crate::context::Context;
use crate::need::{Evidence, Need, Source};

/// How gcc, clang and nvcc say so. `'` stands for each of their quotes.
const UNKNOWN: &str = r"(?x)
    '(?<member>\w+)'\ (?:is\ not\ a\ member\ of|in\ namespace)\ 'std'
    | no\ \w+\ named\ '(?<of_clang>\w+)'\ in\ namespace\ 'std'
    | '(?<plain>(?:std::)?\w+)'\ (?:was\ not\ declared|has\ not\ been\ declared|does\ not\ name\ a\ type|undeclared)
    | (?:unknown\ type\ name|undeclared\ identifier)\ '(?<last>\w+)'
    | identifier\ \x22(?<of_nvcc>\w+)\x22\ is\ undefined
    | namespace\ \x22std\x22\ has\ no\ member\ \x22(?<member_of_nvcc>\w+)\x22";
const HINT: &str =
    r"(?:defined in header|did you forget to|include the header) '?(?:#include )?<([\w./]+)>";
const MOST_LIBRARIES: usize = 2;

static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [UNKNOWN, HINT]
        .map(|pattern| Regex::new(&pattern.replace('\'', "['‘’]")).expect("a valid pattern"))
});

/// One that is not of the standard library.
pub(super) fn lacks_a_name(cause: &Cause) -> bool {
    let [unknown, _] = &*PATTERNS;
    let is_unknown = unknown.is_match(&cause.text) || cause.text.contains("undefined reference");
    let mut words = cause.text.split(|c: char| !c.is_alphanumeric() && c != '_');
    is_unknown && !words.any(|word| word == "std")
}

pub(crate) fn needs(context: &Context<'_>) -> Result<Vec<Need>> {
    let cause = context.cause();
    let symbol = cause
        .subject
        .as_deref()
        .filter(|_| cause.text.contains("undefined"));
    match (cause.category, symbol) {
        (Category::LinkError, Some(symbol)) => for_a_symbol(symbol, context),
        (Category::CompileError, _) => for_a_compile(context),
        _ => Ok(Vec::new()),
    }
}

fn for_a_symbol(symbol: &str, context: &Context<'_>) -> Result<Vec<Need>> {
    let (symbol, _) = symbol.split_once('@').unwrap_or((symbol, ""));
    let libraries = context.lookups.libraries_exporting(context.fixes, symbol)?;
    let Some(first) = libraries.first() else {
        // C takes a macro that it has not seen for a function.
        return header_for(symbol, None, false, context);
    };
    let link = |library| vec![Fix::flags(FlagVariable::Libs, &format!("-l{library}"))];
    let offers = libraries.iter().take(MOST_LIBRARIES).map(link).collect();
    Ok(context.remedy(
        &format!("lib{first}, which exports {symbol}"),
        Evidence::LookedUp,
        Source::Remedies,
        offers,
    ))
}

fn for_a_compile(context: &Context<'_>) -> Result<Vec<Need>> {
    match unknown_name(context) {
        Some((name, hint, is_cxx)) => header_for(&name, hint.as_deref(), is_cxx, context),
        None => Ok(Vec::new()),
    }
}

/// The standard header that a compile error is for want of.
pub(crate) fn missing_header(context: &Context<'_>) -> Result<Option<String>> {
    match unknown_name(context) {
        Some((name, hint, is_cxx)) => {
            context
                .lookups
                .header_declaring(&[], &name, hint.as_deref(), is_cxx)
        }
        None => Ok(None),
    }
}

/// With the header that the compiler has named for it, and whether it is of C++.
fn unknown_name(context: &Context<'_>) -> Option<(String, Option<String>, bool)> {
    let cause = context.cause();
    let file = cause
        .file
        .as_deref()
        .filter(|file| !file.ends_with(".rs"))?;
    let [unknown, hint] = &*PATTERNS;
    let name = unknown.captures(&cause.text).and_then(|found| {
        match found
            .name("member")
            .or(found.name("of_clang"))
            .or(found.name("member_of_nvcc"))
        {
            Some(member) => Some(format!("std::{}", member.as_str())),
            None => Some(
                found
                    .name("plain")
                    .or(found.name("last"))
                    .or(found.name("of_nvcc"))?
                    .as_str()
                    .to_owned(),
            ),
        }
    });
    let notes = context.notes();
    let mut own_notes = notes
        .lines()
        .skip(1)
        .take_while(|line| !line.contains("error: "));
    let hint = own_notes.find_map(|line| Some(hint.captures(line)?.get(1)?.as_str()));
    if name.is_none() && hint.is_none() {
        return None;
    }
    let is_cxx = match &context.symptom.command {
        Some(command) => command.is_cxx,
        None => {
            !file.ends_with(".c")
                && !cause.text.contains("undeclared (")
                && !cause.text.contains("unknown type")
        }
    };
    Some((name.unwrap_or("that".into()), hint.map(Into::into), is_cxx))
}

fn header_for(
    name: &str,
    hint: Option<&str>,
    is_cxx: bool,
    context: &Context<'_>,
) -> Result<Vec<Need>> {
    let Some(header) = context.lookups.header_declaring(&[], name, hint, is_cxx)? else {
        return Ok(Vec::new());
    };
    let variable = if is_cxx {
        FlagVariable::CxxFlags
    } else {
        FlagVariable::CFlags
    };
    let offers = vec![vec![Fix::flags(variable, &format!("-include {header}"))]];
    Ok(context.remedy(
        &format!("<{header}>, which declares {name}"),
        Evidence::LookedUp,
        Source::Remedies,
        offers,
    ))
}
