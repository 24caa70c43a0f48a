//! Whose fault a failure is, and the remedies that follow from that.

use buildmend_explain::{Explainer, Explanation, PackageManager, Whose};

fn explain(log: &str) -> Explanation {
    let explainer = Explainer::new().with_package_manager(PackageManager::Apt);
    explainer.explain_failure(log.as_bytes()).expect("bytes")
}

fn packages(explanation: &Explanation) -> &str {
    let fix = explanation.causes[0].fixes.first();
    fix.map_or("", |fix| &fix.name)
}

#[test]
fn only_the_remedies_of_whoever_is_at_fault_are_offered() {
    let own_header = "a.c:1:10: fatal error: profile.h: No such file or directory\n    1 | #include \"profile.h\"";
    for (log, whose, package, advice) in [
        (
            "a.c:1:10: fatal error: zlib.h: No such file or directory",
            Some(Whose::Machine),
            "zlib1g-dev",
            "",
        ),
        (
            "a.c:9:5: error: ‘PyArray_Descr’ has no member named ‘elsize’",
            Some(Whose::Time),
            "",
            "NumPy",
        ),
        (
            "make: *** No targets specified and no makefile found.  Stop.",
            Some(Whose::Plan),
            "",
            "right folder",
        ),
        (
            "mount: /mnt: mount failed: Operation not permitted\nmake: *** [all] Error 32",
            Some(Whose::Sandbox),
            "",
            "refused",
        ),
        (
            "src/a.c:3:5: error: ‘cuont’ undeclared (first use in this function)",
            Some(Whose::Project),
            "",
            "",
        ),
        (
            "third_party/z/a.c:3:5: error: expected ‘;’ before ‘}’ token",
            Some(Whose::Dependency),
            "",
            "",
        ),
        // A log cannot tell these from the project's own mistakes.
        (own_header, None, "", ""),
        (
            "/usr/bin/ld: b.o:(.bss+0x0): multiple definition of `n'; a.o:(.bss+0x0): first defined here",
            None,
            "",
            "-fcommon",
        ),
    ] {
        let explanation = explain(log);
        let said = explanation.causes[0].advice.as_deref().unwrap_or_default();
        assert_eq!(
            explanation.fault.as_ref().map(|fault| fault.whose),
            whose,
            "{log}"
        );
        assert_eq!(packages(&explanation), package, "{log}");
        assert!(
            said.contains(advice) && said.is_empty() == advice.is_empty(),
            "{log}: {said}"
        );
    }
}

#[test]
fn a_package_is_guessed_from_a_builds_own_words_and_only_for_a_need() {
    for (log, package) in [
        (
            "Sorry, you need to have libsndfile to build this.",
            "libsndfile1-dev",
        ),
        (
            "configure: error: You must have Speex installed",
            "libspeex-dev",
        ),
        ("ERROR: could not find the xmlto program", "xmlto"),
        (
            "make: *** No rule to make target '/usr/include/Xm/Xm.h', needed by 'a.o'.  Stop.",
            "libmotif-dev",
        ),
        (
            "CMake Error at Find.cmake:2 (message):\n  Could NOT find KF5 (missing: Crash I18n)",
            "libkf5crash-dev libkf5i18n-dev",
        ),
        (
            "configure: error: the milter library is required",
            "libmilter-dev",
        ),
        (
            "Cannot find glib2 development libraries, aborting.",
            "libglib2.0-dev",
        ),
        (
            "configure: error:\n*** Building requires libsndfile\n***",
            "libsndfile1-dev",
        ),
        (
            "configure: error: Cannot find required package ddjvuapi.",
            "libdjvulibre-dev",
        ),
        (
            "checking for gpg-error-config... no\nconfigure: error: giving up",
            "libgpg-error-dev",
        ),
        ("configure: error: please install intltool", "intltool"),
        (
            "checking for OpenGL/glu.h... no\nconfigure: error: GL/glu.h or OpenGL/glu.h is needed",
            "libglu1-mesa-dev",
        ),
        (
            "configure.ac:3: error: possibly undefined macro: AM_PATH_LIBASSUAN",
            "libassuan-dev",
        ),
        (
            "Project ERROR: Unknown module(s) in QT: svg opengl",
            "libqt5svg5-dev libqt5opengl5-dev",
        ),
        ("sh: 1: milter: not found", ""),
        ("error: zlib returned a stream that is too short", ""),
        ("error: the file was not found", ""),
        ("error: you need $(reboot) installed", ""),
    ] {
        let explanation = explain(log);
        assert_eq!(packages(&explanation), package, "{log}");
        assert_eq!(explanation.causes[0].verb_for_fixes(), "likely", "{log}");
    }
}

#[test]
fn what_meson_lacks_is_named_however_it_gives_up() {
    let fallback = "Run-time dependency libva found: NO  (tried pkg-config and cmake)\n\
        Looking for a fallback subproject for the dependency libva\n\
        ERROR: Subproject va is buildable: NO\n\n\
        meson.build:8:1: ERROR: Attempted to resolve subproject without subprojects directory present.";
    let compiler = "meson.build:1:0: ERROR: Could not execute Vala compiler: valac";
    for (log, package) in [(fallback, "libva-dev"), (compiler, "valac")] {
        assert_eq!(packages(&explain(log)), package, "{log}");
    }
}
