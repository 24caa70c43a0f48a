//! What the failed phase looked for and found nowhere, the last first. A script gives up right after its probe.

use std::collections::HashSet;

use buildmend_model::{Category, Cause, Stage};
use buildmend_provision::SystemFile;
use camino::Utf8Path;

use crate::need::{Evidence, Need, Thing};
use crate::observation::Observation;

/// Most of these are in no package, and so cost no try.
const MOST_NEEDS: usize = 100;
/// Tools look for these on every run, and do as well without.
const OPTIONAL_PROGRAMS: &str = "ccache sccache distcc emcc gnm gstrip gld gas gar gsed ggrep gawk gmake ginstall gmkdir gegrep \
    nawk mt lipo otool nmedit dsymutil dumpbin dlltool link file lsb_release dpkg-architecture rpm brew hg svn bzr cmake-gui ccmake";
const OPTIONAL_MODULES: [&str; 3] = ["Locale::gettext", "Log::Agent", "Encode::ConfigLocal"];
const READ_BY_EVERY_PROGRAM: [&str; 5] = ["/locale", "/zoneinfo", "/terminfo", "/cmake", "/python"];

/// Outside a configure step, other causes name their header or program exactly, or are no lack at all. One trace cannot tell several causes apart.
pub(super) fn may_explain(cause: &Cause, observation: &Observation) -> bool {
    let is_vague = matches!(
        cause.category,
        Category::Other | Category::MissingPackage | Category::MissingLibrary
    );
    let is_a_probe = observation.failed_in(Stage::Configure)
        && matches!(
            cause.category,
            Category::MissingHeader | Category::MissingTool
        );
    (is_vague || is_a_probe)
        && observation.failed_in_building()
        && observation.causes.first() == Some(cause)
}

pub(super) fn needs(cause: &Cause, observation: &Observation) -> Vec<Need> {
    let Some(paths) = observation
        .paths
        .as_ref()
        .filter(|_| may_explain(cause, observation))
    else {
        return Vec::new();
    };
    let mut known: HashSet<SystemFile> = paths
        .iter()
        .filter(|(_, is_there)| *is_there)
        .filter_map(|(path, _)| file_at(path))
        .collect();
    let missed = paths
        .iter()
        .filter(|(_, is_there)| !is_there)
        .map(|(path, _)| path);
    let mut things = Vec::new();
    for path in missed {
        match file_at(path) {
            Some(file) => things.extend(known.insert(file.clone()).then_some(Thing::File(file))),
            // Looking a data file up reads all of the archive's lists, so only the very last one is.
            None if things.is_empty() && is_data(path) => {
                things.push(Thing::Path(path.to_string()))
            }
            None => {}
        }
    }
    // CMake goes on after an error, so the last need not be the one. Nothing asks a `*-config` program but to use its library.
    things.sort_by_key(|thing| !matches!(thing, Thing::File(SystemFile::Program(name)) if name.ends_with("-config")));
    things
        .into_iter()
        .take(MOST_NEEDS)
        .map(|thing| Need::new(thing, Evidence::Traced, cause))
        .collect()
}

/// What is being looked for at `path`, whichever of the usual folders that is in.
fn file_at(path: &Utf8Path) -> Option<SystemFile> {
    let (folder, name) = (path.parent()?, path.file_name()?);
    if let Some((_, header)) = path.as_str().rsplit_once("/include/") {
        let header = header
            .split_once("-linux-gnu/")
            .map_or(header, |(_, rest)| rest);
        // Every header is first looked for among those of the C++ library.
        let header = header
            .strip_prefix("c++/")
            .and_then(|rest| rest.split_once('/'))
            .map_or(header, |(_, rest)| rest);
        let header = header.trim_start_matches("backward/");
        // libstdc++ only asks whether TBB is there.
        return path
            .extension()
            .filter(|ending| ending.starts_with('h') && header != "tbb/tbb.h")
            .map(|_| SystemFile::Header(header.into()));
    }
    if ["bin", "sbin", "exposed"].contains(&folder.file_name()?) {
        let is_wanted = !OPTIONAL_PROGRAMS
            .split_whitespace()
            .any(|optional| optional == name)
            && !name.contains("-linux-");
        return is_wanted.then(|| SystemFile::Program(name.into()));
    }
    if let Some(module) = name.strip_suffix(".pc") {
        return Some(SystemFile::PkgConfig(
            module.trim_end_matches("-uninstalled").into(),
        ));
    }
    if let Some(package) = name
        .strip_suffix("Config.cmake")
        .or_else(|| name.strip_suffix("-config.cmake"))
    {
        return Some(SystemFile::Cmake(package.to_lowercase()));
    }
    if path.extension() == Some("pm") {
        let parts = path.iter().rev().take_while(|part| {
            !part.contains("perl") && !part.starts_with(|c: char| c.is_ascii_digit())
        });
        let module: Vec<&str> = parts.collect::<Vec<_>>().into_iter().rev().collect();
        let module = module.join("::").trim_end_matches(".pm").to_owned();
        return (!OPTIONAL_MODULES.contains(&module.as_str()))
            .then_some(SystemFile::PerlModule(module));
    }
    let library = name.strip_prefix("lib")?;
    let linked = library
        .strip_suffix(".so")
        .or_else(|| library.strip_suffix(".a"));
    linked
        .or(library.contains(".so.").then_some(name))
        .map(|name| SystemFile::Library(name.into()))
}

fn is_data(path: &Utf8Path) -> bool {
    path.starts_with("/usr/share")
        && !READ_BY_EVERY_PROGRAM
            .iter()
            .any(|part| path.as_str().contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Paths are given in the order asked for, with `+` before those that are there.
    fn sought(paths: &[&str]) -> Vec<String> {
        let paths = paths
            .iter()
            .rev()
            .map(|path| (path.trim_start_matches('+').into(), path.starts_with('+')))
            .collect();
        let observation = Observation {
            paths: Some(paths),
            ..Observation::failing_with(Cause::new(Category::Other, None, 1, "Sorry"))
        };
        needs(&observation.causes[0], &observation)
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    #[test]
    fn what_was_found_in_another_folder_or_form_is_no_need() {
        let paths = [
            "/usr/local/bin/cc",
            "+/usr/bin/cc",
            "/usr/include/x86_64-linux-gnu/sys/a.h",
            "+/usr/include/sys/a.h",
            "/usr/include/c++/12/sys/a.h",
            "/usr/include/c++/12/backward/tbb/tbb.h",
            "/usr/lib/libgcc.so",
            "+/usr/lib/gcc/libgcc.a",
            "/usr/lib/pkgconfig/z-uninstalled.pc",
            "+/usr/lib/pkgconfig/z.pc",
            "/usr/share/locale/de/a.mo",
            "/usr/bin/gstrip",
        ];
        assert_eq!(sought(&paths), [""; 0]);
    }

    #[test]
    fn the_last_thing_sought_comes_first_and_once() {
        let paths = [
            "/usr/share/early/a.xml",
            "/usr/share/perl/5.36/XML/Parser.pm",
            "/usr/bin/bison",
            "/usr/local/include/alsa/asoundlib.h",
            "/usr/lib/libsnappy.so",
            "/usr/lib/libsnappy.a",
        ];
        let expected = [
            "the library snappy",
            "the header alsa/asoundlib.h",
            "the program bison",
            "the Perl module XML::Parser",
        ];
        assert_eq!(sought(&paths), expected);
        assert_eq!(sought(&paths[..1]), [paths[0]]);
    }
}
