//! Brings `uv.lock` up to date as uv would, with sealed builds where uv needs a source's metadata.

use buildmend_build::wheel;
use buildmend_host::text::{parse_toml, toml_text};
use buildmend_model::names::normalised_name;
use buildmend_model::{Event, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::Sync;
use crate::builds::{Builds, Order};
use crate::stand_in::StandIn;
use crate::{Failed, uv};

impl Sync<'_> {
    /// Gives the builds that failed, if there were any.
    pub(super) fn lock(&self) -> Result<Vec<Failed>> {
        self.settings
            .provisioner
            .reporter
            .send(Event::Working("locking"));
        let mut arguments = [
            vec!["lock".into()],
            self.options.finding(),
            self.options.upgrading(),
        ]
        .concat();
        if self.options.is_locked() {
            arguments.push("--locked".into());
        }
        let python = Vec::from_iter(
            self.options
                .python()
                .map(|python| format!("--python={python}")),
        );
        match self.uv.run(&[arguments.clone(), python].concat())? {
            Ok(_) => return Ok(Vec::new()),
            Err(output)
                if output.contains("Failed to build")
                    || output.contains("Failed to download and build") => {}
            Err(output) => return Err(uv::failure(&output)),
        }
        let python = self.find_python()?;
        let stand_in = StandIn::new(&self.uv, &python)?;
        arguments.extend([
            "--no-build-isolation".into(),
            format!("--python={}", stand_in.python),
        ]);
        let mut builds = Builds::new(self.settings.clone(), self.uv.scratch.join("locking"));
        builds.settings.request.python = Some(python);
        let mut answered = Vec::new();
        while let Err(output) = self.uv.run(&arguments)? {
            let mut folders = stand_in.take_questions()?;
            folders.retain(|folder| !answered.contains(folder));
            if folders.is_empty() {
                return Err(uv::failure(&output));
            }
            for folder in folders {
                let wheel = builds.build(self.order_for(&folder))?;
                let Some(metadata) = wheel.and_then(|wheel| wheel::metadata_of(&wheel.file)) else {
                    return Ok(builds.failed);
                };
                stand_in.answer(&folder, &metadata)?;
                answered.push(folder);
            }
        }
        Ok(Vec::new())
    }

    fn find_python(&self) -> Result<Utf8PathBuf> {
        let mut arguments = vec!["python".into(), "find".into()];
        arguments.extend(
            self.options
                .project
                .iter()
                .map(|folder| format!("--project={folder}")),
        );
        arguments.extend(self.options.python().map(String::from));
        let output = self.uv.succeed(&arguments)?;
        Ok(self.here.join(output.lines().last().unwrap_or_default()))
    }

    /// `folder` is the project's, or one in which uv has unpacked a source that it checked.
    fn order_for(&self, folder: &Utf8Path) -> Order {
        let read = |name| std::fs::read_to_string(folder.join(name)).unwrap_or_default();
        let metadata = read("PKG-INFO");
        let field = |name| {
            metadata
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .map(str::trim)
        };
        let pyproject = parse_toml("pyproject.toml", &read("pyproject.toml")).unwrap_or_default();
        let name = field("Name:")
            .map(String::from)
            .or(toml_text(&pyproject, "project.name"));
        let name = normalised_name(&name.unwrap_or_default());
        let mut order = Order::of_a_place(folder.as_str(), None, false);
        order.additions = self.project.additions(&name, self.options);
        if let Some(version) = field("Version:")
            && folder.iter().any(|part| part.starts_with("sdists-v"))
        {
            order.label = format!("{name}=={version}");
            order.additions.is_published = true;
        }
        order
    }
}
