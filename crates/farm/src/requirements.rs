//! What a trial needs of a machine, and whether a worker has it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use buildmend_model::{Base, Machine, Request, Source, Task, Tool, Toolchain};
use buildmend_provision::gpu;
use buildmend_provision::identity::Part;
use bytesize::ByteSize;
use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Requirements {
    version: String,
    store: String,
    arch: String,
    memory: Option<u64>,
    gpu: bool,
    /// The fingerprints of those parts of the submitter's machine that would go into the builds.
    host: BTreeMap<String, String>,
    mounts: BTreeSet<Utf8PathBuf>,
}

/// Describes this machine, but for what its worker's own options say.
pub fn this_machine() -> Machine {
    Machine {
        version: VERSION.into(),
        arch: std::env::consts::ARCH.into(),
        cores: std::thread::available_parallelism().map_or(1, Into::into),
        gpus: gpu::models(),
        host: Part::ALL
            .into_iter()
            .map(|part| (part.name().into(), part.fingerprint()))
            .collect(),
        ..Machine::default()
    }
}

impl Requirements {
    pub(crate) fn of(
        task: &Task,
        store: &str,
        arch: &str,
        mut fingerprint: impl FnMut(Part) -> String,
    ) -> Self {
        let sides = [&task.from, &task.to];
        let parts = Part::ALL
            .into_iter()
            .filter(|part| sides.iter().any(|request| may_use(request, *part)));
        Self {
            version: VERSION.into(),
            store: store.into(),
            arch: arch.into(),
            memory: task.from.limits.memory.max(task.to.limits.memory),
            gpu: task.from.gpu || task.to.gpu,
            host: parts
                .map(|part| (part.name().into(), fingerprint(part)))
                .collect(),
            mounts: mounts_of(task),
        }
    }

    /// A worker allows mounts by a trial's queue, so the trial itself may have no others.
    pub(crate) fn names_the_mounts_of(&self, task: &Task) -> bool {
        mounts_of(task).is_subset(&self.mounts)
    }

    /// Why that machine cannot run such a trial, as words to follow its name. None if it can.
    pub(crate) fn unmet_by(&self, machine: &Machine) -> Option<String> {
        let differs = |what: &str, has: &str, wanted: &str| {
            (has != wanted).then(|| format!("has {what} {has}, not {wanted}"))
        };
        let memory = self.memory.filter(|memory| *memory > machine.memory);
        let is_allowed = |folder: &Utf8Path| {
            machine
                .mounts
                .iter()
                .any(|allowed| folder.starts_with(allowed))
                && folder
                    .components()
                    .all(|part| part != Utf8Component::ParentDir)
        };
        let host = || {
            self.host.iter().find_map(|(part, wanted)| {
                let has = machine.host.get(part).map_or("none", String::as_str);
                let way = if part == "base" {
                    "--base debian:bookworm"
                } else {
                    "a pinned --toolchain"
                };
                Some(format!(
                    "{} ({way} is the same everywhere)",
                    differs(&format!("the host {part}"), has, wanted)?
                ))
            })
        };
        differs("buildmend", &machine.version, &self.version)
            .or_else(|| differs("the store", &machine.store, &self.store))
            .or_else(|| differs("the architecture", &machine.arch, &self.arch))
            .or_else(|| {
                memory.map(|memory| format!("has less than {} of memory", ByteSize(memory)))
            })
            .or_else(|| (self.gpu && machine.gpus.is_empty()).then(|| "has no GPU".into()))
            .or_else(host)
            .or_else(|| {
                self.mounts
                    .iter()
                    .find(|path| !is_allowed(path))
                    .map(|path| format!("has no --allow-mount {path}"))
            })
    }
}

fn mounts_of(task: &Task) -> BTreeSet<Utf8PathBuf> {
    [&task.from, &task.to]
        .into_iter()
        .flat_map(|side| side.mounts.iter().chain(&side.python))
        .cloned()
        .collect()
}

/// Whether that part of the machine could go into the build. A project that is not at hand may be of any kind.
fn may_use(request: &Request, part: Part) -> bool {
    let may_hold = |names: &[&str]| match &request.source {
        Source::Path(folder) if folder.is_dir() && request.subdirectory.is_none() => {
            names.iter().any(|name| folder.join(name).exists())
        }
        Source::Crate { .. } => names.contains(&"Cargo.toml"),
        _ => true,
    };
    let names_a_rust = |toolchain: &Toolchain| match toolchain {
        Toolchain::Rustup(_) | Toolchain::Pin(Tool::Rust, _) => true,
        Toolchain::Path(folder) => folder.join("bin/rustc").is_file(),
        Toolchain::Host | Toolchain::Pin(..) => false,
    };
    let is_on_host = request.base == Base::Host;
    match part {
        Part::Base => is_on_host,
        Part::Cc => {
            is_on_host
                && request
                    .pinned(Tool::Gcc)
                    .or(request.pinned(Tool::Clang))
                    .is_none()
        }
        Part::Python => {
            let is_named = request.pinned(Tool::Python).is_some() || request.python.is_some();
            is_on_host && !is_named && may_hold(&["pyproject.toml", "setup.py", "setup.cfg"])
        }
        Part::Rust => {
            !request.toolchains.iter().any(names_a_rust)
                && may_hold(&["Cargo.toml", "pyproject.toml", "setup.py"])
        }
    }
}

impl fmt::Display for Requirements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = [self.arch.clone()]
            .into_iter()
            .chain(self.memory.map(|memory| ByteSize(memory).to_string()))
            .chain(self.gpu.then(|| "a GPU".into()))
            .chain(
                self.host
                    .keys()
                    .map(|part| format!("the submitter's {part}")),
            )
            .chain(self.mounts.iter().map(ToString::to_string));
        f.write_str(&words.collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use buildmend_model::Method;

    use super::*;

    fn requirements(source: &str, change: impl Fn(&mut Request)) -> Requirements {
        let mut request = Request::new(source.parse().unwrap());
        change(&mut request);
        let method = Method::default();
        let task = Task {
            experiment: String::new(),
            position: 0,
            retries: 0,
            source: source.into(),
            from: request.clone(),
            to: request,
            method,
        };
        Requirements::of(&task, "s3://farm", "x86_64", |_| "ours".into())
    }

    fn machine() -> Machine {
        let host = Part::ALL
            .into_iter()
            .map(|part| (part.name().into(), "ours".into()))
            .collect();
        let (version, store, arch) = (VERSION.into(), "s3://farm".into(), "x86_64".into());
        Machine {
            version,
            store,
            arch,
            memory: 8 << 30,
            host,
            mounts: vec!["/opt/cuda".into()],
            ..Machine::default()
        }
    }

    #[test]
    fn only_the_parts_of_the_host_that_a_build_could_use_must_match() {
        let parts = |requirements: Requirements| requirements.host.into_keys().collect::<Vec<_>>();
        assert_eq!(
            parts(requirements("pypi:a", |_| {})),
            ["base", "cc", "python", "rust"]
        );
        assert_eq!(
            parts(requirements("crate:a", |_| {})),
            ["base", "cc", "rust"]
        );
        let on_debian = |request: &mut Request| request.base = Base::Debian("bookworm".into());
        assert_eq!(parts(requirements("crate:a", on_debian)), ["rust"]);
        let pinned = requirements("crate:a", |request| {
            on_debian(request);
            request.toolchains.push("rust=1.80".parse().unwrap());
        });
        assert!(parts(pinned).is_empty());
    }

    #[test]
    fn each_lack_is_named() {
        let why = |change: fn(&mut Request)| {
            requirements("crate:a", change)
                .unmet_by(&machine())
                .unwrap_or_default()
        };
        assert_eq!(why(|request| request.limits.memory = Some(8 << 30)), "");
        assert_eq!(
            why(|request| request.limits.memory = Some(9 << 30)),
            "has less than 9.0 GiB of memory"
        );
        assert_eq!(why(|request| request.gpu = true), "has no GPU");
        assert_eq!(
            why(|request| request.mounts.push("/opt/cuda/12".into())),
            ""
        );
        assert_eq!(
            why(|request| request.mounts.push("/opt/cuda/..".into())),
            "has no --allow-mount /opt/cuda/.."
        );

        let plain = requirements("crate:a", |_| {});
        let why = |other: Machine| plain.unmet_by(&other).unwrap();
        assert_eq!(
            why(Machine {
                arch: "aarch64".into(),
                ..machine()
            }),
            "has the architecture aarch64, not x86_64"
        );
        assert!(
            why(Machine {
                version: "0.0.1".into(),
                ..machine()
            })
            .starts_with("has buildmend 0.0.1")
        );
        assert!(
            why(Machine {
                host: BTreeMap::new(),
                ..machine()
            })
            .starts_with("has the host base none, not ours")
        );
    }
}
