//! The files of a source, and what each is for, by its name.

use buildmend_model::Used;
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use crate::activity::language_of;

const MOST_FILES: usize = 500_000;
const HEADER_ENDINGS: &str = "h hh hpp hxx h++ H inc inl ipp tcc tpp def cuh";
const BUILD_FILE_ENDINGS: &str = "mk mak cmake am ac in m4 pro pri";
const BUILD_FILES: &str = "cmakelists.txt meson.build meson.options meson_options.txt configure sconstruct sconscript \
    wscript wscript_build imakefile gnumakefile setup.py setup.cfg pyproject.toml cargo.toml build.rs build.sh";
const GENERATOR_ENDINGS: &str = "sh py pl pm tcl awk y yy l ll pyx pxd pxi i xs proto vala";

/// The plain files of `tree`, by their paths within it.
pub(crate) fn list(tree: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = WalkDir::new(tree)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    let mut files = Vec::new();
    for entry in entries
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .take(MOST_FILES)
    {
        let path = Utf8Path::from_path(entry.path()).and_then(|path| path.strip_prefix(tree).ok());
        files.extend(path.map(Utf8Path::to_owned));
    }
    files
}

fn ends_with_one_of(endings: &str, file: &Utf8Path) -> bool {
    endings
        .split(' ')
        .any(|ending| file.extension() == Some(ending))
}

/// What a compiler of C, C++, CUDA or Fortran is given.
pub(crate) fn is_a_source(file: &Utf8Path) -> bool {
    language_of(file).is_some_and(|language| language != Used::Rust)
}

pub(crate) fn is_code(file: &Utf8Path) -> bool {
    is_a_source(file) || ends_with_one_of(HEADER_ENDINGS, file)
}

pub(crate) fn is_a_build_file(file: &Utf8Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_lowercase();
    name.starts_with("makefile")
        || BUILD_FILES.split_whitespace().any(|known| known == name)
        || ends_with_one_of(BUILD_FILE_ENDINGS, file)
}

/// A script, or a file from which a tool writes code.
pub(crate) fn is_a_generator(file: &Utf8Path) -> bool {
    ends_with_one_of(GENERATOR_ENDINGS, file)
}
