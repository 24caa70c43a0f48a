//! One toolkit where projects look for it, in the release that suits. Scripts play the driver, and there is no GPU.

use serde_json::Value;

use crate::support::{BOOKWORM, Place, bubblewrap, each, first_cause, id};

pub(crate) const KERNEL: &str =
    "__global__ void clear(float *x) { *x = 0; }\nint main() { return 0; }\n";

fn release(record: &Value) -> (&str, &str) {
    (
        record["setup"]["cuda"]["release"].as_str().unwrap(),
        record["setup"]["cuda"]["why"].as_str().unwrap(),
    )
}

/// With a project `header` that needs only the smallest part of a toolkit.
fn machine_with(driver: &str, gpus: &str) -> Place {
    let place = Place::new();
    let smi = format!(
        "#!/bin/sh\ncase $1 in *driver_version) echo {driver} ;; *compute_cap) printf '%s\\n' {gpus} ;; esac\n"
    );
    place
        .write(&[("bin/nvidia-smi", &smi)])
        .script_project("header", "echo '#include <cuda.h>' >a.c; cc -c a.c");
    let bin = place.path("bin");
    place.with_programs_of(&bin)
}

#[test]
fn the_toolkit_is_in_the_usual_place_with_its_stubs_and_also_in_the_users_shell() {
    needs_namespaces!();
    let place = Place::new();
    let makefile = "KIT = /usr/local/cuda\na: a.cu\n\t$(KIT)/bin/nvcc -o $@ $< -L$(KIT)/lib64 -L$(KIT)/lib64/stubs -lcuda\n\
        \ttest $$CUDA_HOME$$CUDA_PATH$$CUDAToolkit_ROOT = $(KIT)$(KIT)$(KIT) -a -d /usr/local/share\n";
    place.write(&[
        ("usual/Makefile", makefile),
        (
            "usual/a.cu",
            "#include <cuda.h>\nint main() { return cuInit(0); }\n",
        ),
    ]);
    let record = place.build(&["usual", BOOKWORM, "--no-cache"]).passed();
    assert_eq!(
        (each(&record["rounds"], "outcome"), &record["features_off"]),
        (vec!["failed", "passed"], &Value::Array(vec![]))
    );
    assert!(
        record["work"]["used"]
            .as_array()
            .unwrap()
            .contains(&"cuda".into())
    );
    assert!(!each(&record["packages"], "name").contains(&"libcublas"));

    let script = r#"test -e "$CUDA_HOME/lib64/stubs/libcuda.so"; nvcc usual/a.cu -lcuda"#;
    place
        .shell(&format!(
            r#"eval "$("$BUILDMEND" env {})"; {script}"#,
            id(&record)
        ))
        .exits(0);
    let dockerfile = place
        .run(&["export", id(&record), "--as=dockerfile"])
        .exits(0)
        .stdout;
    for line in [
        r#"ENV CUDA_HOME="/opt/build-fixes/env/cuda""#,
        "ln -sfT /opt/build-fixes/env/cuda /usr/local/cuda",
    ] {
        assert!(dockerfile.contains(line), "{dockerfile}");
    }
}

#[test]
fn cmake_finds_the_drivers_stub_and_one_round_brings_each_library_that_is_linked() {
    needs_namespaces!();
    let place = Place::new();
    let lists = "cmake_minimum_required(VERSION 3.24)\nproject(a CXX)\nfind_package(CUDAToolkit REQUIRED)\n\
        add_executable(a a.cpp)\ntarget_link_libraries(a CUDA::cuda_driver)";
    place.write(&[
        ("a/CMakeLists.txt", lists),
        (
            "a/a.cpp",
            "#include <cuda.h>\nint main() { return cuInit(0); }",
        ),
    ]);
    assert_eq!(
        each(
            &place.build(&["a", BOOKWORM, "--no-cache"]).passed()["rounds"],
            "outcome"
        ),
        ["failed", "passed"]
    );

    let source =
        "#include <cuda.h>\n#include <nvml.h>\nint main() { return cuInit(0) + nvmlInit(); }";
    place.write(&[
        ("b/Makefile", "b: b.c\n\tcc -o b b.c -lcuda -lnvidia-ml"),
        ("b/b.c", source),
    ]);
    assert_eq!(
        each(
            &place.build(&["b", BOOKWORM, "--no-cache"]).passed()["rounds"],
            "outcome"
        ),
        ["failed", "passed"]
    );
}

#[test]
fn the_driver_and_the_gpus_bound_the_release_and_the_record_says_which_decided() {
    let build = |driver, gpus, options: &[&str]| {
        machine_with(driver, gpus).build(&[&["header", "--no-cache"], options].concat())
    };
    assert_eq!(
        release(&build("550.54", "8.6", &[]).passed()),
        ("12.4", "the newest that suits this machine's driver 550.54")
    );
    assert_eq!(
        release(&build("595.1", "7.0", &[]).passed()),
        ("12.9", "the newest that suits compute capability 7.0")
    );

    // A GPU that the driver's own release does not know takes a later one of the same major version.
    let record = build("550.54", "8.6", &["--cuda-arch=120"]).passed();
    assert_eq!(release(&record).0, "12.9");
    let record = build("575.51", "12.0 8.6 12.0", &[]).passed();
    assert_eq!(
        (release(&record).0, &record["rounds"][1]["env"]["CUDAARCHS"]),
        ("12.9", &"86;120".into())
    );

    let record = build("470.1", "8.6", &[]).failed();
    assert!(
        record["notes"][0]
            .as_str()
            .unwrap()
            .contains("suits this machine's driver 470.1 (up to 11.x)"),
        "{record}"
    );
}

#[test]
fn a_pin_that_cannot_be_met_is_refused_in_one_line() {
    let place = machine_with("550.54", "8.6");
    let driver = "no release of CUDA suits both the pin cuda=13.2 and this machine's driver 550.54 (up to 12.x)";
    place
        .build(&["header", "--toolchain=cuda=13.2"])
        .refused(2, driver);
    place
        .build(&["header", "--toolchain=cuda=13.2", "--cuda-arch=70"])
        .refused(2, "compute capability 7.0 (up to 12.x)");
    place
        .build(&["header", "--toolchain=cuda=11.8"])
        .refused(2, "cannot supply cuda=11.8: it has releases from 12.0 to");
}

#[test]
fn the_users_torch_bounds_the_release() {
    let place = Place::new();
    place.shell("python3 -m venv --without-pip ml; mkdir -p ml/lib/$(ls ml/lib)/site-packages/torch; cd ml/lib/*/site-packages/torch
        touch __init__.py; echo \"cuda: str = '12.4'\" >version.py").exits(0);
    let script = "import os, shutil, setuptools\nassert shutil.which('ninja')\nassert os.system('cc -c a.c') == 0\nsetuptools.setup(name='a', version='1')";
    place.write(&[("ext/setup.py", script), ("ext/a.c", "#include <cuda.h>")]);
    let record = place
        .build(&["ext", "--python=ml", "--no-cache", "--until=build"])
        .passed();
    assert_eq!(release(&record), ("12.4", "which matches your torch's"));
}

#[test]
fn an_architecture_that_the_project_names_itself_brings_a_release_that_has_it() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("old/Makefile", "a: a.cu\n\tnvcc -arch=sm_70 -o $@ $<"),
        ("old/a.cu", KERNEL),
    ]);
    let record = place.build(&["old", BOOKWORM, "--no-cache"]).passed();
    assert_eq!(first_cause(&record["rounds"][1]).0, "unsupported-arch");
    assert_eq!(
        release(&record),
        ("12.9", "the newest that suits the project")
    );
}

#[test]
fn code_that_uses_what_a_major_release_dropped_gets_the_one_before() {
    needs_namespaces!();
    let place = Place::new();
    let source = "int main() { cudaDeviceProp gpu{}; return gpu.clockRate; }";
    place.write(&[
        ("old/Makefile", "a: a.cu\n\tnvcc -o $@ $<"),
        ("old/a.cu", source),
    ]);
    assert_eq!(
        release(
            &place
                .build(&["old", BOOKWORM, "--no-cache", "--with=cuda"])
                .passed()
        )
        .0,
        "12.9"
    );
    place.write(&[
        ("typo/Makefile", "a: a.cu\n\tnvcc -o $@ $<"),
        ("typo/a.cu", "int main() { return zero; }"),
    ]);
    assert_eq!(
        each(
            &place
                .build(&["typo", BOOKWORM, "--no-cache", "--with=cuda"])
                .failed()["rounds"],
            "outcome"
        ),
        ["failed"]
    );
}

#[test]
fn a_machine_with_its_own_tools_builds_offline_from_an_empty_home_unless_its_toolkit_does_not_suit()
{
    needs_namespaces!();
    let place = machine_with("550.54", "8.6");
    let tools = place.tools(&["cmake=3", "ninja"]);
    let lists = "cmake_minimum_required(VERSION 3.21)\nproject(a C)\nfind_program(NVCC nvcc REQUIRED)\nadd_executable(a a.c)";
    place.write(&[
        ("a/CMakeLists.txt", lists),
        ("a/a.c", "#include <cuda.h>\nint main() { return OWN; }"),
    ]);
    place
        .shell(&format!(
            "cp -al '{}/..' local; mkdir local/cuda",
            tools.display()
        ))
        .exits(0);
    let build = |release: &str| {
        let nvcc =
            format!("#!/bin/sh\necho 'Cuda compilation tools, release {release}, V{release}.1'");
        place.write(&[
            ("local/cuda/bin/nvcc", &nvcc),
            ("local/cuda/include/cuda.h", "#define OWN 0"),
        ]);
        let folder = bubblewrap().display();
        place.shell(&format!(
            r#"PATH=$PATH:'{folder}' BUILDMEND_HOME=$PWD/empty '{folder}/bwrap' --dev-bind / / --bind local /usr/local \
                "$BUILDMEND" --json --offline build a --no-cache --no-repair"#
        ))
    };
    let record = build("12.2").passed();
    assert_eq!(
        (release(&record), &record["setup"]["layers"]),
        (("12.2", "the base's own"), &serde_json::json!({}))
    );
    assert!(
        record["setup"]["toolchains"]["cmake"]
            .as_str()
            .unwrap()
            .starts_with("3.")
    );

    let ran = build("13.0").exits(1);
    assert!(
        ran.stderr.contains(
            "the base's CUDA 13.0 is not used, as it does not suit this machine's driver"
        ),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_variable_that_steers_builds_is_not_dropped_in_silence() {
    let place = Place::new()
        .with("CMAKE_ARGS", "-DA=1")
        .with("FORCE_CUDA", "1");
    let ran = place
        .script_project("a", "")
        .run(&["build", "a", "--no-cache", "--env=FORCE_CUDA=1"])
        .exits(0);
    assert!(
        ran.stderr.contains(r#"--env CMAKE_ARGS="$CMAKE_ARGS""#)
            && !ran.stderr.contains("FORCE_CUDA"),
        "{}",
        ran.stderr
    );
}
