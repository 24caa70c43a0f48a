//! The faults of a failed round: whose each is, and what it may need.

use buildmend_facts::{Observation, ProjectFacts, Symptom};
use buildmend_model::{Attribution, Category, Cause, Confidence, Fix, Result, Stage, Whose};

use crate::attribution::{self, DOWNLOAD_RULE, SUBMODULE_RULE};
use crate::context::{Context, fault_id};
use crate::detect::{self, Supplied};
use crate::lookups::Lookups;
use crate::need::{Evidence, Need, Thing};
use crate::time::{Overtaken, releases};

/// Later errors in code mostly follow from these, and each costs a look-up.
const MOST_ERRORS: usize = 12;

#[derive(Debug, Clone)]
pub(crate) struct Fault {
    /// The same in every round that has it.
    pub(crate) id: String,
    pub(crate) symptom: Symptom,
    pub(crate) attribution: Attribution,
    pub(crate) overtaken: Option<Overtaken>,
    /// Whether it says that something is missing, or is too new. Other faults may only follow from such a one.
    pub(crate) is_a_lack: bool,
    /// Whether it is answered beside others.
    pub(crate) is_independent: bool,
    /// Whether a trace, which its round does not have, might show more needs.
    pub(crate) wants_a_trace: bool,
    pub(crate) needs: Vec<Need>,
}

/// `fixes` are those of the round, and `supplied` is what repair has chosen of them.
pub(crate) fn faults_of(
    facts: &ProjectFacts,
    observation: &Observation,
    fixes: &[Fix],
    supplied: &[Supplied<'_>],
    lookups: Lookups<'_>,
) -> Result<Vec<Fault>> {
    let symptoms = &observation.output.symptoms;
    let context_of = |symptom| Context {
        facts,
        observation,
        fixes,
        symptom,
        lookups,
    };
    let changes = match symptoms.first() {
        Some(first) => known_changes(&context_of(first))?,
        None => Vec::new(),
    };
    let (mut faults, mut errors): (Vec<Fault>, usize) = (Vec::new(), 0);
    for (place, symptom) in symptoms.iter().enumerate() {
        let id = fault_id(&symptom.cause);
        let is_likely = place == 0 || symptom.cause.confidence > Confidence::Low;
        if !is_likely
            || faults.iter().any(|known| known.id == id)
            || follows_from_another(symptom, symptoms)
        {
            continue;
        }
        let context = context_of(symptom);
        let stated = attribution::attribute(&context);
        let is_of_the_sandbox = stated
            .as_ref()
            .is_some_and(|stated| stated.whose == Whose::Sandbox);
        let own = changes
            .iter()
            .find(|(own, _)| own.cause == symptom.cause && !is_of_the_sandbox);
        if let Some((_, overtaken)) = own {
            faults.push(of_a_known_change(overtaken, &context));
            continue;
        }
        if changes
            .iter()
            .any(|(earlier, _)| releases::follows(symptom, earlier))
        {
            continue;
        }
        errors += usize::from(stated.is_none());
        let mut needs = match &stated {
            Some(attribution) => detect::needs(attribution.whose, &context, supplied)?,
            None if errors <= MOST_ERRORS => detect::needs(Whose::Time, &context, supplied)?,
            None => Vec::new(),
        };
        let may_be_times = stated
            .as_ref()
            .is_none_or(|stated| stated.whose == Whose::Unknown);
        let overtaken = Overtaken::of(&context)?.filter(|overtaken| {
            !overtaken.is_sure()
                && (may_be_times || overtaken.is_old || overtaken.moved.change.is_some())
                && !is_of_the_sandbox
        });
        if overtaken.is_some() || (stated.is_none() && errors <= MOST_ERRORS) {
            needs.extend(detect::time::on_a_guess(overtaken.as_ref(), &context));
        }
        let attribution = match (stated, needs.first()) {
            (Some(stated), _) => with_what_the_needs_show(stated, &needs),
            (None, Some(need)) => Attribution::new(Whose::Time, format!("it may need {need}")),
            (None, None) => attribution::to_its_author(symptom),
        };
        let is_a_lack =
            attribution.whose == Whose::Machine || symptom.cause.category == Category::OutOfMemory;
        let is_looked_up = needs.iter().any(|need| need.evidence == Evidence::LookedUp);
        faults.push(Fault {
            id,
            symptom: symptom.clone(),
            is_a_lack,
            is_independent: (is_a_lack && !waits_for_a_script(symptom, symptoms))
                || is_looked_up
                || symptom.cause.in_build_script,
            wants_a_trace: observation.output.paths.is_none()
                && matches!(attribution.whose, Whose::Machine | Whose::Unknown)
                && detect::is_vague(&context),
            attribution,
            overtaken,
            needs,
        });
    }
    if facts.user.runs_in_place {
        keep_only_the_machines_needs(&mut faults, observation);
    }
    Ok(faults)
}

/// A configure step often says what it lacks in words of its own, and loses nothing by being run again.
fn keep_only_the_machines_needs(faults: &mut [Fault], observation: &Observation) {
    let is_the_machines = |fault: &Fault| match fault.attribution.whose {
        Whose::Machine => true,
        Whose::Unknown => observation.failed_in(Stage::Configure),
        _ => false,
    };
    let has_a_failed_test = faults
        .iter()
        .any(|fault| fault.symptom.cause.category == Category::TestFailure);
    let is_worth_a_round = !has_a_failed_test && faults.first().is_some_and(is_the_machines);
    for fault in faults {
        let (is_kept, whose) = (
            is_worth_a_round && is_the_machines(fault),
            fault.attribution.whose,
        );
        fault.wants_a_trace = false;
        fault.needs.retain(|need| match need.evidence {
            _ if !is_kept || need.is_of_time() => false,
            Evidence::Declared => whose == Whose::Machine,
            evidence => evidence != Evidence::Suspected,
        });
    }
}

/// The symptoms that themselves show what has moved on.
fn known_changes<'a>(context: &Context<'a>) -> Result<Vec<(&'a Symptom, Overtaken)>> {
    let mut changes = Vec::new();
    for (symptom, overtaken) in Overtaken::all(context)? {
        // A symbol that an installed library still has was only left out of the link.
        let is_still_there = || -> Result<bool> {
            Ok(symptom.cause.category == Category::LinkError
                && !detect::names::needs(&Context {
                    symptom,
                    ..*context
                })?
                .is_empty())
        };
        if overtaken.is_sure() && symptom.own_file.is_none() && !is_still_there()? {
            changes.push((symptom, overtaken));
        }
    }
    Ok(changes)
}

fn of_a_known_change(overtaken: &Overtaken, context: &Context<'_>) -> Fault {
    Fault {
        id: fault_id(context.cause()),
        symptom: context.symptom.clone(),
        attribution: overtaken.attribution(context),
        overtaken: Some(overtaken.clone()),
        is_a_lack: true,
        is_independent: true,
        wants_a_trace: false,
        needs: detect::time::for_a_known_change(overtaken, context),
    }
}

fn with_what_the_needs_show(stated: Attribution, needs: &[Need]) -> Attribution {
    for need in needs {
        match &need.thing {
            Thing::Path(path)
                if stated.whose == Whose::Unknown && need.evidence == Evidence::Named =>
            {
                return Attribution::new(Whose::Machine, format!("{path} is not there"));
            }
            Thing::Remedy { what, .. } if stated.whose == Whose::Project => {
                return Attribution::new(Whose::Plan, format!("it needs {what}"));
            }
            _ => {}
        }
    }
    stated
}

/// Whether it would be gone with another of `all`, so that a package for it could only be a namesake.
fn follows_from_another(symptom: &Symptom, all: &[Symptom]) -> bool {
    let has_rule = |cause: &Cause, start| {
        cause
            .rule
            .as_deref()
            .is_some_and(|rule| rule.starts_with(start))
    };
    let mut others = all
        .iter()
        .map(|other| &other.cause)
        .filter(|other| other.owner == symptom.cause.owner);
    match symptom.cause.category {
        // The compile that failed was to make that library, or that symbol.
        Category::MissingLibrary | Category::LinkError
            if has_rule(&symptom.cause, "ld-") || has_rule(&symptom.cause, "make-") =>
        {
            others.any(|other| {
                matches!(
                    other.category,
                    Category::CompileError | Category::MissingHeader
                )
            })
        }
        Category::MissingHeader => {
            others.any(|other| has_rule(other, SUBMODULE_RULE) || has_rule(other, DOWNLOAD_RULE))
        }
        _ => false,
    }
}

/// A missing `sdl-config` would have said where its library's headers are, and of which version.
fn waits_for_a_script(symptom: &Symptom, all: &[Symptom]) -> bool {
    let is_a_missing_script = |other: &Symptom| {
        let is_a_script = |name: &str| name.ends_with("-config") && name != "pkg-config";
        other.cause.category == Category::MissingTool
            && other.cause.subject.as_deref().is_some_and(is_a_script)
    };
    matches!(
        symptom.cause.category,
        Category::MissingHeader | Category::MissingLibrary
    ) && all.iter().any(is_a_missing_script)
}
