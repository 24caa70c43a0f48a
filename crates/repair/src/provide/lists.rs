//! All at once, the packages of the base's archive for a list of names or files. What goes unused is dropped after a pass.

use buildmend_model::{Fix, Origin, Result};

use super::context::Context;
use crate::need::{Need, Offer, Thing};
use crate::up_front::packages_for;

pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let build_env = &context.builder.build_env;
    let names = match &need.thing {
        Thing::Packages(names) => build_env.in_the_archive(names)?,
        Thing::SomeOf(files) => {
            let all = files
                .iter()
                .map(|file| packages_for(file, build_env))
                .collect::<Result<Vec<_>>>()?;
            all.iter()
                .flat_map(|names| names.split_whitespace())
                .map(Into::into)
                .collect()
        }
        _ => return Ok(Vec::new()),
    };
    let all = Fix::merged(&Vec::from_iter(
        names
            .iter()
            .map(|name| Fix::package(Origin::Debian, name, "")),
    ));
    // A list may hold a package that is very large, or at odds with another. Headers seldom are.
    let headers = all
        .iter()
        .filter(|fix| {
            fix.as_package()
                .is_some_and(|package| package.name.ends_with("-dev"))
        })
        .cloned()
        .collect();
    Ok(vec![all, headers])
}
