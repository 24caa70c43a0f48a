//! What a rule has read from the log.

use buildmend_model::transcript::SOURCE_FOLDER;
use buildmend_model::{Category, Cause, names};
use buildmend_provision::SystemFile;

use crate::attribution::{DOWNLOAD_RULE, names_nothing};
use crate::context::Context;
use crate::need::{Bound, Evidence, Need, Thing};

pub(super) fn needs(context: &Context<'_>) -> Vec<Need> {
    let cause = context.cause();
    if let Some(arch) = refused_arch(cause) {
        return vec![context.need(Thing::CudaArch(arch), Evidence::Named)];
    }
    let file = match &context.symptom.interpreter {
        None if is_at_a_path_of_its_own(cause) || names_nothing(cause) => None,
        None => SystemFile::of(cause).map(|file| as_the_message_calls_it(file, cause)),
        interpreter => interpreter.clone(),
    };
    let mut needs = context.needs(file, Evidence::Named);
    if let ([need], Category::VersionMismatch) = (needs.as_mut_slice(), cause.category) {
        need.bound = Some(Bound::Refused(cause.required.clone()));
    }
    needs.extend(context.needs(without_its_package(cause), Evidence::Guessed));
    needs
}

/// CMake's variable for a program often starts with its package's name, as `GETTEXT_MSGFMT_EXECUTABLE` does.
fn without_its_package(cause: &Cause) -> Option<SystemFile> {
    if cause.category != Category::MissingTool || !cause.text.contains("-NOTFOUND") {
        return None;
    }
    let (_, program) = cause.subject.as_ref()?.split_once('-')?;
    Some(SystemFile::Program(program.into()))
}

pub(super) fn a_substitute(context: &Context<'_>) -> Vec<Need> {
    match (context.cause().rule.as_deref(), &context.cause().subject) {
        (Some(DOWNLOAD_RULE), Some(url)) => {
            vec![context.need(Thing::Substitute(url.clone()), Evidence::Named)]
        }
        _ => Vec::new(),
    }
}

/// The package `rsync` is a program, and no library, where the message speaks of a binary.
fn as_the_message_calls_it(file: SystemFile, cause: &Cause) -> SystemFile {
    let mut words = cause.text.split(|c: char| !c.is_ascii_alphabetic());
    match file {
        SystemFile::Package(name)
            if words.any(|word| ["binary", "executable", "PATH"].contains(&word)) =>
        {
            SystemFile::Program(name)
        }
        file => file,
    }
}

/// No package puts a file at a path of the project's, or of the user's.
fn is_at_a_path_of_its_own(cause: &Cause) -> bool {
    let of_the_system = ["/usr/", "/bin/", "/sbin/", "/opt/rocm"];
    match (cause.category, &cause.path) {
        (Category::MissingTool, Some(path)) => {
            path.contains('/') && !of_the_system.iter().any(|start| path.starts_with(start))
        }
        (Category::MissingLibrary, Some(path)) => path.starts_with(SOURCE_FOLDER),
        _ => false,
    }
}

fn refused_arch(cause: &Cause) -> Option<String> {
    // Code that needs a newer GPU than it is compiled for is named in the same way, with its `.target`.
    if cause.category != Category::UnsupportedArch || cause.text.contains(".target") {
        return None;
    }
    let arch = cause
        .subject
        .as_ref()?
        .trim_start_matches("compute_")
        .trim_start_matches("sm_")
        .replace('.', "");
    names::is_cuda_arch(&arch).then_some(arch)
}
