//! Times, each under a key, that can be searched by key and that expire oldest first.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::RangeInclusive;

use anyhow::Result;

use super::{Dirty, Entry, KeyTable, OwnedEntry, Slot, SlotTable, Visit, put};
use crate::value::Value;

pub struct TimerTable {
    keys: KeyTable,
    times: BTreeSet<(Slot, i64)>,
    /// Each time has a slot of its own, by which it is saved: its key and the time, unless it is free.
    timers: Vec<Option<(Slot, i64)>>,
    free: Vec<Slot>,
    /// Times, with those slots.
    oldest: BinaryHeap<Reverse<(i64, Slot)>>,
    dirty: Dirty,
}

impl TimerTable {
    pub fn new(key_width: usize) -> TimerTable {
        TimerTable {
            keys: KeyTable::new(key_width),
            times: BTreeSet::new(),
            timers: Vec::new(),
            free: Vec::new(),
            oldest: BinaryHeap::new(),
            dirty: Dirty::default(),
        }
    }

    /// Adds `time` and gives true, unless the key has a time in `near`.
    pub fn add_unless(&mut self, key: &[Value], time: i64, near: RangeInclusive<i64>) -> bool {
        let (key, new) = self.keys.intern(key);
        let adds = new || !self.has(key, near);
        if adds && self.times.insert((key, time)) {
            let slot = self.free.pop().unwrap_or(self.timers.len() as Slot);
            put(&mut self.timers, slot, Some((key, time)));
            self.dirty.touch(slot);
            self.oldest.push(Reverse((time, slot)));
        }
        adds
    }

    fn has(&self, key: Slot, times: RangeInclusive<i64>) -> bool {
        self.times.range((key, *times.start())..=(key, *times.end())).next().is_some()
    }

    /// Drops the oldest times for as long as they pass the test.
    pub fn expire(&mut self, is_due: impl Fn(i64) -> bool) {
        while let Some(&Reverse((time, slot))) = self.oldest.peek()
            && is_due(time)
            && let Some((key, _)) = self.timers[slot as usize].take()
        {
            self.oldest.pop();
            self.free.push(slot);
            self.dirty.touch(slot);
            self.times.remove(&(key, time));
            if !self.has(key, i64::MIN..=i64::MAX) {
                self.keys.remove(key);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes()
            + self.oldest.len() * 5 * size_of::<(Slot, i64)>()
            + self.dirty.bytes(self.oldest.len())
    }
}

/// The header is the time.
impl SlotTable for TimerTable {
    fn slot_count(&self) -> usize {
        self.timers.len()
    }

    fn dirty(&self) -> &Dirty {
        &self.dirty
    }

    fn entries(&self, slot: Slot, _: &mut OwnedEntry, visit: &mut Visit) -> Result<()> {
        let Some((key, time)) = self.timers[slot as usize] else { return Ok(()) };
        visit(Entry::new(&[Value::Long(time)], self.keys.key(key)))
    }

    fn take_back(&mut self, entry: Entry) -> Result<()> {
        let [time] = entry.numbers()?;
        self.keys.check(entry.columns)?;
        self.add_unless(entry.columns, time, time..=time);
        Ok(())
    }
}
