//! What `--toolchain cuda=X` stands for.

use buildmend_model::{Fix, Origin, Platform};

use crate::layout::{PREFIX, cuda_root};

/// The compiler and the runtime of that release, with the variables by which builds look for them.
pub fn toolkit(version: &str, platform: Platform) -> Vec<Fix> {
    let root = cuda_root(platform);
    let mut fixes = vec![
        Fix::pin(Origin::CondaForge, "cuda-version", version),
        Fix::package(Origin::CondaForge, "cuda-nvcc-impl", ""),
        Fix::package(Origin::CondaForge, "cuda-cudart-dev", ""),
        Fix::env("CUDAToolkit_ROOT", PREFIX),
        Fix::env("LIBRARY_PATH", &format!("{root}/lib:{root}/lib/stubs")),
        Fix::env("LD_LIBRARY_PATH", &format!("{root}/lib")),
    ];
    fixes.extend(["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].map(|name| Fix::env(name, &root)));
    fixes
}
