//! `--gpu`, on a stand-in machine: `/dev/zero` plays the device, and scripts play the driver's programs.

use crate::support::{Place, bubblewrap, run};

#[test]
fn only_with_gpu_does_a_build_get_the_device_and_the_drivers_libraries() {
    needs_namespaces!();
    let place = Place::new();
    let loaders_cache = format!(
        "#!/bin/sh\necho 'libcuda.so.1 (libc6,x86-64) => {}'\n",
        place.path("libcuda").display()
    );
    place.write(&[
        ("bin/ldconfig", &loaders_cache),
        ("bin/nvidia-smi", "#!/bin/sh\n"),
        ("libcuda", "the driver"),
    ]);
    place.script_project(
        "kernel",
        r#"head -c1 /dev/nvidiactl && grep driver "$LD_LIBRARY_PATH/libcuda.so.1" && nvidia-smi"#,
    );
    let bwrap = place.tools(&["bubblewrap"]).join("bwrap");
    let build = |devices: &[&str], options: &[&str]| {
        let mut machine = place.process(&bwrap);
        machine.env(
            "PATH",
            format!(
                "{}:{}",
                place.path("bin").display(),
                std::env::var("PATH").unwrap()
            ),
        );
        machine
            .args(["--bind", "/", "/", "--dev", "/dev"])
            .args(devices)
            .arg(env!("CARGO_BIN_EXE_buildmend"));
        run(machine
            .args(["--json", "build", "kernel", "--no-cache", "--no-repair"])
            .args(options))
    };
    let device = ["--dev-bind", "/dev/zero", "/dev/nvidiactl"];
    build(&device, &["--gpu"]).passed();
    assert!(
        place
            .log(&build(&device, &[]).failed())
            .contains("/dev/nvidiactl")
    );
    build(&[], &["--gpu"]).refused(3, "has no NVIDIA GPU");
}

#[test]
fn the_driver_is_found_on_the_library_path_and_where_kubernetes_mounts_it() {
    needs_namespaces!();
    let place = Place::new();
    place.write(&[
        ("compat/libcuda.so.1", "of the path"),
        ("stubs/libcuda.so.1", "a stub"),
        ("nvidia/lib64/libcuda.so.1", "of the mount"),
        ("nvidia/bin/nvidia-smi", "#!/bin/sh\n"),
        ("bin/ldconfig", "#!/bin/sh\n"),
    ]);
    let (bin, stubs) = (place.path("bin"), place.path("stubs"));
    let place = place.with_programs_of(&bin);
    place.script_project(
        "kernel",
        r#"cat "$LD_LIBRARY_PATH/libcuda.so.1" && nvidia-smi"#,
    );
    for (folder, found) in [("compat", "of the path"), ("absent", "of the mount")] {
        let mut machine = place.process(bubblewrap().join("bwrap"));
        machine.env(
            "LD_LIBRARY_PATH",
            format!("{}:{}", stubs.display(), place.path(folder).display()),
        );
        machine.args([
            "--bind",
            "/",
            "/",
            "--dev",
            "/dev",
            "--dev-bind",
            "/dev/zero",
            "/dev/nvidiactl",
        ]);
        machine.args([
            "--tmpfs",
            "/usr/local",
            "--bind",
            "nvidia",
            "/usr/local/nvidia",
            env!("CARGO_BIN_EXE_buildmend"),
        ]);
        let record = run(machine.args([
            "--json",
            "build",
            "kernel",
            "--no-cache",
            "--no-repair",
            "--gpu",
        ]))
        .passed();
        assert!(place.log(&record).contains(found));
    }
}

#[test]
fn the_drivers_library_says_which_cuda_it_runs() {
    let place = Place::new();
    let smi =
        "#!/bin/sh\ncase $1 in *driver_version) echo 470.1 ;; *compute_cap) echo 8.0 ;; esac\n";
    let library = "int cuDriverGetVersion(int *version) { *version = 12040; return 0; }";
    place.write(&[("bin/nvidia-smi", smi), ("compat/cuda.c", library)]);
    place
        .shell("cc -shared -fPIC -o compat/libcuda.so.1 compat/cuda.c")
        .exits(0);
    let (bin, compat) = (place.path("bin"), place.path("compat"));
    let place = place.with_programs_of(&bin).with("LD_LIBRARY_PATH", compat);
    place.script_project("header", "echo '#include <cuda.h>' >a.c; cc -c a.c");
    assert_eq!(
        place.build(&["header", "--no-cache"]).passed()["setup"]["cuda"]["release"],
        "12.4"
    );
    place
        .build(&["header", "--toolchain=cuda=13.0"])
        .refused(2, "(up to 12.x)");
}
