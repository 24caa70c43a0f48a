//! The values of `--from` and `--to`: toolchains, and the flags that go with them.

use std::fmt;
use std::str::FromStr;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::bisection::Varying;
use crate::secrets::url_without_secrets;
use crate::{Action, Fix, Origin, PackageSpec, Request, Toolchain, names, stored_as_text};

/// The keys that stand for a variable of the same name in capitals.
const VARIABLES: [&str; 7] = [
    "rustflags",
    "rustdocflags",
    "cflags",
    "cxxflags",
    "cppflags",
    "ldflags",
    "cudaflags",
];
const OTHER_KEYS: [&str; 5] = ["cargoflags", "target", "patch", "library", "package"];
/// This may be left out before a package.
const ONLY_A_PACKAGE: &str = "host+package=";

/// One toolchain with its flags, such as `rust=1.80+rustflags=-Dwarnings`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FlaggedToolchain {
    pub toolchain: Toolchain,
    flags: Vec<Flag>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Flag {
    Variable(&'static str, String),
    Cargo(String),
    Target(String),
    Patch(SidePatch),
    /// A patch that is known to be no crate.
    Library(SidePatch),
    Package(PackageSpec),
}

/// A crate of the default registry, a C library or a Python package, replaced wherever a project depends on it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SidePatch {
    pub name: String,
    pub with: Replacement,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replacement {
    Folder(Utf8PathBuf),
    Git { url: String, branch: String },
}

impl SidePatch {
    pub fn source(&self) -> crate::Source {
        match self.with.clone() {
            Replacement::Folder(folder) => crate::Source::Path(folder),
            Replacement::Git { url, branch } => crate::Source::Git {
                url,
                revision: Some(branch),
            },
        }
    }

    /// The folder of this machine that a build must see for it.
    pub fn folder(&self) -> Option<Utf8PathBuf> {
        match &self.with {
            Replacement::Folder(path) => Some(path.clone()),
            Replacement::Git { url, .. } => url.strip_prefix("file://").map(Into::into),
        }
    }

    pub fn path_mut(&mut self) -> Option<&mut Utf8PathBuf> {
        if let Replacement::Folder(path) = &mut self.with {
            Some(path)
        } else {
            None
        }
    }
}

impl FlaggedToolchain {
    pub fn apply_to(&self, request: &mut Request) {
        request.use_toolchains(std::slice::from_ref(&self.toolchain));
        for flag in &self.flags {
            match flag {
                Flag::Variable(key, words) => {
                    request.add_flags(&key.to_uppercase(), words);
                    if !key.starts_with("rust") {
                        let all = request.side_flags.entry(key.to_uppercase()).or_default();
                        *all = format!("{all} {words}").trim().into();
                    }
                }
                Flag::Cargo(words) => request
                    .cargo
                    .flags
                    .extend(shlex::split(words).unwrap_or_default()),
                Flag::Target(triple) => request.cargo.target = Some(triple.clone()),
                Flag::Patch(patch) => request.cargo.patches.push(patch.clone()),
                Flag::Library(library) => request.libraries.push(library.clone()),
                Flag::Package(package) => {
                    request.held.push(Action::Install(package.clone()).into())
                }
            }
        }
    }

    /// Has `settle` look at each patch, and takes for a library the one that it gives in a patch's place.
    pub fn settle_patches<E>(
        &mut self,
        settle: impl Fn(&SidePatch) -> Result<Option<SidePatch>, E>,
    ) -> Result<(), E> {
        for flag in &mut self.flags {
            if let Flag::Patch(patch) | Flag::Library(patch) = flag {
                *flag = settle(patch)?.map_or_else(|| Flag::Patch(patch.clone()), Flag::Library);
            }
        }
        Ok(())
    }

    pub(crate) fn patches(&self) -> impl Iterator<Item = &SidePatch> {
        self.flags.iter().filter_map(|flag| match flag {
            Flag::Patch(patch) | Flag::Library(patch) => Some(patch),
            _ => None,
        })
    }

    /// Each part that could take other versions, with the version that it has.
    pub(crate) fn versions_mut(&mut self) -> Vec<(Varying, &mut String)> {
        let mut all = Vec::new();
        if let Toolchain::Pin(tool, version) = &mut self.toolchain {
            all.push((Varying::Tool(*tool), version));
        }
        for flag in &mut self.flags {
            match flag {
                Flag::Package(PackageSpec {
                    origin,
                    name,
                    versions,
                }) => all.push((Varying::Package(*origin, name.clone()), versions)),
                Flag::Patch(SidePatch {
                    with: Replacement::Git { url, branch },
                    ..
                })
                | Flag::Library(SidePatch {
                    with: Replacement::Git { url, branch },
                    ..
                }) => all.push((Varying::Repository(url.clone()), branch)),
                _ => {}
            }
        }
        all
    }

    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut Utf8PathBuf> {
        let patches = self.flags.iter_mut().filter_map(|flag| match flag {
            Flag::Patch(patch) | Flag::Library(patch) => patch.path_mut(),
            _ => None,
        });
        self.toolchain.path_mut().into_iter().chain(patches)
    }
}

impl FromStr for FlaggedToolchain {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if ["pypi:", "conda-forge:"]
            .iter()
            .any(|origin| text.starts_with(origin))
        {
            return format!("{ONLY_A_PACKAGE}{text}").parse();
        }
        // A `+` starts a flag only before `word=`, so that `+avx2` and `c++20` stay whole.
        let starts_a_flag = |&(at, _): &(usize, &str)| {
            let key = text[at + 1..].split_once('=').map(|(key, _)| key);
            key.is_some_and(|key| {
                !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_lowercase())
            })
        };
        let starts: Vec<usize> = text
            .match_indices('+')
            .filter(starts_a_flag)
            .map(|(at, _)| at)
            .collect();
        let ends = starts.iter().skip(1).copied().chain([text.len()]);
        let flags = starts
            .iter()
            .zip(ends)
            .map(|(start, end)| text[start + 1..end].parse());
        let toolchain = text[..starts.first().copied().unwrap_or(text.len())].parse()?;
        Ok(Self {
            toolchain,
            flags: flags.collect::<Result<_, _>>()?,
        })
    }
}

impl FromStr for Flag {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').unwrap_or((text, ""));
        let variable = VARIABLES.into_iter().find(|known| *known == key);
        match (variable, key) {
            (None, _) if !OTHER_KEYS.contains(&key) => {
                Err(format!("`+{key}=` is not one of: {}, {}", VARIABLES.join(", "), OTHER_KEYS.join(", ")))
            }
            _ if value.is_empty() => Err(format!("`+{key}=` has no value")),
            (Some(key), _) => Ok(Self::Variable(key, value.into())),
            (_, "cargoflags") if shlex::split(value).is_some() => Ok(Self::Cargo(value.into())),
            (_, "cargoflags") => Err("`+cargoflags=` has a quote that does not close".into()),
            (_, "target") if names::is_package(value) => Ok(Self::Target(value.into())),
            (_, "target") => Err("a target is such as aarch64-unknown-linux-gnu".into()),
            (_, "package") => held(value)
                .map(Self::Package)
                .ok_or("a package is pypi:NAME=VERSION or conda-forge:NAME=VERSION; for a crate, use +patch=".into()),
            _ => patch(value)
                .map(if key == "library" { Self::Library } else { Self::Patch })
                .ok_or("a patch is NAME=FOLDER, or NAME=GIT_URL=REVISION with no login in the URL".into()),
        }
    }
}

fn held(text: &str) -> Option<PackageSpec> {
    let fix = Fix::parse_package(text).ok()?;
    let PackageSpec {
        origin,
        name,
        versions,
    } = fix.as_package()?;
    let version = versions.trim_start_matches('=').trim_end_matches(".*");
    if *origin == Origin::Debian || !names::is_version(version) {
        return None;
    }
    Some(PackageSpec::new(*origin, name, version))
}

fn patch(text: &str) -> Option<SidePatch> {
    let (name, place) = text
        .split_once('=')
        .filter(|(name, place)| names::is_package(name) && !place.is_empty())?;
    let with = if place.contains("://") {
        let (url, branch) = place
            .split_once('=')
            .filter(|(_, branch)| !branch.is_empty())?;
        // Records keep the address, so it may hold no password.
        url::Url::parse(url)
            .ok()
            .filter(|_| url_without_secrets(url) == url)?;
        Replacement::Git {
            url: url.into(),
            branch: branch.into(),
        }
    } else {
        Replacement::Folder(place.into())
    };
    Some(SidePatch {
        name: name.into(),
        with,
    })
}

impl fmt::Display for FlaggedToolchain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags: String = self.flags.iter().map(ToString::to_string).collect();
        let text = format!("{}{flags}", self.toolchain);
        f.write_str(text.strip_prefix(ONLY_A_PACKAGE).unwrap_or(&text))
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(key, words) => write!(f, "+{key}={words}"),
            Self::Cargo(words) => write!(f, "+cargoflags={words}"),
            Self::Target(triple) => write!(f, "+target={triple}"),
            Self::Package(PackageSpec {
                origin,
                name,
                versions,
            }) => {
                write!(
                    f,
                    "+package={}:{name}={versions}",
                    if *origin == Origin::Pypi {
                        "pypi"
                    } else {
                        "conda-forge"
                    }
                )
            }
            Self::Patch(SidePatch { name, with }) | Self::Library(SidePatch { name, with }) => {
                write!(
                    f,
                    "+{}={name}=",
                    if matches!(self, Self::Patch(_)) {
                        "patch"
                    } else {
                        "library"
                    }
                )?;
                match with {
                    Replacement::Folder(path) => write!(f, "{path}"),
                    Replacement::Git { url, branch } => write!(f, "{url}={branch}"),
                }
            }
        }
    }
}

stored_as_text!(FlaggedToolchain);

/// All that one side of an experiment has of its own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Side(pub Vec<FlaggedToolchain>);

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Source;

    #[test]
    fn a_plus_within_a_value_stays_there() {
        let text = "rust=1.80+rustflags=-Ctarget-feature=+avx2 -Copt-level=1+cxxflags=-std=c++20+cargoflags=--features 'a b'";
        let mut request = Request::new(Source::Path("x".into()));
        text.parse::<FlaggedToolchain>()
            .unwrap()
            .apply_to(&mut request);
        let variables = Fix::variables(&request.given);
        assert_eq!(
            variables["RUSTFLAGS"],
            "-Ctarget-feature=+avx2 -Copt-level=1"
        );
        assert_eq!(variables["CXXFLAGS"], "-std=c++20");
        assert_eq!(request.cargo.flags, ["--features", "a b"]);
        assert_eq!(
            "path:/opt/g++"
                .parse::<FlaggedToolchain>()
                .unwrap()
                .toolchain,
            Toolchain::Path("/opt/g++".into())
        );
    }

    #[test]
    fn a_misspelt_or_empty_flag_is_refused() {
        for text in [
            "host+rustflag=-g",
            "host+cflags=",
            "host+target=../x",
            "host+patch=a",
            "host+patch=a=https://x/y",
        ] {
            assert!(text.parse::<FlaggedToolchain>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_parses_reads_back(text in r"(host|gcc=14|path:é)(\+(cflags|patch|target|cargoflags|x)=(a=ssh://h/|)[a+=' é]{0,6}){0,3}") {
            if let Ok(flagged) = text.parse::<FlaggedToolchain>() {
                prop_assert_eq!(flagged.to_string(), text);
            }
        }
    }
}
