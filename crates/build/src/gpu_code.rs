//! Whether a source has code for a GPU that its own build knows of.

use buildmend_facts::Feature;
use buildmend_host::files;
use buildmend_model::Used;
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::{DirEntry, WalkDir};

/// Code in these is not what a plain build is for.
const OPTIONAL: [&str; 9] = [
    "test", "example", "sample", "demo", "bench", "fuzz", "doc", "cmake", "tutorial",
];
const BUILD_FILES: [&str; 10] = [
    "makefile",
    "cmakelists.txt",
    "meson.build",
    "configure",
    "setup.py",
    "build.rs",
    "cargo.toml",
    "sconstruct",
    "wscript",
    "build.sh",
];
const MOST_ENTRIES: usize = 200_000;

#[derive(Debug, Clone)]
pub(crate) struct GpuCode {
    pub(crate) feature: &'static str,
    pub(crate) used: Used,
    pub(crate) extension: &'static str,
    compiler: &'static str,
    example: Utf8PathBuf,
}

const LANGUAGES: [(&str, Used, &str, &str); 2] = [
    ("cuda", Used::Cuda, ".cu", "nvcc"),
    ("hip", Used::Hip, ".hip", "hipcc"),
];

impl GpuCode {
    pub(crate) fn in_folder(project: &Utf8Path) -> Vec<Self> {
        let all = main_files(project);
        let of_language = |(feature, used, extension, compiler): (
            &'static str,
            Used,
            &'static str,
            &'static str,
        )| {
            let example = all
                .iter()
                .find(|file| file.as_str().ends_with(extension))?
                .clone();
            let knows_of_it = |file: &Utf8PathBuf| {
                let text = files::read_contained(project, file)
                    .unwrap_or_default()
                    .to_lowercase();
                [
                    feature,
                    compiler,
                    &format!("{extension} "),
                    &format!("{extension}\""),
                ]
                .iter()
                .any(|sign| text.contains(sign))
            };
            all.iter()
                .filter(|file| is_a_build_file(file))
                .any(knows_of_it)
                .then_some(Self {
                    feature,
                    used,
                    extension,
                    compiler,
                    example,
                })
        };
        LANGUAGES.into_iter().filter_map(of_language).collect()
    }

    pub(crate) fn language_for(feature: &Feature) -> Option<Used> {
        LANGUAGES
            .iter()
            .find(|(name, ..)| *name == feature.name)
            .map(|(_, used, ..)| *used)
    }

    pub(crate) fn what_was_left_out(&self) -> String {
        format!(
            "{} compiled none of its code, such as {}",
            self.compiler, self.example
        )
    }
}

fn is_a_build_file(file: &Utf8Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_lowercase();
    BUILD_FILES.iter().any(|own| name.starts_with(own))
        || [".mk", ".pro", "gnumakefile"]
            .iter()
            .any(|end| name.ends_with(end))
}

/// The files outside its tests, examples and documents, the shallowest first.
pub(crate) fn main_files(project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let is_main = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_optional =
            name.starts_with('.') || OPTIONAL.iter().any(|start| name.starts_with(start));
        entry.depth() == 0 || !entry.file_type().is_dir() || !is_optional
    };
    let entries = WalkDir::new(project)
        .into_iter()
        .filter_entry(is_main)
        .take(MOST_ENTRIES)
        .flatten();
    let paths = entries.filter_map(|entry| {
        Some(Utf8Path::from_path(entry.path().strip_prefix(project).ok()?)?.to_owned())
    });
    let mut all: Vec<Utf8PathBuf> = paths.collect();
    all.sort_by_cached_key(|path| (path.components().count(), path.clone()));
    all
}
