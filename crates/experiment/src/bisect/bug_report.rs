//! A folder for a compiler's bug report, and for C-Vise.

use buildmend_build::Reproduction;
use buildmend_handover::deliver_files;
use buildmend_host::files;
use buildmend_model::shell::quoted;
use buildmend_model::text::sanitize;
use buildmend_model::{Bisection, BuildRecord, Cause, Layer, Result, Tool};
use buildmend_provision::{Provisioner, compiler_programs, layout, user_env};
use camino::{Utf8Path, Utf8PathBuf};

/// What stays of a message while its file is reduced: no place, and no name of the program's.
pub(super) fn lasting_words(cause: &Cause) -> String {
    let line = cause.text.lines().next().unwrap_or_default();
    let message = ["internal compiler error: ", "error: "]
        .iter()
        .find_map(|start| Some(&line[line.find(start)?..]))
        .unwrap_or(line);
    let pieces = message.split(['‘', '’', '\'']).step_by(2);
    pieces
        .max_by_key(|piece| piece.len())
        .unwrap_or(message)
        .trim()
        .into()
}

pub(super) fn write(
    provisioner: &Provisioner,
    folder: &Utf8Path,
    bisection: &Bisection,
    [good, bad]: [&BuildRecord; 2],
    found: &Reproduction,
    words: &str,
) -> Result<Vec<Utf8PathBuf>> {
    let compiler = |build: &BuildRecord| {
        let program = compiler_programs(
            build
                .request
                .pinned_compiler()
                .map_or(Tool::Gcc, |(tool, _)| tool),
        )[usize::from(found.is_cxx)];
        match build.resolved_env.layer(Layer::Compilers) {
            [] => Ok(program.to_owned()),
            packages => user_env::from_conda_forge(provisioner, Layer::Compilers, packages)
                .map(|prefix| format!("{prefix}/{}/{program}", layout::EXPOSED)),
        }
    };
    let file = if found.is_cxx { "case.ii" } else { "case.i" };
    let flags: String = found
        .flags
        .iter()
        .map(|flag| format!(" {}", quoted(flag)))
        .collect();
    let mut test = format!(
        "#!/bin/sh\n# Succeeds while {file}, in the current folder, fails as it did. Reduce it with: cvise ./test.sh {file}\n\
         export LC_ALL=C.UTF-8\nbad={}\n\"${{BAD:-$bad}}\"{flags} -c {file} -o /dev/null 2>&1 | grep -qF -- {} || exit 1\n",
        quoted(&compiler(bad)?),
        quoted(words)
    );
    // C++ that one release has preprocessed holds that release's own library, which another need not take.
    if !found.is_cxx && compiler(good)? != compiler(bad)? {
        test += &format!(
            "good={}\n\"${{GOOD:-$good}}\"{flags} -c {file} -o /dev/null 2>/dev/null\n",
            quoted(&compiler(good)?)
        );
    }
    let command: Vec<String> = found.command.iter().map(|word| quoted(word)).collect();
    let Bisection {
        last_good,
        first_bad,
        ..
    } = bisection;
    let report = format!(
        "{} of {} compiles with {last_good}, and not with {first_bad}, on {} ({}).\n\nThe build ran:\n{}\n\nThat printed:\n{}\n",
        found.source.file_name().unwrap_or_default(),
        bad.project,
        bad.resolved_env.distribution,
        bad.resolved_env.platform.arch(),
        command.join(" "),
        found.output.trim_end()
    );
    let scratch = scopeguard::guard(provisioner.home.scratch()?, |scratch| {
        drop(files::remove_tree(scratch))
    });
    files::write_whole(&scratch.join(file), &found.preprocessed)?;
    files::write_whole(&scratch.join("command.txt"), sanitize(&report))?;
    files::write_script(&scratch.join("test.sh"), &test)?;
    deliver_files(
        &[file, "command.txt", "test.sh"].map(|name| scratch.join(name)),
        folder,
        &provisioner.home,
    )
}
