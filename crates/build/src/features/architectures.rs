//! Whether what was made has code for the GPUs that it is for. A project may set its own list, whatever the variables say.

use std::collections::BTreeSet;
use std::io::Read;

use buildmend_host::files;
use buildmend_model::Used;
use camino::Utf8Path;

use super::fatbin::{self, Code};
use crate::runner::Runner;
use crate::{products, project_files};

/// Bytes of one file of a wheel.
const LARGEST_MEMBER: u64 = 4 << 30;

/// Each architecture that is lacking, as `sm_90`, with a sentence that says so.
pub(super) fn missing(runner: &Runner<'_>) -> Vec<(String, String)> {
    let request = runner.request;
    let may_have_cuda = !runner.is_traced() || runner.activity.used.contains(&Used::Cuda);
    // An experiment hands nothing over to be run here.
    let is_only_a_default = request.has_detected_archs && request.is_of_an_experiment();
    if request.cuda_archs.is_empty() || !may_have_cuda || is_only_a_default {
        return Vec::new();
    }
    let stages = code_at_each_stage(runner);
    let mut missing = Vec::new();
    for arch in &request.cuda_archs {
        let Ok(gpu) = arch.trim_end_matches(char::is_alphabetic).parse::<u64>() else {
            continue;
        };
        // The GPUs that the user named get code of their own. This machine's need only be able to run it.
        let serves = |code: &Code| {
            if request.has_detected_archs {
                code.runs_on(gpu)
            } else {
                code.arch() == gpu
            }
        };
        if let Some(made) = stages
            .iter()
            .find(|made| !made.is_empty() && !made.iter().any(serves))
        {
            let made: BTreeSet<u64> = made.iter().map(|code| code.arch()).collect();
            let names: Vec<String> = made.iter().map(|arch| format!("sm_{arch}")).collect();
            let text = format!(
                "what it made has code for {}, and none for sm_{arch}",
                names.join(", ")
            );
            missing.push((format!("sm_{arch}"), text));
        }
    }
    missing
}

/// In objects, in what was linked, and in wheels. Each is checked, since a static library of NVIDIA's has code for every GPU.
fn code_at_each_stage(runner: &Runner<'_>) -> [BTreeSet<Code>; 3] {
    let [mut objects, mut linked, mut wheels] = [const { BTreeSet::new() }; 3];
    for tree in ["src", "out"].map(|name| runner.workspace.path(name)) {
        for name in project_files::list(&tree) {
            let is_a_probe = ["CompilerId", "CMakeDetermine", "meson-private"]
                .iter()
                .any(|sign| name.as_str().contains(sign));
            let file = tree.join(&name);
            if is_a_probe || came_with_the_source(&file, &runner.workspace.source().join(&name)) {
                continue;
            }
            let read = || fatbin::in_binary(&fs_err::read(&file).unwrap_or_default());
            match file.extension() {
                Some("whl") => wheels.extend(in_a_wheel(&file).unwrap_or_default()),
                Some("ptx") => linked.extend(fatbin::in_ptx(
                    &files::read_contained(&tree, &name).unwrap_or_default(),
                )),
                Some("cubin" | "fatbin") => linked.extend(read()),
                Some("o") => objects.extend(read()),
                _ if products::is_a_program(&file) => linked.extend(read()),
                _ => {}
            }
        }
    }
    [objects, linked, wheels]
}

fn came_with_the_source(file: &Utf8Path, original: &Utf8Path) -> bool {
    let date = |file: &Utf8Path| {
        file.symlink_metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
    };
    date(original).is_some_and(|then| date(file).is_some_and(|now| now <= then))
}

fn in_a_wheel(wheel: &Utf8Path) -> Option<BTreeSet<Code>> {
    let mut archive = zip::ZipArchive::new(fs_err::File::open(wheel).ok()?).ok()?;
    let mut all = BTreeSet::new();
    for place in 0..archive.len() {
        let mut bytes = Vec::new();
        archive
            .by_index(place)
            .ok()?
            .take(LARGEST_MEMBER)
            .read_to_end(&mut bytes)
            .ok()?;
        all.extend(fatbin::in_binary(&bytes));
        all.extend(str::from_utf8(&bytes).ok().and_then(fatbin::in_ptx));
    }
    Some(all)
}
