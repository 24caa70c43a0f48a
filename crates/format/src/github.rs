//! Annotations for GitHub Actions: one workflow command for each cause.

use buildmend_explain::{Cause, Origin};
use buildmend_model::text::{counted, one_line, sanitize};
use buildmend_model::transcript::SOURCE_FOLDER;
use buildmend_model::{BuildRecord, Outcome, Source};
use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

/// GitHub shows no more of one step.
const MOST_ANNOTATIONS: usize = 10;

/// The causes of logs that were made in `workspace`, the repository's folder. Each log's first comes before any second.
pub fn log_annotations(logs: &[(&str, &[Cause])], workspace: &Utf8Path) -> String {
    let in_repository =
        |file: &Utf8Path| Some(file.strip_prefix(workspace).unwrap_or(file).to_owned());
    annotations(logs, in_repository)
}

/// A build's causes; or, if it passed, a warning that names any fixes, and one for all else that its record warns of.
pub fn build_annotations(build: &BuildRecord, workspace: &Utf8Path) -> String {
    if build.outcome == Outcome::Passed {
        let mut text = String::new();
        if !build.fixes.is_empty() {
            let fixes: Vec<_> = build.fixes.iter().map(ToString::to_string).collect();
            let title = format!(
                "{} passes only with {}",
                build.project,
                counted(fixes.len() as u64, "fix")
            );
            text += &command("warning", &[("title", title)], &fixes.join("\n"));
        }
        let warnings = build.warnings();
        if !warnings.is_empty() {
            let title = format!(
                "{} passes with {}",
                build.project,
                counted(warnings.len() as u64, "warning")
            );
            text += &command("warning", &[("title", title)], &warnings.join("\n"));
        }
        return text;
    }
    let in_repository = |file: &Utf8Path| {
        let Source::Path(folder) = &build.request.source else {
            return None;
        };
        Some(
            folder
                .strip_prefix(workspace)
                .ok()?
                .join(file.strip_prefix(SOURCE_FOLDER).unwrap_or(file)),
        )
    };
    let mut text = annotations(&[(&build.source, build.causes())], in_repository);
    if !build.notes.is_empty() {
        text += &command("notice", &[], &build.notes.join("\n"));
    }
    text
}

fn annotations(
    logs: &[(&str, &[Cause])],
    in_repository: impl Fn(&Utf8Path) -> Option<Utf8PathBuf>,
) -> String {
    let stays_inside = |path: &Utf8PathBuf| {
        path.components()
            .all(|part| matches!(part, Utf8Component::Normal(_) | Utf8Component::CurDir))
    };
    let annotation = |&(_, name, cause): &(usize, &str, &Cause)| {
        let mut properties = Vec::new();
        if let Some(file) = cause
            .file
            .as_deref()
            .filter(|_| cause.origin == Some(Origin::Project))
            && let Some(path) = in_repository(file.into()).filter(stays_inside)
        {
            properties.push(("file", path.as_str().trim_start_matches("./").to_owned()));
            properties.extend(line_in(file, cause).map(|line| ("line", line.to_string())));
        }
        properties.push(("title", cause.headline()));
        let mut message = vec![cause.text.clone(), format!("({name}, line {})", cause.line)];
        message.extend(cause.fixes.iter().map(|fix| {
            format!(
                "{} (not verified): {}",
                crate::before_a_fix(cause),
                fix.command
            )
        }));
        message.extend(cause.advice.clone());
        command("error", &properties, &message.join("\n"))
    };
    let of_each = logs.iter().flat_map(|&(name, causes)| {
        causes
            .iter()
            .enumerate()
            .map(move |(place, cause)| (place, name, cause))
    });
    let mut all: Vec<_> = of_each.collect();
    all.sort_by_key(|(place, ..)| *place);
    // Notices are counted apart from errors.
    let left = all.len().saturating_sub(MOST_ANNOTATIONS) as u64;
    let count = (left > 0).then(|| {
        command(
            "notice",
            &[],
            &format!(
                "{} not shown: GitHub shows ten",
                counted(left, "more cause")
            ),
        )
    });
    all.iter()
        .take(MOST_ANNOTATIONS)
        .map(annotation)
        .chain(count)
        .collect()
}

/// The number after `file:`, in the message or in the lines that follow it.
fn line_in(file: &str, cause: &Cause) -> Option<u32> {
    let following = cause
        .context
        .iter()
        .filter(|near| near.line > cause.line)
        .map(|near| &near.text);
    std::iter::once(&cause.text)
        .chain(following)
        .find_map(|text| {
            let (_, rest) = text.split_once(&format!("{file}:"))?;
            rest.split(|c: char| !c.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        })
}

fn command(name: &str, properties: &[(&str, String)], message: &str) -> String {
    let data = |text: &str| sanitize(text).replace('%', "%25").replace('\n', "%0A");
    let property = |(key, value): &(&str, String)| {
        format!(
            "{key}={}",
            data(&one_line(value, 250))
                .replace(':', "%3A")
                .replace(',', "%2C")
        )
    };
    format!(
        "::{name} {}::{}\n",
        properties
            .iter()
            .map(property)
            .collect::<Vec<_>>()
            .join(","),
        data(message)
    )
}

#[cfg(test)]
mod tests {
    use buildmend_explain::Explainer;

    use super::*;

    fn annotated(log: &str) -> String {
        log_annotations(
            &[(
                "ci.log",
                &Explainer::new().explain(log.as_bytes()).unwrap().causes[..1],
            )],
            "/repo".into(),
        )
    }

    #[test]
    fn a_fault_in_the_repository_is_annotated_at_its_line() {
        let rust = "error[E0308]: mismatched types\n --> src/lib.rs:3:5\nerror: could not compile `a` (lib)\n";
        assert!(
            annotated(rust).starts_with("::error file=src/lib.rs,line=3,title="),
            "{}",
            annotated(rust)
        );
        let c = |file| {
            annotated(&format!(
                "{file}:7:1: error: expected ';' before '}}' token\n"
            ))
        };
        assert!(
            c("/repo/lib/a.c").starts_with("::error file=lib/a.c,line=7,"),
            "{}",
            c("/repo/lib/a.c")
        );
        for outside in ["/usr/include/a.h", "../a.c", "/elsewhere/a.c"] {
            assert!(c(outside).starts_with("::error title="), "{}", c(outside));
        }
    }

    #[test]
    fn a_step_gets_ten_annotations_from_all_its_logs_and_a_count_of_the_rest() {
        let log: String = ('a'..='h')
            .map(|name| {
                format!("{name}.c:1:10: fatal error: {name}.h: No such file or directory\n")
            })
            .collect();
        let causes = Explainer::new().explain(log.as_bytes()).unwrap().causes;
        let text = log_annotations(&[("one", &causes), ("two", &causes)], "/repo".into());
        assert_eq!(
            (
                text.matches("::error ").count(),
                text.matches("(two, ").count()
            ),
            (10, 5)
        );
        assert!(
            text.ends_with("::6 more causes not shown: GitHub shows ten\n"),
            "{text}"
        );
    }

    #[test]
    fn no_text_ends_a_command_or_starts_another() {
        let text = "a,b=c::%0A\r\n::add-mask::x ##[error]";
        assert_eq!(
            command("error", &[("title", text.into())], text),
            "::error title=a%2Cb=c%3A%3A%250A %3A%3Aadd-mask%3A%3Ax ## [error]::a,b=c::%250A%0A::add-mask::x ## [error]\n"
        );
    }
}
