//! A command to run, the world that it sees, and how it ended.

use std::collections::BTreeMap;

use buildmend_model::{Limit, Limits};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

/// Every job has this user and group, whoever started it.
pub const USER_ID: u32 = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mount {
    ReadOnly {
        from: Utf8PathBuf,
        at: Utf8PathBuf,
    },
    Writable {
        from: Utf8PathBuf,
        at: Utf8PathBuf,
    },
    /// `upper` laid over `lower`, read-only. Needs overlays.
    Overlaid {
        lower: Utf8PathBuf,
        upper: Utf8PathBuf,
        at: Utf8PathBuf,
    },
    /// `from`, with every write kept aside in `changes`. Read-only where there are no overlays.
    CopyOnWrite {
        from: Utf8PathBuf,
        changes: Utf8PathBuf,
        at: Utf8PathBuf,
    },
    /// A device, or a folder of them, that the job may open.
    Device {
        from: Utf8PathBuf,
        at: Utf8PathBuf,
    },
    Symlink {
        target: Utf8PathBuf,
        at: Utf8PathBuf,
    },
}

impl Mount {
    pub fn read_only(from: impl Into<Utf8PathBuf>, at: impl Into<Utf8PathBuf>) -> Self {
        Self::ReadOnly { from: from.into(), at: at.into() }
    }

    pub fn writable(from: impl Into<Utf8PathBuf>, at: impl Into<Utf8PathBuf>) -> Self {
        Self::Writable { from: from.into(), at: at.into() }
    }

    /// The programs and libraries of the system whose root is `root`, and nothing else of it.
    pub fn system(root: &Utf8Path) -> Vec<Self> {
        ["usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32"]
            .iter()
            .filter_map(|name| Self::mirror(&root.join(name), Utf8Path::new("/").join(name)))
            .collect()
    }

    /// `from` as it is, read-only: a link stays a link, so that it never leads out of an image. None if it is absent.
    pub fn mirror(from: &Utf8Path, at: Utf8PathBuf) -> Option<Self> {
        match from.read_link_utf8() {
            Ok(target) => Some(Self::Symlink { target, at }),
            Err(_) => (from.is_dir() || from.is_file()).then(|| Self::read_only(from, at)),
        }
    }

    pub fn at(&self) -> &Utf8Path {
        match self {
            Self::ReadOnly { at, .. }
            | Self::Writable { at, .. }
            | Self::Overlaid { at, .. }
            | Self::CopyOnWrite { at, .. }
            | Self::Device { at, .. }
            | Self::Symlink { at, .. } => at,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub command: Vec<String>,
    pub folder: Utf8PathBuf,
    /// Laid on an empty root, the shallowest first. Of two at one place, the later is seen.
    pub mounts: Vec<Mount>,
    pub variables: BTreeMap<String, String>,
    /// Variables that may hold a login, such as a proxy's address. They stay off every command line.
    #[serde(skip)]
    pub private_variables: BTreeMap<String, String>,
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
            network: false,
            limits: Limits::default(),
        }
    }

    /// The same world with `command` in it, or else a shell.
    pub fn for_a_person(mut self, command: &[String], is_interactive: bool) -> Self {
        // The sandbox is cut off from the caller's terminal so that it cannot type into it. `script` gives it its own.
        const INTERACTIVE: &str = r#"export SHELL=$(command -v bash || echo /bin/sh)
            command -v script >/dev/null && exec script -qec "$SHELL" /dev/null; exec "$SHELL" -i"#;
        self.command = match command {
            [] if is_interactive => ["/bin/sh", "-c", INTERACTIVE].map(String::from).to_vec(),
            [] => vec!["/bin/sh".into()],
            command => command.to_vec(),
        };
        self.variables.extend(std::env::var("TERM").ok().filter(|_| is_interactive).map(|name| ("TERM".into(), name)));
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// As a shell reports it: 128 and up for a signal.
    Exited(i32),
    Stopped(Limit),
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    /// Standard output and standard error, in the order written.
    pub log: Vec<u8>,
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_memory: u64,
}

impl Finished {
    /// Stands for a step that ran no job.
    pub fn at_once(exit_code: i32, log: &str) -> Self {
        Self { ending: Ending::Exited(exit_code), log: log.into(), seconds: 0.0, cpu_seconds: 0.0, peak_memory: 0 }
    }

    pub fn passed(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.log).into_owned()
    }
}
