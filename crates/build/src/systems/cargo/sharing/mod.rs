//! Compiles each registry dependency once for all the projects that need it, so that no project can spoil it.
//!
//! A unit is compiled away from every project's code, beside no build script or macro but those of the packages below
//! it and of crates that the user trusts. Whoever needs the unit would run all of those anyway. A project gets copies, and nothing
//! comes back from it. Cargo checks the copies as it checks its own work, and compiles whatever is missing.

mod cache;
mod graph;
mod stage;

use std::collections::{BTreeSet, HashSet};
use std::time::Instant;

use buildmend_host::files;
use buildmend_model::{CacheUse, Event, Fix, PhaseName, Result, Used};
use buildmend_sandbox::{Ending, Finished, Job};
use cache::{Cached, UnitCache};
use camino::Utf8Path;
use graph::Unit;
use rustix::fs::Timespec;
use stage::Stage;
use walkdir::WalkDir;

use crate::runner::{Flow, Runner};
use crate::scheduling::Scheduling;

const PHASE: PhaseName = PhaseName::Own(buildmend_model::Stage::Dependencies);
/// Jobs run one after another, so past this many the project is quicker by itself. The next one carries on from here.
const MOST_JOBS: usize = 16;

/// Fills the project's empty target folder with the dependencies of each of `commands`, which are Cargo's arguments.
pub(super) fn supply(
    runner: &mut Runner<'_>,
    scheduling: Scheduling<'_>,
    commands: &[Vec<String>],
) -> Flow {
    runner.provisioner.reporter.send(Event::PhaseStarted {
        round: runner.round,
        name: &PHASE,
    });
    let trusted: BTreeSet<&str> = scheduling.trust.iter().map(String::as_str).collect();
    let mut variables = runner.environment.variables.clone();
    variables.retain(|name, _| {
        name != "SOURCE_DATE_EPOCH" && !Fix::JOB_VARIABLES.contains(&name.as_str())
    });
    let (request, build_env) = (runner.request, runner.build_env.fingerprint());
    let world = (
        build_env,
        &runner.resolved_env.layers,
        variables,
        &trusted,
        &request.arguments,
        &request.cargo.flags,
        &request.side_flags,
    );
    let folder = runner.provisioner.home.folder("compiled/cargo")?;
    let mut supplier = Supplier {
        cache: UnitCache {
            folder,
            world: files::hash_of(&world),
        },
        stage: Stage::set_up(runner)?,
        runner,
        scheduling,
        tried: HashSet::new(),
        jobs: 0,
        spent: Finished::at_once(0, ""),
    };
    let (mut supplied, mut seen) = (Vec::new(), HashSet::new());
    for command in commands {
        let units = supplier.units_of(command, &trusted)?;
        supplier.compile_missing(command, &units)?;
        let found = supplier.cache.look_up(&units).into_iter().zip(units);
        supplied.extend(
            found
                .filter(|(_, unit)| seen.insert(unit.identity.clone()))
                .filter_map(|(file, _)| file),
        );
    }
    let Supplier {
        mut spent, tried, ..
    } = supplier;

    let (out, clock) = (runner.workspace.path("out"), Instant::now());
    let is_supplied = seed(&out, &supplied, now())?;
    // Build scripts compiled these with this side's C compiler, out of the trace's sight.
    if WalkDir::new(&out)
        .into_iter()
        .flatten()
        .any(|entry| entry.path().extension().is_some_and(|ending| ending == "o"))
    {
        runner.activity.used.extend([Used::C, Used::Cxx]);
    }
    runner.activity.files.has_gaps |= runner.traces_paths;
    let hits = if is_supplied {
        seen.len().saturating_sub(tried.len()).min(supplied.len())
    } else {
        0
    };
    let cache_use = CacheUse {
        hits: hits as u64,
        misses: (seen.len() - hits) as u64,
    };
    spent.seconds += clock.elapsed().as_secs_f64();
    spent
        .log
        .extend(format!("{hits} of {} units were compiled already\n", seen.len()).bytes());
    runner.record(&PHASE, Vec::new(), false, &spent)?;
    runner.note_cache_use(Some(cache_use));
    Ok(())
}

fn now() -> Timespec {
    let now = jiff::Timestamp::now();
    Timespec {
        tv_sec: now.as_second(),
        tv_nsec: 0,
    }
}

/// Unpacks all of `units` into `target`, or none: one may be damaged, or have just been let go for room.
fn seed<'u>(
    target: &Utf8Path,
    units: impl IntoIterator<Item = &'u Cached>,
    time: Timespec,
) -> Result<bool> {
    let is_whole = units
        .into_iter()
        .all(|unit| unit.unpack(target, time).is_ok());
    if !is_whole {
        files::empty_folder(target)?;
    }
    Ok(is_whole)
}

struct Supplier<'a> {
    runner: &'a Runner<'a>,
    scheduling: Scheduling<'a>,
    cache: UnitCache,
    stage: Stage,
    /// The units that it has set out to compile. One that failed is left to the project, whose log then says why.
    tried: HashSet<String>,
    jobs: usize,
    /// All its jobs as one.
    spent: Finished,
}

impl Supplier<'_> {
    fn units_of(&mut self, command: &[String], trusted: &BTreeSet<&str>) -> Result<Vec<Unit>> {
        let mut job = self.stage.fresh_job(
            command,
            &["--unit-graph", "-Zunstable-options"],
            &BTreeSet::new(),
        )?;
        job.variables.insert("RUSTC_BOOTSTRAP".into(), "1".into());
        Ok(graph::shareable_units(&self.run(job)?, trusted).unwrap_or_default())
    }

    fn compile_missing(&mut self, command: &[String], units: &[Unit]) -> Result<()> {
        while self.jobs < MOST_JOBS {
            let (mut found, mut batch) = (Vec::new(), Vec::new());
            let claim_of = |unit: &Unit| format!("{} {}", self.cache.world, unit.identity);
            let _claims = self.scheduling.scheduler.claim(
                &self.runner.provisioner.reporter,
                &mut |claimed| {
                    found = self.cache.look_up(units);
                    let is_wanted = |place: usize| {
                        found[place].is_none() && !self.tried.contains(&units[place].identity)
                    };
                    let is_claimed = |place: usize| claimed.contains(&claim_of(&units[place]));
                    batch = next_batch(units, &found, |place| {
                        is_wanted(place) && !is_claimed(place)
                    });
                    let must_wait = batch.is_empty()
                        && (0..units.len()).any(|place| is_wanted(place) && is_claimed(place));
                    (!must_wait)
                        .then(|| batch.iter().map(|&place| claim_of(&units[place])).collect())
                },
            )?;
            if batch.is_empty() {
                break;
            }
            self.jobs += 1;
            self.tried
                .extend(batch.iter().map(|&place| units[place].identity.clone()));
            self.compile(command, units, &batch, found)?;
        }
        Ok(())
    }

    fn compile(
        &mut self,
        command: &[String],
        units: &[Unit],
        batch: &[usize],
        mut found: Vec<Option<Cached>>,
    ) -> Result<()> {
        let packages = batch
            .iter()
            .map(|&place| units[place].package.as_str())
            .collect();
        let job = self.stage.fresh_job(
            command,
            &["--keep-going", "--message-format=json"],
            &packages,
        )?;
        let (target, seeded) = (self.stage.target(), now());
        if !seed(
            &target,
            below(units, batch)
                .into_iter()
                .filter_map(|place| found[place].as_ref()),
            seeded,
        )? {
            return Ok(());
        }
        let finished = graph::finished(&self.run(job)?);
        let Some(products) = self.stage.products(seeded) else {
            return Ok(());
        };
        for &place in batch {
            let unit = &units[place];
            let hashes = finished.iter().filter(|(mark, _)| *mark == unit.mark);
            let paths: Vec<&Utf8Path> = hashes
                .filter_map(|(_, hash)| products.get(hash))
                .flatten()
                .map(AsRef::as_ref)
                .collect();
            if !paths.is_empty() && !self.stage.has_changed(&unit.package) {
                // What cannot be cached, the project compiles for itself.
                found[place] = self.cache.put(unit, &found, &target, &paths).ok().flatten();
            }
        }
        let names = packages
            .iter()
            .filter_map(|folder| Utf8Path::new(folder).file_name());
        self.spent
            .log
            .extend(names.flat_map(|name| format!("   Compiling {name}\n").into_bytes()));
        Ok(())
    }

    fn run(&mut self, mut job: Job) -> Result<String> {
        let provisioner = self.runner.provisioner;
        (job.limits, job.scratch) = (self.runner.request.limits, self.runner.workspace.scratch());
        let _slot = self.scheduling.acquire(&provisioner.reporter)?;
        let finished = provisioner.sandbox()?.run(&job, &provisioner.reporter)?;
        if matches!(finished.ending, Ending::Stopped(_)) {
            self.jobs = MOST_JOBS;
        }
        self.spent.seconds += finished.seconds;
        self.spent.cpu_seconds += finished.cpu_seconds;
        self.spent.peak_memory = self.spent.peak_memory.max(finished.peak_memory);
        Ok(finished.text())
    }
}

/// The open units that can be compiled together now. They all have the same untrusted dependencies: the fewest there are.
fn next_batch(
    units: &[Unit],
    found: &[Option<Cached>],
    is_open: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let can_follow = |place: usize, batch: &[usize]| {
        is_open(place)
            && units[place]
                .dependencies
                .iter()
                .all(|below| found[*below].is_some() || batch.contains(below))
    };
    let ready = (0..units.len()).filter(|&place| can_follow(place, &[]));
    let untrusted = ready
        .map(|place| &units[place].untrusted)
        .min_by_key(|untrusted| untrusted.len());
    let mut batch = Vec::new();
    for (place, unit) in units.iter().enumerate() {
        if Some(&unit.untrusted) == untrusted && can_follow(place, &batch) {
            batch.push(place);
        }
    }
    batch
}

/// The units of `batch`, and all that they depend on.
fn below(units: &[Unit], batch: &[usize]) -> BTreeSet<usize> {
    let mut reached: BTreeSet<usize> = batch.iter().copied().collect();
    for (place, unit) in units.iter().enumerate().rev() {
        if reached.contains(&place) {
            reached.extend(&unit.dependencies);
        }
    }
    reached
}
