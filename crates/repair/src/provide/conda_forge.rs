//! What the base's archive lacks or has too old. conda-forge has no index of files, so a package is picked by the table,
//! or by the thing's own name.

use buildmend_explain::PackageManager;
use buildmend_model::{Category, Fix, Origin, Result, names};
use buildmend_provision::{SystemFile, in_the_table, layout, library_variables};

use crate::constraint::constraint;
use crate::context::Context;
use crate::need::{Bound, Evidence, Need, Offer, stem_of};
use crate::variables::{Places, with_those_asked_for};

pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let file = match need.file() {
        None
        | Some(SystemFile::PythonModule(_) | SystemFile::PerlModule(_) | SystemFile::Macro(_)) => {
            return Ok(Vec::new());
        }
        Some(_) if need.evidence == Evidence::Declared => return Ok(Vec::new()),
        Some(file) => file,
    };
    let required = match &need.bound {
        Some(Bound::Refused(required)) => required.as_deref(),
        None if need.evidence == Evidence::Named => need.cause.required.as_deref(),
        _ => None,
    };
    let versions = required.and_then(constraint).unwrap_or_default();
    let names = names_for(need, file);
    if names.is_empty() || (versions.is_empty() && !is_worth_another_copy(need, file, context)?) {
        return Ok(Vec::new());
    }
    // A program often stands for the library that it comes with.
    let is_a_tool = matches!(file, SystemFile::Program(name) if !name.ends_with("-config"))
        && need.evidence != Evidence::Suspected;
    let mut offers = Vec::new();
    for name in names {
        // Some libraries keep their headers in a package of their own, which brings the library too.
        let may_be_split = !is_a_tool && !name.contains(' ') && !name.contains("-dev");
        let endings: &[&str] = if may_be_split {
            &["-devel", "-dev", ""]
        } else {
            &[""]
        };
        for ending in endings {
            let mut packages = name.split(' ');
            let first = format!("{}{ending}", packages.next().unwrap_or(&name));
            let mut fixes = vec![Fix::package(Origin::CondaForge, &first, &versions)];
            fixes.extend(packages.map(|other| Fix::package(Origin::CondaForge, other, "")));
            if !is_a_tool {
                fixes.extend(library_variables());
            }
            offers.extend(with_those_asked_for(
                fixes,
                &need.cause,
                &Places::under(layout::PREFIX),
            ));
        }
    }
    Ok(offers)
}

/// With no version to go by, what is installed would only be swapped for its like.
fn is_worth_another_copy(need: &Need, file: &SystemFile, context: &Context<'_>) -> Result<bool> {
    // A script that says that it cannot find a package may want it laid out otherwise.
    let is_not_found = need.evidence == Evidence::Named
        && need.cause.category != Category::FeatureOff
        && !matches!(file, SystemFile::Program(_));
    match need.bound {
        Some(Bound::Refused(_)) => Ok(false),
        Some(Bound::Newer(_)) => Ok(true),
        None => Ok(is_not_found || !context.lookups.has(context.fixes, file)?),
    }
}

/// Those that may hold the library of Debian's or conda-forge's `package`, which has `header`.
pub(crate) fn names_of_a_library(package: &str, header: &SystemFile) -> Vec<String> {
    let listed =
        in_the_table(header, PackageManager::Conda).and_then(|names| names.split(' ').next());
    let mut all = Vec::from_iter(listed.map(String::from));
    if !package.ends_with("-dev") {
        all.push(package.into());
    }
    all.extend(after_debians(package, header));
    all.retain(|name| names::is_package(name));
    all
}

fn after_debians(package: &str, file: &SystemFile) -> Vec<String> {
    let own = package
        .trim_end_matches("-dev")
        .trim_end_matches("-bin")
        .trim_start_matches("lib");
    let stems = [own.to_owned(), stem_of(file)];
    stems
        .into_iter()
        .flat_map(|stem| [stem.clone(), format!("lib{stem}")])
        .collect()
}

fn names_for(need: &Need, file: &SystemFile) -> Vec<String> {
    let mut all = Vec::from_iter(in_the_table(file, PackageManager::Conda).map(String::from));
    let name = file.name().to_lowercase();
    let other_form = name
        .strip_prefix("lib")
        .map_or(format!("lib{name}"), Into::into);
    match file {
        _ if !all.is_empty() || (need.evidence != Evidence::Named && need.bound.is_none()) => {}
        // Debian has dropped many such scripts in favour of pkg-config.
        SystemFile::Program(_) => {
            if let Some(stem) = name.strip_suffix("-config") {
                all.extend([stem.to_owned(), format!("lib{stem}")]);
            }
            all.push(name);
        }
        SystemFile::PkgConfig(_) | SystemFile::Cmake(_) => all.extend([name, other_form]),
        SystemFile::Package(_) if need.cause.ecosystem.is_none() => all.extend([name, other_form]),
        _ => {}
    }
    if let Some(Bound::Newer(package)) = &need.bound {
        all.extend(after_debians(package, file));
    }
    all.retain(|packages| packages.split(' ').all(names::is_package));
    all
}
