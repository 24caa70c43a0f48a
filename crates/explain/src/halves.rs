//! Shares a long piece of work between two threads.

use std::ops::Range;
use std::{panic, thread};

/// What `work` gives for all of `indexes`, in order. With `enough` of them, a second thread takes the later half.
pub(crate) fn of<T: Send>(
    indexes: Range<usize>,
    enough: usize,
    work: impl Fn(Range<usize>) -> Vec<T> + Sync,
) -> Vec<T> {
    if indexes.len() < enough {
        return work(indexes);
    }
    let middle = indexes.start.midpoint(indexes.end);
    thread::scope(|scope| {
        let later = || work(middle..indexes.end);
        let helper = thread::Builder::new().spawn_scoped(scope, later);
        let mut all = work(indexes.start..middle);
        match helper.map(|helper| helper.join()) {
            Ok(Ok(rest)) => all.extend(rest),
            Ok(Err(panicked)) => panic::resume_unwind(panicked),
            Err(_) => all.extend(later()),
        }
        all
    })
}
