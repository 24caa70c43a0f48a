//! Which macro is unknown, where Autoconf complains only of one of its own.

use buildmend_facts::declared::Macros;
use buildmend_host::files;
use buildmend_model::Cause;
use camino::Utf8Path;

use super::Builder;
use crate::attempt::Attempt;

/// Its subject is a guess, since the log names only a macro in the unknown one's arguments.
const RULE: &str = "autoconf-builtin-macro-unexpanded";

impl Builder<'_> {
    /// Corrects that guess by the files that `attempt`, the latest, has left.
    pub fn name_the_unknown_macro(&self, attempt: &Attempt, cause: &mut Cause) {
        if cause.rule.as_deref() != Some(RULE) {
            return;
        }
        let root = self.workspace.source();
        let folder = attempt.folder.as_ref().unwrap_or(&self.source.subdirectory);
        let read = |path: &Utf8Path| files::read_contained(&root, folder.join(path));
        let Some(macros) = Macros::of(&read) else {
            return;
        };
        let unexpanded = cause.text.rsplit(' ').next().unwrap_or_default();
        let guess = cause.subject.as_deref();
        let guess = guess.filter(|guess| !macros.is_defined(guess));
        let subject = macros.unknown_around(unexpanded).or(guess);
        // The signature is made from the subject, and only a new cause gets one.
        let named = Cause::new(
            cause.category,
            subject.map(String::from),
            cause.line,
            &cause.text,
        );
        cause.subject = named.subject;
        cause.signature = named.signature;
    }
}
