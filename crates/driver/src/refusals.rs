//! Whether a round failed for a download that buildmend did not make.

use buildmend_build::{Attempt, Failure, Reason, Refused};
use buildmend_model::transcript::in_source;
use buildmend_model::{AllowedHost, Category, Cause};
use buildmend_repair::{DOWNLOAD_RULE, SUBMODULE_RULE};

const NO_NETWORK: &str = "A build has no network. buildmend downloads for it over HTTP and HTTPS, but not for its tests. A \
    program that ignores `https_proxy` reaches only the hosts of --allow-host.";
/// How programs say that they could not download, where no rule knows their words.
const SIGNS: [&str; 7] = ["download", "fetch", "clon", "curl", "wget", "url", "http"];

/// `causes`, which are from the log, with what buildmend knows of the network.
pub(crate) fn explain(attempt: &Attempt, mut causes: Vec<Cause>) -> Vec<Cause> {
    let Some(Failure { phase, output }) = attempt
        .failure
        .as_ref()
        .filter(|failure| !failure.phase.network)
    else {
        return causes;
    };
    let said = String::from_utf8_lossy(&attempt.log[output.clone()]).to_lowercase();
    let is_of_the_network = |cause: &Cause| {
        cause.category == Category::Network
            || (cause.category == Category::Other && SIGNS.iter().any(|sign| said.contains(sign)))
    };
    let is_to_blame = |refused: &&Refused| match &refused.submodule {
        Some(path) => {
            let [whole, name] =
                [path.as_str(), path.file_name().unwrap_or_default()].map(str::to_lowercase);
            let names_it = |cause: &Cause| {
                cause.text.to_lowercase().contains(&name)
                    && cause.category != Category::CompileError
            };
            let was_searched = attempt
                .include_folders
                .iter()
                .any(|folder| folder.starts_with(in_source(path)));
            let lacks_a_header = causes
                .iter()
                .any(|cause| cause.category == Category::MissingHeader);
            said.contains("submodule")
                || (was_searched && lacks_a_header)
                || (whole.contains('/')
                    && said.contains(&whole)
                    && causes
                        .iter()
                        .any(|cause| cause.category != Category::CompileError))
                || causes.iter().any(names_it)
        }
        // A script may go on after a failed download, and stumble over the file that is not there.
        None => {
            let is_stated = causes.first().is_some_and(|cause| {
                cause.subject.is_some() || cause.category == Category::CompileError
            });
            refused.line >= phase.first_line && (causes.iter().any(is_of_the_network) || !is_stated)
        }
    };
    let mut stated: Vec<Cause> = attempt
        .refused
        .iter()
        .filter(is_to_blame)
        .map(|refused| cause_of(refused, causes.first()))
        .collect();
    for cause in causes
        .iter_mut()
        .filter(|cause| cause.category == Category::Network)
    {
        (cause.retry, cause.advice) = (false, stated.is_empty().then(|| NO_NETWORK.into()));
    }
    stated.extend(causes);
    stated
}

/// `echo` is how the build itself put it.
fn cause_of(refused: &Refused, echo: Option<&Cause>) -> Cause {
    let Some(refusal) = &refused.refusal else {
        let mut cause = Cause::new(
            Category::Other,
            refused.submodule.as_ref().map(ToString::to_string),
            refused.line,
            &refused.text,
        );
        cause.rule = Some(SUBMODULE_RULE.into());
        cause.advice =
            Some("Build the project's git URL, or a clone of it, in place of this copy.".into());
        return cause;
    };
    let mut cause = Cause::new(
        Category::Network,
        Some(refusal.url.clone()),
        refused.line,
        &refused.text,
    );
    (cause.rule, cause.retry) = (Some(DOWNLOAD_RULE.into()), refusal.reason.may_pass());
    if let Some(echo) = echo {
        (cause.owner, cause.origin, cause.in_build_script) =
            (echo.owner.clone(), echo.origin, echo.in_build_script);
        cause.variables.clone_from(&echo.variables);
    }
    cause
}

pub(crate) fn is_a_download(cause: &Cause) -> bool {
    cause.rule.as_deref() == Some(DOWNLOAD_RULE)
}

/// The hosts that would have to be allowed.
pub(crate) fn hosts(attempt: &Attempt) -> impl Iterator<Item = AllowedHost> {
    attempt
        .refused
        .iter()
        .filter_map(|refused| match &refused.refusal.as_ref()?.reason {
            Reason::NeedsConsent(host, _) => Some(host.clone()),
            _ => None,
        })
}
