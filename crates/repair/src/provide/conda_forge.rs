//! What the base's archive lacks or has too old. conda-forge has no index of files, so a package is picked by the table,
//! or by the thing's own name.

use buildmend_explain::PackageManager;
use buildmend_model::{Cause, Fix, Origin, Result, names};
use buildmend_provision::{SystemFile, in_the_table, layout, library_variables};

use super::context::Context;
use crate::constraint::constraint;
use crate::need::{Bound, Evidence, Need, Offer, stem_of};
use crate::variables::{Places, with_those_asked_for};

#[expect(
    clippy::unnecessary_wraps,
    reason = "it has the form of every provider"
)]
pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let file = need.file().filter(|file| {
        !matches!(
            file,
            SystemFile::PythonModule(_) | SystemFile::PerlModule(_)
        )
    });
    let Some(file) = file.filter(|_| need.evidence != Evidence::Declared) else {
        return Ok(Vec::new());
    };
    if need.evidence != Evidence::Diagnosed
        && need.bound.is_none()
        && context.builder.build_env.may_have(file)
    {
        return Ok(Vec::new());
    }
    let required = match &need.bound {
        Some(Bound::Refused(required)) => required.as_deref(),
        _ => context
            .cause
            .required
            .as_deref()
            .filter(|_| need.evidence == Evidence::Diagnosed),
    };
    let versions = required.and_then(constraint).unwrap_or_default();
    if matches!(need.bound, Some(Bound::Refused(_))) && versions.is_empty() {
        return Ok(Vec::new());
    }
    // A program often stands for the library that it comes with.
    let is_a_library = !matches!(file, SystemFile::Program(name) if !name.ends_with("-config"))
        || matches!(need.bound, Some(Bound::Newer(_)));
    let offer = |packages: String| {
        let mut fixes = Offer::new();
        for name in packages.split(' ') {
            let versions = if fixes.is_empty() {
                versions.as_str()
            } else {
                ""
            };
            fixes.push(Fix::package(Origin::CondaForge, name, versions));
        }
        fixes.extend(is_a_library.then(library_variables).unwrap_or_default());
        with_those_asked_for(fixes, context.cause, &Places::under(layout::PREFIX))
    };
    let names = names_for(need, file, context.cause)
        .into_iter()
        .flat_map(|name| {
            if is_a_library {
                with_headers_first(name)
            } else {
                vec![name]
            }
        });
    Ok(names.flat_map(offer).collect())
}

fn names_for(need: &Need, file: &SystemFile, cause: &Cause) -> Vec<String> {
    let mut all = Vec::from_iter(in_the_table(file, PackageManager::Conda).map(String::from));
    let name = file.name().to_lowercase();
    let other_form = name
        .strip_prefix("lib")
        .map_or(format!("lib{name}"), Into::into);
    let is_sure = need.evidence == Evidence::Diagnosed || need.bound.is_some();
    match file {
        _ if !all.is_empty() || !is_sure => {}
        // Debian has dropped many such scripts in favour of pkg-config.
        SystemFile::Program(_) => {
            let library = name.strip_suffix("-config").into_iter();
            all.extend(
                library
                    .flat_map(|stem| [stem.to_owned(), format!("lib{stem}")])
                    .chain([name.clone()]),
            )
        }
        SystemFile::PkgConfig(_) | SystemFile::Cmake(_) => all.extend([name, other_form]),
        SystemFile::Package(_) if cause.ecosystem.is_none() => all.extend([name, other_form]),
        _ => {}
    }
    if let Some(Bound::Newer(package)) = &need.bound {
        let of_debian = package
            .trim_end_matches("-dev")
            .trim_end_matches("-bin")
            .trim_start_matches("lib");
        all.extend(
            [of_debian.to_owned(), stem_of(file)]
                .into_iter()
                .flat_map(|stem| [stem.clone(), format!("lib{stem}")]),
        );
    }
    all.retain(|packages| packages.split(' ').all(names::is_package));
    all
}

/// conda-forge keeps some libraries' headers in a package of their own, which brings the library too.
fn with_headers_first(name: String) -> Vec<String> {
    let may_be_split = !name.contains(' ') && !name.contains("-dev");
    let split = ["-devel", "-dev"]
        .iter()
        .filter(|_| may_be_split)
        .map(|ending| format!("{name}{ending}"));
    split.chain([name.clone()]).collect()
}
