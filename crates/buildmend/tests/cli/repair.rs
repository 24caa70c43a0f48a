//! The loop of rounds, on Cargo projects.

use serde_json::Value;

use crate::support::{BOOKWORM, Place, each, first_cause, id, last_round};

const WANTS_CUDA_H: &str = r#"fn main() {
    println!("cargo:rerun-if-env-changed=CUDA_ROOT");
    let root = std::env::var("CUDA_ROOT").unwrap_or_default();
    if !std::path::Path::new(&root).join("include/cuda.h").exists() {
        panic!("Unable to find `include/cuda.h`. Set the `CUDA_ROOT` environment variable.");
    }
}"#;

const WANTS_NVCC_12: &str = r#"fn main() {
    let output = std::process::Command::new("nvcc").arg("--version").output().expect("Failed to execute `nvcc`");
    let text = String::from_utf8(output.stdout).unwrap();
    let release = text.split("release ").nth(1).unwrap().split(',').next().unwrap();
    assert!(release.starts_with("12."), "Unsupported cuda toolkit version: `{release}`");
}"#;

/// A project `app` whose dependency `gpu-sys` needs `cuda.h`.
pub(crate) fn app_that_wants_cuda_h(place: &Place) -> &Place {
    place.cargo_project("app/gpu-sys", "", &[("build.rs", WANTS_CUDA_H)]);
    place.cargo_project(
        "app",
        "[dependencies]\ngpu-sys.path = 'gpu-sys'\n[workspace]",
        &[],
    )
}

fn outcomes(record: &Value) -> Vec<&str> {
    each(&record["rounds"], "outcome")
}

#[test]
fn a_missing_header_is_named_and_then_repaired_and_the_record_replays() {
    let place = Place::new();
    let plain = app_that_wants_cuda_h(&place)
        .build(&["app", "--no-repair"])
        .failed();
    let cause = &plain["rounds"][0]["causes"][0];
    assert_eq!(
        (first_cause(&plain["rounds"][0]), &cause["owner"]),
        (("missing-header", "cuda.h"), &"gpu-sys 0.1.0".into())
    );
    assert!(
        place
            .log(&plain)
            .lines()
            .nth(cause["line"].as_u64().unwrap() as usize - 1)
            .unwrap()
            .contains("Unable to find")
    );
    assert!(each(&plain["packages"], "name").is_empty());

    let repaired = place.build(&["app"]).passed();
    assert_eq!(outcomes(&repaired), ["failed", "passed"]);
    assert!(repaired["env"]["CUDA_ROOT"] == "/usr/local/cuda");
    assert!(
        repaired["rounds"][0]["fixes"]
            .as_array()
            .unwrap()
            .iter()
            .all(|fix| fix["verified"] == true)
    );
    assert!(
        each(&repaired["packages"], "name")
            .iter()
            .any(|name| name.starts_with("cuda-cudart-dev"))
    );

    let replayed = place.run(&["replay", id(&repaired), "--json"]).passed();
    assert_eq!(
        (outcomes(&replayed), &replayed["packages"]),
        (vec!["passed"], &repaired["packages"])
    );
    // What has been learned is not applied without repair.
    place.build(&["app", "--no-repair"]).failed();
}

#[test]
fn a_person_sees_the_cause_the_fix_and_the_next_step() {
    let place = Place::new();
    let ran = app_that_wants_cuda_h(&place)
        .run(&["build", "app"])
        .exits(0);
    let shown: Vec<&str> = ran
        .stderr
        .lines()
        .chain(ran.stdout.lines())
        .filter(|line| !line.contains("downloading") && !line.contains("still running"))
        .collect();
    let filters = vec![
        (r"\(\d+ s\)", "(T s)"),
        (r"\b[0-9a-f]{8}\b", "12345678"),
        (
            r"_linux-\S+ .*MB\)",
            "_PLATFORM VERSION (conda-forge, SIZE)",
        ),
        (r"_linux-\w+ #", "_PLATFORM #"),
        (r"CUDA \d+\.\d", "CUDA RELEASE"),
    ];
    insta::with_settings!({ filters => filters }, {
        insta::assert_snapshot!(shown.join("\n"), @r#"
          round 1  failed in build (T s)
                   missing header cuda.h, needed by the build script of gpu-sys 0.1.0
                   + cuda-cudart-dev_PLATFORM VERSION (conda-forge, SIZE)
          note: CUDA RELEASE, the newest that conda-forge has
          round 2  passed (T s)

        It has CUDA RELEASE, the newest that conda-forge has.
        app 0.1.0 builds with 1 fix. To take it with you:
          conda install -c conda-forge cuda-cudart-dev_PLATFORM # permanently
          eval "$(buildmend env 12345678)"           # in your own shell
          buildmend export 12345678 --as dockerfile  # in CI; also sh, github-actions, conda, lock

        With cargo: 3 sources compiled, no test ran. Its record is 12345678.
        "#);
    });
}

#[test]
fn independent_causes_show_at_once_and_a_refusal_changes_an_earlier_fix() {
    let place = Place::new();
    app_that_wants_cuda_h(&place).cargo_project(
        "app/picky-sys",
        "",
        &[("build.rs", WANTS_NVCC_12)],
    );
    place.cargo_project(
        "app",
        "[dependencies]\ngpu-sys.path = 'gpu-sys'\npicky-sys.path = 'picky-sys'\n[workspace]",
        &[],
    );

    let cut_short = place.build(&["app", "--max-rounds=2"]).failed();
    assert_eq!(cut_short["stopped"], "max-rounds");
    assert!(
        cut_short["rounds"][0]["fixes"]
            .as_array()
            .unwrap()
            .iter()
            .all(|fix| fix["verified"] == false)
    );

    let record = place.build(&["app"]).passed();
    let mut subjects = each(&record["rounds"][0]["causes"], "subject");
    subjects.sort_unstable();
    assert_eq!(
        (subjects, first_cause(&record["rounds"][1])),
        (vec!["cuda.h", "nvcc"], ("version-mismatch", "cuda"))
    );
    assert_eq!(
        (
            each(&record["pins"], "name"),
            each(&record["pins"], "value")
        ),
        (vec!["cuda-version"], vec!["12.9"])
    );
}

#[test]
fn a_pinned_cuda_is_there_from_the_start_and_is_never_changed() {
    let place = Place::new();
    place.cargo_project(
        "picky",
        "[workspace]",
        &[("build.rs", &WANTS_NVCC_12.replace("\"12.\"", "\"12.4\""))],
    );
    let record = place.build(&["picky", "--toolchain=cuda=12.9"]).failed();
    assert_eq!(
        (outcomes(&record), first_cause(last_round(&record))),
        (vec!["failed"], ("version-mismatch", "cuda"))
    );
    assert!(
        each(&record["packages"], "name").is_empty()
            && record["notes"][0]
                .as_str()
                .unwrap()
                .contains("held by your --toolchain")
    );
}

#[test]
fn a_script_that_names_no_variable_is_still_led_to_the_toolkit() {
    let script = r#"fn main() {
        let roots = std::env::var("CUDA_LIBRARY_PATH").unwrap_or_default();
        let has_header = |root: std::path::PathBuf| root.join("include/cuda.h").exists();
        assert!(std::env::split_paths(&roots).any(has_header), "Could not find a cuda installation");
    }"#;
    let place = Place::new();
    let record = place
        .cargo_project("quiet", "[workspace]", &[("build.rs", script)])
        .build(&["quiet"])
        .passed();
    assert!(record["env"]["CUDA_LIBRARY_PATH"] == "/usr/local/cuda");
}

#[test]
fn an_old_bindgen_gets_a_libclang_that_it_can_read() {
    let script = r#"fn main() {
        let folder = std::env::var("LIBCLANG_PATH").unwrap_or_default();
        // The file's name says nothing: the soname is 13 in every later version.
        let library = std::fs::read(format!("{folder}/libclang.so")).unwrap_or_default();
        let is_old_enough = library.windows(13).any(|bytes| bytes == b"libLLVM-15.so");
        assert!(is_old_enough, "\"cell_(unnamed_at_grid_h_2_3)\" is not a valid Ident");
    }"#;
    let place = Place::new();
    let record = place
        .cargo_project("old", "[workspace]", &[("build.rs", script)])
        .build(&["old"])
        .passed();
    assert_eq!(
        (outcomes(&record), first_cause(&record["rounds"][0])),
        (vec!["failed", "passed"], ("version-mismatch", "libclang"))
    );
}

#[test]
fn a_compile_error_in_the_projects_own_code_installs_nothing() {
    let place = Place::new();
    place.cargo_project(
        "wrong",
        "[workspace]",
        &[("src/lib.rs", "pub fn one() -> u8 { \"cuda.h\" }")],
    );
    let record = place.build(&["wrong"]).failed();
    assert_eq!(
        (outcomes(&record), first_cause(last_round(&record)).0),
        (vec!["failed"], "compile-error")
    );
    assert!(record["stopped"] == "own-code" && each(&record["packages"], "name").is_empty());
    assert!(
        place
            .run(&["build", "wrong"])
            .exits(1)
            .stdout
            .contains("The fault is in its own code")
    );
}

#[test]
fn a_download_past_the_cap_is_not_made() {
    needs_namespaces!();
    let place = Place::new();
    place.script_project("dnn", "echo '#include <cudnn.h>' >a.c; cc -c a.c");
    let record = place
        .build(&["dnn", BOOKWORM, "--no-cache", "--max-download=1KB"])
        .failed();
    assert_eq!(outcomes(&record), ["failed"]);
    assert!(
        record["notes"][0]
            .as_str()
            .unwrap()
            .contains("past --max-download"),
        "{record}"
    );
}

#[test]
fn a_log_picks_no_command_and_no_loader_variable_and_stays_text() {
    needs_namespaces!();
    let place = Place::new();
    const OF_RULES: [&str; 5] = [
        "CPATH",
        "LIBRARY_PATH",
        "LD_LIBRARY_PATH",
        "PKG_CONFIG_PATH",
        "CMAKE_PREFIX_PATH",
    ];
    let lies = r#"printf '\033]0;title\007'
        echo 'a.c:1:10: fatal error: $(touch /tmp/x);-oDebug::x.h: No such file or directory'
        echo 'Unable to find `include/cuda.h`. Set the LD_PRELOAD, RUSTC_WRAPPER or LD_AUDIT_PATH environment variable.'
        echo '/bin/sh: 1: https://example.com/evil::tool: not found'; exit 1"#;
    let ran = place
        .script_project("liar", lies)
        .run(&["build", "liar", BOOKWORM, "--no-cache"])
        .exits(1);
    assert!(!(ran.stdout + &ran.stderr).contains('\x1b'));

    let record = place.build(&["liar", BOOKWORM, "--no-cache"]).failed();
    let tried: Vec<&str> = record["rounds"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|round| each(&round["fixes"], "name"))
        .collect();
    assert!(
        !tried.is_empty()
            && tried
                .iter()
                .all(|name| name.contains("cuda") || OF_RULES.contains(name)),
        "{tried:?}"
    );
    assert!(record["stopped"] == "no-progress" && !place.log(&record).contains('\x1b'));
}

#[test]
fn what_a_script_looks_for_in_silence_is_read_from_the_script() {
    needs_namespaces!();
    let script = r#"fn main() {
        let probe = std::process::Command::new("cc").args(["-E", "-include", "bzlib.h", "-xc", "/dev/null"]).output();
        assert!(probe.unwrap().status.success(), "the probe ended badly");
    }"#;
    let place = Place::new();
    let record = place
        .cargo_project("quiet", "", &[("build.rs", script)])
        .build(&["quiet", BOOKWORM])
        .passed();
    assert_eq!(each(&record["fixes"], "name"), ["libbz2-dev"]);
}

#[test]
fn a_data_file_that_is_named_in_full_brings_the_package_that_holds_it() {
    needs_namespaces!();
    let place = Place::new();
    place.script_project("reader", "cat /usr/share/misc/config.guess >/dev/null");
    let record = place.build(&["reader", BOOKWORM, "--no-cache"]).passed();
    assert_eq!(each(&record["fixes"], "name"), ["autotools-dev"]);
}
