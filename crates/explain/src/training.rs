//! What the `train` example needs from the inside. It is no part of the stable interface.

use std::io::{self, Read};

use crate::baseline::Baseline;
use crate::line::Line;
use crate::log::Log;
use crate::rank::{Scene, Weights};
use crate::rules::{Hit, RuleSet};
use crate::{Explanation, judge, read};

/// A log, read once.
#[derive(Debug)]
pub struct Sample {
    lines: Vec<Line>,
}

impl Sample {
    /// Reads a log.
    pub fn read(log: impl Read) -> io::Result<Self> {
        Ok(Self {
            lines: read::read(log, RuleSet::shared())?,
        })
    }

    /// Each line that the ranker would weigh: its number, and the names of its features.
    pub fn candidates(&self, hidden: &[u64]) -> Vec<(u64, Vec<String>)> {
        let log = self.log(hidden);
        let scene = Scene::new(&log);
        let describe = |&index: &usize| {
            let mut names = Vec::new();
            scene.features(index, &mut |group, value| {
                names.push(format!("{group}={value}"))
            });
            (self.lines[index].number, names)
        };
        scene.candidates.iter().map(describe).collect()
    }

    /// Explains it with other weights than the shipped ones, given in the same form.
    pub fn explain(&self, weights: &str, hidden: &[u64]) -> Explanation {
        judge::judge(
            &self.log(hidden),
            None,
            &Weights::parse(weights),
            &Baseline::default(),
        )
    }

    /// The log as it would be seen if no rule knew the kinds of fault on the `hidden` lines. Other rules still
    /// match, and mislead.
    fn log(&self, hidden: &[u64]) -> Log<'_> {
        let mut marks = RuleSet::shared().mark(&self.lines);
        let kind = |hit: &Hit| hit.rule.spec.category.filter(|_| hit.is_fault());
        let on_hidden = marks
            .findings
            .iter()
            .filter(|hit| hidden.contains(&self.lines[hit.index].number));
        let unknown: Vec<_> = on_hidden.filter_map(kind).collect();
        marks
            .findings
            .retain(|hit| kind(hit).is_none_or(|kind| !unknown.contains(&kind)));
        Log::new(&self.lines, marks)
    }
}
