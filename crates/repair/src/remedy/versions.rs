//! Candidates that add nothing new: another version of what is there, or fewer jobs.

use buildmend_model::{BuildSystem, Category, Fix, Origin, names};

use super::sources::Context;
use super::{Candidate, catalog, is_of_a_dependency};

pub(super) fn candidates(context: &Context<'_>) -> Vec<Candidate> {
    let (cause, builder) = (context.cause, context.builder);
    let is_wheel = builder.project.system == BuildSystem::Python;
    let is_compiling =
        context.attempt.failure.as_ref().is_some_and(|failure| failure.phase.name != "test" && !failure.phase.network);
    match cause.category {
        Category::OutOfMemory => {
            let halves = std::iter::successors(Some(builder.jobs(context.fixes) / 2), |jobs| Some(jobs / 2));
            halves.take_while(|&jobs| jobs > 0).map(|jobs| vec![Fix::jobs(jobs)]).collect()
        }
        Category::VersionMismatch if cause.subject.as_deref() == Some("cuda") => other_cuda_releases(context),
        // A dependency that is too new for this Cargo to read need not have said so.
        Category::VersionMismatch if !is_compiling && cause.text.contains("edition20") => {
            builder.pin_to_release_day(Origin::Cargo).map(|pin| vec![pin]).into_iter().collect()
        }
        // What built on the day of its release and does not now has been overtaken by its dependencies.
        Category::CompileError | Category::VersionMismatch | Category::LinkError | Category::Other if is_compiling => {
            let origins = [(Origin::Cargo, is_of_a_dependency(cause)), (Origin::Pypi, is_wheel)];
            origins
                .into_iter()
                .filter(|(_, applies)| *applies)
                .filter_map(|(origin, _)| Some(vec![builder.pin_to_release_day(origin)?]))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// A toolkit that is refused is nearly always too new, so each older release is tried, from the last major one down.
fn other_cuda_releases(context: &Context<'_>) -> Vec<Candidate> {
    let installed = context
        .setup
        .additions()
        .find(|package| package.name == "cuda-version")
        .map(|package| package.version.as_str());
    let refused = names::version_numbers(context.cause.found.as_deref().or(installed).unwrap_or("99"));
    let required = context.cause.required.as_deref().and_then(constraint);
    let older = catalog::cuda_releases()
        .iter()
        .filter(|release| names::version_numbers(release)[..] < refused[..refused.len().min(2)]);
    // A toolkit of this machine's own has to be replaced as a whole.
    let toolkit = if installed.is_some() { Vec::new() } else { catalog::cuda_compiler(context) };
    let pinned =
        |versions: &String| [toolkit.clone(), vec![Fix::pin(Origin::CondaForge, "cuda-version", versions)]].concat();
    required.iter().chain(older).map(pinned).collect()
}

/// A requirement as tools print it (`>= 2.4`, `2.4`, `<= 13`), as conda-forge takes it. A bare version is a minimum.
pub(super) fn constraint(required: &str) -> Option<String> {
    let required = required.replace([' ', '\'', '"'], "");
    let version = required.trim_start_matches(['<', '>', '=']);
    let numbers = names::version_numbers(version);
    let (last, first) = numbers.split_last()?;
    let dotted = |last: u64| first.iter().chain([&last]).map(ToString::to_string).collect::<Vec<_>>().join(".");
    Some(match &required[..required.len() - version.len()] {
        // `<= 13` is meant to allow 13.4.
        "<=" => format!("<{}", dotted(last.saturating_add(1))),
        "=" | "==" => dotted(*last),
        "" => format!(">={}", dotted(*last)),
        relation @ ("<" | ">" | ">=") => format!("{relation}{}", dotted(*last)),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_requirement_keeps_its_numbers_and_nothing_else() {
        for (printed, taken) in
            [(">= 2.4", ">=2.4"), ("3.28", ">=3.28"), ("<= 13", "<14"), ("== 1.2", "1.2"), (">=1.0[url=x]", ">=1.0")]
        {
            assert_eq!(constraint(printed).as_deref(), Some(taken));
        }
        assert_eq!(constraint("evil::thing"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_a_log_requires_becomes_a_constraint_that_a_solver_reads(required in "[<>= é'.0-9a-]{0,8}") {
            if let Some(constraint) = constraint(&required) {
                let relation = constraint.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
                prop_assert!(["", "<", ">", ">="].contains(&relation), "{}", constraint);
            }
        }
    }
}
