//! One feature under its many names: WEBP, libwebp, `webp/encode.h` and `-lwebp`.

use buildmend_explain::PackageManager;
use buildmend_provision::{SystemFile, in_the_table};

use crate::optional::is_optional;

/// What builds probe for on every system, and Linux has no use for.
const OF_OTHER_PLATFORMS: &str = "win mingw cygwin msvc wsock ws2 direct d3d dsound wasapi asio cocoa carbon apple core \
    darwin macos osx iokit metal accelerate veclib foundation audiounit android haiku beos sndio sunaudio kstat kvm \
    solaris freebsd openbsd netbsd epoll-shim inotify intl iconv socket nsl execinfo emscripten qnx";
/// The languages for GPUs, each with its compiler.
const COMPILERS: [(&str, &str); 2] = [("cuda", "nvcc"), ("hip", "hipcc")];

#[derive(Debug, Clone)]
pub struct Feature {
    /// As `--with` takes it.
    pub name: String,
    /// What would supply it, the surest first.
    pub files: Vec<SystemFile>,
    /// Its package in the table, where it is well known.
    package: Option<&'static str>,
}

impl Feature {
    pub fn named(name: &str) -> Self {
        let name = plain(name);
        let spellings = [name.clone(), format!("lib{name}"), stem(&name).to_owned()];
        let as_files =
            |each: String| [SystemFile::Package(each.clone()), SystemFile::Library(each)];
        let known = spellings
            .into_iter()
            .flat_map(as_files)
            .find(|file| package_of(file).is_some());
        let package = known.as_ref().and_then(package_of);
        let mut files =
            Vec::from_iter(known.into_iter().chain([SystemFile::Package(name.clone())]));
        files.dedup();
        Self {
            name,
            files,
            package,
        }
    }

    pub fn of(file: &SystemFile) -> Self {
        let name = match file {
            SystemFile::Header(path) => path.split(['/', '.']).next().unwrap_or(path),
            _ => file.name(),
        };
        let mut feature = Self::named(name);
        feature.package = package_of(file).or(feature.package);
        feature.files.insert(0, file.clone());
        feature
    }

    pub fn is_called(&self, name: &str) -> bool {
        stem(&plain(name)) == stem(&self.name)
    }

    pub fn is_well_known(&self) -> bool {
        self.package.is_some() || self.compiler().is_some()
    }

    pub fn is_of_another_platform(&self) -> bool {
        self.package.is_none()
            && OF_OTHER_PLATFORMS
                .split_whitespace()
                .any(|start| self.name.starts_with(start))
    }

    /// Whether a build that goes without it makes the same products.
    pub fn is_of_no_account(&self) -> bool {
        is_optional(&self.name)
            || ["pkgconfig", "pkg-config", "gtest"].contains(&self.name.as_str())
    }

    /// The program that compiles its code, if it is a language for GPUs.
    pub fn compiler(&self) -> Option<&'static str> {
        let (_, compiler) = COMPILERS.iter().find(|(name, _)| *name == self.name)?;
        Some(compiler)
    }

    /// `library` is as after `-l`.
    pub fn is_served_by(&self, library: &str) -> bool {
        self.is_called(library)
            || (self.package.is_some()
                && self.package == package_of(&SystemFile::Library(library.into())))
    }

    pub fn is_in_the_package(&self, name: &str) -> bool {
        self.package
            .is_some_and(|packages| packages.split(' ').any(|own| own == name))
    }
}

impl PartialEq for Feature {
    fn eq(&self, other: &Self) -> bool {
        stem(&self.name) == stem(&other.name)
            || (self.package.is_some() && self.package == other.package)
    }
}

/// `name` as the kind of thing that the table of packages knows it for.
pub fn well_known(name: &str) -> Option<SystemFile> {
    let kinds = [
        SystemFile::Package,
        SystemFile::Library,
        SystemFile::Program,
        SystemFile::Header,
    ];
    let mut files = kinds.into_iter().map(|kind| kind(name.into()));
    files.find(|file| package_of(file).is_some())
}

fn package_of(file: &SystemFile) -> Option<&'static str> {
    in_the_table(file, PackageManager::Apt)
}

/// `gtk` for `gtk+-3.0`, and `tiff` for `LIBTIFF`.
fn plain(name: &str) -> String {
    let name = name.to_lowercase();
    let name = name
        .strip_prefix("lib")
        .filter(|rest| !rest.is_empty())
        .unwrap_or(&name);
    let is_a_version = |(_, end): &(&str, &str)| end.starts_with(|c: char| c.is_ascii_digit());
    match name
        .rsplit_once('-')
        .filter(is_a_version)
        .map_or(name, |(start, _)| start)
        .trim_matches(['-', '+', '.'])
    {
        "nvcc" | "cudatoolkit" | "cudart" | "cuda_runtime" => "cuda".into(),
        "rocm" | "hipcc" | "amdhip64" => "hip".into(),
        "z" => "zlib".into(),
        name => name.into(),
    }
}

/// Without the digit that only says which generation it is, as in `freetype2`. In `x264` and `lz4` it says more.
fn stem(name: &str) -> &str {
    name.strip_suffix(|c: char| c.is_ascii_digit())
        .filter(|rest| rest.len() > 3 && rest.ends_with(char::is_alphabetic))
        .unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feature_is_the_same_under_each_of_its_names() {
        let webp = Feature::named("WEBP");
        assert!(
            webp == Feature::named("libwebp")
                && webp == Feature::of(&SystemFile::Header("webp/encode.h".into()))
        );
        assert!(webp.is_served_by("webpmux") && !webp.is_served_by("png"));
        assert!(
            Feature::named("freetype") == Feature::named("FREETYPE2")
                && Feature::named("zlib").is_served_by("z")
        );
        assert!(Feature::named("x264") != Feature::named("x265"));
        assert_eq!(
            Feature::of(&SystemFile::PkgConfig("gtk+-3.0".into())).name,
            "gtk"
        );
    }
}
