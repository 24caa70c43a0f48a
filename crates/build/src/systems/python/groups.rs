//! Dependency groups, as PEP 735 has them.

use super::forms::name_of;
use buildmend_host::text::toml_text;
use buildmend_model::names::normalised_name;

/// Those of the group for tests, or else of the one for development.
pub(super) fn for_tests(pyproject: &toml::Table) -> Vec<String> {
    let Some(groups) = pyproject
        .get("dependency-groups")
        .and_then(toml::Value::as_table)
    else {
        return Vec::new();
    };
    let group = |name: &str| {
        groups
            .iter()
            .find(|(key, _)| normalised_name(key) == name)?
            .1
            .as_array()
    };
    let first = ["test", "tests", "testing", "dev"]
        .into_iter()
        .find(|name| group(name).is_some());
    let (mut names, mut requirements, mut next) =
        (Vec::from_iter(first.map(String::from)), Vec::new(), 0);
    while let Some(name) = names.get(next).cloned() {
        next += 1;
        for entry in group(&name).into_iter().flatten() {
            let included = entry
                .get("include-group")
                .and_then(toml::Value::as_str)
                .map(normalised_name);
            names.extend(included.filter(|included| !names.contains(included)));
            requirements.extend(entry.as_str().map(String::from));
        }
    }
    // The project itself would come from an index, and a tool that is named by its address cannot be fetched.
    let own = toml_text(pyproject, "project.name").map(|name| normalised_name(&name));
    requirements.retain(|requirement| name_of(requirement).is_some_and(|name| Some(name) != own));
    requirements
}

#[cfg(test)]
#[test]
fn a_group_brings_those_that_it_includes_once() {
    let text = "project.name = 'own'\n[dependency-groups]\ndev = ['ruff']\n\
        Test = ['pytest', 'own[x]', { include-group = 'a_b' }]\na-b = ['six', { include-group = 'test' }]";
    assert_eq!(for_tests(&text.parse().unwrap()), ["pytest", "six"]);
}
