//! Mirrors of git repositories, and the views of them that builds clone from.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::Ordering;

use buildmend_host::files::{self, Lock};
use buildmend_host::programs;
use buildmend_model::{Download, mask_secrets, names};
use buildmend_network::registries;
use buildmend_provision::cleaning;
use camino::{Utf8Path, Utf8PathBuf};
use url::Url;

use crate::Reason;
use crate::upstream::{Upstream, without_login};

/// The user's settings that say how to reach a server, and not who is asking.
const OF_THE_NETWORK: [&str; 4] = ["http.proxy", "http.sslcainfo", "http.sslcapath", "http.sslverify"];
const OF_THE_ENVIRONMENT: [&str; 6] =
    ["PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH"];
/// Stands for the default branch where a record names no branch.
const LOCKED_BRANCH: &str = "refs/heads/locked";

/// A repository as it was at one moment. Its mirror may move on.
#[derive(Debug)]
pub(crate) struct Repository {
    program: Utf8PathBuf,
    pub(crate) url: Url,
    /// A bare repository with refs of its own, and the mirror's objects.
    view: Utf8PathBuf,
    mirror: Utf8PathBuf,
}

/// A branch or a tag.
struct Ref {
    object: String,
    commit: String,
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
        let mirror = upstream.folder.join(format!("{}.git", files::short_hash(url.as_str())));
        let view = tempfile::tempdir_in(scratch)?.keep().try_into().map_err(camino::FromPathBufError::into_io_error)?;
        let repository = Self { program, url: url.clone(), view, mirror };
        let _alone = Lock::take(&repository.mirror.with_extension("git.lock"), &upstream.reporter)?;
        let commits: Vec<&String> =
            recorded.iter().flat_map(|each| each.commit.iter().chain(each.refs.values())).collect();
        let lacking = || commits.iter().find(|commit| !repository.has(commit));
        let is_kept = repository.mirror.join("objects").is_dir();
        if !is_kept || if recorded.is_empty() { !registries::is_offline() } else { lacking().is_some() } {
            repository.update(upstream, &commits)?;
        }
        if let Some(commit) = lacking() {
            return Err(Reason::Changed(format!("it no longer has the commit {commit}")));
        }
        repository.make_the_view(recorded)?;
        Ok(repository)
    }

    /// git with no settings, helpers or keys of the user's.
    fn git(&self, directory: &Utf8Path) -> Command {
        self.without_the_user(Command::new(&self.program), directory)
    }

    fn without_the_user(&self, mut command: Command, directory: &Utf8Path) -> Command {
        let passed_on = OF_THE_ENVIRONMENT.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(passed_on).envs(registries::proxy_variables()).current_dir(&self.view);
        command.envs([
            ("HOME", self.view.as_str()),
            ("GIT_DIR", directory.as_str()),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ]);
        command
    }

    fn ask(&self, directory: &Utf8Path, arguments: &[&str]) -> Option<String> {
        let output = self.git(directory).args(arguments).output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().into())
    }

    pub(crate) fn has(&self, commit: &str) -> bool {
        self.ask(&self.mirror, &["cat-file", "-e", &format!("{commit}^{{commit}}")]).is_some()
    }

    fn update(&self, upstream: &Upstream, commits: &[&String]) -> Result<(), Reason> {
        // The user's own copy is reached as they have said. One over SSH would say who is asking.
        let instead = programs::ask(&self.program, &["ls-remote", "--get-url", self.url.as_str()])
            .filter(|other| other != self.url.as_str());
        let instead = instead.and_then(|other| Url::parse(&other).ok().or_else(|| Url::from_file_path(&other).ok()));
        let instead = instead.filter(|other| ["http", "https", "file"].contains(&other.scheme())).map(without_login);
        let is_the_users = instead.as_ref().is_some_and(|other| other.origin() != self.url.origin());
        let from = instead.unwrap_or_else(|| self.url.clone());
        match self.fetch(upstream, &from, is_the_users, commits) {
            // git would follow a redirect anywhere, so it follows none.
            Err(Reason::Failed(why)) if why.contains("error: 30") => {
                let listing = format!("{}/info/refs?service=git-upload-pack", from.as_str().trim_end_matches('/'));
                let mut moved = upstream.destination_of(&listing.parse().map_err(|_| Reason::Failed(why))?)?;
                moved.set_query(None);
                moved.set_path(&String::from(moved.path().trim_end_matches("/info/refs")));
                self.fetch(upstream, &moved, false, commits)
            }
            fetched => fetched,
        }
    }

    fn fetch(&self, upstream: &Upstream, from: &Url, is_the_users: bool, commits: &[&String]) -> Result<(), Reason> {
        let mut settings: Vec<String> =
            ["http.followRedirects=false", "gc.auto=0", "maintenance.auto=false", "fetch.unpackLimit=1"]
                .map(String::from)
                .into();
        let of_the_user =
            programs::ask(&self.program, &["config", "--get-urlmatch", "http", from.as_str()]).unwrap_or_default();
        let of_the_user =
            of_the_user.lines().filter_map(|line| line.split_once(' ')).filter(|(key, _)| OF_THE_NETWORK.contains(key));
        settings.extend(of_the_user.map(|(key, value)| format!("{key}={value}")));
        let has_a_proxy = settings.iter().any(|setting| setting.starts_with("http.proxy="));
        let addresses = match upstream.addresses_of(from).map(Some) {
            _ if from.scheme() == "file" => None,
            Err(Reason::Failed(_)) if has_a_proxy && !registries::is_offline() => None,
            Err(Reason::NeedsConsent(..)) if is_the_users => None,
            addresses => addresses?,
        };
        if let Some(addresses) = addresses.filter(|all| !all.is_empty()) {
            let listed = Vec::from_iter(
                addresses.iter().filter_map(|address| Some(address.to_string().rsplit_once(':')?.0.to_owned())),
            );
            let (host, port) = (from.host_str().unwrap_or_default(), from.port_or_known_default().unwrap_or_default());
            settings.push(format!("http.curloptResolve={host}:{port}:{}", listed.join(",")));
        }
        let ((room, too_large), before) = (upstream.room(), cleaning::size_of(&self.mirror));
        let run = |arguments: &[&str]| {
            // What arrives is one file. `ulimit` counts blocks of 512 bytes.
            let mut git = self.without_the_user(Command::new("/bin/sh"), &self.mirror);
            git.args(["-c", r#"ulimit -f "$0"; exec "$@""#, &(room / 512 + 1).to_string(), self.program.as_str()]);
            git.env("GIT_ALLOW_PROTOCOL", from.scheme())
                .envs([("GIT_HTTP_LOW_SPEED_LIMIT", "1"), ("GIT_HTTP_LOW_SPEED_TIME", "120")]);
            // A proxy's address may hold a login, and so stays off the command line.
            git.env("GIT_CONFIG_COUNT", settings.len().to_string());
            for (place, (key, value)) in settings.iter().filter_map(|setting| setting.split_once('=')).enumerate() {
                git.env(format!("GIT_CONFIG_KEY_{place}"), key).env(format!("GIT_CONFIG_VALUE_{place}"), value);
            }
            programs::run(git.args(arguments), &upstream.reporter)?.map_err(|log| {
                match log.lines().rfind(|line| line.starts_with("fatal: ")) {
                    _ if log.contains("signal 25") || log.contains("File too large") => too_large.clone(),
                    line => Reason::Failed(mask_secrets(line.unwrap_or(&log).trim_start_matches("fatal: "))),
                }
            })
        };
        let head = run(&["ls-remote", "--symref", from.as_str(), "HEAD"])?;
        let is_new = !self.mirror.join("objects").is_dir();
        self.ask(&self.mirror, &["init", "--quiet", "--bare", "--template="]);
        let fetched = run(&[
            "fetch",
            "--quiet",
            "--prune",
            from.as_str(),
            "+refs/heads/*:refs/heads/*",
            "+refs/tags/*:refs/tags/*",
        ]);
        if fetched.is_err() && is_new {
            files::remove_tree(&self.mirror)?;
        }
        fetched?;
        for commit in commits.iter().filter(|commit| !self.has(commit)) {
            // Whether it has come is for the caller to see.
            let _ = run(&["fetch", "--quiet", from.as_str(), commit]);
        }
        if let Some(branch) = head
            .strip_prefix("ref: ")
            .and_then(|rest| rest.split_whitespace().next())
            .filter(|name| names::is_a_ref(name))
        {
            files::write_whole(&self.mirror.join("HEAD"), format!("ref: {branch}\n"))?;
        }
        upstream.received.fetch_add(cleaning::size_of(&self.mirror).saturating_sub(before), Ordering::Relaxed);
        Ok(())
    }

    fn refs(&self, directory: &Utf8Path, filter: &[&str]) -> BTreeMap<String, Ref> {
        let listing = self
            .ask(directory, &[&["for-each-ref", "--format=%(refname) %(objectname) %(*objectname)"], filter].concat());
        let of_line = |line: &str| {
            let mut words = line.split_whitespace();
            let (name, object) = (words.next().filter(|name| names::is_a_ref(name))?, words.next()?);
            Some((name.into(), Ref { object: object.into(), commit: words.next().unwrap_or(object).into() }))
        };
        listing.unwrap_or_default().lines().filter_map(of_line).collect()
    }

    fn make_the_view(&self, recorded: &[&Download]) -> Result<(), Reason> {
        let mut now = self.refs(&self.mirror, &[]);
        let mut head = self.ask(&self.mirror, &["symbolic-ref", "HEAD"]).unwrap_or_default();
        let mut shown = BTreeMap::new();
        for commit in recorded.iter().filter_map(|each| each.commit.as_ref()) {
            // `git describe` looks for these.
            shown.extend(self.refs(&self.mirror, &[&format!("--merged={commit}"), "refs/tags"]));
            shown.insert(format!("{LOCKED_BRANCH}-{commit}"), Ref { object: commit.clone(), commit: commit.clone() });
        }
        for (name, commit) in recorded.iter().flat_map(|each| &each.refs) {
            let same = now.remove(name).filter(|now| now.commit == *commit);
            shown.insert(name.clone(), same.unwrap_or_else(|| Ref { object: commit.clone(), commit: commit.clone() }));
        }
        if recorded.is_empty() {
            shown = now;
        } else if !shown.contains_key(&head) {
            let branches = || shown.keys().filter(|name| name.starts_with("refs/heads/"));
            head = branches()
                .find(|name| !name.starts_with(LOCKED_BRANCH))
                .or(branches().next())
                .cloned()
                .unwrap_or_default();
        }
        fs_err::create_dir_all(self.view.join("refs"))?;
        files::write_whole(&self.view.join("objects/info/alternates"), format!("{}/objects\n", self.mirror))?;
        files::write_whole(&self.view.join("HEAD"), format!("ref: {head}\n"))?;
        let lines = shown.iter().map(|(name, Ref { object, .. })| format!("{object} {name}\n"));
        Ok(files::write_whole(&self.view.join("packed-refs"), lines.collect::<String>())?)
    }

    /// The server's side of a clone, on its standard input and output.
    pub(crate) fn upload_pack(&self) -> Command {
        let mut git = self.git(&self.view);
        git.args(["-c", "uploadpack.allowAnySHA1InWant=true", "-c", "uploadpack.allowFilter=true"]);
        git.args(["upload-pack", "--stateless-rpc", self.view.as_str()]);
        git
    }

    /// What a record keeps of a clone at `commit`. Where that is not known, it keeps every branch and tag.
    pub(crate) fn as_a_download(&self, commit: Option<&str>) -> Option<Download> {
        let refs = self.refs(&self.view, &[]).into_iter().map(|(name, each)| (name, each.commit));
        let refs = refs
            .filter(|(name, own)| commit.is_none_or(|commit| commit == own) && !name.starts_with(LOCKED_BRANCH))
            .collect();
        let commit = commit.map(String::from).or_else(|| self.ask(&self.view, &["rev-parse", "--verify", "HEAD"]))?;
        Some(Download { url: self.url.to_string(), sha256: None, commit: Some(commit), refs })
    }

    /// Writes the files of `commit` into `folder`. Gives the path and the commit of each of its own submodules.
    pub(crate) fn check_out(&self, commit: &str, folder: &Utf8Path) -> Result<Vec<(String, String)>, Reason> {
        let work_tree = format!("--work-tree={folder}");
        self.ask(&self.view, &[&work_tree, "read-tree", "--reset", "-u", commit])
            .ok_or_else(|| Reason::Failed(format!("git cannot check {commit} out")))?;
        Ok(gitlinks(&self.ask(&self.view, &[&work_tree, "ls-files", "-z", "--stage"]).unwrap_or_default()))
    }
}

/// The path and the commit of each submodule in what `git ls-files -z --stage` prints.
pub fn gitlinks(listing: &str) -> Vec<(String, String)> {
    let of_entry = |entry: &str| {
        let (about, path) = entry.strip_prefix("160000 ")?.split_once('\t')?;
        Some((path.into(), about.split(' ').next().filter(|commit| names::is_commit(commit))?.into()))
    };
    listing.split('\0').filter_map(of_entry).collect()
}
