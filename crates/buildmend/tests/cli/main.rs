//! Runs the real program, with the real sandbox, compilers and registries.
#![expect(clippy::unwrap_used, reason = "a helper's panic is its test's failure")]

/// For a test that needs another base than `host`, or a namespace of its own. With `BUILDMEND_SANDBOX=landlock` it ends
/// the test, and says so past the harness, which would keep quiet about a pass. Any other run must have namespaces.
macro_rules! needs_namespaces {
    () => {
        if crate::support::is_the_landlock_run() {
            let name = std::thread::current().name().unwrap_or(module_path!()).to_owned();
            let line = format!("NOT RUN under Landlock, as it needs namespaces: {name}\n");
            return std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
        }
        assert!(
            *crate::support::HAS_NAMESPACES,
            "this test needs user namespaces: allow them, or set BUILDMEND_SANDBOX=landlock to run the tests that need none"
        );
    };
}

mod action;
mod background;
mod bases;
mod browser;
mod containment;
mod cuda;
mod declared;
mod dialects;
mod downloads;
mod experiments;
mod exports;
mod farm;
mod faults;
mod features;
mod finding;
mod github;
mod gpu;
mod images;
mod inputs;
mod install;
mod instructions;
mod landlock;
mod leaks;
mod limits;
mod losses;
mod mirror;
mod mirrors;
mod native;
mod pages;
mod pages_of_builds;
mod passes;
mod pip;
mod probes;
mod readme;
mod records;
mod registry_rules;
mod repair;
mod reports;
mod run;
mod sealing;
mod search;
mod seeing_why;
mod serving;
mod sources;
mod support;
mod targets;
mod too_new;
mod wheels;
