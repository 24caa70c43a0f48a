//! Runs a configure script past its errors, as `make -k` does for a build, to learn all that it would stop for.
//!
//! It runs a copy whose exits only leave a mark. What that configures is never built.

use std::sync::LazyLock;

use buildmend_model::transcript::in_source;
use buildmend_model::{BuildSystem, Fix, ResolvedEnv, Result, Stage};
use buildmend_sandbox::{Depth, Job, TraceEvent};
use camino::Utf8PathBuf;
use regex::Regex;

use super::Builder;
use crate::file_trace::FileTrace;

/// With a number after it, a line of the output and a path in the trace.
const MARK: &str = "/buildmend/stop-";
/// A script may be waiting in a loop for its exit.
const MOST_STOPS: usize = 20;
const RUN: &str =
    r#"cp "$1" configure.survey; chmod +x configure.survey; shift; exec ./configure.survey "$@""#;

/// What a script did between one place where it would have stopped and the next.
#[derive(Debug)]
pub struct Stretch {
    pub log: String,
    /// The last first, each with whether it was there.
    pub paths: Vec<(Utf8PathBuf, bool)>,
}

impl Builder<'_> {
    /// Empty where the project has no such script, or that would not stop.
    pub fn survey(&self, resolved_env: &ResolvedEnv, fixes: &[Fix]) -> Result<Vec<Stretch>> {
        let folder = in_source(&self.source.subdirectory);
        let script = self
            .read_output(&folder.join("configure"))
            .and_then(|text| without_exits(&text));
        let is_usual = self.project.system == BuildSystem::Autotools
            && self
                .request
                .hook_of(&Stage::Configure.into())
                .instead
                .is_none();
        let Some(script) = script.filter(|_| is_usual) else {
            return Ok(Vec::new());
        };
        let mut command = Vec::from(["sh", "-ec", RUN, "sh"].map(String::from));
        command.push(self.workspace.helper("configure.survey", &script)?);
        command.extend(self.request_with(fixes).arguments);

        let mut trace = FileTrace::default();
        let log = self.with_a_job(resolved_env, fixes, |job| {
            let job = Job {
                command,
                folder,
                ..job
            };
            let reporter = self.provisioner.reporter.muted();
            let _slot = self
                .scheduling
                .map(|scheduling| scheduling.acquire(&reporter))
                .transpose()?;
            let mut observer = |event| {
                if let TraceEvent::AskedFor { path, .. } = event {
                    trace.observe(path);
                }
            };
            let finished = self.provisioner.sandbox()?.run_traced(
                &job,
                &reporter,
                |_| {},
                Depth::Paths,
                &mut observer,
            )?;
            trace.end_phase(&job.mounts);
            Ok(finished.text())
        })?;
        Ok(stretches(&log, &trace.latest.unwrap_or_default()))
    }
}

/// None for a script in another language than the shell's.
fn without_exits(script: &str) -> Option<String> {
    // The first is in Autoconf's `as_fn_error`. Its `(exit 1)` only sets a status.
    static EXIT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)(^|[;{&|]|\b(?:then|else|do)|\))[ \t]*(?:as_fn_exit \$as_status|exit -?[1-9]\d*)[ \t]*([;}]|$)").expect("a valid pattern")
    });
    let (first_line, rest) = script.split_once('\n')?;
    if !first_line.starts_with("#!") || !first_line.trim_end().ends_with("sh") {
        return None;
    }
    // Autoconf's opening lines try shells out, and exit to say that one will not do.
    let start = rest
        .find("\nas_fn_error ()")
        .or(rest.find("Main body of script"))
        .unwrap_or(0);
    let (opening, body) = rest.split_at(start);
    let stop = format!(
        "buildmend_stop() {{ buildmend_stops=$((${{buildmend_stops:-0}} + 1)); [ $buildmend_stops -le {MOST_STOPS} ] || exit 1; \
         [ -e {MARK}$buildmend_stops ] || printf '\\n%s\\n' {MARK}$buildmend_stops >&2; }}"
    );
    let body = EXIT.replace_all(body, "$1 buildmend_stop $2");
    Some(format!("{first_line}\n{stop}\n{opening}{body}"))
}

/// `paths` are those of the whole run, the last first.
fn stretches(log: &str, paths: &[(Utf8PathBuf, bool)]) -> Vec<Stretch> {
    let (mut all, mut lines) = (Vec::new(), String::new());
    for line in log.lines() {
        if !line.starts_with(MARK) {
            lines = lines + line + "\n";
            continue;
        }
        let before = paths.iter().skip_while(|(path, _)| path != line).skip(1);
        let own = before.take_while(|(path, _)| !path.as_str().starts_with(MARK));
        // Each path is in the trace once, where it was last asked for. What is there counts in every stretch.
        let found = paths.iter().filter(|(_, is_there)| *is_there);
        let mut paths: Vec<_> = own.filter(|(_, is_there)| !is_there).cloned().collect();
        paths.extend(found.cloned());
        all.push(Stretch {
            log: std::mem::take(&mut lines),
            paths,
        });
    }
    all
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn stops_of(script: &str) -> Vec<String> {
        let script = format!("exec 2>&1\n{}", without_exits(script).unwrap());
        let output = Command::new("sh").args(["-c", &script]).output().unwrap();
        let all = stretches(&String::from_utf8(output.stdout).unwrap(), &[]);
        all.iter()
            .map(|stretch| stretch.log.trim().into())
            .collect()
    }

    #[test]
    fn a_script_goes_on_past_each_way_to_stop() {
        let script = "#!/bin/sh\nfalse || { echo one; exit 1; }\nif true; then\n echo two\n exit 2\nfi\n\
            { echo three; { (exit 1); exit 1; }; }\ncase a in a) echo four; exit 1 ;; esac\necho 'no exit 1 here'\nexit 0";
        assert_eq!(stops_of(script), ["one", "two", "three", "four"]);
        assert!(without_exits("#!/usr/bin/perl\nexit 1;").is_none());
    }

    #[test]
    fn a_script_that_would_never_end_is_ended() {
        assert_eq!(
            stops_of("#!/bin/sh\nwhile true; do exit 1; done").len(),
            MOST_STOPS
        );
    }
}
