//! Where candidates come from, cheapest and surest first.

use buildmend_build::{Attempt, Builder};
use buildmend_explain::PackageManager;
use buildmend_model::{
    BuildSystem, Category, Cause, Fix, FixKind, Journal, Origin, Result, Setup, Tool, Toolchain, names,
};
use buildmend_provision::{Wanted, layout, library_variables};

use super::variables::{self, Places};
use super::{Candidate, advice, catalog, debian, guesses, is_of_a_dependency, merged, versions};

/// One cause, and the build in which it was met.
pub(super) struct Context<'a> {
    pub(super) builder: &'a Builder<'a>,
    pub(super) attempt: &'a Attempt,
    pub(super) journal: &'a dyn Journal,
    /// The setup and the fixes of the round that failed.
    pub(super) setup: &'a Setup,
    pub(super) fixes: &'a [Fix],
    pub(super) cause: &'a Cause,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Source {
    Memory,
    /// What takes more than a package's name: CUDA, MPI, libclang.
    Catalog,
    /// The names that `explain` would advise.
    KnownToDebian,
    DebianIndex,
    NamedPath,
    /// The likeliest package for each guess, together, for a message that asks for several things at once.
    AllGuesses,
    CondaForge,
    OtherVersions,
    /// What the project's own script looks for, where its messages have led nowhere.
    BuildScript,
}

impl Source {
    pub(super) const IN_ORDER: &[Self] = &[
        Self::Memory,
        Self::Catalog,
        Self::KnownToDebian,
        Self::DebianIndex,
        Self::NamedPath,
        Self::AllGuesses,
        Self::CondaForge,
        Self::OtherVersions,
        Self::BuildScript,
    ];

    pub(super) fn candidates(self, context: &Context<'_>, fault: &str) -> Result<Vec<Candidate>> {
        let mut candidates = match self {
            Self::Memory => {
                let remembered = context.journal.recall(fault)?;
                return Ok(if remembered.iter().all(is_fit_to_reuse) { vec![remembered] } else { Vec::new() });
            }
            Self::OtherVersions => return Ok(versions::candidates(context)),
            Self::NamedPath => return debian::by_path(context),
            Self::AllGuesses => return Ok(vec![for_all_guesses(context)?]),
            Self::BuildScript => return Ok(from_the_script(context)),
            Self::Catalog => catalog::by_message(context),
            _ => Vec::new(),
        };
        for cause in guesses::readings_of(context.cause, &context.log()) {
            let context = &Context { cause: &cause, ..*context };
            let Some(wanted) = context.wanted() else { continue };
            // The base's archive has one version of each thing, and it is the one that was met.
            let is_absent = cause.category != Category::VersionMismatch;
            candidates.extend(match self {
                Self::Catalog => catalog::by_subject(context, &wanted),
                Self::KnownToDebian if is_absent => debian::known(context, &wanted),
                Self::DebianIndex if is_absent => debian::indexed(context, &wanted)?,
                Self::CondaForge => from_conda_forge(context, &wanted),
                _ => Vec::new(),
            });
        }
        if matches!(self, Self::Catalog) { Ok(candidates) } else { debian::also_with_pkg_config(context, candidates) }
    }
}

impl Context<'_> {
    /// The thing that a system package might supply.
    fn wanted(&self) -> Option<Wanted> {
        let phase = self.attempt.failure.as_ref().map(|failure| &failure.phase)?;
        // No package puts a program at a path of the project's own, or of the user's.
        let is_elsewhere =
            |path: &String| path.contains('/') && !["/usr/", "/bin/", "/sbin/"].iter().any(|own| path.starts_with(own));
        if self.failed_in_a_fetch()
            || advice::is_at_odds_with_cpython(self.cause)
            || (guesses::is_guess(self.cause) && phase.name == "test")
            || (self.cause.category == Category::MissingTool && self.cause.path.as_ref().is_some_and(is_elsewhere))
        {
            return None;
        }
        let wanted = Wanted::of(self.cause)?;
        let is_wheel = self.builder.project.system == BuildSystem::Python;
        // A module that the wheel itself fails to import is a dependency that it forgot, which no fix may hide.
        let hides_a_fault = matches!(wanted, Wanted::PythonModule(_)) && is_wheel && phase.name == "check-imports";
        (!hides_a_fault).then_some(wanted)
    }

    /// A fetch gets none of repair's packages.
    pub(super) fn failed_in_a_fetch(&self) -> bool {
        self.attempt.failure.as_ref().is_some_and(|failure| failure.phase.network)
    }

    pub(super) fn log(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.attempt.log)
    }

    /// The project's `setup.py` or `build.rs`, unless the fault is a dependency's.
    pub(super) fn script(&self) -> Option<String> {
        self.builder.script().filter(|_| !is_of_a_dependency(self.cause))
    }

    /// `candidate` without the variables that the user has set; None if it would override their pins or toolchains.
    pub(super) fn permitted(&self, mut candidate: Candidate) -> Option<Candidate> {
        let given = self.builder.foundation.given();
        candidate.retain(|fix| {
            !given
                .iter()
                .any(|own| own == fix || (own.same_target(fix) && fix.kind == FixKind::Env && !fix.is_search_path()))
        });
        let overrides = |fix: &Fix| {
            let is_held =
                given.iter().any(|own| own.same_target(fix) && !own.value.is_empty() && fix.kind != FixKind::Env);
            let cannot_apply =
                matches!(fix.origin, Some(origin @ (Origin::Cargo | Origin::Pypi)) if !self.builder.can_pin(origin));
            is_held || cannot_apply || self.replaces_a_toolchain(fix)
        };
        (!candidate.is_empty() && candidate.iter().all(|fix| fix.is_well_formed() && !overrides(fix)))
            .then_some(candidate)
    }

    fn replaces_a_toolchain(&self, fix: &Fix) -> bool {
        let request = &self.builder.request;
        let has_own = request.toolchains.iter().any(|each| !matches!(each, Toolchain::Host | Toolchain::Pin(..)));
        let is_chosen = |tools: &[Tool]| {
            has_own || self.builder.compares_the_host() || tools.iter().any(|tool| request.pinned(*tool).is_some())
        };
        match fix.name.as_str() {
            _ if !fix.is(FixKind::Package, Origin::CondaForge) => false,
            "rust" => is_chosen(&[Tool::Rust]),
            "python" => self.builder.foundation.python.is_some(),
            name => ["gcc", "gxx"].iter().any(|start| name.starts_with(start)) && is_chosen(&[Tool::Gcc, Tool::Clang]),
        }
    }
}

/// A remembered variable is one that the catalog sets, or one that a log may name, with a path of our own.
fn is_fit_to_reuse(fix: &Fix) -> bool {
    let is_provisioned =
        fix.value.split(':').all(|path| [layout::PREFIX, "/usr"].iter().any(|own| path.starts_with(own)));
    fix.kind != FixKind::Env
        || catalog::sets(&fix.name)
        || (is_provisioned && (fix.is_search_path() || variables::may_be_asked_for(&fix.name)))
}

fn for_all_guesses(context: &Context<'_>) -> Result<Candidate> {
    let mut all = Vec::new();
    for cause in guesses::readings_of(context.cause, &context.log()).iter().filter(|cause| guesses::is_guess(cause)) {
        let context = &Context { cause, ..*context };
        let Some(wanted) = context.wanted() else { continue };
        let known = debian::known(context, &wanted);
        all.extend(if known.is_empty() { debian::indexed(context, &wanted)? } else { known }.into_iter().next());
    }
    Ok(merged(all.iter().flatten()))
}

fn from_the_script(context: &Context<'_>) -> Vec<Candidate> {
    use Category::{LinkError, MissingHeader, MissingLibrary, MissingPackage, Other};
    let may_follow =
        matches!(context.cause.category, Other | MissingHeader | MissingLibrary | MissingPackage | LinkError);
    let script = context.script().filter(|_| may_follow).unwrap_or_default();
    let supply = |cause: &Cause| {
        let context = &Context { cause, ..*context };
        debian::known(context, &context.wanted()?).into_iter().next()
    };
    guesses::probed_by(&script, context.cause).iter().filter_map(supply).collect()
}

/// conda-forge has no index of files, so a package is picked by the table or, for a newer version, by its own name.
fn from_conda_forge(context: &Context<'_>, wanted: &Wanted) -> Vec<Candidate> {
    let cause = context.cause;
    let versions = cause.required.as_deref().and_then(versions::constraint).unwrap_or_default();
    if matches!(wanted, Wanted::PythonModule(_) | Wanted::PerlModule(_))
        || (cause.category == Category::VersionMismatch && versions.is_empty())
    {
        return Vec::new();
    }
    let mut missing = cause.clone();
    if cause.category == Category::VersionMismatch {
        missing.category = if cause.ecosystem.is_some() { Category::MissingPackage } else { Category::MissingTool };
    }
    let name = wanted.name().to_lowercase();
    let mut choices: Vec<String> = PackageManager::Conda.package_for(&missing).into_iter().map(String::from).collect();
    if choices.is_empty()
        && !guesses::is_guess(cause)
        && matches!(wanted, Wanted::Program(_) | Wanted::PkgConfig(_) | Wanted::Cmake(_))
    {
        choices.extend([name.clone(), name.strip_prefix("lib").map_or(format!("lib{name}"), Into::into)]);
        choices.retain(|name| names::is_package(name));
        choices.truncate(if matches!(wanted, Wanted::Program(_)) { 1 } else { 2 });
    }
    if !matches!(wanted, Wanted::Program(_)) {
        choices = choices.iter().flat_map(|name| with_headers_first(name)).collect();
    }
    let candidate = |packages: &String| {
        let mut fixes: Candidate = packages.split(' ').map(|name| Fix::package(Origin::CondaForge, name, "")).collect();
        fixes.iter_mut().take(1).for_each(|first| first.value.clone_from(&versions));
        if !matches!(wanted, Wanted::Program(_)) {
            fixes.extend(library_variables());
        }
        variables::with_those_asked_for(fixes, cause, &Places::under(layout::PREFIX))
    };
    choices.iter().flat_map(candidate).collect()
}

/// conda-forge keeps some libraries' headers in a package of their own, which brings the library too.
pub(super) fn with_headers_first(name: &str) -> Vec<String> {
    let may_be_split = !name.contains(' ') && !name.contains("-dev");
    let split = ["-devel", "-dev"].iter().filter(|_| may_be_split).map(|ending| format!("{name}{ending}"));
    split.chain([name.into()]).collect()
}
