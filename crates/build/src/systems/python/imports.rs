//! Imports wheels as their user will: on this machine's own system, with nothing that repair added.

use buildmend_model::text::one_line;
use buildmend_model::{Request, Result, Source};
use buildmend_provision::{BuildEnv, Prerequisites, Provisioner, gpu};
use buildmend_sandbox::{Ending, Mount};
use camino::{Utf8Path, Utf8PathBuf};

use super::checks::HELPER;

const SITE: &str = "/build/site";

/// For each of `names`, which are installed in the folder `site`, why it does not import in `python`.
pub fn check_imports<'n>(
    provisioner: &Provisioner,
    python: &Utf8Path,
    mounts: &[Utf8PathBuf],
    site: &Utf8Path,
    names: impl Iterator<Item = &'n str>,
) -> Result<Vec<Option<String>>> {
    // An extension may need the driver's library just to load.
    let gpu = !gpu::models().is_empty();
    let mut request =
        Request { python: Some(python.into()), mounts: mounts.into(), gpu, ..Request::new(Source::Path(site.into())) };
    crate::make_absolute(request.paths_mut())?;
    let build_env = BuildEnv::lay(provisioner, &request, &Prerequisites::default(), None)?;
    let mut environment = build_env.environment(build_env.resolved_env(), &[])?;
    environment.mounts.push(Mount::read_only(site, SITE));
    environment.set("HOME", "/tmp");
    let check = |name: &str| {
        let job = environment.job([python.as_str(), "-c", HELPER, "imports", SITE, &format!("--distribution={name}")]);
        let finished = provisioner.sandbox()?.run(&job, &provisioner.reporter)?;
        let text = finished.text();
        let error = text
            .lines()
            .rfind(|line| line.split(':').next().is_some_and(|kind| kind.ends_with("Error") && !kind.contains(' ')));
        Ok(match (finished.ending, error.or(text.lines().last()).unwrap_or_default()) {
            (Ending::Exited(0), _) => None,
            (Ending::Exited(code @ 128..), last) => {
                Some(format!("signal {} after {}", code - 128, one_line(last, 300)))
            }
            (_, last) => Some(one_line(last, 300)),
        })
    };
    names.map(check).collect()
}
