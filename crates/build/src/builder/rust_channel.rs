//! The Rust that a project's own toolchain file asks for. Only its channel is read, since the file can also name a program.

use buildmend_host::files;
use buildmend_model::{Event, Request, Source, Tool, Toolchain, names};
use buildmend_provision::{Provisioner, rust_on_path};
use camino::Utf8Path;

use buildmend_host::text::{parse_toml, toml_text};

/// Pins the release that the project names. Gives a channel that cannot be pinned, such as `nightly`.
pub(super) fn follow(
    request: &mut Request,
    root: &Utf8Path,
    project: &Utf8Path,
    provisioner: &Provisioner,
) -> Option<String> {
    let may_be_a_rust = |toolchain: &Toolchain| !matches!(toolchain, Toolchain::Pin(tool, _) if *tool != Tool::Rust);
    // Whoever depends on a published crate builds it with a Rust of their own.
    if request.toolchains.iter().any(may_be_a_rust)
        || matches!(request.source, Source::Crate { .. })
    {
        return None;
    }
    let channel = project
        .ancestors()
        .find_map(|folder| channel_in(root, folder))?;
    let own = rust_on_path().unwrap_or_default();
    let is_a_release = channel
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.');
    if !is_a_release {
        let is_in_use = channel == "stable" || own.ends_with(&format!("-{channel}"));
        return (!is_in_use).then_some(channel);
    }
    if !names::version_numbers(&own).starts_with(&names::version_numbers(&channel)) {
        let notice = format!(
            "its toolchain file asks for Rust {channel}; --toolchain host uses yours instead"
        );
        provisioner.reporter.send(Event::Notice(&notice));
        request.toolchains.push(Toolchain::Pin(Tool::Rust, channel));
    }
    None
}

fn channel_in(root: &Utf8Path, folder: &Utf8Path) -> Option<String> {
    let read = |name| files::read_contained(root, folder.join(name));
    let text = read("rust-toolchain").or_else(|| read("rust-toolchain.toml"))?;
    // The older form holds the channel alone.
    let channel = match parse_toml::<toml::Table>("rust-toolchain.toml", &text) {
        Ok(settings) => toml_text(&settings, "toolchain.channel")?,
        Err(_) => text.trim_start_matches('\u{feff}').trim().into(),
    };
    names::is_version(&channel).then_some(channel)
}
