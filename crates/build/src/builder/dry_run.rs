//! Asks make or Ninja what a failed build has yet to run, to learn which libraries its links will want.

use std::collections::BTreeSet;

use buildmend_model::{Fix, ResolvedEnv, Result, names};
use buildmend_sandbox::Job;

use super::Builder;

/// A make that calls itself may never end, if nothing is really made.
const MOST_SECONDS: f64 = 20.0;

impl Builder<'_> {
    /// As `-l` takes them, without the project's own. Empty for any other build tool.
    pub fn libraries_yet_to_link(
        &self,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Result<Vec<String>> {
        let Some(Job {
            mut command,
            folder,
            ..
        }) = self.workspace.last_job()
        else {
            return Ok(Vec::new());
        };
        let options: &[&str] = match (
            command.first().map(String::as_str),
            command.last().map(String::as_str),
        ) {
            (Some("make"), _) | (Some("cmake"), Some("-k")) => &["-n"],
            (Some("ninja" | "cmake"), _) => &["-n", "-v"],
            _ => return Ok(Vec::new()),
        };
        command.extend(options.iter().map(ToString::to_string));
        let commands = self.with_a_job(resolved_env, fixes, |mut job| {
            job.limits.seconds = Some(MOST_SECONDS);
            Ok(self
                .run_aside(Job {
                    command,
                    folder,
                    ..job
                })?
                .text())
        })?;
        let mut own = self.names_of_new_files();
        own.extend(
            self.activity
                .commands
                .outputs
                .iter()
                .filter_map(|output| Some(output.file_name()?.to_owned())),
        );
        Ok(libraries_in(&commands, &own))
    }
}

/// `own` are the names of the files that the build has made.
fn libraries_in(commands: &str, own: &[String]) -> Vec<String> {
    let links = commands.lines().filter(|line| line.contains(" -o "));
    let names: BTreeSet<&str> = links
        .flat_map(str::split_whitespace)
        .filter_map(|word| word.strip_prefix("-l"))
        .collect();
    let is_of_the_system = |name: &&str| {
        let file = format!("lib{name}.");
        names::is_package(name)
            && !commands.contains(&file)
            && !own.iter().any(|made| made.starts_with(&file))
    };
    names
        .into_iter()
        .filter(is_of_the_system)
        .map(Into::into)
        .collect()
}

#[cfg(test)]
#[test]
fn a_library_that_the_build_makes_is_not_the_systems() {
    let commands = "ar rc liblater.a a.o\nls -la\ncc -o main main.o -L. -llater -lmade -lXi -l$(X)";
    assert_eq!(libraries_in(commands, &["libmade.so".into()]), ["Xi"]);
}
