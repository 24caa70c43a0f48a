//! The component that a fault is about, where this build has a release of it that may be too new for the code.

use buildmend_explain::components::{self, Component, Moved, Way};
use buildmend_facts::Symptom;
use buildmend_model::names::is_before;
use buildmend_model::{Attribution, Category, Result, Whose};

use crate::context::Context;

#[derive(Debug, Clone)]
pub(crate) struct Overtaken {
    pub(crate) moved: Moved,
    /// None where that cannot be told.
    pub(crate) in_use: Option<String>,
    /// Whether the code's age, or the generator that wrote it, speaks against a plain mistake.
    pub(crate) is_old: bool,
}

impl Overtaken {
    pub(crate) fn of(context: &Context<'_>) -> Result<Option<Self>> {
        if !context.observation.failed_in_building() {
            return Ok(None);
        }
        let mut candidates = components::behind(context.cause(), &context.notes());
        // Nobody has made a mistake in what Cython wrote, and that reaches deep into Python.
        let is_generated = context.symptom.is_in_shipped_cython();
        if is_generated && context.cause().category == Category::CompileError {
            candidates.extend(components::with_id("python").map(Moved::perhaps));
        }
        for moved in candidates {
            let in_use = version_in_use(&moved, context)?;
            let is_old = is_generated || is_older_than(moved.component, in_use.as_deref(), context);
            let applies = match (&moved.release, &in_use) {
                (Some(release), Some(version)) => !is_before(version, release),
                (_, None) => moved.is_sure() && moved.component.way != Way::Pypi,
                // CUDA's major releases drop much, and most code that they overtake is recent.
                (None, Some(_)) => moved.is_sure() || is_old || moved.component.way == Way::Cuda,
            };
            if applies {
                return Ok(Some(Self {
                    moved,
                    in_use,
                    is_old,
                }));
            }
        }
        Ok(None)
    }

    /// Each of the round's symptoms that is, with what has overtaken it.
    pub(crate) fn all<'a>(context: &Context<'a>) -> Result<Vec<(&'a Symptom, Self)>> {
        let mut all = Vec::new();
        for symptom in &context.observation.output.symptoms {
            if let Some(overtaken) = Self::of(&Context {
                symptom,
                ..*context
            })? {
                all.push((symptom, overtaken));
            }
        }
        Ok(all)
    }

    pub(crate) fn component(&self) -> &'static Component {
        self.moved.component
    }

    pub(crate) fn is_sure(&self) -> bool {
        self.moved.is_sure()
    }

    pub(crate) fn attribution(&self, context: &Context<'_>) -> Attribution {
        let Component { id, name, .. } = self.component();
        let version = self.in_use.as_deref().unwrap_or_default();
        let mut evidence = match self.moved.in_words() {
            Some(words) => words,
            None if self.is_old => {
                format!("the error is about {name} {version}, which is later than the code")
            }
            None => format!("the error is about {name} {version}"),
        };
        if let (Some(generator), Some(file)) = (&context.symptom.generator, &context.cause().file) {
            evidence += &format!(
                "; {generator} wrote {}",
                file.rsplit('/').next().unwrap_or(file)
            );
        }
        if let Some(day) = context
            .facts
            .written
            .as_ref()
            .filter(|_| context.symptom.dependency.is_none())
        {
            evidence += &format!("; the code is of {}", day.split('-').next().unwrap_or(day));
        }
        Attribution {
            component: Some(id.clone()),
            package: context.symptom.dependency.clone(),
            ..Attribution::new(Whose::Time, evidence)
        }
    }
}

fn version_in_use(moved: &Moved, context: &Context<'_>) -> Result<Option<String>> {
    match &moved.component.header {
        Some(header) if moved.change.is_some() => {
            let package = context.lookups.package_with(context.fixes, header)?;
            Ok(package.map(|package| package.version))
        }
        _ => Ok(context
            .observation
            .versions
            .get(&moved.component.id)
            .cloned()),
    }
}

/// Whether `version` came out after the code was last changed.
fn is_older_than(component: &Component, version: Option<&str>, context: &Context<'_>) -> bool {
    let (Some(written), Some(version)) = (&context.facts.written, version) else {
        return false;
    };
    let mut releases = component.releases.iter();
    match releases.rfind(|(release, _)| !is_before(version, release)) {
        Some((_, month)) => month > written,
        // A build requirement with no dates is the newest that there is.
        None => component.releases.is_empty(),
    }
}
