//! conda-forge keeps LLVM's utilities, such as FileCheck, apart. Projects expect them in `bin`, where LLVM's own build has them.

use buildmend_host::files;
use buildmend_model::{Package, Result};
use camino::Utf8Path;

/// Within a prefix.
pub const UTILITIES: &str = "libexec/llvm";

pub fn is_among(packages: &[Package]) -> bool {
    packages.iter().any(|package| package.name == "llvmdev")
}

pub(crate) fn lay_out(prefix: &Utf8Path) -> Result<()> {
    for name in files::names_in(&prefix.join(UTILITIES)) {
        let link = prefix.join("bin").join(&name);
        if link.symlink_metadata().is_err() {
            fs_err::os::unix::fs::symlink(format!("../{UTILITIES}/{name}"), link)?;
        }
    }
    Ok(())
}
