//! Compares the age of the user's files with that of the tools in the sandbox.

use std::sync::{Arc, PoisonError};

use buildmend_facts::Reading;
use buildmend_model::transcript::in_source;
use buildmend_model::{Fix, ResolvedEnv, Result, Source};
use camino::Utf8PathBuf;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, Zoned};

use super::Builder;
use crate::age::{self, NewFiles, ToolRelease, Trees};

impl Builder<'_> {
    /// Whether workarounds may be used with no regard to the age of any file.
    pub(super) fn allows_any_workaround(&self) -> bool {
        self.request.workarounds || !self.source.is_a_folder()
    }

    /// Why some of what was `read` may be newer than `program`. None if it is all older.
    pub fn newer_than(
        &self,
        program: &str,
        read: &[Reading],
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Result<Option<String>> {
        let Some(new_files) = self.files_newer_than(program, resolved_env, fixes)? else {
            return Ok(Some(format!(
                "buildmend cannot tell whether the code is older than this {program}"
            )));
        };
        let new_file = read.iter().find_map(|reading| match reading {
            Reading::Compile(file) if new_files.is_of_the_project(file) => {
                new_files.read_with(file)
            }
            Reading::Compile(_) | Reading::AllCode => new_files.any_code(),
            Reading::BuildFiles(message) => new_files.build_file(message),
        });
        Ok(new_file.map(|file| format!("{file} is newer than {}", new_files.tool)))
    }

    /// The files that were changed since `program` came out. `cc` stands for whichever compiler the build uses.
    /// None where the source is no folder, or the program's release cannot be told.
    fn files_newer_than(
        &self,
        program: &str,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Result<Option<Arc<NewFiles>>> {
        let program = if program == "cc" {
            self.compiler()
        } else {
            program.into()
        };
        let mut known = self
            .new_files
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(new_files) = known.get(&program) {
            return Ok(new_files.clone());
        }
        let job = self
            .build_env
            .environment(resolved_env, fixes)?
            .job([program.as_str(), "--version"]);
        let output = self
            .provisioner
            .sandbox()?
            .run(&job, &self.provisioner.reporter)?
            .text();
        let release = ToolRelease::read(program.file_name().unwrap_or_default(), &output);
        let mut new_files = None;
        if let (Some(release), Source::Path(folder)) = (release, &self.source.exact) {
            let original = folder
                .ancestors()
                .nth(self.source.depth_of_the_folder)
                .unwrap_or(folder);
            let trees = Trees {
                original,
                copy: &self.workspace.source(),
                project: &self.source.subdirectory,
            };
            new_files = Some(Arc::new(NewFiles::since(release, trees, self.provisioner)?));
        }
        known.insert(program, new_files.clone());
        Ok(new_files)
    }

    /// The day of the source's last change. None if that is so recent that nothing can have moved on since.
    pub(super) fn day_of_old_code(&self) -> Option<Date> {
        let of_its_files = Timestamp::from_second(self.project.epoch).ok();
        let mut time = self.source.released.or(of_its_files)?;
        if let Source::Path(folder) = &self.source.exact
            && folder.is_dir()
        {
            let trees = Trees {
                original: folder.ancestors().nth(self.source.depth_of_the_folder)?,
                copy: &self.workspace.source(),
                project: &self.source.subdirectory,
            };
            time = age::last_commit(trees, self.provisioner).unwrap_or(time);
        }
        let day = time.to_zoned(TimeZone::UTC).date();
        let recent = Zoned::now().date().saturating_sub(6.months());
        // Only a tool sets a date as early as that.
        (day.year() > 1980 && day < recent).then_some(day)
    }

    fn compiler(&self) -> Utf8PathBuf {
        if let Some([chosen, _]) = &self.build_env.chosen_compilers {
            return chosen.clone();
        }
        let latest = self.activity.latest_compiles.front();
        latest
            .and_then(|(_, compile)| compile.program.file_name())
            .unwrap_or("cc")
            .into()
    }

    /// The sources that must also compile without repair's flags. A flag that old code needs reaches every compile, and
    /// would else hide a mistake in a new file.
    pub(super) fn sources_to_check(
        &self,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Result<Vec<Utf8PathBuf>> {
        let has_flags = fixes.iter().any(Fix::adds_flags);
        if !self.checks_new_code || !has_flags || self.allows_any_workaround() {
            return Ok(Vec::new());
        }
        let Some(new_files) = self.files_newer_than("cc", resolved_env, fixes)? else {
            return Ok(Vec::new());
        };
        Ok(new_files
            .sources()
            .into_iter()
            .map(|source| in_source(source))
            .collect())
    }
}
