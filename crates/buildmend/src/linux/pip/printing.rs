//! Prints what came of a `pip` or `uv` command.

use std::io::{self, Write};

use buildmend_model::mask_secrets;
use buildmend_model::shell::quoted;
use buildmend_model::text::{counted, short_id};
use buildmend_pip::{BuiltWheel, Inspection, Outcome};

use crate::exit::{Done, Failure};
use crate::linux::build::summary;
use crate::output::{self, BAD, FAINT, GOOD, sanitize};

/// Of one package, in `pip check`.
const MOST_MODULES: usize = 3;

pub(super) fn outcome(mut outcome: Outcome, json: bool, is_quiet: bool) -> Result<Done, Failure> {
    for failed in &mut outcome.failed {
        if let Some(word) = &failed.lacking_word {
            failed.next = Some(this_command_with(word));
        }
    }
    let printed = match outcome.failed.is_empty() {
        _ if json => output::json("pip", &outcome),
        true if is_quiet => Ok(()),
        true => print_success(&outcome),
        false => print_failures(&outcome),
    };
    if !json {
        // They come last, and even under --quiet.
        for warning in &outcome.warnings {
            output::note(&format!("warning: {}", sanitize(warning)));
        }
    }
    // A closed pipe must not turn a failure into exit 0.
    if outcome.failed.is_empty() {
        Ok(printed.map(|()| Done::Success)?)
    } else {
        Ok(Done::BuildFailed)
    }
}

fn this_command_with(word: &str) -> String {
    let arguments = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned());
    let words: Vec<String> = arguments
        .chain([word.into()])
        .map(|word| quoted(&mask_secrets(&word)))
        .collect();
    format!("buildmend {}", words.join(" "))
}

fn print_success(outcome: &Outcome) -> io::Result<()> {
    let out = &mut anstream::stdout();
    if outcome.dry_run {
        for mend in &outcome.mends {
            writeln!(out, "It would {}.", sanitize(&mend.to_string()))?;
        }
    }
    for wheel in &outcome.built {
        print_built(out, wheel)?;
    }
    if !outcome.wheels.is_empty() {
        writeln!(
            out,
            "{GOOD}Saved{GOOD:#} {}:",
            counted(outcome.wheels.len() as u64, "wheel")
        )?;
        return outcome
            .wheels
            .iter()
            .try_for_each(|file| writeln!(out, "  {}", sanitize(file.as_str())));
    }
    let (installed, removed) = (outcome.installed.len() as u64, outcome.removed.len() as u64);
    match (installed, removed) {
        (0, 0) if outcome.mends.is_empty() => return writeln!(out, "There was nothing to do."),
        (0, 0) => return Ok(()),
        _ if outcome.dry_run => writeln!(out, "It would change these:")?,
        (0, _) => writeln!(
            out,
            "{GOOD}Removed{GOOD:#} {}:",
            counted(removed, "package")
        )?,
        _ if !outcome.mends.is_empty() => writeln!(
            out,
            "{GOOD}Mended{GOOD:#} {}:",
            counted(installed, "package")
        )?,
        _ => writeln!(
            out,
            "{GOOD}Installed{GOOD:#} {}:",
            counted(installed, "package")
        )?,
    }
    outcome
        .removed
        .iter()
        .try_for_each(|package| writeln!(out, "  - {}", sanitize(package)))?;
    outcome
        .installed
        .iter()
        .try_for_each(|package| writeln!(out, "  + {}", sanitize(package)))
}

fn print_built(out: &mut impl Write, wheel: &BuiltWheel) -> io::Result<()> {
    let mut parts = Vec::new();
    if wheel.fixes > 0 {
        parts.push(counted(wheel.fixes as u64, "fix"));
    }
    match wheel.bundled.len() {
        0 => {}
        1 => parts.push("1 library in its wheel".into()),
        count => parts.push(format!("{count} libraries in its wheel")),
    }
    let mut line = format!("Built {} {}", wheel.name, wheel.version);
    if !parts.is_empty() {
        line += &format!(", with {}", parts.join(" and "));
    }
    writeln!(
        out,
        "{line}. {FAINT}Its record is {}.{FAINT:#}",
        short_id(&wheel.id)
    )?;
    if let Some(cuda) = &wheel.cuda {
        writeln!(out, "  It has {}.", sanitize(cuda))?;
    }
    if let Some(folder) = &wheel.editable {
        writeln!(out, "  It is editable, in {}.", sanitize(folder.as_str()))?;
    }
    wheel
        .patch
        .iter()
        .try_for_each(|patch| summary::patch(out, patch))
}

fn print_failures(outcome: &Outcome) -> io::Result<()> {
    let out = &mut anstream::stdout();
    for failed in &outcome.failed {
        writeln!(
            out,
            "\n{BAD}{}{BAD:#}: {}",
            sanitize(&failed.requirement),
            sanitize(&failed.message)
        )?;
        failed
            .cause
            .iter()
            .try_for_each(|cause| writeln!(out, "  {}", sanitize(&cause.text)))?;
        if let Some(command) = &failed.next {
            writeln!(out, "  next: {}", sanitize(command))?;
        }
        failed.id.iter().try_for_each(|id| {
            writeln!(
                out,
                "  {FAINT}more: buildmend show {}{FAINT:#}",
                short_id(id)
            )
        })?;
    }
    writeln!(
        out,
        "\n{} {BAD}failed{BAD:#}, so nothing was changed.",
        counted(outcome.failed.len() as u64, "package")
    )
}

pub(super) fn inspection(inspection: &Inspection, json: bool) -> Result<Done, Failure> {
    let printed = if json {
        output::json("pip-check", inspection)
    } else {
        print_inspection(inspection)
    };
    if inspection.broken.is_empty() {
        Ok(printed.map(|()| Done::Success)?)
    } else {
        Ok(Done::BuildFailed)
    }
}

fn print_inspection(inspection: &Inspection) -> io::Result<()> {
    let out = &mut anstream::stdout();
    let name = |pin: &str| sanitize(&pin.replace("==", " "));
    for conflict in &inspection.conflicts {
        output::note(&format!("warning: {}", sanitize(&conflict.to_string())));
    }
    let mut packages = 0;
    for all in inspection
        .broken
        .chunk_by(|one, other| one.package == other.package)
    {
        packages += 1;
        let first = &all[0];
        writeln!(
            out,
            "{BAD}{}{BAD:#}: {}",
            name(&first.package),
            sanitize(&first.message)
        )?;
        for broken in all.iter().take(MOST_MODULES) {
            writeln!(
                out,
                "  {}: {}",
                sanitize(&broken.module),
                sanitize(&broken.error)
            )?;
        }
        if all.len() > MOST_MODULES {
            writeln!(out, "  and {} more", all.len() - MOST_MODULES)?;
        }
    }
    if !inspection.skipped.is_empty() {
        let modules = counted(inspection.skipped.len() as u64, "module");
        writeln!(
            out,
            "{FAINT}Passed over {modules}, which may need a GPU or an optional package; --json says why.{FAINT:#}"
        )?;
    }
    if packages == 0 {
        let modules = counted(inspection.loaded as u64, "compiled module");
        return writeln!(out, "{GOOD}Loaded{GOOD:#} {modules}. Nothing is broken.");
    }
    writeln!(
        out,
        "\n{} {BAD}failed{BAD:#} to load.",
        counted(packages, "package")
    )?;
    writeln!(
        out,
        "  next: buildmend pip repair --python {}",
        sanitize(&quoted(inspection.python.as_str()))
    )
}
