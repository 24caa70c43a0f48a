//! Chooses fixes. Each fault gets a remedy: one candidate in force, and others to try if the fault comes back.

mod advice;
mod catalog;
mod debian;
mod guesses;
mod renewal;
mod sources;
mod variables;
mod versions;

use std::collections::VecDeque;

use buildmend_build::{Attempt, Builder};
use buildmend_explain::Origin as Whose;
use buildmend_model::{Category, Cause, Confidence, Fix, FixKind, Journal, Origin, Result, Setup, Stop};
use sources::{Context, Source};

/// Fixes that are tried together.
type Candidate = Vec<Fix>;

/// Past this, a fault is more likely misread than its fix is yet to be found.
const MOST_TRIES: usize = 6;

/// A failed round.
pub(crate) struct Evidence<'a> {
    pub(crate) causes: &'a [Cause],
    pub(crate) attempt: &'a Attempt,
}

struct Remedy {
    /// The fault as it was last seen.
    cause: Cause,
    /// The probes that failed before it, where it names nothing itself.
    probes: Vec<String>,
    /// The key under which its fixes are remembered.
    fault: String,
    in_force: Candidate,
    waiting: VecDeque<Candidate>,
    sources: std::slice::Iter<'static, Source>,
    tried: Vec<Candidate>,
    /// Whether its package from Debian has been taken for too old.
    is_renewed: bool,
}

pub(crate) struct Mender<'a> {
    journal: &'a dyn Journal,
    /// The fixes that the build started with.
    inherited: Vec<Fix>,
    remedies: Vec<Remedy>,
    /// Bytes that may still be downloaded.
    allowance: Option<u64>,
    /// Whether a library has been taken for too old with no sign of which.
    has_renewed_blindly: bool,
    /// What could not be tried, and why.
    pub(crate) notes: Vec<String>,
}

impl<'a> Mender<'a> {
    pub(crate) fn new(journal: &'a dyn Journal, inherited: Vec<Fix>, max_download: Option<u64>) -> Self {
        let (remedies, notes) = (Vec::new(), Vec::new());
        Self { journal, inherited, remedies, allowance: max_download, has_renewed_blindly: false, notes }
    }

    /// The fixes and the setup for the next round, or why there is to be none.
    pub(crate) fn answer(
        &mut self,
        builder: &Builder<'_>,
        evidence: &Evidence<'_>,
        now: &Setup,
    ) -> Result<std::result::Result<(Vec<Fix>, Setup), Stop>> {
        let causes = evidence.causes;
        if causes.first().is_some_and(|cause| cause.category == Category::NoGpu) {
            return Ok(Err(Stop::NoGpu));
        }
        // A compile error may only follow from something that is missing, so it is answered only where nothing is.
        let likely = causes.iter().enumerate().filter(|(rank, cause)| *rank == 0 || cause.confidence > Confidence::Low);
        let (missing, others): (Vec<&Cause>, Vec<&Cause>) =
            likely.map(|(_, cause)| cause).partition(|cause| names_a_need(cause));
        let before = self.fixes();
        let (attempt, journal) = (evidence.attempt, self.journal);
        let context_of = |cause| Context { builder, attempt, journal, setup: now, fixes: &before, cause };
        let mut handled: Vec<usize> = Vec::new();
        for group in [missing, others] {
            let mut has_progress = false;
            for cause in group {
                let index = self.remedy_for(&context_of(cause));
                // Of the errors in code, one at a time is answered, since the rest often follow from it.
                let is_independent = names_a_need(cause) || cause.in_build_script;
                if !handled.contains(&index) && (is_independent || !has_progress) {
                    handled.push(index);
                    has_progress |= self.advance(index, &context_of(cause))?;
                }
            }
            if has_progress && let Some(next) = self.next_round(builder)? {
                return Ok(Ok(next));
            }
        }
        if let Some(cause) = causes.first()
            && self.renew_a_library(&context_of(cause), &handled)?
            && let Some(next) = self.next_round(builder)?
        {
            return Ok(Ok(next));
        }
        let has_tried = handled.iter().any(|&index| !self.remedies[index].tried.is_empty());
        Ok(Err(match causes.first() {
            Some(cause) if is_in_own_code(cause) => Stop::OwnCode,
            _ if has_tried => Stop::NoProgress,
            _ => Stop::NoFixKnown,
        }))
    }

    /// Notes what mended each fault, for the next project. `verified` are the fixes with which the build passed.
    pub(crate) fn remember(&self, verified: &[Fix]) -> Result<()> {
        for (index, remedy) in self.remedies.iter().enumerate() {
            // What one dependency went on to ask for, it will ask of every project. A project's own next fault is its own.
            let is_sequel =
                |later: &&Remedy| is_of_a_dependency(&remedy.cause) && later.cause.owner == remedy.cause.owner;
            let chain = std::iter::once(remedy).chain(self.remedies[index + 1..].iter().filter(is_sequel));
            let mut fixes = merged(chain.flat_map(|each| &each.in_force));
            fixes.retain(|fix| verified.contains(fix) && fix.as_jobs().is_none() && fix.name != Fix::AS_OF);
            if !fixes.is_empty() {
                self.journal.remember(&remedy.fault, &fixes)?;
            }
        }
        Ok(())
    }

    /// The fixes in force and their setup, if they can be had together.
    fn next_round(&mut self, builder: &Builder<'_>) -> Result<Option<(Vec<Fix>, Setup)>> {
        let Ok(setup) = builder.foundation.resolve(&self.fixes())? else { return Ok(None) };
        self.allowance = self.allowance.map(|left| left.saturating_sub(builder.foundation.download_size(&setup)));
        Ok(Some((self.fixes(), setup)))
    }

    fn fixes(&self) -> Vec<Fix> {
        merged(self.inherited.iter().chain(self.remedies.iter().flat_map(|remedy| &remedy.in_force)))
    }

    fn remedy_for(&mut self, context: &Context<'_>) -> usize {
        let (builder, cause) = (context.builder, context.cause);
        let probes = guesses::probed_in_vain(cause, &context.log());
        let is_same = |remedy: &Remedy| {
            let known = &remedy.cause;
            let is_same_refusal = cause.category == Category::VersionMismatch
                && (known.category, &known.subject) == (cause.category, &cause.subject);
            // Two dependencies that miss one header may each want a variable of their own. The linker speaks for none.
            (known.signature == cause.signature || is_same_refusal)
                && (known.owner == cause.owner || !cause.in_build_script)
                // One message may follow several probes. Once one of them passes, what did that stays.
                && remedy.probes.iter().all(|probe| probes.contains(probe))
        };
        if let Some(index) = self.remedies.iter().position(is_same) {
            self.remedies[index].cause = cause.clone();
            return index;
        }
        let owner = cause.owner.as_deref().filter(|_| is_of_a_dependency(cause)).unwrap_or_default();
        let toolchains: Vec<String> = builder.request.toolchains.iter().map(ToString::to_string).collect();
        let (base, arch) = (builder.foundation.base_id(), builder.foundation.setup().platform.arch());
        self.remedies.push(Remedy {
            fault: format!(
                "{}{} {owner} {base} {arch} {} {}",
                cause.signature,
                probes.join(","),
                builder.project.system.name(),
                toolchains.join(" ")
            ),
            cause: cause.clone(),
            probes,
            in_force: Vec::new(),
            waiting: VecDeque::new(),
            sources: Source::IN_ORDER.iter(),
            tried: Vec::new(),
            is_renewed: false,
        });
        self.remedies.len() - 1
    }

    /// Takes out the remedy's candidate, which did not help, and puts in the next that can be had. False if none is left.
    fn advance(&mut self, index: usize, context: &Context<'_>) -> Result<bool> {
        let useless = std::mem::take(&mut self.remedies[index].in_force);
        while let Some(candidate) = self.next_candidate(index, context)? {
            let Some(candidate) = context.permitted(candidate) else { continue };
            let remedy = &mut self.remedies[index];
            if remedy.tried.contains(&candidate) {
                continue;
            }
            remedy.in_force.clone_from(&candidate);
            if self.can_be_had(context, &candidate)? {
                self.remedies[index].tried.push(candidate);
                self.retire_older_copies(index);
                return Ok(true);
            }
            self.remedies[index].in_force.clear();
        }
        // Fewer jobs were not enough, and more would be worse.
        self.remedies[index].in_force = useless.into_iter().filter(|fix| fix.as_jobs().is_some()).collect();
        self.note(advice::of(context));
        Ok(false)
    }

    fn next_candidate(&mut self, index: usize, context: &Context<'_>) -> Result<Option<Candidate>> {
        let remedy = &mut self.remedies[index];
        while remedy.waiting.is_empty() && remedy.tried.len() < MOST_TRIES {
            let Some(source) = remedy.sources.next() else { break };
            remedy.waiting.extend(source.candidates(context, &remedy.fault)?);
        }
        Ok(remedy.waiting.pop_front().filter(|_| remedy.tried.len() < MOST_TRIES))
    }

    /// Whether the fixes now in force can be installed, within the allowance, and `candidate` changes anything.
    fn can_be_had(&mut self, context: &Context<'_>, candidate: &[Fix]) -> Result<bool> {
        let foundation = &context.builder.foundation;
        let setup = match foundation.resolve(&self.fixes())? {
            Ok(setup) => setup,
            Err(why) => {
                let is_unknown = ["No candidates were found", "Unable to locate", "need a Debian"]
                    .iter()
                    .any(|sign| why.contains(sign));
                self.note((!is_unknown).then(|| {
                    format!(
                        "{} cannot be installed: {}",
                        listed(candidate),
                        why.lines().take(3).collect::<Vec<_>>().join(" ")
                    )
                }));
                return Ok(false);
            }
        };
        let size = foundation.download_size(&setup);
        if self.allowance.is_some_and(|left| size > left) {
            self.note(Some(format!(
                "{} would take downloads past --max-download, with {:.1} MB",
                listed(candidate),
                size as f64 / 1e6
            )));
            return Ok(false);
        }
        let is_new = |fix: &&Fix| !context.fixes.contains(fix);
        let changes = |fix: &Fix| match fix.origin {
            Some(Origin::CondaForge | Origin::Debian) if fix.kind == FixKind::Pin => setup != *context.setup,
            Some(Origin::CondaForge | Origin::Debian) => {
                setup
                    .additions()
                    .any(|new| new.name == fix.name && !context.setup.additions().any(|old| old.sha256 == new.sha256))
                    || !setup.additions().any(|new| new.name == fix.name) && setup != *context.setup
            }
            _ => true,
        };
        Ok(candidate.iter().filter(is_new).any(changes))
    }

    fn note(&mut self, note: Option<String>) {
        let new = note.filter(|note| !self.notes.contains(note));
        self.notes.extend(new);
    }
}

/// One list of fixes, in which a later one replaces an earlier one for the same thing.
fn merged<'f>(fixes: impl Iterator<Item = &'f Fix>) -> Vec<Fix> {
    let mut all: Vec<Fix> = Vec::new();
    for fix in fixes {
        match all.iter_mut().find(|known| known.same_target(fix) && (!fix.is_search_path() || known.value == fix.value))
        {
            Some(_) if fix.kind == FixKind::Package && fix.value.is_empty() => {}
            Some(known) => known.clone_from(fix),
            None => all.push(fix.clone()),
        }
    }
    all
}

fn listed(candidate: &[Fix]) -> String {
    candidate.iter().filter(|fix| fix.kind != FixKind::Env).map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn names_a_need(cause: &Cause) -> bool {
    use Category::{MissingHeader, MissingLibrary, MissingPackage, MissingTool, OutOfMemory, VersionMismatch};
    matches!(
        cause.category,
        MissingTool | MissingHeader | MissingLibrary | MissingPackage | VersionMismatch | OutOfMemory
    )
}

fn is_of_a_dependency(cause: &Cause) -> bool {
    cause.owner.is_some() && cause.origin == Some(Whose::Dependency)
}

fn is_in_own_code(cause: &Cause) -> bool {
    let is_of_code = matches!(cause.category, Category::CompileError | Category::Lint | Category::TestFailure);
    is_of_code && !matches!(cause.origin, Some(Whose::Dependency | Whose::System))
}
