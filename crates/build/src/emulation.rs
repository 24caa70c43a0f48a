//! make starts its tests itself, and takes no emulator as CMake, Meson and Cargo do. So a small library is preloaded
//! into it, which hands another machine's programs to qemu. Unlike `binfmt_misc`, that needs no privilege.

use buildmend_model::{Request, Result, Step, Target};

use crate::workspace::Workspace;

pub const SOURCE: &str = include_str!("helpers/emulate.c");
/// Where an exported image has the library.
pub const EXPORTED: &str = "/usr/local/lib/buildmend-emulate.so";

/// The program that runs `target`'s programs here. None for Windows.
pub(crate) fn emulator(target: Target) -> Option<String> {
    let processor = target.multiarch().split('-').next()?;
    (!target.is_windows()).then(|| format!("qemu-{processor}"))
}

/// The shell command that makes `library` from the file `source`. None where `request` needs no emulator.
pub fn compilation(request: &Request, source: &str, library: &str) -> Option<String> {
    let emulator = emulator(request.target?)?;
    // The variable keeps repair's flags out. Read from its input, the file does not count among the project's sources.
    Some(format!(
        r#"BUILDMEND_IN_COMPILER=1 /usr/bin/cc -shared -fPIC '-DEMULATOR="/usr/bin/{emulator}"' -o {library} -xc - -ldl <{source}"#
    ))
}

/// Whether an export of `step` needs the library at [`EXPORTED`].
pub fn is_needed_by(step: &Step) -> bool {
    step.command.contains(&format!("LD_PRELOAD={EXPORTED}"))
}

/// `command` as an export runs it.
pub(crate) fn exported(request: &Request, mut command: Vec<String>) -> Vec<String> {
    if request.target.and_then(emulator).is_some() {
        command.splice(0..0, ["env".into(), format!("LD_PRELOAD={EXPORTED}")]);
    }
    command
}

/// `command` as the sandbox runs it.
pub(crate) fn sealed(
    request: &Request,
    workspace: &Workspace,
    mut command: Vec<String>,
) -> Result<Vec<String>> {
    const LIBRARY: &str = "/tmp/buildmend-emulate.so";
    if request.target.is_none() {
        return Ok(command);
    }
    let source = workspace.helper("emulate.c", SOURCE)?;
    if let Some(compilation) = compilation(request, &source, LIBRARY) {
        let script = format!(r#"{compilation} && LD_PRELOAD={LIBRARY} exec "$@""#);
        command.splice(0..0, ["sh", "-c", &script, "sh"].map(String::from));
    }
    Ok(command)
}
