//! A rule as it is written. `docs/reference/rules.md` describes each key.

use serde::Deserialize;

use crate::{Category, Ecosystem};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleFile {
    #[serde(default)]
    pub(super) rule: Vec<Spec>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spec {
    pub(crate) id: String,
    #[serde(default)]
    pub(crate) role: Role,
    pub(crate) category: Option<Category>,
    #[serde(default)]
    pub(crate) strength: Strength,
    pub(super) pattern: Patterns,
    pub(super) unless: Option<String>,
    pub(super) after: Option<String>,
    pub(super) maybe_after: Option<String>,
    pub(super) then: Option<String>,
    pub(super) maybe_then: Option<Patterns>,
    pub(super) unless_then: Option<String>,
    pub(super) within: Option<u8>,
    pub(super) until: Option<String>,
    pub(super) follows: Option<String>,
    #[serde(default)]
    pub(super) report: Report,
    pub(super) subject: Option<String>,
    pub(super) subject_style: Option<SubjectStyle>,
    /// Whether the `required` version is the newest allowed, which a bare number would not say.
    #[serde(default)]
    pub(super) required_is_ceiling: bool,
    pub(crate) ecosystem: Option<Ecosystem>,
    pub(crate) retry: Option<bool>,
    pub(crate) advice: Option<String>,
    pub(crate) reason: Option<String>,
    #[serde(default)]
    pub(crate) covers_before: u8,
    #[serde(default)]
    pub(crate) covers_after: u8,
    #[serde(default)]
    pub(super) matches: Vec<Example>,
    #[serde(default)]
    pub(super) ignores: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a regular expression, or a list of them")]
pub(super) enum Patterns {
    One(String),
    Any(Vec<String>),
}

impl Patterns {
    pub(super) fn as_slice(&self) -> &[String] {
        match self {
            Self::One(pattern) => std::slice::from_ref(pattern),
            Self::Any(patterns) => patterns,
        }
    }
}

/// What a matching line means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    #[default]
    Cause,
    Echo,
    Noise,
    Success,
    Command,
    StepStart,
    StepPassed,
    StepFailed,
    Cleanup,
    JobPassed,
    JobFailed,
}

impl Role {
    /// Whether it gives the log its shape. A line can do that and state a cause as well.
    pub(crate) fn is_boundary(self) -> bool {
        !matches!(self, Self::Cause | Self::Echo | Self::Noise)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Strength {
    Weak,
    #[default]
    Normal,
    Strong,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Report {
    #[default]
    Pattern,
    After,
    Then,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum SubjectStyle {
    KebabCase,
    Lowercase,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a line, or a table of text, subject, found and required"
)]
pub(super) enum Example {
    Text(String),
    Checked {
        text: String,
        subject: Option<String>,
        found: Option<String>,
        required: Option<String>,
    },
}
