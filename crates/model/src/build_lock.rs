//! All that it takes to make a build again. A lock is this, as JSON.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    BuildRecord, BuildSystem, Download, Fix, Plan, Project, Request, ResolvedEnv, Source, Step,
    secrets,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BuildLock {
    pub id: String,
    /// The source as the user wrote it.
    pub source: String,
    pub project: Project,
    pub request: Request,
    /// For exports. A replay plans for itself, so that a lock cannot name a command.
    #[serde(skip)]
    pub plan: Plan,
    pub fixes: Vec<Fix>,
    #[serde(rename = "setup")]
    pub resolved_env: ResolvedEnv,
    /// The hashes of the packages that repair added, as against those that the user gave.
    pub added: Vec<String>,
    /// The text of each lockfile, by name.
    pub lockfiles: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub downloads: Vec<Download>,
}

impl BuildLock {
    pub fn of(record: &BuildRecord, lockfiles: BTreeMap<String, String>) -> Self {
        Self {
            id: record.id.clone(),
            source: record.source.clone(),
            project: record.project.clone(),
            request: record.request.clone(),
            plan: if record.plan.is_empty() {
                plan_as_it_ran(record)
            } else {
                record.plan.clone()
            },
            fixes: record.fixes.clone(),
            resolved_env: record.resolved_env.clone(),
            added: record
                .packages
                .iter()
                .map(|package| package.sha256.clone())
                .collect(),
            lockfiles,
            downloads: record.downloads.clone(),
        }
        .without_secrets()
    }

    /// What is made from an old record or lock must not repeat a secret that stands in it.
    pub fn without_secrets(mut self) -> Self {
        self.source = Source::without_login(&self.source);
        self.request.secret_env.take_from(&mut self.request.given);
        self.lockfiles
            .values_mut()
            .for_each(|text| *text = secrets::without_logins(text));
        self
    }
}

/// For a record that was stored without its plan.
fn plan_as_it_ran(record: &BuildRecord) -> Plan {
    if record.project.system == BuildSystem::Python {
        return vec![Step::of_a_wheel(&record.request)];
    }
    let phases = record
        .rounds
        .last()
        .into_iter()
        .flat_map(|round| &round.phases);
    // Outside the sandbox, nothing has been fetched beforehand.
    let step = |phase: &crate::Phase| {
        Step::new(
            phase.name.clone(),
            phase.command.iter().filter(|word| *word != "--frozen"),
        )
    };
    phases
        .filter(|phase| phase.kind().runs_the_projects_code())
        .map(step)
        .collect()
}
