//! What an error of an import says does not fit.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Misfit {
    Torch,
    Numpy,
    Python,
    Cuda,
    Library,
    Other,
}

/// The first that matches decides.
const SIGNS: [(Misfit, &str); 5] = [
    (
        Misfit::Numpy,
        r"numpy\.\w+ size changed|compiled using NumPy 1|compiled against (?:NumPy C-)?A[PB]I version|numpy\.[\w.]+ failed to import|_ARRAY_API not found",
    ),
    (
        Misfit::Torch,
        r"\blib(?:torch|c10|caffe2)\w*\.so: cannot open|undefined symbol: (?:_Z\w*?(?:3c10|N[KV]?2at|5torch|6caffe2)|aoti_torch|torch_|THP)",
    ),
    (
        Misfit::Cuda,
        r"\blib(?:cu(?:dart|blas|dnn|fft|file|pti|rand|solver|sparse|tensor)|nccl|npp|nv)[\w-]*\.so[.\d]*(?:: cannot open|: version)|undefined symbol: _*(?:cuda|cublas|cudnn|cusparse|nccl|nvrtc|nvJitLink)|different CUDA (?:major )?versions",
    ),
    (
        Misfit::Python,
        r"\blibpython[\w.]+: cannot open|undefined symbol: _?Py(?:[A-Z][A-Za-z]*)?_|Python version mismatch",
    ),
    (Misfit::Library, r": cannot open shared object file"),
];

impl Misfit {
    pub(crate) fn of(error: &str) -> Self {
        static PATTERNS: LazyLock<[(Misfit, Regex); 5]> = LazyLock::new(|| {
            SIGNS.map(|(misfit, sign)| (misfit, Regex::new(sign).expect("a valid pattern")))
        });
        let found = PATTERNS.iter().find(|(_, sign)| sign.is_match(error));
        found.map_or(Self::Other, |(misfit, _)| *misfit)
    }
}

/// The library that the loader did not find.
pub(super) fn missing_library(error: &str) -> Option<&str> {
    let (before, _) = error.split_once(": cannot open shared object file")?;
    before.rsplit([' ', '\n']).next()
}

/// Whether a wheel for any Linux counts on it: by the manylinux rules, or as a part of torch or of CUDA's runtime.
pub(super) fn is_taken_for_granted(library: &str) -> bool {
    const STARTS: &str = "libGL. libICE. libSM. libX11. libXext. libXrender. libatomic. libc10 libcudart. libexpat. \
        libgcc_s. libglib- libgobject- libgthread- libstdc++. libtorch libz.";
    STARTS.split(' ').any(|start| library.starts_with(start))
}

pub(super) fn needs_a_gpu(error: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let signs = r"(?i)\blib(?:cuda|nvcuvid|nvoptix|nvidia-[\w-]+)\.so|no NVIDIA driver|no (?:CUDA|HIP)(?:-capable)? (?:GPU|device)|CUDA driver|0 active drivers|CUDA is not available|requires? a GPU|cudaErrorNoDevice|cudaErrorInsufficientDriver";
        Regex::new(signs).expect("a valid pattern")
    });
    PATTERN.is_match(error)
}

#[cfg(test)]
#[test]
fn each_error_names_what_does_not_fit() {
    let lacks =
        |library| format!("ImportError: {library}: cannot open shared object file: No such file");
    let symbol = |name| format!("ImportError: /a/b.so: undefined symbol: {name}");
    for (error, misfit) in [
        (
            symbol("_ZN3c105ErrorC2ENS_14SourceLocationESs"),
            Misfit::Torch,
        ),
        (symbol("_ZN2at4_ops5zeros4callEv"), Misfit::Torch),
        (lacks("libc10_cuda.so"), Misfit::Torch),
        (
            "ImportError: numpy.core.multiarray failed to import".into(),
            Misfit::Numpy,
        ),
        (symbol("_PyGen_Send"), Misfit::Python),
        (lacks("libpython3.10.so.1.0"), Misfit::Python),
        (lacks("libcudart.so.11.0"), Misfit::Cuda),
        (symbol("__cudaRegisterFatBinaryEnd"), Misfit::Cuda),
        (lacks("libcurl.so.4"), Misfit::Library),
        (symbol("_ZN5boost6format4callEv"), Misfit::Other),
    ] {
        assert_eq!(Misfit::of(&error), misfit, "{error}");
        assert!(!needs_a_gpu(&error));
    }
    assert_eq!(missing_library(&lacks("libpq.so.5")), Some("libpq.so.5"));
    assert!(needs_a_gpu(&lacks("libcuda.so.1")));
}
