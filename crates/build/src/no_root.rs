//! Many builds end with a step for root: `sudo setcap`, a `chown`. In the sandbox those do no harm, and do not fail.

use buildmend_host::files;
use buildmend_model::text::one_line;
use buildmend_model::{PhaseKind, PhaseName, Result, Stage, mask_secrets};
use buildmend_sandbox::Job;

use crate::workspace::{HELPERS, Workspace};

/// The stand-in for each of [`PROGRAMS`].
pub const SCRIPT: &str = include_str!("helpers/no-root.sh");
pub const PROGRAMS: [&str; 4] = ["sudo", "chown", "chgrp", "setcap"];
/// The name of the list of what was passed over, in the build's `out` and among a record's lockfiles.
pub const PASSED_OVER: &str = "passed-over";
const MOST_NAMED: usize = 5;

/// Not where a configure script could take them for the system's, or a test be about them.
pub(crate) fn stand_in(phase: &PhaseName, job: &mut Job, workspace: &Workspace) -> Result<()> {
    let is_for_them = matches!(phase.kind(), PhaseKind::Build | PhaseKind::Install)
        || phase.is(Stage::Autoreconf)
        || phase.is(Stage::Prepare);
    let Some(path) = job.variables.get_mut("PATH").filter(|_| is_for_them) else {
        return Ok(());
    };
    for name in PROGRAMS {
        workspace.helper(&format!("no-root/{name}"), SCRIPT)?;
    }
    *path = format!("{HELPERS}/no-root:{path}");
    Ok(())
}

/// The first commands that were passed over since the workspace was emptied.
pub(crate) fn passed_over(workspace: &Workspace) -> Vec<String> {
    let list = files::read_contained(&workspace.path("out"), PASSED_OVER).unwrap_or_default();
    let mut commands: Vec<String> = Vec::new();
    for line in list.lines().take(MOST_NAMED) {
        commands.push(one_line(&mask_secrets(line), 200));
    }
    commands.dedup();
    commands
}
