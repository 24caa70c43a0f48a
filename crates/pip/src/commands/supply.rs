//! Gives an installed package the shared libraries that it lacks, with no need of its source.
//!
//! Its files become a project whose build fails for want of them. Repair then finds them, and delivery bundles them.

use buildmend_host::files;
use buildmend_model::{Event, Fix, PlanChange, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::Pip;
use crate::builds::{Additions, Order};
use crate::environment::Distribution;
use crate::provenance::{DIRECT_URL, UV_STAMP};

const PYPROJECT: &str =
    "[build-system]\nrequires = []\nbuild-backend = 'repack'\nbackend-path = ['.']\n";
/// An installer writes these itself.
const OF_THE_INSTALLER: [&str; 6] = [
    "RECORD",
    "INSTALLER",
    "REQUESTED",
    DIRECT_URL,
    UV_STAMP,
    "uv_build.json",
];

impl Pip<'_> {
    /// Whether that gave a wheel.
    pub(super) fn supply_libraries(&mut self, package: &Distribution) -> Result<bool> {
        let project = self.uv.scratch.join("supplied").join(&package.name);
        files::empty_folder(&project)?;
        fs_err::write(project.join("pyproject.toml"), PYPROJECT)?;
        fs_err::write(project.join("repack.py"), include_str!("repack.py"))?;
        for file in package.files()? {
            let Some(member) = self.member_of(package, &file) else {
                continue;
            };
            let copy = project.join("wheel").join(member);
            fs_err::create_dir_all(copy.parent().unwrap_or(&project))?;
            fs_err::copy(&file, &copy)?;
        }
        let wheel = self.builds.build(Order {
            label: package.pin(),
            source: project.into(),
            direct_url: package.direct_url(),
            uv_stamp: std::fs::read(package.info.join(UV_STAMP)).ok(),
            additions: Additions {
                sees_the_environment: true,
                // Marks it as one that a second build would not change.
                fixes: vec![Fix::plan(PlanChange::AnyNumpy)],
                ..Additions::default()
            },
            ..Order::default()
        })?;
        if wheel.is_none() {
            self.builds.failed.pop();
            let notice = format!(
                "no package has what {} lacks, so it is built again",
                package.pin()
            );
            self.reporter().send(Event::Notice(&notice));
        }
        Ok(wheel.is_some())
    }

    /// The path that an installed file had in its wheel. None for one that it got later.
    fn member_of(&self, package: &Distribution, file: &Utf8Path) -> Option<Utf8PathBuf> {
        let name = file.file_name()?;
        let is_of_the_installer =
            file.parent() == Some(&package.info) && OF_THE_INSTALLER.contains(&name);
        if !file.is_file() || is_of_the_installer || file.extension() == Some("pyc") {
            return None;
        }
        if let Ok(member) = file.strip_prefix(package.site()) {
            return Some(member.into());
        }
        let entry_points = package.lines_of("entry_points.txt");
        let mut scripts = entry_points.iter().filter_map(|line| line.split_once('='));
        if file.starts_with(&self.layout.scripts)
            && scripts.any(|(script, _)| script.trim() == name)
        {
            return None;
        }
        let data = Utf8PathBuf::from(format!("{}.data", package.info.file_stem()?));
        match file.strip_prefix(&self.layout.scripts) {
            Ok(script) => Some(data.join("scripts").join(script)),
            Err(_) => Some(
                data.join("data")
                    .join(file.strip_prefix(&self.layout.prefix).ok()?),
            ),
        }
    }
}
