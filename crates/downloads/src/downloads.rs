//! All that one build downloads, over all its rounds.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};

use buildmend_model::{AllowedHost, Download, Error, Event, mask_secrets};
use buildmend_provision::Provisioner;
use buildmend_sandbox::{Job, Mount};
use camino::{Utf8Path, Utf8PathBuf};
use url::Url;

use crate::authority::Authority;
use crate::consent::Consent;
use crate::git::Repository;
use crate::upstream::Upstream;
use crate::{Reason, Refusal, clones, proxy};

const MOST_ADDRESSES: usize = 2000;
const MOST_REFUSALS: usize = 20;
const MOST_PORTS: usize = 16;
const CERTIFICATE: &str = "/buildmend/proxy.pem";
const WGET_SETTINGS: &str = "/buildmend/wgetrc";
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
const CERTIFICATE_VARIABLES: [&str; 6] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "NODE_EXTRA_CA_CERTS",
];

/// What a build may have.
#[derive(Debug)]
pub struct Terms {
    pub allowed: Vec<AllowedHost>,
    /// The untouched copy of the source.
    pub source: Utf8PathBuf,
    /// What another build got. These addresses give the same bytes, or nothing.
    pub recorded: Vec<Download>,
    /// Whether those are all that it may have.
    pub is_a_replay: bool,
    /// Texts that no address may hold.
    pub secrets: Vec<String>,
}

/// Each address is fetched once, however many ask for it at a time.
type Answers<T> = Mutex<HashMap<Url, Arc<OnceLock<Result<T, Reason>>>>>;

pub struct Downloads {
    provisioner: Provisioner,
    upstream: Upstream,
    recorded: Vec<Download>,
    is_a_replay: bool,
    secrets: Vec<String>,
    /// A folder of this build's that no phase can write.
    scratch: Utf8PathBuf,
    authority: OnceLock<Authority>,
    files: Answers<String>,
    repositories: Answers<Arc<Repository>>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    /// These are part of the source, and so of every round.
    submodules: BTreeSet<Download>,
    served: BTreeSet<Download>,
    /// Of the running phase.
    cloned: Vec<Arc<Repository>>,
    refusals: Vec<Refusal>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Downloads {
    pub fn new(provisioner: &Provisioner, terms: Terms, scratch: Utf8PathBuf) -> Result<Self, Error> {
        let Terms { allowed, source, mut recorded, is_a_replay, mut secrets } = terms;
        fs_err::create_dir_all(&scratch)?;
        recorded.retain(Download::is_well_formed);
        // A short value, such as 1, stands in any address by chance.
        secrets.retain(|secret| secret.len() >= 8);
        let upstream = Upstream {
            consent: Consent { allowed, source },
            reporter: provisioner.reporter.clone(),
            folder: provisioner.home.path().join("sources"),
            received: AtomicU64::new(0),
            allowance: AtomicU64::new(u64::MAX),
            is_abandoned: false.into(),
        };
        let (authority, files, repositories, tally) = Default::default();
        let provisioner = provisioner.watched_by(provisioner.reporter.clone());
        Ok(Self {
            provisioner,
            upstream,
            recorded,
            is_a_replay,
            secrets,
            scratch,
            authority,
            files,
            repositories,
            tally,
        })
    }

    /// Bytes that have come over the network so far.
    pub fn received(&self) -> u64 {
        self.upstream.received.load(Ordering::Relaxed)
    }

    /// No more than `bytes` are downloaded from now on.
    pub fn allow_only(&self, bytes: u64) {
        self.upstream.allowance.store(self.received().saturating_add(bytes), Ordering::Relaxed);
    }

    /// What the files in the workspace were made with.
    pub fn served(&self) -> Vec<Download> {
        let tally = locked(&self.tally);
        tally.submodules.union(&tally.served).cloned().collect()
    }

    /// For when the workspace is emptied.
    pub fn forget_what_was_served(&self) {
        locked(&self.tally).served.clear();
    }

    /// Has `run` run `job` beside the proxy. `writable` are the folders of this machine that the job can clone into.
    pub fn during<T>(
        &self,
        job: &mut Job,
        writable: &[Utf8PathBuf],
        run: impl FnOnce(&Job) -> Result<T, Error>,
    ) -> Result<(T, Vec<Refusal>), Error> {
        self.announce(job)?;
        let ((neighbour, loopbacks), (ended, running)) = (mpsc::channel(), io::pipe()?);
        job.neighbour = Some(neighbour);
        // The proxy's thread starts here, outside the trace, which would take its programs for the job's.
        let result = std::thread::scope(|scope| {
            scope.spawn(move || {
                if let Ok(Err(error)) = loopbacks.recv().map(|loopback| proxy::serve(self, loopback, &ended)) {
                    tracing::info!("this phase cannot download, as nothing can listen in its sandbox: {error}");
                }
            });
            let result = run(job);
            self.upstream.is_abandoned.store(true, Ordering::Relaxed);
            drop((job.neighbour.take(), running));
            result
        });
        self.upstream.is_abandoned.store(false, Ordering::Relaxed);
        let mut tally = locked(&self.tally);
        let cloned = std::mem::take(&mut tally.cloned);
        let commits = if cloned.is_empty() { BTreeSet::new() } else { clones::commits_checked_out(writable) };
        for repository in cloned {
            let mut own: Vec<Option<&str>> =
                commits.iter().filter(|commit| repository.has(commit)).map(|commit| Some(commit.as_str())).collect();
            own.extend(own.is_empty().then_some(None));
            tally.served.extend(own.into_iter().filter_map(|commit| repository.as_a_download(commit)));
        }
        Ok((result?, std::mem::take(&mut tally.refusals)))
    }

    fn announce(&self, job: &mut Job) -> Result<(), Error> {
        let mut show = |name: &str, text: String, at: &str| {
            let file = self.scratch.join(name);
            job.mounts.retain(|mount| mount.at() != at);
            job.mounts.push(Mount::read_only(&file, at));
            if file.exists() { Ok(()) } else { fs_err::write(file, text) }
        };
        show("proxy.pem", self.authority()?.pem.clone(), CERTIFICATE)?;
        show("wgetrc", format!("ca_certificate = {CERTIFICATE}\n"), WGET_SETTINGS)?;
        let names: BTreeSet<String> = self
            .known_hosts()
            .map(|each| each.host)
            .filter(|host| host.contains(char::is_alphabetic) && !host.starts_with('['))
            .collect();
        if !names.is_empty() {
            let lines: String = names.iter().map(|name| format!("127.0.0.1 {name}\n")).collect();
            show("hosts", format!("127.0.0.1 localhost buildmend\n::1 localhost\n{lines}"), "/etc/hosts")?;
        }
        let address = format!("http://127.0.0.1:{}", proxy::PORT);
        let variables = PROXY_VARIABLES
            .map(|name| (name, address.as_str()))
            .into_iter()
            .chain(CERTIFICATE_VARIABLES.map(|name| (name, CERTIFICATE)));
        for (name, value) in variables.chain([("WGETRC", WGET_SETTINGS)]) {
            job.private_variables.remove(name);
            job.variables.insert(name.into(), value.into());
        }
        Ok(())
    }

    /// Those that a client which uses no proxy can reach too. Every other name stays unknown in the sandbox.
    fn known_hosts(&self) -> impl Iterator<Item = AllowedHost> {
        self.upstream.consent.allowed.iter().cloned()
    }

    pub(crate) fn ports(&self) -> Vec<u16> {
        let ports: BTreeSet<u16> =
            self.known_hosts().flat_map(|host| host.port.map_or(vec![80, 443], |port| vec![port])).collect();
        ports.into_iter().take(MOST_PORTS).collect()
    }

    pub(crate) fn authority(&self) -> io::Result<&Authority> {
        match self.authority.get() {
            Some(authority) => Ok(authority),
            None => Authority::new().map(|authority| self.authority.get_or_init(|| authority)),
        }
    }

    pub(crate) fn file(&self, url: &Url) -> Result<Utf8PathBuf, Reason> {
        let recorded = self.recorded_for(url).find_map(|each| each.sha256.as_deref());
        let sha256 = self.once(&self.files, url, recorded.is_some(), || {
            crate::files::fetch(&self.upstream, &self.scratch, url, recorded)
        })?;
        let path = self.upstream.folder.join(&sha256);
        locked(&self.tally).served.insert(Download {
            url: url.to_string(),
            sha256: Some(sha256),
            commit: None,
            refs: Default::default(),
        });
        Ok(path)
    }

    pub(crate) fn repository(&self, url: &Url) -> Result<Arc<Repository>, Reason> {
        let recorded: Vec<&Download> = self.recorded_for(url).filter(|each| each.commit.is_some()).collect();
        let repository =
            self.once(&self.repositories, url, !recorded.is_empty(), || self.open(url, &recorded).map(Arc::new))?;
        let cloned = &mut locked(&self.tally).cloned;
        cloned.extend(cloned.iter().all(|known| known.url != *url).then(|| Arc::clone(&repository)));
        Ok(repository)
    }

    pub(crate) fn opened_repository(&self, url: &Url) -> Option<Arc<Repository>> {
        locked(&self.repositories).get(url)?.get()?.clone().ok()
    }

    /// Fills the empty `folder` with a submodule. Gives the path and the commit of each that it has itself.
    pub fn check_out(&self, url: &Url, commit: &str, folder: &Utf8Path) -> Result<Vec<(String, String)>, Refusal> {
        let download =
            Download { url: url.to_string(), sha256: None, commit: Some(commit.into()), refs: Default::default() };
        let opened =
            self.admit(url, self.recorded_for(url).next().is_some()).and_then(|()| self.open(url, &[&download]));
        let nested = opened
            .and_then(|repository| repository.check_out(commit, folder))
            .map_err(|reason| self.refusal(url, reason))?;
        locked(&self.tally).submodules.insert(download);
        Ok(nested)
    }

    fn open(&self, url: &Url, recorded: &[&Download]) -> Result<Repository, Reason> {
        Repository::open(&self.upstream, self.provisioner.git()?, &self.scratch, url, recorded)
    }

    fn recorded_for(&self, url: &Url) -> impl Iterator<Item = &Download> {
        self.recorded.iter().filter(move |each| each.url == url.as_str())
    }

    /// A record is no consent, since it may have come in a stranger's lock.
    fn admit(&self, url: &Url, is_recorded: bool) -> Result<(), Reason> {
        if self.secrets.iter().any(|secret| url.as_str().contains(secret)) {
            return Err(Reason::HoldsASecret);
        }
        if self.is_a_replay && !is_recorded {
            return Err(Reason::NotRecorded);
        }
        self.upstream.consent.check(url)?;
        self.provisioner.home.folder("sources")?;
        Ok(())
    }

    fn once<T: Clone>(
        &self,
        answers: &Answers<T>,
        url: &Url,
        is_recorded: bool,
        fetch: impl FnOnce() -> Result<T, Reason>,
    ) -> Result<T, Reason> {
        let answer = match locked(answers) {
            all if all.len() >= MOST_ADDRESSES && !all.contains_key(url) => {
                return Err(Reason::TooLarge(format!("the limit of {MOST_ADDRESSES} addresses")));
            }
            mut all => Arc::clone(all.entry(url.clone()).or_default()),
        };
        let fetch = || {
            self.admit(url, is_recorded)?;
            let before = self.received();
            let fetched = fetch()?;
            if let size @ 1.. = self.received() - before {
                let notice =
                    format!("downloaded {} ({})", mask_secrets(url.as_str()), bytesize::ByteSize(size).display().si());
                self.upstream.reporter.send(Event::Notice(&notice));
            }
            Ok(fetched)
        };
        let result = answer.get_or_init(fetch).clone();
        if result.is_err() && self.upstream.is_abandoned.load(Ordering::Relaxed) {
            locked(answers).remove(url);
        }
        result
    }

    /// Notes it for the end of the phase, and gives the reason back.
    pub(crate) fn refuse(&self, url: &Url, reason: Reason) -> Reason {
        let (refusal, refusals) = (self.refusal(url, reason.clone()), &mut locked(&self.tally).refusals);
        refusals.extend((refusals.len() < MOST_REFUSALS && !refusals.contains(&refusal)).then_some(refusal));
        reason
    }

    fn refusal(&self, url: &Url, reason: Reason) -> Refusal {
        let shown = self.secrets.iter().fold(url.to_string(), |url, secret| url.replace(secret, "***"));
        Refusal { url: buildmend_model::text::one_line(&mask_secrets(&shown), 500), reason }
    }
}
