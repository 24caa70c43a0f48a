//! A farm of a test's own, with projects that wait at a gate until the test opens it.

use std::ops::Deref;
use std::process::Command;

use buildmend_farm::Nats;
use buildmend_model::FarmStatus;
use serde_json::Value;

use super::servers::{Server, with_s3};
use crate::background::Running;
use crate::support::{Place, each, wait_until};

pub(super) struct Rig {
    pub(super) nats: Server,
    pub(super) s3: Server,
    /// The submitter's.
    pub(super) place: Place,
}

/// A worker with a home of its own.
pub(super) struct Worker {
    pub(super) process: Running,
    pub(super) place: Place,
}

impl Deref for Worker {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.process
    }
}

impl Rig {
    pub(super) fn new() -> Self {
        let place = Place::new();
        std::fs::create_dir(place.path("gates")).unwrap();
        Self {
            nats: Server::nats(&place.path("nats"), &["-js"]),
            s3: Server::s3(&place.path("s3")),
            place,
        }
    }

    pub(super) fn address(&self) -> String {
        format!("nats://127.0.0.1:{}", self.nats.port)
    }

    /// A command with the farm's keys, but not its addresses.
    pub(super) fn with_keys(&self, place: &Place, arguments: &[&str]) -> Command {
        with_s3(
            place.command(&[&["--json"], arguments].concat()),
            self.s3.port,
        )
    }

    pub(super) fn command(&self, place: &Place, arguments: &[&str]) -> Command {
        self.with_keys(
            place,
            &[
                arguments,
                &["--farm", &self.address(), "--store", "s3://farm/a folder"],
            ]
            .concat(),
        )
    }

    /// It has two trials in hand for each of `parallel`.
    pub(super) fn worker_in(
        &self,
        place: Place,
        name: &str,
        parallel: &str,
        options: &[&str],
    ) -> Worker {
        let mut command = self.command(
            &place,
            &[&["worker", "--name", name, "--parallel", parallel], options].concat(),
        );
        command.args(
            ["--min-free=1MiB"]
                .iter()
                .filter(|_| !options.concat().contains("--min-free")),
        );
        Worker {
            process: Running::start(command.arg("--allow-mount").arg(self.place.path("gates"))),
            place,
        }
    }

    pub(super) fn worker(&self, name: &str) -> Worker {
        self.worker_in(Place::new(), name, "2", &[])
    }

    /// Starts an experiment on projects that each wait for their gate, or comes back to it.
    pub(super) fn submit(&self, name: &str, projects: &[&str], options: &[&str]) -> Running {
        for project in projects
            .iter()
            .filter(|project| !self.place.path(project).exists())
        {
            let gate = self.place.path("gates").join(project);
            let script = format!(
                "echo {project} is at its gate; until [ -e {gate:?} ]; do sleep 0.1; done; echo through"
            );
            self.place.compiling_project(project, &script);
        }
        self.place
            .write(&[(&format!("{name}.txt"), &projects.join("\n"))]);
        let list = format!("--projects={name}.txt");
        let config = [
            "--from=host",
            "--to=host+cflags=-g",
            "--mount=gates",
            "--no-cache",
            "--deadline=3s",
        ];
        Running::start(&mut self.command(
            &self.place,
            &[&["experiment", "run", name, &list], &config[..], options].concat(),
        ))
    }

    pub(super) fn open(&self, gates: &[&str]) {
        gates
            .iter()
            .for_each(|gate| std::fs::write(self.place.path("gates").join(gate), "").unwrap());
    }

    #[track_caller]
    pub(super) fn wait_for(&self, condition: impl Fn(&FarmStatus) -> bool) {
        let nats = Nats::connect(&self.address()).unwrap();
        wait_until(|| nats.status().is_ok_and(|status| condition(&status)));
    }

    /// Returns once the running logs of that worker show each of the projects at its gate.
    #[track_caller]
    pub(super) fn wait_at_gates(&self, worker: &str, projects: &[&str]) {
        self.wait_for(|status| {
            let trials = || {
                status
                    .workers
                    .iter()
                    .filter(|each| each.name == worker)
                    .flat_map(|each| &each.running)
            };
            projects.iter().all(|project| {
                trials().any(|trial| trial.log.contains(&format!("{project} is at its gate")))
            })
        });
    }

    /// Each project must have passed exactly once, with both its logs here, and nothing may be left on the farm.
    #[track_caller]
    pub(super) fn ends_well(&self, submitter: Running, projects: &[&str]) {
        let result = submitter.finish().passed();
        assert_eq!(each(&result["trials"], "source"), projects);
        result["trials"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|trial| self.has_passed_once(trial));
        assert_eq!(
            Nats::connect(&self.address())
                .unwrap()
                .status()
                .unwrap()
                .queues,
            []
        );
    }

    #[track_caller]
    pub(super) fn has_passed_once(&self, trial: &Value) {
        assert_eq!(trial["verdict"], "same-pass", "{trial}");
        assert_eq!(
            trial["attempts"].as_array().unwrap(),
            &[trial["from"].clone(), trial["to"].clone()]
        );
        for side in ["from", "to"] {
            let log = self
                .place
                .run(&["log", trial[side].as_str().unwrap()])
                .exits(0)
                .stdout;
            assert!(
                log.contains(&format!(
                    "{} is at its gate\nthrough",
                    trial["source"].as_str().unwrap()
                )),
                "{log}"
            );
        }
    }
}

/// Whether the farm has an experiment, and has finished every trial of it.
pub(super) fn is_drained(status: &FarmStatus) -> bool {
    !status.queues.is_empty()
        && status
            .queues
            .iter()
            .all(|queue| queue.queued + queue.running == 0)
}
