//! The variables that a build script asks for. A log gives only the name; the value is always a path that we provisioned.

use buildmend_model::{Cause, Ecosystem, Fix, Platform};

use crate::need::Offer;

/// Where a package has put its files.
#[derive(Debug, Clone)]
pub(crate) struct Places {
    root: String,
    pub(crate) lib: String,
    pub(crate) include: String,
    /// Whether builds look there by themselves.
    is_standard: bool,
}

impl Places {
    pub(crate) fn under(root: &str) -> Self {
        Self {
            root: root.into(),
            lib: format!("{root}/lib"),
            include: format!("{root}/include"),
            is_standard: false,
        }
    }

    pub(crate) fn of_debian(platform: Platform) -> Self {
        Self {
            lib: format!("/usr/lib/{}", platform.multiarch()),
            is_standard: true,
            ..Self::under("/usr")
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Include,
    Lib,
    Root,
}

const ENDINGS: [(Meaning, &str); 3] = [
    (
        Meaning::Include,
        "_INCLUDE_DIR _INCLUDE_DIRS _INCLUDE_PATH _INCLUDE_PATHS _INCLUDEDIR _INCLUDE _INC_DIR _INCDIR",
    ),
    (
        Meaning::Lib,
        "_LIB_DIR _LIB_DIRS _LIBDIR _LIB_PATH _LIBS_PATH _LIBRARY_PATH _LIBRARY_DIR _LINK_PATHS _LIB_LOCATION",
    ),
    (
        Meaning::Root,
        "_ROOT_DIR _SYSPATH _INSTALL_DIR _ROOT _HOME _PREFIX _DIR _PATH",
    ),
];

/// Variables that steer a loader, a compiler, a wrapper or an interpreter. Only rules set those.
const STEERING: &str = "LD_ DYLD_ GCC_ COMPILER_ C_ CPLUS_ OBJC_ CLANG_ PKG_CONFIG CMAKE_ CARGO RUST PYTHON PERL RUBY NODE_ \
    GIT_ BASH_ XDG_ SSL_CERT SCCACHE CCACHE BUILDMEND GCONV_ NLS LOC OUT_ TMP TEMP HOST_ TARGET_ SYSTEM_DEPS VCPKG DEP_ \
    ACLOCAL_ UV_ PIP_ CONDA_ VIRTUAL_";

pub(crate) fn is_steering(name: &str) -> bool {
    // Cargo's helpers also read each variable with the target's name before it.
    STEERING
        .split_whitespace()
        .any(|start| name.starts_with(start))
        || name.contains("_LINUX_")
        || name.contains("PKG_CONFIG")
}

/// What the variable stands for, and the name of the library before its ending.
fn meaning(name: &str) -> Option<(Meaning, &str)> {
    let is_plain = name
        .bytes()
        .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    if !is_plain || is_steering(name) || Fix::env(name, "").is_search_path() {
        return None;
    }
    let mut endings = ENDINGS
        .iter()
        .flat_map(|(meaning, endings)| endings.split(' ').map(|ending| (*meaning, ending)));
    endings.find_map(|(meaning, ending)| {
        Some((
            meaning,
            name.strip_suffix(ending).filter(|stem| !stem.is_empty())?,
        ))
    })
}

pub(crate) fn may_be_asked_for(name: &str) -> bool {
    meaning(name).is_some()
}

/// Whether the message tells the user to set it, rather than the script merely watching it.
fn is_spoken_of(cause: &Cause, name: &str) -> bool {
    let lines = cause
        .context
        .iter()
        .map(|line| &line.text)
        .chain([&cause.text]);
    lines
        .filter(|line| !line.starts_with("cargo:"))
        .any(|line| line.contains(name))
}

/// `jq` for a failure that speaks of `JQ_LIB_DIR`.
pub(crate) fn library_named_by(cause: &Cause) -> Option<String> {
    let mut spoken = cause
        .variables
        .iter()
        .filter(|name| is_spoken_of(cause, name));
    spoken
        .find_map(|name| meaning(name))
        .map(|(_, stem)| stem.to_lowercase())
}

/// `jq` for a failure of the crate `jq-sys`.
pub(crate) fn library_of_the_crate(cause: &Cause) -> Option<String> {
    Some(
        cause
            .owner
            .as_ref()?
            .split(' ')
            .next()?
            .strip_suffix("-sys")?
            .into(),
    )
}

/// Those of a script's `variables` that would lead it to one of these libraries.
pub(crate) fn leading_to(libraries: &[String], variables: &[String]) -> Vec<String> {
    let is_of_one = |stem: &str| {
        libraries
            .iter()
            .any(|library| library.replace('-', "_").eq_ignore_ascii_case(stem))
    };
    let leading = variables
        .iter()
        .filter(|name| meaning(name).is_some_and(|(_, stem)| is_of_one(stem)));
    leading.cloned().collect()
}

/// `fixes` with each reading of the variables that `cause` names, the likeliest first.
pub(crate) fn with_those_asked_for(fixes: Offer, cause: &Cause, places: &Places) -> Vec<Offer> {
    let mut asked: Vec<(&String, Meaning)> = Vec::new();
    for (name, (meaning, _)) in cause
        .variables
        .iter()
        .filter_map(|name| Some((name, meaning(name)?)))
    {
        // Scripts offer several spellings of one variable, and one of each kind will do.
        if asked.iter().all(|(_, known)| *known != meaning)
            && fixes.iter().all(|fix| !fix.sets(name))
        {
            asked.push((name, meaning));
        }
    }
    // What CMake names are its own variables, and not the environment's.
    if asked.is_empty() || cause.ecosystem == Some(Ecosystem::Cmake) {
        return vec![fixes];
    }
    // A root variable may turn out to mean the folder of libraries, and the other way round.
    let Places {
        root, lib, include, ..
    } = places;
    let mut offers = Vec::new();
    for (root, lib) in [(root, lib), (root, root), (lib, lib)] {
        let mut offer = fixes.clone();
        for (name, meaning) in &asked {
            let value = match meaning {
                Meaning::Include => include,
                Meaning::Lib => lib,
                Meaning::Root => root,
            };
            offer.push(Fix::env(name, value));
        }
        offers.push(offer);
    }
    let wants_only_the_variable = asked.iter().any(|(name, _)| cause.text.contains(*name));
    if places.is_standard {
        offers.truncate(2);
        offers.insert(usize::from(wants_only_the_variable), fixes);
    }
    offers
}

#[cfg(test)]
mod tests {
    use buildmend_model::Category;

    use super::*;

    #[test]
    fn a_log_cannot_name_a_loader_wrapper_or_flag_variable() {
        let steering = "LD_PRELOAD LD_LIBRARY_PATH PATH LIBRARY_PATH RUSTC_WRAPPER RUSTFLAGS CFLAGS CC CARGO_HOME GCC_EXEC_PREFIX \
            COMPILER_PATH PYTHONHOME PYTHONPATH BASH_ENV GCONV_PATH C_INCLUDE_PATH X86_64_UNKNOWN_LINUX_GNU_OPENSSL_DIR _DIR a_DIR";
        for name in steering.split_whitespace() {
            assert!(!may_be_asked_for(name), "{name}");
        }
    }

    #[test]
    fn a_variable_gets_the_folder_that_its_name_suggests() {
        let mut cause = Cause::new(
            Category::MissingLibrary,
            None,
            1,
            "Unable to find libjq. Try setting `JQ_LIB_DIR`",
        );
        cause.variables = ["JQ_LIB_DIR", "JQ_INCLUDE_DIR", "JQ_STATIC", "LD_PRELOAD"]
            .map(String::from)
            .to_vec();
        let offers =
            with_those_asked_for(Vec::new(), &cause, &Places::of_debian(Platform::Aarch64));
        assert_eq!(
            offers[0],
            [
                Fix::env("JQ_LIB_DIR", "/usr/lib/aarch64-linux-gnu"),
                Fix::env("JQ_INCLUDE_DIR", "/usr/include")
            ]
        );
        assert_eq!(library_named_by(&cause).as_deref(), Some("jq"));
    }
}
