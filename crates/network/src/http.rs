//! The one HTTP client, behind blocking calls that an interrupt can cut short.

use std::io::Write;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use buildmend_host::files;
use buildmend_model::{Error, Event, Reporter, Result};
use camino::Utf8Path;
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_ENCODING, HeaderMap, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE,
};
use reqwest::{Certificate, Client, ClientBuilder, Method, NoProxy, Proxy, Response, StatusCode};
use tokio::runtime::Runtime;
use url::Url;

use crate::registries::{self, Registry, Trust};

/// The most that one download of a source, or one answer from an index, may hold.
const MAX_DOWNLOAD: u64 = 8 << 30;
const MAX_ANSWER: u64 = 256 << 20;

/// The pauses between tries. A busy server, a dropped connection or a garbled file usually passes.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

/// A server that asks for a pause gets it this often, and for at most this long.
pub const MOST_WAITS: usize = 3;
pub const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub enum Page {
    Found(Url, Vec<u8>),
    Absent,
    Forbidden,
}

pub struct Http {
    pub registry: Registry,
    runtime: Runtime,
    /// These undo a `Content-Encoding`, which suits an index.
    decoding: Clients,
    /// These do not: some servers call a `.tar.gz` encoded, and its hash is that of the compressed file.
    verbatim: OnceLock<Clients>,
    /// Whether it pauses for a server that asks for that.
    is_patient: bool,
    reporter: Reporter,
}

struct Clients {
    /// Sends the registry's login, and so serves for its own host alone.
    signed: Client,
    anonymous: Client,
}

impl Clients {
    fn new(registry: &Registry, start: fn() -> ClientBuilder) -> Result<Self> {
        let anonymous = client(start(), registry, None)?;
        let signed = match registry.authorization() {
            Some(login) => client(start(), registry, Some(&login))?,
            None => anonymous.clone(),
        };
        Ok(Self { signed, anonymous })
    }
}

impl Http {
    pub fn new(registry: Registry, reporter: &Reporter) -> Result<Self> {
        let decoding = Clients::new(&registry, Client::builder)?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .build()?;
        let reporter = reporter.clone();
        Ok(Self {
            registry,
            runtime,
            decoding,
            verbatim: OnceLock::new(),
            is_patient: true,
            reporter,
        })
    }

    /// A caller that has something to fall back on need not wait for a busy server.
    pub(crate) fn with_patience(self, is_patient: bool) -> Self {
        Self { is_patient, ..self }
    }

    /// For requests to the registry's own host.
    pub fn client(&self) -> Client {
        self.decoding.signed.clone()
    }

    pub fn anonymous_client(&self) -> Client {
        self.decoding.anonymous.clone()
    }

    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let interrupt = async {
            loop {
                self.reporter.proceed()?;
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        self.runtime.block_on(async {
            tokio::select! { result = work => result, result = interrupt => result }
        })
    }

    /// None where the server says that there is no such thing.
    pub fn get(&self, url: &Url, accept: &str) -> Result<Option<Vec<u8>>> {
        self.with_retries(url, async || {
            let mut body = Vec::new();
            Ok(self
                .receive(url, accept, MAX_ANSWER, &mut body)
                .await?
                .then_some(body))
        })
    }

    /// The same, with the address that any redirects have led to.
    pub fn get_page(&self, url: &Url, accept: &str) -> Result<Page> {
        self.with_retries(url, async || {
            let response = self.send(url, accept).await?;
            let (address, mut body) = (response.url().clone(), Vec::new());
            if response.status() == StatusCode::FORBIDDEN {
                return Ok(Page::Forbidden);
            }
            let Some(response) = self.checked(response)? else {
                return Ok(Page::Absent);
            };
            self.read(response, MAX_ANSWER, &mut body)
                .await
                .map(|()| Page::Found(address, body))
        })
    }

    /// Saves `url` at `to`, and gives its hash, which is the one expected. None where there is no such thing.
    pub fn download(
        &self,
        url: &Url,
        expected: Option<&str>,
        to: &Utf8Path,
    ) -> Result<Option<String>> {
        self.download_at_most(MAX_DOWNLOAD, url, expected, to)
    }

    pub(crate) fn download_at_most(
        &self,
        limit: u64,
        url: &Url,
        expected: Option<&str>,
        to: &Utf8Path,
    ) -> Result<Option<String>> {
        self.with_retries(url, async || {
            let response = self.send_with(self.verbatim()?, Method::GET, url, "*/*").await?;
            let Some(response) = self.checked(response)? else { return Ok(None) };
            let is_encoded = response.headers().contains_key(CONTENT_ENCODING);
            self.read(response, limit, &mut fs_err::File::create(to)?).await?;
            let actual = files::sha256_of_file(to)?;
            let Some(expected) = expected.filter(|expected| *expected != actual) else { return Ok(Some(actual)) };
            // The encoding may have been meant, and the hash be that of what it holds.
            if is_encoded
                && self.receive(url, "*/*", limit, &mut fs_err::File::create(to)?).await?
                && files::sha256_of_file(to)? == expected
            {
                return Ok(Some(expected.into()));
            }
            let name = &self.registry.name;
            Err(Error::network(
                format!("the download from {name} has the hash {actual}, where {expected} was expected"),
                "run the command again; if the hash stays wrong, the file has been changed at its source",
            ))
        })
    }

    fn verbatim(&self) -> Result<&Clients> {
        if let Some(clients) = self.verbatim.get() {
            return Ok(clients);
        }
        let clients = Clients::new(&self.registry, verbatim_client)?;
        Ok(self.verbatim.get_or_init(|| clients))
    }

    /// One header of the answer to a HEAD. None where the server gives none, or knows no such file or method.
    pub(crate) fn header_of(&self, url: &Url, accept: &str, name: &str) -> Result<Option<String>> {
        self.with_retries(url, async || {
            let response = self
                .send_with(&self.decoding, Method::HEAD, url, accept)
                .await?;
            if [StatusCode::METHOD_NOT_ALLOWED, StatusCode::NOT_IMPLEMENTED]
                .contains(&response.status())
            {
                return Ok(None);
            }
            let Some(response) = self.checked(response)? else {
                return Ok(None);
            };
            Ok(response
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
                .map(Into::into))
        })
    }

    /// Whether the registry has `path`. It is asked once, and the file is not read.
    pub fn has(&self, path: &str, within: Duration) -> Result<bool> {
        let url = self.registry.url(path);
        let silent = |_| {
            Err(Error::unreachable(
                &self.registry.name,
                &format!("no answer in {} s", within.as_secs()),
            ))
        };
        self.wait(async {
            tokio::time::timeout(within, self.request(&url, "*/*"))
                .await
                .unwrap_or_else(silent)
        })
        .map(|response| response.is_some())
    }

    /// How the server wants to be signed in to, if it does.
    pub(crate) fn challenge(&self, url: &Url) -> Result<Option<String>> {
        self.with_retries(url, async || {
            let response = self.send(url, "*/*").await?;
            let header = response
                .headers()
                .get(WWW_AUTHENTICATE)
                .filter(|_| response.status() == StatusCode::UNAUTHORIZED);
            Ok(header.and_then(|value| value.to_str().ok()).map(Into::into))
        })
    }

    fn with_retries<T>(&self, url: &Url, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
        let file = url
            .path()
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or_default();
        registries::need_network(&format!("{file} from {}", self.registry.name))?;
        self.reporter.retry(PAUSES, || self.wait(attempt()))
    }

    async fn receive(
        &self,
        url: &Url,
        accept: &str,
        limit: u64,
        to: &mut impl Write,
    ) -> Result<bool> {
        let Some(response) = self.request(url, accept).await? else {
            return Ok(false);
        };
        self.read(response, limit, to).await.map(|()| true)
    }

    async fn read(&self, mut response: Response, limit: u64, to: &mut impl Write) -> Result<()> {
        let (announced, mut received) = (response.content_length().unwrap_or_default(), 0);
        while let Some(chunk) = response.chunk().await.map_err(|error| self.failed(error))? {
            received += chunk.len() as u64;
            if received.max(announced) > limit {
                let message = format!(
                    "{} sends more than {}",
                    self.registry.name,
                    bytesize::ByteSize(limit)
                );
                return Err(Error::input(
                    message,
                    "download and unpack it yourself, then build the folder",
                ));
            }
            to.write_all(&chunk)?;
        }
        Ok(())
    }

    async fn request(&self, url: &Url, accept: &str) -> Result<Option<Response>> {
        self.checked(self.send(url, accept).await?)
    }

    async fn send(&self, url: &Url, accept: &str) -> Result<Response> {
        self.send_with(&self.decoding, Method::GET, url, accept)
            .await
    }

    async fn send_with(
        &self,
        clients: &Clients,
        method: Method,
        url: &Url,
        accept: &str,
    ) -> Result<Response> {
        let client = if url.origin() == self.registry.address.origin() {
            &clients.signed
        } else {
            &clients.anonymous
        };
        let send = async || {
            let request = client
                .request(method.clone(), url.clone())
                .header(ACCEPT, accept);
            request.send().await.map_err(|error| self.failed(error))
        };
        let waits = if self.is_patient { MOST_WAITS } else { 0 };
        for _ in 0..waits {
            let response = send().await?;
            let Some(pause) = asked_pause(&response) else {
                return Ok(response);
            };
            let notice = format!(
                "{} asks for a pause of {} s",
                self.registry.name,
                pause.as_secs()
            );
            if pause > LONGEST_WAIT {
                return Err(Error::machine(notice, "run the command again after that"));
            }
            self.reporter.send(Event::Notice(&notice));
            tokio::time::sleep(pause).await;
        }
        send().await
    }

    fn checked(&self, response: Response) -> Result<Option<Response>> {
        match response.status() {
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::PROXY_AUTHENTICATION_REQUIRED) => {
                Err(Error::machine(
                    format!("{} answers {status}", self.registry.name),
                    "check the login for it, or for your proxy; docs/guides/install.md says where logins are read from",
                ))
            }
            status @ StatusCode::TOO_MANY_REQUESTS => Err(Error::network(
                format!("{} answers {status}", self.registry.name),
                "you have reached its limit on requests: try again later, sign in to it, or use a mirror",
            )),
            _ => response
                .error_for_status()
                .map(Some)
                .map_err(|error| self.failed(error)),
        }
    }

    fn failed(&self, error: reqwest::Error) -> Error {
        Error::unreachable(&self.registry.name, &Error::chain(&error.without_url()))
    }
}

/// The start of a client that leaves a body as it was sent, whatever its `Content-Encoding`.
pub fn verbatim_client() -> ClientBuilder {
    Client::builder()
        .no_gzip()
        .no_brotli()
        .no_zstd()
        .no_deflate()
}

/// How long a busy server asks to be left alone, by its `Retry-After`.
pub fn asked_pause(response: &Response) -> Option<Duration> {
    let is_busy = [
        StatusCode::TOO_MANY_REQUESTS,
        StatusCode::SERVICE_UNAVAILABLE,
    ]
    .contains(&response.status());
    let text = response
        .headers()
        .get(RETRY_AFTER)
        .filter(|_| is_busy)?
        .to_str()
        .ok()?
        .trim();
    let until_a_date = || {
        Some(
            httpdate::parse_http_date(text)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    text.parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(until_a_date)
}

/// Honours the usual proxy variables, unless the registry has a proxy of its own.
fn client(
    start: ClientBuilder,
    registry: &Registry,
    authorization: Option<&str>,
) -> Result<Client> {
    let refuse = |why: String| {
        let message = format!("cannot set up downloads from {}: {why}", registry.name);
        Error::machine(
            message,
            "check your proxy, login and certificate settings, and that this machine has CA certificates",
        )
    };
    let failed = |error: reqwest::Error| refuse(Error::chain(&error.without_url()));
    let mut client = start
        .user_agent(concat!("buildmend/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(30))
        .read_timeout(Duration::from_secs(300));
    if let Some(proxy) = &registry.proxy {
        client = client.proxy(
            Proxy::all(proxy)
                .map_err(failed)?
                .no_proxy(NoProxy::from_env()),
        );
    }
    if let Some(authorization) = authorization {
        let mut value = HeaderValue::from_str(authorization)
            .map_err(|_| refuse("its token is not one line".into()))?;
        value.set_sensitive(true);
        client = client.default_headers(HeaderMap::from_iter([(AUTHORIZATION, value)]));
    }
    match &registry.trust {
        Trust::System => client,
        Trust::Bundle(path) => {
            let bundle = fs_err::read(path).map_err(|error| refuse(error.to_string()))?;
            client.tls_certs_merge(Certificate::from_pem_bundle(&bundle).map_err(failed)?)
        }
        Trust::Any => client.tls_danger_accept_invalid_certs(true),
    }
    .build()
    .map_err(failed)
}
