//! Collects the evidence of a failed round: its log, its trace, and the files that it left.

use std::collections::BTreeMap;

use buildmend_explain::{Origin, components};
use buildmend_facts::{FailedPhase, Observation, Output, Symptom};
use buildmend_host::files;
use buildmend_model::plan::BUILD_FOLDER;
use buildmend_model::transcript::{SOURCE_FOLDER, in_source};
use buildmend_model::{
    Category, Cause, Fix, Layer, Phase, PhaseKind, PhaseName, ResolvedEnv, Round, Stage, Used,
};
use buildmend_provision::cuda;
use camino::Utf8Path;

use super::Builder;
use crate::activity::language_of;
use crate::attempt::Attempt;
use crate::commands::Command;
use crate::paths::normalised;

/// How far from an error a log may name the source that was being compiled, or the file that was being linked.
const REACH: usize = 60;
/// Where builds put what they download, each in a folder of its own.
const DOWNLOADED: [&str; 2] = ["_deps/", "subprojects/"];

impl Builder<'_> {
    /// `attempt` and `round` are the latest. None if it passed.
    pub fn observe(
        &self,
        attempt: Attempt,
        round: &Round,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Option<Observation> {
        let (failed, passed) = attempt.failure.as_ref().and(attempt.phases.split_last())?;
        let log = String::from_utf8_lossy(&attempt.log).into_owned();
        let (lines, commands) = (Vec::from_iter(log.split('\n')), self.failed_commands());
        let mut symptoms = Vec::new();
        for cause in &round.causes {
            symptoms.push(Symptom {
                command: command_behind(cause, &lines, &commands).map(summary_of),
                ..self.symptom(cause.clone(), &failed.name)
            });
        }
        let jobs = self.jobs(fixes);
        let is_make = failed.kind() == PhaseKind::Build
            && failed.command.first().is_some_and(|first| first == "make");
        let conda = resolved_env.layer(Layer::Conda);
        Some(Observation {
            passed: passed.iter().map(|phase| phase.name.clone()).collect(),
            failed: FailedPhase {
                name: failed.name.clone(),
                is_a_fetch: failed.network,
                limit: failed.limit,
                shortfall: failed.shortfall,
                was_hindered: round.is_hindered_by_the_sandbox(),
            },
            side_log: self
                .side_log(failed, attempt.folder.as_deref())
                .unwrap_or_default(),
            built: self.count_what_was_built(),
            started: self.activity.sources.len() as u64,
            made: if is_make && jobs > 1 {
                self.names_of_new_files()
            } else {
                Vec::new()
            },
            packages: resolved_env
                .additions()
                .map(|package| package.name.clone())
                .collect(),
            versions: self.versions(resolved_env),
            cuda: resolved_env.cuda.clone(),
            has_nvcc: resolved_env
                .cuda
                .as_ref()
                .is_some_and(|cuda| cuda.own_root.is_some() || cuda::has_the_compiler(conda)),
            has_cuda_packages: cuda::is_among(conda),
            jobs,
            seconds: round.seconds(),
            output: Output {
                log,
                symptoms,
                paths: attempt.paths,
            },
        })
    }

    /// What the latest round's files say of `cause`, which is of the phase `failed`.
    pub fn symptom(&self, cause: Cause, failed: &PhaseName) -> Symptom {
        Symptom {
            command: None,
            own_file: self.own_file(&cause).map(|own| own.to_string()),
            interpreter: self.missing_interpreter(&cause),
            dependency: self.dependency_behind(&cause, failed),
            generator: cause
                .file
                .as_deref()
                .and_then(|file| self.generator_of(&self.file_named(file)?)),
            cause,
        }
    }

    fn versions(&self, resolved_env: &ResolvedEnv) -> BTreeMap<String, String> {
        let mut versions = resolved_env.toolchains.clone();
        versions.insert("glibc".into(), self.build_env.glibc_version());
        if let Some(cuda) = &resolved_env.cuda {
            versions.insert("cuda".into(), cuda.release.clone());
        }
        if let Some(python) = &self.build_env.python {
            versions.extend(python.installed.clone());
        }
        for (lockfile, text) in self.lockfiles.all() {
            if lockfile.name.ends_with("build-requirements.txt") {
                let pins = text
                    .split_whitespace()
                    .filter_map(|word| word.split_once("=="));
                versions.extend(pins.map(|(name, version)| (name.into(), version.into())));
            }
        }
        versions.retain(|id, _| components::with_id(id).is_some());
        versions
    }

    pub(super) fn failed_commands(&self) -> Vec<&Command> {
        let all = self.activity.commands.native.iter();
        all.filter(|command| self.workspace.lacks(&command.output))
            .collect()
    }

    fn count_what_was_built(&self) -> u64 {
        let outputs = self.activity.commands.outputs.iter();
        let made = outputs.filter(|output| self.workspace.has(output)).count();
        // Cargo starts on a crate only when all that it depends on is built.
        let sources = self.activity.sources.iter();
        let crates = sources
            .filter(|source| language_of(source) == Some(Used::Rust))
            .count();
        (made + crates) as u64
    }

    /// `folder` is where it ran, if that is not the project's directory.
    fn side_log(&self, failed: &Phase, folder: Option<&Utf8Path>) -> Option<String> {
        if !failed.name.is(Stage::Configure) {
            return None;
        }
        let paths = [
            in_source(folder.unwrap_or(&self.source.subdirectory)).join("config.log"),
            format!("{BUILD_FOLDER}/meson-logs/meson-log.txt").into(),
            format!("{BUILD_FOLDER}/CMakeFiles/CMakeConfigureLog.yaml").into(),
        ];
        paths.iter().find_map(|path| self.read_output(path))
    }

    /// A copy that the project keeps among its own files does not count.
    fn dependency_behind(&self, cause: &Cause, failed: &PhaseName) -> Option<String> {
        if let PhaseName::OfRequirement(name, _) = failed {
            return Some(name.clone());
        }
        let (root, project) = self.source_folder();
        if let Some(file) = cause.file.as_deref().map(Utf8Path::new) {
            let within = file
                .strip_prefix(SOURCE_FOLDER)
                .map_or_else(|_| project.join(file), Into::into);
            if files::contained(&root, within).is_some() {
                return None;
            }
        }
        if cause.origin == Some(Origin::Dependency) && cause.owner.is_some() {
            return cause.owner.clone();
        }
        let place = cause.file.as_deref().unwrap_or(&cause.text);
        let (_, within) = DOWNLOADED
            .iter()
            .find_map(|folder| place.split_once(folder))?;
        let (name, _) = within.split_once('/')?;
        Some(
            name.trim_end_matches("-src")
                .trim_end_matches("-build")
                .into(),
        )
    }
}

/// The one of `failed` that printed `cause`. Jobs print in any order, so it is known by the files that the log names.
fn command_behind<'c>(
    cause: &Cause,
    lines: &[&str],
    failed: &[&'c Command],
) -> Option<&'c Command> {
    let place = usize::try_from(cause.line).ok()?.min(lines.len());
    let is_of_the_linker = cause
        .rule
        .as_deref()
        .is_some_and(|rule| rule.starts_with("ld-"));
    if is_of_the_linker {
        let links: Vec<&Command> = failed
            .iter()
            .copied()
            .filter(|command| command.links)
            .collect();
        let is_named_in = |line: &str, command: &Command| {
            let mut words = line.split([' ', ']', '[']);
            words.any(|word| !word.is_empty() && command.output.ends_with(word))
        };
        // make names the target after the errors, and Ninja before.
        let of_make = lines[place..].iter().find(|line| line.contains("*** ["));
        let of_ninja = lines[..place]
            .iter()
            .rfind(|line| line.starts_with("FAILED: "));
        let named = of_ninja
            .or(of_make)
            .and_then(|line| links.iter().find(|command| is_named_in(line, command)));
        return named.or(links.first()).copied();
    }
    if !matches!(
        cause.category,
        Category::CompileError | Category::MissingHeader
    ) {
        return None;
    }
    let before = lines[place.saturating_sub(REACH)..place].iter().rev();
    let includers = before.filter_map(|line| {
        let rest = line
            .trim_start()
            .trim_start_matches("In file included ")
            .strip_prefix("from ")?;
        rest.split(':').next()
    });
    let mut files = cause.file.as_deref().into_iter().chain(includers);
    files.find_map(|file| {
        let compiles_it = |command: &&Command| {
            command
                .sources
                .contains(&normalised(&command.exec.folder.join(file)))
        };
        failed.iter().copied().find(compiles_it)
    })
}

fn summary_of(command: &Command) -> buildmend_facts::Command {
    let mut include_folders = command.include_folders();
    include_folders.retain(|folder| folder.starts_with("/usr"));
    let has_cxx = command
        .sources
        .iter()
        .any(|source| language_of(source) == Some(Used::Cxx));
    buildmend_facts::Command {
        output: command.output.clone(),
        compiles: !command.sources.is_empty(),
        is_cxx: has_cxx || command.exec.program.as_str().contains("++"),
        is_for_32_bits: command.exec.arguments.iter().any(|word| word == "-m32"),
        include_folders,
    }
}
