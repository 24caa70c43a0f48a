//! A build's fixes for the user's own shell, from prefixes that last and need no root.

use std::collections::BTreeMap;

use buildmend_host::files;
use buildmend_model::shell::{between_quotes, quoted, quoted_for_fish};
use buildmend_model::{BuildLock, Fix, Layer, Origin, Result, Variable};
use buildmend_provision::{Provisioner, cuda, layout, user_env};
use serde::Serialize;

use crate::compiler_names;
use crate::portable::{CARGO_LOCK, FILES, GPU_STAND_IN, Portable, WRAPPED, WRAPPER, command_of};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Shell {
    #[value(name = "bash", aliases = ["zsh", "sh"])]
    Posix,
    Fish,
}

#[derive(Debug, Serialize)]
pub struct Activation {
    /// Search paths go before what the shell has; other variables replace it.
    pub env: BTreeMap<String, String>,
    /// What no variable can do.
    pub notes: Vec<String>,
}

impl Activation {
    pub fn of(provisioner: &Provisioner, earlier: &BuildLock) -> Result<Self> {
        // A variable can run code in a shell, and the project may be a stranger's.
        let (mut earlier, theirs) = (earlier.clone(), &earlier.request.projects_variables);
        earlier
            .request
            .given
            .retain(|fix| !theirs.iter().any(|name| fix.sets(name)));
        let earlier = &earlier;
        let portable = Portable::of(earlier);
        let programs = |layer| {
            format!(
                "{}/{}",
                layout::of(layer),
                if layer == Layer::Conda {
                    "bin"
                } else {
                    layout::EXPOSED
                }
            )
        };
        let env = portable.variables(
            portable
                .conda_layers()
                .into_iter()
                .map(|(layer, _)| programs(layer)),
        );
        let mut activation = Self {
            env,
            notes: [portable.what_only_scripts_carry(), portable.caveats()].concat(),
        };
        if !theirs.is_empty() {
            let names = theirs.join(", ");
            activation.notes.push(format!(
                "its buildmend.toml also sets {names}, which you may set yourself"
            ));
        }
        activation.add_debian(provisioner, &portable)?;
        for (layer, packages) in portable.conda_layers() {
            activation.relocate(
                layout::of(layer),
                user_env::from_conda_forge(provisioner, layer, packages)?.as_str(),
            );
        }
        let folder = provisioner.home.path().join("envs").join(&earlier.id);
        for (name, text) in portable.files() {
            files::write_whole(&folder.join(name), &text)?;
            if name == WRAPPER {
                for compiler in compiler_names::on_this_machine(&portable) {
                    files::write_script(&folder.join(WRAPPED).join(compiler), &text)?;
                }
            }
            if name == GPU_STAND_IN {
                let variable = format!("PYTHONPATH={}", quoted(folder.as_str()));
                activation.notes.push(format!(
                    "where torch sees no GPU, build with {variable} to keep its CUDA code"
                ));
            }
            if name == CARGO_LOCK {
                let copy = format!("cp {} .", quoted(folder.join(name).as_str()));
                activation.notes.push(format!(
                    "it builds only with older dependencies; in the project, run `{copy}`"
                ));
            }
        }
        if earlier
            .fixes
            .iter()
            .any(|fix| fix.changes_the_plan() || fix.as_argument().is_some())
        {
            let commands: Vec<String> = portable.steps().filter_map(command_of).collect();
            activation.notes.push(format!(
                "it builds only with this command: {}",
                commands.join(" && ")
            ));
        }
        if let Some(root) = activation
            .env
            .get("CUDA_HOME")
            .filter(|_| portable.brings_nvcc())
        {
            let link = format!("sudo ln -sT {} {}", quoted(root), cuda::USUAL_PLACE);
            activation.notes.push(format!(
                "a project that names {} itself also needs: {link}",
                cuda::USUAL_PLACE
            ));
        }
        activation.relocate(FILES, folder.as_str());
        if activation.env.is_empty() && activation.notes.is_empty() {
            activation
                .notes
                .push("that build needed no fix, so there is nothing to set".into());
        }
        Ok(activation)
    }

    /// Libraries work from a prefix. Most programs do not, since they look for their own data under `/usr`.
    fn add_debian(&mut self, provisioner: &Provisioner, portable: &Portable<'_>) -> Result<()> {
        let BuildLock {
            request,
            resolved_env,
            ..
        } = portable.earlier;
        let mut to_install = portable.names_from(Origin::Debian);
        let is_library = |name: &&str| {
            let is_module = name.starts_with("python3-")
                || name.ends_with("-perl")
                || name.ends_with("-bin")
                || *name == "libtool";
            !is_module && ["lib", "pkg"].iter().any(|start| name.starts_with(start))
                || name.ends_with("-dev")
        };
        if to_install.iter().any(is_library)
            && let Some(prefix) = user_env::from_debian(provisioner, &request.base, resolved_env)?
        {
            to_install.retain(|name| !is_library(name));
            for value in self.env.values_mut() {
                let moved = |folder: &str| {
                    folder
                        .strip_prefix("/usr")
                        .map(|rest| format!("{prefix}{rest}"))
                        .filter(|moved| std::fs::exists(moved).unwrap_or(false))
                };
                *value = value
                    .split(':')
                    .map(|folder| moved(folder).unwrap_or(folder.into()))
                    .collect::<Vec<_>>()
                    .join(":");
            }
            let multiarch = resolved_env.platform.multiarch();
            let mut paths = vec![
                (
                    "CPATH",
                    format!("{prefix}/include:{prefix}/include/{multiarch}"),
                ),
                (
                    "LIBRARY_PATH",
                    format!("{prefix}/lib:{prefix}/lib/{multiarch}"),
                ),
                (
                    "LD_LIBRARY_PATH",
                    format!("{prefix}/lib:{prefix}/lib/{multiarch}"),
                ),
                (
                    "PKG_CONFIG_PATH",
                    format!(
                        "{prefix}/lib/{multiarch}/pkgconfig:{prefix}/lib/pkgconfig:{prefix}/share/pkgconfig"
                    ),
                ),
                ("CMAKE_PREFIX_PATH", prefix.to_string()),
            ];
            // The programs that are to be installed must not be shadowed by copies that cannot work.
            paths.extend(
                to_install
                    .is_empty()
                    .then(|| ("PATH", format!("{prefix}/bin"))),
            );
            paths
                .iter()
                .for_each(|(name, folders)| Variable::new(name, folders).apply_to(&mut self.env));
        }
        if !to_install.is_empty() {
            let (names, distribution) = (to_install.join(" "), &resolved_env.distribution);
            self.notes.push(format!("these packages of {distribution} cannot work from a prefix here; install them: sudo apt-get install {names}"));
        }
        Ok(())
    }

    fn relocate(&mut self, from: &str, to: &str) {
        self.env
            .values_mut()
            .for_each(|value| *value = crate::portable::relocated(value, from, to));
    }

    pub fn lines(&self, shell: Shell) -> String {
        let line = |(name, value): (&String, &String)| match (
            shell,
            Fix::env(name, "").is_search_path(),
        ) {
            (Shell::Posix, true) => format!(
                "export {name}=\"{}${{{name}:+:${name}}}\";\n",
                between_quotes(value)
            ),
            (Shell::Posix, false) => format!("export {name}={};\n", quoted(value)),
            // fish keeps every variable whose name ends in PATH as a list.
            (Shell::Fish, true) => format!(
                "set -gx {name} {} ${name};\n",
                value
                    .split(':')
                    .map(quoted_for_fish)
                    .collect::<Vec<_>>()
                    .join(" ")
            ),
            (Shell::Fish, false) => format!("set -gx {name} {};\n", quoted_for_fish(value)),
        };
        self.env.iter().map(line).collect()
    }
}
