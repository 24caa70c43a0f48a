//! `buildmend doctor`.

use std::io::{self, Write};

use buildmend_doctor::{Check, Status, examine};
use serde_json::json;

use crate::exit::{Done, Failure};
use crate::linux::build::progress::Progress;
use crate::linux::state;
use crate::output::{self, BAD, GOOD, WARNING, sanitize};

pub(crate) fn run(json: bool) -> Result<Done, Failure> {
    let mut checks = Progress::during(examine)?;
    checks.push(Check::of(
        "store",
        Status::Failed,
        state::store().map(|_| "it opens".into()),
    )?);
    let can_build = checks.iter().all(|check| check.status != Status::Failed);
    if json {
        output::json(
            "doctor",
            &json!({ "can_build": can_build, "checks": checks }),
        )?;
    } else {
        print(&checks, can_build)?;
    }
    Ok(Done::Success)
}

fn print(checks: &[Check], can_build: bool) -> io::Result<()> {
    let out = &mut anstream::stdout();
    for check in checks {
        let (style, word) = match check.status {
            Status::Ok => (GOOD, "ok"),
            Status::Warning => (WARNING, "warning"),
            Status::Failed => (BAD, "failed"),
        };
        writeln!(
            out,
            "{style}{word:8}{style:#} {:15} {}",
            check.name,
            sanitize(&check.detail)
        )?;
        check.remedy.iter().try_for_each(|remedy| {
            writeln!(out, "{:8} {:15} {}", "", "  to mend:", sanitize(remedy))
        })?;
    }
    let verdict = if can_build {
        "can build"
    } else {
        "cannot build until that is fixed; `buildmend explain` works"
    };
    writeln!(out, "\nThis machine {verdict}.")
}
