//! Puts beside a build's products, or in its wheels, the shared libraries that they would lack outside the sandbox.

use std::collections::{BTreeMap, BTreeSet};

use buildmend_host::files;
use buildmend_model::{Error, Event, Package, ResolvedEnv, Result};
use buildmend_provision::{BuildEnv, Environment, Provisioner, Spec, layout};
use buildmend_sandbox::{Mount, Resolved};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use super::libraries::{Linking, ThisMachine};
use buildmend_build::Product;

const TOOLS: &str = "/buildmend/bundler";
const WORK: &str = "/build/bundling";
/// In the user's folder.
const LIBRARIES: &str = "lib";

/// The starts of names that stay the user's own: a process can have only one of each, or they must fit the driver.
const NEVER: &str = "ld-linux libc.so libm.so libdl.so libpthread.so librt.so libutil.so libresolv.so libanl.so libmvec.so \
    libpython3 libtorch libc10 libcuda libcublas libcudnn libcufft libcufile libcupti libcurand libcusolver libcusparse \
    libcutensor libnccl libnpp libnvidia- libnvrtc libnvJitLink libnvjpeg libnvToolsExt libamdhip64 libhsa-";
/// This machine's serve wherever they are new enough.
const OF_COMPILERS: [&str; 4] = ["libstdc++.so", "libgcc_s.so", "libgomp.so", "libatomic.so"];

#[derive(Debug, Serialize)]
pub struct BundledLibrary {
    pub name: String,
    /// The package that it is from, if repair or a recipe added that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
}

pub(crate) struct Bundler<'a> {
    pub(crate) provisioner: &'a Provisioner,
    pub(crate) build_env: &'a BuildEnv<'a>,
    pub(crate) resolved_env: &'a ResolvedEnv,
    pub(crate) environment: &'a Environment,
    pub(crate) machine: &'a ThisMachine,
    /// An empty one of this machine.
    pub(crate) folder: Utf8PathBuf,
}

/// All that some files need, directly or not.
#[derive(Default)]
struct Closure {
    /// Where each is in the sandbox, and on this machine.
    taken: BTreeMap<String, (Utf8PathBuf, Utf8PathBuf)>,
    left: BTreeSet<String>,
}

impl Bundler<'_> {
    /// Changes `products` for those to deliver. What cannot be bundled stays as it was, and is then said to lack something.
    pub(crate) fn bundle(&self, products: &mut Vec<Product>) -> Result<Vec<BundledLibrary>> {
        let mut taken = BTreeMap::new();
        let mut keep = |result: Result<Closure>| {
            match result {
                Ok(closure) => taken.extend(closure.taken),
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => self
                    .provisioner
                    .reporter
                    .send(Event::Notice(&format!("cannot bundle libraries: {error}"))),
            }
            Ok(())
        };
        let is_a_wheel = |product: &Product| product.name.extension() == Some("whl");
        products
            .iter_mut()
            .filter(|product| is_a_wheel(product))
            .try_for_each(|wheel| keep(self.wheel(wheel)))?;
        keep(self.programs(products))?;
        let described = |(name, (path, _)): (String, (Utf8PathBuf, _))| {
            Ok(BundledLibrary {
                name,
                package: self
                    .build_env
                    .holder_of(self.resolved_env, &path)?
                    .map(|own| own.name),
            })
        };
        taken.into_iter().map(described).collect()
    }

    /// The package from which the build had a library.
    pub(crate) fn package_of(&self, library: &str) -> Option<Package> {
        self.build_env
            .holder_of(self.resolved_env, &self.find(library, &[])?.path)
            .ok()?
    }

    fn wheel(&self, wheel: &mut Product) -> Result<Closure> {
        let (linkings, own) = Linking::in_a_wheel(&wheel.from);
        let closure = self.closure(linkings, &own, true);
        if closure.taken.is_empty() {
            return Ok(closure);
        }
        self.provisioner
            .reporter
            .send(Event::Working("bundling libraries"));
        fs_err::copy(&wheel.from, self.folder.join(&wheel.name))?;
        let (python, input) = (
            format!("{TOOLS}/bin/python"),
            format!("{WORK}/{}", wheel.name),
        );
        let command = [
            &python,
            "-c",
            include_str!("bundle.py"),
            &input,
            &format!("{WORK}/bundled"),
        ]
        .map(String::from);
        let tools = [
            Spec::new("auditwheel", ">=6.4,<7"),
            Spec::new("patchelf", ""),
        ];
        self.run(
            &tools,
            command
                .into_iter()
                .chain(closure.left.iter().cloned())
                .collect(),
            &closure,
        )?;
        wheel.from = files::contained(&self.folder, Utf8Path::new("bundled").join(&wheel.name))
            .ok_or_else(|| Error::machine("auditwheel left no wheel", "build again"))?;
        Ok(closure)
    }

    fn programs(&self, products: &mut Vec<Product>) -> Result<Closure> {
        let read =
            |(place, product): (usize, &Product)| Some((place, Linking::of_a_file(&product.from)?));
        let linkings: Vec<(usize, Linking)> =
            products.iter().enumerate().filter_map(read).collect();
        let mut folders: BTreeMap<String, Utf8PathBuf> = products
            .iter()
            .filter_map(|product| {
                Some((
                    product.name.file_name()?.into(),
                    product.name.parent()?.into(),
                ))
            })
            .collect();
        let own = folders.keys().cloned().collect();
        let closure = self.closure(
            linkings
                .iter()
                .map(|(_, linking)| linking.clone())
                .collect(),
            &own,
            false,
        );
        folders.extend(
            closure
                .taken
                .keys()
                .map(|name| (name.clone(), LIBRARIES.into())),
        );

        // Each file that is to be changed, with its search path.
        let mut changes: Vec<(Product, String)> = Vec::new();
        for (place, linking) in &linkings {
            let Product { from, name } = &products[*place];
            let needed = linking
                .needed
                .keys()
                .filter_map(|library| folders.get(library));
            let wanted: BTreeSet<String> =
                needed.map(|folder| from_the_origin(name, folder)).collect();
            if wanted
                .iter()
                .any(|folder| !linking.search_path.contains(folder))
            {
                let kept = linking
                    .search_path
                    .iter()
                    .filter(|folder| !folder.starts_with("/build") && !wanted.contains(*folder));
                let path: Vec<&str> = wanted.iter().chain(kept).map(String::as_str).collect();
                changes.push((
                    Product {
                        from: from.clone(),
                        name: name.clone(),
                    },
                    path.join(":"),
                ));
            }
        }
        let library = |(name, (_, from)): (&String, &(_, Utf8PathBuf))| Product {
            from: from.clone(),
            name: Utf8Path::new(LIBRARIES).join(name),
        };
        changes.extend(
            closure
                .taken
                .iter()
                .map(|taken| (library(taken), "$ORIGIN".into())),
        );
        if changes.is_empty() {
            return Ok(closure);
        }
        // Unlike RUNPATH, RPATH also serves the libraries that these need in turn.
        const PATCH: &str = r#"while [ $# -gt 0 ]; do chmod u+w "$1"; patchelf --force-rpath --set-rpath "$2" "$1"; shift 2; done"#;
        let mut command = ["sh", "-ec", PATCH, "sh"].map(String::from).to_vec();
        for (number, (product, path)) in changes.iter_mut().enumerate() {
            let copy = self.folder.join(number.to_string());
            fs_err::copy(std::mem::replace(&mut product.from, copy.clone()), copy)?;
            command.extend([format!("{WORK}/{number}"), path.clone()]);
        }
        self.run(&[Spec::new("patchelf", "")], command, &Closure::default())?;
        for (changed, _) in changes {
            match products
                .iter_mut()
                .find(|product| product.name == changed.name)
            {
                Some(product) => *product = changed,
                None => products.push(changed),
            }
        }
        Ok(closure)
    }

    /// A wheel outlives the machine's packages, so it takes all that repair added. A program takes what is lacking.
    fn closure(
        &self,
        mut pending: Vec<Linking>,
        own: &BTreeSet<String>,
        takes_all_additions: bool,
    ) -> Closure {
        let mut closure = Closure::default();
        while let Some(linking) = pending.pop() {
            for (name, versions) in &linking.needed {
                if own.contains(name) || closure.taken.contains_key(name) {
                    continue;
                }
                let is_at_hand = self.machine.lacks(name, versions).is_none();
                let is_wanted = |found: &Resolved<'_>| {
                    let is_from_conda = found.path.starts_with("/buildmend");
                    let is_added = matches!(found.mount, Mount::Overlaid { upper, .. } if found.sources[0].starts_with(upper));
                    let is_of_compilers = OF_COMPILERS.iter().any(|start| name.starts_with(start));
                    !is_at_hand
                        || (!is_of_compilers
                            && (is_from_conda || (is_added && takes_all_additions)))
                };
                let may_be_taken = !name.contains('/')
                    && !NEVER
                        .split_whitespace()
                        .any(|start| name.starts_with(start));
                let Some(found) = self
                    .find(name, &linking.search_path)
                    .filter(|found| may_be_taken && is_wanted(found))
                else {
                    closure.left.insert(name.clone());
                    continue;
                };
                let folder = found
                    .path
                    .parent()
                    .map(Utf8Path::as_str)
                    .unwrap_or_default();
                pending.extend(
                    Linking::of_a_file(&found.sources[0]).map(|linking| linking.seen_in(folder)),
                );
                closure.left.remove(name);
                closure
                    .taken
                    .insert(name.clone(), (found.path, found.sources[0].clone()));
            }
        }
        closure
    }

    /// As the loader would, in the build's system and prefixes. The user's own folders stay where they are.
    fn find(&self, library: &str, search_path: &[String]) -> Option<Resolved<'_>> {
        let multiarch = format!("/usr/lib/{}", self.resolved_env.platform.multiarch());
        let prefixes = [layout::COMPILERS, layout::PREFIX].map(|prefix| format!("{prefix}/lib"));
        let of_the_build = self
            .environment
            .variables
            .get("LD_LIBRARY_PATH")
            .into_iter()
            .flat_map(|all| all.split(':'));
        let usual = ["/usr/local/lib", &multiarch, "/usr/lib64", "/usr/lib"]
            .into_iter()
            .chain(prefixes.iter().map(String::as_str));
        let folders = search_path
            .iter()
            .map(String::as_str)
            .chain(of_the_build)
            .chain(usual);
        let mut found = folders.filter_map(|folder| {
            Mount::resolve(
                &self.environment.mounts,
                &Utf8Path::new(folder).join(library),
            )
        });
        let is_of_the_system = |path: &Utf8Path| {
            ["/usr", layout::PREFIX, layout::COMPILERS]
                .iter()
                .any(|start| path.starts_with(start))
        };
        found
            .next()
            .filter(|found| is_of_the_system(&found.path) && found.sources[0].is_file())
    }

    /// In a sandbox, since the files are a stranger's.
    fn run(&self, tools: &[Spec], command: Vec<String>, closure: &Closure) -> Result<()> {
        let mut environment = self.environment.clone();
        environment.mounts.extend([
            self.build_env
                .own_tools(tools, &["pip", "ld_impl_"], TOOLS)?,
            Mount::writable(&self.folder, WORK),
        ]);
        environment
            .variables
            .retain(|name, _| !name.starts_with("PYTHON"));
        environment.prepend("PATH", &format!("{TOOLS}/bin"));
        // No install script has put these in the loader's cache.
        let folders = closure.taken.values().filter_map(|(path, _)| path.parent());
        folders.for_each(|folder| environment.prepend("LD_LIBRARY_PATH", folder.as_str()));
        let finished = self
            .provisioner
            .sandbox()?
            .run(&environment.job(command), &self.provisioner.reporter)?;
        let why = finished
            .text()
            .lines()
            .last()
            .unwrap_or_default()
            .to_owned();
        if finished.passed() {
            Ok(())
        } else {
            Err(Error::machine(why, "install the libraries instead"))
        }
    }
}

/// How the file `product` names `folder`, both being within the user's folder.
fn from_the_origin(product: &Utf8Path, folder: &Utf8Path) -> String {
    let own = product.parent().unwrap_or(product);
    let mut parts = vec!["$ORIGIN"];
    parts.extend(files::way_between(own, folder));
    parts.join("/")
}

#[cfg(test)]
#[test]
fn a_search_path_leads_from_the_file_itself() {
    for (product, folder, path) in [
        ("tool", "lib", "$ORIGIN/lib"),
        ("bin/tool", "lib", "$ORIGIN/../lib"),
        ("lib/a/b.so", "lib", "$ORIGIN/.."),
        ("a", "", "$ORIGIN"),
    ] {
        assert_eq!(from_the_origin(product.into(), folder.into()), path);
    }
}
