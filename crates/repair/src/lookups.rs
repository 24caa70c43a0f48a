//! The questions that repair asks of the world outside. Each answer is kept, so that it is asked once and a recording
//! can give it again.

use std::cell::RefCell;
use std::collections::BTreeMap;

use buildmend_facts::{Command, Edit, Output, Reading};
use buildmend_host::files;
use buildmend_model::{Fix, Patch, Result};
use buildmend_provision::{InstalledPackage, Owner, SystemFile};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What it takes to go from one set of fixes to another.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Quote {
    /// Why the packages cannot be installed.
    pub refusal: Option<String>,
    /// Bytes of the packages that are new.
    pub added: u64,
    /// Bytes that are not in the home yet.
    pub download: u64,
}

/// How some failed commands went when they were run again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Probed {
    /// It has no symptom if they all passed.
    #[serde(flatten)]
    pub output: Output,
    pub seconds: f64,
}

macro_rules! questions {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {
        /// A build's base, its archive, its store and its latest round. `fixes` are always those in force.
        pub trait World {
            $($(#[$doc])* fn $name(&self, fixes: &[Fix], $($argument: $type),*) -> Result<$answer>;)*
        }

        impl Lookups<'_> {
            $(pub(crate) fn $name(self, fixes: &[Fix], $($argument: $type),*) -> Result<$answer> {
                let question = format!("{} {}", stringify!($name), serde_json::json!([$($argument),*]));
                self.ask(&question, fixes, |world| world.$name(fixes, $($argument),*))
            })*
        }
    };
}

questions! {
    /// The packages of the base's archive that hold `file`, the likeliest first.
    fn owners(file: &SystemFile) -> Vec<Owner>;
    /// Those that hold the file or the folder at `path`.
    fn holders(path: &str) -> Vec<String>;
    /// Those of `names` that are packages of the base's archive.
    fn in_the_archive(names: &[String]) -> Vec<String>;
    /// Bytes of that archive's `package` with its dependencies. None if it cannot be installed.
    fn size_of(package: &str) -> Option<u64>;
    fn base_has(path: &str) -> bool;
    /// Whether a build would find something that may stand for `file`, in a usual place.
    fn has(file: &SystemFile) -> bool;
    fn quote(added: &[Fix], removed: &[Fix]) -> Quote;
    /// The gcc that must come with `offer`, if that brings an nvcc which refuses the base's.
    fn host_compiler_for(offer: &[Fix]) -> Vec<Fix>;
    /// The project's own CMake options for taking `library` from the system.
    fn options_for_an_installed_copy(library: &str) -> Vec<String>;
    fn recall(key: &str) -> Vec<Fix>;
    /// Why what was read may be newer than `tool`. None if it is all older.
    fn newer_than(tool: &str, read: &[Reading]) -> Option<String>;
    /// The standard header that declares `name`. `hint` is one that the compiler has named.
    fn header_declaring(name: &str, hint: Option<&str>, is_cxx: bool) -> Option<String>;
    /// The installed libraries that export `symbol`, as `-l` takes them.
    fn libraries_exporting(symbol: &str) -> Vec<String>;
    /// The package whose `header` a compiler gets. That is a whole path, or is written as in an `#include`.
    fn package_with(header: &str) -> Option<InstalledPackage>;
    /// The installed header that has most names like `name`, among those that the code includes.
    fn header_behind(name: &str) -> Option<String>;
    /// Each series of a package of conda-forge, with its first day. The oldest comes first.
    fn releases_of(package: &str) -> Vec<(String, String)>;
    /// The directories that hold `file`, outside the packages of the base's archive.
    fn folders_with(file: &SystemFile) -> Vec<String>;
    /// The patch of the fixes with `edits` besides. None if they change nothing.
    fn patch(edits: &[Edit]) -> Option<Patch>;
    /// Runs `commands` of the latest round by themselves. None if that cannot be done.
    fn probe(commands: &[Command]) -> Option<Probed>;
    /// Runs the configure script past its errors. Gives what led up to each of them.
    fn survey() -> Vec<Output>;
    /// Those of the system that the commands which the latest round did not get to would link.
    fn libraries_yet_to_link() -> Vec<String>;
}

/// By the question, and then by a hash of the fixes.
pub(crate) type Answers = BTreeMap<String, BTreeMap<String, Value>>;

#[derive(Clone, Copy)]
pub(crate) struct Lookups<'a> {
    /// None while a recording is played.
    pub(crate) world: Option<&'a dyn World>,
    pub(crate) answers: &'a RefCell<Answers>,
    /// Whether the user has set a limit, so that nothing may be downloaded only to be probed.
    pub(crate) limits_downloads: bool,
}

impl Lookups<'_> {
    fn ask<T>(
        self,
        question: &str,
        fixes: &[Fix],
        ask: impl FnOnce(&dyn World) -> Result<T>,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned + Default,
    {
        let name_of = |fix: &Fix| {
            fix.as_patch()
                .map_or(fix.to_string(), |patch| patch.text.clone())
        };
        let mut names: Vec<String> = fixes.iter().map(name_of).collect();
        names.sort();
        let hash = files::short_hash(names.join("\n"));
        let mut answers = self.answers.borrow_mut();
        let known = answers.entry(question.into()).or_default();
        // A recording's search may have asked with other fixes. Only a probe's answer is all about those.
        let may_differ = self.world.is_none() && !question.starts_with("probe");
        let answer = known
            .get(&hash)
            .or(known.values().next().filter(|_| may_differ));
        if let Some(answer) = answer.and_then(|answer| T::deserialize(answer).ok()) {
            return Ok(answer);
        }
        let Some(world) = self.world else {
            return Ok(T::default());
        };
        let answer = ask(world)?;
        known.insert(hash, serde_json::json!(answer));
        Ok(answer)
    }
}
