//! A build's fixes as files that need no buildmend, and as a lock, which does.

mod conda;
mod installer;
mod targets;

use buildmend_model::{BuildLock, Result};
use buildmend_provision::Provisioner;
use installer::Installer;

use crate::lock;
use crate::portable::Portable;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Lock,
    Sh,
    Dockerfile,
    GithubActions,
    Conda,
}

pub fn export(provisioner: &Provisioner, earlier: &BuildLock, format: Format) -> Result<String> {
    let portable = Portable::of(earlier);
    let target = match format {
        Format::Lock => return lock::text_of(earlier),
        Format::Conda => return Ok(conda::environment(&portable)),
        Format::Sh => targets::shell_script,
        Format::Dockerfile => targets::dockerfile,
        Format::GithubActions => targets::workflow,
    };
    target(&portable, &Installer::of(provisioner, &portable)?)
}

/// Comment lines that say what the file is for. They are alike in the shell, a Dockerfile and YAML.
fn heading(portable: &Portable<'_>, usage: &[String]) -> String {
    let BuildLock { project, resolved_env, .. } = portable.earlier;
    let title = format!(
        "What {project} needs to build, as buildmend found on {} ({}).",
        resolved_env.distribution,
        resolved_env.platform.arch()
    );
    let caveats = portable.caveats().into_iter().map(|caveat| format!("Note: {caveat}."));
    std::iter::once(title).chain(usage.iter().cloned()).chain(caveats).map(|line| comment(&line)).collect()
}

/// One line, which nothing in `text` can end or continue.
fn comment(text: &str) -> String {
    let is_plain = |c: char| !c.is_control() && !matches!(c, '\\' | '\u{2028}' | '\u{2029}');
    format!(
        "# {}\n",
        text.chars().map(|c| if is_plain(c) { c } else { ' ' }).collect::<String>().replace("${{", "$ {{")
    )
}
