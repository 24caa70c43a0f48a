//! What mended a fault, and what mended a whole project, for later builds in this home.

use buildmend_build::Builder;
use buildmend_host::files;
use buildmend_model::{Action, BuildStore, Cause, Fix, Request, Result, Variable, names};
use buildmend_provision::layout;

use crate::need::is_of_a_dependency;
use crate::{catalog, variables, workarounds};

/// The fixes with which a project last passed.
pub struct ProjectMemory {
    /// For the very same source, and for any state of it.
    keys: [String; 2],
    /// They are read from the source each time.
    switches: Vec<Fix>,
}

impl ProjectMemory {
    pub fn of(builder: &Builder<'_>) -> Self {
        let Request {
            source,
            subdirectory,
            toolchains,
            mode,
            arguments,
            given,
            until,
            python,
            mounts,
            ..
        } = &builder.request;
        let resolved_env = builder.build_env.resolved_env();
        let options = (
            subdirectory,
            toolchains,
            mode,
            arguments,
            given,
            until,
            (python, builder.request.is_isolated),
            mounts,
            &builder.request.cuda_archs,
            &builder.request.command,
            (&builder.request.with, &builder.request.allow_hosts),
        );
        let world = (
            builder.build_env.base_id(),
            resolved_env.platform,
            builder.project.system,
            options,
        );
        let exact = files::hash_of(&(&builder.project.sha256, &resolved_env.toolchains, &world));
        Self {
            keys: [exact, files::hash_of(&(source.without_version(), &world))]
                .map(|hash| format!("project {hash}")),
            switches: builder.switches(),
        }
    }

    /// With whether they are of this very source. Those of another may not all be needed.
    pub fn recall(
        &self,
        build_store: &dyn BuildStore,
        builder: &Builder<'_>,
    ) -> Result<(Vec<Fix>, bool)> {
        let exact = recall(build_store, &self.keys[0])?;
        if !exact.is_empty() {
            return Ok((workarounds::still_allowed(exact, builder)?, true));
        }
        let mut earlier = recall(build_store, &self.keys[1])?;
        workarounds::mark(&mut earlier);
        // The code may have been ported since, and would still pass with what it no longer needs.
        if earlier
            .iter()
            .any(|fix| fix.workaround || catalog::holds_a_library_back(fix))
        {
            earlier.clear();
        }
        Ok((earlier, false))
    }

    pub fn remember(&self, build_store: &dyn BuildStore, fixes: &[Fix]) -> Result<()> {
        // The machine may have more memory to spare next time.
        let mut fixes: Vec<Fix> = fixes
            .iter()
            .filter(|fix| fix.as_jobs().is_none())
            .map(Fix::unverified)
            .collect();
        fixes.retain(|fix| !self.switches.contains(fix));
        // No trace shows that a pin, a flag or a step has ceased to be needed.
        let portable: Vec<Fix> = fixes
            .iter()
            .filter(|fix| matches!(fix.action, Action::Install(_) | Action::SetVariable(_)))
            .cloned()
            .collect();
        for (key, fixes) in self.keys.iter().zip([fixes, portable]) {
            if build_store.recall(key)? != fixes {
                build_store.remember(key, &fixes)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn key_of_a_fault(cause: &Cause, builder: &Builder<'_>) -> String {
    let owner = cause
        .owner
        .as_deref()
        .filter(|_| is_of_a_dependency(cause))
        .unwrap_or_default();
    let toolchains: Vec<String> = builder
        .request
        .toolchains
        .iter()
        .map(ToString::to_string)
        .collect();
    let (base, arch) = (
        builder.build_env.base_id(),
        builder.build_env.resolved_env().platform.arch(),
    );
    format!(
        "{} {owner} {base} {arch} {} {}",
        cause.signature,
        builder.project.system.name(),
        toolchains.join(" ")
    )
}

pub(crate) fn recall(build_store: &dyn BuildStore, key: &str) -> Result<Vec<Fix>> {
    Ok(Some(build_store.recall(key)?)
        .filter(|fixes| fixes.iter().all(is_fit_to_reuse))
        .unwrap_or_default())
}

/// A remembered variable is one that the catalog sets, or one that a log may name, with a path of our own.
fn is_fit_to_reuse(fix: &Fix) -> bool {
    fix.is_well_formed() && fix.as_variable().is_none_or(is_harmless)
}

fn is_harmless(variable: &Variable) -> bool {
    let Variable { name, value } = variable;
    let is_provisioned = value.split(':').all(|path| {
        [layout::PREFIX, "/usr"]
            .iter()
            .any(|own| path.starts_with(own))
    });
    catalog::sets(name)
        || (name == "NVCC_APPEND_FLAGS"
            && value.starts_with(&format!("-ccbin={}/", layout::PREFIX)))
        || (name == "NVCC_PREPEND_FLAGS" && value.split(' ').all(is_a_gencode))
        || (is_provisioned && (variable.is_search_path() || variables::may_be_asked_for(name)))
}

fn is_a_gencode(flag: &str) -> bool {
    flag.starts_with("-gencode=arch=compute_") && names::are_flags(flag)
}
