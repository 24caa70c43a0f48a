//! buildmend's own requests: a GET with no credentials, to an address that was checked after it was looked up.

use std::io::Write;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use buildmend_model::{Download, Error, Event, Reporter};
use buildmend_network::{LONGEST_WAIT, MOST_WAITS, asked_pause, registries, verbatim_client};
use buildmend_sandbox::machine;
use camino::Utf8PathBuf;
use reqwest::header::{CONTENT_ENCODING, ETAG, IF_NONE_MATCH, LOCATION};
use reqwest::{Response, StatusCode, redirect};
use url::{Host, Url};

use crate::Reason;
use crate::consent::{Consent, is_public};

const MOST_FOR_ONE: u64 = 8 << 30;
const MOST_FOR_ALL: u64 = 32 << 30;
const RESERVED_DISK: u64 = 1 << 30;
const MOST_REDIRECTS: usize = 10;
/// For a busy server that does not say how long.
pub(crate) const USUAL_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Upstream {
    pub(crate) consent: Consent,
    pub(crate) reporter: Reporter,
    /// Where downloads are kept.
    pub(crate) folder: Utf8PathBuf,
    /// Bytes received for this build.
    pub(crate) received: AtomicU64,
    /// What `received` may come to by `--max-download`.
    pub(crate) allowance: AtomicU64,
    /// Whether the phase that asked has ended.
    pub(crate) is_abandoned: AtomicBool,
}

pub(crate) enum Answer {
    Body(Headers),
    Unchanged,
}

pub(crate) struct Headers {
    pub(crate) etag: Option<String>,
    pub(crate) length: Option<u64>,
    pub(crate) encoding: Option<String>,
}

impl Headers {
    fn of(response: &Response) -> Self {
        let text = |name| {
            response
                .headers()
                .get(name)?
                .to_str()
                .ok()
                .map(String::from)
        };
        let encoding = text(CONTENT_ENCODING).filter(|encoding| Download::is_an_encoding(encoding));
        Self {
            etag: text(ETAG),
            length: response.content_length(),
            encoding,
        }
    }
}

impl Upstream {
    pub(crate) fn is_worth_asking(&self) -> bool {
        !registries::is_offline() && !self.is_abandoned.load(Ordering::Relaxed)
    }

    /// The bytes that the next download may have, and the limit that says so.
    pub(crate) fn room(&self) -> (u64, Reason) {
        let received = self.received.load(Ordering::Relaxed);
        let limits = [
            (
                self.allowance
                    .load(Ordering::Relaxed)
                    .saturating_sub(received),
                "--max-download",
            ),
            (MOST_FOR_ONE, "the limit of 8 GiB for one download"),
            (
                MOST_FOR_ALL.saturating_sub(received),
                "the limit of 32 GiB for a build's downloads",
            ),
            (
                machine::free_disk(&self.folder)
                    .map_or(u64::MAX, |free| free - RESERVED_DISK.min(free / 4)),
                "what the disk can spare",
            ),
        ];
        let (bytes, name) = limits
            .into_iter()
            .min_by_key(|(bytes, _)| *bytes)
            .unwrap_or_default();
        (bytes, Reason::TooLarge(name.into()))
    }

    /// The addresses to connect to, so that no later look-up can give others. Empty where any will do.
    pub(crate) fn addresses_of(&self, url: &Url) -> Result<Vec<SocketAddr>, Reason> {
        if registries::is_offline() {
            return Err(Reason::Failed(
                "--offline is on, and this home does not have it".into(),
            ));
        }
        let Some(Host::Domain(name)) = url.host().filter(|_| !self.consent.is_given_for(url))
        else {
            return Ok(Vec::new());
        };
        match (name, url.port_or_known_default().unwrap_or_default())
            .to_socket_addrs()
            .map(Vec::from_iter)
        {
            Ok(all) if all.iter().all(|address| is_public(address.ip())) => Ok(all),
            Ok(_) => Err(Reason::needs_consent(
                url,
                "its name stands for a private address",
            )),
            // Behind a proxy, only that may know the names of the internet.
            Err(_)
                if registries::proxy_variables()
                    .keys()
                    .any(|name| !name.eq_ignore_ascii_case("no_proxy")) =>
            {
                Ok(Vec::new())
            }
            Err(error) => Err(Reason::Failed(format!("{name}: {error}"))),
        }
    }

    /// Fails on a body that is cut short. The caller has checked `url` itself. `tell` hears how many bytes `to` has.
    pub(crate) fn get(
        &self,
        url: &Url,
        known_tag: Option<&str>,
        to: &mut impl Write,
        tell: impl Fn(&Headers, u64),
    ) -> Result<Answer, Reason> {
        self.wait(async {
            let mut response = self.follow(url, known_tag).await?;
            if response.status() == StatusCode::NOT_MODIFIED && known_tag.is_some() {
                return Ok(Answer::Unchanged);
            }
            if response.status() != StatusCode::OK {
                return Err(Reason::Status(response.status().as_u16()));
            }
            let headers = Headers::of(&response);
            let ((room, too_large), mut size) = (self.room(), 0);
            if headers.length.is_some_and(|length| length > room) {
                return Err(too_large);
            }
            tell(&headers, 0);
            while let Some(chunk) = response.chunk().await.map_err(failed)? {
                size += chunk.len() as u64;
                self.received
                    .fetch_add(chunk.len() as u64, Ordering::Relaxed);
                if size > room {
                    return Err(too_large);
                }
                to.write_all(&chunk)?;
                tell(&headers, size);
            }
            Ok(Answer::Body(headers))
        })
    }

    /// Where `url` leads in the end. It fails if the server there stays busy.
    pub(crate) fn destination_of(&self, url: &Url) -> Result<Url, Reason> {
        let response = self.wait(self.follow(url, None))?;
        match response.status() {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Err(Reason::Status(response.status().as_u16()))
            }
            _ => Ok(response.url().clone()),
        }
    }

    async fn follow(&self, url: &Url, known_tag: Option<&str>) -> Result<Response, Reason> {
        let mut url = url.clone();
        for _ in 0..MOST_REDIRECTS {
            let response = self.send_patiently(&url, known_tag).await?;
            let location = response
                .headers()
                .get(LOCATION)
                .filter(|_| response.status().is_redirection());
            let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok())
            else {
                return Ok(response);
            };
            let next = without_login(next);
            self.consent.check_redirect(&url, &next)?;
            url = next;
        }
        Err(Reason::Failed(format!(
            "it is redirected more than {MOST_REDIRECTS} times"
        )))
    }

    /// Gives a busy server the pauses that it asks for.
    async fn send_patiently(&self, url: &Url, known_tag: Option<&str>) -> Result<Response, Reason> {
        for _ in 0..MOST_WAITS {
            let response = self.send(url, known_tag).await?;
            let pause = match asked_pause(&response) {
                Some(pause) if pause <= LONGEST_WAIT => pause,
                None if response.status() == StatusCode::TOO_MANY_REQUESTS => USUAL_WAIT,
                _ => return Ok(response),
            };
            let notice = format!(
                "{} asks for a pause of {} s",
                url.host_str().unwrap_or_default(),
                pause.as_secs()
            );
            self.reporter.send(Event::Notice(&notice));
            tokio::time::sleep(pause).await;
        }
        self.send(url, known_tag).await
    }

    async fn send(&self, url: &Url, known_tag: Option<&str>) -> Result<Response, Reason> {
        let mut client = verbatim_client()
            .user_agent(concat!("buildmend/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(Duration::from_secs(120));
        if let addresses @ [_, ..] = self.addresses_of(url)?.as_slice() {
            client = client.resolve_to_addrs(url.host_str().unwrap_or_default(), addresses);
        }
        let mut request = client.build().map_err(failed)?.get(url.clone());
        if let Some(tag) = known_tag {
            request = request.header(IF_NONE_MATCH, tag);
        }
        request.send().await.map_err(failed)
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T, Reason>>) -> Result<T, Reason> {
        let interrupt = async {
            while !self.is_abandoned.load(Ordering::Relaxed) {
                self.reporter.proceed()?;
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            Err(Reason::Failed("its phase ended first".into()))
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(async {
            tokio::select! { result = work => result, result = interrupt => result }
        })
    }
}

pub(crate) fn without_login(mut url: Url) -> Url {
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    url
}

fn failed(error: reqwest::Error) -> Reason {
    Reason::Failed(Error::chain(&error.without_url()))
}
