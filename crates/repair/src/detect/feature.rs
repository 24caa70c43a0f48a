//! What a feature that stayed off lacks.

use buildmend_facts::{Feature, checks};
use buildmend_model::{Fix, names};
use buildmend_provision::SystemFile;

use crate::context::Context;
use crate::need::{Evidence, Need, Source};

pub(super) fn needs(context: &Context<'_>) -> Vec<Need> {
    let Some(name) = &context.cause().subject else {
        return Vec::new();
    };
    if name.strip_prefix("sm_").is_some_and(names::is_cuda_arch) {
        let gencode = |arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}");
        let flags: Vec<String> = context.facts.user.cuda_archs.iter().map(gencode).collect();
        let offers = vec![vec![Fix::env("NVCC_PREPEND_FLAGS", &flags.join(" "))]];
        return context.remedy(
            "code for the GPUs that it is built for",
            Evidence::Named,
            Source::Remedies,
            offers,
        );
    }
    let feature = Feature::named(name);
    match feature.compiler() {
        Some("nvcc") if context.observation.has_nvcc => return Vec::new(),
        Some(compiler) => {
            return context.needs([SystemFile::Program(compiler.into())], Evidence::Named);
        }
        None => {}
    }
    let mut files = checks::all_failed(context.log());
    files.retain(|file| Feature::of(file) == feature && !feature.files.contains(file));
    files.extend(feature.files);
    let mut needs = context.needs(files, Evidence::Named);
    needs.extend(context.needs(
        [SystemFile::Program("pkg-config".into())],
        Evidence::Implied,
    ));
    needs
}
