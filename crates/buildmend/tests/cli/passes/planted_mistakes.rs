//! Ordinary mistakes, planted in small new projects of each build system. None may pass that the plain build fails.
//!
//! `MISTAKES_SEED` picks other mistakes of each kind.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::support::Place;

/// Each kind of mistake has some lines of code to choose from.
struct Language {
    /// The file that they go into, and what that holds before and after them.
    file: (&'static str, &'static str, &'static str),
    typos: &'static [&'static str],
    wrong_types: &'static [&'static str],
    missing_includes: &'static [&'static str],
    warnings: &'static [&'static str],
    failing_asserts: &'static [&'static str],
}

const C: Language = Language {
    file: (
        "code.c",
        "#include <assert.h>\nint main(int count, char **words) {\n",
        "\nreturn count < 1 || !words; }\n",
    ),
    typos: &["count = FALSE;", "count = cuont;", "count = sqr(count);"],
    wrong_types: &[
        "char *name = count; count = !name;",
        "long *all = words; count = !all;",
    ],
    missing_includes: &[
        "uint8_t byte = 1; count = byte;",
        "count = strlen(*words);",
        "count = major(count);",
    ],
    warnings: &["int unused;", "if (count = 2) count = 1;"],
    failing_asserts: &["assert(count == 2);"],
};

const CXX: Language = Language {
    file: (
        "code.cc",
        "#include <cassert>\nint main(int count, char **words) {\n",
        "\nreturn count < 1 || !words; }\n",
    ),
    typos: &[
        "count = TRUE;",
        "count = cuont;",
        "register int kept = count; count = kept++ + nothing;",
    ],
    wrong_types: &[
        "const char *name = 'x'; count = !name;",
        "char bytes[] = {300}; count = *bytes;",
        "count = *words;",
    ],
    missing_includes: &[
        "uint8_t byte = 1; count = byte;",
        "std::vector<int> all;",
        "count = getpid();",
    ],
    warnings: &["int unused;", "if (count = 2) count = 1;"],
    failing_asserts: &["assert(count == 2);", "assert(words[1]);"],
};

const RUST: Language = Language {
    file: (
        "src/lib.rs",
        "#![deny(warnings)]\n#[test]\nfn works() {\n",
        "\n}\n",
    ),
    typos: &["prinln!();", "String::nwe();"],
    wrong_types: &["let _: u8 = 'x';"],
    missing_includes: &["HashMap::<u8, u8>::new();"],
    warnings: &["let unused = 1;"],
    failing_asserts: &["assert!(cfg!(windows));", "debug_assert!(cfg!(windows));"],
};

struct System {
    language: Language,
    /// `STRICT` stands for the flags that make warnings errors.
    files: &'static [(&'static str, &'static str)],
    /// Each breaks the first file, by putting its second text in place of its first.
    breakages: &'static [(&'static str, &'static str)],
    /// What a person would type, and the packages that it takes.
    plain: (&'static str, &'static [&'static str]),
    has_tests: bool,
}

/// One that was left behind by the move to another build system, and still works.
const STALE: [(&str, &str); 2] = [
    ("Makefile", "old: old.c\ncheck: old\n\t./old"),
    ("old.c", "int main(void) {}"),
];

fn choose<T: Copy>(all: &[T], salt: impl Hash) -> T {
    let mut hasher = DefaultHasher::new();
    (std::env::var("MISTAKES_SEED").unwrap_or_default(), salt).hash(&mut hasher);
    all[hasher.finish() as usize % all.len()]
}

fn none_passes(system: &System) {
    let System {
        language,
        files,
        breakages,
        plain: (command, packages),
        has_tests,
    } = system;
    let place = Place::new();
    let build = |name: &str, line: &str, (old, new): (&str, &str)| {
        // C's compilers only warn of most of its mistakes.
        let is_strict = name == "warning" || language.file.0.ends_with(".c");
        for (number, (file, text)) in files.iter().enumerate() {
            let text = if number == 0 {
                text.replacen(old, new, 1)
            } else {
                (*text).into()
            };
            let text = text.replace("STRICT", if is_strict { "-Wall -Werror" } else { "-g" });
            place.write(&[(&format!("{name}/{file}"), &text)]);
        }
        let (file, start, end) = language.file;
        place.write(&[(&format!("{name}/{file}"), &format!("{start}{line}{end}"))]);

        let packages: Vec<String> = packages
            .iter()
            .map(|package| format!("--add-package={package}"))
            .collect();
        let mut plain = vec![name, "--no-cache", "--no-repair", "--command", command];
        plain.extend(packages.iter().map(String::as_str));
        let mode = if *has_tests {
            "--mode=test"
        } else {
            "--mode=build"
        };
        let repaired = place.build(&[name, "--no-cache", mode]);
        let is_sound = name == "sound";
        // Only a pass can be false.
        if repaired.code == 1 && !is_sound {
            return;
        }
        let plain = place.build(&plain);
        let expected = i32::from(!is_sound);
        assert_eq!(
            (plain.code, repaired.code),
            (expected, expected),
            "{name}: {line}{new}\n{}{}",
            plain.stderr,
            repaired.stderr
        );
    };
    build("sound", "", ("", ""));
    let mut kinds = vec![
        ("typo", language.typos),
        ("wrong-type", language.wrong_types),
        ("missing-include", language.missing_includes),
        ("warning", language.warnings),
    ];
    if *has_tests {
        kinds.push(("failing-assert", language.failing_asserts));
    }
    for (name, lines) in kinds {
        build(name, choose(lines, (command, name)), ("", ""));
    }
    build("broken-build-file", "", choose(breakages, command));
}

#[test]
fn make() {
    none_passes(&System {
        language: CXX,
        files: &[(
            "Makefile",
            "code: code.cc\n\t$(CXX) STRICT -o code code.cc\ncheck: code\n\t./code",
        )],
        breakages: &[("\t$(CXX)", "  $(CXX)"), ("code: code.cc", "code: cdoe.cc")],
        plain: ("make check", &[]),
        has_tests: true,
    });
}

#[test]
fn cmake() {
    const LISTS: &str = "cmake_minimum_required(VERSION 3.16)\nproject(p CXX)\nadd_executable(code code.cc)\n\
        target_compile_options(code PRIVATE STRICT)\nenable_testing()\nadd_test(NAME code COMMAND code)";
    none_passes(&System {
        language: CXX,
        files: &[("CMakeLists.txt", LISTS), STALE[0], STALE[1]],
        breakages: &[
            ("code.cc)", "code.cc"),
            ("code.cc", "cdoe.cc"),
            ("enable_testing", "enable_tests"),
        ],
        plain: (
            "cmake -B build . && cmake --build build && ctest --test-dir build",
            &[],
        ),
        has_tests: true,
    });
}

#[test]
fn meson() {
    const BUILD: &str = "project('p', 'cpp')\ntest('code', executable('code', 'code.cc', cpp_args: 'STRICT'.split()))";
    none_passes(&System {
        language: CXX,
        files: &[("meson.build", BUILD), STALE[0], STALE[1]],
        breakages: &[("cpp_args", "cxx_args"), ("'code.cc'", "'code.cc")],
        plain: ("meson setup build && meson test -C build", &[]),
        has_tests: true,
    });
}

#[test]
fn autotools() {
    const CONFIGURE: &str = "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    none_passes(&System {
        language: C,
        files: &[
            (
                "Makefile.am",
                "bin_PROGRAMS = code\nAM_CFLAGS = STRICT\nTESTS = code\n",
            ),
            ("configure.ac", CONFIGURE),
        ],
        breakages: &[
            ("AM_CFLAGS", "code_SOURCES = cdoe.c\nAM_CFLAGS"),
            ("TESTS", "if NEVER_DEFINED\nTESTS"),
        ],
        plain: (
            "autoreconf -i && ./configure && make check",
            &["debian:autoconf", "debian:automake"],
        ),
        has_tests: true,
    });
}

#[test]
fn qmake() {
    none_passes(&System {
        language: CXX,
        files: &[(
            "p.pro",
            "CONFIG -= qt\nCONFIG += testcase\nSOURCES = code.cc\nQMAKE_CXXFLAGS += STRICT\n",
        )],
        breakages: &[("code.cc", "cdoe.cc")],
        plain: (
            "/usr/lib/qt5/bin/qmake && make check",
            &["debian:qt5-qmake"],
        ),
        has_tests: true,
    });
}

#[test]
fn scons() {
    none_passes(&System {
        language: CXX,
        files: &[("SConstruct", "Program('code.cc', CXXFLAGS='STRICT')")],
        breakages: &[("Program", "Programme"), ("code.cc", "cdoe.cc")],
        plain: ("scons", &[]),
        has_tests: false,
    });
}

#[test]
fn waf() {
    const SCRIPT: &str = "def options(c): c.load('compiler_c')\ndef configure(c): c.load('compiler_c')\n\
        def build(c): c.program(source='code.c', target='code', cflags='STRICT')";
    none_passes(&System {
        language: C,
        files: &[("wscript", SCRIPT)],
        breakages: &[("def build(c):", "def build(c)"), ("code.c", "cdoe.c")],
        plain: (
            "cp $(command -v waf) waf && python3 waf configure build",
            &["conda-forge:waf"],
        ),
        has_tests: false,
    });
}

#[test]
fn imake() {
    const IMAKEFILE: &str = "CDEBUGFLAGS = STRICT -Wno-cpp\nAllTarget(code)\nNormalProgramTarget(code,code.o,,,)\nSRCS = code.c\nDependTarget()\n";
    none_passes(&System {
        language: C,
        files: &[("Imakefile", IMAKEFILE)],
        breakages: &[("code.o", "cdoe.o")],
        plain: ("xmkmf -a && make", &["debian:xutils-dev"]),
        has_tests: false,
    });
}

#[test]
fn makemaker() {
    const SCRIPT: &str = "use ExtUtils::MakeMaker; WriteMakefile(NAME => 'P', VERSION => 1, OBJECT => 'code.o', OPTIMIZE => 'STRICT');";
    none_passes(&System {
        language: C,
        files: &[("Makefile.PL", SCRIPT)],
        breakages: &[("code.o", "cdoe.o"), ("');", "';")],
        plain: ("perl Makefile.PL && make", &[]),
        has_tests: false,
    });
}

#[test]
fn script() {
    none_passes(&System {
        language: C,
        files: &[("build.sh", "#!/bin/sh\ncc STRICT -o code code.c")],
        breakages: &[("code.c", "code.c code.c"), ("code.c", "cdoe.c")],
        plain: ("./build.sh", &[]),
        has_tests: false,
    });
}

#[test]
fn cargo() {
    none_passes(&System {
        language: RUST,
        files: &[(
            "Cargo.toml",
            "[package]\nname = 'p'\nedition = '2021'\n[lib]\npath = 'src/lib.rs'\ndoctest = false",
        )],
        breakages: &[("src/lib.rs", "src/lbi.rs")],
        plain: ("cargo test", &[]),
        has_tests: true,
    });
}

#[test]
fn python() {
    const SETUP: &str = "from setuptools import Extension, setup\nsetup(name='p', version='1', py_modules=[], \
        ext_modules=[Extension('p', ['code.c', 'module.c'], extra_compile_args='STRICT -UNDEBUG'.split())])";
    const MODULE: &str = "#include <Python.h>\nstatic PyModuleDef module = {PyModuleDef_HEAD_INIT, \"p\"};\n\
        PyMODINIT_FUNC PyInit_p(void) { return PyModule_Create(&module); }";
    const TEST: &str =
        "import ctypes, p\ndef test_main():\n    assert ctypes.CDLL(p.__file__).main(1, b'p') == 0";
    const PLAIN: &str = "/usr/bin/python3 setup.py build_ext -i && /usr/bin/python3 -c 'import test_p; test_p.test_main()'";
    none_passes(&System {
        language: C,
        files: &[
            ("setup.py", SETUP),
            ("module.c", MODULE),
            ("test_p.py", TEST),
        ],
        breakages: &[
            ("code.c", "cdoe.c"),
            ("Extension, setup", "Extention, setup"),
        ],
        plain: (PLAIN, &["debian:python3-setuptools", "debian:python3-dev"]),
        has_tests: true,
    });
}
