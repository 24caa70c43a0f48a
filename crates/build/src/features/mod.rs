//! What a build switched off for want of something, and whether the features that were asked for are on.

mod architectures;
mod evidence;
mod fatbin;
mod statements;
mod switches;

use buildmend_facts::Feature;
use buildmend_model::text::one_line;
use buildmend_model::transcript::REMARK;
use buildmend_model::{FeatureOff, PhaseKind, PhaseName, Shortfall, Stage, mask_secrets};
use buildmend_provision::SystemFile;
use evidence::is_used;
use statements::Statements;
pub(crate) use switches::{for_an_installed_copy, switches};

use crate::gpu_code::GpuCode;
use crate::runner::{Flow, Runner};

/// More would be noise, and a log is untrusted.
const MOST_LISTED: usize = 50;

pub(crate) fn check_after(runner: &mut Runner<'_>, phase: &PhaseName) -> Flow {
    match phase {
        PhaseName::Own(Stage::Configure) => check_configured(runner),
        PhaseName::Own(Stage::Build) => check_built(runner),
        _ => Ok(()),
    }
}

/// Fails a configure step that says outright that a wanted feature is off, so that no build is wasted.
fn check_configured(runner: &mut Runner<'_>) -> Flow {
    if runner.request.with.is_empty() {
        return Ok(());
    }
    let statements = statements_of(runner);
    // A failed probe alone is not enough, since the project may bring a copy of its own.
    let is_off = |name: &String| {
        Some(off(
            name,
            statements.summary_against(&Feature::named(name))?,
        ))
    };
    let lacking = runner.request.with.iter().filter_map(is_off).collect();
    fail_for(runner, lacking)
}

/// Lists what is off once the project is compiled, and fails the latest phase if that holds a wanted feature.
pub(crate) fn check_built(runner: &mut Runner<'_>) -> Flow {
    let (statements, mut all) = (statements_of(runner), Vec::new());
    let mut remarks = Vec::new();
    for code in runner
        .gpu_code
        .iter()
        .filter(|code| !has_compiled(runner, code, &statements))
    {
        match statements.against(&Feature::named(code.feature)) {
            Some(said) => all.push(off(code.feature, said)),
            None => remarks.push((code.feature.to_owned(), code.what_was_left_out())),
        }
    }
    let is_of_gpu_code = |feature: &Feature| {
        runner
            .gpu_code
            .iter()
            .any(|code| Feature::named(code.feature) == *feature)
    };
    let is_open = |feature: &Feature| !is_of_gpu_code(feature) && !is_used(runner, feature);
    for (feature, said) in statements.lacks().filter(|(feature, said)| {
        is_open(feature) && (said.is_a_lack || !is_there(runner, feature))
    }) {
        all.push(off(&feature.name, said));
    }
    // A Makefile asks pkg-config in silence.
    for module in &runner.activity.modules {
        let feature = Feature::of(&SystemFile::PkgConfig(module.clone()));
        if is_open(&feature)
            && !statements.mentions(&feature)
            && !is_there(runner, &feature)
            && !feature.is_of_another_platform()
        {
            let is_new = remarks.iter().all(|(name, _)| *name != feature.name);
            remarks.extend(is_new.then(|| {
                (
                    feature.name,
                    format!("it asked pkg-config for {module}, and did without"),
                )
            }));
        }
    }
    let mut wanted_off = Vec::new();
    for name in &runner.request.with {
        let feature = Feature::named(name);
        let is_listed = all
            .iter()
            .map(|each| &each.name)
            .chain(remarks.iter().map(|(name, _)| name))
            .any(|each| Feature::named(each) == feature);
        let is_on = is_of_gpu_code(&feature)
            || is_used(runner, &feature)
            || evidence::is_needed_by_a_binary(runner, &feature)
            || (statements.against(&feature).is_none()
                && evidence::is_switched_on_in_the_code(runner, &feature));
        match statements.against(&feature) {
            _ if is_listed => {}
            _ if is_on => continue,
            Some(said) => all.push(off(name, said)),
            None => remarks.push((
                name.clone(),
                format!("nothing that it compiled or linked uses {name}"),
            )),
        }
        wanted_off.push(feature);
    }
    for (name, text) in architectures::missing(runner) {
        wanted_off.push(Feature::named(&name));
        remarks.insert(0, (name, text));
    }
    for (name, text) in remarks.into_iter().take(MOST_LISTED) {
        let text = one_line(&mask_secrets(&text), 200);
        let line = runner.attempt.remark(&text);
        all.push(FeatureOff { name, line, text });
    }
    let lacking = all
        .iter()
        .filter(|each| wanted_off.contains(&Feature::named(&each.name)))
        .cloned()
        .collect();
    all.truncate(MOST_LISTED);
    runner.attempt.features_off = Some(all);
    fail_for(runner, lacking)
}

fn fail_for(runner: &mut Runner<'_>, lacking: Vec<FeatureOff>) -> Flow {
    if lacking.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(lacking.iter().map(|each| each.name.as_str())).join(", ");
    runner
        .attempt
        .features_off
        .get_or_insert_with(|| lacking.clone());
    runner.attempt.wanted_off = lacking;
    Err(runner.fall_short(
        Shortfall::FeatureOff,
        &format!("what was asked for is off: {names}"),
    ))
}

fn off(name: &str, said: &statements::Said) -> FeatureOff {
    FeatureOff {
        name: name.into(),
        line: said.line,
        text: one_line(&mask_secrets(&said.text), 200),
    }
}

/// Those of the project's own configure and build steps.
fn statements_of(runner: &Runner<'_>) -> Statements {
    let (log, phases) = (
        String::from_utf8_lossy(&runner.attempt.log),
        &runner.attempt.phases,
    );
    let counts = |number: &u64| {
        phases
            .iter()
            .rfind(|phase| phase.first_line <= *number)
            .is_some_and(|phase| {
                let is_of_the_build = matches!(
                    phase.kind(),
                    PhaseKind::Configure | PhaseKind::Build | PhaseKind::OtherBuild
                );
                is_of_the_build && !phase.name.is_of_a_requirement()
            })
    };
    Statements::read(
        (1..)
            .zip(log.split('\n'))
            .filter(|(number, line)| counts(number) && !line.starts_with(REMARK)),
    )
}

/// Where the kernel allows no trace, the log is all that there is to go by.
fn has_compiled(runner: &Runner<'_>, code: &GpuCode, statements: &Statements) -> bool {
    match runner.is_traced() {
        true => runner.activity.used.contains(&code.used),
        false => {
            statements.against(&Feature::named(code.feature)).is_none()
                && runner.latest_output().contains(code.extension)
        }
    }
}

fn is_there(runner: &Runner<'_>, feature: &Feature) -> bool {
    runner
        .resolved_env
        .additions()
        .any(|package| feature.is_in_the_package(&package.name))
        || feature.files.iter().any(|file| {
            runner
                .environment
                .may_have(file, runner.resolved_env.platform)
        })
}
