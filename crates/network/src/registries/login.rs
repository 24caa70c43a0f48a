//! A password or a token for a registry. It has no `Debug` and no `Display`, so that it cannot slip into a message.

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::Utf8Path;
use netrc_rs::Netrc;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::{Position, Url};

use super::{in_home, path_from, read_settings};

#[derive(Clone)]
pub(super) enum Credentials {
    Password {
        user: String,
        password: String,
    },
    /// Cargo's, which is sent as it is.
    Token(String),
}

impl Credentials {
    /// `url` without its login, and that login.
    pub(super) fn taken_from(url: &Url) -> (Url, Option<Self>) {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = (
            decoded(url.username()),
            decoded(url.password().unwrap_or_default()),
        );
        let mut plain = url.clone();
        // An SSH user name is no secret, and is needed.
        let has_login = url.scheme().contains("http") && !(user.is_empty() && password.is_empty());
        let is_taken = has_login && plain.set_password(None).and(plain.set_username("")).is_ok();
        (plain, is_taken.then_some(Self::Password { user, password }))
    }

    pub(super) fn from_netrc(url: &Url) -> Option<Self> {
        Self::from_file(&path_from("NETRC").or_else(|| in_home(".netrc"))?, url)
    }

    /// From a file in the form of `.netrc`.
    pub(super) fn from_file(path: &Utf8Path, url: &Url) -> Option<Self> {
        Self::from_text(&read_settings(path)?, url)
    }

    /// apt lets a machine's name have a scheme, a port and the start of a path. A `default` is sent to nobody.
    fn from_text(text: &str, url: &Url) -> Option<Self> {
        let lines: Vec<&str> = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .collect();
        let is_meant = |name: &str| {
            let whole = if name.contains("://") {
                url.as_str()
            } else {
                &url[Position::BeforeHost..]
            };
            Some(name) == url.host_str()
                || whole.starts_with(&format!("{}/", name.trim_end_matches('/')))
        };
        let machines = Netrc::parse(lines.join("\n"), true).ok()?.machines;
        let machine = machines
            .into_iter()
            .find(|machine| machine.name.as_deref().is_some_and(is_meant))?;
        Some(Self::Password {
            user: machine.login.unwrap_or_default(),
            password: machine.password?,
        })
    }

    pub(super) fn header(&self) -> String {
        match self {
            Self::Password { user, password } => {
                format!(
                    "Basic {}",
                    BASE64_STANDARD.encode(format!("{user}:{password}"))
                )
            }
            Self::Token(token) => token.clone(),
        }
    }

    pub(super) fn put_in(&self, url: &Url) -> Url {
        let Self::Password { user, password } = self else {
            return url.clone();
        };
        let [user, password] =
            [user, password].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string());
        let mut signed = url.clone();
        signed
            .set_username(&user)
            .and(signed.set_password(Some(&password)))
            .map_or_else(|()| url.clone(), |()| signed)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn user_for(text: &str, url: &str) -> Option<String> {
        match Credentials::from_text(text, &url.parse().unwrap())? {
            Credentials::Password { user, .. } => Some(user),
            Credentials::Token(_) => None,
        }
    }

    #[test]
    fn a_login_goes_only_to_the_machine_that_it_is_for() {
        let text = "# machine old.example login no password no\nmachine a.example login ann password x\n\
            machine https://b.example:8443/debian login bo password y\ndefault login all password z";
        assert_eq!(
            user_for(text, "https://a.example:444/simple/").as_deref(),
            Some("ann")
        );
        assert_eq!(
            user_for(text, "https://b.example:8443/debian/").as_deref(),
            Some("bo")
        );
        for other in [
            "https://a.example.org/",
            "http://b.example:8443/debian/",
            "https://old.example/",
        ] {
            assert_eq!(user_for(text, other), None, "{other}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_password_survives_an_address(user in "[a@%é ]{1,4}", password in "[a@:/#%4é ]{0,8}") {
            let (url, login) = (Url::parse("https://a.example/x/").unwrap(), Credentials::Password { user, password });
            let (plain, taken) = Credentials::taken_from(&login.put_in(&url));
            prop_assert_eq!((plain, taken.unwrap().header()), (url, login.header()));
        }

        #[test]
        fn a_garbled_netrc_gives_no_login_of_another_machine(text in "((machine|login|password|macdef|default|é|#)[ \n]{1,2}){0,9}") {
            prop_assert_eq!(user_for(&text, "https://a.example/"), None);
        }
    }
}
