//! What the user might do about a cause that repair cannot mend, or may not.

use buildmend_model::{BuildSystem, Category, Cause, Ecosystem};
use regex::Regex;

use super::sources::Context;

/// Names from CPython's C interface, and its headers that generated code once included.
const OF_CPYTHON: &str = r"['‘]_?Py[A-Z]|\blongintrepr\.h";

pub(super) fn of(context: &Context<'_>) -> Option<String> {
    let (cause, builder) = (context.cause, context.builder);
    let is_torch = |name: &str| cause.ecosystem == Some(Ecosystem::Python) && name.split('.').next() == Some("torch");
    let is_cuda_held = builder.foundation.given().iter().any(|fix| fix.name == "cuda-version");
    if cause.subject.as_deref().is_some_and(is_torch) && builder.request.python.is_none() {
        Some(name_an_environment())
    } else if cause.category == Category::VersionMismatch && cause.subject.as_deref() == Some("cuda") && is_cuda_held {
        Some("CUDA is held by your --toolchain or your torch, and repair does not change that".into())
    } else if builder.project.system == BuildSystem::Python && is_at_odds_with_cpython(cause) {
        // Python 3.9 came out late in 2020, and there is one a year.
        let minor = (builder.released()?.to_zoned(jiff::tz::TimeZone::UTC).year() - 2012).max(8);
        Some(format!(
            "its C code may need a Python of its own day, which repair does not choose: try --toolchain python=3.{minor}"
        ))
    } else {
        None
    }
}

fn name_an_environment() -> String {
    let set = |name: &&str| std::env::var(name).ok().filter(|path| !path.is_empty());
    let next = match ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().find_map(set) {
        Some(path) => format!("to use your active environment, add --python {}", crate::shell::quoted(&path)),
        None => "no environment is active, so name yours with --python PATH".into(),
    };
    format!(
        "this project imports torch without declaring it, and works only with the torch that it is built against: {next}"
    )
}

/// Whether no package can mend it, but only another release of Python.
pub(super) fn is_at_odds_with_cpython(cause: &Cause) -> bool {
    let said = cause.text.rsplit("error").next().unwrap_or_default();
    let is_of_code = matches!(cause.category, Category::CompileError | Category::MissingHeader);
    is_of_code && Regex::new(OF_CPYTHON).is_ok_and(|name| name.is_match(said))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cpython_has_dropped_is_told_from_what_a_package_supplies() {
        let is_at_odds = |category, text| is_at_odds_with_cpython(&Cause::new(category, None, 1, text));
        assert!(is_at_odds(Category::CompileError, "error: ‘PyThreadState’ has no member named ‘exc_type’"));
        assert!(is_at_odds(Category::MissingHeader, "fatal error: longintrepr.h: No such file or directory"));
        assert!(!is_at_odds(Category::MissingHeader, "fatal error: Python.h: No such file or directory"));
        assert!(!is_at_odds(Category::MissingHeader, "/src/PyAudio/a.c:1: fatal error: portaudio.h: No such file"));
    }
}
