//! From a source as the user wrote it to the request that it stands for.

use buildmend_model::{BuildOptions, Error, Request, Result, Source};
use camino::{Utf8Path, Utf8PathBuf};

use crate::Recipe;

const MANIFESTS: [&str; 5] = ["Cargo.toml", "pyproject.toml", "setup.py", "CMakeLists.txt", "meson.build"];

/// `choices` laid over the recipe that `source` names, or over the defaults. A relative source is read from `folder`.
pub fn request_for(source: &str, folder: &Utf8Path, options: &BuildOptions) -> Result<Request> {
    let mut request = match source.parse().map_err(|why: String| Error::input(why, "see `buildmend build --help`"))? {
        Source::Path(path) => request_for_path(folder.join(path))?,
        source => Request::new(source),
    };
    options.apply_to(&mut request);
    make_absolute(request.paths_mut())?;
    request.check().map(|()| request)
}

fn request_for_path(path: Utf8PathBuf) -> Result<Request> {
    if path.is_file() && path.file_name().is_some_and(|name| MANIFESTS.contains(&name)) {
        let manifest = absolute(&path)?;
        Ok(Request::new(Source::Path(manifest.parent().unwrap_or(&manifest).into())))
    } else if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")) && !path.is_dir() {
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
    let path = if path.as_str().is_empty() { ".".into() } else { path };
    let resolved = if path.is_dir() { path.canonicalize_utf8() } else { camino::absolute_utf8(path) };
    resolved
        .map_err(|error| Error::input(format!("cannot use the path {path}: {error}"), "give an absolute path in UTF-8"))
}
