//! `buildmend explain`, as a person or a script calls it.

use std::io::{Cursor, Write};
use std::process::Output;

use assert_cmd::Command;
use serde_json::Value;

const MISSING_ZLIB: &str = "\
##[group]Run make
-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)
cc -c gz.c
gz.c:2:10: fatal error: zlib.h: No such file or directory
    2 | #include <zlib.h>
compilation terminated.
make: *** [Makefile:4: gz.o] Error 1
##[error]Process completed with exit code 2.
";
const PASSED: &str = "test result: ok. 3 passed; 0 failed\n";

/// Runs in a fresh folder that holds `files`. One named `-` is standard input.
fn explain(args: &str, files: &[(&str, &[u8])]) -> Output {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let mut command = Command::new(env!("CARGO_BIN_EXE_buildmend"));
    for (name, bytes) in files {
        if *name == "-" {
            command.write_stdin(*bytes);
        } else {
            std::fs::write(folder.path().join(name), bytes).expect("a scratch file");
        }
    }
    command
        .current_dir(&folder)
        .env("NO_COLOR", "1")
        .arg("explain")
        .args(args.split_whitespace())
        .output()
        .expect("it starts")
}

fn transcript(output: &Output) -> String {
    let text = |bytes| String::from_utf8_lossy(bytes);
    format!(
        "{}{}exit {}",
        text(&output.stdout),
        text(&output.stderr),
        output.status.code().unwrap_or(-1)
    )
}

fn objects(output: &Output) -> Vec<Value> {
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .map(|line| serde_json::from_str(line).expect("a line of JSON"))
        .collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder
        .write_all(text.as_bytes())
        .and_then(|()| encoder.finish())
        .expect("writing to memory")
}

fn zip(members: &[(&str, &str)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in members {
        writer
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .expect("writing to memory");
        writer
            .write_all(text.as_bytes())
            .expect("writing to memory");
    }
    writer.finish().expect("writing to memory").into_inner()
}

#[test]
fn a_failure_as_a_person_sees_it() {
    insta::assert_snapshot!(transcript(&explain(
        "ci.log --for apt",
        &[("ci.log", MISSING_ZLIB.as_bytes())]
    )));
}

#[test]
fn a_failure_as_json() {
    insta::assert_snapshot!(transcript(&explain(
        "--json --for dnf",
        &[("-", MISSING_ZLIB.as_bytes())]
    )));
}

#[test]
fn compressed_logs_are_read_from_files_and_pipes() {
    for bytes in [
        gzip(MISSING_ZLIB),
        zstd::encode_all(MISSING_ZLIB.as_bytes(), 1).unwrap(),
        zip(&[("ci.log", MISSING_ZLIB)]),
    ] {
        for name in ["log", "-"] {
            let output = explain(&format!("--json {name}"), &[(name, &bytes)]);
            assert_eq!(objects(&output)[0]["causes"][0]["line"], 4);
        }
    }
}

#[test]
fn an_actions_archive_gives_each_job_once_and_groups_them() {
    let moved = format!("checking out\n{MISSING_ZLIB}");
    let archive = zip(&[
        ("0_gcc.txt", MISSING_ZLIB),
        ("1_clang.txt", &moved),
        ("2_docs.txt", PASSED),
        ("gcc/2_Run make.txt", MISSING_ZLIB),
    ]);
    let objects = objects(&explain("--json logs.zip", &[("logs.zip", &archive)]));
    assert_eq!(
        objects
            .iter()
            .map(|object| &object["type"])
            .collect::<Vec<_>>(),
        ["explanation", "explanation", "explanation", "summary"]
    );
    assert_eq!(
        objects[3]["groups"][0]["logs"],
        serde_json::json!(["logs.zip/0_gcc.txt", "logs.zip/1_clang.txt"])
    );
}

#[test]
fn an_unreadable_log_does_not_stop_the_others() {
    let files: &[(&str, &[u8])] = &[
        ("a.log", PASSED.as_bytes()),
        ("b.log", b"--- FAIL: TestSum (0.00s)\n"),
        ("empty.log", b""),
    ];
    insta::assert_snapshot!(transcript(&explain(
        "a.log gone.log b.log empty.log",
        files
    )));
}

#[test]
fn bad_input_gets_a_reason_and_a_next_step() {
    let cut = gzip(MISSING_ZLIB)[..40].to_vec();
    let program = [&b"\x7fELF\x02\x01\x01"[..], &[0; 57]].concat();
    let files: &[(&str, &[u8])] = &[
        ("cut.gz", &cut),
        ("program", &program),
        ("ci.log", MISSING_ZLIB.as_bytes()),
        (
            "blank.toml",
            b"[[rule]]\nid = 'mine'\ncategory = 'other'\npattern = ''\n",
        ),
        ("typo.toml", b"[[rules]]\nid = 'mine'\n"),
        (
            "untrue.toml",
            b"[[rule]]\nid = 'mine'\ncategory = 'other'\npattern = 'flat'\nmatches = ['sharp']\n",
        ),
    ];
    let calls = [
        "gone.log --json",
        ".",
        "cut.gz",
        "program",
        "ci.log --rules gone.toml",
        "ci.log --rules blank.toml",
        "ci.log --rules typo.toml",
        "ci.log --rules untrue.toml",
    ];
    insta::assert_snapshot!(
        calls
            .map(|args| format!("$ {args}\n{}\n", transcript(&explain(args, files))))
            .join("\n")
    );
}

#[test]
fn a_teams_rule_goes_before_the_built_in_ones() {
    let rules = b"[[rule]]\nid = 'old-image'\ncategory = 'other'\npattern = 'zlib\\.h: No such'\nadvice = 'Pull the new image.'\n";
    let output = explain(
        "--json ci.log --rules team.toml",
        &[("ci.log", MISSING_ZLIB.as_bytes()), ("team.toml", rules)],
    );
    assert_eq!(
        objects(&output)[0]["causes"][0]["advice"],
        "Pull the new image."
    );
}

#[test]
fn the_baseline_may_come_before_or_after_the_log() {
    let files: &[(&str, &[u8])] = &[
        ("pr.log", MISSING_ZLIB.as_bytes()),
        ("bad.log", MISSING_ZLIB.as_bytes()),
        ("good.log", PASSED.as_bytes()),
    ];
    for (args, novelty) in [
        ("pr.log --baseline good.log bad.log", "already-failing"),
        ("--baseline good.log pr.log", "new"),
    ] {
        let objects = objects(&explain(&format!("--json {args}"), files));
        assert_eq!(
            (&objects[0]["log"], &objects[0]["causes"][0]["novelty"]),
            (&"pr.log".into(), &novelty.into())
        );
    }
}

#[test]
fn control_codes_never_reach_the_terminal() {
    let log = "error: \x1b]0;title\x07fl\x1b[2Jat\x08 \u{9b}1m\u{202e}note\n";
    let text = transcript(&explain("-", &[("-", log.as_bytes())]));
    assert!(
        text.contains("error: flat 1mnote") && !text.chars().any(|c| c.is_control() && c != '\n'),
        "{text:?}"
    );
}
