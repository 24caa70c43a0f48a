//! Files after `-r` that are no lists for pip: a `pyproject.toml`, and those of other tools.

use std::collections::BTreeSet;

use buildmend_host::text::{toml_at, toml_text, toml_texts};
use buildmend_model::names::normalised_name;
use buildmend_model::{Error, Result};
use camino::Utf8Path;

use crate::Selection;

const FOR_CONDA: &str =
    "make the environment with conda; then give its pip packages to `buildmend pip install`";

/// Says what such a file is, and what to do with it.
pub(crate) fn refuse_another_tools(path: &Utf8Path, text: &str) -> Result<()> {
    let has_the_line = |start: &str| text.lines().any(|line| line.starts_with(start));
    let (kind, next_step) = match path.file_name().unwrap_or_default() {
        "uv.lock" => ("uv's lock", "run `buildmend uv sync` in its folder"),
        "poetry.lock" => (
            "Poetry's lock",
            "run `poetry export -o requirements.txt`, and give that file",
        ),
        "pdm.lock" => (
            "PDM's lock",
            "run `pdm export -o requirements.txt`, and give that file",
        ),
        "Pipfile" | "Pipfile.lock" => (
            "a file of Pipenv's",
            "run `pipenv requirements > requirements.txt`, and give that file",
        ),
        "pixi.toml" | "pixi.lock" => (
            "a file of pixi's",
            "run `pixi install`; then give what it cannot build to `buildmend pip install`",
        ),
        "setup.py" | "setup.cfg" => (
            "a project's build file",
            "install its folder, as in `buildmend pip install .`",
        ),
        _ if has_the_line("@EXPLICIT") || has_the_line("# $ conda create") => {
            ("a list of conda packages", FOR_CONDA)
        }
        _ if has_the_line("dependencies:") || matches!(path.extension(), Some("yml" | "yaml")) => {
            ("a conda environment file", FOR_CONDA)
        }
        _ => return Ok(()),
    };
    Err(Error::input(
        format!("{path} is {kind}, and no list of requirements"),
        next_step,
    ))
}

/// What a `pyproject.toml` says that its project needs, with the extras that `options` ask for.
pub(crate) fn dependencies(
    path: &Utf8Path,
    pyproject: &toml::Table,
    options: &Selection,
) -> Result<Vec<String>> {
    let dynamic = toml_texts(pyproject, "project.dynamic").unwrap_or_default();
    let wants_extras = options.all_extras || !options.extra.is_empty();
    let is_dynamic = dynamic
        .iter()
        .any(|field| field == "dependencies" || (wants_extras && field == "optional-dependencies"));
    if is_dynamic || !pyproject.contains_key("project") {
        return Err(Error::input(
            format!("{path} does not list its dependencies under [project]"),
            "install its folder, as in `buildmend pip install .`",
        ));
    }
    let sources = toml_at(pyproject, "tool.uv.sources").and_then(toml::Value::as_table);
    if sources.is_some_and(|sources| !sources.is_empty()) {
        return Err(Error::input(
            format!("{path} takes packages from other places, by [tool.uv.sources]"),
            "run `buildmend uv sync` in its folder",
        ));
    }
    let no_extras = toml::Table::new();
    let extras = toml_at(pyproject, "project.optional-dependencies")
        .and_then(toml::Value::as_table)
        .unwrap_or(&no_extras);
    let own_name = toml_text(pyproject, "project.name").map(|name| normalised_name(&name));
    let mut pending = options.extra.clone();
    if options.all_extras {
        pending.extend(extras.keys().cloned());
    }
    let mut all = toml_texts(pyproject, "project.dependencies").unwrap_or_default();
    let mut taken = BTreeSet::new();
    while let Some(extra) = pending.pop() {
        let extra = normalised_name(&extra);
        if !taken.insert(extra.clone()) {
            continue;
        }
        let Some((_, list)) = extras.iter().find(|(key, _)| normalised_name(key) == extra) else {
            return Err(Error::input(
                format!("{path} has no extra named {extra}"),
                "name one of those under [project.optional-dependencies]",
            ));
        };
        let lines = list.as_array().into_iter().flatten();
        for line in lines.filter_map(toml::Value::as_str) {
            match line.parse::<pep508_rs::Requirement>() {
                // An index may have a stranger's package of this name.
                Ok(own) if Some(own.name.to_string()) == own_name => {
                    pending.extend(own.extras.iter().map(ToString::to_string));
                }
                _ => all.push(line.into()),
            }
        }
    }
    Ok(all)
}

#[cfg(test)]
#[test]
fn an_extra_may_name_the_projects_other_extras() {
    let text = "[project]\nname = 'My.App'\ndependencies = ['six']\n\
        [project.optional-dependencies]\nall = ['my-app[Fast_IO,all]']\nfast-io = ['lz4']\ndocs = ['sphinx']";
    let options = Selection {
        extra: vec!["all".into()],
        ..Selection::default()
    };
    let found = dependencies("pyproject.toml".into(), &text.parse().unwrap(), &options);
    assert_eq!(found.unwrap(), ["six", "lz4"]);
}
