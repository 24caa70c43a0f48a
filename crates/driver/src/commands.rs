//! The ways to ask for a build.

use buildmend_model::{BuildLock, BuildStore, Condition, Error, Event, Request, Result, Source};
use buildmend_provision::Provisioner;

use crate::options::{Built, Options};
use crate::run::Run;
use crate::start::Inherited;
use crate::unrecorded::Unrecorded;

/// Builds `request`, and repairs it if `options` say so. `source` is how the user wrote it.
pub fn build(
    provisioner: &Provisioner,
    build_store: &dyn BuildStore,
    source: &str,
    request: Request,
    options: &Options,
) -> Result<Built> {
    let build = |request| {
        Run::start(
            provisioner,
            build_store,
            source,
            request,
            Inherited::default(),
            options,
        )?
        .build(options)
    };
    match build(request.clone()) {
        Err(error) if error.is(Condition::StaleIndex) => {
            provisioner.reporter.send(Event::Notice(&format!(
                "{error}, so the build starts again with updated package lists"
            )));
            build(request)
        }
        result => result,
    }
}

/// What a build of `request` would start with, for an export. Nothing is built.
pub fn plan(provisioner: &Provisioner, source: &str, request: Request) -> Result<BuildLock> {
    let mut run = Run::start(
        provisioner,
        &Unrecorded,
        source,
        request,
        Inherited::default(),
        &Options::PLAIN,
    )?;
    let lockfiles = run.resolve()?;
    run.record.plan = run.builder.plan(&[]);
    Ok(BuildLock::of(&run.record, lockfiles))
}

/// Builds again, in one round, with the very packages and dependencies of an earlier build.
pub fn replay(
    provisioner: &Provisioner,
    build_store: &dyn BuildStore,
    earlier: &BuildLock,
    options: &Options,
) -> Result<Built> {
    if earlier.resolved_env.platform != provisioner.platform {
        let message = format!(
            "that build was for {}, and this machine is {}",
            earlier.resolved_env.platform.arch(),
            provisioner.platform.arch()
        );
        return Err(Error::input(message, "build it afresh here"));
    }
    let inherited = Inherited {
        fixes: &earlier.fixes,
        lockfiles: Some(&earlier.lockfiles),
        downloads: &earlier.downloads,
        scheduling: None,
        replay_of: Some(earlier),
        place: None,
    };
    let mut request = earlier.request.clone();
    for name in request.secret_env.supply(|_| None) {
        let notice =
            format!("{name} is not set, as its value was not recorded: give it with --env {name}");
        provisioner.reporter.send(Event::Notice(&notice));
    }
    if let Source::Url(_) = request.source {
        // The hash finds the archive in the home, where its address may no longer do without its token.
        request.sha256 = Some(earlier.project.sha256.clone());
    }
    let run = Run::start(
        provisioner,
        build_store,
        &earlier.source,
        request,
        inherited,
        options,
    )?;
    let (then, now) = (&earlier.resolved_env, &run.record().resolved_env);
    if then.base_sha256 != now.base_sha256 {
        return Err(Error::input(
            format!("{} has changed since it was recorded", earlier.request.base),
            "build afresh on it",
        ));
    }
    let versions = then
        .toolchains
        .iter()
        .filter_map(|(name, was)| Some((name.as_str(), was, now.toolchains.get(name)?)));
    let revisions = then.base_revision.as_ref().zip(now.base_revision.as_ref());
    let bases = [(&then.distribution, &now.distribution)]
        .into_iter()
        .chain(revisions);
    for (name, was, is) in versions
        .chain(bases.map(|(was, is)| ("the base", was, is)))
        .filter(|(_, was, is)| was != is)
    {
        provisioner.reporter.send(Event::Notice(&format!(
            "{name} is {is} here, and was {was} when recorded"
        )));
    }
    run.build(&Options {
        repair: None,
        ..options.clone()
    })
}
