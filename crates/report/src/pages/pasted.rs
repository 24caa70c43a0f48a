//! The explanation of a log that was pasted into the server's form.

use buildmend_explain::Explainer;
use buildmend_model::Result;
use minijinja::context;
use minijinja::value::Serde;

use super::Site;
use crate::log::{Excerpt, Landmarks};

impl Site<'_> {
    pub(crate) fn pasted_page(self, log: &[u8]) -> Result<String> {
        let explanation = Explainer::new().explain(log)?;
        let landmarks = Landmarks { phases: &[], causes: &explanation.causes, explanation: &explanation };
        let excerpt = Excerpt::of(log, &landmarks)?;
        self.render("pasted.html", context! { explanation => Serde(&explanation), excerpt => Serde(excerpt) })
    }
}
