//! Writes a request as the command that would make it.

use buildmend_model::shell::quoted;
use buildmend_model::{Base, Fix, Mode, Request, Source};
use camino::Utf8Path;

/// An option and its value. Either may be empty.
pub(crate) type Change = (&'static str, String);

/// The command for `request` as the user wrote it, with one option added or changed. Limits go back to their defaults.
pub(crate) fn build_command(source: &str, request: &Request, (flag, value): Change) -> String {
    // A recipe gives its own variables, packages and arguments again.
    let is_a_recipe = source.to_lowercase().ends_with(".toml") && !source.ends_with("Cargo.toml");
    let mut options = single_options(source, request);
    options.retain(|(known, _)| *known != flag);
    for toolchain in request.toolchains.iter().map(ToString::to_string) {
        let is_replaced =
            flag == "--toolchain" && toolchain.split('=').next() == value.split('=').next();
        if !is_replaced {
            options.push(("--toolchain", toolchain));
        }
    }
    options.extend(
        request
            .allow_hosts
            .iter()
            .map(|host| ("--allow-host", host.to_string())),
    );
    options.extend(
        request
            .mounts
            .iter()
            .map(|folder| ("--mount", folder.to_string())),
    );
    let given = if is_a_recipe {
        &[]
    } else {
        request.given.as_slice()
    };
    options.extend(
        Fix::variables(given)
            .into_iter()
            .map(|(name, value)| ("--env", format!("{name}={value}"))),
    );
    options.extend(
        request
            .secret_env
            .names()
            .map(|name| ("--env", name.into())),
    );
    for package in given.iter().filter_map(Fix::as_package) {
        let origin = package.origin.to_string().to_lowercase();
        options.push((
            "--add-package",
            format!("{origin}:{}", package.written_with("=")),
        ));
    }
    options.push((flag, value));

    let mut words = vec!["buildmend", "build", source];
    words.extend(
        options
            .iter()
            .flat_map(|(flag, value)| [*flag, value])
            .filter(|word| !word.is_empty()),
    );
    if !is_a_recipe && !request.arguments.is_empty() {
        words.push("--");
        words.extend(request.arguments.iter().map(String::as_str));
    }
    words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
}

/// Those that are given at most once.
fn single_options(source: &str, request: &Request) -> Vec<Change> {
    let mut options = Vec::new();
    if request.base != Base::Host {
        options.push(("--base", request.base.to_string()));
    }
    if request.mode != Mode::Build {
        options.push(("--mode", request.mode.name().into()));
    }
    options.extend(
        request
            .system
            .map(|system| ("--system", system.name().into())),
    );
    options.extend(
        request
            .command
            .clone()
            .map(|command| ("--command", command)),
    );
    options.extend(subdirectory(source, request).map(|path| ("--subdirectory", path.to_string())));
    options.extend(
        request
            .python
            .as_ref()
            .map(|path| ("--python", path.to_string())),
    );
    options.extend(
        request
            .target
            .map(|target| ("--target", target.to_string())),
    );
    options.extend(request.until.clone().map(|phase| ("--until", phase)));
    if request.gpu {
        options.push(("--gpu", String::new()));
    }
    if !request.named_cuda_archs().is_empty() {
        options.push(("--cuda-arch", request.cuda_archs.join(",")));
    }
    if !request.with.is_empty() {
        options.push(("--with", request.with.join(",")));
    }
    if request.workarounds {
        options.push(("--workarounds", String::new()));
    }
    if request.may_patch {
        options.push(("--patch", String::new()));
    }
    options
}

/// A part of a repository is named by the source itself.
fn subdirectory<'r>(source: &str, request: &'r Request) -> Option<&'r Utf8Path> {
    let mut path = request.subdirectory.as_deref()?;
    if let Source::Path(root) = &request.source
        && let Ok(named) = buildmend_source::absolute(source.into())
        && let Ok(within) = named.strip_prefix(root)
    {
        path = path.strip_prefix(within).unwrap_or(path);
    }
    Some(path).filter(|path| !path.as_str().is_empty())
}
