//! sccache for C, C++ and CUDA. It trusts every writer, so each project has a cache of its own.

use std::collections::HashMap;

use buildmend_model::{CacheUse, Layer, Result, Setup, Source};
use buildmend_provision::files::{self, Lock};
use buildmend_provision::{Environment, Provisioner, layout};
use buildmend_sandbox::{Job, Mount};
use camino::Utf8PathBuf;

use crate::workspace::Workspace;

const AT: &str = "/build/cache";

pub(crate) struct CompileCache {
    folder: Utf8PathBuf,
    launcher: String,
    wrapper: String,
    _one_server: Lock,
}

impl CompileCache {
    /// None where there is no sccache, or another build of the project has the cache.
    pub(crate) fn open(
        provisioner: &Provisioner,
        source: &Source,
        setup: &Setup,
        workspace: &Workspace,
    ) -> Result<Option<Self>> {
        // A pinned gcc is a script that looks the same in every version, so sccache cannot tell them apart by itself.
        let owner = format!("{} {:?}", project_of(source), setup.layer(Layer::Compilers));
        let folder = provisioner.home.path().join("compiled/sccache").join(files::short_hash(owner));
        let lock = fs_err::create_dir_all(&folder).and_then(|()| Lock::try_take(&folder.with_extension("lock")));
        let Some(lock) = lock.ok().flatten().filter(|_| setup.layers.contains_key(&Layer::CompileCache)) else {
            return Ok(None);
        };
        let launcher = workspace.helper("cached", include_str!("helpers/cached.sh"))?;
        let wrapper = workspace.helper("with-cache", include_str!("helpers/with-cache.sh"))?;
        Ok(Some(Self { folder, launcher, wrapper, _one_server: lock }))
    }

    /// Has CMake and PyTorch call compilers through the launcher, which does nothing outside a wrapped job.
    pub(crate) fn announce(&self, environment: &mut Environment) {
        for language in ["C", "CXX", "CUDA"] {
            environment.set_default(&format!("CMAKE_{language}_COMPILER_LAUNCHER"), &self.launcher);
        }
    }

    pub(crate) fn wrap(&self, job: &mut Job) {
        job.mounts.push(Mount::writable(&self.folder, AT));
        // In direct mode sccache could miss a header that repair has added since.
        let settings = [("SCCACHE_DIR", AT), ("SCCACHE_DIRECT", "false"), ("SCCACHE_IDLE_TIMEOUT", "0")];
        job.variables.extend(settings.map(|(name, value)| (name.into(), value.into())));
        job.command.splice(0..0, [self.wrapper.clone(), format!("{}/bin/sccache", layout::COMPILE_CACHE)]);
    }

    /// What the last wrapped job got from the cache.
    pub(crate) fn last_use(workspace: &Workspace) -> Option<CacheUse> {
        let report: serde_json::Value =
            serde_json::from_str(&files::read_contained(&workspace.path("tmp"), ".sccache.json")?).ok()?;
        let total = |kind: &str| {
            let counts: HashMap<String, u64> = serde_json::from_value(report["stats"][kind]["counts"].clone()).ok()?;
            Some(counts.into_values().fold(0, u64::saturating_add))
        };
        Some(CacheUse { hits: total("cache_hits")?, misses: total("cache_misses")? })
    }
}

/// The source without its version: one project's releases may share a cache.
fn project_of(source: &Source) -> String {
    match source.clone() {
        Source::Crate { name, .. } => Source::Crate { name, version: None },
        Source::Pypi { name, .. } => Source::Pypi { name, version: None },
        // A revision may be a stranger's pull request, so it gets a cache of its own.
        other => other,
    }
    .to_string()
}
