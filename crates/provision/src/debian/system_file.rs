//! Which files can stand for a missing thing, and which of their places are the usual ones.

use buildmend_model::{Category, Cause, Ecosystem};
use serde::{Deserialize, Serialize};

/// Something that a package of the system might supply, by the name under which a build asks for it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SystemFile {
    /// As the `#include` wrote it.
    Header(String),
    /// As `-l` takes it, or a whole file name.
    Library(String),
    Program(String),
    PkgConfig(String),
    Cmake(String),
    PythonModule(String),
    PerlModule(String),
    /// An autoconf macro.
    Macro(String),
    /// A dependency of no stated kind.
    Package(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub package: String,
    pub path: String,
    /// Lower is better: how far the place is from the usual one, then how loosely the name matched.
    pub rank: (usize, usize),
}

impl Owner {
    /// Whether tools find the file there without being told.
    pub fn is_in_the_usual_place(&self) -> bool {
        self.rank.0 == 0
    }
}

const PROGRAMS: [&str; 4] = ["usr/bin/", "bin/", "usr/sbin/", "sbin/"];
const PYTHON_MODULES: &str = "usr/lib/python3/dist-packages/";

/// A quick test on a line of Contents, which passes over the millions of documents and data files.
pub(super) fn may_serve_a_build(line: &[u8]) -> bool {
    let Some(rest) = line.strip_prefix(b"usr/share/") else {
        return !line.starts_with(b"usr/src/") && !line.starts_with(b"usr/lib/debug/");
    };
    ["pkgconfig/", "perl5/", "aclocal/", "cmake/"]
        .iter()
        .any(|start| rest.starts_with(start.as_bytes()))
        || memchr::memmem::find(rest, b"onfig.cmake").is_some()
}

/// The name under which `path` is indexed, if a build could ever ask for it.
pub(super) fn indexed_name(path: &str) -> Option<String> {
    let (folder, name) = path.rsplit_once('/')?;
    if let Some(module) = path.strip_prefix(PYTHON_MODULES) {
        let is_top = module.matches('/').count() == usize::from(name == "__init__.py");
        let is_module = name.ends_with(".py") || name.ends_with(".so");
        return (is_top && is_module)
            .then(|| format!("{}.py", module.split(['/', '.']).next().unwrap_or_default()));
    }
    let in_libraries = path.starts_with("usr/lib/") || path.starts_with("lib/");
    let is_header =
        path.starts_with("usr/include/") || (in_libraries && path.contains("/include/"));
    let is_library =
        in_libraries && name.starts_with("lib") && (name.contains(".so") || name.ends_with(".a"));
    let is_program =
        PROGRAMS.contains(&&path[..=folder.len()]) || (in_libraries && folder.ends_with("/bin"));
    let is_description = [".pc", "onfig.cmake", ".pm", ".m4"]
        .iter()
        .any(|ending| name.ends_with(ending));
    (is_header || is_library || is_program || is_description).then(|| name.into())
}

impl SystemFile {
    /// What `cause` says is missing, or is there in the wrong version.
    pub fn of(cause: &Cause) -> Option<Self> {
        let subject = cause.subject.clone()?;
        let wanted = match (cause.category, cause.ecosystem) {
            (Category::MissingHeader, _) => {
                let written = cause.path.as_deref().unwrap_or(&subject);
                Self::Header(
                    written
                        .rsplit_once("include/")
                        .map_or(written, |(_, rest)| rest)
                        .into(),
                )
            }
            (Category::MissingLibrary, _) => Self::Library(subject),
            (Category::MissingTool, _) | (Category::VersionMismatch, None) => {
                Self::Program(subject)
            }
            (Category::MissingPackage | Category::VersionMismatch, ecosystem) => match ecosystem {
                Some(Ecosystem::PkgConfig) => Self::PkgConfig(subject),
                Some(Ecosystem::Cmake) => Self::Cmake(subject),
                Some(Ecosystem::Python) => Self::PythonModule(subject.split('.').next()?.into()),
                Some(Ecosystem::Perl) => Self::PerlModule(subject),
                Some(Ecosystem::Autoconf) => Self::Macro(subject),
                _ => Self::Package(subject),
            },
            _ => return None,
        };
        Some(wanted)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Header(name)
            | Self::Library(name)
            | Self::Program(name)
            | Self::PkgConfig(name)
            | Self::Cmake(name)
            | Self::PythonModule(name)
            | Self::PerlModule(name)
            | Self::Macro(name)
            | Self::Package(name) => name,
        }
    }

    /// The names of files that would supply it, the surest first. A `*` stands for a version, as in `glib-2.0.pc`.
    pub fn file_names(&self) -> Vec<String> {
        let name = self.name();
        let stem = name
            .strip_prefix("lib")
            .or(name.strip_prefix("Lib"))
            .unwrap_or(name);
        let by_any_sign = [
            "{}.pc",
            "lib{}.pc",
            "lib{}.so",
            "{}.h",
            "{}-*.pc",
            "lib{}-*.pc",
        ]
        .map(|form| form.replace("{}", stem));
        let cmake = [
            format!("{name}Config.cmake"),
            format!("{name}-config.cmake"),
        ];
        match self {
            Self::Header(_) | Self::Program(_) => {
                vec![name.rsplit('/').next().unwrap_or(name).into()]
            }
            Self::Library(_) if name.contains(".so") || name.ends_with(".a") => vec![name.into()],
            Self::Library(_) => vec![
                format!("lib{name}.so"),
                format!("lib{stem}.so"),
                format!("lib{stem}.a"),
                // A name from a variable of CMake's, such as `VORBIS_FILE_LIBRARY`.
                format!("lib{}.so", stem.replace('_', "")),
                format!("lib{}.so", stem.replace('_', "-")),
            ],
            Self::PkgConfig(_) => vec![format!("{name}.pc")],
            // A Find module that CMake ships looks for the library, a header or a program, and needs no config file.
            Self::Cmake(_) => [cmake.as_slice(), &by_any_sign, &[name.into()]].concat(),
            Self::Package(_) => [by_any_sign.as_slice(), &cmake, &[name.into()]].concat(),
            Self::PythonModule(_) => vec![format!("{name}.py")],
            Self::PerlModule(_) => vec![format!("{}.pm", last_part_of_module(name))],
            Self::Macro(_) => files_of_a_macro(name),
        }
    }

    /// How many folders deeper than the usual place `path` lies; None where it is some other file of the same name.
    pub(super) fn rank(&self, path: &str) -> Option<usize> {
        let (folder, file) = path.rsplit_once('/')?;
        // No tool looks among documents and examples.
        if folder
            .split('/')
            .any(|part| ["doc", "examples"].contains(&part))
        {
            return None;
        }
        let tail = match self {
            Self::Header(name) => format!("/{name}"),
            Self::PerlModule(name) => {
                format!("/{}.pm", name.trim_end_matches(".pm").replace("::", "/"))
            }
            Self::Program(_) if !folder.ends_with("bin") => return None,
            Self::Macro(_) if !folder.ends_with("share/aclocal") => return None,
            _ => format!("/{file}"),
        };
        let folder = path.strip_suffix(&tail)?;
        let is_usual = |part: &&str| {
            [
                "usr",
                "lib",
                "share",
                "include",
                "bin",
                "sbin",
                "pkgconfig",
                "aclocal",
            ]
            .contains(part)
                || part.ends_with("-linux-gnu")
        };
        let is_found_anywhere = [".cmake", ".py", ".pm"]
            .iter()
            .any(|ending| file.ends_with(ending));
        let depth = folder.split('/').filter(|part| !is_usual(part)).count();
        Some(
            if is_found_anywhere || matches!(self, Self::PythonModule(_)) {
                0
            } else {
                depth
            },
        )
    }
}

impl std::fmt::Display for SystemFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = match self {
            Self::Header(_) => "header",
            Self::Library(_) => "library",
            Self::Program(_) => "program",
            Self::PkgConfig(_) => "pkg-config module",
            Self::Cmake(_) => "CMake package",
            Self::PythonModule(_) => "Python module",
            Self::PerlModule(_) => "Perl module",
            Self::Macro(_) => "autoconf macro",
            Self::Package(_) => "package",
        };
        write!(f, "the {kind} {}", self.name())
    }
}

/// No index says which file defines a macro, but it is named after some of the macro's words: `AM_PATH_SDL` is in `sdl.m4`.
fn files_of_a_macro(name: &str) -> Vec<String> {
    const IDLE: &str = "ac am it path prog check init with lib gnu version require use enable have";
    let name = name.to_lowercase();
    let words: Vec<&str> = name
        .split(['_', '-'])
        .filter(|word| IDLE.split(' ').all(|idle| idle != *word))
        .take(6)
        .collect();
    let runs = (1..=words.len())
        .rev()
        .flat_map(|length| words.windows(length));
    let stems = runs
        .map(|run| run.join("-"))
        .filter(|stem| stem.starts_with(|c: char| c.is_ascii_alphabetic()));
    let spelt = |stem: String| {
        [
            format!("{stem}.m4"),
            format!("lib{stem}.m4"),
            format!("{stem}.*.m4"),
            format!("{stem}-common.m4"),
        ]
    };
    [format!("{name}.m4")]
        .into_iter()
        .chain(stems.flat_map(spelt))
        .collect()
}

fn last_part_of_module(name: &str) -> &str {
    name.trim_end_matches(".pm")
        .rsplit([':', '/'])
        .next()
        .unwrap_or(name)
}
