//! Shares a long piece of work between two threads.

use std::{panic, thread};

/// The threads take turns of this many items. The costly ones lie together, so neither end would be a fair half.
const TURN: usize = 256;

pub(crate) type Places<'a> = &'a mut dyn Iterator<Item = usize>;

/// What `work` gives for the places from 0 to `count`, in their order. With `enough` of them, a second thread takes half.
pub(crate) fn of<T: Send>(
    count: usize,
    enough: usize,
    work: impl Fn(Places) -> Vec<(usize, T)> + Sync,
) -> Vec<(usize, T)> {
    if count < enough {
        return work(&mut (0..count));
    }
    let half = |which: usize| work(&mut (0..count).filter(|place| place / TURN % 2 == which));
    let mut all = thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, || half(1));
        let mut all = half(0);
        match helper.map(|helper| helper.join()) {
            Ok(Ok(rest)) => all.extend(rest),
            Ok(Err(panicked)) => panic::resume_unwind(panicked),
            Err(_) => all.extend(half(1)),
        }
        all
    });
    all.sort_by_key(|(place, _)| *place);
    all
}

#[cfg(test)]
#[test]
fn two_threads_give_what_one_does() {
    let twice = |places: Places| Vec::from_iter(places.flat_map(|at| [(at, 'a'), (at, 'b')]));
    for count in [0, 1, TURN, TURN + 1, 5 * TURN - 1] {
        assert_eq!(of(count, 0, twice), of(count, usize::MAX, twice));
    }
}
