//! The value of `--store`, and the `AWS_*` variables that go with it.

use buildmend_model::{Error, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::{ClientConfigKey, RetryConfig};
use url::Url;

use super::{Bucket, KEYS};
use crate::outage::Outage;

impl Bucket {
    /// Makes a client from the `AWS_*` variables, and sends nothing yet.
    pub fn named(address: &str) -> Result<Self> {
        let (name, folder) = parse(address).ok_or_else(|| {
            Error::input(
                "a store is s3://BUCKET or s3://BUCKET/FOLDER",
                "name the server in AWS_ENDPOINT_URL",
            )
        })?;
        let address = format!("s3://{name}/{folder}")
            .trim_end_matches('/')
            .to_owned();
        let builder = AmazonS3Builder::from_env();
        let setting = |key| {
            builder
                .get_config_value(&key)
                .filter(|value| !value.is_empty())
        };
        // Without both, the client would spend its time looking for a cloud's metadata service.
        if setting(Key::AccessKeyId)
            .and(setting(Key::SecretAccessKey))
            .is_none()
        {
            return Err(Error::input(
                format!("there are no keys for {address}"),
                format!("set {KEYS}"),
            ));
        }
        // The client panics on what cannot stand in a header.
        let in_headers = [
            Key::AccessKeyId,
            Key::Token,
            Key::Region,
            Key::DefaultRegion,
        ]
        .into_iter();
        if in_headers
            .filter_map(setting)
            .any(|value| !value.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            let message = "an AWS_* key, token or region holds a space or a line end";
            return Err(Error::input(
                message,
                "check the file that sets it for Windows line ends",
            ));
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
            .with_retry(RetryConfig {
                max_retries: 2,
                ..RetryConfig::default()
            })
            .build()
            .map_err(|error| {
                Error::input(
                    format!("cannot use {address}: {error}"),
                    "check the AWS_* variables",
                )
            })?;
        Ok(Self {
            s3,
            folder,
            outage: Outage::of(&address),
            address,
        })
    }
}

fn is_plain_http(endpoint: &str) -> Result<bool> {
    let is_tidy = endpoint
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b":/.-_[]".contains(&byte));
    match Url::parse(endpoint)
        .ok()
        .filter(|_| is_tidy && endpoint.contains("://"))
        .as_ref()
        .map(Url::scheme)
    {
        Some(scheme @ ("http" | "https")) => Ok(scheme == "http"),
        _ => Err(Error::input(
            "AWS_ENDPOINT_URL is not a server's address",
            "write it as https://HOST[:PORT]",
        )),
    }
}

/// The bucket's name, and the folder within it.
fn parse(address: &str) -> Option<(&str, Path)> {
    let rest = address.strip_prefix("s3://")?;
    let (name, folder) = rest.split_once('/').unwrap_or((rest, ""));
    let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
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
        for text in [
            "farm",
            "s3://",
            "s3://key:secret@farm",
            "s3://host:9000/farm",
            "s3://farm/../x",
            "http://farm",
        ] {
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
