//! A file that is there, in a directory that is not searched, needs a path and no package.

use buildmend_model::{Fix, PlanChange, Result};
use buildmend_provision::SystemFile;
use buildmend_provision::cuda::Part;

use super::cuda::OF_TORCH;
use crate::context::Context;
use crate::need::{Evidence, Need, Offer};

/// Where NVIDIA's wheels are, which come with torch.
const OF_WHEELS: &str = "-packages/nvidia/";

pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let Some(file) = need
        .file()
        .filter(|_| need.evidence == Evidence::Named && need.bound.is_none())
    else {
        return Ok(Vec::new());
    };
    let variables: &[&str] = match file {
        SystemFile::Header(_) => &["CPATH"],
        SystemFile::Library(_) => &["LIBRARY_PATH", "LD_LIBRARY_PATH"],
        SystemFile::PkgConfig(_) => &["PKG_CONFIG_PATH"],
        SystemFile::Macro(_) => &["ACLOCAL_PATH"],
        _ => return Ok(Vec::new()),
    };
    let mut folders = context.lookups.folders_with(context.fixes, file)?;
    // A name that several libraries use says nothing about which is meant.
    if folders.len() > 1 && matches!(file, SystemFile::Header(_)) && Part::supplying(file).is_none()
    {
        return Ok(Vec::new());
    }
    // A toolkit's own directories are searched already. The runtime of a wheel lacks the parts that come with nvcc.
    let is_the_runtime = ["cuda.h", "cuda_", "cudart"]
        .iter()
        .any(|start| file.name().starts_with(start));
    folders.retain(|folder| !folder.contains(OF_WHEELS) || !is_the_runtime);
    folders.retain(|folder| {
        ![
            "/cuda/include",
            "/cuda/lib",
            "/cuda/lib64",
            "/usr/share/aclocal",
            "/usr/local/include",
        ]
        .iter()
        .any(|usual| folder.ends_with(usual))
    });
    let Some(folder) = folders.first() else {
        return Ok(Vec::new());
    };
    let mut offer: Offer = variables
        .iter()
        .map(|name| Fix::env(name, folder))
        .collect();
    match file {
        SystemFile::Library(_) if folder.contains(OF_WHEELS) => {
            offer = vec![Fix::plan(PlanChange::TorchCudaLibraries)]
        }
        SystemFile::Header(_) if folder.contains(OF_WHEELS) => {
            for (_, header) in OF_TORCH {
                let others = context
                    .lookups
                    .folders_with(context.fixes, &SystemFile::Header(header.into()))?;
                offer.extend(
                    others
                        .iter()
                        .filter(|other| other.contains(OF_WHEELS))
                        .map(|other| Fix::env("CPATH", other)),
                );
            }
        }
        _ => {}
    }
    Ok(vec![Fix::merged(&offer)])
}

/// Whether `path` is in the wheels that came with the user's torch.
pub(crate) fn came_with_torch(path: &str) -> bool {
    path.contains(OF_WHEELS)
}
