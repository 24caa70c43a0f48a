//! Several logs, grouped by the signature of their first cause.

use buildmend_explain::{Category, Outcome};
use serde::Serialize;

use super::Explained;

#[derive(Default, Serialize)]
pub(super) struct Summary {
    pub(super) logs: usize,
    pub(super) failed: usize,
    pub(super) passed: usize,
    pub(super) incomplete: usize,
    /// Largest first.
    pub(super) groups: Vec<Group>,
}

#[derive(Serialize)]
pub(super) struct Group {
    signature: String,
    category: Category,
    pub(super) headline: String,
    pub(super) text: String,
    pub(super) logs: Vec<String>,
}

impl Summary {
    pub(super) fn add(&mut self, Explained { log, explanation }: Explained) {
        self.logs += 1;
        match explanation.outcome {
            Outcome::Failed => self.failed += 1,
            Outcome::Passed => self.passed += 1,
            _ => self.incomplete += 1,
        }
        let Some(mut cause) = explanation.causes.into_iter().next() else {
            return;
        };
        if let Some(group) = self
            .groups
            .iter_mut()
            .find(|group| group.signature == cause.signature)
        {
            group.logs.push(log);
        } else {
            // One fault can stop different packages.
            cause.owner = None;
            let (headline, logs) = (cause.headline(), vec![log]);
            self.groups.push(Group {
                signature: cause.signature,
                category: cause.category,
                headline,
                text: cause.text,
                logs,
            });
        }
        self.groups
            .sort_by_key(|group| std::cmp::Reverse(group.logs.len()));
    }
}
