//! What goes in before the first round: the packages for what a project declares, and what turns a feature on.

use buildmend_facts::ProjectFacts;
use buildmend_model::{Error, Fix, Origin, Result};
use buildmend_provision::SystemFile;
use buildmend_provision::cuda::Part;

use crate::lookups::Lookups;
use crate::provide::{packages_for, permitted};

/// Each with what it is for. None where the user has said where things are, since only a round can show what that leaves.
pub(crate) fn declared(
    facts: &ProjectFacts,
    lookups: Lookups<'_>,
) -> Result<Vec<(Fix, SystemFile)>> {
    let mut fixes: Vec<(Fix, SystemFile)> = Vec::new();
    if facts.user.gave_places || facts.target.is_some() {
        return Ok(fixes);
    }
    for file in &facts.requirements.always {
        let packages = match packages_for(file, lookups) {
            // The build may well do without.
            Err(Error::Network(_)) => break,
            packages => packages?,
        };
        for fix in packages
            .iter()
            .map(|name| Fix::package(Origin::Debian, name, ""))
        {
            if fixes.iter().all(|(known, _)| *known != fix) {
                fixes.push((fix, file.clone()));
            }
        }
    }
    Ok(fixes)
}

/// The project's switches for the features that were asked for, and nvcc if CUDA is one. Without them a whole build would
/// pass in vain.
pub(crate) fn for_features(
    facts: &ProjectFacts,
    in_force: &[Fix],
    lookups: Lookups<'_>,
) -> Result<Vec<Fix>> {
    let mut fixes = facts.switches.clone();
    if facts.user.wants_cuda {
        let mut compiler = Vec::new();
        if !lookups.has(&[], &SystemFile::Program("nvcc".into()))? {
            compiler = Part::compiler(facts.platform);
            compiler.retain(|fix| !facts.user.given.contains(fix));
        }
        compiler.extend(lookups.host_compiler_for(in_force, &compiler)?);
        fixes.extend(permitted(compiler, facts).into_iter().flatten());
    }
    fixes.retain(|fix| !in_force.contains(fix));
    Ok(fixes)
}
