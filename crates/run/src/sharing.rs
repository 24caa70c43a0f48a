//! Writes what the home remembers of a project to its `buildmend.toml`.

use buildmend_model::{BuildOptions, Result, Toolchain};
use buildmend_provision::Home;
use buildmend_source::project_file::{ProjectFile, may_be_shared};
use camino::Utf8PathBuf;

use crate::memory::Memory;
use crate::project::Project;

#[derive(Debug, serde::Serialize)]
pub struct Saved {
    pub path: Utf8PathBuf,
    /// What cannot be shared, or holds only for `buildmend build`.
    pub left_out: Vec<String>,
}

/// For the project that the current folder is in.
pub fn save(home: &Home) -> Result<Saved> {
    let project = Project::around(&buildmend_source::absolute(".".into())?, home)?;
    let (memory, earlier) = (
        Memory::of(&project, home),
        ProjectFile::read(&project.root, "".into())?,
    );
    let request = memory.request(&project, &earlier, &BuildOptions::default())?;
    let fixes = memory.on(&request.base);
    let (own, toolchains): (Vec<_>, Vec<_>) = request
        .toolchains
        .into_iter()
        .partition(|each| matches!(each, Toolchain::Path(_)));
    let mut left_out: Vec<String> = own
        .iter()
        .map(|each| format!("the toolchain {each}"))
        .collect();
    left_out.extend(fixes.left_out.iter().map(ToString::to_string));
    let mut file = ProjectFile {
        base: None,
        toolchains,
        fixes: fixes.all(),
    };
    if may_be_shared(&request.base) {
        file.base = Some(request.base);
    } else {
        left_out.push(format!("the base {}", request.base));
    }
    let path = file.write(&project.root)?;
    // From now on the file decides, so that a line which is taken out of it is gone.
    Memory::update(&project, home, |memory| memory.hand_over_to(&file))?;
    Ok(Saved { path, left_out })
}
