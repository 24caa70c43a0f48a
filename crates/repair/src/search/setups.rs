//! Where nothing is left to try, the search may start again: without remembered fixes, by another plan, or with the
//! compiler of the code's day.

use buildmend_facts::OtherPlan;
use buildmend_model::{
    Action, BuildSystem, Category, Fix, Origin, PhaseKind, Result, Tool, Toolchain, Whose,
};

use super::node::{Effect, Node};
use super::state::Search;
use crate::attribution::{DOWNLOAD_RULE, is_for_another_platform};
use crate::configuration::{Configuration, Setup};
use crate::fault::Fault;
use crate::lookups::Lookups;
use crate::time::Overtaken;
use crate::workarounds::Rule;

/// The gcc that was usual until the end of each year. conda-forge has none before 7.
const COMPILERS: [(i16, &str); 3] = [(2018, "7"), (2020, "9"), (2021, "10")];

impl Search {
    pub(super) fn another_setup(&mut self, lookups: Lookups<'_>) -> Result<Option<Configuration>> {
        let Some(place) = self.frontier.best() else {
            return Ok(None);
        };
        let whose = self.verdict_on(place, lookups)?.0.whose;
        let is_outside_its_code = matches!(
            whose,
            Whose::Machine | Whose::Plan | Whose::Dependency | Whose::Unknown
        );
        // What mended the project before may be just what is in its way now.
        if is_outside_its_code && let Some(fixes) = self.fresh_start.take() {
            self.doubted.clear();
            return Ok(Some(Configuration {
                setup: Setup::default(),
                fixes,
            }));
        }
        let node = &self.frontier.nodes[place];
        let Some(fault) = node
            .faults
            .first()
            .filter(|_| node.observation.failed.name.kind() != PhaseKind::Test)
        else {
            return Ok(None);
        };
        let has_built_nothing = node.observation.has_built_nothing();
        let is_a_download = fault.symptom.cause.rule.as_deref() == Some(DOWNLOAD_RULE);
        let may_be_the_plans =
            (is_outside_its_code || is_a_download) && node.observation.failed.shortfall.is_none();
        let mut starts = Vec::new();
        for plan in &node.facts.other_plans {
            // Its authors may give an option without which the code does not compile.
            let is_their_word = plan.instructions.is_some()
                && node.observation.failed.shortfall.is_none()
                && whose != Whose::Sandbox;
            // A directory below may hold just a part of the project, so its pass must not hide a failure of the whole.
            if has_built_nothing || is_their_word || (may_be_the_plans && plan.below.is_none()) {
                starts.extend(self.with_another_plan(plan, place, fault, lookups)?);
            }
        }
        starts.extend(with_an_older_compiler(node, fault));
        let start = starts
            .into_iter()
            .find(|start| !self.tried_setups.contains(&start.setup));
        self.tried_setups
            .extend(start.iter().map(|start| start.setup.clone()));
        Ok(start)
    }

    /// None where it could hide a new mistake in the first plan's files.
    fn with_another_plan(
        &self,
        plan: &OtherPlan,
        place: usize,
        fault: &Fault,
        lookups: Lookups<'_>,
    ) -> Result<Option<Configuration>> {
        let (node, cause) = (&self.frontier.nodes[place], &fault.symptom.cause);
        let origin = plan
            .instructions
            .as_ref()
            .and_then(|own| own.origin.clone());
        let mut fix = match origin {
            Some(origin) => Action::FollowInstructions(origin).into(),
            None => Fix::other_system(plan.system),
        };
        // Options can lead round a mistake in code, but hardly round one in the file that reads them.
        let is_in_code = matches!(
            cause.category,
            Category::CompileError | Category::LinkError | Category::MissingHeader
        );
        let only_asks_for_options =
            plan.has_the_same_files && (!is_in_code || cause.text.contains("#error"));
        if !plan.is_the_only_one && !only_asks_for_options && !is_for_another_platform(cause) {
            let first = node.facts.system;
            fix = fix.hiding(&format!("{} (with {})", cause.text, first.name()));
            // Its release decides which of the first plan's files are old.
            let tool = match first {
                BuildSystem::Cmake | BuildSystem::Meson => first.name(),
                BuildSystem::Python => "python3",
                _ => "cc",
            };
            let rule = Rule {
                facts: &node.facts,
                fixes: &node.fixes,
                lookups,
            };
            if let Some(withheld) = rule.for_the_whole(&fix, tool)? {
                self.withheld.borrow_mut().push((place, None, withheld));
                return Ok(None);
            }
        }
        let (mut plan, mut fixes) = (plan.clone(), vec![fix]);
        if plan.instructions.is_some() {
            // It must not pass by leaving out what has failed.
            plan.fewest_sources = plan.fewest_sources.max(node.observation.started);
            let helpful = node
                .trial
                .choices
                .iter()
                .filter(|choice| choice.effect == Some(Effect::Helped));
            let offers = helpful.flat_map(|choice| &choice.offer);
            fixes.extend(
                offers
                    .filter(|fix| fix.package_from(Origin::Debian).is_some())
                    .cloned(),
            );
        }
        let setup = Setup {
            plan: Some(Box::new(plan)),
            ..Setup::default()
        };
        Ok(Some(Configuration { setup, fixes }))
    }
}

/// For a release whose C or C++ no flag has made today's compiler take.
fn with_an_older_compiler(node: &Node, fault: &Fault) -> Option<Configuration> {
    let (facts, cause) = (&node.facts, &fault.symptom.cause);
    let is_native_release = facts.source.is_packed() && !facts.system.has_a_registry();
    // It would have fewer warnings to make errors of.
    let is_allowed =
        facts.user.allows_another_compiler && !facts.user.strictness.wants_warnings_as_errors;
    if cause.category != Category::CompileError
        || fault.overtaken.as_ref().is_some_and(Overtaken::is_sure)
        || fault.attribution.whose == Whose::Sandbox
        || !is_native_release
        || !is_allowed
    {
        return None;
    }
    let (_, version) = COMPILERS
        .into_iter()
        .find(|(last, _)| facts.year <= *last)?;
    let mut trial = node.trial.clone();
    trial
        .choices
        .retain(|choice| choice.need.is_sure() || choice.effect != Some(Effect::FaultStayed));
    let mut fixes = trial.configuration().fixes;
    // Its flags were for the newer one.
    fixes.retain(|fix| !fix.adds_flags());
    fixes.push(Fix::pin(Origin::CondaForge, "gcc", version).hiding(&cause.text));
    let toolchains = vec![Toolchain::Pin(Tool::Gcc, version.into())];
    Some(Configuration {
        setup: Setup {
            toolchains,
            ..Setup::default()
        },
        fixes,
    })
}
