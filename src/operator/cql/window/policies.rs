//! When each kind of window lets its rows enter and leave.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use super::measure::{BatchRule, Fill};
use crate::operator::join::Change;
use crate::state::{KeyTable, SHORT_LIST_BYTES, Slot};
use crate::value::Value;

/// A row that reaches a window.
pub struct Arrival<'a> {
    pub slot: Slot,
    pub number: i64,
    pub partition: &'a [Value],
    /// What the window's `Measure` gives.
    pub measure: Value,
}

impl Arrival<'_> {
    fn time(&self) -> i64 {
        self.measure.millis().unwrap_or_default()
    }
}

pub trait Policy {
    fn arrive(&mut self, row: Arrival, change: &mut Change);

    /// Takes a saved row back. Rows come in order of their numbers.
    fn restore(&mut self, row: Arrival, has_entered: bool);

    /// The next instant at which the clock changes anything.
    fn due(&self) -> Option<i64> {
        None
    }

    /// Gives the change that is due next, for all partitions.
    fn fire(&mut self, _change: &mut Change) {}

    /// Gives a change, for all partitions, that the end of input makes. It is called for round
    /// after round, until it gives none.
    fn end(&mut self, _round: usize, _change: &mut Change) {}

    fn bytes(&self) -> usize {
        0
    }
}

/// Something for each partition.
pub struct Panes<P> {
    keys: KeyTable,
    panes: Vec<P>,
}

impl<P: Default> Panes<P> {
    pub fn new(width: usize) -> Panes<P> {
        Panes { keys: KeyTable::new(width), panes: Vec::new() }
    }

    #[inline]
    pub fn get(&mut self, partition: &[Value]) -> (Slot, &mut P) {
        self.keys.intern_in(partition, &mut self.panes)
    }

    pub fn remove(&mut self, slot: Slot) {
        self.keys.remove(slot);
        self.panes[slot as usize] = P::default();
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.keys.len() * (size_of::<P>() + SHORT_LIST_BYTES)
    }
}

/// Rows enter as they arrive, and none is seen to leave.
pub struct Passing;

impl Policy for Passing {
    fn arrive(&mut self, row: Arrival, change: &mut Change) {
        change.entering.push(row.slot);
    }

    fn restore(&mut self, _: Arrival, _: bool) {}
}

/// `ROWS n SLIDE`.
pub struct Latest {
    pub rows: u64,
    pub panes: Panes<VecDeque<Slot>>,
}

impl Policy for Latest {
    fn arrive(&mut self, row: Arrival, change: &mut Change) {
        let (_, pane) = self.panes.get(row.partition);
        if pane.len() as u64 >= self.rows {
            change.leaving.extend(pane.pop_front());
        }
        pane.push_back(row.slot);
        change.entering.push(row.slot);
    }

    fn restore(&mut self, row: Arrival, _: bool) {
        self.panes.get(row.partition).1.push_back(row.slot);
    }

    fn bytes(&self) -> usize {
        self.panes.bytes()
    }
}

/// Windows whose least row is the next to leave.
pub struct Ordered {
    limit: OrderedLimit,
    /// Measure, number and row.
    panes: Panes<BinaryHeap<Reverse<(Value, i64, Slot)>>>,
    held: usize,
    draining: Vec<Slot>,
}

pub enum OrderedLimit {
    /// `ROWS n SLIDE SORT BY`.
    Rows(u64),
    /// `TRIGGER BY` and `TODAY`: rows leave that are this far behind the entering one.
    Behind(i64),
}

impl Ordered {
    pub fn new(limit: OrderedLimit, partition_width: usize) -> Ordered {
        Ordered { limit, panes: Panes::new(partition_width), held: 0, draining: Vec::new() }
    }
}

impl Policy for Ordered {
    fn arrive(&mut self, row: Arrival, change: &mut Change) {
        let (time, (_, pane)) = (row.time(), self.panes.get(row.partition));
        pane.push(Reverse((row.measure, row.number, row.slot)));
        change.entering.push(row.slot);
        self.held += 1;
        while let Some(Reverse((least, _, slot))) = pane.peek()
            && match self.limit {
                OrderedLimit::Rows(rows) => pane.len() as u64 > rows,
                OrderedLimit::Behind(length) => least.millis() <= Some(time - length),
            }
        {
            change.leaving.push(*slot);
            pane.pop();
            self.held -= 1;
        }
    }

    fn restore(&mut self, row: Arrival, _: bool) {
        self.panes.get(row.partition).1.push(Reverse((row.measure, row.number, row.slot)));
        self.held += 1;
    }

    fn end(&mut self, round: usize, change: &mut Change) {
        if round == 0 && matches!(self.limit, OrderedLimit::Rows(_)) {
            self.draining = self.panes.keys.sorted_slots();
        }
        self.draining.retain(|partition| {
            let least = self.panes.panes[*partition as usize].pop();
            least.map(|Reverse((.., slot))| change.leaving.push(slot)).is_some()
        });
        self.held -= change.leaving.len();
    }

    fn bytes(&self) -> usize {
        self.panes.bytes() + self.held * size_of::<(Value, i64, Slot)>()
    }
}

/// `ROWS n BATCH` and `BATCH TRIGGER BY`.
pub struct Batched {
    pub rule: BatchRule,
    /// Whether a batch is held after it has entered, to leave with the next.
    pub holds: bool,
    pub panes: Panes<Batches>,
}

#[derive(Default)]
pub struct Batches {
    fill: Fill,
    open: Vec<Slot>,
    entered: Vec<Slot>,
}

impl Batches {
    fn add(&mut self, row: &Arrival) {
        self.fill.add(row.time());
        self.open.push(row.slot);
    }

    fn close(&mut self, holds: bool, change: &mut Change) {
        change.leaving.append(&mut self.entered);
        if holds {
            self.entered.extend_from_slice(&self.open);
        }
        change.entering.append(&mut self.open);
        self.fill = Fill::default();
    }
}

impl Policy for Batched {
    fn arrive(&mut self, row: Arrival, change: &mut Change) {
        let (partition, pane) = self.panes.get(row.partition);
        if self.rule.is_past(pane.fill, row.time()) {
            pane.close(self.holds, change);
        }
        pane.add(&row);
        if self.rule.is_full(pane.fill) {
            pane.close(self.holds, change);
            if !self.holds {
                self.panes.remove(partition);
            }
        }
    }

    fn restore(&mut self, row: Arrival, has_entered: bool) {
        let (_, pane) = self.panes.get(row.partition);
        if has_entered { pane.entered.push(row.slot) } else { pane.add(&row) }
    }

    fn end(&mut self, round: usize, change: &mut Change) {
        for partition in if round == 0 { self.panes.keys.sorted_slots() } else { Vec::new() } {
            let pane = &mut self.panes.panes[partition as usize];
            if !pane.open.is_empty() {
                pane.close(self.holds, change);
            }
        }
    }

    fn bytes(&self) -> usize {
        self.panes.bytes()
    }
}

/// Windows that the clock drives.
pub struct Timed {
    pub kind: TimedKind,
    pub length: i64,
    pub timers: BTreeMap<i64, Change>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TimedKind {
    Slide,
    Sorted,
    /// `holds` as in `Batched`.
    Batch {
        holds: bool,
    },
}

impl Policy for Timed {
    fn arrive(&mut self, row: Arrival, change: &mut Change) {
        let enters = !matches!(self.kind, TimedKind::Batch { .. });
        change.entering.extend(enters.then_some(row.slot));
        self.restore(row, enters);
    }

    fn restore(&mut self, row: Arrival, has_entered: bool) {
        let (time, length) = (row.time(), self.length);
        let wait = match self.kind {
            TimedKind::Slide => length,
            TimedKind::Sorted => length + 1,
            TimedKind::Batch { .. } => {
                length * (1 + i64::from(has_entered)) - time.rem_euclid(length)
            }
        };
        let due = self.timers.entry(time.saturating_add(wait)).or_default();
        if has_entered { due.leaving.push(row.slot) } else { due.entering.push(row.slot) }
    }

    fn due(&self) -> Option<i64> {
        self.timers.first_key_value().map(|(instant, _)| *instant)
    }

    fn fire(&mut self, change: &mut Change) {
        let Some((instant, due)) = self.timers.pop_first() else { return };
        if self.kind == (TimedKind::Batch { holds: true }) && !due.entering.is_empty() {
            let next = self.timers.entry(instant.saturating_add(self.length)).or_default();
            next.leaving.clone_from(&due.entering);
        }
        *change = due;
    }

    fn end(&mut self, round: usize, change: &mut Change) {
        match self.kind {
            TimedKind::Sorted => self.fire(change),
            TimedKind::Batch { .. } if round == 0 => self.fire(change),
            _ => {}
        }
    }

    fn bytes(&self) -> usize {
        self.timers.len() * 2 * size_of::<(i64, Change)>()
    }
}
