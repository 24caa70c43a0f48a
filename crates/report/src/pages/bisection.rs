//! A bisection, which is shown on the page of its first bad build.

use buildmend_model::{Bisection, BisectionStep, BuildRecord, Result};
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::{RoundFile, RoundPart, Site, first_shown};

const HASH_LENGTHS: [usize; 2] = [40, 64];
const SHORT_HASH: usize = 12;

impl Site<'_> {
    /// Those of its steps' builds that the store still has.
    pub(crate) fn builds_of_steps(self, bisection: &Bisection) -> Result<Vec<BuildRecord>> {
        let ids = bisection.steps.iter().flat_map(|step| &step.build);
        self.builds_still_kept(ids)
    }

    pub(super) fn bisection(self, bisection: &Bisection) -> Result<Value> {
        let builds = self.builds_of_steps(bisection)?;
        let step = |step: &BisectionStep| {
            let build = builds
                .iter()
                .find(|build| Some(&build.id) == step.build.as_ref());
            context! {
                version => shortened(&step.version),
                subject => step.subject.clone(),
                result => Serde(step.result),
                page => build.map(|build| self.page_of_a_step(build)),
                is_first_bad => step.version == bisection.first_bad,
                is_last_good => step.version == bisection.last_good,
            }
        };
        Ok(context! {
            library => bisection.library.clone(),
            steps => bisection.steps.iter().map(step).collect::<Value>(),
            skipped => bisection.skipped.iter().map(|version| shortened(version)).collect::<Value>(),
        })
    }

    fn page_of_a_step(self, build: &BuildRecord) -> String {
        if self.live {
            return format!("/builds/{}/", build.id);
        }
        let page = RoundFile {
            build: build.id.clone(),
            round: first_shown(build),
            part: RoundPart::Page,
        };
        page.to_string()
    }
}

/// What it found, for a list of builds.
pub(super) fn headline(bisection: &Bisection) -> String {
    let mut words = Vec::from_iter(bisection.library.as_deref());
    words.push(shortened(&bisection.first_bad));
    let mut headline = format!("bisected: first bad with {}", words.join(" "));
    let mut steps = bisection.steps.iter();
    let first_bad = steps.find(|step| step.version == bisection.first_bad);
    if let Some(subject) = first_bad.and_then(|step| step.subject.as_ref()) {
        headline += &format!(", {subject}");
    }
    headline
}

fn shortened(version: &str) -> &str {
    let is_hex = version.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hex && HASH_LENGTHS.contains(&version.len()) {
        &version[..SHORT_HASH]
    } else {
        version
    }
}
