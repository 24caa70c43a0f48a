//! Applies a recipe's patches, in a sandbox, so that none can write outside the source.

use buildmend_host::files;
use buildmend_model::{Event, Request, Result};
use buildmend_provision::{BuildEnv, Prerequisites, Provisioner};
use buildmend_sandbox::{Finished, Mount};

use crate::workspace::{SRC, Workspace};

/// The first argument is the folder of the patches, which are numbered; the others are their names.
const APPLY: &str = r#"folder=$1; shift; number=0
for name; do
    echo "applying patch $name"
    patch -p1 --batch --forward --no-backup-if-mismatch --reject-file=- -i "$folder/$number" || exit
    number=$((number + 1))
done"#;

/// How patching went, with the command to show for it; None where there are no patches.
pub(crate) fn apply(
    provisioner: &Provisioner,
    request: &Request,
    workspace: &Workspace,
) -> Result<Option<(Vec<String>, Finished)>> {
    if request.patches.is_empty() {
        return Ok(None);
    }
    let folder = workspace.path("patches");
    for (number, patch) in request.patches.iter().enumerate() {
        files::write_whole(&folder.join(number.to_string()), &patch.text)?;
    }
    let plain = Request {
        base: request.base.clone(),
        ..Request::new(request.source.clone())
    };
    let build_env = BuildEnv::lay(
        provisioner,
        &plain,
        &Prerequisites {
            basics: vec!["patch"],
            ..Prerequisites::default()
        },
        None,
    )?;
    let mut environment = build_env.environment(build_env.resolved_env(), &[])?;
    environment.mounts.extend([
        Mount::writable(workspace.source(), SRC),
        Mount::read_only(folder, "/patches"),
    ]);
    let names = request.patches.iter().map(|patch| patch.name.as_str());
    let mut job = environment.job(
        ["sh", "-c", APPLY, "sh", "/patches"]
            .into_iter()
            .chain(names.clone()),
    );
    job.folder = SRC.into();
    let finished = provisioner.sandbox()?.run(&job, &provisioner.reporter)?;

    let (log, mut patch) = (finished.text(), "");
    for line in log.lines() {
        patch = line.strip_prefix("applying patch ").unwrap_or(patch);
        if line.starts_with("Hunk #") && line.contains("succeeded") {
            provisioner
                .reporter
                .send(Event::Notice(&format!("{patch}: {line}")));
        }
    }
    Ok(Some((
        ["patch", "-p1"]
            .into_iter()
            .chain(names)
            .map(Into::into)
            .collect(),
        finished,
    )))
}
