//! How likely a kind of offer is to help, and what it costs, from the counts in `data/chances.toml`.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::need::{Evidence, Source};

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("../data/chances.toml")).expect("a valid table"));

/// A download of this many megabytes is taken to last as long as a round.
const MEGABYTES_OF_A_ROUND: f64 = 200.0;
/// How many tries of its own a kind needs to count for as much as the kinds that are like it.
const TRIES_OF_THE_PRIOR: f64 = 4.0;
/// Before any count, a second offer for a need is taken to be this likely to help, against a first.
const WORTH_OF_A_RETRY: f64 = 0.3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Kind {
    pub(crate) evidence: Evidence,
    pub(crate) source: Source,
    /// Whether another offer for the same need has been tried.
    pub(crate) retry: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Odds {
    pub(crate) chance: f64,
    /// In rounds.
    pub(crate) cost: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Table {
    /// In rounds.
    probe_cost: f64,
    kinds: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    kind: Kind,
    tries: f64,
    helped: f64,
    megabytes: f64,
}

impl Odds {
    /// `is_probed` says that a probe decides it, in place of a round.
    pub(crate) fn of(kind: Kind, is_probed: bool) -> Self {
        let all = rate(|_| true, 0.5);
        let lift = |is_alike: &dyn Fn(&Kind) -> bool| rate(is_alike, all) / all;
        let mut prior = all
            * lift(&|other| other.evidence == kind.evidence)
            * lift(&|other| other.source == kind.source);
        if kind.retry {
            prior *= WORTH_OF_A_RETRY;
        }
        let chance = match kind.source {
            // A rebuild has verified it, for this very fault.
            Source::Memory => 1.0,
            _ => rate(|other| *other == kind, prior.min(0.95)),
        };
        let of_its_source = |other: &Kind| other.source == kind.source;
        let megabytes =
            sum(of_its_source, |row| row.megabytes) / (sum(of_its_source, |row| row.tries) + 1.0);
        let run = if is_probed { TABLE.probe_cost } else { 1.0 };
        Self {
            chance,
            cost: run + megabytes / MEGABYTES_OF_A_ROUND,
        }
    }

    pub(crate) fn rank(self) -> f64 {
        self.chance / self.cost
    }
}

/// The share of tries that helped, drawn towards `prior` where there were few.
fn rate(is_meant: impl Fn(&Kind) -> bool, prior: f64) -> f64 {
    let (helped, tries) = (
        sum(&is_meant, |row| row.helped),
        sum(&is_meant, |row| row.tries),
    );
    (helped + prior * TRIES_OF_THE_PRIOR) / (tries + TRIES_OF_THE_PRIOR)
}

fn sum(is_meant: impl Fn(&Kind) -> bool, column: fn(&Row) -> f64) -> f64 {
    TABLE
        .kinds
        .iter()
        .filter(|row| is_meant(&row.kind))
        .map(column)
        .sum()
}
