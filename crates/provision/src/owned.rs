//! Which entries of a home buildmend made. The folder may hold the user's own too, and those are never removed.

use buildmend_host::{cache, files};
use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;

use crate::Home;

/// The names that a home has at its top.
pub(crate) const TOP_LEVEL: [&str; 20] = [
    "bases",
    "cargo",
    "compiled",
    "conda",
    "debian",
    "deliveries",
    "downloads.lock",
    "envs",
    "etc",
    "etc.lock",
    "libraries",
    "parcels",
    "pip",
    "sandbox-etc",
    "sandbox-etc.lock",
    "sources",
    "store",
    "tmp",
    "uv",
    "work",
];

const HASH: &str = "[0-9a-f]{24}";
const SHA256: &str = "[0-9a-f]{64}";
const BASE: &str = "((debian|sources)-(bullseye|bookworm|trixie)|root-[0-9a-f]{16})(-amd64|-arm64|-i386)*|host-[a-z]+[0-9a-z-]*";
/// Cargo's name for a registry or a repository.
const CARGO_SOURCE: &str = ".*-[0-9a-f]{16}";

/// What shows, beside its name, that an entry is buildmend's.
#[derive(Clone, Copy)]
enum Proof {
    /// Nobody names a file so by hand.
    Name,
    Holds(&'static str),
    /// There is a lock of the same name.
    Locked,
}

/// A folder, and the names that buildmend gives to entries of it.
const LAYOUT: [(&str, &str, Proof); 31] = [
    ("bases", BASE, Proof::Locked),
    ("bases", "hash-[0-9a-f]{24}", Proof::Name),
    ("cargo/git/checkouts", CARGO_SOURCE, Proof::Name),
    ("cargo/git/db", CARGO_SOURCE, Proof::Name),
    ("cargo/registry/cache", CARGO_SOURCE, Proof::Name),
    ("cargo/registry/index", CARGO_SOURCE, Proof::Name),
    ("cargo/registry/measures", CARGO_SOURCE, Proof::Name),
    ("cargo/registry/src", CARGO_SOURCE, Proof::Name),
    ("compiled/cargo", HASH, Proof::Name),
    ("compiled/runs", HASH, Proof::Name),
    ("compiled/sccache", HASH, Proof::Name),
    ("conda", "bubblewrap|git|uv", Proof::Locked),
    ("conda/packages", ".+-[^-]+-[^-]+", Proof::Locked),
    ("conda/prefixes", HASH, Proof::Name),
    (
        "conda/repodata",
        r"[0-9a-f]{8}\..+|shards-v\d+",
        Proof::Name,
    ),
    ("conda/solved", HASH, Proof::Name),
    ("debian/apt", BASE, Proof::Holds("lock")),
    ("debian/contents", BASE, Proof::Name),
    ("debian/overlays", HASH, Proof::Name),
    ("debian/packages", r"[0-9a-f]{64}\.deb", Proof::Name),
    ("debian/unpacked", SHA256, Proof::Name),
    ("deliveries", HASH, Proof::Name),
    ("envs", "[0-9a-f]{12}|[0-9a-f]{16}", Proof::Name),
    ("libraries", HASH, Proof::Name),
    ("parcels", SHA256, Proof::Name),
    ("pip", r"[a-z-]+-v\d+", Proof::Name),
    (
        "sources",
        r"[0-9a-f]{64}|[0-9a-f]{24}\.(json|git)",
        Proof::Name,
    ),
    ("tmp", "buildmend-[0-9A-Za-z]{6}", Proof::Name),
    ("uv", r"[a-z-]+-v\d+", Proof::Name),
    ("uv/measures", "[0-9A-Za-z_-]{16,}", Proof::Name),
    ("work", "[0-9a-f]{16}", Proof::Holds("lock")),
];

/// Only the home of a Cargo that a person uses has these, and then its downloads are that person's.
const OF_A_PERSONS_CARGO: [&str; 5] = [
    "bin",
    "config",
    "config.toml",
    "credentials",
    "credentials.toml",
];

/// What buildmend made in these folders of the home or below them, with its locks and what it left half made or removed.
pub fn entries(home: &Home, folders: &[&str]) -> Vec<Utf8PathBuf> {
    let is_cargo_ours = !OF_A_PERSONS_CARGO
        .iter()
        .any(|name| home.path().join("cargo").join(name).exists());
    let mut found = Vec::new();
    for (folder, pattern, proof) in LAYOUT {
        let is_asked_for = folders
            .iter()
            .any(|above| Utf8Path::new(folder).starts_with(above));
        if !is_asked_for || (folder.starts_with("cargo") && !is_cargo_ours) {
            continue;
        }
        let folder = home.path().join(folder);
        let Ok(shape) = Regex::new(&format!(r"^({pattern})(\.(lock|partial|gone))?$")) else {
            continue;
        };
        let names = files::names_in(&folder)
            .into_iter()
            .filter(|name| shape.is_match(name));
        found.extend(
            names
                .map(|name| folder.join(name))
                .filter(|path| proof.holds_for(path)),
        );
    }
    found
}

impl Proof {
    fn holds_for(self, path: &Utf8Path) -> bool {
        let is_passing = matches!(path.extension(), Some("partial" | "gone"));
        match self {
            Self::Name => true,
            Self::Holds(name) => is_passing || path.join(name).is_file(),
            Self::Locked => {
                let lock = if is_passing {
                    path.with_extension("lock")
                } else {
                    format!("{path}.lock").into()
                };
                lock.is_file() || path.join(cache::MEASURE).is_file()
            }
        }
    }
}
