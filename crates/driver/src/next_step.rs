//! Why a build failed for good, and a command that there is reason to think gets it further.

use buildmend_build::Builder;
use buildmend_model::shell::quoted;
use buildmend_model::{
    Base, BuildRecord, Category, Limit, Limits, Mode, Request, Round, Shortfall, Stop,
};
use buildmend_repair::WayOut;
use buildmend_repair::workarounds::Withheld;
use camino::Utf8Path;

use crate::advice::Advice;
use crate::command_line::{Change, build_command};
use crate::options::Options;
use crate::refusals::is_a_download;
use crate::run::Run;
use crate::too_new;

/// A file that the latest round lacked, since git ignores it. A package could only hide that.
pub(crate) fn ignored_file<'b>(
    record: &BuildRecord,
    builder: &'b Builder<'_>,
) -> Option<&'b Utf8Path> {
    record
        .causes()
        .iter()
        .find_map(|cause| builder.ignored_file(cause))
}

/// What might mend a build, and repair may not do unasked.
#[derive(Default)]
pub(crate) struct LeftToTheUser {
    pub(crate) withheld: Option<Withheld>,
    pub(crate) ways_out: Vec<WayOut>,
}

pub(crate) fn explain_the_stop(run: &mut Run<'_>, options: &Options, left: &LeftToTheUser) {
    let withheld = left.withheld.as_ref();
    let (record, builder) = (&mut run.record, &run.builder);
    if let Some(file) = ignored_file(record, builder) {
        let command = format!("git add -f {}", quoted(file.as_str()));
        record.notes = vec![format!(
            "{file} was left out, as git ignores it: keep it with `{command}`"
        )];
        record.stopped = Some(Stop::LeftOut);
        record.next = Some(command);
        return;
    }
    let failed = record.rounds.last().and_then(Round::failed_phase);
    let (limit, shortfall) = failed.map_or((None, None), |phase| (phase.limit, phase.shortfall));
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
    record.stopped = Some(stop);

    let advice = record
        .causes()
        .iter()
        .find_map(|cause| Advice::on(cause, builder));
    let advice = advice
        .or_else(|| for_a_newer_base(record))
        .filter(|_| options.repair.is_some());
    record
        .notes
        .extend(advice.iter().map(|advice| advice.note.clone()));
    let advised = advice.and_then(|advice| advice.option);
    let change = match stop {
        Stop::RepairOff => Some(Change::default()),
        Stop::FeatureOff if options.repair.is_none() => Some(Change::default()),
        Stop::MaxRounds => Some(("--max-rounds", (record.rounds.len() * 2).to_string())),
        Stop::NoTests => Some(("--mode", Mode::Build.name().into())),
        Stop::NoGpu if !record.request.gpu => Some(("--gpu", String::new())),
        Stop::Limit => limit.and_then(|limit| doubled(limit, &record.request.limits)),
        Stop::OwnCode | Stop::TooNew if withheld.is_some() => {
            Some(("--workarounds", String::new()))
        }
        _ => advised,
    };
    match withheld {
        Some(withheld) if stop == Stop::OwnCode => record.notes.push(withheld.note()),
        Some(withheld) => record
            .notes
            .push(format!("{}; --workarounds allows it", withheld.note())),
        None => {}
    }

    if left.ways_out.contains(&WayOut::Patch) {
        record.notes.push("buildmend knows a patch for this, and --patch applies it to the build's own copy of the source".into());
    }
    let way_out = too_new::command(&left.ways_out, &record.source, builder);

    let refused = &run.refused_hosts;
    let consent: String = refused
        .iter()
        .map(|host| format!(" --allow-host {}", quoted(&host.to_string())))
        .collect();
    if !refused.is_empty() && stop != Stop::Download {
        record
            .notes
            .push(format!("it also asked for downloads, which need{consent}"));
    }
    // A package that stood in for a download may be just what the build then failed on.
    let wants_consent = !refused.is_empty()
        && record
            .rounds
            .iter()
            .flat_map(|round| &round.causes)
            .any(is_a_download);
    record.next = match change {
        _ if wants_consent && record.replay_of.is_some() => {
            Some(format!("buildmend replay {}{consent}", record.short_id()))
        }
        // `build` has no option for a side's flags, libraries or lockfile, and might pass without them.
        _ if record.request.is_of_an_experiment() => {
            let is_a_replay = record.replay_of.is_some();
            (!is_a_replay).then(|| format!("buildmend replay {}", record.short_id()))
        }
        _ if wants_consent => {
            let allow_hosts = [builder.asked.allow_hosts.as_slice(), refused].concat();
            Some(build_command(
                &record.source,
                &Request {
                    allow_hosts,
                    ..builder.asked.clone()
                },
                Change::default(),
            ))
        }
        _ if way_out.is_some() => way_out,
        Some(change) => Some(build_command(&record.source, &builder.asked, change)),
        None if limit == Some(Limit::Disk) => Some("buildmend gc --build-caches".into()),
        None => None,
    };
}

/// For a build that says that something of this Debian is too old.
fn for_a_newer_base(record: &BuildRecord) -> Option<Advice> {
    let cause = record.causes().first()?;
    let (name, required) = cause.subject.as_ref().zip(cause.required.as_ref())?;
    let is_too_old = cause.category == Category::VersionMismatch
        && !required.contains('<')
        && cause.found.is_some();
    let is_stuck = matches!(record.stopped, Some(Stop::NoFixKnown | Stop::NoProgress));
    if !is_too_old || !is_stuck || record.request.base != Base::Debian("bookworm".into()) {
        return None;
    }
    Some(Advice {
        note: format!(
            "it needs a newer {name} than this base has, and the next Debian may have one"
        ),
        option: Some(("--base", "debian:trixie".into())),
    })
}

/// None where the limit was the machine's own.
fn doubled(limit: Limit, limits: &Limits) -> Option<Change> {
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
