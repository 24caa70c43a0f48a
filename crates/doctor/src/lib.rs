//! Checks what this machine can do, and says how to mend what it cannot. Internal to buildmend.

mod disk;
mod registries;
mod sandbox;
mod tools;

use buildmend_model::{Error, Event, Problem, Result};
use buildmend_provision::Provisioner;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    /// Some builds or some repairs will not work.
    Warning,
    /// Nothing can be built.
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    /// There is one unless all is well.
    pub remedy: Option<String>,
}

impl Check {
    fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self {
            name,
            status: Status::Ok,
            detail: detail.into(),
            remedy: None,
        }
    }

    fn warning(name: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            name,
            status: Status::Warning,
            detail: detail.into(),
            remedy: Some(remedy.into()),
        }
    }

    /// The check that a trial makes. An error has `status`, and its hint is the remedy.
    pub fn of(name: &'static str, status: Status, trial: Result<String>) -> Result<Self> {
        match trial {
            Ok(detail) => Ok(Self::ok(name, detail)),
            Err(
                Error::Input(Problem { message, hint, .. })
                | Error::Machine(Problem { message, hint, .. })
                | Error::Network(Problem { message, hint, .. }),
            ) => Ok(Self {
                name,
                status,
                detail: message,
                remedy: Some(hint),
            }),
            Err(Error::Interrupted) => Err(Error::Interrupted),
        }
    }
}

pub fn examine(provisioner: &Provisioner) -> Result<Vec<Check>> {
    provisioner
        .reporter
        .send(Event::Working("asking the registries"));
    let registries = registries::checks(&provisioner.reporter)?;
    provisioner
        .reporter
        .send(Event::Working("trying the sandbox"));
    let mut checks = sandbox::checks(provisioner)?;
    checks.extend(disk::checks(&provisioner.home)?);
    checks.extend(registries);
    checks.extend(tools::checks());
    Ok(checks)
}
