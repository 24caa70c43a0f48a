//! CMake, Meson and Autoconf remember what they did not find. After a repair they must look again, and keep the user's options.

use std::time::{Duration, SystemTime};

use buildmend_host::files;
use camino::Utf8Path;
use walkdir::WalkDir;

const DEEPEST: usize = 4;
/// A file's time is taken from a coarser clock.
const SLACK: Duration = Duration::from_secs(1);

/// It drops the checks that failed. That also makes the cache new, so the next build configures again, and then looks
/// for all that is `NOTFOUND`.
const FORGET: &str = r#"for folder; do
    if [ -f "$folder/CMakeCache.txt" ]; then
        sed -i -E -e '/^CMAKE_[A-Za-z]+_COMPILER:.*NOTFOUND$/d' -e '/^\/\/(Have|Test|Result of TRY_|CHECK_TYPE_SIZE)/!b' \
            -e ':entry' -e 'N' -e '/\n\/\/[^\n]*$/b entry' -e '/:INTERNAL=(0|FALSE|FAILED_TO_RUN)?$/d' "$folder/CMakeCache.txt"
    else
        meson configure --clearcache "$folder"
    fi
done"#;

/// Autoconf leaves a macro that it does not know in `configure`, where the shell stumbles over it.
pub(crate) fn regenerating(source: &Utf8Path, output: &str) -> Option<Vec<String>> {
    let is_of_a_macro =
        |line: &str| line.contains("configure: ") && line.to_lowercase().contains(": syntax error");
    if !output.lines().any(is_of_a_macro) || !source.join("autom4te.cache").is_dir() {
        return None;
    }
    Some(
        ["autoreconf", "--install", source.as_str()]
            .map(String::from)
            .into(),
    )
}

/// The command that has the build directories in `root` forget, which have been in use since `started`. None if there are none.
pub(crate) fn forgetting(root: &Utf8Path, started: SystemTime) -> Option<Vec<String>> {
    let entries = WalkDir::new(root).max_depth(DEEPEST).into_iter();
    let folders =
        entries.filter_entry(|entry| entry.file_type().is_dir() && entry.file_name() != ".git");
    let mut in_use = Vec::new();
    for folder in folders.flatten() {
        let Some(folder) = Utf8Path::from_path(folder.path()) else {
            continue;
        };
        let is_new = |name: &String| {
            let changed = folder
                .join(name)
                .symlink_metadata()
                .and_then(|file| file.modified());
            changed.is_ok_and(|time| time + SLACK >= started)
        };
        let has_a_cache = ["CMakeCache.txt", "meson-private/coredata.dat"]
            .iter()
            .any(|name| folder.join(name).is_file());
        if has_a_cache && (is_new(&".".into()) || files::names_in(folder).iter().any(is_new)) {
            in_use.push(folder.to_string());
        }
    }
    if in_use.is_empty() {
        return None;
    }
    Some(
        [
            ["sh", "-c", FORGET, "sh"].map(String::from).to_vec(),
            in_use,
        ]
        .concat(),
    )
}
