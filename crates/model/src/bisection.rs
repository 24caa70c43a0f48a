//! What a bisection varies, and what it found.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::shell::quoted;
use crate::{
    Base, Blame, ExperimentConfig, FlaggedToolchain, Mode, Origin, Replacement, Side, Source, Tool,
};

/// The one thing of which two sides have different versions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Varying {
    Tool(Tool),
    Package(Origin, String),
    /// A patch's, by its address.
    Repository(String),
}

#[derive(Debug, Clone)]
pub struct Range {
    pub varying: Varying,
    pub from: String,
    pub to: String,
    side: Side,
}

impl Range {
    /// None unless the sides are alike but for one version.
    pub fn between(from: &Side, to: &Side) -> Option<Self> {
        let versions = |side: &Side| {
            let mut side = side.clone();
            let all = side.0.iter_mut().flat_map(FlaggedToolchain::versions_mut);
            all.map(|(varying, version)| (varying, version.clone()))
                .collect::<Vec<_>>()
        };
        let ((varying, old), (_, new)) = versions(from)
            .into_iter()
            .zip(versions(to))
            .find(|(old, new)| old != new)?;
        let range = Self {
            varying,
            from: old,
            to: new,
            side: from.clone(),
        };
        (range.side_at(&range.to) == *to).then_some(range)
    }

    pub fn side_at(&self, version: &str) -> Side {
        let mut side = self.side.clone();
        let own = side
            .0
            .iter_mut()
            .flat_map(FlaggedToolchain::versions_mut)
            .filter(|(varying, _)| *varying == self.varying);
        own.for_each(|(_, own)| *own = version.into());
        side
    }

    /// The name of the library whose commits it goes through.
    pub fn library(&self) -> Option<String> {
        let Varying::Repository(repository) = &self.varying else {
            return None;
        };
        let mut patches = self.side.0.iter().flat_map(FlaggedToolchain::patches);
        let patch = patches.find(
            |patch| matches!(&patch.with, Replacement::Git { url, .. } if url == repository),
        )?;
        Some(patch.name.clone())
    }

    /// Such as `gcc=14.1.0`, or a commit.
    pub fn label(&self, version: &str) -> String {
        match &self.varying {
            Varying::Tool(tool) => format!("{}={version}", tool.name()),
            Varying::Package(Origin::Pypi, name) => format!("pypi:{name}={version}"),
            Varying::Package(_, name) => format!("conda-forge:{name}={version}"),
            Varying::Repository(_) => version.into(),
        }
    }
}

/// The names of these fields are a promise.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bisection {
    pub source: String,
    /// The library whose commits were tried, if they were commits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    pub last_good: String,
    pub first_bad: String,
    /// Those between the two, any of which may be the first: they fail otherwise, or cannot be had.
    pub skipped: Vec<String>,
    /// The package that failed.
    pub root: String,
    pub cause: Blame,
    /// In the order of their versions.
    pub steps: Vec<BisectionStep>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BisectionStep {
    pub version: String,
    /// The first line of its message, if it is a commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub result: StepResult,
    pub build: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepResult {
    Good,
    Bad,
    Skipped,
}

impl ExperimentConfig {
    /// For a project that regressed. None where the sides have no releases between them to try.
    pub fn bisect_command(&self, source: &str) -> Option<String> {
        Range::between(&self.from, &self.to)?;
        let options = &self.options;
        let source = match (source.parse(), &self.projects_folder) {
            (Ok(Source::Path(path)), Some(folder)) => {
                // Its components leave out a `./`.
                Utf8PathBuf::from_iter(folder.join(path).components()).into()
            }
            _ => source.to_owned(),
        };
        let sides = [("from", &self.from), ("to", &self.to)].into_iter();
        let mut flags: Vec<(&str, String)> = sides
            .flat_map(|(flag, side)| side.0.iter().map(move |each| (flag, each.to_string())))
            .collect();
        flags.extend(
            options
                .toolchain
                .iter()
                .map(|toolchain| ("toolchain", toolchain.to_string())),
        );
        flags.extend(
            options
                .base
                .iter()
                .filter(|base| **base != Base::Host)
                .map(|base| ("base", base.to_string())),
        );
        flags.extend(
            options
                .mode
                .filter(|mode| *mode != Mode::Build)
                .map(|mode| ("mode", mode.name().into())),
        );
        flags.extend(self.cap_lints.clone().map(|level| ("cap-lints", level)));
        flags.extend(options.command.clone().map(|command| ("command", command)));
        flags.extend(
            options
                .subdirectory
                .iter()
                .map(|folder| ("subdirectory", folder.to_string())),
        );
        flags.extend(
            options
                .env
                .iter()
                .map(|variable| ("env", variable.to_string())),
        );
        flags.extend(options.secret_env.names().map(|name| ("env", name.into())));
        flags.extend(options.with.iter().map(|feature| ("with", feature.clone())));
        flags.extend(
            options
                .allow_host
                .iter()
                .map(|host| ("allow-host", host.to_string())),
        );
        let flags: String = flags
            .iter()
            .map(|(flag, value)| format!(" --{flag} {}", quoted(value)))
            .collect();
        let arguments = options
            .arguments
            .iter()
            .map(|word| format!(" {}", quoted(word)))
            .collect::<String>();
        Some(format!(
            "buildmend bisect {}{flags}{}{arguments}",
            quoted(&source),
            if arguments.is_empty() { "" } else { " --" }
        ))
    }
}

#[cfg(test)]
#[test]
fn sides_may_differ_in_one_version_and_nothing_else() {
    let range = |from: &str, to: &str| {
        let [from, to] = [from, to]
            .map(|text| Side(text.split(' ').map(|each| each.parse().unwrap()).collect()));
        Range::between(&from, &to).map(|range| range.side_at("7").to_string())
    };
    assert_eq!(
        range("rust=1.80 gcc=12+cflags=-g", "rust=1.80 gcc=15+cflags=-g").unwrap(),
        "rust=1.80, gcc=7+cflags=-g"
    );
    assert_eq!(
        range("pypi:numpy==1.26", "pypi:numpy=2.3").unwrap(),
        "pypi:numpy=7"
    );
    assert_eq!(
        range("host+patch=a=https://x/a=v1", "host+patch=a=https://x/a=v2").unwrap(),
        "host+patch=a=https://x/a=7"
    );
    for (from, to) in [
        ("gcc=12", "clang=20"),
        ("gcc=12", "gcc=12"),
        ("gcc=12", "gcc=14+cflags=-g"),
        ("host", "rust=1.80"),
    ] {
        assert_eq!(range(from, to), None, "{from} {to}");
    }
}

#[cfg(test)]
#[test]
fn the_command_names_a_folder_by_its_plain_path() {
    let side = |text: &str| Side(vec![text.parse().unwrap()]);
    let config = ExperimentConfig {
        from: side("gcc=12"),
        to: side("gcc=14"),
        cap_lints: None,
        options: Default::default(),
        method: Default::default(),
        projects_folder: Some("/srv/projects".into()),
    };
    assert_eq!(
        config.bisect_command("./app").unwrap(),
        "buildmend bisect /srv/projects/app --from gcc=12 --to gcc=14"
    );
}
