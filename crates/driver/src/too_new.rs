//! The command that would work, where something that repair may not change is too new for the code.

use buildmend_build::Builder;
use buildmend_model::{Request, Tool, Toolchain};
use buildmend_repair::WayOut;

use crate::command_line::{Change, build_command};

/// A release that the user only has to name is sure to take the code. In their own environment, they want to stay there.
pub(crate) fn command(ways: &[WayOut], source: &str, builder: &Builder<'_>) -> Option<String> {
    let mut commands = ways.iter().filter_map(|way| request_for(way, builder));
    let (request, change) = match builder.asked.python {
        Some(_) => commands.next_back(),
        None => commands.next(),
    }?;
    Some(build_command(source, &request, change))
}

/// What the user's own `pip` command would need besides.
pub(crate) fn for_pip(ways: &[WayOut], builder: &Builder<'_>) -> Option<String> {
    let is_isolated = builder
        .build_env
        .python
        .as_ref()
        .is_some_and(|python| python.is_isolated);
    ways.iter().rev().find_map(|way| match way {
        WayOut::Patch => Some("--patch".into()),
        WayOut::Requirement(name, versions)
            if is_isolated && !builder.asked.lowest_versions.contains_key(name) =>
        {
            Some(format!("{name}{versions}"))
        }
        _ => None,
    })
}

fn request_for(way: &WayOut, builder: &Builder<'_>) -> Option<(Request, Change)> {
    let mut request = builder.asked.clone();
    let python = builder.build_env.python.as_ref();
    let has_their_torch = python.is_some_and(|python| python.torch.is_some());
    let change = match way {
        WayOut::Patch => ("--patch", String::new()),
        WayOut::Base(base) if request.python.is_none() => ("--base", base.to_string()),
        WayOut::Toolchain(Toolchain::Pin(Tool::Cuda | Tool::Python, _))
        | WayOut::Requirement(..)
            if has_their_torch =>
        {
            return None;
        }
        WayOut::Toolchain(toolchain) => {
            request.toolchains.retain(|own| !own.rivals(toolchain));
            if matches!(toolchain, Toolchain::Pin(Tool::Python, _)) {
                request.python = None;
            }
            ("--toolchain", toolchain.to_string())
        }
        WayOut::Requirement(name, versions) => {
            request.python = None;
            request.given.retain(|fix| !fix.names_package(name));
            ("--add-package", format!("pypi:{name}{versions}"))
        }
        WayOut::Base(_) => return None,
    };
    Some((request, change))
}
