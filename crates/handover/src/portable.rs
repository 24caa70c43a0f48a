//! What a build's fixes come to outside the sandbox, whichever way they are handed over.

use std::collections::BTreeMap;

use buildmend_build::wheel;
use buildmend_model::plan::BUILD_FOLDER;
use buildmend_model::shell::quoted;
use buildmend_model::text::short_id;
use buildmend_model::{
    BuildLock, Fix, FlagVariable, Layer, Origin, Package, Patch, PhaseKind, Step,
};
use buildmend_provision::{compiler_programs, cuda};
use camino::Utf8Path;

pub(crate) const CONSTRAINTS: &str = "constraints.txt";
/// A script that adds repair's flags, and the directory in which it has each compiler's name.
pub(crate) const WRAPPER: &str = "compiler";
pub(crate) const WRAPPED: &str = "wrapped";
/// Tells a torch extension's script that there is a GPU. Python loads it from `PYTHONPATH`.
pub(crate) const GPU_STAND_IN: &str = "sitecustomize.py";
pub(crate) const CARGO_LOCK: &str = "Cargo.lock";

/// Stands, in a variable's value, for the folder that holds [`Portable::files`].
pub(crate) const FILES: &str = "/buildmend/files";

pub(crate) struct Portable<'e> {
    pub(crate) earlier: &'e BuildLock,
    /// The user's own and repair's.
    pub(crate) fixes: Vec<Fix>,
    /// Whether it is used where the Python is that the user named. An image and a workflow have to make their own.
    pub(crate) has_the_users_python: bool,
}

impl<'e> Portable<'e> {
    pub(crate) fn of(earlier: &'e BuildLock) -> Self {
        let fixes = [earlier.fixes.clone(), earlier.request.given.clone()].concat();
        Self {
            earlier,
            fixes,
            has_the_users_python: earlier.request.python.is_some(),
        }
    }

    /// Those that lead to the base's own toolkit, and to what conda-forge adds to that or has in its place.
    fn cuda_variables(&self) -> Vec<Fix> {
        let packages = self.earlier.resolved_env.layer(Layer::Conda);
        let own = self.own_toolkit().filter(|root| *root != "/usr");
        let added = match self.own_toolkit() {
            _ if !cuda::is_among(packages) => Vec::new(),
            Some(_) => cuda::search_paths(cuda::IN_THE_PREFIX).into(),
            None => cuda::variables(cuda::IN_THE_PREFIX, cuda::has_the_compiler(packages)),
        };
        [
            added,
            own.map(|root| cuda::variables(root.as_str(), true))
                .unwrap_or_default(),
        ]
        .concat()
    }

    fn own_toolkit(&self) -> Option<&Utf8Path> {
        self.earlier.resolved_env.cuda.as_ref()?.own_root.as_deref()
    }

    /// Whether a project may expect conda-forge's toolkit in the usual place.
    pub(crate) fn brings_nvcc(&self) -> bool {
        cuda::has_the_compiler(self.earlier.resolved_env.layer(Layer::Conda))
    }

    /// The layers from conda-forge that a plain build needs, those that must come first on `PATH` last.
    pub(crate) fn conda_layers(&self) -> Vec<(Layer, &'e [Package])> {
        let layers = [
            Layer::Tools,
            Layer::Conda,
            Layer::Python,
            Layer::Rust,
            Layer::Compilers,
        ];
        let layers = layers
            .into_iter()
            .map(|layer| (layer, self.earlier.resolved_env.layer(layer)));
        // uv only fetched for the sandbox.
        layers
            .filter(|(_, packages)| {
                packages
                    .iter()
                    .any(|package| package.requested && package.name != "uv")
            })
            .collect()
    }

    /// The build tools that the base happened to have.
    pub(crate) fn tools_of_the_base(&self) -> Vec<&'static str> {
        let resolved_env = &self.earlier.resolved_env;
        let is_the_bases = |name: &&str| {
            resolved_env.toolchains.contains_key(*name)
                && resolved_env
                    .layer(Layer::Tools)
                    .iter()
                    .all(|package| package.name != *name)
        };
        ["cmake", "ninja", "meson"]
            .into_iter()
            .filter(is_the_bases)
            .collect()
    }

    /// The recipe's, and then repair's.
    pub(crate) fn patches(&self) -> Vec<&Patch> {
        let of_repair = self.earlier.fixes.iter().filter_map(Fix::as_patch);
        self.earlier
            .request
            .patches
            .iter()
            .chain(of_repair)
            .collect()
    }

    pub(crate) fn names_from(&self, origin: Origin) -> Vec<&str> {
        self.fixes
            .iter()
            .filter_map(|fix| fix.package_from(origin))
            .map(|package| package.name.as_str())
            .collect()
    }

    /// The variables, with the sandbox's paths in them. `path` gives the folders of programs, those that come first last.
    pub(crate) fn variables(&self, path: impl Iterator<Item = String>) -> BTreeMap<String, String> {
        let mounted = self
            .earlier
            .request
            .mounts
            .iter()
            .map(|folder| format!("{folder}/bin"));
        let mut all: Vec<Fix> = path
            .chain(mounted)
            .map(|folder| Fix::env("PATH", &folder))
            .collect();
        if let Some([c, cxx]) = self
            .earlier
            .request
            .pinned_compiler()
            .map(|(tool, _)| compiler_programs(tool))
        {
            all.extend([Fix::env("CC", c), Fix::env("CXX", cxx)]);
        }
        if self.files().contains_key(CONSTRAINTS) {
            let names = [
                "PIP_CONSTRAINT",
                "PIP_BUILD_CONSTRAINT",
                "UV_BUILD_CONSTRAINT",
            ];
            all.extend(names.map(|name| Fix::env(name, &format!("{FILES}/{CONSTRAINTS}"))));
        }
        if let Some(jobs) = self.fixes.iter().find_map(Fix::as_jobs) {
            all.extend(Fix::JOB_VARIABLES.map(|name| Fix::env(name, &jobs.to_string())));
        }
        all.extend(self.earlier.request.cuda_variables());
        all.extend(self.cuda_variables());
        let wrapped = self
            .files()
            .contains_key(WRAPPER)
            .then(|| Fix::env("PATH", &format!("{FILES}/{WRAPPED}")));
        let is_there = |fix: &&Fix| self.has_the_users_python || within_their_python(fix).is_none();
        Fix::variables(
            all.iter()
                .chain(self.fixes.iter().filter(is_there))
                .chain(&wrapped),
        )
    }

    /// The directories of headers that came with the user's torch, from where that is installed.
    pub(crate) fn headers_of_torch(&self) -> Vec<&str> {
        self.earlier
            .fixes
            .iter()
            .filter_map(within_their_python)
            .collect()
    }

    /// Files that carry the pins and the flags, by name.
    pub(crate) fn files(&self) -> BTreeMap<&'static str, String> {
        let pins = |origin| {
            self.fixes
                .iter()
                .filter(move |fix| fix.is_a_pin() && fix.origin() == Some(origin))
        };
        let mut files = BTreeMap::new();
        if let Some(locked) = self.earlier.lockfiles.get("build-requirements.txt") {
            let is_pinned = |name: &str| {
                pins(Origin::Pypi).any(|pin| {
                    pin.spec()
                        .is_none_or(|spec| spec.name.eq_ignore_ascii_case(name))
                })
            };
            let versions = locked.split_whitespace().filter(|word| {
                word.split_once("==")
                    .is_some_and(|(name, _)| is_pinned(name))
            });
            files.extend(
                Some((
                    CONSTRAINTS,
                    versions.map(|word| format!("{word}\n")).collect::<String>(),
                ))
                .filter(|(_, text)| !text.is_empty()),
            );
        }
        if let Some(text) = self
            .earlier
            .lockfiles
            .get(CARGO_LOCK)
            .filter(|_| pins(Origin::Cargo).next().is_some())
        {
            files.insert(CARGO_LOCK, text.clone());
        }
        if let Some(recorded) = self.earlier.lockfiles.get(wheel::GPU_STAND_IN) {
            files.insert(GPU_STAND_IN, wheel::gpu_stand_in(recorded));
        }
        let flags = Fix::all_flags(&self.fixes);
        if flags.iter().any(|flags| !flags.is_empty()) {
            let settings = FlagVariable::ALL
                .map(FlagVariable::name)
                .into_iter()
                .zip(&flags)
                .filter(|(_, flags)| !flags.is_empty());
            let settings: String = settings
                .map(|(name, flags)| format!("{}={}\n", name.to_lowercase(), quoted(flags)))
                .collect();
            files.insert(
                WRAPPER,
                include_str!("compiler.sh").replacen("# SETTINGS\n", &settings, 1),
            );
        }
        files
    }

    /// What a shell or a conda environment cannot be given.
    pub(crate) fn what_only_scripts_carry(&self) -> Vec<String> {
        let (request, mut caveats) = (&self.earlier.request, Vec::new());
        if let names @ [_, ..] = self.names_from(Origin::Pypi).as_slice() {
            let names = names.join(" ");
            caveats.push(format!("the build imports what it does not declare: run `pip install {names}`, and build with --no-build-isolation"));
        }
        if !request.patches.is_empty() || !request.hooks.is_empty() {
            caveats.push(
                "the recipe's patches and commands are not included; the other exports carry them"
                    .into(),
            );
        }
        if self.fixes.iter().any(|fix| fix.as_patch().is_some()) {
            let id = short_id(&self.earlier.id);
            caveats.push(format!("it builds only with a patch; in the project, run `buildmend export {id} --as patch | git apply`"));
        }
        if let Some(base) = self.fixes.iter().find_map(Fix::as_base) {
            caveats.push(format!(
                "it builds only on {base}, which the Dockerfile and the workflow start from"
            ));
        }
        caveats
    }

    /// What the user must see to themselves.
    pub(crate) fn caveats(&self) -> Vec<String> {
        let (request, mut caveats) = (&self.earlier.request, Vec::new());
        caveats.extend(request.libraries.iter().map(|library| {
            format!(
                "the build had its side's own {}, which is not included",
                library.name
            )
        }));
        if !self.earlier.downloads.is_empty() {
            caveats.push("the build downloads as it goes, so it needs the network; only a lock holds those files to their hashes".into());
        }
        caveats.extend(
            request
                .secret_env
                .names()
                .map(|name| format!("set {name} yourself: its value is not recorded")),
        );
        if self.files().contains_key(WRAPPER) {
            let why = "the added flags come by PATH";
            caveats.push(format!(
                "{why}, so if the project names a compiler by its path, give it the name alone"
            ));
        }
        for path in request.local_paths() {
            let is_the_python = request
                .python
                .as_ref()
                .is_some_and(|python| *python == path);
            if !is_the_python || self.has_the_users_python {
                caveats.push(format!("the build also used {path}, which is not included"));
            }
        }
        caveats.extend(self.own_toolkit().map(|root| {
            format!("the build had the base's own CUDA at {root}, which is not included")
        }));
        caveats
    }

    /// Those of the plan that were run, but for installing a C project.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &'e Step> {
        let (plan, request) = (&self.earlier.plan, &self.earlier.request);
        let count = plan
            .iter()
            .position(|step| request.ends_with(&step.name))
            .map_or(plan.len(), |last| last + 1);
        plan[..count]
            .iter()
            .filter(|step| step.kind() != PhaseKind::Install)
    }
}

fn within_their_python(fix: &Fix) -> Option<&str> {
    let variable = fix
        .as_variable()
        .filter(|variable| variable.name == "CPATH")?;
    let (_, within) = variable.value.rsplit_once("-packages/")?;
    within.starts_with("nvidia/").then_some(within)
}

/// None for a step that only buildmend takes.
pub(crate) fn command_of(step: &Step) -> Option<String> {
    let words = step
        .command
        .iter()
        .map(|word| quoted(if word == BUILD_FOLDER { "build" } else { word }));
    Some(words.collect::<Vec<_>>().join(" ")).filter(|command| !command.is_empty())
}

/// `value` with the folder `from` replaced by `to`, wherever a path starts with it.
pub(crate) fn relocated(value: &str, from: &str, to: &str) -> String {
    let moved = |part: &str| match part.strip_prefix(from) {
        Some(rest) if rest.is_empty() || rest.starts_with(['/', ':']) => format!("{to}{rest}"),
        _ => part.into(),
    };
    value.split_inclusive([':', '=']).map(moved).collect()
}
