//! The name of an image in a registry, as Docker writes it.

use std::fmt;
use std::str::FromStr;

use crate::names;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageReference {
    /// As it was written, with any registry.
    name: String,
    pub tag: Option<String>,
    /// The SHA-256 of its manifest, or of its index of manifests.
    pub digest: Option<String>,
}

impl ImageReference {
    /// With no registry for Docker Hub's images.
    pub fn registry_and_repository(&self) -> (Option<&str>, String) {
        let named = self
            .name
            .split_once('/')
            .filter(|(first, _)| first.contains(['.', ':']) || *first == "localhost");
        let (registry, repository) = named
            .map_or((None, self.name.as_str()), |(registry, rest)| {
                (Some(registry), rest)
            });
        let registry =
            registry.filter(|registry| !["docker.io", "index.docker.io"].contains(registry));
        let is_official = registry.is_none() && !repository.contains('/');
        (
            registry,
            if is_official {
                format!("library/{repository}")
            } else {
                repository.into()
            },
        )
    }
}

impl FromStr for ImageReference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (rest, digest) = text
            .split_once("@sha256:")
            .map_or((text, None), |(rest, digest)| (rest, Some(digest)));
        let tagged = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = tagged.map_or((rest, None), |(name, tag)| (name, Some(tag)));
        let reference = Self {
            name: name.into(),
            tag: tag.map(Into::into),
            digest: digest.map(Into::into),
        };
        let (registry, repository) = reference.registry_and_repository();
        let is_a_part = |part: &str| names::is_package(part) && part == part.to_lowercase();
        let is_plain = registry.is_none_or(|registry| registry.split(':').all(names::is_package))
            && repository.split('/').all(is_a_part)
            && tag.is_none_or(names::is_package)
            && digest.is_none_or(names::is_sha256);
        is_plain.then_some(reference).ok_or_else(|| {
            "an image is [REGISTRY/]NAME[:TAG][@sha256:DIGEST], its name in lower case".into()
        })
    }
}

impl fmt::Display for ImageReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest
            .iter()
            .try_for_each(|digest| write!(f, "@sha256:{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_name_is_completed_as_docker_does() {
        for (text, registry, repository) in [
            ("ubuntu:24.04", None, "library/ubuntu"),
            ("docker.io/nvidia/cuda", None, "nvidia/cuda"),
            ("localhost:5000/a/b:c", Some("localhost:5000"), "a/b"),
        ] {
            assert_eq!(
                text.parse::<ImageReference>()
                    .unwrap()
                    .registry_and_repository(),
                (registry, repository.into())
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_parses_reads_back_and_stays_within_its_repository(text in r"(a|A|\.\.|\.|/|:|@|@sha256:|5|\?|é){0,7}") {
            if let Ok(reference) = text.parse::<ImageReference>() {
                prop_assert_eq!(reference.to_string(), text.clone());
                prop_assert!(!text.contains("/.") && !text.contains(['?', '@']));
            }
        }
    }
}
