//! The two ways to ask for a build, their options and their result.

use buildmend_build::{Delivery, Shelving};
use buildmend_model::{BuildRecord, Earlier, Error, Event, Journal, Repair, Request, Result, Source};
use buildmend_provision::Provisioner;
use camino::Utf8PathBuf;

use crate::rounds::{Beginning, Run};

#[derive(Debug, Clone)]
pub struct Options {
    /// None for one round with no fix applied.
    pub repair: Option<Repair>,
    pub compile_cache: bool,
    /// Where else than in the home the compile cache is kept.
    pub shelving: Option<Shelving>,
    /// Where to put what the build makes.
    pub out: Option<Utf8PathBuf>,
    pub keep_workspace: Keep,
}

/// When a build leaves its folders for `buildmend shell`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Never,
    IfFailed,
    Always,
}

#[derive(Debug, serde::Serialize)]
pub struct Built {
    #[serde(flatten)]
    pub record: BuildRecord,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
}

/// Builds `request`, and repairs it if `options` say so. `source` is how the user wrote it.
pub fn build(
    provisioner: &Provisioner,
    journal: &dyn Journal,
    source: &str,
    request: Request,
    options: &Options,
) -> Result<Built> {
    Run::start(provisioner, journal, source, request, Beginning::default(), options)?.build(options)
}

/// Builds again, in one round, with the very packages and dependencies of an earlier build.
pub fn replay(provisioner: &Provisioner, journal: &dyn Journal, earlier: &Earlier, options: &Options) -> Result<Built> {
    if earlier.setup.platform != provisioner.platform {
        let message = format!(
            "that build was for {}, and this machine is {}",
            earlier.setup.platform.arch(),
            provisioner.platform.arch()
        );
        return Err(Error::input(message, "build it afresh here"));
    }
    let beginning = Beginning {
        fixes: &earlier.fixes,
        lockfiles: Some(&earlier.lockfiles),
        company: None,
        replay_of: Some(earlier),
    };
    let mut request = earlier.request.clone();
    for name in request.secret_env.supply(|_| None) {
        let notice = format!("{name} is not set, as its value was not recorded: give it with --env {name}");
        provisioner.watch.send(Event::Notice(&notice));
    }
    if let Source::Url(_) = request.source {
        // The hash finds the archive in the home, where its address may no longer do without its token.
        request.sha256 = Some(earlier.project.sha256.clone());
    }
    let run = Run::start(provisioner, journal, &earlier.source, request, beginning, options)?;
    let (then, now) = (&earlier.setup, &run.record().setup);
    if then.base_sha256 != now.base_sha256 {
        return Err(Error::input(
            format!("{} has changed since it was recorded", earlier.request.base),
            "build afresh on it",
        ));
    }
    let versions =
        then.toolchains.iter().filter_map(|(name, was)| Some((name.as_str(), was, now.toolchains.get(name)?)));
    let revisions = then.base_revision.as_ref().zip(now.base_revision.as_ref());
    let bases = [(&then.distribution, &now.distribution)].into_iter().chain(revisions);
    for (name, was, is) in versions.chain(bases.map(|(was, is)| ("the base", was, is))).filter(|(_, was, is)| was != is)
    {
        provisioner.watch.send(Event::Notice(&format!("{name} is {is} here, and was {was} when recorded")));
    }
    run.build(&Options { repair: None, ..options.clone() })
}
