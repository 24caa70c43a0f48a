//! Which library's headers a name belongs with, though none of them may declare it any more.

use buildmend_host::files;
use buildmend_model::transcript::SOURCE_FOLDER;
use buildmend_model::{Fix, ResolvedEnv, Result};
use buildmend_provision::layout;
use buildmend_sandbox::Job;

use super::Builder;
use crate::commands::without_outputs;
use crate::lookups::families;

impl Builder<'_> {
    /// Of the installed headers that the code with `name` includes, the one with most names of its family.
    pub fn header_behind(
        &self,
        name: &str,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Result<Option<String>> {
        let root = self.workspace.source();
        let last_part = name.rsplit("::").next().unwrap_or(name);
        let uses_it = |source: &camino::Utf8Path| {
            let text = source
                .strip_prefix(SOURCE_FOLDER)
                .ok()
                .and_then(|file| files::read_contained(&root, file));
            text.is_some_and(|text| text.contains(last_part))
        };
        let failed = self.failed_commands();
        let compiles = self.activity.latest_compiles.iter();
        let of_its_user = compiles
            .filter(|(source, _)| uses_it(source))
            .map(|(_, exec)| exec)
            .next();
        let of_any = failed
            .iter()
            .find(|command| !command.sources.is_empty())
            .map(|command| &command.exec);
        let Some(exec) = of_its_user
            .or(of_any)
            .filter(|exec| self.workspace.has(&exec.folder))
        else {
            return Ok(None);
        };
        let mut command = without_outputs(exec);
        command.extend(["-M", "-MG"].map(String::from));
        let listed = self.with_a_job(resolved_env, fixes, |job| {
            self.run_aside(Job {
                command,
                folder: exec.folder.clone(),
                ..job
            })
        })?;
        let listed = listed.text();
        let is_installed =
            |path: &&str| path.starts_with("/usr/include/") || path.starts_with(layout::PREFIX);
        let headers: Vec<&str> = listed.split_whitespace().filter(is_installed).collect();
        self.look_up(resolved_env, fixes, |shell| {
            Ok(families::likeliest_home(name, &headers, shell))
        })
    }
}
