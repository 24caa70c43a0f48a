//! Experiments on one machine. Most tell their sides apart by a flag, which needs no second toolchain.

mod bisection;
mod crates;
mod libraries;
mod lifecycle;
mod sharing;
mod sides;
mod verdicts;

use std::process::Command;

use serde_json::Value;

use crate::support::{Place, Ran, run};

pub(crate) const C_SIDES: [&str; 2] = ["--from=host+cflags=-DOLD", "--to=host+cflags=-DNEW"];
const RUST_SIDES: [&str; 2] = ["--from=host", "--to=host+rustflags=--cfg=new"];

impl Place {
    /// A project with shell scripts for its build and its tests. In them, `old` and `new` say which side it is.
    pub(crate) fn sided_project(&self, name: &str, build: &str, test: &str) -> &Self {
        let script =
            |body: &str| format!("old() {{ [ $CFLAGS = -DOLD ]; }}; new() {{ ! old; }}\n{body}\n");
        self.write(&[
            (
                &format!("{name}/Makefile"),
                "all: own.o\n\t@sh build.sh\ncheck:\n\t@sh test.sh\n",
            ),
            (&format!("{name}/own.c"), ""),
            (&format!("{name}/build.sh"), &script(build)),
            (&format!("{name}/test.sh"), &script(test)),
        ])
    }

    pub(crate) fn experiment_command(
        &self,
        name: &str,
        projects: &[&str],
        options: &[&str],
    ) -> Command {
        self.write(&[("projects.txt", &projects.join("\n"))]);
        self.command(
            &[
                &[
                    "--json",
                    "experiment",
                    "run",
                    name,
                    "--projects=projects.txt",
                ],
                options,
            ]
            .concat(),
        )
    }

    pub(crate) fn run_experiment(&self, name: &str, projects: &[&str], options: &[&str]) -> Ran {
        run(&mut self.experiment_command(name, projects, options))
    }

    /// The log of the build with that id.
    pub(crate) fn log_of(&self, id: &Value) -> String {
        self.run(&["log", id.as_str().unwrap()]).exits(0).stdout
    }
}

pub(crate) fn trial_of<'v>(experiment: &'v Value, source: &str) -> &'v Value {
    experiment["trials"]
        .as_array()
        .unwrap()
        .iter()
        .find(|trial| trial["source"] == source)
        .unwrap()
}

fn attempts(trial: &Value) -> &[Value] {
    trial["attempts"].as_array().unwrap()
}
