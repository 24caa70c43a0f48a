//! The two kinds of sandbox, behind one type.

use buildmend_model::{Error, Result, SandboxKind};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::Job;
use crate::bubblewrap::Bubblewrap;
use crate::landlock::Landlock;

/// One that is known to start on this machine.
#[derive(Debug, Clone)]
#[expect(private_interfaces, reason = "other crates only call its methods")]
pub enum Sandbox {
    Bubblewrap(Bubblewrap),
    Landlock(Landlock),
}

/// What a probe has found, for a later command that cannot wait for another.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KnownSandbox {
    pub program: Utf8PathBuf,
    overlays: bool,
    traces: bool,
}

impl KnownSandbox {
    pub fn open(self) -> Result<Sandbox> {
        Bubblewrap::known(self.program, self.overlays, self.traces).map(Sandbox::Bubblewrap)
    }
}

impl Sandbox {
    /// None for Landlock, which a job trusts only after a trial on this very kernel.
    pub fn known(&self) -> Option<KnownSandbox> {
        let Self::Bubblewrap(own) = self else {
            return None;
        };
        Some(KnownSandbox {
            program: own.program.clone(),
            overlays: own.overlays,
            traces: own.traces,
        })
    }

    /// Whether the bubblewrap `program` is new enough to know about overlays.
    pub fn knows_overlays(program: &Utf8Path) -> bool {
        Bubblewrap::knows_overlays(program)
    }

    /// Starts `program` once, to prove that it can. `scratch` is a folder on the disk that builds will use.
    pub fn probe_bubblewrap(program: &Utf8Path, scratch: &Utf8Path) -> Result<Self> {
        Bubblewrap::probe(program, scratch).map(Self::Bubblewrap)
    }

    /// Each job gets a folder in `scratch`, whose name starts with `prefix`.
    pub fn probe_landlock(scratch: &Utf8Path, prefix: &'static str) -> Result<Self> {
        Landlock::probe(scratch, prefix)
            .map(Self::Landlock)
            .map_err(|why| {
                Error::machine(
                    format!("Landlock cannot seal a build: {why}"),
                    "that needs Linux 5.19, with Landlock, seccomp and ptrace allowed",
                )
            })
    }

    pub fn kind(&self) -> SandboxKind {
        match self {
            Self::Bubblewrap(_) => SandboxKind::Bubblewrap,
            Self::Landlock(_) => SandboxKind::Landlock,
        }
    }

    /// Whether this kernel lets buildmend see which programs a job runs.
    pub fn can_trace(&self) -> bool {
        !matches!(self, Self::Bubblewrap(own) if !own.traces)
    }

    /// Whether a job can be shown one folder laid over another.
    pub fn has_overlays(&self) -> bool {
        !matches!(self, Self::Bubblewrap(own) if !own.overlays)
    }

    /// Runs `job` on the caller's own terminal, with no limits, and gives its exit code.
    pub fn enter(&self, job: &Job) -> Result<i32> {
        match self {
            Self::Bubblewrap(own) => Ok(own
                .command(job, &[])?
                .args(&job.command)
                .status()?
                .code()
                .unwrap_or(128)),
            Self::Landlock(own) => own.enter(job),
        }
    }
}
