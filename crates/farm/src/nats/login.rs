//! The value of `--farm`, and the credentials that go with it. The variables are those of the `nats` program.

use std::env;

use async_nats::ConnectOptions;
use buildmend_model::{Error, Result};
use percent_encoding::percent_decode_str;
use url::Url;

/// One or more servers of a cluster.
#[cfg_attr(test, derive(Debug, PartialEq))]
pub(super) struct Address {
    /// Without their login, and so fit to show.
    pub(super) servers: Vec<String>,
    /// A user and a password, or a token alone.
    login: Option<(String, Option<String>)>,
}

impl Address {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut address = Self {
            servers: Vec::new(),
            login: None,
        };
        for server in text.split(',') {
            // The text is not repeated, as it may hold a password.
            let refusal = || {
                Error::input(
                    "a farm is nats://HOST[:PORT] or tls://HOST[:PORT]",
                    "correct --farm",
                )
            };
            let is_bare = |url: &Url| {
                matches!(url.path(), "" | "/") && url.query().or(url.fragment()).is_none()
            };
            let url = Url::parse(server)
                .ok()
                .filter(|url| matches!(url.scheme(), "nats" | "tls") && is_bare(url));
            let url = url.ok_or_else(refusal)?;
            let host = url.host_str().ok_or_else(refusal)?;
            address.servers.push(format!(
                "{}://{host}:{}",
                url.scheme(),
                url.port().unwrap_or(4222)
            ));
            if !url.username().is_empty() {
                address.login = Some((decoded(url.username()), url.password().map(decoded)));
            }
        }
        Ok(address)
    }

    pub(super) async fn options(&self) -> Result<ConnectOptions> {
        let mut options = ConnectOptions::new();
        let login = self
            .login
            .clone()
            .or_else(|| Some((variable("NATS_USER")?, variable("NATS_PASSWORD"))));
        options = match login.or_else(|| Some((variable("NATS_TOKEN")?, None))) {
            Some((user, Some(password))) => options.user_and_password(user, password),
            Some((token, None)) => options.token(token),
            None => options,
        };
        if let Some(path) = file("NATS_CREDS")? {
            let refusal = |_| {
                Error::input(
                    format!("{path} holds no NATS credentials"),
                    "correct NATS_CREDS",
                )
            };
            options = options.credentials_file(&path).await.map_err(refusal)?;
        }
        if let Some(path) = file("NATS_NKEY")? {
            options = options.nkey(fs_err::read_to_string(path)?.trim().into());
        }
        if let Some(path) = file("NATS_CA")? {
            options = options.add_root_certificates(path.into()).require_tls(true);
        }
        match (file("NATS_CERT")?, file("NATS_KEY")?) {
            (Some(certificate), Some(key)) => {
                Ok(options.add_client_certificate(certificate.into(), key.into()))
            }
            (None, None) => Ok(options),
            _ => Err(Error::input(
                "NATS_CERT and NATS_KEY go together",
                "set both, or neither",
            )),
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The path is not repeated in the error, since people put the secret itself there.
fn file(name: &str) -> Result<Option<String>> {
    let readable = |path: String| match std::fs::File::open(&path) {
        Ok(_) => Ok(path),
        Err(error) => Err(Error::input(
            format!("cannot open the file of {name}: {error}"),
            format!("correct {name}"),
        )
        .with_source(error)),
    };
    variable(name).map(readable).transpose()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_login_is_kept_apart_from_the_servers() {
        let address = Address::parse("nats://me:p%40ss@one,tls://[::1]:4443").unwrap();
        assert_eq!(address.servers, ["nats://one:4222", "tls://[::1]:4443"]);
        assert_eq!(address.login, Some(("me".into(), Some("p@ss".into()))));
        for text in [
            "",
            "one:4222",
            "http://one",
            "nats://",
            "nats://one,",
            "nats://me:12/34@one",
        ] {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_password_is_never_shown(noise in "[a1:@/#?,% é]{0,3}") {
            let shown = match Address::parse(&format!("nats://me:{noise}secret@one")) {
                Ok(address) => address.servers.concat(),
                Err(error) => format!("{error:?}"),
            };
            prop_assert!(!shown.contains("secret"), "{}", shown);
        }
    }
}
