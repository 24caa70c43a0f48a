//! A registry of container images, with the login that the user's Docker or podman has for it.

use buildmend_model::{Error, ImageReference, Problem, Reporter, Result, names};
use camino::Utf8Path;
use docker_credential::DockerCredential;
use serde::Deserialize;
use url::Url;

use super::Registry;
use super::login::Credentials;
use crate::Http;

const DOCKER_HUB: &str = "registry-1.docker.io";
const DOCKER_HUB_IN_CONFIGS: &str = "https://index.docker.io/v1/";
/// The user name that goes with an identity token.
const NO_USER: &str = "00000000-0000-0000-0000-000000000000";
const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

pub struct ImageRegistry {
    server: Registry,
    repository: String,
    challenge: Option<String>,
    is_patient: bool,
    reporter: Reporter,
}

impl ImageRegistry {
    /// `is_patient` says whether to pause when the registry asks for that.
    pub fn of(image: &ImageReference, is_patient: bool, reporter: &Reporter) -> Result<Self> {
        let (named, repository) = image.registry_and_repository();
        let host = named.unwrap_or(DOCKER_HUB);
        let reach = |scheme: &str| {
            let address = Url::parse(&format!("{scheme}://{host}/v2/"));
            let address = address.map_err(|error| {
                Error::input(
                    format!("{host} is no registry's name: {error}"),
                    "correct --base",
                )
                .with_source(error)
            })?;
            let server = Registry {
                name: format!("the registry {host}"),
                login: None,
                ..Registry::serving(&address)
            };
            Http::new(server.clone(), reporter)?
                .with_patience(is_patient)
                .challenge(&address)
                .map(|challenge| (server, challenge))
        };
        // As in Docker, one on this machine may do without TLS.
        let is_local = is_loopback(host.split(':').next().unwrap_or(host));
        let (mut server, challenge) =
            reach("https").or_else(|error| if is_local { reach("http") } else { Err(error) })?;
        let keys = named.map_or([DOCKER_HUB_IN_CONFIGS, "docker.io"], |host| [host, host]);
        let stored = docker_credential::get_credential(keys[0])
            .or_else(|_| docker_credential::get_podman_credential(keys[1]));
        server.login = stored.ok().map(|stored| match stored {
            DockerCredential::UsernamePassword(user, password) => {
                Credentials::Password { user, password }
            }
            DockerCredential::IdentityToken(password) => Credentials::Password {
                user: NO_USER.into(),
                password,
            },
        });
        Ok(Self {
            server,
            repository,
            challenge,
            is_patient,
            reporter: reporter.clone(),
        })
    }

    /// `name` is a tag, or `sha256:` and a digest. None if there is no such image.
    pub fn manifest(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let url = self
            .server
            .url(&format!("{}/manifests/{name}", self.repository));
        self.signed_in()?
            .get(&url, MANIFESTS)
            .map_err(|error| self.explained(error))
    }

    /// The SHA-256 of a tag's manifest, if the registry tells it by HEAD. Docker Hub counts only a GET as a pull.
    pub fn digest_of(&self, tag: &str) -> Result<Option<String>> {
        let url = self
            .server
            .url(&format!("{}/manifests/{tag}", self.repository));
        let header = self
            .signed_in()?
            .header_of(&url, MANIFESTS, "Docker-Content-Digest");
        let header = header
            .map_err(|error| self.explained(error))?
            .unwrap_or_default();
        Ok(header
            .strip_prefix("sha256:")
            .filter(|hash| names::is_sha256(hash))
            .map(Into::into))
    }

    /// `size` is what the manifest says, and no more is taken.
    pub fn download(&self, sha256: &str, size: Option<u64>, to: &Utf8Path) -> Result<()> {
        let url = self
            .server
            .url(&format!("{}/blobs/sha256:{sha256}", self.repository));
        let http = self.signed_in()?;
        let found = match size {
            Some(size) => http.download_at_most(size, &url, Some(sha256), to),
            None => http.download(&url, Some(sha256), to),
        };
        let found = found.map_err(|error| match error {
            Error::Input(Problem { message, .. }) => Error::machine(
                format!(
                    "{message} for the image's part {sha256}, which is more than its manifest says"
                ),
                "check the registry, and any proxy",
            ),
            other => self.explained(other),
        })?;
        found.map(drop).ok_or_else(|| {
            Error::unreachable(
                &self.server.name,
                &format!("it lacks the image's part {sha256}"),
            )
        })
    }

    /// A token lasts only minutes, so each request gets its own.
    fn signed_in(&self) -> Result<Http> {
        #[derive(Deserialize)]
        struct Answer {
            token: Option<String>,
            access_token: Option<String>,
        }
        let Some(challenge) = self
            .challenge
            .as_deref()
            .filter(|text| text.to_lowercase().starts_with("bearer"))
        else {
            return self.http(self.server.clone());
        };
        let garbled =
            || Error::unreachable(&self.server.name, "it names no usable place to sign in");
        let parameter = |name: &str| {
            challenge
                .split_once(&format!("{name}=\""))?
                .1
                .split('"')
                .next()
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(realm).ok());
        let mut realm = realm
            .filter(|url| url.scheme() == "https" || url.host_str().is_some_and(is_loopback))
            .ok_or_else(garbled)?;
        let scope = format!("repository:{}:pull", self.repository);
        realm
            .query_pairs_mut()
            .extend_pairs(parameter("service").map(|service| ("service", service)))
            .append_pair("scope", &scope);
        let issuer = self.http(Registry {
            address: realm.clone(),
            ..self.server.clone()
        })?;
        let answer = issuer
            .get(&realm, "application/json")
            .map_err(|error| self.explained(error))?;
        let answer: Answer = answer
            .and_then(|json| serde_json::from_slice(&json).ok())
            .ok_or_else(garbled)?;
        let token = answer.token.or(answer.access_token).ok_or_else(garbled)?;
        self.http(Registry {
            login: Some(Credentials::Token(format!("Bearer {token}"))),
            ..self.server.clone()
        })
    }

    fn http(&self, server: Registry) -> Result<Http> {
        Ok(Http::new(server, &self.reporter)?.with_patience(self.is_patient))
    }

    /// Registries answer alike for a private image and for one that is not there.
    fn explained(&self, error: Error) -> Error {
        if !["401 Unauthorized", "403 Forbidden"]
            .iter()
            .any(|status| error.to_string().contains(status))
        {
            return error;
        }
        let whose = if self.server.login.is_some() {
            "your credentials"
        } else {
            "access with no credentials"
        };
        Error::machine(
            format!(
                "{} refuses {whose} for {}, or has no such image",
                self.server.name, self.repository
            ),
            "check the name, and sign in with `docker login` or `podman login`",
        )
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}
