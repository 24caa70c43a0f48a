//! What a result has to say besides.

use buildmend_build::Builder;
use buildmend_model::BuildRecord;
use buildmend_model::plan::BUILD_FOLDER;

pub(crate) fn of_a_pass(
    record: &BuildRecord,
    builder: &Builder<'_>,
    is_delivered: bool,
) -> Vec<String> {
    let mut notes = Vec::new();
    for release in record.out_of_support() {
        notes.push(format!(
            "{release} is out of support and gets no security fixes: port the code to a current release before you ship it"
        ));
    }
    for requirement in record.needs_to_run() {
        notes.push(format!(
            "it was built against {requirement}, and runs only with that"
        ));
    }
    if is_delivered && has_no_build_type(builder) {
        notes
            .push("CMake had no build type, and so may not have optimised: add `-- -DCMAKE_BUILD_TYPE=Release`".into());
    }
    notes
}

/// A probe that was refused gives another answer than elsewhere, and the build goes on from that.
pub(crate) fn of_refused_calls(record: &BuildRecord) -> Vec<String> {
    let mut notes = Vec::new();
    for phase in record
        .rounds
        .last()
        .into_iter()
        .flat_map(|round| &round.phases)
    {
        if !phase.refused_calls.is_empty() {
            let calls = Vec::from_iter(phase.refused_calls.iter().map(String::as_str)).join(", ");
            notes.push(format!(
                "the sandbox refused {calls} in {}, so the result may differ on a machine that allows user namespaces",
                phase.name
            ));
        }
    }
    notes
}

fn has_no_build_type(builder: &Builder<'_>) -> bool {
    let cache = builder.read_output(format!("{BUILD_FOLDER}/CMakeCache.txt").as_str().into());
    cache.is_some_and(|cache| cache.lines().any(|line| line == "CMAKE_BUILD_TYPE:STRING="))
}
