//! Old code and a library that no table knows. Probes find the newest of its releases that still takes the code.

use std::sync::LazyLock;

use buildmend_model::names::is_before;
use buildmend_model::{Fix, Origin, Result};
use buildmend_provision::{InstalledPackage, SystemFile, layout, library_variables};
use regex::Regex;

use crate::context::{Context, fault_id};
use crate::need::{Need, Offer, Thing};
use crate::provide::conda_forge;

/// An error, or its note, in an installed header.
const IN_A_HEADER: &str = r"(?m)^(/\S*/include/[^\s:]+):\d+:\d+: (?:note|error)";
const QUOTED_NAME: &str = r"(?:['‘`]|\bstruct |\bclass )([A-Za-z_][\w:]*)";
/// The compiler's, the C library's and Python's own packages. Those step back in other ways.
const OF_THE_TOOLCHAIN: [&str; 6] = [
    "libc6",
    "linux-libc",
    "libstdc",
    "libgcc",
    "libpython",
    "cuda-",
];
const MOST_NAMES: usize = 2;

/// The library that an error is about.
pub(crate) struct Library {
    pub(crate) installed: InstalledPackage,
    /// conda-forge's, and its series before the installed one, with their first days.
    older: Option<(String, Vec<(String, String)>)>,
}

impl Library {
    /// None where the error is about none, or the code is later than the release that is installed.
    pub(crate) fn behind(context: &Context<'_>) -> Result<Option<Self>> {
        let (Some(written), Some((header, installed))) =
            (&context.facts.written, declaring(context)?)
        else {
            return Ok(None);
        };
        let is_installed =
            |series: &str| format!("{}.", installed.version).starts_with(&format!("{series}."));
        let file = SystemFile::Header(
            header
                .rsplit_once("/include/")
                .map_or(&header[..], |(_, rest)| rest)
                .into(),
        );
        for name in conda_forge::names_of_a_library(&installed.name, &file) {
            let mut releases = context.lookups.releases_of(&[], &name)?;
            if releases
                .iter()
                .any(|(series, day)| is_installed(series) && !day.is_empty() && day < written)
            {
                return Ok(None);
            }
            releases.retain(|(series, _)| {
                is_before(series, &installed.version) && !is_installed(series)
            });
            if !releases.is_empty() {
                return Ok(Some(Self {
                    installed,
                    older: Some((name, releases)),
                }));
            }
        }
        Ok(Some(Self {
            installed,
            older: None,
        }))
    }

    pub(crate) fn has_older_releases(&self) -> bool {
        self.older.is_some()
    }
}

/// By the compiler's notes, and else by the names in the error.
fn declaring(context: &Context<'_>) -> Result<Option<(String, InstalledPackage)>> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [IN_A_HEADER, QUOTED_NAME].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [in_a_header, quoted_name] = &*PATTERNS;
    let of_a_library = |header: String| -> Result<Option<(String, InstalledPackage)>> {
        let is_installed = header.starts_with("/usr/") || header.starts_with(layout::PREFIX);
        let package = if is_installed {
            context.lookups.package_with(context.fixes, &header)?
        } else {
            None
        };
        let is_a_library = |package: &InstalledPackage| {
            !OF_THE_TOOLCHAIN
                .iter()
                .any(|start| package.name.starts_with(start))
        };
        Ok(package
            .filter(is_a_library)
            .map(|package| (header, package)))
    };
    let notes = context.notes();
    let own = notes
        .lines()
        .enumerate()
        .take_while(|(place, line)| *place == 0 || !line.contains("error: "));
    for found in own.filter_map(|(_, line)| in_a_header.captures(line)) {
        if let Some(found) = of_a_library(found[1].into())? {
            return Ok(Some(found));
        }
    }
    let said = context
        .cause()
        .text
        .split("; did you mean")
        .next()
        .unwrap_or_default();
    for name in quoted_name.captures_iter(said).take(MOST_NAMES) {
        if let Some(header) = context.lookups.header_behind(context.fixes, &name[1])?
            && let Some(found) = of_a_library(header)?
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

pub(crate) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    if need.thing != Thing::OlderLibrary {
        return Ok(Vec::new());
    }
    let Some((name, releases)) = Library::behind(context)?.and_then(|library| library.older) else {
        return Ok(Vec::new());
    };
    let offer = |place: usize| {
        let package = Fix::package(
            Origin::CondaForge,
            &name,
            &format!("{}.*", releases[place].0),
        );
        [vec![package], library_variables()].concat()
    };
    let is_of_its_day = |(_, day): &(String, String)| Some(day) <= context.facts.written.as_ref();
    // A channel no longer has all that it once had.
    let mut can_be_had = Vec::new();
    for place in releases.iter().rposition(is_of_its_day).unwrap_or(0)..releases.len() {
        if context
            .lookups
            .quote(context.fixes, &offer(place), &[])?
            .refusal
            .is_none()
        {
            can_be_had.push(place);
        }
    }
    let Some(&first) = can_be_had.first() else {
        return Ok(Vec::new());
    };
    match mends(&offer(first), context)? {
        None => return Ok(vec![offer(first)]),
        Some(false) => return Ok(Vec::new()),
        Some(true) => {}
    }
    let (mut works, mut fails) = (0, can_be_had.len());
    while fails - works > 1 {
        let middle = works.midpoint(fails);
        if mends(&offer(can_be_had[middle]), context)? == Some(true) {
            works = middle;
        } else {
            fails = middle;
        }
    }
    // Other files may need an older one than this command does.
    let mut offers = vec![offer(can_be_had[works]), offer(first)];
    offers.dedup();
    Ok(offers)
}

/// None where no probe can tell.
fn mends(offer: &[Fix], context: &Context<'_>) -> Result<Option<bool>> {
    let (Some(command), false) = (&context.symptom.command, context.lookups.limits_downloads)
    else {
        return Ok(None);
    };
    let fixes = Fix::merged(context.fixes.iter().chain(offer));
    let Some(probed) = context
        .lookups
        .probe(&fixes, std::slice::from_ref(command))?
    else {
        return Ok(None);
    };
    let before = context
        .observation
        .output
        .symptoms
        .iter()
        .filter(|symptom| symptom.command.as_ref() == Some(command));
    let (left, id) = (&probed.output.symptoms, fault_id(context.cause()));
    let has_mended =
        left.len() < before.count() && left.iter().all(|symptom| fault_id(&symptom.cause) != id);
    let result = if has_mended { "mends" } else { "does not mend" };
    tracing::info!("tried on 1 command alone: {} {result} it", offer[0]);
    Ok(Some(has_mended))
}
