//! A build's fixes as files that need no buildmend, and as a lock, which does.

mod conda;
mod installer;
mod targets;

use std::str::FromStr;

use buildmend_model::{Earlier, Result};
use buildmend_provision::Provisioner;
use installer::Installer;

use crate::lock;
use crate::portable::Portable;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Lock,
    Sh,
    Dockerfile,
    GithubActions,
    Conda,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        match name {
            "lock" => Ok(Self::Lock),
            "sh" => Ok(Self::Sh),
            "dockerfile" => Ok(Self::Dockerfile),
            "github-actions" => Ok(Self::GithubActions),
            "conda" => Ok(Self::Conda),
            _ => Err("a format is lock, sh, dockerfile, github-actions or conda".into()),
        }
    }
}

pub fn export(provisioner: &Provisioner, earlier: &Earlier, format: Format) -> Result<String> {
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
    let Earlier { project, setup, .. } = portable.earlier;
    let title = format!(
        "What {project} needs to build, as buildmend found on {} ({}).",
        setup.distribution,
        setup.platform.arch()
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
