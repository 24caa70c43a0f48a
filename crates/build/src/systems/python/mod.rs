//! Python wheels, through whichever PEP 517 backend the project names.

mod checks;
mod forms;
mod groups;
mod imports;
mod locked_versions;
mod numpy;
mod project_lock;
mod requirements;
mod sdists;
mod torch;
pub mod wheel;

use buildmend_host::files;
use buildmend_model::{BuildSystem, Error, Origin, Plan, Request, Result, Stage, Step};
use buildmend_provision::{BuildEnv, Prerequisites, Spec};
use camino::Utf8Path;
pub use imports::{UsersPython, check_imports};
use requirements::{Installed, Purpose};

use super::cargo::Cargo;
use super::cmake::Cmake;
use super::{Folder, System, captured, for_the_mode};
use crate::products::Product;
use crate::runner::{Flow, Runner};
use crate::workspace::{OUT, Workspace};
use buildmend_host::text::{parse_toml, toml_at, toml_text, toml_texts};

/// What pip assumes of a project that names no backend.
const LEGACY_BACKEND: &str = "setuptools.build_meta:__legacy__";
const LEGACY_REQUIREMENTS: [&str; 2] = ["setuptools>=40.8.0", "wheel"];

pub(super) struct Python {
    folder: Folder,
    pyproject: toml::Table,
    /// An sdist's `PKG-INFO`.
    metadata: String,
    /// The Rust part, for maturin and setuptools-rust.
    cargo: Option<Cargo>,
}

pub(super) fn has_a_backend(folder: &Folder) -> bool {
    folder.has("setup.py") || declares(folder, "[build-system]")
}

pub(crate) fn drives_cmake(folder: &Folder) -> bool {
    let texts = ["setup.py", "pyproject.toml"].map(|name| folder.read(name).unwrap_or_default());
    let text = texts.concat().to_lowercase();
    [
        "cmake.",
        "cmake'",
        "cmake\"",
        "cmakebuild",
        "cmakeext",
        "skbuild",
        "scikit",
    ]
    .iter()
    .any(|sign| text.contains(sign))
}

/// Whether it is a library for CMake, with a `setup.py` that only links to that once it has been built.
pub(crate) fn has_bindings(folder: &Folder) -> bool {
    let (Some(script), Some(lists)) = (folder.read("setup.py"), folder.read("CMakeLists.txt"))
    else {
        return false;
    };
    let Some(library) = captured(r"(?i)\badd_library\s*\(\s*([\w+-]+)", &lists)
        .or_else(|| captured(r"(?i)\bproject\s*\(\s*([\w+-]+)", &lists))
    else {
        return false;
    };
    let links_to_it = format!(
        r#"(?i)(libraries\s*=\s*\[[^\]]*["']{0}["']|\blib{0}\.(?:a|so)\b)"#,
        regex::escape(&library)
    );
    captured(&links_to_it, &script).is_some() && !drives_cmake(folder) && !folder.has("PKG-INFO")
}

pub(super) fn is_a_project(folder: &Folder) -> bool {
    declares(folder, "[project]")
}

/// Many projects in other languages keep a pyproject.toml for their linters' settings alone.
fn declares(folder: &Folder, table: &str) -> bool {
    folder
        .read("pyproject.toml")
        .is_some_and(|text| text.contains(table))
}

pub(super) fn read(folder: Folder, _: &Request) -> Result<Box<dyn System>> {
    Ok(Box::new(Python::read(folder)?))
}

impl Python {
    pub(super) fn read(folder: Folder) -> Result<Self> {
        let pyproject: toml::Table = parse_toml(
            "pyproject.toml",
            &folder.read("pyproject.toml").unwrap_or_default(),
        )?;
        let extension = toml_at(&pyproject, "tool.setuptools-rust.ext-modules")
            .and_then(|all| all.get(0)?.get("path")?.as_str());
        let named =
            toml_text(&pyproject, "tool.maturin.manifest-path").or(extension.map(Into::into));
        let usual = ["Cargo.toml", "src/rust/Cargo.toml", "rust/Cargo.toml"].map(String::from);
        let manifest = named.into_iter().chain(usual).find(|path| folder.has(path));
        let cargo = manifest.map(|path| {
            let subdirectory = folder
                .subdirectory
                .join(Utf8Path::new(&path).parent().unwrap_or("".into()));
            Cargo::read(Folder {
                root: folder.root.clone(),
                subdirectory,
            })
        });
        Ok(Self {
            metadata: folder.read("PKG-INFO").unwrap_or_default(),
            cargo: cargo.transpose()?,
            folder,
            pyproject,
        })
    }

    fn field(&self, in_pyproject: &str, in_metadata: &str) -> Option<String> {
        toml_text(&self.pyproject, in_pyproject).or_else(|| {
            captured(
                &format!(r"(?m)^{in_metadata}: *(\S.*?)\r?$"),
                &self.metadata,
            )
        })
    }

    fn backend(&self) -> String {
        toml_text(&self.pyproject, "build-system.build-backend")
            .unwrap_or_else(|| LEGACY_BACKEND.into())
    }

    /// The arguments of the helper that calls the backend's hooks.
    fn hook(
        &self,
        runner: &mut Runner<'_>,
        installed: &Installed,
        hook: &str,
    ) -> Result<buildmend_sandbox::Job> {
        let helper = runner
            .workspace
            .helper("backend.py", include_str!("../../helpers/backend.py"))?;
        let stand_in = torch::prepare(runner)?;
        let mut job = installed.job_with(
            runner,
            stand_in.as_deref(),
            &[&helper, hook, &self.backend(), OUT],
        );
        if !requirements::is_isolated(runner) {
            job.command.push("--list-imports".into());
        }
        let paths = toml_texts(&self.pyproject, "build-system.backend-path").unwrap_or_default();
        job.command
            .extend(paths.iter().map(|path| format!("--path={path}")));
        // A folder with a random name would end up in the wheel, and defeat the cache.
        if ["mesonpy", "scikit_build_core.build"].contains(&self.backend().as_str()) {
            job.command.push(format!("--setting=build-dir={OUT}/build"));
        }
        let arguments = runner
            .request
            .arguments
            .iter()
            .filter(|_| runner.detours.is_empty());
        for argument in
            arguments.filter(|word| !["-C", "--config-settings"].contains(&word.as_str()))
        {
            let setting = argument
                .trim_start_matches("-C")
                .trim_start_matches("--config-settings=");
            if !setting.contains('=') {
                let hint = "a wheel's build takes the backend's settings after `--`, as in -Ccmake.args=-DX=1";
                return Err(Error::input(format!("`{argument}` is not KEY=VALUE"), hint));
            }
            job.command.push(format!("--setting={setting}"));
        }
        Ok(job)
    }

    /// `out` is the folder of this machine that the sandbox shows as its own `out`.
    fn build_wheel(&self, runner: &mut Runner<'_>, out: &Utf8Path) -> Flow {
        let declared = toml_texts(&self.pyproject, "build-system.requires");
        let mut wanted = declared.unwrap_or_else(|| LEGACY_REQUIREMENTS.map(String::from).to_vec());
        wanted.extend(requirements::asked_for_earlier(runner));
        numpy::lift_its_bound_if_asked(runner, &mut wanted);
        let mut installed = requirements::install(runner, Stage::Fetch, Purpose::Build, &wanted)?;
        if let Some(cargo) = &self.cargo {
            cargo.fetch(runner, Stage::FetchCrates)?;
        }
        let ask = self.hook(runner, &installed, "requires")?;
        runner.phase(Stage::Requires, ask)?;
        let answer = files::read_contained(out, "requires.txt").unwrap_or_default();
        let mut more: Vec<String> = answer.lines().map(String::from).collect();
        numpy::lift_its_bound_if_asked(runner, &mut more);
        more.retain(|each| !wanted.contains(each));
        wanted.extend_from_slice(&more);
        if !more.is_empty()
            && !runner
                .lockfiles
                .is_replayed(&Purpose::Build.file(runner, "requirements"))
        {
            installed = requirements::install(runner, Stage::FetchMore, Purpose::Build, &wanted)?;
            requirements::note_asked_for(runner, more);
        }
        let uses_cython = wanted
            .iter()
            .any(|requirement| forms::name_of(requirement).is_some_and(|name| name == "cython"));
        // In an experiment, the flag would be a second difference between the sides.
        if uses_cython && !runner.request.is_of_an_experiment() {
            spare_gcc_12(runner)?;
        }
        let build = self.hook(runner, &installed, "wheel")?;
        let flow = runner.phase(Stage::Build, build);
        if runner.attempt.failure.is_none() {
            torch::note_an_assumed_gpu(runner);
        }
        let imported = files::read_contained(out, "imported.txt").unwrap_or_default();
        requirements::note_used_packages(runner, &wanted, &imported);
        flow
    }
}

/// gcc 12 searches paths without bound when it threads jumps, and so can spend a quarter of an hour on one function that
/// Cython wrote. `CPPFLAGS` adds to Python's own flags, where `CFLAGS` would replace them.
fn spare_gcc_12(runner: &mut Runner<'_>) -> Result<()> {
    let job = runner.job(["sh", "-c", "${CC:-cc} -v"]);
    if runner
        .provisioner
        .sandbox()?
        .run(&job, &runner.provisioner.reporter)?
        .text()
        .contains("gcc version 12.")
    {
        runner
            .environment
            .set_default("CPPFLAGS", "-fno-thread-jumps");
    }
    Ok(())
}

impl System for Python {
    fn kind(&self) -> BuildSystem {
        BuildSystem::Python
    }

    fn identity(&self) -> (Option<String>, Option<String>) {
        (
            self.field("project.name", "Name"),
            self.field("project.version", "Version"),
        )
    }

    fn needs(&self, _: &Request) -> Prerequisites {
        let mut tools = vec![Spec::new("uv", ">=0.9.8")];
        if self.folder.has("CMakeLists.txt") {
            tools.extend(Cmake::read(&self.folder).tools());
        }
        let python = Some(
            self.field("project.requires-python", "Requires-Python")
                .unwrap_or_default(),
        );
        let declared = toml_texts(&self.pyproject, "build-system.requires").unwrap_or_default();
        let torch = declared
            .iter()
            .any(|requirement| forms::name_of(requirement).is_some_and(|name| name == "torch"))
            || torch::is_imported_by_the_script(&self.folder);
        Prerequisites {
            rust: self.cargo.is_some(),
            python,
            torch,
            tools,
            basics: Vec::new(),
            compile_cache: true,
        }
    }

    fn plan(&self, request: &Request) -> Plan {
        let (before, after) = (
            [Stage::Fetch, Stage::Requires],
            [Stage::Install]
                .into_iter()
                .chain(checks::PHASES)
                .chain([Stage::Test]),
        );
        let steps = before
            .map(Step::of_buildmend)
            .into_iter()
            .chain([Step::of_a_wheel(request)]);
        for_the_mode(request, steps.chain(after.map(Step::of_buildmend)))
    }

    fn run(&self, runner: &mut Runner<'_>) -> Flow {
        for (name, value) in [
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("PYTHONHASHSEED", "0"),
            ("PYTHONUNBUFFERED", "1"),
        ] {
            runner.environment.set_default(name, value);
        }
        runner
            .environment
            .set_default("MAKEFLAGS", format!("-j{}", runner.jobs));
        files::remove_tree(runner.workspace.path(sdists::FOLDER))?;
        self.build_wheel(runner, &runner.workspace.path("out"))?;
        match wheel::built_in(&runner.workspace.path("out")) {
            Some(wheel) => checks::run(
                runner,
                &self.folder,
                &wheel,
                &groups::for_tests(&self.pyproject),
            ),
            None => Err(runner.refuse(
                Stage::Install,
                &format!("the build left no wheel in {OUT}/dist"),
            )),
        }
    }

    fn products(&self, workspace: &Workspace) -> Vec<Product> {
        let Some(own) = wheel::built_in(&workspace.path("out")) else {
            return Vec::new();
        };
        let folder = workspace.path(sdists::NEEDED_TO_RUN);
        let others = files::names_in(&folder)
            .into_iter()
            .map(|name| folder.join(name));
        std::iter::once(own)
            .chain(others)
            .map(Product::named_as_it_is)
            .collect()
    }

    fn names_of_products(&self, workspace: &Workspace) -> Vec<String> {
        let Some(wheel) = wheel::built_in(&workspace.path("out")) else {
            return Vec::new();
        };
        let mut names = Vec::from_iter(wheel.file_name().map(String::from));
        names.extend(wheel::libraries_in(&wheel));
        names
    }

    fn can_pin(&self, origin: Origin, build_env: &BuildEnv<'_>) -> bool {
        origin == Origin::Pypi
            || self
                .cargo
                .as_ref()
                .is_some_and(|cargo| cargo.can_pin(origin, build_env))
    }
}
