//! Builds the wheels that no index has, each once, and keeps those that fail for the end.

use std::collections::BTreeMap;
use std::time::SystemTime;

use buildmend_build::wheel;
use buildmend_driver::{Built, Options};
use buildmend_host::files;
use buildmend_model::names::{self, normalised_name};
use buildmend_model::{
    BuildOptions, BuildStore, BuildSystem, Error, Event, Fix, Outcome, Problem, Result, Secrets,
    Source, mask_secrets,
};
use buildmend_provision::{Provisioner, cuda};
use buildmend_source::request_for;
use camino::Utf8PathBuf;

use crate::provenance::DirectUrl;
use crate::requirement::{DirectSource, Requirement};
use crate::uv::Release;
use crate::{BuiltWheel, Failed};

#[derive(Clone)]
pub struct BuildSettings<'a> {
    pub provisioner: &'a Provisioner,
    /// Opened only once something has to be built.
    pub store: &'a dyn Fn() -> Result<Box<dyn BuildStore>>,
    pub request: BuildOptions,
    pub options: Options,
    /// Whether a build gets its own requirements, and not the environment's packages.
    pub is_isolated: bool,
}

/// One wheel to build.
#[derive(Debug, Clone, Default)]
pub(crate) struct Order {
    /// As the user knows it.
    pub(crate) label: String,
    /// As `buildmend build` takes it.
    pub(crate) source: String,
    pub(crate) subdirectory: Option<Utf8PathBuf>,
    /// What its source's hash must be one of.
    pub(crate) hashes: Option<Vec<String>>,
    /// None for a source that was named by its place.
    pub(crate) release: Option<Release>,
    /// What the installed package is to say of its origin.
    pub(crate) direct_url: Option<DirectUrl>,
    pub(crate) uv_stamp: Option<Vec<u8>>,
    pub(crate) additions: Additions,
}

/// What one build gets beside the settings of all.
#[derive(Debug, Clone, Default)]
pub(crate) struct Additions {
    pub(crate) sees_the_environment: bool,
    pub(crate) fixes: Vec<Fix>,
    /// For the backend, each as `KEY=VALUE`.
    pub(crate) settings: Vec<String>,
    /// A project may have chosen these, so they are kept from the record, and thus from the user's shell.
    pub(crate) variables: Secrets,
    /// Whether its folder is a published source that another tool has unpacked.
    pub(crate) is_published: bool,
}

impl Order {
    pub(crate) fn of_a_release(release: &Release) -> Self {
        Self {
            label: release.to_string(),
            source: format!("pypi:{release}"),
            release: Some(release.clone()),
            ..Self::default()
        }
    }

    pub(crate) fn of_a_place(
        source: &str,
        subdirectory: Option<Utf8PathBuf>,
        editable: bool,
    ) -> Self {
        Self {
            label: Source::without_login(source),
            source: source.into(),
            direct_url: DirectUrl::of(source, subdirectory.as_deref(), editable),
            subdirectory,
            ..Self::default()
        }
    }

    /// Holds its source to the hashes that all of `requirements` allow.
    fn held_to(mut self, requirements: &[&Requirement]) -> Self {
        let Some(first) = requirements.iter().find(|each| !each.hashes.is_empty()) else {
            return self;
        };
        let listed = first
            .hashes
            .iter()
            .filter_map(|hash| hash.strip_prefix("sha256:"));
        let allowed = listed.filter(|hash| requirements.iter().all(|each| each.allows(hash)));
        self.hashes = Some(allowed.map(String::from).collect());
        self
    }

    pub(crate) fn editable_folder(&self) -> Option<Utf8PathBuf> {
        self.direct_url.as_ref()?.editable_folder()
    }
}

pub(crate) struct Builds<'a> {
    pub(crate) settings: BuildSettings<'a>,
    folder: Utf8PathBuf,
    /// Of each release that was tried. One that failed has none, so that the others can still be resolved.
    pub(crate) dependencies: BTreeMap<Release, Vec<String>>,
    pub(crate) wheels: Vec<BuiltWheel>,
    pub(crate) failed: Vec<Failed>,
    /// For each package that the user has named, the lowest version that they allow.
    pub(crate) lowest_versions: BTreeMap<String, String>,
}

impl<'a> Builds<'a> {
    pub(crate) fn new(settings: BuildSettings<'a>, folder: Utf8PathBuf) -> Self {
        Self {
            settings,
            folder,
            dependencies: BTreeMap::new(),
            wheels: Vec::new(),
            failed: Vec::new(),
            lowest_versions: BTreeMap::new(),
        }
    }

    /// `requirements` are those that name it, and may hold its source to a hash.
    pub(crate) fn release(
        &mut self,
        release: &Release,
        requirements: &[&Requirement],
    ) -> Result<Option<BuiltWheel>> {
        self.build(Order::of_a_release(release).held_to(requirements))
    }

    pub(crate) fn direct(
        &mut self,
        direct: &DirectSource,
        requirement: &Requirement,
    ) -> Result<Option<BuiltWheel>> {
        let order = Order::of_a_place(
            &direct.source,
            direct.subdirectory.clone(),
            direct.is_editable,
        );
        self.build(order.held_to(&[requirement]))
    }

    /// Its wheel joins `wheels`, or else its failure joins `failed`.
    pub(crate) fn build(&mut self, order: Order) -> Result<Option<BuiltWheel>> {
        let wheel = self.attempt(&order)?;
        if let Some(release) = order.release {
            let dependencies = wheel.iter().flat_map(|wheel| wheel.dependencies.clone());
            self.dependencies.insert(release, dependencies.collect());
        }
        self.wheels.extend(wheel.clone());
        Ok(wheel)
    }

    fn attempt(&mut self, order: &Order) -> Result<Option<BuiltWheel>> {
        let reporter = &self.settings.provisioner.reporter;
        reporter.send(Event::NextProject(&order.label));
        let started = SystemTime::now();
        let result = self.run(order);
        let warnings = result
            .as_ref()
            .map(|built| built.record.warnings())
            .unwrap_or_default();
        let (next, lacking_word) = match &result {
            Ok(built) => (built.record.next.clone(), built.for_pip.clone()),
            Err(_) => (None, None),
        };
        let stopped = result.as_ref().ok().and_then(|built| built.record.stopped);
        let (id, message, cause) = match result {
            Ok(Built { record, .. }) if record.outcome != Outcome::Passed => {
                let (cause, why) = (record.causes().first().cloned(), record.why_stopped());
                let message = cause
                    .as_ref()
                    .map_or(why.clone(), |cause| format!("{}. {why}", cause.headline()));
                (Some(record.id), message, cause)
            }
            Ok(Built { record, .. })
                if order
                    .hashes
                    .as_ref()
                    .is_some_and(|all| !all.contains(&record.project.sha256)) =>
            {
                let message = format!(
                    "its source has the hash {}, which the requirements do not list",
                    record.project.sha256
                );
                (Some(record.id), message, None)
            }
            Ok(built) => match wheel_of(&built, order, started) {
                Some(wheel) => return Ok(Some(wheel)),
                None => (
                    Some(built.record.id),
                    "its wheel has no name or version that can be read".into(),
                    None,
                ),
            },
            Err(
                Error::Input(Problem { message, hint, .. })
                | Error::Network(Problem { message, hint, .. }),
            ) => (None, mask_secrets(&format!("{message}; {hint}")), None),
            Err(error) => return Err(error),
        };
        self.failed.push(Failed {
            requirement: order.label.clone(),
            id,
            message,
            cause,
            warnings,
            stopped,
            next,
            lacking_word,
        });
        Ok(None)
    }

    fn run(&self, order: &Order) -> Result<Built> {
        let (settings, additions) = (&self.settings, &order.additions);
        let mut options = BuildOptions {
            subdirectory: order.subdirectory.clone(),
            system: Some(BuildSystem::Python),
            // The wheels are checked together, once they are all there.
            until: Some("build".into()),
            ..settings.request.clone()
        };
        options.add_package.extend_from_slice(&additions.fixes);
        options.secret_env.extend(additions.variables.clone());
        options.workarounds |= additions.is_published;
        for setting in &additions.settings {
            options.arguments.push(format!("-C{setting}"));
        }
        let mut request = request_for(&order.source, "".into(), &options)?;
        request.is_isolated = settings.is_isolated && !additions.sees_the_environment;
        request.lowest_versions.clone_from(&self.lowest_versions);
        let out = files::hash_of(&(&order.source, &request.subdirectory));
        let options = Options {
            out: Some(self.folder.join(out)),
            ..settings.options.clone()
        };
        buildmend_driver::build(
            settings.provisioner,
            (settings.store)()?.as_ref(),
            &Source::without_login(&order.source),
            request,
            &options,
        )
    }
}

fn wheel_of(built: &Built, order: &Order, started: SystemTime) -> Option<BuiltWheel> {
    let (record, delivery) = (&built.record, built.delivery.as_ref()?);
    let file = delivery.files.first()?.clone();
    let mut parts = file.file_name()?.split('-');
    let (name, version) = (normalised_name(parts.next()?), parts.next()?.to_owned());
    if !names::is_package(&name) || !names::is_version(&version) {
        return None;
    }
    let mut order = order.clone();
    if let Some(direct_url) = &mut order.direct_url {
        direct_url.settle(&record.request.source);
    }
    let (bundled, missing) = (&delivery.bundled_libraries, &delivery.missing_libraries);
    Some(BuiltWheel {
        dependencies: wheel::all_dependencies(&wheel::metadata_of(&file)?),
        bundled: bundled.iter().map(|library| library.name.clone()).collect(),
        missing: missing.iter().map(|library| library.name.clone()).collect(),
        id: record.id.clone(),
        fixes: cuda::count_fixes(&record.fixes),
        cuda: record.cuda().map(ToString::to_string),
        warnings: record.warnings(),
        patch: record.patch().map(|patch| patch.text.clone()),
        editable: None,
        order,
        started,
        name,
        version,
        file,
    })
}
