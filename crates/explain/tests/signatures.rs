//! A signature is equal for one fault, and differs between two.

use buildmend_explain::Explainer;

fn signature(log: &str) -> String {
    Explainer::new()
        .explain(log.as_bytes())
        .expect("reading memory cannot fail")
        .causes
        .remove(0)
        .signature
}

/// Each row is a fault, the same again, and another.
fn check(rows: &[(&str, &str, &str)]) {
    for (one, same, other) in rows {
        assert_eq!(signature(one), signature(same), "{same}");
        assert_ne!(signature(one), signature(other), "{other}");
    }
}

#[test]
fn a_signature_follows_the_fault_and_not_the_run() {
    check(&[
        (
            "/run/1/sum.c:3:5: error: unknown type name 'uint'",
            "/tmp/x9/sum.c:40:1: error: unknown type name ‘uint’",
            "/run/1/sum.c:3:5: error: unknown type name 'uint8'",
        ),
        (
            "--- FAIL: TestSum/case_1 (0.01s)",
            "--- FAIL: TestSum/case_1 (2.50s)",
            "--- FAIL: TestSum/case_2 (0.01s)",
        ),
        (
            "error[E0308]: mismatched types\n --> src/a.rs:4:1",
            "error[E0308]: mismatched types\n --> /w/src/a.rs:9:7",
            "error[E0308]: mismatched types\n --> src/b.rs:4:1",
        ),
        (
            "FAILED tests/test_a.py::test_init - assert 1 == 2",
            "FAILED tests/test_a.py::test_init - assert 1 == 3",
            "FAILED tests/test_b.py::test_init - assert 1 == 2",
        ),
        (
            "a.c:1:10: fatal error: net/config.h: No such file or directory",
            "b.c:7:10: fatal error: 'net/config.h' file not found",
            "a.c:1:10: fatal error: gui/config.h: No such file or directory",
        ),
        (
            "CMake Error at CMakeLists.txt:3 (add_library):\n  Cannot find source file:\n\n    a.c",
            "CMake Error at CMakeLists.txt:8 (add_library):\n  Cannot find source file:\n\n    a.c",
            "CMake Error at CMakeLists.txt:3 (add_library):\n  Cannot find source file:\n\n    b.c",
        ),
        (
            "Sum.cs(4,9): error CS0103: no 'x' [/a/p.csproj]",
            "Sum.cs(14,2): error CS0103: no 'x' [/b/p.csproj]",
            "Sum.cs(4,9): error CS0104: no 'x' [/a/p.csproj]",
        ),
    ]);
}

#[test]
fn rewording_by_another_rustc_keeps_the_signature() {
    let error =
        |heading: &str| format!("{heading}\n --> src/a.rs:4:1\n  |\n4 | tuner::tune(fork);");
    let lint =
        |heading: &str, note: &str| error(&format!("error: {heading}")) + "\n  = note: " + note;
    check(&[
        (
            &error("error[E0433]: failed to resolve: use of undeclared crate or module `tuner`"),
            &error("error[E0433]: cannot find module or crate `tuner` in this scope"),
            &error("error[E0433]: cannot find module or crate `fork` in this scope"),
        ),
        (
            &error("error[E0277]: `std::rc::Rc<u8>` cannot be sent between threads safely"),
            &error("error[E0277]: `Rc<u8>` cannot be sent between threads safely"),
            &error("error[E0599]: `Rc<u8>` is not an iterator"),
        ),
        (
            &lint(
                "this `#[deprecated]` annotation has no effect",
                "`#[deny(useless_deprecated)]` on by default",
            ),
            &lint(
                "`#[deprecated]` attribute cannot be used on trait impl blocks",
                "`#[deny(useless_deprecated)]` on by default",
            ),
            &lint(
                "`#[deprecated]` is given twice",
                "`#[deny(unused_attributes)]` on by default",
            ),
        ),
        (
            &lint(
                "function is never used: `tune`",
                "`-D dead-code` implied by `-D warnings`",
            ),
            &lint(
                "function `tune` is never used",
                "`#[deny(dead_code)]` implied by `#[deny(warnings)]`",
            ),
            &lint(
                "function `fork` is never used",
                "`-D dead-code` implied by `-D warnings`",
            ),
        ),
    ]);
}

#[test]
fn rewording_by_another_c_compiler_or_python_keeps_the_signature() {
    check(&[
        (
            "a.c:1:19: error: implicit declaration of function ‘tune’ [-Werror=implicit-function-declaration]",
            "a.c:1:19: error: call to undeclared function 'tune'; ISO C99 and later do not support implicit function \
             declarations [-Wimplicit-function-declaration]",
            "a.c:1:19: error: unused function 'tune' [-Werror,-Wunused-function]",
        ),
        (
            "a.c:3:5: error: unknown type name 'uint'",
            "a.c:3:5: error: unknown type name ‘uint’; did you mean ‘int’?",
            "a.c:3:5: error: unknown type name 'sint'; did you mean 'int'?",
        ),
        (
            "NameError: name 'tun' is not defined",
            "NameError: name 'tun' is not defined. Did you mean: 'tune'?",
            "NameError: name 'tunes' is not defined. Did you mean: 'tune'?",
        ),
    ]);
}
