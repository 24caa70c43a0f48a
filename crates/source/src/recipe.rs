//! A recipe as its author wrote it. The comments on the fields are its manual: they become the JSON schema.

use std::collections::BTreeMap;
use std::str::FromStr;

use buildmend_model::{
    Action, Error, Expectations, Fix, Hook, Origin, Patch, Request, Result, Source, Toolchain,
    names,
};
use camino::{Utf8Path, Utf8PathBuf};
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Deserialize;

use buildmend_host::text::{parse_toml, read_users_file};

/// Says what buildmend cannot detect about a build. Paths are relative to the recipe.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    source: SourceSection,
    #[serde(default)]
    build: BuildSection,
    /// Packages to add from the first round on, each a name with optional versions: `zlib`, `numpy>=2`, `fmt=11`.
    #[serde(default)]
    packages: Packages,
    /// Variables for the sealed phases.
    #[serde(default)]
    env: BTreeMap<String, Scalar>,
    /// Versions to hold dependencies at, by name, without adding them.
    #[serde(default)]
    pins: Pins,
    /// Commands around or in place of a sealed phase, by the phase's name.
    #[serde(default)]
    phases: BTreeMap<String, PhaseSection>,
    #[serde(default)]
    wheel: WheelSection,
}

/// Text, a whole number, or true or false. A fraction needs quotes, since 12.10 would be read as 12.1.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "a variable's value is text in quotes, a whole number, true or false"
)]
pub(crate) enum Scalar {
    Text(String),
    Number(i64),
    Flag(bool),
}

impl Scalar {
    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
        }
    }
}

/// Where the project comes from.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SourceSection {
    /// As for `buildmend build`: a folder, an archive, a URL, `crate:NAME@VERSION` or `pypi:NAME==VERSION`.
    location: String,
    /// The hash of the archive, or of the folder's files, as a record gives it in `project.sha256`.
    sha256: Option<String>,
    /// The folder within the source that holds the project.
    subdirectory: Option<String>,
    /// Files to apply in order, with `patch -p1` at the top of the source.
    #[serde(default)]
    patches: Vec<String>,
}

/// As the options of `buildmend build`, which win over these.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct BuildSection {
    /// `cargo`, `python`, `cmake`, `meson`, `autotools`, `make`, `qmake`, `scons`, `waf`, `imake`, `makemaker` or `script`.
    system: Option<String>,
    /// A shell command that builds the project, in place of a build system.
    command: Option<String>,
    /// `host`, `debian:SUITE` or `root:PATH`.
    base: Option<String>,
    /// Such as `gcc=14` and `python=3.13`.
    toolchains: Vec<String>,
    /// `build`, `test`, `check`, `clippy` or `doc`.
    mode: Option<String>,
    /// Features that must be on, such as `cuda` or `webp`.
    with: Vec<String>,
    /// For the build tool, before any that follow `--`.
    arguments: Vec<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(crate) struct Packages {
    conda_forge: Vec<String>,
    debian: Vec<String>,
    pypi: Vec<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(crate) struct Pins {
    conda_forge: BTreeMap<String, String>,
    pypi: BTreeMap<String, String>,
    /// Exact versions, for a project with no lockfile of its own.
    cargo: BTreeMap<String, String>,
}

/// Shell commands, run with `sh -e` in the project's folder, with the network off.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PhaseSection {
    before: Option<String>,
    instead: Option<String>,
    after: Option<String>,
}

/// What a Python project's wheel must be.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WheelSection {
    name: Option<String>,
    version: Option<String>,
    /// The modules that must import; by default, the wheel's top-level ones.
    imports: Option<Vec<String>>,
}

impl Recipe {
    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }

    /// The request that the recipe at `path` stands for.
    pub(crate) fn read(path: &Utf8Path) -> Result<Request> {
        let recipe: Self = parse_toml(path.as_str(), &read_users_file(path)?)?;
        recipe
            .resolve(path.parent().unwrap_or(path))
            .map_err(|error| match error {
                Error::Input(_) => error.reworded(|message| format!("in {path}: {message}")),
                other => other,
            })
    }

    fn resolve(self, folder: &Utf8Path) -> Result<Request> {
        let mut request = Request::new(value("source.location", &self.source.location)?);
        request.sha256 = self
            .source
            .sha256
            .map(|hash| hash.trim_start_matches("sha256:").to_lowercase());
        if request
            .sha256
            .as_ref()
            .is_some_and(|hash| !names::is_sha256(hash))
        {
            return Err(invalid(
                "source.sha256",
                "a SHA-256 hash is 64 hexadecimal digits",
            ));
        }
        if matches!(request.source, Source::Url(_)) && request.sha256.is_none() {
            return Err(invalid(
                "source.sha256",
                "an archive that is downloaded needs its hash",
            ));
        }
        request.subdirectory = self.source.subdirectory.map(Utf8PathBuf::from);
        let patch = |name: String| {
            Ok(Patch {
                text: read_users_file(&folder.join(&name))?,
                name,
            })
        };
        request.patches = self
            .source
            .patches
            .into_iter()
            .map(patch)
            .collect::<Result<_>>()?;

        request.system = self
            .build
            .system
            .map(|text| one_of("build.system", &text))
            .transpose()?;
        request.base = self
            .build
            .base
            .map(|text| value("build.base", &text))
            .transpose()?
            .unwrap_or_default();
        request.mode = self
            .build
            .mode
            .map(|text| one_of("build.mode", &text))
            .transpose()?
            .unwrap_or_default();
        let toolchains = self
            .build
            .toolchains
            .iter()
            .map(|text| value::<Toolchain>("build.toolchains", text));
        request.toolchains = toolchains.collect::<Result<_>>()?;
        request.with = self
            .build
            .with
            .iter()
            .map(|name| name.trim().to_lowercase())
            .collect();
        request.arguments = self.build.arguments;
        request.command = self.build.command.map(|text| text.replace("\r\n", "\n"));

        request.given = given(self.packages, self.pins, self.env)?;
        let hook = |PhaseSection {
                        before,
                        instead,
                        after,
                    }| {
            // A recipe saved on Windows must not hand the shell its carriage returns.
            let [before, instead, after] = [before, instead, after]
                .map(|script| script.map(|text| text.replace("\r\n", "\n")));
            Hook {
                before,
                instead,
                after,
            }
        };
        request.hooks = self
            .phases
            .into_iter()
            .map(|(name, section)| (name, hook(section)))
            .collect();
        request.expect = Expectations {
            name: self.wheel.name,
            version: self.wheel.version,
            imports: self.wheel.imports,
        };
        Ok(request.anchored_at(folder))
    }
}

pub(crate) fn given(
    packages: Packages,
    pins: Pins,
    env: BTreeMap<String, Scalar>,
) -> Result<Vec<Fix>> {
    let mut fixes = if packages.conda_forge.is_empty() {
        Vec::new()
    } else {
        buildmend_provision::library_variables()
    };
    for (origin, specs) in [
        (Origin::CondaForge, packages.conda_forge),
        (Origin::Debian, packages.debian),
        (Origin::Pypi, packages.pypi),
    ] {
        fixes.extend(
            specs
                .iter()
                .map(|spec| Fix::package_from_spec(origin, spec)),
        );
    }
    for (origin, pins) in [
        (Origin::CondaForge, pins.conda_forge),
        (Origin::Pypi, pins.pypi),
        (Origin::Cargo, pins.cargo),
    ] {
        fixes
            .extend(pins.iter().map(|(name, versions)| {
                Fix::pin(origin, name, &names::plain_constraint(versions))
            }));
    }
    fixes.extend(
        env.into_iter()
            .map(|(name, value)| Fix::env(&name, &value.into_text())),
    );
    match fixes.iter().find(|fix| !fix.is_well_formed()) {
        Some(odd) => Err(invalid(
            &name_in(odd),
            "that is not a name with versions, or with a value",
        )),
        None => Ok(fixes),
    }
}

/// What the recipe calls it.
fn name_in(fix: &Fix) -> String {
    match &fix.action {
        Action::Install(spec) | Action::Pin(spec) => spec.name.clone(),
        Action::SetVariable(variable) => variable.name.clone(),
        other => other.to_string(),
    }
}

pub(crate) fn value<T: FromStr<Err = String>>(key: &str, text: &str) -> Result<T> {
    text.trim()
        .parse()
        .map_err(|why: String| invalid(key, &why))
}

fn one_of<T: ValueEnum>(key: &str, text: &str) -> Result<T> {
    T::from_str(text.trim(), true).map_err(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let names: Vec<String> = values.map(|value| value.get_name().into()).collect();
        invalid(key, &format!("it is one of {}", names.join(", ")))
    })
}

fn invalid(key: &str, why: &str) -> Error {
    Error::input(
        format!("`{key}`: {why}"),
        "correct the recipe; `buildmend schema` prints every key with its meaning",
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_package_is_refused_or_keeps_its_name_and_versions(spec in r" ?(a|é|-|\[x\]){1,2} ?(=|==|>=|~=|!)? ?(1|\.|\*|,<| |=){0,4}") {
            let packages = Packages { pypi: vec![spec.clone()], ..Packages::default() };
            if let Ok(fixes) = given(packages, Pins::default(), BTreeMap::new()) {
                let plain = |text: &str| text.replace([' ', '='], "");
                prop_assert_eq!(plain(&fixes[0].as_package().unwrap().written_with("")), plain(&spec));
            }
        }
    }
}
