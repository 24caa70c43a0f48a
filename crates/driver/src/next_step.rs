//! Why a build failed for good, and the one command that is likeliest to get it further.

use buildmend_build::Builder;
use buildmend_model::shell::quoted;
use buildmend_model::{
    AllowedHost, Base, BuildRecord, Limit, Limits, Mode, Phase, Round, Shortfall, Source, Stop,
};
use buildmend_repair::Advice;
use buildmend_repair::workarounds::Withheld;
use camino::Utf8Path;

use crate::options::Options;
use crate::refusals::is_a_download;

/// Whether a package could only hide why the latest round failed.
pub(crate) fn is_beyond_repair(record: &BuildRecord, builder: &Builder<'_>) -> bool {
    // The only cause of a shortfall may be buildmend's own remark.
    let has_only_fallen_short = record.causes().len() == 1
        && failed_phase(record).is_some_and(|phase| {
            phase
                .shortfall
                .is_some_and(|each| each != Shortfall::FeatureOff)
        });
    has_only_fallen_short || ignored_file(record, builder).is_some()
}

fn failed_phase(record: &BuildRecord) -> Option<&Phase> {
    record.last_round()?.1.failed_phase()
}

fn ignored_file<'b>(record: &BuildRecord, builder: &'b Builder<'_>) -> Option<&'b Utf8Path> {
    record
        .causes()
        .iter()
        .find_map(|cause| builder.ignored_file(cause))
}

pub(crate) fn explain_the_stop(
    record: &mut BuildRecord,
    builder: &Builder<'_>,
    options: &Options,
    refused: &[AllowedHost],
) {
    if let Some(file) = ignored_file(record, builder) {
        let command = format!("git add -f {}", quoted(file.as_str()));
        record.notes = vec![format!(
            "{file} was left out, as git ignores it: keep it with `{command}`"
        )];
        (record.stopped, record.next) = (Some(Stop::LeftOut), Some(command));
        return;
    }
    let (limit, shortfall) = failed_phase(record)
        .map(|phase| (phase.limit, phase.shortfall))
        .unwrap_or_default();
    let is_hindered = record
        .rounds
        .last()
        .is_some_and(Round::is_hindered_by_the_sandbox);
    // A limit or a shortfall says more than that repair was off, or had nothing left to try.
    let stop = match (record.stopped, shortfall) {
        _ if record.causes().first().is_some_and(is_a_download) => Stop::Download,
        (Some(Stop::MaxRounds), _) => Stop::MaxRounds,
        (_, Some(Shortfall::NoTests)) => Stop::NoTests,
        (_, Some(Shortfall::NothingBuilt)) => Stop::NothingBuilt,
        (_, Some(Shortfall::FeatureOff)) => Stop::FeatureOff,
        _ if limit.is_some() => Stop::Limit,
        _ if is_hindered && record.stopped != Some(Stop::NoGpu) => Stop::Sandbox,
        (stop, None) => stop.unwrap_or(Stop::RepairOff),
    };
    let advice = record
        .causes()
        .iter()
        .find_map(|cause| Advice::on(cause, builder))
        .filter(|_| options.repair.is_some());
    let (note, advised) = advice
        .map(|advice| (Some(advice.note), advice.option))
        .unwrap_or_default();
    record.notes.extend(note);
    let change = match stop {
        Stop::RepairOff => Some(("", String::new())),
        Stop::FeatureOff if options.repair.is_none() => Some(("", String::new())),
        Stop::MaxRounds => Some(("--max-rounds", (record.rounds.len() * 2).to_string())),
        Stop::NoTests => Some(("--mode", Mode::Build.name().into())),
        Stop::NoGpu if !record.request.gpu => Some(("--gpu", String::new())),
        Stop::Limit => limit.and_then(|limit| doubled(limit, &record.request.limits)),
        // A newer release of Debian has more, and newer, packages.
        Stop::NoFixKnown | Stop::NoProgress if advised.is_none() && !record.needed.is_empty() => {
            (record.request.base == Base::Debian("bookworm".into()))
                .then(|| ("--base", "debian:trixie".into()))
        }
        _ => advised,
    };
    // A package that stood in for a download may be just what the build then failed on.
    let wants_consent = !refused.is_empty()
        && record
            .rounds
            .iter()
            .flat_map(|round| &round.causes)
            .any(is_a_download);
    let consent: String = refused
        .iter()
        .map(|host| format!(" --allow-host {}", quoted(&host.to_string())))
        .collect();
    if !refused.is_empty() && stop != Stop::Download {
        record
            .notes
            .push(format!("it also asked for downloads, which need{consent}"));
    }
    let next = match change {
        _ if wants_consent && record.replay_of.is_some() => {
            format!("buildmend replay {}{consent}", record.short_id())
        }
        _ if wants_consent => {
            let mut allowed = record.clone();
            allowed.request.allow_hosts.extend_from_slice(refused);
            build_command(&allowed, ("", String::new()))
        }
        Some(change) => build_command(record, change),
        None if limit == Some(Limit::Disk) => "buildmend gc --build-caches".into(),
        None => format!("buildmend shell {}", record.short_id()),
    };
    (record.stopped, record.next) = (Some(stop), Some(next));
}

/// For a build that has been given its stop and its next command. What else it lacks comes first.
pub(crate) fn offer_workarounds(record: &mut BuildRecord, withheld: &Withheld) {
    let has_nothing_else = matches!(
        record.stopped,
        Some(Stop::OwnCode | Stop::NoFixKnown | Stop::NoProgress)
    );
    if has_nothing_else && record.needed.is_empty() {
        record.stopped = Some(Stop::OwnCode);
        record.next = Some(build_command(record, ("--workarounds", String::new())));
        record.notes.push(withheld.note());
    } else {
        record
            .notes
            .push(format!("{}; --workarounds allows it", withheld.note()));
    }
}

/// None where the limit was the machine's own.
fn doubled(limit: Limit, limits: &Limits) -> Option<(&'static str, String)> {
    let size = |bytes: u64| format!("{}MiB", bytes.saturating_mul(2).div_ceil(1 << 20));
    let time = |seconds: f64| format!("{}s", (seconds * 2.0).ceil());
    Some(match limit {
        Limit::Memory => ("--memory", size(limits.memory?)),
        Limit::Disk => ("--disk", size(limits.disk?)),
        Limit::Time => ("--timeout", time(limits.seconds?)),
        Limit::Silence => ("--silence", time(limits.silence)),
        Limit::Processes => (
            "--processes",
            limits.processes.saturating_mul(2).to_string(),
        ),
        Limit::Output => ("--log-size", size((limits.log_size as u64).min(1 << 29))),
    })
}

/// The command that asked for this build, with one option added or changed. Other limits go back to their defaults.
fn build_command(record: &BuildRecord, (flag, value): (&str, String)) -> String {
    let request = &record.request;
    let mut options: Vec<(&str, String)> = Vec::new();
    options.extend((request.base != Base::Host).then(|| ("--base", request.base.to_string())));
    options.extend((request.mode != Mode::Build).then(|| ("--mode", request.mode.name().into())));
    options.extend(
        request
            .system
            .map(|system| ("--system", system.name().into())),
    );
    options.extend(
        request
            .command
            .iter()
            .map(|command| ("--command", command.clone())),
    );
    // A part of a repository is named by the source itself.
    let subdirectory = request
        .subdirectory
        .as_deref()
        .map(|whole| match &request.source {
            Source::Path(root) => {
                let named =
                    buildmend_source::absolute(record.source.as_str().into()).unwrap_or_default();
                whole
                    .strip_prefix(named.strip_prefix(root).unwrap_or("".into()))
                    .unwrap_or(whole)
            }
            _ => whole,
        });
    options.extend(
        subdirectory
            .filter(|path| !path.as_str().is_empty())
            .map(|path| ("--subdirectory", path.to_string())),
    );
    options.extend(
        request
            .python
            .iter()
            .map(|path| ("--python", path.to_string())),
    );
    options.extend(request.until.iter().map(|phase| ("--until", phase.clone())));
    options.extend(request.gpu.then(|| ("--gpu", String::new())));
    options.extend(
        (!request.named_cuda_archs().is_empty())
            .then(|| ("--cuda-arch", request.cuda_archs.join(","))),
    );
    options.extend((!request.with.is_empty()).then(|| ("--with", request.with.join(","))));
    if request.workarounds {
        options.push(("--workarounds", String::new()));
    }
    options.retain(|(known, _)| *known != flag);
    let tool = |toolchain: &str| toolchain.split('=').next().map(String::from);
    let toolchains = request
        .toolchains
        .iter()
        .map(ToString::to_string)
        .filter(|own| flag != "--toolchain" || tool(own) != tool(&value));
    options.extend(toolchains.map(|toolchain| ("--toolchain", toolchain)));
    options.extend(
        request
            .allow_hosts
            .iter()
            .map(|host| ("--allow-host", host.to_string())),
    );
    options.extend(
        request
            .mounts
            .iter()
            .map(|folder| ("--mount", folder.to_string())),
    );
    let variables = buildmend_model::Fix::variables(&request.given)
        .into_iter()
        .map(|(name, value)| format!("{name}={value}"));
    // A recipe gives its own variables and arguments again.
    let is_a_recipe =
        record.source.to_lowercase().ends_with(".toml") && !record.source.ends_with("Cargo.toml");
    options.extend(
        variables
            .filter(|_| !is_a_recipe)
            .chain(request.secret_env.names().map(Into::into))
            .map(|variable| ("--env", variable)),
    );
    if !is_a_recipe {
        for package in request.given.iter().filter_map(|fix| fix.as_package()) {
            let origin = package.origin.to_string().to_lowercase();
            options.push((
                "--add-package",
                format!("{origin}:{}", package.written_with("=")),
            ));
        }
    }
    options.push((flag, value.clone()));
    let arguments = request
        .arguments
        .iter()
        .filter(|_| !is_a_recipe)
        .map(String::as_str);
    let words = options
        .iter()
        .flat_map(|(flag, value)| [*flag, value])
        .filter(|word| !word.is_empty());
    let words = [record.source.as_str()]
        .into_iter()
        .chain(words)
        .chain(arguments.clone().next().map(|_| "--"))
        .chain(arguments);
    format!(
        "buildmend build {}",
        words.map(quoted).collect::<Vec<_>>().join(" ")
    )
}
