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
/// How a shell or make says that a program died. It comes after whatever the program said of why, so it is the cause
/// only where no other rule finds one.
const FATAL_SIGNAL: &str = r#"
[[rule]]
id = "program-died"
category = "other"
pattern = [
    '^(?:Aborted|Illegal instruction|Floating point exception|Segmentation fault|Bus error)(?: \(core dumped\))?$',
    ': line \d+: +\d+ (?:Aborted|Illegal instruction|Floating point exception|Segmentation fault|Bus error)',
    'make(?:\[\d+\])?: \*\*\* \[.*\] (?:Aborted|Illegal instruction|Floating point exception)',
]
"#;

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
    let is_a_guess = |cause: &Cause| cause.rule.is_none() || is_vague(cause);
    if causes.iter().all(is_a_guess)
        && let Some(death) = fatal_signal(output)?
    {
        causes = vec![death];
    }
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

fn fatal_signal(output: &[u8]) -> Result<Option<Cause>> {
    let explainer = Explainer::new()
        .with_rules(FATAL_SIGNAL)
        .map_err(|error| Error::machine(error.to_string(), "this is a fault in buildmend"))?;
    let mut causes = explainer.explain_failure(output)?.causes.into_iter();
    Ok(causes.find(|cause| cause.rule.as_deref() == Some("program-died")))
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

#[cfg(test)]
#[test]
fn a_program_that_dies_is_not_blamed_on_its_last_words_unless_they_say_why() {
    let first = |output: String| of_an_output(output.as_bytes(), 1).unwrap().remove(0).text;
    let gave_up = "make: *** [Makefile:3: check] Error 134";
    for (death, after) in [
        ("make: *** [Makefile:3: check] Aborted", ""),
        ("make[1]: *** [Makefile:3: check] Illegal instruction", ""),
        ("Aborted", gave_up),
        ("Aborted (core dumped)", gave_up),
        ("Floating point exception", gave_up),
        ("run.sh: line 2:    41 Aborted                 ./t", gave_up),
    ] {
        let output = format!("./t\ntesting the error path\n{death}\n{after}\n");
        assert_eq!(first(output), death);
    }
    let assertion = "t: t.c:3: main: Assertion `sum == 2' failed.";
    assert_eq!(
        first(format!("{assertion}\nAborted\n{gave_up}\n")),
        assertion
    );
}
