//! Builds the wheels that no index has, each once, and keeps those that fail for the end.

use std::collections::BTreeMap;

use buildmend_build::wheel;
use buildmend_driver::{Built, Options};
use buildmend_host::files;
use buildmend_model::names::normalised_name;
use buildmend_model::{
    BuildOptions, BuildStore, BuildSystem, Error, Event, Outcome, Problem, Result, Source,
    mask_secrets,
};
use buildmend_provision::Provisioner;
use buildmend_source::request_for;
use camino::Utf8PathBuf;

use crate::requirement::{DirectSource, Requirement};
use crate::uv::Release;
use crate::{BuiltWheel, Failed};

pub struct BuildSettings<'a> {
    pub provisioner: &'a Provisioner,
    /// Opened only once something has to be built.
    pub store: &'a dyn Fn() -> Result<Box<dyn BuildStore>>,
    pub request: BuildOptions,
    pub options: Options,
    /// Whether a build gets its own requirements, and not the environment's packages.
    pub is_isolated: bool,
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
        let wheel = self.build(
            &release.to_string(),
            &format!("pypi:{release}"),
            None,
            requirements,
        )?;
        let wheel = wheel.map(|wheel| BuiltWheel {
            release: Some(release.clone()),
            ..wheel
        });
        self.wheels.extend(wheel.clone());
        self.dependencies.insert(
            release.clone(),
            wheel
                .as_ref()
                .map(|own| own.dependencies.clone())
                .unwrap_or_default(),
        );
        Ok(wheel)
    }

    pub(crate) fn direct(
        &mut self,
        direct: &DirectSource,
        requirement: &Requirement,
    ) -> Result<Option<BuiltWheel>> {
        let label = Source::without_login(&direct.source);
        let wheel = self.build(
            &label,
            &direct.source,
            direct.subdirectory.clone(),
            &[requirement],
        )?;
        self.wheels.extend(wheel.clone());
        Ok(wheel)
    }

    fn build(
        &mut self,
        label: &str,
        source: &str,
        subdirectory: Option<Utf8PathBuf>,
        requirements: &[&Requirement],
    ) -> Result<Option<BuiltWheel>> {
        self.settings
            .provisioner
            .reporter
            .send(Event::NextProject(label));
        let result = self.run(source, subdirectory);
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
                if !requirements
                    .iter()
                    .all(|each| each.allows(&record.project.sha256)) =>
            {
                let message = format!(
                    "its source has the hash {}, which the requirements do not list",
                    record.project.sha256
                );
                (Some(record.id), message, None)
            }
            Ok(built) => match wheel_of(&built) {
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
            requirement: label.into(),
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

    fn run(&self, source: &str, subdirectory: Option<Utf8PathBuf>) -> Result<Built> {
        let BuildSettings {
            provisioner,
            store,
            request,
            options,
            is_isolated,
        } = &self.settings;
        // The wheels are checked together, once they are all there.
        let (system, until) = (Some(BuildSystem::Python), Some("build".into()));
        let mut request = request_for(
            source,
            "".into(),
            &BuildOptions {
                subdirectory,
                system,
                until,
                ..request.clone()
            },
        )?;
        request.is_isolated = *is_isolated;
        request.lowest_versions.clone_from(&self.lowest_versions);
        let out = self
            .folder
            .join(files::hash_of(&(source, &request.subdirectory)));
        let options = Options {
            out: Some(out),
            ..options.clone()
        };
        buildmend_driver::build(
            provisioner,
            store()?.as_ref(),
            &Source::without_login(source),
            request,
            &options,
        )
    }
}

fn wheel_of(built: &Built) -> Option<BuiltWheel> {
    let delivery = built.delivery.as_ref()?;
    let file = delivery.files.first()?.clone();
    let mut parts = file.file_name()?.split('-');
    let (name, version) = (normalised_name(parts.next()?), parts.next()?.to_owned());
    let is_plain =
        buildmend_model::names::is_package(&name) && buildmend_model::names::is_version(&version);
    Some(BuiltWheel {
        dependencies: wheel::all_dependencies(&wheel::metadata_of(&file).filter(|_| is_plain)?),
        bundled: delivery
            .bundled_libraries
            .iter()
            .map(|library| library.name.clone())
            .collect(),
        id: built.record.id.clone(),
        warnings: built.record.warnings(),
        patch: built.record.patch().map(|patch| patch.text.clone()),

        missing: delivery
            .missing_libraries
            .iter()
            .map(|library| library.name.clone())
            .collect(),
        release: None,
        name,
        version,
        file,
    })
}
