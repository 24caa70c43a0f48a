//! Imports wheels as their user will: on this machine's own system, with nothing that repair added.

use buildmend_model::text::one_line;
use buildmend_model::{Request, Result, Source};
use buildmend_provision::{BuildEnv, Environment, Prerequisites, Provisioner, gpu};
use buildmend_sandbox::{Ending, Mount};
use camino::{Utf8Path, Utf8PathBuf};

use super::checks::{HELPER, modules_not_loaded};
use super::wheel::Staged;

const PREFIX: &str = "/build/staged";

/// A Python environment of the user's, with what its imports need.
pub struct UsersPython<'a> {
    pub program: &'a Utf8Path,
    /// Other folders that it may read.
    pub mounts: Vec<Utf8PathBuf>,
    /// `~/.local`, if it sees the packages there.
    pub user_base: Option<&'a Utf8Path>,
}

impl UsersPython<'_> {
    /// Gives `work` a sandbox's view of it, on this machine's own system.
    pub fn sealed<T>(
        &self,
        provisioner: &Provisioner,
        work: impl FnOnce(Environment) -> Result<T>,
    ) -> Result<T> {
        let mut request = Request {
            python: Some(self.program.into()),
            mounts: self.mounts.clone(),
            // An extension may need the driver's library just to load.
            gpu: !gpu::models().is_empty(),
            ..Request::new(Source::Path("/".into()))
        };
        buildmend_source::make_absolute(request.paths_mut())?;
        let build_env = BuildEnv::lay(provisioner, &request, &Prerequisites::default(), None)?;
        let mut environment = build_env.environment(build_env.resolved_env(), &[])?;
        environment.set("HOME", "/tmp");
        if let Some(folder) = self.user_base {
            environment.set("PYTHONUSERBASE", folder.as_str());
        }
        work(environment)
    }
}

/// For each of `names`, the warnings of its import, or else why it does not import.
pub fn check_imports<'n>(
    provisioner: &Provisioner,
    staged: &Staged<'_>,
    names: impl Iterator<Item = &'n str>,
) -> Result<Vec<std::result::Result<Vec<String>, String>>> {
    staged.python.sealed(provisioner, |mut environment| {
        environment
            .mounts
            .push(Mount::read_only(staged.prefix, PREFIX));
        names
            .map(|name| check_one(provisioner, &environment, staged, name))
            .collect()
    })
}

fn check_one(
    provisioner: &Provisioner,
    environment: &Environment,
    staged: &Staged<'_>,
    name: &str,
) -> Result<std::result::Result<Vec<String>, String>> {
    let site = format!("{PREFIX}/{}", staged.site);
    let distribution = format!("--distribution={name}");
    let mut job = environment.job([
        staged.python.program.as_str(),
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
}
