//! The one installer, dressed as a shell script, a Dockerfile and a GitHub Actions workflow.

use buildmend_model::plan::BUILD_FOLDER;
use buildmend_model::shell::{between_quotes, quoted};
use buildmend_model::transcript::SOURCE_FOLDER;
use buildmend_model::{Base, BuildLock, Error, Platform, Result, Source, names};
use buildmend_network::registries::CONDA_FORGE;

use super::installer::{Folder, Installer, Instruction};
use super::{commands, comment};
use crate::portable::Portable;

pub(super) const OF_A_SCRIPT: Folder = Folder("$fixes_dir");
pub(super) const OF_AN_IMAGE: Folder = Folder("/opt/build-fixes");
pub(super) const OF_A_WORKFLOW: Folder = Folder("$RUNNER_TEMP/build-fixes");

const INSTALL: &str = "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends";
/// A command of a Dockerfile is one argument, of which the kernel takes 128 KiB.
const LINES_IN_A_COMMAND: usize = 500;

pub(super) fn shell_script(
    portable: &Portable<'_>,
    installer: &Installer,
    heading: &str,
) -> String {
    let usage = [
        comment(
            "Read it into your shell with `. ./THIS_FILE`. It installs once, and sets variables every time.",
        ),
        comment(&format!(
            "Then: {}",
            build_lines(portable, installer.folder).join(" && ")
        )),
    ];
    let (usage, id, debian, script) = (
        usage.concat(),
        &portable.earlier.id,
        installer.debian.join(" "),
        installer.script(),
    );
    let adding = installer.adding_architectures("$sudo ");
    let exports: String = installer
        .variables(between_quotes)
        .map(|(name, value)| format!("export {name}=\"{value}\"\n"))
        .collect();
    format!(
        r#"#!/bin/sh
{heading}{usage}fixes_dir=${{FIXES_DIR:-${{XDG_DATA_HOME:-$HOME/.local/share}}/build-fixes/{id}}}

# In a subshell, so that a failure does not close yours.
(
set -eu
[ ! -e "$fixes_dir/installed" ] || exit 0
mkdir -p "$fixes_dir"
set -- {debian}
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
if ! command -v apt-get >/dev/null; then
    echo "With no apt, it takes for granted that you have: ${{*:-curl bzip2}}" >&2
elif [ $# != 0 ] && ! dpkg -s "$@" >/dev/null 2>&1; then
    {adding}$sudo apt-get update
    $sudo env {INSTALL} "$@"
fi
{script}touch "$fixes_dir/installed"
)

{exports}test -e "$fixes_dir/installed"
"#
    )
}

/// With no here-documents, which older builders do not know.
pub(super) fn dockerfile(portable: &Portable<'_>, installer: &Installer, heading: &str) -> String {
    let (earlier, folder) = (portable.earlier, installer.folder);
    let mut text = format!("{heading}FROM {}\n", image(earlier));
    // An image may have made some other user the default.
    text.extend(matches!(earlier.request.base, Base::Oci(_)).then_some("USER root\n"));
    if let names @ [_, ..] = installer.debian.as_slice() {
        text += &format!(
            "RUN {}apt-get update && {INSTALL} \\\n    {} \\\n    && rm -rf /var/lib/apt/lists/*\n",
            installer.adding_architectures(""),
            names.join(" ")
        );
    }
    if installer.uses_conda_forge {
        text += &format!("ARG CONDA_FORGE={CONDA_FORGE}\n");
    } else if !installer.instructions.is_empty() {
        text += &format!("RUN mkdir -p {}\n", folder.0);
    }
    for instruction in &installer.instructions {
        match instruction {
            Instruction::Run(command) => text += &format!("RUN {command}\n"),
            Instruction::Write {
                path,
                text: contents,
            } => {
                let line = |line: &str| format!(" \\\n    '{}'", line.replace('\'', r"'\''"));
                let lines: Vec<String> = contents.split_terminator('\n').map(line).collect();
                text.extend(
                    lines
                        .chunks(LINES_IN_A_COMMAND)
                        .map(|lines| format!("RUN printf '%s\\n' >>{path}{}\n", lines.concat())),
                );
            }
        }
    }
    let escape = |text: &str| {
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('$', "\\$")
    };
    text.extend(
        installer
            .variables(escape)
            .map(|(name, value)| format!("ENV {name}=\"{value}\"\n")),
    );

    let (at_the_top, mut own) = commands::of(portable, folder);
    let within = earlier
        .request
        .subdirectory
        .as_ref()
        .map(|within| format!("/src/{within}"));
    let project = within.clone().unwrap_or_else(|| "/src".into());
    let run = |command: &String| {
        let command = folder
            .holding_the_prefixes(command)
            .replace(BUILD_FOLDER, &format!("{project}/build"));
        let command = command.replace(SOURCE_FOLDER, "/src");
        let is_plain = !command.contains(char::is_control)
            && !command.contains("<<")
            && !command.ends_with('\\');
        match is_plain && !command.starts_with(['[', '-']) {
            true => format!("RUN {command}\n"),
            false => format!("RUN {}\n", serde_json::json!(["sh", "-c", command])),
        }
    };
    match earlier.request.source {
        Source::Path(_) | Source::Git { .. } => text += "WORKDIR /src\nCOPY . .\n",
        Source::Pypi { .. } if at_the_top.is_empty() && earlier.request.hooks.is_empty() => {
            own.retain(|command| !command.ends_with("pytest"));
            text += "WORKDIR /wheels\n";
        }
        _ => {
            return text
                + &comment(&format!(
                    "Then, in its source: {}",
                    build_lines(portable, folder).join(" && ")
                ));
        }
    }
    text.extend(at_the_top.iter().map(run));
    match within {
        Some(path) if quoted(&path) == path => text += &format!("WORKDIR {path}\n"),
        Some(path) => own
            .iter_mut()
            .for_each(|command| *command = format!("cd {} && {command}", quoted(&path))),
        None => {}
    }
    text + &own.iter().map(run).collect::<String>()
}

pub(super) fn workflow(
    portable: &Portable<'_>,
    installer: &Installer,
    heading: &str,
) -> Result<String> {
    let (earlier, folder) = (portable.earlier, installer.folder);
    let runner = if earlier.resolved_env.platform == Platform::X86_64 {
        "ubuntu-24.04"
    } else {
        "ubuntu-24.04-arm"
    };
    // Without git, the checkout would be an archive, with no history and no submodules.
    let for_the_checkout = ["git", "ca-certificates"]
        .into_iter()
        .filter(|name| !installer.debian.iter().any(|own| own == name));
    let debian = Vec::from_iter(
        installer
            .debian
            .iter()
            .map(String::as_str)
            .chain(for_the_checkout),
    )
    .join(" ");
    let mut install = match installer.has_apt {
        true => format!(
            "{}apt-get update\n{INSTALL} {debian}\n",
            installer.adding_architectures("")
        ),
        false => "command -v git || dnf install -y git\n".into(),
    };
    install += "git config --system --add safe.directory \"$GITHUB_WORKSPACE\"\n";
    if !installer.instructions.is_empty() {
        install += &format!("mkdir -p {}\n{}", folder.join(""), installer.script());
    }
    let (path, others): (Vec<_>, Vec<_>) = installer
        .variables(between_quotes)
        .partition(|(name, _)| *name == "PATH");
    for (_, value) in path {
        install += &format!(
            "printf '%s\\n' \"{}\" >>\"$GITHUB_PATH\"\n",
            value.trim_end_matches(":$PATH")
        );
    }
    if !others.is_empty() {
        let words: String = others
            .iter()
            .map(|(name, value)| format!(" \\\n    \"{name}={value}\""))
            .collect();
        install += &format!("printf '%s\\n'{words} \\\n    >>\"$GITHUB_ENV\"\n");
    }
    let lines = build_lines(portable, folder).into_iter().map(|line| {
        if line.contains("&&") {
            format!("({line})")
        } else {
            line
        }
    });
    let (install, build, image) = (
        block(&install)?,
        block(&lines.collect::<Vec<_>>().join("\n"))?,
        image(earlier),
    );
    Ok(format!(
        "{heading}name: build
on: [push, pull_request]
jobs:
  build:
    runs-on: {runner}
    container: {image}
    steps:
      - name: Install what the build needs
        run: |
{install}      - uses: actions/checkout@v5
        with: {{ submodules: recursive, fetch-depth: 0 }}
      - name: Build
        run: |
{build}"
    ))
}

/// A script as the body of a YAML block.
fn block(script: &str) -> Result<String> {
    let ends_a_line = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{2028}' | '\u{2029}')
    };
    if script.contains("${{") || script.contains(ends_a_line) {
        return Err(Error::input(
            "an argument, a patch or a lockfile holds text that a workflow would not keep as it is",
            "export it --as sh",
        ));
    }
    Ok(script
        .lines()
        .map(|line| {
            if line.is_empty() {
                "\n".into()
            } else {
                format!("          {line}\n")
            }
        })
        .collect())
}

/// For one shell that starts at the top of the source.
fn build_lines(portable: &Portable<'_>, folder: Folder) -> Vec<String> {
    let (at_the_top, own) = commands::of(portable, folder);
    let enter = portable
        .earlier
        .request
        .subdirectory
        .as_ref()
        .map(|within| format!("cd {}", quoted(&format!("./{within}"))));
    let lines: Vec<String> = at_the_top.into_iter().chain(enter).chain(own).collect();
    if lines.is_empty() {
        vec!["true".into()]
    } else {
        lines
    }
}

fn image(earlier: &BuildLock) -> String {
    if let Base::Oci(image) = &earlier.request.base {
        return image.to_string();
    }
    match earlier.resolved_env.distribution.split_once(' ') {
        Some((name @ ("debian" | "ubuntu"), release)) if names::is_package(release) => {
            format!("{name}:{release}")
        }
        _ => "debian:stable".into(),
    }
}
