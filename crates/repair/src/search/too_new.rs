//! Whether a build that failed for good did so because something is too new, and what the user could do about it.

use buildmend_explain::components::Way;
use buildmend_model::{Attribution, Base, Fix, Result, Tool, Toolchain, Whose};

use super::node::{Choice, Effect, Node};
use super::state::Search;
use crate::fault::Fault;
use crate::lookups::Lookups;
use crate::need::{Source, Thing};
use crate::provide::permitted;
use crate::time::libraries::Library;
use crate::time::{patches, releases};

/// What would mend it, and only the user may choose.
#[derive(Debug, Clone, PartialEq)]
pub enum WayOut {
    Toolchain(Toolchain),
    Base(Base),
    /// A package of PyPI, and its versions.
    Requirement(String, String),
    Patch,
}

impl Search {
    /// None where the search for a component that has moved on has come up empty.
    pub(super) fn what_is_too_new(
        &self,
        node: &Node,
        fault: &Fault,
        lookups: Lookups<'_>,
    ) -> Result<Option<Attribution>> {
        let context = node.context(fault, lookups);
        let has_failed = |choice: &Choice| {
            choice.fault == fault.id
                && choice.kind.source == Source::Releases
                && choice.effect == Some(Effect::FaultStayed)
        };
        let is_refuted = self
            .frontier
            .nodes
            .iter()
            .flat_map(|node| &node.trial.choices)
            .any(has_failed);
        if let Some(overtaken) = &fault.overtaken {
            // No older torch can be tried, so a change that fits is taken at its word.
            let cannot_be_tried =
                overtaken.moved.change.is_some() && overtaken.component().way == Way::None;
            let is_borne_out =
                overtaken.is_sure() || cannot_be_tried || (overtaken.is_old && !is_refuted);
            return Ok(is_borne_out.then(|| overtaken.attribution(&context)));
        }
        if fault
            .needs
            .iter()
            .all(|need| need.thing != Thing::OlderLibrary)
        {
            return Ok(None);
        }
        let untried = Library::behind(&context)?.filter(|library| !library.has_older_releases());
        Ok(untried.map(|Library { installed, .. }| {
            let evidence = format!(
                "the error is about {} {}, and no older release is available to try",
                installed.name, installed.version
            );
            Attribution::new(Whose::Unknown, evidence)
        }))
    }

    pub(super) fn ways_out(
        node: &Node,
        fault: &Fault,
        lookups: Lookups<'_>,
    ) -> Result<Vec<WayOut>> {
        let (context, mut ways) = (node.context(fault, lookups), Vec::new());
        let Some(component) = fault
            .overtaken
            .as_ref()
            .map(|overtaken| overtaken.component())
        else {
            return Ok(ways);
        };
        if let Some(first) = releases::first_that_refuses(&component.id, &context)? {
            let offer = releases::before(component, &first, &context)
                .into_iter()
                .next()
                .unwrap_or_default();
            let is_held = |fix: &&Fix| {
                fix.is_a_pin() && permitted(vec![(*fix).clone()], &node.facts).is_none()
            };
            // Of a build requirement and the Python that has its wheels, the Python settles both.
            if let Some(held) = offer.iter().rfind(is_held) {
                let cuda =
                    releases::last_before(component, &first).filter(|_| component.way == Way::Cuda);
                ways.extend(match (cuda, held.as_toolchain(), held.as_base()) {
                    (Some((version, _)), ..) => Some(WayOut::Toolchain(Toolchain::Pin(
                        Tool::Cuda,
                        version.clone(),
                    ))),
                    (_, Some(toolchain), _) => Some(WayOut::Toolchain(toolchain)),
                    (.., Some(base)) => Some(WayOut::Base(base.clone())),
                    _ => held
                        .spec()
                        .map(|pin| WayOut::Requirement(pin.name.clone(), pin.versions.clone())),
                });
            }
        }
        if !node.facts.user.allows_patches && patches::is_known(&context)? {
            ways.push(WayOut::Patch);
        }
        Ok(ways)
    }
}
