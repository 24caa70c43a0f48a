//! Whose fault a failure is, as far as its own evidence says.

use std::sync::LazyLock;

use buildmend_explain::Origin;
use buildmend_facts::Symptom;
use buildmend_model::{Attribution, Category, Cause, Shortfall, Stage, Whose};
use buildmend_provision::SystemFile;
use regex::Regex;

use crate::catalog;
use crate::context::Context;

/// Stands for the rule of a cause that is a download which buildmend did not make. Its subject is the address.
pub const DOWNLOAD_RULE: &str = "download";
/// The same, for a submodule that is empty and has no address.
pub const SUBMODULE_RULE: &str = "submodule";

/// How a build file says that it is not the one for this platform.
const FOR_ANOTHER_PLATFORM: &str = r"(?ix)
    \bonly\ (?:\w+\ ){0,3}(?:windows|msvc|visual\ studio|macos|xcode|android)\b
    | \b(?:windows|msvc|macos|android)[\ -]only\b
    | \b(?:linux|unix)\b[^\n]*\buse\ (?:the\ )?(?:makefile|autotools|configure|meson|cmake)\b";

/// None for an error in code. That is time's if something is known to have overtaken the code, and else its author's.
pub(crate) fn attribute(context: &Context<'_>) -> Option<Attribution> {
    use Category::*;
    let (cause, failed) = (context.cause(), &context.observation.failed);
    let is_the_only_one = context.observation.output.symptoms.len() == 1;
    let (whose, evidence) = match cause.category {
        _ if cause.rule.as_deref() == Some(DOWNLOAD_RULE) => {
            (Whose::Sandbox, "it was not given a download")
        }
        _ if cause.rule.as_deref() == Some(SUBMODULE_RULE) => {
            (Whose::Project, "a submodule is empty")
        }
        _ if failed.limit.is_some() => (Whose::Sandbox, "a limit ended it"),
        OutOfMemory | DiskFull | Timeout | ResourceLimit => {
            (Whose::Sandbox, "it ran out of something")
        }
        NoGpu => (Whose::Sandbox, "it has no GPU"),
        _ if failed.was_hindered => (Whose::Sandbox, "a system call was refused"),
        _ if is_the_only_one && context.observation.has_built_nothing() => {
            (Whose::Plan, "it compiled nothing")
        }
        _ if is_the_only_one && failed.shortfall == Some(Shortfall::NoTests) => {
            (Whose::Project, "no test ran")
        }
        _ if context.observation.failed_in(Stage::CheckLock) => {
            (Whose::Project, "its lockfile is out of date")
        }
        _ if let Some(own_file) = &context.symptom.own_file => (Whose::Project, own_file.as_str()),
        Other if is_for_another_platform(cause) => {
            (Whose::Plan, "its build file is for another platform")
        }
        Other if cause.text.contains("No rule to make target") && !cause.text.contains("/usr/") => {
            (
                Whose::Plan,
                "its Makefile has no rule for a file that it needs",
            )
        }
        VersionMismatch | UnsupportedArch => {
            (Whose::Machine, "it refuses a version that is installed")
        }
        FeatureOff => (
            Whose::Machine,
            "it went without a feature that was asked for",
        ),
        MissingTool | MissingHeader | MissingLibrary | MissingPackage if !names_nothing(cause) => {
            let name = SystemFile::of(cause).map_or("something".into(), |file| file.to_string());
            return Some(Attribution::new(
                Whose::Machine,
                format!("{name} was not found"),
            ));
        }
        CompileError | LinkError | Lint | TestFailure | CompilerCrash => return None,
        _ if catalog::knows_a_workaround(context) => return None,
        _ => (Whose::Unknown, "the log names nothing that is missing"),
    };
    Some(Attribution::new(whose, evidence))
}

/// For an error in code that nothing is known to have overtaken, or whose remedies have all failed.
pub(crate) fn to_its_author(symptom: &Symptom) -> Attribution {
    let cause = &symptom.cause;
    if let Some(name) = &symptom.dependency {
        return Attribution {
            package: Some(name.clone()),
            ..Attribution::new(Whose::Dependency, format!("the error is in {name}"))
        };
    }
    let is_of_code = matches!(
        cause.category,
        Category::CompileError | Category::Lint | Category::TestFailure
    );
    match cause.origin {
        Some(Origin::System | Origin::Dependency) => {
            Attribution::new(Whose::Unknown, "the error is outside its own files")
        }
        _ if is_of_code => Attribution::new(Whose::Project, "the error is in its own files"),
        // A name that a link lacks may be the project's, or one that a library has dropped.
        _ => Attribution::new(Whose::Unknown, "nothing shows whose code is at fault"),
    }
}

pub(crate) fn is_for_another_platform(cause: &Cause) -> bool {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(FOR_ANOTHER_PLATFORM).expect("a valid pattern"));
    cause.category == Category::Other && PATTERN.is_match(&cause.text)
}

/// A configure step that did not find a program writes a word such as `no` in its place.
pub(crate) fn names_nothing(cause: &Cause) -> bool {
    let is_a_stand_in =
        |name: &str| ["no", "none", "missing"].contains(&name) || name.ends_with("NOTFOUND");
    cause.subject.as_deref().is_none_or(is_a_stand_in)
}
