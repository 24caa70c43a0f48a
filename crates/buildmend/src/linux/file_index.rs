//! Lends `explain` the index of Debian's files, where a build has made one.

use buildmend_explain::{Cause, FileIndex};
use buildmend_provision::{Contents, Home, Owner, SystemFile};

pub(crate) struct DebianFiles;

/// The package that holds what is wanted in its usual place.
pub(crate) fn package_with(wanted: &SystemFile) -> Option<String> {
    let owners = Contents::latest(&Home::from_environment().ok()?)?
        .owners(wanted)
        .ok()?;
    owners
        .into_iter()
        .find(Owner::is_in_the_usual_place)
        .map(|owner| owner.package)
}

impl FileIndex for DebianFiles {
    fn debian_package(&self, cause: &Cause) -> Option<String> {
        package_with(&SystemFile::of(cause)?)
    }
}
