//! The commands of the README and the skill, run as they are written, on small stand-ins for the projects and the Rusts that they name.

use crate::repair::app_that_wants_cuda_h;
use crate::wheels::plain_wheel;

const README: &str = include_str!("../../../../README.md");

/// Runs in a small Python project. A verb that never ends, or needs a farm, has only its options checked.
const STAND_INS: &str = r#"cd plain; HOME=$PWD/../user
buildmend() {
    local words=() word
    for word; do
        case $word in
        crate:*) word=../app ;;
        pypi:*) word=. ;;
        *.log) echo 'a.c:1:10: fatal error: zlib.h: No such file or directory' >"$word" ;;
        *.txt) word=projects.txt; echo ../app >"$word" ;;
        rust=*) word=host+rustflags=--cfg=side${#words[@]} ;;
        esac
        words+=("$word")
    done
    case " $* " in " serve "* | " worker "* | *" --farm "*) words+=(--help) ;; esac
    HOME=$own_home "$BUILDMEND" "${words[@]}"
}"#;

fn commands(page: &str) -> Vec<String> {
    let blocks = page
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().replace("\\\n", ""));
    let lines = blocks.flat_map(|block| block.lines().map(String::from).collect::<Vec<_>>());
    // The other commands of Cargo are how this test came to run.
    let lines = lines.map(|line| line.replace("cargo run --release --", "buildmend"));
    lines
        .filter(|line| !line.is_empty() && !line.starts_with("cargo "))
        .collect()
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
    let place = plain_wheel(&[]);
    place.write(&[("plain/test_plain.py", "def test_it(): pass")]);
    app_that_wants_cuda_h(&place)
        .shell("python3 -m venv --without-pip user/venvs/ml")
        .exits(0);
    let commands = commands(page);
    assert!(commands.len() >= 5, "{commands:?}");
    for command in commands {
        let ran = place.shell(&format!("own_home=$HOME; {STAND_INS}\n{command}"));
        assert_eq!(ran.code, 0, "{command}\n{}\n{}", ran.stderr, ran.stdout);
    }
}
