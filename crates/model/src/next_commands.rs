//! What a person might type after a build, as the terminal and the pages both offer it.

use crate::shell::quoted;
use crate::{BuildRecord, BuildSystem, Fix, Origin, Target};

impl BuildRecord {
    /// The commands that take its fixes elsewhere, each with what it is for.
    pub fn ways_to_take_fixes(
        &self,
        is_fish: bool,
        is_delivered: bool,
    ) -> Vec<(String, &'static str)> {
        let id = self.short_id();
        let wheel = (self.project.system == BuildSystem::Python && !is_delivered)
            .then(|| (format!("buildmend replay {id} --out dist"), "as a wheel"));
        let starts = [
            (Origin::Debian, "sudo apt-get install"),
            (Origin::CondaForge, "conda install -c conda-forge"),
        ];
        let purpose = if self.out_of_support().is_empty() {
            "permanently"
        } else {
            "until the code is ported"
        };
        let installing = starts.into_iter().filter_map(|(origin, start)| {
            let packages = self.fixes.iter().filter_map(|fix| fix.package_from(origin));
            let words: Vec<String> = packages
                .map(|package| quoted(&package.written_with("=")))
                .collect();
            (!words.is_empty()).then(|| (format!("{start} {}", words.join(" ")), purpose))
        });
        let in_shell = if is_fish {
            format!("buildmend env {id} | source")
        } else {
            format!("eval \"$(buildmend env {id})\"")
        };
        let export = (
            format!("buildmend export {id} --as dockerfile"),
            "in CI; also sh, github-actions, conda, lock",
        );
        let mut foreign = self.fixes.iter().filter_map(Fix::as_package);
        let architecture =
            foreign.find_map(|package| Target::of_a_package(&package.name)?.debian_architecture());
        let adding = architecture.map(|name| {
            (
                format!("sudo dpkg --add-architecture {name} && sudo apt-get update"),
                "once",
            )
        });
        let patch = self.patch().map(|_| {
            (
                format!("buildmend export {id} --as patch | git apply"),
                "in your own source",
            )
        });
        patch
            .into_iter()
            .chain(wheel)
            .chain(adding)
            .chain(installing)
            .chain([(in_shell, "in your own shell"), export])
            .collect()
    }
}
