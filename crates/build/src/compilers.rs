//! Tells compilers from other programs, by name.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compiler {
    /// gcc or clang for this machine, under any of their names. A toolchain stands in for these.
    Native {
        is_cxx: bool,
    },
    Nvcc,
    Rustc,
    Rustdoc,
    /// gcc or clang with another machine's triple before its name.
    Cross,
    /// One for another language, or a script around another compiler.
    Other,
}

impl Compiler {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let is_a_version = |text: &str| {
            text.bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'.')
        };
        // MinGW's come in two kinds.
        let name = name.trim_end_matches("-posix").trim_end_matches("-win32");
        let name = name
            .rsplit_once('-')
            .filter(|(_, last)| is_a_version(last))
            .map_or(name, |(rest, _)| rest);
        let (target, driver) = name.rsplit_once('-').unwrap_or(("", name));
        let is_native = target.is_empty()
            || (target.starts_with(std::env::consts::ARCH)
                && (target.ends_with("-linux") || target.ends_with("-linux-gnu")));
        match driver {
            "cc" | "gcc" | "clang" | "c++" | "g++" | "clang++" if is_native => Some(Self::Native {
                is_cxx: driver.ends_with("++"),
            }),
            "cc" | "gcc" | "clang" | "c++" | "g++" | "clang++" if target.contains('-') => {
                Some(Self::Cross)
            }
            "cc" | "gcc" | "clang" | "c++" | "g++" | "clang++" => Some(Self::Other),
            "gfortran" | "f95" | "flang" | "hipcc" | "tcc" | "icx" | "icpx" | "nasm" | "yasm" => {
                Some(Self::Other)
            }
            "nvcc" => Some(Self::Nvcc),
            "rustdoc" => Some(Self::Rustdoc),
            _ => ["rustc", "clippy-driver"]
                .contains(&name)
                .then_some(Self::Rustc),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cross_compiler_and_a_compilers_helper_are_not_this_machines_compiler() {
        let native = format!("{}-linux-gnu-g++-12", std::env::consts::ARCH);
        assert_eq!(
            Compiler::named(&native),
            Some(Compiler::Native { is_cxx: true })
        );
        assert_eq!(
            Compiler::named("clang-20"),
            Some(Compiler::Native { is_cxx: false })
        );
        for cross in ["arm-none-eabi-gcc", "x86_64-w64-mingw32-gcc-posix"] {
            assert_eq!(Compiler::named(cross), Some(Compiler::Cross), "{cross}");
        }
        assert_eq!(Compiler::named("musl-gcc"), Some(Compiler::Other));
        for helper in ["gcc-ar-12", "clang-format", "cc1", "ccache", "cpp", ""] {
            assert_eq!(Compiler::named(helper), None, "{helper}");
        }
    }
}
