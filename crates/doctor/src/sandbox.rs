//! Whether a sandbox starts, has overlays and a trace, and stops a job at each limit.

use buildmend_model::{Limit, Limits, Overrun, Reporter, Result, SandboxKind};
use buildmend_provision::Provisioner;
use buildmend_sandbox::{Ending, Job, Mount, Sandbox};

use super::{Check, Status};

pub(super) fn checks(provisioner: &Provisioner) -> Result<Vec<Check>> {
    let sandbox = match provisioner.sandbox() {
        Ok(sandbox) => sandbox,
        Err(error) => return Ok(vec![Check::of("sandbox", Status::Failed, Err(error))?]),
    };
    let overlays = if sandbox.has_overlays() {
        Check::ok("overlays", "they work, so repair can add Debian's packages")
    } else {
        Check::warning(
            "overlays",
            "they do not work here, so repair draws on conda-forge alone",
            "they need Linux 5.11, bubblewrap 0.11, and BUILDMEND_HOME on a local disk",
        )
    };
    let trace = if sandbox.can_trace() {
        Check::ok("trace", "it works, so builds say what they compiled")
    } else {
        Check::warning(
            "trace",
            "buildmend cannot see which programs a build runs, so it cannot count what was compiled",
            "that needs Linux 5.5, a bubblewrap that is not set-user-ID, and no other seccomp listener around it",
        )
    };
    Ok(vec![
        Check::ok(
            "sandbox",
            match sandbox.kind() {
                SandboxKind::Bubblewrap => "bubblewrap starts in a user namespace",
                SandboxKind::Landlock => {
                    "Landlock and seccomp seal builds, with no namespace, so only --base host can be used"
                }
            },
        ),
        overlays,
        trace,
        limits(sandbox, &provisioner.reporter)?,
    ])
}

fn limits(sandbox: &Sandbox, reporter: &Reporter) -> Result<Check> {
    // Should a limit not hold, this one ends the trial.
    let brief = Limits {
        seconds: Some(10.0),
        ..Limits::default()
    };
    let hog = r#"x=$(head -c 8000000 /dev/zero | tr '\0' x); sleep 60; echo "$x""#;
    let trials = [
        (
            "--memory",
            Limit::Memory,
            Limits {
                memory: Some(4 << 20),
                ..brief
            },
            hog,
        ),
        (
            "--processes",
            Limit::Processes,
            Limits {
                processes: 3,
                ..brief
            },
            "sleep 60 | sleep 60 | sleep 60",
        ),
        (
            "--timeout",
            Limit::Time,
            Limits {
                seconds: Some(0.01),
                ..brief
            },
            "sleep 60",
        ),
        (
            "--silence",
            Limit::Silence,
            Limits {
                silence: 0.01,
                ..brief
            },
            "sleep 60",
        ),
        (
            "--log-size",
            Limit::Output,
            Limits {
                log_size: 16,
                ..brief
            },
            "yes",
        ),
    ];
    let mut unheld = Vec::new();
    for (option, limit, limits, script) in trials {
        let job = Job {
            limits,
            ..Job::new(["sh", "-c", script], Mount::system("/".into()))
        };
        if sandbox.run(&job, reporter)?.ending != Ending::Stopped(Overrun::of_an_option(limit)) {
            unheld.push(option);
        }
    }
    Ok(if unheld.is_empty() {
        Check::ok(
            "limits",
            "memory, processes, time, silence and output each stopped a trial",
        )
    } else {
        Check::warning(
            "limits",
            format!("{} did not stop a trial", unheld.join(" and ")),
            "buildmend must be able to read its sandbox's /proc: use a bubblewrap that is not set-user-ID, or \
             run it under `systemd-run --user --scope -p MemoryMax=SIZE -p TasksMax=N`",
        )
    })
}
