//! The steps that write a Makefile: those of autotools, qmake and imake.

use buildmend_model::{BuildSystem, Error, PlanChange, Request, Result, Stage, Step};

use crate::systems::Folder;

const NEW_CONFIG_SCRIPTS: &str = r#"for name in config.guess config.sub; do find . -name "$name" -exec cp --remove-destination "/usr/share/misc/$name" {} ';'; done"#;
const KEEP_GENERATED: &str = r#"find . '(' -name aclocal.m4 -o -name configure -o -name '*.in' -o -name '*.hin' -o -name '*.info' ')' -exec touch -d "@$(date +%s)" {} +"#;
const RUNNABLE_SCRIPTS: &str = r##"find . -type f ! -perm -u+x -exec sh -c 'for file; do [ "$(head -c 2 "$file")" != "#!" ] || chmod +x "$file"; done' sh {} +"##;

/// The step that acts on the build's copy of the source, if `changes` ask for one.
pub(super) fn preparation(kind: BuildSystem, changes: &[PlanChange]) -> Option<Step> {
    let of_autotools = [
        (PlanChange::NewConfigScripts, NEW_CONFIG_SCRIPTS),
        (PlanChange::KeepGenerated, KEEP_GENERATED),
    ];
    let all = of_autotools
        .into_iter()
        .filter(|_| kind == BuildSystem::Autotools);
    let all = all.chain([(PlanChange::RunnableScripts, RUNNABLE_SCRIPTS)]);
    let scripts: Vec<&str> = all
        .filter(|(change, _)| changes.contains(change))
        .map(|(_, text)| text)
        .collect();
    (!scripts.is_empty()).then(|| Step::new(Stage::Prepare, ["sh", "-ec", &scripts.join("; ")]))
}

pub(super) fn autotools(folder: &Folder, request: &Request, changes: &[PlanChange]) -> Vec<Step> {
    let mut steps = Vec::new();
    let own = ["autogen.sh", "bootstrap", "bootstrap.sh"]
        .into_iter()
        .find(|name| folder.has(name));
    match own {
        // Automake's GNU strictness refuses a project for want of a README or a ChangeLog.
        _ if changes.contains(&PlanChange::Autoreconf) => {
            steps.push(Step::new(
                Stage::Autoreconf,
                [
                    "env",
                    "AUTOMAKE=automake --foreign",
                    "autoreconf",
                    "--force",
                    "--install",
                ],
            ));
        }
        _ if folder.has("configure") => {}
        Some(script) => steps.push(Step::new(
            Stage::Autoreconf,
            [
                "sh",
                "-c",
                &format!("chmod +x {script}; NOCONFIGURE=1 ./{script}"),
            ],
        )),
        None => steps.push(Step::new(
            Stage::Autoreconf,
            ["autoreconf", "--force", "--install"],
        )),
    }
    let configure = match changes.contains(&PlanChange::Bash) {
        true => ["env", "CONFIG_SHELL=/bin/bash", "bash", "./configure"]
            .map(String::from)
            .into(),
        false => folder.command_for_script("configure"),
    };
    steps.push(Step::new(Stage::Configure, configure).with(&request.arguments));
    steps
}

pub(super) fn qmake(project: Option<&str>, request: &Request) -> Step {
    let (modules, others): (Vec<&String>, Vec<&String>) = request
        .arguments
        .iter()
        .partition(|argument| argument.starts_with("QT+="));
    let step = Step::new(Stage::Configure, ["qmake"])
        .with(project.as_slice())
        .with(&others);
    // qmake reads its arguments before the project, whose `QT =` would then undo them.
    if modules.is_empty() {
        step
    } else {
        step.with(&["-after"]).with(&modules)
    }
}

pub(super) fn qmake_projects(folder: &Folder) -> Vec<String> {
    // Old C projects keep their prototypes in such files, and other tools their settings.
    let is_for_qmake = |text: String| {
        ["SOURCES", "SUBDIRS", "TEMPLATE", "include("]
            .iter()
            .any(|word| text.contains(word))
    };
    folder
        .names()
        .into_iter()
        .filter(|name| name.ends_with(".pro") && folder.read(name).is_some_and(is_for_qmake))
        .collect()
}

/// None where the user's arguments name the project file.
pub(super) fn qmake_project(folder: &Folder, request: &Request) -> Result<Option<String>> {
    let mut all = qmake_projects(folder);
    if all.len() > 1
        && all.iter().any(|name| {
            folder
                .read(name)
                .is_some_and(|text| text.contains("SUBDIRS"))
        })
    {
        all.retain(|name| {
            folder
                .read(name)
                .is_some_and(|text| text.contains("SUBDIRS"))
        });
    }
    // Beside `frob.pro`, `frob.windows.pro` and `frob-tests.pro` are for other ends.
    let is_in_every_name = |name: &&String| {
        let stem = name.trim_end_matches(".pro");
        all.iter().all(|other| other.starts_with(stem))
    };
    if let Some(plainest) = all.iter().find(is_in_every_name) {
        all = vec![plainest.clone()];
    }
    match all.as_slice() {
        _ if request
            .arguments
            .iter()
            .any(|argument| argument.ends_with(".pro")) =>
        {
            Ok(None)
        }
        [] | [_] => Ok(all.pop().map(|name| format!("./{name}"))),
        _ => Err(Error::input(
            "there are several qmake projects",
            format!("name one after --: {}", all.join(", ")),
        )),
    }
}

#[cfg(test)]
#[test]
fn of_several_qmake_projects_the_one_whose_name_starts_the_others_is_taken() {
    let chosen = |names: &[&str]| {
        let root = tempfile::tempdir().unwrap();
        for name in names {
            std::fs::write(root.path().join(name), "TEMPLATE = app").unwrap();
        }
        let folder = Folder {
            root: root.path().to_owned().try_into().unwrap(),
            subdirectory: "".into(),
        };
        let request = Request::new(buildmend_model::Source::Path(folder.root.clone()));
        qmake_project(&folder, &request).ok().flatten()
    };
    let plain = chosen(&["frob.arm.pro", "frob.pro", "frob.windows.pro"]);
    assert_eq!(plain.as_deref(), Some("./frob.pro"));
    assert_eq!(chosen(&["client.pro", "server.pro"]), None);
}
