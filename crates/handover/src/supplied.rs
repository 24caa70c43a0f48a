//! What this machine's own system gave a build on base `host`. No fix names that, and a fresh image lacks it.

use std::collections::BTreeSet;

use buildmend_build::{Builder, Preparation, Start, new_id};
use buildmend_host::files;
use buildmend_model::{Base, BuildLock, Error, Event, Problem, Result, Source};
use buildmend_provision::{Installed, Provisioner};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

/// Tools read whatever is in these, whether the build needs it or not.
const ONLY_SCANNED: [&str; 9] = [
    "/bfd-plugins/",
    "/locale/",
    "/gconv/",
    ".egg-info",
    ".dist-info/",
    ".pth",
    "/ssl/certs/",
    "/ca-certificates/",
    "/usr/share/fonts/",
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Supplied {
    /// Each of which it used a file.
    pub(crate) packages: Vec<String>,
    /// The headers, libraries and programs that it used, and that no package holds.
    pub(crate) unpackaged: Vec<Utf8PathBuf>,
    /// Why these are not known.
    pub(crate) unknown: Option<String>,
}

impl Supplied {
    /// Tracing every path would slow all builds, so it is done here, by building once more.
    pub(crate) fn to(provisioner: &Provisioner, earlier: &BuildLock) -> Result<Self> {
        if earlier.request.base != Base::Host {
            return Ok(Self::default());
        }
        let note = provisioner
            .home
            .path()
            .join("envs")
            .join(&earlier.id)
            .join("supplied.json");
        if let Some(known) = files::read_json(&note) {
            return Ok(known);
        }
        let unknown = |why: &str| {
            Ok(Self {
                unknown: Some(why.into()),
                ..Self::default()
            })
        };
        if Installed::read().is_none() {
            return unknown("this machine's packages are not Debian's");
        }
        provisioner.reporter.send(Event::Notice(
            "building once more, to see what this machine supplies",
        ));
        match used_files(provisioner, earlier) {
            Ok(Some(used)) => {
                let supplied = Self::of_files(&used, earlier);
                provisioner.home.folder("envs")?;
                files::write_json(&note, &supplied)?;
                Ok(supplied)
            }
            Ok(None) => unknown("it cannot be traced to its end here"),
            Err(Error::Input(Problem { message, .. })) => unknown(&message),
            Err(error) => Err(error),
        }
    }

    fn of_files(used: &BTreeSet<Utf8PathBuf>, earlier: &BuildLock) -> Self {
        // A program that was put in /usr/local by hand has a namesake in the archive, as a rule.
        let namesake = |file: &Utf8PathBuf| {
            Some(Utf8Path::new("/usr/bin").join(file.strip_prefix("/usr/local/bin").ok()?))
        };
        let owners = Installed::owners(
            &used
                .iter()
                .cloned()
                .chain(used.iter().filter_map(namesake))
                .collect(),
        );
        let cuda = earlier
            .resolved_env
            .cuda
            .as_ref()
            .and_then(|cuda| cuda.own_root.as_ref()?.canonicalize_utf8().ok());
        let is_unpackaged = |file: &&Utf8PathBuf| {
            ["/include/", "/bin/", ".so", ".pc"]
                .iter()
                .any(|sign| file.as_str().contains(sign))
                && ["/usr/local", "/opt"]
                    .iter()
                    .any(|folder| file.starts_with(folder))
                && !file.as_str().contains("python")
                && !file.is_symlink()
                && cuda.as_ref().is_none_or(|root| !file.starts_with(root))
                && !owners.contains_key(*file)
                && namesake(file).is_none_or(|other| !owners.contains_key(&other))
        };
        let unpackaged = used.iter().filter(is_unpackaged).cloned().collect();
        Self {
            packages: Vec::from_iter(owners.into_values().collect::<BTreeSet<_>>()),
            unpackaged,
            unknown: None,
        }
    }
}

fn used_files(
    provisioner: &Provisioner,
    earlier: &BuildLock,
) -> Result<Option<BTreeSet<Utf8PathBuf>>> {
    let preparation = Preparation {
        place: None,
        id: &new_id(),
        earlier: Some(earlier),
        lockfiles: &earlier.lockfiles,
        downloads: &earlier.downloads,
        libraries: &[],
        max_download: None,
        scheduling: None,
        // What a cache serves has opened no file.
        compile_cache: false,
        remote_cache: None,
        install: false,
    };
    let mut request = earlier.request.clone();
    request.secret_env.supply(|name| std::env::var(name).ok());
    if let Source::Url(_) = request.source {
        // The hash finds the archive in the home.
        request.sha256 = Some(earlier.project.sha256.clone());
    }
    let mut builder = Builder::prepare(provisioner, request, preparation)?;
    builder.traces_paths = true;
    let resolved_env = builder.build_env.resolve_like(&earlier.resolved_env);
    let attempt = builder.attempt(1, &resolved_env, &earlier.fixes, Start::Afresh)?;
    let has_passed_before = earlier.fixes.iter().all(|fix| fix.verified);
    let Some(used) = builder
        .used_files()
        .filter(|_| attempt.failure.is_none() || !has_passed_before)
    else {
        return Ok(None);
    };
    // aclocal reads every file of macros, and copies those that are needed.
    let macros = builder.read_output(
        &Utf8Path::new(buildmend_model::transcript::SOURCE_FOLDER)
            .join(builder.source_folder().1)
            .join("aclocal.m4"),
    );
    let is_copied = |file: &Utf8Path| {
        let text = files::read_contained("/usr".into(), file).unwrap_or_default();
        text.lines().any(|line| {
            line.starts_with("AC_DEFUN")
                && macros.as_ref().is_some_and(|macros| macros.contains(line))
        })
    };
    let counts = |file: &&Utf8PathBuf| {
        ["/usr", "/opt"]
            .iter()
            .any(|folder| file.starts_with(folder))
            && file.is_file()
            && !ONLY_SCANNED.iter().any(|sign| file.as_str().contains(sign))
            && (!file.starts_with("/usr/share/aclocal") || is_copied(file))
    };
    Ok(Some(used.iter().filter(counts).cloned().collect()))
}
