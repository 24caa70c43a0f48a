//! Mirrors of git repositories, and the views of them that builds clone from.

mod request;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Seek, Write};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use buildmend_host::files::{self, Lock};
use buildmend_host::programs;
use buildmend_model::{Download, mask_secrets, names};
use buildmend_network::{MOST_WAITS, registries};
use buildmend_provision::cleaning;
use camino::{Utf8Path, Utf8PathBuf};
use url::Url;

pub(crate) use self::request::Request;
use crate::Reason;
use crate::upstream::{USUAL_WAIT, Upstream, without_login};

/// The user's settings that say how to reach a server, and not who is asking.
const OF_THE_NETWORK: [&str; 4] = [
    "http.proxy",
    "http.sslcainfo",
    "http.sslcapath",
    "http.sslverify",
];
const OF_THE_ENVIRONMENT: [&str; 6] = [
    "PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
];
/// Commits and refs that are fetched one by one, each by a request of its own.
const MOST_EXTRAS: usize = 200;

/// A repository as it was at one moment. Its mirror may move on.
#[derive(Debug)]
pub(crate) struct Repository {
    program: Utf8PathBuf,
    pub(crate) url: Url,
    /// A bare repository with refs of its own, and the mirror's objects.
    view: Utf8PathBuf,
    mirror: Utf8PathBuf,
    /// Whether the view is all of the repository at one moment, and not only some commits of it.
    is_whole: bool,
    /// Recorded refs that can no longer be served as they were.
    lost_refs: Vec<String>,
    extras: AtomicUsize,
}

impl Repository {
    /// As `recorded` has it, or with none of those, as it is now.
    pub(crate) fn open(
        upstream: &Upstream,
        program: Utf8PathBuf,
        scratch: &Utf8Path,
        url: &Url,
        recorded: &[&Download],
    ) -> Result<Self, Reason> {
        let mirror = upstream
            .folder
            .join(format!("{}.git", files::short_hash(url.as_str())));
        let view = tempfile::tempdir_in(scratch)?
            .keep()
            .try_into()
            .map_err(camino::FromPathBufError::into_io_error)?;
        let (url, extras) = (url.clone(), AtomicUsize::new(0));
        let mut repository = Self {
            program,
            url,
            view,
            mirror,
            is_whole: true,
            lost_refs: Vec::new(),
            extras,
        };
        let _alone = repository.lock(upstream)?;
        let mut missing = BTreeSet::new();
        if !recorded.is_empty() {
            missing = repository.restore(upstream, recorded)?;
        } else if !registries::is_offline() || !repository.mirror.join("objects").is_dir() {
            repository.update(upstream, None)?;
        }
        repository.make_the_view(recorded, &missing)?;
        Ok(repository)
    }

    fn lock(&self, upstream: &Upstream) -> Result<Lock, Reason> {
        Ok(Lock::take(
            &self.mirror.with_extension("git.lock"),
            &upstream.reporter,
        )?)
    }

    /// Gets the recorded objects that the mirror lacks, and gives those that are gone.
    ///
    /// Branches come and go, and a build reads few of them. So only a commit that the build took must still be there.
    fn restore(
        &self,
        upstream: &Upstream,
        recorded: &[&Download],
    ) -> Result<BTreeSet<String>, Reason> {
        let taken: BTreeSet<String> = recorded
            .iter()
            .filter_map(|each| each.commit.clone())
            .collect();
        let refs = || {
            recorded
                .iter()
                .flat_map(|each| each.refs.iter().chain(&each.tag_objects))
        };
        let all: BTreeSet<String> = refs().map(|(_, id)| id).chain(&taken).cloned().collect();
        let mut missing = self.objects_of_kind("missing", &all);
        if missing.is_empty() {
            return Ok(missing);
        }
        if let Err(reason) = self.update(upstream, None) {
            return if missing.is_disjoint(&taken) {
                Ok(missing)
            } else {
                Err(reason)
            };
        }
        missing = self.objects_of_kind("missing", &missing);
        let special =
            refs().filter(|(name, id)| Download::is_a_special_ref(name) && missing.contains(*id));
        let by_id = missing
            .intersection(&taken)
            .chain(missing.difference(&taken));
        // Some servers give an object only by its ref.
        for name in by_id
            .take(MOST_EXTRAS)
            .chain(special.map(|(name, _)| name).take(MOST_EXTRAS))
        {
            upstream.reporter.proceed()?;
            if !upstream.is_worth_asking() {
                return Err(Reason::Failed("its phase ended first".into()));
            }
            // Whether it has come is seen below.
            let _ = self.update(upstream, Some(name));
        }
        missing = self.objects_of_kind("missing", &missing);
        match missing.intersection(&taken).next() {
            Some(commit) => Err(Reason::Changed(format!(
                "it no longer has the commit {commit}"
            ))),
            None => Ok(missing),
        }
    }

    pub(crate) fn what_is_lost(&self) -> Option<Reason> {
        let mut names = self
            .lost_refs
            .iter()
            .take(3)
            .cloned()
            .collect::<Vec<_>>()
            .join(", ");
        if self.lost_refs.len() > 3 {
            names += &format!(" and {} more", self.lost_refs.len() - 3);
        }
        (!names.is_empty()).then(|| Reason::Changed(format!("it no longer has what {names} named")))
    }

    /// Fetches a commit by its id, or a special ref. The caller has checked that the server may see `name`.
    pub(crate) fn fetch_extra(&self, upstream: &Upstream, name: &str) -> Result<(), Reason> {
        if self.extras.fetch_add(1, Ordering::Relaxed) >= MOST_EXTRAS {
            return Err(Reason::TooLarge(format!(
                "the limit of {MOST_EXTRAS} commits that are on no branch"
            )));
        }
        let _alone = self.lock(upstream)?;
        if names::is_commit(name) {
            return self.update(upstream, Some(name));
        }
        let is_kept = || {
            self.ask(&self.mirror, &["for-each-ref", "--count=1", name])
                .is_some_and(|one| !one.is_empty())
        };
        if !(registries::is_offline() && is_kept()) {
            self.update(upstream, Some(name))?;
        }
        self.show(name)
    }

    /// git with no settings, helpers or keys of the user's.
    fn git(&self, directory: &Utf8Path) -> Command {
        self.without_the_user(Command::new(&self.program), directory)
    }

    fn without_the_user(&self, mut command: Command, directory: &Utf8Path) -> Command {
        let passed_on = OF_THE_ENVIRONMENT
            .iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        command
            .env_clear()
            .envs(passed_on)
            .envs(registries::proxy_variables())
            .current_dir(&self.view);
        command.envs([
            ("HOME", self.view.as_str()),
            ("GIT_DIR", directory.as_str()),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ]);
        command
    }

    fn ask(&self, directory: &Utf8Path, arguments: &[&str]) -> Option<String> {
        let output = self
            .git(directory)
            .args(arguments)
            .output()
            .ok()
            .filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().into())
    }

    fn has(&self, commit: &str) -> bool {
        self.ask(
            &self.mirror,
            &["cat-file", "-e", &format!("{commit}^{{commit}}")],
        )
        .is_some()
    }

    /// Those of `ids` that are of `kind` in the mirror, as `git cat-file` words it: "commit", say, or "missing".
    pub(crate) fn objects_of_kind(&self, kind: &str, ids: &BTreeSet<String>) -> BTreeSet<String> {
        if ids.is_empty() {
            return BTreeSet::new();
        }
        let ask = || {
            let mut input = tempfile::tempfile_in(&self.view)?;
            input.write_all(
                ids.iter()
                    .map(|id| format!("{id}\n"))
                    .collect::<String>()
                    .as_bytes(),
            )?;
            input.rewind()?;
            self.git(&self.mirror)
                .args(["cat-file", "--batch-check=%(objectname) %(objecttype)"])
                .stdin(input)
                .output()
        };
        // With no mirror yet there is no answer, and all are missing.
        let listing = ask().map(|output| output.stdout).unwrap_or_default();
        let listing = String::from_utf8_lossy(&listing);
        let kinds: BTreeMap<&str, &str> = listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .collect();
        ids.iter()
            .filter(|id| kinds.get(id.as_str()).copied().unwrap_or("missing") == kind)
            .cloned()
            .collect()
    }

    /// Fetches `only` one commit or special ref, or else every branch and tag.
    fn update(&self, upstream: &Upstream, only: Option<&str>) -> Result<(), Reason> {
        // The user's own copy is reached as they have said. One over SSH would say who is asking.
        let instead = programs::ask(
            &self.program,
            &["ls-remote", "--get-url", self.url.as_str()],
        )
        .filter(|other| other != self.url.as_str());
        let instead = instead.and_then(|other| {
            Url::parse(&other)
                .ok()
                .or_else(|| Url::from_file_path(&other).ok())
        });
        let instead = instead
            .filter(|other| ["http", "https", "file"].contains(&other.scheme()))
            .map(without_login);
        let mut is_the_users = instead
            .as_ref()
            .is_some_and(|other| other.origin() != self.url.origin());
        let mut from = instead.unwrap_or_else(|| self.url.clone());
        for tries in 1..=MOST_WAITS as u32 {
            let status = match self.fetch(upstream, &from, is_the_users, only) {
                Err(Reason::Status(status @ (300..400 | 429 | 503))) => status,
                settled => return settled,
            };
            // git would follow a redirect anywhere, so it follows none. Nor does it tell how long a busy server wants.
            if status >= 400 {
                upstream.reporter.pause(USUAL_WAIT * tries)?;
            }
            let moved = location_of(upstream, &from)?;
            is_the_users &= moved.origin() == from.origin();
            from = moved;
        }
        self.fetch(upstream, &from, is_the_users, only)
    }

    fn fetch(
        &self,
        upstream: &Upstream,
        from: &Url,
        is_the_users: bool,
        only: Option<&str>,
    ) -> Result<(), Reason> {
        let mut settings: Vec<String> = [
            "http.followRedirects=false",
            "gc.auto=0",
            "maintenance.auto=false",
            "fetch.unpackLimit=1",
        ]
        .map(String::from)
        .into();
        let of_the_user = programs::ask(
            &self.program,
            &["config", "--get-urlmatch", "http", from.as_str()],
        )
        .unwrap_or_default();
        let of_the_user = of_the_user
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(key, _)| OF_THE_NETWORK.contains(key));
        settings.extend(of_the_user.map(|(key, value)| format!("{key}={value}")));
        let has_a_proxy = settings
            .iter()
            .any(|setting| setting.starts_with("http.proxy="));
        let addresses = match upstream.addresses_of(from).map(Some) {
            _ if from.scheme() == "file" => None,
            Err(Reason::Failed(_)) if has_a_proxy && !registries::is_offline() => None,
            Err(Reason::NeedsConsent(..)) if is_the_users => None,
            addresses => addresses?,
        };
        if let Some(addresses) = addresses.filter(|all| !all.is_empty()) {
            let listed =
                Vec::from_iter(addresses.iter().filter_map(|address| {
                    Some(address.to_string().rsplit_once(':')?.0.to_owned())
                }));
            let (host, port) = (
                from.host_str().unwrap_or_default(),
                from.port_or_known_default().unwrap_or_default(),
            );
            settings.push(format!(
                "http.curloptResolve={host}:{port}:{}",
                listed.join(",")
            ));
        }
        let ((room, too_large), before) = (upstream.room(), cleaning::size_of(&self.mirror));
        let run = |arguments: &[&str]| {
            // What arrives is one file. `ulimit` counts blocks of 512 bytes.
            let mut git = self.without_the_user(Command::new("/bin/sh"), &self.mirror);
            git.args([
                "-c",
                r#"ulimit -f "$0"; exec "$@""#,
                &(room / 512 + 1).to_string(),
                self.program.as_str(),
            ]);
            git.env("GIT_ALLOW_PROTOCOL", from.scheme()).envs([
                ("GIT_HTTP_LOW_SPEED_LIMIT", "1"),
                ("GIT_HTTP_LOW_SPEED_TIME", "120"),
            ]);
            // A proxy's address may hold a login, and so stays off the command line.
            git.env("GIT_CONFIG_COUNT", settings.len().to_string());
            for (place, (key, value)) in settings
                .iter()
                .filter_map(|setting| setting.split_once('='))
                .enumerate()
            {
                git.env(format!("GIT_CONFIG_KEY_{place}"), key)
                    .env(format!("GIT_CONFIG_VALUE_{place}"), value);
            }
            programs::run(git.args(arguments), &upstream.reporter)?.map_err(|log| {
                match log.lines().rfind(|line| line.starts_with("fatal: ")) {
                    _ if log.contains("signal 25") || log.contains("File too large") => {
                        too_large.clone()
                    }
                    _ if let Some(status @ (300..400 | 429 | 503)) = http_status_in(&log) => {
                        Reason::Status(status)
                    }
                    line => Reason::Failed(mask_secrets(
                        line.unwrap_or(&log).trim_start_matches("fatal: "),
                    )),
                }
            })
        };
        match only {
            Some(name) => {
                _ = run(&[
                    "fetch",
                    "--quiet",
                    "--no-tags",
                    from.as_str(),
                    &refspec(name),
                ])?
            }
            None => self.fetch_branches_and_tags(from, run)?,
        }
        upstream.received.fetch_add(
            cleaning::size_of(&self.mirror).saturating_sub(before),
            Ordering::Relaxed,
        );
        Ok(())
    }

    fn fetch_branches_and_tags(
        &self,
        from: &Url,
        run: impl Fn(&[&str]) -> Result<String, Reason>,
    ) -> Result<(), Reason> {
        let head = run(&["ls-remote", "--symref", from.as_str(), "HEAD"])?;
        let is_new = !self.mirror.join("objects").is_dir();
        self.ask(&self.mirror, &["init", "--quiet", "--bare", "--template="]);
        let fetched = run(&[
            "fetch",
            "--quiet",
            "--prune",
            from.as_str(),
            &refspec("refs/heads/"),
            &refspec("refs/tags/"),
        ]);
        if fetched.is_err() && is_new {
            files::remove_tree(&self.mirror)?;
        }
        fetched?;
        let branch = head
            .strip_prefix("ref: ")
            .and_then(|rest| rest.split_whitespace().next());
        if let Some(branch) = branch.filter(|name| names::is_a_ref(name)) {
            files::write_whole(&self.mirror.join("HEAD"), format!("ref: {branch}\n"))?;
        }
        Ok(())
    }

    /// The server's side of a clone, on its standard input and output. `protocol` is the client's `Git-Protocol`.
    pub(crate) fn upload_pack(&self, protocol: Option<&str>) -> Command {
        let mut git = self.git(&self.view);
        // Only in version 2 does a client say which refs it is after.
        if protocol.is_some_and(|protocol| protocol.split(':').any(|part| part == "version=2")) {
            git.env("GIT_PROTOCOL", "version=2");
        }
        git.args([
            "-c",
            "uploadpack.allowAnySHA1InWant=true",
            "-c",
            "uploadpack.allowFilter=true",
        ]);
        git.args(["upload-pack", "--stateless-rpc", self.view.as_str()]);
        git
    }

    /// Writes the files of `commit` into `folder`. Gives the path and the commit of each of its own submodules.
    pub(crate) fn check_out(
        &self,
        commit: &str,
        folder: &Utf8Path,
    ) -> Result<Vec<(String, String)>, Reason> {
        let work_tree = format!("--work-tree={folder}");
        self.ask(
            &self.view,
            &[&work_tree, "read-tree", "--reset", "-u", commit],
        )
        .ok_or_else(|| Reason::Failed(format!("git cannot check {commit} out")))?;
        Ok(gitlinks(
            &self
                .ask(&self.view, &[&work_tree, "ls-files", "-z", "--stage"])
                .unwrap_or_default(),
        ))
    }
}

/// Where a repository is after any redirects, once its server is no longer busy.
fn location_of(upstream: &Upstream, repository: &Url) -> Result<Url, Reason> {
    let mut listing = repository.clone();
    listing.set_path(&format!(
        "{}/info/refs",
        repository.path().trim_end_matches('/')
    ));
    listing.set_query(Some("service=git-upload-pack"));
    let mut moved = upstream.destination_of(&listing)?;
    moved.set_query(None);
    moved.set_path(&String::from(moved.path().trim_end_matches("/info/refs")));
    Ok(moved)
}

/// From curl's message, which git passes on.
fn http_status_in(log: &str) -> Option<u16> {
    log.split_once("returned error: ")?.1.get(..3)?.parse().ok()
}

/// For a commit's id, a ref, or all the refs beneath a name that ends in a slash.
fn refspec(name: &str) -> String {
    if names::is_commit(name) {
        name.into()
    } else if name.ends_with('/') {
        format!("+{name}*:{name}*")
    } else {
        format!("+{name}:{name}")
    }
}

/// The path and the commit of each submodule in what `git ls-files -z --stage` prints.
pub fn gitlinks(listing: &str) -> Vec<(String, String)> {
    let of_entry = |entry: &str| {
        let (about, path) = entry.strip_prefix("160000 ")?.split_once('\t')?;
        Some((
            path.into(),
            about
                .split(' ')
                .next()
                .filter(|commit| names::is_commit(commit))?
                .into(),
        ))
    };
    listing.split('\0').filter_map(of_entry).collect()
}
