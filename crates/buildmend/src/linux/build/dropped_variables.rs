//! Says when the caller's shell sets a variable that steers builds, since a sandbox gets none.

use buildmend_model::Request;

const NAMES: [&str; 14] = [
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "RUSTFLAGS",
    "CMAKE_ARGS",
    "FORCE_CMAKE",
    "CUDAARCHS",
    "CUDAHOSTCXX",
    "TORCH_CUDA_ARCH_LIST",
    "PYTORCH_ROCM_ARCH",
    "MAX_JOBS",
];
const STARTS: [&str; 2] = ["SKBUILD_", "NVCC_"];
const ENDS: [&str; 5] = [
    "FORCE_CUDA",
    "USE_CUDA",
    "WITH_CUDA",
    "ENABLE_CUDA",
    "_FORCE_BUILD",
];

pub(crate) fn notice(request: &Request) -> Option<String> {
    let steers = |name: &String| {
        NAMES.contains(&name.as_str())
            || STARTS.iter().any(|start| name.starts_with(start))
            || ENDS.iter().any(|end| name.ends_with(end))
    };
    let is_given = |name: &String| {
        request.given.iter().any(|fix| fix.sets(name))
            || request.secret_env.names().any(|own| own == name)
    };
    let set = std::env::vars_os()
        .filter(|(_, value)| !value.is_empty())
        .filter_map(|(name, _)| name.into_string().ok());
    let mut names: Vec<String> = set
        .filter(|name| steers(name) && !is_given(name) && buildmend_model::names::is_variable(name))
        .collect();
    names.sort();
    let options: Vec<String> = names
        .iter()
        .map(|name| format!("--env {name}=\"${name}\""))
        .collect();
    (!names.is_empty()).then(|| {
        format!(
            "a build does not get your shell's {}: to pass that on, add {}",
            names.join(" or "),
            options.join(" ")
        )
    })
}
