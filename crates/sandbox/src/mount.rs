//! What a job sees of this machine's files.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mount {
    ReadOnly {
        from: Utf8PathBuf,
        at: Utf8PathBuf,
    },
    Writable {
        from: Utf8PathBuf,
        at: Utf8PathBuf,
    },
    /// `upper` laid over `lower`, read-only. Needs overlays.
    Overlaid {
        lower: Utf8PathBuf,
        upper: Utf8PathBuf,
        at: Utf8PathBuf,
    },
    /// `from`, with every write kept aside in `changes`. Read-only where there are no overlays.
    CopyOnWrite {
        from: Utf8PathBuf,
        changes: Utf8PathBuf,
        at: Utf8PathBuf,
    },
    /// A device, or a folder of them, that the job may open.
    Device {
        from: Utf8PathBuf,
        at: Utf8PathBuf,
    },
    /// An empty folder that hides what is there.
    Hidden {
        at: Utf8PathBuf,
    },
    Symlink {
        target: Utf8PathBuf,
        at: Utf8PathBuf,
    },
}

impl Mount {
    pub fn read_only(from: impl Into<Utf8PathBuf>, at: impl Into<Utf8PathBuf>) -> Self {
        Self::ReadOnly {
            from: from.into(),
            at: at.into(),
        }
    }

    pub fn writable(from: impl Into<Utf8PathBuf>, at: impl Into<Utf8PathBuf>) -> Self {
        Self::Writable {
            from: from.into(),
            at: at.into(),
        }
    }

    /// The programs and libraries of the system whose root is `root`, and nothing else of it.
    pub fn system(root: &Utf8Path) -> Vec<Self> {
        ["usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32"]
            .iter()
            .filter_map(|name| Self::mirror(&root.join(name), Utf8Path::new("/").join(name)))
            .collect()
    }

    /// `from` as it is, read-only: a link stays a link, so that it never leads out of an image. None if it is absent.
    pub fn mirror(from: &Utf8Path, at: Utf8PathBuf) -> Option<Self> {
        match from.read_link_utf8() {
            Ok(target) => Some(Self::Symlink { target, at }),
            Err(_) => (from.is_dir() || from.is_file()).then(|| Self::read_only(from, at)),
        }
    }

    pub fn at(&self) -> &Utf8Path {
        match self {
            Self::ReadOnly { at, .. }
            | Self::Writable { at, .. }
            | Self::Overlaid { at, .. }
            | Self::CopyOnWrite { at, .. }
            | Self::Device { at, .. }
            | Self::Hidden { at }
            | Self::Symlink { at, .. } => at,
        }
    }

    /// The same, seen below `folder` where it was below the root.
    pub fn moved_under(mut self, folder: &Utf8Path) -> Self {
        let (Self::ReadOnly { at, .. }
        | Self::Writable { at, .. }
        | Self::Overlaid { at, .. }
        | Self::CopyOnWrite { at, .. }
        | Self::Device { at, .. }
        | Self::Hidden { at }
        | Self::Symlink { at, .. }) = &mut self;
        *at = format!("{folder}{at}").into();
        self
    }

    /// What a job with `mounts` finds at `path`, with links followed as it would follow them.
    pub fn resolve<'m>(mounts: &'m [Self], path: &Utf8Path) -> Option<Resolved<'m>> {
        const MOST_LINKS: usize = 40;
        let parts = |path: &Utf8Path| path.iter().rev().map(String::from).collect::<Vec<_>>();
        let (mut real, mut rest, mut links) = (Utf8PathBuf::new(), parts(path), 0);
        while let Some(part) = rest.pop() {
            if part == ".." {
                real.pop();
                continue;
            }
            real.push(part);
            let target = Self::holding(mounts, &real).and_then(|mount| match mount {
                Self::Symlink { target, .. } => Some(target.clone()),
                _ if mount.at() == real => None,
                _ => mount.outside(&real)?.read_link_utf8().ok(),
            });
            if let Some(target) = target {
                links += 1;
                if links > MOST_LINKS {
                    return None;
                }
                real.pop();
                rest.extend(parts(&target));
            }
        }
        let mount = Self::holding(mounts, &real)?;
        Some(Resolved {
            sources: mount.sources(&real),
            path: real.components().collect(),
            mount,
        })
        .filter(|resolved| !resolved.sources.is_empty())
    }

    fn holding<'m>(mounts: &'m [Self], path: &Utf8Path) -> Option<&'m Self> {
        mounts
            .iter()
            .filter(|mount| path.starts_with(mount.at()))
            .max_by_key(|mount| mount.at().as_str().len())
    }

    fn outside(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        self.sources(path).into_iter().next()
    }

    fn sources(&self, path: &Utf8Path) -> Vec<Utf8PathBuf> {
        let layers = match self {
            Self::ReadOnly { from, .. }
            | Self::Writable { from, .. }
            | Self::CopyOnWrite { from, .. } => vec![from],
            Self::Overlaid { lower, upper, .. } => vec![upper, lower],
            Self::Device { .. } | Self::Hidden { .. } | Self::Symlink { .. } => Vec::new(),
        };
        let within = path.strip_prefix(self.at()).unwrap_or(path);
        let paths = layers
            .into_iter()
            .map(|layer| layer.components().chain(within.components()).collect());
        paths
            .filter(|path: &Utf8PathBuf| path.symlink_metadata().is_ok())
            .collect()
    }
}

/// A file or a folder that a job can see.
#[derive(Debug)]
pub struct Resolved<'m> {
    /// In the sandbox, with no link in it.
    pub path: Utf8PathBuf,
    /// On this machine. There is at least one, and an overlay's upper layer comes first.
    pub sources: Vec<Utf8PathBuf>,
    pub mount: &'m Mount,
}
