//! Rows that wait for the watermark, and then leave by event time and by arrival.
//!
//! What arrives is mostly a few senders' rows, each in order. Those lie in runs, which are written
//! and read from end to end, and so are quick however far one sender is ahead of another.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use anyhow::Result;

use super::keys::SLOTS_WORTH_FREEING;
use super::{Dirty, Entry, Journal, Origin, RowTable, Slot, StateTable, Visit};
use crate::value::{Append, Value, heap_bytes};

/// Each row looks at all of them.
const MAX_RUNS: usize = 8;

pub struct TimeQueue {
    runs: Vec<Run>,
    /// Of the rows that wait in runs.
    run_bytes: usize,
    /// The rows that fit no run, and their event times and slots.
    stragglers: RowTable,
    order: BinaryHeap<Reverse<(i64, Slot)>>,
}

/// Rows in order of event time, each with its origin and its tag.
#[derive(Default)]
struct Run {
    values: Vec<Value>,
    headers: Vec<(Origin, i64)>,
    /// How many have left.
    gone: usize,
    /// A row's slot is its place in the run.
    dirty: Dirty,
}

#[derive(Clone, Copy)]
enum Place {
    InRun { run: usize, row: usize },
    Straggler(Slot),
}

impl Run {
    #[inline]
    fn next_time(&self) -> Option<i64> {
        self.headers.get(self.gone).map(|(origin, _)| origin.event_time)
    }

    #[inline]
    fn takes(&self, time: i64) -> bool {
        self.headers.last().is_none_or(|(last, _)| last.event_time <= time)
    }

    /// Drops the rows that have left, once that moves no more than it drops.
    fn compact(&mut self, width: usize) {
        let is_empty = self.gone == self.headers.len();
        let count = if is_empty { self.gone } else { self.gone - self.gone % Dirty::STRIDE };
        if count == 0 || count * 2 < self.headers.len() {
            return;
        }
        let room = 2 * self.headers.len().max(SLOTS_WORTH_FREEING);
        self.values.drain(..count * width);
        self.headers.drain(..count);
        self.gone -= count;
        if is_empty {
            self.dirty.touch_all()
        } else {
            self.dirty.drop_first(count)
        }
        if self.headers.capacity() > 2 * room {
            self.values.shrink_to(room * width);
            self.headers.shrink_to(room);
        }
    }

    /// Visits a row, unless it has left.
    fn visit(&self, row: usize, width: usize, visit: &mut Visit) -> Result<()> {
        if row < self.gone {
            return Ok(());
        }
        let (origin, tag) = &self.headers[row];
        visit(Entry::new(&origin.header(*tag), &self.values[row * width..][..width]))
    }
}

#[inline]
fn bytes_in_run(row: &[Value]) -> usize {
    size_of_val(row) + size_of::<(Origin, i64)>() + heap_bytes(row)
}

impl TimeQueue {
    pub fn new(width: usize) -> TimeQueue {
        let (runs, run_bytes, order) = Default::default();
        TimeQueue { runs, run_bytes, stragglers: RowTable::new(width), order }
    }

    /// What the tag means is up to the operator.
    #[inline]
    pub fn push(&mut self, row: &[Value], origin: Origin, tag: i64) {
        let fitting = self.runs.iter().position(|run| run.takes(origin.event_time));
        if fitting.is_none() && self.runs.len() == MAX_RUNS {
            let slot = self.stragglers.insert(row, origin);
            self.stragglers.set_tag(slot, tag);
            return self.order.push(Reverse((origin.event_time, slot)));
        }
        let place = fitting.unwrap_or_else(|| {
            self.runs.push(Run::default());
            self.runs.len() - 1
        });
        let run = &mut self.runs[place];
        run.values.append_all(row);
        run.headers.push((origin, tag));
        run.values.resize(run.headers.len() * self.stragglers.width(), Value::Null);
        self.run_bytes += bytes_in_run(&run.values[run.values.len() - self.stragglers.width()..]);
    }

    #[inline]
    fn get(&self, place: Place) -> (&[Value], &Origin, i64) {
        let rows = &self.stragglers;
        match place {
            Place::Straggler(slot) => (rows.get(slot), rows.origin(slot), rows.tag(slot)),
            Place::InRun { run, row } => {
                let (Run { values, headers, .. }, width) = (&self.runs[run], rows.width());
                (&values[row * width..][..width], &headers[row].0, headers[row].1)
            }
        }
    }

    /// Takes the rows of the earliest time out of the order, if that is before `limit`.
    #[inline]
    fn take_peers(&mut self, limit: i64, peers: &mut Vec<Place>) -> bool {
        let straggler = self.order.peek().map(|Reverse((time, _))| *time);
        let time = self.runs.iter().filter_map(Run::next_time).chain(straggler).min();
        let Some(time) = time.filter(|time| *time < limit) else { return false };
        for (place, run) in self.runs.iter_mut().enumerate() {
            while run.next_time() == Some(time) {
                peers.push(Place::InRun { run: place, row: run.gone });
                run.dirty.touch(run.gone as Slot);
                run.gone += 1;
            }
        }
        while let Some(&Reverse((next, slot))) = self.order.peek()
            && next == time
        {
            self.order.pop();
            peers.push(Place::Straggler(slot));
        }
        true
    }

    /// Takes out the rows whose event time is before `time`, and gives each with its origin and tag.
    #[inline]
    pub fn pop_before(
        &mut self,
        time: i64,
        visit: impl FnMut(&[Value], &Origin, i64) -> Result<()>,
    ) -> Result<()> {
        self.pop_sorted_before(time, |_, _| Ordering::Equal, visit)
    }

    /// As `pop_before`, but rows of one time go by `compare` first, and then by arrival.
    #[inline]
    pub fn pop_sorted_before(
        &mut self,
        time: i64,
        compare: impl Fn(&[Value], &[Value]) -> Ordering,
        mut visit: impl FnMut(&[Value], &Origin, i64) -> Result<()>,
    ) -> Result<()> {
        let mut peers = Vec::new();
        while self.take_peers(time, &mut peers) {
            peers.sort_by(|a, b| {
                let (a, b) = (self.get(*a), self.get(*b));
                compare(a.0, b.0).then(a.1.rank.0.cmp(&b.1.rank.0))
            });
            for place in peers.drain(..) {
                let (row, origin, tag) = self.get(place);
                visit(row, origin, tag)?;
                match place {
                    Place::InRun { .. } => self.run_bytes -= bytes_in_run(row),
                    Place::Straggler(slot) => self.stragglers.remove(slot),
                }
            }
        }
        self.runs.iter_mut().for_each(|run| run.compact(self.stragglers.width()));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.run_bytes == 0 && self.stragglers.is_empty()
    }

    pub fn bytes(&self) -> usize {
        // Rows that have left take their room until their run is compacted.
        let row = self.stragglers.width() * size_of::<Value>() + size_of::<(Origin, i64)>();
        let extra = |run: &Run| run.gone * row + run.dirty.bytes(run.headers.len());
        self.run_bytes + self.runs.iter().map(extra).sum::<usize>() + self.stragglers.bytes()
    }
}

/// Its entries are those of a `RowTable`.
impl StateTable for TimeQueue {
    fn scan(&self, visit: &mut Visit) -> Result<()> {
        let width = self.stragglers.width();
        for run in &self.runs {
            (run.gone..run.headers.len()).try_for_each(|row| run.visit(row, width, visit))?;
        }
        self.stragglers.scan(visit)
    }

    fn save(&mut self, journal: &Journal) -> Result<()> {
        let width = self.stragglers.width();
        for run in &self.runs {
            let entries = |row: Slot, visit: &mut Visit| run.visit(row as usize, width, visit);
            run.dirty.save(journal, run.headers.len(), entries)?;
        }
        self.stragglers.save(journal)
    }

    fn unsaved(&self) -> usize {
        let in_runs: usize = self.runs.iter().map(|run| run.dirty.unsaved(run.headers.len())).sum();
        in_runs + self.stragglers.unsaved()
    }

    fn put(&mut self, entry: Entry) -> Result<()> {
        let slot = self.stragglers.restore(entry)?;
        self.order.push(Reverse((self.stragglers.origin(slot).event_time, slot)));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::OwnedEntry;

    #[test]
    fn rows_leave_by_time_and_arrival_whatever_their_disorder() {
        for (seed, disorder) in (0..40).zip([1, 3, 30, 300].into_iter().cycle()) {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut queue, mut waiting) = (TimeQueue::new(1), Vec::new());
            for number in 0..2000 {
                let event_time = number / 3 + random.i64(0..disorder);
                let origin = Origin { event_time, rank: (number, 0), ..Origin::default() };
                queue.push(&[Value::Long(number)], origin, -number);
                waiting.push((event_time, Value::Long(number), -number));
                if random.u32(..300) == 0 {
                    let mut entries = Vec::new();
                    let mut keep = |entry: Entry| {
                        entries.push(OwnedEntry::from(entry));
                        Ok(())
                    };
                    queue.scan(&mut keep).unwrap();
                    queue = TimeQueue::new(1);
                    entries.iter().for_each(|entry| queue.put(entry.borrow()).unwrap());
                }
                let limit = if number == 1999 { i64::MAX } else { number / 3 };
                if limit == i64::MAX || random.u32(..20) == 0 {
                    let mut left = Vec::new();
                    let take = |row: &[Value], origin: &Origin, tag| {
                        left.push((origin.event_time, row[0].clone(), tag));
                        Ok(())
                    };
                    queue.pop_before(limit, take).unwrap();
                    waiting.sort();
                    let due = waiting.partition_point(|(time, ..)| *time < limit);
                    assert_eq!(left, Vec::from_iter(waiting.drain(..due)), "seed {seed}");
                }
            }
            assert!(queue.is_empty() && queue.bytes() == 0);
        }
    }
}
