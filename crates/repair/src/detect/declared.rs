//! What the project's own files say that it may need.

use buildmend_model::Category;
use buildmend_provision::SystemFile;

use crate::context::{Context, is_of_a_dependency};
use crate::need::{Evidence, Need, Thing, is_pkg_config};

/// Many builds ask pkg-config first, and say only that the library is missing when pkg-config is too.
pub(super) fn pkg_config(context: &Context<'_>) -> Vec<Need> {
    let is_used = context.log().contains("pkg-config")
        || context.log().contains("PKG_CONFIG")
        || (context.facts.script.uses_pkg_config && !is_of_a_dependency(context.cause()));
    let is_added = context
        .observation
        .packages
        .iter()
        .any(|name| is_pkg_config(name));
    if !is_used || is_added || context.cause().category == Category::MissingTool {
        return Vec::new();
    }
    context.needs(
        [SystemFile::Program("pkg-config".into())],
        Evidence::Implied,
    )
}

pub(super) fn by_the_script(context: &Context<'_>) -> Vec<Need> {
    use Category::{MissingHeader, MissingLibrary, MissingPackage, Other};
    let may_follow = matches!(
        context.cause().category,
        Other | MissingHeader | MissingLibrary | MissingPackage
    );
    if !may_follow || is_of_a_dependency(context.cause()) {
        return Vec::new();
    }
    context.needs(context.facts.script.files.clone(), Evidence::Declared)
}

/// The packages that its README and its CI install.
pub(super) fn by_the_notes(context: &Context<'_>) -> Vec<Need> {
    if context.facts.listed.is_empty() {
        return Vec::new();
    }
    vec![context.need(
        Thing::Packages(context.facts.listed.clone()),
        Evidence::Declared,
    )]
}
