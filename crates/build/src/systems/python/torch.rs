//! Has an extension of a CUDA torch built with its CUDA code, though the sandbox has no GPU.

use buildmend_model::{Action, PlanChange, Result};

use super::project_lock::installed_in;
use crate::runner::Runner;
use crate::systems::{Folder, captured};
use crate::workspace::HELPERS;

/// The script's name among a record's lockfiles, from which exports take it.
pub const GPU_STAND_IN: &str = "gpu-stand-in";
/// With no GPU to ask, torch has no default. PTX also runs on every later GPU.
pub const DEFAULT_ARCHITECTURES: &str = "7.5+PTX";
/// Each line that a record may have, with the setting of the script that it turns on.
const SETTINGS: [(&str, &str); 3] = [
    ("has CUDA code", "HAS_CUDA_CODE"),
    ("known-architectures", "DROPS_UNKNOWN_GPUS"),
    ("torch-cuda-libraries", "LINKS_TORCHS_CUDA"),
];

/// The text of the `sitecustomize.py` that answers a script's questions about the GPU. `recorded` is what the record
/// has under [`GPU_STAND_IN`].
pub fn gpu_stand_in(recorded: &str) -> String {
    let on = SETTINGS
        .iter()
        .filter(|(line, _)| recorded.lines().any(|own| own == *line));
    let settings: String = on.map(|(_, name)| format!("{name} = True\n")).collect();
    include_str!("../../helpers/gpu_stand_in.py").replacen("# SETTINGS\n", &settings, 1)
}

/// Whether `setup.py` imports torch, itself or through a module of the project that it imports.
pub(super) fn is_imported_by_the_script(folder: &Folder) -> bool {
    let mut modules = modules_imported_by(&folder.read("setup.py").unwrap_or_default());
    for module in modules.clone() {
        let path = module.replace('.', "/");
        let text = folder
            .read(format!("{path}.py"))
            .or_else(|| folder.read(format!("{path}/__init__.py")));
        modules.extend(modules_imported_by(&text.unwrap_or_default()));
    }
    modules
        .iter()
        .any(|module| module.split('.').next() == Some("torch"))
}

fn modules_imported_by(script: &str) -> Vec<String> {
    let mut modules = Vec::new();
    let lines = script.lines().filter_map(|line| line.split('#').next());
    for statement in lines.flat_map(|line| line.split([';', ':'])).map(str::trim) {
        let Some(list) = statement
            .strip_prefix("import ")
            .or(statement.strip_prefix("from "))
        else {
            continue;
        };
        let list = list.split(" import").next().unwrap_or(list);
        let names = list
            .split(',')
            .filter_map(|part| part.split_whitespace().next());
        modules.extend(
            names
                .filter(|name| !name.starts_with('.'))
                .map(String::from),
        );
    }
    modules
}

fn may_have_cuda(runner: &Runner<'_>) -> bool {
    match runner.build_env.torch() {
        Some(torch) => torch.cuda.is_some(),
        // The user's environment will get its torch from the same indexes. The script sees for itself what kind it is.
        None => {
            runner.request.python.is_some()
                && installed_in(&runner.workspace.path("python/build")).contains_key("torch")
        }
    }
}

/// Gives the folder that the backend is to have on `PYTHONPATH`. Checks and tests go without it.
pub(super) fn prepare(runner: &mut Runner<'_>) -> Result<Option<String>> {
    if !may_have_cuda(runner) {
        return Ok(None);
    }
    runner
        .environment
        .set_default("TORCH_CUDA_ARCH_LIST", DEFAULT_ARCHITECTURES);
    let has_cuda_code = runner.gpu_code.iter().any(|code| code.feature == "cuda");
    let mut recorded = String::from(if has_cuda_code {
        "has CUDA code\n"
    } else {
        "has no CUDA code\n"
    });
    for change in [
        PlanChange::KnownArchitectures,
        PlanChange::TorchCudaLibraries,
    ] {
        if runner
            .fixes
            .iter()
            .any(|fix| fix.action == Action::ChangePlan(change))
        {
            recorded += &format!("{}\n", change.name());
        }
    }
    runner
        .workspace
        .helper("torch/sitecustomize.py", &gpu_stand_in(&recorded))?;
    runner.lockfiles.settle(GPU_STAND_IN, "", false, recorded);
    Ok(Some(format!("{HELPERS}/torch")))
}

/// Warns where the script that has just run chose its code by a GPU that was only assumed.
pub(super) fn note_an_assumed_gpu(runner: &mut Runner<'_>) {
    let named = runner.environment.variables.get("TORCH_CUDA_ARCH_LIST");
    if named.is_none_or(|architectures| architectures != DEFAULT_ARCHITECTURES) {
        return;
    }
    if let Some(capability) = captured(
        r"was told compute capability (\d+\.\d)",
        &runner.latest_output(),
    ) {
        runner.attempt.work.left_out.push(format!(
            "code for other GPUs than those of compute capability {capability}, which was assumed; name yours with --cuda-arch"
        ));
    }
}

#[cfg(test)]
#[test]
fn each_form_of_import_names_its_modules() {
    let script = "import os, torch as t  # import no\ntry: from a.b import c, d\nfrom . import e; import f.g";
    assert_eq!(modules_imported_by(script), ["os", "torch", "a.b", "f.g"]);
}
