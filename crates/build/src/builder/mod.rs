//! One project, fetched and planned, ready to be attempted round after round.

mod dating;
mod inspection;
mod own_files;
mod project_folder;
mod reproduction;
mod rust_channel;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use buildmend_downloads::{Downloads, Terms};
use buildmend_host::files;
use buildmend_model::text::one_line;
use buildmend_model::transcript::in_source;
use buildmend_model::{
    Action, BuildLock, BuildSystem, Download, Event, Fix, Lockfile, Origin, Plan, Project, Request,
    ResolvedEnv, Result, Stage, Toolchain, Used,
};
use buildmend_provision::{BuildEnv, Environment, Provisioner, gpu};
use buildmend_sandbox::Finished;
use camino::Utf8PathBuf;
use jiff::{ToSpan, tz::TimeZone};
pub use own_files::OwnFile;
use project_folder::project_folder;
pub use reproduction::Reproduction;

use crate::activity::Activity;
use crate::age::NewFiles;
use crate::compile_cache::CompileCache;
use crate::features::{self, GpuCode};
use crate::live_log::LiveLog;
use crate::lockfiles::Lockfiles;
use crate::products::Product;
use crate::remote_cache::RemoteCacheOptions;
use crate::runner::{Attempt, Halt, Refused, Runner};
use crate::scheduling::Scheduling;
use crate::side_libraries::{self, BuiltLibrary, LibraryFiles};
use crate::systems::{self, Folder, System};
use crate::workspace::Workspace;
use crate::{compile_cache, patches, wrappers};
use buildmend_source::empty_submodules::{self, EmptySubmodule};
use buildmend_source::{GitDirectory, Obtained};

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
}

/// What a round keeps of the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Afresh,
    /// Whatever the build system can be trusted to redo in a changed environment.
    EnvironmentChanged,
    /// Everything: only the number of jobs differs.
    Resume,
}

pub struct Builder<'p> {
    pub provisioner: &'p Provisioner,
    /// With the source made exact.
    pub request: Request,
    pub project: Project,
    pub build_env: BuildEnv<'p>,
    pub downloads: Downloads,
    source: Obtained,
    empty_submodules: Vec<EmptySubmodule>,
    system: Box<dyn System>,
    gpu_code: Vec<GpuCode>,
    /// The channel of Rust that the project asks for, where it is built with another.
    unused_channel: Option<String>,
    libraries: Vec<BuiltLibrary>,
    patching: Option<(Vec<String>, Finished)>,
    lockfiles: Lockfiles,
    activity: Activity,
    /// Whether rounds trace the paths that they ask for, and not only the programs.
    pub traces_paths: bool,
    /// Whether new code has to compile without repair's flags too. A replay takes its fixes as they are.
    pub checks_new_code: bool,
    /// By the tool that they are newer than.
    new_files: Mutex<BTreeMap<Utf8PathBuf, Option<Arc<NewFiles>>>>,
    cache: Option<CompileCache>,
    scheduling: Option<Scheduling<'p>>,
    shares: bool,
    live: Option<LiveLog>,
    install: bool,
    workspace: Workspace,
}

impl<'p> Builder<'p> {
    pub fn prepare(
        provisioner: &'p Provisioner,
        mut request: Request,
        preparation: Preparation<'_, 'p>,
    ) -> Result<Self> {
        let workspace = Workspace::create(provisioner, preparation.id)?;
        let mut source = buildmend_source::obtain(provisioner, &request, &workspace.source())?;
        (request.source, request.base) = (source.exact.clone(), provisioner.pinned(&request.base)?);
        let terms = Terms {
            allowed: request.allow_hosts.clone(),
            source: workspace.source(),
            recorded: preparation.downloads.into(),
            is_a_replay: preparation.earlier.is_some(),
            secrets: request
                .secret_env
                .values()
                .map(|(_, value)| value.clone())
                .collect(),
        };
        let downloads = Downloads::new(provisioner, terms, workspace.path("downloads"))?;
        preparation
            .max_download
            .into_iter()
            .for_each(|bytes| downloads.allow_only(bytes));
        let empty_submodules =
            empty_submodules::fill(provisioner, &downloads, &source, &workspace.source())?;
        let patching = patches::apply(provisioner, &request, &workspace)?;
        let folder = project_folder(provisioner, &mut request, &mut source, &workspace)?;
        let system = systems::read(folder, request.system.or(source.system), &request)?;
        provisioner.sandbox()?;

        let earlier = preparation.earlier;
        let gpu_code = GpuCode::in_folder(&workspace.source().join(&source.subdirectory));
        if earlier.is_none() {
            settle_what_the_gpus_need(&mut request, &gpu_code);
            request.given.append(&mut source.dependencies);
            side_libraries::add_to(&mut request, preparation.libraries);
        }
        let mut unused_channel = None;
        if earlier.is_none()
            && system.kind() == BuildSystem::Cargo
            && !request.is_of_an_experiment()
        {
            unused_channel = rust_channel::follow(
                &mut request,
                &workspace.source(),
                &source.subdirectory,
                provisioner,
            );
        }
        let mut needs = system.needs(&request);
        // What is compiled may hold a secret.
        let may_cache = preparation.compile_cache && request.secret_env.is_empty();
        needs.compile_cache = may_cache
            && (needs.compile_cache || preparation.remote_cache.is_some())
            && compile_cache::sees_all_inputs(&request, &workspace.source());
        let build_env = BuildEnv::lay(
            provisioner,
            &request,
            &needs,
            earlier.map(|earlier| &earlier.resolved_env),
        )?;
        let (name, version) = system.identity();
        let mut project = Project {
            name: name.unwrap_or_else(|| source.name.clone()),
            version: source.version.clone().or(version),
            system: system.kind(),
            sha256: source.sha256.clone(),
            epoch: source.epoch,
        };
        match earlier {
            Some(earlier) if earlier.project.sha256 == project.sha256 => {
                project.epoch = earlier.project.epoch
            }
            Some(_) => provisioner.reporter.send(Event::Notice(
                "the source has changed since it was recorded",
            )),
            None => {}
        }
        let (owner, remote_cache) = ((&request.source, &project), preparation.remote_cache);
        Ok(Self {
            cache: CompileCache::open(provisioner, owner, &build_env, &workspace, remote_cache)?,
            lockfiles: Lockfiles::of_earlier_build(preparation.lockfiles),
            activity: Activity::default(),
            traces_paths: false,
            checks_new_code: false,
            new_files: Mutex::default(),
            scheduling: preparation.scheduling,
            // A shared crate's build script would use the side's library out of the trace's sight.
            shares: may_cache && !request.has_a_sides_library(),
            live: None,
            install: preparation.install,
            provisioner,
            request,
            project,
            build_env,
            downloads,
            source,
            empty_submodules,
            system,
            gpu_code,
            unused_channel,
            libraries: preparation.libraries.into(),
            patching,
            workspace,
        })
    }

    /// From now on, each round's log grows in `live`.
    pub fn show_in(&mut self, live: LiveLog) {
        self.live = Some(live);
    }

    pub fn keep_live_log(&mut self) {
        self.live.iter_mut().for_each(|live| live.is_kept = true);
    }

    /// Settles a Cargo project's lockfile, with nothing built. Whether it could is for the first round to show.
    pub fn resolve(&mut self, resolved_env: &ResolvedEnv) -> Result<()> {
        if self.project.system != BuildSystem::Cargo {
            return Ok(());
        }
        let until = self.request.until.replace(Stage::Fetch.name().into());
        let attempt = self.attempt(0, resolved_env, &[], Start::Afresh);
        self.request.until = until;
        attempt.map(drop)
    }

    /// Runs the phases once, in the environment that `resolved_env` and `fixes` make.
    pub fn attempt(
        &mut self,
        round: usize,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
        start: Start,
    ) -> Result<Attempt> {
        let (jobs, plan, request) = (self.jobs(fixes), self.plan(fixes), self.request_with(fixes));
        let mut environment = self.build_env.environment(resolved_env, fixes)?;
        self.add_standard_variables(&mut environment, jobs);
        side_libraries::show(
            &self.libraries,
            &resolved_env.platform.multiarch(),
            &mut environment,
        );
        wrappers::install(
            &mut environment,
            self.build_env.chosen_compilers.as_ref(),
            &self.request,
            fixes,
            &self.sources_to_check(resolved_env, fixes)?,
            &self.workspace,
        )?;
        environment.mounts.extend(self.workspace.mounts());
        environment
            .mounts
            .extend(self.source.repository.iter().flat_map(GitDirectory::mounts));
        if let Some(cache) = &self.cache {
            cache.announce(&mut environment);
        }
        let is_kept = self.workspace.path("src").is_dir()
            && match start {
                Start::Afresh => false,
                Start::EnvironmentChanged => self.system.notices_a_changed_environment(),
                Start::Resume => true,
            };
        self.live.as_mut().map_or(Ok(()), LiveLog::clear)?;
        let mut runner = Runner {
            provisioner: self.provisioner,
            request: &request,
            system: self.project.system,
            gpu_code: &self.gpu_code,
            libraries: &self.libraries,
            library_files: LibraryFiles::of(
                &self.request,
                &self.libraries,
                &self.build_env,
                resolved_env,
            )?,
            downloads: &self.downloads,
            activity: &mut self.activity,
            build_env: &self.build_env,
            resolved_env,
            workspace: &self.workspace,
            lockfiles: &mut self.lockfiles,
            // It cannot see the flags that a wrapper adds.
            cache: self
                .cache
                .as_ref()
                .filter(|_| !fixes.iter().any(Fix::adds_flags)),
            scheduling: self.scheduling,
            shares: self.shares,
            live: self.live.as_mut(),
            fixes: [self.build_env.given(), fixes].concat(),
            environment,
            folder: in_source(&self.source.subdirectory),
            jobs,
            install: self.install,
            stale: !is_kept,
            detours: Vec::new(),
            masked: Vec::new(),
            traces_paths: self.traces_paths || self.request.has_a_sides_library(),
            round,
            attempt: Attempt {
                plan,
                ..Attempt::default()
            },
        };
        let patched = self.patching.iter().try_for_each(|(command, finished)| {
            runner.record(&Stage::Patch.into(), command.clone(), false, finished)
        });
        let is_wanted = !self.request.ends_with(&Stage::Patch.into());
        let flow = patched.and_then(|()| {
            if is_wanted {
                self.system.run(&mut runner)
            } else {
                Ok(())
            }
        });
        // Cargo's other modes have no phase `build`.
        let is_unchecked = is_wanted && runner.attempt.features_off.is_none();
        match flow.and_then(|()| {
            if is_unchecked {
                features::check_built(&mut runner)
            } else {
                Ok(())
            }
        }) {
            Ok(()) | Err(Halt::Done) => {}
            Err(Halt::Error(error)) => return Err(error),
        }
        let (is_traced, mut attempt) = (runner.is_traced(), runner.attempt);
        attempt.paths.clone_from(&self.activity.files.latest);
        self.activity.files.has_gaps |= !self.traces_paths && !fixes.is_empty();
        attempt.downloads = self.downloads.served();
        for EmptySubmodule { path, refusal } in self.empty_submodules.clone() {
            let why = refusal.as_ref().map_or(
                "nothing in the source says where to get its very commit".into(),
                ToString::to_string,
            );
            let text = one_line(&format!("the submodule {path} is empty: {why}"), 700);
            let line = attempt.remark(&text);
            attempt.refused.push(Refused {
                refusal,
                submodule: Some(path),
                line,
                text,
            });
        }
        let work = &mut attempt.work;
        work.left_out.extend(
            attempt
                .refused
                .iter()
                .filter(|_| attempt.failure.is_none())
                .map(|refused| refused.text.clone()),
        );
        work.compiled = is_traced.then_some(self.activity.sources.len() as u64);
        work.used.extend(&self.activity.used);
        work.used
            .extend((self.project.system == BuildSystem::Python).then_some(Used::Python));
        if let Some(channel) = &self.unused_channel {
            work.left_out.push(format!(
                "the Rust of its toolchain file, which `--toolchain rustup:{channel}` uses"
            ));
        }
        if let [first, others @ ..] = self.source.ignored_code.as_slice() {
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" and {} more", others.len())
            };
            work.left_out
                .push(format!("code that git ignores: {first}{others}"));
        }
        Ok(attempt)
    }

    pub fn plan(&self, fixes: &[Fix]) -> Plan {
        let change = |fix: &Fix| {
            if let Action::ChangePlan(change) = fix.action {
                Some(change)
            } else {
                None
            }
        };
        self.system.changed_plan(
            &self.request_with(fixes),
            &fixes.iter().filter_map(change).collect::<Vec<_>>(),
        )
    }

    fn request_with(&self, fixes: &[Fix]) -> Request {
        let added = fixes.iter().filter_map(Fix::as_argument).map(String::from);
        Request {
            arguments: added
                .chain(self.request.arguments.iter().cloned())
                .collect(),
            ..self.request.clone()
        }
    }

    /// The other ways to build the project's C or C++, each with the directory below its own that it is in.
    pub fn alternatives(&self) -> Vec<(BuildSystem, Option<Utf8PathBuf>)> {
        let folder = Folder {
            root: self.workspace.source(),
            subdirectory: self.source.subdirectory.clone(),
        };
        systems::alternatives(&folder, self.project.system, &self.source.name)
    }

    /// The files of the system that the build has used, if all that it did with repair's packages was traced.
    pub fn used_files(&self) -> Option<&HashSet<Utf8PathBuf>> {
        self.activity.files.used()
    }

    /// Whether a round goes on from the files of the last, so that what that used is still of account.
    pub fn keeps_files_between_rounds(&self) -> bool {
        self.system.notices_a_changed_environment()
    }

    /// How many jobs a round with `fixes` runs at once.
    pub fn jobs(&self, fixes: &[Fix]) -> usize {
        let held = fixes.iter().filter_map(Fix::as_jobs).min();
        held.or(self.request.jobs)
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, Into::into))
    }

    fn add_standard_variables(&self, environment: &mut Environment, jobs: usize) {
        environment.set_default("SOURCE_DATE_EPOCH", self.project.epoch.to_string());
        for name in Fix::JOB_VARIABLES {
            environment.set_default(name, jobs.to_string());
        }
        for (name, value) in Fix::variables(&self.request.cuda_variables()) {
            environment.set_default(&name, value);
        }
    }

    /// A pin that holds the dependencies from `origin` to what there was when the project was published.
    /// None where that day is unknown, or the project's own lockfile decides.
    pub fn pin_to_release_day(&self, origin: Origin) -> Option<Fix> {
        // A project's sister packages are often published just after it.
        let day = self
            .source
            .released?
            .to_zoned(TimeZone::UTC)
            .date()
            .checked_add(2.days())
            .ok()?;
        self.can_pin(origin)
            .then(|| Fix::pin_to_date(origin, &day.to_string()))
    }

    /// Whether repair may choose the versions of dependencies from `origin`.
    pub fn can_pin(&self, origin: Origin) -> bool {
        self.system.can_pin(origin, &self.build_env) && !self.lockfiles.are_given()
    }

    /// Whether the machine's own compilers are what an experiment is about, so that repair must leave them be.
    pub fn compares_the_host(&self) -> bool {
        self.scheduling.is_some() && self.request.toolchains.contains(&Toolchain::Host)
    }

    pub fn lockfiles(&self) -> Vec<(Lockfile, String)> {
        self.lockfiles.all()
    }

    /// The wheels, programs and libraries that the last round made.
    pub fn products(&self) -> Vec<Product> {
        self.system.products(&self.workspace)
    }

    /// An empty folder of this machine, which no phase can see, and which goes with the build's others.
    pub fn private_folder(&self, name: &str) -> Result<Utf8PathBuf> {
        let folder = self.workspace.path(name);
        files::empty_folder(&folder)?;
        Ok(folder)
    }

    /// Puts the compile cache where `--cache` says.
    pub fn save_cache(&self) -> Result<()> {
        self.cache
            .as_ref()
            .map_or(Ok(()), |cache| cache.save(&self.provisioner.reporter))
    }

    /// Leaves the build's folders for `buildmend shell`.
    pub fn keep_workspace(&mut self) {
        self.workspace.keep();
    }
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
