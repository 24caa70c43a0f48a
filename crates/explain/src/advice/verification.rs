//! The `buildmend` command that would try a cause's advice, where the log shows what was being built.

use crate::line::Line;
use crate::{Category, Cause};

pub(crate) fn command(cause: &Cause, step: Option<&str>, lines: &[Line]) -> Option<String> {
    if !cause.category.is_missing_thing()
        && cause.category != Category::VersionMismatch
        && cause.fixes.is_empty()
    {
        return None;
    }
    let texts = || lines.iter().map(|line| line.text.as_str());
    let has = |signs: &[&str]| texts().any(|text| signs.iter().any(|sign| text.contains(sign)));
    let before = || {
        lines
            .iter()
            .rev()
            .filter(|line| line.number <= cause.line)
            .map(|line| line.text.as_str())
    };
    let owner = cause
        .owner
        .as_deref()
        .map(|owner| owner.split_once(' ').unwrap_or((owner, "")));
    let own_folder = || Some("buildmend build .".to_owned());

    if has(&[
        "subprocess-exited-with-error",
        "Failed building wheel for",
        "The build backend returned an error",
    ]) {
        let is_start = |text: &&str| {
            ["Collecting ", "Processing ", "Obtaining "]
                .iter()
                .any(|verb| text.starts_with(verb))
        };
        let collected = before()
            .find(is_start)
            .and_then(|text| text.strip_prefix("Collecting "));
        let name_in = |text: &'_ str| {
            text.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
                .next()
                .map(String::from)
        };
        let (name, version) = owner
            .map(|(name, version)| (name.to_owned(), version))
            .or(collected.and_then(name_in).zip(Some("")))
            .unwrap_or_default();
        let is_published = [format!("Collecting {name}"), format!("`{name}==")]
            .iter()
            .any(|sign| has(&[sign]));
        let is_local = has(&[
            "Obtaining file:",
            "Processing /",
            "Processing .",
            " @ file:",
        ]) && (name.is_empty() || !is_published);
        return if is_local {
            Some("buildmend pip install .".into())
        } else {
            named("buildmend pip install ", &name, "==", version)
        };
    }
    if let Some((name, version)) =
        texts().find_map(|text| text.strip_prefix("Installing ")?.split_once(" v"))
    {
        let is_cargos = has(&[&format!("failed to compile `{name} ")]) && !version.contains('(');
        if is_cargos {
            return named("buildmend build crate:", name, "@", version);
        }
    }
    if let Some((name, version)) =
        owner.filter(|_| cause.in_build_script || has(&["could not compile `"]))
    {
        let is_local = has(&[&format!("{name} v{version} (/")]);
        return if is_local {
            own_folder()
        } else {
            named("buildmend build crate:", name, "@", version)
        };
    }
    let tools = [
        "make",
        "cmake",
        "meson",
        "ninja",
        "cargo",
        "./configure",
        "./autogen.sh",
    ];
    let is_a_build = step
        .and_then(|step| step.split(' ').next())
        .is_some_and(|program| tools.contains(&program));
    own_folder().filter(|_| {
        is_a_build
            || has(&[
                "CMake Error",
                "configure: error:",
                "meson.build:",
                "make: *** ",
            ])
    })
}

/// Only a name and a version of the plainest kind pass from a log into a command.
fn named(start: &str, name: &str, separator: &str, version: &str) -> Option<String> {
    let is_plain = |word: &str| {
        word.len() <= 80
            && word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
    };
    let version = if is_plain(version) {
        format!("{separator}{version}")
    } else {
        String::new()
    };
    is_plain(name).then(|| format!("{start}{name}{version}"))
}

#[cfg(test)]
#[test]
fn the_command_is_for_what_the_log_was_building() {
    let header = "a.c:1:10: fatal error: zlib.h: No such file or directory";
    let pip =
        |start: &str| format!("{start}\n  error: subprocess-exited-with-error\n      {header}\n");
    let script = format!(
        "error: failed to run custom build command for `z-sys v1.2.0`\nCaused by:\n  process didn't exit successfully\n  {header}\n"
    );
    for (log, command) in [
        (
            pip("Collecting six\nCollecting Py-Z>=1 (from -r r.txt)"),
            Some("buildmend pip install Py-Z"),
        ),
        (
            pip("Processing /home/me/own"),
            Some("buildmend pip install ."),
        ),
        (pip("Collecting $(id)"), None),
        (script, Some("buildmend build crate:z-sys@1.2.0")),
        (
            format!("{header}\nmake: *** [Makefile:4: a.o] Error 1\n"),
            Some("buildmend build ."),
        ),
        (
            "a.c:1:1: error: expected ';'\nmake: *** [Makefile:4: a.o] Error 1\n".into(),
            None,
        ),
    ] {
        assert_eq!(
            crate::Explainer::new()
                .explain(log.as_bytes())
                .unwrap()
                .verify
                .as_deref(),
            command,
            "{log}"
        );
    }
}
