//! The shell commands that every script-like export runs, and the variables that it then sets.

use std::collections::BTreeMap;

use buildmend_model::shell::{between_quotes, quoted};
use buildmend_model::{BuildSystem, Error, Fix, Layer, Origin, Package, Result};
use buildmend_network::registries;
use buildmend_provision::{ADAPT_COMPILERS, Provisioner, cuda, layout};

use crate::portable::{FILES, Portable, WRAPPED, WRAPPER, relocated};

/// Stands for the installer's folder while a value is being quoted. No value can hold it.
const HERE: &str = "\0";

const APT: &str = r#"apt_install() {
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"
}
"#;

pub(super) struct Installer {
    /// They expect `set -eu`, and an empty or earlier-used folder in `$fixes_dir`.
    pub(super) commands: String,
    variables: BTreeMap<String, String>,
}

impl Installer {
    pub(super) fn of(provisioner: &Provisioner, portable: &Portable<'_>) -> Result<Self> {
        let earlier = portable.earlier;
        let mut variables = portable.variables(|layer| if layer == Layer::Compilers { layout::EXPOSED } else { "bin" });
        let mut commands = format!("{APT}mkdir -p \"$fixes_dir\"\n");
        // Every base has these three, so no fix names them. Rust links with the first.
        let basics = if earlier.project.system == BuildSystem::Cargo { &["cc"][..] } else { &["cc", "c++", "make"] };
        commands
            .extend(basics.iter().map(|tool| format!("command -v {tool} >/dev/null || apt_install build-essential\n")));
        for (tool, package) in portable.tools_of_the_base() {
            commands += &format!("command -v {tool} >/dev/null || apt_install {package}\n");
        }
        let layers = portable.conda_layers();
        let has_layer = |wanted| layers.iter().any(|(layer, _)| *layer == wanted);
        if earlier.project.system == BuildSystem::Python && !has_layer(Layer::Python) {
            commands +=
                "python3 -m pip --version >/dev/null 2>&1 || apt_install python3-dev python3-pip python3-venv\n";
        }
        if let names @ [_, ..] = portable.names_from(Origin::Debian).as_slice() {
            commands += &format!("apt_install {}\n", names.join(" "));
        }
        let own_rust = earlier.resolved_env.toolchains.get("rust").filter(|_| !has_layer(Layer::Rust));
        if !layers.is_empty() || own_rust.is_some() {
            commands += &micromamba(&provisioner.newest_from_conda_forge("micromamba")?);
        }
        for (layer, packages) in &layers {
            commands += &layer_commands(*layer, packages);
        }
        if let Some(version) = own_rust {
            let release = quoted(&format!("rust={}", version.split('.').take(2).collect::<Vec<_>>().join(".")));
            commands += &format!(
                "command -v cargo >/dev/null || conda_create rust --override-channels --channel \"$conda_forge\" {release}\n"
            );
            Fix::env("PATH", &format!("{}/bin", layout::RUST)).apply_to(&mut variables);
        }
        if cuda::is_among(earlier.resolved_env.layer(Layer::Conda)) {
            let (prefix, end) = (last_part(layout::PREFIX), end_marker("END", cuda::LAY_OUT));
            let (target, usual) = (earlier.resolved_env.platform.cuda_target(), cuda::USUAL_PLACE);
            commands += &format!("sh -s \"$fixes_dir/{prefix}\" {target} <<'{end}'\n{}{end}\n", cuda::LAY_OUT);
            if portable.brings_nvcc() {
                commands +=
                    &format!("[ -e {usual} ] || [ ! -w /usr/local ] || ln -sfT \"$fixes_dir/{prefix}/cuda\" {usual}\n");
            }
        }
        if has_layer(Layer::Compilers) {
            let (prefix, end) = (last_part(layout::COMPILERS), end_marker("END", ADAPT_COMPILERS));
            commands +=
                &format!("sh -s \"$fixes_dir/{prefix}\" \"$fixes_dir/{prefix}\" <<'{end}'\n{ADAPT_COMPILERS}{end}\n");
        }
        for (name, text) in portable.files() {
            let end = end_marker("END", &text);
            commands += &format!("cat >\"$fixes_dir/{name}\" <<'{end}'\n{}\n{end}\n", text.trim_end());
        }
        if portable.files().contains_key(WRAPPER) {
            let names = portable.compiler_names().join(" ");
            commands += &format!("chmod +x \"$fixes_dir/{WRAPPER}\"\nmkdir -p \"$fixes_dir/{WRAPPED}\"\n");
            commands += &format!("for name in {names}; do ln -sf ../{WRAPPER} \"$fixes_dir/{WRAPPED}/$name\"; done\n");
        }
        if let Some((name, _)) = variables.iter().find(|(_, value)| value.contains(char::is_control)) {
            return Err(Error::input(
                format!("the value of {name} holds a line break or a control code"),
                "export it --as lock",
            ));
        }
        Ok(Self { commands, variables })
    }

    /// Each variable with its value, escaped by `escape`, in which `folder` stands for where things were installed.
    /// A search path ends in what it held before.
    pub(super) fn variables(&self, folder: &str, escape: fn(&str) -> String) -> impl Iterator<Item = (&str, String)> {
        self.variables.iter().map(move |(name, value)| {
            let places = [Layer::Rust, Layer::Compilers, Layer::Python, Layer::Tools, Layer::Conda].map(layout::of);
            let value = places.iter().fold(relocated(value, FILES, HERE), |value, at| {
                relocated(&value, at, &format!("{HERE}/{}", last_part(at)))
            });
            let rest =
                if Fix::env(name, "").is_search_path() { format!("${{{name}:+:${name}}}") } else { String::new() };
            (name.as_str(), escape(&value).replace(HERE, folder) + &rest)
        })
    }

    pub(super) fn shell_variables(&self) -> impl Iterator<Item = (&str, String)> {
        self.variables("$fixes_dir", between_quotes)
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A word that no line of `text` is, to end a here-document with.
pub(super) fn end_marker(word: &str, text: &str) -> String {
    let mut marker = word.to_owned();
    while text.lines().any(|line| line.trim() == marker) {
        marker.push('_');
    }
    marker
}

/// Defines `conda_create NAME ARGUMENT…`, which uses the machine's micromamba, or else fetches that very one.
fn micromamba(package: &Package) -> String {
    let (tool, unpack) = if package.file.ends_with(".conda") {
        (
            "unzip zstd",
            r#"unzip -p "$fixes_dir/micromamba.download" 'pkg-*' | tar -x --zstd -C "$fixes_dir" bin/micromamba"#,
        )
    } else {
        ("bzip2", r#"tar -xjf "$fixes_dir/micromamba.download" -C "$fixes_dir" bin/micromamba"#)
    };
    let (channel, file, sha256) = (registries::CONDA_FORGE, between_quotes(&package.file), &package.sha256);
    format!(
        r#"conda_forge=${{CONDA_FORGE:-{channel}}}
conda_create() {{
    micromamba=$(command -v micromamba || echo "$fixes_dir/bin/micromamba")
    if [ ! -x "$micromamba" ]; then
        for tool in curl {tool}; do command -v "$tool" >/dev/null || apt_install ca-certificates "$tool"; done
        curl -fsSL -o "$fixes_dir/micromamba.download" "$conda_forge/{file}"
        echo "{sha256}  $fixes_dir/micromamba.download" | sha256sum -c -
        {unpack}
    fi
    name=$1
    shift
    rm -rf "${{fixes_dir:?}}/$name"
    "$micromamba" create --yes --quiet --root-prefix "$fixes_dir/micromamba" --prefix "$fixes_dir/$name" "$@"
}}
"#
    )
}

fn layer_commands(layer: Layer, packages: &[Package]) -> String {
    let name = last_part(layout::of(layer));
    let lines: String = packages
        .iter()
        .map(|package| format!(" \\\n    \"$conda_forge/{}#{}\"", between_quotes(&package.file), package.sha256))
        .collect();
    format!(
        "printf '%s\\n' @EXPLICIT{lines} \\\n    >\"$fixes_dir/{name}.txt\"\nconda_create {name} --file \"$fixes_dir/{name}.txt\"\n"
    )
}
