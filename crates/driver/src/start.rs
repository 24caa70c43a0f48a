//! Sets a build up, and opens its record.

use std::collections::BTreeMap;
use std::time::Instant;

use buildmend_build::{Builder, Place, Preparation, Scheduling, new_id};
use buildmend_model::{
    BuildLock, BuildRecord, BuildStore, Download, Error, Fix, Outcome, Package, Request, Result,
};
use buildmend_provision::Provisioner;
use buildmend_repair::{Setup, workarounds};

use crate::libraries;
use crate::options::Options;
use crate::run::Run;

/// What a build takes over from others.
#[derive(Debug, Clone, Copy, Default)]
pub struct Inherited<'a, 'p> {
    /// Fixes that are in force from the first round.
    pub fixes: &'a [Fix],
    /// Lockfiles to use as they are, by name.
    pub lockfiles: Option<&'a BTreeMap<String, String>>,
    /// Addresses that are to give these very bytes.
    pub downloads: &'a [Download],
    pub scheduling: Option<Scheduling<'p>>,
    /// The build that it repeats, with the very same packages.
    pub replay_of: Option<&'a BuildLock>,
    /// For the user's own command.
    pub place: Option<&'a Place>,
}

impl<'a> Run<'a> {
    pub fn start(
        provisioner: &'a Provisioner,
        build_store: &'a dyn BuildStore,
        source: &str,
        request: Request,
        inherited: Inherited<'_, 'a>,
        options: &Options,
    ) -> Result<Self> {
        let (id, started, clock) = (new_id(), jiff::Timestamp::now(), Instant::now());
        let (earlier, none) = (inherited.replay_of, BTreeMap::new());
        let libraries = libraries::of_the_side(provisioner, build_store, &request)?;
        let preparation = Preparation {
            id: &id,
            earlier,
            lockfiles: inherited.lockfiles.unwrap_or(&none),
            downloads: inherited.downloads,
            libraries: &libraries,
            max_download: options.max_download,
            scheduling: inherited.scheduling,
            compile_cache: options.compile_cache,
            remote_cache: options.remote_cache.as_ref(),
            install: options.out.is_some(),
            place: inherited.place,
        };
        let builder = Builder::prepare(provisioner, request, preparation)?;
        let mut resolved_env = match earlier {
            Some(earlier) => builder.build_env.resolve_like(&earlier.resolved_env),
            None => builder.build_env.resolve(&[])?.map_err(|why| {
                Error::input(
                    format!(
                        "the packages that were asked for cannot be installed: {}",
                        why.trim()
                    ),
                    "check their names and versions",
                )
            })?,
        };
        let is_given = |package: &&Package| {
            earlier.is_none_or(|earlier| !earlier.added.contains(&package.sha256))
        };
        let given = resolved_env.additions().filter(is_given).cloned().collect();
        let mut fixes: Vec<Fix> = inherited.fixes.iter().map(Fix::unverified).collect();
        workarounds::mark(&mut fixes);
        if earlier.is_none() && !fixes.is_empty() {
            let is_users = |fix: &Fix| {
                !fix.is_search_path()
                    && builder
                        .build_env
                        .given()
                        .iter()
                        .any(|own| own.same_target(fix))
            };
            fixes.retain(|fix| !is_users(fix));
            match builder.build_env.resolve(&fixes)? {
                Ok(with_fixes) => resolved_env = with_fixes,
                // What suits another toolchain may contradict this one, which then finds fixes of its own.
                Err(_) => fixes.retain(Fix::is_of_dependencies),
            }
        }
        let record = BuildRecord {
            id,
            source: source.into(),
            outcome: Outcome::Unfinished,
            rounds: Vec::new(),
            packages: Vec::new(),
            env: BTreeMap::new(),
            pins: Vec::new(),
            fixes,
            minimize_rounds: Vec::new(),
            work: None,
            features_off: Vec::new(),
            downloads: Vec::new(),
            stopped: None,
            fault: None,
            notes: Vec::new(),
            helped: Vec::new(),
            needed: Vec::new(),
            next: None,
            dropped: Vec::new(),
            project: builder.project.clone(),
            request: builder.request.to_stored(),
            plan: Vec::new(),
            resolved_env,
            sandbox: Some(provisioner.sandbox()?.kind()),
            lockfiles: Vec::new(),
            started,
            seconds: 0.0,
            replay_of: earlier.map(|earlier| earlier.id.clone()),
            bisection: None,
        };
        Ok(Self {
            provisioner,
            build_store,
            builder,
            record,
            given,
            libraries: libraries
                .into_iter()
                .map(|library| library.folder)
                .collect(),
            inherited_downloads: inherited.downloads.into(),
            refused_hosts: Vec::new(),
            setup: Setup::default(),
            clock,
        })
    }
}
