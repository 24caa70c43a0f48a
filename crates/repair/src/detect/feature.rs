//! What a feature that stayed off lacks.

use buildmend_build::features::Feature;
use buildmend_model::{Category, Cause, Layer, names};
use buildmend_provision::{SystemFile, cuda};

use super::probes::failed_in;
use crate::need::{Evidence, Need, Thing};
use crate::observation::Observation;

pub(super) fn needs(cause: &Cause, observation: &Observation) -> Vec<Need> {
    let Some(name) = cause
        .subject
        .as_deref()
        .filter(|_| cause.category == Category::FeatureOff)
    else {
        return Vec::new();
    };
    if name.strip_prefix("sm_").is_some_and(names::is_cuda_arch) {
        return vec![Need::new(Thing::CodeForTheGpus, Evidence::Diagnosed, cause)];
    }
    let feature = Feature::named(name);
    if let Some(compiler) = feature.compiler() {
        let is_there = compiler == "nvcc"
            && observation.resolved_env.cuda.as_ref().is_some_and(|cuda| {
                cuda.own_root.is_some()
                    || cuda::has_the_compiler(observation.resolved_env.layer(Layer::Conda))
            });
        let need = Need::for_file(
            SystemFile::Program(compiler.into()),
            Evidence::Diagnosed,
            cause,
        );
        return Vec::from_iter((!is_there).then_some(need));
    }
    let probed = failed_in(&observation.log)
        .into_iter()
        .filter(|file| Feature::of(file) == feature);
    let mut files: Vec<SystemFile> = probed.collect();
    files.extend(
        feature
            .files
            .iter()
            .filter(|file| !files.contains(file))
            .cloned()
            .collect::<Vec<_>>(),
    );
    let finder = Need::for_file(
        SystemFile::Program("pkg-config".into()),
        Evidence::Implied,
        cause,
    );
    files
        .into_iter()
        .map(|file| Need::for_file(file, Evidence::Diagnosed, cause))
        .chain([finder])
        .collect()
}
