//! A bucket of S3, or a folder in one.

use std::io::{Read, Write};
use std::time::Duration;

use buildmend_model::{Error, Result, mask_secrets};
use bytes::Bytes;
use camino::Utf8Path;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::{ClientConfigKey, GetResult, ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart};
use url::Url;

use crate::outage::Outage;
use crate::runtime::wait;

/// S3 takes 10,000 parts, so this allows more than a parcel may unpack to.
const PART: u64 = 8 << 20;
const FIRST_ANSWER: Duration = Duration::from_secs(6);
const KEYS: &str = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

pub struct Bucket {
    s3: AmazonS3,
    folder: Path,
    /// `s3://BUCKET[/FOLDER]`.
    address: String,
    pub(crate) outage: Outage,
}

impl Bucket {
    /// Makes a client from the `AWS_*` variables, and sends nothing yet.
    pub(crate) fn named(address: &str) -> Result<Self> {
        let (name, folder) = parse(address).ok_or_else(|| {
            Error::input("a store is s3://BUCKET or s3://BUCKET/FOLDER", "name the server in AWS_ENDPOINT_URL")
        })?;
        let address = format!("s3://{name}/{folder}").trim_end_matches('/').to_owned();
        let builder = AmazonS3Builder::from_env();
        let setting = |key| builder.get_config_value(&key).filter(|value| !value.is_empty());
        // Without both, the client would spend its time looking for a cloud's metadata service.
        if setting(Key::AccessKeyId).and(setting(Key::SecretAccessKey)).is_none() {
            return Err(Error::input(format!("there are no keys for {address}"), format!("set {KEYS}")));
        }
        // The client panics on what cannot stand in a header.
        let in_headers = [Key::AccessKeyId, Key::Token, Key::Region, Key::DefaultRegion].into_iter();
        if in_headers.filter_map(setting).any(|value| !value.bytes().all(|byte| byte.is_ascii_graphic())) {
            let message = "an AWS_* key, token or region holds a space or a line end";
            return Err(Error::input(message, "check the file that sets it for Windows line ends"));
        }
        let is_plain = match setting(Key::S3Endpoint).or(setting(Key::Endpoint)) {
            Some(endpoint) => is_plain_http(&endpoint)?,
            None => false,
        };
        let s3 = builder
            .with_bucket_name(name)
            .with_allow_http(is_plain)
            // Time is limited for each read, since a toolchain may take minutes.
            .with_config(Key::Client(ClientConfigKey::Timeout), "6h")
            .with_config(Key::Client(ClientConfigKey::ReadTimeout), "60s")
            .with_retry(RetryConfig { max_retries: 2, ..RetryConfig::default() })
            .build()
            .map_err(|error| Error::input(format!("cannot use {address}: {error}"), "check the AWS_* variables"))?;
        Ok(Self { s3, folder, outage: Outage::of(&address), address })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Proves that the bucket is there, and can be written.
    pub(crate) fn check(&self) -> Result<()> {
        wait(self.promptly(self.s3.put(&self.path("probe"), "".into()))).map(drop)
    }

    /// For a request that sends little, so that its answer should begin at once.
    async fn promptly<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        match tokio::time::timeout(FIRST_ANSWER, request).await {
            Ok(result) => result.map_err(|error| self.failure(&error)),
            Err(_) => Err(self.silence("it does not answer")),
        }
    }

    pub(crate) async fn has(&self, key: &str) -> Result<bool> {
        match self.s3.head(&self.path(key)).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(self.failure(&error)),
        }
    }

    pub(crate) async fn put_bytes(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.s3.put(&self.path(key), bytes.into()).await.map(drop).map_err(|error| self.failure(&error))
    }

    /// The object appears whole or not at all.
    pub(crate) async fn put_file(&self, key: &str, file: &Utf8Path) -> Result<()> {
        let (path, mut file, failure) = (self.path(key), fs_err::File::open(file)?, |error| self.failure(&error));
        let mut next_part = || {
            let mut part = Vec::new();
            (&mut file).take(PART).read_to_end(&mut part).map(|_| part)
        };
        let mut part = next_part()?;
        if (part.len() as u64) < PART {
            return self.put_bytes(key, part.into()).await;
        }
        let upload = self.s3.put_multipart(&path).await.map_err(failure)?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, part.len());
        while !part.is_empty() {
            upload.wait_for_capacity(4).await.map_err(failure)?;
            upload.put(part.into());
            part = next_part()?;
        }
        upload.finish().await.map(drop).map_err(failure)
    }

    /// None if there is no such object.
    async fn get(&self, key: &str) -> Result<Option<GetResult>> {
        let request = async {
            match self.s3.get(&self.path(key)).await {
                Err(error @ object_store::Error::NotFound { .. }) if !is_no_bucket(&error) => Ok(None),
                other => other.map(Some),
            }
        };
        self.promptly(request).await
    }

    pub(crate) async fn get_bytes(&self, key: &str) -> Result<Option<Bytes>> {
        let Some(object) = self.get(key).await? else { return Ok(None) };
        object.bytes().await.map(Some).map_err(|error| self.failure(&error))
    }

    /// False if there is no such object.
    pub(crate) async fn get_file(&self, key: &str, file: &Utf8Path) -> Result<bool> {
        let Some(object) = self.get(key).await? else { return Ok(false) };
        let (mut chunks, mut file) = (object.into_stream(), fs_err::File::create(file)?);
        while let Some(chunk) = chunks.try_next().await.map_err(|error| self.failure(&error))? {
            file.write_all(&chunk)?;
        }
        Ok(true)
    }

    pub(crate) async fn remove_folder(&self, key: &str) -> Result<()> {
        let paths = self.s3.list(Some(&self.path(key))).map_ok(|object| object.location).boxed();
        self.s3.delete_stream(paths).try_for_each(async |_| Ok(())).await.map_err(|error| self.failure(&error))
    }

    fn path(&self, key: &str) -> Path {
        self.folder.parts().chain(Path::from(key).parts()).collect()
    }

    /// A refusal's own text is left out, since some servers repeat the key's id and the token in it.
    fn failure(&self, error: &object_store::Error) -> Error {
        let (text, address) = (Error::chain(error), &self.address);
        let code = text.split_once("<Code>").and_then(|(_, rest)| Some(rest.split_once('<')?.0));
        let is_refusal =
            matches!(error, object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. });
        match code {
            _ if is_no_bucket(error) => Error::machine(
                format!("the bucket of {address} does not exist"),
                "create it, or check its name and AWS_ENDPOINT_URL",
            ),
            Some("AuthorizationHeaderMalformed" | "PermanentRedirect") => {
                Error::machine(format!("{address} is in another region"), "set AWS_REGION to the bucket's")
            }
            _ if is_refusal || matches!(code, Some("ExpiredToken" | "InvalidToken")) => Error::machine(
                format!("{address} refuses these keys ({})", code.unwrap_or("AccessDenied")),
                format!("check {KEYS}, and what they may do in the bucket"),
            ),
            Some(code) => self.silence(&format!("it answers {code}")),
            None => {
                let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
                let why = root.map(ToString::to_string).unwrap_or_default();
                self.silence(&mask_secrets(why.lines().next().unwrap_or_default()))
            }
        }
    }

    fn silence(&self, why: &str) -> Error {
        Error::Network {
            message: format!("cannot reach the store {}: {why}", self.address),
            hint: "check AWS_ENDPOINT_URL, and that the S3 server there is running".into(),
        }
    }
}

fn is_no_bucket(error: &object_store::Error) -> bool {
    Error::chain(error).contains("NoSuchBucket")
}

fn is_plain_http(endpoint: &str) -> Result<bool> {
    let is_tidy = endpoint.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/.-_[]".contains(&byte));
    match Url::parse(endpoint).ok().filter(|_| is_tidy && endpoint.contains("://")).as_ref().map(Url::scheme) {
        Some(scheme @ ("http" | "https")) => Ok(scheme == "http"),
        _ => Err(Error::input("AWS_ENDPOINT_URL is not a server's address", "write it as https://HOST[:PORT]")),
    }
}

/// The bucket's name, and the folder within it.
fn parse(address: &str) -> Option<(&str, Path)> {
    let rest = address.strip_prefix("s3://")?;
    let (name, folder) = rest.split_once('/').unwrap_or((rest, ""));
    let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    Some((name, Path::parse(folder).ok().filter(|_| is_name)?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_address_is_a_bucket_and_perhaps_a_folder() {
        assert_eq!(parse("s3://farm/a/b/"), Some(("farm", Path::from("a/b"))));
        for text in ["farm", "s3://", "s3://key:secret@farm", "s3://host:9000/farm", "s3://farm/../x", "http://farm"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_parses_reads_back(text in "s3://[a-b.:@/ é%]{0,10}") {
            if let Some((name, folder)) = parse(&text) {
                let again = format!("s3://{name}/{folder}");
                prop_assert_eq!(parse(&again), Some((name, folder)));
            }
        }
    }
}
