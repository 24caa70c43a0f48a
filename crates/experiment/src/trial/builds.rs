//! The builds of one trial: made, reused, or made again with more room.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use buildmend_build::Scheduling;
use buildmend_driver::{Inherited, Keep, Options, Run};
use buildmend_model::{BuildRecord, Download, Fix, Limit, Request, Result, Task};
use buildmend_provision::{Provisioner, cleaning};

use super::comparison::{Pair, Which};
use super::sample::Sample;
use crate::TrialRunner;

/// Seconds to wait before each further try at a registry.
const PAUSES: [u64; 2] = [1, 5];

/// All but the toolchain that two builds must share to be compared.
#[derive(Debug, Clone, Default)]
pub(crate) struct SharedInputs {
    pub(crate) fixes: Vec<Fix>,
    pub(crate) lockfiles: BTreeMap<String, String>,
    pub(crate) downloads: Vec<Download>,
}

impl SharedInputs {
    /// Python's hold the version of a side's own package, so there each side has to resolve for itself.
    pub(crate) fn lockfiles_between(
        &self,
        one: &Request,
        other: &Request,
    ) -> BTreeMap<String, String> {
        let are_alike = (&one.libraries, &one.held) == (&other.libraries, &other.held);
        self.lockfiles
            .clone()
            .into_iter()
            .filter(|(name, _)| are_alike || name == "Cargo.lock")
            .collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RunKind {
    Repairing,
    AsItIs,
    /// As it is, with every cache off.
    Confirming,
}

pub(crate) struct Builds<'a> {
    trial_runner: &'a TrialRunner<'a>,
    provisioner: &'a Provisioner,
    task: &'a Task,
    requests: Pair<Request>,
    /// Whether a build has hit a limit, so that those after it have more room.
    is_widened: bool,
    is_alone: bool,
    /// The older side's first build, which has settled the lockfile and waits to go on.
    started: Option<(Which, Run<'a>)>,
    /// Those that would serve again, by their side and their inputs.
    reusable: HashMap<(Which, String), Rc<BuildRecord>>,
    pub(crate) attempts: Vec<String>,
}

impl<'a> Builds<'a> {
    pub(crate) fn new(
        trial_runner: &'a TrialRunner<'a>,
        provisioner: &'a Provisioner,
        task: &'a Task,
    ) -> Self {
        let mut requests = Pair {
            from: task.from.clone(),
            to: task.to.clone(),
        };
        [&mut requests.from, &mut requests.to]
            .into_iter()
            .for_each(|request| trial_runner.capacity.share_with(request));
        let (reusable, attempts) = Default::default();
        Self {
            trial_runner,
            provisioner,
            task,
            requests,
            is_widened: false,
            is_alone: false,
            started: None,
            reusable,
            attempts,
        }
    }

    /// Gets the source, and has the side with the older toolchain settle the dependencies. Says which side that is.
    pub(crate) fn resolve(&mut self) -> Result<(Which, SharedInputs)> {
        self.with_retries(|this| {
            let mut run = this.start(Which::From, &SharedInputs::default(), RunKind::Repairing)?;
            let BuildRecord {
                request, project, ..
            } = run.record();
            // A branch or a newest version could move between two builds.
            (this.requests.from.source, this.requests.to.source) =
                (request.source.clone(), request.source.clone());
            let [from, to] = [&this.requests.from, &this.requests.to];
            let version = |request| this.trial_runner.language_version(request, project.system);
            let older = if version(to)? < version(from)? {
                Which::To
            } else {
                Which::From
            };
            if older == Which::To {
                drop(run);
                run = this.start(older, &SharedInputs::default(), RunKind::Repairing)?;
            }
            let lockfiles = run.resolve()?;
            this.started = Some((older, run));
            Ok((
                older,
                SharedInputs {
                    lockfiles,
                    ..SharedInputs::default()
                },
            ))
        })
    }

    /// A build of `side`. One that the machine hindered is made once more, with more room or by itself.
    pub(crate) fn build(
        &mut self,
        side: Which,
        shared: &SharedInputs,
        kind: RunKind,
    ) -> Result<Rc<BuildRecord>> {
        let build = self.with_retries(|this| this.build_once(side, shared, kind))?;
        let limit = Sample::last(self.trial_runner.store, &build)?.limit();
        if limit.is_none() || self.is_widened {
            return Ok(build);
        }
        self.is_widened = true;
        [&mut self.requests.from, &mut self.requests.to]
            .into_iter()
            .for_each(|each| self.trial_runner.capacity.widen(each));
        // Time is lost to others too, but a build that never ends would then hold up all of them.
        self.is_alone = matches!(limit, Some(Limit::Memory | Limit::Disk));
        if limit == Some(Limit::Disk) {
            cleaning::trim_compiled(
                &self.provisioner.home,
                self.trial_runner.capacity.disk / 4,
                None,
            )?;
        }
        self.with_retries(|this| this.build_once(side, shared, kind))
    }

    /// Offers its builds to later experiments, or takes the offers back.
    pub(crate) fn offer(&self, is_sound: bool) -> Result<()> {
        let set = |((_, inputs), build): (&(Which, String), &Rc<BuildRecord>)| {
            self.trial_runner
                .store
                .set_reusable(inputs, is_sound.then_some(&build.id))
        };
        self.reusable.iter().try_for_each(set)
    }

    fn build_once(
        &mut self,
        side: Which,
        shared: &SharedInputs,
        kind: RunKind,
    ) -> Result<Rc<BuildRecord>> {
        let mut run = match self.started.take_if(|(started, _)| *started == side) {
            Some((_, run)) if !self.is_widened => run,
            _ => self.start(side, shared, kind)?,
        };
        if !self.requests.of(side).cargo.patches.is_empty() {
            // The commit that a patch's branch is at counts among the inputs.
            run.resolve()?;
        }
        let options = self.options(kind);
        let key = (side, run.inputs(&options));
        if let Some(build) = self
            .reusable
            .get(&key)
            .filter(|_| kind != RunKind::Confirming)
        {
            return Ok(Rc::clone(build));
        }
        let may_reuse = options.compile_cache && self.task.retries == 0;
        let build = Rc::new(
            match may_reuse
                .then(|| self.trial_runner.store.reusable_build(&key.1))
                .transpose()?
                .flatten()
            {
                Some(earlier) => earlier,
                None => run.build(&options)?.record,
            },
        );
        if !self.attempts.contains(&build.id) {
            self.attempts.push(build.id.clone());
        }
        if kind != RunKind::Confirming
            && Sample::last(self.trial_runner.store, &build)?
                .circumstance()
                .is_none()
        {
            self.reusable.insert(key, Rc::clone(&build));
        }
        Ok(build)
    }

    fn start(&self, side: Which, shared: &SharedInputs, kind: RunKind) -> Result<Run<'a>> {
        let scheduling = Scheduling {
            scheduler: &self.trial_runner.scheduler,
            alone: self.is_alone,
            trust: self.task.method.trust.as_deref().unwrap_or_default(),
        };
        let lockfiles = shared.lockfiles_between(&self.requests.from, &self.requests.to);
        let inherited = Inherited {
            fixes: &shared.fixes,
            lockfiles: Some(&lockfiles),
            downloads: &shared.downloads,
            scheduling: Some(scheduling),
            ..Inherited::default()
        };
        let request = self.requests.of(side).clone();
        Run::start(
            self.provisioner,
            self.trial_runner.store,
            &self.task.source,
            request,
            inherited,
            &self.options(kind),
        )
    }

    fn options(&self, kind: RunKind) -> Options {
        let method = &self.task.method;
        Options {
            repair: method.repair.clone().filter(|_| kind == RunKind::Repairing),
            max_download: method
                .repair
                .as_ref()
                .and_then(|repair| repair.max_download),
            // A secret's value is in no hash, so nothing that was made with one can be known to hold.
            compile_cache: !method.no_cache
                && self.task.to.secret_env.is_empty()
                && kind != RunKind::Confirming,
            remote_cache: None,
            out: None,
            keep_workspace: Keep::Never,
        }
    }

    /// Tries `work` again while a registry does not answer.
    fn with_retries<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        self.provisioner
            .reporter
            .clone()
            .retry(PAUSES.map(Duration::from_secs), || work(self))
    }
}
