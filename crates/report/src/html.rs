//! The templates and assets, which are part of the program, and the escaping that every page goes through.

use std::borrow::Cow;
use std::sync::LazyLock;

use buildmend_model::{Attribution, Cause, Counts, Error, Fix, Result, text};
use jiff::Timestamp;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Output, State, Value};

use crate::log::{LINES_IN_A_PIECE, Lines};

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../templates/", $name)))),*] };
}

const TEMPLATES: &[(&str, &str)] = &templates![
    "base.html",
    "bisection.html",
    "build.html",
    "error.html",
    "experiment.html",
    "farm.html",
    "front.html",
    "log.html",
    "outcome.html",
    "parts.html",
    "pasted.html",
    "trial.html"
];

pub(crate) struct Asset {
    pub(crate) name: &'static str,
    pub(crate) kind: &'static str,
    pub(crate) text: &'static str,
}

macro_rules! joined {
    ($($name:literal),*) => { concat!($(include_str!(concat!("../assets/", $name))),*) };
}

pub(crate) const ASSETS: [Asset; 3] = [
    Asset {
        name: "icon.svg",
        kind: "image/svg+xml",
        text: joined!("icon.svg"),
    },
    Asset {
        name: "style.css",
        kind: "text/css; charset=utf-8",
        text: joined!("page.css", "parts.css", "log.css"),
    },
    // One classic script, since a browser loads no module from a folder.
    Asset {
        name: "script.js",
        kind: "text/javascript; charset=utf-8",
        text: joined!(
            "page.js",
            "trials.js",
            "lines.js",
            "log.js",
            "search.js",
            "live.js",
            "paste.js"
        ),
    },
];

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    if let Ok(syntax) = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .build()
    {
        environment.set_syntax(syntax);
    }
    environment.set_loader(|name| {
        Ok(TEMPLATES
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, text)| *text))
    });
    environment.set_formatter(escape);
    environment.add_global("lines_in_a_piece", LINES_IN_A_PIECE);
    environment.add_filter("grouped", text::grouped);
    environment.add_filter("counted", text::counted);
    environment.add_filter("listed", |Serde(names): Serde<Vec<String>>, most: usize| {
        text::listed(&names, most)
    });
    environment.add_filter("duration", text::duration);
    environment.add_filter("short_id", |id: &str| text::short_id(id).to_owned());
    environment.add_filter("size", |bytes: u64| bytesize::ByteSize(bytes).to_string());
    environment.add_filter("moment", |Serde(time): Serde<Timestamp>| {
        time.strftime("%Y-%m-%d %H:%M UTC").to_string()
    });
    environment.add_filter("headline", |Serde(cause): Serde<Cause>| cause.headline());
    environment.add_filter("summary", |Serde(cause): Serde<Cause>| cause.summary());
    environment.add_filter("attributed", |Serde(fault): Serde<Attribution>| {
        fault.to_string()
    });
    environment.add_filter("described", |Serde(fix): Serde<Fix>| fix.to_string());
    environment.add_filter("log_lines", |log: &str| {
        Value::from(Serde(Vec::from_iter(Lines::new(log.as_bytes()).flatten())))
    });
    // A template's maps are in the order of the alphabet.
    environment.add_filter("by_verdict", |Serde(counts): Serde<Counts>| {
        Value::from(Serde(Vec::from_iter(counts)))
    });
    environment.add_filter("percent_of", |part: f64, whole: f64| {
        format!(
            "{:.2}%",
            if whole > 0.0 {
                100.0 * part / whole
            } else {
                0.0
            }
        )
    });
    environment
});

pub(crate) fn render(template: &str, context: Value) -> Result<String> {
    ENVIRONMENT
        .get_template(template)
        .and_then(|template| template.render(context))
        .map_err(|error| {
            Error::machine(
                format!("cannot render a page: {}", Error::chain(&error)),
                "this is a fault in buildmend",
            )
            .with_source(error)
        })
}

/// Text without colours or control codes.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(text::is_hidden) {
        text::sanitize(text).into()
    } else {
        text.into()
    }
}

/// As the usual escaping, but it also drops control codes, prints nothing for none, and leaves `/` legible.
fn escape(
    out: &mut Output,
    state: &mut State,
    value: &Value,
) -> std::result::Result<(), minijinja::Error> {
    match value.as_str() {
        Some(text) if !value.is_safe() => {
            for (place, part) in printable(text).split('/').enumerate() {
                write!(
                    out,
                    "{}{}",
                    if place > 0 { "/" } else { "" },
                    minijinja::HtmlEscape(part)
                )?;
            }
            Ok(())
        }
        _ if value.is_none() => Ok(()),
        _ => minijinja::escape_formatter(out, state, value),
    }
}
