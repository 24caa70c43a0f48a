//! Turns the edits that repair asks for into one patch to the source. Only a round applies it, to its own copy.

use buildmend_facts::{Edit, Place};
use buildmend_model::transcript::SOURCE_FOLDER;
use buildmend_model::{Fix, Patch, ResolvedEnv, Result};
use buildmend_patch::renames::{self, Scope};
use buildmend_patch::{Draft, build_files, fix_its};
use camino::{Utf8Path, Utf8PathBuf};

use super::Builder;
use crate::paths::normalised;
use crate::project_files::{self, is_a_build_file, is_code};

impl Builder<'_> {
    /// The patch of `fixes`, with `edits` besides. None if they change nothing.
    pub fn patch(
        &self,
        edits: &[Edit],
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Result<Option<Patch>> {
        let (root, project) = self.source_folder();
        let Ok(mut draft) = Draft::new(&root, fixes.iter().find_map(Fix::as_patch)) else {
            return Ok(None);
        };
        let all = project_files::list(&root);
        let find = |printed: &str| file_among(&all, project, printed);
        let own = all.iter().filter(|file| file.starts_with(project));
        let steering = own
            .clone()
            .filter(|file| is_a_build_file(file) || matches!(file.extension(), Some("sh" | "py")));
        for edit in edits {
            match edit {
                Edit::Renames {
                    component,
                    version,
                    errors,
                } => {
                    let errors: Vec<_> = errors
                        .iter()
                        .filter_map(|Place { file, line }| Some((find(file)?, *line)))
                        .collect();
                    // Of Python, only what lies beside the build's own script is likely to be run by it.
                    let is_a_script = |file: &Utf8Path| {
                        file.extension() == Some("py") && file.parent() == Some(project)
                    };
                    let mut files: Vec<Utf8PathBuf> = own
                        .clone()
                        .filter(|file| is_code(file) || is_a_script(file))
                        .cloned()
                        .collect();
                    files.extend(errors.iter().map(|(file, _)| file.clone()));
                    files.sort();
                    files.dedup();
                    // A change to what a generator wrote would be lost when that next runs.
                    files.retain(|file| self.generator_of(file).is_none());
                    renames::apply(
                        &mut draft,
                        &Scope {
                            files: &files,
                            errors: &errors,
                        },
                        component,
                        version.as_deref(),
                    );
                }
                Edit::Include { header, place } => {
                    if let Some(file) = find(&place.file) {
                        draft.include(&file, header, place.line);
                    }
                }
                Edit::FixIts(output) => {
                    let options = ["-fsyntax-only", "-fdiagnostics-parseable-fixits"];
                    if let Some((_, said)) =
                        self.probe_with(output, &options, resolved_env, fixes)?
                    {
                        fix_its::apply(&mut draft, &said, find);
                    }
                }
                Edit::RunCython => self.run_cython_again(&mut draft, &all, resolved_env, fixes)?,
                Edit::OldestArchitecture(oldest) => {
                    for file in steering.clone() {
                        build_files::raise_architectures(&mut draft, file, *oldest);
                    }
                }
                Edit::OldestStandard(oldest) => {
                    for file in steering.clone() {
                        build_files::raise_standard(&mut draft, file, *oldest);
                    }
                }
            }
        }
        Ok(draft.finish(!project.as_str().is_empty()))
    }

    /// The file of the source that a compiler has called `printed`.
    pub(super) fn file_named(&self, printed: &str) -> Option<Utf8PathBuf> {
        let (root, project) = self.source_folder();
        let file = within_the_source(project, printed)?;
        root.join(&file).is_file().then_some(file)
    }
}

fn within_the_source(project: &Utf8Path, printed: &str) -> Option<Utf8PathBuf> {
    let path = normalised(&Utf8Path::new(SOURCE_FOLDER).join(project).join(printed));
    Some(path.strip_prefix(SOURCE_FOLDER).ok()?.into())
}

/// A compiler may have run in any directory, so a relative name also stands for the one file that ends with it.
fn file_among(all: &[Utf8PathBuf], project: &Utf8Path, printed: &str) -> Option<Utf8PathBuf> {
    if let Some(file) = within_the_source(project, printed).filter(|file| all.contains(file)) {
        return Some(file);
    }
    let ending = normalised(printed.trim_start_matches("./").into());
    let mut alike = all
        .iter()
        .filter(|file| ending.is_relative() && file.ends_with(&ending));
    alike.next().filter(|_| alike.next().is_none()).cloned()
}
