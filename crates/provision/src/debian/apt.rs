//! Drives a base's own apt in a sandbox, with state of its own, so that its sources, keys and installed set hold.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, UNIX_EPOCH};

use buildmend_host::cache;
use buildmend_host::files::{self, Lock};
use buildmend_model::{Error, Event, Origin, Package, Result, Target, names};
use buildmend_network::registries::{self, DebianMirror};
use buildmend_sandbox::{Finished, Mount};
use camino::{Utf8Path, Utf8PathBuf};

use crate::base::Root;
use crate::{Environment, Provisioner, Resolution, Spec};

pub(super) const REGISTRY: &str = "the base's package archive";
pub(super) const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Read after the base's own settings: it moves all state to `/apt`, and drops hooks and indexes that serve a desktop.
const SETTINGS: &str = r#"
Dir::State "/apt"; Dir::State::status "/var/lib/dpkg/status"; Dir::Cache "/apt/cache"; Dir::Log "/tmp";
Dir::Cache::pkgcache "pkgcache.bin"; Dir::Cache::srcpkgcache "srcpkgcache.bin";
Debug::NoLocking "true"; APT::Install-Recommends "false"; APT::Install-Suggests "false";
Acquire::Languages "none"; Acquire::Retries "1"; Acquire::ForceHash "SHA256"; Acquire::GzipIndexes "false";
Acquire::https::CAInfo "/buildmend/certificates.pem";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear AptCli::Hooks;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::CNF;
#clear Acquire::IndexTargets::deb::Contents-deb;
#clear Acquire::IndexTargets::deb::Contents-deb-legacy;
#clear Acquire::IndexTargets::deb::Contents-udeb;
#clear Acquire::IndexTargets::deb::Contents-udeb-legacy;
#clear Acquire::IndexTargets::deb-src::Contents-dsc;
"#;

pub(crate) struct Apt<'a> {
    pub(super) provisioner: &'a Provisioner,
    pub(super) root: &'a Root,
    pub(super) state: Utf8PathBuf,
    /// The architectures that it has besides the base's own.
    foreign: BTreeSet<&'static str>,
}

impl<'a> Apt<'a> {
    /// None where the base is neither Debian nor derived from it.
    pub(crate) fn of(provisioner: &'a Provisioner, root: &'a Root) -> Option<Self> {
        let is_debian =
            root.has_program("apt-get") && root.folder.join("var/lib/dpkg/status").is_file();
        is_debian.then(|| Self {
            provisioner,
            root,
            state: provisioner.home.path().join("debian/apt").join(&root.id),
            foreign: BTreeSet::new(),
        })
    }

    /// The same with the architectures that `packages` name. Their lists are kept apart, so that no other build reads them.
    pub(crate) fn for_packages<'n>(mut self, packages: impl Iterator<Item = &'n str>) -> Self {
        self.foreign = packages
            .filter_map(|name| Target::of_a_package(name)?.debian_architecture())
            .collect();
        for architecture in &self.foreign {
            self.state = format!("{}-{architecture}", self.state).into();
        }
        self
    }

    fn own_architecture(&self) -> &'static str {
        let own = Target::ALL
            .into_iter()
            .find(|target| !target.is_foreign_to(self.provisioner.platform));
        own.and_then(Target::debian_architecture)
            .unwrap_or_default()
    }

    /// The packages that the base lacks of `wanted` and their dependencies.
    pub(crate) fn resolve(&self, wanted: &[Spec]) -> Result<Resolution> {
        if wanted.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let _lock = self.refresh()?;
        // Without this, a name that is no package is tried as a pattern.
        let mut arguments = [
            "-o",
            "APT::Cmd::Pattern-Only=true",
            "install",
            "--print-uris",
            "-y",
        ]
        .map(String::from)
        .to_vec();
        arguments.extend(wanted.iter().map(|spec| match spec.versions.as_str() {
            "" => spec.name.clone(),
            version => format!("{}={version}", spec.name),
        }));
        let finished = self.apt_get("", &arguments, None)?;
        if !finished.passed() {
            return Ok(Err(complaints(&finished)));
        }
        let mut packages: Vec<Package> = finished.text().lines().filter_map(package_of).collect();
        for package in &mut packages {
            let bare = package.name.clone();
            let is_its_own =
                |architecture: &&&str| package.file.ends_with(&format!("_{architecture}.deb"));
            if let Some(architecture) = self.foreign.iter().find(is_its_own) {
                package.name = format!("{bare}:{architecture}");
            }
            // One that is for all architectures is asked for with any of them.
            let is_for_all = package.file.ends_with("_all.deb");
            package.requested = wanted.iter().any(|spec| {
                spec.name == package.name
                    || (is_for_all && spec.name.split(':').next() == Some(&bare))
            });
        }
        packages.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Ok(packages))
    }

    /// Those of `names` that the archive has, in their order.
    pub(crate) fn known(&self, names: &[String]) -> Result<Vec<String>> {
        let (_lock, mut known) = (self.refresh()?, BTreeSet::new());
        for list in self.lists("_Packages") {
            let list = fs_err::read(list)?;
            let starts = memchr::memmem::find_iter(&list, b"Package: ")
                .filter(|&at| at == 0 || list[at - 1] == b'\n');
            let all = starts.filter_map(|at| {
                list[at + b"Package: ".len()..]
                    .split(|&byte| byte == b'\n')
                    .next()
            });
            known.extend(
                all.filter_map(|name| names.iter().find(|wanted| wanted.as_bytes() == name)),
            );
        }
        Ok(names
            .iter()
            .filter(|name| known.contains(name))
            .cloned()
            .collect())
    }

    /// The newest version of each of `names` that the archive has, as its makers number it.
    pub(crate) fn upstream_versions(&self, names: &[&str]) -> Result<BTreeMap<String, String>> {
        let (_lock, mut versions) = (self.refresh()?, BTreeMap::<String, String>::new());
        // apt takes nothing from backports unless told to.
        for list in self
            .lists("_Packages")
            .iter()
            .filter(|list| !list.as_str().contains("-backports"))
        {
            let list = fs_err::read(list)?;
            for name in names {
                let start = memchr::memmem::find(&list, format!("\nPackage: {name}\n").as_bytes());
                let mut lines = start
                    .into_iter()
                    .flat_map(|start| list[start..].split(|&byte| byte == b'\n'));
                let Some(version) =
                    lines.find_map(|line| str::from_utf8(line.strip_prefix(b"Version: ")?).ok())
                else {
                    continue;
                };
                let numbers = names::version_numbers(
                    version.split_once(':').map_or(version, |(_, rest)| rest),
                );
                let version = Vec::from_iter(numbers.iter().map(ToString::to_string)).join(".");
                let known = versions.entry((*name).into()).or_default();
                if numbers > names::version_numbers(known) {
                    *known = version;
                }
            }
        }
        Ok(versions)
    }

    /// Also drops lists that are damaged or of another mirror, which apt would go on using.
    pub(super) fn lock(&self) -> Result<Lock> {
        fs_err::create_dir_all(self.state.join("cache/archives/partial"))?;
        let lock = Lock::take(&self.state.join("lock"), &self.provisioner.reporter)?;
        let (updated, lists, sources) = (
            self.state.join("updated"),
            self.state.join("lists"),
            self.sources()?,
        );
        let has_moved = !registries::is_offline()
            && fs_err::read(&updated).is_ok_and(|then| then != sources.as_bytes());
        if updated.exists()
            && (has_moved || !cache::is_unchanged(&lists, &lists.with_extension("measure")))
        {
            files::remove_at_once(&lists)?;
            fs_err::remove_file(updated)?;
        }
        fs_err::create_dir_all(lists.join("partial"))?;
        Ok(lock)
    }

    /// Takes the lock, and sees that the lists of packages are at most a day old.
    pub(super) fn refresh(&self) -> Result<Lock> {
        let lock = self.lock()?;
        if !registries::is_fresh(&self.state.join("updated"), DAY) {
            self.update("")?;
        }
        Ok(lock)
    }

    /// Fetches the lists again, and says whether they have changed. The caller holds the lock.
    pub(super) fn has_newer_lists(&self) -> Result<bool> {
        let hashes = || {
            Vec::from_iter(
                self.lists("_Packages")
                    .iter()
                    .map(|list| files::sha256_of_file(list).ok()),
            )
        };
        let before = hashes();
        self.update("").map(|_| hashes() != before)
    }

    pub(super) fn update(&self, settings: &str) -> Result<Finished> {
        registries::need_network("the base's lists of packages")?;
        self.provisioner
            .reporter
            .send(Event::Working("reading the base's package lists"));
        let finished = self.apt_get(settings, &["update".into()], Some("/".into()))?;
        let lists = self.state.join("lists");
        files::write_whole(&lists.with_extension("measure"), cache::measure(&lists))?;
        // One dead third-party source must not stop the rest.
        if self.lists("_Packages").is_empty() {
            return Err(Error::unreachable(REGISTRY, &complaints(&finished)));
        }
        files::write_whole(&self.state.join("updated"), self.sources()?)?;
        Ok(finished)
    }

    /// The sources that stand in for the base's own; empty where it has to keep those.
    fn sources(&self) -> Result<String> {
        self.root.suite.as_ref().map_or(Ok(String::new()), |suite| {
            Ok(DebianMirror::read()?.sources(suite))
        })
    }

    pub(super) fn lists(&self, kind: &str) -> Vec<Utf8PathBuf> {
        let lists = self.state.join("lists");
        // The base's own settings may fetch more such lists, in other forms.
        let is_ours =
            |name: &String| name.contains(kind) && (kind != "Contents-" || name.ends_with(".gz"));
        files::names_in(&lists)
            .into_iter()
            .filter(is_ours)
            .map(|name| lists.join(name))
            .collect()
    }

    /// The network is on only for a call that names a folder to download into.
    pub(super) fn apt_get(
        &self,
        settings: &str,
        arguments: &[String],
        download_into: Option<&Utf8Path>,
    ) -> Result<Finished> {
        let mut settings = [SETTINGS, settings].concat();
        if !self.foreign.is_empty() {
            let all = std::iter::once(self.own_architecture()).chain(self.foreign.iter().copied());
            let all: String = all.map(|name| format!(" \"{name}\";")).collect();
            settings += &format!("#clear APT::Architectures;\nAPT::Architectures {{{all} }};\n");
        }
        let mut environment = Environment::sealed(self.root.mounts(None));
        environment
            .mounts
            .push(Mount::writable(&self.state, "/apt"));
        environment.mounts.extend(Mount::mirror(
            &self.root.folder.join("etc/apt"),
            "/etc/apt".into(),
        ));
        if self.root.is_host() {
            let own = ["/etc/dpkg", "/var/lib/dpkg"];
            environment.mounts.extend(
                own.iter()
                    .filter_map(|path| Mount::mirror(Utf8Path::new(path), path.into())),
            );
        }
        let sources = self
            .root
            .suite
            .as_ref()
            .map(|suite| DebianMirror::read()?.private_sources(suite, &self.state));
        let sources = sources.transpose()?;
        // apt would spend a second on making its cache again, if its sources were newer than that.
        sources
            .iter()
            .try_for_each(|file| file.as_file().set_modified(UNIX_EPOCH + DAY))?;
        if let Some(name) = sources.as_ref().and_then(|file| file.path().file_name()) {
            settings += &format!(
                "Dir::Etc::SourceList \"/apt/{}\"; Dir::Etc::SourceParts \"-\";\n",
                name.display()
            );
        }
        files::write_whole(&self.state.join("settings"), settings)?;
        if download_into.is_some() {
            environment = environment.connected();
            environment
                .private_variables
                .extend(registries::apt_proxies());
        }
        let command = ["apt-get", "-qq", "-c", "/apt/settings"].map(String::from);
        let mut job = environment.job([command.as_slice(), arguments].concat());
        job.folder = download_into.unwrap_or("/".into()).into();
        self.provisioner
            .sandbox()?
            .run(&job, &self.provisioner.reporter)
    }
}

pub(super) fn complaints(finished: &Finished) -> String {
    let text = buildmend_model::mask_secrets(&finished.text());
    let lines = text
        .lines()
        .filter_map(|line| line.strip_prefix("E: ").or(line.strip_prefix("W: ")));
    lines.take(3).collect::<Vec<_>>().join("; ")
}

/// Reads a line of `--print-uris`: `'URL' name_1%3a2.0-1_amd64.deb SIZE SHA256:HASH`.
fn package_of(line: &str) -> Option<Package> {
    let [url, file, size, hash] = line.split(' ').collect::<Vec<_>>().try_into().ok()?;
    let [name, version, _] = file.split('_').collect::<Vec<_>>().try_into().ok()?;
    let version = version.replace("%3a", ":");
    let sha256 = hash
        .strip_prefix("SHA256:")
        .filter(|hash| names::is_sha256(hash))?;
    let in_archive = url
        .find("/pool/")
        .map_or(file, |start| url[start + 1..].trim_end_matches('\''));
    (names::is_package(name) && names::is_version(&version)).then_some(Package {
        origin: Origin::Debian,
        name: name.into(),
        version,
        sha256: sha256.into(),
        size: size.parse().ok()?,
        file: in_archive.into(),
        requested: false,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_package_keeps_its_epoch_and_loses_its_host() {
        let hash = "ab".repeat(32);
        let line = format!(
            "'http://me:secret@mirror.example/debian/pool/main/z/zlib/zlib1g-dev_1.2.13-1_amd64.deb' \
             zlib1g-dev_1%3a1.2.13-1_amd64.deb 916 SHA256:{hash}"
        );
        let package = package_of(&line).unwrap();
        assert_eq!(
            (
                package.name.as_str(),
                package.version.as_str(),
                package.size
            ),
            ("zlib1g-dev", "1:1.2.13-1", 916)
        );
        assert_eq!(
            package.file,
            "pool/main/z/zlib/zlib1g-dev_1.2.13-1_amd64.deb"
        );
        assert_eq!(package_of("Reading package lists... Done"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_package_from_any_line_has_plain_names(url in "'[a:@/é]{0,5}(/pool/)?[a'é]{0,3}", file in "[a-]{0,2}_[1%3a:é]{0,4}_[a_]{0,2}") {
            if let Some(package) = package_of(&format!("{url} {file} 1 SHA256:{}", "0".repeat(64))) {
                prop_assert!(names::is_package(&package.name) && names::is_version(&package.version));
                prop_assert!(!package.file.contains('@'));
            }
        }
    }
}
