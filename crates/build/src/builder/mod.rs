//! One project, fetched and planned, ready to be attempted round after round.

mod attempting;
mod cython;
mod dating;
mod declarations;
mod dry_run;
mod facts;
mod inspection;
mod interpreters;
mod macros;
mod observing;
mod other_plans;
mod own_files;
mod patching;
mod preparation;
mod probing;
mod project_folder;
mod reproduction;
mod resolution;
mod rust_channel;
mod survey;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use buildmend_downloads::Downloads;
use buildmend_host::files;
use buildmend_model::{
    Action, BuildSystem, Fix, Lockfile, Plan, Project, Request, ResolvedEnv, Result, Stage, Step,
};
use buildmend_provision::{BuildEnv, Provisioner};
use buildmend_sandbox::Finished;
use buildmend_source::EmptySubmodule;
use buildmend_source::Obtained;
use camino::Utf8PathBuf;
pub use preparation::{Place, Preparation};
pub use reproduction::Reproduction;
pub use resolution::ResolvedRequest;
pub use survey::Stretch;

use crate::activity::Activity;
use crate::age::NewFiles;
use crate::compile_cache::CompileCache;
use crate::cross;
use crate::file_trace::SeenEnough;
use crate::gpu_code::GpuCode;
use crate::live_log::LiveLog;
use crate::lockfiles::Lockfiles;
use crate::products::Product;
use crate::scheduling::Scheduling;
use crate::side_libraries::BuiltLibrary;
use crate::systems::{System, Vendored};
use crate::workspace::Workspace;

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
    /// As the user wrote it.
    pub asked: Request,
    pub request: ResolvedRequest,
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
    /// Is asked before a build phase. A compiler tries each header in each directory, so its paths are by far the dearest to trace.
    pub has_seen_enough: Option<Box<SeenEnough>>,
    /// Whether new code has to compile without repair's flags too. A replay takes its fixes as they are.
    pub checks_new_code: bool,
    /// By the tool that they are newer than.
    new_files: Mutex<BTreeMap<Utf8PathBuf, Option<Arc<NewFiles>>>>,
    vendored: OnceLock<Vendored>,
    /// What the latest round ran with.
    latest: Option<(ResolvedEnv, Vec<Fix>)>,
    /// What it goes back to from another plan or compiler.
    first: preparation::FirstSetup,
    cache: Option<CompileCache>,
    scheduling: Option<Scheduling<'p>>,
    shares: bool,
    live: Option<LiveLog>,
    install: bool,
    workspace: Workspace,
}

impl Builder<'_> {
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
        let until_the_fetch = self.request.until(Stage::Fetch);
        let whole = std::mem::replace(&mut self.request, until_the_fetch);
        let attempt = self.attempt(0, resolved_env, &[], Start::Afresh);
        self.request = whole;
        attempt.map(drop)
    }

    pub fn plan(&self, fixes: &[Fix]) -> Plan {
        let change = |fix: &Fix| {
            if let Action::ChangePlan(change) = fix.action {
                Some(change)
            } else {
                None
            }
        };
        let changes: Vec<_> = fixes.iter().filter_map(change).collect();
        let mut plan = Plan::new();
        plan.extend(
            self.request
                .target
                .and_then(|target| cross::preparation(target, self.project.system)),
        );
        for fix in fixes {
            if let Action::RunFirst(script) = &fix.action {
                let command = format!("chmod +x {script}; NOCONFIGURE=1 ./{script}");
                plan.push(Step::new(Stage::Prepare, ["sh", "-c", &command]));
            }
        }
        plan.extend(
            self.system
                .changed_plan(&self.request_with(fixes), &changes),
        );
        plan
    }

    fn request_with(&self, fixes: &[Fix]) -> Request {
        let mut arguments = Vec::new();
        if let Some(target) = self.request.target {
            arguments = cross::arguments(target, self.project.system);
        }
        arguments.extend(fixes.iter().filter_map(Fix::as_argument).map(String::from));
        arguments.extend_from_slice(&self.request.arguments);
        Request {
            arguments,
            ..self.request.to_stored()
        }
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
