//! What an experiment's page and its summary both lead with.

use buildmend_model::{Blame, Experiment, Result, Verdict};
use buildmend_store::Store;
use serde::Serialize;

const PROJECTS_OF_A_FINDING: u32 = 8;
/// Of the packages that repair added most often.
pub(crate) const MOST_REPAIRS: u32 = 15;

/// Regressions with one root and one signature.
#[derive(Serialize)]
pub(crate) struct Finding {
    pub(crate) root: String,
    pub(crate) cause: Blame,
    pub(crate) count: u64,
    /// That of the trial whose cause this is.
    position: u64,
    /// The positions and sources of the first few.
    pub(crate) projects: Vec<(u64, String)>,
    pub(crate) bisect: Option<String>,
}

/// The largest first.
pub(crate) fn findings(store: &Store, experiment: &Experiment) -> Result<Vec<Finding>> {
    let groups = store.findings(experiment, Verdict::Regressed)?;
    let mut members = store.members(experiment, Verdict::Regressed, PROJECTS_OF_A_FINDING)?;
    let with_projects = |buildmend_model::Finding {
                             root,
                             cause,
                             count,
                             position,
                         }| {
        let projects = members
            .remove(&(root.clone(), cause.signature.clone()))
            .unwrap_or_default();
        let bisect = projects
            .first()
            .and_then(|(_, source)| experiment.config.bisect_command(source));
        Finding {
            root,
            cause,
            count,
            position,
            projects,
            bisect,
        }
    };
    Ok(groups.into_iter().map(with_projects).collect())
}
