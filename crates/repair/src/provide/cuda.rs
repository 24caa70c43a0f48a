//! The parts of CUDA that a build lacks, another release of it, or a host compiler that it takes.

use buildmend_model::{Fix, Layer, Origin, Result};
use buildmend_provision::SystemFile;
use buildmend_provision::cuda::{self, IN_THE_PREFIX, Part, Release, VERSION_PACKAGE};

use super::context::Context;
use crate::constraint::constraint;
use crate::need::{Bound, Evidence, Need, Offer, Thing};
use crate::variables::{Places, with_those_asked_for};

/// Where to step down to when a project refuses a release and does not say which it takes.
const OLDER: [Release; 6] = [
    Release(12, 9),
    Release(12, 8),
    Release(12, 6),
    Release(12, 4),
    Release(12, 2),
    Release(12, 0),
];
/// The rules by which nvcc and the system's own compiler or headers are at odds.
const OF_THE_HOST_COMPILER: [&str; 2] = ["nvcc-gcc-too-new", "nvcc-newer-system-headers"];
/// What torch's own `CUDAContext.h` includes, one after another.
const OF_TORCH: [&str; 3] = ["cusparse", "cublas", "cusolver"];

pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let is_of_the_host = context
        .cause
        .rule
        .as_deref()
        .is_some_and(|rule| OF_THE_HOST_COMPILER.contains(&rule));
    let offers = match (&need.thing, &need.bound) {
        _ if need.evidence == Evidence::Declared => Vec::new(),
        (Thing::File(_), Some(Bound::Refused(_))) if is_of_the_host => {
            let platform = context.observation.resolved_env.platform;
            return Ok(Vec::from_iter(
                release_in_use(context).map(|release| release.host_compiler(platform)),
            ));
        }
        (Thing::CodeForTheGpus, _) => {
            let gencode = |arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}");
            let flags: Vec<String> = context
                .builder
                .request
                .cuda_archs
                .iter()
                .map(gencode)
                .collect();
            return Ok(vec![vec![Fix::env("NVCC_PREPEND_FLAGS", &flags.join(" "))]]);
        }
        (Thing::CudaArch(arch), _) => Vec::from_iter(
            cuda::versions_for_arch(arch).map(|versions| held_at(&versions, context)),
        ),
        (Thing::File(file), Some(Bound::Refused(required))) if file.name() == "cuda" => {
            other_releases(required.as_deref(), context)
        }
        (Thing::OlderCuda, _) => {
            let major = release_in_use(context)
                .map(|release| release.0)
                .filter(|major| *major > OLDER[0].0);
            Vec::from_iter(major.map(|major| held_at(&format!("<{major}"), context)))
        }
        (Thing::File(file), None) => parts_for(file, need.evidence, context),
        _ => Vec::new(),
    };
    let (build_env, in_force) = (&context.builder.build_env, &context.observation.fixes);
    offers
        .into_iter()
        .map(|offer| build_env.with_a_host_compiler(offer, in_force))
        .collect()
}

fn release_in_use(context: &Context<'_>) -> Option<Release> {
    Release::parse(&context.observation.resolved_env.cuda.as_ref()?.release)
}

fn parts_for(file: &SystemFile, evidence: Evidence, context: &Context<'_>) -> Vec<Offer> {
    let Some(part) = Part::supplying(file) else {
        return Vec::new();
    };
    let resolved_env = &context.observation.resolved_env;
    let own_root = resolved_env
        .cuda
        .as_ref()
        .and_then(|cuda| cuda.own_root.as_ref());
    let is_lacking = |library: &&str| {
        own_root.is_none_or(|root| {
            !context
                .builder
                .build_env
                .base_has(&format!("{root}/lib64/lib{library}.so"))
        })
    };
    let companions = if evidence == Evidence::Diagnosed {
        libraries_named_in(&context.observation.log)
    } else {
        Vec::new()
    };
    let companions = companions
        .into_iter()
        .filter(is_lacking)
        .filter_map(|name| Part::supplying(&SystemFile::Library(name.into())));
    let with_companions = [part]
        .into_iter()
        .chain(companions)
        .flat_map(|part| part.fixes(resolved_env.platform));
    let mut sets = vec![
        Fix::merged(&with_companions.collect::<Vec<_>>()),
        part.fixes(resolved_env.platform),
    ];
    sets.dedup();
    // The usual variables come with every toolkit.
    let mut cause = context.cause.clone();
    cause.variables.retain(|name| !cuda::sets(name));
    let mut offers: Vec<Offer> = sets
        .into_iter()
        .flat_map(|fixes| with_those_asked_for(fixes, &cause, &Places::under(IN_THE_PREFIX)))
        .collect();
    offers.dedup();
    if matches!(file, SystemFile::Header(_)) && part.is_cccl() {
        // CUDA 13 has moved these headers to a directory that only nvcc searches by itself.
        let root = own_root.map_or(IN_THE_PREFIX, |root| root.as_str());
        let path = Fix::env("CPATH", &format!("{root}/include/cccl"));
        let mut packages = part.fixes(resolved_env.platform);
        packages.retain(|fix| {
            own_root.is_none()
                && resolved_env
                    .additions()
                    .all(|package| !fix.names_package(&package.name))
        });
        let place = if release_in_use(context).is_some_and(|release| release.0 >= 13) {
            0
        } else {
            offers.len()
        };
        offers.insert(place, [packages, vec![path]].concat());
    }
    offers
}

/// Those that the failed commands link with, so that one round brings them all.
fn libraries_named_in(log: &str) -> Vec<&str> {
    let words = log.split(|c: char| c.is_whitespace() || "\"',;".contains(c));
    let mut names: Vec<&str> = words
        .filter_map(|word| word.strip_prefix("-l").or(word.strip_prefix("CUDA::")))
        .collect();
    names.extend(
        OF_TORCH
            .iter()
            .filter(|_| log.contains("ATen/cuda/CUDAContext")),
    );
    names.sort_unstable();
    names.dedup();
    names
}

/// A toolkit that is refused is nearly always too new, so each older release is tried, from the last major one down.
fn other_releases(required: Option<&str>, context: &Context<'_>) -> Vec<Offer> {
    let refused = context
        .cause
        .found
        .as_deref()
        .and_then(Release::parse)
        .or(release_in_use(context));
    let older = OLDER
        .iter()
        .filter(|release| refused.is_none_or(|refused| **release < refused))
        .map(ToString::to_string);
    required
        .and_then(constraint)
        .into_iter()
        .chain(older)
        .map(|versions| held_at(&versions, context))
        .collect()
}

/// The base's own toolkit has to be replaced as a whole, by this offer and by each that follows it.
fn held_at(versions: &str, context: &Context<'_>) -> Offer {
    let (resolved_env, in_force) = (
        &context.observation.resolved_env,
        &context.observation.fixes,
    );
    let is_added = cuda::is_among(resolved_env.layer(Layer::Conda))
        && resolved_env
            .cuda
            .as_ref()
            .is_some_and(|cuda| cuda.own_root.is_none());
    let is_held = in_force
        .iter()
        .any(|fix| fix.names_package(VERSION_PACKAGE));
    let mut offer = Part::compiler(resolved_env.platform);
    offer.retain(|fix| !is_added || (is_held && in_force.contains(fix)));
    offer.push(Fix::pin(Origin::CondaForge, VERSION_PACKAGE, versions));
    offer
}
