//! The sandbox that needs no namespace: when it is chosen, and the rules that Landlock alone would not keep.

mod likeness;
mod reach;

use crate::support::{BOOKWORM, CAN_UNSHARE, Place, Ran, bubblewrap, each};

/// What runs a command as in a container, where no user namespace can be made and nobody has chosen a sandbox.
fn in_a_container() -> String {
    let bwrap = format!(
        "'{}/bwrap' --unshare-user --disable-userns --dev-bind / /",
        bubblewrap().display()
    );
    format!(
        "env -u BUILDMEND_SANDBOX {}",
        if *CAN_UNSHARE { &bwrap } else { "" }
    )
}

/// Runs buildmend under another program's seccomp listener.
fn as_under_wsl(place: &Place, arguments: &str) -> Ran {
    place.write(&[("wsl.py", include_str!("landlock/wsl.py"))]);
    place.shell(&format!(
        r#"python3 wsl.py "$BUILDMEND" --json {arguments}"#
    ))
}

#[test]
fn with_no_namespaces_debians_libraries_and_programs_still_repair() {
    let place = Place::new();
    let source =
        "#include <dotconf.h>\nint main(int n, char **w) { if (n > 1) dotconf_cleanup(0); }\n";
    // It finds its fonts at their usual path.
    place
        .script_project(
            "p",
            "set -e; toilet -f future x; cc main.c -ldotconf; ./a.out",
        )
        .write(&[("p/main.c", source)]);
    let build = |more: &str| {
        place.shell(&format!(
            r#"{} "$BUILDMEND" build p --json {more}"#,
            in_a_container()
        ))
    };
    let ran = build("");
    let events: Vec<serde_json::Value> = ran
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        each(&events.into(), "type"),
        ["started", "round", "fix", "round", "fix", "round", "build"]
    );
    let record = ran.passed();
    assert_eq!(
        (&record["sandbox"], each(&record["fixes"], "name")),
        (&"landlock".into(), vec!["toilet", "libdotconf-dev"])
    );
    assert_eq!(record["work"]["compiled"], 1);
    build(BOOKWORM).refused(2, "needs mounts");
}

#[test]
fn where_neither_sandbox_starts_nothing_is_built() {
    // Has the first of Landlock's calls fail as on a kernel without it, and then runs its arguments.
    const WITHOUT_LANDLOCK: &str = r#"import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])"#;
    let place = Place::new();
    place
        .write(&[("without.py", WITHOUT_LANDLOCK)])
        .script_project(
            "marker",
            &format!("touch '{}'", place.path("ran").display()),
        );
    let ran = place.shell(&format!(
        r#"{} python3 without.py "$BUILDMEND" build marker --json"#,
        in_a_container()
    ));
    assert!(ran.stderr.contains("offers no Landlock"), "{}", ran.stderr);
    ran.refused(3, "user namespaces");
    assert!(!place.path("ran").exists());
}

#[test]
fn the_compile_cache_serves_a_second_build() {
    let place = Place::new().sealed_as(module_path!());
    place.write(&[
        ("p/Makefile", "main: main.o"),
        ("p/main.c", "int main(void) { return 0; }"),
    ]);
    let hits = || place.build(&["p"]).passed()["rounds"][0]["phases"][0]["cache"]["hits"].clone();
    assert_eq!([hits(), hits()], [0, 1]);
}

#[test]
fn a_dependency_is_compiled_once_for_two_projects() {
    let place = Place::new().sealed_as(module_path!());
    for name in ["one", "other"] {
        place.cargo_project(name, "[dependencies]\nitoa = '=1.0.11'\n", &[]);
    }
    let options = [
        "--from=host",
        "--to=host",
        "--parallel=1",
        "--regressions-only",
    ];
    let trials = &place
        .run_experiment("both", &["one", "other"], &options)
        .passed()["trials"];
    let logs = [0, 1]
        .map(|number| place.log_of(&trials[number]["to"]))
        .concat();
    assert_eq!(logs.matches("Compiling itoa").count(), 1, "{logs}");
}

#[test]
fn under_another_listener_pip_builds_sealed_and_installs() {
    // Outside the sandbox, it would leave a mark.
    const BACKEND: &str = r#"import contextlib, zipfile
with contextlib.suppress(OSError): open(MARK, "w")
def build_wheel(folder: str, *_: object, **__: object) -> str:
    with zipfile.ZipFile(f"{folder}/own-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("own.py", "print('installed')")
        wheel.writestr("own-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: own\nVersion: 1\n")
        wheel.writestr("own-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("own-1.dist-info/RECORD", "own.py,,\nown-1.dist-info/RECORD,,\n")
    return "own-1-py3-none-any.whl"
"#;
    let place = Place::new();
    let settings = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']";
    let backend = BACKEND.replace("MARK", &format!("{:?}", place.path("mark")));
    place.write(&[
        ("own-1/pyproject.toml", settings),
        ("own-1/backend.py", &backend),
    ]);
    place
        .shell("python3 -m venv --without-pip venv; mkdir links; tar -czf links/own-1.tar.gz own-1")
        .exits(0);
    as_under_wsl(
        &place,
        "pip install --python venv/bin/python -f links --no-index own",
    )
    .exits(0);
    assert_eq!(
        place.shell("venv/bin/python -c 'import own'").stdout,
        "installed\n"
    );
    assert!(!place.path("mark").exists());
}

#[test]
fn a_refused_call_is_never_the_projects_fault_and_a_pass_names_it() {
    let place = Place::new().sealed_as(module_path!());
    let source = "#include <sys/inotify.h>\nint main(void) { return inotify_init1(0) < 0; }\n";
    for (name, script) in [
        ("insists", "./a.out"),
        ("probes", "./a.out || echo there are no watches"),
    ] {
        place.script_project(name, &format!("set -e; cc main.c; {script}"));
        place.write(&[(&format!("{name}/main.c"), source)]);
    }
    let record = place.build(&["insists"]).failed();
    assert_eq!(record["stopped"], "sandbox");
    assert_eq!(
        record["rounds"][0]["phases"][0]["refused_calls"],
        serde_json::json!(["inotify_init1"])
    );
    let ran = place.run(&["build", "probes"]).exits(0);
    assert!(
        ran.stdout.contains("the sandbox refused inotify_init1"),
        "{}",
        ran.stdout
    );
}
