//! What a patch would change, for all the faults of a round at once.

use std::sync::LazyLock;

use buildmend_facts::{Edit, Place};
use buildmend_model::{Action, Category, Patch, Result};
use buildmend_provision::cuda::{self, Release};
use regex::Regex;

use super::Overtaken;
use crate::context::Context;
use crate::detect::names;
use crate::need::{Need, Offer};

/// As gcc, clang and nvcc start a complaint. A C compiler may only warn of a function that is gone.
const PLACE: &str = r"(?m)^([^\s:(]+)(?::(\d+):(?:\d+:)?|\((\d+)\):) (?:(?:fatal )?error|warning: implicit decl|note: in expansion)";
const NEEDS_A_STANDARD: &str = r"C\+\+(\d\d) or later";
const MOST_PLACES: usize = 1000;
/// Each is a compile.
const MOST_ASKED_FOR_FIX_ITS: usize = 8;

static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [PLACE, NEEDS_A_STANDARD].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

pub(crate) fn offers(_: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let patch = patch_for(&[renames(context)?, fix_its(context)?].concat(), context)?;
    Ok(Vec::from_iter(
        patch.map(|patch| vec![Action::Patch(patch).into()]),
    ))
}

/// Whether `--patch` would change anything. No tool is run to find out.
pub(crate) fn is_known(context: &Context<'_>) -> Result<bool> {
    let edits = renames(context)?;
    Ok(edits.contains(&Edit::RunCython) || patch_for(&edits, context)?.is_some())
}

fn patch_for(edits: &[Edit], context: &Context<'_>) -> Result<Option<Patch>> {
    if edits.is_empty() {
        return Ok(None);
    }
    context.lookups.patch(context.fixes, edits)
}

fn renames(context: &Context<'_>) -> Result<Vec<Edit>> {
    let [_, needs_a_standard] = &*PATTERNS;
    let mut edits = Vec::new();
    for (symptom, overtaken) in Overtaken::all(context)? {
        let text = &symptom.cause.text;
        let edit = if symptom.dependency.is_some() {
            continue;
        } else if symptom.is_in_shipped_cython() {
            Edit::RunCython
        } else if symptom.cause.category == Category::UnsupportedArch {
            let is_the_users = context
                .facts
                .user
                .cuda_archs
                .iter()
                .any(|arch| text.contains(&format!("_{arch}")));
            match overtaken.in_use.as_deref().and_then(Release::parse) {
                Some(release) if !is_the_users => {
                    Edit::OldestArchitecture(cuda::oldest_arch(release))
                }
                _ => continue,
            }
        } else if let Some(standard) = needs_a_standard
            .captures(text)
            .and_then(|found| found[1].parse().ok())
        {
            Edit::OldestStandard(standard)
        } else {
            Edit::Renames {
                component: overtaken.component().id.clone(),
                version: overtaken.in_use,
                errors: places_in(context.log()),
            }
        };
        if !edits.contains(&edit) {
            edits.push(edit);
        }
    }
    Ok(edits)
}

fn fix_its(context: &Context<'_>) -> Result<Vec<Edit>> {
    let (mut includes, mut commands) = (Vec::new(), Vec::new());
    for symptom in &context.observation.output.symptoms {
        let context = &Context {
            symptom,
            ..*context
        };
        let is_its_own = symptom.dependency.is_none() && symptom.generator.is_none();
        if symptom.cause.category != Category::CompileError
            || !is_its_own
            || Overtaken::of(context)?.is_some()
        {
            continue;
        }
        let place = places_in(&symptom.cause.text).pop();
        if let (Some(header), Some(place)) = (names::missing_header(context)?, place) {
            includes.push(Edit::Include { header, place });
        } else if let Some(command) = &symptom.command {
            let edit = Edit::FixIts(command.output.clone());
            if !commands.contains(&edit) && commands.len() < MOST_ASKED_FOR_FIX_ITS {
                commands.push(edit);
            }
        }
    }
    Ok([includes, commands].concat())
}

fn places_in(log: &str) -> Vec<Place> {
    let [pattern, _] = &*PATTERNS;
    let place = |found: regex::Captures<'_>| {
        let line = found.get(2).or(found.get(3))?.as_str().parse().ok()?;
        Some(Place {
            file: found[1].into(),
            line,
        })
    };
    pattern
        .captures_iter(log)
        .filter_map(place)
        .take(MOST_PLACES)
        .collect()
}
