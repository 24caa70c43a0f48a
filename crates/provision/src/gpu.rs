//! This machine's NVIDIA GPUs: what they are, and the devices and libraries that `--gpu` shows a build.

mod libraries;

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use buildmend_host::{files, programs};
use buildmend_model::{Base, Error, Event, Reporter, Result, names};
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};

use self::libraries::{IN_A_CONTAINER, Libraries};
use crate::Environment;
use crate::cuda::Release;

const AT: &str = "/buildmend/driver";
/// Under WSL2 there is one device for all GPUs, and the libraries load the rest of the driver from this folder.
const WSL_DEVICE: &str = "dxg";
const WSL_FOLDER: &str = "usr/lib/wsl";
/// The driver's library reads these to learn that its modules are loaded, and which memory is near a device.
const OF_THE_KERNEL: [&str; 5] = [
    "module/nvidia",
    "module/nvidia_uvm",
    "devices/system/cpu",
    "devices/system/memory",
    "devices/system/node",
];

#[derive(Debug, Clone)]
pub(crate) struct Driver {
    mounts: Vec<Mount>,
}

/// A line for each of this machine's NVIDIA GPUs, with these `fields` between commas. None if there is no driver to ask.
pub fn query(fields: &str) -> Option<Vec<String>> {
    let mut command = Command::new(nvidia_smi()?);
    command
        .args([&format!("--query-gpu={fields}"), "--format=csv,noheader"])
        .current_dir("/")
        .stdin(Stdio::null());
    if command
        .get_program()
        .as_encoded_bytes()
        .starts_with(IN_A_CONTAINER.as_bytes())
    {
        // The loader may not know of its libraries either.
        command.env(
            "LD_LIBRARY_PATH",
            format!("{IN_A_CONTAINER}/lib64:{IN_A_CONTAINER}/lib"),
        );
    }
    let output = command
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(
        String::from_utf8_lossy(&output.stdout)
            .trim()
            .lines()
            .map(|line| line.trim().into())
            .collect(),
    )
}

fn nvidia_smi() -> Option<Utf8PathBuf> {
    let mounted = Utf8Path::new(IN_A_CONTAINER).join("bin/nvidia-smi");
    programs::find("nvidia-smi").or_else(|| mounted.is_file().then_some(mounted))
}

/// The models of this machine's GPUs.
pub fn models() -> Vec<String> {
    query("name").unwrap_or_default()
}

pub(crate) fn driver_version() -> Option<String> {
    query("driver_version")?.into_iter().next()
}

/// The newest CUDA that the driver's library says it runs. With forward compatibility, that is newer than the kernel's module.
pub(crate) fn newest_cuda() -> Option<Release> {
    static NEWEST: LazyLock<Option<Release>> =
        LazyLock::new(|| Libraries::of_this_machine().newest_cuda());
    *NEWEST
}

/// The compute capabilities of this machine's NVIDIA GPUs, without the dot, the oldest first.
pub fn compute_capabilities() -> Vec<String> {
    let listing = query("compute_cap").unwrap_or_default();
    let archs: BTreeSet<u16> = listing
        .iter()
        .filter_map(|each| each.replace('.', "").parse().ok())
        .collect();
    archs
        .iter()
        .map(ToString::to_string)
        .filter(|arch| names::is_cuda_arch(arch))
        .collect()
}

impl Driver {
    pub(crate) fn of_this_machine(base: &Base, reporter: &Reporter) -> Result<Self> {
        let has = |device: &str| Utf8Path::new("/dev").join(device).exists();
        if has("nvidiactl") && !has("nvidia-uvm") {
            // CUDA has this program make the device on first use, which it cannot do from a sandbox.
            programs::find("nvidia-modprobe")
                .and_then(|program| programs::ask(program, &["-u", "-c=0"]));
            if !has("nvidia-uvm") {
                let notice = "/dev/nvidia-uvm is missing, so no kernel can run: make it with `nvidia-modprobe -u -c=0`";
                reporter.send(Event::Notice(notice));
            }
        }
        if !has("nvidiactl") && has(WSL_DEVICE) && *base != Base::Host {
            return Err(Error::input(
                format!("--gpu: under WSL2, the base {base} cannot use the GPU driver"),
                "use --base host",
            ));
        }
        Self::found("/".into(), &Libraries::of_this_machine(), nvidia_smi())
    }

    fn found(root: &Utf8Path, libraries: &Libraries, smi: Option<Utf8PathBuf>) -> Result<Self> {
        let mut devices = files::names_in(&root.join("dev"));
        devices.retain(|name| name.starts_with("nvidia") && name != "nvidia-modeset");
        let is_wsl = root.join("dev").join(WSL_DEVICE).exists() && root.join(WSL_FOLDER).is_dir();
        devices.extend(is_wsl.then(|| WSL_DEVICE.into()));
        if !is_wsl && !devices.iter().any(|name| name == "nvidiactl") {
            let hint = "load NVIDIA's driver, or start the container with its GPUs; compiling needs no --gpu";
            return Err(Error::machine(
                "--gpu: this machine has no NVIDIA GPU (/dev/nvidiactl is missing)",
                hint,
            ));
        }
        if libraries.cuda().is_none() {
            let hint = "install the driver's libraries, and run `sudo ldconfig` or put their folder on LD_LIBRARY_PATH";
            return Err(Error::machine(
                "--gpu: cannot find the driver's library, libcuda.so.1",
                hint,
            ));
        }
        let device = |name| Mount::Device {
            from: root.join("dev").join(name),
            at: Utf8Path::new("/dev").join(name),
        };
        let mut mounts: Vec<Mount> = devices.iter().map(device).collect();
        mounts.extend(
            libraries
                .iter()
                .map(|(name, file)| Mount::read_only(file, format!("{AT}/lib/{name}"))),
        );
        mounts.extend(smi.map(|smi| Mount::read_only(smi, format!("{AT}/bin/nvidia-smi"))));
        // Its folders are mounts of their own.
        mounts.extend(
            is_wsl.then(|| Mount::read_only(root.join(WSL_FOLDER), format!("/{WSL_FOLDER}"))),
        );
        let of_the_kernel = OF_THE_KERNEL
            .iter()
            .map(|name| Utf8Path::new("sys").join(name));
        mounts
            .extend(of_the_kernel.filter_map(|path| {
                Mount::mirror(&root.join(&path), Utf8Path::new("/").join(path))
            }));
        Ok(Self { mounts })
    }

    /// The driver comes first on the loader's path, before any stub that was only meant for linking.
    pub(crate) fn add_to(&self, environment: &mut Environment) {
        environment.mounts.extend_from_slice(&self.mounts);
        environment.prepend("LD_LIBRARY_PATH", &format!("{AT}/lib"));
        environment.prepend("PATH", &format!("{AT}/bin"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CACHE: &str = "5 libs found in cache `/etc/ld.so.cache'
        libz.so.1 (libc6,x86-64) => /lib/libz.so.1
        libnvidia-ml.so.1 (libc6) => /lib32/libnvidia-ml.so.1
        libnvidia-ml.so.1 (libc6,x86-64) => /lib/libnvidia-ml.so.1
        libcudart.so.12 (libc6,x86-64) => /cuda/libcudart.so.12
        libcuda.so.1 (libc6,x86-64) => /cuda/stubs/libcuda.so.1
        libcuda.so.1 (libc6,x86-64) => /lib/libcuda.so.1
        libcuda.so.1 (libc6,x86-64) => /old/libcuda.so.1";

    #[test]
    fn only_the_drivers_own_devices_and_libraries_are_shown() {
        let folder = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(folder.path()).unwrap();
        assert!(
            Driver::found(root, &Libraries::found(root, "", CACHE), None)
                .unwrap_err()
                .to_string()
                .contains("no NVIDIA GPU")
        );
        for name in ["sda", "nvidia0", "nvidiactl", "nvidia-modeset"] {
            files::write_whole(&root.join("dev").join(name), "").unwrap();
        }
        assert!(
            Driver::found(root, &Libraries::found(root, "", ""), None)
                .unwrap_err()
                .to_string()
                .contains("libcuda.so.1")
        );

        let mut environment = Environment::sealed(Vec::new());
        environment.set("LD_LIBRARY_PATH", "/stubs");
        Driver::found(root, &Libraries::found(root, "", CACHE), None)
            .unwrap()
            .add_to(&mut environment);
        let device = |name: &str| Mount::Device {
            from: root.join(name),
            at: format!("/{name}").into(),
        };
        let library =
            |name: &str| Mount::read_only(format!("/lib/{name}"), format!("{AT}/lib/{name}"));
        let expected = [
            device("dev/nvidia0"),
            device("dev/nvidiactl"),
            library("libcuda.so.1"),
            library("libnvidia-ml.so.1"),
        ];
        assert_eq!(environment.mounts, expected);
        assert_eq!(
            environment.variables["LD_LIBRARY_PATH"],
            "/buildmend/driver/lib:/stubs"
        );
    }

    #[test]
    fn wsl_has_one_device_and_a_folder_of_drivers_and_the_video_libraries_come_along() {
        let folder = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(folder.path()).unwrap();
        for name in ["dev/dxg", "usr/lib/wsl/drivers/a"] {
            files::write_whole(&root.join(name), "").unwrap();
        }
        let cache = ["libcuda.so.1", "libnvcuvid.so.1", "libnvoptix.so.1"]
            .map(|name| format!("{name} (64) => /{name}"));
        let driver =
            Driver::found(root, &Libraries::found(root, "", &cache.join("\n")), None).unwrap();
        let shown = Vec::from_iter(
            driver
                .mounts
                .iter()
                .map(|mount| mount.at().file_name().unwrap()),
        );
        assert_eq!(
            shown,
            [
                "dxg",
                "libcuda.so.1",
                "libnvcuvid.so.1",
                "libnvoptix.so.1",
                "wsl"
            ]
        );
    }
}
