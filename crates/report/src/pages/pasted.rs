//! The explanation of a log that was pasted or uploaded.

use std::io::{self, Read};

use buildmend_explain::{Explainer, Explanation, Outcome};
use buildmend_format::log_files;
use buildmend_model::{Error, Result};
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::Site;
use crate::log::{Excerpt, Landmarks, Lines};

/// Of all its logs together, unpacked. The page holds one of them whole.
const MOST_BYTES: u64 = 32 << 20;

/// Logs by name, each with its text.
type Uploaded = log_files::Named<(Explanation, Vec<u8>)>;

pub(crate) fn explain_upload(mut file: &[u8]) -> Result<Uploaded> {
    let (explainer, mut room) = (Explainer::new(), MOST_BYTES);
    let mut read = |log: &mut dyn Read| {
        let mut text = Vec::new();
        let length = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .build(log.take(room + 1))
            .read_to_end(&mut text)?;
        room = room
            .checked_sub(length as u64)
            .ok_or_else(|| io::Error::other("it unpacks to more than 32 MiB"))?;
        Ok((explainer.explain(&text[..])?, text))
    };
    log_files::from_stream("", &mut file, &mut read).map_err(|error| {
        Error::input(
            format!("cannot read the log: {error}"),
            "give text, gzip, zstd or a zip of logs; `buildmend explain` takes any size",
        )
        .with_source(error)
    })
}

impl Site<'_> {
    pub(crate) fn pasted_page(self, mut logs: Uploaded) -> Result<String> {
        logs.sort_by_key(|(_, (explanation, _))| explanation.outcome != Outcome::Failed);
        let Some(((name, (explanation, log)), others)) = logs.split_first() else {
            return self.render("pasted.html", context! {});
        };
        let excerpt = Excerpt::of(
            &log[..],
            &Landmarks {
                phases: &[],
                causes: &explanation.causes,
                explanation,
            },
        )?;
        // Nothing is kept, so what the page unfolds and searches must be in it.
        let lines = Lines::uncut(&log[..]).collect::<io::Result<Vec<_>>>()?;
        let whole = serde_json::to_string(&lines)
            .map_err(io::Error::from)?
            .replace('<', "\\u003c");
        let others: Vec<_> = others
            .iter()
            .map(|(name, (explanation, _))| (name.trim_start_matches('/'), explanation))
            .collect();
        let page = context! {
            name => name.trim_start_matches('/'),
            explanation => Serde(explanation),
            excerpt => Serde(excerpt),
            whole => Value::from_safe_string(whole),
            others => Serde(others),
        };
        self.render("pasted.html", page)
    }
}
