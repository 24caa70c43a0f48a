//! An index from a file's name to the packages that hold it.
//!
//! It is a text file of `name<TAB>path<TAB>package` lines in byte order, searched by halving, so it needs no loading.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::ControlFlow;

use buildmend_host::files;
use buildmend_model::{Reporter, Result};
use camino::{Utf8Path, Utf8PathBuf};
use flate2::read::MultiGzDecoder;
use fs_err::File;

use super::system_file::{self, Owner, SystemFile};
use crate::Home;

/// The lists are sorted, and most of their lines start like this.
const DATA: &str = "usr/share/";

#[derive(Debug)]
pub struct Contents {
    path: Utf8PathBuf,
}

impl Contents {
    pub(crate) const FOLDER: &str = "debian/contents";

    pub(crate) fn open(path: &Utf8Path) -> Result<Self> {
        File::open(path)?;
        Ok(Self { path: path.into() })
    }

    /// The index that a build in this home made last, if any did.
    pub fn latest(home: &Home) -> Option<Self> {
        let folder = home.path().join(Self::FOLDER);
        let names = files::names_in(&folder)
            .into_iter()
            .filter(|name| !name.starts_with('.'));
        let path = names
            .map(|name| folder.join(name))
            .max_by_key(|path| path.metadata().and_then(|m| m.modified()).ok())?;
        Some(Self { path })
    }

    /// Makes the index at `path` from gzipped Contents files.
    pub(crate) fn build(lists: &[Utf8PathBuf], path: &Utf8Path, reporter: &Reporter) -> Result<()> {
        let mut entries = Vec::new();
        for_each_line(lists, reporter, |line| {
            if system_file::may_serve_a_build(line) {
                entries.extend(entries_of(&String::from_utf8_lossy(line)));
            }
            ControlFlow::Continue(())
        })?;
        entries.sort_unstable();
        entries.dedup();
        Ok(files::write_whole(path, entries.concat())?)
    }

    /// The packages that hold what is wanted, the most canonical place first, each once.
    pub fn owners(&self, wanted: &SystemFile) -> io::Result<Vec<Owner>> {
        let mut owners = Vec::new();
        for (preference, name) in wanted.file_names().iter().enumerate() {
            for (path, package) in self.files_named(name)? {
                if let Some(rank) = wanted.rank(&path) {
                    owners.push(Owner {
                        rank: (rank, preference),
                        package,
                        path: format!("/{path}"),
                    });
                }
            }
        }
        owners.sort_by_cached_key(|owner| (owner.rank, owner.package.len(), owner.package.clone()));
        let mut seen = std::collections::HashSet::new();
        owners.retain(|owner| seen.insert(owner.package.clone()));
        Ok(owners)
    }

    /// The packages that hold the file `path`, if it is of a kind that the index has.
    pub(super) fn holders(&self, path: &Utf8Path) -> io::Result<BTreeSet<String>> {
        let mut files = self.files_named(path.file_name().unwrap_or_default())?;
        files.retain(|(own, _)| own == path.as_str().trim_start_matches('/'));
        Ok(files.into_iter().map(|(_, package)| package).collect())
    }

    /// A `*` in `name` stands for a version.
    fn files_named(&self, name: &str) -> io::Result<Vec<(String, String)>> {
        let whole = format!("{}\t", name.to_lowercase());
        let (key, ending) = whole.split_once('*').unwrap_or((&whole, ""));
        let file = File::open(&self.path)?;
        let (mut low, mut high) = (0, file.metadata()?.len());
        let mut reader = BufReader::with_capacity(1024, file);
        while high - low > 1024 {
            let middle = low + (high - low) / 2;
            reader.seek(SeekFrom::Start(middle))?;
            let next_whole_line = reader.by_ref().split(b'\n').nth(1).transpose()?;
            *if next_whole_line.is_some_and(|line| line.as_slice() < key.as_bytes()) {
                &mut low
            } else {
                &mut high
            } = middle;
        }
        reader.seek(SeekFrom::Start(low))?;
        let mut found = Vec::new();
        for line in reader.split(b'\n').skip(usize::from(low > 0)) {
            let line = String::from_utf8_lossy(&line?).into_owned();
            match line.strip_prefix(key) {
                Some(rest) => {
                    let version = rest.len()
                        - rest
                            .trim_start_matches(|c: char| c.is_ascii_digit() || c == '.')
                            .len();
                    let place = (0..=version)
                        .find_map(|end| rest[end..].strip_prefix(ending)?.split_once('\t'));
                    found.extend(place.map(|(path, package)| (path.into(), package.into())));
                }
                None if line.as_str() > key => break,
                None => {}
            }
        }
        Ok(found)
    }
}

/// The packages that hold the file or folder `wanted`. This reads the lists whole, since the index leaves data files out.
pub(super) fn holders(
    lists: &[Utf8PathBuf],
    wanted: &Utf8Path,
    reporter: &Reporter,
) -> Result<BTreeSet<String>> {
    let (wanted, mut holders) = (wanted.as_str().trim_matches('/'), BTreeSet::new());
    let top: Utf8PathBuf = Utf8Path::new(wanted).iter().take(3).collect();
    let is_before_the_data = wanted < DATA && !DATA.starts_with(wanted);
    for_each_line(lists, reporter, |line| {
        if is_before_the_data && line.starts_with(DATA.as_bytes()) {
            return ControlFlow::Break(());
        }
        if line.starts_with(top.as_str().as_bytes())
            && let Some((path, packages)) = fields_of(&String::from_utf8_lossy(line))
            // The lists name no directories, so an entry above the file is a link to one.
            && (Utf8Path::new(path).starts_with(wanted) || Utf8Path::new(wanted).starts_with(path))
        {
            holders.extend(packages.map(String::from));
        }
        ControlFlow::Continue(())
    })?;
    Ok(holders)
}

/// `take` may end each list early.
fn for_each_line(
    lists: &[Utf8PathBuf],
    reporter: &Reporter,
    mut take: impl FnMut(&[u8]) -> ControlFlow<()>,
) -> Result<()> {
    for list in lists {
        reporter.proceed()?;
        let mut reader = BufReader::with_capacity(1 << 16, MultiGzDecoder::new(File::open(list)?));
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line)? > 0 && take(&line).is_continue() {
            line.clear();
        }
    }
    Ok(())
}

/// The path and the packages in a line of Contents: `usr/include/zlib.h    libdevel/zlib1g-dev,other/package`.
fn fields_of(line: &str) -> Option<(&str, impl Iterator<Item = &str>)> {
    let (path, packages) = line.trim_end().rsplit_once(char::is_whitespace)?;
    let packages = packages
        .split(',')
        .filter_map(|package| package.rsplit('/').next());
    Some((
        path.trim_end(),
        packages.filter(|package| buildmend_model::names::is_package(package)),
    ))
}

/// The index's lines for one line of Contents.
fn entries_of(line: &str) -> Vec<String> {
    let Some((path, packages)) = fields_of(line) else {
        return Vec::new();
    };
    let Some(name) = system_file::indexed_name(path).filter(|_| !path.contains('\t')) else {
        return Vec::new();
    };
    packages
        .map(|package| format!("{}\t{path}\t{package}\n", name.to_lowercase()))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn index(listing: &str) -> (tempfile::TempDir, Contents) {
        let folder = tempfile::tempdir().unwrap();
        let [list, index] = ["Contents.gz", "index"]
            .map(|name| Utf8PathBuf::try_from(folder.path().join(name)).unwrap());
        let mut gzip = flate2::write::GzEncoder::new(
            File::create(&list).unwrap(),
            flate2::Compression::fast(),
        );
        gzip.write_all(listing.as_bytes()).unwrap();
        gzip.finish().unwrap();
        Contents::build(&[list], &index, &Reporter::silent()).unwrap();
        (folder, Contents::open(&index).unwrap())
    }

    fn packages(contents: &Contents, wanted: SystemFile) -> Vec<String> {
        contents
            .owners(&wanted)
            .unwrap()
            .into_iter()
            .map(|owner| owner.package)
            .collect()
    }

    #[test]
    fn every_entry_of_a_long_index_is_found() {
        let listing: String = (0..3000)
            .map(|n| format!("usr/include/h{n}.h   libdevel/lib{n}-dev\n"))
            .collect();
        let (_folder, contents) = index(&listing);
        for n in 0..3000 {
            assert_eq!(
                packages(&contents, SystemFile::Header(format!("h{n}.h"))),
                [format!("lib{n}-dev")]
            );
        }
        for absent in ["a.h", "h15.hpp", "z.h"] {
            assert!(packages(&contents, SystemFile::Header(absent.into())).is_empty());
        }
    }

    #[test]
    fn the_canonical_place_wins() {
        let (_folder, contents) = index(
            "usr/include/vtk-9.1/vtk_tools/mpi.h  libdevel/libvtk9-dev\n\
             usr/include/x86_64-linux-gnu/mpi.h  libdevel/libmpi-real-dev\n\
             usr/include/alsa/asoundlib.h  libdevel/libasound2-dev\n\
             usr/include/sys/asoundlib.h  libdevel/libother-dev\n\
             usr/lib/x86_64-linux-gnu/libpcap.so  libdevel/libpcap0.8-dev\n\
             usr/lib/x86_64-linux-gnu/libpcap.so.0.8  libs/libpcap0.8\n\
             usr/lib/x86_64-linux-gnu/cmake/fmt/fmt-config.cmake  libdevel/libfmt-dev\n\
             usr/lib/python3/dist-packages/yaml/__init__.py  python/python3-yaml\n\
             usr/share/perl5/XML/Parser.pm  perl/libxml-parser-perl\n\
             usr/lib/x86_64-linux-gnu/pkgconfig/libnl-3.0.pc  libdevel/libnl-3-dev\n\
             usr/lib/x86_64-linux-gnu/pkgconfig/libnl-genl-3.0.pc  libdevel/libnl-genl-3-dev\n\
             usr/share/aclocal/gtk-2.0.m4  libdevel/libgtk2.0-dev\n\
             usr/share/aclocal/gtk-doc.m4  gnome/gtk-doc-tools\n\
             usr/share/doc/libother-dev/examples/fmtConfig.cmake  libdevel/libother-dev\n\
             usr/lib/x86_64-linux-gnu/libvorbisfile.so  libdevel/libvorbis-dev\n\
             usr/bin/protoc  devel/protobuf-compiler\n\
             usr/share/doc/protoc  doc/protobuf-doc\n",
        );
        assert_eq!(
            packages(&contents, SystemFile::Header("mpi.h".into())),
            ["libmpi-real-dev", "libvtk9-dev"]
        );
        assert_eq!(
            packages(&contents, SystemFile::Header("alsa/asoundlib.h".into())),
            ["libasound2-dev"]
        );
        assert_eq!(
            packages(&contents, SystemFile::Library("vorbis_file".into())),
            ["libvorbis-dev"]
        );
        assert_eq!(
            packages(&contents, SystemFile::Library("pcap".into())),
            ["libpcap0.8-dev"]
        );
        assert_eq!(
            packages(&contents, SystemFile::Library("libpcap.so.0.8".into())),
            ["libpcap0.8"]
        );
        assert_eq!(
            packages(&contents, SystemFile::Package("libnl".into())),
            ["libnl-3-dev"]
        );
        assert_eq!(
            packages(&contents, SystemFile::Cmake("FMT".into())),
            ["libfmt-dev"]
        );
        assert_eq!(
            packages(&contents, SystemFile::PythonModule("yaml".into())),
            ["python3-yaml"]
        );
        assert_eq!(
            packages(&contents, SystemFile::PerlModule("XML::Parser".into())),
            ["libxml-parser-perl"]
        );
        assert_eq!(
            packages(&contents, SystemFile::Macro("AM_PATH_GTK_2_0".into())),
            ["libgtk2.0-dev"]
        );
        assert_eq!(
            packages(&contents, SystemFile::Macro("GTK_DOC_CHECK".into())),
            ["gtk-doc-tools"]
        );
        assert_eq!(
            packages(&contents, SystemFile::Program("protoc".into())),
            ["protobuf-compiler"]
        );
    }

    #[test]
    fn a_data_file_or_a_folder_is_held_by_whole_names() {
        let (folder, _) = index(
            "usr/share/frob/a b.xml  x11/frob-data,x11/frob-extra\n\
             usr/share/frob/a.xml  x11/frob\n\
             usr/share/frob/a.xml.gz  doc/frob-doc\n\
             usr/share/linked/styles  text/styles\n\
             usr/share/frobnicate/a.xml  misc/other\n",
        );
        let lists = [Utf8PathBuf::try_from(folder.path().join("Contents.gz")).unwrap()];
        let held_by =
            |path: &str| Vec::from_iter(holders(&lists, path.into(), &Reporter::silent()).unwrap());
        assert_eq!(held_by("/usr/share/frob/a.xml"), ["frob"]);
        assert_eq!(
            held_by("/usr/share/frob/"),
            ["frob", "frob-data", "frob-doc", "frob-extra"]
        );
        assert!(held_by("/usr/share/frob/a").is_empty());
        assert_eq!(held_by("/usr/share/linked/styles/pages/a.xsl"), ["styles"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_entry_has_three_fields(line in r"(usr/bin/|usr/lib/|usr/include/|usr/lib/python3/dist-packages/)(a|lib|\.so|\.py|[/é \t,]){0,6} (a|[/, ]){0,4}") {
            for entry in entries_of(&line) {
                prop_assert_eq!(entry.split('\t').count(), 3, "{:?}", entry);
            }
        }
    }
}
