//! Has the chosen C compiler, a side's flags and repair's reach every compile, whatever the project's own files set.
//!
//! As in a distribution's mass rebuild, a script stands in for each compiler. It is mounted over the compiler's own file,
//! so that `/usr/bin/gcc` finds it too, and the originals are shown elsewhere.

use std::collections::{BTreeMap, BTreeSet};

use buildmend_host::files;
use buildmend_model::{Fix, FlagVariable, Request, Result};
use buildmend_provision::{Environment, layout};
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};

use crate::compilers::Compiler;
use crate::workspace::{HELPERS, Workspace};

const SCRIPT: &str = include_str!("helpers/compiler.sh");
pub(crate) const ORIGINALS: &str = "/buildmend/unwrapped";
const VARIABLES: [&str; 4] = ["CPPFLAGS", "CFLAGS", "CXXFLAGS", "LDFLAGS"];

/// `chosen` is the C and the C++ compiler of a toolchain that the user named. `checked` are the sources that must also
/// compile without the flags of `fixes`.
pub(crate) fn install(
    environment: &mut Environment,
    chosen: Option<&[Utf8PathBuf; 2]>,
    request: &Request,
    fixes: &[Fix],
    checked: &[Utf8PathBuf],
    workspace: &Workspace,
) -> Result<()> {
    if let Some(flags) = request.side_flags.get("CUDAFLAGS") {
        let earlier = environment
            .variables
            .get("NVCC_APPEND_FLAGS")
            .cloned()
            .unwrap_or_default();
        environment.set("NVCC_APPEND_FLAGS", format!("{earlier} {flags}").trim());
    }
    let of_fixes = Fix::all_flags(fixes);
    let has_fixes = of_fixes.iter().any(|flags| !flags.is_empty());
    if chosen.is_none()
        && !has_fixes
        && VARIABLES
            .iter()
            .all(|name| !request.side_flags.contains_key(*name))
    {
        return Ok(());
    }
    let list: String = checked.iter().map(|source| format!("{source}\n")).collect();
    let list = if checked.is_empty() {
        String::new()
    } else {
        workspace.helper("checked-sources", &list)?
    };
    let native = Script {
        chosen,
        side_flags: &request.side_flags,
        of_fixes: &of_fixes,
        checked_sources: &list,
    };
    // A toolchain and a side's flags are for this machine.
    let cross = Script {
        chosen: None,
        side_flags: &BTreeMap::new(),
        ..native
    };

    let mounts = environment.mounts.clone();
    let (mut names, mut wrapped, mut holders) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let own_prefix = chosen
        .and_then(|[cc, _]| cc.ancestors().nth(2))
        .filter(|prefix| !prefix.starts_with("/usr"));
    for program in compilers_on_path(environment) {
        names.extend(
            program
                .file_name()
                .filter(|name| is_native(name))
                .map(String::from),
        );
        let Some(real) = Mount::resolve(&mounts, &program).filter(|real| real.sources[0].is_file())
        else {
            continue;
        };
        let (script, parts) = match real.path.file_name().and_then(Compiler::named) {
            Some(Compiler::Native { .. }) => (&native, "lib/gcc"),
            Some(Compiler::Cross) if !has_fixes => continue,
            // Debian keeps those for its other architectures apart.
            Some(Compiler::Cross) if real.path.as_str().contains("-linux-gnu") => {
                (&cross, "lib/gcc-cross")
            }
            Some(Compiler::Cross) => (&cross, "lib/gcc"),
            // It may be a link to ccache.
            _ => continue,
        };
        // The chosen ones are reached through `PATH`, and must stay where they are.
        let is_chosen = own_prefix.is_some_and(|prefix| real.path.starts_with(prefix));
        if is_chosen || !wrapped.insert(real.path.clone()) {
            continue;
        }
        // gcc finds its parts from its own path. Its messages are to name them as they would without a wrapper.
        let parts = real
            .path
            .ancestors()
            .nth(2)
            .map(|prefix| prefix.join(parts));
        let parts = parts
            .filter(|parts| Mount::resolve(&mounts, parts).is_some())
            .map(|parts| format!("{parts}/"));
        let name = format!("wrapped/{}", files::short_hash(real.path.as_str()));
        let original = format!("{ORIGINALS}{}", real.path);
        workspace.helper(&name, &script.text(&original, &parts.unwrap_or_default()))?;
        environment.mounts.push(Mount::read_only(
            workspace.path("helpers").join(name),
            &real.path,
        ));
        holders.insert(real.mount.at());
    }
    let is_held = |mount: &&Mount| holders.iter().any(|holder| mount.at().starts_with(holder));
    environment.mounts.extend(
        mounts
            .iter()
            .filter(is_held)
            .map(|mount| mount.clone().moved_under(ORIGINALS.into())),
    );

    if chosen.is_some() {
        names.extend(["cc", "c++", "gcc", "g++"].map(String::from));
        // Another command may be running the others just now.
        let folder = workspace.path("helpers/compilers");
        for name in files::names_in(&folder)
            .iter()
            .filter(|name| !names.contains(*name))
        {
            files::remove_file(&folder.join(name))?;
        }
        for name in names {
            workspace.helper(&format!("compilers/{name}"), &native.text("", ""))?;
        }
        environment.prepend("PATH", &format!("{HELPERS}/compilers"));
        for (variable, program) in ["CC", "CXX"].into_iter().zip(chosen.into_iter().flatten()) {
            if environment
                .variables
                .get(variable)
                .is_some_and(|value| value == program.as_str())
            {
                environment.set(
                    variable,
                    format!(
                        "{HELPERS}/compilers/{}",
                        program.file_name().unwrap_or_default()
                    ),
                );
            }
        }
    }
    Ok(())
}

/// The settings of the script that stands in for a compiler.
struct Script<'a> {
    chosen: Option<&'a [Utf8PathBuf; 2]>,
    side_flags: &'a BTreeMap<String, String>,
    /// One text for each [`FlagVariable`].
    of_fixes: &'a [String],
    checked_sources: &'a str,
}

impl Script<'_> {
    fn text(&self, original: &str, gcc_prefix: &str) -> String {
        let [cc, cxx] = match self.chosen {
            Some([cc, cxx]) => [cc.as_str(), cxx.as_str()],
            None => ["", ""],
        };
        let mut settings = String::new();
        for (name, value) in [
            ("chosen_cc", cc),
            ("chosen_cxx", cxx),
            ("original", original),
            ("gcc_prefix", gcc_prefix),
            ("checked_sources", self.checked_sources),
        ] {
            settings += &format!("{name}={}\n", quoted(value));
        }
        for (variable, flags) in FlagVariable::ALL.iter().zip(self.of_fixes) {
            settings += &format!("fix_{}={}\n", variable.name().to_lowercase(), quoted(flags));
        }
        for name in VARIABLES {
            settings += &flags_function(name, self.side_flags.get(name).map_or("", String::as_str));
        }
        SCRIPT.replacen("# SETTINGS\n", &settings, 1)
    }
}

fn is_native(name: &str) -> bool {
    matches!(Compiler::named(name), Some(Compiler::Native { .. }))
}

fn compilers_on_path(environment: &Environment) -> Vec<Utf8PathBuf> {
    let path = environment
        .variables
        .get("PATH")
        .map_or(layout::BASE_PATH, String::as_str);
    let folders = path
        .split(':')
        .filter_map(|folder| Mount::resolve(&environment.mounts, Utf8Path::new(folder)));
    // `/bin` is mostly `/usr/bin`.
    let folders: BTreeMap<_, _> = folders
        .map(|folder| (folder.path, folder.sources))
        .collect();
    let programs = folders.iter().flat_map(|(folder, sources)| {
        let names = sources.iter().flat_map(|source| files::names_in(source));
        names
            .filter(|name| is_native(name) || Compiler::named(name) == Some(Compiler::Cross))
            .map(|name| folder.join(name))
    });
    programs.collect()
}

/// A shell function that calls `add` with the flags as one text, with them all, and with those that may be repeated.
fn flags_function(variable: &str, flags: &str) -> String {
    let words =
        shlex::split(flags).unwrap_or_else(|| flags.split_whitespace().map(Into::into).collect());
    let before = std::iter::once("").chain(words.iter().map(String::as_str));
    let repeatable = words
        .iter()
        .zip(before)
        .filter(|(word, before)| may_be_repeated(word, before));
    let [all, again] = [
        words.iter().collect(),
        repeatable.map(|(word, _)| word).collect::<Vec<_>>(),
    ]
    .map(|words| {
        quoted(
            &words
                .into_iter()
                .map(|word| quoted(word))
                .collect::<Vec<_>>()
                .join(" "),
        )
    });
    format!(
        "add_{}() {{ add {} {all} {again}; }}\n",
        variable.to_lowercase(),
        quoted(&words.join(" "))
    )
}

/// Whether a later one overrides an earlier one, and a second copy does no harm.
pub(crate) fn may_be_repeated(flag: &str, before: &str) -> bool {
    let starts_with_any =
        |word: &str, starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
    starts_with_any(
        flag,
        &[
            "-O",
            "-W",
            "-f",
            "-g",
            "-m",
            "-std=",
            "-D",
            "-U",
            "-pedantic",
        ],
    ) && !starts_with_any(
        flag,
        &[
            "-Wl,",
            "-Wa,",
            "-Wp,",
            "-fplugin",
            "-fpass-plugin",
            "-mllvm",
            "-gcc-",
        ],
    ) && !starts_with_any(before, &["-X", "-mllvm"])
        && !["-D", "-U"].contains(&flag)
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
