//! Memory in a job's processes for what the tracer passes to a call, such as a translated path.
//!
//! The stack will not do: a goroutine's or a fiber's may end a few bytes below its pointer. So a program is made to map a
//! region when it first needs one, and its threads and children go on using that.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use rustix::io::Errno;

use super::procfs;
use crate::ptrace::Tracee;

pub(super) const SMALLEST_REGION: u64 = 256 << 10;
/// It holds two paths of any length.
const SMALLEST_ROOM: u64 = 16 << 10;
const MARK_SIZE: u64 = 16;

pub(super) struct Scratch {
    /// Each thread's, after its mark. It is empty for one that has none.
    regions: HashMap<i32, Range<u64>>,
    /// What each thread's running call is using.
    lent: HashMap<i32, Range<u64>>,
    /// Starts each region, to tell it from a program's own memory.
    mark: u64,
}

impl Scratch {
    pub(super) fn new() -> Self {
        Self {
            regions: HashMap::new(),
            lent: HashMap::new(),
            mark: RandomState::new().hash_one(0),
        }
    }

    /// Takes what the thread has just mapped for its region.
    pub(super) fn adopt(&mut self, tracee: &mut Tracee, mapped: Range<u64>) -> Result<(), Errno> {
        tracee.write(mapped.start, &self.mark.to_ne_bytes())?;
        self.regions
            .insert(tracee.id, mapped.start + MARK_SIZE..mapped.end);
        Ok(())
    }

    /// The first stretch of its region that no running call uses. Another thread may share the region.
    pub(super) fn room_for(&mut self, tracee: &mut Tracee) -> Range<u64> {
        let region = match self.regions.get(&tracee.id) {
            Some(region) => region.clone(),
            None => {
                let region = self.inherited(tracee).unwrap_or_default();
                self.regions.insert(tracee.id, region.clone());
                region
            }
        };
        let mut taken: Vec<&Range<u64>> = self
            .lent
            .values()
            .filter(|lent| region.contains(&lent.start))
            .collect();
        taken.sort_by_key(|lent| lent.start);
        let mut start = region.start;
        for lent in taken {
            if lent.start >= start + SMALLEST_ROOM {
                return start..lent.start;
            }
            start = start.max(lent.end);
        }
        start.min(region.end)..region.end
    }

    fn inherited(&self, tracee: &mut Tracee) -> Option<Range<u64>> {
        for relative in ["Tgid:", "PPid:"] {
            let region = procfs::field(tracee.id, relative).and_then(|id| self.regions.get(&id));
            if let Some(region) = region
                && !region.is_empty()
                && tracee.read_u64(region.start - MARK_SIZE) == Ok(self.mark)
            {
                return Some(region.clone());
            }
        }
        None
    }

    pub(super) fn lend(&mut self, thread: i32, used: Range<u64>) {
        if !used.is_empty() {
            self.lent.insert(thread, used);
        }
    }

    pub(super) fn take_back(&mut self, thread: i32) {
        self.lent.remove(&thread);
    }

    pub(super) fn forget(&mut self, thread: i32) {
        self.lent.remove(&thread);
        self.regions.remove(&thread);
    }

    /// For a thread that has just started another program.
    pub(super) fn start_afresh(&mut self, thread: i32) {
        self.regions.insert(thread, 0..0);
    }
}
