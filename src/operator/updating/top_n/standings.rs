//! The rows of each key of a TopN, in order.
//!
//! A row's rank is one more than its position in the forest. Under ROW_NUMBER each row has its own
//! count as its weight. Otherwise the last of the rows that tie, their *anchor*, carries the weight
//! of them all, so that they share a position.

use std::cmp::Ordering;
use std::ops::Range;

use anyhow::Result;

use super::forest::{BACK, Forest, Gap, ON};
use crate::descriptor::{Numbering, Order};
use crate::operator::row_order::RowOrder;
use crate::state::{KeyedRows, Slot};
use crate::value::{Type, Value, Zone};

pub struct Standings {
    /// A row's tag is its number in order of arrival.
    pub rows: KeyedRows,
    pub forest: Forest,
    /// The positions whose rows are results.
    pub shown: Range<i64>,
    pub numbering: Numbering,
    order: RowOrder,
    /// Rows that share a rank go newest first, so that their anchor stays the last.
    newest_first: bool,
    /// For each anchor, the counts of its rows together.
    anchored: Vec<i64>,
}

impl Standings {
    pub fn new(order: &Order, rows: KeyedRows, types: &[Type], zone: &Zone) -> Result<Standings> {
        // With room to shift it by any number of rows.
        let position = |rank: u64| rank.min(1 << 61) as i64;
        Ok(Standings {
            rows,
            forest: Forest::new(),
            shown: position(order.first) - 1..position(order.last),
            numbering: order.numbering,
            order: RowOrder::new(&order.by, types, zone)?,
            newest_first: order.newest_first || order.numbering != Numbering::RowNumber,
            anchored: Vec::new(),
        })
    }

    pub fn numbers_rows(&self) -> bool {
        self.numbering == Numbering::RowNumber
    }

    pub fn compare(&self, a: Slot, b: Slot) -> Ordering {
        self.order.compare(self.rows.row(a), self.rows.row(b)).then_with(|| {
            let by_arrival = self.rows.header(a).tag.cmp(&self.rows.header(b).tag);
            if self.newest_first { by_arrival.reverse() } else { by_arrival }
        })
    }

    /// Where a row goes if it arrives now.
    #[inline]
    pub fn gap_for(&self, key: Slot, row: &[Value]) -> Gap {
        self.gap_among(key, row, !self.newest_first)
    }

    #[inline]
    fn gap_among(&self, key: Slot, row: &[Value], after_ties: bool) -> Gap {
        self.forest.search(key, |slot, _| match self.order.compare(self.rows.row(slot), row) {
            Ordering::Equal => after_ties,
            order => order.is_lt(),
        })
    }

    /// Puts one of `rows` into the forest, where it weighs nothing until it is counted.
    pub fn place(&mut self, slot: Slot, gap: Gap) {
        self.forest.insert(self.rows.key_of(slot), gap, slot);
        self.anchored.resize(self.anchored.len().max(slot as usize + 1), 0);
        self.anchored[slot as usize] = 0;
    }

    pub fn anchor(&self, slot: Slot) -> Slot {
        if self.numbers_rows() {
            return slot;
        }
        let gap = self.gap_among(self.rows.key_of(slot), self.rows.row(slot), true);
        gap.neighbours[BACK].unwrap_or(slot)
    }

    /// Adds to a row's count. Positions stay as they are until its anchor is weighed.
    pub fn count(&mut self, slot: Slot, anchor: Slot, gain: i64) {
        self.rows.header_mut(slot).count += gain;
        self.anchored[anchor as usize] += gain;
    }

    /// The weight that a row is to have.
    pub fn due_weight(&self, slot: Slot) -> i64 {
        let rows = self.anchored[slot as usize];
        if self.numbering == Numbering::DenseRank { rows.min(1) } else { rows }
    }

    pub fn weigh(&mut self, slot: Slot) {
        self.forest.set_weight(slot, self.due_weight(slot));
    }

    /// Removes a row, whatever its count.
    pub fn remove(&mut self, slot: Slot) {
        let count = self.rows.header(slot).count;
        if count > 0 {
            let anchor = self.anchor(slot);
            self.count(slot, anchor, -count);
            self.weigh(anchor);
        }
        let others = self.anchored[slot as usize];
        if others > 0
            && let Some(heir) = self.forest.neighbour(slot, BACK)
        {
            self.anchored[heir as usize] = others;
            self.weigh(heir);
        }
        self.forest.remove(self.rows.key_of(slot), slot);
        self.rows.remove(slot);
    }

    pub fn is_past_shown(&self, slot: Slot) -> bool {
        self.forest.position(slot) >= self.shown.end
    }

    /// Removes a key's last rows for as long as they pass the test.
    pub fn trim(&mut self, key: Slot, goes: impl Fn(&Standings, Slot) -> bool) {
        while let Some(last) = self.forest.end(key, ON).filter(|last| goes(self, *last)) {
            self.remove(last);
        }
    }

    /// Puts the rows that have just been restored into the forest.
    pub fn place_restored(&mut self) {
        let mut slots = self.rows.take_restored();
        slots.sort_by_key(|slot| self.rows.header(*slot).tag);
        for slot in slots {
            self.place(slot, self.gap_for(self.rows.key_of(slot), self.rows.row(slot)));
            let anchor = self.anchor(slot);
            self.anchored[anchor as usize] += self.rows.header(slot).count;
            self.weigh(anchor);
        }
    }

    pub fn bytes(&self) -> usize {
        self.rows.bytes() + self.rows.len() * (Forest::BYTES_PER_SLOT + size_of::<i64>())
    }
}
