//! The faults of a failed round: whose each is, and what it may need.

use buildmend_facts::{Observation, ProjectFacts, Symptom};
use buildmend_model::{Attribution, Category, Cause, Confidence, Fix, Result, Whose};

use crate::attribution::{self, DOWNLOAD_RULE, SUBMODULE_RULE};
use crate::context::{Context, fault_id};
use crate::detect::{self, Supplied};
use crate::lookups::Lookups;
use crate::need::{Evidence, Need, Thing};

/// Later errors in code mostly follow from these, and each costs a look-up.
const MOST_ERRORS: usize = 12;

#[derive(Debug, Clone)]
pub(crate) struct Fault {
    /// The same in every round that has it.
    pub(crate) id: String,
    pub(crate) symptom: Symptom,
    pub(crate) attribution: Attribution,
    /// Whether it says that something is missing. Other faults may only follow from such a one.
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
        let context = Context {
            facts,
            observation,
            fixes,
            symptom,
            lookups,
        };
        let stated = attribution::attribute(&context);
        errors += usize::from(stated.is_none());
        let needs = match &stated {
            Some(attribution) => detect::needs(attribution.whose, &context, supplied)?,
            None if errors <= MOST_ERRORS => detect::needs(Whose::Time, &context, supplied)?,
            None => Vec::new(),
        };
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
            needs,
        });
    }
    Ok(faults)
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
