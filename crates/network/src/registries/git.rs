//! The user's git settings that say where a repository really is.

use buildmend_host::programs;
use buildmend_sandbox::Mount;
use camino::Utf8Path;

#[derive(Default)]
pub struct GitMirrors {
    /// A config file of `insteadOf` alone. Its addresses may hold a login.
    pub config: String,
    /// The mirrors that are folders of this machine.
    pub mounts: Vec<Mount>,
}

impl GitMirrors {
    /// Those over SSH are left out, since a sandbox has no keys.
    pub fn read() -> Self {
        let arguments = [
            "config",
            "--null",
            "--get-regexp",
            r"^url\.(http|file:|/).*\.insteadof$",
        ];
        let listing = programs::find("git")
            .and_then(|git| programs::ask(git, &arguments))
            .unwrap_or_default();
        let mut mirrors = Self::default();
        for (key, start) in listing
            .split('\0')
            .filter_map(|entry| entry.split_once('\n'))
        {
            let address = key
                .trim_start_matches("url.")
                .trim_end_matches(".insteadof");
            mirrors.config += &format!("[url {address:?}]\ninsteadOf = {start:?}\n");
            let folder = Utf8Path::new(address.trim_start_matches("file://"));
            let is_a_mirror =
                folder.is_dir() && !dirs::home_dir().is_some_and(|home| home.starts_with(folder));
            mirrors
                .mounts
                .extend(is_a_mirror.then(|| Mount::read_only(folder, folder)));
        }
        mirrors
    }
}
