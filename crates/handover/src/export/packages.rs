//! Which packages an export installs, and from where: the distribution's, unless it lacks a version that will do.

use std::collections::BTreeMap;

use buildmend_model::{Base, BuildSystem, Layer, Origin, Package, Result, Tool};
use buildmend_provision::{Installed, Provisioner, Spec, cuda};

use crate::portable::Portable;
use crate::supplied::Supplied;

/// Debian's names for build tools, where they are not conda-forge's.
const IN_DEBIAN: [(&str, &str); 1] = [("ninja", "ninja-build")];
const PYTHON: [&str; 3] = ["python3-dev", "python3-pip", "python3-venv"];

pub(super) struct Packages<'e> {
    /// None for an image that has no apt.
    pub(super) debian: Option<Vec<String>>,
    /// Those that must come first on `PATH` are last.
    pub(super) conda: Vec<(Layer, FromConda<'e>)>,
}

pub(super) enum FromConda<'e> {
    /// These, and whatever they depend on.
    Specs(Vec<String>),
    /// Just these, by version.
    Alone(Vec<String>),
    /// Just these, by hash.
    Exact(&'e [Package]),
}

impl<'e> Packages<'e> {
    pub(super) fn of(
        provisioner: &Provisioner,
        portable: &Portable<'e>,
        supplied: &Supplied,
        is_exact: bool,
    ) -> Result<Self> {
        let (earlier, mut debian) = (portable.earlier, Vec::new());
        // The export starts from that very image, with all that it has.
        let is_an_image = matches!(earlier.request.base, Base::Oci(_));
        debian.extend((!is_an_image).then_some("build-essential"));
        let (resolved_env, recorded) = (&earlier.resolved_env, portable.conda_layers());
        let in_debian = |name: &'e str| {
            IN_DEBIAN
                .iter()
                .find(|(own, _)| *own == name)
                .map_or(name, |(_, theirs)| *theirs)
        };
        let version_of = |name: &str| resolved_env.toolchains.get(name).map_or("", String::as_str);
        let of_conda = resolved_env
            .layer(Layer::Tools)
            .iter()
            .filter(|package| package.requested)
            .map(|package| package.name.as_str());
        let mut tools: Vec<&str> = of_conda
            .chain(
                portable
                    .tools_of_the_base()
                    .into_iter()
                    .filter(|_| !is_an_image),
            )
            .collect();
        tools.retain(|name| *name != "uv");

        let is_python =
            earlier.project.system == BuildSystem::Python && !portable.has_the_users_python;
        let has_its_own_python = is_an_image && resolved_env.layer(Layer::Python).is_empty();
        let asked: Vec<&str> = tools
            .iter()
            .map(|name| in_debian(name))
            .chain(is_python.then_some("python3"))
            .collect();
        let archive = if asked.is_empty() && !is_an_image {
            None
        } else {
            provisioner.versions_in_the_archive(&earlier.request.base, &asked)?
        };
        let has_apt = archive.is_some() || !is_an_image;
        let archive: BTreeMap<String, String> = archive.unwrap_or_default();
        let is_recorded = |layer| recorded.iter().any(|(own, _)| *own == layer);
        let suits = |name: &&'e str| {
            let is_the_bases = portable.tools_of_the_base().contains(name);
            let version = archive
                .get(in_debian(name))
                .filter(|_| is_the_bases || !is_exact);
            let versions = resolved_env
                .tools
                .get(*name)
                .map(String::as_str)
                .or(is_the_bases.then_some(""));
            version
                .zip(versions)
                .is_some_and(|(version, versions)| Spec::new(*name, versions).allows(version))
        };
        let (own_tools, other_tools): (Vec<&str>, Vec<&str>) = tools.into_iter().partition(suits);
        debian.extend(own_tools.into_iter().map(in_debian));

        let mut conda = BTreeMap::new();
        let pinned = |name: &str, version: &str| Spec::new(name, version).to_string();
        let other_tools: Vec<String> = other_tools
            .iter()
            .map(|name| pinned(name, version_of(name)))
            .collect();
        conda.extend(
            (!other_tools.is_empty()).then_some((Layer::Tools, FromConda::Specs(other_tools))),
        );
        let python = minor(version_of("python"));
        if is_recorded(Layer::Python) || (is_python && !has_its_own_python) {
            match archive
                .get("python3")
                .filter(|_| earlier.request.pinned(Tool::Python).is_none())
            {
                Some(own) if minor(own) == python => debian.extend(PYTHON),
                _ => drop(conda.insert(
                    Layer::Python,
                    FromConda::Specs(vec![pinned("python", &python), "pip".into()]),
                )),
            }
        }
        // Debian's is years behind.
        if resolved_env.toolchains.contains_key("rust") {
            let mut names = vec!["rust".to_owned()];
            names.extend(
                earlier
                    .request
                    .target
                    .map(|target| format!("rust-std-{}", target.rust_triple())),
            );
            let specs = names
                .iter()
                .map(|name| pinned(name, &minor(version_of("rust"))));
            conda.insert(Layer::Rust, FromConda::Specs(specs.collect()));
        }
        for (layer, packages) in recorded {
            match layer {
                Layer::Tools if !conda.contains_key(&layer) => None,
                _ if is_exact
                    && (layer != Layer::Tools || portable.tools_of_the_base().is_empty()) =>
                {
                    conda.insert(layer, FromConda::Exact(packages))
                }
                // They must not get conda-forge's C library.
                Layer::Compilers => {
                    let all = packages
                        .iter()
                        .filter(|package| !package.name.starts_with('_'));
                    conda.insert(
                        layer,
                        FromConda::Alone(all.map(|own| pinned(&own.name, &own.version)).collect()),
                    )
                }
                Layer::Conda => {
                    conda.insert(layer, FromConda::Specs(additions(portable, packages)))
                }
                _ => None,
            };
        }

        let downloads = earlier.project.system.has_a_registry()
            || !earlier.downloads.is_empty()
            || !conda.is_empty();
        debian.extend(downloads.then_some("ca-certificates"));
        debian.extend((!conda.is_empty()).then_some("curl"));
        debian.extend((!conda.is_empty() && is_an_image).then_some("bzip2"));
        debian.extend((is_python && has_its_own_python).then_some("python3-pip"));
        debian.extend(portable.names_from(Origin::Debian));
        debian.extend(lacking(supplied, &debian));
        let mut distinct: Vec<String> = Vec::new();
        debian.into_iter().for_each(|name| {
            distinct.extend((!distinct.iter().any(|known| known == name)).then(|| name.into()))
        });
        let distinct = has_apt.then_some(distinct);
        let order = [
            Layer::Tools,
            Layer::Conda,
            Layer::Python,
            Layer::Rust,
            Layer::Compilers,
        ];
        Ok(Self {
            debian: distinct,
            conda: order
                .into_iter()
                .filter_map(|layer| conda.remove_entry(&layer))
                .collect(),
        })
    }
}

/// Of what this machine supplied, what `given` would not bring.
pub(super) fn lacking<'s>(supplied: &'s Supplied, given: &[&str]) -> Vec<&'s str> {
    // This machine may have the parts of build-essential without the whole.
    let given = [given, &["gcc", "g++", "make", "libc6-dev", "dpkg-dev"]].concat();
    Installed::read()
        .map(|installed| installed.fewest(&supplied.packages, &given))
        .unwrap_or_default()
}

/// Those of repair's and the user's packages that were asked for or pinned, at the versions that the build had.
fn additions(portable: &Portable<'_>, packages: &[Package]) -> Vec<String> {
    let spec = |package: &Package| {
        let mut specs = portable.fixes.iter().filter_map(|fix| fix.spec());
        let asked =
            specs.find(|spec| spec.origin == Origin::CondaForge && spec.name == package.name);
        let build = asked.and_then(|spec| {
            spec.versions
                .trim_start_matches(['=', '<', '>', '!', '~'])
                .rsplit_once('=')
        });
        let build = build
            .filter(|(versions, _)| !versions.ends_with(['<', '>', '!', '~', '=']))
            .map(|(_, build)| format!("={build}"));
        (package.requested || asked.is_some() || package.name == cuda::VERSION_PACKAGE).then(|| {
            format!(
                "{}={}{}",
                package.name,
                package.version,
                build.unwrap_or_default()
            )
        })
    };
    packages.iter().filter_map(spec).collect()
}

fn minor(version: &str) -> String {
    version.split('.').take(2).collect::<Vec<_>>().join(".")
}
