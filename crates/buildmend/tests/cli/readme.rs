//! The manual: its links lead somewhere, and its commands run as they are written, on small
//! stand-ins for the projects and the toolchains that they name.

use std::fs;
use std::path::{Path, PathBuf};

use crate::repair::app_that_wants_cuda_h;
use crate::support::Place;
use crate::wheels::plain_wheel;

const README: &str = include_str!("../../../../README.md");

/// A verb that never ends, or needs a farm, has only its options checked.
const STAND_INS: &str = r#"own_home=$HOME; HOME=$PWD/../user
buildmend() {
    local words=() word
    for word; do
        case $word in
        crate:*) word=../app ;;
        pypi:* | python-ldap | ./typo) word=. ;;
        *.log) echo 'a.c:1:10: fatal error: zlib.h: No such file or directory' >"$word" ;;
        requirements.txt) echo . >"$word" ;;
        *.txt) word=projects.txt; echo ../app >"$word" ;;
        rust=* | gcc=*) word=host+rustflags=--cfg=side${#words[@]} ;;
        esac
        words+=("$word")
    done
    case " $* " in " serve "* | " worker "* | *" --farm "*) words+=(--help) ;; esac
    HOME=$own_home "$BUILDMEND" "${words[@]}"
}"#;

/// The project that the guides build.
const HELLO: [(&str, &str); 2] = [
    (
        "hello/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(hello C)\n\
         add_executable(hello hello.c)\ntarget_link_libraries(hello sodium)\n\
         enable_testing()\nadd_test(NAME starts COMMAND hello)\n",
    ),
    (
        "hello/hello.c",
        "#include <sodium.h>\nint main(void) { return sodium_init() < 0; }\n",
    ),
];

/// A command with one of these needs a large download or GitHub, or has tests of its own.
const SLOW: [&str; 8] = [
    "--toolchain",
    "--dependents-of",
    "pypi:numpy",
    "https://",
    "bisect",
    "uv sync",
    "gdb",
    "clangd",
];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages_in(folder: &str) -> Vec<PathBuf> {
    fs::read_dir(root().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .collect()
}

fn guide(name: &str) -> String {
    fs::read_to_string(root().join(format!("docs/guides/{name}.md"))).unwrap()
}

/// The lines that call buildmend: in `sh` blocks, and after the prompt in `console` blocks.
fn commands(page: &str) -> Vec<String> {
    let page = page
        .replace("\\\n", "")
        .replace("cargo run --release --", "buildmend");
    let mut commands = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        let prompt = match block.lines().next() {
            Some("sh") => "",
            Some("console") => "$ ",
            _ => continue,
        };
        let lines = block.lines().filter_map(|line| line.strip_prefix(prompt));
        // The commands of Cargo are how this test came to run.
        let lines = lines.filter(|line| line.contains("buildmend ") && !line.starts_with("cargo "));
        commands.extend(lines.map(String::from));
    }
    commands
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    let parts: Vec<&str> = text.split("\n```").step_by(2).collect();
    parts.concat()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    prose(page)
        .lines()
        .filter(|line| line.starts_with('#'))
        .map(|line| {
            line.trim_start_matches(['#', ' '])
                .to_lowercase()
                .replace(' ', "-")
                .replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
        })
        .collect()
}

#[test]
fn each_relative_link_leads_to_a_file_and_a_heading() {
    let folders = [
        ".",
        "docs",
        "docs/concepts",
        "docs/guides",
        "docs/reference",
        "skills/buildmend",
    ];
    let mut broken = Vec::new();
    for page in folders.into_iter().flat_map(pages_in) {
        for rest in prose(&page).split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            if link.contains("://") {
                continue;
            }
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let is_there = target.exists()
                && (anchor.is_empty() || anchors(&target).iter().any(|each| each == anchor));
            if !is_there {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn each_command_of_the_guides_has_only_options_that_exist() {
    let place = Place::with_empty_home();
    for page in pages_in("docs/guides") {
        for line in commands(&fs::read_to_string(&page).unwrap()) {
            let mut arguments = line.split_once("buildmend ").unwrap().1;
            for end in [" -- ", " |", " >", " #", ")"] {
                arguments = arguments.split(end).next().unwrap();
            }
            let ran = place.shell(&format!("\"$BUILDMEND\" {arguments} --help"));
            assert_eq!(ran.code, 0, "{line}\n{}", ran.stderr);
        }
    }
}

#[test]
fn the_quick_commands_of_the_guides_pass() {
    needs_namespaces!();
    let place = stand_ins();
    // In this order, since a guide may go on from the build or the experiment of the one before.
    for name in [
        "build",
        "handover",
        "explain",
        "experiments",
        "reports",
        "run",
    ] {
        quick_commands_pass(&place, "cd hello", name);
    }
}

#[test]
fn the_quick_commands_of_the_guide_to_pip_pass() {
    let start = "export VIRTUAL_ENV=$PWD/user/venvs/ml; cd plain";
    quick_commands_pass(&stand_ins(), start, "pip");
}

#[test]
fn each_command_of_the_readme_passes() {
    needs_namespaces!();
    each_command_passes(README);
}

#[test]
fn each_command_of_the_skill_passes() {
    each_command_passes(include_str!("../../../../skills/buildmend/SKILL.md"));
}

fn each_command_passes(page: &str) {
    let place = stand_ins();
    let commands = commands(page);
    assert!(commands.len() >= 5, "{commands:?}");
    for command in commands {
        passes(&place, "cd plain", &command);
    }
}

fn quick_commands_pass(place: &Place, start: &str, name: &str) {
    let mut commands = commands(&guide(name));
    commands.retain(|command| !SLOW.iter().any(|word| command.contains(word)));
    assert!(!commands.is_empty(), "{name} has no quick command");
    for command in commands {
        passes(place, start, &command);
    }
}

fn stand_ins() -> Place {
    let place = plain_wheel(&[
        ("plain/test_plain.py", "def test_it(): pass"),
        ("plain/Makefile", "all:\n"),
    ]);
    place.write(&HELLO);
    app_that_wants_cuda_h(&place)
        .shell("python3 -m venv --without-pip user/venvs/ml")
        .exits(0);
    place
}

fn passes(place: &Place, start: &str, command: &str) {
    let ran = place.shell(&format!("{start}; {STAND_INS}\n{command}"));
    assert_eq!(ran.code, 0, "{command}\n{}\n{}", ran.stderr, ran.stdout);
}
