//! Where things are inside every sandbox. Constant paths keep caches valid and builds reproducible.

use buildmend_model::Layer;

pub const RUST: &str = "/buildmend/rust";
/// A newer Cargo, which picks dependencies for an older pinned Rust.
pub(crate) const RESOLVER: &str = "/buildmend/resolver";
pub const COMPILERS: &str = "/buildmend/compilers";
pub const PYTHON: &str = "/buildmend/python";
pub const TOOLS: &str = "/buildmend/tools";
pub const COMPILE_CACHE: &str = "/buildmend/sccache";
/// conda-forge's packages from a `cuda=` pin, a recipe or repair.
pub const PREFIX: &str = "/buildmend/env";
pub(crate) const CERTIFICATES: &str = "/buildmend/certificates.pem";

/// The folder in a toolchain's prefix that goes on `PATH`. It holds only what was asked for.
pub const EXPOSED: &str = "exposed";

pub const BASE_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
pub const HOME: &str = "/build/home";

pub fn of(layer: Layer) -> &'static str {
    match layer {
        Layer::Rust => RUST,
        Layer::Compilers => COMPILERS,
        Layer::Python => PYTHON,
        Layer::Tools => TOOLS,
        Layer::CompileCache => COMPILE_CACHE,
        Layer::Conda => PREFIX,
        Layer::Debian => "/usr",
    }
}
