//! Turns a request as the user wrote it into one that leaves nothing open.

use std::ops::Deref;

use buildmend_facts::OtherPlan;
use buildmend_facts::instructions::Instructions;
use buildmend_model::{Base, BuildSystem, Request, Result, Stage, Toolchain};
use buildmend_provision::{Provisioner, gpu};
use buildmend_source::Obtained;
use camino::Utf8Path;

use super::project_folder::{follow, is_settled, project_folder};
use super::rust_channel;
use crate::cross;
use crate::gpu_code::GpuCode;
use crate::side_libraries::{self, BuiltLibrary};
use crate::systems::{self, Folder, InPlace, System};
use crate::workspace::Workspace;

/// A request with an exact source and base, the directory of its build files, and what its project and this machine
/// imply. Records and locks keep this one, so that a replay has nothing to find out again.
#[derive(Debug, Clone)]
pub struct ResolvedRequest(Request);

pub(super) struct Resolution {
    pub(super) request: ResolvedRequest,
    pub(super) system: Box<dyn System>,
    pub(super) gpu_code: Vec<GpuCode>,
    /// The channel of Rust that the project asks for, where it is built with another.
    pub(super) unused_channel: Option<String>,
}

impl Deref for ResolvedRequest {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.0
    }
}

impl ResolvedRequest {
    pub fn to_stored(&self) -> Request {
        self.0.clone()
    }

    pub(super) fn until(&self, stage: Stage) -> Self {
        Self(Request {
            until: Some(stage.name().into()),
            ..self.to_stored()
        })
    }

    /// The same with another plan or base, if there is one, and with `toolchains` besides its own.
    pub(super) fn with(
        &self,
        plan: Option<&OtherPlan>,
        toolchains: &[Toolchain],
        base: Option<&Base>,
        asked_subdirectory: Option<&Utf8Path>,
    ) -> Self {
        let mut request = self.to_stored();
        request.toolchains.extend_from_slice(toolchains);
        if let Some(base) = base {
            request.base = base.clone();
        }
        if let Some(instructions) = plan.and_then(|plan| plan.instructions.as_ref()) {
            request.subdirectory = asked_subdirectory.map(Into::into);
            follow(&mut request, instructions);
        } else if let Some(plan) = plan {
            let below = plan.below.as_deref().unwrap_or("".into());
            follow(&mut request, &Instructions::usual(plan.system, below));
        }
        Self(request)
    }
}

/// `libraries` are a side's. None in a replay, whose request has all that the project and the machine implied.
pub(super) fn resolve(
    provisioner: &Provisioner,
    asked: &Request,
    source: &mut Obtained,
    workspace: &Workspace,
    libraries: Option<&[BuiltLibrary]>,
) -> Result<Resolution> {
    let mut request = Request {
        source: source.exact.clone(),
        base: provisioner.pinned(&asked.base)?,
        ..asked.clone()
    };
    if libraries.is_some()
        && !is_settled(&request)
        && request.subdirectory.is_none()
        && request.target.is_none()
        && let Some(packages) = source.packaging.take()
    {
        request.system = Some(BuildSystem::DebianRules);
        request.given.extend(packages);
    }
    let folder = project_folder(provisioner, &mut request, source, workspace)?;
    let system = systems::read(folder, request.system.or(source.system), &request)?;
    let gpu_code = GpuCode::in_folder(&workspace.source().join(&source.subdirectory));
    let mut unused_channel = None;
    if let Some(libraries) = libraries {
        settle_what_the_gpus_need(&mut request, &gpu_code);
        request.given.append(&mut source.dependencies);
        side_libraries::add_to(&mut request, libraries);
        cross::add_to(&mut request, system.kind(), provisioner.platform)?;
        if system.kind() == BuildSystem::Cargo && !request.is_of_an_experiment() {
            unused_channel = rust_channel::follow(
                &mut request,
                &workspace.source(),
                &source.subdirectory,
                provisioner,
            );
        }
    }
    Ok(Resolution {
        request: ResolvedRequest(request),
        system,
        gpu_code,
        unused_channel,
    })
}

/// For a command that runs in the user's folder. `cargo` is the folder of its Cargo project, if it has one.
pub(super) fn resolve_in_place(
    provisioner: &Provisioner,
    asked: &Request,
    folder: &Folder,
    cargo: Option<&Utf8Path>,
) -> Result<Resolution> {
    let mut request = Request {
        base: provisioner.pinned(&asked.base)?,
        ..asked.clone()
    };
    settle_what_the_gpus_need(&mut request, &[]);
    if let Some(project) = cargo.and_then(|cargo| cargo.strip_prefix(&folder.root).ok()) {
        rust_channel::follow(&mut request, &folder.root, project, provisioner);
    }
    Ok(Resolution {
        system: Box::new(InPlace::read(folder, cargo, &request)),
        request: ResolvedRequest(request),
        gpu_code: Vec::new(),
        unused_channel: None,
    })
}

fn settle_what_the_gpus_need(request: &mut Request, gpu_code: &[GpuCode]) {
    let has_cuda_code = gpu_code.iter().any(|code| code.feature == "cuda");
    if request.implies_cuda() && has_cuda_code && !request.with.iter().any(|name| name == "cuda") {
        request.with.push("cuda".into());
    }
    if request.cuda_archs.is_empty() {
        request.cuda_archs = gpu::compute_capabilities();
        request.has_detected_archs = !request.cuda_archs.is_empty();
    }
}
