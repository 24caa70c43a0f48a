//! A package in place of a download, where the project has a way to take one.

use std::rc::Rc;
use std::sync::LazyLock;

use buildmend_facts::well_known;
use buildmend_model::{BuildSystem, Fix, Origin, Result, names};
use buildmend_provision::SystemFile;
use regex::Regex;

use super::{conda_forge, index, table};
use crate::context::Context;
use crate::need::{Need, Offer, Thing};
use crate::variables;

/// How FetchContent, CPM and Meson name what they are about to download.
const NAMED_IN_A_LOG: &str = r"([\w.+-]+)-(?:populate|subbuild)\b|CPM: Adding package ([\w.+-]+)|fallback subproject for the dependency ([\w.+-]+)";
const MOST_NAMES: usize = 3;

pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let Thing::Substitute(url) = &need.thing else {
        return Ok(Vec::new());
    };
    let names = names_for(url, context);
    let mut cause = context.cause().clone();
    cause.variables.extend(variables::leading_to(
        &names,
        &context.facts.script.variables,
    ));
    let has_a_variable = cause
        .variables
        .iter()
        .any(|name| variables::may_be_asked_for(name));
    let has_a_fallback = context.log().contains("fallback subproject");
    let (cause, mut all) = (Rc::new(cause), Vec::new());
    for name in names {
        let mut switches = switches_for(&name, context)?;
        if switches.is_empty() && !has_a_variable && !has_a_fallback {
            continue;
        }
        let file = match well_known(&name) {
            _ if has_a_fallback => SystemFile::PkgConfig(name),
            None | Some(SystemFile::Program(_)) => SystemFile::Cmake(name),
            Some(file) => file,
        };
        let mut offers = Vec::new();
        if !switches.is_empty() && context.lookups.has(&[], &file)? {
            offers.push(Offer::new());
        }
        let need = &Need {
            thing: Thing::File(file),
            cause: Rc::clone(&cause),
            ..need.clone()
        };
        offers.extend(table::offers(need, context));
        offers.extend(index::offers(need, context)?);
        offers.extend(conda_forge::offers(need, context)?);
        if has_a_fallback {
            switches.insert(0, Fix::package(Origin::Debian, "pkgconf", ""));
        }
        all.extend(
            offers
                .into_iter()
                .map(|offer| [offer, switches.clone()].concat()),
        );
    }
    Ok(all)
}

/// The likeliest first.
fn names_for(url: &str, context: &Context<'_>) -> Vec<String> {
    static NAMED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(NAMED_IN_A_LOG).expect("a valid pattern"));
    let last = NAMED.captures_iter(context.log()).last();
    let of_the_log =
        last.and_then(|found| Some(found.iter().skip(1).flatten().next()?.as_str().to_owned()));
    let cause = context.cause();
    let signs = [
        of_the_log,
        name_in(url),
        variables::library_named_by(cause),
        variables::library_of_the_crate(cause),
    ];
    let mut all: Vec<String> = Vec::new();
    for name in signs.into_iter().flatten() {
        if names::is_package(&name) && !all.iter().any(|known| known.eq_ignore_ascii_case(&name)) {
            all.push(name);
        }
    }
    all.truncate(MOST_NAMES);
    all
}

/// `fmt` for a repository of that name, for its archives, and for `fmt-11.0.tar.gz`.
fn name_in(url: &str) -> Option<String> {
    let parts: Vec<&str> = url
        .split('?')
        .next()?
        .split('/')
        .skip(3)
        .filter(|part| !part.is_empty())
        .collect();
    let end = parts
        .iter()
        .position(|part| ["archive", "releases", "-"].contains(part))
        .unwrap_or(parts.len());
    let file = parts[..end].last()?.split('.').next()?;
    let words: Vec<&str> = file
        .split('-')
        .take_while(|word| {
            !word
                .trim_start_matches('v')
                .starts_with(|c: char| c.is_ascii_digit())
        })
        .collect();
    Some(words.join("-")).filter(|name| !name.is_empty())
}

fn switches_for(name: &str, context: &Context<'_>) -> Result<Vec<Fix>> {
    let mut defines = context.lookups.options_for_an_installed_copy(&[], name)?;
    if context.log().contains("CPM: Adding") {
        defines.push("-DCPM_USE_LOCAL_PACKAGES=ON".into());
    }
    if defines.is_empty() && context.log().contains("FetchContent") {
        defines.push("-DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS".into());
    }
    Ok(match context.facts.system {
        BuildSystem::Cmake => defines.iter().map(|define| Fix::argument(define)).collect(),
        BuildSystem::Python if !defines.is_empty() => {
            defines.splice(0..0, Fix::variables(context.fixes).remove("CMAKE_ARGS"));
            vec![Fix::env("CMAKE_ARGS", &defines.join(" "))]
        }
        _ => Vec::new(),
    })
}

#[cfg(test)]
#[test]
fn an_address_names_its_library() {
    for url in [
        "a/fmt.git",
        "a/fmt/archive/refs/tags/v1.tar.gz",
        "a/fmt/releases/download/1/all.zip",
        "b/fmt-11.0.tar.gz?a=b/c",
    ] {
        assert_eq!(
            name_in(&format!("https://code.example/{url}")).as_deref(),
            Some("fmt"),
            "{url}"
        );
    }
}
