//! State TTL: which of a table's slots have gone unchanged for too long, in processing time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::{Result, ensure};

use super::{Dirty, Slot};

/// What is saved for an entry with no TTL. If an edit gives it one, that starts then.
const UNKNOWN: i64 = i64::MIN;

/// With no TTL it holds nothing.
pub struct Expiry {
    ttl: Option<i64>,
    entries: Vec<Entry>,
    /// Has a slot no later than it is due, and not again for each change: one that has changed since it was
    /// queued goes back in when it comes up.
    queue: BinaryHeap<Reverse<(i64, Slot)>>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    changed: i64,
    is_live: bool,
    is_queued: bool,
}

impl Expiry {
    pub fn new(ttl: Option<i64>) -> Result<Expiry> {
        ensure!(ttl.is_none_or(|ttl| ttl > 0), "its TTL must be positive");
        Ok(Expiry { ttl, entries: Vec::new(), queue: BinaryHeap::new() })
    }

    /// The slot has changed at this time, or has been restored with what `changed` gave.
    #[inline]
    pub fn touch(&mut self, slot: Slot, time: i64) {
        if self.ttl.is_some() {
            self.set(slot, time);
        }
    }

    fn set(&mut self, slot: Slot, time: i64) {
        self.entries.resize(self.entries.len().max(slot as usize + 1), Entry::default());
        let entry = &mut self.entries[slot as usize];
        // What comes back from disk may be older than what had the slot before.
        entry.is_queued &= entry.is_live || time >= entry.changed;
        entry.changed = if entry.is_live { entry.changed.max(time) } else { time };
        entry.is_live = true;
        if !std::mem::replace(&mut entry.is_queued, true) {
            self.queue.push(Reverse((time, slot)));
        }
    }

    /// The slot has been freed.
    #[inline]
    pub fn forget(&mut self, slot: Slot) {
        if let Some(entry) = self.entries.get_mut(slot as usize) {
            entry.is_live = false;
        }
    }

    /// When the slot last changed, for its entry's header.
    pub fn changed(&self, slot: Slot) -> i64 {
        self.entries.get(slot as usize).map_or(UNKNOWN, |entry| entry.changed)
    }

    /// Whether what last changed at `time` has expired.
    pub fn is_due(&self, time: i64, now: i64) -> bool {
        self.ttl.is_some_and(|ttl| time.saturating_add(ttl) <= now)
    }

    /// When what last changed at `time` expires.
    pub fn due(&self, time: i64) -> Option<i64> {
        self.ttl.map(|ttl| time.saturating_add(ttl))
    }

    #[inline]
    pub fn has_ttl(&self) -> bool {
        self.ttl.is_some()
    }

    /// Forgets a slot that has expired, and gives it. Touches those whose TTL only starts now.
    pub fn pop(&mut self, now: i64, dirty: &mut Dirty) -> Option<Slot> {
        loop {
            let &Reverse((_, slot)) = self.queue.peek().filter(|it| self.is_due(it.0.0, now))?;
            self.queue.pop();
            let Entry { changed, is_live, .. } = std::mem::take(&mut self.entries[slot as usize]);
            if changed == UNKNOWN {
                dirty.touch(slot);
            }
            let changed = if changed == UNKNOWN { now } else { changed };
            if is_live && self.is_due(changed, now) {
                return Some(slot);
            } else if is_live {
                self.set(slot, changed);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.queue.len() * (size_of::<Entry>() + size_of::<(i64, Slot)>())
    }
}
