//! A script whose interpreter is absent is reported as being absent itself.

use buildmend_model::{Category, Cause, names};
use buildmend_provision::SystemFile;

use super::Builder;

impl Builder<'_> {
    /// The interpreter that the base lacks, if the missing program of `cause` is a script of the project's own.
    pub(super) fn missing_interpreter(&self, cause: &Cause) -> Option<SystemFile> {
        if cause.category != Category::MissingTool || cause.path.is_none() {
            return None;
        }
        let first_line = self.first_line_of(cause.subject.as_ref()?)?;
        let program = SystemFile::Program(named_in(&first_line)?.into());
        (!self.build_env.may_have(&program)).then_some(program)
    }
}

/// None where no package could supply it at that path.
fn named_in(first_line: &str) -> Option<&str> {
    let path = first_line.strip_prefix("#!")?.split_whitespace().next()?;
    path.strip_prefix("/usr")
        .unwrap_or(path)
        .strip_prefix("/bin/")
        .filter(|name| names::is_package(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_interpreter_in_the_systems_own_directories_counts() {
        assert_eq!(
            ["#! /usr/bin/python -u", "#!/bin/csh"].map(named_in),
            [Some("python"), Some("csh")]
        );
        assert_eq!(
            ["#!/opt/bin/perl", "#!/bin/../x", "#!", "import os"].map(named_in),
            [None; 4]
        );
    }
}
