//! What each build system is told, to build for another machine. It is all in packages, variables and arguments, which
//! the exports carry as they do any others.

use buildmend_model::{
    BuildSystem, Error, Fix, Mode, Origin, Platform, Request, Result, Stage, Step, Target,
};

use crate::emulation::emulator;

const CROSS_FILE: &str = "buildmend-cross.ini";

fn tool(target: Target, name: &str) -> String {
    // Only MinGW's compilers of this kind have `std::thread`.
    let is_a_compiler = ["gcc", "g++"].contains(&name);
    let kind = if target.is_windows() && is_a_compiler {
        "-posix"
    } else {
        ""
    };
    format!("{target}-{name}{kind}")
}

/// The variables by which make and configure scripts know the tools.
fn tools(target: Target) -> Vec<(&'static str, String)> {
    let mut all = vec![
        ("CC", "gcc"),
        ("CXX", "g++"),
        ("AR", "ar"),
        ("RANLIB", "ranlib"),
        ("STRIP", "strip"),
    ];
    if target.is_windows() {
        all.push(("WINDRES", "windres"));
    }
    Vec::from_iter(
        all.into_iter()
            .map(|(variable, name)| (variable, tool(target, name))),
    )
}

/// Adds the packages and the variables of its target, which the user's own variables override.
pub(crate) fn add_to(request: &mut Request, system: BuildSystem, platform: Platform) -> Result<()> {
    request
        .target
        .take_if(|target| !target.is_foreign_to(platform));
    let Some(target) = request.target else {
        return Ok(());
    };
    check(request, system, target)?;
    let mut packages = vec![
        format!("g++-{}", target.in_package_names()),
        "pkgconf".into(),
    ];
    if target.is_windows() {
        packages[0] += "-posix";
    }
    let mut variables = vec![("PKG_CONFIG_LIBDIR".to_owned(), pkg_config_folders(target))];
    if let Some(architecture) = target
        .debian_architecture()
        .filter(|_| request.mode == Mode::Test)
    {
        packages.extend(["qemu-user".into(), format!("libstdc++6:{architecture}")]);
    }
    if system == BuildSystem::Cargo {
        let name = target.rust_triple().replace('-', "_");
        let setting = |key: &str| format!("CARGO_TARGET_{}_{key}", name.to_uppercase());
        variables.extend([
            ("CARGO_BUILD_TARGET".into(), target.rust_triple()),
            ("PKG_CONFIG_ALLOW_CROSS".into(), "1".into()),
            (setting("LINKER"), tool(target, "gcc")),
            (format!("CC_{name}"), tool(target, "gcc")),
            (format!("CXX_{name}"), tool(target, "g++")),
        ]);
        variables.extend(emulator(target).map(|program| (setting("RUNNER"), program)));
        request.cargo.target = Some(target.rust_triple());
    } else {
        variables.extend(
            tools(target)
                .into_iter()
                .map(|(name, value)| (name.into(), value)),
        );
        variables.push(("CC_FOR_BUILD".into(), "cc".into()));
    }
    let packages = packages
        .iter()
        .map(|name| Fix::package(Origin::Debian, name, ""));
    let variables = variables.iter().map(|(name, value)| Fix::env(name, value));
    request.given.splice(0..0, packages.chain(variables));
    Ok(())
}

fn check(request: &Request, system: BuildSystem, target: Target) -> Result<()> {
    let (message, hint) = if system == BuildSystem::Python {
        (
            "a wheel is built only for this machine".into(),
            "leave --target out",
        )
    } else if target.is_windows() && request.mode == Mode::Test {
        (
            format!("programs for {target} cannot be run here"),
            "use --mode build",
        )
    } else if request.pinned_compiler().is_some() {
        (
            format!("the compiler for {target} is the base's, and cannot be pinned"),
            "choose it with --base",
        )
    } else {
        return Ok(());
    };
    Err(Error::input(message, hint))
}

fn pkg_config_folders(target: Target) -> String {
    if target.is_windows() {
        return format!("/usr/{target}/lib/pkgconfig");
    }
    format!(
        "/usr/lib/{}/pkgconfig:/usr/share/pkgconfig",
        target.multiarch()
    )
}

/// Those that go before the user's.
pub(crate) fn arguments(target: Target, system: BuildSystem) -> Vec<String> {
    match system {
        BuildSystem::Cmake => of_cmake(target),
        BuildSystem::Meson => vec![format!("--cross-file={CROSS_FILE}")],
        BuildSystem::Autotools => vec![format!("--host={target}")],
        // A Makefile's own `CC = gcc` overrides the environment.
        BuildSystem::Make => Vec::from_iter(
            tools(target)
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        ),
        _ => Vec::new(),
    }
}

fn of_cmake(target: Target) -> Vec<String> {
    let mut settings = vec![format!("SYSTEM_PROCESSOR={}", target.processor())];
    match emulator(target) {
        Some(program) => settings.extend([
            "SYSTEM_NAME=Linux".into(),
            format!("CROSSCOMPILING_EMULATOR={program}"),
        ]),
        None => {
            settings.extend([
                "SYSTEM_NAME=Windows".into(),
                format!("RC_COMPILER={}", tool(target, "windres")),
                format!("FIND_ROOT_PATH=/usr/{target}"),
            ]);
            settings.extend(
                ["LIBRARY", "INCLUDE", "PACKAGE"]
                    .map(|kind| format!("FIND_ROOT_PATH_MODE_{kind}=ONLY")),
            );
        }
    }
    Vec::from_iter(settings.iter().map(|setting| format!("-DCMAKE_{setting}")))
}

/// Meson takes a machine only from a file.
pub(crate) fn preparation(target: Target, system: BuildSystem) -> Option<Step> {
    if system != BuildSystem::Meson {
        return None;
    }
    let mut lines = vec!["[binaries]".to_owned()];
    for (key, name) in [
        ("c", "gcc"),
        ("cpp", "g++"),
        ("ar", "ar"),
        ("strip", "strip"),
        ("windres", "windres"),
    ] {
        lines.push(format!("{key} = '{}'", tool(target, name)));
    }
    // Its name has a hyphen from Meson 1.3 on, and the older one still serves.
    lines.push("pkgconfig = 'pkg-config'".into());
    lines.extend(emulator(target).map(|program| format!("exe_wrapper = '{program}'")));
    let family = target.processor().replace("i686", "x86");
    lines.extend([
        "[host_machine]".into(),
        format!(
            "system = '{}'",
            if target.is_windows() {
                "windows"
            } else {
                "linux"
            }
        ),
        format!("cpu_family = '{family}'"),
        format!("cpu = '{}'", target.processor()),
        "endian = 'little'".into(),
    ]);
    let script = format!(r#"printf '%s\n' "$@" >{CROSS_FILE}"#);
    Some(Step::new(Stage::Prepare, ["sh", "-c", &script, "sh"]).with(&lines))
}
