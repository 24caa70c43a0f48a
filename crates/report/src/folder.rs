//! A report as a folder of files, which needs no server.

mod earlier;

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use buildmend_format::{markdown, write_json};
use buildmend_model::{BuildRecord, Error, Experiment, Problem, Result, Trial, Verdict};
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
    let mut site = Site {
        store,
        live: false,
        with_passes: true,
        farm: None,
    };
    let mut written = Written {
        index: out.join("index.html"),
        markdown: out.join("report.md"),
        results: out.join("results.json"),
        junit: out.join("junit.xml"),
        passes_left_out: false,
    };
    let subject = subject(store, name)?;
    let out = &Out::prepare(out)?;
    let index = match subject {
        Subject::Experiment(experiment) => {
            let passes = store
                .counts(&experiment)?
                .get(&Verdict::SamePass)
                .copied()
                .unwrap_or_default();
            site.with_passes = extent == Extent::Everything || passes <= MOST_PASSES;
            written.passes_left_out = !site.with_passes;
            out.write(&written.results, |file| {
                site.write_results(&experiment, file)
            })?;
            out.write(&written.junit, |file| {
                junit::write_experiment(store, &experiment, file)
            })?;
            out.write_text(&written.markdown, &summary::of(store, &experiment)?)?;
            out.write(&out.path.join("trials.js"), |file| {
                site.write_rows(&experiment, file)
            })?;
            let index = site.experiment_page(&experiment)?;
            // After the index, so that all it links to is there even while the experiment runs.
            write_trials(site, &experiment, out)?;
            index
        }
        Subject::Build(build) => {
            out.write(&written.results, |file| {
                Ok(write_json(file, "build", &build)?)
            })?;
            out.write(&written.junit, |file| junit::write_build(&build, file))?;
            out.write_text(&written.markdown, &markdown::build(&build))?;
            write_rounds(site, &build, None, out, out.path)?;
            if let Some(bisection) = &build.bisection {
                let steps = site.builds_of_steps(bisection)?;
                for step in steps.iter().filter(|step| step.id != build.id) {
                    write_rounds(site, step, None, out, out.path)?;
                }
            }
            site.round_page(&build, first_shown(&build), None)?.html
        }
    };
    out.write_text(&written.index, &index)?;
    out.remove_what_is_stale()?;
    Ok(written)
}

enum Subject {
    Experiment(Box<Experiment>),
    Build(Box<BuildRecord>),
}

fn subject(store: &Store, name: &str) -> Result<Subject> {
    match (store.experiment(name), store.build(name)) {
        (Ok(experiment), _) => Ok(Subject::Experiment(experiment.into())),
        (Err(Error::Input(_)), Ok(build)) => Ok(Subject::Build(build.into())),
        (Err(Error::Input(Problem { hint, .. })), Err(Error::Input(_))) => Err(Error::input(
            format!("there is no experiment `{name}`, and no one build whose id starts so"),
            format!("{hint}; `buildmend list` shows the builds"),
        )),
        (Err(Error::Input(_)), Err(error)) | (Err(error), _) => Err(error),
    }
}

/// The folder that a report is being written into.
struct Out<'p> {
    path: &'p Utf8Path,
    /// An earlier report's files that have not been replaced.
    stale: Mutex<BTreeSet<Utf8PathBuf>>,
}

impl<'p> Out<'p> {
    fn prepare(path: &'p Utf8Path) -> Result<Self> {
        if let Some(taken) = file_in_the_way(path) {
            let message = format!("{taken} is not part of a report, and would be overwritten");
            return Err(Error::input(
                message,
                "give --out a new folder, or one that holds an earlier report",
            ));
        }
        let assets = path.join("assets");
        fs_err::create_dir_all(&assets).map_err(|error| {
            Error::input(
                Error::chain(&error),
                "give --out a folder that you can write",
            )
            .with_source(error)
        })?;
        let out = Self {
            path,
            stale: Mutex::new(earlier::files_in(path)),
        };
        for asset in &html::ASSETS {
            out.write_text(&assets.join(asset.name), asset.text)?;
        }
        Ok(out)
    }

    /// A file of an earlier report stays until its successor is whole.
    fn write(
        &self,
        path: &Utf8Path,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let create = |name: &std::path::Path| std::fs::File::create_new(name);
        let folder = path.parent().unwrap_or(path);
        let partial = tempfile::Builder::new()
            .prefix(earlier::PARTIAL)
            .make_in(folder, create)
            .map_err(unwritable)?;
        let mut file = BufWriter::with_capacity(1 << 16, partial.as_file());
        fill(&mut file)?;
        file.flush().map_err(unwritable)?;
        drop(file);
        partial
            .persist(path)
            .map_err(|error| unwritable(error.into()))?;
        self.stale
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(path);
        Ok(())
    }

    fn write_text(&self, path: &Utf8Path, text: &str) -> Result<()> {
        self.write(path, |file| {
            file.write_all(text.as_bytes()).map_err(unwritable)
        })
    }

    fn remove_what_is_stale(&self) -> Result<()> {
        earlier::remove(
            self.path,
            &self.stale.lock().unwrap_or_else(PoisonError::into_inner),
        )
        .map_err(unwritable)
    }
}

/// A file of the user's that has the name of one of a report's.
fn file_in_the_way(out: &Utf8Path) -> Option<Utf8PathBuf> {
    let exists = |path: &Utf8PathBuf| path.symlink_metadata().is_ok();
    let (index, rows) = (out.join("index.html"), out.join("trials.js"));
    if exists(&index) && !earlier::is_a_page(&index) {
        return Some(index);
    }
    if exists(&rows) && !earlier::is_a_list_of_trials(out) {
        return Some(rows);
    }
    if exists(&index) {
        return None;
    }
    // A report that was cut short has its assets, which are written first, and no index.
    let mut has_the_assets = true;
    for asset in &html::ASSETS {
        let path = out.join("assets").join(asset.name);
        match fs_err::read(&path) {
            Ok(text) if text != asset.text.as_bytes() => return Some(path),
            Ok(_) => {}
            Err(_) => has_the_assets = false,
        }
    }
    if has_the_assets {
        return None;
    }
    ["report.md", "results.json", "junit.xml", "trials"]
        .map(|name| out.join(name))
        .into_iter()
        .find(exists)
}

fn write_trials(site: Site<'_>, experiment: &Experiment, out: &Out<'_>) -> Result<()> {
    let trials = Mutex::new(
        Verdict::ALL
            .into_iter()
            .flat_map(|verdict| site.store.each_trial(experiment, verdict)),
    );
    let next = || trials.lock().unwrap_or_else(PoisonError::into_inner).next();
    let write_one = |found: Result<(u64, Trial)>| {
        let (position, trial) = found?;
        if !site.has_page(&trial) {
            return Ok(());
        }
        let (within, folder) = (
            TrialContext {
                experiment,
                trial: &trial,
            },
            out.path.join(format!("trials/{position}")),
        );
        let builds = site.builds_of(&trial)?;
        fs_err::create_dir_all(&folder).map_err(unwritable)?;
        out.write_text(
            &folder.join("index.html"),
            &site.trial_page(within, &builds)?,
        )?;
        builds
            .iter()
            .try_for_each(|build| write_rounds(site, build, Some(within), out, &folder))
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let writers: Vec<_> = (0..cores)
            .map(|_| scope.spawn(|| std::iter::from_fn(next).try_for_each(write_one)))
            .collect();
        writers.into_iter().try_for_each(|writer| {
            writer
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

fn write_rounds(
    site: Site<'_>,
    build: &BuildRecord,
    within: Option<TrialContext<'_>>,
    out: &Out<'_>,
    folder: &Utf8Path,
) -> Result<()> {
    for round in 1..=build.all_rounds().count().max(1) {
        let path = |part| {
            folder.join(
                RoundFile {
                    build: build.id.clone(),
                    round,
                    part,
                }
                .to_string(),
            )
        };
        let page = site.round_page(build, round, within)?;
        out.write_text(&path(RoundPart::Page), &page.html)?;
        let Some(pieces) = page.pieces else { continue };
        out.write(&path(RoundPart::Raw), |file| {
            site.write_raw(build, round, file)
        })?;
        if pieces > 0 {
            let mut lines = site.lines(build, round)?;
            for piece in 0..pieces {
                out.write(&path(RoundPart::Piece(piece)), |file| {
                    Ok(lines.write_piece(piece, file)?)
                })?;
            }
        }
    }
    Ok(())
}

fn unwritable(error: std::io::Error) -> Error {
    Error::machine(
        Error::chain(&error),
        "check that --out is on a disk with room, and that you can write there",
    )
    .with_source(error)
}
