//! The explanation of logs that were pasted or uploaded.

use std::io::{self, Read};

use buildmend_explain::{Explainer, Explanation, Outcome};
use buildmend_format::log_files;
use buildmend_model::{Error, Result};
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::Site;
use crate::log::{Excerpt, Landmarks, Lines};

/// Of all its logs together, unpacked. The page holds them whole.
const MOST_BYTES: u64 = 32 << 20;
/// A log up to this size has no line cut, since it may be all on one.
const SHOWN_UNCUT: usize = 256 << 10;
/// Further logs start folded.
const MOST_EXCERPTS: usize = 20;

struct Log {
    name: String,
    explanation: Explanation,
    text: Vec<u8>,
}

pub(crate) struct Upload {
    /// Those that failed first.
    logs: Vec<Log>,
    unreadable: Vec<Error>,
}

impl Upload {
    /// Explains each of these files, by name. One that cannot be read is an error only if none can be.
    pub(crate) fn explain(files: &[(String, impl AsRef<[u8]>)]) -> Result<Self> {
        let (mut logs, mut unreadable, mut room) = (Vec::new(), Vec::new(), MOST_BYTES);
        for (name, file) in files {
            match logs_in(name, file.as_ref(), &mut room) {
                Ok(found) => logs.extend(found),
                Err(error) => unreadable.push(cannot_read(name, error)),
            }
        }
        if logs.is_empty() && !unreadable.is_empty() {
            return Err(unreadable.remove(0));
        }
        logs.sort_by_key(|log| log.explanation.outcome != Outcome::Failed);
        Ok(Self { logs, unreadable })
    }

    pub(crate) fn first(&self) -> Option<&Explanation> {
        self.logs.first().map(|log| &log.explanation)
    }
}

/// Takes what they unpack to from `room`.
fn logs_in(name: &str, mut file: &[u8], room: &mut u64) -> io::Result<Vec<Log>> {
    let explainer = Explainer::new();
    let mut read = |log: &mut dyn Read| {
        let mut text = Vec::new();
        let length = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .build(log.take(*room + 1))
            .read_to_end(&mut text)? as u64;
        let fits = length <= *room;
        *room = room.saturating_sub(length);
        if !fits {
            return Err(io::Error::other("it unpacks to more than 32 MiB"));
        }
        Ok((explainer.explain(&text[..])?, text))
    };
    let logs = log_files::from_stream(name, &mut file, &mut read)?;
    let log = |(name, (explanation, text)): (String, _)| Log {
        name: name.trim_start_matches('/').into(),
        explanation,
        text,
    };
    Ok(logs.into_iter().map(log).collect())
}

fn cannot_read(name: &str, error: io::Error) -> Error {
    let name = if name.is_empty() { "the log" } else { name };
    Error::input(
        format!("cannot read {name}: {error}"),
        "give text, gzip, zstd or a zip of logs; `buildmend explain` takes any size",
    )
    .with_source(error)
}

impl Site<'_> {
    pub(crate) fn pasted_page(self, upload: &Upload) -> Result<String> {
        let mut logs = Vec::new();
        for (place, log) in upload.logs.iter().enumerate() {
            logs.push(log.for_the_page(place < MOST_EXCERPTS)?);
        }
        let unreadable = Vec::from_iter(upload.unreadable.iter().map(ToString::to_string));
        self.render("pasted.html", context! { logs, unreadable })
    }
}

impl Log {
    fn for_the_page(&self, is_unfolded: bool) -> io::Result<Value> {
        // Nothing is kept, so what the page unfolds and searches must be in it.
        let lines = Lines::uncut(&self.text[..]).collect::<io::Result<Vec<_>>>()?;
        let whole = serde_json::to_string(&lines)?.replace('<', "\\u003c");
        let excerpt = if is_unfolded {
            self.excerpt()?
        } else {
            Excerpt::folded(lines.len() as u64)
        };
        Ok(context! {
            name => self.name.clone(),
            explanation => Serde(&self.explanation),
            excerpt => Serde(excerpt),
            whole => Value::from_safe_string(whole),
        })
    }

    fn excerpt(&self) -> io::Result<Excerpt> {
        let lines = if self.text.len() <= SHOWN_UNCUT {
            Lines::uncut(&self.text[..])
        } else {
            Lines::new(&self.text[..])
        };
        let landmarks = Landmarks {
            phases: &[],
            causes: &self.explanation.causes,
            explanation: &self.explanation,
        };
        Excerpt::of(lines, &landmarks)
    }
}
