//! Replaces a library from Debian, which may be years old, with conda-forge's.

use buildmend_model::{Category, Cause, Fix, FixKind, Origin, Result};
use buildmend_provision::{layout, library_variables};

use super::sources::{Context, Source, with_headers_first};
use super::variables::{Places, with_those_asked_for};
use super::{Candidate, Mender, Remedy, advice, merged};

impl Mender<'_> {
    /// A last resort, for a fault that an old library would explain: the one that it speaks of, or else the latest.
    /// The remedies in `unmended` have not even got the build past their own fault.
    pub(super) fn renew_a_library(&mut self, context: &Context<'_>, unmended: &[usize]) -> Result<bool> {
        if !may_come_of_age(context) || advice::is_at_odds_with_cpython(context.cause) {
            return Ok(false);
        }
        let is_suspect = |index: &usize| {
            let remedy = &self.remedies[*index];
            !unmended.contains(index) && !remedy.is_renewed && remedy.debians_package().is_some()
        };
        let suspects = (0..self.remedies.len()).rev().filter(is_suspect);
        let (mut named, others): (Vec<usize>, Vec<usize>) =
            suspects.partition(|&index| speaks_of(context.cause, &self.remedies[index].cause));
        // A script that refuses a library says which. A compiler does not.
        let is_a_refusal = matches!(context.cause.category, Category::VersionMismatch | Category::Other);
        if named.is_empty() && !is_a_refusal && !std::mem::replace(&mut self.has_renewed_blindly, true) {
            let is_a_library =
                |index: &usize| self.remedies[*index].debians_package().is_some_and(|name| name.ends_with("-dev"));
            named.extend(others.into_iter().find(is_a_library));
        }
        for index in named {
            let remedy = &mut self.remedies[index];
            let (cause, debians) = (remedy.cause.clone(), remedy.in_force.clone());
            let context = &Context { cause: &cause, ..*context };
            (remedy.waiting, remedy.sources) = (remedy.counterparts(context)?.into(), [].iter());
            // If these bring its old fault back, Debian's returns, and the build ends on the fault that is really left.
            remedy.waiting.push_back(debians.clone());
            (remedy.tried, remedy.is_renewed) = (Vec::new(), true);
            if self.advance(index, context)? {
                return Ok(true);
            }
            self.remedies[index].in_force = debians;
        }
        Ok(false)
    }

    /// A package that was found too old has been replaced, and is of no more use.
    pub(super) fn retire_older_copies(&mut self, index: usize) {
        let (earlier, [newer, ..]) = self.remedies.split_at_mut(index) else { return };
        if newer.cause.category == Category::VersionMismatch
            && newer.in_force.iter().any(|fix| fix.is(FixKind::Package, Origin::CondaForge))
        {
            for older in earlier.iter_mut().filter(|older| older.cause.subject == newer.cause.subject) {
                older.in_force.retain(|fix| fix.origin != Some(Origin::Debian) || is_pkg_config(fix));
            }
        }
    }
}

impl Remedy {
    fn debians_package(&self) -> Option<&str> {
        let is_debians = |fix: &&Fix| fix.is(FixKind::Package, Origin::Debian) && !is_pkg_config(fix);
        self.in_force.iter().find(is_debians).map(|fix| fix.name.as_str())
    }

    /// What may be the same thing in conda-forge. A program often stands for the library that it comes with.
    fn counterparts(&self, context: &Context<'_>) -> Result<Vec<Candidate>> {
        let of_debian = self.debians_package().unwrap_or_default().trim_end_matches("-dev").trim_end_matches("-bin");
        let stems = [of_debian.trim_start_matches("lib").to_owned(), stem_of(&self.cause)];
        let names = stems.iter().flat_map(|stem| [stem.clone(), format!("lib{stem}")]);
        let by_name = names.flat_map(|name| with_headers_first(&name)).flat_map(|name| {
            let package = vec![Fix::package(Origin::CondaForge, &name, "")];
            with_those_asked_for(package, &self.cause, &Places::under(layout::PREFIX))
        });
        let mut all = Source::CondaForge.candidates(context, &self.fault)?;
        all.extend(by_name);
        let beside: Vec<Fix> =
            self.in_force.iter().filter(|fix| is_pkg_config(fix)).cloned().chain(library_variables()).collect();
        Ok(all.iter().map(|fixes| merged(fixes.iter().chain(&beside))).collect())
    }
}

fn is_pkg_config(fix: &Fix) -> bool {
    fix.name.starts_with("pkg")
}

fn may_come_of_age(context: &Context<'_>) -> bool {
    let (cause, failure) = (context.cause, context.attempt.failure.as_ref());
    let is_of_its_kind = match cause.category {
        Category::MissingHeader | Category::LinkError | Category::VersionMismatch | Category::Other => true,
        // A release has compiled for somebody. Other code is likelier to be at fault itself.
        Category::CompileError => {
            context.builder.released().is_some() && cause.file.as_ref().is_some_and(|file| !file.ends_with(".rs"))
        }
        _ => false,
    };
    is_of_its_kind && failure.is_some_and(|failure| failure.phase.name != "test" && !failure.phase.network)
}

/// `taglib` for `taglib/fileref.h`, and `proj` for `libproj`.
fn stem_of(missed: &Cause) -> String {
    let name = missed.path.as_ref().or(missed.subject.as_ref()).map(|name| name.to_lowercase()).unwrap_or_default();
    name.trim_start_matches("lib").split(['/', '.', '-']).next().unwrap_or_default().into()
}

/// Whether `fault` names the library that was `missed`, as `git2/sys/errors.h` does that of `git2.h`.
fn speaks_of(fault: &Cause, missed: &Cause) -> bool {
    let (stem, said) = (stem_of(missed), fault.text.to_lowercase());
    let mut words = said.split(|c: char| !c.is_ascii_alphanumeric());
    !stem.is_empty() && words.any(|word| word.trim_start_matches("lib") == stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_speaks_of_a_library_by_its_bare_name() {
        let speaks = |text, missed: &str| {
            speaks_of(
                &Cause::new(Category::Other, None, 1, text),
                &Cause::new(Category::MissingHeader, Some(missed.into()), 1, ""),
            )
        };
        assert!(speaks("fatal error: git2/sys/errors.h: No such file", "git2.h"));
        assert!(speaks("Minimum supported PROJ version is 9.4", "libproj"));
        assert!(speaks("libxml2 is too old", "xml2-2.0"));
        assert!(!speaks("the project does not compile", "proj.h"));
    }
}
