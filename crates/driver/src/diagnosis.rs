//! Why a round failed: what its log says, and what the sandbox knows besides.

use buildmend_build::{Attempt, Failure};
use buildmend_explain::Explainer;
use buildmend_model::transcript::REMARK;
use buildmend_model::{
    Category, Cause, Confidence, Error, FeatureOff, PhaseKind, Result, Shortfall,
};
use buildmend_network::registries;

/// Libraries that come with a GPU's driver, and with no package.
const DRIVERS: [&str; 3] = ["libcuda.so.1", "libnvidia-ml.so.1", "libamdhip64.so"];
/// How Cargo and uv say that they lack something and may not download it.
const NOT_CACHED: [&str; 3] = [
    "offline",
    "network was disabled",
    "connectivity is disabled",
];

/// The causes of `attempt`'s failure, best first, with lines counted in the round's whole log.
pub(crate) fn causes(attempt: &Attempt) -> Result<Vec<Cause>> {
    let Some(Failure { phase, output }) = &attempt.failure else {
        return Ok(Vec::new());
    };
    let remark = |category| {
        let line = attempt.log[..output.end]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count() as u64
            + 1;
        let text = String::from_utf8_lossy(&attempt.log[output.end..]);
        Cause::new(category, None, line, text.trim().trim_start_matches(REMARK))
    };
    if let Some(limit) = phase.limit {
        return Ok(vec![remark(limit.category())]);
    }
    if phase.shortfall == Some(Shortfall::NoTests) {
        return Ok(vec![remark(Category::Other)]);
    }
    if phase.shortfall == Some(Shortfall::FeatureOff) {
        let cause = |off: &FeatureOff| {
            Cause::new(
                Category::FeatureOff,
                Some(off.name.clone()),
                off.line,
                &off.text,
            )
        };
        return Ok(attempt.wanted_off.iter().map(cause).collect());
    }
    let said = || String::from_utf8_lossy(&attempt.log[output.clone()]);
    if phase.network && NOT_CACHED.iter().any(|sign| said().contains(sign)) {
        registries::need_network("all of this project's dependencies")?;
    }
    let mut causes = of_an_output(&attempt.log[output.clone()], phase.first_line)?;
    for cause in &mut causes {
        if lacks_a_driver(cause) && phase.kind() != PhaseKind::Build {
            (cause.category, cause.advice) = (Category::NoGpu, None);
        }
    }
    if phase.shortfall.is_some() {
        causes.retain(|cause| !is_vague(cause));
        causes.push(remark(Category::Other));
    }
    // Without a GPU, the tests that fail beside it say nothing of the code.
    // Elsewhere, what looks like a failed test is mostly a probe's cross.
    let is_out_of_place =
        |cause: &Cause| cause.category == Category::TestFailure && phase.kind() != PhaseKind::Test;
    causes.sort_by_key(|cause| (cause.category != Category::NoGpu, is_out_of_place(cause)));
    if causes.is_empty() {
        let text = format!(
            "{} ended with status {} and printed nothing",
            phase.name,
            phase.exit_code.unwrap_or_default()
        );
        let category = if phase.kind() == PhaseKind::Test {
            Category::TestFailure
        } else {
            Category::Other
        };
        causes.push(Cause::new(category, None, phase.first_line - 1, text));
    }
    match causes
        .iter()
        .find(|cause| cause.category == Category::Network)
        .filter(|_| phase.network)
    {
        Some(cause) => Err(Error::unreachable("a registry", &cause.text)),
        None => Ok(causes),
    }
}

/// Those in what one command printed, which starts at `first_line` of its log.
pub(crate) fn of_an_output(output: &[u8], first_line: u64) -> Result<Vec<Cause>> {
    let mut causes = Explainer::new().explain_failure(output)?.causes;
    for cause in &mut causes {
        cause.line += first_line - 1;
        for near in &mut cause.context {
            near.line += first_line - 1;
        }
        // Repair answers for a build, and advice to install something on this machine would only mislead.
        cause.fixes.clear();
    }
    if causes.iter().all(is_vague) {
        causes.truncate(1);
    } else {
        causes.retain(|cause| !is_vague(cause));
    }
    Ok(causes)
}

/// A line that merely looks like a failure helps neither a person nor repair, unless there is nothing else.
fn is_vague(cause: &Cause) -> bool {
    cause.category == Category::Other && cause.confidence == Confidence::Low
}

/// The sandbox has no driver at all, which CUDA's runtime reports as one that is too old.
fn lacks_a_driver(cause: &Cause) -> bool {
    let is_driver = cause
        .subject
        .as_deref()
        .is_some_and(|subject| DRIVERS.contains(&subject));
    let signs = [
        "driver version is insufficient",
        "InsufficientDriver",
        "INSUFFICIENT_DRIVER",
    ];
    (is_driver && cause.category == Category::MissingLibrary)
        || signs.iter().any(|sign| cause.text.contains(sign))
}
