//! A package in place of a download, where the project has a way to take one.

use buildmend_model::{BuildSystem, Fix, Result, names};
use buildmend_provision::SystemFile;
use regex::Regex;

use super::context::Context;
use super::{conda_forge, index, table};
use crate::need::{Need, Offer, Thing, well_known};
use crate::variables;

/// How FetchContent, CPM and Meson name what they are about to download.
const NAMED_IN_A_LOG: &str = r"([\w.+-]+)-(?:populate|subbuild)\b|CPM: Adding package ([\w.+-]+)|fallback subproject for the dependency ([\w.+-]+)";
const MOST_NAMES: usize = 3;

pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let Thing::Substitute(url) = &need.thing else {
        return Ok(Vec::new());
    };
    let (observation, mut all) = (context.observation, Vec::new());
    let names = names_for(url, context);
    let mut cause = context.cause.clone();
    cause
        .variables
        .extend(variables::read_for(&observation.script, &names));
    let has_a_variable = cause
        .variables
        .iter()
        .any(|name| variables::may_be_asked_for(name));
    let has_a_fallback = observation.log.contains("fallback subproject");
    let context = &Context {
        cause: &cause,
        ..*context
    };
    for name in names {
        let switches = switches_for(&name, context);
        if switches.is_empty() && !has_a_variable && !has_a_fallback {
            continue;
        }
        let by_its_name = if has_a_fallback {
            SystemFile::PkgConfig(name.clone())
        } else {
            SystemFile::Cmake(name.clone())
        };
        let file = well_known(&name)
            .filter(|file| !matches!(file, SystemFile::Program(_)) && !has_a_fallback)
            .unwrap_or(by_its_name);
        let may_be_there = context.builder.build_env.may_have(&file) && !switches.is_empty();
        let need = &Need {
            thing: Thing::File(file),
            ..need.clone()
        };
        let packages = [
            table::offers(need, context)?,
            index::offers(need, context)?,
            conda_forge::offers(need, context)?,
        ]
        .concat();
        let finder = Vec::from_iter(
            has_a_fallback.then(|| Fix::package(buildmend_model::Origin::Debian, "pkgconf", "")),
        );
        let offers = may_be_there.then(Vec::new).into_iter().chain(packages);
        all.extend(offers.map(|offer| [offer, finder.clone(), switches.clone()].concat()));
    }
    Ok(all)
}

/// The likeliest first.
fn names_for(url: &str, context: &Context<'_>) -> Vec<String> {
    let (cause, log) = (context.cause, &context.observation.log);
    let last = Regex::new(NAMED_IN_A_LOG)
        .ok()
        .and_then(|pattern| pattern.captures_iter(log).last());
    let of_the_log =
        last.and_then(|found| Some(found.iter().skip(1).flatten().next()?.as_str().to_owned()));
    let owner = cause
        .owner
        .as_deref()
        .and_then(|owner| owner.split(' ').next()?.strip_suffix("-sys"))
        .map(String::from);
    let mut all: Vec<String> = Vec::new();
    for name in of_the_log
        .into_iter()
        .chain(name_in(url))
        .chain(variables::library_named_by(cause))
        .chain(owner)
    {
        all.extend(
            (names::is_package(&name)
                && !all.iter().any(|known| known.eq_ignore_ascii_case(&name)))
            .then_some(name),
        );
    }
    all.into_iter().take(MOST_NAMES).collect()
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

fn switches_for(name: &str, context: &Context<'_>) -> Vec<Fix> {
    let log = &context.observation.log;
    let mut defines = context.builder.options_for_an_installed_copy(name);
    defines.extend(
        log.contains("CPM: Adding")
            .then(|| "-DCPM_USE_LOCAL_PACKAGES=ON".into()),
    );
    if defines.is_empty() && log.contains("FetchContent") {
        defines.push("-DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS".into());
    }
    match context.observation.system {
        BuildSystem::Cmake => defines.iter().map(|define| Fix::argument(define)).collect(),
        BuildSystem::Python if !defines.is_empty() => {
            let earlier = Fix::variables(&context.observation.fixes)
                .remove("CMAKE_ARGS")
                .into_iter();
            vec![Fix::env(
                "CMAKE_ARGS",
                &Vec::from_iter(earlier.chain(defines)).join(" "),
            )]
        }
        _ => Vec::new(),
    }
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
