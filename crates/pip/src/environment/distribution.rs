//! The packages that an environment sees, and the files of each.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};

use buildmend_build::wheel;
use buildmend_host::files;
use buildmend_model::names::normalised_name;
use buildmend_model::{Error, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::{Layout, record};
use crate::provenance::{DIRECT_URL, DirectUrl};

#[derive(Debug, Clone)]
pub(crate) struct Distribution {
    pub(crate) name: String,
    /// Empty where its metadata is lost.
    pub(crate) version: String,
    /// Its `.dist-info` or `.egg-info`.
    pub(crate) info: Utf8PathBuf,
    /// Whether it is outside the environment, like the system's packages. Those are never changed.
    pub(crate) is_inherited: bool,
    /// Its metadata, without the description.
    pub(super) headers: String,
}

/// In the order in which Python finds them. Of the inherited ones, those that another hides are left out.
pub(crate) fn installed(layout: &Layout) -> Vec<Distribution> {
    let real = |folder: &Utf8PathBuf| folder.canonicalize_utf8().ok();
    let own = [real(&layout.purelib), real(&layout.platlib)];
    let (mut all, mut folders_seen, mut names_seen) =
        (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for folder in &layout.search_path {
        if !folders_seen.insert(real(folder)) {
            continue;
        }
        let is_inherited = !own.contains(&real(folder));
        for distribution in Distribution::all_in(folder) {
            let is_first = names_seen.insert(distribution.name.clone());
            if is_first || !is_inherited {
                all.push(Distribution {
                    is_inherited,
                    ..distribution
                });
            }
        }
    }
    all
}

impl Distribution {
    pub(super) fn all_in(folder: &Utf8Path) -> Vec<Self> {
        files::names_in(folder)
            .iter()
            .filter_map(|name| Self::read(folder.join(name)))
            .collect()
    }

    fn read(info: Utf8PathBuf) -> Option<Self> {
        let metadata = match info.extension()? {
            "dist-info" => info.join("METADATA"),
            "egg-info" if info.is_dir() => info.join("PKG-INFO"),
            "egg-info" => info.clone(),
            _ => return None,
        };
        let headers = headers_in(&metadata);
        let name = header(&headers, "Name").or(info.file_stem()?.split('-').next())?;
        let (name, version) = (
            normalised_name(name),
            header(&headers, "Version").unwrap_or_default().to_owned(),
        );
        Some(Self {
            name,
            version,
            info,
            is_inherited: false,
            headers,
        })
    }

    pub(crate) fn pin(&self) -> String {
        format!("{}=={}", self.name, self.version)
    }

    /// The folder that holds it.
    pub(crate) fn site(&self) -> &Utf8Path {
        self.info.parent().unwrap_or(&self.info)
    }

    /// None for one from an index.
    pub(crate) fn direct_url(&self) -> Option<DirectUrl> {
        files::read_json(&self.info.join(DIRECT_URL))
    }

    pub(super) fn requirements(&self) -> Vec<String> {
        let declared = wheel::all_dependencies(&self.headers);
        if !declared.is_empty() || self.info.extension() != Some("egg-info") {
            return declared;
        }
        // Those of its extras follow, in sections.
        self.lines_of("requires.txt")
            .into_iter()
            .take_while(|line| !line.starts_with('['))
            .collect()
    }

    pub(crate) fn lines_of(&self, name: &str) -> Vec<String> {
        let text = fs_err::read_to_string(self.info.join(name)).unwrap_or_default();
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(String::from)
            .collect()
    }

    /// The files that it says are its own. Some may be gone.
    pub(crate) fn files(&self) -> Result<Vec<Utf8PathBuf>> {
        let mut all = files_under(&self.info);
        let has = |name: &str| self.info.join(name).is_file();
        if has("RECORD") {
            let rows = record::read(&self.info.join("RECORD"))?;
            all.extend(
                rows.iter()
                    .map(|row| record::resolved(self.site(), &row.path)),
            );
        } else if has("installed-files.txt") {
            let lines = self.lines_of("installed-files.txt");
            all.extend(
                lines
                    .iter()
                    .map(|line| record::resolved(&self.info, Utf8Path::new(line))),
            );
        } else if has("PKG-INFO") && has("top_level.txt") {
            all.extend(self.files_of_top_level_modules());
        } else if !self.version.is_empty() {
            return Err(Error::input(
                format!(
                    "cannot replace {}, which has no list of its files",
                    self.pin()
                ),
                format!(
                    "remove it with the tool that installed it, or delete its files and {}",
                    self.info
                ),
            ));
        }
        Ok(all)
    }

    /// Its modules and their data, from the folder that holds it.
    pub(crate) fn members(&self) -> Result<BTreeSet<Utf8PathBuf>> {
        let mut members = BTreeSet::new();
        for file in self.files()? {
            let is_bytecode = file.extension() == Some("pyc");
            if let Ok(member) = file.strip_prefix(self.site())
                && !file.starts_with(&self.info)
                && !is_bytecode
            {
                members.insert(member.to_owned());
            }
        }
        Ok(members)
    }

    /// The names of its shared objects, each as a module's.
    pub(crate) fn compiled_modules(&self) -> Result<Vec<String>> {
        let mut modules = Vec::new();
        for member in self.members()? {
            if member.extension() == Some("so") {
                let path = member.as_str().split('.').next().unwrap_or_default();
                modules.push(path.trim_end_matches("/__init__").replace('/', "."));
            }
        }
        Ok(modules)
    }

    fn files_of_top_level_modules(&self) -> Vec<Utf8PathBuf> {
        let namespaces = self.lines_of("namespace_packages.txt");
        let mut all = Vec::new();
        for module in self.lines_of("top_level.txt") {
            let is_a_name = module.chars().all(|c| c.is_alphanumeric() || c == '_');
            if is_a_name && !namespaces.contains(&module) {
                all.extend(files_under(&self.site().join(&module)));
                all.push(self.site().join(format!("{module}.py")));
            }
        }
        all
    }
}

/// All that is no folder. Links are not followed.
pub(super) fn files_under(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = walkdir::WalkDir::new(folder)
        .follow_root_links(false)
        .into_iter()
        .flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files
        .filter_map(|entry| entry.into_path().try_into().ok())
        .collect()
}

fn headers_in(metadata: &Utf8Path) -> String {
    let mut headers = String::new();
    let Ok(file) = fs_err::File::open(metadata) else {
        return headers;
    };
    for line in BufReader::new(file)
        .split(b'\n')
        .map_while(std::io::Result::ok)
    {
        let line = String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(&line));
        if line.is_empty() {
            break;
        }
        headers.push_str(&line);
        headers.push('\n');
    }
    headers
}

fn header<'h>(headers: &'h str, name: &str) -> Option<&'h str> {
    let mut pairs = headers.lines().filter_map(|line| line.split_once(':'));
    pairs
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim())
}
