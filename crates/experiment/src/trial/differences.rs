//! What tells the two sides apart, and whether a build came to use it.

use buildmend_model::{BuildSystem, Fix, Request, Tool, Toolchain, Used, Work};

/// One thing that the sides do not share.
#[derive(Debug, PartialEq)]
pub(crate) struct Difference {
    /// Says that it played no part.
    pub(crate) unused: &'static str,
    /// Any one of these puts it to the test.
    needs: &'static [Used],
}

const C_COMPILER: Difference = Difference {
    unused: "no C or C++ was compiled",
    needs: &[Used::C, Used::Cxx],
};
const RUST: Difference = Difference {
    unused: "no Rust was compiled",
    needs: &[Used::Rust, Used::Rustdoc],
};
const CUDA: Difference = Difference {
    unused: "no CUDA was compiled",
    needs: &[Used::Cuda],
};
const PYTHON: Difference = Difference {
    unused: "its Python did not run",
    needs: &[Used::Python],
};
const PATCH: Difference = Difference {
    unused: "the patch was not used",
    needs: &[Used::Patch],
};
const NOT_CARGO: Difference = Difference {
    unused: "it is no Cargo project",
    needs: &[],
};
const OF_VARIABLES: [(&str, Difference); 7] = [
    (
        "CFLAGS",
        Difference {
            unused: "no C was compiled",
            needs: &[Used::C],
        },
    ),
    (
        "CXXFLAGS",
        Difference {
            unused: "no C++ was compiled",
            needs: &[Used::Cxx],
        },
    ),
    ("CPPFLAGS", C_COMPILER),
    (
        "LDFLAGS",
        Difference {
            unused: "nothing was linked",
            needs: &[Used::Link],
        },
    ),
    ("CUDAFLAGS", CUDA),
    (
        "RUSTFLAGS",
        Difference {
            unused: "no Rust was compiled with its flags",
            needs: &[Used::Rustflags],
        },
    ),
    (
        "RUSTDOCFLAGS",
        Difference {
            unused: "rustdoc did not run",
            needs: &[Used::Rustdoc],
        },
    ),
];

pub(crate) fn between(from: &Request, to: &Request, system: BuildSystem) -> Vec<Difference> {
    let mut all = Vec::new();
    let is_shared = |toolchain: &&Toolchain| {
        from.toolchains.contains(toolchain) && to.toolchains.contains(toolchain)
    };
    for toolchain in from
        .toolchains
        .iter()
        .chain(&to.toolchains)
        .filter(|toolchain| !is_shared(toolchain))
    {
        match toolchain {
            Toolchain::Host => {}
            Toolchain::Pin(Tool::Gcc | Tool::Clang, _) => all.push(C_COMPILER),
            Toolchain::Pin(Tool::Rust, _) | Toolchain::Rustup(_) => all.push(RUST),
            Toolchain::Pin(Tool::Python, _) => all.push(PYTHON),
            Toolchain::Pin(Tool::Cuda, _) => all.push(CUDA),
            Toolchain::Path(folder) => {
                let has = |name: &str| folder.join("bin").join(name).is_file();
                all.extend(has("rustc").then_some(RUST));
                all.extend(
                    ["clang", "gcc", "cc"]
                        .into_iter()
                        .any(has)
                        .then_some(C_COMPILER),
                );
            }
        }
    }
    let [old, new] = [from, to].map(|side| Fix::variables(&side.given));
    all.extend(
        OF_VARIABLES
            .into_iter()
            .filter(|(name, _)| old.get(*name) != new.get(*name))
            .map(|(_, each)| each),
    );
    if (&from.cargo.flags, &from.cargo.target) != (&to.cargo.flags, &to.cargo.target) {
        all.push(if system == BuildSystem::Cargo {
            RUST
        } else {
            NOT_CARGO
        });
    }
    all.extend((from.cargo.patches != to.cargo.patches).then_some(PATCH));
    all.sort_by_key(|difference| difference.unused);
    all.dedup();
    all
}

impl Difference {
    /// `old` is None where that side was not built. A build with no trace is given the benefit of the doubt.
    pub(crate) fn was_used(&self, old: Option<&Work>, new: &Work) -> bool {
        let by = |work: &Work| self.needs.iter().any(|need| work.used.contains(need));
        // Only one side may have a patch.
        new.compiled.is_none() || by(new) || (*self == PATCH && old.is_some_and(by))
    }
}

#[cfg(test)]
mod tests {
    use buildmend_model::{FlaggedToolchain, Source};

    use super::*;

    fn unused(from: &str, to: &str, used: &[Used]) -> Vec<&'static str> {
        let [from, to] = [from, to].map(|side| {
            let mut request = Request::new(Source::Path("p".into()));
            side.parse::<FlaggedToolchain>()
                .unwrap()
                .apply_to(&mut request);
            request
        });
        let work = Work {
            compiled: Some(1),
            used: used.iter().copied().collect(),
            ..Work::default()
        };
        between(&from, &to, BuildSystem::Make)
            .into_iter()
            .filter(|each| !each.was_used(None, &work))
            .map(|each| each.unused)
            .collect()
    }

    #[test]
    fn only_what_differs_has_to_be_used() {
        assert_eq!(
            unused("gcc=13", "gcc=14", &[Used::Rust, Used::Link]),
            ["no C or C++ was compiled"]
        );
        assert_eq!(
            unused(
                "gcc=14+cflags=-g",
                "gcc=14+cflags=-g+cxxflags=-g",
                &[Used::C]
            ),
            ["no C++ was compiled"]
        );
        assert_eq!(
            unused("host", "host+cargoflags=-q", &[Used::Rust]),
            ["it is no Cargo project"]
        );
        assert!(
            unused("host", "host", &[]).is_empty()
                && unused("host", "clang=20", &[Used::Cxx]).is_empty()
        );
    }
}
