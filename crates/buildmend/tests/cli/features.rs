//! Features that a build switched off, and `--with`.

use crate::cuda::KERNEL;
use crate::support::{BOOKWORM, Place, each, first_cause, id, last_round};

const PLAIN: &str = "int main(void) { return 0; }\n";

#[test]
fn optional_gpu_code_is_listed_as_off_and_an_option_for_gpus_makes_it_required() {
    needs_namespaces!();
    let place = Place::new();
    let makefile = "NVCC := $(shell command -v nvcc)\nall: cpu $(if $(NVCC),gpu)\ngpu: gpu.cu\n\t$(NVCC) -o $@ $<\n";
    place.write(&[
        ("a/Makefile", makefile),
        ("a/cpu.c", PLAIN),
        ("a/gpu.cu", KERNEL),
    ]);
    let build = |options: &[&str]| place.build(&[&["a", BOOKWORM, "--no-cache"], options].concat());
    let record = build(&[]).passed();
    assert_eq!(each(&record["features_off"], "name"), ["cuda"]);
    let line = record["features_off"][0]["line"].as_u64().unwrap() as usize;
    assert!(
        place
            .log(&record)
            .lines()
            .nth(line - 1)
            .unwrap()
            .contains("nvcc compiled none of its code, such as gpu.cu")
    );
    assert!(
        place
            .run(&["show", id(&record)])
            .exits(0)
            .stdout
            .contains("--with cuda")
    );

    let record = build(&["--cuda-arch=90", "--no-repair"]).failed();
    assert_eq!(
        (&record["stopped"], first_cause(last_round(&record))),
        (&"feature-off".into(), ("feature-off", "cuda"))
    );

    let record = build(&["--with=cuda", "--out=out"]).passed();
    assert_eq!(
        (
            each(&record["rounds"], "outcome"),
            each(&record["features_off"], "name")
        ),
        (vec!["passed"], vec![])
    );
    assert!(place.path("out/cpu").is_file() && place.path("out/gpu").is_file());
}

#[test]
fn an_extension_that_asks_for_a_gpu_gets_its_own_switch_unless_the_user_has_set_that() {
    needs_namespaces!();
    let place = Place::new();
    let script = "import os, setuptools\nif os.getenv('FORCE_CUDA', '0') == '1' and os.getenv('A_FORCE_BUILD') == 'TRUE':\n    \
        assert os.system('nvcc -c a.cu') == 0\nsetuptools.setup(name='a', version='1')";
    place.write(&[("a/setup.py", script), ("a/a.cu", KERNEL)]);
    let build = |options: &[&str]| {
        place.build(
            &[
                &["a", BOOKWORM, "--no-cache", "--with=cuda", "--until=build"],
                options,
            ]
            .concat(),
        )
    };
    assert_eq!(build(&[]).passed()["env"]["FORCE_CUDA"], "1");
    assert_eq!(
        build(&["--env=FORCE_CUDA=0"]).failed()["stopped"],
        "feature-off"
    );
}

#[test]
fn a_library_that_is_probed_for_in_silence_is_listed_and_then_supplied() {
    needs_namespaces!();
    let place = Place::new();
    let makefile = "LIBS := $(shell pkg-config --libs dotconf cocoa 2>/dev/null || pkg-config --libs dotconf 2>/dev/null)\n\
        a: a.c\n\t@echo 'checking for windows.h... no'\n\tcc -o a a.c $(LIBS)\n";
    place.write(&[("a/Makefile", makefile), ("a/a.c", PLAIN)]);
    let record = place
        .build(&["a", BOOKWORM, "--no-cache", "--add-package=debian:pkgconf"])
        .passed();
    assert_eq!(each(&record["features_off"], "name"), ["dotconf"]);

    let record = place
        .build(&["a", BOOKWORM, "--no-cache", "--with=dotconf"])
        .passed();
    assert!(
        each(&record["fixes"], "name").contains(&"libdotconf-dev")
            && each(&record["features_off"], "name").is_empty()
    );
}

#[test]
fn a_feature_gets_its_option_and_its_library_and_the_export_has_both() {
    needs_namespaces!();
    let place = Place::new();
    let lists = "cmake_minimum_required(VERSION 3.21)\nproject(a C)\noption(A_WITH_BZIP2 \"pack\" OFF)\nadd_executable(a a.c)\n\
        if(A_WITH_BZIP2)\n find_package(BZip2)\nendif()\nif(BZIP2_FOUND)\n target_link_libraries(a BZip2::BZip2)\nendif()";
    place.write(&[("a/CMakeLists.txt", lists), ("a/a.c", PLAIN)]);
    let record = place
        .build(&["a", BOOKWORM, "--no-cache", "--with=BZip2"])
        .passed();
    assert_eq!(
        each(&record["fixes"], "name"),
        ["-DA_WITH_BZIP2=ON", "libbz2-dev"]
    );
    assert!(
        place
            .run(&["export", id(&record), "--as=dockerfile"])
            .exits(0)
            .stdout
            .contains("-DA_WITH_BZIP2=ON")
    );
    place
        .run(&["replay", id(&record), "--json", "--no-cache"])
        .passed();
}

#[test]
fn a_feature_that_the_project_does_not_have_is_no_pass() {
    needs_namespaces!();
    let place = Place::new();
    let record = place
        .compiling_project("a", "")
        .build(&["a", BOOKWORM, "--no-cache", "--with=nosuchthing"])
        .failed();
    assert_eq!(
        (&record["stopped"], each(&record["features_off"], "name")),
        (&"feature-off".into(), vec!["nosuchthing"])
    );
    place
        .build(&["a", "--with=$(id)"])
        .refused(2, "a feature is one word");
}
