//! The builds of one trial: made, reused, or made again with more room.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use buildmend_build::Company;
use buildmend_driver::{Beginning, Keep, Options, Run};
use buildmend_model::{BuildRecord, Error, Fix, Limit, Request, Result, Task};
use buildmend_provision::{Provisioner, cleaning};

use super::comparison::{Pair, Which};
use super::sample::Sample;
use crate::Bench;

/// Seconds to wait before each further try at a registry.
const PAUSES: [u64; 2] = [1, 5];

/// All but the toolchain that two builds must share to be compared.
#[derive(Debug, Clone, Default)]
pub(crate) struct Ground {
    pub(crate) fixes: Vec<Fix>,
    pub(crate) lockfiles: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    Repairing,
    AsItIs,
    /// As it is, with every cache off.
    Confirming,
}

pub(crate) struct Builds<'a> {
    bench: &'a Bench<'a>,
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
    pub(crate) fn new(bench: &'a Bench<'a>, provisioner: &'a Provisioner, task: &'a Task) -> Self {
        let mut requests = Pair { from: task.from.clone(), to: task.to.clone() };
        [&mut requests.from, &mut requests.to].into_iter().for_each(|request| bench.capacity.share_with(request));
        let (reusable, attempts) = Default::default();
        Self {
            bench,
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
    pub(crate) fn resolve(&mut self) -> Result<(Which, Ground)> {
        self.persisting(|this| {
            let mut run = this.start(Which::From, &Ground::default(), Manner::Repairing)?;
            let BuildRecord { request, project, .. } = run.record();
            // A branch or a newest version could move between two builds.
            (this.requests.from.source, this.requests.to.source) = (request.source.clone(), request.source.clone());
            let [from, to] = [&this.requests.from, &this.requests.to];
            let version = |request| this.bench.language_version(request, project.system);
            let older = if version(to)? < version(from)? { Which::To } else { Which::From };
            if older == Which::To {
                drop(run);
                run = this.start(older, &Ground::default(), Manner::Repairing)?;
            }
            let lockfiles = run.resolve()?;
            this.started = Some((older, run));
            Ok((older, Ground { fixes: Vec::new(), lockfiles }))
        })
    }

    /// A build of `side`. One that the machine hindered is made once more, with more room or by itself.
    pub(crate) fn build(&mut self, side: Which, ground: &Ground, manner: Manner) -> Result<Rc<BuildRecord>> {
        let build = self.persisting(|this| this.build_once(side, ground, manner))?;
        let limit = Sample::last(self.bench.store, &build)?.limit();
        if limit.is_none() || self.is_widened {
            return Ok(build);
        }
        self.is_widened = true;
        [&mut self.requests.from, &mut self.requests.to].into_iter().for_each(|each| self.bench.capacity.widen(each));
        // Time is lost to others too, but a build that never ends would then hold up all of them.
        self.is_alone = matches!(limit, Some(Limit::Memory | Limit::Disk));
        if limit == Some(Limit::Disk) {
            cleaning::trim_compiled(&self.provisioner.home, self.bench.capacity.disk / 4, None)?;
        }
        self.persisting(|this| this.build_once(side, ground, manner))
    }

    /// Offers its builds to later experiments, or takes the offers back.
    pub(crate) fn offer(&self, is_sound: bool) -> Result<()> {
        let set = |((_, inputs), build): (&(Which, String), &Rc<BuildRecord>)| {
            self.bench.store.set_reusable(inputs, is_sound.then_some(&build.id))
        };
        self.reusable.iter().try_for_each(set)
    }

    fn build_once(&mut self, side: Which, ground: &Ground, manner: Manner) -> Result<Rc<BuildRecord>> {
        let mut run = match self.started.take_if(|(started, _)| *started == side) {
            Some((_, run)) if !self.is_widened => run,
            _ => self.start(side, ground, manner)?,
        };
        if !self.requests.of(side).cargo.patches.is_empty() {
            // The commit that a patch's branch is at counts among the inputs.
            run.resolve()?;
        }
        let options = self.options(manner);
        let key = (side, run.inputs(&options));
        if let Some(build) = self.reusable.get(&key).filter(|_| manner != Manner::Confirming) {
            return Ok(Rc::clone(build));
        }
        let may_reuse = options.compile_cache && self.task.retries == 0;
        let build = Rc::new(match may_reuse.then(|| self.bench.store.reusable_build(&key.1)).transpose()?.flatten() {
            Some(earlier) => earlier,
            None => run.build(&options)?.record,
        });
        if !self.attempts.contains(&build.id) {
            self.attempts.push(build.id.clone());
        }
        if manner != Manner::Confirming && Sample::last(self.bench.store, &build)?.circumstance().is_none() {
            self.reusable.insert(key, Rc::clone(&build));
        }
        Ok(build)
    }

    fn start(&self, side: Which, ground: &Ground, manner: Manner) -> Result<Run<'a>> {
        let company = Company {
            crowd: &self.bench.crowd,
            alone: self.is_alone,
            trust: self.task.method.trust.as_deref().unwrap_or_default(),
        };
        let beginning = Beginning {
            fixes: &ground.fixes,
            lockfiles: Some(&ground.lockfiles),
            company: Some(company),
            replay_of: None,
        };
        let request = self.requests.of(side).clone();
        Run::start(self.provisioner, self.bench.store, &self.task.source, request, beginning, &self.options(manner))
    }

    fn options(&self, manner: Manner) -> Options {
        let method = &self.task.method;
        Options {
            repair: method.repair.clone().filter(|_| manner == Manner::Repairing),
            // A secret's value is in no hash, so nothing that was made with one can be known to hold.
            compile_cache: !method.no_cache && self.task.to.secret_env.is_empty() && manner != Manner::Confirming,
            shelving: None,
            out: None,
            keep_workspace: Keep::Never,
        }
    }

    /// Tries `work` again while a registry does not answer.
    fn persisting<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        for seconds in PAUSES {
            match work(self) {
                Err(Error::Network { .. }) => self.provisioner.watch.pause(Duration::from_secs(seconds))?,
                result => return result,
            }
        }
        work(self)
    }
}
