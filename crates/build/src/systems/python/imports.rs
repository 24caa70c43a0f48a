//! Imports wheels as their user will: on this machine's own system, with nothing that repair added.

use buildmend_model::text::one_line;
use buildmend_model::{Request, Result, Source};
use buildmend_provision::{BuildEnv, Prerequisites, Provisioner, gpu};
use buildmend_sandbox::{Ending, Mount};

use super::checks::{HELPER, modules_not_loaded};
use super::wheel::Staged;

const PREFIX: &str = "/build/staged";

/// For each of `names`, the warnings of its import, or else why it does not import.
pub fn check_imports<'n>(
    provisioner: &Provisioner,
    staged: &Staged<'_>,
    names: impl Iterator<Item = &'n str>,
) -> Result<Vec<std::result::Result<Vec<String>, String>>> {
    let mut request = Request {
        python: Some(staged.python.into()),
        mounts: staged.mounts.into(),
        // An extension may need the driver's library just to load.
        gpu: !gpu::models().is_empty(),
        ..Request::new(Source::Path(staged.prefix.into()))
    };
    buildmend_source::make_absolute(request.paths_mut())?;
    let build_env = BuildEnv::lay(provisioner, &request, &Prerequisites::default(), None)?;
    let mut environment = build_env.environment(build_env.resolved_env(), &[])?;
    environment
        .mounts
        .push(Mount::read_only(staged.prefix, PREFIX));
    environment.set("HOME", "/tmp");
    if let Some(folder) = staged.user_base {
        environment.set("PYTHONUSERBASE", folder.as_str());
    }
    let site = format!("{PREFIX}/{}", staged.site);
    let check = |name: &str| {
        let distribution = format!("--distribution={name}");
        let mut job = environment.job([
            staged.python.as_str(),
            "-Bu",
            "-c",
            HELPER,
            "imports",
            &site,
            &distribution,
        ]);
        if staged.lacks_dependencies {
            job.command.push("--lacks-dependencies".into());
        }
        let finished = provisioner.sandbox()?.run(&job, &provisioner.reporter)?;
        let text = finished.text();
        let error = text.lines().rfind(|line| {
            line.split(':')
                .next()
                .is_some_and(|kind| kind.ends_with("Error") && !kind.contains(' '))
        });
        Ok(
            match (
                finished.ending,
                error.or(text.lines().last()).unwrap_or_default(),
            ) {
                (Ending::Exited(0), _) => Ok(modules_not_loaded(&text)
                    .iter()
                    .map(|part| format!("left out: {part}"))
                    .collect()),
                (Ending::Exited(code @ 128..), last) => Err(format!(
                    "signal {} after {}",
                    code - 128,
                    one_line(last, 300)
                )),
                (_, last) => Err(one_line(last, 300)),
            },
        )
    };
    names.map(check).collect()
}
