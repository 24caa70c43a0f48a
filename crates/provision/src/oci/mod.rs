//! A base from a registry of container images, pulled with no daemon and no root, and checked by digest.

mod layers;

use std::collections::BTreeMap;

use buildmend_host::{archive, cache, files};
use buildmend_model::{Base, Error, Event, ImageReference, Platform, Problem, Result, names};
use buildmend_network::registries::{self, ImageRegistry};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use crate::Provisioner;

/// At the top of a pulled image: its variables.
pub(crate) const VARIABLES: &str = ".variables.json";

/// An image's manifest, or an index of them.
#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    manifests: Vec<Descriptor>,
    config: Option<Descriptor>,
    #[serde(default)]
    layers: Vec<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    size: Option<u64>,
    platform: Option<Config>,
}

#[derive(Deserialize)]
struct Config {
    os: String,
    architecture: String,
    config: Option<Settings>,
}

#[derive(Deserialize)]
struct Settings {
    #[serde(rename = "Env")]
    variables: Option<Vec<String>>,
}

impl Provisioner {
    /// With an image named by its digest, so that it means the same from now on, and on every machine.
    pub fn pinned(&self, base: &Base) -> Result<Base> {
        let Base::Oci(image @ ImageReference { digest: None, .. }) = base else {
            return Ok(base.clone());
        };
        let note = self
            .home
            .folder("bases")?
            .join(format!("hash-{}", files::short_hash(image.to_string())));
        let last = fs_err::read_to_string(&note)
            .ok()
            .filter(|digest| names::is_sha256(digest));
        let digest = match last {
            Some(last) if registries::is_offline() => last,
            Some(last) if cache::is_kept(&self.folder_of_image(&last)?, &self.reporter)? => {
                self.renew_or_keep(image, last)?
            }
            _ => {
                registries::need_network(&format!("the image {image}"))?;
                current_digest(&ImageRegistry::of(image, true, &self.reporter)?, image)?
            }
        };
        files::write_whole(&note, &digest)?;
        let mut pinned = image.clone();
        pinned.digest = Some(digest);
        Ok(Base::Oci(pinned))
    }

    /// The digest of a tag whose `last` image is on disk. That one serves while the registry is busy or away.
    fn renew_or_keep(&self, image: &ImageReference, last: String) -> Result<String> {
        let renew = || -> Result<String> {
            let registry = ImageRegistry::of(image, false, &self.reporter)?;
            let digest = current_digest(&registry, image)?;
            // A registry may answer a HEAD, and still refuse the pull.
            let folder = self.folder_of_image(&digest)?;
            cache::keep(&folder, &self.reporter, |partial| {
                pull(self, &registry, image, &digest, partial)
            })?;
            Ok(digest)
        };
        match renew() {
            Err(Error::Network(Problem { message, .. })) => {
                let notice = format!(
                    "using {image} as it was last pulled, which may be out of date: {message}"
                );
                self.reporter.send(Event::Notice(&notice));
                Ok(last)
            }
            renewed => renewed,
        }
    }

    fn folder_of_image(&self, digest: &str) -> Result<Utf8PathBuf> {
        Ok(self
            .home
            .folder("bases")?
            .join(format!("root-{}", &digest[..16])))
    }
}

fn current_digest(registry: &ImageRegistry, image: &ImageReference) -> Result<String> {
    let tag = image.tag.as_deref().unwrap_or("latest");
    match registry.digest_of(tag)? {
        Some(digest) => Ok(digest),
        None => Ok(files::sha256(
            registry.manifest(tag)?.ok_or_else(|| absent(image))?,
        )),
    }
}

/// The folder that holds the image, and its digest.
pub(crate) fn open(provisioner: &Provisioner, base: &Base) -> Result<(Utf8PathBuf, String)> {
    let Base::Oci(
        ref image @ ImageReference {
            digest: Some(ref digest),
            ..
        },
    ) = provisioner.pinned(base)?
    else {
        return Err(Error::input(
            format!("{base} is no image"),
            "correct --base",
        ));
    };
    let folder = provisioner.folder_of_image(digest)?;
    cache::keep(&folder, &provisioner.reporter, |partial| {
        registries::need_network(&format!("the image {image}"))?;
        let registry = ImageRegistry::of(image, true, &provisioner.reporter)?;
        pull(provisioner, &registry, image, digest, partial)
    })?;
    Ok((folder, digest.clone()))
}

pub(crate) fn variables(folder: &Utf8Path) -> BTreeMap<String, String> {
    let all: Vec<String> = files::read_json(&folder.join(VARIABLES)).unwrap_or_default();
    let pairs = all.iter().filter_map(|pair| pair.split_once('='));
    // The sandbox has its own user.
    let usable = pairs.filter(|(name, value)| {
        names::is_variable(name) && !["HOME", "USER"].contains(name) && !value.contains('\0')
    });
    usable
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

fn pull(
    provisioner: &Provisioner,
    registry: &ImageRegistry,
    image: &ImageReference,
    digest: &str,
    folder: &Utf8Path,
) -> Result<()> {
    let reporter = &provisioner.reporter;
    let unusable = |why: &str| {
        Error::input(
            format!("cannot use the image {image}: {why}"),
            "name another with --base",
        )
    };
    let sha256 = |descriptor: &Descriptor| {
        let hash = descriptor
            .digest
            .strip_prefix("sha256:")
            .filter(|hash| names::is_sha256(hash));
        hash.map(String::from)
            .ok_or_else(|| unusable("a part of it has no SHA-256"))
    };
    let manifest = |digest: &str| {
        let bytes = registry
            .manifest(&format!("sha256:{digest}"))?
            .ok_or_else(|| absent(image))?;
        if files::sha256(&bytes) != digest {
            return Err(Error::machine(
                format!("the manifest of {image} does not match its digest"),
                "check the registry, and any proxy",
            ));
        }
        serde_json::from_slice::<Manifest>(&bytes).map_err(|error| unusable(&error.to_string()))
    };
    let architecture = if provisioner.platform == Platform::X86_64 {
        "amd64"
    } else {
        "arm64"
    };
    let suits = |config: &Config| config.os == "linux" && config.architecture == architecture;
    let is_foreign = || unusable(&format!("it is not for linux/{architecture}"));
    let mut own = manifest(digest)?;
    if !own.manifests.is_empty() {
        let chosen = own
            .manifests
            .iter()
            .find(|each| each.platform.as_ref().is_some_and(suits));
        own = manifest(&sha256(chosen.ok_or_else(is_foreign)?)?)?;
    }

    let (work, tree) = (folder.join("pulling"), folder.join("pulling/tree"));
    let (blob, layer) = (work.join("blob"), work.join("layer"));
    fs_err::create_dir_all(&tree)?;
    let config = own
        .config
        .as_ref()
        .ok_or_else(|| unusable("its manifest format is too old"))?;
    registry.download(&sha256(config)?, config.size, &blob)?;
    let config: Config = files::read_json(&blob)
        .filter(suits)
        .ok_or_else(is_foreign)?;
    let size = bytesize::ByteSize(
        own.layers
            .iter()
            .filter_map(|layer| layer.size)
            .fold(0, u64::saturating_add),
    );
    reporter.send(Event::Notice(&format!(
        "pulling {image} ({size}), which is done once"
    )));
    for (number, descriptor) in (1..).zip(&own.layers) {
        reporter.send(Event::Working(&format!(
            "layer {number} of {}",
            own.layers.len()
        )));
        registry.download(&sha256(descriptor)?, descriptor.size, &blob)?;
        files::remove_tree(&layer)?;
        archive::unpack_layer(&blob, &layer, &tree, reporter).map_err(|error| match error {
            Error::Input(Problem { message, .. }) => {
                unusable(&message.replacen("blob", &format!("its layer {number}"), 1))
            }
            other => other,
        })?;
        layers::lay_over(&layer, &tree)?;
    }
    if ["bin/sh", "usr/bin/sh"]
        .iter()
        .all(|shell| tree.join(shell).symlink_metadata().is_err())
    {
        return Err(unusable("it holds no /bin/sh"));
    }
    for name in files::names_in(&tree)
        .into_iter()
        .filter(|name| name != "pulling" && name != VARIABLES)
    {
        fs_err::rename(tree.join(&name), folder.join(name))?;
    }
    files::remove_tree(&work)?;
    Ok(files::write_json(
        &folder.join(VARIABLES),
        &config
            .config
            .and_then(|settings| settings.variables)
            .unwrap_or_default(),
    )?)
}

fn absent(image: &ImageReference) -> Error {
    Error::input(
        format!("the registry has no image {image}"),
        "check its name and its tag",
    )
}
