//! The options of `uv sync`, and which of them each of uv's commands gets.

use camino::Utf8PathBuf;

use crate::Indexes;

const WHAT: &str = "What to install";
const LOCK: &str = "The lock";

#[derive(Debug, Clone, Default, clap::Args)]
pub struct SyncOptions {
    /// The Python for the environment: a version or a path
    #[arg(short = 'p', long, value_name = "PYTHON")]
    python: Option<String>,
    /// Sync the project in this folder
    #[arg(long, value_name = "DIR")]
    pub(super) project: Option<Utf8PathBuf>,
    /// Change to this folder first
    #[arg(long, value_name = "DIR")]
    pub(super) directory: Option<Utf8PathBuf>,
    /// Sync the active environment, and not the project's .venv
    #[arg(long)]
    pub(super) active: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Include this extra; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = WHAT)]
    extra: Vec<String>,
    /// Include all extras
    #[arg(long, help_heading = WHAT)]
    all_extras: bool,
    /// Exclude this extra from --all-extras; may be repeated
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    no_extra: Vec<String>,
    /// Include this dependency group; may be repeated
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    group: Vec<String>,
    /// Include all dependency groups
    #[arg(long, help_heading = WHAT)]
    all_groups: bool,
    /// Exclude this dependency group; may be repeated
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    no_group: Vec<String>,
    /// Install only this dependency group; may be repeated
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    only_group: Vec<String>,
    /// Exclude the default groups
    #[arg(long, help_heading = WHAT)]
    no_default_groups: bool,
    /// Include the dev group
    #[arg(long, help_heading = WHAT)]
    dev: bool,
    /// Exclude the dev group
    #[arg(long, help_heading = WHAT)]
    no_dev: bool,
    /// Install only the dev group
    #[arg(long, help_heading = WHAT)]
    only_dev: bool,
    /// Sync this workspace member; may be repeated
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    package: Vec<String>,
    /// Sync all workspace members
    #[arg(long, help_heading = WHAT)]
    all_packages: bool,
    /// Install the project and its workspace members as non-editable
    #[arg(long, help_heading = WHAT)]
    no_editable: bool,
    /// Do not install the project itself
    #[arg(long, help_heading = WHAT)]
    no_install_project: bool,
    /// Do not install workspace members
    #[arg(long, help_heading = WHAT)]
    no_install_workspace: bool,
    /// Do not install packages from local folders
    #[arg(long, help_heading = WHAT)]
    no_install_local: bool,
    /// Do not install this package; may be repeated
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    no_install_package: Vec<String>,
    /// Keep installed packages that are not in uv.lock
    #[arg(long, help_heading = WHAT)]
    inexact: bool,
    /// Reinstall all packages
    #[arg(long, help_heading = WHAT)]
    reinstall: bool,
    /// Reinstall this package; may be repeated
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    reinstall_package: Vec<String>,
    /// Build this package from source; may be repeated
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    no_binary_package: Vec<String>,
    /// Build this package against the environment's packages; may be repeated
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    pub(super) no_build_isolation_package: Vec<String>,
    /// Fail if uv.lock is out of date
    #[arg(long, conflicts_with_all = ["frozen", "upgrade", "upgrade_package"], help_heading = LOCK)]
    locked: bool,
    /// Use uv.lock without checking or updating it
    #[arg(long, conflicts_with_all = ["upgrade", "upgrade_package"], help_heading = LOCK)]
    frozen: bool,
    /// Lock the newest versions of all packages
    #[arg(short = 'U', long, help_heading = LOCK)]
    upgrade: bool,
    /// Lock the newest version of this package; may be repeated
    #[arg(short = 'P', long, value_name = "NAME", help_heading = LOCK)]
    upgrade_package: Vec<String>,
    #[command(flatten)]
    pub(super) indexes: Indexes,
}

impl SyncOptions {
    pub(super) fn is_frozen(&self) -> bool {
        self.frozen || (!self.locked && is_on("UV_FROZEN"))
    }

    pub(super) fn is_locked(&self) -> bool {
        self.locked || (!self.frozen && is_on("UV_LOCKED"))
    }

    pub(super) fn python(&self) -> Option<&str> {
        self.python.as_deref()
    }

    /// Which of the lock's packages are wanted.
    pub(super) fn selecting(&self) -> Vec<String> {
        arguments(
            &[
                ("all-extras", self.all_extras),
                ("all-groups", self.all_groups),
                ("no-default-groups", self.no_default_groups),
                ("dev", self.dev),
                ("no-dev", self.no_dev),
                ("only-dev", self.only_dev),
                ("all-packages", self.all_packages),
                ("no-editable", self.no_editable),
            ],
            &[
                ("extra", &self.extra),
                ("no-extra", &self.no_extra),
                ("group", &self.group),
                ("no-group", &self.no_group),
                ("only-group", &self.only_group),
                ("package", &self.package),
            ],
        )
    }

    /// All that `uv sync` gets, but for what may change the lock.
    pub(super) fn syncing(&self) -> Vec<String> {
        let own = arguments(
            &[
                ("active", self.active),
                ("no-install-project", self.no_install_project),
                ("no-install-workspace", self.no_install_workspace),
                ("no-install-local", self.no_install_local),
                ("inexact", self.inexact),
                ("reinstall", self.reinstall),
                ("no-compile-bytecode", true),
            ],
            &[
                ("python", self.python.as_slice()),
                ("no-install-package", &self.no_install_package),
                ("reinstall-package", &self.reinstall_package),
                ("no-binary-package", &self.no_binary_package),
            ],
        );
        [own, self.selecting(), self.finding()].concat()
    }

    /// Where the project and its packages are.
    pub(super) fn finding(&self) -> Vec<String> {
        let mut all = self.indexes.for_uv();
        all.extend(
            self.project
                .iter()
                .map(|folder| format!("--project={folder}")),
        );
        all
    }

    pub(super) fn upgrading(&self) -> Vec<String> {
        arguments(
            &[("upgrade", self.upgrade)],
            &[("upgrade-package", &self.upgrade_package)],
        )
    }

    /// The packages that the command or a variable wants built from source.
    pub(super) fn built_from_source(&self) -> Vec<String> {
        let of_the_variable = std::env::var("UV_NO_BINARY_PACKAGE").unwrap_or_default();
        let mut names = self.no_binary_package.clone();
        names.extend(of_the_variable.split_whitespace().map(String::from));
        names
    }
}

fn arguments(flags: &[(&str, bool)], options: &[(&str, &[String])]) -> Vec<String> {
    let mut all = Vec::new();
    for (flag, is_on) in flags {
        if *is_on {
            all.push(format!("--{flag}"));
        }
    }
    for (option, values) in options {
        all.extend(values.iter().map(|value| format!("--{option}={value}")));
    }
    all
}

/// As uv reads its variables.
pub(super) fn is_on(variable: &str) -> bool {
    let value = std::env::var(variable).unwrap_or_default().to_lowercase();
    ["1", "true", "yes", "on", "y", "t"].contains(&value.as_str())
}
