//! The commands that build and test a wheel with pip, in a venv like the environment that the build had.

use buildmend_build::wheel::{DEFAULT_ARCHITECTURES, ENVIRONMENT_PACKAGES};
use buildmend_model::shell::quoted;
use buildmend_model::{BuildLock, Origin, PhaseKind, Source, Step, names};

use super::installer::Folder;
use crate::portable::{GPU_STAND_IN, Portable, command_of};

const NO_ISOLATION: &str = "--no-build-isolation";
/// Where the builds of torch are whose versions end in `+cu128` and the like.
const TORCH_INDEXES: &str = "https://download.pytorch.org/whl";
const SITE: &str = "python3 -c 'import sysconfig; print(sysconfig.get_paths()[\"platlib\"])'";

/// pip installs nothing outside a venv, so there is one wherever something has to be installed.
pub(super) fn command(portable: &Portable<'_>, step: &Step, folder: Folder) -> Option<String> {
    let earlier = portable.earlier;
    if step.kind() == PhaseKind::Test {
        let packages = format!(
            "{} ./*.whl",
            words(&pins_in(earlier, "run-requirements.txt"))
        );
        return Some(format!("{} && pytest", in_a_venv(folder, &packages)));
    }
    let mut step = step.clone();
    if let (
        Source::Pypi {
            name,
            version: Some(version),
        },
        Some(place),
    ) = (
        &earlier.request.source,
        step.command.iter().position(|word| word == "."),
    ) && portable.patches().is_empty()
    {
        step.command.splice(
            place..=place,
            [format!("--no-binary={name}"), format!("{name}=={version}")],
        );
    }
    let mut command = command_of(&step)?;
    let saw_an_environment = saw_an_environment(earlier);
    let imports_the_undeclared = !portable.names_from(Origin::Pypi).is_empty();
    // In an isolated build, pip puts a sitecustomize of its own in that one's place.
    let has_the_stand_in = portable.files().contains_key(GPU_STAND_IN);
    if !saw_an_environment && !imports_the_undeclared && !has_the_stand_in {
        return Some(command);
    }
    if !step.command.iter().any(|word| word == NO_ISOLATION) {
        command = format!("{command} {NO_ISOLATION}");
    }
    if has_the_stand_in {
        let architectures =
            format!("TORCH_CUDA_ARCH_LIST=\"${{TORCH_CUDA_ARCH_LIST:-{DEFAULT_ARCHITECTURES}}}\"");
        command = format!("{architectures} PYTHONPATH={} {command}", folder.join(""));
    }
    if saw_an_environment && portable.has_the_users_python {
        return Some(command);
    }
    for folder in portable.headers_of_torch() {
        command = format!(
            "export CPATH=\"$({SITE})/\"{}\"${{CPATH:+:$CPATH}}\" && {command}",
            quoted(folder)
        );
    }
    let mut packages = pins_in(earlier, "build-requirements.txt");
    if saw_an_environment {
        packages.extend(of_the_environment(earlier));
    }
    packages.extend(index_for_torch(&packages));
    if packages.is_empty() {
        // A venv has it already, and `pip install` needs a name.
        packages.push("pip".into());
    }
    Some(format!(
        "{} && {command}",
        in_a_venv(folder, &words(&packages))
    ))
}

/// Whether it was built against the packages of the user's own Python.
fn saw_an_environment(earlier: &BuildLock) -> bool {
    let request = &earlier.request;
    request.python.is_some()
        && (!request.is_isolated || earlier.resolved_env.toolchains.contains_key("torch"))
}

/// The packages of that environment which the build used.
fn of_the_environment(earlier: &BuildLock) -> Vec<String> {
    if earlier.lockfiles.contains_key(ENVIRONMENT_PACKAGES) {
        return pins_in(earlier, ENVIRONMENT_PACKAGES);
    }
    // A record without the list still names its torch.
    let mut packages = vec!["setuptools".into(), "wheel".into()];
    if let Some(version) = earlier
        .resolved_env
        .toolchains
        .get("torch")
        .filter(|version| names::is_version(version))
    {
        packages.push(format!("torch=={version}"));
    }
    packages
}

fn index_for_torch(packages: &[String]) -> Option<String> {
    let (_, build) = packages
        .iter()
        .find_map(|pin| pin.strip_prefix("torch=="))?
        .split_once('+')?;
    let kind = build.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    ["cpu", "cu", "rocm", "xpu"]
        .contains(&kind)
        .then(|| format!("--extra-index-url={TORCH_INDEXES}/{build}"))
}

fn pins_in(earlier: &BuildLock, lockfile: &str) -> Vec<String> {
    let all = earlier
        .lockfiles
        .get(lockfile)
        .into_iter()
        .flat_map(|text| text.split_whitespace());
    let is_a_pin = |word: &&str| {
        word.split_once("==")
            .is_some_and(|(name, _)| names::is_package(name))
    };
    all.filter(is_a_pin).map(String::from).collect()
}

fn words(all: &[String]) -> String {
    all.iter()
        .map(|word| format!(" {}", quoted(word)))
        .collect()
}

fn in_a_venv(folder: Folder, packages: &str) -> String {
    let (venv, activate) = (folder.join("venv"), folder.join("venv/bin/activate"));
    format!("python3 -m venv {venv} && . {activate} && pip install{packages}")
}

#[cfg(test)]
#[test]
fn only_a_published_build_of_torch_gets_its_index() {
    let index = |pin: &str| index_for_torch(&["six==1".into(), pin.into()]);
    assert_eq!(
        index("torch==2.7.0+cu128").unwrap(),
        format!("--extra-index-url={TORCH_INDEXES}/cu128")
    );
    assert!(index("torch==2.7.0+rocm6.3").is_some());
    assert_eq!(
        [index("torch==2.7.0"), index("torch==2.7.0+mine")],
        [None, None]
    );
}
