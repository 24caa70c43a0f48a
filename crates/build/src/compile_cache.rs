//! sccache for C, C++ and CUDA, and for Rust in a wheel or with `--cache`. It trusts every writer, so each project has a cache of its own.

use std::collections::HashMap;

use buildmend_host::files::{self, Lock};
use buildmend_model::{
    BuildSystem, CacheUse, Event, Layer, Project, Reporter, Request, Result, Source,
};
use buildmend_provision::{BuildEnv, Environment, Provisioner, layout};
use buildmend_sandbox::{Job, Mount};
use camino::{Utf8Path, Utf8PathBuf};
use regex::bytes::Regex;
use walkdir::{DirEntry, WalkDir};

use crate::remote_cache::{self, RemoteCacheOptions, RestoredCache};
use crate::workspace::Workspace;

const AT: &str = "/build/cache";

pub(crate) struct CompileCache {
    folder: Utf8PathBuf,
    launcher: String,
    wrapper: String,
    restored_cache: Option<RestoredCache>,
    wraps_rustc: bool,
    /// Changes with the files of a compiler of the user's own, of which sccache hashes only the driver.
    compiler_state: String,
    _one_server: Lock,
}

impl CompileCache {
    /// None where there is no sccache, or another build of the project has the cache.
    pub(crate) fn open(
        provisioner: &Provisioner,
        (source, project): (&Source, &Project),
        build_env: &BuildEnv<'_>,
        workspace: &Workspace,
        remote_cache: Option<&RemoteCacheOptions>,
    ) -> Result<Option<Self>> {
        let resolved_env = build_env.resolved_env();
        // A pinned gcc is a script that looks the same in every version, so sccache cannot tell them apart by itself.
        let owner = (
            source.without_version(),
            resolved_env.layer(Layer::Compilers),
        );
        let folder = provisioner
            .home
            .path()
            .join("compiled/sccache")
            .join(files::hash_of(&owner));
        let lock = fs_err::create_dir_all(&folder)
            .and_then(|()| Lock::try_take(&folder.with_extension("lock")));
        let Some(lock) = lock
            .ok()
            .flatten()
            .filter(|_| resolved_env.layers.contains_key(&Layer::CompileCache))
        else {
            if remote_cache.is_some() {
                provisioner.reporter.send(Event::Notice(
                    "warning: --cache is not used, as this build has no sccache to itself",
                ));
            }
            return Ok(None);
        };
        let launcher = workspace.helper("cached", include_str!("helpers/cached.sh"))?;
        let wrapper = workspace.helper("with-cache", include_str!("helpers/with-cache.sh"))?;
        let restore = |remote_cache| {
            let name = remote_cache::archive_name(source, project, resolved_env);
            RestoredCache::restore(
                provisioner,
                remote_cache,
                name,
                [folder.clone(), workspace.path("cache.tar")],
            )
        };
        let restored_cache = remote_cache.map(restore).transpose()?;
        let is_users_own = build_env.chosen_compilers.is_some()
            && !resolved_env.layers.contains_key(&Layer::Compilers);
        let compiler_state = if is_users_own {
            build_env.fingerprint()
        } else {
            String::new()
        };
        Ok(Some(Self {
            folder,
            launcher,
            wrapper,
            // Cargo keeps its own target folder, but not on a fresh runner, nor between two builds of a wheel.
            wraps_rustc: restored_cache.is_some() || project.system == BuildSystem::Python,
            restored_cache,
            compiler_state,
            _one_server: lock,
        }))
    }

    /// Puts it back where `--cache` says.
    pub(crate) fn save(&self, reporter: &Reporter) -> Result<()> {
        self.restored_cache
            .as_ref()
            .map_or(Ok(()), |restored_cache| restored_cache.save(reporter))
    }

    /// Has CMake and PyTorch call compilers through the launcher, which does nothing outside a wrapped job.
    pub(crate) fn announce(&self, environment: &mut Environment) {
        for language in ["C", "CXX", "CUDA"] {
            environment.set_default(
                &format!("CMAKE_{language}_COMPILER_LAUNCHER"),
                &self.launcher,
            );
        }
    }

    pub(crate) fn wrap(&self, job: &mut Job) {
        job.mounts.push(Mount::writable(&self.folder, AT));
        // In direct mode sccache could miss a header that repair has added since.
        let settings = [
            ("SCCACHE_DIR", AT),
            ("SCCACHE_DIRECT", "false"),
            ("SCCACHE_IDLE_TIMEOUT", "0"),
        ];
        job.variables
            .extend(settings.map(|(name, value)| (name.into(), value.into())));
        job.variables.insert(
            "SCCACHE_C_CUSTOM_CACHE_BUSTER".into(),
            self.compiler_state.clone(),
        );
        if self.wraps_rustc {
            job.variables
                .entry("RUSTC_WRAPPER".into())
                .or_insert_with(|| self.launcher.clone());
        }
        job.command.splice(
            0..0,
            [
                self.wrapper.clone(),
                format!("{}/bin/sccache", layout::COMPILE_CACHE),
            ],
        );
    }

    /// What the last wrapped job got from the cache.
    pub(crate) fn last_use(workspace: &Workspace) -> Option<CacheUse> {
        let report: serde_json::Value = serde_json::from_str(&files::read_contained(
            &workspace.path("tmp"),
            ".sccache.json",
        )?)
        .ok()?;
        let total = |kind: &str| {
            let counts: HashMap<String, u64> =
                serde_json::from_value(report["stats"][kind]["counts"].clone()).ok()?;
            Some(counts.into_values().fold(0, u64::saturating_add))
        };
        Some(CacheUse {
            hits: total("cache_hits")?,
            misses: total("cache_misses")?,
        })
    }
}

/// Whether sccache's key, which is the command and the preprocessor's output, covers all that goes into an object.
/// It misses the flags that a wrapper adds, and the files that the assembler reads.
pub(crate) fn sees_all_inputs(request: &Request, source: &Utf8Path) -> bool {
    const LARGEST_SOURCE: u64 = 16 << 20;
    let Ok(reads_a_file) = Regex::new(r#"(?-u)incbin|INCBIN|\.include(?:\s|\\t)*\\""#) else {
        return false;
    };
    let embeds = |entry: DirEntry| {
        let is_source = entry
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SOURCE);
        is_source && std::fs::read(entry.path()).is_ok_and(|bytes| reads_a_file.is_match(&bytes))
    };
    let entries = WalkDir::new(source)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    request.side_flags.is_empty() && !entries.flatten().any(embeds)
}
