//! Copies a build's products to the user's folder: all of them or none, and with nothing of the user's lost.

mod bundling;
mod libraries;
mod requirements;

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;

use buildmend_build::{Builder, Product};
use buildmend_host::files;
use buildmend_model::{BuildRecord, Error, Result};
use buildmend_provision::Home;
use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::Serialize;
use tempfile::TempPath;

use self::bundling::{BundledLibrary, Bundler};
use self::libraries::{Linking, MissingLibrary, ThisMachine};

/// In the home: for each folder that was delivered to, the hashes of what was last put there.
const RECEIPTS: &str = "deliveries";

#[derive(Debug, Serialize)]
pub struct Delivery {
    pub files: Vec<Utf8PathBuf>,
    /// What was put in the wheels, or among the files, so that they run outside the sandbox.
    pub bundled_libraries: Vec<BundledLibrary>,
    /// What those files need, and this machine does not have.
    pub missing_libraries: Vec<MissingLibrary>,
    /// The new names of files that were in the way, and that buildmend had not put there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backups: Vec<Utf8PathBuf>,
}

/// Copies what the last round of `builder` made into `folder`.
pub fn deliver(builder: &Builder<'_>, folder: &Utf8Path, record: &BuildRecord) -> Result<Delivery> {
    let (resolved_env, fixes) = (&record.resolved_env, &record.fixes);
    let mut products = builder.products();
    if products.is_empty() {
        return Err(Error::input(
            format!(
                "{} built no wheel, program or library to put in {folder}",
                builder.project
            ),
            "a Rust library has nothing to deliver; otherwise build with no --until, in mode build or test",
        ));
    }
    let needs_to_run = record.needs_to_run();
    for product in &mut products {
        if product.name.extension() == Some("whl") && !needs_to_run.is_empty() {
            let copy = builder.private_folder("requiring")?.join(&product.name);
            requirements::add(&product.from, &needs_to_run, &copy)?;
            product.from = copy;
        }
    }
    let mut environment = builder.build_env.environment(resolved_env, fixes)?;
    environment.set_default("SOURCE_DATE_EPOCH", builder.project.epoch.to_string());
    let machine = ThisMachine::read();
    let bundler = Bundler {
        provisioner: builder.provisioner,
        build_env: &builder.build_env,
        resolved_env,
        environment: &environment,
        machine: &machine,
        folder: builder.private_folder("bundling")?,
    };
    // This machine's libraries are nothing to another's programs.
    let is_for_this_machine = builder.request.target.is_none();
    let mut bundled_libraries = Vec::new();
    if is_for_this_machine {
        bundled_libraries = bundler.bundle(&mut products)?;
    }
    let (files, backups) = copy(&products, folder, &builder.provisioner.home)
        .map_err(|error| explained(&error, folder))?;
    let python = builder.request.python.as_deref();
    let mut missing_libraries = Vec::new();
    if is_for_this_machine {
        missing_libraries = machine.missing(&files, python, |library| bundler.package_of(library));
    }
    Ok(Delivery {
        files,
        bundled_libraries,
        missing_libraries,
        backups,
    })
}

/// The same for files that are ready. Gives their new paths.
pub fn deliver_files(
    files: &[Utf8PathBuf],
    folder: &Utf8Path,
    home: &Home,
) -> Result<Vec<Utf8PathBuf>> {
    let products: Vec<Product> = files.iter().cloned().map(Product::named_as_it_is).collect();
    copy(&products, folder, home)
        .map(|(files, _)| files)
        .map_err(|error| explained(&error, folder))
}

/// The same for an editable install's products, each at its own path. Gives the backups that were made.
pub fn deliver_in_place(
    products: &[Product],
    folder: &Utf8Path,
    home: &Home,
) -> Result<Vec<Utf8PathBuf>> {
    copy(products, folder, home)
        .map(|(_, backups)| backups)
        .map_err(|error| explained(&error, folder))
}

/// The folders in which a program or a library tells the loader to look.
pub fn search_path_of(file: &Utf8Path) -> Vec<String> {
    let folder = file.parent().map(Utf8Path::as_str).unwrap_or_default();
    Linking::of_a_file(file).map_or(Vec::new(), |linking| linking.seen_in(folder).search_path)
}

fn explained(error: &io::Error, folder: &Utf8Path) -> Error {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::machine(
            format!(
                "there is no room for the products in {folder}: {}",
                Error::chain(error)
            ),
            "free some disk there, or name another folder; its files are as they were",
        ),
        _ => Error::input(Error::chain(error), "name a folder that you can write"),
    }
}

/// Gives the files delivered, and the backups made.
fn copy(
    products: &[Product],
    folder: &Utf8Path,
    home: &Home,
) -> io::Result<(Vec<Utf8PathBuf>, Vec<Utf8PathBuf>)> {
    fs_err::create_dir_all(folder)?;
    let mut staged = Vec::new();
    for product in products {
        let to = folder.join(&product.name);
        staged.extend(stage(product, &to)?.map(|copy| (product, copy, to)));
    }
    let receipt = home
        .path()
        .join(RECEIPTS)
        .join(files::short_hash(folder.canonicalize_utf8()?.as_str()));
    let mut known: std::collections::BTreeMap<Utf8PathBuf, String> =
        files::read_json(&receipt).unwrap_or_default();
    let (mut delivered, mut backups) = (Vec::new(), Vec::new());
    for (product, copy, to) in staged {
        let (old, new) = (state_of(&to), state_of(&product.from).unwrap_or_default());
        if old.is_some_and(|old| old != new && known.get(&product.name) != Some(&old)) {
            backups.push(back_up(&to)?);
        }
        copy.persist(&to)?;
        known.insert(product.name.clone(), new);
        delivered.push(to);
    }
    // Without its receipt, the next delivery only makes backups that it need not.
    let _ = home
        .folder(RECEIPTS)
        .map(|_| files::write_json(&receipt, &known));
    Ok((delivered, backups))
}

/// A copy beside `to`, under a passing name. None for a link that leads out of the delivered tree.
fn stage(product: &Product, to: &Utf8Path) -> io::Result<Option<TempPath>> {
    let link = product.from.read_link_utf8().ok();
    if link
        .as_ref()
        .is_some_and(|target| !stays_inside(&product.name, target))
    {
        return Ok(None);
    }
    let (beside, mut builder) = (to.parent().unwrap_or(to), tempfile::Builder::new());
    fs_err::create_dir_all(beside)?;
    if let Some(target) = link {
        return Ok(Some(
            builder
                .make_in(beside, |path| std::os::unix::fs::symlink(&target, path))?
                .into_temp_path(),
        ));
    }
    // A build may have set the set-user-ID bit, which in the user's folder would be the user's.
    let mode = if product.from.metadata()?.permissions().mode() & 0o100 == 0 {
        0o644
    } else {
        0o755
    };
    let mut copy = builder
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(beside)?;
    io::copy(&mut fs_err::File::open(&product.from)?, copy.as_file_mut())?;
    Ok(Some(copy.into_temp_path()))
}

/// What tells one file from another. None where there is nothing.
fn state_of(path: &Utf8Path) -> Option<String> {
    let kind = path.symlink_metadata().ok()?;
    let contents = kind
        .is_file()
        .then(|| files::sha256_of_file(path).ok())
        .flatten();
    Some(
        contents
            .or_else(|| Some(format!("link {}", path.read_link_utf8().ok()?)))
            .unwrap_or_else(|| "other".into()),
    )
}

/// Numbered as by `cp --backup`.
fn back_up(path: &Utf8Path) -> io::Result<Utf8PathBuf> {
    let mut names = (1_u64..).map(|number| Utf8PathBuf::from(format!("{path}.~{number}~")));
    let backup = names
        .find(|name| name.symlink_metadata().is_err())
        .unwrap_or_default();
    fs_err::rename(path, &backup).map(|()| backup)
}

/// Whether a link at `name` leads to a place in the same tree. It may climb only at its start, since a step up from
/// behind another link could land anywhere.
fn stays_inside(name: &Utf8Path, target: &Utf8Path) -> bool {
    let climbs = target
        .components()
        .take_while(|part| *part == Utf8Component::ParentDir)
        .count();
    let descends = target
        .components()
        .skip(climbs)
        .all(|part| matches!(part, Utf8Component::Normal(_) | Utf8Component::CurDir));
    descends && climbs < name.components().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_may_not_leave_the_tree() {
        assert!(stays_inside("lib/liba.so".into(), "liba.so.1".into()));
        assert!(stays_inside("bin/a".into(), "../libexec/a".into()));
        for target in ["/etc/passwd", "../../a", "here/../../a"] {
            assert!(!stays_inside("bin/a".into(), target.into()), "{target}");
        }
    }
}
