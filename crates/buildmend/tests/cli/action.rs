//! The GitHub action, and the release's workflow.

use crate::mirror::Mirror;
use crate::support::Place;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Runs the action's steps as a runner would. Its arguments are the values of expressions, as `NAME=VALUE`.
const RUNNER: &str = r#"import os, re, subprocess, sys, yaml
action = yaml.safe_load(open(os.environ["GITHUB_ACTION_PATH"] + "/action.yml"))
values = {f"inputs.{name}": given["default"] for name, given in action["inputs"].items()}
values.update(argument.split("=", 1) for argument in sys.argv[1:])
open(os.environ["GITHUB_PATH"], "w")
for step in action["runs"]["steps"]:
    subprocess.run(["shellcheck", "--shell=bash", "--exclude=SC2153,SC2251,SC2164", "-"], input=step["run"], text=True, check=True)
    env = {name: re.sub(r"\$\{\{ (.*?) \}\}", lambda found: values.get(found[1], ""), text) for name, text in step["env"].items()}
    env["PATH"] = ":".join([*open(os.environ["GITHUB_PATH"]).read().splitlines(), os.environ["PATH"]])
    if code := subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env={**os.environ, **env}).returncode:
        sys.exit(code)"#;

#[test]
fn the_action_passes_its_linter_gets_a_release_and_annotates() {
    let (mirror, place) = (Mirror::start(), Place::new());
    let bin = place.tools(&[
        "shellcheck",
        "actionlint",
        "fish",
        "zsh",
        "python",
        "pyyaml",
    ]);
    let release = format!(
        "us/buildmend/releases/download/v{}",
        env!("CARGO_PKG_VERSION")
    );
    mirror
        .files()
        .write(&[("stand-in", "#!/bin/sh\nexec \"$BUILDMEND\" \"$@\"")]);
    mirror
        .files()
        .shell(&format!("'{ROOT}/scripts/release.sh' {release} stand-in"))
        .exits(0);
    let workflow = "on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: ./\n        with: { command: build }\n";
    place.write(&[
        ("runner.py", RUNNER),
        ("repo/.github/workflows/ci.yml", workflow),
        ("temp/empty", ""),
    ]);
    let place = place
        .with("GITHUB_ACTION_PATH", ROOT)
        .with("GITHUB_PATH", "path")
        .with("GITHUB_STEP_SUMMARY", "summary");
    let run = |inputs: &str| {
        let of_github = format!(
            "github.server_url=http://{} github.action_repository=us/buildmend",
            mirror.address
        );
        let places = format!(
            r#"PATH='{}':$PATH RUNNER_TEMP=$PWD/temp GITHUB_PATH=$PWD/path no_proxy='*'"#,
            bin.display()
        );
        place.shell(&format!(
            "export {places}; python runner.py {of_github} {inputs}"
        ))
    };
    let lint = format!(
        "cp '{ROOT}/action.yml' repo; cp '{ROOT}'/.github/workflows/* repo/.github/workflows; cd repo; git init -q"
    );
    place
        .shell(&format!(
            "{lint}; PATH='{}':$PATH actionlint",
            bin.display()
        ))
        .exits(0);

    place.write(&[(
        "a log",
        "a.c:1:10: fatal error: zlib.h: No such file or directory\n",
    )]);
    let explained = run("'inputs.target=a log' 'inputs.arguments=--for \"dnf\"'")
        .exits(0)
        .stdout;
    assert!(
        explained.contains("::error file=a.c,line=1,title=missing header zlib.h")
            && explained.contains("dnf install"),
        "{explained}"
    );
    place.script_project("p", "echo 'b.c:2:1: error: expected expression'; exit 1");
    assert!(
        run("inputs.command=build inputs.target=p inputs.arguments=--no-cache")
            .exits(1)
            .stdout
            .contains("::error ")
    );
    let summary = std::fs::read_to_string(place.path("summary")).unwrap();
    assert!(
        summary.contains("zlib.h") && summary.contains("expected expression"),
        "{summary}"
    );
}
