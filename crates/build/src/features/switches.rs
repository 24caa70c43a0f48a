//! The project's own switches for a feature, read from its build files.

use buildmend_host::files;
use buildmend_model::{BuildSystem, Fix};
use camino::Utf8Path;
use regex::Regex;

use crate::gpu_code::main_files;
use buildmend_facts::Feature;

const MOST_SWITCHES: usize = 4;
/// Before a feature's name, these make a switch mean something else.
const OF_ANOTHER_MEANING: &str = "no not disable without skip only static shared system bundled builtin external \
    internal own fetch download test tests example examples debug clang dlopen has found";
const MAY_FOLLOW: [&str; 8] = [
    "support",
    "enable",
    "enabled",
    "ext",
    "extension",
    "extensions",
    "ops",
    "backend",
];
const VERBS: [&str; 5] = ["force", "use", "with", "enable", "build"];

/// The arguments and variables that turn `features` on, and those that have a wheel built from its source.
pub(crate) fn switches(project: &Utf8Path, system: BuildSystem, features: &[String]) -> Vec<Fix> {
    let read = |name: &str| files::read_contained(project, name).unwrap_or_default();
    let script = if system == BuildSystem::Python {
        read("setup.py")
    } else {
        String::new()
    };
    // Without it, such a script downloads a ready wheel.
    let mut all = read_by_python(&script, |name| name.ends_with("_FORCE_BUILD"));
    let mut defines = Vec::new();
    for feature in features.iter().map(|name| Feature::named(name)) {
        let arguments = match system {
            BuildSystem::Cmake => of_cmake(&cmake_text(project), |name| is_for(name, &feature)),
            BuildSystem::Meson => of_meson(
                &(read("meson_options.txt") + &read("meson.options")),
                &feature,
            ),
            BuildSystem::Autotools => {
                of_configure(&(read("configure") + &read("configure.ac")), &feature)
            }
            BuildSystem::Make => of_make(
                &["Makefile", "makefile", "GNUmakefile"].map(read).concat(),
                &feature,
            ),
            BuildSystem::Cargo => of_cargo(&read("Cargo.toml"), &feature),
            BuildSystem::Python => {
                all.extend(read_by_python(&script, |name| {
                    has_a_verb(name) && is_for(name, &feature)
                }));
                defines.extend(
                    of_cmake(&cmake_text(project), |name| is_for(name, &feature))
                        .into_iter()
                        .take(MOST_SWITCHES),
                );
                Vec::new()
            }
            _ => Vec::new(),
        };
        all.extend(
            arguments
                .iter()
                .take(MOST_SWITCHES)
                .map(|argument| Fix::argument(argument)),
        );
    }
    all.extend((!defines.is_empty()).then(|| Fix::env("CMAKE_ARGS", &defines.join(" "))));
    Fix::merged(all.iter().filter(|fix| fix.is_well_formed()))
}

/// The project's own CMake options for taking `library` from the system.
pub(crate) fn for_an_installed_copy(project: &Utf8Path, library: &Feature) -> Vec<String> {
    let is_for_it = |name: &str| {
        let mut words = words(name);
        let count = words.len();
        words.retain(|word| !["system", "external", "installed"].contains(&word.as_str()));
        words.len() < count && is_for(&words.join("_"), library)
    };
    of_cmake(&cmake_text(project), is_for_it)
        .into_iter()
        .take(MOST_SWITCHES)
        .collect()
}

fn words(name: &str) -> Vec<String> {
    name.split(['_', '-']).map(str::to_lowercase).collect()
}

fn has_a_verb(name: &str) -> bool {
    words(name)
        .iter()
        .any(|word| VERBS.contains(&word.as_str()))
}

/// `GGML_CUDA` and `ENABLE_CUDA_SUPPORT` are for CUDA. `CUDA_GRAPHS` and `NO_CUDA` are not.
fn is_for(name: &str, feature: &Feature) -> bool {
    let mut words = words(name);
    while words
        .last()
        .is_some_and(|last| MAY_FOLLOW.contains(&last.as_str()))
    {
        words.pop();
    }
    (0..words.len()).any(|start| {
        let (before, own) = words.split_at(start);
        let is_plain = !before.iter().any(|word| {
            OF_ANOTHER_MEANING
                .split_whitespace()
                .any(|other| other == word)
        });
        is_plain
            && ["-", "_"]
                .iter()
                .any(|joint| feature.is_called(&own.join(joint)))
    })
}

/// The groups of each match, with an empty text for one that took no part.
fn matches<const N: usize>(pattern: &str, text: &str) -> Vec<[String; N]> {
    let Some(pattern) = (!text.is_empty())
        .then(|| Regex::new(pattern).ok())
        .flatten()
    else {
        return Vec::new();
    };
    let groups = |found: regex::Captures<'_>| {
        std::array::from_fn(|n| found.get(n + 1).map_or("", |group| group.as_str()).into())
    };
    pattern.captures_iter(text).map(groups).collect()
}

fn read_by_python(script: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<Fix> {
    let pattern = r#"(?:getenv\(|environ\.get\(|environ\[|env_flag\()\s*["']([A-Z0-9_]+)["'](?:[^\n]*?(?:==|\bin)[ (\[]*["']([[:alnum:]]+)["'])?"#;
    let set = |[name, value]: [String; 2]| {
        let is_on = ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
        Fix::env(&name, if is_on { &value } else { "1" })
    };
    matches(pattern, script)
        .into_iter()
        .filter(|[name, _]| is_wanted(name))
        .take(MOST_SWITCHES)
        .map(set)
        .collect()
}

fn cmake_text(project: &Utf8Path) -> String {
    let lists = main_files(project)
        .into_iter()
        .filter(|file| file.ends_with("CMakeLists.txt"));
    let modules = files::names_in(&project.join("cmake"))
        .into_iter()
        .map(|name| Utf8Path::new("cmake").join(name));
    lists
        .chain(modules)
        .filter_map(|file| files::read_contained(project, file))
        .map(|text| text + "\n")
        .collect()
}

fn of_cmake(text: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let pattern = r#"(?im)^\s*(?:cmake_dependent_)?option\s*\(\s*([[:word:]]+)\s+"[^"]*"\s*([[:word:]]*)|^\s*set\s*\(\s*([[:word:]]+)\s+"?(?:OFF|FALSE|0)"?\s+CACHE\s+BOOL"#;
    let is_off = |default: &str| !["on", "true", "1"].contains(&default.to_lowercase().as_str());
    let names = matches(pattern, text)
        .into_iter()
        .filter(|[_, default, _]| is_off(default))
        .map(|[option, _, entry]| option + &entry);
    let mut all: Vec<String> = Vec::new();
    for define in names
        .filter(|name| is_wanted(name))
        .map(|name| format!("-D{name}=ON"))
    {
        all.extend((!all.contains(&define)).then_some(define));
    }
    all
}

fn of_meson(text: &str, feature: &Feature) -> Vec<String> {
    let options = matches(
        r"option\s*\(\s*'([^']+)'[^)]*?type\s*:\s*'(feature|boolean)'",
        text,
    );
    let set = |[name, kind]: [String; 2]| {
        format!(
            "-D{name}={}",
            if kind == "feature" { "enabled" } else { "true" }
        )
    };
    options
        .into_iter()
        .filter(|[name, _]| is_for(name, feature))
        .map(set)
        .collect()
}

/// Only those that its help shows, and that need no value but the toolkit's place.
fn of_configure(text: &str, feature: &Feature) -> Vec<String> {
    let options = matches(
        r"(?m)(?:^  |HELP_STRING\(\[?)(--(?:enable|with)-([[:word:]+-]+))(=|\[=|@<:@=)?",
        text,
    );
    let set = |[option, _, value]: [String; 3]| match value.as_str() {
        "" => Some(option),
        _ if feature.name == "cuda" && option.starts_with("--with") => Some(format!(
            "{option}={}",
            buildmend_provision::cuda::USUAL_PLACE
        )),
        "=" => None,
        _ => Some(option),
    };
    options
        .into_iter()
        .filter(|[_, name, _]| is_for(name, feature))
        .filter_map(set)
        .collect()
}

fn of_make(text: &str, feature: &Feature) -> Vec<String> {
    let assigned: Vec<[String; 2]> =
        matches(r"(?m)^([[:word:]]+)[ \t]*[?:]?=[ \t]*([^\s#]*)", text);
    let turned_on = |[name, value]: &[String; 2]| {
        let pairs = [
            ("0", "1"),
            ("no", "yes"),
            ("NO", "YES"),
            ("off", "on"),
            ("OFF", "ON"),
            ("false", "true"),
        ];
        Some([
            name.clone(),
            pairs.iter().find(|(off, _)| off == value)?.1.into(),
        ])
    };
    let tested = matches(
        r"(?m)^ifdef +([[:word:]]+)|^ifeq +\(\$\(([[:word:]]+)\), *(1|yes|on|ON|true)\)",
        text,
    );
    let tested = tested.into_iter().map(|[defined, compared, value]| {
        [
            defined + &compared,
            if value.is_empty() { "1".into() } else { value },
        ]
    });
    let unassigned = tested.filter(|[name, _]| assigned.iter().all(|[own, _]| own != name));
    let all = assigned.iter().filter_map(turned_on).chain(unassigned);
    all.filter(|[name, _]| is_for(name, feature))
        .map(|[name, value]| format!("{name}={value}"))
        .collect()
}

fn of_cargo(manifest: &str, feature: &Feature) -> Vec<String> {
    let manifest: toml::Table = manifest
        .trim_start_matches('\u{feff}')
        .parse()
        .unwrap_or_default();
    let names = manifest
        .get("features")
        .and_then(toml::Value::as_table)
        .into_iter()
        .flat_map(toml::Table::keys);
    names
        .filter(|name| feature.is_called(name))
        .map(|name| format!("--features={name}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_build_system_has_its_switch_and_no_look_alike_is_set() {
        let cuda = &Feature::named("cuda");
        let cmake = "option(GGML_CUDA \"use\" OFF)\r\noption(GGML_CUDA_GRAPHS \"a\" OFF)\n# option(OLD_CUDA \"a\" OFF)\n\
            OPTION( USE_CUDA \"a\" ON)\noption(NO_CUDA \"a\" OFF)\nset(WITH_CUDA OFF CACHE BOOL \"a\")";
        assert_eq!(
            of_cmake(cmake, |name| is_for(name, cuda)),
            ["-DGGML_CUDA=ON", "-DWITH_CUDA=ON"]
        );
        let meson = "option('cuda', type: 'feature', value: 'disabled')\noption('cuda_path', type: 'string')";
        assert_eq!(of_meson(meson, cuda), ["-Dcuda=enabled"]);
        let help = "  --enable-cuda  a\n  --with-cuda=DIR  b\n  --with-cuda-arch=N\n  --disable-cuda\n  --with-webp=DIR";
        assert_eq!(
            of_configure(help, cuda),
            ["--enable-cuda", "--with-cuda=/usr/local/cuda"]
        );
        assert_eq!(of_configure(help, &Feature::named("webp")), [""; 0]);
        let make =
            "CUDA ?= /opt/cuda\nUSE_CUDA ?= 0\nifdef CUDA\nifdef LLAMA_CUDA\nifeq ($(NO_CUDA),1)";
        assert_eq!(of_make(make, cuda), ["USE_CUDA=1", "LLAMA_CUDA=1"]);
        assert_eq!(
            of_cargo("[features]\ncuda = []\ncudnn = []", cuda),
            ["--features=cuda"]
        );
    }

    #[test]
    fn a_script_gets_the_value_that_it_compares_with() {
        let script = "if cuda.is_available() or os.getenv('FORCE_CUDA', '0') == '1':\n\
            a = os.environ.get(\"A_FORCE_BUILD\", \"FALSE\") == \"TRUE\"\nb = os.getenv('CUDA_HOME')\nc = os.getenv('FORCE_ONLY_CUDA')";
        let cuda = &Feature::named("cuda");
        assert_eq!(
            read_by_python(script, |name| has_a_verb(name) && is_for(name, cuda)),
            [Fix::env("FORCE_CUDA", "1")]
        );
        assert_eq!(
            read_by_python(script, |name| name.ends_with("_BUILD")),
            [Fix::env("A_FORCE_BUILD", "TRUE")]
        );
    }
}
