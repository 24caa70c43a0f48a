//! Turns a wheel that is unpacked in a stage into an editable install of its folder.
//!
//! A backend's own editable wheel would name the sandbox's paths, and meson-python's would build again at each import,
//! unsealed. So the ordinary wheel is built, and whatever of it is just a copy of the source gives way to that source.

mod sources;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::SystemTime;

use buildmend_build::Product;
use buildmend_host::files;
use buildmend_host::text::toml_text;
use buildmend_model::Result;
use camino::{Utf8Path, Utf8PathBuf};

use self::sources::Sources;
use crate::environment::{Distribution, Stage};

const MOST_NAMED: usize = 5;

/// What is left to do once the stage is ready.
#[derive(Default)]
pub(crate) struct Editable {
    /// For the project's folder.
    pub(crate) products: Vec<Product>,
    pub(crate) warnings: Vec<String>,
}

/// Paths are a member's in the wheel, or a source's in the project.
struct Conversion<'a> {
    site: &'a Utf8Path,
    project: &'a Utf8Path,
    sources: Sources<'a>,
    /// The members that stay in the environment.
    staying: BTreeSet<Utf8PathBuf>,
    /// The Python files that are elsewhere in the project than their package, by the module's name.
    modules: BTreeMap<String, Utf8PathBuf>,
    /// What goes on `sys.path`.
    roots: BTreeSet<Utf8PathBuf>,
}

/// `started` is when the project was copied for the build. Products wait in `aside`.
pub(crate) fn convert(
    stage: &Stage,
    package: &Distribution,
    (project, started): (&Utf8Path, SystemTime),
    aside: &Utf8Path,
) -> Result<Editable> {
    let members = package.members()?;
    let mut conversion = Conversion {
        site: &stage.site,
        project,
        sources: Sources::find(&stage.site, &members, project, started),
        staying: members.clone(),
        modules: BTreeMap::new(),
        roots: BTreeSet::new(),
    };
    let mut editable = Editable {
        warnings: conversion.use_the_python_files(&members),
        products: Vec::new(),
    };
    for (member, name) in conversion.use_the_other_files(&members) {
        let from = aside.join(editable.products.len().to_string());
        fs_err::create_dir_all(aside)?;
        fs_err::copy(stage.site.join(member), &from)?;
        editable.products.push(Product { from, name });
    }
    let leaving = members.difference(&conversion.staying);
    let leaving: HashSet<Utf8PathBuf> = leaving.map(|file| stage.site.join(file)).collect();
    let added = conversion.pointers(package, &members);
    stage.edit(package, &leaving, &added)?;
    Ok(editable)
}

impl Conversion<'_> {
    /// Gives warnings of those whose edits would have no effect.
    fn use_the_python_files(&mut self, members: &BTreeSet<Utf8PathBuf>) -> Vec<String> {
        let (mut rewritten, mut found, mut all) = (Vec::new(), 0, 0);
        for member in members.iter().filter(|member| is_python(member)) {
            all += 1;
            let usual = self.sources.usual_place(member);
            let source = match &usual {
                Some(place) if self.sources.is_the_source(place, member) => Some(place.clone()),
                Some(place) if self.project.join(place).is_file() => {
                    rewritten.push(place.to_string());
                    None
                }
                _ => self.sources.elsewhere(member),
            };
            let Some(source) = source else { continue };
            found += 1;
            self.staying.remove(member);
            if is_at_the_top(member) {
                self.roots.extend(source.parent().map(Into::into));
            } else if usual.as_ref() != Some(&source) {
                self.modules
                    .insert(dotted(&member.with_extension("")), source);
            }
        }
        if !rewritten.is_empty() {
            rewritten.truncate(MOST_NAMED);
            let names = rewritten.join(", ");
            return vec![format!(
                "its build rewrites {names}, so an edit there takes effect only when you install again"
            )];
        }
        if found == 0 && all > 0 {
            return vec![format!(
                "none of its Python files is in {}, so edits take effect only when you install again",
                self.project
            )];
        }
        Vec::new()
    }

    /// Gives the members that go into the project, each with its path there.
    fn use_the_other_files(
        &mut self,
        members: &BTreeSet<Utf8PathBuf>,
    ) -> Vec<(Utf8PathBuf, Utf8PathBuf)> {
        let builds_in_place = builds_in_place(self.project);
        let (mut products, mut roots_with_libraries) = (Vec::new(), BTreeSet::new());
        for member in members.iter().filter(|member| !is_python(member)) {
            // Code looks for such files beside its `__init__.py`.
            let mut packages = member.ancestors().skip(1);
            if packages.any(|folder| self.staying.contains(&folder.join("__init__.py"))) {
                continue;
            }
            let Some(place) = self.sources.usual_place(member) else {
                continue;
            };
            if !is_a_library(member) && self.sources.is_the_source(&place, member) {
                self.staying.remove(member);
            } else if let Some(root) = root_of(&place, member)
                && builds_in_place
                && self.may_be_written(&place)
            {
                if is_a_library(member) {
                    roots_with_libraries.insert(root);
                }
                self.staying.remove(member);
                products.push((member.clone(), place));
            }
        }
        // An extension finds the libraries that were bundled with it in `NAME.libs`, beside its package.
        let is_bundled = |member: &&Utf8PathBuf| {
            member
                .iter()
                .next()
                .is_some_and(|top| top.ends_with(".libs"))
        };
        for member in members.iter().filter(is_bundled) {
            let places = roots_with_libraries.iter().map(|root| root.join(member));
            let places = places.filter(|place| self.may_be_written(place));
            products.extend(places.map(|place| (member.clone(), place)));
        }
        // A module at the top stays in the environment. One that an earlier tool left in the project would hide it.
        for member in members
            .iter()
            .filter(|member| is_at_the_top(member) && is_a_library(member))
        {
            if builds_in_place
                && self.project.join(member).is_file()
                && !members.iter().any(|each| is_bundled(&each))
            {
                products.push((member.clone(), member.clone()));
            }
        }
        products
    }

    /// Not in a repository's own files, and not through a link, which could lead anywhere.
    fn may_be_written(&self, place: &Utf8Path) -> bool {
        let mut folders = place.ancestors().skip(1);
        let is_through_a_link = folders.any(|folder| self.project.join(folder).is_symlink());
        !is_through_a_link && !place.iter().any(|part| [".git", ".hg"].contains(&part))
    }

    /// The files by which Python finds the project: a `.pth`, and a finder where a path is not enough.
    fn pointers(
        &mut self,
        package: &Distribution,
        members: &BTreeSet<Utf8PathBuf>,
    ) -> Vec<(Utf8PathBuf, Vec<u8>)> {
        let mut packages = BTreeMap::new();
        for (folder, source) in self.sources.folders() {
            let is_usual = match root_of(source, folder) {
                Some(root) if is_at_the_top(folder) => {
                    self.roots.insert(root);
                    true
                }
                _ => self.sources.usual_place(folder).as_ref() == Some(source),
            };
            let has_a_part_here = self.staying.iter().any(|file| file.starts_with(folder));
            if !is_usual || has_a_part_here {
                packages.insert(dotted(folder), Some(self.project.join(source)));
            }
        }
        // A package with no folder of its own must still be there for the parts that have one.
        let names: Vec<String> = packages
            .keys()
            .chain(self.modules.keys())
            .cloned()
            .collect();
        for name in names {
            for (end, _) in name.match_indices('.') {
                let folder = Utf8PathBuf::from(name[..end].replace('.', "/"));
                if !self.sources.folders().contains_key(&folder) {
                    packages.insert(name[..end].to_owned(), None);
                }
            }
        }
        let stem = format!("_editable_{}", package.name.replace('-', "_"));
        let mut paths = String::new();
        for root in &self.roots {
            let whole: Utf8PathBuf = self.project.join(root).components().collect();
            // A line that starts with `import` would be run.
            if !whole.as_str().contains(char::is_control) {
                paths += &format!("{whole}\n");
            }
        }
        let mut added = Vec::new();
        if !packages.is_empty() || !self.modules.is_empty() {
            let modules = self
                .modules
                .iter()
                .map(|(name, file)| (name, self.project.join(file)));
            let places = serde_json::json!({ "packages": packages, "modules": BTreeMap::from_iter(modules) });
            added.push((
                self.site.join(format!("{stem}.json")),
                places.to_string().into(),
            ));
            added.push((
                self.site.join(format!("{stem}.py")),
                include_bytes!("finder.py").into(),
            ));
            paths += &format!("import {stem}\n");
        }
        added.push((self.site.join(format!("{stem}.pth")), paths.into()));
        // With its modules gone from `RECORD`, this is how tools learn their names.
        let modules = members
            .iter()
            .filter(|member| is_python(member) || is_a_library(member));
        let tops = modules
            .filter_map(|member| member.iter().next())
            .filter(|top| !top.ends_with(".libs"));
        let tops: BTreeSet<&str> = tops.filter_map(|top| top.split('.').next()).collect();
        let list: String = tops.iter().map(|name| format!("{name}\n")).collect();
        added.push((package.info.join("top_level.txt"), list.into()));
        added
    }
}

/// setuptools and maturin put extensions beside the Python files, where projects' own code then looks for them.
/// The other backends keep them out of the project, whose `.gitignore` does not expect them.
fn builds_in_place(project: &Utf8Path) -> bool {
    let text = files::read_contained(project, "pyproject.toml").unwrap_or_default();
    let pyproject: toml::Table = text.parse().unwrap_or_default();
    let backend = toml_text(&pyproject, "build-system.build-backend");
    backend.is_none_or(|name| name.starts_with("setuptools") || name == "maturin")
}

/// The folder from which `place` has the very path that `member` has in the wheel.
fn root_of(place: &Utf8Path, member: &Utf8Path) -> Option<Utf8PathBuf> {
    let root = place.ancestors().nth(member.iter().count())?;
    place.ends_with(member).then(|| root.into())
}

fn is_at_the_top(member: &Utf8Path) -> bool {
    member.iter().count() == 1
}

fn is_python(member: &Utf8Path) -> bool {
    member.extension() == Some("py")
}

fn is_a_library(member: &Utf8Path) -> bool {
    let name = member.file_name().unwrap_or_default();
    name.ends_with(".so") || name.contains(".so.")
}

fn dotted(path: &Utf8Path) -> String {
    path.as_str().replace('/', ".")
}
