//! The user's secrets: how they are known, and how they are kept out of everything that is stored.

mod finder;
mod signs;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use url::Url;

pub use self::finder::Finder;
pub use self::signs::is_in_an_argument;
use self::signs::{is_secret, looks_random, may_name_a_secret, names_a_secret};
use crate::{Fix, Variable};

/// Environment variables whose values live in memory alone. Stored, shown or compared, they are only their names.
#[derive(Clone, Default)]
pub struct Secrets(BTreeMap<String, Option<String>>);

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), Some(value.into()));
    }

    pub fn extend(&mut self, others: Self) {
        self.0.extend(others.0);
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The names and values of those that have one.
    pub fn values(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0
            .iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?)))
    }

    /// Gives values to those that were read from a store. Those for which there is none are dropped, and named.
    pub fn supply(&mut self, value_of: impl Fn(&str) -> Option<String>) -> Vec<String> {
        self.0
            .iter_mut()
            .for_each(|(name, value)| *value = value.take().or_else(|| value_of(name)));
        self.0
            .extract_if(.., |_, value| value.is_none())
            .map(|(name, _)| name)
            .collect()
    }

    /// Takes over those of `fixes` that set a secret.
    pub fn take_from(&mut self, fixes: &mut Vec<Fix>) {
        fixes.retain(|fix| match fix.as_variable() {
            Some(Variable { name, value }) if is_secret(name, value) => {
                self.0.entry(name.clone()).or_insert(Some(value.clone()));
                false
            }
            _ => true,
        });
    }
}

impl PartialEq for Secrets {
    fn eq(&self, other: &Self) -> bool {
        self.names().eq(other.names())
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}

impl Serialize for Secrets {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.names())
    }
}

impl<'de> Deserialize<'de> for Secrets {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(
            Vec::<String>::deserialize(deserializer)?
                .into_iter()
                .map(|name| (name, None))
                .collect(),
        ))
    }
}

/// A URL without its login, and without the parameters that hold a token. An SSH user name is no secret, and is needed.
/// Any other text stays as it is.
pub fn url_without_secrets(text: &str) -> String {
    let Some(before) = Url::parse(text).ok().filter(Url::has_host) else {
        return text.into();
    };
    let mut url = before.clone();
    // Neither fails for a URL that has a host.
    let _ = url.set_password(None);
    if url.scheme().contains("http") {
        let _ = url.set_username("");
    }
    let is_harmless = |parameter: &&str| {
        let (name, value) = parameter.split_once('=').unwrap_or(("", parameter));
        let is_random = looks_random(value) && !value.contains(['.', '/']);
        !names_a_secret(name) && !may_name_a_secret(name) && !is_random
    };
    if let Some(query) = before.query() {
        let kept: Vec<&str> = query.split('&').filter(is_harmless).collect();
        url.set_query((!kept.is_empty()).then(|| kept.join("&")).as_deref());
    }
    if url == before {
        text.into()
    } else {
        url.into()
    }
}

/// Each HTTP address in `text` that has a login, up to its query, with that login.
pub fn logins_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split(|c: char| c.is_whitespace() || "\"'`()<>?#".contains(c))
        .filter_map(|word| {
            let url = &word[word.find("https://").or_else(|| word.find("http://"))?..];
            let (login, _) = url.split('/').nth(2)?.rsplit_once('@')?;
            Some((url, login))
        })
}

/// `text` with the login taken out of each HTTP address.
pub fn without_logins(text: &str) -> String {
    logins_in(text).fold(text.into(), |text, (_, login)| {
        text.replace(&format!("://{login}@"), "://")
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_address_keeps_all_but_its_secrets() {
        for (url, kept) in [
            (
                "https://h/a.zip?ref=v1&private_token=x",
                "https://h/a.zip?ref=v1",
            ),
            (
                "https://h/a.zip?X-Amz-Signature=ab&X-Amz-Credential=cd",
                "https://h/a.zip",
            ),
            (
                "https://h/a.zip?t=a1B2c3D4e5F6g7H8i9J0k1",
                "https://h/a.zip",
            ),
            ("https://h/a.zip?user=ann&pwd=x", "https://h/a.zip?user=ann"),
            ("ssh://git:sesame@h/a.git", "ssh://git@h/a.git"),
            ("https://sesame@h/a.git", "https://h/a.git"),
            (
                "https://H/a.zip?sha=0123456789abcdef0123456789abcdef",
                "https://H/a.zip?sha=0123456789abcdef0123456789abcdef",
            ),
        ] {
            assert_eq!(url_without_secrets(url), kept);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_login_is_taken_out_of_any_text(before in "[a \"é+=]{0,5}", login in "[a:%@é]{1,6}", after in "[a@/?#\" ]{0,5}") {
            let text = |login: &str| format!("{before}https://{login}h/{after}");
            prop_assert_eq!(without_logins(&text(&format!("{login}@"))), text(""));
        }
    }
}
