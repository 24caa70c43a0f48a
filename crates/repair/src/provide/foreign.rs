//! A build for another machine gets that machine's libraries, and never this one's.

use buildmend_model::{Action, Fix, Origin, Target};
use buildmend_provision::SystemFile;

use crate::context::Context;
use crate::need::{Need, Offer};

/// In the names of packages that are for another machine as they are, or that come with its compiler.
const OF_A_COMPILER: [&str; 6] = [
    "libc6-dev",
    "lib32",
    "-cross",
    "mingw",
    "libstdc++",
    "linux-libc",
];

/// The headers that differ between machines. Under `-m32` they are all missing for one reason.
const OF_THE_C_LIBRARY: [&str; 4] = ["bits/", "sys/", "asm/", "gnu/"];

/// The machine that the failed command or check was for, if that is not this one.
pub(crate) fn target_of(context: &Context<'_>) -> Option<Target> {
    // Only this machine's compilers leave a command.
    if let Some(command) = &context.symptom.command {
        return command.is_for_32_bits.then_some(Target::I686);
    }
    let has_its_compiler = |target: &Target| {
        let package = format!("gcc-{}", target.in_package_names());
        let is_added = context
            .observation
            .packages
            .iter()
            .any(|name| name.starts_with(&package));
        let has_run = ["/usr/bin/{}-g", "/usr/lib/gcc-cross/{}/"]
            .iter()
            .any(|path| context.log().contains(&path.replace("{}", target.triple())));
        target.is_foreign_to(context.facts.platform) && (is_added || has_run)
    };
    context
        .facts
        .target
        .or_else(|| Target::ALL.into_iter().find(has_its_compiler))
}

/// `offer` for the machine that `need` is of. None if that machine has no such thing.
pub(crate) fn for_the_target(
    mut offer: Offer,
    need: &Need,
    context: &Context<'_>,
) -> Option<Offer> {
    // A program runs on this one, whatever it builds for.
    let is_a_tool = matches!(need.file(), Some(SystemFile::Program(name)) if !name.ends_with("-config") || name == "pkg-config");
    let Some(target) = target_of(context).filter(|_| !is_a_tool) else {
        return Some(offer);
    };
    if let (Some(SystemFile::Header(name)), Some(command)) = (need.file(), &context.symptom.command)
        && OF_THE_C_LIBRARY.iter().any(|start| name.starts_with(start))
    {
        let compiler = if command.is_cxx {
            "g++-multilib"
        } else {
            "gcc-multilib"
        };
        return Some(vec![Fix::package(Origin::Debian, compiler, "")]);
    }
    let own_folder = context.facts.platform.multiarch();
    for fix in &mut offer {
        match &mut fix.action {
            Action::Install(package) if package.origin == Origin::Debian => {
                package.name = library_for(&package.name, target)
            }
            Action::SetVariable(variable) => {
                variable.value = variable.value.replace(&own_folder, target.multiarch())
            }
            _ => {}
        }
    }
    let is_a_library_of_conda = offer
        .iter()
        .any(|fix| fix.package_from(Origin::CondaForge).is_some())
        && offer.iter().any(|fix| fix.sets("LIBRARY_PATH"));
    let leads_to_this_machines =
        target.is_windows() && offer.iter().any(|fix: &Fix| fix.sets("CPATH"));
    (!is_a_library_of_conda && !leads_to_this_machines).then_some(offer)
}

fn library_for(package: &str, target: Target) -> String {
    let Some(stem) = package.strip_suffix("-dev") else {
        return package.into();
    };
    if OF_A_COMPILER.iter().any(|part| package.contains(part)) {
        return package.into();
    }
    match target.debian_architecture() {
        Some(architecture) => format!("{package}:{architecture}"),
        None => {
            let stem = if stem == "zlib1g" { "libz" } else { stem };
            format!(
                "{}-mingw-w64-dev",
                stem.trim_end_matches(|c: char| c.is_ascii_digit())
            )
        }
    }
}
