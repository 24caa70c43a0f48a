//! What a uv project says of how its packages are built.

use buildmend_host::text::{parse_toml, read_users_file, toml_at, toml_texts};
use buildmend_model::names::{self, normalised_name};
use buildmend_model::{Error, Fix, Origin, Result};
use camino::{Utf8Path, Utf8PathBuf};
use toml::{Table, Value};

use super::options::{SyncOptions, is_on};
use crate::builds::Additions;

pub(super) struct Project {
    /// The workspace's, if it is a member of one.
    root: Utf8PathBuf,
    /// `[tool.uv]`, with a `uv.toml` laid over it.
    pub(super) settings: Table,
}

impl Project {
    /// `start` is the project's folder, or one inside it.
    pub(super) fn find(start: &Utf8Path) -> Result<Self> {
        let mut found: Option<Self> = None;
        for folder in start.ancestors() {
            let file = folder.join("pyproject.toml");
            if !file.is_file() {
                continue;
            }
            let pyproject: Table = match read_toml(&file) {
                Err(_) if found.is_some() => continue,
                read => read?,
            };
            let settings = toml_at(&pyproject, "tool.uv").and_then(Value::as_table);
            let settings = settings.cloned().unwrap_or_default();
            let is_a_workspace = settings.contains_key("workspace");
            if found.is_none() || is_a_workspace {
                let root = folder.into();
                found = Some(Self { root, settings });
            }
            if is_a_workspace || folder.join("uv.lock").is_file() {
                break;
            }
        }
        let mut project = found.ok_or_else(|| {
            Error::input(
                format!("there is no pyproject.toml in {start} or above it"),
                "run it in the project's folder, or name that with --project",
            )
        })?;
        if project.root.join("uv.toml").is_file() {
            project
                .settings
                .extend(read_toml(&project.root.join("uv.toml"))?);
        }
        Ok(project)
    }

    pub(super) fn settings_file(&self) -> Utf8PathBuf {
        self.root.join("pyproject.toml")
    }

    /// Where uv will make the venv of a locked project, if nothing is there yet and no setting names another place.
    pub(super) fn absent_venv(&self, options: &SyncOptions) -> Option<Utf8PathBuf> {
        let settings = [
            "UV_PROJECT_ENVIRONMENT",
            "UV_PROJECT",
            "UV_WORKING_DIR",
            "UV_PREVIEW",
            "UV_PREVIEW_FEATURES",
        ];
        let may_be_elsewhere = options.active
            || settings.iter().any(|name| std::env::var_os(name).is_some())
            || self.settings.keys().any(|key| key.starts_with("preview"));
        let venv = self.root.join(".venv");
        (!may_be_elsewhere
            && self.root.join("uv.lock").is_file()
            && venv.symlink_metadata().is_err())
        .then_some(venv)
    }

    /// uv would run a program that `.python-version` names, outside the sandbox. It reads that path from `here`.
    pub(super) fn refuse_a_python_of_its_own(
        &self,
        start: &Utf8Path,
        here: &Utf8Path,
    ) -> Result<()> {
        let folders = start.ancestors().chain(here.ancestors());
        let pins = folders.flat_map(|folder| {
            [".python-version", ".python-versions"].map(|name| folder.join(name))
        });
        for pin in pins.filter(|pin| pin.is_file()) {
            for line in read_users_file(&pin)?.lines().map(str::trim) {
                let Ok(real) = here.join(line).canonicalize_utf8() else {
                    continue;
                };
                let is_the_projects = !line.starts_with('/')
                    || line.contains("/proc/")
                    || real.starts_with(&self.root);
                if !line.is_empty() && is_the_projects {
                    return Err(Error::input(
                        format!(
                            "{pin} names a file of the project as its Python, which would run unsealed"
                        ),
                        "name the Python with --python",
                    ));
                }
            }
        }
        Ok(())
    }

    fn is_on(&self, key: &str) -> bool {
        self.settings.get(key).and_then(Value::as_bool) == Some(true)
    }

    fn lists(&self, key: &str, more: &[String], name: &str) -> bool {
        let listed = toml_texts(&self.settings, key).unwrap_or_default();
        listed
            .iter()
            .chain(more)
            .any(|each| normalised_name(each) == name)
    }

    /// The entry for a package, in a table of the settings that is keyed by names.
    fn entry(&self, key: &str, name: &str) -> Option<&Value> {
        let mut entries = self.settings.get(key)?.as_table()?.iter();
        entries.find_map(|(own, value)| (normalised_name(own) == name).then_some(value))
    }

    pub(super) fn wants_from_source(&self, name: &str, options: &SyncOptions) -> bool {
        self.is_on("no-binary")
            || is_on("UV_NO_BINARY")
            || self.lists("no-binary-package", &options.built_from_source(), name)
    }

    pub(super) fn additions(&self, name: &str, options: &SyncOptions) -> Additions {
        let mut additions = Additions {
            sees_the_environment: self.is_on("no-build-isolation")
                || is_on("UV_NO_BUILD_ISOLATION")
                || self.lists(
                    "no-build-isolation-package",
                    &options.no_build_isolation_package,
                    name,
                ),
            ..Additions::default()
        };
        let settings = [
            self.settings.get("config-settings"),
            self.entry("config-settings-package", name),
        ];
        for (key, value) in settings
            .into_iter()
            .flatten()
            .filter_map(Value::as_table)
            .flatten()
        {
            let values = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            for text in values.iter().filter_map(Value::as_str) {
                additions.settings.push(format!("{key}={text}"));
            }
        }
        let variables = self
            .entry("extra-build-variables", name)
            .and_then(Value::as_table);
        for (variable, value) in variables.into_iter().flatten() {
            if let (true, Some(text)) = (names::is_variable(variable), value.as_str()) {
                additions.variables.insert(variable, text);
            }
        }
        let requirements = self
            .entry("extra-build-dependencies", name)
            .and_then(Value::as_array);
        for requirement in requirements.into_iter().flatten() {
            let text = requirement
                .get("requirement")
                .unwrap_or(requirement)
                .as_str();
            let must_match =
                requirement.get("match-runtime").and_then(Value::as_bool) == Some(true);
            match text.map(|text| Fix::package_from_spec(Origin::Pypi, text)) {
                Some(fix) if must_match || fix.names_package("torch") => {
                    additions.sees_the_environment = true
                }
                fix => additions.fixes.extend(fix),
            }
        }
        for text in toml_texts(&self.settings, "build-constraint-dependencies").unwrap_or_default()
        {
            if let Some(spec) = Fix::package_from_spec(Origin::Pypi, &text).spec() {
                additions
                    .fixes
                    .push(Fix::pin(Origin::Pypi, &spec.name, &spec.versions));
            }
        }
        additions
    }
}

fn read_toml(file: &Utf8Path) -> Result<Table> {
    parse_toml(file.as_str(), &read_users_file(file)?)
}

#[cfg(test)]
#[test]
fn a_packages_build_gets_what_the_project_sets_for_it() {
    let text = "config-settings = { a = '1' }\nconfig-settings-package = { Flash_Attn = { b = ['2', '3'] } }\n\
        extra-build-variables = { flash-attn = { FORCE = 'TRUE' } }\n\
        extra-build-dependencies = { flash-attn = ['ninja>=1', { requirement = 'torch', match-runtime = true }] }";
    let project = Project {
        root: "/app".into(),
        settings: text.parse().unwrap(),
    };
    let own = project.additions("flash-attn", &SyncOptions::default());
    assert!(own.sees_the_environment);
    assert_eq!(own.settings, ["a=1", "b=2", "b=3"]);
    assert_eq!(own.fixes, [Fix::package(Origin::Pypi, "ninja", ">=1")]);
    assert_eq!(Vec::from_iter(own.variables.names()), ["FORCE"]);
    let other = project.additions("six", &SyncOptions::default());
    assert!(!other.sees_the_environment && other.fixes.is_empty());
}
