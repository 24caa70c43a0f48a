//! A command to run, the world that it sees, and how it ended.

use std::collections::{BTreeMap, BTreeSet};

use buildmend_model::{Limits, Overrun, Secrets};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::{Mount, Neighbour};

/// Under bubblewrap, every job has this user and group, whoever started it.
pub const USER_ID: u32 = 1000;
/// What every job takes this machine to be called.
pub(crate) const HOST_NAME: &str = "buildmend";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub command: Vec<String>,
    pub folder: Utf8PathBuf,
    /// Laid on an empty root, the shallowest first. Of two at one place, the later is seen.
    pub mounts: Vec<Mount>,
    /// Paths of this machine that it must not change, though they lie in a writable mount. A mount covers each.
    #[serde(skip)]
    pub guarded: Vec<Utf8PathBuf>,
    pub variables: BTreeMap<String, String>,
    /// Variables that may hold a login, such as a proxy's address. They stay off every command line.
    #[serde(skip)]
    pub private_variables: BTreeMap<String, String>,
    /// Texts that its output must not show.
    #[serde(skip)]
    pub masked: Vec<String>,
    /// The folders of this machine that count as its use of disk.
    #[serde(skip)]
    pub scratch: Vec<Utf8PathBuf>,
    /// Whoever is to listen on its loopback.
    #[serde(skip)]
    pub neighbour: Option<Neighbour>,
    pub network: bool,
    pub limits: Limits,
}

impl Job {
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>, mounts: Vec<Mount>) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            folder: "/".into(),
            mounts,
            variables: BTreeMap::from([("PATH".into(), "/usr/bin:/bin:/usr/sbin:/sbin".into())]),
            private_variables: BTreeMap::new(),
            guarded: Vec::new(),
            masked: Vec::new(),
            scratch: Vec::new(),
            neighbour: None,
            network: false,
            limits: Limits::default(),
        }
    }

    /// Its mounts, and the kernel's description of the processors. On Arm, torch and onnxruntime abort without that.
    pub(crate) fn all_mounts(&self) -> Vec<Mount> {
        let processors = Utf8Path::new("/sys/devices/system/cpu");
        let mut mounts = self.mounts.clone();
        if processors.is_dir()
            && !mounts
                .iter()
                .any(|mount| processors.starts_with(mount.at()))
        {
            mounts.push(Mount::read_only(processors, processors));
        }
        mounts
    }

    /// Sets these variables, off every command line, and masks their values in the output.
    pub fn add_secrets(&mut self, secrets: &Secrets) {
        for (name, value) in secrets.values() {
            self.variables.remove(name);
            self.private_variables.insert(name.clone(), value.clone());
            self.masked.push(value.clone());
        }
    }

    /// The same world with `command` in it, or else a shell.
    pub fn for_a_person(mut self, command: &[String], is_interactive: bool) -> Self {
        // The sandbox is cut off from the caller's terminal so that it cannot type into it. `script` gives it its own.
        const INTERACTIVE: &str = r#"export SHELL=$(command -v bash || echo /bin/sh)
            script -qec true /dev/null >/dev/null 2>&1 </dev/null && exec script -qec "$SHELL" /dev/null; exec "$SHELL" -i"#;
        self.command = match command {
            [] if is_interactive => ["/bin/sh", "-c", INTERACTIVE].map(String::from).to_vec(),
            [] => vec!["/bin/sh".into()],
            command => command.to_vec(),
        };
        self.variables.extend(
            std::env::var("TERM")
                .ok()
                .filter(|_| is_interactive)
                .map(|name| ("TERM".into(), name)),
        );
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// As a shell reports it: 128 and up for a signal.
    Exited(i32),
    Stopped(Overrun),
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    /// Standard output and standard error, in the order written.
    pub log: Vec<u8>,
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_memory: u64,
    /// The system calls that Landlock's sandbox refused and bubblewrap would have allowed, such as `ptrace` or
    /// `socket(AF_ALG)`. Calls that common runtimes try and then do without are left out.
    pub refused_calls: BTreeSet<String>,
}

impl Finished {
    /// Stands for a step that ran no job.
    pub fn at_once(exit_code: i32, log: &str) -> Self {
        Self {
            ending: Ending::Exited(exit_code),
            log: log.into(),
            seconds: 0.0,
            cpu_seconds: 0.0,
            peak_memory: 0,
            refused_calls: BTreeSet::new(),
        }
    }

    pub fn passed(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.log).into_owned()
    }
}
