//! The one installer, dressed as a shell script, a Dockerfile and a GitHub Actions workflow.

use buildmend_model::shell::quoted;
use buildmend_model::{BuildLock, Error, Layer, Platform, Result, Source, names};

use super::heading;
use super::installer::{Installer, end_marker};
use crate::portable::{CARGO_LOCK, Portable};

const IMAGE_FOLDER: &str = "/opt/build-fixes";

pub(super) fn shell_script(portable: &Portable<'_>, installer: &Installer) -> Result<String> {
    let usage = [
        "Read it into your shell with `. ./THIS_FILE`. It installs once, and sets variables every time.".into(),
        format!("Then: {}", build_command(portable, "$fixes_dir")),
    ];
    let (heading, id, commands) = (heading(portable, &usage), &portable.earlier.id, &installer.commands);
    let exports: String =
        installer.shell_variables().map(|(name, value)| format!("export {name}=\"{value}\"\n")).collect();
    Ok(format!(
        r#"#!/bin/sh
{heading}
fixes_dir=${{FIXES_DIR:-${{XDG_DATA_HOME:-$HOME/.local/share}}/build-fixes/{id}}}

# In a subshell, so that a failure does not close yours.
(
set -eu
[ ! -e "$fixes_dir/installed" ] || exit 0
{commands}touch "$fixes_dir/installed"
)

{exports}test -e "$fixes_dir/installed"
"#
    ))
}

pub(super) fn dockerfile(portable: &Portable<'_>, installer: &Installer) -> Result<String> {
    let (heading, image, commands) = (heading(portable, &[]), image(portable.earlier), &installer.commands);
    let end = end_marker("INSTALL", commands);
    let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
    let variables: String =
        installer.variables(IMAGE_FOLDER, escape).map(|(name, value)| format!("ENV {name}=\"{value}\"\n")).collect();
    let mut text = format!(
        "# syntax=docker/dockerfile:1\n{heading}FROM {image}\n\nRUN <<'{end}'\nset -eu\nfixes_dir={IMAGE_FOLDER}\n{commands}{end}\n\n{variables}"
    );
    if matches!(portable.earlier.request.source, Source::Path(_) | Source::Git { .. }) {
        let command = serde_json::json!(["sh", "-c", build_command(portable, IMAGE_FOLDER)]);
        text += &format!("\nWORKDIR /src\nCOPY . .\nRUN {command}\n");
    }
    Ok(text)
}

pub(super) fn workflow(portable: &Portable<'_>, installer: &Installer) -> Result<String> {
    let earlier = portable.earlier;
    let heading = heading(portable, &["Use it as a workflow, or copy its steps into yours.".into()]);
    let runner = if earlier.resolved_env.platform == Platform::X86_64 { "ubuntu-24.04" } else { "ubuntu-24.04-arm" };
    // Debian's names and versions hold only on the release that they were found on.
    let container = if earlier.resolved_env.layer(Layer::Debian).is_empty() {
        String::new()
    } else {
        format!("    container: {}\n", image(earlier))
    };
    let mut install = format!("set -eu\nfixes_dir=$RUNNER_TEMP/build-fixes\n{}", installer.commands);
    let (path, others): (Vec<_>, Vec<_>) = installer.shell_variables().partition(|(name, _)| *name == "PATH");
    for (_, value) in path {
        install += &format!("printf '%s\\n' \"{}\" >>\"$GITHUB_PATH\"\n", value.trim_end_matches("${PATH:+:$PATH}"));
    }
    if !others.is_empty() {
        let words: String = others.iter().map(|(name, value)| format!(" \\\n    \"{name}={value}\"")).collect();
        install += &format!("printf '%s\\n'{words} \\\n    >>\"$GITHUB_ENV\"\n");
    }
    let [install, build] = [install, build_command(portable, "$RUNNER_TEMP/build-fixes")].map(|script| block(&script));
    let (install, build) = (install?, build?);
    Ok(format!(
        "{heading}name: build\non: [push, pull_request]\njobs:\n  build:\n    runs-on: {runner}\n{container}    steps:\n      \
         - uses: actions/checkout@v5\n      - name: Install what the build needs\n        run: |\n{install}      \
         - name: Build\n        run: |\n{build}"
    ))
}

/// A script as the body of a YAML block.
fn block(script: &str) -> Result<String> {
    let ends_a_line = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{2028}' | '\u{2029}');
    if script.contains("${{") || script.contains(ends_a_line) {
        return Err(Error::input(
            "an argument or a lockfile holds text that a workflow would not keep as it is",
            "export it --as sh",
        ));
    }
    Ok(script.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("          {line}\n") }).collect())
}

fn build_command(portable: &Portable<'_>, folder: &str) -> String {
    let copy = if portable.files().contains_key(CARGO_LOCK) {
        format!("cp \"{folder}/{CARGO_LOCK}\" . && ")
    } else {
        String::new()
    };
    let enter = portable
        .earlier
        .request
        .subdirectory
        .as_ref()
        .map(|within| format!("cd {} && ", quoted(&format!("./{within}"))));
    enter.unwrap_or_default() + &copy + &portable.build_command()
}

fn image(earlier: &BuildLock) -> String {
    match earlier.resolved_env.distribution.split_once(' ') {
        Some((name @ ("debian" | "ubuntu"), release)) if names::is_package(release) => format!("{name}:{release}"),
        _ => "debian:stable".into(),
    }
}
