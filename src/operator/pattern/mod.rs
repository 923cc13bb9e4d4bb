//! MATCH_RECOGNIZE: gives each key's rows to its search, and wakes that when WITHIN runs out.

mod attempt;
mod conditions;
mod held;
mod measures;
mod reader;
mod search;
mod state;
mod trail;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::{Result, ensure};

use super::window::{NO_TIME, usable_time};
use super::{Context, Operator, Units, Waiting};
use crate::descriptor::{self, Emits, check_event_time, columns_at};
use crate::expr::EvalContext;
use crate::expr::list::ExprList;
use crate::state::{Dirty, KeyTable, RowTable, Slot, Tables, table_names};
use crate::value::{Block, Type, Value, Zone};
use held::Notes;
use search::{Partition, Search};

/// How many partial matches may try one row, which bounds the work that it causes.
const MAX_PARTIAL_MATCHES: usize = 10_000;
/// How many rows one key may hold, from the start of its earliest partial match.
const MAX_HELD_ROWS: usize = 1_000_000;
/// How many free slots keep their room, so that a new key need not allocate.
const SPARE_PARTITIONS: usize = 16_384;

pub struct Match {
    search: Search,
    key: ExprList,
    keys: KeyTable,
    /// By slot.
    partitions: Vec<Partition>,
    /// At most one for each key, which is kept until then: its time, a number that orders those
    /// of one time, and the key.
    timers: BinaryHeap<Reverse<(i64, u64, Slot)>>,
    timers_set: u64,
    /// The processing time at which to look again for keys that have outlived the TTL.
    next_sweep: i64,
    has_ended: bool,
    /// What the keys' partitions point to.
    bytes: usize,
    /// By key.
    dirty: Dirty,
    /// The rows that have been put, in any order, until `restored` gives them to their keys.
    returned: RowTable,
    /// The keys that have been restored since the last `advance`.
    unswept: Vec<Slot>,
}

impl Match {
    pub fn new(spec: &descriptor::Match, types: &[Type], zone: &Zone) -> Result<Match> {
        check_event_time(spec.event_time, types)?;
        ensure!(spec.key.iter().all(|at| *at < types.len()), "a pattern's key is past its row");
        Ok(Match {
            search: Search::new(spec, types, zone)?,
            key: ExprList::new(&columns_at(&spec.key, types), types, zone)?,
            keys: KeyTable::new(spec.key.len()),
            partitions: Vec::new(),
            timers: BinaryHeap::new(),
            timers_set: 0,
            next_sweep: i64::MIN,
            has_ended: false,
            bytes: 0,
            dirty: Dirty::default(),
            returned: RowTable::new(types.len()),
            unswept: Vec::new(),
        })
    }

    #[inline]
    fn add(&mut self, row: &[Value], cx: &mut Context) -> Result<()> {
        let processing_time = cx.processing_time;
        let time = match self.search.spec.event_time.map(|column| usable_time(&row[column])) {
            Some(Some(time)) => time,
            Some(None) => return cx.reject(NO_TIME, row),
            None => processing_time,
        };
        let mut notes = Notes { time, processing_time, ..Notes::default() };
        let found = self.keys.find(self.key.eval(row, &EvalContext::default()));
        let is_idle = found.is_none_or(|slot| self.partitions[slot as usize].is_idle());
        if is_idle && !self.search.needs(row, &mut notes, cx)? {
            return Ok(());
        }
        let slot = found.unwrap_or_else(|| self.intern(row));
        self.change(slot, |search, partition| {
            if is_stale(partition, search.spec.ttl, processing_time) {
                partition.clear();
            }
            // Processing time goes back where one input lags behind another.
            notes.time = partition.rows.latest().map_or(time, |latest| latest.time.max(time));
            partition.rows.push(row, notes);
            search.run(partition, i64::MIN, cx)
        })
    }

    fn intern(&mut self, row: &[Value]) -> Slot {
        let (slot, is_new) = self.keys.intern(self.key.eval(row, &EvalContext::default()));
        if slot as usize == self.partitions.len() {
            self.partitions.push(Partition::default());
        } else if is_new {
            self.bytes += self.partitions[slot as usize].bytes();
        }
        slot
    }

    /// Works on a key, and then sets its timer, or drops it if it has nothing left to keep.
    #[inline]
    fn change(
        &mut self,
        slot: Slot,
        work: impl FnOnce(&mut Search, &mut Partition) -> Result<()>,
    ) -> Result<()> {
        let keeps_room = self.partitions.len() - self.keys.len() < SPARE_PARTITIONS;
        let partition = &mut self.partitions[slot as usize];
        self.dirty.touch(slot);
        self.bytes -= partition.bytes();
        let outcome = work(&mut self.search, partition);
        if !partition.has_timer {
            if let Some(deadline) = self.search.deadline(partition) {
                partition.has_timer = true;
                self.timers_set += 1;
                self.timers.push(Reverse((deadline, self.timers_set, slot)));
            } else if partition.rows.first() == partition.rows.end() {
                match keeps_room {
                    true => partition.clear(),
                    false => *partition = Partition::default(),
                }
                self.keys.remove(slot);
                return outcome;
            }
        }
        self.bytes += partition.bytes();
        outcome
    }

    /// No row before `horizon` is still to come.
    fn search_until(&mut self, horizon: i64, cx: &mut Context) -> Result<()> {
        while let Some(&Reverse((time, _, slot))) = self.timers.peek()
            && time <= horizon
        {
            self.timers.pop();
            self.change(slot, |search, partition| {
                partition.has_timer = false;
                search.run(partition, horizon, cx)
            })?;
        }
        if horizon == i64::MAX && !std::mem::replace(&mut self.has_ended, true) {
            for slot in self.keys.sorted_slots() {
                self.change(slot, |search, partition| search.run(partition, horizon, cx))?;
            }
        }
        Ok(())
    }

    /// Without PREV, a key that has no partial match holds nothing.
    fn ttl(&self) -> Option<i64> {
        self.search.spec.ttl.filter(|_| self.search.rows_remembered > 0)
    }

    /// Frees the keys that have outlived the TTL. A row never sees one, even before this runs.
    fn sweep(&mut self, now: i64) -> Result<()> {
        let mut slots = std::mem::take(&mut self.unswept);
        let Some(ttl) = self.ttl() else { return Ok(()) };
        if now >= self.next_sweep {
            self.next_sweep = now.saturating_add(ttl);
            slots = self.keys.slots().collect();
        }
        slots.sort_unstable();
        slots.dedup();
        slots.retain(|it| is_stale(&self.partitions[*it as usize], Some(ttl), now));
        for slot in slots {
            self.change(slot, |_, partition| {
                partition.clear();
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// As in Flink, the TTL leaves partial matches alone.
#[inline]
fn is_stale(partition: &Partition, ttl: Option<i64>, now: i64) -> bool {
    let (Some(ttl), Some(latest)) = (ttl, partition.rows.latest()) else { return false };
    partition.is_idle() && latest.processing_time.saturating_add(ttl) <= now
}

impl Operator for Match {
    fn process(&mut self, _: usize, rows: Block, cx: &mut Context) -> Result<()> {
        self.has_ended = false;
        rows.rows().try_for_each(|row| self.add(row, cx))
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.search_until(self.horizon(cx.now), cx)?;
        self.sweep(cx.now.processing_time)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.search_until(i64::MAX, cx)
    }

    fn waiting(&self) -> Waiting {
        let spec = &self.search.spec;
        let waits = spec.event_time.is_some() && !self.timers.is_empty();
        Waiting::of(waits && spec.emits != Emits::Complete, waits)
    }

    fn state_bytes(&self) -> usize {
        let each = size_of::<Partition>() + size_of::<(i64, u64, Slot)>();
        self.keys.bytes() + self.keys.len() * each + self.bytes + self.returned.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        vec![(table_names::rows(0), self)]
    }

    fn restored(&mut self) -> Result<()> {
        self.hold_returned_rows()
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}
