//! What one round did.

use std::collections::BTreeMap;
use std::ops::Range;

use buildmend_downloads::Refusal;
use buildmend_model::transcript::{REMARK, SOURCE_FOLDER};
use buildmend_model::{
    Download, FeatureOff, Limits, Phase, PhaseName, PhaseOutcome, Plan, Shortfall, Stage, Work,
};
use buildmend_sandbox::{Ending, Finished, Job};
use camino::{Utf8Path, Utf8PathBuf};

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
    /// For a command that runs in place: the world that it is to run in, and then the directory that it ran in.
    pub job: Option<Job>,
    pub(crate) folder: Option<Utf8PathBuf>,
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
    /// Stands for a command that ran in `folder` of the user's `project`. Its log names files as a build's would.
    pub fn of_a_command(
        stage: Stage,
        finished: &Finished,
        project: &Utf8Path,
        folder: &Utf8Path,
    ) -> Self {
        let text = finished
            .text()
            .replace(&format!("{project}/"), &format!("{SOURCE_FOLDER}/"));
        let finished = Finished {
            ending: finished.ending,
            refused_calls: finished.refused_calls.clone(),
            ..Finished::at_once(0, &text)
        };
        let mut attempt = Self {
            folder: Some(folder.into()),
            ..Self::default()
        };
        attempt.add_phase(
            &stage.into(),
            Vec::new(),
            false,
            &finished,
            &Limits::default(),
        );
        attempt
    }

    pub(crate) fn add_phase(
        &mut self,
        name: &PhaseName,
        command: Vec<String>,
        network: bool,
        finished: &Finished,
        limits: &Limits,
    ) {
        let log = &mut self.log;
        let first_line = log.iter().filter(|&&byte| byte == b'\n').count() as u64 + 1;
        let start = log.len();
        log.extend(&finished.log);
        if !log.ends_with(b"\n") {
            log.push(b'\n');
        }
        let output = start..log.len();
        self.latest_output = output.clone();
        let (exit_code, limit) = match finished.ending {
            Ending::Exited(code) => (Some(code), None),
            Ending::Stopped(overrun) => {
                log.extend(format!("{REMARK}{}\n", limits.why_stopped(overrun)).as_bytes());
                (None, Some(overrun.limit))
            }
        };
        let phase = Phase {
            name: name.clone(),
            outcome: if finished.passed() {
                PhaseOutcome::Passed
            } else {
                PhaseOutcome::Failed
            },
            seconds: finished.seconds,
            command,
            cpu_seconds: finished.cpu_seconds,
            peak_memory: finished.peak_memory,
            network,
            first_line,
            exit_code,
            limit,
            shortfall: None,
            cache: None,
            refused_calls: finished.refused_calls.clone(),
        };
        self.phases.push(phase.clone());
        if !finished.passed() {
            self.failure = Some(Failure { phase, output });
        }
    }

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
