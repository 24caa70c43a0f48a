//! Adds to a trial what its round would only go on to lack. What then goes unused is dropped after a pass.

use std::rc::Rc;

use buildmend_facts::Observation;
use buildmend_model::{Fix, Result, Stage};
use buildmend_provision::SystemFile;

use super::candidates::Picker;
use super::node::{Choice, Node, Trial};
use super::state::Search;
use crate::lookups::Lookups;
use crate::need::Evidence;

const MOST_SURVEYS: usize = 2;

impl Search {
    /// `trial` goes on from the node at `place`.
    pub(super) fn look_ahead(
        &mut self,
        trial: &mut Trial,
        place: usize,
        lookups: Lookups<'_>,
    ) -> Result<()> {
        let node = &self.frontier.nodes[place];
        if node.tries_one_at_a_time || node.facts.user.gave_places {
            return Ok(());
        }
        let (picker, known) = (
            Picker {
                search: self,
                lookups,
                node,
                place,
            },
            trial.choices.len(),
        );
        let parent = node.trial.parent.map(|parent| &self.frontier.nodes[parent]);
        let has_stopped_before = parent.is_some_and(|parent| {
            parent.observation.failed_in(Stage::Configure) && parent.progress < node.progress
        });
        if node.observation.failed_in(Stage::Configure) {
            add_other_requirements(&picker, trial, has_stopped_before)?;
            // A survey costs as much as the step itself, so it waits for the second error.
            let only_installs = trial
                .untried()
                .flat_map(|choice| &choice.offer)
                .all(Fix::is_a_system_package);
            if has_stopped_before
                && only_installs
                && place == self.latest
                && self.surveys < MOST_SURVEYS
            {
                add_what_a_survey_shows(&picker, trial)?;
                self.surveys += 1;
            }
        } else if node.observation.failed_in(Stage::Build) && place == self.latest {
            add_libraries_yet_to_link(&picker, trial)?;
        }
        for choice in trial.choices.iter().skip(known) {
            choice.say_why();
        }
        self.spend(
            trial
                .choices
                .iter()
                .skip(known)
                .map(|choice| choice.quote.download)
                .max()
                .unwrap_or(0),
        );
        Ok(())
    }
}

/// A configure step that stops for one of its conditional requirements will mostly stop for the next.
fn add_other_requirements(
    picker: &Picker<'_>,
    trial: &mut Trial,
    has_stopped_before: bool,
) -> Result<()> {
    let requirements = &picker.node.facts.requirements;
    let files = [requirements.always.as_slice(), &requirements.conditional].concat();
    let is_among_them = |choice: &Choice| {
        choice
            .need
            .file()
            .is_some_and(|file| files.iter().any(|other| other.name() == file.name()))
    };
    if has_stopped_before || trial.untried().any(is_among_them) {
        picker.add_all_ahead(files, Evidence::Declared, trial)?;
    }
    Ok(())
}

fn add_what_a_survey_shows(picker: &Picker<'_>, trial: &mut Trial) -> Result<()> {
    let (node, surveyed) = (picker.node, trial.clone());
    for output in picker.lookups.survey(&surveyed.configuration().fixes)? {
        let observation = Observation {
            output,
            side_log: String::new(),
            ..(*node.observation).clone()
        };
        let stop = Node::new(
            surveyed.clone(),
            None,
            Rc::clone(&node.facts),
            Rc::new(observation),
            picker.lookups,
        )?;
        if let Some(fault) = stop.faults.first() {
            Picker {
                node: &stop,
                ..*picker
            }
            .add_ahead(fault, trial)?;
        }
    }
    Ok(())
}

/// A link comes last, so a library that it lacks would cost a whole round.
fn add_libraries_yet_to_link(picker: &Picker<'_>, trial: &mut Trial) -> Result<()> {
    let (fixes, mut lacking) = (trial.configuration().fixes, Vec::new());
    for name in picker.lookups.libraries_yet_to_link(&fixes)? {
        let library = SystemFile::Library(name);
        if !picker.lookups.has(&fixes, &library)? {
            lacking.push(library);
        }
    }
    picker.add_all_ahead(lacking, Evidence::LookedUp, trial)
}
