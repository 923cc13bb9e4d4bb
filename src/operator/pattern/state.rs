//! How a pattern's held rows are saved, restored and spilled.
//!
//! An entry is a held row, in the form that a `RowTable` gives it. Its rank is its number among its
//! key's rows and the number of that key's matches, and its tag holds flags. A key's rows are saved
//! together, since one row can change what is known of all the others.

use anyhow::Result;

use super::Match;
use super::held::Notes;
use super::search::Partition;
use crate::descriptor::Emits;
use crate::expr::EvalContext;
use crate::operator::{Context, Due, Ending, Time, Unit, Units, Waiting};
use crate::state::{Entry, Journal, Origin, RowTable, Slot, StateTable, Visit};
use crate::value::Value;

/// The row lies before any partial match.
const PASSED: i64 = 1;
const REPORTED: i64 = 2;

impl Match {
    fn visit(&self, key: Slot, visit: &mut Visit) -> Result<()> {
        let Partition { rows, start, matches, .. } = &self.partitions[key as usize];
        (rows.first()..rows.end()).try_for_each(|at| {
            let Notes { time: event_time, processing_time, is_reported, .. } = *rows.notes(at);
            let origin =
                Origin { processing_time, event_time, rank: (at as i64, *matches), driver: None };
            let flags = PASSED * i64::from(at < *start) + REPORTED * i64::from(is_reported);
            visit(Entry::new(&origin.header(flags), rows.row(at)))
        })
    }

    /// A key's rows are matched again when it next has a row, or its timer is due.
    pub(super) fn hold_returned_rows(&mut self) -> Result<()> {
        let empty = RowTable::new(self.returned.width());
        let (mut returned, mut keys) = (std::mem::replace(&mut self.returned, empty), Vec::new());
        for slot in returned.take_restored() {
            let (row, flags) = (returned.get(slot), returned.tag(slot));
            let Origin { processing_time, event_time: time, rank, .. } = *returned.origin(slot);
            let key = self.intern(row);
            let partition = &mut self.partitions[key as usize];
            if partition.rows.first() == partition.rows.end() {
                keys.push(key);
            }
            self.bytes -= partition.bytes();
            let is_reported = flags & REPORTED != 0;
            partition
                .rows
                .push(row, Notes { time, processing_time, is_reported, ..Notes::default() });
            partition.matches = rank.1;
            if flags & PASSED != 0 {
                partition.start = partition.rows.end();
            }
            self.bytes += partition.bytes();
        }
        if keys.is_empty() {
            return Ok(());
        }
        self.keys.sort(&mut keys);
        for &key in &keys {
            // After an edit that drops PREV, nothing else would free the keys that have no match.
            self.change(key, |search, partition| {
                search.drop_passed_rows(partition);
                Ok(())
            })?;
        }
        self.unswept.append(&mut keys);
        self.has_ended = false;
        Ok(())
    }
}

impl StateTable for Match {
    fn scan(&self, visit: &mut Visit) -> Result<()> {
        self.keys.slots().try_for_each(|key| self.visit(key, visit))?;
        self.returned.scan(visit)
    }

    fn save(&mut self, journal: &Journal) -> Result<()> {
        self.dirty.save(journal, self.partitions.len(), |key, visit| self.visit(key, visit))?;
        self.returned.save(journal)
    }

    fn unsaved(&self) -> usize {
        self.dirty.unsaved(self.partitions.len()) + self.returned.unsaved()
    }

    fn put(&mut self, entry: Entry) -> Result<()> {
        self.returned.put(entry)
    }
}

impl Units for Match {
    fn unit_of_row(&mut self, _: usize, row: &[Value], _: i64, unit: &mut Unit) {
        unit.push(self.key.eval(row, &EvalContext::default()));
    }

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        let (Origin { processing_time, event_time, .. }, flags) = Origin::of(entry)?;
        unit.push(self.key.eval(entry.columns, &EvalContext::default()));
        let spec = &self.search.spec;
        let waits = spec.event_time.is_some();
        let due = match spec.within {
            _ if flags & PASSED != 0 => Due::NEVER,
            Some(within) => {
                let waiting = Waiting::of(waits && spec.emits != Emits::Complete, waits);
                Due::at(event_time.saturating_add(within), waiting)
            }
            None => Due::at(i64::MAX, Waiting::No),
        };
        Ok(due.expiring(self.ttl().map(|ttl| processing_time.saturating_add(ttl))))
    }

    fn horizon(&self, now: Time) -> i64 {
        if self.search.spec.event_time.is_some() { now.watermark } else { now.processing_time }
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.search_until(time, cx)
    }

    fn ending(&self) -> Ending {
        Ending::All
    }
}
