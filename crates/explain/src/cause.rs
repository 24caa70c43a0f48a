//! One reason why a build failed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::rules::Fields;
use crate::{Category, Fix, mask_secrets, signature};

/// One reason why a build failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    /// The kind of fault.
    pub category: Category,
    /// The bare name of the thing: `nvcc`, `cuda.h`, `libcuda.so.1`, `alsa`.
    pub subject: Option<String>,
    /// The line that states it: 1-based in the input as given, split on `\n` alone.
    pub line: u64,
    /// The one message, without wrappers.
    pub text: String,
    /// The package whose build failed, such as `cudarc 0.16.4`.
    pub owner: Option<String>,
    /// How likely this is to be the real cause.
    pub confidence: Confidence,
    /// Whether running the same build again may help.
    pub retry: bool,
    /// Equal for the same fault in different runs. It starts with a version, and compares only within it.
    pub signature: String,
    /// The id of the rule that found it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The subject as the log wrote it, where that says more: `alsa/asoundlib.h`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Whose name the subject of a missing package is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ecosystem: Option<Ecosystem>,
    /// The version that the build met.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<String>,
    /// The version that the build asked for, such as `>= 2.4`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub required: Option<String>,
    /// Environment variables that the failed step names: first those in its message, then those that it watches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    /// The source file that the message is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Whose code that is, where the log shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Whether it was the owner's build script that failed, rather than its code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_build_script: bool,
    /// How many more times the log states the same fault.
    #[serde(default)]
    pub repeats: u32,
    /// Whether a baseline run failed in the same way. `None` without a baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub novelty: Option<Novelty>,
    /// The message and a few lines around it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<ContextLine>,
    /// What to try. It is fixed text, and never comes from the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// How likely the advice and the fixes are to mend it. `None` where there are none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice_confidence: Option<Confidence>,
    /// Packages that may supply what is missing.
    #[serde(default)]
    pub fixes: Vec<Fix>,
}

impl Cause {
    /// A cause that the caller knows for certain, such as a limit that it enforced.
    pub fn new(
        category: Category,
        subject: Option<String>,
        line: u64,
        text: impl AsRef<str>,
    ) -> Self {
        let mut cause = Self {
            category,
            subject: subject.as_deref().map(mask_secrets),
            line,
            text: mask_secrets(text.as_ref()),
            owner: None,
            confidence: Confidence::High,
            retry: matches!(
                category,
                Category::Network | Category::Timeout | Category::OutOfMemory
            ),
            signature: String::new(),
            rule: None,
            path: None,
            ecosystem: None,
            found: None,
            required: None,
            variables: Vec::new(),
            file: None,
            origin: None,
            in_build_script: false,
            repeats: 0,
            novelty: None,
            context: Vec::new(),
            advice: None,
            advice_confidence: None,
            fixes: Vec::new(),
        };
        cause.signature = signature::of(&cause, &Fields::default());
        cause
    }

    /// What stands before its fixes: "try", or "likely" where they are a guess.
    pub fn verb_for_fixes(&self) -> &'static str {
        if self.advice_confidence == Some(Confidence::High) {
            "try"
        } else {
            "likely"
        }
    }

    /// The headline for a list in which the line is not quoted. With no subject, it is followed by the line.
    pub fn summary(&self) -> String {
        let line = self.text.lines().next().unwrap_or_default();
        match self.subject {
            Some(_) => self.headline(),
            None => format!("{}: {line}", self.headline()),
        }
    }

    /// A few words for a person: "missing header cuda.h, needed by the build script of cudarc 0.16.4".
    pub fn headline(&self) -> String {
        let kind = self.category.in_words();
        let mut headline = match &self.subject {
            Some(subject) if self.category.is_missing_thing() => format!("{kind} {subject}"),
            Some(subject) => format!("{kind}: {subject}"),
            None => kind.to_owned(),
        };
        match (&self.found, &self.required) {
            (Some(found), Some(required)) => {
                headline += &format!(" (found {found}, needs {required})")
            }
            (Some(found), None) => headline += &format!(" (found {found})"),
            (None, Some(required)) => headline += &format!(" (needs {required})"),
            (None, None) => {}
        }
        if let Some(owner) = &self.owner {
            headline += if self.category.is_missing_thing() {
                ", needed by "
            } else {
                ", in "
            };
            headline += if self.in_build_script {
                "the build script of "
            } else {
                ""
            };
            headline += owner;
        }
        headline
    }
}

/// A line near a cause, without wrappers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ContextLine {
    /// 1-based in the input as given.
    pub line: u64,
    /// Its text.
    pub text: String,
    /// Whether it is the cause's own message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cause: bool,
}

/// Whose code a fault is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Origin {
    /// The project that was built.
    Project,
    /// A package that it downloads or vendors.
    Dependency,
    /// A header or library of the system or the toolchain.
    System,
}

/// How a cause compares with the baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Novelty {
    /// No baseline run is known to have failed in this way.
    New,
    /// A baseline run failed in the same way.
    AlreadyFailing,
}

/// How likely a cause is to be the real one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Confidence {
    /// A guess.
    Low,
    /// Likely, though other lines compete with it.
    Medium,
    /// Seldom wrong.
    High,
}

impl Confidence {
    /// Its name in JSON: `low`, `medium` or `high`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

impl fmt::Display for Confidence {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// The namespace that a missing package's name belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Ecosystem {
    /// A `.pc` file's name.
    PkgConfig,
    /// A name given to `find_package`.
    Cmake,
    /// A Python module.
    Python,
    /// A Perl module.
    Perl,
    /// An Autoconf macro.
    Autoconf,
    /// Another language's module.
    Other,
}
