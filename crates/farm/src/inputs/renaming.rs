//! Turns a worker's paths back into the submitter's, so that a record reads and replays as one made there.

use std::io;

use buildmend_model::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Default)]
pub(crate) struct Renaming(Vec<(String, String)>);

impl Renaming {
    pub(super) fn add(&mut self, here: String, there: String) {
        self.0.push((here, there));
    }

    pub(crate) fn apply<T: Serialize + DeserializeOwned>(&self, document: T) -> Result<T> {
        if self.0.is_empty() {
            return Ok(document);
        }
        let mut value = serde_json::to_value(document).map_err(io::Error::from)?;
        self.rename(&mut value);
        Ok(serde_json::from_value(value).map_err(io::Error::from)?)
    }

    fn rename(&self, value: &mut Value) {
        match value {
            Value::String(text) => self
                .0
                .iter()
                .for_each(|(here, there)| *text = text.replace(here, there)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.rename(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.rename(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}
