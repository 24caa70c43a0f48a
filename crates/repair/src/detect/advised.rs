//! What a failed step itself says to do: run a script of the project first, or say where a library is.

use std::sync::LazyLock;

use buildmend_model::{Action, BuildSystem, Fix, Origin, Result, Stage};
use buildmend_provision::SystemFile;
use regex::Regex;

use crate::context::Context;
use crate::need::{Evidence, Need, Offer, Source};

const SAYS_TO_RUN: &str = r"(?i)\b(?:run|running|execute|call|invoke|first)\b";
const WANTS_A_PLACE: &str = r"--with-([a-z][\w-]*)(?:=[<\[]?(?:/|DIR|PATH|dir|path|PREFIX|prefix)|\b.*\b(?i:director|path|location|prefix))";
const NAMES_A_FILE: &str = r"\b\w+(?:Config\.sh|\.h)\b";
/// A message that ends a step is among its last lines.
const LAST_LINES: usize = 12;

static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [SAYS_TO_RUN, WANTS_A_PLACE, NAMES_A_FILE]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

fn last_words<'a>(context: &Context<'a>) -> Vec<&'a str> {
    let last = context.log().lines().rev().take(LAST_LINES);
    let all = context.lines().chain(last);
    all.filter(|line| !line.starts_with("[buildmend]"))
        .collect()
}

pub(super) fn a_script_to_run(context: &Context<'_>) -> Vec<Need> {
    let [says_to_run, ..] = &*PATTERNS;
    if context.facts.system.has_a_registry()
        || !context.is_the_first()
        || context.observation.failed_in(Stage::Autoreconf)
    {
        return Vec::new();
    }
    let mut offers = Vec::new();
    for line in last_words(context)
        .into_iter()
        .filter(|line| says_to_run.is_match(line))
    {
        let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c));
        for word in words.map(|word| word.trim_end_matches('.')) {
            // Autotools' own helpers, such as `compile` and `missing`, are named like plain words.
            let is_named_as_a_file = word.contains('.')
                || line.contains(&format!("./{word}"))
                || word.starts_with("boot");
            let offer = vec![Action::RunFirst(word.into()).into()];
            if is_named_as_a_file
                && context.facts.own_scripts.iter().any(|own| own == word)
                && !offers.contains(&offer)
            {
                offers.push(offer);
            }
        }
    }
    context.remedy(
        "the script that it says to run",
        Evidence::Named,
        Source::Remedies,
        offers,
    )
}

pub(super) fn a_place_to_name(context: &Context<'_>) -> Result<Vec<Need>> {
    let [_, wants_a_place, names_a_file] = &*PATTERNS;
    if context.facts.system != BuildSystem::Autotools
        || !context.observation.failed_in(Stage::Configure)
        || !context.is_the_first()
    {
        return Ok(Vec::new());
    }
    let mut lines = last_words(context);
    // The header of an earlier check has nothing to do with the option.
    lines.retain(|line| !line.starts_with("checking ") || line.contains("--with-"));
    let text = lines.join("\n");
    let Some(found) = wants_a_place.captures(&text) else {
        return Ok(Vec::new());
    };
    let (option, library) = (&found[1], found[1].split('-').next().unwrap_or_default());
    let named = names_a_file.find(&text).map(|file| file.as_str());
    let mut offers: Vec<Offer> = Vec::new();
    if let Some((package, places)) = places_of(library, named, context)? {
        for place in places {
            offers.push(vec![
                Fix::package(Origin::Debian, &package, ""),
                Fix::argument(&format!("--with-{option}={place}")),
            ]);
        }
    }
    // The package alone is the better fix, and often enough.
    let is_told_to =
        context.fixes.iter().any(Fix::is_a_system_package) || text.contains("Config.sh");
    let evidence = if is_told_to {
        Evidence::Named
    } else {
        Evidence::Declared
    };
    Ok(context.remedy(
        "to be told where a library is",
        evidence,
        Source::Remedies,
        offers,
    ))
}

/// The package that has `library`, and the directories that the option may mean, the likeliest first.
fn places_of(
    library: &str,
    named: Option<&str>,
    context: &Context<'_>,
) -> Result<Option<(String, Vec<String>)>> {
    // Tcl and its kin describe themselves in such a script.
    if let Some(script) = named.filter(|name| name.ends_with(".sh")) {
        let holder = context
            .lookups
            .holders(&[], &format!("/usr/lib/{script}"))?
            .pop();
        let package = holder.unwrap_or_else(|| format!("{library}-dev"));
        return Ok(Some((package, vec!["/usr/lib".into()])));
    }
    let file = match named {
        Some(header) => SystemFile::Header(header.into()),
        None => SystemFile::Package(library.into()),
    };
    let Some(owner) = context.lookups.owners(&[], &file)?.into_iter().next() else {
        return Ok(None);
    };
    let (folder, _) = owner.path.rsplit_once('/').unwrap_or_default();
    let places = match named {
        Some(_) => ["/usr", folder],
        None => ["/usr", "/usr/lib"],
    };
    Ok(Some((
        owner.package.clone(),
        places.map(String::from).into(),
    )))
}
