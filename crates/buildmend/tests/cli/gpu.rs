//! `--gpu`, on a stand-in machine: `/dev/zero` plays the device, and scripts play the driver's programs.

use crate::support::{Place, run};

#[test]
fn only_with_gpu_does_a_build_get_the_device_and_the_drivers_libraries() {
    needs_namespaces!();
    let place = Place::new();
    let loaders_cache =
        format!("#!/bin/sh\necho 'libcuda.so.1 (libc6,x86-64) => {}'\n", place.path("libcuda").display());
    place.write(&[("bin/ldconfig", &loaders_cache), ("bin/nvidia-smi", "#!/bin/sh\n"), ("libcuda", "the driver")]);
    place.script_project(
        "kernel",
        r#"head -c1 /dev/nvidiactl && grep driver "$LD_LIBRARY_PATH/libcuda.so.1" && nvidia-smi"#,
    );
    let bwrap = place.tools(&["bubblewrap"]).join("bwrap");
    let build = |devices: &[&str], options: &[&str]| {
        let mut machine = place.process(&bwrap);
        machine.env("PATH", format!("{}:{}", place.path("bin").display(), std::env::var("PATH").unwrap()));
        machine.args(["--bind", "/", "/", "--dev", "/dev"]).args(devices).arg(env!("CARGO_BIN_EXE_buildmend"));
        run(machine.args(["--json", "build", "kernel", "--no-cache", "--no-repair"]).args(options))
    };
    let device = ["--dev-bind", "/dev/zero", "/dev/nvidiactl"];
    build(&device, &["--gpu"]).passed();
    assert!(place.log(&build(&device, &[]).failed()).contains("/dev/nvidiactl"));
    build(&[], &["--gpu"]).refused(3, "has no NVIDIA GPU");
}
