//! The units that Cargo would compile, from its `--unit-graph`, and whose code would run for each.

use std::collections::{BTreeSet, HashMap};

use buildmend_host::files;
use buildmend_network::registries::CARGO_SOURCE;
use camino::Utf8PathBuf;
use serde::Deserialize;
use serde_json::Value;

/// A compiler run or a build script's run that owes nothing to the project: it and all below it are the registry's.
#[derive(Debug)]
pub(super) struct Unit {
    /// Equal in two projects that need the same thing.
    pub(super) identity: String,
    /// Earlier places in the list.
    pub(super) dependencies: Vec<usize>,
    /// The untrusted packages whose build scripts or macros run before it is done.
    pub(super) untrusted: BTreeSet<Utf8PathBuf>,
    pub(super) package: Utf8PathBuf,
    /// What Cargo's messages say of it.
    pub(super) mark: Mark,
}

#[derive(Debug, PartialEq)]
pub(super) enum Mark {
    Compiled {
        file: Utf8PathBuf,
        features: Vec<String>,
        debuginfo: String,
    },
    Ran {
        file: Utf8PathBuf,
    },
}

#[derive(Deserialize)]
struct Graph {
    units: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    pkg_id: String,
    target: Target,
    profile: Value,
    platform: Option<String>,
    mode: String,
    features: Vec<String>,
    dependencies: Vec<Edge>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
    src_path: Utf8PathBuf,
}

#[derive(Deserialize)]
struct Edge {
    index: usize,
}

/// The units that can be shared, each after its dependencies. None if `output` holds no graph, or the project's
/// profiles give the compiler flags, which could name a program.
pub(super) fn shareable_units(output: &str, trusted: &BTreeSet<&str>) -> Option<Vec<Unit>> {
    let nodes = output
        .lines()
        .find_map(|line| serde_json::from_str::<Graph>(line).ok())?
        .units;
    let names_programs = |node: &Node| {
        !node.profile["codegen_backend"].is_null() || !node.profile["rustflags"][0].is_null()
    };
    if nodes.iter().any(names_programs) {
        return None;
    }
    let (mut units, mut places) = (Vec::new(), HashMap::new());
    loop {
        let before = units.len();
        for (index, node) in nodes.iter().enumerate() {
            let below = node
                .dependencies
                .iter()
                .map(|edge| places.get(&edge.index).copied());
            if !places.contains_key(&index)
                && let Some(unit) = below
                    .collect::<Option<_>>()
                    .and_then(|below| node.unit(below, &units, trusted))
            {
                places.insert(index, units.len());
                units.push(unit);
            }
        }
        if units.len() == before {
            return Some(units);
        }
    }
}

impl Node {
    fn unit(
        &self,
        mut dependencies: Vec<usize>,
        units: &[Unit],
        trusted: &BTreeSet<&str>,
    ) -> Option<Unit> {
        let (name, version) = registry_package(&self.pkg_id)?;
        let Self {
            target: Target { kind, src_path },
            profile,
            platform,
            mode,
            features,
            ..
        } = self;
        let folder_names = [format!("{name}-{version}"), name.into()];
        let package = folder_names
            .iter()
            .find_map(|own| src_path.ancestors().find(|path| path.ends_with(own)))?;
        dependencies.sort_by_key(|&place| &units[place].identity);
        let below = || dependencies.iter().map(|&place| &units[place]);
        let mut untrusted: BTreeSet<_> = below()
            .flat_map(|unit| unit.untrusted.iter().cloned())
            .collect();
        if kind
            .iter()
            .any(|kind| kind == "custom-build" || kind == "proc-macro")
            && !trusted.contains(name)
        {
            untrusted.insert(package.into());
        }
        let identities: Vec<&String> = below().map(|unit| &unit.identity).collect();
        let identity = format!(
            "{src_path} {kind:?} {profile} {platform:?} {mode} {features:?} {identities:?}"
        );
        let mark = match mode.as_str() {
            "run-custom-build" => Mark::Ran {
                file: src_path.clone(),
            },
            _ => Mark::compiled(src_path.clone(), features.clone(), profile),
        };
        Some(Unit {
            identity: files::short_hash(identity),
            package: package.into(),
            dependencies,
            untrusted,
            mark,
        })
    }
}

impl Mark {
    fn compiled(file: Utf8PathBuf, features: Vec<String>, profile: &Value) -> Self {
        // It is all that tells a package built for a macro from the same one built for the program.
        let debuginfo = profile["debuginfo"].to_string().replace("null", "0");
        Self::Compiled {
            file,
            features,
            debuginfo,
        }
    }
}

/// Cargo has written `NAME VERSION (SOURCE)` and, later, `SOURCE#NAME@VERSION`.
fn registry_package(id: &str) -> Option<(&str, &str)> {
    match id.strip_prefix(CARGO_SOURCE) {
        Some(rest) => rest.strip_prefix('#')?.split_once('@'),
        None => {
            let (name, rest) = id.split_once(' ')?;
            let (version, source) = rest.split_once(" (")?;
            (source.strip_suffix(')')? == CARGO_SOURCE).then_some((name, version))
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact {
        package_id: String,
        target: Target,
        profile: Value,
        features: Vec<String>,
        filenames: Vec<String>,
    },
    BuildScriptExecuted {
        package_id: String,
        out_dir: String,
    },
}

/// What a build with `--message-format=json` finished, each with the hash that Cargo puts in its files' paths.
pub(super) fn finished(output: &str) -> Vec<(Mark, String)> {
    let mut scripts = HashMap::new();
    let messages = output
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok());
    let read = |message| match message {
        Message::CompilerArtifact {
            package_id,
            target,
            profile,
            features,
            filenames,
        } => {
            if target.kind == ["custom-build"] {
                scripts.insert(package_id, target.src_path.clone());
            }
            Some((
                Mark::compiled(target.src_path, features, &profile),
                unit_hash(filenames.first()?)?.into(),
            ))
        }
        Message::BuildScriptExecuted {
            package_id,
            out_dir,
        } => Some((
            Mark::Ran {
                file: scripts.get(&package_id)?.clone(),
            },
            unit_hash(&out_dir)?.into(),
        )),
    };
    messages.filter_map(read).collect()
}

/// The sixteen hex digits by which a path in a target folder belongs to a unit, in each layout that Cargo has had.
pub(super) fn unit_hash(path: &str) -> Option<&str> {
    path.split(['/', '-', '.'])
        .find(|part| part.len() == 16 && part.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node(id: &str, name: &str, kind: &str, dependencies: &[usize]) -> Value {
        let dependencies: Vec<Value> = dependencies
            .iter()
            .map(|index| json!({ "index": index }))
            .collect();
        let target = json!({ "kind": [kind], "src_path": format!("/r/{name}-1.0.0/src/lib.rs") });
        json!({ "pkg_id": id, "target": target, "profile": {}, "mode": "build", "features": [], "dependencies": dependencies })
    }

    fn of_the_registry(name: &str, kind: &str, dependencies: &[usize]) -> Value {
        node(
            &format!("{CARGO_SOURCE}#{name}@1.0.0"),
            name,
            kind,
            dependencies,
        )
    }

    #[test]
    fn a_unit_knows_the_strangers_below_it_and_nothing_above_a_path_package_is_shared() {
        let mut graph = json!({ "units": [
            of_the_registry("user", "lib", &[1, 2]),
            of_the_registry("odd", "proc-macro", &[]),
            node(&format!("known 1.0.0 ({CARGO_SOURCE})"), "known", "proc-macro", &[]),
            node(&format!("own 1.0.0 (path+file:///build/src/x ({CARGO_SOURCE})"), "own", "lib", &[0]),
            of_the_registry("patched", "lib", &[3]),
        ]});
        let units = shareable_units(&graph.to_string(), &["known"].into()).unwrap();
        let found: Vec<_> = units
            .iter()
            .map(|unit| (unit.package.as_str(), unit.untrusted.len()))
            .collect();
        assert_eq!(
            found,
            [
                ("/r/odd-1.0.0", 1),
                ("/r/known-1.0.0", 0),
                ("/r/user-1.0.0", 1)
            ]
        );

        graph["units"][1]["profile"]["rustflags"] = json!(["-Clinker=evil"]);
        assert!(shareable_units(&graph.to_string(), &BTreeSet::new()).is_none());
    }
}
