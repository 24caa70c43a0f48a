//! What every script-like export does after apt, and the variables that it then sets.

use std::collections::{BTreeMap, BTreeSet};

use buildmend_build::{emulation, no_root};
use buildmend_model::shell::{between_quotes, quoted};
use buildmend_model::{Error, Fix, Layer, Package, Result, Target};
use buildmend_provision::{ADAPT_COMPILERS, Provisioner, cuda, layout, llvm};

use super::packages::{FromConda, Packages};
use crate::compiler_names;
use crate::portable::{FILES, Portable, WRAPPED, WRAPPER, relocated};

/// Stands for the installer's folder while a value is being quoted. No value can hold it.
const HERE: &str = "\0";

pub(super) enum Instruction {
    /// It may go on over several lines, each ending in a backslash.
    Run(String),
    Write {
        path: String,
        text: String,
    },
}

/// Where an export puts things, as a shell reads that between double quotes.
#[derive(Clone, Copy)]
pub(super) struct Folder(pub(super) &'static str);

impl Folder {
    /// As one word.
    pub(super) fn join(self, name: &str) -> String {
        if self.0.contains('$') {
            format!("\"{}/{name}\"", self.0)
        } else {
            format!("{}/{name}", self.0)
        }
    }

    /// `text` with the sandbox's prefixes moved here.
    pub(super) fn holding_the_prefixes(self, text: &str) -> String {
        LAYERS
            .map(layout::of)
            .iter()
            .fold(text.into(), |text: String, at| {
                text.replace(at, &format!("{}/{}", self.0, last_part(at)))
            })
    }
}

const LAYERS: [Layer; 5] = [
    Layer::Rust,
    Layer::Compilers,
    Layer::Python,
    Layer::Tools,
    Layer::Conda,
];

pub(super) struct Installer {
    pub(super) folder: Folder,
    /// Empty where the image has no apt, or needs nothing of it.
    pub(super) debian: Vec<String>,
    pub(super) has_apt: bool,
    /// Whether the instructions need `CONDA_FORGE` to be the channel's address.
    pub(super) uses_conda_forge: bool,
    pub(super) instructions: Vec<Instruction>,
    variables: BTreeMap<String, String>,
}

impl Installer {
    pub(super) fn of(
        provisioner: &Provisioner,
        portable: &Portable<'_>,
        packages: Packages<'_>,
        folder: Folder,
    ) -> Result<Self> {
        let layers = packages.conda.iter().map(|(layer, _)| *layer);
        let programs = |layer| {
            format!(
                "{}/{}",
                layout::of(layer),
                if layer == Layer::Compilers {
                    layout::EXPOSED
                } else {
                    "bin"
                }
            )
        };
        let variables = portable.variables(layers.map(programs));
        if let Some((name, _)) = variables
            .iter()
            .find(|(_, value)| value.contains(char::is_control))
        {
            return Err(Error::input(
                format!("the value of {name} holds a line break or a control code"),
                "export it --as lock",
            ));
        }
        let uses_conda_forge = !packages.conda.is_empty();
        let mut installer = Self {
            folder,
            has_apt: packages.debian.is_some(),
            debian: packages.debian.unwrap_or_default(),
            uses_conda_forge,
            instructions: Vec::new(),
            variables,
        };
        if uses_conda_forge {
            installer.get_micromamba(&provisioner.newest_from_conda_forge("micromamba")?);
        }
        packages
            .conda
            .iter()
            .for_each(|(layer, packages)| installer.create_prefix(*layer, packages));
        if cuda::is_among(portable.earlier.resolved_env.layer(Layer::Conda)) {
            let (prefix, target) = (
                last_part(layout::PREFIX),
                portable.earlier.resolved_env.platform.cuda_target(),
            );
            installer.run_script(
                "lay-out-cuda.sh",
                cuda::LAY_OUT,
                &format!("{} {target}", folder.join(prefix)),
            );
            if portable.brings_nvcc() {
                let (usual, own) = (cuda::USUAL_PLACE, folder.join(&format!("{prefix}/cuda")));
                installer.run(format!(
                    "[ -e {usual} ] || [ ! -w /usr/local ] || ln -sfT {own} {usual}"
                ));
            }
        }
        if llvm::is_among(portable.earlier.resolved_env.layer(Layer::Conda)) {
            let bin = folder.join(&format!("{}/bin", last_part(layout::PREFIX)));
            installer.run(format!(r#"(cd {bin} && for tool in ../{}/*; do [ -e "${{tool##*/}}" ] || ln -s "$tool" .; done)"#, llvm::UTILITIES));
        }
        for (name, text) in portable.files() {
            installer.write(name, &text);
        }
        if portable.files().contains_key(WRAPPER) {
            installer.wrap_compilers(portable);
        }
        for (number, patch) in (1..).zip(portable.patches()) {
            installer.write(&format!("{number}.patch"), &patch.text);
        }
        Ok(installer)
    }

    /// What has to come before `apt-get update`, for the libraries of other machines. It ends in `&&`.
    pub(super) fn adding_architectures(&self, sudo: &str) -> String {
        let names = self
            .debian
            .iter()
            .filter_map(|name| Target::of_a_package(name)?.debian_architecture());
        let names: BTreeSet<&str> = names.collect();
        names
            .iter()
            .map(|name| format!("{sudo}dpkg --add-architecture {name} && "))
            .collect()
    }

    /// For a container, which has no sudo. On their own machine, the user's does what the project means.
    pub(super) fn stand_in_for_root(&mut self, portable: &Portable<'_>) {
        if !portable
            .earlier
            .lockfiles
            .contains_key(no_root::PASSED_OVER)
        {
            return;
        }
        self.write("no-root.sh", no_root::SCRIPT);
        let (script, names) = (self.folder.join("no-root.sh"), no_root::PROGRAMS.join(" "));
        self.run(format!(
            "for name in {names}; do command -v $name || install {script} /usr/local/bin/$name; done"
        ));
    }

    /// For a container that runs a Makefile's tests for another machine.
    pub(super) fn emulate(&mut self, portable: &Portable<'_>) {
        let earlier = portable.earlier;
        let source = self.folder.join("emulate.c");
        if earlier.plan.iter().any(emulation::is_needed_by)
            && let Some(command) =
                emulation::compilation(&earlier.request, &source, emulation::EXPORTED)
        {
            self.write("emulate.c", emulation::SOURCE);
            self.run(command);
        }
    }

    /// Links the wrapper under the name of each compiler that the machine has by then.
    fn wrap_compilers(&mut self, portable: &Portable<'_>) {
        let (wrapper, wrapped) = (self.folder.join(WRAPPER), self.folder.join(WRAPPED));
        let known = Vec::from_iter(compiler_names::known(portable)).join(" ");
        let programs = r#"printf %s "$PATH" | tr : '\000' | xargs -0 ls 2>/dev/null"#;
        let pattern = quoted(compiler_names::PATTERN);
        self.run(format!(
            "chmod +x {wrapper} && mkdir -p {wrapped} && {{ printf '%s\\n' {known}; {programs} || true; }} | \\\n    \
             grep -Ex {pattern} | xargs -I @ ln -sf ../{WRAPPER} {wrapped}/@"
        ));
    }

    fn run(&mut self, command: String) {
        self.instructions.push(Instruction::Run(command));
    }

    fn write(&mut self, name: &str, text: &str) {
        self.instructions.push(Instruction::Write {
            path: self.folder.join(name),
            text: text.into(),
        });
    }

    fn run_script(&mut self, name: &str, text: &str, arguments: &str) {
        self.write(name, text);
        self.run(format!("sh {} {arguments}", self.folder.join(name)));
    }

    /// The machine's own, or else that very one.
    fn get_micromamba(&mut self, package: &Package) {
        let (archive, bin, folder) = (
            self.folder.join("micromamba.download"),
            self.folder.join("bin"),
            self.folder.join(""),
        );
        let (tools, unpack) = match package.file.ends_with(".conda") {
            true => (
                &["unzip", "zstd"][..],
                format!("unzip -p {archive} 'pkg-*' | tar -x --zstd -C {folder} bin/micromamba"),
            ),
            // build-essential brings bzip2.
            false => (
                &[][..],
                format!("tar -xjf {archive} -C {folder} bin/micromamba"),
            ),
        };
        self.debian.extend(
            tools
                .iter()
                .filter(|_| self.has_apt)
                .map(ToString::to_string),
        );
        let (file, sha256) = (between_quotes(&package.file), &package.sha256);
        self.run(format!(
            "mkdir -p {bin} && if command -v micromamba >/dev/null; then ln -sf \"$(command -v micromamba)\" {bin}; else \\\n    \
             curl -fsSL -o {archive} \"$CONDA_FORGE/{file}\" && \\\n    echo {sha256} {archive} | sha256sum -c && {unpack}; fi"
        ));
    }

    fn create_prefix(&mut self, layer: Layer, packages: &FromConda<'_>) {
        let (name, folder) = (last_part(layout::of(layer)), self.folder);
        let (prefix, micromamba) = (folder.join(name), folder.join("bin/micromamba"));
        let create = format!(
            "{micromamba} create -qy -r {} -p {prefix}",
            folder.join("conda")
        );
        let by_name = |specs: &[String]| {
            let specs: Vec<String> = specs.iter().map(|spec| quoted(spec)).collect();
            format!(
                "{create} --override-channels -c \"$CONDA_FORGE\" {}",
                specs.join(" ")
            )
        };
        match packages {
            FromConda::Specs(specs) => self.run(by_name(specs)),
            FromConda::Alone(specs) => self.run(by_name(specs) + " --no-deps"),
            FromConda::Exact(packages) => {
                let line = |package: &Package| {
                    format!(
                        " \\\n    \"$CONDA_FORGE/{}#{}\"",
                        between_quotes(&package.file),
                        package.sha256
                    )
                };
                let (lines, list) = (
                    packages.iter().map(line).collect::<String>(),
                    folder.join(&format!("{name}.txt")),
                );
                self.run(format!(
                    "printf '%s\\n' @EXPLICIT{lines} \\\n    >{list} && {create} --file {list}"
                ));
                if layer == Layer::Python {
                    self.run(format!(
                        "{} -m ensurepip --default-pip",
                        folder.join(&format!("{name}/bin/python"))
                    ));
                }
            }
        }
        if layer == Layer::Compilers {
            self.run_script(
                "adapt-compilers.sh",
                ADAPT_COMPILERS,
                &format!("{prefix} {prefix}"),
            );
        }
    }

    /// Each variable with its value, escaped by `escape`. A search path ends in what it held before.
    pub(super) fn variables(
        &self,
        escape: fn(&str) -> String,
    ) -> impl Iterator<Item = (&str, String)> {
        self.variables.iter().map(move |(name, value)| {
            let value = LAYERS
                .map(layout::of)
                .iter()
                .fold(relocated(value, FILES, HERE), |value, at| {
                    relocated(&value, at, &format!("{HERE}/{}", last_part(at)))
                });
            let rest = match name.as_str() {
                "PATH" => ":$PATH".into(),
                _ if Fix::env(name, "").is_search_path() => format!("${{{name}:+:${name}}}"),
                _ => String::new(),
            };
            (
                name.as_str(),
                escape(&value).replace(HERE, self.folder.0) + &rest,
            )
        })
    }

    /// The instructions as lines of a script.
    pub(super) fn script(&self) -> String {
        let line = |instruction: &Instruction| match instruction {
            // `set -e` does not see a failure in the midst of a list.
            Instruction::Run(command) if command.contains("&&") => {
                format!("{{ {command}; }} || exit\n")
            }
            Instruction::Run(command) => format!("{command}\n"),
            Instruction::Write { path, text } => {
                let mut end = String::from("END");
                while text.lines().any(|line| line.trim() == end) {
                    end.push('_');
                }
                format!(
                    "cat >{path} <<'{end}'\n{}\n{end}\n",
                    text.strip_suffix('\n').unwrap_or(text)
                )
            }
        };
        let channel = format!(
            "CONDA_FORGE=${{CONDA_FORGE:-{}}}\n",
            buildmend_network::registries::CONDA_FORGE
        );
        self.uses_conda_forge
            .then_some(channel)
            .into_iter()
            .chain(self.instructions.iter().map(line))
            .collect()
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
