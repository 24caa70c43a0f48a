//! Code that the release of CUDA in use cannot compile, and another may.

use buildmend_model::{Category, Cause, names};
use regex::Regex;

use crate::need::{Evidence, Need, Thing};
use crate::observation::Observation;

/// A major release drops functions, members and old dialects. An error that names none of CUDA's is the project's own.
const NAMES_THE_TOOLKIT: &str = r"\b(?:cu(?:da|blas|fft|sparse|solver|rand|pti)?[A-Z]|CU(?:DA|FFT|BLAS)?_|CU[a-z]|nv(?:ml|tx|rtc)|thrust|[Cc][Uu][Bb]\b|Thrust|libcu\+\+)";

pub(super) fn needs(cause: &Cause, observation: &Observation) -> Vec<Need> {
    let names_it =
        || Regex::new(NAMES_THE_TOOLKIT).is_ok_and(|pattern| pattern.is_match(&cause.text));
    let need = match cause.category {
        Category::UnsupportedArch => {
            refused_arch(cause).map(|arch| (Thing::CudaArch(arch), Evidence::Diagnosed))
        }
        Category::CompileError if observation.resolved_env.cuda.is_some() && names_it() => {
            Some((Thing::OlderCuda, Evidence::Guessed))
        }
        _ => None,
    };
    Vec::from_iter(need.map(|(thing, evidence)| Need::new(thing, evidence, cause)))
}

fn refused_arch(cause: &Cause) -> Option<String> {
    let arch = cause
        .subject
        .as_ref()?
        .trim_start_matches("compute_")
        .trim_start_matches("sm_")
        .replace('.', "");
    // Code that needs a newer GPU than it is compiled for is named in the same way.
    (!cause.text.contains(".target") && names::is_cuda_arch(&arch)).then_some(arch)
}
