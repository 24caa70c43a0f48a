//! All that one build downloads, over all its rounds.

mod repositories;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant, SystemTime};

use buildmend_model::{AllowedHost, Download, Error, Event};
use buildmend_provision::Provisioner;
use buildmend_sandbox::{Ending, Finished, Job, Mount};
use camino::{Utf8Path, Utf8PathBuf};
use url::Url;

use self::repositories::{Cloned, Opened};
use crate::authority::Authority;
use crate::consent::Consent;
use crate::files::Fetch;
use crate::secrets::Secrets;
use crate::transfer::{Stored, Transfer};
use crate::upstream::Upstream;
use crate::{Reason, Refusal, proxy};

/// How long a file may go on arriving after the phase that read a part of it has passed.
const TIME_TO_FINISH: Duration = Duration::from_secs(300);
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
    /// For a source that jobs can write: only the files count that have not changed since.
    pub untouched_until: Option<SystemTime>,
    /// What another build got. These addresses give the same bytes, or nothing.
    pub recorded: Vec<Download>,
    /// Whether those are all that it may have.
    pub is_a_replay: bool,
    /// Texts that no address may hold.
    pub secrets: Vec<String>,
}

/// Each address is fetched once, however many ask for it at a time.
type Answers<T> = Mutex<HashMap<Url, Arc<T>>>;

pub struct Downloads {
    provisioner: Provisioner,
    upstream: Upstream,
    recorded: Vec<Download>,
    is_a_replay: bool,
    secrets: Secrets,
    /// A folder of this build's that no phase can write.
    scratch: Utf8PathBuf,
    authority: OnceLock<Authority>,
    files: Answers<Transfer>,
    repositories: Answers<Opened>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    /// These are part of the source, and so of every round.
    submodules: BTreeSet<Download>,
    files: BTreeSet<Download>,
    cloned: HashMap<Url, Cloned>,
    /// Of the running phase.
    refusals: Vec<Refusal>,
    /// Recorded files of which that phase got bytes that were never found to be the recorded ones.
    unverified: BTreeSet<Url>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The answer for `url`, and whether it is a new one. A failure that may pass is not kept for the next who asks.
fn entry_for<T: Default>(
    answers: &Answers<T>,
    url: &Url,
    is_worth_repeating: impl Fn(&T) -> bool,
) -> Result<(Arc<T>, bool), Reason> {
    let mut all = locked(answers);
    match all.get(url) {
        Some(known) if !is_worth_repeating(known) => return Ok((Arc::clone(known), false)),
        None if all.len() >= MOST_ADDRESSES => {
            return Err(Reason::TooLarge(format!(
                "the limit of {MOST_ADDRESSES} addresses"
            )));
        }
        _ => {}
    }
    let new = Arc::<T>::default();
    all.insert(url.clone(), Arc::clone(&new));
    Ok((new, true))
}

impl Downloads {
    pub fn new(
        provisioner: &Provisioner,
        terms: Terms,
        scratch: Utf8PathBuf,
    ) -> Result<Self, Error> {
        let Terms {
            allowed,
            source,
            untouched_until,
            mut recorded,
            is_a_replay,
            secrets,
        } = terms;
        fs_err::create_dir_all(&scratch)?;
        recorded.retain(Download::is_well_formed);
        let secrets = Secrets::new(&secrets);
        let upstream = Upstream {
            consent: Consent {
                allowed,
                source,
                untouched_until,
            },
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
        self.upstream
            .allowance
            .store(self.received().saturating_add(bytes), Ordering::Relaxed);
    }

    /// What the files in the workspace were made with.
    pub fn served(&self) -> Vec<Download> {
        let tally = locked(&self.tally);
        let mut all: BTreeSet<Download> = tally.submodules.union(&tally.files).cloned().collect();
        for cloned in tally.cloned.values() {
            all.extend(cloned.repository.as_downloads(&cloned.commits));
        }
        all.into_iter().collect()
    }

    /// For when the workspace is emptied.
    pub fn forget_what_was_served(&self) {
        let mut tally = locked(&self.tally);
        tally.files.clear();
        tally.cloned.clear();
    }

    /// Has `run` run `job` beside the proxy. `writable` are the folders of this machine that the job can clone into.
    pub fn during(
        &self,
        job: &mut Job,
        writable: &[Utf8PathBuf],
        run: impl FnOnce(&Job) -> Result<Finished, Error>,
    ) -> Result<(Finished, Vec<Refusal>), Error> {
        self.announce(job)?;
        let ((neighbour, loopbacks), (ended, running)) = (mpsc::channel(), io::pipe()?);
        job.neighbour = Some(neighbour);
        // The proxy's thread starts here, outside the trace, which would take its programs for the job's.
        let result = std::thread::scope(|scope| {
            scope.spawn(move || {
                if let Ok(Err(error)) = loopbacks
                    .recv()
                    .map(|loopback| proxy::serve(self, loopback, &ended))
                {
                    tracing::info!(
                        "this phase cannot download, as nothing can listen in its sandbox: {error}"
                    );
                }
            });
            let result = run(job);
            if result.as_ref().is_ok_and(Finished::passed) {
                self.finish_streams();
            }
            self.upstream.is_abandoned.store(true, Ordering::Relaxed);
            drop((job.neighbour.take(), running));
            result
        });
        self.upstream.is_abandoned.store(false, Ordering::Relaxed);
        self.note_checkouts(writable);
        let mut tally = locked(&self.tally);
        let (refusals, unverified) = (
            std::mem::take(&mut tally.refusals),
            std::mem::take(&mut tally.unverified),
        );
        let mut finished = result?;
        // A script may ignore a broken connection, as `curl | sh` does.
        if finished.passed() && !unverified.is_empty() {
            finished.ending = Ending::Exited(1);
            finished.log.extend(
                b"error: the build went on with a download that does not match its record\n",
            );
        }
        Ok((finished, refusals))
    }

    /// A client may hang up once it has what it needs, but a record can only lock a whole file.
    fn finish_streams(&self) {
        let started = Instant::now();
        while locked(&self.files)
            .values()
            .any(|transfer| transfer.is_streaming())
        {
            if started.elapsed() > TIME_TO_FINISH
                || self
                    .upstream
                    .reporter
                    .pause(Duration::from_millis(20))
                    .is_err()
            {
                break;
            }
        }
    }

    /// Leads `job` to the proxy. The files for that are made once, and serve every later job with this scratch folder.
    pub fn announce(&self, job: &mut Job) -> Result<(), Error> {
        let mut show = |name: &str, text: &dyn Fn() -> io::Result<String>, at: &str| {
            let file = self.scratch.join(name);
            job.mounts.retain(|mount| mount.at() != at);
            job.mounts.push(Mount::read_only(&file, at));
            if file.exists() {
                Ok(())
            } else {
                fs_err::write(file, text()?)
            }
        };
        show(
            "proxy.pem",
            &|| Ok(self.authority()?.pem.clone()),
            CERTIFICATE,
        )?;
        show(
            "wgetrc",
            &|| Ok(format!("ca_certificate = {CERTIFICATE}\n")),
            WGET_SETTINGS,
        )?;
        let names: BTreeSet<String> = self
            .known_hosts()
            .map(|each| each.host)
            .filter(|host| host.contains(char::is_alphabetic) && !host.starts_with('['))
            .collect();
        if !names.is_empty() {
            let lines: String = names
                .iter()
                .map(|name| format!("127.0.0.1 {name}\n"))
                .collect();
            show(
                "hosts",
                &|| {
                    Ok(format!(
                        "127.0.0.1 localhost buildmend\n::1 localhost\n{lines}"
                    ))
                },
                "/etc/hosts",
            )?;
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
        let ports: BTreeSet<u16> = self
            .known_hosts()
            .flat_map(|host| host.port.map_or(vec![80, 443], |port| vec![port]))
            .collect();
        ports.into_iter().take(MOST_PORTS).collect()
    }

    pub(crate) fn authority(&self) -> io::Result<&Authority> {
        match self.authority.get() {
            Some(authority) => Ok(authority),
            None => Authority::kept_in(&self.scratch.join("proxy.key"))
                .map(|authority| self.authority.get_or_init(|| authority)),
        }
    }

    /// Has `send` follow the download of `url`. It is also given the folder of whole files.
    pub(crate) fn file(
        &self,
        url: &Url,
        send: impl FnOnce(&Transfer, &Utf8Path) -> io::Result<()>,
    ) -> io::Result<()> {
        let (transfer, is_new) = match entry_for(&self.files, url, Transfer::is_worth_repeating) {
            Ok(entry) => entry,
            Err(reason) => {
                self.refuse(url, reason);
                return Ok(());
            }
        };
        let sent = std::thread::scope(|scope| {
            if is_new
                && let Err(error) = std::thread::Builder::new()
                    .spawn_scoped(scope, || self.download(url, &transfer))
            {
                transfer.end(Err(error.into()));
            }
            send(&transfer, &self.upstream.folder)
        });
        match transfer.outcome() {
            Ok(Stored { sha256, encoding }) => {
                self.forget_failures_of(url);
                let download = Download {
                    url: url.to_string(),
                    sha256: Some(sha256),
                    encoding,
                    ..Download::default()
                };
                locked(&self.tally).files.insert(download);
            }
            Err(reason) => {
                if is_new && transfer.is_streamed() && self.recorded_file(url).is_some() {
                    locked(&self.tally).unverified.insert(url.clone());
                }
                self.refuse(url, reason);
            }
        }
        sent
    }

    fn download(&self, url: &Url, transfer: &Transfer) {
        let recorded = self.recorded_file(url);
        let fetch = Fetch {
            upstream: &self.upstream,
            scratch: &self.scratch,
            url,
            recorded,
            transfer,
        };
        let admitted = self.admit(url, fetch.recorded.is_some());
        transfer.end(admitted.and_then(|()| self.reporting_size(url, || fetch.run())));
    }

    fn recorded_file(&self, url: &Url) -> Option<Stored> {
        self.recorded_for(url).find_map(|each| {
            Some(Stored {
                sha256: each.sha256.clone()?,
                encoding: each.encoding.clone(),
            })
        })
    }

    fn recorded_for(&self, url: &Url) -> impl Iterator<Item = &Download> {
        self.recorded
            .iter()
            .filter(move |each| each.url == url.as_str())
    }

    /// A record is no consent, since it may have come in a stranger's lock.
    fn admit(&self, url: &Url, is_recorded: bool) -> Result<(), Reason> {
        if self.secrets.are_in(url) {
            return Err(Reason::HoldsASecret);
        }
        if self.is_a_replay && !is_recorded {
            return Err(Reason::NotRecorded);
        }
        self.upstream.consent.check(url)?;
        self.provisioner.home.folder("sources")?;
        Ok(())
    }

    /// Tells the user what `fetch` has brought over the network.
    fn reporting_size<T>(
        &self,
        url: &Url,
        fetch: impl FnOnce() -> Result<T, Reason>,
    ) -> Result<T, Reason> {
        let before = self.received();
        let fetched = fetch()?;
        if let size @ 1.. = self.received() - before {
            let notice = format!(
                "downloaded {} ({})",
                self.secrets.mask(url),
                bytesize::ByteSize(size).display().si()
            );
            self.upstream.reporter.send(Event::Notice(&notice));
        }
        Ok(fetched)
    }

    /// For an address that has answered at another try.
    fn forget_failures_of(&self, url: &Url) {
        let shown = self.shown(url);
        let mut tally = locked(&self.tally);
        tally
            .refusals
            .retain(|refusal| refusal.url != shown || !refusal.reason.may_pass());
        tally.unverified.remove(url);
    }

    /// Notes it for the end of the phase, and gives the reason back.
    pub(crate) fn refuse(&self, url: &Url, reason: Reason) -> Reason {
        let (refusal, refusals) = (
            self.refusal(url, reason.clone()),
            &mut locked(&self.tally).refusals,
        );
        refusals.extend(
            (refusals.len() < MOST_REFUSALS && !refusals.contains(&refusal)).then_some(refusal),
        );
        reason
    }

    fn refusal(&self, url: &Url, reason: Reason) -> Refusal {
        Refusal {
            url: self.shown(url),
            reason,
        }
    }

    fn shown(&self, url: &Url) -> String {
        buildmend_model::text::one_line(&self.secrets.mask(url), 500)
    }
}
