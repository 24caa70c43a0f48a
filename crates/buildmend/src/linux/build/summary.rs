//! The last lines of a build: how it ended, and what to do next.

use std::collections::BTreeSet;
use std::io::{self, Write};

use buildmend_driver::Built;
use buildmend_handover::Delivery;
use buildmend_model::shell::quoted;
use buildmend_model::text::counted;
use buildmend_model::{BuildRecord, Cause, Fix, Mode, Outcome, Stop, Work};
use buildmend_provision::{SystemFile, cuda};

use crate::linux::file_index;
use crate::output::{BAD, FAINT, GOOD, sanitize};

const MOST_CAUSES: usize = 3;
const MOST_FILES: usize = 8;
const MOST_LINES_OF_A_PATCH: usize = 40;
/// Nobody reads a change that is longer.
const LINES_OF_A_GENERATED_FILE: usize = 1000;

pub(crate) fn print(built: &Built) -> io::Result<()> {
    let out = &mut anstream::stdout();
    writeln!(out)?;
    if built.record.outcome == Outcome::Unfinished {
        let (project, id) = (
            sanitize(&built.record.project.to_string()),
            built.record.short_id(),
        );
        return writeln!(
            out,
            "{project} has not finished: it is running, or was cut off.\n  its log: buildmend log {id}"
        );
    }
    if built.record.outcome != Outcome::Passed {
        return failure(out, &built.record);
    }
    let record = &built.record;
    let work = record.work_in_words().unwrap_or_default();
    for part in record.work.iter().flat_map(|work| &work.left_out) {
        writeln!(out, "Left out: {}", sanitize(part))?;
    }
    if !record.downloads.is_empty() {
        writeln!(
            out,
            "It used {}, pinned by hash in its record.",
            counted(record.downloads.len() as u64, "download")
        )?;
    }
    features_off(out, record)?;
    if let Some(applied) = record.patch() {
        patch(out, &applied.text)?;
    }
    record
        .cuda()
        .iter()
        .try_for_each(|cuda| writeln!(out, "It has {}.", sanitize(&cuda.to_string())))?;
    if let Some(origin) = &record.request.instructions {
        writeln!(
            out,
            "It was built as {} says: {}",
            sanitize(origin),
            sanitize(&commands_of(record))
        )?;
    }
    if let Some(names) = record.work.as_ref().and_then(Work::made_in_words) {
        writeln!(out, "It made {}.", sanitize(&names))?;
    }
    success(out, record, built.delivery.is_some())?;
    built
        .delivery
        .iter()
        .try_for_each(|delivery| delivered(out, record, delivery))?;
    let is_one_line = record.fixes.is_empty() && built.delivery.is_none();
    let start = if is_one_line { " With" } else { "\nWith" };
    writeln!(out, "{start} {work}. Its record is {}.", record.short_id())?;
    for warning in record.workaround_warnings().iter().chain(&record.notes) {
        writeln!(out, "{BAD}warning:{BAD:#} {}", sanitize(warning))?;
    }
    Ok(())
}

/// Those that configure and build, with the directory that they run in.
fn commands_of(record: &BuildRecord) -> String {
    let request = &record.request;
    let arguments = request
        .arguments
        .iter()
        .map(|word| format!(" {}", quoted(word)));
    let mut text = match &request.command {
        Some(command) => command.clone(),
        None => format!(
            "{}{}",
            record.project.system.name(),
            String::from_iter(arguments)
        ),
    };
    if let Some(directory) = &request.subdirectory {
        text += &format!(", in {directory}");
    }
    text
}

/// As much of repair's patch as a screen holds.
pub(crate) fn patch(out: &mut impl Write, text: &str) -> io::Result<()> {
    writeln!(out, "Its copy of the source was patched:")?;
    let mut lines: Vec<String> = Vec::new();
    for (place, part) in text.split("\n--- ").enumerate() {
        let count = part.lines().count();
        if place == 0 {
            let reasons = part.lines().skip_while(|line| !line.starts_with("- "));
            lines.extend(reasons.map(String::from));
        } else if count > LINES_OF_A_GENERATED_FILE {
            let file = part.lines().next().unwrap_or_default();
            lines.push(format!(
                "{}: {count} lines of changes",
                file.trim_start_matches("a/")
            ));
        } else {
            lines.extend(format!("--- {part}").lines().map(String::from));
        }
    }
    let mut is_in_a_file = false;
    for line in lines.iter().take(MOST_LINES_OF_A_PATCH) {
        is_in_a_file |= line.starts_with("--- ");
        let style = match line.chars().next() {
            _ if !is_in_a_file => anstyle::Style::new(),
            Some('+') => GOOD,
            Some('-') => BAD,
            _ => FAINT,
        };
        writeln!(out, "  {style}{}{style:#}", sanitize(line))?;
    }
    if lines.len() > MOST_LINES_OF_A_PATCH {
        writeln!(
            out,
            "  and {} more lines",
            lines.len() - MOST_LINES_OF_A_PATCH
        )?;
    }
    writeln!(out)
}

fn features_off(out: &mut impl Write, record: &BuildRecord) -> io::Result<()> {
    let Some(first) = record.features_off.first() else {
        return Ok(());
    };
    writeln!(
        out,
        "These optional features are off. To turn one on, add an option such as --with {}:",
        sanitize(&first.name)
    )?;
    let width = record
        .features_off
        .iter()
        .map(|off| off.name.len())
        .max()
        .unwrap_or_default();
    for off in &record.features_off {
        writeln!(
            out,
            "  {:width$}  {FAINT}line {}: {}{FAINT:#}",
            sanitize(&off.name),
            off.line,
            sanitize(&off.text)
        )?;
    }
    Ok(())
}

fn success(out: &mut impl Write, record: &BuildRecord, is_delivered: bool) -> io::Result<()> {
    let project = sanitize(&record.project.to_string());
    let does = match (&record.request.until, record.request.mode) {
        (Some(phase), _) => format!("gets through {phase}"),
        (None, Mode::Build) => "builds".into(),
        (None, Mode::Test) => "builds and passes its tests".into(),
        (None, mode) => format!("passes {}", mode.name()),
    };
    if record.fixes.is_empty() {
        return write!(
            out,
            "{project} {GOOD}{does}{GOOD:#} as it is.{}",
            if is_delivered { "\n" } else { "" }
        );
    }
    writeln!(
        out,
        "{project} {GOOD}{does}{GOOD:#} with {}. To take it with you:",
        counted(cuda::count_fixes(&record.fixes) as u64, "fix")
    )?;
    let is_fish = std::env::var("SHELL").is_ok_and(|shell| shell.ends_with("/fish"));
    let steps = record.ways_to_take_fixes(is_fish, is_delivered);
    steps.iter().try_for_each(|(command, purpose)| {
        writeln!(out, "  {command:42} {FAINT}# {purpose}{FAINT:#}")
    })
}

fn delivered(out: &mut impl Write, record: &BuildRecord, delivery: &Delivery) -> io::Result<()> {
    writeln!(
        out,
        "\nDelivered {}:",
        counted(delivery.files.len() as u64, "file")
    )?;
    delivery
        .files
        .iter()
        .take(MOST_FILES)
        .try_for_each(|file| writeln!(out, "  {}", sanitize(file.as_str())))?;
    if delivery.files.len() > MOST_FILES {
        writeln!(out, "  and {} more", delivery.files.len() - MOST_FILES)?;
    }
    for backup in &delivery.backups {
        writeln!(
            out,
            "A file that was in the way is now {}",
            sanitize(backup.as_str())
        )?;
    }
    if !delivery.bundled_libraries.is_empty() {
        let packages = delivery
            .bundled_libraries
            .iter()
            .map(|library| library.package.as_ref().unwrap_or(&library.name));
        let packages = Vec::from_iter(packages.map(String::as_str).collect::<BTreeSet<_>>());
        writeln!(
            out,
            "They carry the libraries of: {}",
            sanitize(&packages.join(" "))
        )?;
    }
    if !delivery.missing_libraries.is_empty() {
        writeln!(out, "To run on this machine they still need:")?;
    }
    for library in &delivery.missing_libraries {
        let from_debian = || {
            let indexed = || file_index::package_with(&SystemFile::Library(library.name.clone()));
            Some(format!(
                "sudo apt-get install {}",
                library.package.clone().or_else(indexed)?
            ))
        };
        let how = match library.name.as_str() {
            "libcuda.so.1" | "libnvidia-ml.so.1" => "comes with NVIDIA's driver".into(),
            _ if library.from_conda_forge => {
                format!("eval \"$(buildmend env {})\"", record.short_id())
            }
            _ if library.version.is_some() => {
                "this machine's is too old: build again with --base host".into()
            }
            name => from_debian().unwrap_or_else(|| {
                format!(
                    "add the folder that holds {} to LD_LIBRARY_PATH",
                    quoted(name)
                )
            }),
        };
        let version = library
            .version
            .as_ref()
            .map(|version| format!(" ({version})"))
            .unwrap_or_default();
        writeln!(
            out,
            "  {}",
            sanitize(&format!("{}{version}: {how}", library.name))
        )?;
    }
    Ok(())
}

fn failure(out: &mut impl Write, record: &BuildRecord) -> io::Result<()> {
    let Some((number, round)) = record.last_round() else {
        return Ok(());
    };
    let id = record.short_id();
    round
        .causes
        .iter()
        .take(MOST_CAUSES)
        .try_for_each(|each| cause(out, each))?;
    let why = record.why_stopped();
    let phase = &round
        .failed_phase()
        .map_or(String::new(), |phase| phase.name.to_string());
    writeln!(
        out,
        "{} {BAD}failed{BAD:#} in {phase}. {why}",
        sanitize(&record.project.to_string())
    )?;
    let mut tried: Vec<&Fix> = record
        .rounds
        .iter()
        .flat_map(|round| &round.fixes)
        .collect();
    tried.retain(|fix| !record.helped.contains(fix));
    let listed = |fixes: &[&Fix]| {
        let distinct = fixes
            .iter()
            .enumerate()
            .filter(|(place, fix)| !fixes[..*place].contains(fix));
        distinct
            .map(|(_, fix)| fix.to_string())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let round = if record.rounds.len() > 1 {
        format!(" --round {number}")
    } else {
        String::new()
    };
    let shell = format!("buildmend shell {id}");
    // An earlier release wrote that where it knew no next step.
    let next = record.next.clone().filter(|next| *next != shell);
    let rows = [
        (
            "fault",
            record
                .fault
                .as_ref()
                // That sentence has said it.
                .filter(|_| record.stopped != Some(Stop::TooNew))
                .map(ToString::to_string)
                .unwrap_or_default(),
        ),
        (
            "plan",
            record
                .request
                .instructions
                .iter()
                .map(|origin| format!("that of {origin}: {}", commands_of(record)))
                .collect(),
        ),
        (
            "it made",
            record
                .work
                .as_ref()
                .and_then(Work::made_in_words)
                .unwrap_or_default(),
        ),
        ("helped", listed(&Vec::from_iter(&record.helped))),
        ("tried", listed(&tried)),
        ("still needs", record.needed.join(", ")),
        (
            "it has",
            record.cuda().map(ToString::to_string).unwrap_or_default(),
        ),
    ];
    let rows = rows
        .into_iter()
        .chain(record.notes.iter().map(|note| ("note", note.clone())))
        .chain([
            ("its log", format!("buildmend log {id}{round}")),
            ("look around", shell),
            ("next", next.unwrap_or_default()),
        ]);
    rows.filter(|(_, text)| !text.is_empty())
        .try_for_each(|(label, text)| {
            writeln!(out, "  {:12} {}", format!("{label}:"), sanitize(&text))
        })
}

fn cause(out: &mut impl Write, cause: &Cause) -> io::Result<()> {
    writeln!(out, "{BAD}{}{BAD:#}", sanitize(&cause.headline()))?;
    if cause.context.is_empty() {
        writeln!(out, "{:>7} | {}", cause.line, sanitize(&cause.text))?;
    }
    for near in &cause.context {
        let style = if near.is_cause {
            anstyle::Style::new()
        } else {
            FAINT
        };
        writeln!(
            out,
            "{style}{:>7} | {}{style:#}",
            near.line,
            sanitize(&near.text)
        )?;
    }
    cause
        .advice
        .iter()
        .try_for_each(|advice| writeln!(out, "  {}", sanitize(advice)))?;
    writeln!(out)
}
