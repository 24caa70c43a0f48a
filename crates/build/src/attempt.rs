//! What one round did.

use std::collections::BTreeMap;
use std::ops::Range;

use buildmend_downloads::Refusal;
use buildmend_model::transcript::REMARK;
use buildmend_model::{Download, FeatureOff, Phase, PhaseOutcome, Plan, Shortfall, Work};
use camino::Utf8PathBuf;

/// One round's phases, as they went.
#[derive(Debug, Default)]
pub struct Attempt {
    pub phases: Vec<Phase>,
    pub log: Vec<u8>,
    /// The variables of its sealed phases.
    pub env: BTreeMap<String, String>,
    pub failure: Option<Failure>,
    pub work: Work,
    pub plan: Plan,
    pub downloads: Vec<Download>,
    /// What its phases asked for in vain, and the submodules that are empty.
    pub refused: Vec<Refused>,
    /// None until the project is compiled, or a feature that was asked for is seen to be off.
    pub features_off: Option<Vec<FeatureOff>>,
    /// Those of them that were asked for.
    pub wanted_off: Vec<FeatureOff>,
    /// The paths of the system that its last phase asked for, the last first, each with whether it was there.
    pub paths: Option<Vec<(Utf8PathBuf, bool)>>,
    /// The `-I` directories of the compiles that failed, as the sandbox saw them.
    pub include_folders: Vec<Utf8PathBuf>,
    /// Where the latest phase's output is in the log.
    pub(crate) latest_output: Range<usize>,
}

/// Something that a build had to do without, since buildmend did not download it.
#[derive(Debug, Clone)]
pub struct Refused {
    /// None for a submodule whose commit is not known.
    pub refusal: Option<Refusal>,
    pub submodule: Option<Utf8PathBuf>,
    /// The line of the log that says so.
    pub line: u64,
    pub text: String,
}

impl Attempt {
    /// Adds a line of buildmend's own to the log, and gives its number.
    pub(crate) fn remark(&mut self, text: &str) -> u64 {
        self.log.extend(format!("{REMARK}{text}\n").as_bytes());
        self.log.iter().filter(|&&byte| byte == b'\n').count() as u64
    }

    /// Fails the latest phase, whose command succeeded.
    pub fn fall_short(&mut self, shortfall: Shortfall, why: &str) {
        self.remark(why);
        if let Some(phase) = self.phases.last_mut() {
            phase.outcome = PhaseOutcome::Failed;
            phase.shortfall = Some(shortfall);
            self.failure = Some(Failure {
                phase: phase.clone(),
                output: self.latest_output.clone(),
            });
        }
    }
}

#[derive(Debug)]
pub struct Failure {
    pub phase: Phase,
    /// Where the phase's output is in the log. After a limit or a shortfall, the next line says so.
    pub output: Range<usize>,
}
