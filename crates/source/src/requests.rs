//! From a source as the user wrote it to the request that it stands for.

use buildmend_host::text::read_users_file;
use buildmend_model::{BuildOptions, Error, Origin, Request, Result, Source, secrets};
use buildmend_provision::library_variables;
use camino::{Utf8Path, Utf8PathBuf};

use crate::folder::repository_around;
use crate::{Recipe, project_file};

const MANIFESTS: [&str; 5] = [
    "Cargo.toml",
    "pyproject.toml",
    "setup.py",
    "CMakeLists.txt",
    "meson.build",
];

/// `options` laid over the recipe that `source` names, or over the defaults. A relative source is read from `folder`.
pub fn request_for(source: &str, folder: &Utf8Path, options: &BuildOptions) -> Result<Request> {
    let mut is_a_recipe = false;
    let mut request = match source
        .parse()
        .map_err(|why: String| Error::input(why, "see `buildmend build --help`"))?
    {
        Source::Path(path) => {
            is_a_recipe = names_a_recipe(&folder.join(&path));
            request_for_path(folder.join(path))?
        }
        source => Request::new(source),
    };
    options.apply_to(&mut request);
    if options
        .add_package
        .iter()
        .any(|fix| fix.origin() == Some(Origin::CondaForge))
    {
        request.given.splice(0..0, library_variables());
    }
    request.given.extend_from_slice(&options.add_package);
    make_absolute(request.paths_mut())?;
    // A recipe's hash and patches are for just the source that it names.
    if let Source::Path(path) = &request.source
        && let Some(root) = Some(path)
            .filter(|_| !is_a_recipe)
            .and_then(|path| repository_around(path))
    {
        let within = path.strip_prefix(&root).unwrap_or(path);
        request.subdirectory = Some(
            request
                .subdirectory
                .map_or(within.into(), |deeper| within.join(deeper)),
        );
        request.source = Source::Path(root);
    }
    refuse_secrets_in_arguments(&request)?;
    request.check().map(|()| request)
}

/// Arguments and commands are recorded, shown and exported as they are.
fn refuse_secrets_in_arguments(request: &Request) -> Result<()> {
    let mut words = request
        .arguments
        .iter()
        .chain(&request.command)
        .flat_map(|text| text.split_whitespace());
    let Some(word) = words.find(|word| secrets::is_in_an_argument(word)) else {
        return Ok(());
    };
    let name = word.split_once('=').map_or("", |(name, _)| name);
    let what = if name.is_empty() || name.contains("://") {
        "an argument"
    } else {
        name
    };
    Err(Error::input(
        format!("{what} seems to hold a secret, and the build's record would keep it"),
        "pass it with --env NAME, and if the build cannot read a variable, write \"$NAME\" in a --command",
    ))
}

fn is_a_manifest(path: &Utf8Path) -> bool {
    match path.file_name() {
        _ if !path.is_file() => false,
        Some(project_file::NAME) => {
            !project_file::is_a_recipe(&read_users_file(path).unwrap_or_default())
        }
        name => name.is_some_and(|name| MANIFESTS.contains(&name)),
    }
}

fn names_a_recipe(path: &Utf8Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
        && !path.is_dir()
        && !is_a_manifest(path)
}

fn request_for_path(path: Utf8PathBuf) -> Result<Request> {
    if is_a_manifest(&path) {
        let manifest = absolute(&path)?;
        Ok(Request::new(Source::Path(
            manifest.parent().unwrap_or(&manifest).into(),
        )))
    } else if names_a_recipe(&path) {
        Recipe::read(&path)
    } else {
        Ok(Request::new(Source::Path(path)))
    }
}

pub fn make_absolute<'p>(mut paths: impl Iterator<Item = &'p mut Utf8PathBuf>) -> Result<()> {
    paths.try_for_each(|path| absolute(path).map(|absolute| *path = absolute))
}

/// A link at the end is kept, since a venv's `python` is one and means the venv.
pub fn absolute(path: &Utf8Path) -> Result<Utf8PathBuf> {
    let path = if path.as_str().is_empty() {
        ".".into()
    } else {
        path
    };
    let resolved = if path.is_dir() {
        path.canonicalize_utf8()
    } else {
        camino::absolute_utf8(path)
    };
    resolved.map_err(|error| {
        Error::input(
            format!("cannot use the path {path}: {error}"),
            "give an absolute path in UTF-8",
        )
        .with_source(error)
    })
}
