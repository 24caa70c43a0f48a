//! A report as a folder of files, which needs no server.

use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use buildmend_format::{markdown, write_json};
use buildmend_model::{BuildRecord, Error, Experiment, Result, Trial, Verdict};
use buildmend_store::Store;
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use crate::pages::{RoundFile, RoundPart, Site, TrialContext, first_shown};
use crate::{html, junit, summary};

/// With more `same-pass` trials than this, their pages would be most of the report, and say nothing.
const MOST_PASSES: u64 = 1000;

/// Which trials get pages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// All of a small experiment; of a large one, those in which a build or a round failed.
    Usual,
    Everything,
}

#[derive(Debug, Serialize)]
pub struct Written {
    pub index: Utf8PathBuf,
    pub markdown: Utf8PathBuf,
    pub results: Utf8PathBuf,
    pub junit: Utf8PathBuf,
    /// Whether the trials that simply passed were left without pages.
    pub passes_left_out: bool,
}

/// Writes the report of the experiment of that name, or else of the build whose id starts so.
pub fn write_report(store: &Store, name: &str, out: &Utf8Path, extent: Extent) -> Result<Written> {
    let mut site = Site { store, live: false, with_passes: true, farm: None };
    let mut written = Written {
        index: out.join("index.html"),
        markdown: out.join("report.md"),
        results: out.join("results.json"),
        junit: out.join("junit.xml"),
        passes_left_out: false,
    };
    let index = match subject(store, name)? {
        Subject::Experiment(experiment) => {
            prepare(out)?;
            let passes = store.counts(&experiment)?.get(&Verdict::SamePass).copied().unwrap_or_default();
            site.with_passes = extent == Extent::Everything || passes <= MOST_PASSES;
            written.passes_left_out = !site.with_passes;
            write(&written.results, |file| site.write_results(&experiment, file))?;
            write(&written.junit, |file| junit::write_experiment(store, &experiment, file))?;
            write_text(&written.markdown, &summary::of(store, &experiment)?)?;
            write(&out.join("trials.js"), |file| site.write_rows(&experiment, file))?;
            let index = site.experiment_page(&experiment)?;
            // After the index, so that all it links to is there even while the experiment runs.
            write_trials(site, &experiment, out)?;
            index
        }
        Subject::Build(build) => {
            prepare(out)?;
            write(&written.results, |file| Ok(write_json(file, "build", &build)?))?;
            write(&written.junit, |file| junit::write_build(&build, file))?;
            write_text(&written.markdown, &markdown::build(&build))?;
            write_rounds(site, &build, None, out)?;
            site.round_page(&build, first_shown(&build), None)?.html
        }
    };
    write_text(&written.index, &index)?;
    Ok(written)
}

enum Subject {
    Experiment(Box<Experiment>),
    Build(Box<BuildRecord>),
}

fn subject(store: &Store, name: &str) -> Result<Subject> {
    match (store.experiment(name), store.build(name)) {
        (Ok(experiment), _) => Ok(Subject::Experiment(experiment.into())),
        (Err(Error::Input { .. }), Ok(build)) => Ok(Subject::Build(build.into())),
        (Err(Error::Input { hint, .. }), Err(Error::Input { .. })) => Err(Error::input(
            format!("there is no experiment `{name}`, and no one build whose id starts so"),
            format!("{hint}; `buildmend list` shows the builds"),
        )),
        (Err(Error::Input { .. }), Err(error)) | (Err(error), _) => Err(error),
    }
}

fn prepare(out: &Utf8Path) -> Result<()> {
    let assets = out.join("assets");
    let is_a_report = html::ASSETS.iter().all(|asset| assets.join(asset.name).is_file());
    let names =
        ["index.html", "report.md", "results.json", "junit.xml", "trials.js", "trials"].map(|name| out.join(name));
    let is_foreign =
        |asset: &&html::Asset| fs_err::read(assets.join(asset.name)).is_ok_and(|text| text != asset.text.as_bytes());
    let foreign = html::ASSETS.iter().find(is_foreign).map(|asset| assets.join(asset.name));
    if let Some(taken) =
        names.into_iter().find(|path| path.symlink_metadata().is_ok()).or(foreign).filter(|_| !is_a_report)
    {
        let message = format!("{taken} is not part of a report, and would be overwritten");
        return Err(Error::input(message, "give --out a new folder, or one that holds an earlier report"));
    }
    fs_err::create_dir_all(&assets)
        .map_err(|error| Error::input(Error::chain(&error), "give --out a folder that you can write"))?;
    html::ASSETS.iter().try_for_each(|asset| write_text(&assets.join(asset.name), asset.text))
}

fn write_trials(site: Site<'_>, experiment: &Experiment, out: &Utf8Path) -> Result<()> {
    let trials = Mutex::new(Verdict::ALL.into_iter().flat_map(|verdict| site.store.each_trial(experiment, verdict)));
    let next = || trials.lock().unwrap_or_else(PoisonError::into_inner).next();
    let write_one = |found: Result<(u64, Trial)>| {
        let (position, trial) = found?;
        if !site.has_page(&trial) {
            return Ok(());
        }
        let (within, folder) = (TrialContext { experiment, trial: &trial }, out.join(format!("trials/{position}")));
        let builds = site.builds_of(&trial)?;
        fs_err::create_dir_all(&folder).map_err(unwritable)?;
        write_text(&folder.join("index.html"), &site.trial_page(within, &builds)?)?;
        builds.iter().try_for_each(|build| write_rounds(site, build, Some(within), &folder))
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let writers: Vec<_> =
            (0..cores).map(|_| scope.spawn(|| std::iter::from_fn(next).try_for_each(write_one))).collect();
        writers
            .into_iter()
            .try_for_each(|writer| writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn write_rounds(
    site: Site<'_>,
    build: &BuildRecord,
    within: Option<TrialContext<'_>>,
    folder: &Utf8Path,
) -> Result<()> {
    for round in 1..=build.all_rounds().count().max(1) {
        let path = |part| folder.join(RoundFile { build: build.id.clone(), round, part }.to_string());
        let page = site.round_page(build, round, within)?;
        write_text(&path(RoundPart::Page), &page.html)?;
        let Some(pieces) = page.pieces else { continue };
        write(&path(RoundPart::Raw), |file| site.write_raw(build, round, file))?;
        if pieces > 0 {
            let mut lines = site.lines(build, round)?;
            for piece in 0..pieces {
                write(&path(RoundPart::Piece(piece)), |file| Ok(lines.write_piece(piece, file)?))?;
            }
        }
    }
    Ok(())
}

/// A file of an earlier report stays until its successor is whole.
fn write(path: &Utf8Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let create = |name: &std::path::Path| std::fs::File::create_new(name);
    let partial = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), create).map_err(unwritable)?;
    let mut file = BufWriter::with_capacity(1 << 16, partial.as_file());
    fill(&mut file)?;
    file.flush().map_err(unwritable)?;
    drop(file);
    partial.persist(path).map(drop).map_err(|error| unwritable(error.into()))
}

fn write_text(path: &Utf8Path, text: &str) -> Result<()> {
    write(path, |file| file.write_all(text.as_bytes()).map_err(unwritable))
}

fn unwritable(error: std::io::Error) -> Error {
    Error::machine(Error::chain(&error), "check that --out is on a disk with room, and that you can write there")
}
