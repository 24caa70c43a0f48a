//! One server, and how the user reaches it.

use buildmend_model::{Error, Result};
use camino::Utf8PathBuf;
use url::Url;

use super::login::Credentials;
use super::{Setting, in_home};

/// Which certificates a server may show.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Trust {
    #[default]
    System,
    Bundle(Utf8PathBuf),
    /// The user has turned the check off in their own tool.
    Any,
}

impl Trust {
    pub(super) fn bundle(path: &str) -> Self {
        Self::Bundle(
            path.strip_prefix("~/")
                .and_then(in_home)
                .unwrap_or_else(|| path.into()),
        )
    }
}

#[derive(Clone)]
pub struct Registry {
    /// What errors call it.
    pub name: String,
    /// Without its login.
    pub address: Url,
    /// The variable or the file that named the address.
    pub origin: String,
    pub(super) login: Option<Credentials>,
    /// In place of the usual proxy variables.
    pub proxy: Option<String>,
    pub trust: Trust,
}

impl Registry {
    /// Takes the login out of the address, or else from the user's `.netrc`.
    pub(super) fn new(name: &str, setting: Setting) -> Result<Self> {
        let Setting { text, origin } = setting;
        let address =
            Url::parse(&format!("{}/", text.trim().trim_end_matches('/'))).map_err(|error| {
                Error::input(
                    format!("{origin} gives no URL for {name}: {error}"),
                    format!("correct {origin}"),
                )
                .with_source(error)
            })?;
        Ok(Self {
            name: name.into(),
            origin,
            ..Self::serving(&address)
        })
    }

    /// The server of one file, which no tool has settings for.
    pub fn serving(url: &Url) -> Self {
        let (address, login) = Credentials::taken_from(url);
        Self {
            name: address.host_str().unwrap_or_default().into(),
            login: login.or_else(|| Credentials::from_netrc(&address)),
            address,
            origin: "the source".into(),
            proxy: None,
            trust: Trust::System,
        }
    }

    /// The address of something on it. `path` is relative, and made of checked names.
    pub fn url(&self, path: &str) -> Url {
        self.address
            .join(path)
            .unwrap_or_else(|_| self.address.clone())
    }

    /// The value of the `Authorization` header.
    pub fn authorization(&self) -> Option<String> {
        self.login.as_ref().map(Credentials::header)
    }

    /// For a tool that is given the address alone.
    pub(super) fn address_with_login(&self) -> Url {
        self.login
            .as_ref()
            .map_or_else(|| self.address.clone(), |login| login.put_in(&self.address))
    }

    /// The host alone, since some mirrors take a token in the path.
    pub fn host(&self) -> &str {
        &self.address[..url::Position::AfterPort]
    }
}
