//! Gets a project's source and its toolchains, and changes its plan, its toolchains or its base when repair asks for that.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use buildmend_downloads::{Downloads, Terms};
use buildmend_facts::OtherPlan;
use buildmend_model::{Base, BuildLock, Download, Event, Project, Request, Result, Toolchain};
use buildmend_provision::{BuildEnv, Prerequisites, Provisioner};
use buildmend_source::project_file::ProjectFile;
use buildmend_source::{Obtained, empty_submodules};
use camino::Utf8PathBuf;

use super::Builder;
use super::resolution::{self, ResolvedRequest};
use crate::activity::Activity;
use crate::compile_cache::{self, CompileCache};
use crate::gpu_code::GpuCode;
use crate::lockfiles::Lockfiles;
use crate::patches;
use crate::remote_cache::RemoteCacheOptions;
use crate::scheduling::Scheduling;
use crate::side_libraries::BuiltLibrary;
use crate::systems::{self, Folder, System};
use crate::workspace::Workspace;

#[derive(Debug, Clone, Copy)]
pub struct Preparation<'a, 'p> {
    pub id: &'a str,
    pub earlier: Option<&'a BuildLock>,
    /// Lockfiles to use as they are, by name.
    pub lockfiles: &'a BTreeMap<String, String>,
    /// Addresses that are to give these very bytes.
    pub downloads: &'a [Download],
    /// Those that the request names.
    pub libraries: &'a [BuiltLibrary],
    /// Bytes.
    pub max_download: Option<u64>,
    pub scheduling: Option<Scheduling<'p>>,
    pub compile_cache: bool,
    pub remote_cache: Option<&'a RemoteCacheOptions>,
    /// Whether the products will be asked for.
    pub install: bool,
    pub place: Option<&'a Place>,
}

/// Where the user's own command runs, with its project mounted and not copied.
#[derive(Debug, Clone)]
pub struct Place {
    pub project: Utf8PathBuf,
    /// The folder of its Cargo project, if it has one.
    pub cargo: Option<Utf8PathBuf>,
    /// A new folder, for what is prepared.
    pub workspace: Utf8PathBuf,
}

/// How the build was first set up.
pub(super) struct FirstSetup {
    pub(super) request: ResolvedRequest,
    pub(super) subdirectory: Utf8PathBuf,
    /// The directory of the source that the user named.
    pub(super) top: Utf8PathBuf,
    may_cache: bool,
    remote_cache: Option<RemoteCacheOptions>,
}

impl FirstSetup {
    fn needs(
        &self,
        system: &dyn System,
        request: &Request,
        workspace: &Workspace,
    ) -> Prerequisites {
        let mut needs = system.needs(request);
        needs.compile_cache = self.may_cache
            && (needs.compile_cache || self.remote_cache.is_some())
            && compile_cache::sees_all_inputs(request, &workspace.source());
        needs
    }
}

impl<'p> Builder<'p> {
    pub fn prepare(
        provisioner: &'p Provisioner,
        mut asked: Request,
        preparation: Preparation<'_, 'p>,
    ) -> Result<Self> {
        let earlier = preparation.earlier;
        let (workspace, mut source) = match preparation.place {
            Some(place) => (
                Workspace::for_a_command(&provisioner.home, &place.workspace, &place.project)?,
                Obtained::in_place(
                    &place.project,
                    asked.subdirectory.clone().unwrap_or_default(),
                ),
            ),
            None => {
                let workspace = Workspace::create(provisioner, preparation.id)?;
                let source = buildmend_source::obtain(provisioner, &asked, &workspace.source())?;
                (workspace, source)
            }
        };
        let downloads = downloads_for(provisioner, &asked, &preparation, &workspace)?;
        let top = source.subdirectory.clone();
        let (mut empty_submodules, mut patching) = (Vec::new(), None);
        let resolution = if let Some(place) = preparation.place {
            let folder = Folder {
                root: workspace.source(),
                subdirectory: top.clone(),
            };
            resolution::resolve_in_place(provisioner, &asked, &folder, place.cargo.as_deref())?
        } else {
            empty_submodules =
                empty_submodules::fill(provisioner, &downloads, &source, &workspace.source())?;
            patching = patches::apply(provisioner, &asked, &workspace)?;
            workspace.copy_git_directory(provisioner)?;
            // An experiment's sides and the user's own Python say what to build with, and a replay has it all.
            if earlier.is_none() && !asked.is_of_an_experiment() && asked.python.is_none() {
                ProjectFile::read(&workspace.source(), &top)?.apply_to(&mut asked)?;
            }
            let libraries = earlier.is_none().then_some(preparation.libraries);
            resolution::resolve(provisioner, &asked, &mut source, &workspace, libraries)?
        };
        let (request, system) = (resolution.request, resolution.system);
        provisioner.sandbox()?;

        let first = FirstSetup {
            request: request.clone(),
            subdirectory: source.subdirectory.clone(),
            top,
            // What is compiled may hold a secret.
            may_cache: preparation.compile_cache && request.secret_env.is_empty(),
            remote_cache: preparation.remote_cache.cloned(),
        };
        let needs = first.needs(system.as_ref(), &request, &workspace);
        let locked = earlier.map(|earlier| &earlier.resolved_env);
        let build_env = BuildEnv::lay(provisioner, &request, &needs, locked)?;
        let mut project = project_of(system.as_ref(), &source);
        match earlier {
            Some(earlier) if earlier.project.sha256 == project.sha256 => {
                project.epoch = earlier.project.epoch
            }
            Some(_) => provisioner.reporter.send(Event::Notice(
                "the source has changed since it was recorded",
            )),
            None => {}
        }
        let mut builder = Self {
            cache: None,
            lockfiles: Lockfiles::of_earlier_build(preparation.lockfiles),
            activity: Activity::default(),
            traces_paths: false,
            has_seen_enough: None,
            checks_new_code: false,
            new_files: Mutex::default(),
            vendored: OnceLock::new(),
            latest: None,
            scheduling: preparation.scheduling,
            // A shared crate's build script would use the side's library out of the trace's sight.
            shares: first.may_cache && !request.has_a_sides_library(),
            live: None,
            install: preparation.install,
            provisioner,
            asked,
            request,
            first,
            project,
            build_env,
            downloads,
            source,
            empty_submodules,
            system,
            gpu_code: resolution.gpu_code,
            unused_channel: resolution.unused_channel,
            libraries: preparation.libraries.into(),
            patching,
            workspace,
        };
        builder.open_cache()?;
        Ok(builder)
    }

    /// From now on it builds by `plan`, or else by its first one, with `toolchains` besides the user's, and on any other `base`.
    /// After an error in the input, it is as it was.
    pub fn switch_to(
        &mut self,
        plan: Option<&OtherPlan>,
        toolchains: &[Toolchain],
        base: Option<&Base>,
    ) -> Result<()> {
        let request =
            self.first
                .request
                .with(plan, toolchains, base, self.asked.subdirectory.as_deref());
        let mut folder = Folder {
            root: self.workspace.source(),
            subdirectory: self.first.subdirectory.clone(),
        };
        if let Some(below) = plan.and_then(|plan| plan.below.as_ref()) {
            folder.subdirectory.push(below);
        }
        if let Some(instructions) = plan.and_then(|plan| plan.instructions.as_ref()) {
            folder.subdirectory = self
                .first
                .top
                .iter()
                .chain(&instructions.directory)
                .collect();
        }
        let system = systems::read(
            folder.clone(),
            request.system.or(self.source.system),
            &request,
        )?;
        let needs = self.first.needs(system.as_ref(), &request, &self.workspace);
        self.build_env = BuildEnv::lay(self.provisioner, &request, &needs, None)?;
        self.gpu_code = GpuCode::in_folder(&folder.root.join(&folder.subdirectory));
        self.source.subdirectory = folder.subdirectory;
        self.project = project_of(system.as_ref(), &self.source);
        self.system = system;
        self.request = request;
        self.new_files = Mutex::default();
        self.latest = None;
        self.save_cache()?;
        self.open_cache()
    }

    fn open_cache(&mut self) -> Result<()> {
        // It holds the lock that the new one may need.
        self.cache = None;
        self.cache = CompileCache::open(
            self.provisioner,
            (&self.request.source, &self.project),
            &self.build_env,
            &self.workspace,
            self.first.remote_cache.as_ref(),
        )?;
        Ok(())
    }
}

fn downloads_for(
    provisioner: &Provisioner,
    request: &Request,
    preparation: &Preparation<'_, '_>,
    workspace: &Workspace,
) -> Result<Downloads> {
    let terms = Terms {
        allowed: request.allow_hosts.clone(),
        source: workspace.source(),
        untouched_until: None,
        recorded: preparation.downloads.into(),
        is_a_replay: preparation.earlier.is_some(),
        secrets: request
            .secret_env
            .values()
            .map(|(_, value)| value.clone())
            .collect(),
    };
    let downloads = Downloads::new(provisioner, terms, workspace.path("downloads"))?;
    if let Some(bytes) = preparation.max_download {
        downloads.allow_only(bytes);
    }
    Ok(downloads)
}

fn project_of(system: &dyn System, source: &Obtained) -> Project {
    let (name, version) = system.identity();
    Project {
        name: name.unwrap_or_else(|| source.name.clone()),
        version: source.version.clone().or(version),
        system: system.kind(),
        sha256: source.sha256.clone(),
        epoch: source.epoch,
    }
}
