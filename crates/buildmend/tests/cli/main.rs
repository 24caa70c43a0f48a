//! Runs the real program, with the real sandbox, compilers and registries.
#![expect(clippy::duplicate_mod, reason = "some tests run once for each sandbox")]
#![expect(clippy::unwrap_used, reason = "a helper's panic is its test's failure")]

/// Ends a test that this machine cannot run, and says so past the harness, which would keep quiet about a pass.
macro_rules! needs_namespaces {
    () => {
        if !*crate::support::HAS_NAMESPACES {
            let name = std::thread::current().name().unwrap_or(module_path!()).to_owned();
            let line = format!("NOT RUN, for want of user namespaces: {name}\n");
            return std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
        }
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
mod readme;
mod records;
mod registry_rules;
mod repair;
mod reports;
mod sealing;
mod search;
mod seeing_why;
mod serving;
mod sources;
mod support;
mod wheels;

/// The same tests in the other sandbox.
#[path = "."]
mod under_landlock {
    mod limits;
    mod sealing;
}
