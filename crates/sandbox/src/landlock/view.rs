//! A job's mounts, with none made: which file of this machine stands behind each path that it sees.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use crate::Mount;

pub(super) const TERMINALS: &str = "/dev/pts";
pub(super) const MULTIPLEXER: &str = "/dev/ptmx";

pub(super) const SHARED_MEMORY: &str = "shm";
const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const STREAMS: [(&str, &str); 4] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
];
const MOST_LINKS: usize = 40;

pub(super) enum Place {
    /// The upper layer first.
    ReadOnly(Vec<PathBuf>),
    Writable(PathBuf),
    Device(PathBuf),
    /// Only in the skeleton.
    Link(PathBuf),
    Empty,
}

pub(super) struct View {
    pub(super) places: HashMap<PathBuf, Place>,
    /// Paths of this machine, within a writable place, that stay as they are.
    pub(super) guarded: Vec<PathBuf>,
    above_a_place: HashSet<PathBuf>,
    /// The length of the longest path in `places`.
    longest: usize,
    /// Each folder of this machine with where it is seen, the longest first.
    seen_at: Vec<(PathBuf, PathBuf)>,
    /// Holds the folders that this machine does not have: those above the mounts, and those that an overlay merges.
    pub(super) skeleton: PathBuf,
    listed: HashSet<PathBuf>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Target {
    /// As the job sees it, with no link above its last part.
    pub(super) path: PathBuf,
    pub(super) real: PathBuf,
    pub(super) is_writable: bool,
}

impl View {
    pub(super) fn new(mounts: &[Mount], scratch: &Path) -> io::Result<Self> {
        let scratch = fs_err::canonicalize(scratch)?;
        let own = |name: &str| fs_err::create_dir(scratch.join(name)).map(|()| scratch.join(name));
        let dev = Path::new("/dev");
        let mut places = HashMap::from([
            ("/tmp".into(), Place::Writable(own("tmp")?)),
            (dev.join("shm"), Place::Writable(own(SHARED_MEMORY)?)),
            ("/proc".into(), Place::Empty),
            (TERMINALS.into(), Place::Empty),
        ]);
        // In a container, it is a link.
        if let Ok(real) = fs::canonicalize(MULTIPLEXER) {
            places.insert(MULTIPLEXER.into(), Place::Device(real));
        }
        places.extend(DEVICES.map(|name| (dev.join(name), Place::Device(dev.join(name)))));
        places.extend(STREAMS.map(|(name, target)| (dev.join(name), Place::Link(target.into()))));
        for mount in mounts {
            let real = |from| fs_err::canonicalize(from);
            let place = match mount {
                Mount::ReadOnly { from, .. } => Place::ReadOnly(vec![real(from)?]),
                Mount::Overlaid { lower, upper, .. } => {
                    Place::ReadOnly(vec![real(upper)?, real(lower)?])
                }
                Mount::Writable { from, .. } => Place::Writable(real(from)?),
                Mount::CopyOnWrite { from, changes, .. } => Place::Writable(with_copies(
                    &real(from)?,
                    changes.join("upper").as_std_path(),
                )?),
                Mount::Device { from, .. } => Place::Device(real(from)?),
                Mount::Hidden { .. } => Place::Empty,
                Mount::Symlink { target, .. } => Place::Link(target.into()),
            };
            places.insert(mount.at().as_std_path().components().collect(), place);
        }
        let skeleton = own("skeleton")?;
        let mut seen_at = vec![(skeleton.clone(), "/".into())];
        seen_at.extend(places.iter().flat_map(|(at, place)| {
            place
                .sources()
                .iter()
                .map(move |from| (from.clone(), at.clone()))
        }));
        seen_at.sort_by_key(|(from, at): &(PathBuf, PathBuf)| {
            (usize::MAX - from.as_os_str().len(), from != at, at.clone())
        });
        let above_a_place = places
            .keys()
            .flat_map(|at| at.ancestors().skip(1))
            .map(Into::into)
            .collect();
        let longest = places
            .keys()
            .map(|at| at.as_os_str().len())
            .max()
            .unwrap_or_default();
        let view = Self {
            places,
            guarded: Vec::new(),
            above_a_place,
            longest,
            seen_at,
            skeleton,
            listed: HashSet::new(),
        };
        view.make_the_skeleton().map(|()| view)
    }

    fn make_the_skeleton(&self) -> io::Result<()> {
        let is_a_link = |at: &Path| matches!(self.places.get(at), Some(Place::Link(_)));
        let mut places: Vec<_> = self
            .places
            .iter()
            .filter(|(at, _)| !at.ancestors().skip(1).any(is_a_link))
            .collect();
        places.sort_by_key(|(at, _)| *at);
        for (at, place) in places {
            let own = self.in_the_skeleton(at);
            fs_err::create_dir_all(own.parent().unwrap_or(&own))?;
            match (place, place.sources().first()) {
                (Place::Link(target), _) => symlink(target, own)?,
                (_, Some(from)) if !from.is_dir() => fs_err::write(own, "")?,
                _ => fs_err::create_dir_all(own)?,
            }
        }
        Ok(())
    }

    fn in_the_skeleton(&self, path: &Path) -> PathBuf {
        below(&self.skeleton, path, "/".as_ref())
    }

    pub(super) fn holding(&self, path: &Path) -> Option<(&PathBuf, &Place)> {
        // Hashing every ancestor would take the square of a deep path's length.
        path.ancestors()
            .filter(|at| at.as_os_str().len() <= self.longest)
            .find_map(|at| self.places.get_key_value(at))
    }

    /// For a path with no link above its last part.
    fn target(&self, path: &Path) -> Target {
        let (real, is_writable) = match self.holding(path) {
            Some((at, Place::Writable(from) | Place::Device(from))) => {
                (below(from, path, at), true)
            }
            Some((at, Place::ReadOnly(layers))) => (self.in_layers(layers, path, at), false),
            _ => (self.in_the_skeleton(path), false),
        };
        // A build may have put a link in the way of a mount.
        match self.above_a_place.contains(path)
            && !real.symlink_metadata().is_ok_and(|found| found.is_dir())
        {
            true if !self.places.contains_key(path) => Target {
                path: path.into(),
                real: self.in_the_skeleton(path),
                is_writable: false,
            },
            _ => Target {
                path: path.into(),
                real,
                is_writable,
            },
        }
    }

    fn in_layers(&self, layers: &[PathBuf], path: &Path, at: &Path) -> PathBuf {
        let [upper, lower] = layers else {
            return layers
                .first()
                .map(|only| below(only, path, at))
                .unwrap_or_default();
        };
        let (upper, lower) = (below(upper, path, at), below(lower, path, at));
        match upper.symlink_metadata() {
            Err(_) => lower,
            Ok(found)
                if found.is_dir() && lower.symlink_metadata().is_ok_and(|found| found.is_dir()) =>
            {
                let merged = self.in_the_skeleton(path);
                // If that fails, the job is told that the folder is not there.
                let _ = fs::create_dir_all(&merged);
                merged
            }
            Ok(_) => upper,
        }
    }

    /// Follows `path` from the folder `start` as the kernel would. Under `/proc`, the rest is left to the kernel.
    pub(super) fn resolve(
        &self,
        start: &Path,
        path: &Path,
        follows: bool,
    ) -> Result<Target, Errno> {
        let parts = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let names_a_folder = [&b"/"[..], b"/."]
            .iter()
            .any(|end| path.as_os_str().as_bytes().ends_with(end));
        let (mut seen, mut rest, mut links) = (start.to_owned(), parts(path), 0);
        while let Some(part) = rest.pop() {
            match part.as_bytes() {
                b"." => continue,
                b".." => _ = seen.pop(),
                _ => seen.push(&part),
            }
            if seen.starts_with("/proc") && !rest.is_empty() {
                seen.extend(rest.iter().rev());
                return Ok(Target {
                    path: seen.clone(),
                    real: seen,
                    is_writable: true,
                });
            }
            if rest.is_empty() && !follows && !names_a_folder {
                break;
            }
            match fs::read_link(self.target(&seen).real) {
                Ok(_) if links == MOST_LINKS => return Err(Errno::LOOP),
                Ok(target) => {
                    links += 1;
                    seen.pop();
                    rest.extend(parts(&target));
                }
                Err(error) => match Errno::from_io_error(&error) {
                    Some(errno) if errno != Errno::INVAL && !rest.is_empty() => return Err(errno),
                    _ => {}
                },
            }
        }
        let mut target = self.target(&seen);
        if names_a_folder {
            target.real.push("");
        }
        Ok(target)
    }

    /// Where the job sees a path of this machine.
    pub(super) fn seen(&self, real: &Path) -> Option<PathBuf> {
        let own = self
            .seen_at
            .iter()
            .find(|(from, _)| real.starts_with(from))
            .map(|(from, at)| below(at, real, from));
        own.or_else(|| real.starts_with("/proc").then(|| real.into()))
    }

    fn writable_trees(&self) -> impl Iterator<Item = &PathBuf> {
        self.places.values().filter_map(|place| match place {
            Place::Writable(from) => Some(from),
            _ => None,
        })
    }

    pub(super) fn is_writable(&self, real: &Path) -> bool {
        let is_guarded = self.guarded.iter().any(|part| real.starts_with(part));
        !is_guarded && self.writable_trees().any(|tree| real.starts_with(tree))
    }

    pub(super) fn holds_a_guarded_part(&self, real: &Path) -> bool {
        self.guarded.iter().any(|part| part.starts_with(real))
    }

    /// Whether it is in a tree that the kernel lets the job only read, and that the tracer changes for it.
    pub(super) fn is_changed_by_the_tracer(&self, real: &Path) -> bool {
        self.writable_trees()
            .any(|tree| self.holds_a_guarded_part(tree) && real.starts_with(tree))
    }

    /// Gives a merged folder an entry of the right kind for each of its layers', before it is opened to be listed.
    pub(super) fn list(&mut self, target: &Target) {
        if !target.real.starts_with(&self.skeleton) || !self.listed.insert(target.path.clone()) {
            return;
        }
        let Some((at, Place::ReadOnly(layers))) = self.holding(&target.path) else {
            return;
        };
        for entry in layers
            .iter()
            .flat_map(|layer| fs::read_dir(below(layer, &target.path, at)))
            .flatten()
            .flatten()
        {
            let own = target.real.join(entry.file_name());
            // The upper layer's may be there already.
            let _ = match entry.file_type() {
                Ok(kind) if kind.is_dir() => fs::create_dir(own),
                Ok(kind) if kind.is_symlink() => symlink(".", own),
                _ => fs::File::create_new(own).map(drop),
            };
        }
    }
}

impl Place {
    pub(super) fn sources(&self) -> &[PathBuf] {
        match self {
            Self::ReadOnly(layers) => layers,
            Self::Writable(from) | Self::Device(from) => std::slice::from_ref(from),
            Self::Link(_) | Self::Empty => &[],
        }
    }
}

/// `path`, moved from under `from` to under `to`.
pub(super) fn below(to: &Path, path: &Path, from: &Path) -> PathBuf {
    path.strip_prefix(from)
        .ok()
        .filter(|rest| !rest.as_os_str().is_empty())
        .map_or_else(|| to.into(), |rest| to.join(rest))
}

/// Copies into `copy` what it lacks of `tree`, with the times kept. It stands in for an overlay that takes writes.
fn with_copies(tree: &Path, copy: &Path) -> io::Result<PathBuf> {
    fs_err::create_dir_all(copy)?;
    let mut entries = walkdir::WalkDir::new(tree).min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let (kind, to) = (entry.file_type(), below(copy, entry.path(), tree));
        match to.symlink_metadata() {
            // An earlier job may have left a link there, which must not be followed.
            Ok(there) if kind.is_dir() && !there.is_dir() => entries.skip_current_dir(),
            Ok(_) => {}
            Err(_) if kind.is_dir() => fs_err::create_dir(to)?,
            Err(_) if kind.is_symlink() => symlink(entry.path().read_link()?, to)?,
            Err(_) => {
                fs_err::copy(entry.path(), &to)?;
                fs::File::open(to)?.set_modified(entry.metadata()?.modified()?)?;
            }
        }
    }
    fs_err::canonicalize(copy)
}

#[cfg(test)]
#[test]
fn links_lead_from_the_jobs_own_root_and_an_overlay_shows_both_layers() {
    let folder = tempfile::tempdir().unwrap();
    let root = camino::Utf8PathBuf::try_from(folder.path().canonicalize().unwrap()).unwrap();
    ["lower/lib", "upper/lib", "work", "scratch"]
        .iter()
        .for_each(|name| fs::create_dir_all(root.join(name)).unwrap());
    fs::write(root.join("lower/lib/a.so.1"), "").unwrap();
    symlink("/lib/a.so.1", root.join("upper/lib/a.so")).unwrap();
    symlink(root.join("lower"), root.join("work/out")).unwrap();
    let mounts = [
        Mount::Overlaid {
            lower: root.join("lower"),
            upper: root.join("upper"),
            at: "/usr".into(),
        },
        Mount::Symlink {
            target: "usr/lib".into(),
            at: "/lib".into(),
        },
        Mount::writable(root.join("work"), "/build/src"),
    ];
    let mut view = View::new(&mounts, root.join("scratch").as_std_path()).unwrap();
    let real = |path: &str, follows| {
        view.resolve("/build/src".as_ref(), path.as_ref(), follows)
            .map(|target| target.real)
    };
    assert_eq!(
        real("../../lib/a.so", true).unwrap(),
        root.join("lower/lib/a.so.1")
    );
    assert_eq!(
        real("/lib/a.so", false).unwrap(),
        root.join("upper/lib/a.so")
    );
    assert_eq!(real("out/lib/a.so.1", true), Err(Errno::NOENT));
    let merged = view.resolve("/".as_ref(), "lib".as_ref(), true).unwrap();
    view.list(&merged);
    assert_eq!(
        (
            fs::read_dir(&merged.real).unwrap().count(),
            view.seen(&merged.real)
        ),
        (2, Some("/usr/lib".into()))
    );
}
