//! Advice for code that a later release of something has overtaken.

use crate::components::{self, Moved};
use crate::line::Line;
use crate::{Category, Cause};

const NOTES: usize = 8;

pub(super) fn behind(cause: &Cause, lines: &[Line]) -> Option<Moved> {
    let after = lines.partition_point(|line| line.number <= cause.line);
    let notes: Vec<&str> = lines[after..]
        .iter()
        .take(NOTES)
        .map(|line| line.text.as_str())
        .collect();
    let moved = components::behind(cause, &notes.join("\n"))
        .into_iter()
        .next()?;
    let lacks_a_name = cause.category == Category::CompileError
        && components::says_that_something_is_absent(&cause.text);
    (moved.change.is_some() || lacks_a_name).then_some(moved)
}

pub(super) fn advice(moved: &Moved) -> String {
    let name = &moved.component.name;
    let Some(mut what) = moved.in_words() else {
        return format!(
            "This looks like a name of {name}'s. If the code built before, {name} has likely changed: use an older {name}, or port the code."
        );
    };
    if what.starts_with("this ") {
        what.replace_range(..1, "T");
    }
    let condition = if moved.is_sure() {
        "Use"
    } else {
        "If the code built before, use"
    };
    match &moved.release {
        Some(release) => {
            format!("{what}. {condition} an older {name}, before {release}, or port the code.")
        }
        None => format!("{what}. {condition} an older {name}, or port the code."),
    }
}

#[cfg(test)]
mod tests {
    use crate::{Explainer, components};

    fn advice_for(log: &str) -> String {
        let explanation = Explainer::new().explain_failure(log.as_bytes()).unwrap();
        explanation.causes[0].advice.clone().unwrap_or_default()
    }

    #[test]
    fn each_change_is_named_for_its_own_example() {
        let mut unnamed = Vec::new();
        for component in components::all() {
            for change in component.changes.iter().filter(|change| !change.is_a_guess) {
                let release = change.release.as_deref().unwrap_or_default();
                let advice = advice_for(&change.example);
                if !advice.contains(&format!("{} {release}", component.name)) {
                    unnamed.push(format!("{}: {advice}", change.example));
                }
            }
        }
        assert_eq!(unnamed.join("\n"), "");
    }

    #[test]
    fn a_tools_own_bound_gives_the_release() {
        let log = "error: the configured Python interpreter version (3.14) is newer than PyO3's maximum supported version (3.9)";
        assert!(advice_for(log).contains("before 3.10"));
    }

    #[test]
    fn a_namesake_a_suggestion_and_the_name_of_a_file_are_no_change() {
        for log in [
            "a.c:3:5: error: ‘struct array’ has no member named ‘elsize’",
            "a.cc:3:5: error: ‘MY_CHECK’ was not declared in this scope; did you mean ‘AT_CHECK’?",
            "lua_open.c:3:5: error: ‘count’ undeclared (first use in this function)",
            "a.c:3:5: error: too few arguments to function ‘lua_open’",
        ] {
            assert!(!advice_for(log).contains("removed"), "{log}");
        }
    }
}
