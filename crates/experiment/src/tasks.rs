//! From an experiment's waiting trials to the tasks that run them.

use buildmend_model::{
    Error, Experiment, ExperimentConfig, Mode, Overrides, Pending, Problem, Request, Result, Side,
    Source, Task, Trial, Verdict,
};
use buildmend_source::request_for;
use buildmend_store::Store;

const PAGE: u32 = 256;
/// Seconds for each phase, unless the user says. Among many projects, some test never ends.
const TIMEOUT: f64 = 30.0 * 60.0;

/// The tasks of the trials that have no verdict, in order. One that is skipped or cannot be read gets its verdict here.
pub fn tasks<'a>(
    store: &'a Store,
    experiment: &'a Experiment,
) -> impl Iterator<Item = Result<Task>> + Send + 'a {
    let (mut start, mut page) = (0, Vec::new().into_iter());
    let mut next = move || loop {
        if page.len() == 0 {
            page = store.pending(experiment, start, PAGE)?.into_iter();
        }
        let Some(pending) = page.next() else {
            return Ok(None);
        };
        start = pending.position + 1;
        let (verdict, reason) = match task(experiment, &pending) {
            _ if pending.entry.overrides.skip => {
                (Verdict::Skipped, "the overrides say to skip it".into())
            }
            Err(Error::Input(Problem { message, .. })) => (Verdict::Broken, message),
            task => return task.map(Some),
        };
        store.finish_trial(
            experiment,
            pending.position,
            &Trial::unbuilt(&pending.entry.source, verdict, reason),
        )?;
    };
    std::iter::from_fn(move || next().transpose())
}

fn task(
    Experiment { id, config, .. }: &Experiment,
    Pending {
        position,
        entry,
        retries,
    }: &Pending,
) -> Result<Task> {
    let mut options = config.options.clone();
    options.subdirectory = entry
        .overrides
        .subdirectory
        .clone()
        .or(options.subdirectory);
    options
        .add_package
        .extend_from_slice(&entry.overrides.add_package);
    let mut request = request_for(
        &entry.source,
        config.projects_folder.as_deref().unwrap_or("/".into()),
        &options,
    )?;
    if let Source::Path(path) = &request.source
        && !path.exists()
    {
        return Err(Error::input(
            format!("{path} does not exist"),
            "correct the list",
        ));
    }
    apply(&entry.overrides, &mut request);
    let [from, to] = sides(config, &request)?;
    let (source, method) = (entry.source.clone(), config.method.clone());
    Ok(Task {
        experiment: id.clone(),
        position: *position,
        retries: *retries,
        source,
        from,
        to,
        method,
    })
}

fn apply(overrides: &Overrides, request: &mut Request) {
    if overrides.skip_tests && request.mode == Mode::Test {
        request.mode = Mode::Build;
        request.hooks.retain(|phase, _| !phase.contains("test"));
    }
    overrides
        .command
        .iter()
        .for_each(|command| request.use_command(command));
    request.jobs = overrides.jobs.or(request.jobs);
    let limits = &mut request.limits;
    limits.memory = overrides.memory.or(limits.memory);
    limits.disk = overrides.disk.or(limits.disk);
    limits.seconds = overrides.timeout.or(limits.seconds).or(Some(TIMEOUT));
    limits.silence = overrides.silence.unwrap_or(limits.silence);
    limits.processes = overrides.processes.unwrap_or(limits.processes);
}

/// `request` under the old side's toolchains, and under the new side's.
pub(crate) fn sides(config: &ExperimentConfig, request: &Request) -> Result<[Request; 2]> {
    let under = |Side(toolchains): &Side| {
        let mut own = Request::new(request.source.clone());
        own.toolchains = toolchains
            .iter()
            .map(|flagged| flagged.toolchain.clone())
            .collect();
        own.check()?;
        let mut request = request.clone();
        request.cargo.prepare = true;
        // The first of rustc's caps is the one that counts.
        for name in ["RUSTFLAGS", "RUSTDOCFLAGS"] {
            config
                .cap_lints
                .iter()
                .for_each(|level| request.add_flags(name, &format!("--cap-lints={level}")));
        }
        toolchains
            .iter()
            .for_each(|flagged| flagged.apply_to(&mut request));
        request.check().map(|()| request)
    };
    Ok([under(&config.from)?, under(&config.to)?])
}
