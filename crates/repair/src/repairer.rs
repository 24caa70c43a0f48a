//! The search, joined to the detectors and the providers, for one build.

use std::collections::HashMap;

use buildmend_build::Builder;
use buildmend_explain::Origin as Whose;
use buildmend_model::text::sanitize;
use buildmend_model::{BuildStore, Category, Cause, Fix, ResolvedEnv, Result, Stop};
use camino::Utf8PathBuf;

use crate::need::{Evidence, Offer, Thing, fault_id, is_of_a_dependency};
use crate::observation::Observation;
use crate::provide::{PROVIDERS, Supply};
use crate::recording::{Recorded, Recording};
use crate::search::{Choice, Decision, Search};
use crate::workarounds::Withheld;
use crate::{detect, memory, unused};

pub enum Next {
    Build(Vec<Fix>, Box<ResolvedEnv>),
    /// Repeat the best round with its paths traced, and give them to [`Repairer::add_trace`].
    Trace,
    Stop(Stop),
}

pub struct Repairer<'a> {
    build_store: &'a dyn BuildStore,
    search: Search,
    /// The round that got furthest.
    best: Option<Observation>,
    /// The latest cause of each fault, by its id.
    causes: HashMap<String, Cause>,
    /// Those of the first round's fixes that another state of the project needed, and this one may not.
    doubted: Vec<Fix>,
    /// Bytes that may still be downloaded.
    allowance: Option<u64>,
    recording: Recording,
    /// What could not be tried, and why.
    pub notes: Vec<String>,
    /// A workaround for the best round that only the user may allow.
    pub withheld: Option<Withheld>,
}

impl<'a> Repairer<'a> {
    /// `fixes` are those of the first round, and `doubted` are among them.
    pub fn new(
        build_store: &'a dyn BuildStore,
        fixes: &[Fix],
        doubted: &[Fix],
        max_download: Option<u64>,
    ) -> Self {
        Self {
            build_store,
            search: Search::starting_with(fixes),
            best: None,
            causes: HashMap::new(),
            doubted: doubted.into(),
            allowance: max_download,
            recording: Recording::default(),
            notes: Vec::new(),
            withheld: None,
        }
    }

    /// Counts what the build has downloaded for itself. Gives the bytes that are left.
    pub fn spend(&mut self, bytes: u64) -> Option<u64> {
        self.allowance = self.allowance.map(|left| left.saturating_sub(bytes));
        self.allowance
    }

    pub fn best(&self) -> Option<&Observation> {
        self.best.as_ref()
    }

    /// Takes in a failed round. False if that got less far than the best one, and is undone.
    pub fn observe(&mut self, observation: Observation) -> bool {
        let standing = detect::standing(&observation, self.search.choices());
        self.recording.note_round(&observation.fixes, &standing);
        let is_kept = self.search.observe(standing);
        if is_kept {
            self.causes.extend(
                observation
                    .causes
                    .iter()
                    .rev()
                    .map(|cause| (fault_id(cause), cause.clone())),
            );
            self.best = Some(observation);
        } else {
            tracing::info!(
                "that round got less far than an earlier one, so its new fixes are undone"
            );
        }
        is_kept
    }

    pub fn add_trace(&mut self, paths: Vec<(Utf8PathBuf, bool)>) {
        let Some(best) = &mut self.best else { return };
        best.paths = Some(paths);
        let standing = detect::standing(best, self.search.choices());
        self.recording.note_round(&best.fixes, &standing);
        self.search.revise(standing);
    }

    pub fn next(&mut self, builder: &Builder<'_>) -> Result<Next> {
        let Some(observation) = &self.best else {
            return Ok(Next::Stop(Stop::NoFixKnown));
        };
        let first = observation.causes.first();
        if first.is_some_and(|cause| cause.category == Category::NoGpu) {
            return Ok(Next::Stop(Stop::NoGpu));
        }
        let (build_store, causes, allowance, notes) = (
            self.build_store,
            &self.causes,
            self.allowance,
            &mut self.notes,
        );
        self.withheld = None;
        let withheld = &mut self.withheld;
        let mut supply = Supply {
            builder,
            build_store,
            observation,
            causes,
            allowance,
            notes,
            withheld,
        };
        let resolved_env = match self
            .search
            .step(&mut Recorded(&mut supply, &mut self.recording))?
        {
            Decision::Build => builder.build_env.resolve(&self.search.fixes())?.ok(),
            Decision::Trace => return Ok(Next::Trace),
            Decision::Stop => None,
        };
        let Some(resolved_env) = resolved_env else {
            if let Some(own_file) =
                first.and_then(|cause| observation.own_files.get(&fault_id(cause)))
            {
                self.notes.push(format!(
                    "{own_file}, so no package was put in its place: check the paths that its \
                     build files give, or name a package with --add-package"
                ));
                return Ok(Next::Stop(Stop::OwnCode));
            }
            return Ok(Next::Stop(match first {
                _ if self.withheld.is_some() && self.needed().is_empty() => Stop::OwnCode,
                Some(cause) if is_in_own_code(cause) => Stop::OwnCode,
                _ if self.search.has_tried_anything() => Stop::NoProgress,
                _ => Stop::NoFixKnown,
            }));
        };
        self.search
            .choices()
            .iter()
            .filter(|choice| choice.is_new)
            .for_each(say_why);
        self.allowance = self
            .allowance
            .map(|left| left.saturating_sub(builder.build_env.download_size(&resolved_env)));
        Ok(Next::Build(self.search.fixes(), Box::new(resolved_env)))
    }

    /// Whether the next round's paths are worth tracing: to see what it seeks next, or which packages it does without.
    pub fn wants_paths(&self) -> bool {
        let is_in_doubt = |choice: &Choice| {
            choice.need.is_a_list()
                || (!choice.has_helped
                    && (!choice.is_new || choice.need.evidence == Evidence::Traced))
        };
        !self.doubted.is_empty() || self.search.choices().iter().any(is_in_doubt)
    }

    /// Takes in the round that passed with `fixes`, and gives them without the packages that it did not use.
    pub fn conclude(
        &mut self,
        builder: &Builder<'_>,
        fixes: &[Fix],
        resolved_env: &ResolvedEnv,
    ) -> Result<(Vec<Fix>, ResolvedEnv)> {
        self.search.observe_a_pass();
        self.recording.keep(&builder.project.label(), fixes)?;
        // An offer after which its fault was gone has shown its use, if only by being in a folder's listing.
        let unproven = self
            .search
            .choices()
            .iter()
            .filter(|choice| !choice.has_helped)
            .map(|choice| choice.offer.clone());
        let (of_lists, of_others): (Vec<_>, Vec<_>) = self
            .search
            .choices()
            .iter()
            .partition(|choice| choice.need.is_a_list());
        let each_alone = self
            .doubted
            .iter()
            .chain(of_lists.iter().flat_map(|choice| &choice.offer));
        let doubtful: Vec<Offer> = each_alone
            .map(|fix| vec![fix.clone()])
            .chain(unproven)
            .collect();
        let sure = Fix::merged(
            of_others
                .iter()
                .filter(|choice| choice.has_helped)
                .flat_map(|choice| &choice.offer),
        );
        unused::without_unused(
            builder,
            (fixes.into(), resolved_env.clone()),
            &doubtful,
            &sure,
        )
    }

    /// The fixes in force that each got the build past a fault.
    pub fn helped(&self) -> Vec<Fix> {
        Fix::merged(
            self.search
                .choices()
                .iter()
                .filter(|choice| choice.has_helped)
                .flat_map(|choice| &choice.offer),
        )
    }

    /// What the best round says that it lacks.
    pub fn needed(&self) -> Vec<String> {
        let needs = self.search.faults().iter().flat_map(|fault| &fault.needs);
        let stated = needs
            .filter(|need| need.evidence == Evidence::Diagnosed && need.thing != Thing::Workaround);
        let mut needed: Vec<String> = stated.map(ToString::to_string).collect();
        needed.dedup();
        needed
    }

    /// Notes what mended each fault, for the next project. `verified` are the fixes with which the build passed.
    pub fn remember(&self, builder: &Builder<'_>, verified: &[Fix]) -> Result<()> {
        let choices = self.search.choices();
        for (place, choice) in choices.iter().enumerate() {
            let is_first = choices[..place]
                .iter()
                .all(|earlier| earlier.fault != choice.fault);
            let Some(cause) = self.causes.get(&choice.fault).filter(|_| is_first) else {
                continue;
            };
            // What one dependency went on to ask for, it will ask of every project. A project's own next fault is its own.
            let belongs = |later: &&Choice| {
                let has_its_owner = self
                    .causes
                    .get(&later.need.asked_by)
                    .is_some_and(|own| own.owner == cause.owner);
                later.need.asked_by == choice.fault || (is_of_a_dependency(cause) && has_its_owner)
            };
            let mut fixes = Fix::merged(
                choices[place..]
                    .iter()
                    .filter(belongs)
                    .flat_map(|each| &each.offer),
            );
            fixes.retain(|fix| {
                verified.contains(fix) && fix.as_jobs().is_none() && fix.as_date().is_none()
            });
            if !fixes.is_empty() {
                self.build_store
                    .remember(&memory::key_of_a_fault(cause, builder), &fixes)?;
            }
        }
        Ok(())
    }
}

fn say_why(
    Choice {
        need,
        offer,
        provider,
        ..
    }: &Choice,
) {
    let offer: Vec<String> = offer.iter().map(ToString::to_string).collect();
    let (evidence, provider) = (need.evidence.in_words(), PROVIDERS[*provider].name);
    tracing::info!(
        "{}",
        sanitize(&format!(
            "it needs {need}, {evidence}; {provider} offers {}",
            offer.join(", ")
        ))
    );
}

fn is_in_own_code(cause: &Cause) -> bool {
    let is_of_code = matches!(
        cause.category,
        Category::CompileError | Category::Lint | Category::TestFailure
    );
    is_of_code && !matches!(cause.origin, Some(Whose::Dependency | Whose::System))
}
