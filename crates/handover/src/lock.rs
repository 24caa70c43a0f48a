//! A lock: one file from which any machine can make a build again. Whoever wrote it is not trusted.

use buildmend_host::text::read_users_file;
use buildmend_model::{
    BuildLock, Download, Error, Fix, Layer, Origin, Package, Platform, Result, Source, names,
};
use camino::Utf8Path;
use serde::{Deserialize, Serialize};

const SCHEMA: u64 = 1;
const KIND: &str = "lock";

#[derive(Serialize, Deserialize)]
struct Lock<T> {
    schema: u64,
    r#type: String,
    #[serde(flatten)]
    build: T,
}

pub(crate) fn text_of(earlier: &BuildLock) -> Result<String> {
    let mut lock = Lock {
        schema: SCHEMA,
        r#type: KIND.into(),
        build: earlier.clone(),
    };
    lock.build.request.allow_hosts.clear();
    Ok(serde_json::to_string_pretty(&lock).map_err(std::io::Error::from)? + "\n")
}

/// Reads and checks a lock. `has_other_source` says that its source will be replaced, and so need not be checked.
pub fn read_lock(
    path: &Utf8Path,
    has_other_source: bool,
    allow_local_paths: bool,
) -> Result<BuildLock> {
    let mut earlier = parse(&read_users_file(path)?).map_err(|why| {
        Error::input(
            format!("{path} is not a usable lock: {why}"),
            "make one with `buildmend export ID --as lock`",
        )
    })?;
    let mut local = earlier.request.local_paths();
    match &earlier.request.source {
        _ if has_other_source => {}
        Source::Path(folder) if !folder.exists() => {
            let hint = "name the project's folder with --source DIR";
            return Err(Error::input(
                format!("the lock is for {folder}, which is not here"),
                hint,
            ));
        }
        Source::Git { url, .. } if url.starts_with("file:") => local.push(url.clone()),
        _ => {}
    }
    if !local.is_empty() && !allow_local_paths {
        let message = format!(
            "the lock would use these paths of this machine: {}",
            local.join(", ")
        );
        return Err(Error::input(
            message,
            "if you trust it, add --allow-local-paths",
        ));
    }
    // The hash also keeps a lock from having just any folder of this machine built.
    earlier.request.sha256 = Some(earlier.project.sha256.clone());
    // Only whoever replays it can consent to a host.
    earlier.request.allow_hosts.clear();
    Ok(earlier.without_secrets())
}

fn parse(text: &str) -> std::result::Result<BuildLock, String> {
    #[derive(Deserialize)]
    struct Nothing {}
    let Lock {
        schema,
        r#type,
        build: Nothing {},
    } = serde_json::from_str(text).map_err(|error| error.to_string())?;
    if r#type != KIND {
        return Err(format!("it holds a `{type}`"));
    }
    if schema != SCHEMA {
        return Err(format!(
            "it has schema {schema}, and this buildmend reads {SCHEMA}"
        ));
    }
    let earlier: BuildLock = serde_json::from_str(text).map_err(|error| error.to_string())?;
    earlier.request.check().map_err(|error| error.to_string())?;
    if let Some(fix) = earlier.fixes.iter().find(|fix| !Fix::is_well_formed(fix)) {
        return Err(format!("the fix `{fix}` has an odd form"));
    }
    if !earlier.downloads.iter().all(Download::is_well_formed) {
        return Err("a download has an odd address, hash, encoding, commit or ref".into());
    }
    for (layer, packages) in &earlier.resolved_env.layers {
        if let Some(package) = packages
            .iter()
            .find(|package| !belongs(package, *layer, earlier.resolved_env.platform))
        {
            return Err(format!(
                "the package `{}` has an odd name, version, file or hash",
                package.name
            ));
        }
    }
    let is_plain = names::is_sha256(&earlier.project.sha256) && names::is_package(&earlier.id);
    is_plain
        .then_some(earlier)
        .ok_or_else(|| "its id or its source's hash has an odd form".into())
}

/// Whether `package` can only be a file of the one registry that `layer` comes from.
fn belongs(package: &Package, layer: Layer, platform: Platform) -> bool {
    let is_in_place = match (layer, package.origin) {
        (Layer::Debian, origin) => origin == Origin::Debian,
        (_, origin) => package.file.split_once('/').is_some_and(|(subdir, file)| {
            let is_own = file
                .strip_prefix(&format!("{}-{}-", package.name, package.version))
                .is_some_and(names::is_package);
            origin == Origin::CondaForge
                && [platform.conda_subdir(), "noarch"].contains(&subdir)
                && is_own
        }),
    };
    is_in_place
        && names::is_debian_package(&package.name)
        && names::is_version(&package.version)
        && names::is_sha256(&package.sha256)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LOCK: &str = include_str!("../../buildmend/tests/fixtures/format-1/lock.json");

    #[test]
    fn a_lock_cannot_lead_to_another_host_channel_or_flag() {
        assert!(parse(LOCK).is_ok());
        for (honest, odd) in [
            (
                "\"file\": \"noarch/",
                "\"file\": \"https://example.com/noarch/",
            ),
            ("\"file\": \"noarch/", "\"file\": \"../other-channel/"),
            (
                "\"name\": \"cuda-version\"",
                "\"name\": \"--channel=other\"",
            ),
            ("\"name\": \"CUDA_ROOT\"", "\"name\": \"A=B\""),
            ("\"origin\": \"conda-forge\"", "\"origin\": \"other\""),
            ("\"schema\": 1", "\"schema\": 2"),
        ] {
            assert!(LOCK.contains(honest), "{honest}");
            assert!(parse(&LOCK.replace(honest, odd)).is_err(), "{odd}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_is_accepted_of_a_damaged_lock_reads_back(at in 0..LOCK.len(), damage in "[\"0-9a-z./{}é-]{0,3}") {
            let damaged = format!("{}{damage}{}", &LOCK[..at], &LOCK[at + 1..]);
            if let Ok(earlier) = parse(&damaged) {
                prop_assert_eq!(parse(&text_of(&earlier).unwrap()), Ok(earlier));
            }
        }
    }
}
