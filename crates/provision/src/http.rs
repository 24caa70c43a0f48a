//! The one HTTP client, behind blocking calls that an interrupt can cut short.

use std::io::Write;
use std::time::Duration;

use buildmend_model::{Error, Result, Watch};
use camino::Utf8Path;
use reqwest::{Client, Proxy, Response, StatusCode, header};
use tokio::runtime::Runtime;
use url::Url;

use crate::files;

/// The most that one download of a source, or one answer from an index, may hold.
const MAX_DOWNLOAD: u64 = 8 << 30;
const MAX_ANSWER: u64 = 256 << 20;

pub struct Http {
    runtime: Runtime,
    client: Client,
    watch: Watch,
}

impl Http {
    /// Honours the usual proxy variables, unless `proxy` names one.
    pub fn new(watch: &Watch, proxy: Option<&str>) -> Result<Self> {
        let bad_settings = |error: reqwest::Error| {
            Error::machine(
                format!("cannot set up downloads: {}", Error::chain(&error.without_url())),
                "check your proxy settings, and that this machine has CA certificates",
            )
        };
        let mut client = Client::builder()
            .user_agent(concat!("buildmend/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(Duration::from_secs(300));
        if let Some(proxy) = proxy {
            client = client.proxy(Proxy::all(proxy).map_err(bad_settings)?);
        }
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        Ok(Self { runtime, client: client.build().map_err(bad_settings)?, watch: watch.clone() })
    }

    pub(crate) fn client(&self) -> Client {
        self.client.clone()
    }

    pub(crate) fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let interrupt = async {
            loop {
                self.watch.proceed()?;
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        self.runtime.block_on(async {
            tokio::select! { result = work => result, result = interrupt => result }
        })
    }

    /// None where the server says that there is no such thing. `what` names the server in errors.
    pub fn get(&self, what: &str, url: &Url, accept: &str) -> Result<Option<Vec<u8>>> {
        let mut body = Vec::new();
        Ok(self.wait(self.receive(what, url, accept, MAX_ANSWER, &mut body))?.then_some(body))
    }

    /// Saves `url` at `to`, whole and with the hash that is expected, or not at all. False where there is no such thing.
    pub fn download(&self, what: &str, url: &Url, sha256: Option<&str>, to: &Utf8Path) -> Result<bool> {
        let mut file = tempfile::NamedTempFile::new_in(to.parent().unwrap_or(to))?;
        if !self.wait(self.receive(what, url, "*/*", MAX_DOWNLOAD, &mut file))? {
            return Ok(false);
        }
        let actual = files::sha256_of_file(file.path())?;
        if let Some(expected) = sha256.filter(|expected| *expected != actual) {
            return Err(Error::machine(
                format!("the download from {what} has the hash {actual}, where {expected} was expected"),
                "run the command again; if the hash stays wrong, the file has been changed at its source",
            ));
        }
        file.persist(to).map_err(std::io::Error::from)?;
        Ok(true)
    }

    async fn receive(&self, what: &str, url: &Url, accept: &str, limit: u64, to: &mut impl Write) -> Result<bool> {
        let failed = |error: reqwest::Error| Error::unreachable(what, &Error::chain(&error.without_url()));
        let response = self.request(url, accept).await.map_err(failed)?;
        if matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::GONE) {
            return Ok(false);
        }
        let mut response = response.error_for_status().map_err(failed)?;
        let (announced, mut received) = (response.content_length().unwrap_or_default(), 0);
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            received += chunk.len() as u64;
            if received.max(announced) > limit {
                let message = format!("{what} sends more than {} MiB", limit >> 20);
                return Err(Error::input(message, "download and unpack it yourself, then build the folder"));
            }
            to.write_all(&chunk)?;
        }
        Ok(true)
    }

    /// Asks up to three times, since a busy server or a dropped connection usually passes.
    async fn request(&self, url: &Url, accept: &str) -> reqwest::Result<Response> {
        let send = || self.client.get(url.clone()).header(header::ACCEPT, accept).send();
        for pause in [200, 800] {
            match send().await {
                Ok(response) if !response.status().is_server_error() => return Ok(response),
                _ => tokio::time::sleep(Duration::from_millis(pause)).await,
            }
        }
        send().await
    }
}
