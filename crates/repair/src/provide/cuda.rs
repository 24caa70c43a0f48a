//! The parts of CUDA that a build lacks, another release of it, or a host compiler that it takes.

use buildmend_model::{Fix, Origin, Result};
use buildmend_provision::SystemFile;
use buildmend_provision::cuda::{self, IN_THE_PREFIX, Part, Release, VERSION_PACKAGE};

use crate::constraint::constraint;
use crate::context::Context;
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
pub(super) const OF_TORCH: [(&str, &str); 3] = [
    ("cusparse", "cusparse.h"),
    ("cublas", "cublas_v2.h"),
    ("cusolver", "cusolverDn.h"),
];

pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let in_use = context
        .observation
        .cuda
        .as_ref()
        .and_then(|cuda| Release::parse(&cuda.release));
    let is_of_the_host = need
        .cause
        .rule
        .as_deref()
        .is_some_and(|rule| OF_THE_HOST_COMPILER.contains(&rule));
    let held = |versions: String| held_at(&versions, context);
    let mut offers = match (&need.thing, &need.bound) {
        _ if need.evidence == Evidence::Declared => Vec::new(),
        (Thing::File(_), Some(Bound::Refused(_))) if is_of_the_host => {
            return Ok(Vec::from_iter(
                in_use.map(|release| release.host_compiler(context.facts.platform)),
            ));
        }
        (Thing::CudaArch(arch), _) => Vec::from_iter(cuda::versions_for_arch(arch).map(held)),
        // A toolkit that is refused is nearly always too new, so each older release is tried.
        (Thing::File(file), Some(Bound::Refused(required))) if file.name() == "cuda" => {
            let refused = need
                .cause
                .found
                .as_deref()
                .and_then(Release::parse)
                .or(in_use);
            let older = OLDER
                .iter()
                .filter(|release| refused.is_none_or(|refused| **release < refused));
            let asked_for = required.as_deref().and_then(constraint);
            asked_for
                .into_iter()
                .chain(older.map(ToString::to_string))
                .map(held)
                .collect()
        }
        (Thing::File(file), None) => parts_for(file, need, in_use, context)?,
        _ => Vec::new(),
    };
    for offer in &mut offers {
        offer.extend(context.lookups.host_compiler_for(context.fixes, offer)?);
    }
    Ok(offers)
}

fn parts_for(
    file: &SystemFile,
    need: &Need,
    in_use: Option<Release>,
    context: &Context<'_>,
) -> Result<Vec<Offer>> {
    let Some(part) = Part::supplying(file) else {
        return Ok(Vec::new());
    };
    let own_root = context
        .observation
        .cuda
        .as_ref()
        .and_then(|cuda| cuda.own_root.as_ref());
    let mut alone = part.fixes(context.facts.platform);
    let mut with_companions = alone.clone();
    for name in libraries_named_in(context.log()) {
        let Some(companion) = Part::supplying(&SystemFile::Library(name.into())) else {
            continue;
        };
        let is_there = match own_root {
            Some(root) => context
                .lookups
                .base_has(&[], &format!("{root}/lib64/lib{name}.so"))?,
            None => false,
        };
        if need.evidence == Evidence::Named && !is_there {
            with_companions.extend(companion.fixes(context.facts.platform));
        }
    }
    // The usual variables come with every toolkit.
    let mut cause = (*need.cause).clone();
    cause.variables.retain(|name| !cuda::sets(name));
    let places = Places::under(IN_THE_PREFIX);
    let mut offers = with_those_asked_for(Fix::merged(&with_companions), &cause, &places);
    offers.extend(with_those_asked_for(alone.clone(), &cause, &places));

    // CUDA 13 has moved these headers to a directory that only nvcc searches by itself.
    if matches!(file, SystemFile::Header(_)) && part.is_cccl() {
        let is_added = |fix: &Fix| {
            fix.as_package()
                .is_some_and(|package| context.observation.has_package(&package.name))
        };
        alone.retain(|fix| own_root.is_none() && !is_added(fix));
        let root = own_root.map_or(IN_THE_PREFIX, |root| root.as_str());
        alone.push(Fix::env("CPATH", &format!("{root}/include/cccl")));
        let has_moved = in_use.is_some_and(|release| release.0 >= 13);
        offers.insert(if has_moved { 0 } else { offers.len() }, alone);
    }
    Ok(offers)
}

/// Those that the failed commands link with, so that one round brings them all.
fn libraries_named_in(log: &str) -> Vec<&str> {
    let words = log.split(|c: char| c.is_whitespace() || "\"',;".contains(c));
    let mut names: Vec<&str> = words
        .filter_map(|word| word.strip_prefix("-l").or(word.strip_prefix("CUDA::")))
        .collect();
    if log.contains("ATen/cuda/CUDAContext") {
        names.extend(OF_TORCH.map(|(library, _)| library));
    }
    names.sort_unstable();
    names.dedup();
    names
}

/// The base's own toolkit has to be replaced as a whole, by this offer and by each that follows it.
pub(crate) fn held_at(versions: &str, context: &Context<'_>) -> Offer {
    let observation = context.observation;
    let is_added = observation.has_cuda_packages
        && observation
            .cuda
            .as_ref()
            .is_some_and(|cuda| cuda.own_root.is_none());
    let is_held = context
        .fixes
        .iter()
        .any(|fix| fix.names_package(VERSION_PACKAGE));
    let mut offer = Part::compiler(context.facts.platform);
    offer.retain(|fix| !is_added || (is_held && context.fixes.contains(fix)));
    offer.push(Fix::pin(Origin::CondaForge, VERSION_PACKAGE, versions));
    offer
}
