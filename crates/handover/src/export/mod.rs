//! A build's fixes as files that need no buildmend, and as a lock, which does.

mod commands;
mod conda;
mod installer;
mod packages;
mod python;
mod targets;

use buildmend_model::{BuildLock, Error, Event, Fix, Result};
use buildmend_provision::Provisioner;
use installer::Installer;
use packages::Packages;

use crate::lock;
use crate::portable::Portable;
use crate::supplied::Supplied;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Lock,
    Sh,
    Dockerfile,
    GithubActions,
    Conda,
    Patch,
}

/// `is_exact` has conda-forge's packages pinned by hash, and its build tools kept where the distribution's would do.
pub fn export(
    provisioner: &Provisioner,
    earlier: &BuildLock,
    format: Format,
    is_exact: bool,
) -> Result<String> {
    if format == Format::Lock {
        return lock::text_of(earlier);
    }
    if format == Format::Patch {
        let patch = earlier.fixes.iter().find_map(Fix::as_patch);
        let hint = "repair changes a build's copy of the source only with --patch, and only where it knows how";
        return Ok(patch
            .ok_or_else(|| Error::input("that build has no patch", hint))?
            .text
            .clone());
    }
    let (mut portable, supplied) = (Portable::of(earlier), Supplied::to(provisioner, earlier)?);
    if matches!(format, Format::Dockerfile | Format::GithubActions) {
        portable.has_the_users_python = false;
    }
    let mut caveats = portable.caveats();
    if let [first, others @ ..] = supplied.unpackaged.as_slice() {
        let others = if others.is_empty() {
            String::new()
        } else {
            format!(" and {} more files", others.len())
        };
        caveats.push(format!(
            "the build also used {first}{others}, which no package holds"
        ));
    }
    caveats.extend(supplied.unknown.iter().map(|why| {
        format!("what the machine itself supplied is not included, since {why}; build with --base debian:bookworm for a whole list")
    }));
    if let Some(base) = earlier
        .fixes
        .iter()
        .find_map(Fix::as_base)
        .filter(|_| format == Format::Sh)
    {
        caveats.push(format!("it builds only on {base}"));
    }
    let names_the_sandbox =
        |text: &String| text.contains("/build/") || text.contains("/buildmend/");
    let mut commands = earlier
        .request
        .hooks
        .values()
        .flat_map(|hook| [&hook.before, &hook.instead, &hook.after])
        .chain([&earlier.request.command]);
    if format != Format::Dockerfile
        && commands.any(|command| command.as_ref().is_some_and(names_the_sandbox))
    {
        caveats.push("a command names paths of the sandbox, which you must change to yours".into());
    }
    caveats
        .iter()
        .for_each(|caveat| provisioner.reporter.send(Event::Notice(caveat)));

    let BuildLock {
        project,
        resolved_env,
        ..
    } = earlier;
    let title = format!(
        "What {project} needs to build, as buildmend found on {} ({}).",
        resolved_env.distribution,
        resolved_env.platform.arch()
    );
    let lines =
        std::iter::once(title).chain(caveats.iter().map(|caveat| format!("Note: {caveat}.")));
    let heading: String = lines.map(|line| comment(&line)).collect();
    let installer = |folder| -> Result<Installer> {
        let packages = Packages::of(provisioner, &portable, &supplied, is_exact)?;
        let mut installer = Installer::of(provisioner, &portable, packages, folder)?;
        if format != Format::Sh {
            installer.stand_in_for_root(&portable);
            installer.emulate(&portable);
        }
        Ok(installer)
    };
    Ok(match format {
        Format::Sh => targets::shell_script(&portable, &installer(targets::OF_A_SCRIPT)?, &heading),
        Format::Dockerfile => {
            targets::dockerfile(&portable, &installer(targets::OF_AN_IMAGE)?, &heading)
        }
        Format::GithubActions => {
            targets::workflow(&portable, &installer(targets::OF_A_WORKFLOW)?, &heading)?
        }
        Format::Conda | Format::Lock | Format::Patch => {
            heading + &conda::environment(&portable, &supplied)
        }
    })
}

/// One line, which nothing in `text` can end or continue. It is alike in the shell, a Dockerfile and YAML.
fn comment(text: &str) -> String {
    let is_plain = |c: char| !c.is_control() && !matches!(c, '\\' | '\u{2028}' | '\u{2029}');
    format!(
        "# {}\n",
        text.chars()
            .map(|c| if is_plain(c) { c } else { ' ' })
            .collect::<String>()
            .replace("${{", "$ {{")
    )
}
