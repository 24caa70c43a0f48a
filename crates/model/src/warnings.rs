//! What a person must know before they trust a build's result.

use buildmend_explain::components;

use crate::{Base, BuildRecord, Fix, Layer, Origin, Package, Patch, names};

impl BuildRecord {
    /// All of them, a sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.workaround_warnings();
        if let Some(patch) = self.patch() {
            let id = self.short_id();
            warnings.push(format!(
                "it was built with a patch to {}, which `buildmend export {id} --as patch` prints",
                patch.name
            ));
        }
        warnings.extend_from_slice(&self.notes);
        for part in self.work.iter().flat_map(|work| &work.left_out) {
            warnings.push(format!("left out: {part}"));
        }
        for off in &self.features_off {
            warnings.push(format!("{} is switched off: {}", off.name, off.text));
        }
        warnings
    }

    /// Each workaround in force, with what it hides.
    pub fn workaround_warnings(&self) -> Vec<String> {
        self.fixes
            .iter()
            .filter(|fix| fix.workaround)
            .map(what_it_hides)
            .collect()
    }

    /// What repair changed in its copy of the source.
    pub fn patch(&self) -> Option<&Patch> {
        self.fixes.iter().find_map(Fix::as_patch)
    }

    /// The older releases that it was built against and that its users need too, as `numpy<2`.
    pub fn needs_to_run(&self) -> Vec<String> {
        let pins = self
            .fixes
            .iter()
            .filter_map(|fix| fix.pin_from(Origin::Pypi));
        let is_needed = |name: &str| {
            components::with_id(name).is_some_and(|component| component.is_needed_to_run)
        };
        pins.filter(|pin| is_needed(&pin.name))
            .map(|pin| pin.written_with("=="))
            .collect()
    }

    /// Its base, and the releases that repair chose, where those get no more security fixes.
    pub fn out_of_support(&self) -> Vec<String> {
        let mut chosen: Vec<&Package> = self.packages.iter().collect();
        if self
            .fixes
            .iter()
            .any(|fix| fix.as_toolchain().is_some() && fix.names_package("python"))
        {
            chosen.extend(self.resolved_env.layer(Layer::Python));
        }
        chosen.retain(|package| is_out_of_support(package));
        let mut all: Vec<String> = chosen
            .iter()
            .map(|package| format!("{} {}", package.name, package.version))
            .collect();
        if self.request.base == Base::Debian("bullseye".into()) {
            all.push(self.request.base.to_string());
        }
        all
    }
}

fn what_it_hides(workaround: &Fix) -> String {
    match &workaround.hides {
        Some(error) => {
            format!("the workaround `{workaround}` hides this error, and any like it: {error}")
        }
        None => {
            format!("the workaround `{workaround}` hides the errors that the build has without it")
        }
    }
}

fn is_out_of_support(package: &Package) -> bool {
    // Debian mends its own old releases.
    if package.origin != Origin::CondaForge || !package.requested {
        return false;
    }
    let first =
        components::with_id(&package.name).and_then(|component| component.supported_from.as_ref());
    first.is_some_and(|first| names::is_before(&package.version, first))
}
