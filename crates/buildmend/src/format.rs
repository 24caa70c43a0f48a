//! `--format`: a result as Markdown, or as GitHub Actions wants it.

use std::io::{self, Write};

use buildmend_explain::Explanation;
use buildmend_format::{github, markdown};
use buildmend_model::BuildRecord;
use camino::Utf8PathBuf;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Fits a GitHub comment
    Markdown,
    /// Annotations, with the Markdown added to $GITHUB_STEP_SUMMARY
    Github,
}

impl Format {
    pub(crate) fn build(self, build: &BuildRecord) -> io::Result<()> {
        self.print(&markdown::build(build), || {
            github::build_annotations(build, &workspace())
        })
    }

    /// Logs under their names.
    pub(crate) fn explanations(self, logs: &[(String, Explanation)]) -> io::Result<()> {
        let causes: Vec<_> = logs
            .iter()
            .map(|(name, log)| (name.as_str(), log.causes.as_slice()))
            .collect();
        self.print(&markdown::explanations(logs), || {
            github::log_annotations(&causes, &workspace())
        })
    }

    fn print(self, markdown: &str, annotations: impl FnOnce() -> String) -> io::Result<()> {
        if self == Self::Markdown {
            return io::stdout().write_all(markdown.as_bytes());
        }
        io::stdout().write_all(annotations().as_bytes())?;
        match std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
            Some(path) => writeln!(
                fs_err::File::options()
                    .create(true)
                    .append(true)
                    .open(path)?,
                "{markdown}"
            ),
            None => Ok(()),
        }
    }
}

/// The folder that annotations' paths start from.
fn workspace() -> Utf8PathBuf {
    let here = || std::env::current_dir().ok()?.try_into().ok();
    std::env::var("GITHUB_WORKSPACE")
        .ok()
        .map(Utf8PathBuf::from)
        .or_else(here)
        .unwrap_or_default()
}
