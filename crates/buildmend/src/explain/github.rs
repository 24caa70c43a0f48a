//! Gets the logs of a run, a job or a pull request through `gh`, which knows the user's login.

use std::fs::File;
use std::io::{self, Seek};
use std::process::{Command, Stdio};

use buildmend_model::text::one_line;
use buildmend_model::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::output;

const PAGE: usize = 100;
/// A broken matrix fails in much the same way everywhere.
const MOST_JOBS: usize = 30;
const FAILURES: [&str; 2] = ["failure", "timed_out"];

#[derive(Debug, PartialEq)]
pub(super) struct Address {
    host: String,
    repository: String,
    what: What,
}

#[derive(Debug, PartialEq)]
enum What {
    Run { id: u64, attempt: Option<u64> },
    Job { run: u64, id: u64 },
    PullRequest(u64),
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    #[serde(default)]
    workflow_id: u64,
    name: Option<String>,
    event: Option<String>,
    head_branch: Option<String>,
    conclusion: Option<String>,
}

impl Run {
    /// Only the latest run of a series counts. A push and a pull request each start their own, on other code.
    fn series(&self) -> (u64, Option<String>, Option<String>) {
        (
            self.workflow_id,
            self.event.clone(),
            self.head_branch.clone(),
        )
    }

    fn title(&self) -> String {
        match &self.name {
            Some(name) => format!("run {} ({})", self.id, one_line(name, 100)),
            None => format!("run {}", self.id),
        }
    }
}

#[derive(Deserialize)]
struct Runs {
    workflow_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    conclusion: Option<String>,
}

impl Job {
    fn ended_as(&self, conclusions: &[&str]) -> bool {
        self.conclusion
            .as_deref()
            .is_some_and(|conclusion| conclusions.contains(&conclusion))
    }
}

pub(super) struct JobLog {
    pub(super) name: String,
    /// By GitHub's own word.
    pub(super) has_failed: bool,
    pub(super) log: File,
    /// The same job's, from the last good run before.
    pub(super) baseline: Option<File>,
}

#[derive(Default)]
pub(super) struct Fetched {
    pub(super) logs: Vec<JobLog>,
    /// Failures that have no log to explain them.
    pub(super) unreadable: Vec<Error>,
    /// Whether a run has yet to end.
    pub(super) is_unfinished: bool,
}

impl Address {
    /// None if it is no address at all.
    pub(super) fn parse(text: &str) -> Option<Result<Self>> {
        let rest = text
            .strip_prefix("https://")
            .or_else(|| text.strip_prefix("http://"))?;
        let parts: Vec<&str> = rest
            .split(['?', '#'])
            .next()?
            .trim_end_matches('/')
            .split('/')
            .collect();
        let is_plain = |name: &str| {
            name.starts_with(|c: char| c != '-')
                && name != ".."
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let parsed = || {
            let [host, owner, repository, rest @ ..] = &parts[..] else {
                return None;
            };
            let what = match rest {
                ["actions", "runs", run, "job" | "jobs", id] => What::Job {
                    run: run.parse().ok()?,
                    id: id.parse().ok()?,
                },
                ["actions", "runs", id, "attempts", attempt] => What::Run {
                    id: id.parse().ok()?,
                    attempt: Some(attempt.parse().ok()?),
                },
                ["actions", "runs", id, ..] => What::Run {
                    id: id.parse().ok()?,
                    attempt: None,
                },
                ["pull", number, ..] => What::PullRequest(number.parse().ok()?),
                _ => return None,
            };
            let host = host.trim_start_matches("www.");
            [host, owner, repository]
                .into_iter()
                .all(is_plain)
                .then(|| Self {
                    repository: format!("{owner}/{repository}"),
                    host: host.into(),
                    what,
                })
        };
        Some(parsed().ok_or_else(|| {
            let hint = "give one like https://github.com/OWNER/REPO/actions/runs/ID or …/pull/NUMBER; download any other log first";
            Error::input("that is not the address of a run, a job or a pull request on GitHub", hint)
        }))
    }

    pub(super) fn logs(&self, with_baselines: bool) -> Result<Fetched> {
        let mut fetched = Fetched::default();
        let mut cancelled = Vec::new();
        'runs: for run in self.runs()? {
            let jobs = match self.what {
                What::Job { id, .. } => vec![self.json(&format!("actions/jobs/{id}"))?],
                What::Run { attempt, .. } => those_that_failed(self.jobs(run.id, attempt)?),
                What::PullRequest(_) => those_that_failed(self.jobs(run.id, None)?),
            };
            if jobs.is_empty() {
                match run.conclusion.as_deref() {
                    // The run's conclusion is that of its latest attempt.
                    _ if matches!(self.what, What::Run { attempt: Some(_), .. }) => {}
                    Some("failure" | "timed_out" | "startup_failure") => fetched.unreadable.push(Error::input(
                        format!("{} failed outside its jobs, so it has no log", run.title()),
                        "its page on GitHub gives the reason, which is often a mistake in the workflow's file",
                    )),
                    Some("action_required") | None => fetched.is_unfinished = true,
                    Some(_) => {}
                }
                continue;
            }
            let mut good = Vec::new();
            if with_baselines {
                // Logs expire, and a baseline only helps.
                good = self.jobs_of_the_last_good(&run).unwrap_or_default();
            }
            for job in jobs {
                if fetched.logs.len() + fetched.unreadable.len() >= MOST_JOBS {
                    output::note(&format!(
                        "More jobs failed than these {MOST_JOBS}; give a job's own address for another."
                    ));
                    break 'runs;
                }
                match self.job_log(&job, &good) {
                    Ok(log) => fetched.logs.push(log),
                    Err(error) if job.ended_as(&["cancelled"]) => cancelled.push((job.name, error)),
                    Err(error) => fetched.unreadable.push(error),
                }
            }
        }
        // A job that was cancelled before it started has no log.
        for (name, error) in cancelled {
            if fetched.logs.is_empty() && fetched.unreadable.is_empty() {
                fetched.unreadable.push(error);
            }
            output::note(&format!(
                "The job `{}` was cancelled, and GitHub gives no log of it.",
                one_line(&name, 100)
            ));
        }
        Ok(fetched)
    }

    fn job_log(&self, job: &Job, good: &[Job]) -> Result<JobLog> {
        let log = self.log(job.id)?;
        let has_failed = !job.ended_as(&["success", "skipped", "neutral"]);
        let same = good
            .iter()
            .find(|other| other.name == job.name && has_failed);
        let baseline = same.and_then(|other| self.log(other.id).ok());
        Ok(JobLog {
            name: job.name.clone(),
            has_failed,
            log,
            baseline,
        })
    }

    fn runs(&self) -> Result<Vec<Run>> {
        let number = match self.what {
            What::Run { id, .. } | What::Job { run: id, .. } => {
                return Ok(vec![self.json(&format!("actions/runs/{id}"))?]);
            }
            What::PullRequest(number) => number,
        };
        let request: serde_json::Value = self.json(&format!("pulls/{number}"))?;
        let commit: String = request["head"]["sha"]
            .as_str()
            .unwrap_or_default()
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .collect();
        let mut runs = Vec::new();
        for page in 1..=10 {
            let path = format!("actions/runs?head_sha={commit}&per_page={PAGE}&page={page}");
            runs.extend(self.json::<Runs>(&path)?.workflow_runs);
            if runs.len() < page * PAGE {
                break;
            }
        }
        // A skipped run, as when a label is added, does not make up for the failure before it.
        runs.retain(|run| run.conclusion.as_deref() != Some("skipped"));
        runs.sort_by_key(|run| (run.series(), std::cmp::Reverse(run.id)));
        runs.dedup_by_key(|run| run.series());
        runs.retain(|run| run.conclusion.as_deref() != Some("success"));
        Ok(runs)
    }

    fn jobs(&self, run: u64, attempt: Option<u64>) -> Result<Vec<Job>> {
        #[derive(Deserialize)]
        struct Page {
            jobs: Vec<Job>,
        }
        let (attempt, mut all) = (
            attempt
                .map(|number| format!("/attempts/{number}"))
                .unwrap_or_default(),
            Vec::new(),
        );
        for page in 1..=10 {
            all.extend(
                self.json::<Page>(&format!(
                    "actions/runs/{run}{attempt}/jobs?per_page={PAGE}&page={page}"
                ))?
                .jobs,
            );
            if all.len() < page * PAGE {
                break;
            }
        }
        Ok(all)
    }

    /// Of the same branch, if it has had one lately.
    fn jobs_of_the_last_good(&self, run: &Run) -> Result<Vec<Job>> {
        let mut good = self
            .json::<Runs>(&format!(
                "actions/workflows/{}/runs?status=success&per_page=30",
                run.workflow_id
            ))?
            .workflow_runs;
        good.retain(|other| other.id != run.id);
        let last = good.iter().max_by_key(|other| {
            (
                other.id < run.id,
                other.head_branch == run.head_branch,
                other.id,
            )
        });
        last.map_or(Ok(Vec::new()), |last| self.jobs(last.id, None))
    }

    fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        serde_json::from_reader(io::BufReader::new(self.get(path, &[])?)).map_err(|error| {
            Error::machine(
                format!("GitHub's answer for {path} cannot be read: {error}"),
                "download the log, and explain that",
            )
            .with_source(error)
        })
    }

    fn log(&self, job: u64) -> Result<File> {
        let (path, flag) = (
            format!("actions/jobs/{job}/logs"),
            "--allow-escape-sequences",
        );
        // A newer `gh` asks for a flag that an older one refuses.
        self.get(&path, &[]).or_else(|error| {
            if error.to_string().contains(flag) {
                self.get(&path, &[flag])
            } else {
                Err(error)
            }
        })
    }

    fn get(&self, path: &str, flags: &[&str]) -> Result<File> {
        let mut file = tempfile::tempfile()?;
        let mut command = Command::new("gh");
        command
            .args(["api", &format!("repos/{}/{path}", self.repository)])
            .args(flags)
            .env("GH_HOST", &self.host);
        let ran = command
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .output()
            .map_err(|error| {
                Error::machine(
                    format!("cannot run gh, which fetches the logs: {error}"),
                    "install GitHub's CLI, or download the log and explain that",
                )
                .with_source(error)
            })?;
        if !ran.status.success() {
            let said = one_line(
                &buildmend_explain::mask_secrets(&String::from_utf8_lossy(&ran.stderr)),
                300,
            );
            return Err(Error::input(
                format!("gh cannot get {path}: {said}"),
                "check the address and `gh auth status`; logs also expire",
            ));
        }
        file.rewind()?;
        Ok(file)
    }
}

/// A job that runs out of time is only marked as cancelled, but so are the neighbours of one that fails.
fn those_that_failed(jobs: Vec<Job>) -> Vec<Job> {
    let wanted: &[&str] = if jobs.iter().any(|job| job.ended_as(&FAILURES)) {
        &FAILURES
    } else {
        &["cancelled"]
    };
    jobs.into_iter()
        .filter(|job| job.ended_as(wanted))
        .collect()
}

#[cfg(test)]
#[test]
fn addresses_are_read_as_a_browser_shows_them() {
    let what = |path: &str| {
        Address::parse(&format!("https://github.com/{path}"))
            .unwrap()
            .ok()
            .map(|address| address.what)
    };
    assert_eq!(
        what("a/b.rs/actions/runs/7/job/9?pr=3#step:4:1"),
        Some(What::Job { run: 7, id: 9 })
    );
    assert_eq!(
        what("a/b/actions/runs/7/attempts/2/"),
        Some(What::Run {
            id: 7,
            attempt: Some(2)
        })
    );
    assert_eq!(what("a/b/pull/3/checks"), Some(What::PullRequest(3)));
    assert!(
        ["", "a/b", "a/../pull/3", "{owner}/b/pull/3", "a/b/pull/x"]
            .into_iter()
            .all(|path| what(path).is_none())
    );
}
