//! Finds which of a project's folders and files a wheel's members were copied from, by their names and contents.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::SystemTime;

use buildmend_host::files;
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::{DirEntry, WalkDir};

use super::{is_at_the_top, is_python};

pub(super) struct Sources<'a> {
    site: &'a Utf8Path,
    project: &'a Utf8Path,
    /// When the project was copied for its build.
    started: SystemTime,
    /// For each of the wheel's Python files, the project's files of that name.
    namesakes: BTreeMap<Utf8PathBuf, Vec<Namesake>>,
    /// Each package's folder in the wheel, with its folder in the project.
    folders: BTreeMap<Utf8PathBuf, Utf8PathBuf>,
}

struct Namesake {
    path: Utf8PathBuf,
    /// Two empty files are no sign of anything.
    has_its_contents: bool,
}

/// How well a folder of the project stands for one of the wheel.
#[derive(Default, Clone, Copy)]
struct Likeness {
    same_contents: usize,
    same_names: usize,
}

impl<'a> Sources<'a> {
    pub(super) fn find(
        site: &'a Utf8Path,
        members: &BTreeSet<Utf8PathBuf>,
        project: &'a Utf8Path,
        started: SystemTime,
    ) -> Self {
        let (in_the_project, empty) = (python_files(project), files::sha256(""));
        let mut namesakes = BTreeMap::new();
        for member in members.iter().filter(|member| is_python(member)) {
            let own = files::sha256_of_file(site.join(member)).unwrap_or_default();
            let all = in_the_project.get(member.file_name().unwrap_or_default());
            let all = all.into_iter().flatten().map(|(path, hash)| Namesake {
                path: path.clone(),
                has_its_contents: *hash == own && own != empty,
            });
            namesakes.insert(member.clone(), all.collect());
        }
        let mut sources = Self {
            site,
            project,
            started,
            namesakes,
            folders: BTreeMap::new(),
        };
        let packages = members.iter().filter(|member| is_python(member));
        let packages = packages.flat_map(|member| member.ancestors().skip(1));
        // Parents come first.
        let packages: BTreeSet<&Utf8Path> = packages.filter(|folder| *folder != "").collect();
        for package in packages {
            if let Some(source) = sources.best_folder_for(package) {
                sources.folders.insert(package.into(), source);
            }
        }
        sources
    }

    fn best_folder_for(&self, package: &Utf8Path) -> Option<Utf8PathBuf> {
        let mut candidates: BTreeMap<&Utf8Path, Likeness> = BTreeMap::new();
        for (member, namesakes) in &self.namesakes {
            let Ok(within) = member.strip_prefix(package) else {
                continue;
            };
            for namesake in namesakes.iter().filter(|each| each.path.ends_with(within)) {
                if let Some(folder) = namesake.path.ancestors().nth(within.iter().count()) {
                    let likeness = candidates.entry(folder).or_default();
                    likeness.same_contents += usize::from(namesake.has_its_contents);
                    likeness.same_names += 1;
                }
            }
        }
        let usual = self.usual_place(package);
        let is_usual = |folder: &Utf8Path| usual.as_deref() == Some(folder);
        candidates.retain(|folder, likeness| {
            likeness.same_contents > 0 || folder.ends_with(package) || is_usual(folder)
        });
        let best = candidates.into_iter().max_by_key(|(folder, likeness)| {
            (
                likeness.same_contents,
                is_usual(folder),
                folder.ends_with(package),
                likeness.same_names,
                Reverse(folder.iter().count()),
            )
        });
        best.map(|(folder, _)| folder.into())
    }

    pub(super) fn folders(&self) -> &BTreeMap<Utf8PathBuf, Utf8PathBuf> {
        &self.folders
    }

    /// Where `member` would be in the project, by the package that holds it. There may be nothing.
    pub(super) fn usual_place(&self, member: &Utf8Path) -> Option<Utf8PathBuf> {
        member.ancestors().skip(1).find_map(|package| {
            Some(
                self.folders
                    .get(package)?
                    .join(member.strip_prefix(package).ok()?),
            )
        })
    }

    pub(super) fn is_the_source(&self, place: &Utf8Path, member: &Utf8Path) -> bool {
        let read = |file: Utf8PathBuf| files::sha256_of_file(file).ok();
        let own = read(self.project.join(place));
        own.is_some() && (own == read(self.site.join(member)) || self.was_edited(place))
    }

    /// The user goes on working while it builds.
    fn was_edited(&self, place: &Utf8Path) -> bool {
        let changed = self
            .project
            .join(place)
            .metadata()
            .and_then(|file| file.modified());
        changed.is_ok_and(|time| time > self.started && time <= SystemTime::now())
    }

    /// The source of a Python file that is not in its package's folder, or has no package.
    pub(super) fn elsewhere(&self, member: &Utf8Path) -> Option<Utf8PathBuf> {
        let namesakes = self.namesakes.get(member)?.iter();
        let alike = namesakes.filter(|each| {
            each.has_its_contents
                || (is_at_the_top(member) && self.is_the_source(&each.path, member))
        });
        let best =
            alike.max_by_key(|each| (each.has_its_contents, Reverse(each.path.iter().count())))?;
        // A package's own file cannot be had without its folder.
        (!member.ends_with("__init__.py")).then(|| best.path.clone())
    }
}

/// By their file names, each with its path and its hash.
fn python_files(project: &Utf8Path) -> HashMap<String, Vec<(Utf8PathBuf, String)>> {
    let mut all: HashMap<String, Vec<_>> = HashMap::new();
    let entries = WalkDir::new(project).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|entry| entry.depth() == 0 || !holds_only_copies(entry));
    for entry in entries.flatten() {
        let Some(path) = Utf8Path::from_path(entry.path()).filter(|path| is_python(path)) else {
            continue;
        };
        if let (true, Ok(within), Some(name)) =
            (path.is_file(), path.strip_prefix(project), path.file_name())
        {
            let hash = files::sha256_of_file(path).unwrap_or_default();
            all.entry(name.into())
                .or_default()
                .push((within.into(), hash));
        }
    }
    all
}

/// A tool's folder, where a file would have the source's contents and be none.
fn holds_only_copies(entry: &DirEntry) -> bool {
    if !entry.file_type().is_dir() {
        return false;
    }
    let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
    let is_in_build = path
        .parent()
        .is_some_and(|parent| parent.ends_with("build"));
    let signs = [
        "pyvenv.cfg",
        "conda-meta",
        "CACHEDIR.TAG",
        "CMakeCache.txt",
        "meson-private",
    ];
    name.starts_with('.')
        || ["site-packages", "node_modules", "_skbuild"].contains(&&*name)
        || (is_in_build
            && (name == "lib" || name.starts_with("lib.") || name.starts_with("bdist.")))
        || signs.iter().any(|sign| path.join(sign).exists())
}
