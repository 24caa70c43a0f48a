//! Which of conda-forge's packages hold each part of the toolkit, from `parts.toml`.

use std::sync::LazyLock;

use buildmend_model::{Fix, Origin, Platform};
use serde::Deserialize;

use crate::{Supplies, SystemFile};

pub(super) const COMPILER_PACKAGE: &str = "cuda-nvcc-impl";
static PARTS: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("parts.toml")).unwrap_or_default());

#[derive(Debug, Default, Deserialize)]
struct Table {
    part: Vec<Part>,
}

#[derive(Debug, Deserialize)]
pub struct Part {
    #[serde(flatten)]
    supplies: Supplies,
    packages: Vec<String>,
}

impl Part {
    pub fn supplying(file: &SystemFile) -> Option<&'static Self> {
        PARTS.part.iter().find(|part| part.supplies.holds(file))
    }

    /// nvcc, with what every program that it compiles is linked with.
    pub fn compiler(platform: Platform) -> Vec<Fix> {
        Self::supplying(&SystemFile::Program("nvcc".into()))
            .map(|part| part.fixes(platform))
            .unwrap_or_default()
    }

    /// Whether it is Thrust, CUB and libcu++.
    pub fn is_cccl(&self) -> bool {
        self.packages
            .iter()
            .any(|name| name.starts_with("cuda-cccl"))
    }

    pub fn fixes(&self, platform: Platform) -> Vec<Fix> {
        let names = self
            .packages
            .iter()
            .map(|name| name.replace("{subdir}", platform.conda_subdir()));
        names
            .map(|name| Fix::package(Origin::CondaForge, &name, ""))
            .collect()
    }

    /// A recipe may name the packages that only bring these, such as `cuda-nvcc` and `cuda-toolkit`.
    pub(super) fn has_the_package(name: &str) -> bool {
        let is_listed = PARTS
            .part
            .iter()
            .flat_map(|part| &part.packages)
            .any(|own| own == name);
        is_listed
            || (name.starts_with("cuda-")
                && ![super::VERSION_PACKAGE, "cuda-python"].contains(&name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_is_found_by_its_files_and_named_for_the_platform() {
        assert!(
            toml::from_str::<Table>(include_str!("parts.toml"))
                .unwrap()
                .part
                .len()
                > 20
        );
        let names = |file| {
            Vec::from_iter(Part::supplying(&file)?.fixes(Platform::Aarch64))
                .pop()
                .and_then(|fix| Some(fix.spec()?.name.clone()))
        };
        assert_eq!(
            names(SystemFile::Library("libcuda.so".into())).unwrap(),
            "cuda-driver-dev_linux-aarch64"
        );
        assert_eq!(
            names(SystemFile::Header("cublasLt.h".into())).unwrap(),
            "libcublas-dev"
        );
        assert_eq!(
            names(SystemFile::Cmake("CUDA::cublas_static".into())).unwrap(),
            "libcublas-static"
        );
        assert_eq!(names(SystemFile::Header("cut.h".into())), None);
        assert_eq!(
            Part::compiler(Platform::X86_64)[0].spec().unwrap().name,
            COMPILER_PACKAGE
        );
    }
}
