//! Orders the lines that may state the failure.

use crate::Confidence;
use crate::log::{self, Log};
use crate::rules::Strength;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Ranked {
    pub(crate) index: usize,
    pub(crate) score: f32,
    pub(crate) confidence: Confidence,
}

/// Best first.
pub(crate) fn rank(log: &Log) -> Vec<Ranked> {
    let mut ranked: Vec<Ranked> = Vec::new();
    for hit in log.causes() {
        let (base, confidence) = match hit.rule.spec.strength {
            Strength::Strong => (6.0, Confidence::High),
            Strength::Normal => (4.5, Confidence::High),
            Strength::Weak => (2.0, Confidence::Low),
        };
        let to_echo = log::next(&log.echoes, hit.index).unwrap_or(log.lines.len()) - hit.index;
        let far = (to_echo.saturating_sub(40) as f32 / 40.0).ln_1p().min(2.0);
        let doubted = log.doubt(hit.index).is_some();
        let score = base - far - if doubted { 5.0 } else { 0.0 };
        ranked.push(Ranked { index: hit.index, score, confidence: if doubted { Confidence::Low } else { confidence } });
    }
    let end = log.steps.failed.first().map_or(log.lines.len(), |step| step.lines.end);
    let is_plain = |index: &usize| !log.lines[*index].text.is_empty() && log.echoes.binary_search(index).is_err();
    let last_words = (0..end).rfind(is_plain).or_else(|| log.lines.iter().rposition(|line| !line.text.is_empty()));
    ranked.extend(last_words.map(|index| Ranked { index, score: 0.0, confidence: Confidence::Low }));
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    ranked
}
