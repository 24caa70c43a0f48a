//! The user's own command, in their own folder: a plan of one step, which is handed back for the caller to run.

use buildmend_host::files;
use buildmend_model::{BuildSystem, Error, Event, Plan, Request, Source, Stage};
use buildmend_provision::Prerequisites;
use camino::{Utf8Path, Utf8PathBuf};

use super::cargo::Cargo;
use super::{Folder, SYSTEMS, System};
use crate::products::Product;
use crate::runner::{Flow, Halt, Runner};
use crate::workspace::Workspace;

pub(crate) struct InPlace {
    kind: BuildSystem,
    /// Those that a build of the project would get.
    needs: Prerequisites,
    /// The folder whose crates are fetched.
    cargo: Option<Utf8PathBuf>,
}

impl InPlace {
    /// A build file that cannot be read is for the command itself to complain of.
    pub(crate) fn read(folder: &Folder, cargo: Option<&Utf8Path>, request: &Request) -> Self {
        let found = SYSTEMS.into_iter().find(|(_, detect, _)| detect(folder));
        let own = match found {
            Some((kind, _, read)) if kind != BuildSystem::Cargo => {
                read(folder.clone(), request).ok()
            }
            _ => None,
        };
        let mut needs = own.map(|system| system.needs(request)).unwrap_or_default();
        // A build gets those only until `configure` is made, and the Makefiles would go on naming them.
        if found.is_some_and(|(kind, ..)| kind == BuildSystem::Autotools) {
            needs.tools.clear();
        }
        Self {
            kind: found.map_or(BuildSystem::Command, |(kind, ..)| kind),
            needs: Prerequisites {
                rust: cargo.is_some(),
                torch: false,
                compile_cache: false,
                ..needs
            },
            cargo: cargo.map(Into::into),
        }
    }
}

/// With the network on, Cargo must read only what no running command can change, so it gets a copy.
fn fetch_crates(runner: &mut Runner<'_>, folder: &Utf8Path) -> Flow {
    let root = runner.workspace.path("source");
    files::remove_tree(&root)?;
    let quiet = runner
        .provisioner
        .watched_by(runner.provisioner.reporter.muted());
    let copy = buildmend_source::obtain(&quiet, &Request::new(Source::Path(folder.into())), &root)?;
    let subdirectory = copy.subdirectory;
    let flow = Cargo::read(Folder {
        root: root.clone(),
        subdirectory,
    })?
    .fetch(runner, Stage::Fetch);
    files::remove_tree(&root)?;
    flow
}

impl System for InPlace {
    fn kind(&self) -> BuildSystem {
        self.kind
    }

    fn identity(&self) -> (Option<String>, Option<String>) {
        (None, None)
    }

    fn needs(&self, _: &Request) -> Prerequisites {
        self.needs.clone()
    }

    fn plan(&self, _: &Request) -> Plan {
        Plan::new()
    }

    fn run(&self, runner: &mut Runner<'_>) -> Flow {
        if let Some(folder) = &self.cargo {
            match fetch_crates(runner, folder) {
                Err(Halt::Error(Error::Input(problem))) => {
                    let notice = format!("no crate was fetched: {}", problem.message);
                    runner.provisioner.reporter.send(Event::Notice(&notice));
                }
                Err(Halt::Error(error)) => return Err(error.into()),
                // The command may have no need of them.
                Ok(()) | Err(Halt::Done) => {}
            }
        }
        runner.attempt.job = Some(runner.job([""; 0]));
        Err(Halt::Done)
    }

    fn products(&self, _: &Workspace) -> Vec<Product> {
        Vec::new()
    }
}
