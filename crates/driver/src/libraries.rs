//! Builds a side's libraries, each once for all the projects that get it.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use buildmend_build::{BuiltLibrary, Snapshot};
use buildmend_host::{cache, files};
use buildmend_model::{
    BuildStore, Error, Event, Fix, Outcome, Repair, Request, Result, SidePatch, Source,
};
use buildmend_provision::{BuildEnv, Prerequisites, Provisioner};
use camino::Utf8Path;

use crate::{Keep, Options};

const FIXES: &str = ".fixes.json";

pub fn of_the_side(
    provisioner: &Provisioner,
    build_store: &dyn BuildStore,
    request: &Request,
) -> Result<Vec<BuiltLibrary>> {
    request
        .libraries
        .iter()
        .map(|library| built(provisioner, build_store, request, library))
        .collect()
}

fn built(
    provisioner: &Provisioner,
    build_store: &dyn BuildStore,
    side: &Request,
    library: &SidePatch,
) -> Result<BuiltLibrary> {
    // Nothing of the project's own may reach it, since other projects get it too.
    let request = Request {
        base: side.base.clone(),
        toolchains: side.toolchains.clone(),
        side_flags: side.side_flags.clone(),
        seen_at: side.seen_at.clone(),
        ..Request::new(library.source())
    };
    let folder =
        provisioner
            .home
            .folder("libraries")?
            .join(name_for(provisioner, &request, &library.name)?);
    cache::keep(&folder, &provisioner.reporter, |partial| {
        provisioner.reporter.send(Event::NextProject(&library.name));
        let options = Options {
            repair: Some(Repair {
                max_rounds: 20,
                max_download: None,
                minimize: false,
            }),
            max_download: None,
            compile_cache: true,
            remote_cache: None,
            out: Some(partial.into()),
            keep_workspace: Keep::IfFailed,
        };
        let record = crate::build(
            provisioner,
            build_store,
            &request.source.to_string(),
            request.clone(),
            &options,
        )?
        .record;
        if record.outcome != Outcome::Passed {
            let cause = record
                .causes()
                .first()
                .map(|cause| format!(": {}", cause.headline()))
                .unwrap_or_default();
            return Err(Error::input(
                format!("the library {} does not build{cause}", library.name),
                format!("see `buildmend show {}`", record.short_id()),
            ));
        }
        let is_a_wheel = BuiltLibrary {
            name: library.name.clone(),
            folder: partial.into(),
            fixes: Vec::new(),
        }
        .is_a_wheel();
        if !is_a_wheel && !partial.join("include").is_dir() {
            let message = format!(
                "{} makes no wheel named {}, and installs no headers",
                request.source, library.name
            );
            return Err(Error::input(
                message,
                "name the folder of a crate, of a Python package, or of a library that can be installed",
            ));
        }
        relocate(partial, &BuiltLibrary::place_of(&library.name))?;
        let needed = record
            .fixes
            .iter()
            .filter(|fix| !is_a_wheel && (fix.is_a_system_package() || fix.is_search_path()));
        Ok(files::write_json(
            &partial.join(FIXES),
            &Vec::from_iter(needed.map(Fix::unverified)),
        )?)
    })?;
    Ok(BuiltLibrary {
        name: library.name.clone(),
        fixes: files::read_json(&folder.join(FIXES)).unwrap_or_default(),
        folder,
    })
}

/// Its source is read once for each command, so that all projects get the same.
fn name_for(provisioner: &Provisioner, request: &Request, name: &str) -> Result<String> {
    static KNOWN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let (mut known, question) = (
        KNOWN.lock().unwrap_or_else(PoisonError::into_inner),
        files::hash_of(&(request, name)),
    );
    if !known.contains_key(&question) {
        let contents = Snapshot::take(provisioner, &request.source)?.sha256;
        let needs = Prerequisites {
            python: Some(String::new()),
            ..Prerequisites::default()
        };
        let toolchains = BuildEnv::lay(provisioner, request, &needs, None)?.fingerprint();
        let plain = Request {
            source: Source::Path(name.into()),
            ..request.clone()
        };
        known.insert(
            question.clone(),
            files::hash_of(&(contents, toolchains, plain)),
        );
    }
    Ok(known[&question].clone())
}

/// It was configured for `/usr/local`. CMake's files find their own place, and pkg-config's do not.
fn relocate(tree: &Utf8Path, at: &str) -> Result<()> {
    let entries = walkdir::WalkDir::new(tree)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    for file in entries.filter_map(|entry| camino::Utf8PathBuf::try_from(entry.into_path()).ok()) {
        if file.extension() == Some("la") {
            files::remove_file(&file)?;
        } else if matches!(file.extension(), Some("pc" | "cmake"))
            || file.as_str().ends_with("-config")
        {
            let Ok(text) = std::fs::read_to_string(&file) else {
                continue;
            };
            files::write_script(&file, &text.replace("/usr/local", at))?;
        }
    }
    Ok(())
}
