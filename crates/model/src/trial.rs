//! What came of one project under both toolchains. The names of these fields are a promise.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Category;

/// In the order in which people want to read them.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Regressed,
    Fixed,
    FailsDifferently,
    Flaky,
    Inconclusive,
    Broken,
    SameFail,
    SamePass,
    Skipped,
}

impl Verdict {
    pub const ALL: [Self; 9] = [
        Self::Regressed,
        Self::Fixed,
        Self::FailsDifferently,
        Self::Flaky,
        Self::Inconclusive,
        Self::Broken,
        Self::SameFail,
        Self::SamePass,
        Self::Skipped,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Regressed => "regressed",
            Self::Fixed => "fixed",
            Self::FailsDifferently => "fails-differently",
            Self::Flaky => "flaky",
            Self::Inconclusive => "inconclusive",
            Self::Broken => "broken",
            Self::SameFail => "same-fail",
            Self::SamePass => "same-pass",
            Self::Skipped => "skipped",
        }
    }

    /// Whether the two sides were compared at all.
    pub fn is_a_comparison(self) -> bool {
        !matches!(self, Self::Inconclusive | Self::Broken | Self::Skipped)
    }
}

/// How many trials have each verdict. One that no trial has is left out.
pub type Counts = BTreeMap<Verdict, u64>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// As its list wrote it.
    pub source: String,
    pub verdict: Verdict,
    /// The builds that were compared.
    pub from: Option<String>,
    pub to: Option<String>,
    /// The round of each that was compared, from 1, where repair went on after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_round: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to_round: Option<usize>,
    /// Every build of this trial, in the order made.
    pub attempts: Vec<String>,
    /// The package that failed: a dependency, or the project itself.
    pub root: Option<String>,
    /// The failure that the verdict rests on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Blame>,
    /// Why it has this verdict, in a few words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The tests that fail on either side, those that the verdict rests on first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_tests: Vec<String>,
    /// The packages that repair added by name, each as `name (origin)`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<String>,
    /// Repair's other fixes, such as flags and pins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_fixes: Vec<String>,
    /// The revision of the `debian:` base that both sides stood on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_revision: Option<String>,
    #[serde(default)]
    pub seconds: f64,
}

impl Trial {
    /// One that ended before anything was built.
    pub fn unbuilt(source: &str, verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            verdict,
            from: None,
            to: None,
            from_round: None,
            to_round: None,
            attempts: Vec::new(),
            root: None,
            cause: None,
            reason: Some(reason.into()),
            failed_tests: Vec::new(),
            repairs: Vec::new(),
            other_fixes: Vec::new(),
            base_revision: None,
            seconds: 0.0,
        }
    }

    /// `repaired with zlib1g-dev (Debian)`. None if it took no fix.
    pub fn repairs_in_words(&self) -> Option<String> {
        let fixes = [self.repairs.as_slice(), &self.other_fixes].concat();
        if fixes.is_empty() {
            return None;
        }
        Some(format!("repaired with {}", fixes.join(", ")))
    }
}

/// A cause, and where in the store its line is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Blame {
    pub category: Category,
    pub subject: Option<String>,
    pub text: String,
    pub signature: String,
    pub build: String,
    /// From 1.
    pub round: usize,
    /// From 1, in that round's log.
    pub line: u64,
}

/// The trials of one verdict that share a root and a signature.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub root: String,
    /// That of its first trial.
    pub cause: Blame,
    pub count: u64,
    /// The position of its first trial.
    #[serde(skip)]
    pub position: u64,
}
