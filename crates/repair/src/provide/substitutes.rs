//! A package in place of a download, where the project has a way to take one.

use std::rc::Rc;
use std::sync::LazyLock;

use buildmend_explain::PackageManager;
use buildmend_facts::{is_an_offline_switch, well_known};
use buildmend_model::{BuildSystem, Fix, Origin, Result, names};
use buildmend_provision::{SystemFile, in_the_table, layout};
use regex::Regex;

use super::{conda_forge, index, table};
use crate::catalog;
use crate::context::Context;
use crate::need::{Need, Offer, Thing};
use crate::variables::{self, Places};

/// How FetchContent, CPM and Meson name what they are about to download.
const NAMED_IN_A_LOG: &str = r"([\w.+-]+)-(?:populate|subbuild)\b|CPM: Adding package ([\w.+-]+)|fallback subproject for the dependency ([\w.+-]+)";
const MOST_NAMES: usize = 4;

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
        let of_the_catalog = catalog::for_a_download(&name, context);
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
        for offer in of_the_catalog {
            let places = Places::under(layout::PREFIX);
            offers.extend(variables::with_those_asked_for(offer, &cause, &places));
        }
        offers.extend(table::offers(need, context));
        offers.extend(index::offers(need, context)?);
        offers.extend(conda_forge::offers(need, context)?);
        if has_a_fallback {
            switches.insert(0, Fix::package(Origin::Debian, "pkgconf", ""));
        }
        // A package alone does not stop a script from downloading.
        if switches.is_empty() {
            let is_asked_for = |fix: &Fix| cause.variables.iter().any(|name| fix.sets(name));
            offers.retain(|offer| offer.iter().any(is_asked_for));
        }
        all.extend(
            offers
                .into_iter()
                .map(|offer| [offer, switches.clone()].concat()),
        );
    }
    let mut of_the_script = context.facts.script.variables.iter();
    if let Some(name) = of_the_script.find(|name| is_an_offline_switch(name))
        && !variables::is_steering(name)
    {
        all.push(vec![Fix::env(name, "1")]);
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
        with_its_owner(url),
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
        .take_while(|word| !is_a_revision(word))
        .collect();
    Some(words.join("-")).filter(|name| !name.is_empty())
}

/// A version, or a commit.
fn is_a_revision(word: &str) -> bool {
    let is_a_commit = word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_a_commit
        || word
            .trim_start_matches('v')
            .starts_with(|c: char| c.is_ascii_digit())
}

/// `nlohmann_json`, where the table knows it so. Many libraries are called `json`.
fn with_its_owner(url: &str) -> Option<String> {
    let owner = url.split('/').nth(3)?;
    let name = format!("{owner}_{}", name_in(url)?);
    let file = SystemFile::Cmake(name.clone());
    in_the_table(&file, PackageManager::Apt).map(|_| name)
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
        "builds/fmt-a992f294-ubuntu-x64.tar.gz",
    ] {
        assert_eq!(
            name_in(&format!("https://code.example/{url}")).as_deref(),
            Some("fmt"),
            "{url}"
        );
    }
    let of = |owner: &str| with_its_owner(&format!("https://code.example/{owner}/json.git"));
    assert_eq!(
        (of("nlohmann").as_deref(), of("ann")),
        (Some("nlohmann_json"), None)
    );
}
